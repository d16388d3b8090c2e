//! Checking a workflow of either language, with the workflows that it calls.

mod abilities;
mod called;
mod lookup;
mod preflight;
mod saved;
mod servers;
mod view;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use promptscript_core::{
    BoxFuture, Checked, Diagnostic, EcoString, Fault, Json, Limits, Manifest, Offer, Param, Resolver, Source, Summary,
};
use promptscript_script::Declarations;

pub use self::abilities::{Abilities, Ability, Watching};
use self::called::Called;
pub(crate) use self::lookup::Pins;
use self::lookup::{Live, Lookup};
pub(crate) use self::saved::Scripts;
pub use self::servers::UNSTARTED;
pub use self::view::View;
use crate::registry::{Backend, Bound};
use crate::{Project, Runtime, to_json};

/// A checked workflow. It can be run any number of times, at once too. Cloning is cheap.
#[derive(Clone)]
pub struct Workflow(Arc<Inner>);

struct Inner {
    source: Source,
    diagnostics: Vec<Diagnostic>,
    own: Checked,
    /// The workflows that it may call, directly or not, by module.
    children: BTreeMap<EcoString, Arc<Called>>,
    /// What stands behind each module that any of them calls.
    modules: HashMap<EcoString, Bound>,
    /// The declared type that each saved workflow among them takes, with its schema.
    input_types: HashMap<EcoString, (EcoString, Arc<Json>)>,
    pins: Pins,
    stored_pins: OnceLock<String>,
}

/// A module, or why it cannot be used.
pub type Listing = (EcoString, Result<Arc<Manifest>, Fault>);

/// Whether a program with this name is an Idyllic document.
pub fn is_document(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    name.ends_with(".idyllic") || name.ends_with(".idyllic.json")
}

fn check_source(source: &Source, resolver: &dyn Resolver) -> Checked {
    if is_document(source.name()) {
        promptscript_idyllic::check(source, resolver)
    } else {
        promptscript_script::check(source, resolver)
    }
}

/// A saved workflow's name, and the type that it takes if its own file declares that.
fn input_type(source: &Source, checked: &Checked) -> Option<(EcoString, (EcoString, Arc<Json>))> {
    let header = checked.summary.header.as_ref()?;
    let Declarations { types, takes, .. } = promptscript_script::declarations(source);
    let declared = types.into_iter().find(|(name, _)| takes == [name.clone()])?;
    Some((header.module.clone(), declared))
}

/// The file of the stored tree that a document's text has, if it has one.
fn tree_beside(project: &Project, text: &Source) -> Option<PathBuf> {
    let tree = project.root().join(text.name()).with_added_extension("json");
    (text.name().ends_with(".idyllic") && tree.is_file()).then_some(tree)
}

/// Reads a program. Where a document's text has a tree beside it, the tree is the program.
fn read_program(project: &Project, path: &Path, resolver: &dyn Resolver) -> Result<Source, Diagnostic> {
    let source = project.source(path)?;
    let Some(tree) = tree_beside(project, &source) else { return Ok(source) };
    let tree = project.source(tree)?;
    promptscript_idyllic::differs(&tree, &source, resolver).map_or(Ok(tree), Err)
}

impl Workflow {
    fn compile(source: &Source, lookup: &Lookup, runtime: &Runtime) -> Self {
        lookup.pin_entry(source);
        let mut own = check_source(source, lookup);
        let mut diagnostics = std::mem::take(&mut own.diagnostics);
        let (mut children, mut modules) = (BTreeMap::new(), HashMap::new());
        let called = |summary: &Summary| summary.calls.iter().map(|call| call.what.module.clone()).collect::<Vec<_>>();
        let mut input_types = HashMap::from_iter(input_type(source, &own));
        let mut pending = called(&own.summary);
        while let Some(name) = pending.pop() {
            if modules.contains_key(&name) {
                continue;
            }
            if let Some((child, Ok(manifest))) = lookup.workflow(&name).zip(lookup.module(&name)) {
                let callee = lookup.check_called(&child);
                if child.name() != source.name() {
                    diagnostics.extend(callee.checked.diagnostics.iter().filter(|it| it.is_error()).cloned());
                }
                input_types.extend(callee.input_type.clone());
                pending.extend(called(&callee.checked.summary));
                children.insert(name.clone(), callee);
                modules.insert(name, Bound { manifest, backend: Backend::Workflow(child.name().into()) });
            } else if let Some(bound) = runtime.registry.ready(&name) {
                modules.insert(name, bound.clone());
            }
        }
        let (source, pins) = (source.clone(), lookup.pins());
        let mut inner =
            Inner { source, diagnostics, own, children, modules, input_types, pins, stored_pins: OnceLock::new() };
        preflight::review(&mut inner, &runtime.registry);
        Self(Arc::new(inner))
    }

    /// The workflow as a run stored it, bound to the modules as they are now.
    pub(crate) fn pinned(pins: Pins, runtime: &Runtime) -> Self {
        let text = pins.answers.sources.get(&pins.answers.entry).cloned().unwrap_or_default();
        Self::compile(&Source::new(pins.answers.entry.clone(), text), &Lookup::pinned(pins), runtime)
    }

