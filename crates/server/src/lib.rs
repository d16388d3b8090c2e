//! The HTTP API, MCP server and web app of promptscript.
