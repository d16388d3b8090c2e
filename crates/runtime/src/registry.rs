//! The modules that a project can call, and what stands behind each.

use std::sync::Arc;

use indexmap::IndexMap;
use promptscript_core::{
    EcoString, EffectKind, EventOffer, Fault, Manifest, Module, Offer, Param, Trigger, Type, Value,
};
use tokio::sync::OnceCell;

use crate::Runtime;
use crate::chats::Turns;
use crate::project::{Endpoint, ProjectModule, Route};
use crate::queue::{at_path, plain};

/// What carries out a module's calls.
#[derive(Clone)]
pub(crate) enum Backend {
    /// Code in this process.
    Native(Arc<dyn Module>),
    /// A command or a URL.
    Declared(Arc<ProjectModule>),
    Person,
    /// A workflow, by the name of its source.
    Workflow(EcoString),
}

#[derive(Clone)]
pub(crate) struct Bound {
    pub manifest: Arc<Manifest>,
    pub backend: Backend,
}

enum Entry {
    Ready(Bound),
    /// An MCP server, which is started only for a workflow that names it.
    Server(Box<ProjectModule>, OnceCell<Bound>),
}

/// Every module but the saved workflows, which are found anew for each check.
#[derive(Default)]
pub(crate) struct Registry {
    entries: IndexMap<EcoString, Entry>,
    /// Whose turn it is to speak in each chat.
    pub turns: Arc<Turns>,
}

impl ProjectModule {
    pub(crate) fn route_of(&self, offer: &Offer) -> &Route {
        self.routes
            .iter()
            .find(|(name, _)| offer.function.as_ref() == Some(name))
            .map_or(&self.route, |(_, route)| route)
    }
}

impl Registry {
    /// Adds a module in place of any other of its name.
    pub fn add_native(&mut self, module: Arc<dyn Module>) {
        let module = self.turns.guard(module);
        self.add(Bound { manifest: module.manifest(), backend: Backend::Native(module) });
    }

    fn add(&mut self, bound: Bound) {
        self.entries.insert(bound.manifest.name.clone(), Entry::Ready(bound));
    }

    pub fn add_declared(&mut self, mut module: ProjectModule) {
        let unset = |route: &Route| {
            route.key_env.clone().filter(|name| std::env::var_os(name).is_none_or(|key| key.is_empty()))
        };
        let offers = module.manifest.offers.iter().map(|offer| {
            let unready = unset(module.route_of(offer)).map(|name| format!("set the environment variable {name}"));
            Arc::new(Offer { unready, ..Offer::clone(offer) })
        });
        module.manifest.offers = offers.collect();
        let manifest = Arc::new(module.manifest.clone());
        match &module.route.endpoint {
            Endpoint::Mcp(_) => {
                drop(self.entries.insert(manifest.name.clone(), Entry::Server(Box::new(module), OnceCell::new())))
            }
            Endpoint::File(path) => self.add(Bound { manifest, backend: Backend::Workflow(path.clone()) }),
            _ => self.add(Bound { manifest, backend: Backend::Declared(Arc::new(module)) }),
        }
    }

    /// Adds the runtime's own modules. A project may have a `folder` of its own.
    pub fn add_built_ins(&mut self) {
        if !self.contains("folder") {
            let new_file = EventOffer {
                name: "new_file".into(),
                description: "A file arrived in a folder of the workspace. It is the event's `file`".into(),
                params: vec![
                    Param::new("path", Type::Text, "The folder").required(),
                    Param::new("recursive", Type::Boolean, "Watch the folders inside it too"),
                    Param::new("existing", Type::Boolean, "Count the files that are there at the first look as new"),
                ],
                reply_to: None,
            };
            let manifest = Manifest { name: "folder".into(), offers: Vec::new(), events: vec![new_file] };
            self.add(Bound { manifest: Arc::new(manifest), backend: Backend::Person });
        }
        let approve = Offer::new("approve", [Type::Text], Type::Text)
            .describe("Wait for a person to approve a text, which they may edit. A denial is a failed result")
            .examples(["Ask me before sending it"]);
        let ask = Offer::new("ask", [Type::Text], Type::Text)
            .describe("Ask a person a question and wait for the answer")
            .param(Param::new("choices", Type::List, "The only answers allowed"));
        for offer in [approve, ask] {
            self.add(Bound {
                manifest: Arc::new(Manifest::new([offer.effect(EffectKind::Read)])),
                backend: Backend::Person,
            });
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &EcoString> {
        self.entries.keys()
    }

    pub fn contains(&self, name: &str) -> bool {
        self.entries.contains_key(name)
    }

    /// A module, unless it is unknown or is a server that has not been started.
    pub fn ready(&self, name: &str) -> Option<&Bound> {
        match self.entries.get(name)? {
            Entry::Ready(bound) => Some(bound),
            Entry::Server(_, started) => started.get(),
        }
    }

    /// The code of a module that runs in this process.
    pub fn native(&self, name: &str) -> Option<&Arc<dyn Module>> {
        match &self.ready(name)?.backend {
            Backend::Native(module) => Some(module),
            _ => None,
        }
    }

    /// The offer of an event that is named `module.event`.
    pub fn event(&self, name: &str) -> Option<&EventOffer> {
        let (module, event) = name.split_once('.')?;
        self.ready(module)?.manifest.events.iter().find(|offer| offer.name == event)
    }

    /// The field of an event's data that its module names as `reply_to`.
    pub fn reply_address(&self, event: &str, data: &Value) -> Option<EcoString> {
        at_path(data, self.event(event)?.reply_to.as_ref()?).map(Value::to_text).filter(|chat| !chat.is_empty())
    }

    /// The chat that stands in for an offer's own default: the run's, unless that is an address of another module's.
    pub fn chat_for<'a>(&self, trigger: Option<&'a Trigger>, offer: &Offer) -> Option<&'a str> {
        let (trigger, chat) = trigger.and_then(|trigger| Some((trigger, trigger.chat.as_deref()?)))?;
        let is_foreign = trigger.event.split_once('.').is_some_and(|(module, _)| plain(module) != plain(&offer.module));
        let has_home = || self.native(&offer.module)?.chat()?.home();
        (!is_foreign || has_home().is_none()).then_some(chat)
    }

    /// Whether `folder` is the runtime's own module, and not one of the project's.
    pub fn watches_folders(&self) -> bool {
        self.ready("folder").is_some_and(|bound| matches!(bound.backend, Backend::Person))
    }

    /// Makes a module ready, if it is a server.
    pub async fn start(&self, name: &str, runtime: &Runtime) -> Result<(), Fault> {
        let Some(Entry::Server(module, started)) = self.entries.get(name) else { return Ok(()) };
        let Endpoint::Mcp(server) = &module.route.endpoint else { return Ok(()) };
        let connect = || async {
            let module = crate::mcp::connect(module, server, runtime.spawner()?).await?;
            Ok(Bound { manifest: module.manifest(), backend: Backend::Native(module) })
        };
        started.get_or_try_init(connect).await.map(drop).map_err(|fault| runtime.secrets.fault(fault))
    }
}
