//! `serve`.

use super::{Context, Exit};

#[derive(clap::Args)]
pub struct Serve {}

impl Serve {
    pub async fn execute(self, _context: &Context) -> Exit {
        Err(promptscript::Diagnostic::error("unavailable", "`serve` is not built yet"))
    }
}
