//! What planning gives.

use std::io::Write;
use std::path::PathBuf;

use promptscript_core::{Diagnostic, EcoString, EffectKind, Fault, Offer, Source, Type, excerpt};
use promptscript_runtime::{End, Observer, RunEvent, RunStatus, Runtime, Start, Usage, Workflow};
use serde::{Serialize, Serializer};
use serde_json::json;

use crate::literal;
use crate::standard::is_standard;

/// The name of a plan's source, in diagnostics and in the list of runs.
pub(crate) const SOURCE: &str = "(plan)";
/// The one error that a plan may have: it is right, but the project must be set up before it runs.
const NOT_READY: &str = "module-not-ready";

/// Who made a plan.
#[derive(Clone, Debug, PartialEq)]
pub enum Method {
    /// The `main` model, at this attempt.
    Model { name: EcoString, attempts: usize },
    /// The judge, and a search over the offers' types.
    Search,
}

/// A checked workflow for a request, with the inputs that it is to run on.
#[derive(Clone)]
pub struct Plan {
    pub workflow: Workflow,
    pub start: Start,
    pub method: Method,
    pub(crate) pattern: Pattern,
}

/// A plan in a form that serves other inputs too.
#[derive(Clone)]
pub(crate) struct Pattern {
    pub script: String,
    /// What `$prompt` is when a run is given none.
    pub prompt: EcoString,
    pub takes: Type,
    pub gives: Type,
}

/// A script that might be what a request means.
#[derive(Clone, Debug, Serialize)]
pub struct Guess {
    /// Its offers, in order.
    pub chain: Vec<EcoString>,
    pub script: String,
    /// What the request would have to say besides.
    pub lacks: Option<String>,
}

/// Why there is no plan.
#[derive(Clone, Debug)]
pub enum NoPlan {
    /// No module can do it, for this reason.
    Cannot(String),
    /// The request may mean one of these, best first.
    Unsure(Vec<Guess>),
    /// The request, the model or its scripts were at fault.
    Failed(Vec<Diagnostic>),
}

impl From<Fault> for NoPlan {
    fn from(fault: Fault) -> Self {
        Self::Failed(vec![fault.into()])
    }
}

impl NoPlan {
    /// Tells an observer why nothing runs, and ends.
    pub fn end(self, observer: &dyn Observer) -> End {
        let answer = match self {
            Self::Failed(errors) => return End::refuse(errors, observer),
            Self::Cannot(reason) => Diagnostic::error("no-module", reason)
                .hint("`promptscript modules` lists what there is, and promptscript.toml can add more"),
            Self::Unsure(guesses) => {
                let describe = |guess: &Guess| {
                    let lacks = guess.lacks.as_ref().map(|lacks| format!(" (which needs {lacks})"));
                    guess.chain.join(" → ") + &lacks.unwrap_or_default()
                };
                let guesses = guesses.iter().map(describe).collect::<Vec<_>>().join("; ");
                Diagnostic::error(
                    "unsure",
                    format!("nothing ran, as the request is not clear enough. Guesses: {guesses}"),
                )
                .hint("name each step, put any text to work on in quotes or a --file, or set [models.main]")
            }
        };
        observer.event(RunEvent::Diagnostic(answer.clone()));
        End::new(None, RunStatus::Reported, Some(&answer)).announce(observer)
    }
}

/// What keeps a workflow from being a plan.
pub(crate) fn mistakes(workflow: &Workflow) -> Vec<Diagnostic> {
    let is_mistake = |found: &&Diagnostic| found.is_error() && found.code != NOT_READY;
    workflow.diagnostics().iter().filter(is_mistake).cloned().collect()
}

/// Whether a person must see a workflow that a model wrote before it runs: it writes, may replace a file, changes
/// something other than a file through the project's own module, or names a destination, which the runtime will trust
/// as any author's.
pub fn needs_consent(workflow: &Workflow) -> bool {
    let abilities = workflow.abilities();
    let may_replace = |offer: &Offer| offer.effect != EffectKind::Read && offer.find_param("overwrite").is_ok();
    let acts_elsewhere =
        |offer: &Offer| offer.effect != EffectKind::Read && !offer.output.is_file() && !is_standard(offer);
    abilities.writes()
        || abilities.calls.iter().any(|call| !call.destinations.is_empty())
        || workflow.summary().calls.iter().any(|call| may_replace(&call.what) || acts_elsewhere(&call.what))
}

impl Serialize for Plan {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (planner, attempts) = match &self.method {
            Method::Model { name, attempts } => (name.as_str(), *attempts),
            Method::Search => ("search", 1),
        };
        json!({
            "script": self.script(),
            "chain": self.offers().map(|offer| offer.name()).collect::<Vec<_>>(),
            "can": self.workflow.abilities(),
            "needs_consent": self.needs_consent(),
            "planner": planner,
            "attempts": attempts,
            "usage": self.usage(),
        })
        .serialize(serializer)
    }
}

impl Plan {
    pub fn script(&self) -> &str {
        self.workflow.source().text()
    }

    /// What planning spent, apart from the embedded models. A run of the plan counts it in its own usage.
    pub fn usage(&self) -> Usage {
        self.start.planning.unwrap_or_default()
    }

    /// The offers that it calls, in the order of the script.
    pub fn offers(&self) -> impl Iterator<Item = &Offer> {
        self.workflow.summary().calls.iter().map(|call| &*call.what)
    }

    /// Whether a person must see it first. See [`needs_consent`].
    pub fn needs_consent(&self) -> bool {
        needs_consent(&self.workflow)
    }

    /// Whether, once saved, it works on a run's prompt.
    pub fn reads_prompt(&self) -> bool {
        self.pattern.script.contains("$prompt")
    }

    /// Where a workflow of this name would be saved, if the name is free.
    pub async fn place(runtime: &Runtime, name: &str) -> Result<PathBuf, Fault> {
        let is_name = name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        if !is_name {
            return Err(Fault::new("invalid-name", format!("`{}` cannot name a workflow", excerpt(name, 60)))
                .hint("start with a letter, and use only letters, digits and underscores"));
        }
        let path = runtime.project().root().join(format!("{name}.pscript"));
        let is_module = runtime.with_resolver(|project| project.module_names().iter().any(|known| known == name)).await;
        if is_module || path.symlink_metadata().is_ok() {
            let message = format!("the project already has a module or a file named `{name}`");
            return Err(Fault::new("duplicate-name", message).hint("choose another name"));
        }
        Ok(path)
    }

    /// Saves it in the project as `NAME.pscript`, which runs with no planning and is the module `NAME.mod`.
    pub async fn save(&self, runtime: &Runtime, name: &str) -> Result<PathBuf, Diagnostic> {
        let path = Self::place(runtime, name).await?;
        let Pattern { script, prompt, takes, gives } = &self.pattern;
        let description = excerpt(&runtime.redacted(&self.start.inputs.prompt), 200);
        let mut text = format!("/// {description}\nworkflow {name}() takes {takes} gives {gives};\n\n");
        if self.reads_prompt() && !prompt.is_empty() {
            text += &format!("if ($prompt == \"\") {{\n    $prompt = {};\n}}\n", literal(prompt));
        }
        text += script;
        let workflow = runtime.check(&Source::new(format!("{name}.pscript"), text.as_str())).await;
        if let Some(mistake) = mistakes(&workflow).into_iter().next() {
            return Err(mistake);
        }
        let written = std::fs::File::create_new(&path).and_then(|mut file| file.write_all(text.as_bytes()));
        written.map_err(|error| Fault::new("unavailable-file", format!("cannot write {name}.pscript: {error}")))?;
        Ok(path)
    }
}
