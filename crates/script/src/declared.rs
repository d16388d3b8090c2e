//! Declared types as JSON schemas, and the `workflow` header as an offer.

use std::sync::Arc;

use ecow::EcoString;
use foldhash::{HashMap, HashSet};
use promptscript_core::{Diagnostic, Json, Offer, Param, Resolver, Source, Type, Value};
use serde_json::{Map, json};

use crate::ops;
use crate::report::Report;
use crate::syntax::Span;
use crate::syntax::ast::{Header, Parameter, Qualified, TypeDecl, TypeExpr, TypeKind};
use crate::unit::Unit;

/// How many parts the types of a program may have in all, once each name is replaced by what it stands for.
const MAX_PARTS: usize = 100_000;

/// How deeply a type may nest. A schema takes two levels of JSON for each.
const MAX_DEPTH: usize = 40;

/// The types that need no declaration.
pub const BASIC: [&str; 6] = ["text", "number", "integer", "boolean", "date", "json"];

/// What a file offers to the rest of its project.
#[derive(Clone, Debug, Default)]
pub struct Declarations {
    /// Its `workflow` header. The effect and `ai` are left for the runtime to work out.
    pub header: Option<Offer>,
    /// Its types, each as a schema that refers to nothing else.
    pub types: Vec<(EcoString, Arc<Json>)>,
    /// The types that its header takes, by the names that were written.
    pub takes: Vec<EcoString>,
}

/// Reads what a file declares, whatever errors it has elsewhere. A type that needs another file is left out.
pub fn declarations(source: &Source) -> Declarations {
    let report = &mut Report::default();
    let units = [Unit::parse(source, report)];
    let mut types = Types::new(&units, None);
    let script = &units[0].script;
    let header = script.header.as_ref().map(|header| types.offer(header, report));
    let schemas = script
        .types
        .iter()
        .filter_map(|decl| Some((decl.name.text.clone(), Arc::new(types.declared(0, decl, report)?))));
    let takes = script.header.iter().flat_map(|header| &header.takes).map(|name| name.text.clone()).collect();
    Declarations { header, types: schemas.collect(), takes }
}

/// Turns types into schemas. Each method gives nothing after it has reported an error.
pub struct Types<'a> {
    units: &'a [Unit],
    resolver: Option<&'a dyn Resolver>,
    declared: HashMap<(usize, &'a str), &'a TypeDecl>,
    /// The declarations that are being expanded.
    chain: Vec<&'a TypeDecl>,
    depth: usize,
    parts: usize,
}

impl<'a> Types<'a> {
    pub fn new(units: &'a [Unit], resolver: Option<&'a dyn Resolver>) -> Self {
        let of_unit = |(index, unit): (usize, &'a Unit)| {
            unit.script.types.iter().map(move |decl| ((index, decl.name.text.as_str()), decl))
        };
        let declared = units.iter().enumerate().flat_map(of_unit).collect();
        Self { units, resolver, declared, chain: Vec::new(), depth: 0, parts: 0 }
    }

    fn error(&self, unit: usize, span: Span, code: &str, message: String) -> Diagnostic {
        Diagnostic::error(code, message).at(span.place(&self.units[unit].source))
    }

    /// The schema of a declaration, titled with its name.
    pub fn declared(&mut self, unit: usize, decl: &'a TypeDecl, report: &mut Report) -> Option<Json> {
        if self.chain.iter().any(|outer| std::ptr::eq(*outer, decl)) {
            let error =
                self.error(unit, decl.name.span, "invalid-type", format!("`{}` contains itself", decl.name.text));
            report.add(error.hint("use a flat list, in which an item names its parent by an id"));
            return None;
        }
        self.chain.push(decl);
        let schema = self.described(unit, decl, report);
        self.chain.pop();
        let mut schema = schema?;
        schema["title"] = decl.name.text.as_str().into();
        Some(schema)
    }

    fn described(&mut self, unit: usize, decl: &'a TypeDecl, report: &mut Report) -> Option<Json> {
        let mut schema = self.schema(unit, &decl.ty, report)?;
        if !decl.description.is_empty() {
            schema["description"] = decl.description.as_str().into();
        }
        Some(schema)
    }

    pub fn schema(&mut self, unit: usize, ty: &'a TypeExpr, report: &mut Report) -> Option<Json> {
        self.parts += 1;
        if self.parts > MAX_PARTS || self.depth >= MAX_DEPTH {
            if self.parts <= MAX_PARTS + 1 {
                let error = self.error(unit, ty.span, "too-complex", "this type is too large or too deep".into());
                report.add(error.hint("extract the data in several smaller steps"));
            }
            return None;
        }
        self.depth += 1;
        let schema = match &ty.kind {
            TypeKind::Named(name) => self.named(unit, name, report),
            TypeKind::Choice(choices) => Some(json!({"type": "string", "enum": choices})),
            TypeKind::List(item) => self.schema(unit, item, report).map(|item| json!({"type": "array", "items": item})),
            TypeKind::Record(fields) => self.record(unit, fields, report),
        };
        self.depth -= 1;
        schema.map(|schema| if ty.optional { json!({"anyOf": [schema, {"type": "null"}]}) } else { schema })
    }

