//! What waits for a person, and the person's answer.

use axum::Json;
use axum::extract::State;
use promptscript_core::{EcoString, Fault, Value, excerpt};
use promptscript_runtime::{Answer, Decision, RunInfo, Wait, WaitKind};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::App;
use crate::error::{ApiError, Body, Path};
use crate::scope::{Scope, check_id, forbidden};

pub(crate) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(list_waits)).routes(routes!(answer_wait))
}

#[derive(Serialize)]
struct Open {
    #[serde(flatten)]
    wait: Wait,
    workflow: String,
}

#[derive(Clone, Copy, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
enum Verdict {
    Approve,
    Deny,
    /// A write that may have happened did happen.
    Done,
}

/// A `decision`, a `value`, or both.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Reply {
    decision: Option<Verdict>,
    /// The answer to a question, the edited text of an approval, or the output of a write that is done.
    #[schema(value_type = Option<serde_json::Value>)]
    value: Option<Value>,
    /// Why it is denied.
    reason: Option<String>,
    /// Whether an approved destination covers its call for the rest of the run.
    #[serde(default)]
    all: bool,
    /// Who answers, for `metadata.by`.
    by: Option<String>,
}

fn open(app: &App, scope: &Scope) -> Result<impl Iterator<Item = Open>, Fault> {
    let of_run = |RunInfo { waiting, workflow, .. }| {
        waiting.into_iter().map(move |wait| Open { wait, workflow: workflow.clone() })
    };
    Ok(app.runtime().runs(0)?.into_iter().rev().filter(|run| scope.has(run.session.as_ref())).flat_map(of_run))
}

/// List what waits for a person
#[utoipa::path(get, path = "/waits", tag = "waits",
    responses((status = 200, description = "Oldest first", body = ref("#/components/schemas/Waits"))),
)]
async fn list_waits(State(app): State<App>, scope: Scope) -> Result<Json<Vec<Open>>, ApiError> {
    Ok(Json(open(&app, &scope)?.collect()))
}

/// Approve, deny or answer. An id is good once
#[utoipa::path(post, path = "/waits/{id}", tag = "waits", params(("id" = String, Path)), request_body = Reply,
    responses((status = 200, description = "What was answered. Its run goes on", body = ref("#/components/schemas/Wait"))),
)]
async fn answer_wait(
    State(app): State<App>,
    scope: Scope,
    Path(id): Path<String>,
    Body(Reply { decision, value, reason, all, by }): Body<Reply>,
) -> Result<Json<Wait>, ApiError> {
    let decision = match (decision, &value) {
        (Some(Verdict::Approve), _) | (None, Some(_)) => Decision::Approve,
        (Some(Verdict::Deny), _) => Decision::Deny,
        (Some(Verdict::Done), _) => Decision::Done,
        (None, None) => return Err(ApiError::malformed("give a `decision` or a `value`")),
    };
    check_id("by", by.as_deref())?;
    if let Some(session) = &scope.session {
        let mut own = app.runtime().runs_of(session, u32::MAX)?.into_iter().flat_map(|run| run.waiting);
        let wait = own.find(|wait| wait.id == id).ok_or_else(|| {
            Fault::new("unknown-question", format!("no question `{}` is waiting in this session", excerpt(&id, 40)))
                .hint("GET /waits lists those that are")
        })?;
        // Otherwise whoever chose a destination could also approve it.
        if scope.is_guest && wait.kind != WaitKind::Question && decision != Decision::Deny {
            return Err(forbidden("approve: it can answer a question, or deny").hint("approve without the header"));
        }
    }
    let by = scope.session.filter(|_| scope.is_guest).or(by.map(EcoString::from)).unwrap_or("api".into());
    let wait = app.hub.answer(&id, Answer { decision, by, value, reason, all }).await?;
    app.changes.tell(&wait.run, app.runtime().details(&wait.run)?.info.session.as_ref());
    Ok(Json(wait))
}
