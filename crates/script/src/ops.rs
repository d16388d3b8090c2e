//! What the operators do to values. Errors have no place yet: the machine attaches it.

use std::cmp::Ordering;
use std::fmt::Write;
use std::sync::Arc;

use ecow::EcoString;
use promptscript_core::{CallResult, Diagnostic, Fault, Object, Type, Value};

use crate::spelling;
use crate::syntax::ast::{Expr, ExprKind, Operator};

/// The code of an error about a value of the wrong type.
pub const MISMATCH: &str = "type-mismatch";

/// The code of an error about a value of the right type that cannot be used.
pub const INVALID: &str = "invalid-value";

/// Where nulls come from, and what to do about one.
const NULL_HINT: &str = "a field that is absent or misspelt is null, and so is toNumber(…) of a text that is no \
    number; test it with `== null`, or give a default with `??`";

/// Whether an error is that something is null.
pub fn is_about_null(error: &Diagnostic) -> bool {
    error.code == "null-value" || error.hint.as_deref() == Some(NULL_HINT)
}

/// A finite number, as an integer where that is exact.
pub fn number(n: f64) -> Value {
    if n.fract() == 0.0 && n.abs() < 9e15 { Value::Int(n as i64) } else { Value::Float(n) }
}

/// The output of a result.
///
/// That of a failed result is a null that remembers its cause, so that an error far from the call can quote it. It
/// is held as a failed result around the original, lives only in variables, and is [`settled`] on its way out.
pub fn output_of(result: &Arc<CallResult>) -> Value {
    if result.success() {
        return result.output.clone();
    }
    CallResult::new(Type::Error, Value::Result(result.clone())).into()
}

/// The failed result whose output this value is.
pub fn missing(value: &Value) -> Option<&Arc<CallResult>> {
    match value {
        Value::Result(outer) if !outer.success() => match &outer.output {
            Value::Result(original) => Some(original),
            _ => None,
        },
        _ => None,
    }
}

/// The failed result that this value is, or is the output of.
pub fn failure(value: &Value) -> Option<&Arc<CallResult>> {
    match value {
        Value::Result(result) if !result.success() => missing(value).or(Some(result)),
        _ => None,
    }
}

/// The value as it is stored or handed out: a missing output becomes a plain null.
#[inline]
pub fn settled(value: Value) -> Value {
    if missing(&value).is_some() { Value::Null } else { value }
}

/// The error for using what a failed call did not give.
pub fn failed(result: &CallResult) -> Fault {
    let call = if result.line == 0 { "a call".into() } else { format!("the call on line {}", result.line) };
    Fault::new("failed-result", format!("{call} failed, so it has no output: {}", result.error))
        .hint("test `.success` before using the result, or add `else { … }` to the call")
}

/// A result's output, and any other value as it is.
#[inline]
pub fn payload(value: &Value) -> Result<&Value, Fault> {
    match value {
        Value::Result(result) => failure(value).map_or(Ok(&result.output), |cause| Err(failed(cause))),
        _ => Ok(value),
    }
}

/// The value with each result in it replaced by its output, or else the first failed result in it.
pub fn unwrapped(value: &Value) -> Result<Value, Arc<CallResult>> {
    fn has_result(value: &Value) -> bool {
        match value {
            Value::List(list) => list.iter().any(has_result),
            Value::Object(object) => object.iter().any(|(_, part)| has_result(part)),
            other => matches!(other, Value::Result(_)),
        }
    }
    match value {
        Value::Result(result) => failure(value).map_or_else(|| unwrapped(&result.output), |cause| Err(cause.clone())),
        Value::List(list) if has_result(value) => list.iter().map(unwrapped).collect::<Result<_, _>>().map(Value::List),
        Value::Object(object) if has_result(value) => {
            let field = |(key, part): (&EcoString, &Value)| unwrapped(part).map(|part| (key.clone(), part));
            object.iter().map(field).collect::<Result<_, _>>().map(Value::Object)
        }
        plain => Ok(plain.clone()),
    }
}

/// Whether `??` passes over the value.
pub fn is_absent(value: &Value) -> bool {
    payload(value).map_or(true, Value::is_null)
}

