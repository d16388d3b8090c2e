//! MCP servers as modules.
