//! The runs that a long-lived process looks after: each is a task, and holds no thread while it waits.

mod files;
mod live;
mod spool;
mod view;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, RwLock, Weak};
use std::time::Duration;

use promptscript_core::{Diagnostic, EcoString, Fault, Json, excerpt};
use tokio::sync::oneshot;
use tokio::task::JoinSet;

pub use self::files::{Download, Upload};
pub use self::live::Served;
use self::live::{Live, Relay};
use self::spool::Spool;
pub use self::spool::{Chat, Stored};
pub use self::view::Started;
use crate::report::{RunEvent, RunStatus};
use crate::wait::{Answer, Wait};
use crate::{Runtime, Start, Workflow, ago, lock};

/// How often old events and uploads are cleared away.
const TIDY_EVERY: Duration = Duration::from_secs(3600);

/// The most characters in a chat's title.
const TITLE: usize = 100;

type Listener = Box<dyn Fn(&Served, &RunEvent) + Send + Sync>;

/// Starts runs in the background, keeps their events for viewers, and carries on those that were cut off.
pub struct Hub {
    runtime: Arc<Runtime>,
    spool: Spool,
    live: Mutex<HashMap<EcoString, Arc<Live>>>,
    listeners: RwLock<Vec<Listener>>,
    /// The workflow that was last started from each source, for later runs to share.
    shared: Mutex<HashMap<EcoString, Workflow>>,
    /// The request ids and runs that are being taken up just now.
    turns: Mutex<HashMap<String, Weak<tokio::sync::Mutex<()>>>>,
    /// The runs' tasks, until the hub is shut down.
    tasks: Mutex<Option<JoinSet<()>>>,
}

enum Job {
    Run(Workflow, Box<Start>),
    Resume(EcoString),
    Rerun(EcoString),
}

fn refusal(fault: Fault) -> Vec<Diagnostic> {
    vec![fault.into()]
}

impl Hub {
    pub fn open(runtime: Arc<Runtime>) -> Result<Arc<Self>, Fault> {
        let spool = Spool::open(runtime.project())?;
        let ((live, listeners, shared, turns), tasks) = (Default::default(), Mutex::new(Some(JoinSet::new())));
        let hub = Arc::new(Self { runtime, spool, live, listeners, shared, turns, tasks });
        tokio::spawn(tidy(Arc::downgrade(&hub)));
        Ok(hub)
    }

    pub fn runtime(&self) -> &Arc<Runtime> {
        &self.runtime
    }

    /// Hears every event of every run here, on the run's own task, so it must not block.
    pub fn listen(&self, listener: impl Fn(&Served, &RunEvent) + Send + Sync + 'static) {
        self.listeners.write().unwrap_or_else(PoisonError::into_inner).push(Box::new(listener));
    }

    /// How many runs are in this process.
    pub fn count(&self) -> usize {
        lock(&self.live).len()
    }

    /// The sessions that were last used, newest first, or `only` that one.
    pub fn chats(&self, only: Option<&str>, most: u32) -> Result<Vec<Chat>, Fault> {
        self.spool.chats(only, most)
    }

    /// Keeps the plan that a run came from, for its viewers.
    pub fn keep_plan(&self, run: &str, plan: &Json) -> Result<(), Fault> {
        self.spool.keep_plan(run, &plan.to_string())
    }

    pub fn plan_of(&self, run: &str) -> Result<Option<Json>, Fault> {
        Ok(self.spool.plan_of(run)?.and_then(|plan| serde_json::from_str(&plan).ok()))
    }

