//! One stated outcome of a test.

use promptscript_core::{
    CallResult, EcoString, Effect, Failure, Fault, Json, Object, Outcome, Reply, Request, Type, Value, Verdict,
    excerpt, is_default, stored,
};
use serde::{Deserialize, Serialize};

use super::{as_file, invalid, same};
use crate::Workflow;
use crate::adapters::conform;
use crate::trace::TraceEntry;

/// One effect that the workflow must ask for, and its outcome. What is left out is not compared.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Step {
    /// The effect's name, which tells apart equal requests that are outstanding together.
    #[serde(skip_serializing_if = "is_default")]
    pub id: Option<EcoString>,
    #[serde(skip_serializing_if = "is_default")]
    call: Option<EcoString>,
    #[serde(with = "stored::option", skip_serializing_if = "is_default")]
    input: Option<Value>,
    #[serde(with = "stored::option", skip_serializing_if = "is_default")]
    params: Option<Value>,
    #[serde(rename = "type", skip_serializing_if = "is_default")]
    ty: Option<Type>,
    #[serde(with = "stored::option", skip_serializing_if = "is_default")]
    output: Option<Value>,
    #[serde(with = "stored::object", skip_serializing_if = "is_default")]
    metadata: Object,

    /// The description of a `~=`.
    #[serde(skip_serializing_if = "is_default")]
    like: Option<EcoString>,
    #[serde(skip_serializing_if = "is_default")]
    text: Option<EcoString>,
    #[serde(rename = "match", skip_serializing_if = "is_default")]
    matches: Option<bool>,

    /// A model's reply: text, or the object that a schema asks for.
    #[serde(skip_serializing_if = "is_default")]
    reply: Option<Json>,
    /// Why the call, the judgement or the model failed.
    #[serde(skip_serializing_if = "is_default")]
    error: Option<String>,

    /// Any effect and its outcome, as the journal holds them.
    #[serde(skip_serializing_if = "is_default")]
    effect: Option<Json>,
    #[serde(skip_serializing_if = "is_default")]
    outcome: Option<Outcome>,
}

impl Step {
    /// The step that asks for an effect, given as the journal holds it.
    pub fn asking(effect: &Json) -> Self {
        let value = |json: &Json| stored::deserialize(json).unwrap_or_default();
        let text = |json: &Json| json.as_str().map(EcoString::from);
        match (effect.get("call"), effect.get("judge")) {
            (Some(call), _) => {
                let params = call.get("params").map_or(Value::Object(Object::new()), value);
                Self {
                    call: text(&call["offer"]),
                    input: Some(value(&call["input"])),
                    params: Some(params),
                    ..Self::default()
                }
            }
            (_, Some(judge)) => {
                Self { like: text(&judge["description"]), text: text(&judge["text"]), ..Self::default() }
            }
            _ => Self { effect: Some(effect.clone()), ..Self::default() },
        }
    }

    pub fn recorded(entry: TraceEntry) -> Self {
        let step = Self { id: Some(entry.effect).filter(|id| id.contains('.')), ..Self::asking(&entry.request) };
        match entry.outcome {
            Some(Outcome::Result(result)) if step.call.is_some() && result.success() => {
                Self { ty: Some(result.ty), output: Some(result.output), metadata: result.metadata, ..step }
            }
            Some(Outcome::Result(result)) if step.call.is_some() => {
                Self { error: Some(result.error.into()), metadata: result.metadata, ..step }
            }
            Some(Outcome::Verdict(verdict)) => Self { matches: Some(verdict.matches), ..step },
            outcome => Self { outcome, ..step },
        }
    }

    pub fn answers(&self, effect: &Effect) -> bool {
        match effect {
            _ if self.effect.is_some() => self.effect == Some(serde_json::json!(effect)),
            Effect::Call(call) => {
                self.call.as_ref().is_some_and(|name| name.replacen(".mod", "", 1) == call.offer.name())
                    && self.input.as_ref().is_none_or(|input| same(input, &call.input))
                    && self.params.as_ref().is_none_or(|params| same(params, &call.params.clone().into()))
            }
            Effect::Judge { text, description } => {
                self.like.as_ref() == Some(description) && self.text.as_ref().is_none_or(|stated| stated == text)
            }
            Effect::Ask { .. } => {
                self.reply.is_some() || (self.error.is_some() && self.call.is_none() && self.like.is_none())
            }
            _ => false,
        }
    }

