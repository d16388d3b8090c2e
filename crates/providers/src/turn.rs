//! One request to a model, before it takes any provider's shape.

use std::borrow::Cow;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use promptscript_core::{Completion, File, Json, Message, Prompt, Reply, Session, Tool, eco_format};

use crate::refusal::Refusal;

/// The most bytes that a reply may have: far more than any model writes, and an end to one that never stops.
pub const LARGEST_REPLY: usize = 64 << 20;
/// The name of the forced tool, and of the response format.
pub const ANSWER: &str = "answer";

/// How a schema reaches a model.
#[derive(Clone, Copy, PartialEq)]
pub enum Carrier {
    /// The provider's structured output.
    Format,
    /// The arguments of a tool that it must call.
    Tool,
    /// The system prompt alone.
    Words,
}

pub struct Turn<'a> {
    pub prompt: &'a Prompt,
    pub session: &'a dyn Session,
    schema: Option<(Carrier, &'a Arc<Json>)>,
}

impl<'a> Turn<'a> {
    pub fn new(prompt: &'a Prompt, carrier: Carrier, session: &'a dyn Session) -> Self {
        Self { prompt, session, schema: prompt.schema.as_ref().map(|schema| (carrier, schema)) }
    }

    /// The schema, if it goes this way.
    pub fn schema_as(&self, wanted: Carrier) -> Option<&'a Arc<Json>> {
        self.schema.filter(|&(carrier, _)| carrier == wanted).map(|(_, schema)| schema)
    }

    /// The system prompt. It spells the schema out unless the server is known to show it to the
    /// model: llama.cpp and Ollama only compile a format into a grammar, which has no descriptions.
    pub fn system(&self, shows_formats: bool) -> Option<String> {
        let unseen = self.schema_as(Carrier::Words).or(self.schema_as(Carrier::Format).filter(|_| !shows_formats));
        let system = match unseen {
            Some(schema) => format!("{}\n\n{}{schema}", self.prompt.system, include_str!("schema.txt")).trim().into(),
            None => self.prompt.system.to_string(),
        };
        (!system.is_empty()).then_some(system)
    }

    pub fn tools(&self) -> Cow<'a, [Tool]> {
        match self.schema_as(Carrier::Tool) {
            Some(schema) => {
                vec![Tool { name: ANSWER.into(), description: "Give the answer.".into(), schema: schema.clone() }]
                    .into()
            }
            None => self.prompt.tools.as_slice().into(),
        }
    }

    /// An image of the prompt, in Base64.
    pub fn image(&self, file: &File) -> Result<String, Refusal> {
        Ok(BASE64_STANDARD.encode(self.session.read(file).map_err(Refusal::Fault)?))
    }

    /// Whether the server objects to the way that the schema was sent, so that another may work.
    pub fn carrier_refused(&self, refusal: &Refusal) -> bool {
        match self.schema {
            Some((Carrier::Format, _)) => {
                refusal.objects_to(&["response_format", "schema", "output_config", "json mode"])
            }
            Some((Carrier::Tool, _)) => refusal.objects_to(&["tool", "function"]),
            _ => false,
        }
    }

    /// Puts an answer that came as a tool call where the runtime looks for it.
    pub fn finish(&self, mut completion: Completion) -> Completion {
        if self.schema.is_some() && !completion.reply.calls.is_empty() {
            let text = match completion.reply.calls.swap_remove(0).arguments {
                Json::String(unparsed) => unparsed,
                arguments => arguments.to_string(),
            };
            completion.reply = Reply { text: text.into(), ..Reply::default() };
        }
        completion
    }
}

/// A prompt in which the tool calls of other models have new ids, as a fallback may refuse theirs.
///
/// Nine letters and digits suit everyone: Mistral takes nothing else, and Anthropic no punctuation or repeats.
pub fn adopt<'a>(prompt: &'a Prompt, model: &str) -> Cow<'a, Prompt> {
    let is_foreign = |reply: &Reply| !reply.calls.is_empty() && !reply.model.is_empty() && reply.model != model;
    if !prompt.messages.iter().any(|message| matches!(message, Message::Assistant(reply) if is_foreign(reply))) {
        return Cow::Borrowed(prompt);
    }
    let (mut prompt, mut unanswered, mut count) = (prompt.clone(), Vec::new(), 0);
    for message in &mut prompt.messages {
        match message {
            Message::Assistant(reply) if is_foreign(reply) => {
                for call in &mut reply.calls {
                    count += 1;
                    let id = eco_format!("call{count:05}");
                    unanswered.push((std::mem::replace(&mut call.id, id.clone()), id));
                }
            }
            Message::Tool { call, .. } => {
                if let Some(at) = unanswered.iter().position(|(old, _)| old == call) {
                    *call = unanswered.remove(at).1;
                }
            }
            _ => {}
        }
    }
    Cow::Owned(prompt)
}

/// A tool call's arguments: JSON if they are, `{}` if there are none, and otherwise the model's text.
pub fn arguments(given: Json) -> Json {
    match given {
        Json::Null => serde_json::json!({}),
        Json::String(text) if text.trim().is_empty() => serde_json::json!({}),
        Json::String(text) => serde_json::from_str(&text).map_or(Json::String(text), arguments),
        other => other,
    }
}

/// Arguments as they go back to a server. Most refuse a history in which they are not an object.
pub fn replayed(arguments: &Json) -> Json {
    if arguments.is_object() { arguments.clone() } else { serde_json::json!({}) }
}

/// Labels a provider's own fields with their model, as they mean nothing to a fallback.
pub fn seal(model: &str, fields: Json) -> Json {
    serde_json::json!({ model: fields })
}

/// The fields of an earlier reply, if this model gave them.
pub fn unseal<'a>(model: &str, reply: &'a Reply) -> Option<&'a Json> {
    reply.opaque.as_ref()?.get(model)
}
