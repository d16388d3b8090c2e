//! `completions`.

use super::{Context, Exit};

#[derive(clap::Args)]
pub struct Completions {}

impl Completions {
    pub async fn execute(self, _context: &Context) -> Exit {
        Err(promptscript::Diagnostic::error("unavailable", "`completions` is not built yet"))
    }
}
