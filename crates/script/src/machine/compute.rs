//! The inner loop: the instructions that need nothing but one frame's registers.
//!
//! Whole numbers take the short way in the loop itself. Everything else is a call, which keeps the loop small.

use std::borrow::Cow;
use std::mem::take;

use promptscript_core::{Diagnostic, Fault, Object, Value};

use super::access;
use super::budget::Budget;
use super::memo::Memo;
use crate::bytecode::{Arg, Args, CONSTANT, Cells, Change, Control, Function, Look, Op, Operand, Reg};
use crate::library;
use crate::ops;
use crate::spelling;
use crate::syntax::Span;
use crate::syntax::ast::Operator;

/// The size in bytes up to which copying a value is as quick as avoiding the copy.
pub const SMALL: usize = 256;

/// Something that can fail with an error that has its place.
pub type Located<T> = Result<T, Box<Diagnostic>>;

/// A frame, as its instructions see it.
pub struct Registers<'a> {
    pub function: &'a Function,
    pub values: &'a mut [Value],
}

#[inline(always)]
fn int(values: &[Value], constants: &[Value], operand: Operand) -> Option<i64> {
    match values.get(operand as usize).or_else(|| constants.get((operand ^ CONSTANT) as usize)) {
        Some(Value::Int(n)) => Some(*n),
        _ => None,
    }
}

#[inline(always)]
fn set_int(register: &mut Value, n: i64) {
    #[inline(never)]
    fn replace(register: &mut Value, n: i64) {
        *register = Value::Int(n);
    }
    if let Value::Int(old) = register { *old = n } else { replace(register, n) }
}

#[inline(always)]
fn is_among(orders: u8, a: i64, b: i64) -> bool {
    orders >> (a.cmp(&b) as i8 + 1) & 1 == 1
}

/// Runs from `pc` up to a control instruction, which it gives, or until the budget wants a look.
pub fn compute<'a>(
    function: &'a Function,
    values: &mut [Value],
    pc: &mut u32,
    budget: &mut Budget,
    memo: &mut Memo,
) -> Located<Option<&'a Control>> {
    let (code, constants, mut next) = (&function.ops[..], &function.constants[..], *pc as usize);
    macro_rules! ints {
        ($a:expr, $b:expr) => {
            int(values, constants, $a).zip(int(values, constants, $b))
        };
    }
    macro_rules! arithmetic {
        ($to:expr, $a:expr, $b:expr, $exact:expr) => {
            if let Some(n) = ints!($a, $b).and_then(|(a, b)| $exact(a, b)) {
                set_int(&mut values[$to as usize], n);
                continue;
            }
        };
    }
    macro_rules! short_cut {
        ($to:expr, $a:expr, $exact:expr) => {{
            if let Value::Int(a) = values[$a as usize]
                && let Some(n) = $exact(a)
            {
                set_int(&mut values[$to as usize], n);
                next += 1;
            }
            continue;
        }};
    }
    loop {
        let op = &code[next];
        next += 1;
        match *op {
            Op::Add { to, a, b } => arithmetic!(to, a, b, i64::checked_add),
            Op::Subtract { to, a, b } => arithmetic!(to, a, b, i64::checked_sub),
            Op::Multiply { to, a, b } => arithmetic!(to, a, b, i64::checked_mul),
            Op::Remainder { to, a, b } => arithmetic!(to, a, b, i64::checked_rem),
            Op::AddSmall { to, a, n } => short_cut!(to, a, |a: i64| a.checked_add(n.into())),
            Op::MultiplySmall { to, a, n } => short_cut!(to, a, |a: i64| a.checked_mul(n.into())),
            Op::RemainderSmall { to, a, n } => short_cut!(to, a, |a: i64| a.checked_rem(n.into())),
            Op::CompareSmall { orders, a, n } => {
                if let Value::Int(a) = values[a as usize] {
                    if is_among(orders, a, n.into())
                        && let Op::Compare { label, .. } = code[next]
                    {
                        next = label as usize;
                    } else {
                        next += 1;
                    }
                }
                continue;
            }
            Op::Jump(label) => {
                next = label as usize;
                continue;
            }
            Op::Compare { orders, a, b, label, .. } => {
                if let Some((a, b)) = ints!(a, b) {
                    if is_among(orders, a, b) {
                        // Not a conditional move: the next instruction would have to wait for the comparison.
                        std::hint::cold_path();
                        next = label as usize;
                    }
                    continue;
                }
            }
            Op::Count { state, item, label } => {
                if let [Value::Int(n), Value::Int(end), ..] = &mut values[state as usize..]
                    && *n < *end
                {
                    let current = std::mem::replace(n, *n + 1);
                    set_int(&mut values[item as usize], current);
                    next = label as usize;
                    if budget.tick() {
                        break;
                    }
                }
                continue;
            }
            Op::CheckCells { a, b, .. } if ints!(a, b).is_some() => continue,
            Op::Tick if budget.tick() => break,
            Op::Tick => continue,
            Op::Control(index) => {
                *pc = next as u32;
                return Ok(Some(&function.controls[index as usize]));
            }
            _ => {}
        }
        *pc = next as u32;
        (Registers { function, values }).step(op, pc, budget, memo)?;
        next = *pc as usize;
        if (budget.fuel | budget.iterations) < 0 {
            break;
        }
    }
    *pc = next as u32;
    Ok(None)
}

