//! The rows of a run's journal.

use std::collections::BTreeMap;

use promptscript_core::{EcoString, EffectId, Inputs, Setup, StoreOp, is_default};
use rusqlite::{Connection, Row, params};
use serde::{Deserialize, Serialize};

/// What a record says. The numbers are part of the format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    /// The first record. Its body is the [`Header`], and its request the pinned program.
    #[default]
    Start = 0,
    /// An effect that changes something, or a timer, is about to begin.
    Intent = 1,
    /// The outcome that the machine was given.
    Done = 2,
    /// An attempt failed and is to be made again.
    Attempt = 3,
    /// A model answered a module during a call.
    Part = 4,
    /// The body says how many of the machine's events have been sent.
    Sent = 5,
    /// A node of a document ran.
    Step = 6,
    /// The body is an [`Interruption`].
    Interrupt = 7,
}

const KINDS: [Kind; 8] =
    [Kind::Start, Kind::Intent, Kind::Done, Kind::Attempt, Kind::Part, Kind::Sent, Kind::Step, Kind::Interrupt];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Record {
    pub kind: Kind,
    pub effect: EffectId,
    pub line: u32,
    /// Of the request. Only an effect's first record has the two.
    #[serde(skip_serializing_if = "is_default")]
    pub hash: Option<i64>,
    #[serde(skip_serializing_if = "is_default")]
    pub request: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub body: Option<String>,
    /// An [`Extra`], if it has anything to say.
    #[serde(skip_serializing_if = "is_default")]
    pub extra: Option<String>,
    /// How many module calls it stands for.
    #[serde(skip_serializing_if = "is_default")]
    pub calls: u32,
    /// Milliseconds since the run began.
    pub at: i64,
    /// The run's active time so far, in milliseconds.
    pub active: i64,
    /// Milliseconds.
    #[serde(skip_serializing_if = "is_default")]
    pub took: i64,
}

/// What only some records have.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Extra {
    /// The source, if it is not the run's own workflow.
    #[serde(skip_serializing_if = "is_default")]
    pub file: Option<EcoString>,
    #[serde(skip_serializing_if = "is_default")]
    pub node: Option<EcoString>,
    /// On an intent: whether a repeat would do no harm.
    #[serde(skip_serializing_if = "is_default")]
    pub repeatable: bool,
    /// The call that it helps to undo.
    #[serde(skip_serializing_if = "is_default")]
    pub undoes: Option<EffectId>,
    /// The key that a rerun took over from an earlier run's call.
    #[serde(skip_serializing_if = "is_default")]
    pub key: Option<EcoString>,
    /// Whether a person settled a write that an earlier run left unknown.
    #[serde(skip_serializing_if = "is_default")]
    pub settles: bool,
    /// Whether a rerun took the outcome from an earlier run.
    #[serde(skip_serializing_if = "is_default")]
    pub reused: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub ai_calls: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub tokens: u64,
    #[serde(skip_serializing_if = "is_default")]
    pub cost: f64,
    /// The value in the memory that it read, and the one that it changed.
    #[serde(skip_serializing_if = "is_default")]
    pub recalls: Option<EcoString>,
    #[serde(skip_serializing_if = "is_default")]
    pub remembers: Option<EcoString>,
    /// The files that were made.
    #[serde(skip_serializing_if = "is_default")]
    pub files: Vec<EcoString>,
}

impl Extra {
    /// Notes an operation on a value in the memory.
    pub fn note(&mut self, name: &str, op: &StoreOp) {
        let is_read = matches!(op, StoreOp::Read | StoreOp::Last(_));
        *if is_read { &mut self.recalls } else { &mut self.remembers } = Some(name.into());
    }

    /// Takes in what a call did besides giving its result.
    pub fn absorb(&mut self, mut other: Self) {
        self.files.append(&mut other.files);
        self.recalls = other.recalls.or(self.recalls.take());
        self.remembers = other.remembers.or(self.remembers.take());
    }
}

/// What a run was started with.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Header {
    pub semantics: u32,
    pub setup: Setup,
    pub inputs: Inputs,
    /// The hash of each supplied file, by its path.
    pub digests: BTreeMap<EcoString, EcoString>,
    pub session: Option<EcoString>,
    /// The revision of a document.
    pub revision: Option<EcoString>,
    /// Whether the prompt is the operator's own, so that a destination in it is trusted.
    pub own_request: bool,
    /// What planning spent, if the workflow was planned from the prompt.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub planning: Option<crate::Usage>,
    /// In a rerun, the files of the workspace whose earlier reads are out of date.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changed: Vec<EcoString>,
}

/// The end of a run from outside.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Interruption {
    /// How many times the machine had run.
    pub slice: u64,
    /// Why, unless it was cancelled.
    pub fault: Option<promptscript_core::Fault>,
    /// The effect that was refused.
    pub effect: Option<EffectId>,
}

impl Record {
    fn checksum(&self, position: i64) -> i32 {
        let numbers = [
            position,
            self.kind as i64,
            self.line.into(),
            self.hash.unwrap_or(0),
            self.calls.into(),
            self.at,
            self.active,
            self.took,
        ];
        let mut hasher = crc32fast::Hasher::new();
        hasher.update(numbers.map(i64::to_le_bytes).as_flattened());
        for text in [Some(self.effect.as_str()), self.request.as_deref(), self.body.as_deref(), self.extra.as_deref()] {
            hasher.update(text.unwrap_or("-").as_bytes());
            hasher.update(&[0]);
        }
        hasher.finalize() as i32
    }

    pub(super) fn insert(&self, db: &Connection, position: i64) -> rusqlite::Result<()> {
        let Self { kind, effect, line, hash, request, body, extra, calls, at, active, took } = self;
        let (kind, effect, checksum) = (*kind as i64, effect.as_str(), self.checksum(position));
        let row = params![position, kind, effect, line, hash, request, body, extra, calls, at, active, took, checksum];
        db.prepare_cached("INSERT INTO records VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?.execute(row).map(drop)
    }

    /// The record in a row, if the row is the one expected there and is intact.
    pub(super) fn read(row: &Row, position: i64) -> Option<Self> {
        let record = Self {
            kind: *KINDS.get(usize::from(row.get::<_, u8>(1).ok()?))?,
            effect: row.get_ref(2).ok()?.as_str().ok()?.into(),
            line: row.get(3).ok()?,
            hash: row.get(4).ok()?,
            request: row.get(5).ok()?,
            body: row.get(6).ok()?,
            extra: row.get(7).ok()?,
            calls: row.get(8).ok()?,
            at: row.get(9).ok()?,
            active: row.get(10).ok()?,
            took: row.get(11).ok()?,
        };
        (row.get(12).ok() == Some(record.checksum(position))).then_some(record)
    }
}
