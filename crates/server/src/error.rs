//! What goes wrong with a request, in one shape.

use axum::Json;
use axum::extract::multipart::{MultipartError, MultipartRejection};
use axum::extract::rejection::{BytesRejection, JsonRejection, PathRejection, QueryRejection};
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use promptscript_core::{Diagnostic, Fault};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::server::LARGEST_BODY;

/// A status, with a fault and whatever else helps.
#[derive(Debug)]
pub(crate) struct ApiError {
    status: StatusCode,
    body: serde_json::Value,
}

impl ApiError {
    pub fn new(status: StatusCode, code: &str, message: impl Into<String>) -> Self {
        Self::of(status, &Fault::new(code, message))
    }

    pub fn of(status: StatusCode, fault: &Fault) -> Self {
        Self { status, body: json!({"error": fault}) }
    }

    /// A request that is not as the API describes.
    pub fn malformed(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "invalid-request", message).hint("/openapi.json describes each request")
    }

    pub fn not_found() -> Self {
        Self::new(StatusCode::NOT_FOUND, "not-found", "there is nothing at this path").hint("/openapi.json lists them")
    }

    pub fn stopping() -> Self {
        Fault::new("shutting-down", "the server is stopping").hint("try again once it is back").into()
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.body["error"]["hint"] = hint.into().into();
        self
    }

    /// Adds a field beside `error`.
    pub fn with(mut self, key: &str, value: impl Serialize) -> Self {
        self.body[key] = json!(value);
        self
    }

    fn rejected(status: StatusCode, message: String) -> Self {
        match status {
            StatusCode::PAYLOAD_TOO_LARGE => Self::new(status, "too-large", "the request is too large").hint(format!(
                "JSON may be {} MiB, and a webhook 1 MiB: send anything larger as a file",
                LARGEST_BODY >> 20
            )),
            StatusCode::UNSUPPORTED_MEDIA_TYPE => Self::new(status, "invalid-request", message),
            _ => Self::malformed(message),
        }
    }
}

impl From<Fault> for ApiError {
    fn from(fault: Fault) -> Self {
        let status = match fault.code.as_str() {
            "unknown-run" | "unknown-file" | "unknown-event" | "unknown-plan" | "unknown-workflow"
            | "unknown-question" => StatusCode::NOT_FOUND,
            "bad-signature" => StatusCode::UNAUTHORIZED,
            "invalid-json" => StatusCode::BAD_REQUEST,
            "run-owned" | "already-answered" | "changed-since" | "duplicate-name" => StatusCode::CONFLICT,
            "too-large" => StatusCode::PAYLOAD_TOO_LARGE,
            "overloaded" => StatusCode::TOO_MANY_REQUESTS,
            "storage" | "storage-version" | "shutting-down" | "engine" | "unwatched-event" | "not-ready" => {
                StatusCode::SERVICE_UNAVAILABLE
            }
            "damaged-journal" | "internal" | "system" => StatusCode::INTERNAL_SERVER_ERROR,
            _ => StatusCode::UNPROCESSABLE_ENTITY,
        };
        Self::of(status, &fault)
    }
}

impl From<Diagnostic> for ApiError {
    fn from(diagnostic: Diagnostic) -> Self {
        vec![diagnostic].into()
    }
}

impl From<Vec<Diagnostic>> for ApiError {
    fn from(diagnostics: Vec<Diagnostic>) -> Self {
        let fault = Fault::first_of(diagnostics.iter().cloned());
        // A mistake in a program is never a missing resource, whatever its code.
        let is_mistake = diagnostics.iter().any(|found| found.is_error() && found.place.is_some());
        let error = if is_mistake { Self::of(StatusCode::UNPROCESSABLE_ENTITY, &fault) } else { fault.into() };
        error.with("diagnostics", diagnostics)
    }
}

macro_rules! from_rejections {
    ($($rejection:ty),*) => {$(
        impl From<$rejection> for ApiError {
            fn from(rejection: $rejection) -> Self {
                Self::rejected(rejection.status(), rejection.body_text())
            }
        }
    )*};
}

from_rejections!(BytesRejection, JsonRejection, MultipartError, MultipartRejection, PathRejection, QueryRejection);

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(self.body)).into_response();
        let advice = match self.status {
            StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, "Bearer")),
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => Some((header::RETRY_AFTER, "1")),
            _ => None,
        };
        response.headers_mut().extend(advice.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response
    }
}

/// A JSON body.
pub(crate) struct Body<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &S) -> Result<Self, ApiError> {
        Ok(Self(Json::from_request(request, state).await?.0))
    }
}

/// The variable parts of a path.
pub(crate) struct Path<T>(pub T);

impl<T: DeserializeOwned + Send, S: Send + Sync> FromRequestParts<S> for Path<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, ApiError> {
        Ok(Self(axum::extract::Path::from_request_parts(parts, state).await?.0))
    }
}

/// A query string.
pub(crate) struct Query<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequestParts<S> for Query<T> {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        Ok(Self(axum::extract::Query::try_from_uri(&parts.uri)?.0))
    }
}
