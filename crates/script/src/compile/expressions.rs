//! Expressions. Only the last instruction of one writes its destination, which may be a variable that it reads.

use std::cmp::Ordering;

use promptscript_core::Value;

use super::Compiler;
use super::cells::Origin;
use crate::bytecode::{Arg, CONSTANT, Change, Control, FIRST_VARIABLE, Label, Look, Op, Operand, Reg};
use crate::library::{Builtin, Run};
use crate::ops;
use crate::syntax::Span;
use crate::syntax::ast::{Call, Callee, Expr, ExprKind, Name, Operator, Step};

impl Compiler<'_, '_> {
    /// Where the value of an expression can be read, once the instructions so far have run.
    pub(super) fn operand(&mut self, expr: &Expr) -> Operand {
        // `$lastoutput` and `$error` are copied, as a call further on in the expression could change them.
        if let Some(var) =
            expr.as_var().filter(|var| var.slot.get() >= FIRST_VARIABLE && !self.movable.contains(&var.span))
        {
            return self.variable(var);
        }
        if let Some(value) = ops::constant(expr) {
            return self.constant(value);
        }
        let to = self.temporary();
        self.computed(expr, to);
        to
    }

    pub(super) fn arg(&mut self, expr: &Expr) -> Arg {
        Arg { operand: self.operand(expr), span: expr.span }
    }

    /// Puts the value of an expression in a register.
    pub(super) fn store(&mut self, expr: &Expr, to: Reg) {
        match ops::constant(expr) {
            Some(value) => self.load(value, to, expr.span),
            None => self.computed(expr, to),
        }
    }

    pub(super) fn load(&mut self, value: Value, to: Reg, span: Span) {
        let from = self.constant(value);
        self.emit(Op::Load { to, from }, span);
    }

    fn computed(&mut self, expr: &Expr, to: Reg) {
        let span = expr.span;
        self.scoped(|this| match &expr.kind {
            ExprKind::Literal(_) | ExprKind::Unreadable => this.load(ops::constant(expr).into(), to, span),
            ExprKind::Var(var) => {
                let (from, moves) = (this.variable(var), this.moves(expr));
                this.emit(if moves { Op::Take { to, from } } else { Op::Load { to, from } }, span);
            }
            ExprKind::List(items) => {
                let items = items.iter().map(|item| this.arg(item)).collect();
                let items = this.args(items);
                this.emit(Op::List { to, items }, span);
            }
            ExprKind::Object(entries) => this.object(entries, to, span),
            ExprKind::Path(base, steps) => this.get(base, steps, to, false),
            ExprKind::Negate(inner) => {
                let (a, b) = (this.constant(Value::Int(0)), this.operand(inner));
                this.emit(Op::Subtract { to, a, b }, span);
            }
            ExprKind::Call(call) => this.call(call, to, span, None),
            ExprKind::Chain(first, rest) if rest[0].0.is_arithmetic() => this.arithmetic(first, rest, to),
            ExprKind::Chain(first, rest) if rest[0].0 == Operator::Otherwise => this.otherwise(first, rest, to),
            ExprKind::Chain(..) | ExprKind::Not(_) => {
                let if_false = this.jump_if(expr, false);
                this.load(Value::Bool(true), to, span);
                let end = this.emit(Op::Jump(0), span);
                this.land(if_false);
                this.load(Value::Bool(false), to, span);
                this.land([end]);
            }
        });
    }

    pub(super) fn object(&mut self, entries: &[(Name, Expr)], to: Reg, span: Span) {
        let entry = |(key, value): &(Name, Expr)| [self.constant_arg(key.text.clone(), key.span), self.arg(value)];
        let entries = entries.iter().flat_map(entry).collect();
        let entries = self.args(entries);
        self.emit(Op::Object { to, entries }, span);
    }

    /// The keys of a path. Each carries the source of the path up to it, for naming what was null.
    pub(super) fn keys(&mut self, base: Arg, steps: &[Step]) -> Vec<Arg> {
        let keys = steps.iter().map(|step| Arg { operand: self.operand(&step.key), span: base.span.to(step.span) });
        [base].into_iter().chain(keys).collect()
    }

    fn get(&mut self, base: &Expr, steps: &[Step], to: Reg, lenient: bool) {
        let moves = self.moves(base);
        let partial = self.partial(base).filter(|_| steps.len() == 1);
        let base = partial.map_or_else(|| self.arg(base), |(text, _)| text);
        let path = self.keys(base, steps);
        partial.into_iter().for_each(|(_, front)| self.peek(Look::Part, to, &path, front));
        let span = path[path.len() - 1].span;
        let path = self.args(path);
        self.emit(Op::Get { to, path, lenient, moves }, span);
    }

