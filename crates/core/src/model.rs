//! Asking models. A back end only carries a prompt there and the reply back: the runtime retries,
//! splits off reasoning, validates, repairs, budgets and journals.

use std::sync::Arc;
use std::time::Duration;

use ecow::EcoString;
use serde::{Deserialize, Serialize};

use crate::{BoxFuture, Fault, File, Json, is_default};

/// The role behind the planner, prose and AI modules.
pub const MAIN: &str = "main";
/// The role behind `~=` and decisions.
pub const FAST: &str = "fast";
/// The window assumed for a model that does not state one, in tokens.
pub const DEFAULT_WINDOW: usize = 32_768;

/// The code of the fault for a reply that stopped at its token limit.
pub const CUT_OFF: &str = "reply-cut-off";
/// The code of the fault for an outage or a rate limit that outlasted its retries, and may yet pass.
pub const OUTAGE: &str = "model-outage";

/// A generous guess at how many tokens a text takes, for fitting it into a window.
pub fn estimate_tokens(text: &str) -> usize {
    text.len().div_ceil(3)
}

/// One request to a model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Prompt {
    pub role: EcoString,
    pub system: EcoString,
    pub messages: Vec<Message>,
    /// Tools that the model may call. It may also reply with text.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tools: Vec<Tool>,
    /// A JSON schema of an object. With one there are no tools, and the answer is [`Reply::json`].
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema: Option<Arc<Json>>,
    /// Whether the text is worth showing as it arrives.
    #[serde(skip_serializing_if = "is_default")]
    pub stream: bool,
}

impl Prompt {
    /// A prompt with one message from the user.
    pub fn new(role: &str, system: impl Into<EcoString>, text: impl Into<EcoString>) -> Self {
        let messages = vec![Message::User(vec![Part::Text(text.into())])];
        Self { role: role.into(), system: system.into(), messages, ..Self::default() }
    }

    pub fn schema(self, schema: impl Into<Arc<Json>>) -> Self {
        Self { schema: Some(schema.into()), ..self }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Message {
    /// Text parts are joined by a blank line. The journal stores each long part once.
    User(Vec<Part>),
    /// An earlier reply, unchanged.
    Assistant(Reply),
    /// What came of one of that reply's tool calls.
    Tool { call: EcoString, name: EcoString, content: EcoString },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Part {
    Text(EcoString),
    /// A back end reads it through [`Session::read`].
    Image(Arc<File>),
}

/// A function that a model may call.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tool {
    /// At most 64 ASCII letters, digits and underscores.
    pub name: EcoString,
    pub description: String,
    /// The JSON schema of its arguments, an object.
    pub schema: Arc<Json>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: EcoString,
    pub name: EcoString,
    /// As the model gave them: an object, or a string if they were not JSON.
    pub arguments: Json,
}

/// What a model said.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reply {
    /// Under a schema a back end puts the answer's JSON here, however the provider carried it.
    #[serde(skip_serializing_if = "EcoString::is_empty")]
    pub text: EcoString,
    /// The answer under the prompt's schema. The runtime sets it, once it is valid.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub json: Option<Json>,
    /// The runtime has checked the arguments of those that name one of the prompt's tools.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<ToolCall>,
    /// A provider's own fields, such as thought signatures, to be sent back unchanged.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub opaque: Option<Json>,
    /// The name of the model that answered. The runtime sets it.
    pub model: EcoString,
}

/// A reply as a back end gives it.
#[derive(Clone, Debug, Default)]
pub struct Completion {
    pub reply: Reply,
    /// As the provider counted them, cached ones included: 0 if it did not.
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// Whether it stopped at a token limit, which is a failure even if the reply parses.
    pub truncated: bool,
}

/// Why a back end gave no reply.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ModelError {
    /// A rate limit or an outage: worth another try, or a fallback.
    #[error("{message}")]
    Transient { message: String, retry_after: Option<Duration> },
    /// A refused key or an empty account: every call will fail until the operator acts.
    #[error("{0}")]
    Operator(String),
    /// This request cannot succeed.
    #[error("{0}")]
    Rejected(Fault),
}

