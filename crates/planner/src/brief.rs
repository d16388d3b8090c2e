//! All that planning may see: the request, what came before it, and the names and kinds of files.

use promptscript_core::{EcoString, Fault, Type, Value};
use promptscript_runtime::{Runtime, Start, Turn};

/// The longest request, in bytes. Longer material belongs in a file.
const LONGEST_REQUEST: usize = 100_000;

/// A file, without any way to read it.
pub struct Attachment {
    pub name: EcoString,
    pub kind: Type,
}

#[derive(Default)]
pub struct Brief {
    pub request: EcoString,
    pub files: Vec<Attachment>,
    /// Whether the files are those that the last request gave, which this one may not be about.
    pub inherited: bool,
    /// Whether `takeInText()` gives the last answer.
    pub has_answer: bool,
    /// The session's earlier requests. Their answers are left out, since they come from files' contents.
    pub earlier: Vec<EcoString>,
    /// The messages that the caller supplied.
    pub conversation: Option<EcoString>,
}

impl Brief {
    /// The brief for a start, which is given what its session or conversation last answered.
    pub fn gather(runtime: &Runtime, start: &mut Start) -> Result<Self, Fault> {
        let inputs = &mut start.inputs;
        if inputs.prompt.trim().is_empty() {
            return Err(Fault::new("empty-request", "the request is empty").hint("say what you would like done"));
        }
        if inputs.prompt.len() > LONGEST_REQUEST {
            return Err(Fault::new("too-long", format!("the request is longer than {LONGEST_REQUEST} bytes"))
                .hint("put the material in a file, and give it with --file"));
        }
        let conversation = Some(&inputs.conversation).filter(|said| !said.is_null()).map(Value::to_text);
        let turns = start.session.as_ref().map(|session| runtime.turns(session)).transpose()?.unwrap_or_default();
        let (mut inherited, mut has_answer) = (false, false);
        if inputs.files.is_empty() && inputs.data.is_none() {
            let last = turns.last();
            inputs.files = last.map(|turn| runtime.files_of(turn)).unwrap_or_default();
            let answer = last.map(|turn| turn.text.clone()).or_else(|| last_message(&inputs.conversation));
            inputs.data = answer.filter(|answer| inputs.files.is_empty() && !answer.trim().is_empty()).map(Value::Text);
            (inherited, has_answer) = (!inputs.files.is_empty(), inputs.data.is_some());
        }
        if conversation.is_none() && !turns.is_empty() {
            inputs.conversation = Value::List(turns.iter().flat_map(Turn::messages).collect());
        }
        let files = inputs.files.iter().map(|file| Attachment { name: file.name().into(), kind: file.kind.clone() });
        Ok(Self {
            request: runtime.redacted(inputs.prompt.trim()),
            files: files.collect(),
            inherited,
            has_answer,
            earlier: turns.into_iter().map(|turn| turn.request).collect(),
            conversation,
        })
    }

    /// The kind that all the files have, or just `File` if they differ.
    pub fn kind(&self) -> Option<Type> {
        let first = &self.files.first()?.kind;
        Some(if self.files.iter().all(|file| file.kind == *first) { first.clone() } else { Type::File })
    }
}

/// The text of the assistant's last message in a list, or else of the last one, or all of a conversation that is plain text.
fn last_message(conversation: &Value) -> Option<EcoString> {
    match conversation {
        Value::Text(text) => Some(text.clone()),
        Value::List(messages) => {
            let is_answer = |message: &&Value| matches!(message, Value::Object(message) if message.get("role").and_then(Value::as_str) == Some("assistant"));
            last_message(messages.iter().rev().find(is_answer).or(messages.last())?)
        }
        Value::Object(message) => {
            last_message(["content", "text", "messages"].iter().find_map(|key| message.get(key))?)
        }
        _ => None,
    }
}
