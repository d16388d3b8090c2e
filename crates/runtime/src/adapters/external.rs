//! Modules that are a command or a URL: one JSON object in, one result object out.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex};

use promptscript_core::{CallResult, EffectKind, Failure, File, Limits, Object, Offer, Type, Value, decode, excerpt};
use promptscript_net as net;
use url::{Origin, Url};

use super::{Arguments, breach};
use crate::child::Child;
use crate::lock;

/// One HTTP client for each server, so that connections are kept.
#[derive(Default)]
pub(crate) struct Clients(Mutex<HashMap<Origin, reqwest::Client>>);

impl Clients {
    fn of(&self, url: &Url) -> Result<reqwest::Client, Failure> {
        let mut clients = lock(&self.0);
        if let Some(client) = clients.get(&url.origin()) {
            return Ok(client.clone());
        }
        let client =
            net::client(url).build().map_err(|error| format!("cannot set up HTTP: {}", net::root_cause(&error)))?;
        Ok(clients.entry(url.origin()).or_insert(client).clone())
    }
}

/// One call of such a module.
pub(crate) struct External<'a> {
    pub offer: &'a Offer,
    pub arguments: &'a Arguments,
    pub key: &'a str,
    pub output_dir: &'a Path,
    pub limits: &'a Limits,
}

impl External<'_> {
    /// The request, with paths from `root` if one is given.
    fn request(&self, root: Option<&Path>) -> Vec<u8> {
        let spell = |value: &Value| root.map_or_else(|| value.clone(), |root| with_full_paths(value, root));
        let request = serde_json::json!({
            "function": self.offer.function,
            "input": spell(&self.arguments.input),
            "params": spell(&self.arguments.params.clone().into()),
            "key": self.key,
            "output_dir": self.output_dir.to_string_lossy(),
        });
        format!("{request}\n").into_bytes()
    }

    /// A write that gave no proper answer may have happened all the same.
    fn unanswered(&self, failure: Failure) -> Failure {
        if self.offer.effect == EffectKind::Write {
            Failure { retryable: false, ..failure.kind(Failure::UNKNOWN) }
        } else {
            failure
        }
    }

    pub async fn converse(&self, child: Child) -> Result<CallResult, Failure> {
        let broke = |what: String| self.unanswered(breach(self.offer, what));
        let exit = child
            .converse(&self.request(None), self.limits.output_size)
            .await
            .map_err(|failure| broke(failure.message))?;
        match (parse(&exit.stdout, self.limits), exit.status.success()) {
            (Ok(result), false) if result.success() => {
                Err(broke(format!("it reported success, but {}", exit.describe())))
            }
            (Ok(result), _) => Ok(result),
            (Err(why), true) => Err(broke(why)),
            (Err(_), false) => {
                Err(self
                    .unanswered(Failure::new(format!("{} crashed: {}", self.offer, exit.describe())).kind("crashed")))
            }
        }
    }

    pub async fn post(
        &self,
        clients: &Clients,
        url: &Url,
        key_env: Option<&str>,
        root: &Path,
    ) -> Result<CallResult, Failure> {
        let mut request = clients.of(url)?.post(url.clone()).header("content-type", "application/json");
        if let Some(token) = key_env.and_then(|name| std::env::var(name).ok()) {
            request = request.bearer_auth(token.trim());
        }
        let response = request.body(self.request(Some(root))).send().await;
        let response = response.map_err(|error| net::broken(error, self.offer.effect == EffectKind::Write))?;
        let (status, retry_after) = (response.status(), net::retry_after(response.headers()));
        let body = net::body(response, self.limits.output_size).await.map_err(|failure| self.unanswered(failure))?;
        match parse(&body, self.limits) {
            Ok(result) if status.is_success() || !result.success() => Ok(result),
            Err(why) if status.is_success() => Err(self.unanswered(breach(self.offer, why))),
            _ => {
                let message =
                    format!("{} answered {status}: {}", self.offer, excerpt(&String::from_utf8_lossy(&body), 200));
                let failure =
                    Failure { retryable: net::is_transient(status), retry_after, ..Failure::new(message).kind("http") };
                // Only a client error says that the request was turned away before anything was done.
                Err(if status.is_client_error() { failure } else { self.unanswered(failure) })
            }
        }
    }

    /// Turns the path in a result into a file, where the offer or the result says that it is one.
    pub fn with_file(
        &self,
        mut result: CallResult,
        accept: impl FnOnce(&str) -> Result<Arc<File>, Failure>,
    ) -> Result<CallResult, Failure> {
        let declared = if self.offer.output == Type::Any { &result.ty } else { &self.offer.output };
        if let Some(path) = result.output.as_str().filter(|_| declared.is_file()) {
            let unusable = |failure| {
                self.unanswered(breach(
                    self.offer,
                    format_args!("its output must be a file in `output_dir`, but {failure}"),
                ))
            };
            result.output = accept(path).map_err(unusable)?.into();
        }
        if result.ty == Type::Any {
            result.ty = result.output.ty();
        }
        Ok(result)
    }
}

fn with_full_paths(value: &Value, root: &Path) -> Value {
    match value {
        Value::File(file) => root.join(file.path.as_str()).to_string_lossy().as_ref().into(),
        Value::List(items) => Value::List(items.iter().map(|item| with_full_paths(item, root)).collect()),
        Value::Object(object) => {
            Value::Object(object.iter().map(|(key, item)| (key.clone(), with_full_paths(item, root))).collect())
        }
        other => other.clone(),
    }
}

/// Reads a result object, or says what is wrong with it.
fn parse(printed: &[u8], limits: &Limits) -> Result<CallResult, String> {
    let text = decode(printed).map_err(|cause| format!("what it printed cannot be read: {cause}"))?;
    limits.allow_json(&text).map_err(|fault| fault.advice())?;
    let object = match Value::parse_json(&text) {
        Ok(Value::Object(object)) => object,
        _ if text.trim().is_empty() => return Err("it printed nothing, where one result object is expected".into()),
        Ok(other) => return Err(format!("it printed {}, where a result object is expected", other.described())),
        Err(error) => return Err(format!("what it printed is not one JSON object ({error}): {}", excerpt(&text, 120))),
    };
    let field = |name: &str| object.get(name).filter(|value| !value.is_null());
    let metadata = match field("metadata") {
        None => Object::new(),
        // PHP writes an empty map as a list.
        Some(Value::List(items)) if items.is_empty() => Object::new(),
        Some(Value::Object(metadata)) => metadata.clone(),
        Some(other) => return Err(format!("`metadata` is {}, not an object", other.described())),
    };
    let output = object.get("output").cloned();
    let result =
        match field("success").and_then(Value::as_bool).ok_or("its result has no `success` that is true or false")? {
            false => {
                let error = field("error").map(Value::to_text).filter(|error| !error.is_empty());
                Failure::new(error.as_deref().unwrap_or("the module failed, and gave no reason")).into()
            }
            true => match (
                field("type").and_then(Value::as_str).map(Type::from),
                output.ok_or("its result has no `output`")?,
            ) {
                (Some(Type::Error), _) => return Err("it reported success with the type `error`".into()),
                (ty, output) => CallResult::new(ty.unwrap_or_default(), output),
            },
        };
    Ok(CallResult { metadata, ..result })
}
