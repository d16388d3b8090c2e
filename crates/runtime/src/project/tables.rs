//! The tables that declare modules and objects.

use std::collections::HashSet;
use std::sync::Arc;

use indexmap::IndexMap;
use promptscript_core::{EcoString, EffectKind, Fault, Manifest, ObjectInfo, ObjectKind, Offer, Param, Type, units};
use serde::Deserialize;
use url::Url;

use super::triggers::EventTable;
use super::{ProjectModule, Route};

/// The modules that the runtime itself provides.
const RESERVED: [&str; 3] = ["approve", "ask", "load"];

/// Where a project's module is.
#[derive(Clone, Debug)]
pub enum Endpoint {
    Command(Vec<String>),
    Url(Url),
    Mcp(McpServer),
    /// A workflow, by its path from the project folder.
    File(EcoString),
    /// It has only events.
    Nowhere,
}

#[derive(Clone, Debug)]
pub enum McpServer {
    Command(Vec<String>),
    Url(Url),
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a text or a list of texts")]
enum Words {
    One(String),
    Many(Vec<String>),
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum OfferSource {
    #[serde(alias = "<ai>")]
    Ai,
    Code,
}

/// `[modules.NAME]`, `[modules.NAME.functions.NAME]` or `[workflows.NAME]`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ModuleTable {
    command: Option<Vec<String>>,
    url: Option<String>,
    mcp: Option<Words>,
    file: Option<EcoString>,
    env: Vec<String>,
    key_env: Option<String>,
    timeout: Option<String>,
    description: Option<String>,
    examples: Vec<String>,
    input: Option<Words>,
    output: Option<String>,
    source: Option<OfferSource>,
    effect: Option<EffectKind>,
    params: IndexMap<EcoString, Param>,
    functions: IndexMap<EcoString, ModuleTable>,
    events: IndexMap<EcoString, EventTable>,
}

fn invalid(message: String) -> Fault {
    Fault::new("invalid-project", message)
}

impl ModuleTable {
    pub fn finish(self, name: &str) -> Result<ProjectModule, Fault> {
        if RESERVED.contains(&name) {
            return Err(invalid(format!("{name}.mod is part of the runtime")).hint("give this module another name"));
        }
        check_name(name)?;
        let endpoint = self.endpoint(name)?;
        let mut offers = Vec::new();
        let mut routes = Vec::new();
        let stands_alone = self.functions.is_empty() && !matches!(endpoint, Endpoint::Mcp(_) | Endpoint::Nowhere);
        if stands_alone || self.input.is_some() || self.output.is_some() {
            offers.push(self.offer(name, None, &self)?);
        }
        for (function, table) in &self.functions {
            check_name(function)?;
            offers.push(table.offer(name, Some(function), &self)?);
            if !table.functions.is_empty() || !table.events.is_empty() {
                return Err(invalid(format!("the function `{function}` cannot have functions or events of its own")));
            }
            routes.push(table.route(name, &self)?);
        }
        if matches!(endpoint, Endpoint::Nowhere) && (offers.len() > routes.iter().flatten().count() || self.is_bare()) {
            return Err(invalid(format!("nothing says how to call `{name}`")).hint(
                "add command = [\"program\", \"argument\"], url = \"…\" or mcp = […], or file = \"…\" for a workflow",
            ));
        }
        let events = self.events.iter().map(|(name, table)| table.offer(name));
        let deliveries = self.events.iter().map(|(name, table)| table.delivery(name)).collect::<Result<_, _>>()?;
        let manifest = Manifest {
            name: name.into(),
            offers: offers.into_iter().map(Arc::new).collect(),
            events: events.collect(),
        };
        let routes = self.functions.keys().cloned().zip(routes).filter_map(|(name, route)| Some((name, route?)));
        Ok(ProjectModule { manifest, route: self.own_route(endpoint, &self)?, routes: routes.collect(), deliveries })
    }

    fn is_bare(&self) -> bool {
        self.functions.is_empty() && self.events.is_empty()
    }

    /// How a function is called, if it differs from how its module is.
    fn route(&self, name: &str, module: &Self) -> Result<Option<Route>, Fault> {
        let endpoint = match self.endpoint(name)? {
            Endpoint::Nowhere if self.env.is_empty() && self.key_env.is_none() && self.timeout.is_none() => {
                return Ok(None);
            }
            Endpoint::Nowhere => module.endpoint(name)?,
            Endpoint::Mcp(_) | Endpoint::File(_) => {
                return Err(invalid("a function takes a `command` or a `url`".into()));
            }
            own => own,
        };
        self.own_route(endpoint, module).map(Some)
    }

    fn own_route(&self, endpoint: Endpoint, module: &Self) -> Result<Route, Fault> {
        let timeout = self.timeout.as_deref().or(module.timeout.as_deref());
        Ok(Route {
            endpoint,
            env: module.env.iter().chain(&self.env).cloned().collect(),
            key_env: self.key_env.clone().or(module.key_env.clone()),
            timeout: timeout.map(units::parse_duration).transpose().map_err(invalid)?,
        })
    }

