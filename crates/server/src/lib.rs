//! The HTTP API, MCP server and web app of promptscript.

mod editing;
pub mod mcp;
