//! Reading and changing the parts of values, and `+`.

use std::sync::Arc;

use ecow::EcoString;
use promptscript_core::{CallResult, Fault, List, Value};

use super::budget::{Budget, address};
use crate::bytecode::Change;
use crate::library;
use crate::ops::{self, INVALID, MISMATCH};
use crate::spelling;
use crate::syntax::ast::Operator;

/// The part of a list or an object, if it is plainly there.
#[inline]
pub fn borrow<'a>(value: &'a Value, key: &Value) -> Option<&'a Value> {
    match (value, key) {
        (Value::Object(object), Value::Text(key)) => object.get(key),
        (Value::Object(object), Value::Int(key)) => object.get(itoa::Buffer::new().format(*key)),
        (Value::List(list), Value::Int(index)) => list.get(*index as usize),
        _ => None,
    }
}

fn field_name(key: &Value) -> Result<EcoString, Fault> {
    match ops::payload(key)? {
        key @ (Value::Null | Value::List(_) | Value::Object(_) | Value::File(_)) => {
            Err(ops::mismatch("a field is named by text", key))
        }
        key => Ok(key.to_text()),
    }
}

/// The error for looking into something that has no such part.
fn no_parts(value: &Value, key: &Value) -> Fault {
    let part = if let Value::Text(name) = key { format!("field `{name}`") } else { format!("item {key}") };
    let (code, hint) = match value {
        Value::Null => ("null-value", "test it with `== null` first, or give the whole path a default with `??`"),
        Value::Text(_) => (MISMATCH, "parseJson(…) turns JSON text into a value that has fields"),
        Value::List(_) => {
            (MISMATCH, "pick an item first, as in `$list[0]`, or use pluck(…) to read every item's field")
        }
        _ => (MISMATCH, "only objects, lists, files and results have parts"),
    };
    Fault::new(code, format!("this is {}, so it has no {part}", value.described())).hint(hint)
}

/// `value.key` or `value[key]`. What is absent is null.
pub fn read(value: &Value, key: &Value) -> Result<Value, Fault> {
    let key = ops::payload(key)?;
    let index = || library::whole(key, "[…]").map(|index| index as usize);
    Ok(match (value, key.as_str()) {
        (Value::Object(object), _) => object.get(&object.key_for(field_name(key)?)).cloned().into(),
        (Value::List(list), Some("length")) => list.len().into(),
        (Value::Text(text), Some("length")) => text.chars().count().into(),
        (Value::List(list), None) => list.get(index()?).cloned().into(),
        (Value::Text(text), None) => text.chars().nth(index()?).map(EcoString::from).into(),
        (Value::File(file), Some(name)) => file.field(name).into(),
        (Value::Result(result), Some(name)) if CallResult::FIELDS.contains(&name) && ops::missing(value).is_none() => {
            if name == "output" {
                ops::output_of(result)
            } else {
                result.field(name).into()
            }
        }
        (Value::Result(_), _) => read(ops::payload(value)?, key)?,
        _ => return Err(no_parts(value, key)),
    })
}

/// Changes a value in place. If it was shared it is copied first, and that counts as memory taken.
#[inline]
pub fn in_place<T>(target: &mut Value, budget: &mut Budget, change: impl FnOnce(&mut Value, &mut Budget) -> T) -> T {
    let before = address(target);
    let changed = change(target, budget);
    if address(target) != before {
        budget.allocated(target.size());
    }
    changed
}

/// Puts a result's output in its place.
fn unwrap(target: &mut Value) -> Result<(), Fault> {
    if matches!(target, Value::Result(_)) {
        *target = ops::payload(target)?.clone();
    }
    Ok(())
}

/// Joins values, which [`ops::printable`] has passed, to the end of a text.
#[inline]
pub fn join<'a>(target: &mut Value, parts: impl Iterator<Item = &'a Value>, budget: &mut Budget) -> Result<(), Fault> {
    in_place(target, budget, |target, budget| {
        let Value::Text(text) = target else { return Ok(()) };
        let before = text.len();
        for part in parts {
            budget.allow(text.len() + part.size())?;
            ops::push_text(text, part);
        }
        budget.allocated(text.len() - before);
        Ok(())
    })
}

