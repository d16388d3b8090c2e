//! The checker: one pass over the tree that reports every problem, resolves every name, and sums up what a run
//! can do.

mod attention;
mod calls;
mod declarations;
mod expressions;
mod flow;
mod give;
mod loops;
mod paths;
pub mod probe;
mod scope;
mod statements;
mod texts;
pub mod ty;
mod usage;

use std::sync::Arc;

use attention::Attention;
use ecow::EcoString;
use flow::Known;
use foldhash::{HashMap, HashSet};
use probe::Probe;
use promptscript_core::{Diagnostic, Fault, Limits, Manifest, Place, Resolver, Severity, Source, Summary, Use};
use scope::Scope;
use ty::Ty;
use usage::Used;

use crate::bytecode::{Handler, Preset};
use crate::declared::Types;
use crate::library::Builtin;
use crate::report::Report;
use crate::syntax::Span;
use crate::syntax::ast::{self, Function, Slot, StmtKind};
use crate::unit::Unit;

/// What the compiler needs besides the tree.
pub struct Analysis {
    pub main: Layout,
    /// For the functions of all the files, in order.
    pub functions: Vec<Layout>,
    pub handlers: Vec<Handler>,
    /// The `takeIn` calls that every run reaches.
    pub inputs: Vec<(&'static Builtin, Place)>,
    pub shows_progress: bool,
}

/// The variables of a function.
pub struct Layout {
    pub slots: u32,
    pub presets: Vec<(Slot, Preset)>,
}

/// What `break`, `continue` and `yield` would leave.
#[derive(Clone, Copy, Default, PartialEq)]
enum Enclosure {
    #[default]
    Body,
    ParallelLoop,
    ParallelBlock,
    Undo,
}

/// Where in its function the checker is. A block changes it, and puts it back at its end.
#[derive(Clone, Copy, Default)]
struct Position {
    function: Option<usize>,
    enclosure: Enclosure,
    /// Whether there is an ordinary loop inside that enclosure.
    in_loop: bool,
    depth: usize,
    /// How many conditions, loops among them, must hold to get here.
    conditions: u32,
    /// Whether some runs may not get here.
    doubtful: bool,
    in_try: bool,
    /// Whether this is the `else` or the `catch` of something that failed.
    recovering: bool,
    /// Whether a failed call is an error here, as it is in a transaction.
    strict: bool,
    /// The `~=` that alone decides whether a run gets here.
    judged_by: Option<Span>,
}

/// How many statements have been seen that may leave early. A block compares it before and after.
#[derive(Clone, Copy, Default, PartialEq)]
struct Exits {
    /// Those that leave the function or end the run.
    returns: u32,
    breaks: u32,
    continues: u32,
    yields: u32,
}

struct Checker<'a> {
    units: &'a [Unit],
    unit: usize,
    resolver: &'a dyn Resolver,
    report: &'a mut Report,
    types: Types<'a>,
    /// Each function's number and declaration, by its file and name.
    functions: HashMap<(usize, &'a str), (usize, &'a Function)>,
    /// Whether some function can end the run, so that any call of one may.
    functions_end_runs: bool,
    modules: HashMap<EcoString, Option<Result<Arc<Manifest>, Fault>>>,
    /// The names of the top level's variables, once it has been checked.
    top_level: HashSet<EcoString>,
    summary: Summary,
    shows_progress: bool,
    /// Whether a person has been asked to approve something by now.
    approved: bool,
    /// Whether the limit on nested blocks has been reported.
    too_deep: bool,
    /// What an editor wants to know, if one is asking.
    probe: Option<&'a mut Probe>,

    scope: Scope,
    at: Position,
    exits: Exits,
    uses: Vec<Use<Used>>,
    attention: Attention<'a>,
    /// In a transaction, the latest call if it is a write with no `undo`.
    bare_write: Option<Span>,
}

/// Checks a script, which is the first unit, and what it imports.
pub fn check(
    units: &[Unit],
    resolver: &dyn Resolver,
    report: &mut Report,
    probe: Option<&mut Probe>,
) -> (Analysis, Summary) {
    let declared: Vec<(usize, &Function)> = units
        .iter()
        .enumerate()
        .flat_map(|(index, unit)| unit.script.functions.iter().map(move |f| (index, f)))
        .collect();
    let numbered = declared.iter().enumerate().rev();
    let mut checker = Checker {
        units,
        unit: 0,
        resolver,
        report,
        types: Types::new(units, Some(resolver)),
        functions: numbered.map(|(number, &(unit, f))| ((unit, f.name.text.as_str()), (number, f))).collect(),
        functions_end_runs: declared.iter().any(|(_, function)| ends_run(&function.body)),
        modules: HashMap::default(),
        top_level: HashSet::default(),
        summary: Summary::default(),
        shows_progress: false,
        approved: false,
        too_deep: false,
        probe,
        scope: Scope::new(),
        at: Position::default(),
        exits: Exits::default(),
        uses: Vec::new(),
        attention: Attention::default(),
        bare_write: None,
    };
    let script = &units[0].script;
    script.header.iter().for_each(|header| checker.header(header));
    checker.block(&script.body);
    let handlers = script.handlers.iter().enumerate().map(|(index, handler)| checker.handler(index, handler)).collect();
    if !declared.is_empty() {
        let assigned = checker.scope.variables.iter().filter(|variable| variable.written.is_some());
        let params = script.header.iter().flat_map(|header| &header.params).map(|param| param.var.name.clone());
        checker.top_level = assigned.map(|variable| variable.name.clone()).chain(params).collect();
    }
    let (main, uses) = checker.finish_function();
    let each = |(number, (unit, function))| checker.function(number, unit, function);
    let (functions, uses_of_functions) = declared.into_iter().enumerate().map(each).unzip();
    (0..units.len()).for_each(|unit| checker.declarations(unit));
    let inputs = checker.sum_up(usage::total(uses, uses_of_functions));
    (Analysis { main, functions, handlers, inputs, shows_progress: checker.shows_progress }, checker.summary)
}

