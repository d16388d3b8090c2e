//! What modules offer, and what else a project names.

use std::fmt;
use std::sync::Arc;

use ecow::{EcoString, eco_format};
use serde::{Deserialize, Serialize};

use crate::{Fault, Json, Type, Value, nearest, stored};

/// What repeating a call would do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum EffectKind {
    /// It changes nothing outside the run.
    Read,
    /// Twice with one key is the same as once.
    Idempotent,
    /// It would happen twice.
    #[default]
    Write,
}

impl fmt::Display for EffectKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(match self {
            Self::Read => "read",
            Self::Idempotent => "idempotent",
            Self::Write => "write",
        })
    }
}

/// One thing that a module can do.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Offer {
    pub module: EcoString,
    /// `None` for the module's default offer.
    pub function: Option<EcoString>,
    pub description: String,
    /// Requests that it serves, for the planner.
    pub examples: Vec<String>,
    /// The types that it takes. With none it needs no input, and ignores what it is given.
    pub input: Vec<Type>,
    pub output: Type,
    /// The JSON schema of the output, where it is known.
    pub output_schema: Option<Arc<Json>>,
    pub params: Vec<Param>,
    /// Whether it may ask a model, which makes each call a tracked task.
    pub ai: bool,
    /// Whether every call asks the `main` model, so that a run without a usable one is refused.
    pub needs_model: bool,
    pub effect: EffectKind,
    /// Whether a call must declare the type that it wants back.
    pub needs_type: bool,
    /// What to set before it can be called.
    pub unready: Option<String>,
}

impl Offer {
    /// An offer named `module` or `module.function`. It is a `write` until it says otherwise.
    pub fn new(name: &str, input: impl IntoIterator<Item = Type>, output: Type) -> Self {
        let (module, function) = name.split_once('.').map_or((name, None), |(m, f)| (m, Some(f.into())));
        Self { module: module.into(), function, input: input.into_iter().collect(), output, ..Self::default() }
    }

    pub fn describe(self, description: impl Into<String>) -> Self {
        Self { description: description.into(), ..self }
    }

    pub fn examples<'a>(self, examples: impl IntoIterator<Item = &'a str>) -> Self {
        Self { examples: examples.into_iter().map(Into::into).collect(), ..self }
    }

    pub fn effect(self, effect: EffectKind) -> Self {
        Self { effect, ..self }
    }

    pub fn ai(self) -> Self {
        Self { ai: true, ..self }
    }

    pub fn needs_model(self) -> Self {
        Self { ai: true, needs_model: true, ..self }
    }

    pub fn param(mut self, param: Param) -> Self {
        self.params.push(param);
        self
    }

    /// `module` or `module.function`.
    pub fn name(&self) -> EcoString {
        match &self.function {
            Some(function) => eco_format!("{}.{function}", self.module),
            None => self.module.clone(),
        }
    }

    /// The parameter with this name or alias.
    pub fn find_param(&self, name: &str) -> Result<&Param, Fault> {
        self.params.iter().find(|param| param.is_called(name)).ok_or_else(|| {
            let names: Vec<&str> = self.params.iter().map(|param| param.name.as_str()).collect();
            let hint = match nearest(name, &names) {
                Some(close) => format!("did you mean `{close}`?"),
                None if names.is_empty() => "it takes no parameters, so remove this one".into(),
                None => format!("its parameters are {}", names.join(", ")),
            };
            Fault::new("unknown-parameter", format!("{self} has no parameter `{name}`")).hint(hint)
        })
    }
}

/// `module.mod` or `module.mod.function`.
impl fmt::Display for Offer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.mod", self.module)?;
        self.function.iter().try_for_each(|function| write!(f, ".{function}"))
    }
}

/// A named argument of an offer, or a filter of an event.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Param {
    pub name: EcoString,
    #[serde(rename = "type")]
    pub ty: Type,
    pub description: String,
    pub required: bool,
    #[serde(with = "stored")]
    pub default: Value,
    pub aliases: Vec<EcoString>,
    /// The only values allowed, if there are any.
    pub choices: Vec<Value>,
    pub min: Option<f64>,
    pub max: Option<f64>,
    /// Whether it says where something goes, so that outside data must not choose it.
    pub destination: bool,
    /// Patterns of destinations that need no approval, in which `*` stands for a run of characters.
    pub allow: Vec<String>,
    /// Whether the chat that started the run stands in when no value is given, ahead of the default.
    pub from_chat: bool,
    /// A JSON schema that says more than the type does.
    pub schema: Option<Arc<Json>>,
}

impl Param {
    pub fn new(name: &str, ty: Type, description: &str) -> Self {
        Self { name: name.into(), ty, description: description.into(), ..Self::default() }
    }

    pub fn required(self) -> Self {
        Self { required: true, ..self }
    }

    pub fn or(self, default: impl Into<Value>) -> Self {
        Self { default: default.into(), ..self }
    }

    pub fn alias(mut self, alias: &str) -> Self {
        self.aliases.push(alias.into());
        self
    }

