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
    schema: Json,
    /// `None` for a schema that cannot be compiled here, which is left to the server.
    validator: OnceLock<Option<jsonschema::Validator>>,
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
        let original = Json::Object((*tool.input_schema).clone());
        let input = schema::inline(&original);
        let fields = schema::fields(&input);
        let names = identifiers(fields.iter().map(|(name, ..)| *name));
        let params =
            fields.iter().zip(&names).map(|((_, field, required), name)| schema::param(name, field.clone(), *required));

        let mut output = tool.output_schema.as_ref().map(|schema| schema::inline(&Json::Object((**schema).clone())));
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
        Self {
            offer: Arc::new(offer),
            wrapper,
            name: tool.name.to_string(),
            fields,
            schema: original,
            validator: OnceLock::new(),
        }
    }

    /// The request for a call, once its arguments fit the server's whole schema.
    pub fn request(&self, params: &Object) -> Result<CallToolRequestParams, Failure> {
        let given = self.offer.params.iter().zip(&self.fields);
        let arguments: serde_json::Map<_, _> =
            given.filter_map(|(param, field)| Some((field.clone(), params.get(&param.name)?.to_json()))).collect();
        if let Some(validator) = self.validator.get_or_init(|| jsonschema::validator_for(&self.schema).ok())
            && let Err(error) = validator.validate(&Json::Object(arguments.clone()))
        {
            let place = error.instance_path().as_str().trim_start_matches('/');
            let subject = if place.is_empty() { "the arguments do".into() } else { format!("`{place}` does") };
            return Err(format!("{subject} not fit {}: {}", self.offer, excerpt(&error.to_string(), 300)).into());
        }
        Ok(CallToolRequestParams::new(self.name.clone()).with_arguments(arguments))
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
