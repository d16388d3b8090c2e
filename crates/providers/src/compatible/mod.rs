//! OpenAI's chat completions, as the many servers that imitate it speak it.
//!
//! This does not go through `genai`, which makes optional fields required, fails on empty arguments,
//! drops the fields that gateways add to a tool call, and cuts `-max` or `-medium` off a model's name.

mod reply;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use genai::chat::{JsonSchemaDialect, sanitize_json_schema};
use promptscript_core::{Completion, Json, Message, Part, Reply};
use serde_json::json;

use crate::refusal::Refusal;
use crate::server::{Provider, Server};
use crate::turn::{self, ANSWER, Carrier, Turn};

/// What a server's refusals have shown about it.
#[derive(Default)]
pub struct Quirks {
    wants_max_completion_tokens: AtomicBool,
    refuses_stream_options: AtomicBool,
}

pub async fn send(server: &Server, quirks: &Quirks, turn: &Turn<'_>) -> Result<Completion, Refusal> {
    let (client, key) = server.access()?;
    let mut url = server.base.clone();
    url.set_path(&format!("{}chat/completions", server.base.path()));
    loop {
        let body = body(server, quirks, turn)?;
        let mut request = client.post(url.clone()).json(&body);
        if let Some(key) = &key {
            request = request.bearer_auth(key);
        }
        let response = request.send().await.map_err(|error| Refusal::network(&error.without_url()))?;
        let refusal = match reply::read(response, &server.model, turn).await {
            Ok(completion) => return Ok(completion),
            Err(refusal) => refusal,
        };
        if body.get("max_tokens").is_some() && refusal.objects_to(&["max_completion_tokens"]) {
            quirks.wants_max_completion_tokens.store(true, Relaxed);
        } else if body.get("stream_options").is_some() && refusal.objects_to(&["stream_options"]) {
            quirks.refuses_stream_options.store(true, Relaxed);
        } else {
            return Err(refusal);
        }
    }
}

fn body(server: &Server, quirks: &Quirks, turn: &Turn) -> Result<Json, Refusal> {
    let openai = server.home && server.provider == Provider::OpenAi;
    let system = turn.system(openai).map(|text| Ok(json!({ "role": "system", "content": text })));
    let history = turn.prompt.messages.iter().map(|each| message(each, &server.model, turn));
    let messages = system.into_iter().chain(history).collect::<Result<Vec<_>, _>>()?;
    let mut body = json!({ "model": server.model, "messages": messages, "stream": turn.prompt.stream });

    if turn.prompt.stream && !quirks.refuses_stream_options.load(Relaxed) {
        body["stream_options"] = json!({ "include_usage": true });
    }
    if let Some(most) = server.max_tokens {
        let newer = openai || quirks.wants_max_completion_tokens.load(Relaxed);
        body[if newer { "max_completion_tokens" } else { "max_tokens" }] = most.into();
    }
    if let Some(temperature) = server.temperature {
        body["temperature"] = temperature.into();
    }
    let tools = turn.tools();
    if !tools.is_empty() {
        let functions = tools.iter().map(|tool| {
            let function = json!({ "name": tool.name, "description": tool.description, "parameters": *tool.schema });
            json!({ "type": "function", "function": function })
        });
        body["tools"] = functions.collect();
    }
    if turn.schema_as(Carrier::Tool).is_some() {
        body["tool_choice"] = json!({ "type": "function", "function": { "name": ANSWER } });
    }
    if let Some(schema) = turn.schema_as(Carrier::Format) {
        // Strict mode requires every field, so on any other schema it would make the model invent values.
        let strict = sanitize_json_schema(schema, JsonSchemaDialect::OpenAiStrict) == **schema;
        let format = json!({ "name": ANSWER, "strict": strict, "schema": **schema });
        body["response_format"] = json!({ "type": "json_schema", "json_schema": format });
    }
    Ok(body)
}

fn message(message: &Message, model: &str, turn: &Turn) -> Result<Json, Refusal> {
    Ok(match message {
        Message::User(parts) => json!({ "role": "user", "content": content(parts, turn)? }),
        Message::Assistant(reply) => assistant(reply, model),
        Message::Tool { call, content, .. } => json!({ "role": "tool", "tool_call_id": call, "content": content }),
    })
}

/// One string unless there is an image, since some servers take nothing else.
fn content(parts: &[Part], turn: &Turn) -> Result<Json, Refusal> {
    let texts = parts.iter().map(|part| if let Part::Text(text) = part { Some(text.as_str()) } else { None });
    if let Some(texts) = texts.collect::<Option<Vec<_>>>() {
        return Ok(texts.join("\n\n").into());
    }
    let typed = parts.iter().map(|part| match part {
        Part::Text(text) => Ok(json!({ "type": "text", "text": text })),
        Part::Image(file) => {
            let url = format!("data:{};base64,{}", file.mime, turn.image(file)?);
            Ok(json!({ "type": "image_url", "image_url": { "url": url } }))
        }
    });
    typed.collect()
}

fn assistant(reply: &Reply, model: &str) -> Json {
    let own = turn::unseal(model, reply).unwrap_or(&Json::Null);
    let start_from = |fields: &Json| Json::Object(fields.as_object().cloned().unwrap_or_default());
    let mut message = start_from(&own["message"]);
    message["role"] = "assistant".into();
    message["content"] = reply.text.as_str().into();
    if !reply.calls.is_empty() {
        let calls = reply.calls.iter().enumerate().map(|(index, call)| {
            let mut wire = start_from(&own["calls"][index]);
            wire["id"] = call.id.as_str().into();
            wire["type"] = "function".into();
            wire["function"] = json!({ "name": call.name, "arguments": turn::replayed(&call.arguments).to_string() });
            wire
        });
        message["tool_calls"] = calls.collect();
    }
    message
}
