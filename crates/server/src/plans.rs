//! Plans, from their making until they are confirmed or saved.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use promptscript_core::{Diagnostic, Fault, excerpt};
use promptscript_planner::{NoPlan, Plan, Planner};
use promptscript_runtime::{RunEvent, Start, Started, Upload};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::Semaphore;
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::error::{ApiError, Body, Path};
use crate::scope::{Scope, forbidden};
use crate::start::{answer, check_room, detached};
use crate::{App, lock};

/// How many plans are held, and for how long.
const MOST_HELD: usize = 1_000;
const HELD_FOR: Duration = Duration::from_secs(86_400);
/// How many requests may be planned at once.
const MOST_PLANNING: usize = 256;

pub(crate) struct Plans {
    /// Oldest first.
    held: Mutex<VecDeque<Arc<Held>>>,
    planning: Semaphore,
}

struct Held {
    id: String,
    made: Instant,
    plan: Plan,
    upload: Mutex<Option<Upload>>,
}

impl Default for Plans {
    fn default() -> Self {
        Self { held: Mutex::default(), planning: Semaphore::new(MOST_PLANNING) }
    }
}

impl Plans {
    fn hold(&self, plan: Held) {
        let mut held = lock(&self.held);
        held.retain(|old| old.made.elapsed() < HELD_FOR);
        if held.len() == MOST_HELD {
            held.pop_front();
        }
        held.push_back(Arc::new(plan));
    }

    fn find(&self, scope: &Scope, id: &str) -> Result<Arc<Held>, Fault> {
        let is_it = |held: &&Arc<Held>| {
            held.id == id && held.made.elapsed() < HELD_FOR && scope.has(held.plan.start.session.as_ref())
        };
        lock(&self.held).iter().rev().find(is_it).cloned().ok_or_else(|| {
            Fault::new("unknown-plan", format!("there is no plan `{}`", excerpt(id, 40)))
                .hint("a plan is held for a day, or until the server stops: ask again")
        })
    }
}

pub(crate) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(confirm_plan))
}

pub(crate) fn saving() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(save_plan))
}

pub(crate) fn show(id: &str, plan: &Plan) -> serde_json::Value {
    let mut shown = json!(plan);
    shown["id"] = id.into();
    shown
}

/// Plans a request, and holds the plan under a new id.
pub(crate) async fn make(app: &App, start: Start, upload: Option<Upload>) -> Result<(String, Plan), ApiError> {
    let _turn = app.plans.planning.try_acquire().map_err(|_| {
        Fault::new("overloaded", format!("{MOST_PLANNING} requests are being planned")).hint("try again shortly")
    })?;
    let said = Mutex::new(Vec::<Diagnostic>::new());
    let hear = |event| match event {
        RunEvent::Diagnostic(diagnostic) => lock(&said).push(diagnostic),
        RunEvent::Download { what, done: 0, total } => tracing::info!(%what, bytes = total, "downloading"),
        _ => {}
    };
    let planner = Planner::new(app.runtime(), &hear);
    let planned = app.stopping.run_until_cancelled(planner.plan(start)).await.ok_or_else(ApiError::stopping)?;
    let mut plan = planned.map_err(|why| {
        let guesses = if let NoPlan::Unsure(guesses) = &why { Some(json!(guesses)) } else { None };
        why.end(&hear);
        guesses.into_iter().fold(ApiError::from(lock(&said).clone()), |error, guesses| error.with("guesses", guesses))
    })?;
    let id = format!("{:016x}", getrandom::u64().map_err(|error| Fault::new("system", error.to_string()))?);
    // So that confirming it twice starts one run.
    plan.start.request_id.get_or_insert_with(|| format!("plan {id}"));
    app.plans.hold(Held { id: id.clone(), made: Instant::now(), plan: plan.clone(), upload: Mutex::new(upload) });
    Ok((id, plan))
}

pub(crate) async fn run(app: &App, scope: &Scope, id: String) -> Result<Started, ApiError> {
    check_room(app)?;
    let (held, hub) = (app.plans.find(scope, &id)?, app.hub.clone());
    // A destination in a plan is trusted as an author's, so only the operator may agree to one.
    if scope.is_guest && held.plan.needs_consent() {
        return Err(forbidden("confirm a plan that acts outside its run").hint("confirm it without the header"));
    }
    detached(async move {
        let started = hub.start(held.plan.workflow.clone(), held.plan.start.clone()).await?;
        lock(&held.upload).as_mut().map(|upload| upload.keep_for(&started.run)).transpose()?;
        hub.keep_plan(&started.run, &show(&id, &held.plan))?;
        Ok(started)
    })
    .await
}

/// Confirm a plan, and run it
#[utoipa::path(post, path = "/plans/{id}", tag = "plans", params(("id" = String, Path)),
    responses((status = 201, description = "Its run", body = ref("#/components/schemas/Run"))),
)]
async fn confirm_plan(State(app): State<App>, scope: Scope, Path(id): Path<String>) -> Result<Response, ApiError> {
    answer(&app, StatusCode::CREATED, &run(&app, &scope, id).await?, false).await
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct PlanName {
    /// A letter, then letters, digits and underscores.
    name: String,
}

/// Keep a plan in the project as a workflow
#[utoipa::path(post, path = "/plans/{id}/save", tag = "plans", params(("id" = String, Path)), request_body = PlanName,
    responses((status = 200, description = "Where it is", body = ref("#/components/schemas/Place"))),
)]
async fn save_plan(
    State(app): State<App>,
    scope: Scope,
    Path(id): Path<String>,
    Body(PlanName { name }): Body<PlanName>,
) -> Result<Json<serde_json::Value>, ApiError> {
    let path = app.plans.find(&scope, &id)?.plan.save(app.runtime(), &name).await?;
    Ok(Json(json!({"path": app.runtime().project().name_of(&path)})))
}
