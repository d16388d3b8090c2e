//! Statements, other than loops and calls of modules.

use promptscript_core::{Diagnostic, Limits};

use super::flow::{Known, Path};
use super::ty::Ty;
use super::{Checker, Enclosure};
use crate::bytecode::{ERROR, LAST_OUTPUT};
use crate::library::Gives;
use crate::syntax::Span;
use crate::syntax::ast::{Assign, Block, Callee, Expr, ExprKind, Operator, Stmt, StmtKind};

impl<'a> Checker<'a> {
    pub(super) fn block(&mut self, block: &'a [Stmt]) {
        let mut warned = self.scope.flow.dead;
        for stmt in block {
            if self.scope.flow.dead && !std::mem::replace(&mut warned, true) {
                let hint = "remove it, or move it above the statement that leaves the block";
                self.warn("unreachable-code", stmt.span, "this can never run", hint);
            }
            self.probe_scope(stmt.span);
            self.statement(stmt);
        }
    }

    /// Checks the block of the statement at `span`.
    pub(super) fn nested(&mut self, block: &'a [Stmt], span: Span) {
        let limit = self.resolver.limits().block_depth;
        if self.at.depth == limit && !std::mem::replace(&mut self.too_deep, true) {
            self.add(Limits::exceeded("block_depth", format!("blocks nested {} deep", limit + 1), limit).into(), span);
        }
        self.inside(|at| at.depth += 1, |this| this.block(block));
    }

    /// Checks a block that only some runs take, and goes back to before it.
    pub(super) fn path(&mut self, block: &'a [Stmt], span: Span) -> Path {
        let mark = self.scope.flow.mark();
        self.conditionally(|this| this.nested(block, span));
        self.scope.flow.rewind(mark)
    }

    fn statement(&mut self, stmt: &'a Stmt) {
        let span = stmt.span;
        match &stmt.kind {
            StmtKind::Assign(assign) => self.assign(assign, span),
            StmtKind::Call(call) => self.call_statement(call),
            StmtKind::Give(give) => self.give(give, span),
            StmtKind::If { arms, otherwise } => self.conditional(arms, otherwise.as_deref(), span),
            StmtKind::While(condition, body) => self.while_loop(condition, body, span),
            StmtKind::Repeat(count, body) => self.repeat(count, body),
            StmtKind::Foreach(each, body) => self.foreach(each, body),
            StmtKind::ParallelEach(parallel) => self.parallel_each(parallel),
            StmtKind::Parallel(branches) => self.parallel(branches, span),
            StmtKind::Try { body, catch } => self.guarded(body, Some(catch), true, span),
            StmtKind::Within { limit, body, otherwise } => {
                self.duration(limit);
                self.guarded(body, otherwise.as_ref(), false, span);
            }
            StmtKind::Transaction(body) => {
                let outermost = !self.at.strict;
                self.inside(|at| at.strict = true, |this| this.nested(body, span));
                self.bare_write.take_if(|_| outermost);
            }
            StmtKind::Emit(name, params) => {
                self.summary.emits.insert(name.text.clone());
                self.distinct("a parameter", params.iter().map(|(name, _)| (&name.text, name.span)));
                params.iter().for_each(|(_, value)| _ = self.expr(value));
                self.attention.act();
            }
            StmtKind::Unreadable(vars) => {
                for var in vars {
                    self.scope.excuse(var);
                    self.attend(var.slot.get());
                }
                self.exits.returns += 1;
                self.at.doubtful = true;
            }
            exit => self.exit(exit, span),
        }
    }

    /// Checks a statement that leaves its block.
    fn exit(&mut self, exit: &'a StmtKind, span: Span) {
        if let StmtKind::Report(Some(value)) | StmtKind::Return(Some(value)) | StmtKind::Yield(value) = exit {
            self.expr(value);
        }
        let in_pass = self.at.in_loop || self.at.enclosure == Enclosure::ParallelLoop;
        let misplaced = match (exit, self.at.enclosure) {
            (StmtKind::Break | StmtKind::Continue, _) if in_pass => None,
            (StmtKind::Break | StmtKind::Continue, Enclosure::Body) => {
                Some(("is not inside a loop", "`complete` ends the run, and `return` leaves a function"))
            }
            (StmtKind::Report(_), _) | (StmtKind::Yield(_), Enclosure::ParallelLoop) => None,
            (StmtKind::Yield(_), _) => {
                Some(("belongs in a `parallel foreach`", "`return` gives a value to the caller"))
            }
            (_, Enclosure::Body) => None,
            (_, Enclosure::Undo) => Some(("cannot leave an `undo`", "put the rest of the block under an `if`")),
            (_, Enclosure::ParallelLoop) => {
                Some(("cannot leave a parallel loop", "`yield` ends one branch with a value"))
            }
            (_, Enclosure::ParallelBlock) => Some(("cannot leave a parallel block", "move it to after the block")),
        };
        if let Some((problem, hint)) = misplaced {
            let word = span.text(self.source()).split(|c: char| !c.is_alphabetic()).next().unwrap_or_default();
            return self.error("misplaced-statement", span, format!("`{word}` {problem}"), hint);
        }
        *match exit {
            StmtKind::Break => &mut self.exits.breaks,
            StmtKind::Continue => &mut self.exits.continues,
            StmtKind::Yield(_) => &mut self.exits.yields,
            _ => &mut self.exits.returns,
        } += 1;
        (self.scope.flow.dead, self.at.doubtful) = (true, true);
    }

