//! What all the effects of one run share.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use indexmap::IndexMap;
use promptscript_core::{BoxFuture, EcoString, EffectId, Failure, Fault, Offer, Request, Site};

use super::past::{Begun, Past};
use super::remote::Desk;
use crate::budget::Budget;
use crate::chats::chat_session;
use crate::child::Spawner;
use crate::files::Gate;
use crate::journal::{Entry, Extra, Header, Ledger, Record};
use crate::report::{Observer, UnknownWrite};
use crate::wait::Wait;
use crate::{Runtime, Workflow, lock, now, to_json};

const GRACE: Duration = Duration::from_secs(30);

/// Why an effect has no outcome.
#[derive(Clone, Debug)]
pub(super) enum Halt {
    /// The budget refused it, which ends the run.
    Limit(Fault),
    /// The journal cannot be written, so nothing more may be done.
    Storage(Fault),
    /// A model turned a worker away, and only the run's coordinator can ask the operator.
    Operator(String),
    /// The run is already ending.
    Stopped,
}

/// Where the code that holds a [`Run`] is.
#[derive(Clone, Copy)]
pub(super) enum Post<'a> {
    /// In the one process that does all of the run.
    Local,
    /// In a cluster's coordinator, which has no clock or I/O but the desk's.
    Coordinator(&'a Desk),
    /// On a cluster's worker, for one effect.
    Errand,
}

pub(super) struct Run<'a> {
    pub post: Post<'a>,
    pub runtime: &'a Runtime,
    pub workflow: &'a Workflow,
    pub header: &'a Header,
    pub entry: &'a Entry,
    pub log: &'a dyn Ledger,
    pub observer: &'a dyn Observer,
    pub gate: Gate<'a>,
    pub budget: Budget<'a>,
    pub past: Mutex<Past>,
    /// The questions that each effect waits on.
    pub waits: Mutex<IndexMap<EffectId, Vec<Wait>>>,
    /// The writes that were begun and are not known to have ended.
    pub unknown: Mutex<IndexMap<EffectId, UnknownWrite>>,
    /// When each outstanding deadline is, in milliseconds since 1970.
    pub deadlines: Mutex<IndexMap<EffectId, i64>>,
    /// The writes that a crash left unknown, until they have an outcome.
    pub unsettled: Mutex<Vec<EffectId>>,
    /// The writes that are in flight.
    pub sending: Mutex<HashSet<EffectId>>,
    /// Whether only an `undo` may still begin.
    pub stopping: AtomicBool,
    /// Whether several effects are outstanding, which could share a commit.
    pub branching: AtomicBool,
    pub spawner: OnceLock<Spawner>,
    /// When this process took the run.
    taken: Instant,
    /// The active time before that, less the time spent waiting for people since, in milliseconds.
    pub active_before: AtomicI64,
    /// The active time at which the clock was stopped, or -1.
    pub idle_at: AtomicI64,
}

/// A name that depends only on a run and `what`.
pub(super) fn name_in(run: &str, what: &str, length: usize) -> EcoString {
    let hash = blake3::Hasher::new().update(run.as_bytes()).update(b"\n").update(what.as_bytes()).finalize();
    crate::spell(&hash.as_bytes()[..length])
}

/// An effect's key, which is the same across resumes, its own retries and those of its workflow.
pub(super) fn key_of(run: &Entry, effect: &str, begun: &Begun) -> EcoString {
    let without_attempts = || effect.split('/').filter(|part| !part.starts_with('#')).collect::<Vec<_>>().join("/");
    let salted = |name: String| run.salt.map(|salt| format!("{salt} {name}")).unwrap_or(name);
    begun.key.clone().unwrap_or_else(|| name_in(&run.id, &salted(without_attempts()), 26))
}

/// Whether an effect is under an outstanding deadline: in the branch or the call that it guards.
pub(super) fn guards(deadline: &str, effect: &str) -> bool {
    match deadline.strip_suffix('!') {
        Some(call) => effect.strip_prefix(call).is_some_and(|rest| rest.starts_with('/')),
        None => effect.starts_with(deadline.trim_end_matches(|c: char| c.is_ascii_digit())),
    }
}

/// What a [`Run`] is made from.
pub(super) struct Basis<'a> {
    pub post: Post<'a>,
    pub runtime: &'a Runtime,
    pub workflow: &'a Workflow,
    pub header: &'a Header,
    pub entry: &'a Entry,
    pub log: &'a dyn Ledger,
    pub observer: &'a dyn Observer,
}

impl<'a> Run<'a> {
    pub fn new(Basis { post, runtime, workflow, header, entry, log, observer }: Basis<'a>, mut past: Past) -> Self {
        let earlier_runs = std::mem::take(&mut past.earlier.runs);
        Self {
            post,
            runtime,
            workflow,
            header,
            entry,
            log,
            observer,
            gate: Gate::new(&runtime.project, &entry.id, &header.inputs.files).after(earlier_runs),
            budget: Budget::new(workflow.limits()),
            past: Mutex::new(past),
            waits: Mutex::default(),
            unknown: Mutex::default(),
            deadlines: Mutex::default(),
            unsettled: Mutex::default(),
            sending: Mutex::default(),
            stopping: false.into(),
            branching: false.into(),
            spawner: OnceLock::new(),
            taken: Instant::now(),
            active_before: 0.into(),
            idle_at: AtomicI64::new(-1),
        }
    }

