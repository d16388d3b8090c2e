//! What travels between the machines of a cluster. These forms are kept in its histories.
//!
//! Each that travels by itself has its run's `home`: the folder on the shelf for it, if a history cannot hold it.

use std::sync::Arc;
use std::time::Duration;

use promptscript_core::{
    Diagnostic, EcoString, EffectId, Fault, File, Json, Object, Outcome, Output, Place, Policy, Prompt, Severity,
    Source, StoreOp, Trigger, Type, Value, is_default, stored,
};
use serde::{Deserialize, Serialize};

use crate::engine::earlier::Earlier;
use crate::engine::past::parse;
use crate::journal::{Entry, Extra, Header, Record};
use crate::report::{End, RunEvent, RunStatus};
use crate::wait::{Answer, Wait};

/// All that a run starts from.
#[derive(Clone, Serialize, Deserialize)]
pub struct Order {
    pub run: EcoString,
    pub(super) home: EcoString,
    /// How long a worker may be silent before its errands count as lost.
    pub patience: Duration,
    pub(super) workflow: String,
    /// The pinned program.
    pub(super) pins: String,
    pub(super) header: Header,
    /// For a rerun: what it takes over, and the files that the runs before it made.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) earlier: Option<(Earlier, Vec<Shelved>)>,
}

impl Order {
    /// The row that the run would have in a journal.
    pub(super) fn entry(&self, started: i64) -> Entry {
        let entry = Entry::detached(self.run.clone(), self.workflow.clone(), self.header.session.clone(), started);
        Entry { salt: Some(self.header.setup.started), ..entry }
    }

    pub(super) fn standing(&self) -> Standing {
        Standing {
            run: self.run.clone(),
            home: self.home.clone(),
            workflow: self.workflow.clone(),
            session: self.header.session.clone(),
            status: RunStatus::Running,
            waiting: Vec::new(),
        }
    }
}

/// What a list shows of a run.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Standing {
    pub(super) run: EcoString,
    pub(super) home: EcoString,
    pub(super) workflow: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) session: Option<EcoString>,
    pub(super) status: RunStatus,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) waiting: Vec<Wait>,
}

/// A file whose content is on the shelf.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Shelved {
    pub file: Arc<File>,
    pub digest: EcoString,
    /// Whether the run was given it, so that its name alone finds it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub supplied: bool,
}

/// What a coordinator has to tell since its last batch.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Batch {
    #[serde(skip_serializing_if = "is_default")]
    pub(super) home: EcoString,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) records: Vec<Record>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) events: Vec<(Option<Mark>, Told)>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) files: Vec<Shelved>,
    /// The open questions, if they have changed.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) waiting: Option<Vec<Wait>>,
    /// How the run has ended, or that it can only wait. Its outputs are left to the events.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) end: Option<Box<End>>,
    /// Whether an errand is under way whose pulse is worth watching.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) lively: bool,
}

/// The errand that an event came from and its number there, by which one seen in a pulse is not shown again.
pub(super) type Mark = (u32, u32);

/// An event, with what its public form leaves out.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Told {
    Diagnostic { fault: Fault, severity: u8, label: Option<EcoString>, place: Option<Spot> },
    Output(Type, #[serde(with = "stored")] Value),
    Event(Box<RunEvent>),
}

const SEVERITIES: [Severity; 3] = [Severity::Error, Severity::Warning, Severity::Note];

impl From<RunEvent> for Told {
    fn from(event: RunEvent) -> Self {
        match event {
            RunEvent::Diagnostic(Diagnostic { severity, code, message, place, label, hint }) => Self::Diagnostic {
                fault: Fault { code, message, hint },
                severity: severity as u8,
                label,
                place: place.as_ref().map(Spot::quoting),
            },
            RunEvent::Output(Output { ty, value }) => Self::Output(ty, value),
            other => Self::Event(Box::new(other)),
        }
    }
}

impl From<Told> for RunEvent {
    fn from(told: Told) -> Self {
        match told {
            Told::Diagnostic { fault, severity, label, place } => {
                let severity = SEVERITIES.into_iter().find(|known| *known as u8 == severity).unwrap_or(Severity::Error);
                Self::Diagnostic(Diagnostic { severity, label, place: place.as_ref().map(Spot::place), ..fault.into() })
            }
            Told::Output(ty, value) => Self::Output(Output { ty, value }),
            Told::Event(event) => *event,
        }
    }
}

/// A place, without the rest of its source.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Spot {
    file: EcoString,
    line: u32,
    /// The line's text, and the bytes of it that are meant.
    #[serde(default, skip_serializing_if = "is_default")]
    quote: (String, usize, usize),
}

impl Spot {
    pub fn of(place: &Place) -> Self {
        Self { file: place.source.name().into(), line: place.line(), quote: Default::default() }
    }

    fn quoting(place: &Place) -> Self {
        let line = place.source.line_span(place.line());
        let inside = |at: usize| at.clamp(line.start, line.end) - line.start;
        let quote = (place.source.text()[line.clone()].into(), inside(place.span.start), inside(place.span.end));
        Self { quote, ..Self::of(place) }
    }

    pub fn place(&self) -> Place {
        let (before, (text, start, end)) = (self.line.saturating_sub(1) as usize, &self.quote);
        Source::new(self.file.clone(), "\n".repeat(before) + text).place(before + start..before + end)
    }
}

