//! Looking at runs, and stopping and continuing them.

use axum::Json;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use promptscript_core::EcoString;
use promptscript_runtime::{Chat, Download, End, RunDetails, RunInfo};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::io::AsyncReadExt;
use tokio_util::io::ReaderStream;
use utoipa::IntoParams;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::App;
use crate::error::{ApiError, Path, Query};
use crate::scope::Scope;
use crate::start::{answer, check_room};

const MOST_LISTED: u32 = 1_000;

pub(crate) fn routes() -> OpenApiRouter<App> {
    let routes =
        [routes!(list_runs), routes!(list_sessions), routes!(show_run), routes!(trace_run), routes!(download_file)];
    let router = routes.into_iter().chain([routes!(cancel_run), routes!(resume_run), routes!(rerun_run)]);
    // A name may be a path, with its slashes as they are.
    router
        .fold(OpenApiRouter::new(), OpenApiRouter::routes)
        .route("/runs/{id}/files/{name}/{*rest}", axum::routing::get(download_path))
}

#[derive(Serialize)]
pub(crate) struct Run {
    #[serde(flatten)]
    info: RunInfo,
    prompt: EcoString,
    /// The names of the files that it was given.
    files: Vec<String>,
    #[serde(flatten)]
    rest: Option<Rest>,
}

/// What a list leaves out.
#[derive(Serialize)]
struct Rest {
    plan: Option<serde_json::Value>,
    end: Option<End>,
}

impl Run {
    fn brief(RunDetails { info, inputs, .. }: RunDetails) -> Self {
        let files = inputs.files.iter().map(|file| file.name().into()).collect();
        Self { info, prompt: inputs.prompt, files, rest: None }
    }

    pub fn whole(app: &App, mut details: RunDetails) -> Result<Self, ApiError> {
        let end = details.end.take().filter(|_| details.info.ended.is_some());
        Ok(Self { rest: Some(Rest { plan: app.hub.plan_of(&details.info.run)?, end }), ..Self::brief(details) })
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Listing {
    /// How many of the newest.
    #[param(minimum = 1, maximum = 1000, default = 50, nullable = false)]
    limit: Option<u32>,
}

impl Listing {
    fn limit(&self) -> Result<u32, ApiError> {
        let limit = Some(self.limit.unwrap_or(50)).filter(|limit| (1..=MOST_LISTED).contains(limit));
        limit.ok_or_else(|| ApiError::malformed(format!("`limit` must be from 1 to {MOST_LISTED}")))
    }
}

/// List the sessions that requests have started runs in
#[utoipa::path(get, path = "/sessions", tag = "runs", params(Listing),
    responses((status = 200, description = "The last used first", body = ref("#/components/schemas/Sessions"))),
)]
async fn list_sessions(
    State(app): State<App>,
    scope: Scope,
    Query(listing): Query<Listing>,
) -> Result<Json<Vec<Chat>>, ApiError> {
    Ok(Json(app.hub.chats(scope.session.as_deref(), listing.limit()?)?))
}

/// List the newest runs, and up to 1,000 older ones that have not ended
#[utoipa::path(get, path = "/runs", tag = "runs", params(Listing),
    responses((status = 200, description = "Newest first, without `plan` and `end`", body = ref("#/components/schemas/Runs"))),
)]
async fn list_runs(
    State(app): State<App>,
    scope: Scope,
    Query(listing): Query<Listing>,
) -> Result<Json<Vec<Run>>, ApiError> {
    let (runtime, limit) = (app.runtime(), listing.limit()?);
    let runs = scope.session.map_or_else(|| runtime.runs(limit), |session| runtime.runs_of(&session, limit))?;
    // A run whose first record is damaged is listed all the same.
    let describe = |info: RunInfo| match runtime.details(&info.run) {
        Ok(details) => Run::brief(details),
        Err(_) => Run { info, prompt: EcoString::new(), files: Vec::new(), rest: None },
    };
    Ok(Json(runs.into_iter().take((limit + MOST_LISTED) as usize).map(describe).collect()))
}

