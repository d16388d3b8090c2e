//! mcp_server
