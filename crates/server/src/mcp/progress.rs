//! What a run says on its way, as notifications of progress and for its result.

use std::collections::VecDeque;
use std::sync::OnceLock;
use std::time::Duration;

use promptscript_core::{Diagnostic, EcoString};
use promptscript_runtime::{Observer, Progress, RunEvent};
use rmcp::RoleServer;
use rmcp::model::ProgressNotificationParam;
use rmcp::service::RequestContext;
use tokio::sync::watch;

/// How long a client goes without news, since many give up on a call that is silent.
const HEARTBEAT: Duration = Duration::from_secs(10);
/// The shortest time between two notifications.
const PACE: Duration = Duration::from_millis(50);
/// The protocol wants progress to rise with each notification, also where a run's stands still or starts again.
const NUDGE: f64 = 0.001;
/// How many of the latest pieces of feedback, and of the first diagnostics, a result holds.
const KEPT: usize = 100;

/// What a run has said so far.
#[derive(Clone, Default)]
pub struct Heard {
    pub feedback: VecDeque<EcoString>,
    /// How many earlier pieces of feedback were let go.
    pub feedback_omitted: usize,
    pub diagnostics: Vec<Diagnostic>,
    percent: Option<f64>,
    message: EcoString,
}

/// Keeps only the latest news for the client, so that a slow one does not slow the run.
#[derive(Default)]
pub struct Listener {
    pub run: OnceLock<EcoString>,
    heard: watch::Sender<Heard>,
}

impl Observer for Listener {
    fn event(&self, event: RunEvent) {
        self.heard.send_if_modified(|heard| {
            match event {
                RunEvent::Feedback { text, .. } => {
                    heard.message = text.clone();
                    heard.feedback.push_back(text);
                    if heard.feedback.len() > KEPT {
                        heard.feedback.pop_front();
                        heard.feedback_omitted += 1;
                    }
                }
                RunEvent::Progress(Progress::Update { percent, message }) => {
                    (heard.percent, heard.message) = (percent.as_f64(), message);
                }
                RunEvent::Task(task) if !task.message.is_empty() => heard.message = task.message,
                RunEvent::Download { what, done, total } => {
                    heard.message = format!("Downloading {what}: {}%", done * 100 / total.max(1)).into();
                }
                RunEvent::Diagnostic(found) if heard.diagnostics.len() < KEPT => {
                    heard.diagnostics.push(found);
                    return false;
                }
                RunEvent::Start { run } => {
                    self.run.get_or_init(|| run);
                    return false;
                }
                _ => return false,
            }
            true
        });
    }
}

impl Listener {
    pub fn heard(&self) -> Heard {
        self.heard.borrow().clone()
    }

    /// Tells the client how `work` is going for as long as it lasts, if the call asked for that.
    pub async fn relay<T>(&self, call: &RequestContext<RoleServer>, work: impl Future<Output = T>) -> T {
        let Some(token) = call.meta.get_progress_token() else { return work.await };
        let (mut news, mut sent) = (self.heard.subscribe(), 0.0);
        let telling = async {
            loop {
                let _ = tokio::time::timeout(HEARTBEAT, news.changed()).await;
                let mut note = ProgressNotificationParam::new(token.clone(), 0.0);
                {
                    let heard = news.borrow_and_update();
                    sent = heard.percent.unwrap_or(0.0).max(sent + NUDGE);
                    (note.progress, note.total) = (sent, heard.percent.map(|_| sent.max(100.0)));
                    note.message = (!heard.message.is_empty()).then(|| heard.message.to_string());
                }
                if call.ct.is_cancelled() || call.peer.notify_progress(note).await.is_err() {
                    return std::future::pending().await;
                }
                tokio::time::sleep(PACE).await;
            }
        };
        tokio::select! {
            outcome = work => outcome,
            never = telling => never,
        }
    }
}
