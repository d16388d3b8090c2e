//! A checked program of either language, and what a checker needs from its project.

use std::collections::BTreeSet;
use std::sync::Arc;

use ecow::EcoString;

use crate::{
    Diagnostic, Fault, Inputs, Json, Limits, Machine, Manifest, Meter, Object, ObjectInfo, Offer, Place, Setup, Source,
};

/// The project, as a checker sees it. Ask only for what the program names: a module may have to be
/// started to be described, and every answer is stored with the run.
pub trait Resolver {
    fn limits(&self) -> &Limits;

    /// The module with exactly this name, or why it exists but cannot be used.
    fn module(&self, name: &str) -> Option<Result<Arc<Manifest>, Fault>>;

    /// The name of every module. Saved workflows are among them, so it may search the project.
    fn module_names(&self) -> Vec<EcoString>;

    /// Every offer that can be described without starting anything, for hints.
    fn offers(&self) -> Vec<Arc<Offer>>;

    fn objects(&self) -> &[ObjectInfo];

    /// The project's own style directives, each with the guidance that it stands for.
    fn directives(&self) -> &[(EcoString, EcoString)];

    /// The names of the model roles, `main` and `fast` among them.
    fn roles(&self) -> Vec<EcoString>;

    /// The file at `path`, which is relative to the folder of `from`. Its name is canonical.
    fn import(&self, from: &Source, path: &str) -> Result<Source, Fault>;

    /// The JSON schema of a type that one of the project's scripts declares.
    fn declared_type(&self, name: &str) -> Result<Arc<Json>, Fault>;
}

/// The outcome of checking: a program exactly when no diagnostic is an error.
pub struct Checked {
    pub program: Option<Arc<dyn Program>>,
    /// In the order of their places.
    pub diagnostics: Vec<Diagnostic>,
    /// What could be read of the program, so that the runtime's own checks join the same pass.
    pub summary: Summary,
}

/// A program that has passed its checks.
pub trait Program: Send + Sync {
    /// What is certain to go wrong with these inputs, before anything runs.
    fn preflight(&self, inputs: &Inputs) -> Vec<Diagnostic>;

    fn start(self: Arc<Self>, setup: Arc<Setup>, meter: Arc<Meter>, inputs: Inputs) -> Box<dyn Machine>;
}

/// What a program can do at most. From it the runtime reports missing settings, unusable models,
/// unavailable files and counts that are certain to pass a limit, for both languages.
#[derive(Clone, Debug, Default)]
pub struct Summary {
    pub calls: Vec<Use<Arc<Offer>>>,
    /// Each `~=`.
    pub judgements: Vec<Use<()>>,
    /// Each place that asks a model directly, with the role.
    pub prompts: Vec<Use<EcoString>>,
    /// Each use of an object, and whether it changes it.
    pub objects: Vec<Use<(EcoString, bool)>>,
    /// Each literal path that is given where a file is wanted.
    pub files: Vec<Use<EcoString>>,
    /// Every text and number that the author wrote as a value. These are trusted as destinations.
    pub literals: BTreeSet<EcoString>,
    pub watches: Vec<Watch>,
    /// The events that it emits, each of which may start other workflows.
    pub emits: BTreeSet<EcoString>,
    /// The offer that a `workflow` header declares.
    pub header: Option<Offer>,
    /// The revision of a document's tree.
    pub revision: Option<EcoString>,
}

/// One place that uses something, and how often.
#[derive(Clone, Debug)]
pub struct Use<T> {
    pub what: T,
    pub place: Place,
    /// How often it is reached in every run that no error ends: 0 if it is conditional.
    pub least: u64,
    /// `None` if it depends on the data.
    pub most: Option<u64>,
}

/// A `watch`, `on` or `schedule` block.
#[derive(Clone, Debug)]
pub struct Watch {
    /// As in [`crate::Trigger::event`].
    pub event: EcoString,
    /// Its literal arguments. A timer has `when`, which [`crate::schedule`] reads.
    pub params: Object,
    pub place: Place,
}
