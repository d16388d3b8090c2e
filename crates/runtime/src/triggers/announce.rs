//! Hearing how runs fare, and making events of that for the watches that want it.

use std::sync::Arc;

use promptscript_core::{Object, Value};

use super::Triggers;
use crate::queue::{caused, is_watched};
use crate::{End, RunEvent, RunStatus, Served, Wait};

impl Triggers {
    /// Hears every event of every run in the hub.
    pub(super) fn hear(self: &Arc<Self>, served: &Served, event: &RunEvent) {
        match event {
            RunEvent::Wait(wait) => self.hear_wait(served, wait),
            RunEvent::End(end) => self.hear_end(served, end),
            other => self.relay(served, other),
        }
    }

    fn hear_wait(self: &Arc<Self>, served: &Served, wait: &Wait) {
        let fields =
            serde_json::json!({"id": wait.id, "kind": wait.kind, "question": wait.question, "line": wait.line});
        self.announce("run.waiting", &wait.id, served, fields);
        self.put_question(served, wait);
    }

    /// Hearing of one end twice does no more than hearing of it once.
    pub(super) fn hear_end(self: &Arc<Self>, served: &Served, end: &End) {
        if let (RunStatus::Failed | RunStatus::Reported, Some(error)) = (end.status, &end.error) {
            let fields = serde_json::json!({"status": end.status, "error": error.message, "code": error.code, "line": error.line});
            self.announce("run.failed", &served.run, served, fields);
        }
        self.relay_end(served, end);
    }

    fn announce(self: &Arc<Self>, event: &'static str, id: &str, served: &Served, fields: serde_json::Value) {
        let mut data = Object::from_iter([
            ("run", Value::from(served.run.clone())),
            ("workflow", served.workflow.as_str().into()),
        ]);
        fields.as_object().into_iter().flatten().for_each(|(name, value)| data.insert(name.as_str(), value));
        let (incoming, room) = (caused(event, id, served.trigger.as_ref(), data), self.room());
        let offered = self.ledger.sync(move |db| Ok(is_watched(db, event)? && incoming.offer(db, room)?));
        let this = self.clone();
        self.spawn(async move {
            match offered.await {
                Ok(_) => this.news.notify_one(),
                Err(error) => tracing::warn!(%error, event, "an event was dropped"),
            }
        });
    }
}
