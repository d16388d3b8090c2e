//! An OpenAI-compatible images endpoint.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use promptscript_core::{CallResult, Failure, Fault, Host, Json, Value};
use reqwest::multipart::{Form, Part};
use serde_json::Map;

use crate::settings::Table;
use crate::web::{self, Remote};

const GENERATIONS: &str = "/images/generations";
const EDITS: &str = "/images/edits";
const TIMEOUT: Duration = Duration::from_secs(600);
const LARGEST_REPLY: usize = 128 << 20;
/// The codes that tell an empty account from a rate limit, which has the same status.
const NO_CREDIT: [&str; 4] = ["insufficient_quota", "credit_balance_exhausted", "spend_limit", "usage_limit_exceeded"];

#[derive(Clone)]
pub struct Endpoint {
    remote: Remote,
    model: Option<String>,
    pub key_env: Option<String>,
    /// What the server calls the number of steps, on which servers differ.
    pub steps_field: String,
}

/// An image to change.
pub struct Upload {
    pub name: String,
    pub mime: String,
    pub bytes: Vec<u8>,
}

impl Endpoint {
    /// Reads a table. One with no `url` shares the server of another, and only then its key.
    pub fn read(table: &mut Table, shared: Option<&Self>) -> Result<Option<Self>, Fault> {
        let (url, model, key_env) = (table.url("url")?, table.get("model")?, table.get("key_env")?);
        let steps_field = table.get("steps_field")?.unwrap_or_else(|| "steps".into());
        Ok(match url {
            Some(url) => Some(Self { remote: Remote::new(url, TIMEOUT), model, key_env, steps_field }),
            None => shared.cloned().map(|shared| Self {
                model: model.or(shared.model),
                key_env: key_env.or(shared.key_env),
                ..shared
            }),
        })
    }

    /// The endpoint if it can be called, and otherwise what to set.
    pub fn ready(endpoint: Option<&Self>) -> Result<&Self, String> {
        let endpoint = endpoint.ok_or(
            "set `url` under [modules.image_generator] in promptscript.toml to an OpenAI-compatible server that \
             makes images, with `model` and `key_env` if it needs them",
        )?;
        endpoint.key_env.as_deref().map(web::secret).transpose()?;
        Ok(endpoint)
    }

    /// Makes an image, or changes an uploaded one, and keeps it as a file named after `stem`.
    pub async fn draw(
        &self,
        mut fields: Map<String, Json>,
        upload: Option<Upload>,
        host: &dyn Host,
        stem: &str,
    ) -> Result<CallResult, Failure> {
        fields.extend(self.model.clone().map(|model| ("model".into(), model.into())));
        // These models always give Base64, and refuse to be asked for it.
        if !self.model.as_deref().is_some_and(|model| model.contains("gpt-image")) {
            fields.insert("response_format".into(), "b64_json".into());
        }
        let mut ignored = Vec::new();
        let body = loop {
            let response = self.send(&fields, upload.as_ref()).await?;
            if response.status().is_success() {
                break web::json(response, LARGEST_REPLY).await?;
            }
            let malformed = matches!(response.status().as_u16(), 400 | 422);
            let (mut failure, body) = web::refusal(response).await;
            let said = body.to_string();
            let unknown = ["Unknown", "unknown", "Unrecognized", "not supported", "not permitted", "Unsupported"];
            let refused = |name: &&str| fields.contains_key(*name) && said.contains(name);
            let optional = ["response_format", &self.steps_field].into_iter().find(refused);
            let Some(name) = optional.filter(|_| malformed && unknown.iter().any(|word| said.contains(word))) else {
                failure.retryable &= !NO_CREDIT.iter().any(|code| said.contains(code));
                return Err(failure);
            };
            fields.remove(name);
            ignored.extend((name == self.steps_field).then(|| Value::from("steps")));
        };
        let image = &body["data"][0];
        let mut result = super::keep(host, stem, &self.bytes(image, &body).await?)?;
        if let Some(revised) = image["revised_prompt"].as_str() {
            result = result.with("revised_prompt", revised);
        }
        Ok(if ignored.is_empty() { result } else { result.with("ignored", ignored) })
    }

    async fn send(&self, fields: &Map<String, Json>, upload: Option<&Upload>) -> Result<reqwest::Response, Failure> {
        let url = self.remote.url(if upload.is_some() { EDITS } else { GENERATIONS }, &[GENERATIONS, EDITS]);
        let mut request = self.remote.client()?.post(url);
        if let Some(variable) = &self.key_env {
            request = request.bearer_auth(web::secret(variable)?);
        }
        let broken = |error| promptscript_net::broken(error, false);
        request = match upload {
            None => request.json(fields),
            Some(Upload { name, mime, bytes }) => {
                let image = Part::bytes(bytes.clone()).file_name(name.clone()).mime_str(mime).map_err(broken)?;
                let text = |form: Form, (name, value): (&String, &Json)| {
                    form.text(name.clone(), Value::from(value).to_string())
                };
                request.multipart(fields.iter().fold(Form::new(), text).part("image", image))
            }
        };
        request.send().await.map_err(broken)
    }

    /// The image in a reply. A link is followed only on the configured server.
    async fn bytes(&self, image: &Json, body: &Json) -> Result<Vec<u8>, Failure> {
        let link = image["url"].as_str();
        let inline = image["b64_json"].as_str().filter(|data| !data.is_empty());
        if let Some(data) = inline.or(link.filter(|link| link.starts_with("data:"))) {
            let encoded = data.rsplit(',').next().unwrap_or(data).replace(['\r', '\n'], "");
            return BASE64_STANDARD.decode(encoded).map_err(|_| "the image that came back is not valid Base64".into());
        }
        let Some(url) = link.and_then(|link| self.remote.base.join(link).ok()) else {
            return Err(format!("the server gave no image: {}", web::explanation(body)).into());
        };
        if url.origin() != self.remote.base.origin() {
            let elsewhere = url.origin().ascii_serialization();
            return Err(format!(
                "the server gave a link to {elsewhere} in place of the image, and only its own links are followed"
            )
            .into());
        }
        let response =
            self.remote.client()?.get(url).send().await.map_err(|error| promptscript_net::broken(error, false))?;
        if !response.status().is_success() {
            return Err(web::refusal(response).await.0);
        }
        promptscript_net::body(response, LARGEST_REPLY).await
    }
}