#[inline]
pub fn truthy(value: &Value) -> bool {
    match value {
        Value::Bool(on) => *on,
        Value::Null => false,
        Value::Int(n) => *n != 0,
        Value::Float(n) => *n != 0.0,
        Value::Text(text) => !text.is_empty(),
        Value::List(list) => !list.is_empty(),
        Value::Result(result) => result.success(),
        Value::Big(_) | Value::Object(_) | Value::File(_) => true,
    }
}

/// The error for a value that is not what `user` needs, which is said as in "`repeat` needs a number".
pub fn mismatch(needs: impl std::fmt::Display, value: &Value) -> Fault {
    let (given, hint) = match value {
        Value::Null => ("null".into(), NULL_HINT),
        Value::Text(text) => {
            let given = format!("the text \"{}\"", promptscript_core::excerpt(text, 40));
            let other = "toNumber(…) and parseJson(…) read other values out of text";
            (given, if spelling::is_time(text) { spelling::TIME_HINT } else { other })
        }
        Value::File(file) => (format!("the file {}", file.name()), "unpack.mod reads a file's text"),
        other => (other.described(), "outputJson(…) shows what a value holds"),
    };
    Fault::new(MISMATCH, format!("{needs}, but this is {given}")).hint(hint)
}

fn whole(value: &Value) -> Option<i128> {
    match *value {
        Value::Int(n) => Some(n.into()),
        Value::Big(n) => Some(n.into()),
        _ => None,
    }
}

/// What an arithmetic operator works on, as the start of a sentence.
pub fn needs(op: Operator) -> &'static str {
    if op == Operator::Add { "`+` needs two numbers, two lists, or text" } else { "arithmetic needs numbers" }
}

/// `+ - * / %` on numbers. Whole numbers stay exact as long as they fit in 64 bits.
pub fn arithmetic(op: Operator, left: &Value, right: &Value) -> Result<Value, Fault> {
    let (left, right) = (payload(left)?, payload(right)?);
    let a = left.as_f64().ok_or_else(|| mismatch(needs(op), if right.is_null() { right } else { left }))?;
    let b = right.as_f64().ok_or_else(|| mismatch(needs(op), right))?;
    if b == 0.0 && matches!(op, Operator::Divide | Operator::Remainder) {
        return Err(Fault::new("division-by-zero", "this divides by zero").hint("test that the divisor is not 0 first"));
    }
    let exact = whole(left).zip(whole(right)).and_then(|(a, b)| match op {
        Operator::Add => Some(a + b),
        Operator::Subtract => Some(a - b),
        Operator::Multiply => a.checked_mul(b),
        Operator::Divide => (a % b == 0).then(|| a / b),
        _ => Some(a % b),
    });
    if let Some(exact) = exact.and_then(|n| i64::try_from(n).map(Value::Int).or(u64::try_from(n).map(Value::Big)).ok())
    {
        return Ok(exact);
    }
    let too_large = || Fault::new(INVALID, "the result is too large for a number").hint("numbers go up to about 1e308");
    inexact(op, a, b).map(Value::Float).ok_or_else(too_large)
}

/// `+ - * / %` on floats, if the result is a number.
#[inline]
pub fn inexact(op: Operator, a: f64, b: f64) -> Option<f64> {
    let result = match op {
        Operator::Add => a + b,
        Operator::Subtract => a - b,
        Operator::Multiply => a * b,
        Operator::Divide => a / b,
        _ => remainder(promptscript_core::as_printed(a), promptscript_core::as_printed(b)),
    };
    result.is_finite().then_some(result)
}

/// `%`, which is 0 for a multiple of a fraction that no float holds exactly, as in `0.3 % 0.1`.
fn remainder(a: f64, b: f64) -> f64 {
    let rest = a % b;
    let off_a_multiple = rest.abs().min(b.abs() - rest.abs());
    if b.fract() != 0.0 && off_a_multiple <= a.abs() * f64::EPSILON { 0.0 } else { rest }
}

/// `==`. A result stands for its output, and a failed one can be compared with null alone.
pub fn equal(left: &Value, right: &Value) -> Result<bool, Fault> {
    let is_null = |value: &Value| value.is_null() || missing(value).is_some();
    if is_null(left) || is_null(right) {
        return Ok(is_absent(left) && is_absent(right));
    }
    Ok(payload(left)? == payload(right)?)
}

