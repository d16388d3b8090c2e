//! Taking up a run that is already in the journal: to resume it, to rerun it or to cancel it.

use std::time::Duration;

use promptscript_core::{Diagnostic, Fault, File, Json, SEMANTICS};

use super::past::{Past, parse};
use super::{Owned, Refusal};
use crate::journal::{Entry, Header, Kind, Log, Record};
use crate::report::{End, Observer, RunEvent, RunStatus};
use crate::workflow::Pins;
use crate::{Runtime, Workflow, files, owner, tasks, to_json};

/// How often to look whether another process has finished with a run.
const LOOK_AGAIN: Duration = Duration::from_millis(25);

impl Runtime {
    /// Carries on a run that was interrupted or that waits. One that has ended gives its end again.
    pub async fn resume(&self, run: &str, observer: &dyn Observer) -> End {
        let resumed = async { self.take_up(&self.entry(run)?, observer).await?.map_err(|entry| busy(&entry)) };
        resumed.await.unwrap_or_else(|fault| Refusal::from(fault).end(observer))
    }

    /// As [`Self::resume`], but if another process has the run, it waits for that one to let go.
    pub async fn follow(&self, run: &str, observer: &dyn Observer) -> End {
        match self.entry(run) {
            Ok(entry) => self.join(entry, observer).await,
            Err(fault) => Refusal::from(fault).end(observer),
        }
    }

    /// Follows the run that a request id has started, if it has started one.
    pub async fn rejoin(&self, request_id: &str, observer: &dyn Observer) -> Result<Option<End>, Fault> {
        let first = if self.has_runs() { self.journal()?.of_request(request_id)? } else { None };
        Ok(futures::future::OptionFuture::from(first.map(|entry| self.join(entry, observer))).await)
    }

    /// Starts a run's workflow again as it is now, on the same inputs, repeating nothing that succeeded.
    ///
    /// Without a `workflow`, it is read from its file.
    pub async fn rerun(&self, run: &str, workflow: Option<&Workflow>, observer: &dyn Observer) -> End {
        let rerun = async { Ok(self.drive(self.begin_again(run, workflow, observer).await?, observer).await?) };
        rerun.await.unwrap_or_else(|refusal: Refusal| refusal.end(observer))
    }

    /// Cancels a run, or the run of a task, and waits until it has ended. Any `undo` is carried out.
    pub async fn cancel(&self, id: &str, observer: &dyn Observer) -> End {
        let run = id.split_once('-').map_or(id, |(run, _)| run);
        match self.entry(run).and_then(|entry| self.journal()?.cancel(entry.n).map(|()| entry)) {
            Ok(entry) => self.join(entry, observer).await,
            Err(fault) => Refusal::from(fault).end(observer),
        }
    }

    /// Sees a run to its end or its next wait: here, as soon as no other process has it.
    pub(super) async fn join(&self, entry: Entry, observer: &dyn Observer) -> End {
        loop {
            match self.take_up(&entry, observer).await {
                Ok(Ok(end)) => return end,
                Ok(Err(_)) => tokio::time::sleep(LOOK_AGAIN).await,
                Err(fault) => return Refusal::from(fault).end(observer),
            }
        }
    }

    fn claim(&self, entry: &Entry) -> Result<(Option<Log>, Entry), Fault> {
        let claimed =
            self.journal()?.claim(entry.n, &self.owner()?.token, |token| owner::is_alive(&self.project, token))?;
        if claimed.0.is_some() {
            owner::sweep(&self.project);
        }
        Ok(claimed)
    }

    /// Carries a run on here. The inner error is the row of one that a live process owns.
    async fn take_up(&self, entry: &Entry, observer: &dyn Observer) -> Result<Result<End, Entry>, Fault> {
        let (log, entry) = match self.claim(entry)? {
            (Some(log), entry) => (log, entry),
            (None, entry) if entry.ended.is_none() => return Ok(Err(entry)),
            (None, entry) => {
                let end =
                    self.journal()?.report(&entry)?.unwrap_or_else(|| End::new(Some(entry.id), entry.status, None));
                return Ok(Ok(repeat(end, observer)));
            }
        };
        let resumed = async { self.drive(self.recall(entry.clone(), log).await?, observer).await };
        match resumed.await {
            // A run that cannot be replayed can still be cancelled, though nothing of it can be undone.
            Err(fault)
                if entry.cancel
                    && let (Some(log), _) = self.claim(&entry)? =>
            {
                let why = Diagnostic::error(&fault.code, format!("it was cancelled with no undo, since {fault}"));
                Ok(Ok(repeat(self.give_up(&log, &entry, &why)?, observer)))
            }
            resumed => resumed.map(Ok),
        }
    }

