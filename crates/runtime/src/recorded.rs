//! A run as it was recorded, on this machine or in a cluster.

use promptscript_core::{EcoString, Fault};
use serde::Serialize;

use crate::journal::{Entry, Record};
use crate::report::{End, RunStatus};
use crate::wait::Wait;

/// A run, as a list shows it.
#[derive(Clone, Debug, Serialize)]
pub struct RunInfo {
    pub run: EcoString,
    pub workflow: String,
    pub status: RunStatus,
    pub started: jiff::Timestamp,
    pub ended: Option<jiff::Timestamp>,
    pub waiting: Vec<Wait>,
    pub session: Option<EcoString>,
}

impl RunInfo {
    pub(crate) fn new(entry: &Entry, status: RunStatus, waiting: Vec<Wait>) -> Self {
        let time = |at: i64| jiff::Timestamp::from_millisecond(at).unwrap_or_default();
        let (run, workflow) = (entry.id.clone(), entry.workflow.clone());
        let (started, ended, session) = (time(entry.started), entry.ended.map(time), entry.session.clone());
        Self { run, workflow, status, started, ended, waiting, session }
    }
}

/// A run with its steps.
pub(crate) struct Recorded {
    pub entry: Entry,
    pub info: RunInfo,
    /// With their requests.
    pub records: Vec<Record>,
    /// How it last ended or paused.
    pub end: Option<End>,
}

pub(crate) fn unknown_run(run: &str) -> Fault {
    Fault::new("unknown-run", format!("this project has no run `{run}`"))
        .hint("`promptscript runs` lists those that it has")
}
