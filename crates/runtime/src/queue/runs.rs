//! What a run adds to the queue, from whichever process it is in.

use promptscript_core::{Fault, File, Object, Trigger};
use rusqlite::params;

use super::{Incoming, Ledger, NEW_FILE, TIME, plain};
use crate::{Project, now, to_json};

/// Whether anything can hear a run's `emit`: only in a project that has been served.
pub fn is_heard(project: &Project) -> bool {
    Ledger::exists(project)
}

/// Queues a run's `emit` for the watches that want it, once for each `key`. `cause` is what started the run.
pub fn emit(project: &Project, key: &str, cause: Option<&Trigger>, name: &str, data: &Object) -> Result<(), Fault> {
    // These belong to one watch each, and only its clock or its folder can fire it.
    if [TIME, NEW_FILE].into_iter().any(|own| plain(own) == plain(name)) {
        return Ok(());
    }
    let incoming = caused(name, key, cause, data.clone());
    Ledger::write_once(project, |db| incoming.offer(db, project.triggers.queue.get()).map(drop))
}

/// Notes that a run has written a file, so that it does not fire the watch that started the run.
pub fn wrote(project: &Project, cause: Option<&Trigger>, file: &File) {
    let Some(cause) = cause.filter(|cause| !cause.causes.is_empty() && is_heard(project)) else { return };
    let noted = Ledger::write_once(project, |db| {
        let row = params![file.path.as_str(), stamp(file.size, file.modified), to_json(&cause.causes), now()];
        Ok(db.execute("REPLACE INTO written VALUES (?, ?, ?, ?)", row).map(drop)?)
    });
    if let Err(error) = noted {
        tracing::warn!(%error, "cannot note who wrote a file");
    }
}

/// What tells one state of a file from another.
pub fn stamp(size: u64, modified: u64) -> String {
    format!("{size} {modified}")
}

/// An event that a run brought about. `cause` is what started the run.
pub fn caused(event: &str, id: &str, cause: Option<&Trigger>, data: Object) -> Incoming {
    let mut incoming = Incoming { id: Some(id.into()), ..Incoming::new(event, data) };
    incoming.trigger.causes = cause.map(|cause| cause.causes.clone()).unwrap_or_default();
    incoming
}
