//! Starting and stopping everything that `serve` runs.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::serve::ListenerExt;
use axum::{Router, middleware};
use promptscript_core::{BoxFuture, Fault};
use promptscript_runtime::triggers::Triggers;
use promptscript_runtime::{Hub, Runtime};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use utoipa_axum::router::OpenApiRouter;

use crate::error::ApiError;
use crate::guard::{self, Guard};
use crate::{App, Shared, assets, catalogue, editing, events, hooks, openapi, plans, runs, scope, start, waits};

/// The largest body that is not an upload.
pub(crate) const LARGEST_BODY: usize = 16 << 20;
/// How long a connection may take to finish once the runs have stopped.
const LAST_WORDS: Duration = Duration::from_secs(2);

/// How often a cluster is asked for its open runs.
const LOOK_AGAIN: Duration = Duration::from_secs(3);

/// Who may use a server, and how much.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The bearer token. Without one, the project's own is used, which is made at the first start.
    pub token: Option<String>,
    /// The names that it answers to, besides `localhost` and its addresses.
    pub hosts: Vec<String>,
    /// The bytes of files in one request.
    pub largest_upload: u64,
    /// The requests in a second, on average.
    pub rate: u32,
    /// The runs that may be under way before requests for more are turned down.
    pub most_runs: usize,
    /// How long the writes in flight are given when it stops.
    pub grace: Duration,
}

impl Default for Settings {
    fn default() -> Self {
        let (largest_upload, grace) = (100 << 20, Duration::from_secs(25));
        Self { token: None, hosts: Vec::new(), largest_upload, rate: 2_000, most_runs: 20_000, grace }
    }
}

/// A project's triggers, its HTTP API and its web app.
pub struct Server {
    app: App,
}

impl Server {
    /// Starts the triggers, and takes up the runs that were cut off. Needs a multi-thread executor.
    pub fn start(runtime: Runtime, settings: Settings) -> BoxFuture<'static, Result<Self, Fault>> {
        Box::pin(async move {
            let hub = Hub::open(Arc::new(runtime))?;
            let guard = Guard::new(settings.token.clone().map_or_else(|| hub.token(), Ok)?, &settings);
            let changes = events::Changes::of(&hub);
            let triggers = Triggers::start(hub.clone()).await?;
            let (plans, stopping) = (plans::Plans::default(), CancellationToken::new());
            tokio::spawn(stopping.clone().run_until_cancelled_owned(recover(hub.clone())));
            Ok(Self { app: App(Arc::new(Shared { hub, triggers, settings, guard, plans, changes, stopping })) })
        })
    }

    /// The bearer token that it takes.
    pub fn token(&self) -> &str {
        &self.app.guard.token
    }

    /// Answers requests until `stop` ends, and then stops so that every run can be resumed.
    pub async fn serve(self, listener: TcpListener, stop: impl Future<Output = ()>) {
        let Self { app } = self;
        let mut serving = listen(&app, listener);
        stop.await;
        tracing::info!(runs = app.hub.count(), "stopping");
        app.stopping.cancel();
        app.triggers.stop().await;
        app.hub.shut_down(app.settings.grace).await;
        if tokio::time::timeout(LAST_WORDS, &mut serving).await.is_err() {
            serving.abort();
        }
    }
}

fn listen(app: &App, listener: TcpListener) -> tokio::task::JoinHandle<impl Send + use<>> {
    tracing::info!(address = listener.local_addr().ok().map(tracing::field::display), "serving");
    // An event is a small write, which must not wait for the next.
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    let serving = axum::serve(listener, router(app)).with_graceful_shutdown(app.stopping.clone().cancelled_owned());
    tokio::spawn(serving.into_future())
}

/// Takes up the open runs. With a cluster, other machines and its schedules go on starting more.
async fn recover(hub: Arc<Hub>) {
    hub.recover().await;
    while hub.runtime().is_remote() {
        tokio::time::sleep(LOOK_AGAIN).await;
        hub.recover().await;
    }
}

fn router(app: &App) -> Router {
    let operators = editing::routes().merge(plans::saving()).route_layer(middleware::from_fn(scope::refuse_guests));
    let private = [start::routes(), plans::routes(), runs::routes(), events::routes(), waits::routes()];
    let private = private
        .into_iter()
        .chain([catalogue::routes(), operators])
        .fold(OpenApiRouter::new(), OpenApiRouter::merge)
        .route_layer(middleware::from_fn_with_state(app.clone(), guard::admit));
    let (router, api) = private.merge(hooks::routes()).merge(catalogue::health()).split_for_parts();
    let wrong_method = || async {
        ApiError::new(StatusCode::METHOD_NOT_ALLOWED, "wrong-method", "this path does not take that method")
            .hint("/openapi.json says which it takes")
    };
    router
        .merge(openapi::routes(&api))
        .merge(assets::routes())
        .method_not_allowed_fallback(wrong_method)
        .fallback(|| async { ApiError::not_found() })
        .layer(DefaultBodyLimit::max(LARGEST_BODY))
        .layer(middleware::from_fn_with_state(app.clone(), guard::attend))
        .with_state(app.clone())
}
