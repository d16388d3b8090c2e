//! A running program, with no I/O, clock or randomness.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use ecow::EcoString;
use serde::{Deserialize, Serialize};

use crate::{Diagnostic, EffectId, Event, File, Limits, Object, Outcome, Request, Value, stored};

/// The version of what programs mean. A journal replays only under the version that wrote it.
pub const SEMANTICS: u32 = 1;

/// What it does depends only on its program, its setup, its inputs and the order of the calls below.
pub trait Machine: Send {
    /// Runs until every branch is blocked, the program ends, or a fixed amount of fuel is spent.
    ///
    /// The fuel should last about a millisecond, and must bound what is added to `actions`.
    fn run(&mut self, actions: &mut Vec<Action>) -> Status;

    /// Gives the outcome of an outstanding effect. It is called once between runs, and only after
    /// [`Status::Blocked`].
    fn deliver(&mut self, id: &EffectId, outcome: Outcome);

    /// Ends the program from outside, in a way that it cannot catch. It is called at most once.
    ///
    /// The next runs abandon what is outstanding, carry out any `undo`, and finish with `ending`.
    /// An `undo` that is already under way goes on. An error with no place gets the machine's own.
    fn interrupt(&mut self, ending: Ending);
}

/// What a machine hands out, in order.
#[derive(Clone, Debug)]
pub enum Action {
    Start(Request),
    /// Its outcome is no longer wanted, and will not be delivered.
    Abandon(EffectId),
    Event(Event),
}

/// Why a machine stopped running.
#[derive(Clone, Debug)]
pub enum Status {
    /// Every branch waits for an outcome.
    Blocked,
    /// The fuel is spent: run it again.
    Yielded,
    /// Whatever is still outstanding is abandoned.
    Finished(Ending),
}

/// How a program ended.
#[derive(Clone, Debug)]
pub enum Ending {
    Completed {
        /// What `return` gave, or a document's last value. A result stays a result.
        value: Option<Value>,
        /// A note on the condition that was false, shown if the run gave no output.
        skipped: Option<Box<Diagnostic>>,
    },
    /// By `report` or `@fail`.
    Reported(Box<Diagnostic>),
    Failed(Box<Diagnostic>),
    Cancelled,
}

/// What a run fixes when it starts, so that a replay sees the same.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    pub limits: Limits,
    /// Milliseconds since 1970.
    pub started: i64,
    /// An IANA name.
    pub timezone: EcoString,
    /// The context window of each model role, in tokens.
    pub windows: Vec<(EcoString, usize)>,
}

impl Setup {
    /// The context window of a role, in tokens.
    pub fn window(&self, role: &str) -> usize {
        self.windows.iter().find(|(name, _)| name == role).map_or(crate::DEFAULT_WINDOW, |(_, window)| *window)
    }
}

impl Default for Setup {
    fn default() -> Self {
        Self { limits: Limits::default(), started: 0, timezone: "UTC".into(), windows: vec![] }
    }
}

/// What the machines of one run have spent between them.
#[derive(Debug, Default)]
pub struct Meter {
    /// Loop iterations and function calls. A machine adds its own at the end of each `run`.
    pub iterations: AtomicU64,
    /// Bytes of values held. A machine keeps its own share up to date, and gives it back when dropped.
    pub memory: AtomicUsize,
}

/// What a run is given.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Inputs {
    pub prompt: EcoString,
    #[serde(with = "stored")]
    pub conversation: Value,
    pub files: Vec<Arc<File>>,
    /// The JSON input, or what a calling workflow gave. That also fills `prompt` if it is text, and
    /// `files` if it is files.
    #[serde(with = "stored::option", skip_serializing_if = "Option::is_none")]
    pub data: Option<Value>,
    /// A saved workflow's parameters, checked and with their defaults.
    #[serde(with = "stored::object")]
    pub params: Object,
    /// With one, the handlers that match it run after the top level.
    pub event: Option<Trigger>,
}

/// One firing of an event.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Trigger {
    /// `time`, `module.event`, or a name that a workflow emits.
    pub event: EcoString,
    /// The chat that it came from, which is a trusted destination.
    pub chat: Option<EcoString>,
    #[serde(with = "stored")]
    pub data: Value,
    /// The index in [`crate::Summary::watches`] of the one handler to fire, if not every match.
    pub handler: Option<usize>,
    /// A server's numbers for the watches that led to this firing, ending with the one that it fires.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub causes: Vec<i64>,
}