    pub fn source(&self) -> &Source {
        &self.0.source
    }

    /// Its errors and warnings, in the order of their places.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.0.diagnostics
    }

    /// Whether it has no errors.
    pub fn is_valid(&self) -> bool {
        !self.0.diagnostics.iter().any(Diagnostic::is_error)
    }

    pub fn summary(&self) -> &Summary {
        &self.0.own.summary
    }

    pub(crate) fn limits(&self) -> &Limits {
        &self.0.pins.settings.limits
    }

    pub(crate) fn own(&self) -> &Checked {
        &self.0.own
    }

    pub(crate) fn child(&self, module: &str) -> Option<&Checked> {
        self.0.children.get(module).map(|called| &called.checked)
    }

    pub(crate) fn has_children(&self) -> bool {
        !self.0.children.is_empty()
    }

    /// Its own summary, then those of the workflows that it calls.
    pub(crate) fn summaries(&self) -> impl Iterator<Item = &Summary> {
        [&self.0.own]
            .into_iter()
            .chain(self.0.children.values().map(|called| &called.checked))
            .map(|checked| &checked.summary)
    }

    /// What stands behind an offer, and the offer as the project has it now.
    pub(crate) fn backend(&self, offer: &Offer) -> Option<(&Backend, &Arc<Offer>)> {
        let bound = self.0.modules.get(&offer.module)?;
        Some((&bound.backend, bound.manifest.offer(offer.function.as_deref())?))
    }

    pub(crate) fn object(&self, name: &str) -> Option<&promptscript_core::ObjectInfo> {
        self.0.pins.settings.objects.iter().find(|object| object.name == name)
    }

    pub(crate) fn stored_pins(&self) -> &str {
        self.0.stored_pins.get_or_init(|| to_json(&self.0.pins))
    }

    /// The first offer that no longer takes, gives or does what it did when the workflow was checked.
    pub(crate) fn changed_offer(&self) -> Option<&Offer> {
        let terms = |offer: &Offer| {
            let params: Vec<_> = offer
                .params
                .iter()
                .map(|Param { name, ty, required, .. }| (name.clone(), ty.clone(), *required))
                .collect();
            (offer.input.clone(), offer.output.clone(), offer.effect, params)
        };
        let mut offers = self.summaries().flat_map(|summary| &summary.calls).map(|call| &*call.what);
        offers.find(|then| self.backend(then).is_none_or(|(_, now)| terms(now) != terms(then)))
    }
}

impl Runtime {
    /// Runs a checker against the project, again after starting any server that it asked for.
    async fn resolve<T>(&self, own: Option<&Source>, mut check: impl FnMut(&Lookup) -> T) -> T {
        let mut unstartable = BTreeMap::new();
        loop {
            let wanted = {
                let live = Live::new(self, own.map_or(&[], std::slice::from_ref), Some(&unstartable));
                let checked = check(&Lookup::live(&live));
                match live.wanted.take() {
                    wanted if wanted.is_empty() => return checked,
                    wanted => std::collections::BTreeSet::from_iter(wanted),
                }
            };
            let start = |name: EcoString| async move {
                let started = self.registry.start(&name, self).await;
                self.registry.ready(&name).inspect(|bound| servers::remember(&self.project, &bound.manifest));
                started.err().map(|fault| (name, fault))
            };
            unstartable.extend(futures::future::join_all(wanted.into_iter().map(start)).await.into_iter().flatten());
        }
    }

    /// Gives the project to a language's own functions. `work` may be called more than once.
    pub async fn with_resolver<T>(&self, mut work: impl FnMut(&dyn Resolver) -> T) -> T {
        self.resolve(None, |lookup| work(lookup)).await
    }

    /// Checks a program. Its name says which language it is in: a document's ends in `.idyllic` or
    /// `.idyllic.json`.
    pub fn check<'a>(&'a self, source: &'a Source) -> BoxFuture<'a, Workflow> {
        Box::pin(async move { self.resolve(Some(source), |lookup| Workflow::compile(source, lookup, self)).await })
    }

    /// Reads and checks a file.
    pub async fn load(&self, path: impl AsRef<Path>) -> Result<Workflow, Diagnostic> {
        let path = path.as_ref();
        let source = self.resolve(None, |lookup| read_program(&self.project, path, lookup)).await?;
        Ok(self.check(&source).await)
    }

    /// The modules with these names or, given none, all of them. It starts the MCP servers among them.
    pub async fn modules(&self, names: &[EcoString]) -> Vec<Listing> {
        let list = |lookup: &Lookup| {
            let describe = |name: EcoString| {
                let unknown = || {
                    let fault = Fault::new("unknown-module", format!("there is no module `{name}`"));
                    let close = promptscript_core::nearest(&name, lookup.module_names());
                    Err(Fault { hint: close.map(|close| format!("did you mean `{close}`?").into()), ..fault })
                };
                let described = lookup.module(&name).unwrap_or_else(unknown);
                (name, described)
            };
            if names.is_empty() { lookup.module_names() } else { names.to_vec() }.into_iter().map(describe).collect()
        };
        self.resolve(None, list).await
    }
}
