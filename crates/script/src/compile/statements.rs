//! Statements.

use promptscript_core::Value;

use super::cells::Origin;
use super::{Compiler, Kind, Loop, fronts};
use crate::bytecode::{Arg, CallSite, Change, Control, FIRST_VARIABLE, Handler, LAST_OUTPUT, Label, Op};
use crate::syntax::Span;
use crate::syntax::ast::{self, Assign, Block, Callee, Each, Expr, ExprKind, Give, Operator, Stmt, StmtKind};

/// How many branches of a parallel loop run at once unless it says otherwise.
const DEFAULT_LIMIT: i64 = 8;

impl Compiler<'_, '_> {
    pub(super) fn block(&mut self, block: &[Stmt]) {
        for (index, stmt) in block.iter().enumerate() {
            self.movable = self.last_uses(&block[index..]);
            self.scoped(|this| this.statement(stmt));
        }
    }

    fn statement(&mut self, stmt: &Stmt) {
        let span = stmt.span;
        match &stmt.kind {
            StmtKind::Assign(assign) => {
                self.assign(assign, span);
                if assign.op.is_none() && assign.steps.is_empty() {
                    self.origins.insert(assign.target.slot.get(), self.origin(&assign.value));
                }
            }
            StmtKind::Call(call) => {
                let unused = self.operand(call);
                self.emit(Op::Clear(unused), span);
            }
            StmtKind::Give(give) => self.give(give, span),
            StmtKind::If { arms, otherwise } => self.conditional(arms, otherwise.as_ref()),
            StmtKind::While(condition, body) => self.looped(
                body,
                |this| _ = this.emit(Op::Tick, condition.span),
                |this, start| {
                    let again = this.jump_if(condition, true);
                    this.point(again, start);
                },
            ),
            StmtKind::Repeat(count, body) => self.counted(None, count, None, body),
            StmtKind::Foreach(each, body) => self.foreach(each, body),
            StmtKind::ParallelEach(parallel) => {
                let items = self.arg(&parallel.each.items);
                let limit = match &parallel.limit {
                    Some(limit) => self.arg(limit),
                    None => self.constant_arg(DEFAULT_LIMIT, span),
                };
                let closure = self.closure(&parallel.body, Kind::Branch, Some(&parallel.each), span);
                let to = parallel.results.as_ref().map(|results| self.variable(results));
                self.control(Control::ForkEach { to, closure, items, limit }, span);
            }
            StmtKind::Parallel(branches) => {
                let closures = branches.iter().map(|branch| self.closure(branch, Kind::Branch, None, span)).collect();
                self.control(Control::ForkBlock { closures }, span);
            }
            StmtKind::Try { body, catch } => self.guarded(Control::Try { catch: 0 }, body, Some(catch), span),
            StmtKind::Within { limit, body, otherwise } => {
                let (length, site) = (self.arg(limit), self.site(limit.span));
                let guard = Control::Within { length, otherwise: otherwise.as_ref().map(|_| 0), site };
                self.guarded(guard, body, otherwise.as_ref(), span);
            }
            StmtKind::Transaction(body) => self.guarded(Control::Transaction, body, None, span),
            StmtKind::Emit(name, params) => {
                let data = self.temporary();
                self.object(params, data, span);
                self.control(Control::Emit { name: name.text.clone(), data, site: self.site(span) }, span);
            }
            StmtKind::Break => self.leave_pass(true, span),
            StmtKind::Continue => self.leave_pass(false, span),
            StmtKind::Complete => _ = self.control(Control::Complete(None), span),
            StmtKind::Return(value) if self.kind == Kind::Main => {
                let value = value.as_ref().map(|value| self.operand(value));
                self.control(Control::Complete(value), span);
            }
            StmtKind::Return(value) => {
                let grown = value.as_ref().and_then(|value| self.grow_in_place(value));
                let value = grown.unwrap_or_else(|| self.operand_or_null(value.as_ref()));
                self.leave_guards(0, span);
                self.control(Control::Return(value), span);
            }
            StmtKind::Report(message) => {
                let message = self.operand_or_null(message.as_ref());
                self.control(Control::Report(message), span);
            }
            StmtKind::Yield(value) => self.end_branch(Some(value), false, span),
            StmtKind::Unreadable(_) => {}
        }
    }

    fn operand_or_null(&mut self, expr: Option<&Expr>) -> u32 {
        match expr {
            Some(expr) => self.operand(expr),
            None => self.constant(Value::Null),
        }
    }

    /// Compiles a returned `append($a, …)` or `$a + …` as a change to `$a`, which ends with its function.
    fn grow_in_place(&mut self, value: &Expr) -> Option<u32> {
        let (grown, item) = match (&value.kind, value.args_of("append")) {
            (_, Some([list, item])) => (list, Some(item)),
            (ExprKind::Chain(first, rest), _) if rest[0].0 == Operator::Add => (&**first, None),
            _ => return None,
        };
        let var = grown.as_var().filter(|var| self.guards == 0 && var.slot.get() >= FIRST_VARIABLE)?;
        let to = self.variable(var);
        match item {
            Some(item) => {
                let path = vec![Arg { operand: to, span: grown.span }, self.arg(item)];
                let path = self.args(path);
                self.emit(Op::Update { change: Change::Append, path }, value.span);
            }
            None => self.store(value, to),
        }
        Some(to)
    }

