//! What other programs reach a project through: the HTTP API with its web app, and an MCP server.

mod assets;
mod catalogue;
mod editing;
mod error;
mod events;
mod guard;
mod hooks;
pub mod mcp;
mod openapi;
mod order;
mod plans;
mod runs;
mod saved;
mod scope;
mod server;
mod start;
mod waits;

use std::ops::Deref;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use promptscript_runtime::triggers::Triggers;
use promptscript_runtime::{Hub, Runtime};
use tokio_util::sync::CancellationToken;

pub use self::catalogue::offers;
pub use self::server::{Server, Settings};

/// What every route is given. Cloning is cheap.
#[derive(Clone)]
pub(crate) struct App(Arc<Shared>);

pub(crate) struct Shared {
    pub hub: Arc<Hub>,
    triggers: Arc<Triggers>,
    settings: Settings,
    guard: guard::Guard,
    plans: plans::Plans,
    changes: events::Changes,
    /// Ends the requests that would otherwise wait.
    stopping: CancellationToken,
}

impl Deref for App {
    type Target = Shared;

    fn deref(&self) -> &Shared {
        &self.0
    }
}

impl App {
    pub fn runtime(&self) -> &Arc<Runtime> {
        self.hub.runtime()
    }
}

/// No lock here guards anything that a panic could leave half changed.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
