//! What every request passes first: where it comes from, its token, and the rate.

use std::net::IpAddr;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use axum::extract::{MatchedPath, Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use promptscript_core::Fault;

use crate::error::ApiError;
use crate::{App, Settings, lock};

/// For how long requests may be saved up.
const BURST: Duration = Duration::from_secs(10);
/// A response has these unless its route sets them.
const HEADERS: [(&str, &str); 5] = [
    ("content-security-policy", "default-src 'none'; frame-ancestors 'none'; sandbox"),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "no-referrer"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub(crate) struct Guard {
    pub token: String,
    hosts: Vec<String>,
    /// What one request costs.
    interval: Duration,
    /// When the requests so far would have been made, had they kept to the rate.
    paid_until: Mutex<Instant>,
}

impl Guard {
    pub fn new(token: String, settings: &Settings) -> Self {
        let (hosts, interval) = (settings.hosts.clone(), Duration::from_secs(1) / settings.rate.max(1));
        Self { token, hosts, interval, paid_until: Mutex::new(Instant::now()) }
    }

    fn is_named(&self, host: &Authority) -> bool {
        self.hosts.iter().any(|allowed| allowed.eq_ignore_ascii_case(host.host()))
    }

    /// Keeps out other sites' pages, even one whose name has been pointed at this machine.
    fn check_source(&self, headers: &HeaderMap) -> Result<(), ApiError> {
        let forbidden = |code, message| ApiError::new(StatusCode::FORBIDDEN, code, message);
        let is_ours = |host: &Authority| {
            let is_address = host.host().trim_matches(['[', ']']).parse::<IpAddr>().is_ok();
            is_address || host.host().eq_ignore_ascii_case("localhost") || self.is_named(host)
        };
        let host = headers.get(header::HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
        let host = host.filter(is_ours).ok_or_else(|| {
            forbidden("wrong-host", "the server does not answer to the name in the Host header")
                .hint("start it with --allow-host NAME")
        })?;
        let Some(origin) = headers.get(header::ORIGIN) else { return Ok(()) };
        let origin = origin.to_str().ok().and_then(|origin| origin.split_once("://")?.1.parse::<Authority>().ok());
        match origin.is_some_and(|origin| origin == host || self.is_named(&origin)) {
            true => Ok(()),
            false => Err(forbidden("wrong-origin", "a page of another site may not call this server")
                .hint("call it from that site's own server")),
        }
    }

    fn check_token(&self, headers: &HeaderMap) -> Result<(), ApiError> {
        let given = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        let is_right = given.is_some_and(|(scheme, token)| {
            scheme.eq_ignore_ascii_case("bearer")
                && constant_time_eq::constant_time_eq(token.trim().as_bytes(), self.token.as_bytes())
        });
        is_right.then_some(()).ok_or_else(|| {
            ApiError::new(StatusCode::UNAUTHORIZED, "unauthorized", "the token is missing or wrong")
                .hint("send `Authorization: Bearer TOKEN`, with PROMPTSCRIPT_TOKEN or the one that `serve` printed")
        })
    }

    fn check_rate(&self) -> Result<(), Fault> {
        let (now, mut paid_until) = (Instant::now(), lock(&self.paid_until));
        let next = (*paid_until).max(now) + self.interval;
        if next > now + BURST {
            return Err(Fault::new("overloaded", "there are too many requests").hint("slow down, or raise --rate"));
        }
        *paid_until = next;
        Ok(())
    }
}

/// Stands before the routes that need the token. Strangers spend none of the rate.
pub(crate) async fn admit(State(app): State<App>, request: Request, next: Next) -> Result<Response, ApiError> {
    app.guard.check_token(request.headers())?;
    app.guard.check_rate()?;
    Ok(next.run(request).await)
}

/// Stands before every route.
pub(crate) async fn attend(State(app): State<App>, request: Request, next: Next) -> Response {
    let (began, method) = (Instant::now(), request.method().clone());
    let route = request.extensions().get::<MatchedPath>().cloned();
    let mut response = match app.guard.check_source(request.headers()) {
        Ok(()) => next.run(request).await,
        Err(error) => error.into_response(),
    };
    for (name, value) in HEADERS {
        response.headers_mut().entry(HeaderName::from_static(name)).or_insert(HeaderValue::from_static(value));
    }
    // The route is logged and not the path, which may hold a user's words.
    let (route, status) = (route.as_ref().map(MatchedPath::as_str), response.status().as_u16());
    let ms = began.elapsed().as_millis() as u64;
    match status {
        500.. => tracing::error!(%method, route, status, ms, "request"),
        ..400 if method == Method::GET || route.is_some_and(|route| route.starts_with("/editor/")) => {
            tracing::debug!(%method, route, status, ms, "request");
        }
        _ => tracing::info!(%method, route, status, ms, "request"),
    }
    response
}
