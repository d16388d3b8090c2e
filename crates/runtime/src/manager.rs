//! The Task Manager: listing runs and tasks, and answering questions.

use promptscript_core::{EcoString, Fault, Inputs, Source};
use serde::Serialize;

use crate::journal::{self, Entry};
use crate::report::{End, RunStatus};
use crate::tasks::{self, Task, TaskState};
use crate::wait::{Answer, Wait};
use crate::{Runtime, owner};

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

/// A run without its steps.
#[derive(Clone)]
pub struct RunDetails {
    pub info: RunInfo,
    pub inputs: Inputs,
    /// The program as it ran.
    pub source: Source,
    /// How it last ended or paused.
    pub end: Option<End>,
}

impl Runtime {
    /// Looking must not leave a state folder in a project that has never run anything.
    pub(crate) fn has_runs(&self) -> bool {
        !self.keeps_journal || journal::FORMAT.exists(&self.project)
    }

    pub(crate) fn entry(&self, run: &str) -> Result<Entry, Fault> {
        let found = if self.has_runs() { self.journal()?.find(run)? } else { None };
        found.ok_or_else(|| {
            Fault::new("unknown-run", format!("this project has no run `{run}`"))
                .hint("`promptscript runs` lists those that it has")
        })
    }

    /// Whether a live process is running it.
    fn is_owned(&self, entry: &Entry) -> bool {
        entry.owner.as_ref().is_some_and(|token| !self.keeps_journal || owner::is_alive(&self.project, token))
    }

    pub(crate) fn info(&self, entry: &Entry) -> Result<RunInfo, Fault> {
        let time = |at: i64| jiff::Timestamp::from_millisecond(at).unwrap_or_default();
        let waiting = if entry.ended.is_none() { self.journal()?.questions(entry.n)? } else { Vec::new() };
        let status = match entry.status {
            RunStatus::Running if !self.is_owned(entry) => RunStatus::Interrupted,
            RunStatus::Running if !waiting.is_empty() => RunStatus::Waiting,
            status => status,
        };
        let (run, workflow) = (entry.id.clone(), entry.workflow.clone());
        let (started, ended, session) = (time(entry.started), entry.ended.map(time), entry.session.clone());
        Ok(RunInfo { run, workflow, status, started, ended, waiting, session })
    }

    /// What a run was given and what came of it. It costs the same however many steps the run took.
    pub fn details(&self, run: &str) -> Result<RunDetails, Fault> {
        let (entry, journal) = (self.entry(run)?, self.journal()?);
        let (header, pins) = crate::engine::first_record(&entry, &journal.first_records(&entry, false, 1)?)?;
        let text = pins.answers.sources.get(&pins.answers.entry).cloned().unwrap_or_default();
        let source = Source::new(pins.answers.entry, text);
        Ok(RunDetails { info: self.info(&entry)?, inputs: header.inputs, source, end: journal.report(&entry)? })
    }

    /// The run that a request id has started, if it has started one.
    pub fn run_of(&self, request_id: &str) -> Result<Option<EcoString>, Fault> {
        let first = if self.has_runs() { self.journal()?.of_request(request_id)? } else { None };
        Ok(first.map(|entry| entry.id))
    }

    /// A session's newest runs, newest first.
    pub fn runs_of(&self, session: &str, most: u32) -> Result<Vec<RunInfo>, Fault> {
        let entries = if self.has_runs() { self.journal()?.newest_of(session, most)? } else { Vec::new() };
        entries.iter().map(|entry| self.info(entry)).collect()
    }

    /// The newest runs, and any older one that has not ended: newest first.
    pub fn runs(&self, most: u32) -> Result<Vec<RunInfo>, Fault> {
        let entries = if self.has_runs() { self.journal()?.newest_and_open(most)? } else { Vec::new() };
        entries.iter().map(|entry| self.info(entry)).collect()
    }

    /// The `ai` calls that are under way, or were when their process died.
    pub fn tasks(&self) -> Vec<Task> {
        let lives = |task: &Task| self.entry(&task.run).is_ok_and(|entry| self.is_owned(&entry));
        let checked = |task: Task| if lives(&task) { task } else { Task { state: TaskState::Interrupted, ..task } };
        tasks::list(&self.project).into_iter().map(checked).collect()
    }

    /// Asks a run to end as cancelled, and does not wait for that. See also [`Self::cancel`].
    pub fn request_cancel(&self, run: &str) -> Result<(), Fault> {
        self.journal()?.cancel(self.entry(run)?.n)
    }

    /// Whether a question still waits for its answer.
    pub fn is_open(&self, wait: &Wait) -> bool {
        let open = self.entry(&wait.run).and_then(|entry| self.journal()?.questions(entry.n));
        open.is_ok_and(|open| open.iter().any(|other| other.id == wait.id))
    }

    /// Answers a question, once. Says whether a live process has its run, and so will carry it on;
    /// if not, [`Self::resume`] does.
    pub fn answer(&self, question: &str, mut answer: Answer) -> Result<(Wait, bool), Fault> {
        answer.value.iter_mut().for_each(|value| self.secrets.value(value));
        answer.reason = answer.reason.map(|reason| self.secrets.message(&reason));
        if !self.has_runs() {
            return Err(Wait::unknown(question));
        }
        let (wait, entry) = self.journal()?.answer(question, |wait| wait.accept(answer))?;
        Ok((wait, self.is_owned(&entry)))
    }
}
