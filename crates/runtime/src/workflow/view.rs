//! The project as an editor sees it: with unsaved texts in place of their files, and with nothing started.

use std::sync::Arc;

use promptscript_core::{Diagnostic, EcoString, Inputs, Manifest, Resolver, Source};

use super::Workflow;
use super::lookup::{Live, Lookup};
use crate::Runtime;

/// A project at one moment. It reads files, but starts no server or model and writes nothing.
pub struct View<'a> {
    live: &'a Live<'a>,
    lookup: Lookup<'a>,
}

impl Runtime {
    /// Looks at the project as it would be if these texts were saved.
    pub fn view<T>(&self, unsaved: &[Source], look: impl FnOnce(&View) -> T) -> T {
        let live = Live::new(self, unsaved, None);
        look(&View { live: &live, lookup: Lookup::live(&live) })
    }
}

impl View<'_> {
    /// The project, for a language's own functions.
    pub fn resolver(&self) -> &dyn Resolver {
        &self.lookup
    }

    /// What `promptscript check` would say of a text.
    pub fn check(&self, source: &Source) -> Vec<Diagnostic> {
        let runtime = self.live.runtime;
        let workflow = Workflow::compile(source, &self.lookup, runtime);
        let mut found = [workflow.diagnostics(), &runtime.missing_files(&workflow, &Inputs::default())].concat();
        let tree = super::tree_beside(&runtime.project, source).and_then(|path| runtime.project.source(path).ok());
        if let Some(tree) = tree.filter(|_| workflow.is_valid()) {
            found.extend(promptscript_idyllic::differs(&tree, source, &self.lookup));
        }
        found
    }

    /// Every module, for a menu. A saved workflow is as its header says, and a server that has never run is empty.
    pub fn modules(&self) -> Vec<Arc<Manifest>> {
        let (runtime, saved) = (self.live.runtime, self.live.saved());
        let registered = runtime.registry.names().map(|name| {
            let known = runtime.registry.ready(name).map(|bound| bound.manifest.clone());
            let known = known.or_else(|| super::servers::recall(&runtime.project, name).ok());
            known.unwrap_or_else(|| Arc::new(Manifest { name: name.clone(), ..Manifest::default() }))
        });
        registered.chain(saved.manifests().filter(|it| !runtime.registry.contains(&it.name)).cloned()).collect()
    }

    /// The text of a module that is a workflow.
    pub fn workflow(&self, module: &str) -> Option<Source> {
        self.lookup.module(module)?.ok()?;
        self.lookup.workflow(module)
    }

    /// The types that the project's scripts declare, each with a script that declares it.
    pub fn types(&self) -> impl Iterator<Item = (&EcoString, &Source)> {
        self.live.saved().types()
    }
}
