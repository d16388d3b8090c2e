//! The signals that ask a command to stop.

use futures::stream::{self, BoxStream, StreamExt};

/// Ctrl-C and SIGTERM, or on Windows Ctrl-C and Ctrl-Break. While this lives, they do not end the process.
///
/// A hang-up is left alone, so that `nohup` works. Like a crash, it leaves runs that can be resumed.
pub struct Signals(stream::SelectAll<BoxStream<'static, ()>>);

impl Signals {
    pub fn new() -> Self {
        #[cfg(unix)]
        let (interrupt, terminate) = {
            use tokio::signal::unix::{SignalKind, signal};
            (signal(SignalKind::interrupt()), signal(SignalKind::terminate()))
        };
        #[cfg(windows)]
        let (interrupt, terminate) = (tokio::signal::windows::ctrl_c(), tokio::signal::windows::ctrl_break());
        let interrupts = interrupt.map(|mut signal| stream::poll_fn(move |cx| signal.poll_recv(cx)).boxed());
        let terminations = terminate.map(|mut signal| stream::poll_fn(move |cx| signal.poll_recv(cx)).boxed());
        Self(stream::select_all([interrupts, terminations].into_iter().flatten()))
    }

    /// Waits for the next signal, which is for ever where none can be heard.
    pub async fn next(&mut self) {
        if self.0.next().await.is_none() {
            std::future::pending().await
        }
    }
}
