//! The project as a checker sees it. Every answer is pinned, so that a resume checks the same program.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use promptscript_core::{
    EcoString, EffectKind, Fault, Json, Limits, Manifest, ObjectInfo, Offer, Resolver, Source, nearest,
};
use serde::{Deserialize, Serialize};

use super::called::Called;
use super::saved::Saved;
use crate::registry::Backend;
use crate::{Runtime, files, project};

/// Everything that checking a workflow depended on.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Pins {
    pub settings: Settings,
    pub answers: Answers,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Settings {
    pub limits: Limits,
    pub objects: Vec<ObjectInfo>,
    directives: Vec<(EcoString, EcoString)>,
    roles: Vec<EcoString>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Answers {
    /// The name of the workflow's own source.
    pub entry: EcoString,
    pub sources: BTreeMap<EcoString, String>,
    /// The source that each import led to, by the importer's name and the path.
    imports: BTreeMap<String, EcoString>,
    pub modules: BTreeMap<EcoString, Arc<Manifest>>,
    /// The source of each module that is a workflow.
    pub workflows: BTreeMap<EcoString, EcoString>,
    names: Option<Vec<EcoString>>,
    types: BTreeMap<EcoString, Arc<Json>>,
}

/// What the rounds of one check share.
pub(crate) struct Live<'a> {
    pub runtime: &'a Runtime,
    /// The texts that may differ from their files, such as the workflow being checked.
    unsaved: &'a [Source],
    saved: OnceCell<Saved>,
    /// The servers that a checker asked for before they were started.
    pub wanted: RefCell<Vec<EcoString>>,
    /// The servers that failed to start. It is `None` for an editor, which starts none.
    unstartable: Option<&'a BTreeMap<EcoString, Fault>>,
}

impl<'a> Live<'a> {
    pub fn new(
        runtime: &'a Runtime,
        unsaved: &'a [Source],
        unstartable: Option<&'a BTreeMap<EcoString, Fault>>,
    ) -> Self {
        Self { runtime, unsaved, saved: OnceCell::new(), wanted: RefCell::default(), unstartable }
    }

    pub(super) fn saved(&self) -> &Saved {
        self.saved.get_or_init(|| Saved::find(self.runtime, self.unsaved))
    }
}

pub(crate) struct Lookup<'a> {
    /// `None` when only the pins may answer.
    live: Option<&'a Live<'a>>,
    settings: Settings,
    answers: RefCell<Answers>,
    /// Whether to look inside a saved workflow for its effect, rather than assume the worst.
    looks_inside: bool,
}

impl<'a> Lookup<'a> {
    pub fn live(live: &'a Live<'a>) -> Self {
        let project = &live.runtime.project;
        let settings = Settings {
            limits: project.limits.clone(),
            objects: project.objects.clone(),
            directives: project.directives.clone(),
            roles: live.runtime.models.roles().map(|(name, _)| name.clone()).collect(),
        };
        Self { live: Some(live), settings, answers: RefCell::default(), looks_inside: true }
    }

    pub fn pinned(pins: Pins) -> Self {
        Self { live: None, settings: pins.settings, answers: RefCell::new(pins.answers), looks_inside: false }
    }

    pub fn pins(&self) -> Pins {
        Pins { settings: self.settings.clone(), answers: self.answers.borrow().clone() }
    }

    pub fn pin_entry(&self, source: &Source) {
        self.answers.borrow_mut().entry = source.name().into();
        self.pin(source);
    }

    fn pin(&self, source: &Source) {
        self.answers.borrow_mut().sources.entry(source.name().into()).or_insert_with(|| source.text().into());
    }

    fn source(&self, name: &str) -> Option<Source> {
        self.answers.borrow().sources.get(name).map(|text| Source::new(name, text.as_str()))
    }

    /// The source of a module that has been asked for, if it is a workflow.
    pub fn workflow(&self, module: &str) -> Option<Source> {
        let name = self.answers.borrow().workflows.get(module)?.clone();
        self.source(&name)
    }

    /// Checks a workflow that another calls, unless an earlier check of it still holds.
    pub(super) fn check_called(&self, source: &Source) -> Arc<Called> {
        match self.live {
            Some(live) => live.runtime.scripts.checks.of(source, self, self.looks_inside),
            None => Called::check(source, self),
        }
    }

    fn pin_workflow(&self, module: &str, source: &Source) {
        self.pin(source);
        self.answers.borrow_mut().workflows.insert(module.into(), source.name().into());
    }

