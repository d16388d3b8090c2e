//! The variables of one function: their slots, and the errors in reading and assigning them.

use ecow::EcoString;
use foldhash::HashMap;
use promptscript_core::Type;

use super::Checker;
use super::flow::{Assigned, Flow, Known};
use super::ty::Ty;
use crate::bytecode::{ERROR, FIRST_VARIABLE, LAST_OUTPUT, Preset};
use crate::syntax::Span;
use crate::syntax::ast::{self, Closure, Slot, Stmt, Var};

/// The variables that every script has, and what each holds.
pub const BUILT_IN: [(&str, &str); 6] = [
    ("prompt", "The request that started the run."),
    ("conversation", "The earlier messages of the conversation."),
    ("file", "The first supplied file, or null."),
    ("files", "Every supplied file."),
    ("lastoutput", "The result of the latest call."),
    ("error", "The message of the latest failure, or null."),
];

/// What has been seen of a variable, on any path.
#[derive(Default)]
pub struct Variable {
    pub name: EcoString,
    /// Where it was declared or first assigned.
    pub defined: Option<Span>,
    /// Where it was last assigned.
    pub written: Option<Span>,
    /// How many mentions there were when it was last read, other than to work out its own next value.
    pub read: Option<usize>,
    /// The latest assignment to it, if nothing may have read what that left.
    pub changed: Option<Span>,
    /// How many loops are around it, where it is declared by one or by a function.
    loops: usize,
    /// Whether it has been warned of, or tested for null.
    excused: bool,
}

#[derive(Default)]
pub struct Scope {
    pub names: HashMap<EcoString, Slot>,
    pub variables: Vec<Variable>,
    pub flow: Flow,
    pub presets: Vec<(Slot, Preset)>,
    /// The slot of every mention, in order, from which a closure learns what it needs.
    pub mentions: Vec<Slot>,
    /// How many mentions there were at the start of each loop around the checker.
    pub loops: Vec<usize>,
    /// The slots from outside the innermost block with its own variables, which it may not assign.
    frozen: Option<Frozen>,
    /// The names of loop variables whose loops have ended.
    retired: HashMap<EcoString, Span>,
}

struct Frozen {
    /// Slots from here on were made inside the block.
    from: Slot,
    /// Older slots that had no value when the block first assigned them.
    adopted: foldhash::HashSet<Slot>,
    hint: &'static str,
}

impl Scope {
    pub fn new() -> Self {
        let mut scope = Self::default();
        for name in ["lastoutput", "error"] {
            scope.declare(name.into(), Known::of(Ty::Any, None));
        }
        scope
    }

    pub fn declare(&mut self, name: EcoString, known: Known) -> Slot {
        let slot = self.flow.declare(known);
        self.variables.push(Variable { name: name.clone(), ..Variable::default() });
        self.names.insert(name, slot);
        slot
    }

    /// The slot of a name, which is made on its first mention.
    pub fn slot(&mut self, name: &EcoString) -> Slot {
        if let Some(slot) = self.names.get(name) {
            return *slot;
        }
        let (preset, ty) = match name.as_str() {
            "prompt" => (Preset::Prompt, Ty::Of(Type::Text)),
            "conversation" => (Preset::Conversation, Ty::Any),
            "file" => (Preset::File, Ty::Of(Type::File)),
            "files" => (Preset::Files, Ty::list(Ty::Of(Type::File))),
            _ => return self.declare(name.clone(), Known::default()),
        };
        let slot = self.declare(name.clone(), Known::of(ty, None));
        self.presets.push((slot, preset));
        slot
    }

    fn mention(&mut self, var: &Var) -> Slot {
        let slot = self.slot(&var.name);
        var.slot.set(slot);
        self.mentions.push(slot);
        slot
    }

    fn note_read(&mut self, slot: Slot) {
        let variable = &mut self.variables[slot as usize];
        (variable.read, variable.changed) = (Some(self.mentions.len()), None);
    }

    /// Notes an assignment, given when its variable was last read before it. A loop may come back to that read.
    pub fn note_change(&mut self, slot: Slot, read: Option<usize>, span: Span) {
        let variable = &mut self.variables[slot as usize];
        let comes_round = self.loops.get(variable.loops).is_some_and(|start| read > Some(*start));
        (variable.read, variable.changed) = (read, (!comes_round).then_some(span));
    }

    /// Assumes the best of a variable in a statement that could not be read.
    pub fn excuse(&mut self, var: &Var) {
        let slot = self.mention(var);
        self.note_read(slot);
        self.flow.assign(slot, Known::of(Ty::Any, None));
    }

    /// Forgets the types of what a loop's body assigns, since a later pass sees what an earlier one left.
    /// An unreadable statement at `typed` is still being written in an editor, and assigns nothing yet.
    pub fn widen(&mut self, body: &[Stmt], conditions: u32, typed: Option<usize>) {
        self.flow.assume(LAST_OUTPUT, Known::of(Ty::Any, None));
        ast::walk(body, &mut |stmt| {
            if matches!(stmt.kind, ast::StmtKind::Unreadable(_)) && typed.is_some_and(|at| stmt.span.touches(at)) {
                return;
            }
            for var in stmt.assigned() {
                let slot = self.slot(&var.name);
                let before = self.flow.get(slot).assigned;
                let assigned = if before == Assigned::No { Assigned::Later(conditions) } else { before };
                self.flow.assume(slot, Known { assigned, ..Known::default() });
            }
        });
    }

    /// Notes in a closure which slots were mentioned since `from`.
    pub fn enclose(&self, closure: &Closure, from: usize) {
        let mut slots: Vec<Slot> = self.mentions[from..].iter().copied().chain([LAST_OUTPUT, ERROR]).collect();
        slots.sort_unstable();
        slots.dedup();
        let _ = closure.slots.set(slots);
    }
}

