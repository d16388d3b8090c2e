//! Live triggers: what makes a project's `watch`, `schedule` and `on` blocks fire while a server runs.
//!
//! Every source puts its events in one durable queue before it acknowledges them. The dispatcher starts a run
//! for each, and what a run has to say to a chat goes out through the outbox.

mod announce;
mod dispatch;
mod feed;
mod folder;
mod info;
mod lineup;
mod outbox;
mod questions;
mod replies;
mod timer;
mod watches;
mod webhook;

use std::collections::HashMap;
use std::fs;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use jiff::tz::TimeZone;
use promptscript_core::{Fault, Value};
use tokio::sync::{Notify, Semaphore};
use tokio::task::JoinSet;

pub use self::info::TriggerInfo;
use self::lineup::Lineup;
use self::watches::Watches;
pub use self::webhook::Accepted;
use crate::database::unwritable;
use crate::project::Delivery;
pub use crate::project::TriggerSettings;
use crate::queue::{Incoming, Ledger};
use crate::{Hub, Runtime, ago, lock};

/// How often to look for what nothing announces.
const TICK: Duration = Duration::from_millis(250);
const TIDY_EVERY: Duration = Duration::from_secs(600);
/// How many webhooks may wait for the disk at once.
const DOORWAY: usize = 1024;
/// How long letters get to go out when the server stops.
const LAST_POST: Duration = Duration::from_secs(3);
/// How long an id is remembered at least: senders retry for days.
const SHORTEST_MEMORY: Duration = Duration::from_secs(7 * 86_400);

/// A project's live triggers. There is one for a project at most.
pub struct Triggers {
    hub: Arc<Hub>,
    ledger: Ledger,
    zone: TimeZone,
    watches: Mutex<Watches>,
    lineup: Mutex<Lineup>,
    /// Wakes the dispatcher.
    news: Notify,
    /// Whether the workflows have been loaded since the dispatcher last looked.
    reloaded: AtomicBool,
    /// The firings whose runs have ended.
    finished: Mutex<Vec<i64>>,
    /// What is wrong with a source, by the number of its watch or the name of its event.
    troubles: Mutex<HashMap<String, String>>,
    tallies: Mutex<replies::Tallies>,
    doorway: Semaphore,
    /// The tasks and the lock on the project, until it is stopped.
    running: Mutex<Option<(JoinSet<()>, fs::File)>>,
}

impl Triggers {
    /// Finds the project's watches and fires them from now on, following edits of their files.
    pub async fn start(hub: Arc<Hub>) -> Result<Arc<Self>, Fault> {
        let project = hub.runtime().project();
        let claim =
            fs::File::create(project.state("").map_err(unwritable)?.join("triggers.lock")).map_err(unwritable)?;
        claim.try_lock().map_err(|error| match error {
            fs::TryLockError::WouldBlock => Fault::new("already-served", "another server is running for this project")
                .hint("stop that one first, since two would fire every schedule twice"),
            fs::TryLockError::Error(error) => unwritable(error),
        })?;
        let this = Arc::new(Self {
            ledger: Ledger::open(project)?,
            zone: TimeZone::get(&project.zone()).unwrap_or(TimeZone::UTC),
            watches: Mutex::default(),
            lineup: Mutex::new(Lineup::new(project.triggers.concurrency.get(), project.triggers.chat_rate.get())),
            news: Notify::new(),
            reloaded: AtomicBool::new(false),
            finished: Mutex::default(),
            troubles: Mutex::default(),
            tallies: Mutex::default(),
            doorway: Semaphore::new(DOORWAY),
            running: Mutex::new(Some((JoinSet::new(), claim))),
            hub,
        });
        let survey = this.survey().await;
        if let Err(fault) = this.send_leftovers().await.and(this.load(&survey).await) {
            this.stop().await;
            return Err(fault);
        }
        let listener = Arc::downgrade(&this);
        this.hub.listen(move |served, event| listener.upgrade().iter().for_each(|this| this.hear(served, event)));
        this.spawn(this.clone().follow_edits(survey));
        this.spawn(this.clone().dispatch());
        this.spawn(this.clone().keep_house());
        feed::sources(this.runtime()).into_iter().for_each(|source| this.spawn(this.clone().read_feed(source)));
        if this.runtime().is_remote() {
            this.spawn(this.runtime().clone().relay_emits());
            let own = this.clone();
            this.spawn(async move { own.runtime().relay_failures(|served, end| own.hear_end(served, end)).await });
        }
        Ok(this)
    }