/// Something said to a run from outside.
#[derive(Clone, Serialize, Deserialize)]
pub struct Message {
    pub(super) home: EcoString,
    pub(super) said: Said,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Said {
    /// The first answer to a question counts. Its sender knows it by the `token`.
    Answer { question: EcoString, answer: Answer, token: EcoString },
    /// A rerun is to take the place of the run, if it only waits.
    GiveUp,
}

/// The work behind one effect, for any worker to do once.
#[derive(Clone, Serialize, Deserialize)]
pub struct Errand {
    /// Its number in its run.
    pub number: u32,
    /// A batch that travels with it, so that an intent is stored exactly when its work is handed out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub batch: Option<Batch>,
    /// Whether it is likely to have something to tell while it lasts.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lively: bool,
    pub(super) run: EcoString,
    pub(super) home: EcoString,
    pub(super) salt: Option<i64>,
    /// The hash of the pinned program.
    pub(super) program: EcoString,
    pub(super) effect: EffectId,
    pub(super) spot: Spot,
    pub(super) work: Work,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) context: Context,
}

impl Errand {
    /// A few words on it, which hold none of the run's data.
    pub fn summary(&self) -> EcoString {
        match &self.work {
            Work::Bind(asked) => promptscript_core::eco_format!("find the files for {}", asked.module),
            Work::Call(asked) => asked.module.clone(),
            Work::Judge { .. } => "judge".into(),
            Work::Ask(..) => "ask a model".into(),
            Work::Object(name, _) => name.clone(),
            Work::Emit(..) => "emit".into(),
        }
    }
}

/// What only some errands need to know of their run.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Context {
    #[serde(skip_serializing_if = "is_default")]
    pub session: Option<EcoString>,
    /// What started the run, without its data.
    #[serde(skip_serializing_if = "is_default")]
    pub event: Option<Trigger>,
    #[serde(skip_serializing_if = "is_default")]
    pub undoes: Option<EffectId>,
    /// The key that it took over from an earlier run.
    #[serde(skip_serializing_if = "is_default")]
    pub key: Option<EcoString>,
    #[serde(skip_serializing_if = "is_default")]
    pub earlier_runs: Vec<EcoString>,
    /// The files that its work mentions.
    #[serde(skip_serializing_if = "is_default")]
    pub files: Vec<Shelved>,
    /// The replies that the call has had already, by the prompt's hash.
    #[serde(skip_serializing_if = "is_default")]
    pub parts: Vec<(i64, Outcome)>,
    /// The call's attempts so far, and the reports in this one. With the effect, they name the errand's trail.
    #[serde(skip_serializing_if = "is_default")]
    pub round: (u32, u32),
    /// Whether a worker was lost in this round, and so may have left a trail.
    #[serde(skip_serializing_if = "is_default")]
    pub again: bool,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Work {
    /// Turns the paths among a call's arguments into files.
    Bind(Asked),
    Call(Asked),
    Judge {
        text: EcoString,
        description: EcoString,
    },
    Ask(Arc<Prompt>, #[serde(with = "PolicyForm")] Policy),
    Object(EcoString, #[serde(with = "StoreOpForm")] StoreOp),
    Emit(EcoString, #[serde(with = "stored::object")] Object),
}

/// A call, with its offer by name.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Asked {
    pub module: EcoString,
    #[serde(default, skip_serializing_if = "is_default")]
    pub function: Option<EcoString>,
    #[serde(with = "stored")]
    pub input: Value,
    #[serde(default, with = "stored::object", skip_serializing_if = "Object::is_empty")]
    pub params: Object,
    #[serde(default, skip_serializing_if = "is_default")]
    pub schema: Option<Arc<Json>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub timeout: Option<Duration>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Policy")]
struct PolicyForm {
    attempts: Option<u32>,
    backoff: Option<Duration>,
    timeout: Option<Duration>,
    // A worker asks nobody for approval.
    #[serde(skip)]
    is_fixed: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "StoreOp", rename_all = "lowercase")]
pub(super) enum StoreOpForm {
    Read,
    Last(u64),
    Set(#[serde(with = "stored")] Value),
    Append(#[serde(with = "stored")] Value),
    Remove(#[serde(with = "stored")] Value),
}

impl Context {
    /// Keeps the reply in a part's record, and gives what it cost.
    pub fn keep(&mut self, entry: &Entry, part: &Record) -> Result<Extra, Fault> {
        let reply = parse(entry, part.body.as_deref())?;
        self.parts.extend(part.hash.filter(|_| matches!(reply, Outcome::Reply(_))).map(|hash| (hash, reply)));
        parse(entry, part.extra.as_deref())
    }
}

/// What came of an errand. The default is that of one whose worker was lost.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Report {
    pub(super) home: EcoString,
    pub(super) came: Came,
    /// What it spent, besides its parts.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) spent: Extra,
    /// The records of the replies that a module had.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) parts: Vec<Record>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) events: Vec<(u32, Told)>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) files: Vec<Shelved>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Came {
    Outcome(Outcome),
    /// The budget refused it.
    Limit(Fault),
    /// A model needs its operator.
    Operator(String),
    /// The worker is not set up for the workflow, and did nothing.
    Unfit(Fault),
    /// The worker could not reach what it needed, and did nothing.
    Unsent(Fault),
    /// Nobody knows how far it got.
    #[default]
    Lost,
}

/// What an errand that is under way has told lately.
#[derive(Clone, Serialize, Deserialize)]
pub struct Pulse {
    pub(super) home: EcoString,
    pub(super) errand: u32,
    pub(super) events: Vec<(u32, Told)>,
}
