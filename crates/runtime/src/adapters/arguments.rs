//! Fitting a call's arguments to its offer.

use std::sync::Arc;

use promptscript_core::{CallResult, Failure, Fault, File, Object, Offer, Type, Value, convert};

use crate::models::conforms;

/// Turns a handle, a path or a descriptor into a file. `None` for a value that is none of those.
pub(crate) type Resolve<'a> = &'a dyn Fn(&Value) -> Option<Result<Arc<File>, Failure>>;

pub(crate) struct Arguments {
    pub input: Value,
    pub params: Object,
}

impl Arguments {
    /// The result that lets a called workflow start on these arguments.
    pub fn admitted(self) -> CallResult {
        CallResult::of(Object::from_iter([("input", self.input), ("params", self.params.into())]))
    }
}

fn payload(value: &Value) -> &Value {
    if let Value::Result(result) = value { &result.output } else { value }
}

/// The arguments under their own names and types, with defaults.
pub(crate) fn bind(
    offer: &Offer,
    input: &Value,
    params: &Object,
    chat: Option<&str>,
    resolve: Resolve,
) -> Result<Arguments, Failure> {
    let bad = |failure: Failure| Failure { kind: failure.kind.or(Some("bad_input")), ..failure };
    let input = bind_input(offer, payload(input), resolve).map_err(bad)?;
    let params = bind_params(offer, params, chat, resolve).map_err(|fault| bad(fault.into()))?;
    Ok(Arguments { input, params })
}

fn bind_input(offer: &Offer, input: &Value, resolve: Resolve) -> Result<Value, Failure> {
    let takes = &offer.input;
    if takes.is_empty() {
        return Ok(Value::Null);
    }
    let converted = |value: &Value| takes.iter().find_map(|ty| convert(value, ty));
    let mismatch =
        |given: String| Failure::new(format!("{offer} takes {}, but was given {given}", Type::either(takes)));
    let fitted = |file: Arc<File>| {
        converted(&file.clone().into())
            .ok_or_else(|| mismatch(format!("{}, which is {}", file.name(), file.kind.described())))
    };
    let as_it_is = match input {
        // Text where text is wanted is never a path.
        Value::Text(_) if let Some(text) = converted(input) => return Ok(text),
        Value::File(_) => None,
        _ => takes.iter().filter(|ty| **ty != Type::Text).find_map(|ty| convert(input, ty)),
    };
    let may_be_file = input.as_file().is_some() || takes.iter().any(Type::is_file);
    let holds_files =
        || matches!(input, Value::List(items) if items.iter().any(|item| payload(item).as_file().is_some()));
    match may_be_file.then(|| resolve(input)).flatten() {
        // Where JSON is wanted too, an object with a `name` need not be a descriptor.
        Some(found) => found.and_then(fitted).or_else(|failure| as_it_is.ok_or(failure)),
        None if as_it_is.is_none() && holds_files() => {
            Err(mismatch("a list of files: give it one at a time, in a loop".into()))
        }
        None => as_it_is.or_else(|| converted(input)).ok_or_else(|| mismatch(input.described())),
    }
}

pub(crate) fn bind_params(
    offer: &Offer,
    given: &Object,
    chat: Option<&str>,
    resolve: Resolve,
) -> Result<Object, Fault> {
    let invalid = |message: String| Fault::new("invalid-parameter", message);
    let mut named = Vec::with_capacity(given.len());
    for (name, value) in given.iter() {
        let param = offer.find_param(name)?;
        if named.iter().any(|(earlier, _)| *earlier == &param.name) {
            return Err(invalid(format!("`{}` is given twice, once as `{name}`", param.name)));
        }
        // Falling back on the default would send it to someone whom nobody chose.
        if param.destination && payload(value).is_null() {
            return Err(invalid(format!("`{name}` says where it goes, but is null")));
        }
        named.push((&param.name, payload(value)));
    }
    let mut bound = Object::new();
    for param in &offer.params {
        let stated =
            named.iter().find(|(name, value)| **name == param.name && !value.is_null()).map(|(_, value)| *value);
        let from_chat = chat.filter(|_| param.from_chat).map(Value::from);
        let value = stated.or(from_chat.as_ref()).unwrap_or(&param.default);
        if value.is_null() {
            if param.required {
                return Err(Fault::new("missing-parameter", format!("{offer} needs a value for `{}`", param.name)));
            }
            continue;
        }
        let value = match param.ty.is_file().then(|| resolve(value)).flatten() {
            Some(found) => {
                param.accept(&found.map_err(|failure| invalid(format!("`{}`: {failure}", param.name)))?.into())?
            }
            None => param.accept(value)?,
        };
        if let Some(schema) = &param.schema {
            conforms(schema, &value.to_json()).map_err(|why| invalid(format!("`{}` is wrong: {why}", param.name)))?;
        }
        bound.insert(param.name.clone(), value);
    }
    Ok(bound)
}