/// The exact order of two numbers or two texts.
pub fn order(left: &Value, right: &Value) -> Result<Ordering, Fault> {
    let (left, right) = (payload(left)?, payload(right)?);
    if let (Value::Text(a), Value::Text(b)) = (left, right) {
        return spelling::order(a, b);
    }
    match (left.as_f64(), right.as_f64()) {
        // Adding zero turns -0 into 0, and the digits part whole numbers that round to one float.
        (Some(a), Some(b)) => Ok((a + 0.0)
            .total_cmp(&(b + 0.0))
            .then_with(|| whole(left).unwrap_or(a as i128).cmp(&whole(right).unwrap_or(b as i128)))),
        (a, _) => {
            let odd = if a.is_some() || (left.as_str().is_some() && right.as_f64().is_none()) { right } else { left };
            Err(mismatch("only two numbers or two texts have an order", odd))
        }
    }
}

/// Refuses two values that are not both numbers or both texts.
pub fn have_order(left: &Value, right: &Value) -> Result<(), Fault> {
    if payload(left)?.as_str().and(payload(right)?.as_str()).is_some() { Ok(()) } else { order(left, right).map(drop) }
}

/// One of the six exact comparisons. Numbers that print alike are equal.
pub fn compare(op: Operator, left: &Value, right: &Value) -> Result<bool, Fault> {
    if matches!(op, Operator::Equal | Operator::NotEqual) {
        return Ok(equal(left, right)? == (op == Operator::Equal));
    }
    let order = order(left, right)?;
    Ok(holds(op, if equal(left, right)? { Ordering::Equal } else { order }))
}

/// Whether a comparison is true of values in this order.
pub fn holds(op: Operator, order: Ordering) -> bool {
    match op {
        Operator::Equal => order.is_eq(),
        Operator::NotEqual => order.is_ne(),
        Operator::Less => order.is_lt(),
        Operator::LessEqual => order.is_le(),
        Operator::Greater => order.is_gt(),
        _ => order.is_ge(),
    }
}

/// The value, if it can be part of a text. Null cannot, so that it never shows up unnoticed.
#[inline]
pub fn printable(value: &Value) -> Result<&Value, Fault> {
    match payload(value)? {
        Value::Null => Err(Fault::new("null-value", "this is null, which cannot be used as text")
            .hint("give a default, as in `($value ?? \"\")`, or test it with `== null` first")),
        value => Ok(value),
    }
}

/// Adds a value to a text.
#[inline]
pub fn push_text(text: &mut EcoString, value: &Value) {
    match value {
        Value::Text(more) => text.push_str(more),
        Value::Int(n) => text.push_str(itoa::Buffer::new().format(*n)),
        other => _ = write!(text, "{other}"),
    }
}

/// The value of an expression that is made of literals alone and cannot fail.
pub fn constant(expr: &Expr) -> Option<Value> {
    Some(match &expr.kind {
        ExprKind::Literal(value) => value.clone(),
        ExprKind::List(items) => Value::List(items.iter().map(constant).collect::<Option<_>>()?),
        ExprKind::Object(entries) => {
            let entries = entries.iter().map(|(key, value)| Some((key.text.clone(), constant(value)?)));
            entries.collect::<Option<Object>>()?.into()
        }
        ExprKind::Not(inner) => Value::Bool(!truthy(&constant(inner)?)),
        ExprKind::Negate(inner) => arithmetic(Operator::Subtract, &Value::Int(0), &constant(inner)?).ok()?,
        ExprKind::Chain(first, rest) => {
            rest.iter().try_fold(constant(first)?, |left, (op, right)| fold(left, *op, right))?
        }
        _ => return None,
    })
    .filter(|value| value.depth() <= promptscript_core::MAX_VALUE_DEPTH)
}

fn fold(left: Value, op: Operator, right: &Expr) -> Option<Value> {
    match (op, left) {
        (Operator::And | Operator::Or, left) if truthy(&left) == (op == Operator::Or) => Some(truthy(&left).into()),
        (Operator::And | Operator::Or, _) => Some(truthy(&constant(right)?).into()),
        (Operator::Like | Operator::NotLike | Operator::Otherwise, _) => None,
        (Operator::Add, Value::Text(mut text)) => {
            push_text(&mut text, printable(&constant(right)?).ok()?);
            Some(text.into())
        }
        (_, left) if op.compares() => compare(op, &left, &constant(right)?).ok().map(Value::Bool),
        (_, left) => arithmetic(op, &left, &constant(right)?).ok(),
    }
}
