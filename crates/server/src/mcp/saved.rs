//! Saved workflows as tools.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use promptscript_core::{EffectKind, Fault, File, Inputs, Json, Object, Offer, Param, Source, Type, Value, convert};
use promptscript_runtime::{Endpoint, Listing, Runtime};
use promptscript_script::Declarations;
use rmcp::RoleServer;
use rmcp::model::{JsonObject, Tool, ToolAnnotations};
use rmcp::service::RequestContext;
use serde_json::json;

use super::runs::Job;
use super::{Reply, Server, tools};

/// A script with a `workflow` header, or a `[workflows]` table.
pub struct Saved {
    offer: Offer,
    path: PathBuf,
    /// The declared type that it takes.
    takes: Option<Arc<Json>>,
    /// Whether its offer is a table's, which binds only where it is called as a module.
    is_table: bool,
}

/// The project's saved workflows as they are on disk now: all of them, or those of one name.
pub fn find(runtime: &Runtime, only: Option<&str>) -> Vec<Saved> {
    let project = runtime.project();
    let describe = |listed: crate::saved::Saved| {
        let name = listed.name.filter(|name| only.is_none_or(|only| name == only))?;
        let path = project.root().join(listed.path);
        let mut tables = project.modules.iter().filter(|module| matches!(module.route.endpoint, Endpoint::File(_)));
        if let Some(table) = tables.find(|module| module.manifest.name == name) {
            return Some(Saved { offer: Offer::clone(table.manifest.offer(None)?), path, takes: None, is_table: true });
        }
        let Declarations { header, types, takes } = promptscript_script::declarations(&project.source(&path).ok()?);
        let takes = types.into_iter().find(|(name, _)| takes == [name.clone()]).map(|(_, schema)| schema);
        Some(Saved { offer: header?, path, takes, is_table: false })
    };
    crate::saved::list(project).into_iter().filter_map(describe).collect()
}

/// A tool for each name. One whose file has mistakes is listed too, and tells of them when it is called.
pub async fn tools(runtime: &Runtime) -> Vec<Tool> {
    let all: BTreeMap<_, _> = find(runtime, None).into_iter().map(|each| (each.offer.module.clone(), each)).collect();
    let names: Vec<_> = all.keys().cloned().collect();
    // Asked for together, their effects take one search of the project.
    let modules = if names.is_empty() { Vec::new() } else { runtime.modules(&names).await };
    let describe = |(saved, (_, module)): (&Saved, Listing)| {
        // Another module may have its name.
        let is_it = |offer: &Offer| offer.description == saved.offer.description && offer.params == saved.offer.params;
        let only_reads = module.is_ok_and(|module| {
            module.offer(None).is_some_and(|offer| is_it(offer) && offer.effect == EffectKind::Read)
        });
        saved.describe().annotate(ToolAnnotations::new().read_only(only_reads))
    };
    all.values().zip(modules).map(describe).collect()
}

/// The error for a name that several files declare.
pub fn ambiguous(several: &[Saved]) -> Fault {
    let names: Vec<_> =
        several.iter().map(|saved| saved.path.file_name().unwrap_or_default().to_string_lossy()).collect();
    Fault::new("duplicate-name", format!("this workflow is declared in {}", names.join(" and ")))
        .hint("the operator must rename all but one")
}

impl Saved {
    fn name(&self) -> &str {
        &self.offer.module
    }

    /// The name of an argument that is not a parameter, which gives way to a parameter that has it.
    fn key(&self, name: &str) -> String {
        if self.offer.params.iter().any(|param| param.name == name) {
            self.key(&format!("_{name}"))
        } else {
            name.into()
        }
    }

    pub fn describe(&self) -> Tool {
        let Offer { module, description, input, params, .. } = &self.offer;
        let (files, values): (Vec<_>, Vec<_>) = input.iter().cloned().partition(Type::is_file);
        let (mut properties, mut required) = (JsonObject::new(), Vec::new());
        let value = match &values[..] {
            [] => None,
            [only] => Some(self.takes.as_deref().cloned().unwrap_or_else(|| type_schema(only))),
            several => Some(json!({"anyOf": several.iter().map(type_schema).collect::<Json>()})),
        };
        if let Some(mut schema) = value {
            if schema.get("description").is_none() {
                schema["description"] = format!("What it works on: {}", Type::either(&values)).into();
            }
            properties.insert(self.key("input"), schema);
        }
        if !files.is_empty() {
            let description = format!("The path of {}, in the workspace or from an earlier run", Type::either(&files));
            properties.insert(self.key("file"), json!({"type": "string", "description": description}));
        }
        if input.contains(&Type::Any) {
            properties.insert(self.key("files"), tools::paths());
        }
        if properties.len() == 1 {
            required.extend(properties.keys().cloned());
        }
        for param in params {
            properties.insert(param.name.to_string(), param_schema(param));
            required.extend((param.required && param.default.is_null()).then(|| param.name.to_string()));
        }
        let description =
            if description.is_empty() { format!("Runs the workflow {module}") } else { description.clone() };
        Tool::new(module.to_string(), description, tools::schema(properties.into(), required.into()))
    }

