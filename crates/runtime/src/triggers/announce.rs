//! The events that runs bring about, and what the engine does for the events that start them.

use std::sync::Arc;

use promptscript_core::{EcoString, Fault, File, Inputs, Object, Offer, Trigger, Value};
use rusqlite::params;

use super::ledger::Ledger;
use super::queue::{Incoming, at_path, plain};
use super::{Triggers, folder, timer};
use crate::files::Gate;
use crate::{End, Project, RunEvent, RunStatus, Runtime, Served, Wait, Workflow, now, to_json};

/// What stands between the module and the chat in the name of a chat's session.
const CHAT_MARK: &str = ".mod:";

/// Whether anything can hear a run's `emit`: only in a project that has been served.
pub fn is_heard(project: &Project) -> bool {
    Ledger::exists(project)
}

/// Queues a run's `emit` for the watches that want it, once for each `key`. `cause` is what started the run.
pub fn emit(project: &Project, key: &str, cause: Option<&Trigger>, name: &str, data: &Object) -> Result<(), Fault> {
    // These belong to one watch each, and only its clock or its folder can fire it.
    if [timer::EVENT, folder::EVENT].into_iter().any(|own| plain(own) == plain(name)) {
        return Ok(());
    }
    let incoming = caused(name, key, cause, data.clone());
    Ledger::write_once(project, |db| incoming.offer(db, project.triggers.queue.get()).map(drop))
}

/// Notes that a run has written a file, so that it does not fire the watch that started the run.
pub fn wrote(project: &Project, cause: Option<&Trigger>, file: &File) {
    let Some(cause) = cause.filter(|cause| !cause.causes.is_empty() && is_heard(project)) else { return };
    let noted = Ledger::write_once(project, |db| {
        let row = params![file.path.as_str(), folder::stamp(file.size, file.modified), to_json(&cause.causes), now()];
        Ok(db.execute("REPLACE INTO written VALUES (?, ?, ?, ?)", row).map(drop)?)
    });
    if let Err(error) = noted {
        tracing::warn!(%error, "cannot note who wrote a file");
    }
}

/// Turns the path in a folder's event into a file, and gives the session that a timer's run belongs to.
///
/// That is the default chat of what the workflow sends with, so that a reply finds what the timer said.
pub fn complete(runtime: &Runtime, workflow: &Workflow, inputs: &mut Inputs) -> Option<EcoString> {
    let trigger = inputs.event.as_mut()?;
    if trigger.event == folder::EVENT
        && folder::is_built_in(runtime)
        && let Some(path) = at_path(&trigger.data, "file").and_then(Value::as_str)
        && let Ok(file) = Gate::new(runtime.project(), "", &inputs.files).find(path)
    {
        set_file(trigger, file);
    }
    if trigger.event != timer::EVENT {
        return None;
    }
    workflow.summaries().flat_map(|summary| &summary.calls).find_map(|call| {
        let default = &call.what.params.iter().find(|param| param.from_chat)?.default;
        let chat = trigger.chat.clone().or_else(|| (!default.is_null()).then(|| default.to_text()))?;
        Some(chat_session(&call.what.module, &chat))
    })
}

/// The session of a chat, given its module or one of that module's events. Two modules may use the same ids.
pub fn chat_session(source: &str, chat: &str) -> EcoString {
    let module = source.split('.').next().unwrap_or_default();
    format!("{}{CHAT_MARK}{chat}", plain(module)).into()
}

/// Whether a session is named as a chat's is.
pub fn is_chat_session(session: &str) -> bool {
    session.contains(CHAT_MARK)
}

/// The chat that stands in for an offer's own default: the run's, unless that is an address of another module's.
pub fn chat_for<'a>(runtime: &Runtime, trigger: Option<&'a Trigger>, offer: &Offer) -> Option<&'a str> {
    let (trigger, chat) = trigger.and_then(|trigger| Some((trigger, trigger.chat.as_deref()?)))?;
    let is_foreign = trigger.event.split_once('.').is_some_and(|(module, _)| plain(module) != plain(&offer.module));
    let has_home = || runtime.registry.native(&offer.module)?.chat()?.home();
    (!is_foreign || has_home().is_none()).then_some(chat)
}

pub(super) fn set_file(trigger: &mut Trigger, file: Arc<File>) {
    if let Value::Object(fields) = &mut trigger.data {
        fields.insert("file", file);
    }
}

fn caused(event: &str, id: &str, cause: Option<&Trigger>, data: Object) -> Incoming {
    let mut incoming = Incoming { id: Some(id.into()), ..Incoming::new(event, data) };
    incoming.trigger.causes = cause.map(|cause| cause.causes.clone()).unwrap_or_default();
    incoming
}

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
        let offered = self.ledger.sync(move |db| Ok(super::queue::is_watched(db, event)? && incoming.offer(db, room)?));
        let this = self.clone();
        self.spawn(async move {
            match offered.await {
                Ok(_) => this.news.notify_one(),
                Err(error) => tracing::warn!(%error, event, "an event was dropped"),
            }
        });
    }
}
