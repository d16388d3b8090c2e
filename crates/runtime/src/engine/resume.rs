//! Taking up a run that is already in the journal: to resume it, to rerun it or to cancel it.

use std::time::Duration;

use promptscript_core::{BoxFuture, Diagnostic, Fault, File, SEMANTICS};

use super::changes::{self, Written};
use super::earlier::{Ancestor, Earlier};
use super::past::{Past, parse};
use super::{Owned, Refusal};
use crate::journal::{Entry, Header, Ledger, Log, Record};
use crate::recorded::{Recorded, unknown_run};
use crate::report::{End, Observer, RunEvent, RunStatus, Usage};
use crate::workflow::Pins;
use crate::{Runtime, Workflow, files, owner, tasks, to_json};

/// How often to look whether another process has finished with a run.
const LOOK_AGAIN: Duration = Duration::from_millis(25);

impl Runtime {
    /// Carries on a run that was interrupted or that waits. One that has ended gives its end again.
    pub fn resume<'a>(&'a self, run: &'a str, observer: &'a dyn Observer) -> BoxFuture<'a, End> {
        Box::pin(async move {
            if self.is_remote() {
                return self.follow(run, observer).await;
            }
            let resumed = async { self.take_up(&self.entry(run)?, observer).await?.map_err(|entry| busy(&entry)) };
            resumed.await.unwrap_or_else(|fault| Refusal::from(fault).end(observer))
        })
    }

    /// As [`Self::resume`], but if another process has the run, it waits for that one to let go.
    pub fn follow<'a>(&'a self, run: &'a str, observer: &'a dyn Observer) -> BoxFuture<'a, End> {
        Box::pin(async move {
            if self.is_remote() {
                return Box::pin(self.follow_away(run, observer)).await;
            }
            match self.entry(run) {
                Ok(entry) => self.join(entry, observer).await,
                Err(fault) => Refusal::from(fault).end(observer),
            }
        })
    }

    /// Follows the run that a request id has started, if it has started one.
    pub async fn rejoin(&self, request_id: &str, observer: &dyn Observer) -> Result<Option<End>, Fault> {
        let Some(first) = self.run_of(request_id)? else { return Ok(None) };
        Ok(Some(self.follow(&first, observer).await))
    }

    /// Starts a run's workflow again as it is now, on the same inputs, repeating nothing that succeeded.
    ///
    /// Without a `workflow`, it is read from its file.
    pub fn rerun<'a>(
        &'a self,
        run: &'a str,
        workflow: Option<&'a Workflow>,
        observer: &'a dyn Observer,
    ) -> BoxFuture<'a, End> {
        Box::pin(async move {
            if self.is_remote() {
                return Box::pin(self.rerun_away(run, workflow, observer)).await;
            }
            let rerun = async { Ok(self.drive(self.begin_again(run, workflow, observer).await?, observer).await?) };
            rerun.await.unwrap_or_else(|refusal: Refusal| refusal.end(observer))
        })
    }

    /// Cancels a run, or the run of a task, and waits until it has ended. Any `undo` is carried out.
    pub async fn cancel(&self, id: &str, observer: &dyn Observer) -> End {
        let run = id.split_once('-').map_or(id, |(run, _)| run);
        match self.ask_to_cancel(run) {
            Ok(run) => self.follow(&run, observer).await,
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
                Ok(Ok(repeat(self.give_up(&log, &entry, &why).await?, observer)))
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
            let written = Written::by(&journal.records(&entry, true)?);
            if let Some(file) = altered.iter().find(|file| !written.has(file)) {
                return Err(changed(format!("{} has changed", file.path)));
            }
        }
        let family = entry.origin.map_or(Ok(Vec::new()), |origin| journal.family(origin))?;
        let earlier = inherit(&self.read_all(family.into_iter().filter(|earlier| earlier.n < entry.n))?, &header)?;
        let mut past = Past { earlier, ..Past::default() };
        let replay = past.recall(&entry, &records)?;
        Ok(Box::new(Owned { workflow, header, entry, log, past, replay }))
    }

    /// Whether a supplied file has other content than when its run began. One that is gone has not.
    fn has_changed(&self, file: &File, header: &Header) -> bool {
        files::digest(&self.project, file).zip(header.digests.get(&file.path)).is_some_and(|(now, then)| now != *then)
    }

    fn read_all(&self, entries: impl IntoIterator<Item = Entry>) -> Result<Vec<Recorded>, Fault> {
        entries.into_iter().map(|entry| self.read(entry, usize::MAX)).collect()
    }

    /// The workflow and the header of the run that comes after a family of runs, given oldest first.
    pub(super) async fn successor(
        &self,
        family: &[Recorded],
        latest: &Recorded,
        workflow: Option<&Workflow>,
        observer: &dyn Observer,
    ) -> Result<(Workflow, Header), Refusal> {
        let workflow = match workflow {
            Some(workflow) => workflow.clone(),
            // A plan or a script that was sent inline has no file.
            None if latest.entry.workflow.starts_with('(') => self.check(&self.details(&latest.entry.id)?.source).await,
            None => self.load(self.project.root().join(self.file_of(&latest.entry))).await?,
        };
        let (old, _) = first_record(&latest.entry, &latest.records)?;

        // A file keeps its handle unless someone else has changed it, so that requests on it are equal.
        let (mut inputs, written) = (old.inputs.clone(), Written::by(family.iter().flat_map(|run| &run.records)));
        for file in inputs.files.iter_mut().filter(|file| self.has_changed(file, &old) && !written.has(file)) {
            *file = self.supply(self.project.root().join(file.path.as_str()))?.swap_remove(0);
        }
        self.preflight(&workflow, &mut inputs, observer).await?;
        let header = self.header(&workflow, inputs, old.setup.started, old.session, old.own_request);
        let changed = changes::since_read(&self.project, family, &written);
        // It plans nothing, but is still a turn of its session.
        Ok((workflow, Header { planning: old.planning.map(|_| Usage::default()), changed, ..header }))
    }

    async fn begin_again(
        &self,
        run: &str,
        workflow: Option<&Workflow>,
        observer: &dyn Observer,
    ) -> Result<Box<Owned>, Refusal> {
        let (entry, journal) = (self.entry(run)?, self.journal()?);
        // The whole family counts, and none of it may go on, or something could be sent twice.
        let origin = entry.origin.unwrap_or(entry.n);
        let family = self.read_all(journal.family(origin)?)?;
        let latest = family.last().ok_or_else(|| unknown_run(run))?;
        let (workflow, header) = self.successor(&family, latest, workflow, observer).await?;
        for member in &family {
            match self.claim(&member.entry)? {
                (Some(log), _) if may_undo(member) => {
                    drop(log);
                    self.undo(&member.entry, observer).await?;
                }
                (Some(log), member) => drop(self.give_up(&log, &member, &superseded()).await?),
                (None, member) if member.ended.is_none() => return Err(busy(&member).into()),
                (None, _) => {}
            }
        }
        let past = Past { earlier: inherit(&self.read_all(journal.family(origin)?)?, &header)?, ..Past::default() };
        let entered = self.enter(&workflow, header, None, Some((origin, latest.entry.n)), past).await?;
        Ok(entered.map_err(|rival| busy(&rival))?)
    }

    /// Cancels a run that a rerun is to follow, so that no transaction of it stays half done.
    async fn undo(&self, entry: &Entry, observer: &dyn Observer) -> Result<(), Fault> {
        let says = |event: RunEvent| {
            if matches!(event, RunEvent::Feedback { .. }) {
                observer.event(event);
            }
        };
        Box::pin(self.cancel(&entry.id, &says)).await;
        self.entry(&entry.id)?.ended.map(drop).ok_or_else(|| {
            Fault::new("run-owned", format!("the `undo` of run {} has not finished", entry.id))
                .hint(format!("see it through with `promptscript cancel {}`, then rerun", entry.id))
        })
    }

    /// Ends a run as cancelled without running its machine. It keeps what it last reported.
    async fn give_up(&self, log: &Log, entry: &Entry, why: &Diagnostic) -> Result<End, Fault> {
        tasks::clear(&self.project, &entry.id, &|_| ());
        let (journal, mut own) = (self.journal()?, Earlier::default());
        // A damaged run has nothing to tell.
        let _ = journal
            .records(entry, true)
            .and_then(|records| own.learn(Ancestor { entry, records: &records, finished: false, stale: &[] }));
        let mut end = End {
            unknown: own.doubts().collect(),
            ..End::new(Some(entry.id.clone()), RunStatus::Cancelled, Some(why))
        };
        if let Ok(Some(last)) = journal.report(entry) {
            end = End { outputs: last.outputs, partial: last.partial, usage: last.usage, files: last.files, ..end };
        }
        log.settle(&end, false).await?;
        Ok(end)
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

/// Whether a run's stored program may have an `undo`. To take one for it that has none does no harm.
pub(super) fn may_undo(run: &Recorded) -> bool {
    run.records.first().and_then(|first| first.request.as_ref()).is_some_and(|pins| pins.contains("undo"))
}

/// Why a run that waited was ended.
pub(super) fn superseded() -> Diagnostic {
    Diagnostic::error("rerun", "a rerun has taken its place")
}

/// What a rerun with this header takes over from the runs before it.
pub(super) fn inherit(runs: &[Recorded], now: &Header) -> Result<Earlier, Fault> {
    let mut earlier = Earlier::default();
    let headers = runs.iter().map(|run| Ok(first_record(&run.entry, &run.records)?.0));
    let headers: Vec<Header> = headers.collect::<Result<_, Fault>>()?;
    for (index, (Recorded { entry, records, end, .. }, then)) in runs.iter().zip(&headers).enumerate() {
        let changed = then.inputs.files.iter().zip(&now.inputs.files).filter(|(then, now)| then != now);
        let mut stale: Vec<_> = changed.flat_map(|(file, _)| [to_json(&file.path), to_json(&file.name())]).collect();
        stale.extend(headers[index + 1..].iter().chain([now]).flat_map(|later| &later.changed).map(to_json));
        let was_given_up = |end: &End| end.status == RunStatus::Cancelled && end.error.is_some();
        let finished = entry.ended.is_some() && !end.as_ref().is_some_and(was_given_up);
        earlier.learn(Ancestor { entry, records, finished, stale: &stale })?;
    }
    Ok(earlier)
}

pub(crate) fn first_record(entry: &Entry, records: &[Record]) -> Result<(Header, Pins), Fault> {
    let (body, request) =
        records.first().map(|first| (first.body.as_deref(), first.request.as_deref())).unwrap_or_default();
    Ok((parse(entry, body)?, parse(entry, request)?))
}

pub(super) fn busy(entry: &Entry) -> Fault {
    Fault::new("run-owned", format!("run {} is being run by another process", entry.id))
        .hint(format!("wait for it, or stop it with `promptscript cancel {}`", entry.id))
}

/// Tells an observer of a run that has already ended.
pub(super) fn repeat(end: End, observer: &dyn Observer) -> End {
    observer.event(RunEvent::Start { run: end.run.clone().unwrap_or_default() });
    end.outputs.iter().for_each(|output| observer.event(RunEvent::Output(output.clone())));
    if let Some(error) = end.error.clone().filter(|_| end.status == RunStatus::Failed) {
        let place =
            error.file.zip(error.line).map(|(file, line)| format!(" ({file}, line {line})")).unwrap_or_default();
        observer.event(RunEvent::Diagnostic(Diagnostic {
            hint: error.hint,
            ..Diagnostic::error(&error.code, error.message + &place)
        }));
    }
    end.announce(observer)
}