    /// The right operand, if it is a small whole number and the left one is a register.
    fn small(&self, a: Operand, b: Operand) -> Option<i32> {
        match self.written(b)? {
            Value::Int(n) if a < CONSTANT => i32::try_from(*n).ok(),
            _ => None,
        }
    }

    pub(super) fn operate(&mut self, op: Operator, to: Reg, a: Operand, b: Operand, span: Span) {
        let short_cut = self.small(a, b).and_then(|n| match op {
            Operator::Add => Some(Op::AddSmall { to, a, n }),
            Operator::Subtract => Some(Op::AddSmall { to, a, n: n.checked_neg()? }),
            Operator::Multiply => Some(Op::MultiplySmall { to, a, n }),
            Operator::Remainder if n > 0 => Some(Op::RemainderSmall { to, a, n }),
            _ => None,
        });
        short_cut.into_iter().for_each(|op| _ = self.emit(op, span));
        let op = match op {
            Operator::Add => Op::Add { to, a, b },
            Operator::Subtract => Op::Subtract { to, a, b },
            Operator::Multiply => Op::Multiply { to, a, b },
            Operator::Divide => Op::Divide { to, a, b },
            _ => Op::Remainder { to, a, b },
        };
        self.emit(op, span);
    }

    fn arithmetic(&mut self, first: &Expr, rest: &[(Operator, Expr)], to: Reg) {
        let operands = || [first].into_iter().chain(rest.iter().map(|(_, operand)| operand));
        let has_text = operands().any(|operand| matches!(operand.as_literal(), Some(Value::Text(_))));
        let grows = rest.len() > 1 && first.as_var().is_some_and(|var| self.register(var.slot.get()) == to);
        if (has_text || grows) && rest.iter().all(|(op, _)| *op == Operator::Add) {
            let args: Vec<Arg> = operands().map(|operand| self.arg(operand)).collect();
            self.check_sum(&Vec::from_iter(operands()), &args);
            let args = self.args(args);
            self.emit(Op::Sum { to, args }, first.span.to(rest[rest.len() - 1].1.span));
            return;
        }
        let (mut a, so_far) = (self.operand(first), self.temporary());
        for (index, (op, operand)) in rest.iter().enumerate() {
            let to = if index + 1 == rest.len() { to } else { so_far };
            let b = self.scoped(|this| this.operand(operand));
            let (left, span) =
                (if index == 0 { self.origin(first) } else { Origin::Elsewhere }, first.span.to(operand.span));
            self.check_cells(*op, [a, b], left.with(self.origin(operand)), span);
            self.operate(*op, to, a, b, span);
            a = to;
        }
    }

    fn otherwise(&mut self, first: &Expr, rest: &[(Operator, Expr)], to: Reg) {
        let (value, last) = (self.temporary(), &rest[rest.len() - 1].1);
        let mut found = Vec::new();
        for choice in [first].into_iter().chain(rest[..rest.len() - 1].iter().map(|(_, choice)| choice)) {
            match &choice.kind {
                ExprKind::Path(base, steps) => self.scoped(|this| this.get(base, steps, value, true)),
                _ => self.store(choice, value),
            }
            found.push(self.emit(Op::Present { value, label: 0 }, choice.span));
        }
        self.store(last, value);
        self.land(found);
        self.emit(Op::Load { to, from: value }, last.span);
    }

    /// Compiles a call. The variable in `dying` is replaced by its result, so it can be moved into the call.
    pub(super) fn call(&mut self, call: &Call, to: Reg, span: Span, dying: Option<Reg>) {
        let control = match call.callee.get().expect("the checker resolves every call") {
            Callee::Builtin(builtin) => match builtin.run {
                Run::Now => Control::Now { to, site: self.site(span) },
                Run::Sleep => Control::Sleep { length: self.arg(&call.args[0]), site: self.site(span) },
                Run::Directly(_) => return self.builtin(builtin, &call.args, to, span),
            },
            Callee::Function(index) => {
                let mut args: Vec<Arg> = call.args.iter().map(|arg| self.arg(arg)).collect();
                if let Some(from) = dying
                    && let Some(last_use) = args.iter().rposition(|arg| arg.operand == from)
                {
                    let moved = self.temporary();
                    if args.iter().filter(|arg| arg.operand == from).count() == 1 {
                        self.emit(Op::Take { to: moved, from }, span);
                        args[last_use].operand = moved;
                    }
                }
                for parameter in &self.shared.declared[index].1.params[args.len()..] {
                    args.push(self.constant_arg(parameter.default.as_ref().and_then(ops::constant), span));
                }
                Control::Call { function: index as u32 + 1, to, args: self.args(args) }
            }
        };
        self.control(control, span);
    }