    /// Runs it on arguments that fit its schema.
    pub async fn call(&self, server: &Server, given: Json, call: RequestContext<RoleServer>) -> Reply {
        let (input, file) = (given.get(self.key("input")).map(Value::from), given.get(self.key("file")));
        let files = server.files(file.unwrap_or(&given[self.key("files")]))?;
        let fits =
            |file: &Arc<File>| self.offer.input.iter().any(|ty| convert(&Value::File(file.clone()), ty).is_some());
        if let Some(file) = files.iter().find(|file| !fits(file)) {
            let (takes, is) = (Type::either(&self.offer.input), file.kind.described());
            let message = format!("{} takes {takes}, but {} is {is}", self.name(), file.name());
            return Err(Fault::new("incompatible-input", message).into());
        }
        let stated = |param: &Param| Some((param.name.clone(), Value::from(given.get(param.name.as_str())?)));
        let params: Object = self.offer.params.iter().filter_map(stated).collect();
        let (workflow, inputs) = if self.is_table {
            let script = self.caller(&params, input.is_none().then_some(files.len()));
            let data = Object::from_iter([("input", input.unwrap_or_default()), ("params", params.into())]);
            let workflow = server.runtime.check(&Source::new(format!("({})", self.name()), script)).await;
            (workflow, Inputs { data: Some(data.into()), files, ..Inputs::default() })
        } else {
            let prompt = input.as_ref().and_then(Value::as_str).unwrap_or_default().into();
            (server.runtime.load(&self.path).await?, Inputs { prompt, data: input, files, params, ..Inputs::default() })
        };
        server.perform(Job::Run(workflow, Box::new(server.start(inputs))), call).await
    }

    /// A script that calls it as a module. The agent's values stay data, so none becomes a trusted literal.
    fn caller(&self, params: &Object, files: Option<usize>) -> String {
        let input = match files {
            None | Some(0) => "$given.input",
            Some(1) => "$file",
            Some(_) => "$files",
        };
        let pairs: Vec<_> = params.iter().map(|(name, _)| format!("{name}=$given.params.{name}")).collect();
        let with = if pairs.is_empty() { String::new() } else { format!(" with {}", pairs.join(", ")) };
        format!(
            "$given = takeInJson();\ngive {input} to {} as $result{with} else {{\n    report $error;\n}}\nreturn $result.output;\n",
            self.offer
        )
    }
}

/// The JSON schema of a parameter.
pub fn param_schema(param: &Param) -> Json {
    let declared = param.schema.as_deref().filter(|schema| schema.is_object());
    let mut schema = declared.cloned().unwrap_or_else(|| type_schema(&param.ty));
    let details = [
        ("description", json!(Some(&param.description).filter(|text| !text.is_empty()))),
        ("enum", json!(Some(&param.choices).filter(|choices| !choices.is_empty() && declared.is_none()))),
        ("default", param.default.to_json()),
        ("minimum", json!(param.min)),
        ("maximum", json!(param.max)),
    ];
    for (key, value) in details.into_iter().filter(|(_, value)| !value.is_null()) {
        schema[key] = value;
    }
    schema
}

fn type_schema(ty: &Type) -> Json {
    match ty {
        _ if ty.is_text() => json!({"type": "string"}),
        _ if ty.is_file() => json!({"type": "string", "description": format!("The path of {}", ty.described())}),
        Type::Number | Type::Integer | Type::Boolean => json!({"type": ty.name()}),
        Type::List => json!({"type": "array", "items": {}}),
        Type::Coordinates => {
            let properties = json!({"lat": {"type": "number"}, "lon": {"type": "number"}});
            json!({"type": "object", "properties": properties, "required": ["lat", "lon"]})
        }
        _ => json!({}),
    }
}