    /// Starts a run, and returns once it is in the journal. A request id that is known gives its first run.
    pub async fn start(self: &Arc<Self>, workflow: Workflow, start: Start) -> Result<Started, Vec<Diagnostic>> {
        let _turn = match &start.request_key() {
            None => None,
            Some(id) => {
                let turn = self.turn(format!("request {id}")).await;
                match self.runtime.run_of(id).map_err(refusal)? {
                    Some(first) => return self.resume(&first).await,
                    None => Some(turn),
                }
            }
        };
        let (session, trigger) = (start.session.clone(), start.inputs.event.clone());
        let served = Served { run: EcoString::new(), workflow: workflow.source().name().into(), session, trigger };
        let title = Some(start.inputs.prompt.trim()).filter(|prompt| !prompt.is_empty()).unwrap_or(&served.workflow);
        let chat = served.session.clone().filter(|_| served.trigger.is_none());
        let chat = chat.map(|session| (session, excerpt(&self.runtime.redacted(title), TITLE)));
        let started = self.spawn(Job::Run(self.share(workflow), Box::new(start)), Some(served)).await?;
        if let Some(Err(error)) = chat.map(|(session, title)| self.spool.touch_chat(&session, &title)) {
            tracing::warn!(%error, "a chat will be missing from the list");
        }
        Ok(started)
    }

    /// Carries a run on here, unless it has ended or a live process has it, this one included.
    pub async fn resume(self: &Arc<Self>, run: &str) -> Result<Started, Vec<Diagnostic>> {
        let _turn = self.turn(format!("run {run}")).await;
        if let Some(live) = self.find(run).filter(|live| live.state.borrow().end.is_none()) {
            return Ok(Started::new(self, run.into(), Some(live)));
        }
        let info = self.runtime.details(run).map_err(refusal)?.info;
        if info.ended.is_some() {
            return Ok(Started::new(self, info.run, None));
        }
        match self.spawn(Job::Resume(info.run.clone()), None).await {
            Err(why) if why.iter().any(|why| why.code == "run-owned") => Ok(Started::new(self, info.run, None)),
            other => other,
        }
    }

    /// Starts a run's workflow again as it is now, repeating nothing that succeeded.
    pub async fn rerun(self: &Arc<Self>, run: &str) -> Result<Started, Vec<Diagnostic>> {
        self.spawn(Job::Rerun(run.into()), None).await
    }

    /// Takes up every run that has not ended and that no process has, oldest first.
    pub async fn recover(self: &Arc<Self>) {
        let open = self.runtime.runs(0).inspect_err(|error| tracing::error!(%error, "cannot list the runs"));
        for info in open.unwrap_or_default().into_iter().rev().filter(|info| info.ended.is_none()) {
            match self.resume(&info.run).await {
                Ok(_) if info.status == RunStatus::Interrupted => tracing::info!(run = %info.run, "run resumed"),
                Ok(_) => {}
                Err(why) => {
                    let error = why.first().map(|why| why.message.as_str());
                    tracing::warn!(run = %info.run, error, "a run cannot be resumed");
                }
            }
        }
    }

    /// Answers a question, and sees that its run goes on.
    pub async fn answer(self: &Arc<Self>, question: &str, answer: Answer) -> Result<Wait, Fault> {
        let (wait, is_owned) = self.runtime.answer(question, answer)?;
        if !is_owned {
            self.carry_on(&wait.run).await?;
        }
        Ok(wait)
    }

    /// Has a run end as cancelled, with any `undo`. It does not wait for that.
    pub async fn cancel(self: &Arc<Self>, run: &str) -> Result<(), Fault> {
        self.runtime.request_cancel(run)?;
        self.carry_on(run).await
    }

    /// Lets the writes in flight finish, for `grace` at most, and then drops every run. They can all be resumed.
    pub async fn shut_down(&self, grace: Duration) {
        let Some(mut tasks) = lock(&self.tasks).take() else { return };
        let (drained, ()) = tokio::join!(biased; tokio::time::timeout(grace, self.runtime.drain()), async {
            tracing::info!("draining: no new write begins");
        });
        if drained.is_err() {
            tracing::warn!("some writes did not finish in time, so their runs will ask what became of them");
        }
        tasks.shutdown().await;
        // A listener may hold the hub.
        self.listeners.write().unwrap_or_else(PoisonError::into_inner).clear();
    }

