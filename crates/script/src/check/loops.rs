//! Loops, and parallel loops and blocks.

use std::collections::BTreeMap;

use promptscript_core::{Diagnostic, Value};

use super::flow::Known;
use super::ty::{Shape, Ty};
use super::usage::{Times, Used};
use super::{Checker, Enclosure, Exits};
use crate::bytecode::FIRST_VARIABLE;
use crate::ops;
use crate::syntax::Span;
use crate::syntax::ast::{self, Closure, Each, Expr, ExprKind, ParallelEach, Slot, Stmt, Var};

impl<'a> Checker<'a> {
    /// Checks one pass of a loop, and multiplies what it uses. Says whether a statement in it may end the loop.
    fn passes(&mut self, mut times: Times, span: Span, parallel: bool, check: impl FnOnce(&mut Self)) -> bool {
        let (before, uses) = (self.exits, self.uses.len());
        self.note(Used::Loop, span);
        let mut ends_early = false;
        self.inside(
            |at| {
                (at.in_loop, at.conditions) = (!parallel, at.conditions + 1);
                at.enclosure = if parallel { Enclosure::ParallelLoop } else { at.enclosure };
            },
            |this| {
                this.scope.loops.push(this.scope.mentions.len());
                this.arm(check);
                this.scope.loops.pop();
                let Exits { returns, breaks, yields, .. } = this.exits;
                ends_early =
                    returns != before.returns || breaks != before.breaks || (yields != before.yields && !parallel);
                this.exits = Exits { returns, yields: if parallel { before.yields } else { yields }, ..before };
            },
        );
        if ends_early {
            times.least = times.least.min(1);
        }
        times.multiply(&mut self.uses[uses..]);
        ends_early
    }

    /// Checks an ordinary loop, and works out what is known after it.
    fn looped(&mut self, times: Times, span: Span, body: &'a [Stmt], check: impl FnOnce(&mut Self)) -> bool {
        let (mark, before) = (self.scope.flow.mark(), self.exits);
        self.scope.widen(body, self.at.conditions + 1, self.probe.as_ref().map(|probe| probe.offset));
        let mut jumps = false;
        let ends_early = self.passes(times, span, false, |this| {
            check(this);
            jumps = (this.exits.breaks, this.exits.continues) != (before.breaks, before.continues);
        });
        if times.least == 0 || jumps {
            self.scope.flow.rewind(mark);
            self.scope.flow.blur(mark);
        }
        ends_early
    }

    pub(super) fn while_loop(&mut self, condition: &'a Expr, body: &'a [Stmt], span: Span) {
        let can_leave = self.looped(Times::UNKNOWN, condition.span, body, |this| {
            this.condition(condition);
            this.nested(body, span);
            condition.walk(&mut |part| part.as_var().into_iter().for_each(|var| this.attend(var.slot.get())));
        });
        match ops::constant(condition).map(|value| ops::truthy(&value)) {
            Some(true) if !self.resolver.limits().allow_unbounded_loops => {
                let hint = "test something that the loop changes, or bound it: `repeat 100 { … break; }`";
                self.error("unbounded-loop", condition.span, "this `while` condition is always true", hint);
            }
            Some(true) if !can_leave => {
                let hint = "add a `break`, `return`, `report` or `complete` that ends it";
                self.error("unbounded-loop", condition.span, "nothing ends this `while` loop", hint);
            }
            None if !can_leave && !may_change(condition, body) => {
                let hint = "change a variable of the condition in the loop, as in `$counter++;`";
                self.warn("unbounded-loop", condition.span, "nothing in the loop changes its condition", hint);
            }
            _ => {}
        }
    }

    pub(super) fn repeat(&mut self, count: &'a Expr, body: &'a [Stmt]) {
        let times = self.count(count, "repeat", 0).map_or(Times::UNKNOWN, Times::exactly);
        self.looped(times, count.span, body, |this| this.nested(body, count.span));
    }