    /// Starts no more runs. What is queued stays on the disk for the next server.
    pub async fn stop(&self) {
        lock(&self.watches).is_stopping = true;
        let began = Instant::now();
        while !self.runtime().registry.turns.is_empty() && began.elapsed() < LAST_POST {
            tokio::time::sleep(TICK / 10).await;
        }
        let Some((mut tasks, _claim)) = lock(&self.running).take() else { return };
        tasks.shutdown().await;
        let _ = self.forget_finished().await;
    }

    fn runtime(&self) -> &Arc<Runtime> {
        self.hub.runtime()
    }

    fn settings(&self) -> &TriggerSettings {
        &self.runtime().project().triggers
    }

    /// How many events may wait for one watch.
    fn room(&self) -> u32 {
        self.settings().queue.get()
    }

    fn today(&self) -> String {
        self.zone.to_datetime(Timestamp::now()).date().to_string()
    }

    /// How the event `module.event` arrives, if the project file declares it.
    fn delivery(&self, event: &str) -> Option<&Delivery> {
        let (module, event) = event.split_once('.')?;
        let module = self.runtime().project().modules.iter().find(|declared| declared.manifest.name == module)?;
        module.deliveries.iter().find(|delivery| delivery.event == event)
    }

    /// An event from outside, without any secret, and with the chat that its `reply_to` names.
    fn incoming(&self, event: &str, mut data: Value) -> Incoming {
        self.runtime().secrets.value(&mut data);
        let chat = self.runtime().registry.reply_address(event, &data);
        let mut incoming = Incoming::new(event, data);
        incoming.trigger.chat = chat;
        incoming
    }

    /// Keeps what is wrong with a source, and logs each change.
    fn note(&self, source: impl ToString, fault: Option<&Fault>) {
        let (source, mut troubles) = (source.to_string(), lock(&self.troubles));
        match fault.map(|fault| self.runtime().secrets.message(&fault.advice())) {
            Some(error) if troubles.get(&source) != Some(&error) => {
                tracing::warn!(error, "a source of events has a problem");
                troubles.insert(source, error);
            }
            Some(_) => {}
            None => drop(troubles.remove(&source)),
        }
    }

    fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        if let Some((tasks, _)) = &mut *lock(&self.running) {
            while tasks.try_join_next().is_some() {}
            tasks.spawn(task);
        }
    }

    async fn keep_house(self: Arc<Self>) {
        let mut tidied: Option<Instant> = None;
        loop {
            let mut kept = self.forget_finished().await;
            if tidied.is_none_or(|then| then.elapsed() > TIDY_EVERY) {
                tidied = Some(Instant::now());
                kept = kept.and(self.forget_closed_questions().await).and(self.prune().await);
            }
            if let Err(error) = kept {
                tracing::warn!(%error, "cannot tidy the queue");
            }
            tokio::time::sleep(TICK).await;
        }
    }

    /// Removes the ids, the events that were set aside and the received files that are past the project's retention.
    async fn prune(&self) -> Result<(), Fault> {
        let project = self.runtime().project();
        let kept = project.retention.max(SHORTEST_MEMORY);
        let cutoff = ago(kept);
        let prune = move |db: &rusqlite::Connection| {
            for rows in ["seen WHERE", "written WHERE", "firings WHERE problem IS NOT NULL AND"] {
                db.execute(&format!("DELETE FROM {rows} at < ?"), [cutoff])?;
            }
            Ok(())
        };
        self.ledger.write(prune).await?;
        for (request, folder) in project.older_state(replies::RECEIVED, kept) {
            if !self.ledger.read(|db| db.prepare("SELECT 1 FROM firings WHERE request = ?")?.exists([&request]))? {
                fs::remove_dir_all(folder).map_err(unwritable)?;
            }
        }
        Ok(())
    }
}

/// Does work on the disk without holding up the executor.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await {
        Ok(done) => done,
        Err(error) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
        // The executor is shutting down, and this task with it.
        Err(_) => std::future::pending().await,
    }
}

/// Waits between two looks at a folder, for longer after one that took long, so that a vast folder costs little.
async fn pause_after(began: Instant) {
    tokio::time::sleep((began.elapsed() * 20).clamp(TICK, Duration::from_secs(5))).await;
}
