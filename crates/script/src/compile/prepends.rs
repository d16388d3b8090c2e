//! `$text = $piece + $text`, in time that goes by the piece and not by the text.
//!
//! A text has no room before its start. So a variable that is built this way gets a second register, where the
//! pieces wait until something else mentions the variable.

use std::collections::{BTreeMap, BTreeSet};

use promptscript_core::Value;

use super::Compiler;
use crate::bytecode::{Arg, Args, FIRST_VARIABLE, Op, Reg};
use crate::syntax::Span;
use crate::syntax::ast::{self, Assign, Expr, ExprKind, Operator, Slot, Stmt, StmtKind};

/// The operands of a sum that has its own target once, and not first.
fn operands(assign: &Assign) -> Option<Vec<&Expr>> {
    let ExprKind::Chain(first, rest) = &assign.value.kind else { return None };
    let is_target = |expr: &Expr| expr.as_var().is_some_and(|var| var.slot.get() == assign.target.slot.get());
    let is_sum = assign.op.is_none() && assign.steps.is_empty() && rest.iter().all(|(op, _)| *op == Operator::Add);
    let later = rest.iter().map(|(_, operand)| operand);
    (is_sum && !is_target(first) && later.clone().filter(|it| is_target(it)).count() == 1)
        .then(|| [&**first].into_iter().chain(later).collect())
}

impl Compiler<'_, '_> {
    /// Gives a second register to each variable of a function that needs one. It must come before any temporary.
    ///
    /// Those in `unseen` are read or written with no mention, so pieces cannot wait for one. Nor can a loop's own.
    pub(super) fn reserve_fronts<'b>(&mut self, blocks: impl IntoIterator<Item = &'b [Stmt]>, unseen: &[Slot]) {
        let (mut wanted, mut unfit) = (BTreeSet::new(), BTreeSet::from_iter(unseen.iter().copied()));
        let mut note = |stmt: &Stmt| match &stmt.kind {
            StmtKind::Assign(assign) if operands(assign).is_some() => _ = wanted.insert(assign.target.slot.get()),
            // A running total is better off with plain arithmetic.
            StmtKind::Assign(assign) if assign.value.as_literal().and_then(Value::as_f64).is_some() => {
                unfit.insert(assign.target.slot.get());
            }
            StmtKind::Foreach(each, _) => unfit.extend(each.key.iter().chain([&each.item]).map(|var| var.slot.get())),
            _ => {}
        };
        blocks.into_iter().for_each(|block| ast::walk(block, &mut note));
        let chosen = BTreeSet::difference(&wanted, &unfit).filter(|slot| **slot >= FIRST_VARIABLE);
        self.fronts = BTreeMap::from_iter(chosen.map(|slot| (*slot, self.temporary())));
        self.function.temporaries = self.free;
    }

    /// The register of a variable, once any pieces that wait have been joined to it.
    pub(super) fn whole(&mut self, slot: Slot) -> Reg {
        let to = self.register(slot);
        if let Some(&front) = self.fronts.get(&slot) {
            self.emit(Op::JoinFront { to, front }, Span::default());
        }
        to
    }

    /// Compiles an assignment, if it may put pieces before a text.
    pub(super) fn prepend(&mut self, assign: &Assign) -> Option<()> {
        let (slot, span) = (assign.target.slot.get(), assign.value.span);
        let (front, to) = (*self.fronts.get(&slot)?, self.register(slot));
        let arg = |expr: &Expr| match expr.as_var() {
            Some(var) if var.slot.get() == slot => Arg { operand: to, span: expr.span },
            _ => self.arg(expr),
        };
        let mut args: Vec<Arg> = operands(assign)?.into_iter().map(arg).collect();
        args.push(Arg { operand: front, span });
        let args = self.args(args);
        self.emit(Op::Prepend { to, args }, span);
        self.emit(Op::Sum { to, args: Args { count: args.count - 1, ..args } }, span);
        Some(())
    }
}
