//! `worker`.

use std::num::NonZeroU16;

use super::{Context, Exit};

#[derive(clap::Args)]
pub struct Worker {
    /// How many calls it carries out at once
    #[arg(long, value_name = "N", default_value = "64")]
    slots: NonZeroU16,
}

impl Worker {
    #[cfg(feature = "temporal")]
    pub async fn execute(self, context: &Context) -> Exit {
        let _log = super::log::start(context.json)?;
        let mut signals = super::signals::Signals::new();
        let worker = promptscript::Worker::connect(context.runtime()?.into(), self.slots.get().into()).await?;
        let stop = worker.stopper();
        let impatience = async {
            signals.next().await;
            tracing::info!("stopping once the calls under way have ended");
            stop();
            signals.next().await;
        };
        tokio::select! {
            done = worker.run() => done?,
            () = impatience => return Ok(promptscript::RunStatus::Cancelled.exit_code()),
        }
        Ok(0)
    }

    #[cfg(not(feature = "temporal"))]
    pub async fn execute(self, _context: &Context) -> Exit {
        Err(promptscript::remote::not_built().into())
    }
}