    fn record(&mut self, unit: usize, fields: &'a [TypeDecl], report: &mut Report) -> Option<Json> {
        let (mut properties, mut seen) = (Map::new(), HashSet::default());
        for field in fields {
            let name = &field.name;
            if !seen.insert(&name.text) {
                let message = format!("the field `{}` is declared twice", name.text);
                report.add(
                    self.error(unit, name.span, "duplicate-name", message).hint("remove or rename one of the two"),
                );
            }
            properties.extend(self.described(unit, field, report).map(|schema| (name.text.to_string(), schema)));
        }
        let required: Vec<_> = fields.iter().filter(|field| !field.ty.optional).map(|field| &field.name.text).collect();
        (properties.len() == seen.len()).then(|| {
            let mut schema =
                json!({"type": "object", "properties": {}, "required": required, "additionalProperties": false});
            schema["properties"] = properties.into();
            schema
        })
    }

    fn named(&mut self, from: usize, name: &Qualified, report: &mut Report) -> Option<Json> {
        let text = name.name.text.as_str();
        let unit = match (&name.import, text) {
            (Some(alias), _) => self.units[from].import(alias, report)?,
            (None, "text") => return Some(json!({"type": "string"})),
            (None, "date") => return Some(json!({"type": "string", "format": "date"})),
            (None, "number" | "integer" | "boolean") => return Some(json!({"type": text})),
            (None, "json") => return Some(json!({})),
            (None, _) => from,
        };
        if let Some(decl) = self.declared.get(&(unit, text)) {
            return self.declared(unit, decl, report);
        }
        let script = &self.units[unit].script;
        if script.unreadable.contains(&name.name.text) || report.is_full() {
            return None;
        }
        let ours = match text {
            "string" | "str" | "String" => Some("write `text`".into()),
            "int" | "float" | "double" | "decimal" => Some("write `number`, or `integer` for a whole one".into()),
            "list" | "array" => Some("write the items' type in brackets, as in `[text]`".into()),
            _ => report.suggest("", text, script.types.iter().map(|decl| decl.name.text.as_str()).chain(BASIC)),
        };
        let elsewhere = self.resolver.filter(|_| name.import.is_none()).map(|resolver| resolver.declared_type(text));
        if let Some(Ok(schema)) = elsewhere {
            return schema.is_object().then(|| Json::clone(&schema));
        }
        let hint = ours.unwrap_or_else(|| format!("declare it, as in `type {text} {{ name: text }}`"));
        report.add(self.error(from, name.span(), "unknown-type", format!("there is no type `{text}`")).hint(hint));
        None
    }

    /// A header's type as offers know it, with a schema where that says more.
    fn offered(&mut self, ty: &'a TypeExpr, report: &mut Report) -> (Type, Option<Arc<Json>>) {
        match &ty.kind {
            TypeKind::Named(Qualified { import: None, name })
                if !self.declared.contains_key(&(0, name.text.as_str())) =>
            {
                if let Some(known) = Type::KNOWN.into_iter().find(|known| known.name() == name.text) {
                    return (known, None);
                }
            }
            TypeKind::List(item) if matches!(self.offered(item, report), (item, None) if item.is_file()) => {
                return (Type::List, None);
            }
            _ => {}
        }
        let Some(schema) = self.schema(0, ty, report) else { return (Type::Any, None) };
        let shown = match without_null(&schema)["type"].as_str() {
            Some("string") => Type::Text,
            Some("array") => Type::List,
            Some(same @ ("number" | "integer" | "boolean")) => same.into(),
            _ => Type::Json,
        };
        (shown, Some(Arc::new(schema)))
    }

    /// The offer that the header of the first unit declares.
    pub fn offer(&mut self, header: &'a Header, report: &mut Report) -> Offer {
        let mut input: Vec<Type> = header.takes.iter().map(|name| name.text.as_str().into()).collect();
        for (name, ty) in header.takes.iter().zip(&mut input).filter(|(_, ty)| matches!(ty, Type::Named(_))) {
            let name = Qualified { import: None, name: name.clone() };
            let text = self.named(0, &name, report).is_some_and(|schema| schema["type"] == "string");
            *ty = if text { Type::Text } else { Type::Json };
        }
        if input.is_empty() && self.units[0].script.reads_input {
            input.push(Type::Any);
        }
        let (output, output_schema) = header.gives.as_ref().map(|ty| self.offered(ty, report)).unwrap_or_default();
        let params = header.params.iter().map(|parameter| self.param(parameter, report)).collect();
        let (module, description) = (header.name.text.clone(), header.description.clone());
        Offer { module, description, input, output, output_schema, params, ..Offer::default() }
    }

    fn param(&mut self, parameter: &'a Parameter, report: &mut Report) -> Param {
        let (ty, schema) = parameter.ty.as_ref().map(|ty| self.offered(ty, report)).unwrap_or_default();
        let choices = schema.as_ref().and_then(|schema| without_null(schema)["enum"].as_array());
        let mut param = Param {
            required: parameter.default.is_none() && !parameter.ty.as_ref().is_some_and(|ty| ty.optional),
            choices: choices.into_iter().flatten().map(Value::from).collect(),
            schema: schema.clone(),
            ..Param::new(&parameter.var.name, ty, &parameter.description)
        };
        if let Some(default) = &parameter.default
            && let Some(value) = ops::constant(default).filter(|value| !value.is_null())
        {
            match param.accept(&value) {
                Ok(value) => param.default = value,
                Err(fault) => {
                    let place = default.span.place(&self.units[0].source);
                    report.add(fault.hint("change the default or the type").at(place));
                }
            }
        }
        param
    }
}

/// The schema of an optional value when it is present.
pub fn without_null(schema: &Json) -> &Json {
    match schema["anyOf"].as_array().map(Vec::as_slice) {
        Some([present, absent]) if absent["type"] == "null" => present,
        _ => schema,
    }
}