    pub fn outcome(&self, request: &Request, workflow: &Workflow) -> Result<Outcome, Fault> {
        Ok(match (&request.effect, &self.error) {
            _ if let Some(outcome) = &self.outcome => outcome.clone(),
            (Effect::Call(_), Some(error)) => {
                Outcome::Result(CallResult { metadata: self.metadata.clone(), ..Failure::new(error).into() })
            }
            (_, Some(error)) => Outcome::Failed(Fault::new("bad-answer", error)),
            (Effect::Call(call), None) => {
                let (offer, stated) = (
                    &call.offer,
                    self.output
                        .clone()
                        .ok_or_else(|| invalid(format!("{} needs an `output` or an `error`", self.describe())))?,
                );
                let ty = self.ty.clone().unwrap_or(offer.output.clone());
                let output = as_file(&stated).filter(|_| ty.is_file()).map_or(stated, Value::File);
                let result = CallResult {
                    metadata: self.metadata.clone(),
                    ..CallResult::new(if ty == Type::Any { output.ty() } else { ty }, output)
                };
                // A write that a person said was done has no output to check.
                if self.metadata.get("assumed").is_some() {
                    return Ok(Outcome::Result(result));
                }
                Outcome::Result(
                    conform(offer, call.schema.as_deref(), workflow.limits(), result)
                        .map_err(|failure| invalid(format!("in this test, {failure}")))?,
                )
            }
            (Effect::Judge { .. }, None) => {
                let matches = self.matches.ok_or_else(|| invalid(format!("{} needs a `match`", self.describe())))?;
                Outcome::Verdict(Verdict {
                    matches,
                    score: f64::from(u8::from(matches)),
                    threshold: 0.5,
                    judge: "test".into(),
                    uncertain: false,
                })
            }
            (Effect::Ask { prompt, .. }, None) => {
                Outcome::Reply(Box::new(match (&prompt.schema, self.reply.clone().unwrap_or_default()) {
                    (Some(schema), answer) => {
                        crate::models::conforms(schema, &answer).map_err(|why| {
                            invalid(format!("the reply does not fit: {why}")).hint(format!("its schema is {schema}"))
                        })?;
                        Reply { json: Some(answer), ..Reply::default() }
                    }
                    (None, text) => Reply { text: Value::from(text).to_text(), ..Reply::default() },
                }))
            }
            (Effect::Sleep(_) | Effect::Deadline(_) | Effect::Emit { .. }, None) => Outcome::Done,
            _ => return Err(invalid(format!("{} needs an `outcome`", self.describe()))),
        })
    }

    pub fn describe(&self) -> String {
        let short = |value: &Value| excerpt(&value.to_json_text(), 200);
        match (&self.call, &self.like, &self.effect) {
            (Some(call), ..) => {
                let input = self.input.as_ref().map(|input| format!(" on {}", short(input)));
                let params = self
                    .params
                    .as_ref()
                    .filter(|params| params.size() > Value::Null.size())
                    .map(|params| format!(" with {}", short(params)));
                format!("a call of {call}{}{}", input.unwrap_or_default(), params.unwrap_or_default())
            }
            (_, Some(like), _) => format!(
                "{}~= \"{like}\"",
                self.text.as_ref().map(|text| short(&text.clone().into()) + " ").unwrap_or_default()
            ),
            (.., Some(effect)) => match effect
                .pointer("/ask/prompt/messages")
                .and_then(|messages| messages.as_array()?.last()?["user"].as_array()?.last()?["text"].as_str())
            {
                Some(last) => format!("a prompt that ends \"{}\"", excerpt(last, 200)),
                None => excerpt(&effect.to_string(), 200),
            },
            _ => "a model's reply".into(),
        }
    }
}
