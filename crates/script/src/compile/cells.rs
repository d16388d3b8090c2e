//! `+` and `==` on the cells of a table, which are texts even where they spell numbers.
//!
//! `"9" + 1` is "91", and a script that writes it so means it. One that writes `$row.count + 1` does not. So an
//! operand that was read out of a list or an object is checked first, unless a written text shows that joining is meant.

use promptscript_core::Value;

use super::Compiler;
use crate::bytecode::{Arg, Cells, Op, Operand};
use crate::spelling;
use crate::syntax::Span;
use crate::syntax::ast::{Expr, ExprKind, Operator, Step, Var};

/// Where a value was read from.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub enum Origin {
    #[default]
    Elsewhere,
    /// A position, which may be that of a character in a text.
    Item,
    Field,
}

impl Origin {
    pub fn of_step(step: &Step) -> Self {
        match step.key.as_literal().and_then(Value::as_str) {
            Some("length" | "name" | "stem" | "path") => Self::Elsewhere,
            Some(_) => Self::Field,
            None => Self::Item,
        }
    }

    /// What to check of two operands.
    pub fn with(self, other: Self) -> Cells {
        let (left, right) = (self > Self::Elsewhere, other > Self::Elsewhere);
        Cells { left, right, both: left && right && [self, other].contains(&Self::Field) }
    }
}

impl Compiler<'_, '_> {
    pub(super) fn origin(&self, expr: &Expr) -> Origin {
        match (&expr.kind, expr.args_of("trim").or(expr.args_of("replace"))) {
            (_, Some([text, ..])) => self.origin(text),
            (ExprKind::Var(var), _) => self.origin_of(var),
            (ExprKind::Path(_, steps), _) => steps.last().map(Origin::of_step).unwrap_or_default(),
            (ExprKind::Chain(first, rest), _) if rest[0].0 == Operator::Otherwise => {
                let default = rest[rest.len() - 1].1.as_literal().and_then(Value::as_str);
                if default.is_some_and(|text| spelling::number(text).is_none()) {
                    Origin::Elsewhere
                } else {
                    self.origin(first)
                }
            }
            _ => Origin::Elsewhere,
        }
    }

    pub(super) fn origin_of(&self, var: &Var) -> Origin {
        self.origins.get(&var.slot.get()).copied().unwrap_or_default()
    }

    /// Compiles the check for an operator that comes next, if it needs one.
    pub(super) fn check_cells(&mut self, op: Operator, [a, b]: [Operand; 2], cells: Cells, span: Span) {
        let is_plain = |operand| self.written(operand).is_some_and(|value| value.as_f64().is_none());
        let mixes = matches!(op, Operator::Add | Operator::Equal | Operator::NotEqual);
        if mixes && (cells.left || cells.right) && !is_plain(a) && !is_plain(b) {
            self.emit(Op::CheckCells { adds: op == Operator::Add, a, b, cells }, span);
        }
    }

    /// Compiles the checks for a sum, up to its first written text.
    pub(super) fn check_sum(&mut self, operands: &[&Expr], args: &[Arg]) {
        let leading = operands.iter().take_while(|it| !matches!(it.as_literal(), Some(Value::Text(_))));
        for (index, (operand, arg)) in leading.zip(args).enumerate().skip(1) {
            let left = if index == 1 { self.origin(operands[0]) } else { Origin::Elsewhere };
            let (cells, span) = (left.with(self.origin(operand)), args[0].span.to(arg.span));
            self.check_cells(Operator::Add, [args[0].operand, arg.operand], cells, span);
        }
    }
}
