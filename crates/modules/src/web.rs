//! What the modules that call a web service share.

use std::sync::OnceLock;
use std::time::Duration;

use promptscript_core::{Failure, Json, excerpt};
use reqwest::{Client, ClientBuilder, Response};
use url::Url;

/// How much of an error's body is read.
const LARGEST_ERROR: usize = 1 << 20;

/// A service at one address. Its client is built on first use.
#[derive(Clone)]
pub struct Remote {
    pub base: Url,
    timeout: Duration,
    client: OnceLock<Result<Client, Failure>>,
}

impl Remote {
    pub fn new(base: Url, timeout: Duration) -> Self {
        Self { base, timeout, client: OnceLock::new() }
    }

    pub fn client(&self) -> Result<Client, Failure> {
        self.client.get_or_init(|| build(promptscript_net::client(&self.base).timeout(self.timeout))).clone()
    }

    /// The address of an endpoint, whether the setting named the service or one of `endpoints` in it.
    pub fn url(&self, endpoint: &str, endpoints: &[&str]) -> Url {
        let path = self.base.path().trim_end_matches('/');
        let root = endpoints.iter().find_map(|known| path.strip_suffix(known)).unwrap_or(path);
        let mut url = self.base.clone();
        url.set_path(&format!("{root}{endpoint}"));
        url
    }
}

pub fn build(builder: ClientBuilder) -> Result<Client, Failure> {
    builder.build().map_err(|error| format!("HTTP cannot be set up: {}", promptscript_net::root_cause(&error)).into())
}

/// The secret in an environment variable, or what to do about its absence.
pub fn secret(variable: &str) -> Result<String, String> {
    let value = std::env::var(variable).unwrap_or_default().trim().to_owned();
    if value.is_empty() { Err(format!("set the environment variable {variable}")) } else { Ok(value) }
}

/// The failure for a reply whose status is not a success, and that reply's body.
pub async fn refusal(response: Response) -> (Failure, Json) {
    let (status, retry_after) = (response.status(), promptscript_net::retry_after(response.headers()));
    let host = response.url().host_str().unwrap_or_default().to_owned();
    let bytes = promptscript_net::body(response, LARGEST_ERROR).await.unwrap_or_default();
    let body = serde_json::from_slice(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into());
    let message = match explanation(&body) {
        said if said.is_empty() => format!("{host} answered {status}"),
        said => format!("{host} answered {status}: {said}"),
    };
    (Failure { message, kind: Some("http"), retryable: promptscript_net::is_transient(status), retry_after }, body)
}

/// What an error's body says, in short.
pub fn explanation(body: &Json) -> String {
    let said = [&body["error"]["message"], &body["error"], &body["message"], body].into_iter().find_map(Json::as_str);
    said.map_or_else(|| excerpt(&body.to_string(), 300), |text| excerpt(text, 300))
}

/// The JSON of a successful reply.
pub async fn json(response: Response, most: usize) -> Result<Json, Failure> {
    let host = response.url().host_str().unwrap_or_default().to_owned();
    let bytes = promptscript_net::body(response, most).await?;
    serde_json::from_slice(&bytes).map_err(|_| {
        let start = excerpt(&String::from_utf8_lossy(&bytes), 80);
        format!("{host} answered `{start}`, which is not JSON: check the module's `url`").into()
    })
}