impl Registers<'_> {
    #[inline]
    pub fn get(&self, operand: Operand) -> &Value {
        self.values.get(operand as usize).unwrap_or_else(|| &self.function.constants[(operand ^ CONSTANT) as usize])
    }

    #[inline]
    fn temporary(&mut self, operand: Operand) -> Option<&mut Value> {
        self.values.get_mut(operand as usize).filter(|_| operand >= self.function.temporaries)
    }

    /// The value of an operand, which is moved if it is a temporary.
    #[inline]
    pub fn take(&mut self, operand: Operand) -> Value {
        self.temporary(operand).map(take).unwrap_or_else(|| self.get(operand).clone())
    }

    #[inline]
    pub fn release(&mut self, operand: Operand) {
        if let Some(value) = self.temporary(operand) {
            *value = Value::Null;
        }
    }

    #[inline]
    pub fn release_all(&mut self, args: &[Arg]) {
        args.iter().for_each(|arg| self.release(arg.operand));
    }

    #[inline]
    pub fn set(&mut self, to: Reg, value: Value) {
        self.values[to as usize] = value;
    }

    /// Gives a fault its place. One that speaks of "this" names the expression, as `$error` shows no place.
    #[cold]
    pub fn locate(&self, mut fault: Fault, span: Span) -> Box<Diagnostic> {
        let source = &self.function.source;
        let is_path = |text: &str| text.starts_with('$') && !text.contains(['=', '+', ';']) && !text.ends_with('-');
        if let Some(rest) = fault.message.strip_prefix("this is ").filter(|_| is_path(span.text(source))) {
            fault.message = format!("`{}` is {rest}", span.quote(source));
        }
        Box::new(fault.at(span.place(source)))
    }

    /// Reads an argument in some way, and blames it if that fails.
    pub fn read<T>(&mut self, arg: Arg, read: impl FnOnce(&Value) -> Result<T, Fault>) -> Located<T> {
        read(&self.take(arg.operand)).map_err(|fault| self.locate(fault, arg.span))
    }

    /// Carries out the instruction before `pc` in the general way.
    #[inline(never)]
    fn step(&mut self, op: &Op, pc: &mut u32, budget: &mut Budget, memo: &mut Memo) -> Located<()> {
        let at = *pc as usize - 1;
        let mut jump_if = |taken: bool, label| {
            if taken {
                *pc = label;
            }
        };
        let done = match *op {
            Op::Get { to, path, lenient, moves } => return self.get_path(to, path, lenient, moves, budget, memo),
            Op::Peek { look, to, args } => {
                jump_if(self.peek(look, to, args, budget, memo), at as u32 + if look == Look::Drop { 3 } else { 2 });
                return Ok(());
            }
            Op::CheckCells { .. } if !memo.has_table => Ok(()),
            Op::CheckCells { adds, a, b, cells } => spelling::check_cells(adds, self.get(a), self.get(b), cells),
            Op::Sum { to, args } => return self.sum(to, args, budget),
            Op::Prepend { to, args } => {
                jump_if(self.prepend_text(to, args, budget), at as u32 + 2);
                return Ok(());
            }
            Op::JoinFront { to, front } => {
                self.join_front(to, front, budget);
                return Ok(());
            }
            Op::Slice { to, args } => {
                jump_if(self.slice(to, args, budget), at as u32 + 2);
                return Ok(());
            }
            Op::Load { to, from } => {
                self.values[to as usize] = self.take(from);
                return Ok(());
            }
            Op::Take { to, from } => {
                self.values[to as usize] = take(&mut self.values[from as usize]);
                return Ok(());
            }
            Op::Clear(register) => {
                self.set(register, Value::Null);
                return Ok(());
            }
            Op::Test { value, when, label } => {
                jump_if(ops::truthy(self.get(value)) == when, label);
                self.release(value);
                return Ok(());
            }
            Op::Present { value, label } => {
                let absent = ops::is_absent(self.get(value));
                memo.latest_null.take_if(|_| absent);
                jump_if(!absent, label);
                return Ok(());
            }
            Op::Each { state, item, label } => {
                jump_if(self.next_item(state, item, budget), label);
                return Ok(());
            }
            Op::Key { state, to } => {
                let index = self.get(state + 1).as_i64().unwrap_or(1) as usize - 1;
                self.set(to, key_at(self.get(state), index));
                return Ok(());
            }
            Op::Add { to, a, b } => self.add(to, a, b, budget),
            Op::Subtract { to, a, b } => self.arithmetic(Operator::Subtract, to, a, b),
            Op::Multiply { to, a, b } => self.arithmetic(Operator::Multiply, to, a, b),
            Op::Divide { to, a, b } => self.arithmetic(Operator::Divide, to, a, b),
            Op::Remainder { to, a, b } => self.arithmetic(Operator::Remainder, to, a, b),
            Op::Compare { op, when, a, b, label, .. } => {
                // Fractions that are far apart cannot print alike.
                if let Some((a, b)) =
                    fractions(self.get(a), self.get(b)).filter(|(a, b)| (a - b).abs() > a.abs() * 1e-13)
                {
                    jump_if(ops::holds(op, a.total_cmp(&b)) == when, label);
                    return Ok(());
                }
                budget.spend_on(self.get(a).size().min(self.get(b).size()));
                let holds = ops::compare(op, self.get(a), self.get(b));
                self.release(a);
                self.release(b);
                holds.map(|holds| jump_if(holds == when, label))
            }
            Op::List { to, items } => {
                let list = self.function.args(items).iter().map(|item| ops::settled(self.take(item.operand))).collect();
                self.gathered(to, Value::List(list), items.count as usize, budget)
            }
            Op::Object { to, entries } => {
                let entries = self.function.args(entries);
                let entry =
                    |pair: &[Arg]| (self.get(pair[0].operand).to_text(), ops::settled(self.take(pair[1].operand)));
                let object: Object = entries.chunks(2).map(entry).collect();
                self.gathered(to, object.into(), entries.len(), budget)
            }
            Op::Update { change, path } => self.update(change, path, budget, memo),
            Op::StartCount { state, repeats } => self.start_count(state, repeats),
            Op::StartEach { state } => collection(self.get(state)).map(|items| {
                self.set(state, items);
                self.set(state + 1, Value::Int(0));
            }),
            // The rest never leave the inner loop.
            _ => Ok(()),
        };
        done.map_err(|fault| self.locate(fault, self.function.spans[at]))
    }

    /// Stores a new list or object, if it is within the limits. Its parts were counted when they were made.
    pub fn gathered(&mut self, to: Reg, value: Value, parts: usize, budget: &mut Budget) -> Result<(), Fault> {
        budget.check(&value)?;
        budget.allocated((parts + 2) * size_of::<Value>());
        self.set(to, value);
        Ok(())
    }

    #[inline]
    fn arithmetic(&mut self, op: Operator, to: Reg, a: Operand, b: Operand) -> Result<(), Fault> {
        if let Some((a, b)) = fractions(self.get(a), self.get(b))
            && let Some(result) = ops::inexact(op, a, b)
        {
            self.set(to, Value::Float(result));
            return Ok(());
        }
        ops::arithmetic(op, self.get(a), self.get(b)).map(|value| self.set(to, value))
    }

    fn add(&mut self, to: Reg, a: Operand, b: Operand, budget: &mut Budget) -> Result<(), Fault> {
        if self.get(a).as_f64().is_some() && self.get(b).as_f64().is_some() {
            return self.arithmetic(Operator::Add, to, a, b);
        }
        if let Some(done) = (b == to && a != to).then(|| self.prepend_items(to, a, budget)).flatten() {
            return done;
        }
        let more = self.take(b);
        if a == to {
            return access::add(&mut self.values[to as usize], &more, budget);
        }
        let mut total = self.take(a);
        access::add(&mut total, &more, budget).map(|()| self.set(to, total))
    }

    fn sum(&mut self, to: Reg, args: Args, budget: &mut Budget) -> Located<()> {
        let args = self.function.args(args);
        let (first, rest) = (args[0], &args[1..]);
        let blame = |this: &Self, fault, last: &Arg| this.locate(fault, first.span.to(last.span));
        if let [last] = rest
            && last.operand == to
            && let Some(done) = self.prepend_items(to, first.operand, budget)
        {
            return done.map_err(|fault| blame(self, fault, last));
        }
        let starts_text = |arg: &Arg| matches!(self.get(arg.operand), Value::Text(_));
        if !args[..2].iter().any(starts_text) {
            let mut total = self.take(first.operand);
            for arg in rest {
                access::add(&mut total, &self.take(arg.operand), budget).map_err(|fault| blame(self, fault, arg))?;
            }
            self.set(to, total);
            return Ok(());
        }
        for arg in args {
            ops::printable(self.get(arg.operand)).map_err(|fault| self.locate(fault, arg.span))?;
        }
        let mut grows = None;
        if let Value::Text(text) = self.get(first.operand) {
            spelling::check_time(text, self.get(rest[0].operand)).map_err(|fault| blame(self, fault, &rest[0]))?;
            let is_spare = text.len() > SMALL && (self.function.temporaries..CONSTANT).contains(&first.operand);
            let is_replaced = first.operand == to && rest.iter().all(|arg| arg.operand != to);
            grows = (is_spare || is_replaced).then(|| take(&mut self.values[first.operand as usize]));
        }
        let (mut text, parts) = grows.map_or((Value::Text(Default::default()), args), |text| (text, rest));
        let parts = parts.iter().filter_map(|arg| ops::payload(self.get(arg.operand)).ok());
        access::join(&mut text, parts, budget).map_err(|fault| blame(self, fault, &args[args.len() - 1]))?;
        self.release_all(args);
        self.set(to, text);
        Ok(())
    }

    fn get_path(
        &mut self,
        to: Reg,
        path: Args,
        lenient: bool,
        moves: bool,
        budget: &mut Budget,
        memo: &mut Memo,
    ) -> Located<()> {
        let path = self.function.args(path);
        let (mut value, mut rest) = (self.get(path[0].operand), path);
        while let Some(part) = rest.get(1).and_then(|key| access::borrow(value, self.get(key.operand))) {
            (value, rest) = (part, &rest[1..]);
        }
        let moves = moves && rest.len() == 1 && value.size() > SMALL;
        let mut value = Cow::Borrowed(value);
        for pair in rest.windows(2) {
            budget.spend_on(value.as_str().map_or(0, str::len));
            value = Cow::Owned(match memo.read(&value, self.get(pair[1].operand)) {
                Ok(part) => part,
                Err(_) if lenient && ops::is_absent(&value) => Value::Null,
                Err(fault) if fault.message.starts_with("this is ") => return Err(self.locate(fault, pair[0].span)),
                Err(fault) => return Err(self.locate(fault, pair[1].span)),
            });
        }
        let value = value.into_owned();
        if moves {
            self.vacate(path, budget);
        }
        self.release_all(path);
        self.set(to, value);
        Ok(())
    }

    /// Puts null in place of a part that is plainly there, so that whoever has read it holds it alone.
    #[inline(never)]
    fn vacate(&mut self, path: &[Arg], budget: &mut Budget) {
        let keys: Vec<Value> = path[1..].iter().map(|key| self.get(key.operand).clone()).collect();
        _ = access::update(&mut self.values[path[0].operand as usize], &keys, Change::Set, Value::Null, budget);
    }

    fn update(&mut self, change: Change, path: Args, budget: &mut Budget, memo: &mut Memo) -> Result<(), Fault> {
        let [variable, keys @ .., value] = self.function.args(path) else { return Ok(()) };
        let value = self.take(value.operand);
        let keys: &[Value] = match keys {
            [] => &[],
            [key] => &[self.take(key.operand)],
            _ => &keys.iter().map(|key| self.take(key.operand)).collect::<Vec<_>>(),
        };
        let change = match change {
            Change::Add(_) if !memo.has_table => Change::Add(Cells::default()),
            other => other,
        };
        let target = &mut self.values[variable.operand as usize];
        if let Err(fault) = access::update(target, keys, change, value, budget) {
            // Reading the path notes the part that is absent, if that is the cause.
            _ = keys.iter().try_fold(target.clone(), |whole, key| memo.read(&whole, key));
            return Err(fault);
        }
        budget.allocated(2 * size_of::<Value>());
        budget.check(target)
    }

    fn start_count(&mut self, state: Reg, repeats: bool) -> Result<(), Fault> {
        for register in [state, state + 1] {
            let bound = self.get(register);
            let bound = if repeats { library::count(bound, "repeat", 0) } else { library::whole(bound, "range") }?;
            self.set(register, Value::Int(bound));
        }
        Ok(())
    }

    fn next_item(&mut self, state: Reg, item: Reg, budget: &mut Budget) -> bool {
        let [items, Value::Int(position), ..] = &mut self.values[state as usize..] else { return false };
        let Some(value) = item_at(items, *position as usize).cloned() else { return false };
        *position += 1;
        budget.tick();
        self.set(item, value);
        true
    }
}

/// Two numbers, at least one of which is not held as a whole one.
#[inline]
fn fractions(a: &Value, b: &Value) -> Option<(f64, f64)> {
    a.as_f64().zip(b.as_f64()).filter(|_| matches!((a, b), (Value::Float(_), _) | (_, Value::Float(_))))
}

/// What a loop can go over.
pub fn collection(value: &Value) -> Result<Value, Fault> {
    match ops::payload(value)? {
        items @ (Value::List(_) | Value::Object(_)) => Ok(items.clone()),
        text @ Value::Text(_) => {
            Err(ops::mismatch("`foreach` needs a list", text).hint("split(…) makes a list of a text"))
        }
        other => Err(ops::mismatch("`foreach` needs a list", other)),
    }
}

#[inline]
pub fn item_at(items: &Value, index: usize) -> Option<&Value> {
    match items {
        Value::List(list) => list.get(index),
        Value::Object(object) => object.get_index(index).map(|(_, value)| value),
        _ => None,
    }
}

pub fn key_at(items: &Value, index: usize) -> Value {
    match items {
        Value::Object(object) => object.get_index(index).map(|(key, _)| key.clone()).into(),
        _ => index.into(),
    }
}
