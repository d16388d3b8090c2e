//! The engine spread over a cluster, without knowing what the cluster is made of.
//!
//! A [`Coordinator`] holds the same driver and door as a local run, with no clock or I/O of its own.
//! The work behind an effect leaves it as an [`Errand`], which any worker carries out. Its records and
//! events leave it in [`Batch`]es, which the [`Cluster`] keeps as the run's history. Everything that
//! looks at a run reads those, and needs no worker.

mod chronicle;
mod client;
mod coordinator;
mod desk;
mod emits;
mod errand;
mod failures;
mod follow;
mod home;
mod memory;
mod notes;
mod send;
mod shelf;
mod slate;
mod tab;
mod timetable;
mod wire;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures::stream::BoxStream;
use promptscript_core::{BoxFuture, Fault};
use tokio::runtime::{Handle, RuntimeFlavor};

pub(crate) use self::client::Remote;
pub use self::coordinator::{Coordinator, Input, Turn};
pub(super) use self::desk::Desk;
pub(crate) use self::memory::Replica;
pub use self::notes::Notes;
pub(crate) use self::tab::Tab;
pub use self::timetable::{Appointment, Firing, Timed};
pub use self::wire::{Batch, Errand, Message, Order, Pulse, Report, Standing};
use crate::{EngineSettings, Secrets};

/// Work that goes on by itself on a cluster's own threads, so that any executor, or none, can wait for it.
pub type Pending<T> = BoxFuture<'static, Result<T, Fault>>;

/// Makes the handle on a project's cluster, given the project folder. It must not connect yet.
pub type Connect = fn(&EngineSettings, &Path, &Secrets) -> Arc<dyn Cluster>;

/// A service that keeps each run's history, and has workers turn its [`Coordinator`] and run its errands.
pub trait Cluster: Send + Sync {
    fn shelf(&self) -> &dyn Shelf;

    /// The most module calls and AI calls together that one run's history has room for.
    fn capacity(&self) -> u64;

    /// Starts a run. Gives `false` if there is one with its id already.
    fn start(&self, order: Order, standing: Standing) -> Pending<bool>;

    /// Whether it has a run's history.
    fn has(&self, run: &str) -> Pending<bool>;

    /// A run's history. The first item is all that there is so far, and the stream is empty if there is
    /// no such run. It ends when the run does, and goes on after an error.
    fn history(&self, run: &str) -> BoxStream<'static, Result<Vec<Happening>, Fault>>;

    /// The latest word from each errand of a run that is under way.
    fn pulses(&self, run: &str) -> Pending<Vec<Pulse>>;

    /// The runs that have ended, latest first, or those that have not. It may lag a moment behind.
    fn list(&self, ended: bool) -> BoxStream<'static, Result<Listed, Fault>>;

    /// Adds a message to a run's history. It does nothing to a run that has ended.
    fn send(&self, run: &str, message: Message) -> Pending<()>;

    /// Adds a request to cancel to a run's history. It does nothing to a run that has ended.
    fn cancel(&self, run: &str) -> Pending<()>;

    /// Makes these the project's only schedules.
    fn set_timetable(&self, appointments: Vec<Appointment>) -> Pending<()>;
}

/// Storage that every machine of a cluster can reach. What is under a name never changes.
pub trait Shelf: Send + Sync {
    fn get(&self, name: &str) -> Pending<Option<Vec<u8>>>;

    /// Stores bytes, unless the name is taken. Of two at once, exactly one gets `true`.
    fn add(&self, name: &str, bytes: Vec<u8>) -> Pending<bool>;

    /// Stores a file's content, unless the name is taken.
    fn upload(&self, name: &str, from: std::fs::File) -> Pending<()>;

    /// Writes what is under a name to a new file.
    fn download(&self, name: &str, to: PathBuf) -> Pending<()>;

    /// The names of the folders that are directly in a folder.
    fn folders(&self, folder: &str) -> Pending<Vec<String>>;

    /// The whole name of all that is under a folder, and when it was stored, in milliseconds since 1970.
    fn list(&self, folder: &str) -> Pending<Vec<(String, i64)>>;

    /// Removes what is under these names, if anything is.
    fn remove(&self, names: Vec<String>) -> Pending<()>;
}

/// One entry of a run's history. Times are milliseconds since 1970.
pub enum Happening {
    Began(Box<Order>, i64),
    /// A worker has begun a turn of the coordinator.
    Taken,
    /// A worker has finished one.
    Attended,
    /// A worker could not finish one, for this reason. Others will try.
    Stuck(String),
    Batch(Box<Batch>),
    Message(Message),
    Cancel,
    Closed(i64),
}

/// A run in a cluster's list.
pub struct Listed {
    pub standing: Standing,
    pub started: i64,
    pub ended: Option<i64>,
}

/// The error for a project with an `[engine]` table, in a program that can reach no cluster.
pub fn not_built() -> Fault {
    Fault::new("no-engine", "this build has no support for Temporal, which [engine] and `worker` need")
        .hint("build it with `cargo install --locked --path crates/promptscript --features temporal`")
}

/// Waits for a cluster from code that is not async.
pub(crate) fn block<T>(work: impl Future<Output = T>) -> T {
    let wait = || futures::executor::block_on(work);
    match Handle::try_current().map(|executor| executor.runtime_flavor()) {
        Ok(RuntimeFlavor::MultiThread) => tokio::task::block_in_place(wait),
        _ => wait(),
    }
}
