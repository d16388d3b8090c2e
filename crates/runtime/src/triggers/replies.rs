//! What passes between a run and the chat that started it: a file comes in, and what the run says goes back.

use std::collections::HashMap;
use std::sync::Arc;

use promptscript_core::{Attachment, EcoString, Fault, Inputs, Output, Trigger, Value};

use super::outbox::{Content, Letter};
use super::{Triggers, blocking};
use crate::chats::Address;
use crate::database::unwritable;
use crate::queue::set_file;
use crate::{End, RunEvent, RunStatus, Served, lock, to_json, write_whole};

/// The folder of the state folder that holds the files which came with events, by request id.
pub(super) const RECEIVED: &str = "received";
/// How many letters may wait for a chat before feedback is left out.
const MOST_WAITING: usize = 50;
/// The most bytes in a received file's name.
const LONGEST_NAME: usize = 200;

/// How often each run has output each content.
pub(super) type Tallies = HashMap<EcoString, Tally>;
type Tally = HashMap<blake3::Hash, u32>;

impl Content {
    /// A value as a person would read it, unless there is nothing to read.
    pub fn of(value: &Value) -> Option<Self> {
        let text = match value {
            Value::Null => return None,
            Value::File(file) => return Some(Self::File(file.path.clone())),
            Value::Result(result) => return Self::of(&result.output),
            Value::List(_) | Value::Object(_) => serde_json::to_string_pretty(value).ok()?,
            other => other.to_string(),
        };
        (!text.trim().is_empty()).then_some(Self::Text(text))
    }

    /// The journal keeps an output that is a file as its path.
    fn of_output(output: &Output) -> Option<Self> {
        match output.value.as_str().filter(|_| output.ty.is_file()) {
            Some(path) => Some(Self::File(path.into())),
            None => Self::of(&output.value),
        }
    }
}

/// A name from outside, made safe to be one part of a path.
fn file_name(given: &str) -> String {
    let name: String = given.rsplit(['/', '\\']).next().unwrap_or_default().replace(char::is_control, "");
    let name = name.trim_start_matches(['.', ' ']);
    let end = &name[name.ceil_char_boundary(name.len().saturating_sub(LONGEST_NAME))..];
    if end.is_empty() { "file" } else { end }.into()
}

impl Triggers {
    /// The chat that an event came from, if its module can speak there.
    pub(super) fn origin(&self, trigger: Option<&Trigger>) -> Option<Address> {
        let (module, _) = trigger?.event.split_once('.')?;
        let chat = trigger?.chat.clone()?;
        self.chat(module).map(|_| Address { module: module.into(), chat })
    }

    fn reply_address(&self, trigger: Option<&Trigger>) -> Option<Address> {
        self.origin(trigger).filter(|origin| self.chat(&origin.module).is_some_and(|chat| chat.replies()))
    }

    pub(super) fn relay(self: &Arc<Self>, served: &Served, event: &RunEvent) {
        let to = || self.reply_address(served.trigger.as_ref());
        match event {
            RunEvent::Feedback { text, attachment } if let Some(to) = to() => {
                let content = attachment.as_ref().map_or_else(|| Content::of(&text.clone().into()), Content::of_output);
                if let Some(content) = content.filter(|_| self.runtime().registry.turns.outstanding(&to) < MOST_WAITING)
                {
                    self.send(Letter::new(&to, &served.run, content), None);
                }
            }
            RunEvent::Output(output) if let Some(to) = to() => {
                self.send_output(&to, &served.run, output, lock(&self.tallies).entry(served.run.clone()).or_default());
            }
            _ => {}
        }
    }

    /// Sends any output that a crash kept back, and tells of a failure.
    pub(super) fn relay_end(self: &Arc<Self>, served: &Served, end: &End) {
        let Some(to) = self.reply_address(served.trigger.as_ref()) else { return };
        let (run, mut tally) = (&served.run, Tally::new());
        lock(&self.tallies).remove(run);
        end.outputs.iter().for_each(|output| self.send_output(&to, run, output, &mut tally));
        let text = match (end.status, &end.error) {
            (RunStatus::Reported, Some(error)) => error.message.clone(),
            (RunStatus::Failed, Some(error)) => format!("That failed (run {run}): {}", error.message),
            _ => return,
        };
        self.send(Letter::new(&to, run, Content::Text(text)), Some(format!("end {run}")));
    }

    /// An output is known by its content and by how often that came before, which every server counts alike.
    fn send_output(self: &Arc<Self>, to: &Address, run: &str, output: &Output, tally: &mut Tally) {
        let Some(content) = Content::of_output(output) else { return };
        let hash = blake3::hash(to_json(&content).as_bytes());
        let count = tally.entry(hash).and_modify(|count| *count += 1).or_default();
        self.send(Letter { is_output: true, ..Letter::new(to, run, content) }, Some(format!("{run} {hash} {count}")));
    }

    /// Tells a chat that its message started no run.
    pub(super) fn apologise(self: &Arc<Self>, request: &str, trigger: &Trigger, fault: &Fault) {
        if let Some(to) = self.reply_address(Some(trigger)) {
            let text = format!("I cannot take that up: {fault}");
            self.send(Letter::new(&to, "", Content::Text(text)), Some(request.into()));
        }
    }

    /// Fetches an event's attachment, unless an earlier attempt did, and gives it to the run.
    pub(super) async fn attach(
        &self,
        request: &str,
        attachment: &Attachment,
        inputs: &mut Inputs,
    ) -> Result<(), Fault> {
        let unavailable = |why: String| Fault::new("unavailable-file", why);
        let folder = self.runtime().project().state(&format!("{RECEIVED}/{request}")).map_err(unwritable)?;
        let path = folder.join(file_name(&attachment.name));
        if !path.exists() {
            let chat = self.origin(inputs.event.as_ref()).and_then(|origin| self.chat(&origin.module));
            let chat = chat.ok_or_else(|| unavailable("the module that the file came through has no chats".into()))?;
            let bytes = chat.fetch(attachment).await.map_err(|failure| unavailable(failure.message))?;
            let path = path.clone();
            blocking(move || write_whole(&path, &bytes)).await.map_err(unwritable)?;
        }
        inputs.files = self.runtime().supply(path)?;
        if let Some((trigger, file)) = inputs.event.as_mut().zip(inputs.files.first()) {
            set_file(trigger, file.clone());
        }
        Ok(())
    }
}
