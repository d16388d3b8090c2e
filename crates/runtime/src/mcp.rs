//! MCP servers as modules.

use std::sync::Arc;

use promptscript_core::{Fault, Module};

use crate::child::Spawner;
use crate::project::{McpServer, ProjectModule};

/// Starts or reaches a server, and describes its tools.
pub(crate) async fn connect(module: &ProjectModule, server: &McpServer, _: Spawner) -> Result<Arc<dyn Module>, Fault> {
    let place = match server {
        McpServer::Command(words) => words.join(" "),
        McpServer::Url(url) => url.to_string(),
    };
    Err(Fault::new(
        "unavailable-module",
        format!("{}.mod is at {place}, but there is no MCP client yet", module.manifest.name),
    ))
}
