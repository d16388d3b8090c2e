//! Each provider against a mock on loopback that follows its API reference.

mod anthropic;
mod compatible;
mod gemini;
mod refusals;
mod settings;

use std::sync::{Arc, Mutex};

use promptscript_core::{
    Completion, Fault, File, Json, MAIN, Message, Model, ModelError, ModelSettings, Part, Prompt, Reply, Session, Tool,
    Type,
};
use serde_json::json;
use wiremock::matchers::any;
use wiremock::{Mock, MockServer, ResponseTemplate};

/// A variable that Cargo sets for every test, so that none has to change the environment.
const KEY_ENV: &str = "CARGO_PKG_NAME";
const KEY: &str = env!("CARGO_PKG_NAME");

/// A model whose server gives some responses in order.
struct Bench {
    server: MockServer,
    model: Arc<dyn Model>,
    deltas: Mutex<Vec<String>>,
}

impl Bench {
    async fn new(provider: &str, responses: impl IntoIterator<Item = ResponseTemplate>) -> Self {
        Self::with(settings(provider), responses).await
    }

    async fn with(settings: ModelSettings, responses: impl IntoIterator<Item = ResponseTemplate>) -> Self {
        let server = MockServer::builder().start().await;
        for response in responses {
            Mock::given(any()).respond_with(response).up_to_n_times(1).mount(&server).await;
        }
        let url = format!("{}{}", server.uri(), settings.url.as_deref().unwrap_or_default());
        let model = promptscript_providers::remote(&ModelSettings { url: Some(url), ..settings }).unwrap();
        Self { server, model, deltas: Mutex::default() }
    }

    async fn ask(&self, prompt: &Prompt) -> Result<Completion, ModelError> {
        self.model.complete(prompt, self).await
    }

    async fn request(&self, index: usize) -> wiremock::Request {
        self.server.received_requests().await.unwrap().swap_remove(index)
    }

    async fn sent(&self, index: usize) -> Json {
        self.request(index).await.body_json().unwrap()
    }
}

impl Session for Bench {
    fn delta(&self, text: &str) {
        self.deltas.lock().unwrap().push(text.into());
    }

    fn download(&self, what: &str, _: u64, _: u64) {
        panic!("a remote model downloaded {what}");
    }

    fn read(&self, _: &File) -> Result<Vec<u8>, Fault> {
        Ok(b"pixels".to_vec())
    }
}

fn settings(provider: &str) -> ModelSettings {
    let (provider, model, key_env) = (Some(provider.into()), Some("m1".into()), Some(KEY_ENV.into()));
    ModelSettings { provider, model, key_env, ..ModelSettings::default() }
}

fn answer(status: u16, body: Json) -> ResponseTemplate {
    ResponseTemplate::new(status).set_body_json(body)
}

/// Server-sent events, named by their `type` where they have one.
fn events(pieces: impl IntoIterator<Item = Json>) -> ResponseTemplate {
    let event = |piece: Json| match (piece["type"].as_str(), piece.as_str()) {
        (Some(name), _) => format!("event: {name}\ndata: {piece}\n\n"),
        (_, Some(raw)) => format!("data: {raw}\n\n"),
        _ => format!("data: {piece}\n\n"),
    };
    ResponseTemplate::new(200).set_body_raw(pieces.into_iter().map(event).collect::<String>(), "text/event-stream")
}

fn hello() -> Prompt {
    Prompt::new(MAIN, "Be brief.", "Hello")
}

fn streamed(prompt: Prompt) -> Prompt {
    Prompt { stream: true, ..prompt }
}

/// A schema with an optional field.
fn person() -> Json {
    json!({ "type": "object", "properties": { "name": { "type": "string" }, "age": { "type": "number" } }, "required": ["name"] })
}

fn with_tool(name: &str) -> Prompt {
    Prompt { tools: vec![Tool { name: name.into(), description: "Looks".into(), schema: person().into() }], ..hello() }
}

fn with_image() -> Prompt {
    let file = File { path: "a.png".into(), kind: Type::Image, mime: "image/png".into(), size: 6, modified: 0 };
    Prompt { messages: vec![Message::User(vec![Part::Text("See".into()), Part::Image(file.into())])], ..hello() }
}

/// The next turn of an agent, whose last reply has been through the journal.
fn after(mut prompt: Prompt, reply: &Reply) -> Prompt {
    let reply: Reply = serde_json::from_str(&serde_json::to_string(reply).unwrap()).unwrap();
    prompt.messages.push(Message::Assistant(reply.clone()));
    let results =
        reply.calls.into_iter().map(|call| Message::Tool { call: call.id, name: call.name, content: "ok".into() });
    prompt.messages.extend(results);
    prompt
}
