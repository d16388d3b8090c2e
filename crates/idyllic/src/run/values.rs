//! Reading values: fields, items, and the files in them.

use std::sync::Arc;

use promptscript_core::{EcoString, Fault, File, Inputs, Object, Value};

use crate::check::no_field;
use crate::names::find;
use crate::syntax::marks::list_item;

/// The list or object that a text spells in JSON, or else the value as it is.
pub fn parsed(value: &Value) -> Value {
    let json = value.as_str().filter(|text| text.trim_start().starts_with(['{', '[']));
    json.and_then(|text| Value::parse_json(text).ok()).unwrap_or_else(|| value.clone())
}

/// A field, whose name is matched as a mention's is. `file` is the one that the value is the text of.
pub fn field(value: &Value, file: Option<&Arc<File>>, name: &str) -> Result<Value, Fault> {
    let fields = match (parsed(value), file) {
        (Value::Object(fields), _) => fields,
        (Value::File(file), _) => file.descriptor(),
        (_, Some(file)) => file.descriptor(),
        (Value::List(items), _) => [("length", items.len().into())].into_iter().collect(),
        _ => Object::new(),
    };
    let names: Vec<_> = fields.iter().map(|(name, _)| name).collect();
    let found = find(name, names.iter(), |name| name).and_then(|name| fields.get(name));
    found.cloned().ok_or_else(|| no_field(name, names.iter()))
}

/// The items of a list, or the lines of a text without their bullets.
pub fn items(value: &Value) -> Result<Vec<Value>, Fault> {
    match parsed(value) {
        Value::Null => Ok(Vec::new()),
        Value::List(items) => Ok(items.into_vec()),
        Value::Text(text) => {
            let lines = text.lines().map(str::trim).map(|line| list_item(line).unwrap_or(line));
            Ok(lines.filter(|line| !line.is_empty()).map(Value::from).collect())
        }
        file @ Value::File(_) => Ok(vec![file]),
        other => Err(Fault::new("not-a-list", format!("a list is needed here, but this is {}", other.described()))
            .hint("if one of its fields is the list, name it, as in `@order.lines`")),
    }
}

/// The files in a value, in order.
pub fn files(value: &Value) -> Vec<Arc<File>> {
    match value {
        Value::File(file) => vec![file.clone()],
        Value::List(items) => items.iter().flat_map(files).collect(),
        Value::Object(fields) => fields.iter().flat_map(|(_, field)| files(field)).collect(),
        _ => Vec::new(),
    }
}

/// A value as a model or a person reads it. A list has an item on each line, so that it can be cut between them.
pub fn written(value: &Value) -> EcoString {
    match value {
        Value::List(items) if !items.is_empty() => {
            format!("[\n{}\n]", items.iter().map(Value::to_json_text).collect::<Vec<_>>().join(",\n")).into()
        }
        Value::File(file) => format!("the file {} ({})", file.path, file.mime).into(),
        other => other.to_text(),
    }
}

/// What `@input` stands for: the one thing that the run was given, or an object of all of them.
pub fn input(inputs: &Inputs) -> Option<Value> {
    let prompt = (!inputs.prompt.is_empty()).then(|| Value::from(inputs.prompt.clone()));
    let files = match &inputs.files[..] {
        [] => None,
        [only] => Some(only.clone().into()),
        _ => input_part(inputs, "files"),
    };
    // What a calling workflow gives is in `data` and once more in one of the others.
    let data = inputs.data.clone().filter(|data| Some(data) != prompt.as_ref() && !data.is_null());
    let files = files.filter(|_| data.as_ref().is_none_or(|data| self::files(data).is_empty()));
    let given = [("prompt", prompt), ("files", files), ("data", data)].into_iter();
    let given: Object = given.filter_map(|(name, value)| Some((name, value?))).collect();
    match given.len() {
        0 => (!inputs.params.is_empty()).then(|| inputs.params.clone().into()),
        1 => given.get_index(0).map(|(_, only)| only.clone()),
        _ => Some(given.into()),
    }
}

/// What `@input.name` stands for when the input's own JSON has no such field.
pub fn input_part(inputs: &Inputs, name: &str) -> Option<Value> {
    Some(match name {
        _ if let Ok(param) = field(&inputs.params.clone().into(), None, name) => param,
        "prompt" | "text" => inputs.prompt.clone().into(),
        "files" => inputs.files.iter().cloned().map(Value::from).collect::<Vec<_>>().into(),
        "file" => inputs.files.first().cloned().into(),
        "data" => inputs.data.clone().into(),
        "conversation" => inputs.conversation.clone(),
        _ => return None,
    })
}
