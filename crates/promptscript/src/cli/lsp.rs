//! `lsp`.

use super::{Context, Exit};

#[derive(clap::Args)]
pub struct Lsp {}

impl Lsp {
    pub async fn execute(self, _context: &Context) -> Exit {
        Err(promptscript::Diagnostic::error("unavailable", "`lsp` is not built yet"))
    }
}