    pub fn choices<'a>(self, choices: impl IntoIterator<Item = &'a str>) -> Self {
        Self { choices: choices.into_iter().map(Value::from).collect(), ..self }
    }

    pub fn range(self, min: f64, max: f64) -> Self {
        Self { min: Some(min), max: Some(max), ..self }
    }

    pub fn destination(self) -> Self {
        Self { destination: true, ..self }
    }

    /// Whether this is its name or one of its aliases.
    pub fn is_called(&self, name: &str) -> bool {
        self.name == name || self.aliases.iter().any(|alias| alias == name)
    }

    /// `name: type`, with `?` after an optional one's name, or its default.
    pub fn signature(&self) -> String {
        let choices: Vec<_> = self.choices.iter().map(Value::to_string).collect();
        let ty = if choices.is_empty() { self.ty.to_string() } else { choices.join("|") };
        match (self.required, self.default.is_null()) {
            (_, false) => format!("{}: {ty} = {}", self.name, self.default.to_json_text()),
            (true, true) => format!("{}: {ty}", self.name),
            (false, true) => format!("{}?: {ty}", self.name),
        }
    }

    /// Checks a value and gives it in the parameter's type. Checkers use it on literals, and the
    /// runtime on every argument, once it has turned paths into files.
    pub fn accept(&self, value: &Value) -> Result<Value, Fault> {
        let wrong = |wanted: String| {
            let given = if value.depth() == 0 { crate::excerpt(&value.to_json_text(), 60) } else { value.described() };
            Fault::new("invalid-parameter", format!("`{}` must be {wanted}, but this is {given}", self.name))
        };
        let value = convert(value, &self.ty).ok_or_else(|| wrong(self.ty.described()))?;
        if let Some(n) = value.as_f64() {
            match (self.min, self.max) {
                (Some(min), _) if n < min => return Err(wrong(format!("at least {min}"))),
                (_, Some(max)) if n > max => return Err(wrong(format!("at most {max}"))),
                _ => {}
            }
        }
        if self.choices.is_empty() || self.choices.contains(&value) {
            return Ok(value);
        }
        let same_word =
            |choice: &&Value| choice.as_str().zip(value.as_str()).is_some_and(|(a, b)| a.eq_ignore_ascii_case(b));
        self.choices.iter().find(same_word).cloned().ok_or_else(|| {
            wrong(format!("one of {}", self.choices.iter().map(Value::to_json_text).collect::<Vec<_>>().join(", ")))
        })
    }
}

/// A value as the wanted type, if it is one or turns into one without a guess.
pub fn convert(value: &Value, wanted: &Type) -> Option<Value> {
    let within = |object: &crate::Object, key, most: f64| {
        object.get(key).and_then(Value::as_f64).is_some_and(|n| n.abs() <= most)
    };
    let same = match (value, wanted) {
        (_, Type::Any) => true,
        (Value::Null, _) => false,
        (Value::Result(result), _) => return convert(&result.output, wanted),
        (Value::File(file), _) => matches!(wanted, Type::File | Type::Binary) || file.kind == *wanted,
        (_, Type::Text) => return Some(Value::Text(value.to_text())),
        (Value::Float(_), Type::Integer) => return value.as_i64().map(Value::Int),
        (Value::Int(_) | Value::Big(_) | Value::Float(_), Type::Number | Type::Integer) => true,
        (Value::Object(point), Type::Coordinates) => within(point, "lat", 90.0) && within(point, "lon", 180.0),
        (_, Type::Json | Type::Named(_)) | (Value::Bool(_), Type::Boolean) | (Value::List(_), Type::List) => true,
        (Value::Text(_), _) => wanted.is_text(),
        _ => false,
    };
    same.then(|| value.clone())
}

/// Something that can start a workflow.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct EventOffer {
    pub name: EcoString,
    pub description: String,
    /// Settings of the watch itself. Any other argument is a filter on a field of the event.
    pub params: Vec<Param>,
    /// The dotted path of the field that stands for the chat, and so is a trusted destination.
    pub reply_to: Option<EcoString>,
}

/// All that a module offers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Manifest {
    pub name: EcoString,
    pub offers: Vec<Arc<Offer>>,
    pub events: Vec<EventOffer>,
}

impl Manifest {
    /// The manifest of offers that belong to one module.
    pub fn new(offers: impl IntoIterator<Item = Offer>) -> Self {
        let offers: Vec<_> = offers.into_iter().map(Arc::new).collect();
        Self { name: offers.first().map(|offer| offer.module.clone()).unwrap_or_default(), offers, events: vec![] }
    }

    /// The offer of a function, or the default offer.
    pub fn offer(&self, function: Option<&str>) -> Option<&Arc<Offer>> {
        self.offers.iter().find(|offer| offer.function.as_deref() == function)
    }
}

/// How an `[objects.NAME]` table keeps its data.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ObjectKind {
    /// A file of the project, by its path. It is read-only.
    File(EcoString),
    /// One value, kept by the runtime.
    Value,
    /// A list that grows, kept by the runtime for each chat.
    Log,
}

/// Data that a document can mention.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ObjectInfo {
    /// Its key in the project file, which is its identity.
    pub name: EcoString,
    pub kind: ObjectKind,
    pub description: String,
}
