//! `worker`.

use super::{Context, Exit};

#[derive(clap::Args)]
pub struct Worker {}

impl Worker {
    pub async fn execute(self, _context: &Context) -> Exit {
        Err(promptscript::Diagnostic::error("unavailable", "`worker` is not built yet"))
    }
}
