//! `mcp`.

use std::sync::Arc;

use promptscript_server::mcp::{Scripts, Server};

use super::signals::Signals;
use super::{Context, Exit};

#[derive(clap::Args)]
pub struct Mcp {
    /// Offer only the saved workflows, and take no scripts from the agent
    #[arg(long)]
    saved_only: bool,
    /// Confirm each of the agent's scripts, as for a plan. It never answers an approval
    #[arg(long, short, conflicts_with = "saved_only")]
    yes: bool,
    /// Whose memory and runs the agent has
    // It is spelt as a module's chat is, which no guest of the HTTP API can name.
    #[arg(long, value_name = "ID", default_value = "mcp.mod:agent")]
    session: String,
}

impl Mcp {
    pub async fn execute(self, context: &Context) -> Exit {
        let scripts = match (self.saved_only, self.yes) {
            (true, _) => Scripts::Refused,
            (_, true) => Scripts::Confirmed,
            _ => Scripts::Approved,
        };
        let mut signals = Signals::new();
        Server::new(Arc::new(context.runtime()?), &self.session, scripts).serve_stdio(signals.next()).await?;
        Ok(0)
    }
}