    async fn carry_on(self: &Arc<Self>, run: &str) -> Result<(), Fault> {
        self.resume(run).await.map(drop).map_err(Fault::first_of)
    }

    /// The same workflow as an earlier run has, if one has, so that many runs cost one program.
    fn share(&self, workflow: Workflow) -> Workflow {
        let (pins, mut shared) = (workflow.stored_pins(), lock(&self.shared));
        match shared.get(workflow.source().name()) {
            Some(known) if known.stored_pins() == pins => known.clone(),
            _ => {
                shared.insert(workflow.source().name().into(), workflow.clone());
                workflow
            }
        }
    }

    fn find(&self, run: &str) -> Option<Arc<Live>> {
        lock(&self.live).get(run).cloned()
    }

    fn tell(&self, served: &Served, event: &RunEvent) {
        let listeners = self.listeners.read().unwrap_or_else(PoisonError::into_inner);
        listeners.iter().for_each(|listener| listener(served, event));
    }

    /// Whose a run is, as the journal has it.
    fn recall(&self, run: &str) -> Served {
        let whose = |crate::RunDetails { info, inputs, .. }| Served {
            run: info.run,
            workflow: info.workflow,
            session: info.session,
            trigger: inputs.event,
        };
        self.runtime.details(run).map(whose).unwrap_or_default()
    }

    /// Waits until nobody else has a turn under this name.
    async fn turn(&self, name: String) -> tokio::sync::OwnedMutexGuard<()> {
        let turn = {
            let mut turns = lock(&self.turns);
            if turns.len() == turns.capacity() {
                turns.retain(|_, turn| turn.strong_count() > 0);
            }
            let known = turns.entry(name).or_default();
            known.upgrade().unwrap_or_else(|| {
                let turn = Arc::default();
                *known = Arc::downgrade(&turn);
                turn
            })
        };
        turn.lock_owned().await
    }

    async fn spawn(self: &Arc<Self>, job: Job, served: Option<Served>) -> Result<Started, Vec<Diagnostic>> {
        let (begun, beginning) = oneshot::channel();
        let relay = Relay::new(self.clone(), served, begun);
        let task = async move {
            let (relay, runtime) = (&relay, &relay.hub.runtime);
            match job {
                Job::Run(workflow, start) => drop(runtime.run(&workflow, *start, relay).await),
                Job::Resume(run) => drop(runtime.resume(&run, relay).await),
                Job::Rerun(run) => drop(runtime.rerun(&run, None, relay).await),
            }
            if let Some(live) = relay.live() {
                let _ = live.state.subscribe().wait_for(|state| state.unstored == 0).await;
            }
        };
        match &mut *lock(&self.tasks) {
            Some(tasks) => {
                while tasks.try_join_next().is_some() {}
                tasks.spawn(task);
            }
            None => drop(task),
        }
        let stopping = || Fault::new("shutting-down", "the server is stopping").hint("try again once it is back");
        let live = beginning.await.map_err(|_| refusal(stopping()))??;
        Ok(Started::new(self, live.served.run.clone(), Some(live)))
    }

    /// Clears away what belonged to runs that the journal has pruned.
    fn tidy(&self) -> Result<(), Fault> {
        let is_gone = |run: &str| self.runtime.details(run).is_err_and(|fault| fault.code == "unknown-run");
        self.spool.prune(ago(self.runtime.project().retention), is_gone)?;
        self.prune_uploads(is_gone)
    }
}

async fn tidy(hub: Weak<Hub>) {
    while let Some(hub) = hub.upgrade() {
        if let Ok(Err(error)) = tokio::task::spawn_blocking(move || hub.tidy()).await {
            tracing::warn!(%error, "cannot clear away old events");
        }
        tokio::time::sleep(TIDY_EVERY).await;
    }
}
