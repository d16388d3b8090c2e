//! `http`: requests to the hosts that a project lists.

mod hosts;

use promptscript_core::{CallResult, EffectKind, Failure, Fault, Invocation, Json, Offer, Param, Type, Value, excerpt};
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, LOCATION};
use reqwest::{Method, Response, StatusCode};
use url::Url;

use self::hosts::{Allowed, PrivateAddress};
use crate::settings::Table;
use crate::{Service, web};

const MOST_REDIRECTS: usize = 5;
const LARGEST_REPLY: usize = 32 << 20;

pub struct Http {
    hosts: Vec<Allowed>,
    /// Patterns of the addresses that data may choose without approval.
    allow: Vec<String>,
}

impl Http {
    pub fn read(table: &mut Table) -> Result<Self, Fault> {
        let hosts = table.get::<Vec<Json>>("hosts")?.unwrap_or_default().into_iter().map(Allowed::read);
        Ok(Self { hosts: hosts.collect::<Result<_, _>>()?, allow: table.get("allow")?.unwrap_or_default() })
    }

    /// One request, which is a POST if it has a body.
    async fn send(&self, url: &Url, mut headers: HeaderMap, body: Option<Vec<u8>>) -> Result<Response, Failure> {
        if !matches!(url.scheme(), "http" | "https") || !url.username().is_empty() || url.password().is_some() {
            return Err(forbidden(
                "an address must start with http:// or https:// and hold no name or password".into(),
            ));
        }
        let host = self.hosts.iter().find(|host| host.admits(url)).ok_or_else(|| {
            let name = &url[url::Position::BeforeHost..url::Position::AfterPort];
            forbidden(format!("{name} is not among the `hosts` under [modules.http] in promptscript.toml"))
        })?;
        if let Some((name, value)) = host.credential(url)? {
            headers.insert(name, value);
        }
        let writes = body.is_some();
        let mut request = host.client(url)?.request(if writes { Method::POST } else { Method::GET }, url.clone());
        if let Some(body) = body {
            request = request.body(body);
        }
        request.headers(headers).send().await.map_err(|error| {
            match promptscript_net::root_cause(&error).downcast_ref::<PrivateAddress>() {
                Some(private) => forbidden(private.to_string()),
                None => promptscript_net::broken(error, writes),
            }
        })
    }

    /// Follows redirects, and checks each one as it checked the first address.
    async fn get(&self, mut url: Url, mut headers: HeaderMap) -> Result<Response, Failure> {
        for _ in 0..=MOST_REDIRECTS {
            let response = self.send(&url, headers.clone(), None).await?;
            let Some(next) = location(&response).filter(|_| response.status().is_redirection()) else {
                return Ok(response);
            };
            if next.origin() != url.origin() {
                headers.clear();
            }
            url = next;
        }
        Err(Failure::new(format!("the address redirects more than {MOST_REDIRECTS} times")).kind("http"))
    }

    async fn post(&self, url: Url, mut headers: HeaderMap, call: Invocation<'_>) -> Result<Response, Failure> {
        let (kind, body) = match call.input {
            Value::Text(text) => ("text/plain; charset=utf-8", text.as_bytes().to_vec()),
            Value::File(file) => (file.mime.as_str(), call.host.read(file)?),
            other => ("application/json", other.to_json_text().into_bytes()),
        };
        for (name, value) in [("content-type", kind), ("idempotency-key", &call.host.key())] {
            let (name, value) = header(name, value)?;
            headers.entry(name).or_insert(value);
        }
        self.send(&url, headers, Some(body)).await
    }
}

impl Service for Http {
    fn offers(&self) -> Vec<Offer> {
        let unready = "list the hosts that it may reach as `hosts` under [modules.http] in promptscript.toml";
        let url =
            Param::new("url", Type::Text, "The address, on one of the hosts in the settings").required().destination();
        let request = |offer: Offer| {
            Offer { unready: self.hosts.is_empty().then(|| unready.into()), ..offer }
                .param(Param { allow: self.allow.clone(), ..url.clone() })
                .param(Param::new("query", Type::Json, "An object of values to add to the address, safely encoded"))
                .param(Param::new("headers", Type::Json, "An object of headers. Keys belong in the settings"))
        };
        vec![
            request(Offer::new("http.get", [], Type::Any))
                .describe("Fetch a web address. JSON comes back as data, text as text, and anything else as a file")
                .examples(["Fetch https://example.com/status", "Get today's prices from the API", "Download this link"])
                .effect(EffectKind::Read),
            request(Offer::new("http.post", [Type::Any], Type::Any))
                .describe("Post data to a web address: as JSON, or text or a file as it is")
                .examples(["Post the order to our API", "Call the webhook with the results"]),
        ]
    }