    /// The desk that effects are handed over at, if they are carried out elsewhere.
    pub fn desk(&self) -> Option<&'a Desk> {
        if let Post::Coordinator(desk) = self.post { Some(desk) } else { None }
    }

    /// Milliseconds since 1970.
    pub fn now(&self) -> i64 {
        self.desk().map_or_else(now, Desk::now)
    }

    /// Milliseconds since the run was taken up here.
    pub fn clock(&self) -> i64 {
        self.desk().map_or_else(|| self.taken.elapsed().as_millis() as i64, |desk| desk.now() - self.entry.started)
    }

    pub fn sleep(&self, duration: Duration) -> BoxFuture<'a, ()> {
        match self.desk() {
            Some(desk) => Box::pin(desk.sleep(duration)),
            None => Box::pin(tokio::time::sleep(duration)),
        }
    }

    /// Lets other runs have a turn, and news reach this one.
    pub async fn give_way(&self) {
        match self.desk() {
            Some(desk) => Box::pin(desk.give_way()).await,
            None => tokio::task::yield_now().await,
        }
    }

    /// The questions that are open, each once.
    pub fn open_waits(&self) -> Vec<Wait> {
        let waits = lock(&self.waits);
        let distinct: IndexMap<_, _> = waits.values().flatten().map(|wait| (&wait.id, wait)).collect();
        distinct.into_values().cloned().collect()
    }

    /// The run's active time in milliseconds.
    pub fn active(&self) -> i64 {
        match self.idle_at.load(Ordering::Relaxed) {
            ..0 => self.active_before.load(Ordering::Relaxed) + self.clock(),
            stopped => stopped,
        }
    }

    pub fn is_idle(&self) -> bool {
        self.idle_at.load(Ordering::Relaxed) >= 0
    }

    /// Stops the clock while the run only waits for people, or starts it again.
    pub fn set_idle(&self, idle: bool) {
        let active = self.active();
        self.active_before.store(active - self.clock(), Ordering::Relaxed);
        self.idle_at.store(if idle { active } else { -1 }, Ordering::Relaxed);
    }

    /// The chat that started the run.
    pub fn chat(&self) -> Option<&str> {
        self.header.inputs.event.as_ref()?.chat.as_deref()
    }

    /// Whose logs and memory the run uses.
    pub fn session(&self) -> EcoString {
        let of_chat = || Some(chat_session(&self.header.inputs.event.as_ref()?.event, self.chat()?));
        self.header.session.clone().or_else(of_chat).unwrap_or_default()
    }

    pub fn spawner(&self) -> Result<&Spawner, Failure> {
        let spawner = match self.spawner.get() {
            Some(spawner) => return Ok(spawner),
            None => self.runtime.spawner()?,
        };
        Ok(self.spawner.get_or_init(|| spawner))
    }

    /// Lists a write as unknown, until an outcome says what became of it.
    pub fn doubt(&self, request: &Request, offer: &Offer) {
        lock(&self.unknown)
            .insert(request.id.clone(), UnknownWrite { module: offer.name(), line: request.site.place.line() });
    }

    /// How long a write in flight may go on once it is no longer wanted.
    pub fn grace(&self) -> Duration {
        self.workflow.limits().time.min(GRACE)
    }

    /// Refuses to begin anything once the run is ending.
    pub fn may_begin(&self, request: &Request) -> Result<(), Halt> {
        let ending = self.stopping.load(Ordering::Acquire) || self.log.is_cancelled();
        if ending && request.undoes.is_none() { Err(Halt::Stopped) } else { Ok(()) }
    }

    /// Commits every record so far. Nothing is dispatched or shown before what led to it is committed.
    pub async fn commit(&self) -> Result<(), Halt> {
        if self.log.is_committed() {
            return Ok(());
        }
        self.log.commit(self.branching.load(Ordering::Relaxed)).await.map_err(Halt::Storage)
    }

    /// Adds a record, stamped with the time and with where it comes from.
    pub fn record(&self, mut record: Record, site: Option<&Site>, mut extra: Extra, sync: bool) {
        if !self.log.keeps() {
            return;
        }
        if let Some(Site { place, node }) = site {
            record.line = place.line();
            extra.node.clone_from(node);
            // A stored tree's places are in its text view, whose name may lack the `.json`.
            extra.file =
                Some(place.source.name()).filter(|name| !self.entry.workflow.starts_with(name)).map(Into::into);
        }
        record.extra = (extra != Extra::default()).then(|| to_json(&extra));
        (record.at, record.active) = (self.now() - self.entry.started, self.active());
        self.log.append(record, sync);
    }
}
