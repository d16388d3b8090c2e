//! Why a server gave no reply, and what can be done about it.

use std::time::Duration;

use promptscript_core::{Fault, Json, ModelError, excerpt, units};
use reqwest::StatusCode;
use reqwest::header::HeaderMap;

use crate::server::{STALL, Server};

/// Signs of an empty account or a spent daily quota. "Exceeded your quota" is not one: Gemini says
/// it of a limit by the minute too.
const NO_CREDIT: &[&str] = &[
    "insufficient_quota",
    "credit balance",
    "billing_error",
    "billing_hard_limit",
    "api usage limits",
    "perday",
    "credit_balance_exhausted",
    "spend_limit",
    "usage_limit_exceeded",
    "credits are depleted",
    "spending cap",
    "models-per-day",
];
/// What llama.cpp says to all its requests when together they fill the memory that they share.
const CROWDED: &[&str] = &["context size has been exceeded"];
const BAD_KEY: &[&str] = &["api_key_invalid", "invalid_api_key", "authentication_error", "invalid api key"];
const TOO_LONG: &[&str] = &[
    "context_length",
    "context length",
    "context limit",
    "context size",
    "context window",
    "prompt is too long",
    "request too large",
    "input token count",
];

pub enum Refusal {
    /// The server said why, by its status, its body or both.
    Said {
        status: Option<StatusCode>,
        body: Json,
        retry_after: Option<Duration>,
    },
    /// No whole reply came, for this reason.
    Broken(String),
    /// Nothing can be sent until this is put right.
    Setup(String),
    /// The model would not answer, for this reason.
    Declined(String),
    Fault(Fault),
}

impl Refusal {
    /// An HTTP error.
    pub fn status(status: StatusCode, headers: &HeaderMap, body: &str) -> Self {
        let body = serde_json::from_str(body).unwrap_or_else(|_| body.into());
        Self::Said { status: Some(status), body, retry_after: promptscript_net::retry_after(headers) }
    }

    /// An error that came under status 200, whose body may say what the status should have been.
    pub fn body(body: Json) -> Self {
        let code = &details(&body)["code"];
        let number = code.as_u64().or_else(|| code.as_str()?.parse().ok()).filter(|n| (400..600).contains(n));
        let implied = (details(&body)["type"] == "invalid_request_error").then_some(400);
        let status = number.or(implied).and_then(|n| StatusCode::from_u16(n as u16).ok());
        Self::Said { status, body, retry_after: None }
    }

    pub fn network(error: &(dyn std::error::Error + 'static)) -> Self {
        let timed_out = |error: &reqwest::Error| error.is_timeout() && !error.is_connect();
        if std::iter::successors(Some(error), |error| error.source()).any(|e| e.downcast_ref().is_some_and(timed_out)) {
            return Self::Broken(format!("it said nothing for {}", units::show_duration(STALL)));
        }
        match promptscript_net::root_cause(error).to_string() {
            cause if cause.contains("certificate") => {
                Self::Setup(format!("{cause}; to trust a private authority, set SSL_CERT_FILE"))
            }
            cause => Self::Broken(cause),
        }
    }

    /// Whether the request was refused as malformed, in words that include one of these.
    pub fn objects_to(&self, words: &[&str]) -> bool {
        let Self::Said { status: Some(status), body, .. } = self else { return false };
        matches!(status.as_u16(), 400 | 422 | 501) && mentions(body, words) && !mentions(body, TOO_LONG)
    }

    pub fn classify(self, server: &Server) -> ModelError {
        let who = server.described();
        match self {
            Self::Said { status, body, retry_after } => classify(server, status, &body, retry_after),
            Self::Broken(cause) => {
                ModelError::Transient { message: format!("no reply from {who}: {cause}"), retry_after: None }
            }
            Self::Setup(cause) => ModelError::Operator(format!("{who} cannot be used: {cause}")),
            Self::Declined(reason) => ModelError::Rejected(Fault::new(
                "model-declined",
                format!("{who} declined to answer: {}", excerpt(&reason, 300)),
            )),
            Self::Fault(fault) => ModelError::Rejected(fault),
        }
    }
}

fn classify(server: &Server, status: Option<StatusCode>, body: &Json, retry_after: Option<Duration>) -> ModelError {
    let code = status.map(|status| status.as_u16());
    let under = code.map_or("with an error".into(), |code| code.to_string());
    let mut message = format!("{} answered {under}: {}", server.described(), excerpt(&explanation(body), 400));
    if let Ok(Some(key)) = server.key() {
        message = message.replace(&key, "[key]");
    }
    let operator = |advice: &str| ModelError::Operator(format!("{message} ({advice})"));
    let rejected = |code| Fault::new(code, message.as_str());
    match code {
        _ if code == Some(402) || mentions(body, NO_CREDIT) => operator("the account's credit or quota is used up"),
        Some(400) if mentions(body, &["failed_precondition"]) => operator("check the account's billing and region"),
        Some(403) if mentions(body, &["moderation"]) => ModelError::Rejected(rejected("model-declined")),
        _ if matches!(code, Some(401 | 403)) || mentions(body, BAD_KEY) => match &server.key_env {
            Some(name) => operator(&format!("check the key in {name}")),
            None => operator("name the variable that holds its key in `key_env`"),
        },
        Some(300..400 | 404 | 405) => operator("check the model's `url` and `model` in promptscript.toml"),
        Some(500) if mentions(body, CROWDED) => ModelError::Transient {
            message: format!("{message} (lower the model's `concurrency`, or give its server more context)"),
            retry_after,
        },
        _ if code == Some(413) || mentions(body, TOO_LONG) => ModelError::Rejected(
            rejected("prompt-too-long").hint("give it less at once, and set the model's `window` to its real size"),
        ),
        Some(409 | 520..=524) => ModelError::Transient { message, retry_after },
        _ if status.is_none_or(promptscript_net::is_transient) => {
            // A rate limit with no wait is like one whose wait was rounded to nothing, and unlike an outage.
            let unstated = (code == Some(429)).then_some(Duration::ZERO);
            ModelError::Transient { message, retry_after: retry_after.or_else(|| retry_delay(body)).or(unstated) }
        }
        _ => ModelError::Rejected(rejected("model-rejected")),
    }
}

/// The object that describes the error, wherever the server put it.
fn details(body: &Json) -> &Json {
    let body = body.get(0).unwrap_or(body);
    body.get("error").unwrap_or(body)
}

fn explanation(body: &Json) -> String {
    let error = details(body);
    match [&error["message"], &error["detail"], error].into_iter().find_map(Json::as_str) {
        Some("") => "no explanation".into(),
        Some(text) => text.into(),
        None => error.to_string(),
    }
}

fn mentions(body: &Json, words: &[&str]) -> bool {
    let text = body.to_string().to_lowercase();
    words.iter().any(|word| text.contains(word))
}

/// Google gives the wait in the body, not in a header.
fn retry_delay(body: &Json) -> Option<Duration> {
    let delay = details(body)["details"].as_array()?.iter().find_map(|detail| detail["retryDelay"].as_str())?;
    units::parse_duration(delay).ok()
}
