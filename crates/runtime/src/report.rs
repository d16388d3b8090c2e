//! What a run tells its host. Each event serialises as one line of `run --json`.

use promptscript_core::{Diagnostic, EcoString, Output, is_default};
use serde::{Deserialize, Serialize};

use crate::tasks::Task;
use crate::wait::Wait;

/// Hears a run's events, in order. The run goes no further until it returns.
pub trait Observer: Send + Sync {
    fn event(&self, event: RunEvent);

    /// Whether a run that can only wait for a person does so in this process, rather than end as waiting.
    fn stays(&self) -> bool {
        false
    }

    /// Whether it has queued more events than it should. The run then waits, but can still be cancelled.
    fn is_behind(&self) -> bool {
        false
    }
}

/// An observer whose runs wait for their answers in this process.
pub struct Staying<O>(pub O);

impl<O: Observer> Observer for Staying<O> {
    fn event(&self, event: RunEvent) {
        self.0.event(event);
    }

    fn stays(&self) -> bool {
        true
    }

    fn is_behind(&self) -> bool {
        self.0.is_behind()
    }
}

impl<F: Fn(RunEvent) + Send + Sync> Observer for F {
    fn event(&self, event: RunEvent) {
        self(event);
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum RunEvent {
    /// A warning, an error or a note. Those of the checks come before [`Self::Start`].
    #[serde(skip_deserializing)]
    Diagnostic(Diagnostic),
    /// A model is being fetched. This too may come before [`Self::Start`].
    Download {
        what: EcoString,
        done: u64,
        total: u64,
    },
    Start {
        run: EcoString,
    },
    Feedback {
        text: EcoString,
        /// What was said, if it was a file or data.
        #[serde(skip_serializing_if = "Option::is_none")]
        attachment: Option<Output>,
    },
    Busy {
        on: bool,
    },
    Progress(Progress),
    Output(Output),
    Task(Task),
    /// A piece of a model's reply. It is not journalled, and a retry may start the text again.
    Delta {
        effect: EcoString,
        text: EcoString,
    },
    OpenTaskManager,
    /// A question has been put.
    Wait(Wait),
    /// Always the last event.
    End(Box<End>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "lowercase")]
pub enum Progress {
    Start,
    Update { percent: promptscript_core::Value, message: EcoString },
    End { ok: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RunStatus {
    Completed,
    Reported,
    Failed,
    Cancelled,
    Waiting,
    /// Nothing ran.
    Invalid,
    Running,
    /// Its process died, and it can be resumed.
    Interrupted,
}

impl RunStatus {
    pub fn name(self) -> &'static str {
        match self {
            Self::Completed => "completed",
            Self::Reported => "reported",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
            Self::Waiting => "waiting",
            Self::Invalid => "invalid",
            Self::Running => "running",
            Self::Interrupted => "interrupted",
        }
    }

    /// The exit status of a command whose run ended so.
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Completed | Self::Running => 0,
            Self::Reported | Self::Failed | Self::Interrupted => 1,
            Self::Invalid => 2,
            Self::Waiting => 3,
            Self::Cancelled => 130,
        }
    }
}

/// How a run ended, or why it waits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct End {
    /// `None` if nothing ran.
    pub run: Option<EcoString>,
    pub status: RunStatus,
    pub outputs: Vec<Output>,
    /// Whether the outputs are those of a run that did not complete.
    pub partial: bool,
    pub error: Option<RunError>,
    pub waiting: Vec<Wait>,
    pub usage: Usage,
    /// The paths of all the files that the run made.
    pub files: Vec<EcoString>,
    /// The writes that may or may not have happened.
    pub unknown: Vec<UnknownWrite>,
}

impl End {
    pub fn new(run: Option<EcoString>, status: RunStatus, error: Option<&Diagnostic>) -> Self {
        let error = error.map(RunError::from);
        let (outputs, waiting, files, unknown) = Default::default();
        Self { run, status, outputs, partial: false, error, waiting, usage: Usage::default(), files, unknown }
    }

    /// Ends, for an observer, what could not begin.
    pub fn refuse(errors: impl IntoIterator<Item = Diagnostic>, observer: &dyn Observer) -> Self {
        let mut first = None;
        for diagnostic in errors {
            if diagnostic.is_error() && first.is_none() {
                first = Some(diagnostic.clone());
            }
            observer.event(RunEvent::Diagnostic(diagnostic));
        }
        Self::new(None, RunStatus::Invalid, first.as_ref()).announce(observer)
    }

    /// Sends this as the last event.
    pub fn announce(self, observer: &dyn Observer) -> Self {
        observer.event(RunEvent::End(Box::new(self.clone())));
        self
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunError {
    pub code: EcoString,
    pub message: String,
    pub line: Option<u32>,
    pub file: Option<EcoString>,
    pub hint: Option<EcoString>,
}

impl From<&Diagnostic> for RunError {
    fn from(diagnostic: &Diagnostic) -> Self {
        let Diagnostic { code, message, hint, place, .. } = diagnostic.clone();
        Self { code, message, line: diagnostic.line(), file: place.map(|place| place.source.name().into()), hint }
    }
}

/// What a run has spent, over all its resumes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    pub calls: u64,
    pub ai_calls: u64,
    pub tokens: u64,
    pub failed_calls: u64,
    /// How many outcomes a rerun took from earlier runs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reused: u64,
    /// Of the models that have a price.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cost: f64,
}

impl Usage {
    /// With the model calls that planning made before the run.
    pub(crate) fn after(self, planning: Self) -> Self {
        let (ai_calls, tokens) = (self.ai_calls + planning.ai_calls, self.tokens.saturating_add(planning.tokens));
        Self { ai_calls, tokens, cost: promptscript_core::as_printed(self.cost + planning.cost), ..self }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UnknownWrite {
    pub module: EcoString,
    pub line: u32,
}
