//! `mcp`.

use super::{Context, Exit};

#[derive(clap::Args)]
pub struct Mcp {}

impl Mcp {
    pub async fn execute(self, _context: &Context) -> Exit {
        Err(promptscript::Diagnostic::error("unavailable", "`mcp` is not built yet"))
    }
}
