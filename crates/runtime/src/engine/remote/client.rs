//! The Task Manager of a cluster: starting, listing, answering and cancelling its runs.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use futures::future::try_join;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use promptscript_core::{EcoString, Fault, Limits};

use super::chronicle::Chronicle;
use super::wire::{Message, Order, Said, Shelved, Told};
use super::{Cluster, Happening, Listed, Tab, home, not_built, shelf};
use crate::engine::earlier::Earlier;
use crate::engine::run::name_in;
use crate::engine::start::ID_LENGTH;
use crate::journal::{Entry, Header, damaged};
use crate::recorded::{Recorded, RunInfo, unknown_run};
use crate::report::{RunEvent, RunStatus};
use crate::tasks::Task;
use crate::wait::{Answer, Wait};
use crate::{EngineSettings, Project, Runtime, Workflow, lock, random_name};

/// How many runs that have ended are looked through for those of one session.
const SEARCHED: usize = 10_000;
/// How many runs are asked about their tasks at once.
const AT_ONCE: usize = 16;

pub(super) type History = BoxStream<'static, Result<Vec<Happening>, Fault>>;

/// A runtime's handle on its cluster.
pub(crate) struct Remote {
    pub cluster: Arc<dyn Cluster>,
    /// How long each run's history was when this process last told it something, which is where the
    /// events that came of that begin.
    pub(super) spoken_at: Mutex<HashMap<EcoString, usize>>,
    /// The programs that this process has had errands of, by their hashes.
    pub(super) programs: Mutex<HashMap<EcoString, Workflow>>,
    /// The tabs of the runs that it has had errands of, by their folders.
    pub(super) tabs: Mutex<HashMap<String, Arc<Tab>>>,
}

/// The id of the one run that a request id can start.
pub(super) fn id_for(request: &str) -> EcoString {
    name_in("request", request, ID_LENGTH)
}

impl Remote {
    pub fn new(cluster: Arc<dyn Cluster>) -> Self {
        Self { cluster, spoken_at: Mutex::default(), programs: Mutex::default(), tabs: Mutex::default() }
    }

    /// A run's history so far, and the stream of the rest. `last` is the newest run.
    pub(super) async fn open(&self, run: &str) -> Result<Option<(Chronicle, Vec<Happening>, History)>, Fault> {
        let newest = match run {
            "last" => self.runs(None, 1).await?.into_iter().next().map(|newest| newest.run),
            _ => None,
        };
        let mut history = self.cluster.history(newest.as_deref().unwrap_or(run));
        let Some(so_far) = history.try_next().await? else { return Ok(None) };
        let mut so_far = so_far.into_iter();
        let chronicle = so_far.next().and_then(Chronicle::begin).ok_or_else(|| damaged(run, "it has no start"))?;
        Ok(Some((chronicle, so_far.collect(), history)))
    }

    pub(super) async fn find(&self, run: &str) -> Result<Option<Chronicle>, Fault> {
        Ok(self.open(run).await?.map(|(mut chronicle, so_far, _)| {
            so_far.into_iter().for_each(|happening| drop(chronicle.learn(happening)));
            chronicle
        }))
    }

    pub(super) async fn read(&self, run: &str) -> Result<Chronicle, Fault> {
        self.find(run).await?.ok_or_else(|| unknown_run(run))
    }

    /// Reads a run, and puts the files that it made on this machine.
    pub async fn recorded(&self, run: &str, project: &Project) -> Result<Recorded, Fault> {
        let chronicle = self.read(run).await?;
        // A run can be looked at though its files have been cleared away.
        let (shelf, home) = (self.cluster.shelf(), &chronicle.order.home);
        if let Err(error) = shelf::fetch_outputs(shelf, project, home, &chronicle.files).await {
            tracing::warn!(run, %error, "cannot fetch a run's files");
        }
        Ok(chronicle.recorded())
    }

    pub async fn run_of(&self, request: &str) -> Result<Option<EcoString>, Fault> {
        Ok(self.open(&id_for(request)).await?.map(|(chronicle, ..)| chronicle.order.run))
    }

    /// The newest runs of a session or, without one, the newest and all that have not ended.
    pub async fn runs(&self, session: Option<&str>, most: u32) -> Result<Vec<RunInfo>, Fault> {
        let is_wanted = |listed: &Listed| {
            std::future::ready(session.is_none_or(|session| listed.standing.session.as_deref() == Some(session)))
        };
        let most = most as usize;
        // The open ones come first, so that a run which ends meanwhile is in one list or both.
        let mut all: Vec<_> = self.cluster.list(false).try_filter(is_wanted).try_collect().await?;
        let ended = self.cluster.list(true).take(SEARCHED.max(most)).try_filter(is_wanted).take(most);
        all.extend(ended.try_collect::<Vec<_>>().await?);
        let latest: HashMap<_, _> = all.into_iter().map(|listed| (listed.standing.run.clone(), listed)).collect();
        let mut all: Vec<_> = latest.into_values().collect();
        all.sort_by_key(|listed| std::cmp::Reverse(listed.started));
        let is_shown = |(nth, listed): &(usize, Listed)| *nth < most || (session.is_none() && listed.ended.is_none());
        Ok(all.into_iter().enumerate().filter(is_shown).map(|(_, listed)| info(listed)).collect())
    }

