//! `$text = $piece + $text` and `$text = slice($text, $n)`, in time that goes by the piece and not by the text.
//!
//! A text cannot change at its start. So a variable that is changed this way gets a second register, where the pieces,
//! or the count of the dropped characters, wait until something needs the whole variable.

use std::collections::{BTreeMap, BTreeSet};

use promptscript_core::Value;

use super::Compiler;
use crate::bytecode::{Arg, Args, FIRST_VARIABLE, Look, Op, Operand, Reg};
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

/// Whether an assignment is `$x = slice($x, …)` with no end.
pub fn drops(assign: &Assign) -> bool {
    let is_target = |expr: &Expr| expr.as_var().is_some_and(|var| var.slot.get() == assign.target.slot.get());
    assign.op.is_none()
        && assign.steps.is_empty()
        && matches!(assign.value.args_of("slice"), Some([x, _]) if is_target(x))
}

impl Compiler<'_, '_> {
    /// Gives a second register to each variable of a function that needs one. It must come before any temporary.
    ///
    /// Those in `unseen` are read or written with no mention, so pieces cannot wait for one. Nor can a loop's own.
    pub(super) fn reserve_fronts<'b>(&mut self, blocks: impl IntoIterator<Item = &'b [Stmt]>, unseen: &[Slot]) {
        let (mut wanted, mut unfit) = (BTreeSet::new(), BTreeSet::from_iter(unseen.iter().copied()));
        let mut note = |stmt: &Stmt| match &stmt.kind {
            StmtKind::Assign(assign) if operands(assign).is_some() || drops(assign) => {
                wanted.insert(assign.target.slot.get());
            }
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

    /// The register of a variable, once any change that waits has been made.
    pub(super) fn whole(&mut self, slot: Slot) -> Reg {
        let to = self.register(slot);
        if let Some(&front) = self.fronts.get(&slot) {
            self.emit(Op::JoinFront { to, front }, Span::default());
        }
        to
    }

    /// A variable that may not be whole, and its second register. A [`Self::peek`] must come before any use of it.
    pub(super) fn partial(&self, expr: &Expr) -> Option<(Arg, Reg)> {
        let slot = expr.as_var()?.slot.get();
        Some((Arg { operand: self.register(slot), span: expr.span }, *self.fronts.get(&slot)?))
    }

    pub(super) fn peek(&mut self, look: Look, to: Reg, args: &[Arg], front: Reg) {
        let span = args[0].span;
        let args = self.args(args.iter().copied().chain([Arg { operand: front, span }]).collect());
        self.emit(Op::Peek { look, to, args }, span);
    }

    /// An operand of which, if it is a text, only the start will be compared with `known`.
    pub(super) fn start_of(&mut self, expr: &Expr, known: Option<&str>) -> Operand {
        let Some(((text, front), known)) = self.partial(expr).zip(known) else { return self.operand(expr) };
        let [start, end] = [0, known.chars().count() + 1].map(|at| self.constant_arg(at, expr.span));
        let to = self.temporary();
        self.peek(Look::Slice, to, &[text, start, end], front);
        self.emit(Op::Load { to, from: text.operand }, expr.span);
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
        let operands = operands(assign)?;
        let mut args: Vec<Arg> = operands.iter().copied().map(arg).collect();
        self.check_sum(&operands, &args);
        args.push(Arg { operand: front, span });
        let args = self.args(args);
        self.emit(Op::Prepend { to, args }, span);
        self.emit(Op::Sum { to, args: Args { count: args.count - 1, ..args } }, span);
        Some(())
    }
}