    /// Compiles a call of a built-in function, after any short cut that spares it a copy.
    fn builtin(&mut self, builtin: &'static Builtin, given: &[Expr], to: Reg, span: Span) {
        let partial = given.first().and_then(|first| self.partial(first));
        let look = partial.and_then(|(text, _)| match (builtin.name, text.operand == to) {
            ("length", _) => Some(Look::Part),
            ("slice", false) => Some(Look::Slice),
            ("slice", true) if given.len() == 2 => Some(Look::Drop),
            _ => None,
        });
        let arg = |(index, expr): (usize, &Expr)| match (index, partial) {
            (0, Some((text, _))) if look.is_some() => text,
            (0, _) if builtin.name == "startsWith" => {
                Arg { operand: self.start_of(expr, given[1].as_literal().and_then(Value::as_str)), span: expr.span }
            }
            _ => self.arg(expr),
        };
        let args: Vec<Arg> = given.iter().enumerate().map(arg).collect();
        if let Some((look, (_, front))) = look.zip(partial) {
            let key = (look == Look::Part).then(|| self.constant_arg("length", span));
            self.peek(look, to, &Vec::from_iter(args.iter().copied().chain(key)), front);
        }
        let (first, args) = (args.first().map(|first| first.operand), self.args(args));
        match (builtin.name, first) {
            ("append", Some(from)) if (self.function.temporaries..CONSTANT).contains(&from) => {
                self.emit(Op::Update { change: Change::Append, path: args }, span);
                self.emit(Op::Load { to, from }, span);
                return;
            }
            ("slice", Some(list)) if list == to => _ = self.emit(Op::Slice { to, args }, span),
            _ => {}
        }
        self.control(Control::Builtin { builtin, to, args }, span);
    }

    /// Compiles a condition. Gives the jumps that are taken if its truth is `when`; otherwise it falls through.
    pub(super) fn jump_if(&mut self, expr: &Expr, when: bool) -> Vec<Label> {
        let span = expr.span;
        self.scoped(|this| match &expr.kind {
            ExprKind::Not(inner) => this.jump_if(inner, !when),
            ExprKind::Chain(first, rest) if matches!(rest[0].0, Operator::And | Operator::Or) => {
                let settles = rest[0].0 == Operator::Or;
                let earlier = [&**first].into_iter().chain(rest[..rest.len() - 1].iter().map(|(_, operand)| operand));
                let mut settled: Vec<Label> = earlier.flat_map(|operand| this.jump_if(operand, settles)).collect();
                let mut jumps = this.jump_if(&rest[rest.len() - 1].1, when);
                if settles == when {
                    jumps.append(&mut settled);
                }
                this.land(settled);
                jumps
            }
            ExprKind::Chain(first, rest) if rest[0].0.judges() => {
                let (text, description, to) = (this.arg(first), this.arg(&rest[0].1), this.temporary());
                this.control(Control::Judge { to, text, description, site: this.site(span) }, span);
                vec![this.emit(Op::Test { value: to, when: when == (rest[0].0 == Operator::Like), label: 0 }, span)]
            }
            ExprKind::Chain(first, rest) if rest[0].0.compares() => {
                let (op, second) = (rest[0].0, &rest[0].1);
                let equals = second.as_literal().filter(|_| matches!(op, Operator::Equal | Operator::NotEqual));
                let (a, b) = (this.start_of(first, equals.and_then(Value::as_str)), this.operand(second));
                this.check_cells(op, [a, b], this.origin(first).with(this.origin(second)), span);
                let bit = |order: Ordering| u8::from(ops::holds(op, order) == when) << (order as i8 + 1);
                let orders = bit(Ordering::Less) | bit(Ordering::Equal) | bit(Ordering::Greater);
                this.small(a, b).into_iter().for_each(|n| _ = this.emit(Op::CompareSmall { orders, a, n }, span));
                vec![this.emit(Op::Compare { op, when, orders, a, b, label: 0 }, span)]
            }
            _ => {
                let value = this.start_of(expr, Some(""));
                vec![this.emit(Op::Test { value, when, label: 0 }, span)]
            }
        })
    }
}
