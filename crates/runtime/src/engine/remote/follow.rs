//! Starting a run in a cluster, and showing it as if it ran here.

use std::collections::HashMap;
use std::future::poll_fn;
use std::task::Poll;
use std::time::Duration;

use futures::StreamExt;
use promptscript_core::{Diagnostic, EcoString, Fault, Severity};
use tokio::time::{Instant, sleep, sleep_until};

use super::chronicle::Chronicle;
use super::client::{Remote, id_for};
use super::wire::{Mark, Message, Said, Told};
use super::{Happening, shelf};
use crate::engine::resume::{busy, inherit, may_undo, repeat};
use crate::engine::run::name_in;
use crate::engine::start::ID_LENGTH;
use crate::engine::{Refusal, Start};
use crate::recorded::unknown_run;
use crate::report::{End, Observer, Progress, RunEvent, RunStatus};
use crate::{Runtime, Workflow, lock, random_name};

/// How often a lively run's errands are asked what they have to tell.
const PULSE: Duration = Duration::from_millis(250);
/// How long a run may go without a worker before its follower is told.
const LONELY: Duration = Duration::from_secs(5);
/// The pause before a cluster that did not answer is asked again.
const TRY_AGAIN: Duration = Duration::from_secs(1);
/// How long a rerun waits for the run before it to give way.
const HANDOVER: Duration = Duration::from_secs(30);
const GOES_ON: &str = "the run goes on, and so will its events";
const STUCK: &str = "see that a worker runs, and read its log; `temporal workflow terminate` ends the run with no undo";

/// Shows one run's events to an observer, each once.
struct Follower<'a> {
    runtime: &'a Runtime,
    remote: &'a Remote,
    observer: &'a dyn Observer,
    chronicle: Chronicle,
    /// The number of the last event shown of each errand.
    shown: HashMap<u32, u32>,
    /// How many of the run's files are on this machine.
    fetched: usize,
    /// The code of the last trouble that was told, which is not told again.
    trouble: EcoString,
}

impl Runtime {
    pub(in crate::engine) async fn run_away(&self, workflow: &Workflow, start: Start, observer: &dyn Observer) -> End {
        let run = async {
            let remote = self.cluster()?;
            let (header, request) = self.admit(workflow, start, observer).await?;
            let run = request.map_or_else(|| random_name(ID_LENGTH), |request| id_for(&request));
            let is_new = self.submit(remote, &run, workflow, header, None).await?;
            Ok(self.watch(remote, &run, is_new, observer).await?)
        };
        run.await.unwrap_or_else(|refusal: Refusal| refusal.end(observer))
    }

    pub(in crate::engine) async fn follow_away(&self, run: &str, observer: &dyn Observer) -> End {
        let followed = async { Ok(self.watch(self.cluster()?, run, false, observer).await?) };
        followed.await.unwrap_or_else(|refusal: Refusal| refusal.end(observer))
    }

    pub(in crate::engine) async fn rerun_away(
        &self,
        run: &str,
        workflow: Option<&Workflow>,
        observer: &dyn Observer,
    ) -> End {
        let rerun = async {
            let remote = self.cluster()?;
            let run = self.submit_again(remote, run, workflow, observer).await?;
            Ok(self.watch(remote, &run, true, observer).await?)
        };
        rerun.await.unwrap_or_else(|refusal: Refusal| refusal.end(observer))
    }

