//! A project with its modules, its models and its journal.

use std::path::Path;
use std::sync::{Arc, Mutex};

use futures::TryFutureExt;
use indexmap::IndexMap;
use promptscript_core::{
    Ask, BoxFuture, CallResult, EcoString, Failure, Fault, File, Model, Module, Object, Offer, Prompt, Reply, Session,
    Value, Verdict,
};

use crate::adapters::{Clients, Closure};
use crate::budget::Budget;
use crate::child::Spawner;
use crate::engine::remote::{Connect, Remote, Replica, not_built};
use crate::journal::{Extra, Journal};
use crate::models::{Models, NoAnswer, Payer, Role};
use crate::owner::Owner;
use crate::registry::Registry;
use crate::report::{Observer, RunEvent};
use crate::secrets::Secrets;
use crate::store::{Memory, Store};
use crate::{Project, files, lock};

/// Checks and runs a project's workflows, any number at once. Share it in an `Arc`.
pub struct Runtime {
    pub(crate) project: Project,
    pub(crate) registry: Registry,
    pub(crate) models: Models,
    pub(crate) secrets: Secrets,
    pub(crate) clients: Clients,
    pub(crate) scripts: crate::workflow::Scripts,
    pub(crate) keeps_journal: bool,
    /// Each `write` in flight shares this, so that [`Self::drain`] can wait for them all.
    pub(crate) writes: tokio::sync::RwLock<()>,
    /// The cluster that `[engine]` names, if this build can reach one.
    cluster: Option<Remote>,
    // Each of these touches the disk, so none is opened until it is needed.
    journal: Lazy<Journal>,
    store: Lazy<dyn Memory>,
    owner: Lazy<Owner>,
}

struct Lazy<T: ?Sized>(Mutex<Option<Arc<T>>>);

impl<T: ?Sized> Lazy<T> {
    fn new() -> Self {
        Self(Mutex::new(None))
    }

    fn get(&self, open: impl FnOnce() -> Result<Arc<T>, Fault>) -> Result<Arc<T>, Fault> {
        let mut slot = lock(&self.0);
        Ok(match &*slot {
            Some(opened) => opened,
            None => slot.insert(open()?),
        }
        .clone())
    }

    /// What it holds, if that has been opened.
    fn peek(&self) -> Option<Arc<T>> {
        lock(&self.0).clone()
    }
}

/// Puts a runtime together.
pub struct Builder {
    runtime: Runtime,
    closures: IndexMap<EcoString, Closure>,
    connect: Option<Connect>,
}

impl Builder {
    /// Adds a module, in place of an earlier one of its name. One in the project file replaces both.
    pub fn module(mut self, module: Arc<dyn Module>) -> Self {
        module.secrets().iter().for_each(|variable| self.runtime.secrets.add(variable));
        self.runtime.registry.add_native(module);
        self
    }

    /// Adds an offer that a closure carries out. It is given the input and the parameters.
    pub fn function<F>(mut self, offer: Offer, handler: impl Fn(Value, Object) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Value, Failure>> + Send + 'static,
    {
        let closure = self.closures.entry(offer.module.clone()).or_default();
        closure.manifest.name = offer.module.clone();
        closure.manifest.offers.push(Arc::new(offer));
        closure.handlers.push(Box::new(move |input, params| Box::pin(handler(input, params).map_ok(CallResult::of))));
        self
    }

    /// Sets the model behind a role. Without a `fast`, `main` stands in for it.
    pub fn role(mut self, name: &str, role: Role) -> Self {
        self.runtime.models.insert(name.into(), role);
        self
    }

    /// Names a variable whose value must never reach an outcome, a trace or a prompt.
    pub fn secret(mut self, variable: &str) -> Self {
        self.runtime.secrets.add(variable);
        self
    }

    /// Keeps no journal: runs are faster and leave no trace, but cannot be resumed.
    pub fn without_journal(mut self) -> Self {
        self.runtime.keeps_journal = false;
        self
    }

    /// Says how to reach a cluster, for a project that has an `[engine]` table.
    pub fn cluster(mut self, connect: Connect) -> Self {
        self.connect = Some(connect);
        self
    }

    pub fn build(self) -> Runtime {
        let Self { mut runtime, closures, connect } = self;
        closures.into_values().for_each(|closure| runtime.registry.add_native(Arc::new(closure)));
        for module in &runtime.project.modules {
            for route in module.routes.iter().map(|(_, route)| route).chain([&module.route]) {
                route.key_env.iter().for_each(|variable| runtime.secrets.add(variable));
                route.env.iter().for_each(|variable| runtime.secrets.add_unless_plain(variable));
            }
            module
                .deliveries
                .iter()
                .filter_map(|it| it.secret_env())
                .for_each(|variable| runtime.secrets.add(variable));
            runtime.registry.add_declared(module.clone());
        }
        runtime.registry.add_built_ins();
        runtime.models.complete();
        if let Some((settings, connect)) = runtime.project.engine.as_ref().zip(connect) {
            settings.secrets().for_each(|variable| runtime.secrets.add(variable));
            runtime.cluster = Some(Remote::new(connect(settings, runtime.project.root(), &runtime.secrets)));
        }
        runtime
    }
}

impl Runtime {
    /// A runtime with the project's own modules, and no standard module or model.
    pub fn builder(project: Project) -> Builder {
        let (registry, models, secrets, clients, scripts, writes) = Default::default();
        let (journal, store, owner) = (Lazy::new(), Lazy::new(), Lazy::new());
        let runtime = Self {
            project,
            registry,
            models,
            secrets,
            clients,
            keeps_journal: true,
            writes,
            cluster: None,
            scripts,
            journal,
            store,
            owner,
        };
        Builder { runtime, closures: IndexMap::new(), connect: None }
    }

