//! Modules, and what the runtime does for them.

use std::sync::Arc;

use ecow::EcoString;

use crate::{
    Ask, BoxFuture, CallResult, Chat, Failure, Feed, File, Json, Limits, Manifest, Object, Offer, StoreOp, Value,
};

/// The code behind a manifest's offers.
pub trait Module: Send + Sync {
    fn manifest(&self) -> Arc<Manifest>;

    /// Carries out one call. Dropping the future cancels it, so slow work belongs on another thread.
    fn call<'a>(&'a self, call: Invocation<'a>) -> BoxFuture<'a, Result<CallResult, Failure>>;

    /// The environment variables whose values must never reach a trace, an error or a prompt.
    fn secrets(&self) -> Vec<String> {
        Vec::new()
    }

    /// Where the events of its manifest come from, unless that is its chat.
    fn feed(&self) -> Option<Arc<dyn Feed>> {
        None
    }

    /// The chats that its events come from, and that runs answer in.
    fn chat(&self) -> Option<Arc<dyn Chat>> {
        None
    }
}

/// One call, with arguments that fit its offer.
#[derive(Clone, Copy)]
pub struct Invocation<'a> {
    pub offer: &'a Offer,
    pub input: &'a Value,
    /// Under their own names, not their aliases, and with defaults. One with no value is absent.
    pub params: &'a Object,
    /// The JSON schema of the type that the caller declared.
    pub schema: Option<&'a Arc<Json>>,
    pub host: &'a dyn Host,
}

impl<'a> Invocation<'a> {
    /// A text parameter, if it has a value.
    pub fn text(&self, name: &str) -> Option<&'a str> {
        self.params.get(name)?.as_str()
    }
}

/// How to write where a file may already be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Existing {
    /// Give the new file a numbered name.
    Keep,
    Overwrite,
}

/// Works out a file's new content from its old, which is `None` if there is no file yet.
/// `Ok(None)` leaves the file as it is.
pub type Rewrite<'a> = &'a mut dyn FnMut(Option<Vec<u8>>) -> Result<Option<Vec<u8>>, Failure>;

/// The one gate between a module and its run. Every path goes through it, and every prompt.
///
/// Each reply to [`Ask::ask`] is journalled and budgeted, so a call that is made again after a crash
/// gets the replies that it already had for nothing.
pub trait Host: Ask {
    /// A name for this call that stays the same across retries and resumes.
    fn key(&self) -> EcoString;

    /// The run's limits.
    fn limits(&self) -> &Limits;

    /// The content of a file, which is refused past the `memory` limit.
    fn read(&self, file: &File) -> Result<Vec<u8>, Failure>;

    /// Makes a file in the run's output folder. A name that another call took gets a number.
    fn create(&self, name: &str, bytes: &[u8]) -> Result<Arc<File>, Failure>;

    /// The file that a path names, if it was supplied, made by this run, or is in the workspace.
    fn find(&self, path: &str) -> Result<Arc<File>, Failure>;

    /// The files in a folder of the workspace, sorted by path, without hidden ones.
    fn list(&self, folder: &str, recursive: bool) -> Result<Vec<Arc<File>>, Failure>;

    /// Writes a file in the workspace, whole or not at all. The same call made again adds no copy.
    fn save(&self, path: &str, bytes: &[u8], existing: Existing) -> Result<Arc<File>, Failure>;

    /// Moves a file of the workspace, or an output, to a path in the workspace.
    fn rename(&self, file: &File, path: &str, existing: Existing) -> Result<Arc<File>, Failure>;

    /// Changes a file of the workspace, whole or not at all, while no other run can.
    fn rewrite(&self, path: &str, change: Rewrite<'_>) -> Result<Arc<File>, Failure>;

    /// Reads or changes what is kept under a name for the run's session. Gives the value read.
    fn memory(&self, name: &str, op: StoreOp) -> Result<Value, Failure>;

    /// Everything that is kept for the run's session, by name.
    fn memories(&self) -> Result<Object, Failure>;

    /// Says something in the run's chat.
    fn say(&self, message: &Value);

    /// Tells the Task Manager how far an `ai` call has got.
    fn progress(&self, percent: f64, message: &str);

    /// Runs a program as a child of the run, with no shell and a minimal environment, and gives what
    /// it printed. A failure quotes the end of its standard error.
    fn run<'a>(&'a self, command: &'a [String], input: &'a [u8]) -> BoxFuture<'a, Result<Vec<u8>, Failure>>;
}
