//! The engine on Temporal. What a run does is the runtime's; this crate only carries it.
//!
//! A run is one Temporal workflow that turns the runtime's coordinator. Its errands are activities, its
//! sleeps timers, and its answers signals. Files, and whatever is too large or too secret for a
//! history, go to an object store.

mod background;
mod cluster;
mod codec;
mod history;
mod link;
mod schedules;
mod store;
mod worker;
mod workflows;

use std::path::Path;
use std::sync::Arc;

use promptscript_runtime::remote::Cluster;
use promptscript_runtime::{EngineSettings, Secrets};

pub use crate::worker::Worker;

/// The names that histories hold. Changing one strands every run that is under way.
mod names {
    /// The workflow types: a run, and one firing of a schedule.
    pub const RUN: &str = "promptscript";
    pub const FIRING: &str = "promptscript-firing";
    /// The activity types.
    pub const ERRAND: &str = "effect";
    pub const FIRE: &str = "fire";
    /// The signal that carries an answer.
    pub const MESSAGE: &str = "message";
    /// The fields of a run's memo: what a list shows, and the last batch that had no errand to travel in.
    pub const STANDING: &str = "standing";
    pub const BATCH: &str = "batch";
}

/// A handle on the cluster that an `[engine]` table names, for [`promptscript_runtime::Builder::cluster`].
///
/// It connects when it is first used.
pub fn connect(settings: &EngineSettings, root: &Path, secrets: &Secrets) -> Arc<dyn Cluster> {
    Arc::new(cluster::Temporal(Arc::new(link::Link::new(settings, root, secrets))))
}