/// Show a run
#[utoipa::path(get, path = "/runs/{id}", tag = "runs", params(("id" = String, Path)),
    responses((status = 200, description = "The run", body = ref("#/components/schemas/Run"))),
)]
async fn show_run(State(app): State<App>, scope: Scope, Path(id): Path<String>) -> Result<Json<Run>, ApiError> {
    Run::whole(&app, scope.run(app.runtime(), &id)?).map(Json)
}

/// Show each call and judgement of a run, with its program as it ran
#[utoipa::path(get, path = "/runs/{id}/trace", tag = "runs", params(("id" = String, Path)),
    responses((status = 200, description = "The trace", body = ref("#/components/schemas/Trace"))),
)]
async fn trace_run(State(app): State<App>, scope: Scope, Path(id): Path<String>) -> Result<Response, ApiError> {
    let RunDetails { info, source, .. } = scope.run(app.runtime(), &id)?;
    let mut trace = json!(app.runtime().trace(&info.run)?);
    trace["source"] = json!({"name": source.name(), "text": source.text()});
    Ok(Json(trace).into_response())
}

/// Download a file that a run was given, made or showed
#[utoipa::path(get, path = "/runs/{id}/files/{name}", tag = "runs",
    params(("id" = String, Path), ("name" = String, Path, description = "An output's `value`, or a file's name")),
    responses((status = 200, description = "The file", content_type = "*/*")),
)]
async fn download_file(
    State(app): State<App>,
    scope: Scope,
    Path((id, name)): Path<(String, String)>,
) -> Result<Response, ApiError> {
    let Download { about, content } = app.hub.download(&scope.run(app.runtime(), &id)?, &name)?;
    let name = utf8_percent_encode(about.name(), const { &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_') });
    let headers = [
        (header::CONTENT_TYPE, about.mime.to_string()),
        (header::CONTENT_LENGTH, about.size.to_string()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename*=UTF-8''{name}")),
    ];
    let content = ReaderStream::with_capacity(tokio::fs::File::from_std(content).take(about.size), 256 << 10);
    Ok((headers, axum::body::Body::from_stream(content)).into_response())
}

async fn download_path(
    app: State<App>,
    scope: Scope,
    Path((id, first, rest)): Path<(String, String, String)>,
) -> Result<Response, ApiError> {
    download_file(app, scope, Path((id, format!("{first}/{rest}")))).await
}

/// Cancel a run. It has ended, with any `undo`, when its `end` event comes
#[utoipa::path(post, path = "/runs/{id}/cancel", tag = "runs", params(("id" = String, Path, description = "A run's id, or a task's")),
    responses((status = 200, description = "The run", body = ref("#/components/schemas/Run"))),
)]
async fn cancel_run(State(app): State<App>, scope: Scope, Path(id): Path<String>) -> Result<Json<Run>, ApiError> {
    let run = scope.run(app.runtime(), id.split_once('-').map_or(&id, |(run, _)| run))?.info.run;
    app.hub.cancel(&run).await?;
    Run::whole(&app, app.runtime().details(&run)?).map(Json)
}

/// Carry on a run that was interrupted
#[utoipa::path(post, path = "/runs/{id}/resume", tag = "runs", params(("id" = String, Path)),
    responses((status = 200, description = "The run", body = ref("#/components/schemas/Run"))),
)]
async fn resume_run(State(app): State<App>, scope: Scope, Path(id): Path<String>) -> Result<Response, ApiError> {
    let run = scope.run(app.runtime(), &id)?.info.run;
    answer(&app, StatusCode::OK, &app.hub.resume(&run).await?, false).await
}

/// Run a workflow again as it is now, repeating nothing that succeeded
#[utoipa::path(post, path = "/runs/{id}/rerun", tag = "runs", params(("id" = String, Path)),
    responses((status = 201, description = "The new run", body = ref("#/components/schemas/Run"))),
)]
async fn rerun_run(State(app): State<App>, scope: Scope, Path(id): Path<String>) -> Result<Response, ApiError> {
    let details = scope.run(app.runtime(), &id)?;
    check_room(&app)?;
    let started = app.hub.rerun(&details.info.run).await?;
    app.hub.plan_of(&details.info.run)?.map(|plan| app.hub.keep_plan(&started.run, &plan)).transpose()?;
    answer(&app, StatusCode::CREATED, &started, false).await
}
