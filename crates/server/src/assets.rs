//! The web app, which is built from `web/` and lives in the binary.

use std::borrow::Cow;

use axum::Router;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use axum::routing::get;

use crate::App;
use crate::error::{ApiError, Path};

/// Nothing loads from anywhere else, and no script runs but the app's own.
const POLICY: &str = "default-src 'self'; img-src 'self' blob: data:; media-src blob:; style-src 'self' 'unsafe-inline'; \
    frame-src 'self' blob:; object-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

#[derive(rust_embed::Embed)]
#[folder = "assets"]
struct Bundle;

pub(crate) fn routes() -> Router<App> {
    let asset = |Path(name): Path<String>| async move { send(&name) };
    Router::new().route("/", get(|| async { send("index.html") })).route("/assets/{name}", get(asset))
}

fn read(name: &str) -> Option<Cow<'static, [u8]>> {
    // Whoever works on the app can try it without building the binary again.
    match std::env::var_os("PROMPTSCRIPT_WEB_DIR").filter(|_| cfg!(debug_assertions) && !name.contains("..")) {
        Some(folder) => std::fs::read(std::path::Path::new(&folder).join(name)).ok().map(Cow::Owned),
        None => Bundle::get(name).map(|file| file.data),
    }
}

fn send(name: &str) -> Result<Response, ApiError> {
    let content = read(name).ok_or_else(ApiError::not_found)?;
    let kind = mime_guess::from_path(name).first_raw().unwrap_or("application/octet-stream");
    let headers = [(header::CONTENT_TYPE, kind), (header::CONTENT_SECURITY_POLICY, POLICY)];
    Ok((headers, content).into_response())
}
