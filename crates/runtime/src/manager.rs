//! The Task Manager: listing runs and tasks, and answering questions.

use promptscript_core::{EcoString, Fault, Inputs, Source};

use crate::Runtime;
use crate::engine::remote::block;
use crate::journal::Entry;
use crate::recorded::{Recorded, RunInfo, unknown_run};
use crate::report::{End, RunStatus};
use crate::tasks::{self, Task, TaskState};
use crate::wait::{Answer, Wait};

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
    pub(crate) fn entry(&self, run: &str) -> Result<Entry, Fault> {
        let found = if self.has_runs() { self.journal()?.find(run)? } else { None };
        found.ok_or_else(|| unknown_run(run))
    }

    /// Reads a run of the journal, with no more than `most` of its records.
    pub(crate) fn read(&self, entry: Entry, most: usize) -> Result<Recorded, Fault> {
        let (journal, info) = (self.journal()?, self.info(&entry)?);
        Ok(Recorded { info, records: journal.first_records(&entry, true, most)?, end: journal.report(&entry)?, entry })
    }

    /// Reads a run, wherever it is. The records after the first `most` may be left out.
    pub(crate) fn recorded(&self, run: &str, most: usize) -> Result<Recorded, Fault> {
        match self.remote()? {
            Some(remote) => block(remote.recorded(run, &self.project)),
            None => self.read(self.entry(run)?, most),
        }
    }

    /// Whether a live process is running it.
    fn is_owned(&self, entry: &Entry) -> bool {
        entry.owner.as_ref().is_some_and(|token| self.lives(token))
    }

    pub(crate) fn info(&self, entry: &Entry) -> Result<RunInfo, Fault> {
        let waiting = if entry.ended.is_none() { self.journal()?.questions(entry.n)? } else { Vec::new() };
        let status = match entry.status {
            RunStatus::Running if !self.is_owned(entry) => RunStatus::Interrupted,
            RunStatus::Running if !waiting.is_empty() => RunStatus::Waiting,
            status => status,
        };
        Ok(RunInfo::new(entry, status, waiting))
    }

    /// What a run was given and what came of it. On one machine it costs the same however many steps it took.
    pub fn details(&self, run: &str) -> Result<RunDetails, Fault> {
        let Recorded { entry, info, records, end } = self.recorded(run, 1)?;
        let (header, pins) = crate::engine::first_record(&entry, &records)?;
        let text = pins.answers.sources.get(&pins.answers.entry).cloned().unwrap_or_default();
        let source = Source::new(pins.answers.entry, text);
        Ok(RunDetails { info, inputs: header.inputs, source, end })
    }

    /// The run that a request id has started, if it has started one.
    pub fn run_of(&self, request_id: &str) -> Result<Option<EcoString>, Fault> {
        if let Some(remote) = self.remote()? {
            return block(remote.run_of(request_id));
        }
        let first = if self.has_runs() { self.journal()?.of_request(request_id)? } else { None };
        Ok(first.map(|entry| entry.id))
    }

    /// A session's newest runs, newest first.
    pub fn runs_of(&self, session: &str, most: u32) -> Result<Vec<RunInfo>, Fault> {
        if let Some(remote) = self.remote()? {
            return block(remote.runs(Some(session), most));
        }
        let entries = if self.has_runs() { self.journal()?.newest_of(session, most)? } else { Vec::new() };
        entries.iter().map(|entry| self.info(entry)).collect()
    }

    /// The newest runs, and any older one that has not ended: newest first.
    pub fn runs(&self, most: u32) -> Result<Vec<RunInfo>, Fault> {
        if let Some(remote) = self.remote()? {
            return block(remote.runs(None, most));
        }
        let entries = if self.has_runs() { self.journal()?.newest_and_open(most)? } else { Vec::new() };
        entries.iter().map(|entry| self.info(entry)).collect()
    }

    /// The `ai` calls that are under way, or were when their process died.
    pub fn tasks(&self) -> Vec<Task> {
        self.try_tasks().unwrap_or_default()
    }

    /// As [`Self::tasks`], but says why if the project's cluster cannot be asked.
    pub fn try_tasks(&self) -> Result<Vec<Task>, Fault> {
        if let Some(remote) = self.remote()? {
            return block(remote.tasks());
        }
        let lives = |task: &Task| self.entry(&task.run).is_ok_and(|entry| self.is_owned(&entry));
        let checked = |task: Task| if lives(&task) { task } else { Task { state: TaskState::Interrupted, ..task } };
        Ok(tasks::list(&self.project).into_iter().map(checked).collect())
    }

    /// Asks a run to end as cancelled, and does not wait for that. See also [`Self::cancel`].
    pub fn request_cancel(&self, run: &str) -> Result<(), Fault> {
        self.ask_to_cancel(run).map(drop)
    }

    /// As [`Self::request_cancel`], giving the run's id.
    pub(crate) fn ask_to_cancel(&self, run: &str) -> Result<EcoString, Fault> {
        if let Some(remote) = self.remote()? {
            return block(remote.cancel(run));
        }
        let entry = self.entry(run)?;
        self.journal()?.cancel(entry.n).map(|()| entry.id)
    }

    /// Whether a question still waits for its answer.
    pub fn is_open(&self, wait: &Wait) -> bool {
        let open = match self.is_remote() {
            true => self.recorded(&wait.run, 1).map(|run| run.info.waiting),
            false => self.entry(&wait.run).and_then(|entry| self.journal()?.questions(entry.n)),
        };
        open.is_ok_and(|open| open.iter().any(|other| other.id == wait.id))
    }

    /// Answers a question, once. Says whether a live process has its run, and so will carry it on;
    /// if not, [`Self::resume`] does.
    pub fn answer(&self, question: &str, mut answer: Answer) -> Result<(Wait, bool), Fault> {
        answer.value.iter_mut().for_each(|value| self.secrets.value(value));
        answer.reason = answer.reason.map(|reason| self.secrets.message(&reason));
        if let Some(remote) = self.remote()? {
            return Ok((block(remote.answer(question, answer))?, false));
        }
        if !self.has_runs() {
            return Err(Wait::unknown(question));
        }
        let (wait, entry) = self.journal()?.answer(question, |wait| wait.accept(answer))?;
        Ok((wait, self.is_owned(&entry)))
    }
}
