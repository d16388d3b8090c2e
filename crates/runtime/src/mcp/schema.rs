//! A tool's JSON schemas, in the terms of an offer.

use promptscript_core::{Json, Param, Type, Value};
use serde_json::{Map, json};

/// How many schemas one tool's references may expand into, and how deep. Shared definitions can
/// double at every level.
const MOST_EXPANDED: usize = 2000;
const DEEPEST: usize = 24;

/// A schema whose local references are written out, so that any part of it can stand alone.
///
/// A cycle, a remote reference and whatever is past the limits accept anything. Nothing is fetched.
pub fn inline(root: &Json) -> Json {
    Inliner { root, open: vec!["#"], budget: MOST_EXPANDED }.schema(root, 0)
}

struct Inliner<'a> {
    root: &'a Json,
    /// The references that are being written out.
    open: Vec<&'a str>,
    budget: usize,
}

impl<'a> Inliner<'a> {
    fn schema(&mut self, schema: &'a Json, depth: usize) -> Json {
        let Some(keywords) = schema.as_object() else { return schema.clone() };
        self.budget = self.budget.saturating_sub(1);
        let mut flat = self.target(schema, depth).unwrap_or_default();
        for (keyword, value) in keywords {
            let mut inner = |schema| self.schema(schema, depth + 1);
            let value = match (keyword.as_str(), value) {
                ("$ref" | "$defs" | "definitions" | "$schema" | "$id", _) => continue,
                ("properties" | "patternProperties", Json::Object(named)) => {
                    named.iter().map(|(name, schema)| (name.clone(), inner(schema))).collect()
                }
                // Options that accept anything could all match, which `oneOf` would refuse.
                ("oneOf", Json::Array(options)) => {
                    flat.insert("anyOf".into(), options.iter().map(inner).collect());
                    continue;
                }
                ("anyOf" | "allOf" | "prefixItems" | "items", Json::Array(list)) => list.iter().map(inner).collect(),
                ("items" | "additionalProperties" | "propertyNames" | "contains", _) => inner(value),
                // These only narrow a schema, and the call is checked against the original.
                ("not" | "if" | "then" | "else" | "dependentSchemas", _) => continue,
                _ => value.clone(),
            };
            flat.insert(keyword.clone(), value);
        }
        Json::Object(flat)
    }

    fn target(&mut self, schema: &'a Json, depth: usize) -> Option<Map<String, Json>> {
        let reference = schema["$ref"].as_str()?;
        let target = self.root.pointer(reference.strip_prefix('#')?)?;
        if self.open.contains(&reference) || self.budget == 0 || depth > DEEPEST {
            return Some(target.get("type").map(|name| ("type".to_owned(), name.clone())).into_iter().collect());
        }
        self.open.push(reference);
        let flat = self.schema(target, depth + 1);
        self.open.pop();
        if let Json::Object(flat) = flat { Some(flat) } else { None }
    }
}

/// The fields of an object's schema, each with whether it is required. A union has the fields of all its options.
pub fn fields(schema: &Json) -> Vec<(&str, Json, bool)> {
    let required =
        |name: &str| schema["required"].as_array().is_some_and(|names| names.iter().any(|each| each == name));
    let own = schema["properties"].as_object().into_iter().flatten();
    let mut all: Vec<_> = own.map(|(name, field)| (name.as_str(), field.clone(), required(name))).collect();
    for (keyword, binding) in [("allOf", true), ("anyOf", false)] {
        for (name, field, needed) in schema[keyword].as_array().into_iter().flatten().flat_map(fields) {
            match all.iter_mut().find(|(known, ..)| *known == name) {
                None => all.push((name, field, needed && binding)),
                Some((_, known, _)) if *known != field => *known = json!({ keyword: [known.take(), field] }),
                Some(_) => {}
            }
        }
    }
    all
}

/// The parameter for a field.
pub fn param(name: &str, schema: Json, required: bool) -> Param {
    let core = core(&schema);
    let description = [&schema, core].into_iter().find_map(|schema| schema["description"].as_str());
    let choices = core["enum"].as_array().into_iter().flatten().chain(core.get("const"));
    let mut param = Param {
        required,
        choices: choices.filter(|choice| !choice.is_null()).map(Value::from).collect(),
        min: core["minimum"].as_f64(),
        max: core["maximum"].as_f64(),
        ..Param::new(name, ty(&schema), description.unwrap_or_default())
    };
    if let Some(default) = param.accept(&Value::from(&schema["default"])).ok().filter(|default| !default.is_null()) {
        (param.default, param.required) = (default, false);
    }
    Param { schema: Some(schema.into()), ..param }
}

/// The type that a schema's values have when they are not null.
pub fn ty(schema: &Json) -> Type {
    let core = core(schema);
    let listed = core["type"].as_array().map_or(std::slice::from_ref(&core["type"]), Vec::as_slice);
    let names: Vec<_> = listed.iter().filter_map(Json::as_str).filter(|name| *name != "null").collect();
    match names[..] {
        ["string"] => Type::Text,
        ["integer"] => Type::Integer,
        ["number"] => Type::Number,
        ["boolean"] => Type::Boolean,
        ["array"] => Type::List,
        ["object"] => Type::Json,
        _ => Type::Any,
    }
}

/// The schema inside a union with null, or inside an `allOf` of one.
fn core(schema: &Json) -> &Json {
    let options = ["anyOf", "allOf"].into_iter().filter_map(|keyword| schema[keyword].as_array()).flatten();
    match options.filter(|option| option["type"] != "null").collect::<Vec<_>>()[..] {
        [only] if schema.get("type").is_none() => core(only),
        _ => schema,
    }
}