    fn assign(&mut self, assign: &Assign, span: Span) {
        if self.prepend(assign).is_some() {
            return;
        }
        let slot = assign.target.slot.get();
        let to = if fronts::drops(assign) { self.register(slot) } else { self.whole(slot) };
        let (change, value) = self.change(assign);
        match (change, &value.kind) {
            _ if !assign.steps.is_empty() || matches!(change, Change::Append | Change::AppendOrStart) => {
                let mut path = self.keys(Arg { operand: to, span: assign.target.span }, &assign.steps);
                path.push(self.arg(value));
                let path = self.args(path);
                self.emit(Op::Update { change, path }, span);
            }
            // Outside a guard an error ends the function, so nothing can see that the variable was moved.
            (Change::Set, ExprKind::Call(call)) if self.guards == 0 && to >= FIRST_VARIABLE => {
                self.call(call, to, value.span, Some(to));
            }
            (Change::Set, _) => self.store(value, to),
            (Change::Add(cells), _) => {
                let by = self.operand(value);
                self.check_cells(Operator::Add, [to, by], cells, span);
                self.operate(Operator::Add, to, to, by, span);
            }
            _ => {
                let by = self.operand(value);
                self.operate(Operator::Subtract, to, to, by, span);
            }
        }
    }

    /// What an assignment does to its target, seeing through `$a.b = append($a.b, …)` and `$a.b = $a.b + …`.
    fn change<'e>(&self, assign: &'e Assign) -> (Change, &'e Expr) {
        let target = assign.steps.last().map_or(assign.target.span, |last| assign.target.span.to(last.span));
        let calls = |expr: &Expr| expr.any(|part| matches!(part.kind, ExprKind::Call(_)));
        let source = &self.function.source;
        let is_target = |expr: &Expr| expr.span.text(source) == target.text(source) && !calls(expr);
        let or_empty = |expr: &Expr| {
            matches!(&expr.kind, ExprKind::Chain(first, rest) if is_target(first)
                && matches!(&rest[..], [(Operator::Otherwise, Expr { kind: ExprKind::List(items), .. })] if items.is_empty()))
        };
        let origin = assign.steps.last().map_or(self.origin_of(&assign.target), Origin::of_step);
        let add = |more: &'e Expr| (Change::Add(origin.with(self.origin(more))), more);
        match (assign.op, &assign.value.kind, assign.value.args_of("append")) {
            (Some(Operator::Add), ..) => add(&assign.value),
            (Some(_), ..) => (Change::Subtract, &assign.value),
            (.., Some([list, item])) if is_target(list) => (Change::Append, item),
            (.., Some([list, item])) if or_empty(list) => (Change::AppendOrStart, item),
            (_, ExprKind::Chain(first, rest), _)
                if rest.len() == 1 && rest[0].0 == Operator::Add && is_target(first) =>
            {
                add(&rest[0].1)
            }
            _ => (Change::Set, &assign.value),
        }
    }

    fn give(&mut self, give: &Give, span: Span) {
        let input = match &give.input {
            Some(input) => self.arg(input),
            None => self.constant_arg(Value::Null, span),
        };
        let policy = [&give.retry, &give.backoff, &give.timeout];
        let rest = give.params.iter().map(|(_, value)| value).chain(policy.into_iter().flatten());
        let args = [input].into_iter().chain(rest.map(|value| self.arg(value))).collect();
        let undo = give.undo.as_ref().map(|undo| self.closure(undo, Kind::Undo, None, span));
        let (call, args) = (self.shared.code.calls.len() as u32, self.args(args));
        let site = CallSite {
            site: self.site(span.to(give.target.span)),
            offer: give.offer.get().expect("the checker resolves every module").clone(),
            schema: give.schema.get().cloned(),
            params: give.params.iter().map(|(name, _)| name.text.clone()).collect(),
            policy: policy.map(Option::is_some),
            handled: give.otherwise.is_some(),
            must_succeed: give.must_succeed.get(),
            is_fixed: give.is_fixed.get(),
            binding: give.binding.as_ref().map(|binding| self.variable(binding)),
            undo,
        };
        self.shared.code.calls.push(site);
        give.binding.iter().for_each(|binding| _ = self.origins.remove(&binding.slot.get()));
        self.control(Control::Give { call, args }, span);
        if let Some(otherwise) = &give.otherwise {
            let succeeded = self.emit(Op::Test { value: LAST_OUTPUT, when: true, label: 0 }, span);
            self.block(otherwise);
            self.land([succeeded]);
        }
    }

    fn conditional(&mut self, arms: &[(Expr, Block)], otherwise: Option<&Block>) {
        let explains = otherwise.is_none() && self.kind == Kind::Main && self.loops.is_empty();
        let explained = arms.iter().find(|(_, body)| explains && produces(body));
        let mut ends = Vec::new();
        for (index, (condition, body)) in arms.iter().enumerate() {
            let next = self.jump_if(condition, false);
            self.block(body);
            if index + 1 < arms.len() || otherwise.is_some() || explained.is_some() {
                ends.push(self.emit(Op::Jump(0), condition.span));
            }
            self.land(next);
        }
        if let Some((condition, _)) = explained {
            self.control(Control::Skipped(self.site(condition.span)), condition.span);
        }
        self.block(otherwise.map_or(&[], Vec::as_slice));
        self.land(ends);
    }

    /// Compiles a loop with its test at the bottom, which jumps back to the label that it is given.
    fn looped(&mut self, body: &[Stmt], first: impl FnOnce(&mut Self), test: impl FnOnce(&mut Self, Label)) {
        let enter = self.emit(Op::Jump(0), Span::default());
        self.loops.push(Loop { guards: self.guards, breaks: Vec::new(), continues: vec![enter] });
        first(self);
        self.block(body);
        let Loop { breaks, continues, .. } = self.loops.pop().expect("it was pushed above");
        self.land(continues);
        test(self, enter + 1);
        self.land(breaks);
    }

    /// Compiles `repeat`, or a loop over a `range` that is never made into a list.
    fn counted(&mut self, from: Option<&Expr>, to: &Expr, item: Option<u32>, body: &[Stmt]) {
        let (state, end) = (self.temporary(), self.temporary());
        match from {
            Some(from) => self.store(from, state),
            None => self.load(Value::Int(0), state, to.span),
        }
        self.store(to, end);
        self.emit(Op::StartCount { state, repeats: item.is_none() }, to.span);
        let item = item.unwrap_or_else(|| self.temporary());
        self.looped(body, |_| {}, |this, label| _ = this.emit(Op::Count { state, item, label }, to.span));
    }

    fn foreach(&mut self, each: &Each, body: &[Stmt]) {
        let (item, span) = (self.variable(&each.item), each.items.span);
        if let (None, Some([from @ .., to])) = (&each.key, each.items.args_of("range")) {
            return self.counted(from.first(), to, Some(item), body);
        }
        self.origins.insert(each.item.slot.get(), Origin::Item);
        let (state, _position) = (self.temporary(), self.temporary());
        self.store(&each.items, state);
        self.emit(Op::StartEach { state }, span);
        let key = |this: &mut Self| {
            each.key.iter().for_each(|key| _ = this.emit(Op::Key { state, to: this.register(key.slot.get()) }, span));
        };
        self.looped(body, key, |this, label| _ = this.emit(Op::Each { state, item, label }, span));
        self.emit(Op::Clear(state), span);
        self.emit(Op::Clear(item), span);
    }

    fn guarded(&mut self, guard: Control, body: &[Stmt], fallback: Option<&Block>, span: Span) {
        let guard = self.control(guard, span);
        self.guards += 1;
        self.block(body);
        self.guards -= 1;
        self.control(Control::Leave, span);
        if let Some(fallback) = fallback {
            let end = self.emit(Op::Jump(0), span);
            self.land([guard]);
            self.block(fallback);
            self.land([end]);
        }
    }

    fn leave_guards(&mut self, down_to: usize, span: Span) {
        (down_to..self.guards).for_each(|_| _ = self.control(Control::Leave, span));
    }

    /// Compiles `break` or `continue`. Outside any loop of this function they belong to a parallel loop.
    fn leave_pass(&mut self, breaks: bool, span: Span) {
        let Some(innermost) = self.loops.len().checked_sub(1) else { return self.end_branch(None, breaks, span) };
        self.leave_guards(self.loops[innermost].guards, span);
        let jump = self.emit(Op::Jump(0), span);
        let innermost = &mut self.loops[innermost];
        if breaks { &mut innermost.breaks } else { &mut innermost.continues }.push(jump);
    }

    fn end_branch(&mut self, value: Option<&Expr>, stop: bool, span: Span) {
        let value = self.operand_or_null(value);
        self.leave_guards(0, span);
        self.control(Control::Yield { value, stop }, span);
    }

    pub(super) fn handler(&mut self, block: &ast::Handler, handler: Handler) {
        let to = match &block.binding {
            Some(binding) => self.variable(binding),
            None => self.temporary(),
        };
        let skip = self.control(Control::Handle { handler, to, otherwise: 0 }, block.span);
        self.block(&block.body);
        self.land([skip]);
    }
}

/// Whether a block does work whose absence would leave a run with nothing to show.
fn produces(block: &[Stmt]) -> bool {
    let mut found = false;
    ast::walk(block, &mut |stmt| {
        found |= match &stmt.kind {
            StmtKind::Give(_) | StmtKind::Return(Some(_)) | StmtKind::ParallelEach(_) => true,
            StmtKind::Call(Expr { kind: ExprKind::Call(call), .. }) => {
                !matches!(call.callee.get(), Some(Callee::Builtin(builtin)) if !builtin.name.starts_with("output"))
            }
            _ => false,
        };
    });
    found
}
