//! Chats: the names of their sessions, and keeping what goes to each in order, whether a run says it or sends it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use promptscript_core::{BoxFuture, CallResult, Chat, EcoString, Failure, Feed, Invocation, Manifest, Module};
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;

use crate::lock;
use crate::queue::plain;

/// How long a call waits for what was said before it.
const PATIENCE: Duration = Duration::from_secs(10);

/// What stands between the module and the chat in the name of a chat's session.
const CHAT_MARK: &str = ".mod:";

/// The session of a chat, given its module or one of that module's events. Two modules may use the same ids.
pub fn chat_session(source: &str, chat: &str) -> EcoString {
    let module = source.split('.').next().unwrap_or_default();
    format!("{}{CHAT_MARK}{chat}", plain(module)).into()
}

/// Whether a session is named as a chat's is.
pub fn is_chat_session(session: &str) -> bool {
    session.contains(CHAT_MARK)
}

/// One chat of one module.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Address {
    pub module: EcoString,
    pub chat: EcoString,
}

/// How many turns each chat has outstanding, and what closes when the last of them is over.
#[derive(Default)]
pub(crate) struct Turns(Mutex<HashMap<Address, (usize, oneshot::Receiver<()>)>>);

/// A place in a chat's line, which is given up when it is dropped.
pub(crate) struct Turn {
    turns: Arc<Turns>,
    address: Address,
    before: Option<oneshot::Receiver<()>>,
    _held: oneshot::Sender<()>,
}

impl Turns {
    pub(crate) fn take(self: &Arc<Self>, address: Address) -> Turn {
        let ((held, over), mut all) = (oneshot::channel(), lock(&self.0));
        let (ahead, before) = all.remove(&address).map_or((0, None), |(ahead, last)| (ahead, Some(last)));
        all.insert(address.clone(), (ahead + 1, over));
        Turn { turns: self.clone(), address, before, _held: held }
    }

    pub(crate) fn outstanding(&self, address: &Address) -> usize {
        lock(&self.0).get(address).map_or(0, |(count, _)| *count)
    }

    pub(crate) fn is_empty(&self) -> bool {
        lock(&self.0).is_empty()
    }

    /// Makes the calls of a module that has chats take their turns.
    pub fn guard(self: &Arc<Self>, module: Arc<dyn Module>) -> Arc<dyn Module> {
        if module.chat().is_some() { Arc::new(InTurn { module, turns: self.clone() }) } else { module }
    }
}

impl Turn {
    pub async fn come(&mut self) {
        if let Some(before) = self.before.take() {
            let _ = before.await;
        }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let mut all = lock(&self.turns.0);
        match all.get_mut(&self.address) {
            Some((count @ 2.., _)) => *count -= 1,
            _ => drop(all.remove(&self.address)),
        }
    }
}

struct InTurn {
    module: Arc<dyn Module>,
    turns: Arc<Turns>,
}

impl Module for InTurn {
    fn manifest(&self) -> Arc<Manifest> {
        self.module.manifest()
    }

    fn call<'a>(&'a self, call: Invocation<'a>) -> BoxFuture<'a, Result<CallResult, Failure>> {
        let chat =
            call.offer.params.iter().find(|param| param.from_chat).and_then(|param| call.params.get(&param.name));
        let mut turn =
            chat.map(|chat| self.turns.take(Address { module: call.offer.module.clone(), chat: chat.to_text() }));
        Box::pin(async move {
            if let Some(turn) = &mut turn {
                let _ = tokio::time::timeout(PATIENCE, turn.come()).await;
            }
            self.module.call(call).await
        })
    }

    fn secrets(&self) -> Vec<String> {
        self.module.secrets()
    }

    fn feed(&self) -> Option<Arc<dyn Feed>> {
        self.module.feed()
    }

    fn chat(&self) -> Option<Arc<dyn Chat>> {
        self.module.chat()
    }
}
