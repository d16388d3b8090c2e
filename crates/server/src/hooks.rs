//! Webhooks, which a signature admits in place of the token.

use axum::Json;
use axum::body::Bytes;
use axum::extract::rejection::BytesRejection;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::App;
use crate::error::{ApiError, Path};

const LARGEST_HOOK: usize = 1 << 20;

pub(crate) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(receive_hook)).layer(DefaultBodyLimit::max(LARGEST_HOOK))
}

/// Deliver a signed event. It needs no token
#[utoipa::path(post, path = "/hooks/{module}/{event}", tag = "triggers", security(()),
    params(("module" = String, Path), ("event" = String, Path)), request_body = serde_json::Value,
    responses((status = 202, description = "It is on the disk, and will be handled once", body = ref("#/components/schemas/Accepted"))),
)]
async fn receive_hook(
    State(app): State<App>,
    Path((module, event)): Path<(String, String)>,
    headers: HeaderMap,
    body: Result<Bytes, BytesRejection>,
) -> Result<Response, ApiError> {
    let header = |name: &str| Some(headers.get(name)?.to_str().ok()?.to_owned());
    let accepted = app.triggers.webhook(&module, &event, &header, &body?).await?;
    Ok((StatusCode::ACCEPTED, Json(accepted)).into_response())
}
