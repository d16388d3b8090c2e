//! Where a model lives, and how to reach it.

use std::sync::OnceLock;
use std::time::Duration;

use genai::adapter::AdapterKind;
use promptscript_core::{DEFAULT_WINDOW, Fault, ModelSettings, nearest};
use url::Url;

use crate::refusal::Refusal;
use crate::turn::Carrier;

/// How long a server may say nothing. A model on a CPU can be silent for minutes before a whole reply.
pub const STALL: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, PartialEq)]
pub enum Provider {
    OpenAi,
    Anthropic,
    Gemini,
    Ollama,
}

impl Provider {
    const NAMED: [(&str, Self); 4] =
        [("openai", Self::OpenAi), ("anthropic", Self::Anthropic), ("gemini", Self::Gemini), ("ollama", Self::Ollama)];

    pub fn of(settings: &ModelSettings) -> Result<Self, Fault> {
        let Some(name) = settings.provider.as_deref().or(settings.url.as_ref().map(|_| "openai")) else {
            let hint = "set `url` to an OpenAI-compatible server, or `provider` to openai, anthropic, gemini or ollama";
            return Err(invalid("the model has neither a `provider` nor a `url`").hint(hint));
        };
        let known = Self::NAMED.into_iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        known.map(|(_, provider)| provider).ok_or_else(|| {
            let hint = match nearest(name, Self::NAMED.map(|(name, _)| name).into_iter().chain(["local"])) {
                Some(close) => format!("did you mean `{close}`?"),
                None => {
                    "use openai, anthropic, gemini, ollama or local, or only a `url` for a compatible server".into()
                }
            };
            invalid(format!("there is no provider `{name}`")).hint(hint)
        })
    }

    pub fn key_env(self) -> Option<&'static str> {
        match self {
            Self::OpenAi => Some("OPENAI_API_KEY"),
            Self::Anthropic => Some("ANTHROPIC_API_KEY"),
            Self::Gemini => Some("GEMINI_API_KEY"),
            Self::Ollama => None,
        }
    }

    /// Its own server, and the path of the API on any server of its kind.
    fn home(self) -> (&'static str, &'static str) {
        match self {
            Self::OpenAi => ("https://api.openai.com", "/v1/"),
            Self::Anthropic => ("https://api.anthropic.com", "/v1/"),
            Self::Gemini => ("https://generativelanguage.googleapis.com", "/v1beta/"),
            Self::Ollama => ("http://127.0.0.1:11434", "/v1/"),
        }
    }

    /// `None` for those that speak OpenAI's protocol.
    pub fn adapter(self) -> Option<AdapterKind> {
        match self {
            Self::Anthropic => Some(AdapterKind::Anthropic),
            Self::Gemini => Some(AdapterKind::Gemini),
            Self::OpenAi | Self::Ollama => None,
        }
    }

    /// The ways to send a schema, best first. Anthropic's tools take schemas that its formats refuse.
    pub fn carriers(self) -> [Carrier; 3] {
        match self {
            Self::Anthropic => [Carrier::Tool, Carrier::Format, Carrier::Words],
            _ => [Carrier::Format, Carrier::Tool, Carrier::Words],
        }
    }
}

/// One model on one server.
pub struct Server {
    pub provider: Provider,
    /// Its path ends with a slash.
    pub base: Url,
    /// Whether it is the provider's own server.
    pub home: bool,
    pub model: String,
    pub window: usize,
    pub max_tokens: Option<u32>,
    pub temperature: Option<f64>,
    pub key_env: Option<String>,
    client: OnceLock<Result<reqwest::Client, String>>,
}

impl Server {
    pub fn new(settings: &ModelSettings) -> Result<Self, Fault> {
        let provider = Provider::of(settings)?;
        let model = settings.model.clone().filter(|name| !name.trim().is_empty()).ok_or_else(|| {
            invalid("the model has no name").hint("set `model` to the name that the server knows it by")
        })?;
        let window = settings.window.unwrap_or(match provider {
            Provider::OpenAi if settings.url.is_some() => DEFAULT_WINDOW,
            Provider::OpenAi => 128_000,
            Provider::Anthropic => 200_000,
            Provider::Gemini => 1_000_000,
            // Ollama's default, past which it cuts a prompt without a word.
            Provider::Ollama => 4096,
        });
        if window == 0 || settings.max_tokens == Some(0) {
            return Err(invalid("`window` and `max_tokens` count tokens, so they must be above 0"));
        }
        Ok(Self {
            provider,
            base: base(provider, settings.url.as_deref())?,
            home: settings.url.is_none(),
            model,
            window,
            max_tokens: settings.max_tokens,
            temperature: settings.temperature,
            key_env: crate::key_env(settings),
            client: OnceLock::new(),
        })
    }

    /// The key, for a server that takes one. It is read on each call, so it is never kept here.
    pub fn key(&self) -> Result<Option<String>, Fault> {
        let Some(name) = &self.key_env else { return Ok(None) };
        let key = std::env::var(name).unwrap_or_default().trim().to_owned();
        if !key.is_empty() && key.chars().all(|c| c.is_ascii_graphic()) {
            return Ok(Some(key));
        }
        let state = if key.is_empty() { "is not set" } else { "holds characters that no key has" };
        let message = format!("the model {} needs a key, but the environment variable {name} {state}", self.model);
        Err(Fault::new("missing-key", message).hint(format!("export {name}, or name another variable in `key_env`")))
    }

    /// The client and the key for one request.
    pub fn access(&self) -> Result<(&reqwest::Client, Option<String>), Refusal> {
        let key = self.key().map_err(|fault| Refusal::Setup(fault.advice()))?;
        let client = self.client.get_or_init(|| {
            let built = promptscript_net::client(&self.base).read_timeout(STALL).build();
            built.map_err(|error| format!("HTTP cannot be set up: {}", promptscript_net::root_cause(&error)))
        });
        Ok((client.as_ref().map_err(|message| Refusal::Setup(message.clone()))?, key))
    }

    /// The model and its host for a message, without the rest of the URL, which may hold a secret.
    pub fn described(&self) -> String {
        format!("{} at {}", self.model, &self.base[url::Position::BeforeHost..url::Position::AfterPort])
    }
}

/// The API's root, from a bare server, the root itself or the whole address of the chat endpoint.
fn base(provider: Provider, given: Option<&str>) -> Result<Url, Fault> {
    let (home, usual_path) = provider.home();
    let mut url =
        Url::parse(given.unwrap_or(home)).ok().filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(
            || invalid("the model's `url` is not a web address").hint("write it whole, as in http://127.0.0.1:8080/v1"),
        )?;
    let path = match url.path().trim_end_matches('/') {
        "" => usual_path.to_owned(),
        // These vendors' SDKs add the version themselves, so gateways publish their address without one.
        path if provider.adapter().is_some() => match path.trim_end_matches("/messages") {
            root if root.rsplit('/').next().is_some_and(|last| last.starts_with("v1")) => format!("{root}/"),
            root => format!("{root}{usual_path}"),
        },
        path => format!("{}/", path.trim_end_matches("/chat/completions")),
    };
    url.set_path(&path);
    Ok(url)
}

fn invalid(message: impl Into<String>) -> Fault {
    Fault::new("invalid-model", message)
}