    fn assign(&mut self, assign: &'a Assign, span: Span) {
        let Assign { target, steps, op, value } = assign;
        let read = self.scope.names.get(&target.name).and_then(|slot| self.scope.variables[*slot as usize].read);
        let before = if op.is_some() || !steps.is_empty() { self.read(target, false) } else { Ty::Any };
        steps.iter().for_each(|step| _ = self.expr(&step.key));
        let ty = self.expr(value);
        if *op == Some(Operator::Add) && steps.is_empty() {
            self.joined_duration(&before, None, value);
        }
        let known = match op {
            _ if !steps.is_empty() => {
                self.changeable(&before, target.span);
                Known::of(before.changed(), None)
            }
            Some(op) => Known::of(self.arithmetic(*op, (before, target.span), (ty, value.span)), None),
            None => Known::of(ty, self.origin(value)),
        };
        self.write(target, known);
        self.scope.note_change(target.slot.get(), read, span);
    }

    fn call_statement(&mut self, expr: &'a Expr) {
        let ExprKind::Call(call) = &expr.kind else { return };
        self.call(call, expr.span);
        if let Some(Callee::Builtin(builtin)) = call.callee.get()
            && builtin.gives != Gives::Nothing
        {
            let name = call.args.first().and_then(Expr::as_var).map_or("value", |var| &var.name);
            let message = format!("{}() changes nothing: it gives a new value, which is dropped here", builtin.name);
            self.warn("unused-value", expr.span, message, format!("keep it: `${name} = {}(…);`", builtin.name));
        }
    }

    fn conditional(&mut self, arms: &'a [(Expr, Block)], otherwise: Option<&'a [Stmt]>, span: Span) {
        let (outer, mut paths) = (self.at.judged_by, Vec::new());
        for (index, (condition, body)) in arms.iter().enumerate() {
            if index == 0 {
                self.condition(condition)
            } else {
                self.conditionally(|this| this.condition(condition))
            };
            // A write is in doubt when the innermost condition around it is a model's alone.
            self.at.judged_by = is_judgement(condition).then_some(condition.span);
            paths.push(self.path(body, condition.span));
        }
        self.at.judged_by = outer;
        paths.push(self.path(otherwise.unwrap_or_default(), span));
        if let ([(condition, _)], true) = (arms, paths.iter().any(|path| path.dead)) {
            // A test that leaves early guards the rest of its block.
            self.at.judged_by = is_judgement(condition).then_some(condition.span);
        }
        self.scope.flow.merge(paths);
    }

    /// Checks a `try` or a `within`, whose fallback may start from any point of the body.
    fn guarded(&mut self, body: &'a [Stmt], fallback: Option<&'a Block>, catches: bool, span: Span) {
        let mark = self.scope.flow.mark();
        self.inside(|at| (at.doubtful, at.in_try) = (true, at.in_try || catches), |this| this.nested(body, span));
        let Some(fallback) = fallback else { return };
        let finished = self.scope.flow.rewind(mark);
        self.scope.flow.blur(mark);
        for slot in [LAST_OUTPUT, ERROR] {
            self.scope.flow.assume(slot, Known::of(Ty::Any, None));
        }
        self.inside(|at| at.recovering = true, |this| this.conditionally(|this| this.nested(fallback, span)));
        let fell_back = self.scope.flow.rewind(mark);
        self.scope.flow.merge(vec![finished, fell_back]);
    }

    /// Checks that a value has parts that can be assigned.
    fn changeable(&mut self, ty: &Ty, span: Span) {
        use super::ty::Shape::{List, Object};
        if !ty.may_be(&[List, Object]) {
            let message = format!("only a part of an object or a list can be changed, but this is {}", ty.described());
            let error = Diagnostic::error(crate::ops::MISMATCH, message);
            self.will_fail(error.hint("start it as an empty object or list: `{}` or `[]`"), span);
        }
    }
}

/// Whether a model's verdict is enough to make a condition true.
fn is_judgement(condition: &Expr) -> bool {
    match &condition.kind {
        ExprKind::Not(inner) => is_judgement(inner),
        ExprKind::Chain(first, rest) => {
            let mut operands = [&**first].into_iter().chain(rest.iter().map(|(_, operand)| operand));
            match rest[0].0 {
                Operator::And => operands.all(is_judgement),
                Operator::Or => operands.any(is_judgement),
                op => op.judges(),
            }
        }
        _ => false,
    }
}
