//! Starting runs.

use axum::Json;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use promptscript_core::Fault;
use promptscript_runtime::{Start, Started, Upload, Workflow};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::error::ApiError;
use crate::order::Order;
use crate::runs::Run;
use crate::scope::Scope;
use crate::{App, plans};

pub(crate) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(start_run))
}

/// Start a saved workflow, a script, a document, or a request to plan
#[utoipa::path(post, path = "/runs", tag = "runs",
    request_body(content(
        (ref("#/components/schemas/Order") = "application/json"),
        (ref("#/components/schemas/OrderForm") = "multipart/form-data"),
    )),
    responses(
        (status = 200, description = "The run that this `request_id` started before", body = ref("#/components/schemas/Run")),
        (status = 201, description = "The new run", body = ref("#/components/schemas/Run")),
        (status = 202, description = "Nothing runs until the plan is confirmed", body = ref("#/components/schemas/Proposal")),
    ),
)]
async fn start_run(State(app): State<App>, scope: Scope, mut order: Order) -> Result<Response, ApiError> {
    let (start, program) = order.take(&scope)?;
    if let Some(id) = start.request_key().filter(|_| !order.plan_only)
        && let Some(first) = app.runtime().run_of(&id)?
    {
        return answer(&app, StatusCode::OK, &app.hub.resume(&first).await?, order.wait).await;
    }
    let started = match program {
        Some(program) => launch(&app, program.check(app.runtime()).await?, start, order.upload).await?,
        None => {
            let (id, plan) = plans::make(&app, start, order.upload).await?;
            if order.plan_only || (plan.needs_consent() && !order.yes) {
                let proposal = serde_json::json!({"plan": plans::show(&id, &plan)});
                return Ok((StatusCode::ACCEPTED, Json(proposal)).into_response());
            }
            plans::run(&app, &scope, id).await?
        }
    };
    answer(&app, StatusCode::CREATED, &started, order.wait).await
}

pub(crate) fn check_room(app: &App) -> Result<(), Fault> {
    let most = app.settings.most_runs;
    let full = || Fault::new("overloaded", format!("{most} runs are under way")).hint("try later, or raise --max-runs");
    if app.hub.count() < most { Ok(()) } else { Err(full()) }
}

/// Does something that must not stop halfway if its caller hangs up.
pub(crate) async fn detached<T: Send + 'static>(
    work: impl Future<Output = Result<T, ApiError>> + Send + 'static,
) -> Result<T, ApiError> {
    tokio::spawn(work).await.map_err(|error| Fault::new("internal", error.to_string()))?
}

async fn launch(app: &App, workflow: Workflow, start: Start, upload: Option<Upload>) -> Result<Started, ApiError> {
    check_room(app)?;
    let hub = app.hub.clone();
    detached(async move {
        let started = hub.start(workflow, start).await?;
        upload.map(|mut upload| upload.keep_for(&started.run)).transpose()?;
        Ok(started)
    })
    .await
}

/// The response for a run that has begun: at once or, with `wait`, once it has ended or has a question.
pub(crate) async fn answer(app: &App, status: StatusCode, started: &Started, wait: bool) -> Result<Response, ApiError> {
    if wait && app.stopping.run_until_cancelled(started.paused()).await.is_none() {
        return Err(ApiError::stopping().with("run", &started.run));
    }
    let run = Run::whole(app, app.runtime().details(&started.run)?)?;
    Ok((status, [(header::LOCATION, format!("/runs/{}", started.run))], Json(run)).into_response())
}