    /// Reads a run back, and makes sure that what it depends on has not changed.
    async fn recall(&self, entry: Entry, log: Log) -> Result<Box<Owned>, Fault> {
        let journal = self.journal()?;
        let records = journal.records(&entry, false)?;
        let (header, pins) = first_record(&entry, &records)?;
        let changed = |what: String| {
            Fault::new("changed-since", format!("run {} cannot be resumed, because {what}", entry.id)).hint(format!(
                "put it back, or use `promptscript rerun {}`, which repeats nothing that succeeded",
                entry.id
            ))
        };
        if header.semantics != SEMANTICS {
            return Err(changed("it was started by a release whose workflows mean something else".into()));
        }
        for name in pins.answers.modules.keys() {
            self.registry.start(name, self).await?;
        }
        let workflow = Workflow::pinned(pins, self);
        if let Some(offer) = workflow.changed_offer() {
            return Err(changed(format!("{offer} is gone, or its types, parameters or effect have changed")));
        }
        let altered: Vec<_> =
            header.inputs.files.iter().filter(|file| !entry.cancel && self.has_changed(file, &header)).collect();
        if !altered.is_empty() {
            // The run may have changed the file itself, by naming it in a parameter of a write.
            let intents = journal.records(&entry, true)?.into_iter().filter(|record| record.kind == Kind::Intent);
            let params = |record: Record| {
                Some(serde_json::from_str::<Json>(&record.request?).ok()?["call"]["params"].to_string())
            };
            let named: Vec<_> = intents.filter_map(params).collect();
            let was_written = |file: &File| named.iter().any(|params| params.contains(&to_json(&file.path)));
            if let Some(file) = altered.iter().find(|file| !was_written(file)) {
                return Err(changed(format!("{} has changed", file.path)));
            }
        }
        let mut past = Past::default();
        for earlier in entry
            .origin
            .map_or(Ok(Vec::new()), |origin| journal.family(origin))?
            .iter()
            .filter(|earlier| earlier.n < entry.n)
        {
            past.learn(earlier, &journal.records(earlier, false)?)?;
        }
        let replay = past.recall(&entry, &records)?;
        Ok(Box::new(Owned { workflow, header, entry, log, past, replay }))
    }

    /// Whether a supplied file has other content than when its run began. One that is gone has not.
    fn has_changed(&self, file: &File, header: &Header) -> bool {
        files::digest(&self.project, file).zip(header.digests.get(&file.path)).is_some_and(|(now, then)| now != *then)
    }

    async fn begin_again(
        &self,
        run: &str,
        workflow: Option<&Workflow>,
        observer: &dyn Observer,
    ) -> Result<Box<Owned>, Refusal> {
        let (entry, journal) = (self.entry(run)?, self.journal()?);
        let (old, _) = first_record(&entry, &journal.records(&entry, false)?)?;
        let workflow = match workflow {
            Some(workflow) => workflow.clone(),
            None => self.load(self.project.root().join(self.file_of(&entry))).await?,
        };
        // A file with the same content keeps its handle, so that requests on it are equal.
        let mut inputs = old.inputs.clone();
        for file in inputs.files.iter_mut().filter(|file| self.has_changed(file, &old)) {
            *file = self.supply(self.project.root().join(file.path.as_str()))?.swap_remove(0);
        }
        self.preflight(&workflow, &mut inputs, observer).await?;

        // The whole family counts, and none of it may go on, or something could be sent twice.
        let origin = entry.origin.unwrap_or(entry.n);
        let (mut past, mut latest) = (Past::default(), origin);
        for member in journal.family(origin)? {
            let (log, member) = self.claim(&member)?;
            if log.is_none() && member.ended.is_none() {
                return Err(busy(&member).into());
            }
            past.learn(&member, &journal.records(&member, false)?)?;
            if let Some(log) = log {
                self.give_up(&log, &member, &Diagnostic::error("rerun", "a rerun has taken its place"))?;
            }
            latest = member.n;
        }
        let header = self.header(&workflow, inputs, old.setup.started, old.session, old.own_request);
        Ok(self.enter(&workflow, header, None, Some((origin, latest)), past)?.map_err(|rival| busy(&rival))?)
    }

    /// Ends a run as cancelled without running its machine.
    fn give_up(&self, log: &Log, entry: &Entry, why: &Diagnostic) -> Result<End, Fault> {
        tasks::clear(&self.project, &entry.id, &|_| ());
        let end = End::new(Some(entry.id.clone()), RunStatus::Cancelled, Some(why));
        log.settle(&end, false).map(|_| end)
    }

    /// The file that a run's workflow is edited in: a tree's text view, if it has one.
    pub(crate) fn file_of<'a>(&self, entry: &'a Entry) -> &'a str {
        entry
            .workflow
            .strip_suffix(".json")
            .filter(|text| self.project.root().join(text).exists())
            .unwrap_or(&entry.workflow)
    }
}

pub(crate) fn first_record(entry: &Entry, records: &[Record]) -> Result<(Header, Pins), Fault> {
    let (body, request) =
        records.first().map(|first| (first.body.as_deref(), first.request.as_deref())).unwrap_or_default();
    Ok((parse(entry, body)?, parse(entry, request)?))
}

fn busy(entry: &Entry) -> Fault {
    Fault::new("run-owned", format!("run {} is being run by another process", entry.id))
        .hint(format!("wait for it, or stop it with `promptscript cancel {}`", entry.id))
}

/// Tells an observer of a run that has already ended.
fn repeat(end: End, observer: &dyn Observer) -> End {
    observer.event(RunEvent::Start { run: end.run.clone().unwrap_or_default() });
    end.outputs.iter().for_each(|output| observer.event(RunEvent::Output(output.clone())));
    end.announce(observer)
}
