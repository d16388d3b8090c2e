//! Anthropic's and Gemini's own protocols, through `genai`.

use std::sync::{Arc, OnceLock};

use futures::StreamExt;
use genai::adapter::AdapterKind;
use genai::chat::{
    self, Binary, ChatMessage, ChatOptions, ChatRequest, ChatRole, ChatStream, ChatStreamEvent, ContentPart, JsonSpec,
    StopReason, StreamEnd, ToolChoice, ToolResponse,
};
use genai::resolver::{AuthData, Endpoint};
use genai::{Error, ModelIden, ServiceTarget, webc};
use promptscript_core::{Completion, Json, Message, Part, Reply, ToolCall, excerpt};

use crate::refusal::Refusal;
use crate::server::Server;
use crate::turn::{self, ANSWER, Carrier, LARGEST_REPLY, Turn};

/// Names that `genai` takes for a provider's built-in tool. Ours go under another name.
const BUILT_IN: [&str; 5] = ["web_search", "googleSearch", "googleSearchRetrieval", "codeExecution", "urlContext"];
const RENAMED: &str = "own-";

pub async fn send(server: &Server, adapter: AdapterKind, turn: &Turn<'_>) -> Result<Completion, Refusal> {
    let (client, key) = server.access()?;
    let client = genai::Client::builder().with_reqwest(client.clone()).build()?;
    let target = ServiceTarget {
        endpoint: Endpoint::from_owned(server.base.as_str()),
        auth: AuthData::from_single(key.unwrap_or_default()),
        model: ModelIden::new(adapter, server.model.trim_start_matches("models/")),
    };
    let (request, options) = (request(&server.model, turn)?, options(server, turn));
    // Anthropic times out a long reply that is not streamed, and any reply may be long unless `max_tokens` is low.
    let end = if turn.prompt.stream || (server.home && adapter == AdapterKind::Anthropic) {
        // `genai`'s error for a blocked prompt leaves out the reason, which only the frame has.
        let blocked = Arc::new(OnceLock::new());
        let seen = blocked.clone();
        let options = options.with_raw_frame_fn(move |_, frame| {
            if frame.index == 0
                && let Some(reason) = frame.json().as_ref().and_then(block_reason)
            {
                seen.get_or_init(|| reason);
            }
        });
        let stream = client.exec_chat_stream(target, request, Some(&options)).await?.stream;
        follow(stream, turn).await.map_err(|refusal| blocked.get().cloned().map_or(refusal, Refusal::Declined))?
    } else {
        let response = client.exec_chat(target, request, Some(&options)).await?;
        StreamEnd {
            captured_usage: Some(response.usage),
            captured_stop_reason: response.stop_reason,
            captured_content: Some(response.content),
            ..StreamEnd::default()
        }
    };
    completion(end, &server.model)
}

fn options(server: &Server, turn: &Turn) -> ChatOptions {
    ChatOptions {
        max_tokens: server.max_tokens,
        temperature: server.temperature,
        response_format: turn.schema_as(Carrier::Format).map(|schema| JsonSpec::new(ANSWER, (**schema).clone()).into()),
        tool_choice: turn.schema_as(Carrier::Tool).map(|_| ToolChoice::tool(ANSWER)),
        capture_content: Some(true),
        capture_tool_calls: Some(true),
        capture_usage: Some(true),
        capture_raw_body: Some(true),
        // A streamed thinking block is kept only on request. Gemini's signatures always are.
        capture_reasoning_content: Some(server.provider.adapter() == Some(AdapterKind::Anthropic)),
        ..ChatOptions::default()
    }
}

fn request(model: &str, turn: &Turn) -> Result<ChatRequest, Refusal> {
    let mut messages: Vec<ChatMessage> = Vec::new();
    for message in &turn.prompt.messages {
        match message {
            Message::User(parts) => {
                let parts = parts.iter().map(|part| match part {
                    Part::Text(text) => Ok(ContentPart::from(text.as_str())),
                    Part::Image(file) => Ok(Binary::from_base64(file.mime.as_str(), turn.image(file)?, None).into()),
                });
                messages.push(ChatMessage::user(parts.collect::<Result<Vec<_>, Refusal>>()?));
            }
            Message::Assistant(reply) => {
                let parts = assistant(reply, model);
                messages.extend((!parts.is_empty()).then(|| ChatMessage::assistant(parts)));
            }
            Message::Tool { call, content, .. } => {
                let response = ContentPart::from(ToolResponse::new(call.as_str(), content.as_str()));
                match messages.last_mut().filter(|last| matches!(last.role, ChatRole::Tool)) {
                    Some(results) => results.content.push(response),
                    None => messages.push(ChatMessage::tool(vec![response])),
                }
            }
        }
    }
    let tools = turn.tools();
    let tools = tools.iter().map(|tool| {
        chat::Tool::new(wire_name(&tool.name)).with_description(&tool.description).with_schema((*tool.schema).clone())
    });
    let tools = Some(tools.collect::<Vec<_>>()).filter(|tools| !tools.is_empty());
    Ok(ChatRequest { system: turn.system(true), messages, tools, ..ChatRequest::default() })
}

fn wire_name(name: &str) -> String {
    if BUILT_IN.contains(&name) { format!("{RENAMED}{name}") } else { name.into() }
}

fn assistant(reply: &Reply, model: &str) -> Vec<ContentPart> {
    let signed = turn::unseal(model, reply).and_then(|parts| serde_json::from_value(parts.clone()).ok());
    signed.unwrap_or_else(|| {
        let text = (!reply.text.trim().is_empty()).then(|| ContentPart::from(reply.text.as_str()));
        let calls = reply.calls.iter().map(|call| chat::ToolCall {
            call_id: call.id.to_string(),
            fn_name: wire_name(&call.name),
            fn_arguments: turn::replayed(&call.arguments),
            thought_signatures: None,
        });
        text.into_iter().chain(calls.map(ContentPart::from)).collect()
    })
}

