//! The routes behind the web app's editors.

mod document;
mod file;
mod place;
mod text;
mod vocabulary;

use axum::http::StatusCode;
use promptscript_core::{Diagnostic, Fault};
use promptscript_runtime::Runtime;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::App;
use crate::error::ApiError;

/// The code of a change to a version that is no longer the file's.
const STALE: &str = "stale-edit";

pub(crate) fn routes() -> OpenApiRouter<App> {
    let routes = [
        routes!(file::open_file, file::create_file, file::save_text, document::save_edit),
        routes!(document::draft_edit),
        routes!(document::propose_edit),
        routes!(vocabulary::list_vocabulary),
        routes!(text::find_problems),
        routes!(text::complete_text),
        routes!(text::explain_text),
        routes!(text::format_text),
    ];
    routes.into_iter().fold(OpenApiRouter::new(), OpenApiRouter::routes)
}

/// Why a change was refused. That the file has changed meanwhile is a conflict, which an editor can resolve.
fn refused(errors: Vec<Diagnostic>) -> ApiError {
    match errors.iter().find(|error| error.code == STALE || error.code == "text-differs") {
        Some(error) => conflict(&error.code, &error.message),
        None => errors.into(),
    }
}

fn conflict(code: &str, message: &str) -> ApiError {
    ApiError::new(StatusCode::CONFLICT, code, message).hint("read the file again, and make the change to that")
}

/// Does work that reads files or takes a while, away from the threads that answer requests.
async fn blocking<T: Send + 'static>(
    app: &App,
    work: impl FnOnce(&Runtime) -> T + Send + 'static,
) -> Result<T, ApiError> {
    let runtime = app.runtime().clone();
    let done = tokio::task::spawn_blocking(move || work(&runtime)).await;
    done.map_err(|error| Fault::new("internal", error.to_string()).into())
}