    fn describe(&self, live: &Live, name: &str) -> Option<Result<Arc<Manifest>, Fault>> {
        let registry = &live.runtime.registry;
        if let Some(bound) = registry.ready(name) {
            if let Backend::Workflow(path) = &bound.backend {
                let path = live.runtime.project.root().join(path.as_str());
                // Reading a pipe or a device would wait for ever.
                if path.exists() && !path.is_file() {
                    return Some(Err(Fault::new("unavailable-file", format!("{name}.mod is not a plain file"))));
                }
                match super::read_program(&live.runtime.project, &path, self) {
                    Ok(source) => self.pin_workflow(name, &source),
                    Err(error) => return Some(Err(error.into())),
                }
            }
            return Some(Ok(bound.manifest.clone()));
        }
        if registry.contains(name) {
            let Some(unstartable) = live.unstartable else {
                return Some(super::servers::recall(&live.runtime.project, name));
            };
            return Some(Err(unstartable.get(name).cloned().unwrap_or_else(|| {
                live.wanted.borrow_mut().push(name.into());
                Fault::new("unavailable-module", format!("{name}.mod has not been started"))
            })));
        }
        Some(live.saved().workflow(name)?.map(|(source, header)| {
            self.pin_workflow(name, source);
            let mut offer = Offer { effect: EffectKind::Write, ..header.clone() };
            if self.looks_inside {
                let called = Lookup { looks_inside: false, ..Lookup::live(live) }.check_called(source);
                let inside = &called.checked.summary;
                if inside.emits.is_empty() {
                    offer.effect = inside.calls.iter().map(|call| call.what.effect).max().unwrap_or(EffectKind::Read);
                }
                offer.ai = !inside.judgements.is_empty() || inside.calls.iter().any(|call| call.what.ai);
            }
            Arc::new(Manifest::new([offer]))
        }))
    }
}

impl Resolver for Lookup<'_> {
    fn limits(&self) -> &Limits {
        &self.settings.limits
    }

    fn module(&self, name: &str) -> Option<Result<Arc<Manifest>, Fault>> {
        if let Some(manifest) = self.answers.borrow().modules.get(name) {
            return Some(Ok(manifest.clone()));
        }
        let described = self.describe(self.live?, name)?;
        Some(
            described.inspect(|manifest| drop(self.answers.borrow_mut().modules.insert(name.into(), manifest.clone()))),
        )
    }

    fn module_names(&self) -> Vec<EcoString> {
        let all = |live: &Live| {
            let registry = &live.runtime.registry;
            let saved = live.saved().manifests().map(|manifest| &manifest.name);
            registry.names().chain(saved.filter(|name| !registry.contains(name))).cloned().collect()
        };
        self.answers.borrow_mut().names.get_or_insert_with(|| self.live.map(all).unwrap_or_default()).clone()
    }

    fn offers(&self) -> Vec<Arc<Offer>> {
        let registry = self.live.map(|live| &live.runtime.registry);
        let ready = registry.into_iter().flat_map(|registry| registry.names().filter_map(|name| registry.ready(name)));
        ready.flat_map(|bound| bound.manifest.offers.clone()).collect()
    }

    fn objects(&self) -> &[ObjectInfo] {
        &self.settings.objects
    }

    fn directives(&self) -> &[(EcoString, EcoString)] {
        &self.settings.directives
    }

    fn roles(&self) -> Vec<EcoString> {
        self.settings.roles.clone()
    }

    fn import(&self, from: &Source, path: &str) -> Result<Source, Fault> {
        let key = format!("{}\n{path}", from.name());
        let pinned = self.answers.borrow().imports.get(&key).cloned();
        if let Some(source) = pinned.and_then(|name| self.source(&name)) {
            return Ok(source);
        }
        let missing = |message: String| Fault::new("unavailable-file", message);
        let live = self.live.ok_or_else(|| missing(format!("{path} was not stored with the run")))?;
        let project = &live.runtime.project;
        let name = project.name_of(&project.root().join(Path::new(from.name()).with_file_name(path)));
        let hidden = name.split('/').any(|part| part.starts_with('.'));
        if Path::new(&name).is_absolute() || hidden || !name.ends_with(".pscript") {
            return Err(missing(format!("{path} is not a .pscript file in the project folder"))
                .hint("give a path from this file's folder, such as \"lib/text.pscript\""));
        }
        let source = match live.unsaved.iter().find(|source| source.name() == name) {
            Some(unsaved) => unsaved.clone(),
            None => {
                let file = files::open_in(project.root(), Path::new(&name), &name);
                let file = file.map_err(|failure| missing(failure.message))?;
                Source::new(name.as_str(), project::read_text_from(file, &name, project::LARGEST_SOURCE)?)
            }
        };
        self.pin(&source);
        self.answers.borrow_mut().imports.insert(key, name.into());
        Ok(source)
    }

    fn declared_type(&self, name: &str) -> Result<Arc<Json>, Fault> {
        if let Some(schema) = self.answers.borrow().types.get(name) {
            return Ok(schema.clone());
        }
        let saved = self.live.map(Live::saved);
        let schema = saved.and_then(|saved| saved.declared_type(name)).unwrap_or_else(|| {
            let hint = match saved.and_then(|saved| nearest(name, saved.types().map(|(name, _)| name))) {
                Some(close) => format!("did you mean `{close}`?"),
                None => format!("declare it in a .pscript file of the project: type {name} {{ title: text }}"),
            };
            Err(Fault::new("unknown-type", format!("no script of the project declares a type `{name}`")).hint(hint))
        })?;
        self.answers.borrow_mut().types.insert(name.into(), schema.clone());
        Ok(schema)
    }
}