    /// Checks what a loop goes over. Gives its variables with their types, and how many passes it makes.
    fn each(&mut self, each: &'a Each) -> (Vec<(&'a Var, Ty)>, Times) {
        let items = self.expr(&each.items);
        if !items.may_be(&[Shape::List, Shape::Object]) {
            let hint = match items.shape() {
                Shape::Text => "split(…) makes a list of a text",
                Shape::Number => "to count, write `foreach $i in range(…)`",
                Shape::File => "`$files` is the list of all the supplied files",
                _ => "start it as an empty list: `[]`",
            };
            let message = format!("`foreach` needs a list, but this is {}", items.described());
            let error = Diagnostic::error(ops::MISMATCH, message).hint(hint);
            self.will_fail(self.traced(error, &items, &each.items), each.items.span);
        }
        let (key, item) = match items.payload() {
            Ty::List(item) => (Ty::NUMBER, Ty::clone(item)),
            _ => (Ty::Any, Ty::Any),
        };
        let vars: Vec<_> = each.key.iter().map(|var| (var, key.clone())).chain([(&each.item, item)]).collect();
        self.distinct("a loop variable", vars.iter().map(|(var, _)| (&var.name, var.span)));
        (vars, length(&each.items).map_or(Times::UNKNOWN, Times::exactly))
    }

    pub(super) fn foreach(&mut self, each: &'a Each, body: &'a [Stmt]) {
        let ((vars, times), span) = (self.each(each), each.items.span);
        self.shadowed(&vars, |this| _ = this.looped(times, span, body, |this| this.nested(body, span)));
    }

    pub(super) fn parallel_each(&mut self, parallel: &'a ParallelEach) {
        let ((vars, times), span) = (self.each(&parallel.each), parallel.each.items.span);
        parallel.limit.iter().for_each(|limit| _ = self.count(limit, "limit", 1));
        let hint = "branches run at once, so `yield` a value from each and collect them with `as $results`";
        self.isolated(&parallel.body, hint, |this| {
            this.shadowed(&vars, |this| {
                _ = this.passes(times, span, true, |this| this.nested(&parallel.body.body, span))
            });
        });
        parallel.results.iter().for_each(|results| self.write(results, Known::of(Ty::list(Ty::Any), None)));
    }

    /// Checks a `parallel` block. A variable that one branch assigns is no other branch's to touch.
    pub(super) fn parallel(&mut self, branches: &'a [Closure], span: Span) {
        let (mut owners, mut assigned) = (BTreeMap::<Slot, (usize, Span)>::new(), Vec::new());
        let (mut dead, exits) = (self.scope.flow.dead, self.exits);
        let uses = self.uses.len();
        for (index, branch) in branches.iter().enumerate() {
            let (mark, mentions) = (self.scope.flow.mark(), self.scope.mentions.len());
            self.inside(
                |at| (at.enclosure, at.in_loop) = (Enclosure::ParallelBlock, false),
                |this| this.arm(|this| this.nested(&branch.body, span)),
            );
            self.scope.enclose(branch, mentions);
            let mut path = self.scope.flow.rewind(mark);
            path.changes.retain(|slot, _| {
                *slot >= FIRST_VARIABLE && branch.slots.get().is_some_and(|all| all.binary_search(slot).is_ok())
            });
            for slot in path.changes.keys() {
                owners.entry(*slot).or_insert((index, self.scope.variables[*slot as usize].written.unwrap_or(span)));
            }
            let _ = branch.assigns.set(path.changes.keys().copied().collect());
            dead |= path.dead;
            assigned.extend(path.changes);
        }
        for (index, branch) in branches.iter().enumerate() {
            for slot in branch.slots.get().into_iter().flatten() {
                let Some(&(_, written)) = owners.get(slot).filter(|(owner, _)| *owner != index) else { continue };
                let name = &self.scope.variables[*slot as usize].name;
                let message =
                    format!("this uses `${name}`, which another branch assigns on line {}", self.line(written));
                let hint = "branches run at once: use two variables, or put both statements in one `{ … }`";
                self.error("shared-variable", branch.body.first().map_or(span, |stmt| stmt.span), message, hint);
            }
        }
        if self.exits != exits {
            // A later branch may end the run while an earlier one is still on its way.
            Times { least: 0, most: Some(1) }.multiply(&mut self.uses[uses..]);
        }
        assigned.into_iter().for_each(|(slot, known)| self.scope.flow.assume(slot, known));
        self.scope.flow.dead = dead;
    }
}

/// How many items something has, if that can be read from the script.
fn length(items: &Expr) -> Option<u64> {
    let bound = |expr: &Expr| ops::constant(expr).as_ref().and_then(Value::as_i64);
    match (&items.kind, items.args_of("range")) {
        (ExprKind::List(items), _) => Some(items.len() as u64),
        (_, Some([to])) => Some(bound(to)?.max(0) as u64),
        (_, Some([from, to])) => Some(bound(to)?.saturating_sub(bound(from)?).max(0) as u64),
        _ => None,
    }
}

/// Whether a loop's condition could come out otherwise after its body has run.
fn may_change(condition: &Expr, body: &[Stmt]) -> bool {
    let (mut assigned, mut unreadable) = (foldhash::HashSet::default(), false);
    ast::walk(body, &mut |stmt| {
        assigned.extend(stmt.assigned().iter().map(|var| &var.name));
        unreadable |= matches!(stmt.kind, ast::StmtKind::Unreadable(_));
    });
    unreadable
        || condition.any(|part| match &part.kind {
            ExprKind::Var(var) => var.slot.get() < FIRST_VARIABLE || assigned.contains(&var.name),
            ExprKind::Call(_) | ExprKind::Unreadable => true,
            _ => part.operator().is_some_and(|op| op.judges()),
        })
}