/// Whether a block holds a `report` or a `complete`.
fn ends_run(block: &[ast::Stmt]) -> bool {
    let mut found = false;
    ast::walk(block, &mut |stmt| {
        found |= match &stmt.kind {
            StmtKind::ParallelEach(parallel) => ends_run(&parallel.body.body),
            kind => matches!(kind, StmtKind::Report(_) | StmtKind::Complete),
        }
    });
    found
}

impl<'a> Checker<'a> {
    fn source(&self) -> &'a Source {
        &self.units[self.unit].source
    }

    fn line(&self, span: Span) -> u32 {
        span.line(self.source())
    }

    fn add(&mut self, diagnostic: Diagnostic, span: Span) {
        self.report.add(diagnostic.at(span.place(self.source())));
    }

    fn error(&mut self, code: &str, span: Span, message: impl Into<String>, hint: impl Into<EcoString>) {
        self.add(Diagnostic::error(code, message).hint(hint), span);
    }

    fn warn(&mut self, code: &str, span: Span, message: impl Into<String>, hint: impl Into<EcoString>) {
        self.add(Diagnostic::warning(code, message).hint(hint), span);
    }

    /// Reports something that is certain to fail when it runs. In a `try` that may be the point, so it only warns.
    fn will_fail(&mut self, error: impl Into<Diagnostic>, span: Span) {
        let severity = if self.at.in_try { Severity::Warning } else { Severity::Error };
        self.add(Diagnostic { severity, ..error.into() }, span);
    }

    /// Notes that a run may do something here.
    fn note(&mut self, what: Used, span: Span) {
        if !self.scope.flow.dead {
            let (place, least) = (span.place(self.source()), u64::from(!self.at.doubtful));
            self.uses.push(Use { what, place, least, most: Some(1) });
        }
    }

    /// Checks something in a changed position. After a statement in it that may leave, nothing is certain.
    fn inside<T>(&mut self, change: impl FnOnce(&mut Position), check: impl FnOnce(&mut Self) -> T) -> T {
        let (outer, exits) = (self.at, self.exits);
        change(&mut self.at);
        let checked = check(self);
        self.at = Position { doubtful: outer.doubtful || self.exits != exits, ..outer };
        checked
    }

    /// Checks something that only some runs reach.
    fn conditionally<T>(&mut self, check: impl FnOnce(&mut Self) -> T) -> T {
        self.inside(|at| (at.doubtful, at.conditions) = (true, at.conditions + 1), |this| this.arm(check))
    }

    fn function(&mut self, number: usize, unit: usize, function: &'a Function) -> (Layout, Vec<Use<Used>>) {
        (self.unit, self.at) = (unit, Position { function: Some(number), ..Position::default() });
        self.parameters(&function.params, true);
        let declare = |param: &ast::Parameter| {
            let slot = self.scope.declare(param.var.name.clone(), Known::of(Ty::Any, None));
            self.defined(slot, param.var.span);
            slot
        };
        let slots: Vec<Slot> = function.params.iter().map(declare).collect();
        self.block(&function.body);
        for slot in slots {
            self.lost_change(slot, "the caller's value", "`return` it, and assign what the call gives");
        }
        self.finish_function()
    }

    fn finish_function(&mut self) -> (Layout, Vec<Use<Used>>) {
        self.unchecked_results();
        let scope = std::mem::replace(&mut self.scope, Scope::new());
        (Layout { slots: scope.variables.len() as u32, presets: scope.presets }, std::mem::take(&mut self.uses))
    }

    /// Puts the uses in the summary, and gives the `takeIn` calls that every run reaches.
    fn sum_up(&mut self, uses: Vec<Use<Used>>) -> Vec<(&'static Builtin, Place)> {
        let (mut inputs, mut passes, limit) = (Vec::new(), 0u64, self.resolver.limits().loop_iterations);
        for Use { what, place, least, most } in uses {
            match what {
                Used::Call(what) => self.summary.calls.push(Use { what, place, least, most }),
                Used::Judgement => self.summary.judgements.push(Use { what: (), place, least, most }),
                Used::Path(what) => self.summary.files.push(Use { what, place, least, most }),
                Used::Input(function) if least > 0 => inputs.push((function, place)),
                Used::Loop if passes <= limit => {
                    passes = passes.saturating_add(least);
                    if passes > limit {
                        let needed = format!("at least {passes} loop iterations");
                        self.report.add(Limits::exceeded("loop_iterations", needed, limit).at(place));
                    }
                }
                _ => {}
            }
        }
        inputs
    }
}