    fn endpoint(&self, name: &str) -> Result<Endpoint, Fault> {
        let url = |text: &str| {
            let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
            url.ok_or_else(|| invalid(format!("the URL of `{name}` must start with http:// or https://")))
        };
        let command = |words: &Vec<String>| match words.first() {
            Some(_) => Ok(words.clone()),
            None => Err(invalid(format!("the command of `{name}` is empty"))),
        };
        Ok(match (&self.command, &self.url, &self.mcp, &self.file) {
            (Some(words), None, None, None) => Endpoint::Command(command(words)?),
            (None, Some(text), None, None) => Endpoint::Url(url(text)?),
            (None, None, Some(Words::One(text)), None) => Endpoint::Mcp(McpServer::Url(url(text)?)),
            (None, None, Some(Words::Many(words)), None) => Endpoint::Mcp(McpServer::Command(command(words)?)),
            (None, None, None, Some(file)) => Endpoint::File(file.clone()),
            (None, None, None, None) => Endpoint::Nowhere,
            _ => return Err(invalid(format!("`{name}` takes only one of `command`, `url`, `mcp` and `file`"))),
        })
    }

    fn offer(&self, name: &str, function: Option<&EcoString>, module: &Self) -> Result<Offer, Fault> {
        let input = match &self.input {
            None => vec![Type::Any],
            Some(Words::One(name)) => vec![parse_type(name)?],
            Some(Words::Many(names)) => names.iter().map(|name| parse_type(name)).collect::<Result<_, _>>()?,
        };
        let mut names = HashSet::new();
        let mut params = Vec::new();
        for (name, param) in &self.params {
            let mut param = Param { name: name.clone(), ty: parse_type(param.ty.name())?, ..param.clone() };
            if let Some(twice) = param.aliases.iter().chain([name]).find(|name| !names.insert((*name).clone())) {
                return Err(invalid(format!("two parameters answer to the name `{twice}`")));
            }
            if !param.default.is_null() && !param.ty.is_file() {
                param.default = param.accept(&param.default).map_err(|f| invalid(format!("the default of {f}")))?;
            }
            if !param.allow.is_empty() && !param.destination {
                return Err(
                    invalid(format!("`{name}` has `allow`, but is not a destination")).hint("add destination = true")
                );
            }
            params.push(param);
        }
        Ok(Offer {
            module: name.into(),
            function: function.cloned(),
            description: self.description.clone().or(module.description.clone()).unwrap_or_default(),
            examples: self.examples.clone(),
            input,
            output: self.output.as_deref().map_or(Ok(Type::Any), parse_type)?,
            params,
            ai: self.source.or(module.source) == Some(OfferSource::Ai),
            // A function never inherits a harmless effect: one that is forgotten must count as a write.
            effect: self.effect.unwrap_or_default(),
            ..Offer::default()
        })
    }
}

fn check_name(name: &str) -> Result<(), Fault> {
    let word = |c: char| c.is_ascii_alphanumeric() || c == '_';
    if name.chars().all(word) && name.starts_with(|c: char| !c.is_ascii_digit()) {
        return Ok(());
    }
    Err(invalid(format!("`{name}` cannot be written in a workflow")).hint("use letters, digits and underscores"))
}

/// Any name is a type, but one that is plainly meant as a known type is a mistake.
fn parse_type(name: &str) -> Result<Type, Fault> {
    let letters = |word: &str| {
        let mut letters: Vec<char> = word.chars().collect();
        letters.sort_unstable();
        letters
    };
    let meant = match Type::from(name) {
        Type::Named(_) => match name {
            "string" | "str" => Type::Text,
            "int" => Type::Integer,
            "float" => Type::Number,
            "bool" => Type::Boolean,
            "array" => Type::List,
            "object" | "dict" => Type::Json,
            _ => match Type::KNOWN.into_iter().find(|known| letters(known.name()) == letters(name)) {
                Some(known) => known,
                None => return Ok(name.into()),
            },
        },
        known => return Ok(known),
    };
    Err(invalid(format!("`{name}` is not a type")).hint(format!("did you mean `{meant}`?")))
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kept {
    Log,
    Value,
}

/// `[objects.NAME]`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ObjectTable {
    file: Option<EcoString>,
    kind: Option<Kept>,
    description: String,
}

impl ObjectTable {
    pub fn finish(self, name: EcoString) -> Result<ObjectInfo, Fault> {
        let kind = match (self.file, self.kind) {
            (Some(file), None) => ObjectKind::File(file),
            (None, Some(Kept::Log)) => ObjectKind::Log,
            (None, Some(Kept::Value)) => ObjectKind::Value,
            _ => {
                return Err(invalid(format!("the object `{name}` needs either `file` or `kind`"))
                    .hint("write file = \"data/notes.txt\", kind = \"log\" or kind = \"value\""));
            }
        };
        Ok(ObjectInfo { name, kind, description: self.description })
    }
}