/// `target += more`. An error leaves the target as it was.
pub fn add(target: &mut Value, more: &Value, budget: &mut Budget) -> Result<(), Fault> {
    let more = ops::payload(more)?;
    match (ops::payload(target)?, more) {
        (left @ Value::Text(_), _) | (left, Value::Text(_)) => {
            left.as_str().map_or(Ok(()), |text| spelling::check_time(text, more))?;
            let more = ops::printable(more)?;
            if !matches!(target, Value::Text(_)) {
                *target = ops::printable(target)?.to_text().into();
            }
            join(target, [more].into_iter(), budget)
        }
        (Value::List(list), Value::List(items)) => {
            budget.allow(list.size().saturating_add(items.size()))?;
            budget.allocated(items.size());
            grow(target, items.iter().cloned(), budget)
        }
        (Value::List(_), _) if !more.is_null() => {
            let fault = ops::mismatch("`+` joins a list to another list", more);
            Err(fault.hint("to add one item, write `$list = append($list, $item)`"))
        }
        (left, _) => ops::arithmetic(Operator::Add, left, more).map(|sum| *target = sum),
    }
}

fn grow(target: &mut Value, items: impl IntoIterator<Item = Value>, budget: &mut Budget) -> Result<(), Fault> {
    unwrap(target)?;
    in_place(target, budget, |target, _| match target {
        Value::List(list) => {
            items.into_iter().for_each(|item| list.push(item));
            Ok(())
        }
        _ => Err(ops::mismatch("append() needs a list as `list`", target)),
    })
}

/// Changes the part of `target` that `keys` lead to. An error leaves the target as it was.
pub fn update(
    target: &mut Value,
    keys: &[Value],
    change: Change,
    value: Value,
    budget: &mut Budget,
) -> Result<(), Fault> {
    let Some((key, deeper)) = keys.split_first() else {
        return match change {
            Change::Set => {
                *target = ops::settled(value);
                Ok(())
            }
            Change::Add(cells) => {
                spelling::check_cells(true, target, &value, cells).and_then(|()| add(target, &value, budget))
            }
            Change::Subtract => ops::arithmetic(Operator::Subtract, target, &value).map(|rest| *target = rest),
            Change::Append | Change::AppendOrStart => {
                if change == Change::AppendOrStart && ops::is_absent(target) {
                    *target = List::default().into();
                }
                grow(target, [ops::settled(value)], budget)
            }
        };
    };
    let key = ops::payload(key)?;
    ops::payload(target)?;
    in_place(target, budget, |target, budget| match target {
        Value::Object(object) => {
            let name = object.key_for(field_name(key)?);
            if deeper.is_empty() && change == Change::Set || object.get(&name).is_some() {
                return object.update(name, |part| update(part, deeper, change, value, budget));
            }
            let mut part = Value::Null;
            update(&mut part, deeper, change, value, budget).map(|()| object.insert(name, part))
        }
        Value::List(list) if key.as_str().is_none() => {
            let (index, length) = (library::whole(key, "[…]")?, list.len());
            if index as usize == length && deeper.is_empty() && change == Change::Set {
                list.push(ops::settled(value));
                return Ok(());
            }
            list.update(index as usize, |part| update(part, deeper, change, value, budget)).unwrap_or_else(|| {
                let message = format!("there is no item {index} in a list of {length}");
                Err(Fault::new(INVALID, message).hint("items count from 0, and append(…) adds one to the end"))
            })
        }
        Value::Result(result) => match key.as_str() {
            Some(name) if name != "output" && CallResult::FIELDS.contains(&name) => {
                let message = format!("a result's `{name}` cannot be changed");
                Err(Fault::new(MISMATCH, message).hint("build an object of your own from the result's fields"))
            }
            name => {
                let keys = if name == Some("output") { deeper } else { keys };
                update(&mut Arc::make_mut(result).output, keys, change, value, budget)
            }
        },
        Value::Null => Err(no_parts(target, key).hint("start it as an empty object or list: `{}` or `[]`")),
        Value::List(_) => Err(no_parts(target, key)),
        _ => Err(ops::mismatch("only a part of an object or a list can be changed", target)),
    })
}