    async fn call(&self, call: Invocation<'_>) -> Result<CallResult, Failure> {
        let written = call.text("url").unwrap_or_default();
        let mut url =
            Url::parse(written).map_err(|why| format!("`{}` is not a web address: {why}", excerpt(written, 80)))?;
        for (name, value) in pairs(&call, "query")? {
            url.query_pairs_mut().append_pair(name, &value);
        }
        let headers = pairs(&call, "headers")?.into_iter().map(|(name, value)| header(name, &value));
        let headers = headers.collect::<Result<_, _>>()?;
        let posts = call.offer.effect == EffectKind::Write;
        let response = if posts { self.post(url, headers, call).await? } else { self.get(url, headers).await? };

        let (status, location) = (response.status(), location(&response));
        let result = if status.is_success() || (posts && status == StatusCode::SEE_OTHER) {
            // The server has taken the post, so a fault in its answer must not look like one that never went.
            let unknown = |failure: Failure| Failure::new(failure.message).kind(Failure::UNKNOWN);
            content(response, call).await.map_err(|failure| if posts { unknown(failure) } else { failure })?
        } else {
            let (failure, body) = web::refusal(response).await;
            let may_have_happened =
                posts && (status == StatusCode::FOUND || (status.is_server_error() && status != 503));
            let failure =
                if may_have_happened { Failure::new(failure.message).kind(Failure::UNKNOWN) } else { failure };
            CallResult::from(failure).with("body", body)
        };
        let result = result.with("status", u32::from(status.as_u16()));
        Ok(location.into_iter().fold(result, |result, url| result.with("location", url.as_str())))
    }

    fn secrets(&self) -> Vec<String> {
        self.hosts.iter().filter_map(|host| host.key_env.clone()).collect()
    }
}

fn forbidden(message: String) -> Failure {
    Failure::new(message).kind("forbidden")
}

fn location(response: &Response) -> Option<Url> {
    response.url().join(response.headers().get(LOCATION)?.to_str().ok()?).ok()
}

/// An object parameter's entries as text. A list repeats its name, and a null is left out.
fn pairs<'a>(call: &Invocation<'a>, param: &str) -> Result<Vec<(&'a str, String)>, Failure> {
    let object = match call.params.get(param) {
        None => return Ok(Vec::new()),
        Some(Value::Object(object)) => object,
        Some(other) => return Err(format!("`{param}` must be an object, but this is {}", other.described()).into()),
    };
    let entries = object.iter().flat_map(|(name, value)| {
        let values = if let Value::List(items) = value { items } else { std::slice::from_ref(value) };
        values.iter().filter(|value| !value.is_null()).map(move |value| (name.as_str(), value.to_string()))
    });
    Ok(entries.collect())
}

fn header(name: &str, value: &str) -> Result<(HeaderName, HeaderValue), Failure> {
    let free = |name: &HeaderName| !matches!(name.as_str(), "host" | "content-length" | "transfer-encoding");
    let parsed = HeaderName::try_from(name).ok().filter(free).zip(HeaderValue::try_from(value).ok());
    parsed.ok_or_else(|| format!("the header `{}` cannot be set, or not to this value", excerpt(name, 60)).into())
}

/// A reply's body as data, text or a file, by its content type.
async fn content(response: Response, call: Invocation<'_>) -> Result<CallResult, Failure> {
    let kind =
        response.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok()).unwrap_or("text/plain").to_lowercase();
    let name = response.url().path_segments().and_then(Iterator::last).filter(|name| !name.is_empty());
    let name = name.unwrap_or("download").to_owned();
    let bytes = promptscript_net::body(response, LARGEST_REPLY).await?;

    let (mime, options) = kind.split_once(';').unwrap_or((&kind, ""));
    let textual =
        bytes.is_empty() || mime.starts_with("text/") || ["json", "xml", "yaml"].iter().any(|end| mime.ends_with(end));
    let charset = options.split(';').find_map(|option| option.trim().strip_prefix("charset="));
    let encoding = charset.and_then(|label| encoding_rs::Encoding::for_label(label.trim_matches('"').as_bytes()));
    let text =
        textual.then(|| encoding.unwrap_or(encoding_rs::UTF_8).decode(&bytes)).filter(|(.., malformed)| !malformed);
    let result = match text {
        Some((text, ..)) if mime.ends_with("json") && !text.trim().is_empty() => {
            call.host.limits().allow_json(&text).map_err(|fault| fault.advice())?;
            let false_claim = |why| format!("the reply is not the JSON that it claims to be: {why}");
            CallResult::of(Value::parse_json(&text).map_err(false_claim)?)
        }
        Some((text, ..)) => CallResult::new(if mime == "text/html" { Type::Html } else { Type::Text }, &*text),
        None => CallResult::of(call.host.create(&name, &bytes)?),
    };
    Ok(result.with("content_type", mime))
}