async fn follow(mut stream: ChatStream, turn: &Turn<'_>) -> Result<StreamEnd, Refusal> {
    let mut size = 0;
    while size <= LARGEST_REPLY {
        match stream.next().await.transpose()? {
            Some(ChatStreamEvent::Chunk(chunk)) => {
                size += chunk.content.len();
                if turn.prompt.stream {
                    turn.session.delta(&chunk.content);
                }
            }
            Some(ChatStreamEvent::End(end)) => return Ok(end),
            Some(_) => {}
            None => break,
        }
    }
    Err(Refusal::Broken("the stream ended before the reply did".into()))
}

fn completion(end: StreamEnd, model: &str) -> Result<Completion, Refusal> {
    let truncated = match end.captured_stop_reason {
        Some(StopReason::ContentFilter(reason)) => return Err(Refusal::Declined(reason)),
        Some(StopReason::Other(reason)) => return Err(Refusal::Broken(format!("it stopped with `{reason}`"))),
        Some(reason) => reason.is_max_tokens(),
        None => return Err(Refusal::Broken("its answer ended before the reply did".into())),
    };
    let mut parts = end.captured_content.unwrap_or_default().into_parts();
    let (mut reply, mut signed) = (Reply::default(), false);
    for part in &mut parts {
        match part {
            ContentPart::Text(text) => reply.text.push_str(text),
            ContentPart::ToolCall(call) => {
                let arguments = turn::arguments(call.fn_arguments.take());
                call.fn_arguments = turn::replayed(&arguments);
                let name = call.fn_name.trim_start_matches(RENAMED).into();
                reply.calls.push(ToolCall { id: call.call_id.as_str().into(), name, arguments });
            }
            // `genai` cannot read back the name of the model as it writes it.
            ContentPart::Custom(block) => (signed, block.model_iden) = (true, None),
            _ => signed = true,
        }
    }
    if signed && !reply.calls.is_empty() {
        reply.opaque = serde_json::to_value(parts).ok().map(|parts| turn::seal(model, parts));
    }
    let usage = end.captured_usage.unwrap_or_default();
    let count = |tokens: Option<i32>| tokens.and_then(|n| u64::try_from(n).ok()).unwrap_or(0);
    // Gemini counts no reply when its limit was spent on thinking, which is still paid for.
    let output = usage.completion_tokens.or_else(|| usage.completion_tokens_details?.reasoning_tokens);
    Ok(Completion { reply, input_tokens: count(usage.prompt_tokens), output_tokens: count(output), truncated })
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        match error {
            Error::HttpError { status, body, headers, .. }
            | Error::WebModelCall { webc_error: webc::Error::ResponseFailedStatus { status, body, headers }, .. } => {
                Self::status(status, &headers, &body)
            }
            Error::WebModelCall { webc_error: webc::Error::Reqwest(error), .. } => Self::network(&error.without_url()),
            Error::WebStream { error, .. } => match error.downcast::<Error>() {
                Ok(inner) => Self::from(*inner),
                Err(other) => Self::network(&*other),
            },
            Error::ChatResponse { body, .. } => unanswered(body),
            Error::ChatResponseGeneration { response_body, .. } => unanswered(*response_body),
            other => Self::Broken(excerpt(&other.to_string(), 300)),
        }
    }
}

/// A body under status 200 that holds no reply.
fn unanswered(body: Json) -> Refusal {
    match block_reason(&body) {
        Some(reason) => Refusal::Declined(reason),
        None if body["error"].is_null() => Refusal::Broken("its answer holds no reply".into()),
        None => Refusal::body(body),
    }
}

fn block_reason(body: &Json) -> Option<String> {
    body["promptFeedback"]["blockReason"].as_str().map(String::from)
}

#[cfg(test)]
mod tests {
    use promptscript_core::{Fault, File, MAIN, ModelSettings, Prompt, Session};
    use serde_json::json;
    use wiremock::matchers::body_partial_json;
    use wiremock::{Mock, MockServer, ResponseTemplate};

    use super::*;

    struct Unwatched;

    impl Session for Unwatched {
        fn delta(&self, text: &str) {
            panic!("`{text}` was shown");
        }

        fn download(&self, _: &str, _: u64, _: u64) {}

        fn read(&self, _: &File) -> Result<Vec<u8>, Fault> {
            Ok(Vec::new())
        }
    }

    #[tokio::test]
    async fn anthropics_own_server_streams_even_what_nobody_watches() {
        let events = [
            ("content_block_delta", json!({ "delta": { "text": "Hi" } })),
            ("message_delta", json!({ "delta": { "stop_reason": "end_turn" } })),
            ("message_stop", json!({})),
        ];
        let body = events.map(|(name, data)| format!("event: {name}\ndata: {data}\n\n")).concat();
        let (mock, response) =
            (MockServer::start().await, ResponseTemplate::new(200).set_body_raw(body, "text/event-stream"));
        Mock::given(body_partial_json(json!({ "stream": true }))).respond_with(response).mount(&mock).await;

        let (provider, model, url) = (Some("anthropic".into()), Some("m1".into()), Some(mock.uri()));
        let mut server = Server::new(&ModelSettings { provider, model, url, ..ModelSettings::default() }).unwrap();
        server.home = true;
        let prompt = Prompt::new(MAIN, "", "Hello");
        let outcome = send(&server, AdapterKind::Anthropic, &Turn::new(&prompt, Carrier::Tool, &Unwatched)).await;
        assert_eq!(outcome.map_err(|refusal| refusal.classify(&server)).unwrap().reply.text, "Hi");
    }
}
