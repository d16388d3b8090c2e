//! What the project has, and whether the server is well.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use promptscript_core::{Inputs, Offer};
use promptscript_runtime::triggers::TriggerInfo;
use promptscript_runtime::{Listing, Task};
use serde_json::{Value, json};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::App;
use crate::error::{ApiError, Body};
use crate::order::Program;
use crate::saved::{self, Saved};
use crate::scope::{Scope, forbidden};

pub(crate) fn routes() -> OpenApiRouter<App> {
    let routes =
        [routes!(list_tasks), routes!(list_modules), routes!(list_workflows), routes!(list_triggers), routes!(check)];
    routes.into_iter().fold(OpenApiRouter::new(), OpenApiRouter::routes)
}

pub(crate) fn health() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(check_health))
}

/// List the AI tasks that are under way
#[utoipa::path(get, path = "/tasks", tag = "runs",
    responses((status = 200, description = "Oldest first", body = ref("#/components/schemas/Tasks"))),
)]
async fn list_tasks(State(app): State<App>, scope: Scope) -> Json<Vec<Task>> {
    let is_seen = |task: &Task| scope.session.is_none() || scope.run(app.runtime(), &task.run).is_ok();
    Json(app.runtime().tasks().into_iter().filter(is_seen).collect())
}

/// A module's offers as JSON, or why it has none.
pub fn offers((name, listing): &Listing) -> Vec<Value> {
    let describe = |offer: &Arc<Offer>| {
        let mut described = json!(offer);
        described["ready"] = offer.unready.is_none().into();
        described
    };
    match listing {
        Ok(manifest) => manifest.offers.iter().map(describe).collect(),
        Err(fault) => vec![json!({"module": name, "ready": false, "unready": fault.advice()})],
    }
}

/// List the offers that a workflow can call
#[utoipa::path(get, path = "/modules", tag = "project",
    responses((status = 200, description = "The lines of `modules --json`", body = ref("#/components/schemas/Offers"))),
)]
async fn list_modules(State(app): State<App>) -> Json<Vec<Value>> {
    let mut listings = app.runtime().modules(&[]).await;
    listings.sort_by(|a, b| a.0.cmp(&b.0));
    Json(listings.iter().flat_map(offers).collect())
}

/// List the project's workflows
#[utoipa::path(get, path = "/workflows", tag = "project",
    responses((status = 200, description = "Sorted by path", body = ref("#/components/schemas/Workflows"))),
)]
async fn list_workflows(State(app): State<App>) -> Json<Vec<Saved>> {
    Json(saved::list(app.runtime().project()))
}

/// List the live triggers, with their next firings
#[utoipa::path(get, path = "/triggers", tag = "project",
    responses((status = 200, description = "One for each handler", body = ref("#/components/schemas/Triggers"))),
)]
async fn list_triggers(State(app): State<App>, scope: Scope) -> Result<Json<Vec<TriggerInfo>>, ApiError> {
    if scope.is_guest { Err(forbidden("list the triggers")) } else { Ok(Json(app.triggers.list())) }
}

/// Find a program's mistakes, and list what it can do at most
#[utoipa::path(post, path = "/check", tag = "project", request_body = ref("#/components/schemas/Program"),
    responses((status = 200, description = "What was found", body = ref("#/components/schemas/Checked"))),
)]
async fn check(State(app): State<App>, scope: Scope, Body(program): Body<Program>) -> Result<Json<Value>, ApiError> {
    if scope.is_guest {
        return Err(forbidden("check a program"));
    }
    let workflow = program.check(app.runtime()).await?;
    let diagnostics = [workflow.diagnostics(), &app.runtime().missing_files(&workflow, &Inputs::default())].concat();
    let valid = !diagnostics.iter().any(|found| found.is_error());
    Ok(Json(json!({"valid": valid, "diagnostics": diagnostics, "can": valid.then(|| workflow.abilities())})))
}

/// Say whether the server can take work. It needs no token
#[utoipa::path(get, path = "/health", tag = "project", security(()),
    responses((status = 200, description = "It is up, and can read its journal", body = ref("#/components/schemas/Health"))),
)]
async fn check_health(State(app): State<App>) -> Result<Json<Value>, ApiError> {
    if let Err(error) = app.runtime().run_of("") {
        tracing::error!(%error, "the journal cannot be read");
        return Err(promptscript_core::Fault::new("storage", "the journal cannot be read").hint("see the log").into());
    }
    Ok(Json(json!({"status": "ok", "version": env!("CARGO_PKG_VERSION")})))
}
