//! A project as an MCP server.
