//! The threads on which servers and stores are talked to.
//!
//! They are not the caller's, since a caller may have to block its only thread while it waits.

use std::sync::LazyLock;

use futures::FutureExt;
use promptscript_core::Fault;
use promptscript_runtime::remote::Pending;
use tokio::runtime::{Builder, Runtime};

static EXECUTOR: LazyLock<std::io::Result<Runtime>> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(2).thread_name("engine").enable_all().build());

/// Starts work at once. Dropping what it gives ends the work.
pub fn spawn<T: Send + 'static>(work: impl Future<Output = Result<T, Fault>> + Send + 'static) -> Pending<T> {
    match &*EXECUTOR {
        Ok(executor) => {
            let (work, handle) = work.remote_handle();
            executor.spawn(work);
            handle.boxed()
        }
        Err(error) => std::future::ready(Err(Fault::new("system", format!("cannot start a thread: {error}")))).boxed(),
    }
}
