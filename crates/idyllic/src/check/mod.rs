//! Finding a tree's mistakes, and turning it into a plan.

mod blocks;
mod builtins;
mod calls;
mod mentions;
mod prose;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use promptscript_core::{Checked, EcoString, Json, MAIN, Manifest, Program, Site, Summary, Type, Use, Value};

pub use self::builtins::count_param;
pub use self::mentions::{no_field, type_of};
use crate::Document;
use crate::directives::Settings;
use crate::names::{Names, key};
use crate::plan::{Act, Guidance, Plan, Reference, Step};
use crate::problems::Problems;
use crate::tree::{Builtin, Expression, Kind, Node, Target};

/// What checking finds out.
pub struct Findings {
    pub checked: Checked,
    /// Each thing that the document can do, in words, for comparing two revisions.
    pub powers: BTreeSet<String>,
}

/// Checks a document, adding to the problems that reading it found.
pub fn document(document: &Document, names: &mut Names, problems: Problems) -> Findings {
    document.nodes().flat_map(Node::declares).for_each(|name| names.declare(name));
    let iterated = document.nodes().filter_map(|node| match &node.kind {
        Kind::ForEach { source: Expression::Mention(mention), .. } if mention.path.is_empty() => {
            Some(key(&mention.spelling()))
        }
        _ => None,
    });
    let mut checker = Checker {
        names,
        problems,
        summary: Summary { revision: Some(document.revision()), ..Summary::default() },
        powers: BTreeSet::new(),
        plan: Plan {
            steps: vec![],
            handlers: vec![],
            unpack: None,
            rows: None,
            approve: None,
            uses_input: false,
            needs_input: None,
        },
        context: Context { least: 1, most: Some(1), ..Context::default() },
        layers: vec![Layer::default()],
        outside: Vec::new(),
        iterated: iterated.collect(),
        mentions: Vec::new(),
        meets_files: false,
        effects: 0,
        endings: 0,
    };
    checker.plan.steps = checker.body(&document.root().children);
    let Checker { problems, summary, powers, plan, .. } = checker;
    let program = (!problems.has_errors()).then(|| Arc::new(plan) as Arc<dyn Program>);
    Findings { checked: Checked { program, diagnostics: problems.into_sorted(), summary }, powers }
}

struct Checker<'a, 'r> {
    names: &'a mut Names<'r>,
    problems: Problems,
    summary: Summary,
    powers: BTreeSet<String>,
    plan: Plan,
    context: Context,
    /// What is in scope, innermost last.
    layers: Vec<Layer>,
    /// The objects that the top level has loaded, while a watch is checked.
    outside: Vec<EcoString>,
    /// The keys of the values that some `for each` goes through.
    iterated: HashSet<EcoString>,
    /// Those of the statement that is being checked.
    mentions: Vec<Reference>,
    /// Whether anything so far may bring a file into a scope.
    meets_files: bool,
    /// How many statements so far can change something outside the run.
    effects: usize,
    /// How many statements so far end the run.
    endings: usize,
}

/// What the blocks around a statement mean for it.
#[derive(Clone, Default)]
struct Context {
    /// How often it runs, as in [`Use`].
    least: u64,
    most: Option<u64>,
    guidance: Arc<Guidance>,
    /// The event of the watch that it is in.
    event: Option<EcoString>,
    /// Whether that event can come from a chat.
    has_chat: bool,
    /// Whether a model's reading of outside text decides if it runs.
    steerable: bool,
}

/// What one block has brought into scope.
#[derive(Default)]
struct Layer {
    values: HashMap<EcoString, Known>,
    objects: BTreeSet<EcoString>,
    has_result: bool,
}

/// What is known about a named value.
#[derive(Clone, Default, PartialEq)]
struct Known {
    ty: Type,
    schema: Option<Arc<Json>>,
    /// Whether some way through the document leaves it without a value.
    doubtful: bool,
}

/// A statement's meaning, and the value that it gives if it gives one.
type Meaning = (Settings, Act, Option<Known>);

impl Checker<'_, '_> {
    fn body(&mut self, nodes: &[Node]) -> Vec<Step> {
        let outer = self.context.guidance.clone();
        self.instructions(nodes);
        let mut steps: Vec<Step> = Vec::new();
        for node in nodes {
            let Some(step) = self.statement(node) else { continue };
            if ends(&steps) {
                let hint = "remove it, or put the `@stop` or `@fail` above it in a decision";
                self.problems.warn(&node.span, "unreachable", "this never runs", hint);
            }
            steps.push(step);
        }
        self.context.guidance = outer;
        steps
    }

