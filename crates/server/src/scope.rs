//! Confining a request to one session.

use axum::extract::{FromRequestParts, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::middleware::Next;
use axum::response::Response;
use promptscript_core::{EcoString, Fault, excerpt};
use promptscript_runtime::is_chat_session;
use promptscript_runtime::{RunDetails, Runtime};
use serde::Deserialize;

use crate::error::{ApiError, Query};

pub(crate) const HEADER: &str = "Promptscript-Session";
/// The most bytes in a session's name or a request's id.
const LONGEST_ID: usize = 256;

/// The runs that a request may see.
#[derive(Clone, Default, Deserialize)]
pub(crate) struct Scope {
    /// `None` for them all.
    pub session: Option<EcoString>,
    /// Whether a host makes the request for one of its users, who is not the operator.
    #[serde(skip)]
    pub is_guest: bool,
}

pub(crate) fn check_id(what: &str, id: Option<&str>) -> Result<(), ApiError> {
    match id {
        Some(id) if id.is_empty() || id.len() > LONGEST_ID => {
            Err(ApiError::malformed(format!("`{what}` must have from 1 to {LONGEST_ID} bytes")))
        }
        _ => Ok(()),
    }
}

pub(crate) fn two_sessions() -> ApiError {
    ApiError::malformed("the request names two sessions")
}

pub(crate) fn forbidden(what: &str) -> ApiError {
    ApiError::new(StatusCode::FORBIDDEN, "forbidden", format!("a request with a {HEADER} header cannot {what}"))
}

impl<S: Send + Sync> FromRequestParts<S> for Scope {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, ApiError> {
        let Query::<Self>(asked) = Query::from_request_parts(parts, state).await?;
        let scope = match parts.headers.get(HEADER).map(|header| str::from_utf8(header.as_bytes())) {
            Some(Ok(session)) if !asked.has(Some(&session.into())) => return Err(two_sessions()),
            Some(Ok(session)) if is_chat_session(session) => {
                return Err(forbidden("use the session of a module's chat"));
            }
            Some(Ok(session)) => Self { session: Some(session.into()), is_guest: true },
            Some(Err(_)) => return Err(ApiError::malformed(format!("the {HEADER} header is not UTF-8"))),
            None => asked,
        };
        check_id("session", scope.session.as_deref()).map(|()| scope)
    }
}

impl Scope {
    pub fn has(&self, session: Option<&EcoString>) -> bool {
        self.session.is_none() || self.session.as_ref() == session
    }

    /// A run, if it may be seen. Another session's cannot be told from one that does not exist.
    pub fn run(&self, runtime: &Runtime, run: &str) -> Result<RunDetails, Fault> {
        match runtime.details(run) {
            Ok(details) if self.has(details.info.session.as_ref()) => Ok(details),
            Err(fault) if fault.code != "unknown-run" => Err(fault),
            _ => Err(Fault::new("unknown-run", format!("there is no run `{}`", excerpt(run, 40)))
                .hint("GET /runs lists those that there are")),
        }
    }
}

/// Stands before the routes that change the project.
pub(crate) async fn refuse_guests(scope: Scope, request: Request, next: Next) -> Result<Response, ApiError> {
    if scope.is_guest { Err(forbidden("read or change the project's files")) } else { Ok(next.run(request).await) }
}
