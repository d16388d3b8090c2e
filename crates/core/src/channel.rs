//! Modules that bring in events, and that can speak in the chats which the events come from.

use ecow::EcoString;
use serde::{Deserialize, Serialize};

use crate::{BoxFuture, Failure, Value};

/// A source of events, which a server reads one batch after another.
pub trait Feed: Send + Sync {
    /// Waits for the next batch, which may be empty.
    ///
    /// `cursor` is that of the last batch, which is on disk by now and so may be acknowledged.
    fn receive<'a>(&'a self, cursor: Option<&'a str>) -> BoxFuture<'a, Result<Batch, Failure>>;
}

/// What a feed had to tell.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    pub arrivals: Vec<Arrival>,
    /// The buttons that were pressed.
    pub presses: Vec<Press>,
    /// Where to go on from, if that has changed.
    pub cursor: Option<String>,
}

/// One event from outside.
#[derive(Clone, Debug, Default)]
pub struct Arrival {
    /// The name of one of the module's events.
    pub event: EcoString,
    /// An event whose id has been seen before is dropped.
    pub id: String,
    pub chat: Option<EcoString>,
    /// Who wrote it. Its `text` may be their answer to a question that is open in the chat.
    pub sender: Option<EcoString>,
    pub data: Value,
    /// It is fetched when the event's turn comes, and becomes the event's `file`.
    pub attachment: Option<Attachment>,
}

/// A file that came with an event.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Attachment {
    /// What [`Chat::fetch`] knows it by.
    pub id: String,
    pub name: String,
}

/// A press of a [`Button`] by someone who may answer.
#[derive(Clone, Debug)]
pub struct Press {
    /// A press whose id has been seen before is dropped.
    pub id: String,
    pub chat: EcoString,
    pub sender: EcoString,
    /// The button's token.
    pub token: String,
    /// What else [`Chat::confirm`] needs.
    pub receipt: Value,
}

/// One way to answer a question.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Button {
    pub label: String,
    /// At most 64 bytes.
    pub token: String,
}

/// Something to put in a chat.
#[derive(Clone, Copy, Debug)]
pub enum Post<'a> {
    /// A text, with any buttons under it.
    Text(&'a str, &'a [Button]),
    File {
        name: &'a str,
        mime: &'a str,
        bytes: &'a [u8],
    },
}

/// A feed whose events come from chats with people.
pub trait Chat: Feed {
    /// The operator's chat, for the questions of runs that came from none.
    fn home(&self) -> Option<EcoString>;

    /// Whether what a run says and outputs goes back to the chat that started it.
    fn replies(&self) -> bool;

    /// Puts something in a chat. A failure is retryable only if nothing was sent.
    fn post<'a>(&'a self, chat: &'a str, post: Post<'a>) -> BoxFuture<'a, Result<(), Failure>>;

    /// Tells whoever pressed a button what came of it. With `closed`, its question takes no more answers.
    fn confirm<'a>(&'a self, press: &'a Press, outcome: &'a str, closed: bool) -> BoxFuture<'a, Result<(), Failure>>;

    /// The content of an attachment.
    fn fetch<'a>(&'a self, attachment: &'a Attachment) -> BoxFuture<'a, Result<Vec<u8>, Failure>>;
}