    async fn submit_again(
        &self,
        remote: &Remote,
        run: &str,
        workflow: Option<&Workflow>,
        observer: &dyn Observer,
    ) -> Result<EcoString, Refusal> {
        // A rerun's id follows from the run before it, so a family is one line, and two reruns at once are one.
        let next = |run: &Chronicle| name_in(&run.order.run, "rerun", ID_LENGTH);
        let mut latest = remote.read(run).await?;
        while let Some(later) = remote.find(&next(&latest)).await? {
            latest = later;
        }
        let (id, latest_id, rests) = (next(&latest), latest.order.run.clone(), latest.rests());
        let give_up = Message { home: latest.order.home.clone(), said: Said::GiveUp };
        let (before, mut files) = latest.order.earlier.clone().unwrap_or_default();
        files.extend(shelf::supplied(&latest.order.header));
        let (digests, made) = (latest.order.header.digests.clone(), latest.files.clone());
        let mut family = Vec::new();
        for earlier in &before.runs {
            let forgotten = || {
                let message = format!("run {latest_id} took over from run {earlier}, which the server no longer has");
                Fault::new("unknown-run", message).hint("a rerun could repeat its writes, so start a new run")
            };
            family.push(remote.find(earlier).await?.ok_or_else(forgotten)?.recorded());
        }
        let latest = latest.recorded();
        if latest.entry.ended.is_none() && !rests {
            return Err(busy(&latest.entry).into());
        }
        family.push(latest);
        let (workflow, mut header) = self.successor(&family, &family[family.len() - 1], workflow, observer).await?;
        // This machine need not have the files that the first run was given.
        for (path, digest) in digests {
            header.digests.entry(path).or_insert(digest);
        }
        if rests {
            match may_undo(&family[family.len() - 1]) {
                true => remote.cluster.cancel(&latest_id).await?,
                false => remote.cluster.send(&latest_id, give_up).await?,
            }
            let ended = tokio::time::timeout(HANDOVER, remote.hear(&latest_id, |_| false)).await;
            let ended = ended.map_err(|_| busy(&family[family.len() - 1].entry))??;
            family.pop();
            family.push(ended.recorded());
        }
        files.extend(made);
        let earlier = Some((inherit(&family, &header)?, files));
        match self.submit(remote, &id, &workflow, header, earlier).await? {
            true => Ok(id),
            false => Err(busy(&remote.read(&id).await?.recorded().entry).into()),
        }
    }

    /// Shows a run until it ends or, for an observer that does not stay, until it can only wait.
    async fn watch(&self, remote: &Remote, run: &str, is_new: bool, observer: &dyn Observer) -> Result<End, Fault> {
        if is_new {
            observer.event(RunEvent::Start { run: run.into() });
        }
        let mut has_warned = false;
        let (chronicle, so_far, mut history) = loop {
            match remote.open(run).await {
                // The run has been started, so it must not be reported as one that was not.
                Err(fault) if is_new => {
                    if !std::mem::replace(&mut has_warned, true) {
                        let fault = fault.hint(GOES_ON);
                        observer
                            .event(RunEvent::Diagnostic(Diagnostic { severity: Severity::Warning, ..fault.into() }));
                    }
                    sleep(TRY_AGAIN).await;
                }
                opened => break opened?.ok_or_else(|| unknown_run(run))?,
            }
        };
        let run = chronicle.order.run.clone();
        let (shown, fetched, trouble) = Default::default();
        let mut follower = Follower { runtime: self, remote, observer, chronicle, shown, fetched, trouble };
        let spoken_at = lock(&remote.spoken_at).remove(&run);
        if is_new {
            follower.take(so_far).await;
        } else if let Some(end) = follower.catch_up(so_far, spoken_at).await {
            return Ok(repeat(end, observer));
        }

        let (mut pulse_at, mut lonely_at) = (Instant::now(), Instant::now() + LONELY);
        let end = loop {
            let chronicle = &follower.chronicle;
            let (rests, is_lonely) = (chronicle.rests(), chronicle.is_unattended && follower.trouble.is_empty());
            if let Some(end) = chronicle.end().filter(|_| chronicle.ended.is_some() || (rests && !observer.stays())) {
                break end;
            }
            tokio::select! {
                biased;
                news = history.next() => match news {
                    Some(Ok(news)) => {
                        (follower.trouble, lonely_at) = (EcoString::new(), Instant::now() + LONELY);
                        follower.take(news).await;
                    }
                    Some(Err(fault)) => {
                        follower.tell(Severity::Warning, fault.hint(GOES_ON));
                        sleep(TRY_AGAIN).await;
                    }
                    None => break End::new(Some(run.clone()), RunStatus::Failed, Some(&unknown_run(&run).into())),
                },
                () = poll_fn(|_| if observer.stays() { Poll::Pending } else { Poll::Ready(()) }), if rests => {}
                () = sleep_until(pulse_at), if chronicle.is_lively => {
                    follower.feel_pulses().await;
                    pulse_at = Instant::now() + PULSE;
                }
                () = sleep_until(lonely_at), if is_lonely => {
                    let fault = match &follower.chronicle.stuck {
                        None => Fault::new("no-worker", format!("run {run} is waiting for a worker"))
                            .hint("start one in the project with `promptscript worker`"),
                        Some(why) => Fault::new("engine", format!("the workers cannot carry run {run} on: {why}"))
                            .hint(STUCK),
                    };
                    follower.tell(Severity::Note, fault);
                }
            }
        };
        lock(&remote.spoken_at).remove(&run);
        self.keep_turn(&follower.chronicle.order.header, &end, observer);
        Ok(end.announce(observer))
    }
}

