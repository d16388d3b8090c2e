//! The last use of a value before an assignment replaces it. There it can be moved, so that growing it needs no copy.
//!
//! This holds only outside `try`, `within` and `transaction`: an error then ends the function, and nothing can see
//! that the value has gone.

use promptscript_core::{Value, plain_column};

use super::Compiler;
use crate::bytecode::FIRST_VARIABLE;
use crate::syntax::Span;
use crate::syntax::ast::{Assign, Callee, Expr, ExprKind, Operator, Slot, Step, Stmt, StmtKind, Var};

/// How many mentions of a variable in one statement are compared, and how many statements are searched.
const REACH: usize = 16;

/// A variable, or a part of one.
#[derive(Clone, Copy)]
struct Place<'e> {
    var: &'e Var,
    steps: &'e [Step],
}

impl<'e> Place<'e> {
    fn of(expr: &'e Expr) -> Option<Self> {
        match &expr.kind {
            ExprKind::Path(base, steps) => Some(Self { var: base.as_var()?, steps }),
            _ => Some(Self { var: expr.as_var()?, steps: &[] }),
        }
    }

    fn slot(self) -> Slot {
        self.var.slot.get()
    }

    fn keys_mention(self, slot: Slot) -> bool {
        self.steps.iter().any(|step| mentions(&step.key, slot))
    }

    /// Whether it is the same place for as long as no variable in its keys is assigned.
    fn is_steady(self) -> bool {
        let varies = |part: &Expr| match &part.kind {
            ExprKind::Call(_) => true,
            ExprKind::Var(var) => var.slot.get() < FIRST_VARIABLE || var.slot.get() == self.slot(),
            _ => false,
        };
        self.slot() >= FIRST_VARIABLE && !self.steps.iter().any(|step| step.key.any(varies))
    }

    /// Whether two places in one variable are certain to share nothing.
    fn is_apart_from(self, other: Self) -> bool {
        let mut names = self.steps.iter().zip(other.steps).filter_map(|(a, b)| name(a).zip(name(b)));
        names.any(|(a, b)| !plain_column(a).eq(plain_column(b)))
    }
}

fn name(step: &Step) -> Option<&str> {
    step.key.as_literal().and_then(Value::as_str)
}

fn mentions(expr: &Expr, slot: Slot) -> bool {
    expr.any(|part| part.as_var().is_some_and(|var| var.slot.get() == slot))
}

/// What an expression gives unless that is absent.
fn first_choice(expr: &Expr) -> &Expr {
    match &expr.kind {
        ExprKind::Chain(first, rest) if rest[0].0 == Operator::Otherwise => first,
        _ => expr,
    }
}

/// Finds the places whose values an expression would grow, if they were its own.
fn grown<'e>(expr: &'e Expr, found: &mut Vec<Place<'e>>) {
    let is_list = |expr: &Expr| matches!(expr.kind, ExprKind::List(_));
    let operands = match (&expr.kind, expr.args_of("append")) {
        (_, Some(args)) => &args[..1],
        (ExprKind::Call(call), _) if matches!(call.callee.get(), Some(Callee::Function(_))) => &call.args[..],
        // A sum that starts with its own variable is quick as it is, unless it is one of lists.
        (ExprKind::Chain(first, rest), _)
            if rest.iter().all(|(op, _)| *op == Operator::Add)
                && (first.as_var().is_none() || rest.iter().any(|(_, operand)| is_list(operand))) =>
        {
            std::slice::from_ref(&**first)
        }
        (ExprKind::Object(entries), _) => return entries.iter().for_each(|(_, value)| grown(value, found)),
        _ => return,
    };
    for operand in operands.iter().map(first_choice) {
        match Place::of(operand) {
            Some(place) => found.push(place),
            None => grown(operand, found),
        }
    }
}

impl Compiler<'_, '_> {
    fn starts_with(&self, place: Place, start: Place) -> bool {
        let source = &self.function.source;
        let same = |(a, b): (&Step, &Step)| a.span.text(source) == b.span.text(source);
        place.slot() == start.slot()
            && place.steps.len() >= start.steps.len()
            && place.steps.iter().zip(start.steps).all(same)
    }

    /// The mentions, in the first of some statements, that can be moved from.
    pub(super) fn last_uses(&self, statements: &[Stmt]) -> Vec<Span> {
        match &statements[0].kind {
            StmtKind::Assign(assign) if self.guards == 0 && assign.op.is_none() => {
                let lent = self.lent(assign, &statements[1..]);
                self.replaced(assign).into_iter().chain(lent).map(|place| place.var.span).collect()
            }
            _ => Vec::new(),
        }
    }

    /// What an assignment grows out of its own target, as in `$a.b = ($a.b ?? []) + [$x]`.
    fn replaced<'e>(&self, assign: &'e Assign) -> Vec<Place<'e>> {
        let (target, mut found) = (Place { var: &assign.target, steps: &assign.steps }, Vec::new());
        grown(&assign.value, &mut found);
        // A part is taken out of the target only when that is built anew, as the target may be shared and large.
        let rebuilds = matches!(assign.value.kind, ExprKind::Object(_));
        let is_replaced = |rest: &[Step]| rest.iter().all(|step| rebuilds && name(step).is_some());
        found.retain(|place| self.starts_with(*place, target) && is_replaced(&place.steps[target.steps.len()..]));
        if found.is_empty() || !target.is_steady() {
            return Vec::new();
        }
        let mut uses: Vec<Place> = Vec::new();
        assign.value.walk(&mut |part| {
            // A path is visited right before its own variable.
            let is_new = |place: &Place| uses.last().is_none_or(|last| last.var.span != place.var.span);
            uses.extend(Place::of(part).filter(|place| place.slot() == target.slot()).filter(is_new));
        });
        let is_alone = |place: &Place| uses.iter().all(|it| it.var.span == place.var.span || place.is_apart_from(*it));
        found.retain(|place| uses.len() <= REACH && is_alone(place));
        found
    }

    /// The part that `$x = $a.b` reads, if assignments that do not look at `$a` lead to `$a.b = …`.
    fn lent<'e>(&self, assign: &'e Assign, later: &[Stmt]) -> Option<Place<'e>> {
        let place = Place::of(first_choice(&assign.value)).filter(|place| place.is_steady())?;
        let disturbs = |assign: &Assign| {
            let target = Place { var: &assign.target, steps: &assign.steps };
            target.slot() == place.slot() || place.keys_mention(target.slot()) || target.keys_mention(place.slot())
        };
        let defaults = if let ExprKind::Chain(_, defaults) = &assign.value.kind { &defaults[..] } else { &[] };
        if disturbs(assign) || defaults.iter().any(|(_, default)| mentions(default, place.slot())) {
            return None;
        }
        for stmt in later.iter().take(REACH) {
            let StmtKind::Assign(next) = &stmt.kind else { return None };
            let target = Place { var: &next.target, steps: &next.steps };
            if mentions(&next.value, place.slot()) {
                return None;
            } else if disturbs(next) {
                let same = self.starts_with(place, target) && self.starts_with(target, place);
                return (same && next.op.is_none() && !place.steps.is_empty()).then_some(place);
            }
        }
        None
    }

    /// Whether an expression is a variable that can be moved from. It says so once.
    pub(super) fn moves(&mut self, expr: &Expr) -> bool {
        let at = expr.as_var().and_then(|var| self.movable.iter().position(|span| *span == var.span));
        at.map(|at| self.movable.swap_remove(at)).is_some()
    }
}