impl Checker<'_> {
    /// Checks a read. A `tolerant` one is a test for null, which is a fair thing to do to a variable in doubt.
    pub(super) fn read(&mut self, var: &Var, tolerant: bool) -> Ty {
        let slot = self.scope.mention(var);
        self.probe_variable(slot, var.span);
        let Known { assigned, ty, .. } = self.scope.flow.get(slot).clone();
        self.scope.note_read(slot);
        self.attend(slot);
        let variable = &mut self.scope.variables[slot as usize];
        let first_pass = assigned == Assigned::Later(self.at.conditions) && variable.written.is_none() && !tolerant;
        if assigned == Assigned::No || first_pass {
            self.unknown_variable(var, slot);
            return Ty::Any;
        }
        let excused = variable.excused || tolerant;
        variable.excused = excused || assigned != Assigned::Yes;
        if assigned != Assigned::Yes && !excused {
            let message = format!("`${}` is not assigned on every path to here, so it may be null", var.name);
            let hint = format!("give it a value at the start, as in `${} = null;`", var.name);
            self.warn("maybe-unassigned", var.span, message, hint);
        }
        // A script that tests a variable for null guards its uses, even if it is always null for now.
        if excused && ty == Ty::Null { Ty::Any } else { ty }
    }

    fn unknown_variable(&mut self, var: &Var, slot: Slot) {
        let (name, scope) = (&var.name, &self.scope);
        let hint = if let Some(span) = scope.variables[slot as usize].written {
            format!("the assignment on line {} does not reach here: it is on another path or branch", self.line(span))
        } else if let Some(span) = scope.retired.get(name) {
            format!("it belongs to the loop on line {}; copy it to another variable to keep it", self.line(*span))
        } else if self.at.function.is_some() && self.top_level.contains(name) {
            "a function sees only its own variables, so pass this one as a parameter".into()
        } else {
            let has_value = |(_, slot): &(&EcoString, &Slot)| scope.flow.get(**slot).assigned != Assigned::No;
            let mut known: Vec<&str> = Vec::new();
            if !self.report.is_full() {
                known.extend(
                    scope
                        .names
                        .iter()
                        .filter(has_value)
                        .map(|(name, _)| name.as_str())
                        .chain(BUILT_IN.map(|(name, _)| name)),
                );
                known.retain(|known| *known != name.as_str());
                known.sort_unstable();
            }
            let close = self.report.suggest("$", name, known).filter(|_| name.chars().count() > 1);
            close.unwrap_or_else(|| format!("assign it first, as in `${name} = …;`"))
        };
        self.error("unknown-variable", var.span, format!("`${name}` has no value here"), hint);
    }

    pub(super) fn write(&mut self, var: &Var, known: Known) {
        let slot = self.scope.mention(var);
        let unassigned = matches!(self.scope.flow.get(slot).assigned, Assigned::No | Assigned::Later(_));
        if let Some(frozen) = &mut self.scope.frozen
            && slot >= FIRST_VARIABLE
            && (slot < frozen.from || self.scope.presets.iter().any(|(preset, _)| *preset == slot))
        {
            if unassigned {
                frozen.adopted.insert(slot);
            } else if !frozen.adopted.contains(&slot) {
                let hint = frozen.hint;
                self.error(
                    "shared-variable",
                    var.span,
                    format!("`${}` is from outside this block, so it is read-only", var.name),
                    hint,
                );
            }
        }
        self.scope.variables[slot as usize].written = Some(var.span);
        self.scope.flow.assign(slot, known);
        self.defined(slot, var.span);
    }

    /// Warns if a copy that is about to end was changed in vain.
    pub(super) fn lost_change(&mut self, slot: Slot, original: &str, hint: &str) {
        let variable = &self.scope.variables[slot as usize];
        if let Some(span) = variable.changed {
            let message =
                format!("`${}` is a copy, so this does not change {original}, and nothing reads it", variable.name);
            self.warn("unused-value", span, message, hint);
        }
    }

    /// Checks a loop, in which some names stand for variables of its own.
    pub(super) fn shadowed(&mut self, vars: &[(&Var, Ty)], check: impl FnOnce(&mut Self)) {
        let mut hidden = Vec::new();
        for (var, ty) in vars {
            hidden.push((var, self.scope.names.get(&var.name).copied()));
            self.scope.declare(var.name.clone(), Known::of(ty.clone(), None));
            let slot = self.scope.mention(var);
            self.scope.variables[slot as usize].loops = self.scope.loops.len() + 1;
            self.defined(slot, var.span);
        }
        check(self);
        for (var, slot) in hidden.into_iter().rev() {
            let hint = "assign to the list: `foreach $i, $row in $rows { $rows[$i].total = …; }`, or build a new one";
            self.lost_change(var.slot.get(), "what the loop goes over", hint);
            self.scope.names.remove(&var.name);
            self.scope.names.extend(slot.map(|slot| (var.name.clone(), slot)));
            self.scope.retired.insert(var.name.clone(), var.span);
        }
    }

    /// Checks a closure that may not assign outer variables, and whose own are gone afterwards.
    pub(super) fn isolated(&mut self, closure: &Closure, hint: &'static str, check: impl FnOnce(&mut Self)) {
        let (mark, mentions) = (self.scope.flow.mark(), self.scope.mentions.len());
        let frozen = Frozen { from: self.scope.variables.len() as Slot, adopted: Default::default(), hint };
        let outer = self.scope.frozen.replace(frozen);
        check(self);
        self.scope.frozen = outer;
        self.scope.enclose(closure, mentions);
        self.scope.flow.forget(mark);
    }
}