    fn statement(&mut self, node: &Node) -> Option<Step> {
        self.mentions.clear();
        self.probe_scope(node);
        self.lint_spaced(node);
        let meaning = match &node.kind {
            Kind::Prompt { content, quotes } => Some(self.prose(node, content, quotes)),
            Kind::Call(call) => match call.function.target {
                Target::Builtin(Builtin::Load) => Some(self.load(node, call)),
                Target::Builtin(Builtin::Update) => self.update(node, call),
                Target::Builtin(Builtin::Stop | Builtin::Fail) => Some(self.ending(node, call)),
                _ => self.call(node, call),
            },
            Kind::Decision { cases } => Some(self.decision(node, cases)),
            Kind::ForEach { name, source, body } => Some(self.for_each(node, name, source, body)),
            Kind::Watch { event, arguments, body } => {
                self.watch(node, event, arguments, body);
                return None;
            }
            Kind::Case { .. } | Kind::Otherwise { .. } => return None,
            Kind::Section { .. }
            | Kind::Instructions { .. }
            | Kind::Comment { .. }
            | Kind::Code { .. }
            | Kind::Rule => {
                self.settings(node, "something that does not run", &[]);
                return None;
            }
        };
        // After a mistake its names still count, so that the mistake is reported once.
        let Some((settings, act, gives)) = meaning else {
            self.layer().has_result = true;
            node.declares().for_each(|name| self.define(name, Known::default(), &node.span));
            return None;
        };
        self.layer().has_result |= gives.is_some();
        if let Some(name) = &settings.name {
            self.define(name, gives.unwrap_or_default(), &node.span);
        }
        Some(self.step(node, settings, act))
    }

    /// Tells an editor what is in scope, if its cursor is in this statement.
    fn probe_scope(&mut self, node: &Node) {
        let Some(probe) = self.names.probe.as_mut().filter(|probe| probe.statement == node.id) else { return };
        let values = self.layers.iter().flat_map(|layer| &layer.values);
        probe.values = values.map(|(key, known)| (key.clone(), (known.ty.clone(), known.schema.clone()))).collect();
        probe.event = self.context.event.clone();
    }

    fn step(&mut self, node: &Node, settings: Settings, act: Act) -> Step {
        if settings.approve {
            self.plan.approve = self.own_offer("approve", &node.span);
        }
        let site = Site { place: self.problems.source.place(node.span.0.clone()), node: Some(node.id.clone()) };
        let (text, guidance) = (node.headline().into(), self.context.guidance.clone());
        Step { site: Arc::new(site), text, settings, guidance, mentions: std::mem::take(&mut self.mentions), act }
    }

    /// An offer that the walker calls of its own accord.
    fn own_offer(&mut self, name: &str, span: &Range<usize>) -> Option<Arc<promptscript_core::Offer>> {
        let offer = self.names.offer(name).map_err(|fault| self.problems.fault(span, fault)).ok()?;
        self.summary.calls.push(Use { least: 0, most: None, ..self.using(offer.clone(), span) });
        Some(offer)
    }

    fn settings(&mut self, node: &Node, what: &str, allowed: &[&str]) -> Settings {
        Settings::read(&node.directives, what, allowed, self.names.resolver, &mut self.problems)
    }

    fn layer(&mut self) -> &mut Layer {
        let innermost = self.layers.len() - 1;
        &mut self.layers[innermost]
    }

    fn define(&mut self, name: &EcoString, known: Known, span: &Range<usize>) {
        self.check_name(name, span);
        self.layer().values.insert(key(name), known);
    }

    fn check_name(&mut self, name: &str, span: &Range<usize>) {
        let reserved = [Builtin::Load, Builtin::Event].iter().any(|builtin| key(name) == builtin.name());
        if reserved || self.names.object(name).is_some() {
            self.problems.error(
                span,
                "name-taken",
                format!("`@{name}` already means something"),
                "choose another name",
            );
        }
    }

    fn using<T>(&self, what: T, span: &Range<usize>) -> Use<T> {
        Use {
            what,
            place: self.problems.source.place(span.clone()),
            least: self.context.least,
            most: self.context.most,
        }
    }

    /// Notes that a statement asks a model at least and at most so many times, each time that it runs.
    fn asks(&mut self, node: &Node, role: Option<&EcoString>, least: u64, most: Option<u64>) {
        let once = self.using(role.cloned().unwrap_or(MAIN.into()), &node.span);
        let most = once.most.zip(most).map(|(runs, asks)| runs.saturating_mul(asks));
        self.summary.prompts.push(Use { least: once.least.saturating_mul(least), most, ..once });
        self.reads_files(&node.span);
    }

    /// Notes that a file may have to be turned into text here.
    fn reads_files(&mut self, span: &Range<usize>) {
        if self.meets_files && self.plan.unpack.is_none() && matches!(self.names.exact_module("unpack"), Some(Ok(_))) {
            self.plan.unpack = self.own_offer("unpack", span);
        }
    }

    /// Notes that a file may have to be gone through here.
    fn reads_rows(&mut self, span: &Range<usize>) {
        let reads = |module: Arc<Manifest>| module.offer(Some("read")).is_some_and(|offer| offer.output == Type::List);
        if self.meets_files
            && self.plan.rows.is_none()
            && self.names.exact_module("spreadsheet").is_some_and(|module| module.is_ok_and(reads))
        {
            self.plan.rows = self.own_offer("spreadsheet.read", span);
        }
        self.reads_files(span);
    }

    /// Notes a value that the author wrote, which may then be a destination.
    fn literal(&mut self, value: &Value) {
        match value {
            Value::List(items) => items.iter().for_each(|item| self.literal(item)),
            Value::Object(fields) => fields.iter().for_each(|(_, field)| self.literal(field)),
            Value::Null | Value::Bool(_) => {}
            _ => drop(self.summary.literals.insert(value.to_text())),
        }
    }
}

/// Whether nothing can run after these steps.
fn ends(steps: &[Step]) -> bool {
    matches!(steps.last(), Some(Step { act: Act::Stop | Act::Fail(_), .. }))
}
