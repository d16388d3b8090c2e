//! HTTP as models, modules and adapters all need it.

use std::time::Duration;

use promptscript_core::{Failure, units};
use reqwest::header::{HeaderMap, RETRY_AFTER};
use reqwest::{ClientBuilder, Response, StatusCode, redirect};
use url::{Host, Url};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// The start of a client for one server. It follows no redirect, and never sends loopback traffic
/// through a proxy. Building it loads the system's certificates, so do that on first use.
pub fn client(server: &Url) -> ClientBuilder {
    let builder = ClientBuilder::new()
        .user_agent(concat!("promptscript/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
        .redirect(redirect::Policy::none());
    match (is_loopback(server), server.scheme()) {
        (true, "http") => builder.no_proxy().tls_certs_only([]),
        (true, _) => builder.no_proxy(),
        _ => builder,
    }
}

pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

/// Whether the same request could succeed later.
pub fn is_transient(status: StatusCode) -> bool {
    matches!(status.as_u16(), 408 | 425 | 429 | 500 | 502..=504 | 529)
}

/// How long a reply asks us to wait. OpenAI and Azure may say it only in milliseconds.
pub fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name: &str| headers.get(name)?.to_str().ok();
    let precise = || Duration::try_from_secs_f64(header("retry-after-ms")?.parse::<f64>().ok()? / 1000.0).ok();
    precise().or_else(|| parse_retry_after(header(RETRY_AFTER.as_str())?))
}

/// The value of a `Retry-After` header, which is seconds or a date.
pub fn parse_retry_after(text: &str) -> Option<Duration> {
    let text = text.trim();
    let until = || jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok();
    let seconds = text.parse().ok().or_else(|| Some(until()?.duration_since(jiff::Timestamp::now()).as_secs_f64()))?;
    Duration::try_from_secs_f64(f64::max(seconds, 0.0)).ok()
}

/// A reply's body, refused as soon as it passes `most` bytes.
pub async fn body(mut response: Response, most: usize) -> Result<Vec<u8>, Failure> {
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|error| broken(error, false))? {
        if bytes.len() + chunk.len() > most {
            return Err(Failure::new(format!("the reply is larger than {}", units::show_size(most as u64))));
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
}

/// The failure for a request that got no whole reply. One that `writes` is unknown if it was sent.
///
/// The message leaves out the URL, which may hold a secret.
pub fn broken(error: reqwest::Error, writes: bool) -> Failure {
    let sent = !error.is_connect() && !error.is_builder();
    let host = error.url().and_then(Url::host_str).unwrap_or("the server").to_owned();
    let failure = Failure::new(format!("no reply from {host}: {}", root_cause(&error.without_url())));
    if writes && sent { failure.kind(Failure::UNKNOWN) } else { failure.kind("network").retryable() }
}

/// The innermost error, which is the one that says what happened.
pub fn root_cause<'a>(error: &'a (dyn std::error::Error + 'static)) -> &'a (dyn std::error::Error + 'static) {
    error.source().map_or(error, root_cause)
}