/// What a back end may use while it answers. Dropping its future cancels the work.
pub trait Session: Send + Sync {
    /// Shows a piece of the reply, when the prompt asks for a stream.
    fn delta(&self, text: &str);

    /// Shows a download: called with `done` 0 before it starts and `done == total` at its end.
    fn download(&self, what: &str, done: u64, total: u64);

    /// The bytes of an image in the prompt.
    fn read(&self, file: &File) -> Result<Vec<u8>, Fault>;
}

/// A model that writes.
pub trait Model: Send + Sync {
    fn name(&self) -> &str;

    /// The context window in tokens, known without loading anything.
    fn window(&self) -> usize;

    /// The most tokens that a reply may have, if that is set.
    fn output_limit(&self) -> Option<usize> {
        None
    }

    /// The ISO 639-1 codes of the only languages that it can be trusted with, if it is so limited.
    fn languages(&self) -> Option<Vec<EcoString>> {
        None
    }

    /// Finds out, before a run, whether it can be used at all: a key is set, or the weights are here.
    /// It downloads what is missing, and asks no model anything.
    fn prepare<'a>(&'a self, session: &'a dyn Session) -> BoxFuture<'a, Result<(), Fault>>;

    fn complete<'a>(
        &'a self,
        prompt: &'a Prompt,
        session: &'a dyn Session,
    ) -> BoxFuture<'a, Result<Completion, ModelError>>;
}

/// The answer to a `~=`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    #[serde(rename = "match")]
    pub matches: bool,
    /// From 0 to 1. A model that only says yes or no gives 1 or 0.
    pub score: f64,
    /// It is a match above this score.
    pub threshold: f64,
    pub judge: EcoString,
    /// Whether a stronger model is worth asking, where one is configured.
    #[serde(default, skip_serializing_if = "is_default")]
    pub uncertain: bool,
}

/// A model that only answers `~=`.
pub trait Judge: Send + Sync {
    /// As [`Model::prepare`].
    fn prepare<'a>(&'a self, session: &'a dyn Session) -> BoxFuture<'a, Result<(), Fault>>;

    /// Is `text` an instance of `description`? Calls that are outstanding together may be batched.
    fn judge<'a>(
        &'a self,
        text: &'a str,
        description: &'a str,
        session: &'a dyn Session,
    ) -> BoxFuture<'a, Result<Verdict, Fault>>;
}

/// Something that gets checked answers from models: a run for its modules, or the runtime itself.
pub trait Ask: Send + Sync {
    /// A reply that is whole, not empty, and valid under the prompt's schema.
    fn ask(&self, prompt: Prompt) -> BoxFuture<'_, Result<Reply, Fault>>;

    /// The model behind a role.
    fn model(&self, role: &str) -> Result<Arc<dyn Model>, Fault>;
}

/// A `[models.ROLE]` table.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModelSettings {
    /// `openai` (the default with a `url`), `anthropic`, `gemini`, `ollama` or `local`.
    pub provider: Option<String>,
    pub url: Option<String>,
    /// For `local`: the generator, as a Hugging Face name, a folder or a GGUF file.
    pub model: Option<String>,
    /// For `local`: the judge, as a Hugging Face name or a folder.
    pub judge: Option<String>,
    /// For `local`: the score above which the judge's answer is a match.
    pub threshold: Option<f64>,
    /// For `local`: the role that gets the judgements that the judge is unsure of.
    pub cascade: Option<EcoString>,
    pub key_env: Option<String>,
    /// The role that answers in an outage or under a rate limit.
    pub fallback: Option<EcoString>,
    /// The context window, in tokens.
    pub window: Option<usize>,
    pub max_tokens: Option<u32>,
    pub temperature: Option<f64>,
    /// How many requests may be in flight at once.
    pub concurrency: Option<usize>,
    pub price: Option<Price>,
}

/// What a million tokens cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input: f64,
    pub output: f64,
}