impl Follower<'_> {
    fn tell(&mut self, severity: Severity, fault: Fault) {
        if std::mem::replace(&mut self.trouble, fault.code.clone()) != fault.code {
            self.observer.event(RunEvent::Diagnostic(Diagnostic { severity, ..fault.into() }));
        }
    }

    /// Joins a run that others have followed. Gives the end of one that has nothing new to show.
    async fn catch_up(&mut self, so_far: Vec<Happening>, spoken_at: Option<usize>) -> Option<End> {
        let mut past = Vec::new();
        for happening in so_far {
            let events = self.chronicle.learn(happening);
            past.extend(events.into_iter().map(|event| (self.chronicle.length, event)));
        }
        self.fetch().await;
        let chronicle = &self.chronicle;
        if let Some(end) = chronicle.end().filter(|_| chronicle.ended.is_some() && spoken_at.is_none()) {
            self.runtime.keep_turn(&chronicle.order.header, &end, self.observer);
            return Some(end);
        }
        // A server passes events on, so it must be given none twice. A person would rather miss none.
        let from = spoken_at.unwrap_or(if self.observer.stays() { chronicle.length } else { chronicle.rested_at });
        let unseen = past.split_off(past.partition_point(|(at, _)| *at <= from));
        let (mut busy, mut progress, mut waits) = (None, Vec::new(), Vec::new());
        for (_, (_, told)) in past {
            match told.into() {
                RunEvent::Busy { on } => busy = on.then_some(RunEvent::Busy { on }),
                RunEvent::Progress(Progress::End { .. }) => progress.clear(),
                event @ RunEvent::Progress(_) => {
                    progress.truncate(1);
                    progress.push(event);
                }
                RunEvent::Wait(wait) if chronicle.open_waits().any(|open| open.id == wait.id) => {
                    waits.push(RunEvent::Wait(wait));
                }
                _ => {}
            }
        }
        let start = RunEvent::Start { run: chronicle.order.run.clone() };
        [start].into_iter().chain(busy).chain(progress).chain(waits).for_each(|event| self.observer.event(event));
        self.show(unseen.into_iter().map(|(_, event)| event));
        None
    }

    async fn take(&mut self, news: Vec<Happening>) {
        let events: Vec<_> = news.into_iter().flat_map(|happening| self.chronicle.learn(happening)).collect();
        self.chronicle.forget_records();
        self.fetch().await;
        self.show(events);
    }

    /// Fetches the run's new files, so that each is here by the time that an event names it.
    async fn fetch(&mut self) {
        let (shelf, files) = (self.remote.cluster.shelf(), &self.chronicle.files);
        match shelf::fetch_outputs(shelf, &self.runtime.project, &self.chronicle.order.home, &files[self.fetched..])
            .await
        {
            Ok(()) => self.fetched = files.len(),
            Err(fault) => {
                let hint = format!("`promptscript show {}` fetches the run's files again", self.chronicle.order.run);
                self.tell(Severity::Warning, fault.hint(hint));
            }
        }
    }

    async fn feel_pulses(&mut self) {
        // A pulse only informs, and the history will say if the cluster is out of reach.
        for pulse in self.remote.cluster.pulses(&self.chronicle.order.run).await.unwrap_or_default() {
            self.show(pulse.events.into_iter().map(|(nth, told)| (Some((pulse.errand, nth)), told)));
        }
    }

    fn show(&mut self, events: impl IntoIterator<Item = (Option<Mark>, Told)>) {
        for (mark, told) in events {
            if let Some((errand, nth)) = mark {
                let shown = self.shown.entry(errand).or_default();
                if nth <= *shown {
                    continue;
                }
                *shown = nth;
            }
            self.observer.event(told.into());
        }
    }
}
