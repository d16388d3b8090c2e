//! The JSON schemas that models answer under. Where they can, they list every field and allow no other.

use promptscript_core::{Fault, Json, Param, Type, Value, excerpt};
use serde_json::json;

/// The definitions that a schema's references point to, under the key that they must have at its top.
pub(crate) type Definitions = serde_json::Map<String, Json>;

/// An object that has exactly these fields.
pub fn object<N: Into<String>>(fields: impl IntoIterator<Item = (N, Json)>) -> Json {
    let properties: Definitions = fields.into_iter().map(|(name, schema)| (name.into(), schema)).collect();
    let required: Vec<&String> = properties.keys().collect();
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

/// A schema for use inside another, with its definitions moved out so that its references still resolve.
pub(crate) fn embed(schema: &Json, definitions: &mut Definitions) -> Json {
    let mut schema = schema.clone();
    for key in ["$defs", "definitions"] {
        if let Some(Json::Object(own)) = schema.as_object_mut().and_then(|schema| schema.shift_remove(key))
            && let Json::Object(all) = definitions.entry(key).or_insert_with(|| json!({}))
        {
            all.extend(own);
        }
    }
    schema
}

/// A schema with the definitions of those that were embedded in it.
pub(crate) fn with(mut schema: Json, mut definitions: Definitions) -> Json {
    if let Json::Object(top) = &mut schema {
        top.append(&mut definitions);
    }
    schema
}

/// A new value for a parameter.
pub(crate) fn of_param(param: &Param, definitions: &mut Definitions) -> Json {
    if let Some(schema) = &param.schema {
        return embed(schema, definitions);
    }
    let mut schema = match param.ty {
        Type::Number | Type::Integer | Type::Boolean => json!({"type": param.ty.name()}),
        Type::List => json!({"type": "array", "items": {"type": "string"}}),
        Type::Coordinates => object([("lat", json!({"type": "number"})), ("lon", json!({"type": "number"}))]),
        Type::Json | Type::Named(_) => json!({"type": ["object", "array", "string", "number", "boolean"]}),
        _ => json!({"type": "string"}),
    };
    let choices = (!param.choices.is_empty()).then(|| param.choices.iter().map(Value::to_json).collect());
    let bound = |bound: Option<f64>| bound.map(|n| if n.fract() == 0.0 { Json::from(n as i64) } else { n.into() });
    for (key, value) in [("enum", choices), ("minimum", bound(param.min)), ("maximum", bound(param.max))] {
        if let Some(value) = value {
            schema[key] = value;
        }
    }
    schema
}

/// One of these names.
pub fn one_of<'a>(names: impl Iterator<Item = &'a str>) -> Json {
    json!({"type": "string", "enum": names.collect::<Vec<_>>()})
}

/// A new value, or the reason why there is none.
pub fn value_or_cannot(value: Json) -> [Json; 2] {
    [object([("value", value)]), object([("cannot", json!({"type": "string"}))])]
}

/// The failure of a statement whose model says that it cannot do it.
pub(crate) fn cannot(what: &str, reason: &Json) -> Fault {
    let reason = excerpt(reason.as_str().unwrap_or("it gave no reason"), 500);
    Fault::new("cannot", format!("the model could not {what}: {reason}"))
        .hint("a statement sees only what it mentions or its scope holds, and has only the tools that it mentions")
}

pub(crate) fn invalid_answer() -> Fault {
    Fault::new("invalid-answer", "the model's answer is not one of those that it was offered")
}
