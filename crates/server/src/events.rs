//! Streams of server-sent events.

use std::convert::Infallible;

use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::sse::{Event, KeepAlive};
use axum::response::{IntoResponse, Response, Sse};
use futures::{Stream, StreamExt, stream};
use promptscript_core::EcoString;
use promptscript_runtime::{Hub, RunEvent, Stored};
use serde_json::json;
use tokio::sync::broadcast;
use tokio::sync::broadcast::error::RecvError;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::App;
use crate::error::{ApiError, Path};
use crate::scope::Scope;

pub(crate) fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new().routes(routes!(follow_run)).routes(routes!(follow_changes))
}

/// The runs that have just changed, each with its session.
pub(crate) struct Changes(broadcast::Sender<(EcoString, Option<EcoString>)>);

impl Changes {
    pub fn of(hub: &Hub) -> Self {
        let sender = broadcast::Sender::new(256);
        let changes = Self(sender.clone());
        hub.listen(move |served, event| {
            if matches!(event, RunEvent::Start { .. } | RunEvent::Wait(_) | RunEvent::End(_)) {
                changes.tell(&served.run, served.session.as_ref());
            }
        });
        Self(sender)
    }

    pub fn tell(&self, run: &EcoString, session: Option<&EcoString>) {
        let _ = self.0.send((run.clone(), session.cloned()));
    }
}

fn respond<E: Into<axum::BoxError> + 'static>(
    app: &App,
    events: impl Stream<Item = Result<Event, E>> + Send + 'static,
) -> Response {
    // The comment gets the headers through proxies at once, and the header keeps nginx from holding events back.
    let events = stream::once(async { Ok(Event::default().comment("")) }).chain(events);
    let events = Sse::new(events.take_until(app.stopping.clone().cancelled_owned())).keep_alive(KeepAlive::new());
    ([("x-accel-buffering", "no")], events).into_response()
}

/// Follow a run's events, from the first to `end`
///
/// Each `data` is a line of `run --json`. If the stream stops before `end`, ask again with the last `id`.
#[utoipa::path(get, path = "/runs/{id}/events", tag = "runs",
    params(("id" = String, Path), ("Last-Event-ID" = Option<u64>, Header, nullable = false, description = "Only events after this one")),
    responses((status = 200, description = "Server-sent events", content_type = "text/event-stream")),
)]
async fn follow_run(
    State(app): State<App>,
    scope: Scope,
    Path(id): Path<String>,
    headers: HeaderMap,
) -> Result<Response, ApiError> {
    let after = match headers.get("last-event-id").filter(|id| !id.is_empty()) {
        None => 0,
        Some(id) => (id.to_str().ok().and_then(|id| id.parse().ok()))
            .ok_or_else(|| ApiError::malformed("Last-Event-ID must be the `id` of an event"))?,
    };
    let run = scope.run(app.runtime(), &id)?.info.run;
    let event = |Stored { id, json }| id.iter().fold(Event::default(), |event, id| event.id(id.to_string())).data(json);
    Ok(respond(&app, app.hub.events(&run, after).map(move |stored| stored.map(event))))
}

/// Hear whenever a run in the server starts, asks, is answered or ends
///
/// Each `data` is `{"run": ID}`, a hint to fetch it again. The id is null if some were missed.
#[utoipa::path(get, path = "/changes", tag = "runs",
    responses((status = 200, description = "Server-sent events, without end", content_type = "text/event-stream")),
)]
async fn follow_changes(State(app): State<App>, scope: Scope) -> Response {
    let changes = stream::unfold((app.changes.0.subscribe(), scope), |(mut changes, scope)| async move {
        let run = loop {
            match changes.recv().await {
                Ok((run, session)) if scope.has(session.as_ref()) => break Some(run),
                Ok(_) => {}
                Err(RecvError::Lagged(_)) => break None,
                Err(RecvError::Closed) => return None,
            }
        };
        Some((Ok::<_, Infallible>(Event::default().data(json!({"run": run}).to_string())), (changes, scope)))
    });
    respond(&app, changes)
}
