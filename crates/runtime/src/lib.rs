//! The engine that runs both languages: projects, modules, the journal and the Task Manager.

mod adapters;
mod budget;
mod chats;
mod child;
mod database;
mod engine;
mod files;
mod hub;
mod journal;
mod manager;
mod mcp;
mod models;
mod owner;
mod project;
mod queue;
mod recorded;
mod registry;
mod report;
mod runtime;
mod secrets;
mod session;
mod store;
mod system;
mod tasks;
pub mod testing;
mod trace;
pub mod triggers;
mod wait;
mod workflow;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use promptscript_core::EcoString;

pub use crate::chats::is_chat_session;
pub use crate::child::children_gone;
pub use crate::engine::remote::Timed;
pub use crate::engine::{Start, remote};
pub use crate::files::write_whole;
pub use crate::hub::{Chat, Download, Hub, Served, Started, Stored, Upload};
pub use crate::manager::RunDetails;
pub use crate::models::Role;
pub use crate::project::{
    Endpoint, EngineSettings, PROJECT_FILE, Project, TlsSettings, WORKFLOW_ENDINGS, is_workflow, read_text,
    read_text_from,
};
pub use crate::recorded::RunInfo;
pub use crate::report::*;
pub use crate::runtime::{Asker, Builder, Runtime};
pub use crate::secrets::Secrets;
pub use crate::session::Turn;
pub use crate::tasks::{Task, TaskState};
pub use crate::trace::{Trace, TraceEntry, TraceState};
pub use crate::wait::{Answer, Decision, Wait, WaitKind};
pub use crate::workflow::{Abilities, Ability, Listing, UNSTARTED, View, Watching, Workflow, is_document};

/// No lock here guards anything that a panic could leave half changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Milliseconds since 1970.
fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

/// The time this long ago, in milliseconds since 1970.
fn ago(length: Duration) -> i64 {
    now().saturating_sub(i64::try_from(length.as_millis()).unwrap_or(i64::MAX))
}

fn to_json(value: &impl serde::Serialize) -> String {
    serde_json::to_string(value).expect("every key is a string")
}

/// Bytes as letters and digits that are hard to misread, one each.
fn spell(bytes: &[u8]) -> EcoString {
    bytes.iter().map(|byte| char::from(b"0123456789abcdefghjkmnpqrstvwxyz"[usize::from(byte % 32)])).collect()
}

fn random_name(length: usize) -> EcoString {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).expect("the system has a source of randomness");
    spell(&bytes[..length])
}