    pub async fn tasks(&self) -> Result<Vec<Task>, Fault> {
        let open: Vec<_> = self.cluster.list(false).map_ok(|listed| listed.standing.run).try_collect().await?;
        let pulses = stream::iter(open).map(|run| self.cluster.pulses(&run)).buffer_unordered(AT_ONCE);
        let task = |(_, told): (u32, Told)| if let RunEvent::Task(task) = told.into() { Some(task) } else { None };
        let latest =
            pulses.try_concat().await?.into_iter().filter_map(|pulse| pulse.events.into_iter().rev().find_map(task));
        let mut tasks: Vec<_> = latest.filter(|task| !task.state.is_over()).collect();
        tasks.sort_by_key(|task| task.started);
        Ok(tasks)
    }

    pub async fn cancel(&self, run: &str) -> Result<EcoString, Fault> {
        let chronicle = self.read(run).await?;
        if chronicle.ended.is_none() {
            self.cluster.cancel(&chronicle.order.run).await?;
            lock(&self.spoken_at).entry(chronicle.order.run.clone()).or_insert(chronicle.length);
        }
        Ok(chronicle.order.run)
    }

    /// Sends an answer. The history has every answer in one order, so it says which of two came first.
    pub async fn answer(&self, question: &str, answer: Answer) -> Result<Wait, Fault> {
        let unknown = || Wait::unknown(question);
        let (run, _) = question.split_once('-').ok_or_else(unknown)?;
        let before = self.find(run).await?.ok_or_else(unknown)?;
        let wait = before.open_waits().find(|wait| wait.id == question).ok_or_else(|| before.refusal(question))?;
        let (answer, token) = (wait.accept(answer)?, random_name(ID_LENGTH));
        let said = Said::Answer { question: question.into(), answer, token: token.clone() };
        self.cluster.send(run, Message { home: before.order.home.clone(), said }).await?;
        let after = self.hear(run, |chronicle| chronicle.open_waits().all(|wait| wait.id != question)).await?;
        if after.answers.get(question).is_none_or(|(_, first)| *first != token) {
            return Err(after.refusal(question));
        }
        lock(&self.spoken_at).entry(run.into()).or_insert(before.length);
        Ok(wait.clone())
    }

    /// Reads a run's history until it has ended or says what is waited for.
    pub(super) async fn hear(&self, run: &str, is_enough: impl Fn(&Chronicle) -> bool) -> Result<Chronicle, Fault> {
        let (mut chronicle, mut news, mut history) = self.open(run).await?.ok_or_else(|| unknown_run(run))?;
        loop {
            news.into_iter().for_each(|happening| drop(chronicle.learn(happening)));
            if chronicle.ended.is_some() || is_enough(&chronicle) {
                return Ok(chronicle);
            }
            news = history.try_next().await?.ok_or_else(|| unknown_run(run))?;
        }
    }
}

fn info(Listed { standing, started, ended }: Listed) -> RunInfo {
    let entry = Entry { ended, ..Entry::detached(standing.run, standing.workflow, standing.session, started) };
    match standing.status {
        RunStatus::Running | RunStatus::Waiting if ended.is_some() => {
            RunInfo::new(&entry, RunStatus::Cancelled, vec![])
        }
        status => RunInfo::new(&entry, status, standing.waiting),
    }
}

/// Refuses a budget that a history could not hold.
pub(super) fn check_budget(limits: &Limits, cluster: &dyn Cluster) -> Result<(), Fault> {
    let (calls, most) = (limits.module_calls.saturating_add(limits.ai_calls), cluster.capacity());
    if calls <= most {
        return Ok(());
    }
    let message = format!(
        "`module_calls` and `ai_calls` allow {calls} calls together, but a run's history on Temporal holds {most}"
    );
    Err(Fault::new("budget-too-large", message)
        .hint("lower them under [limits] in promptscript.toml, and split larger work over several runs"))
}

impl Runtime {
    /// The project's `[engine]` table, for what cannot do without one.
    pub fn engine(&self) -> Result<&EngineSettings, Fault> {
        self.project.engine.as_ref().filter(|_| self.is_remote()).ok_or_else(|| {
            Fault::new("no-engine", "promptscript.toml has no [engine] table, so runs need no worker")
                .hint("to spread them over machines, add one with `temporal`, `queue` and `store`")
        })
    }

    /// The project's cluster, for what cannot do without one.
    pub(super) fn cluster(&self) -> Result<&Remote, Fault> {
        self.engine().and_then(|_| self.remote()?.ok_or_else(not_built))
    }

    /// Hands a run to the cluster, with its program and its files. Gives `false` if its id is taken.
    pub(super) async fn submit(
        &self,
        remote: &Remote,
        run: &EcoString,
        workflow: &Workflow,
        header: Header,
        earlier: Option<(Earlier, Vec<Shelved>)>,
    ) -> Result<bool, Fault> {
        let (shelf, pins) = (remote.cluster.shelf(), workflow.stored_pins());
        check_budget(workflow.limits(), &*remote.cluster)?;
        let first = earlier.as_ref().and_then(|(earlier, _)| earlier.runs.first()).unwrap_or(run);
        let home = self.home_of(first, header.setup.started)?;
        try_join(home::move_in(shelf, &home, run), shelf::hand_in_program(shelf, &home, pins)).await?;
        let known = earlier.as_ref().map_or(&[][..], |(_, files)| files);
        shelf::hand_in_supplied(shelf, &self.project, &home, &header, known).await?;
        let patience = self.engine()?.lost_after;
        let (run, workflow, pins) = (run.clone(), workflow.source().name().into(), pins.into());
        let order = Order { run, home, patience, workflow, pins, header, earlier };
        let standing = order.standing();
        remote.cluster.start(order, standing).await
    }
}