    pub fn project(&self) -> &Project {
        &self.project
    }

    /// Handles on a file, or on every file under a folder, to give to a run.
    pub fn supply(&self, path: impl AsRef<Path>) -> Result<Vec<Arc<File>>, Fault> {
        files::supply(&self.project, path.as_ref())
    }

    /// Waits for the writes in flight, and lets no other begin while the guard lives. Runs that are
    /// dropped meanwhile resume with nothing unknown.
    pub async fn drain(&self) -> impl Drop + Send {
        self.writes.write().await
    }

    /// Asks models outside any run, on one run's budget. Downloads and streamed text go to `observer`.
    pub fn asker<'a>(&'a self, observer: &'a dyn Observer) -> Asker<'a> {
        Asker { runtime: self, observer, budget: Budget::new(&self.project.limits) }
    }

    pub(crate) fn journal(&self) -> Result<Arc<Journal>, Fault> {
        self.journal.get(|| Journal::open(&self.project, self.keeps_journal))
    }

    /// Whether runs are handed to a cluster's workers, and not carried out in this process.
    pub fn is_remote(&self) -> bool {
        self.project.engine.is_some() && self.keeps_journal
    }

    /// The values that must stay out of sight.
    pub fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    /// The cluster that has the project's runs, unless this machine has them.
    pub(crate) fn remote(&self) -> Result<Option<&Remote>, Fault> {
        if self.is_remote() { self.cluster.as_ref().ok_or_else(not_built).map(Some) } else { Ok(None) }
    }

    pub(crate) fn store(&self) -> Result<Arc<dyn Memory>, Fault> {
        self.store.get(|| match self.remote()? {
            Some(remote) => Ok(Arc::new(Replica::new(remote.cluster.clone())?)),
            None => Ok(Arc::new(Store::open(&self.project)?)),
        })
    }

    pub(crate) fn owner(&self) -> Result<Arc<Owner>, Fault> {
        self.owner.get(|| Owner::new(&self.project).map(Arc::new).map_err(crate::database::unwritable))
    }

    /// Looking must not leave a state folder in a project that has never run anything.
    pub(crate) fn has_runs(&self) -> bool {
        !self.keeps_journal || self.journal.peek().is_some() || crate::journal::FORMAT.exists(&self.project)
    }

    /// Whether the process with this token is alive.
    pub(crate) fn lives(&self, token: &str) -> bool {
        let is_own = !self.keeps_journal || self.owner.peek().is_some_and(|own| own.token == token);
        is_own || crate::owner::is_alive(&self.project, token)
    }

    pub(crate) fn spawner(&self) -> Result<Spawner, Fault> {
        Ok(Spawner::new(self.owner()?, self.project.root().to_owned()))
    }
}

/// The project's models, for work that is no run: planning, editing, trying a `~=`.
pub struct Asker<'a> {
    runtime: &'a Runtime,
    observer: &'a dyn Observer,
    budget: Budget<'a>,
}

impl Asker<'_> {
    /// Is `text` an instance of `description`?
    pub async fn judge(&self, text: &str, description: &str) -> Result<Verdict, Fault> {
        let mut payer = Payer { budget: &self.budget, spent: &mut Extra::default(), prepaid: false };
        self.runtime.models.judge(text, description, self, &mut payer).await.map_err(|why| self.fault(why))
    }

    /// What has been spent so far.
    pub fn usage(&self) -> crate::Usage {
        self.budget.usage()
    }

    fn fault(&self, why: NoAnswer) -> Fault {
        self.runtime.secrets.fault(why.fault())
    }
}

impl Ask for Asker<'_> {
    fn ask(&self, mut prompt: Prompt) -> BoxFuture<'_, Result<Reply, Fault>> {
        self.runtime.secrets.prompt(&mut prompt);
        Box::pin(async move {
            let mut payer = Payer { budget: &self.budget, spent: &mut Extra::default(), prepaid: false };
            self.runtime.models.ask(&prompt, self, &mut payer).await.map_err(|why| self.fault(why))
        })
    }

    fn model(&self, role: &str) -> Result<Arc<dyn Model>, Fault> {
        self.runtime.models.role(role).map(|role| role.model.clone())
    }
}

impl Session for Asker<'_> {
    fn delta(&self, text: &str) {
        self.observer.event(RunEvent::Delta { effect: EcoString::new(), text: text.into() });
    }

    fn download(&self, what: &str, done: u64, total: u64) {
        self.observer.event(RunEvent::Download { what: what.into(), done, total });
    }

    fn read(&self, file: &File) -> Result<Vec<u8>, Fault> {
        Err(Fault::new("unavailable-file", format!("{} can only be read in a run", file.name())))
    }
}
