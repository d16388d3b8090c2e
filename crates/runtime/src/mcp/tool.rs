//! A server's tools as offers.

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};

use promptscript_core::{EcoString, EffectKind, Failure, Fault, Json, Manifest, Object, Offer, Type, excerpt, nearest};
use rmcp::model::{self, CallToolRequestParams};

use super::schema;

/// The names under which SDKs wrap a plain result, as a tool's structured output must be an object.
const WRAPPERS: [&str; 2] = ["result", "content"];

pub struct Tool {
    pub offer: Arc<Offer>,
    /// The field that holds the whole of its structured output, if that is only a wrapper.
    pub wrapper: Option<&'static str>,
    name: String,
    /// The server's names for the offer's parameters, in their order.
    fields: Vec<String>,
    takes: Contract,
    gives: Option<Contract>,
}

/// A schema as the server wrote it.
struct Contract {
    schema: Json,
    /// `None` for a schema that cannot be compiled here, which is left to the server.
    validator: OnceLock<Option<jsonschema::Validator>>,
}

impl Contract {
    fn new(schema: &model::JsonObject) -> Self {
        Self { schema: Json::Object(schema.clone()), validator: OnceLock::new() }
    }

    /// Where a value first breaks it, and how.
    fn breach(&self, value: &Json) -> Option<(String, String)> {
        let validator = self.validator.get_or_init(|| jsonschema::validator_for(&self.schema).ok()).as_ref()?;
        let error = validator.validate(value).err()?;
        Some((error.instance_path().as_str().trim_start_matches('/').into(), excerpt(&error.to_string(), 300)))
    }
}

/// The tools, with whatever the project's `functions` tables say about them.
pub fn describe(declared: &Manifest, tools: Vec<model::Tool>) -> Result<Vec<Tool>, Fault> {
    let names = identifiers(tools.iter().map(|tool| tool.name.as_ref()));
    let mut tools: Vec<_> =
        tools.iter().zip(&names).map(|(tool, name)| Tool::new(&declared.name, name, tool)).collect();
    for amendment in &declared.offers {
        let function = amendment.function.as_deref().unwrap_or_default();
        let Some(index) = names.iter().position(|name| name == function) else {
            let hint = match nearest(function, &names) {
                Some(close) => format!("did you mean `{close}`?"),
                None => format!("each offer of an MCP server is one of its tools: {}", names.join(", ")),
            };
            return Err(Fault::new("invalid-project", format!("the server has no tool for {amendment}")).hint(hint));
        };
        amend(Arc::make_mut(&mut tools[index].offer), amendment)?;
    }
    Ok(tools)
}

/// The project knows what a server cannot: whether to trust its hints, and what is a destination.
fn amend(offer: &mut Offer, declared: &Offer) -> Result<(), Fault> {
    (offer.effect, offer.ai) = (declared.effect, declared.ai);
    offer.examples.clone_from(&declared.examples);
    if !declared.description.is_empty() {
        offer.description.clone_from(&declared.description);
    }
    for wanted in &declared.params {
        let name = offer.find_param(&wanted.name)?.name.clone();
        for param in offer.params.iter_mut().filter(|param| param.name == name) {
            (param.destination, param.allow, param.aliases) =
                (wanted.destination, wanted.allow.clone(), wanted.aliases.clone());
            if !wanted.default.is_null() {
                (param.default, param.required) = (param.accept(&wanted.default)?, false);
            }
        }
    }
    Ok(())
}

impl Tool {
    fn new(module: &EcoString, function: &EcoString, tool: &model::Tool) -> Self {
        let (takes, gives) = (Contract::new(&tool.input_schema), tool.output_schema.as_deref().map(Contract::new));
        let input = schema::inline(&takes.schema);
        let fields = schema::fields(&input);
        let names = identifiers(fields.iter().map(|(name, ..)| *name));
        let params =
            fields.iter().zip(&names).map(|((_, field, required), name)| schema::param(name, field.clone(), *required));

        let mut output = gives.as_ref().map(|gives| schema::inline(&gives.schema));
        let only_field = |name: &&str| {
            let fields = output.as_ref().and_then(|output| output["properties"].as_object());
            fields.is_some_and(|fields| fields.len() == 1 && fields.contains_key(*name))
        };
        let wrapper = WRAPPERS.into_iter().find(only_field);
        if let (Some(name), Some(output)) = (wrapper, &mut output) {
            *output = output["properties"][name].take();
        }

        let hints = tool.annotations.as_ref();
        let offer = Offer {
            module: module.clone(),
            function: Some(function.clone()),
            description: tool.description.as_deref().or(tool.title.as_deref()).unwrap_or_default().into(),
            output: output.as_ref().map_or(Type::Any, schema::ty),
            output_schema: output.map(Arc::new),
            params: params.collect(),
            effect: match hints.map(|hints| (hints.read_only_hint, hints.idempotent_hint)) {
                Some((Some(true), _)) => EffectKind::Read,
                Some((_, Some(true))) => EffectKind::Idempotent,
                _ => EffectKind::Write,
            },
            ..Offer::default()
        };
        let fields = fields.iter().map(|(name, ..)| (*name).into()).collect();
        Self { offer: Arc::new(offer), wrapper, name: tool.name.to_string(), fields, takes, gives }
    }

    /// The request for a call, once its arguments fit the server's whole schema.
    pub fn request(&self, params: &Object) -> Result<CallToolRequestParams, Failure> {
        let given = self.offer.params.iter().zip(&self.fields);
        let arguments: serde_json::Map<_, _> =
            given.filter_map(|(param, field)| Some((field.clone(), params.get(&param.name)?.to_json()))).collect();
        if let Some((place, how)) = self.takes.breach(&Json::Object(arguments.clone())) {
            let subject = if place.is_empty() { "the arguments do".into() } else { format!("`{place}` does") };
            return Err(format!("{subject} not fit {}: {how}", self.offer).into());
        }
        Ok(CallToolRequestParams::new(self.name.clone()).with_arguments(arguments))
    }

    /// Refuses structured output that breaks the tool's schema, which workflows were checked against.
    pub fn check_output(&self, output: &Json) -> Result<(), Failure> {
        let Some((place, how)) = self.gives.as_ref().and_then(|gives| gives.breach(output)) else { return Ok(()) };
        let at = if place.is_empty() { String::new() } else { format!(" at `{place}`") };
        Err(format!("{} ran, but its output breaks its own schema{at}: {how}", self.offer).into())
    }
}

/// Names that a workflow can write, all different. One that is already fine keeps its spelling.
fn identifiers<'a>(names: impl Iterator<Item = &'a str> + Clone) -> Vec<EcoString> {
    let plain = |name: &str| {
        let word = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        if word.starts_with(|c: char| !c.is_ascii_digit()) { word } else { format!("_{word}") }
    };
    let reserved: HashSet<_> = names.clone().collect();
    let mut taken = HashSet::new();
    let unique = |name: &str| {
        let mut word = plain(name);
        while (word != name && reserved.contains(word.as_str())) || !taken.insert(word.clone()) {
            word.push('_');
        }
        word.into()
    };
    names.map(unique).collect()
}
