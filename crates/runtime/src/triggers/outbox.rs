//! Letters to chats. Each is marked on the disk before it is sent, so a crash may lose one but repeats none.

use std::sync::Arc;
use std::time::Duration;

use promptscript_core::{Button, Chat, EcoString, Failure, Fault, File, Json, Outcome, Post, Type, stored};
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use super::{Triggers, blocking};
use crate::chats::Address;
use crate::database::parse_column;
use crate::files::Gate;
use crate::queue::{Changed, Written, is_new};
use crate::{TraceEntry, TraceState, is_document, to_json};

/// How often a letter is tried while the chat's server turns it away.
const ATTEMPTS: u32 = 12;
const LONGEST_BACKOFF: Duration = Duration::from_secs(300);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Content {
    Text(String),
    /// One of a run's files, by its path.
    File(EcoString),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Letter {
    pub to: Address,
    /// The run that it is from, if one started.
    pub run: EcoString,
    pub content: Content,
    pub buttons: Vec<Button>,
    /// Whether it is an output, which the run may have sent by itself.
    pub is_output: bool,
}

impl Letter {
    pub fn new(to: &Address, run: &str, content: Content) -> Self {
        Self { to: to.clone(), run: run.into(), content, buttons: Vec::new(), is_output: false }
    }

    /// Stores it and gives its number, unless one with this id has been stored before.
    pub fn store(&self, db: &Connection, id: Option<&str>) -> Changed<Option<i64>> {
        if let Some(id) = id
            && !is_new(db, &format!("letter {id}"))?
        {
            return Ok(None);
        }
        db.prepare_cached("INSERT INTO letters (letter) VALUES (?)")?.execute([to_json(self)])?;
        Ok(Some(db.last_insert_rowid()))
    }
}

impl Triggers {
    /// Sends a letter after those before it, once for each `id`.
    pub(super) fn send(self: &Arc<Self>, letter: Letter, id: Option<String>) {
        let own = letter.clone();
        self.send_stored(letter, self.ledger.write(move |db| own.store(db, id.as_deref())));
    }

    pub(super) fn send_stored(self: &Arc<Self>, letter: Letter, stored: Written<Option<i64>>) {
        let (this, mut turn) = (self.clone(), self.runtime().registry.turns.take(letter.to.clone()));
        self.spawn(async move {
            turn.come().await;
            let Ok(Some(n)) = stored.await else { return };
            if let Err(failure) = this.deliver(n, &letter).await {
                let error = this.runtime().secrets.message(&failure.message);
                tracing::warn!(module = %letter.to.module, run = %letter.run, error, "a message was not delivered");
            }
            let _ = this.ledger.write(move |db| Ok(db.execute("DELETE FROM letters WHERE n = ?", [n])?)).await;
        });
    }

    /// Sends what an earlier server had not begun to.
    pub(super) async fn send_leftovers(self: &Arc<Self>) -> Result<(), Fault> {
        let left = self.ledger.write(|db| {
            let messages = db.execute("DELETE FROM letters WHERE sending", [])?;
            if messages > 0 {
                tracing::warn!(messages, "some messages were being sent when the server stopped, and may be lost");
            }
            let mut query = db.prepare("SELECT n, letter FROM letters ORDER BY n")?;
            Ok(query.query_map([], |row| Ok((row.get(0)?, parse_column(row, 1)?)))?.collect::<Result<Vec<_>, _>>()?)
        });
        for (n, letter) in left.await? {
            self.send_stored(letter, Box::pin(std::future::ready(Ok(Some(n)))));
        }
        Ok(())
    }

    pub(super) fn chat(&self, module: &str) -> Option<Arc<dyn Chat>> {
        self.runtime().registry.native(module)?.chat()
    }

    async fn deliver(&self, n: i64, letter: &Letter) -> Result<(), Failure> {
        let chat = self.chat(&letter.to.module).ok_or("the module is gone")?;
        if letter.is_output && self.was_sent_by_its_run(letter)? {
            return Ok(());
        }
        let file;
        let post = match &letter.content {
            Content::Text(text) => Post::Text(text, &letter.buttons),
            Content::File(path) => {
                file = self.read_file(&letter.run, path).await?;
                Post::File { name: file.0.name(), mime: &file.0.mime, bytes: &file.1 }
            }
        };
        let mark = |sending: bool| {
            self.ledger.sync(move |db| Ok(db.execute("UPDATE letters SET sending = ? WHERE n = ?", (sending, n))?))
        };
        let mut attempt = 0;
        loop {
            mark(true).await?;
            attempt += 1;
            match chat.post(&letter.to.chat, post).await {
                Err(failure) if failure.retryable && attempt < ATTEMPTS => {
                    mark(false).await?;
                    let backoff = Duration::from_millis(500 << attempt);
                    tokio::time::sleep(failure.retry_after.unwrap_or(backoff.min(LONGEST_BACKOFF))).await;
                }
                posted => return posted,
            }
        }
    }

    async fn read_file(&self, run: &EcoString, path: &EcoString) -> Result<(File, Vec<u8>), Failure> {
        let mime = mime_guess::from_path(path.as_str()).first_or_octet_stream().essence_str().into();
        let file = File { path: path.clone(), kind: Type::File, mime, size: 0, modified: 0 };
        let (runtime, run) = (self.runtime().clone(), run.clone());
        blocking(move || {
            let supplied = runtime.details(&run)?.inputs.files;
            Gate::new(runtime.project(), &run, &supplied).read(&file).map(|bytes| (file, bytes))
        })
        .await
    }

    /// A document's output is only its last value, so it is no reply if the document has made one of its own.
    fn was_sent_by_its_run(&self, letter: &Letter) -> Result<bool, Fault> {
        let trace = self.runtime().trace(&letter.run)?;
        let is_send = |entry: &&TraceEntry| {
            let module = entry.request["call"]["offer"].as_str().and_then(|offer| offer.split('.').next());
            let failed = matches!(&entry.outcome, Some(Outcome::Result(result)) if !result.success());
            module == Some(&letter.to.module) && (!failed || entry.state == TraceState::Unknown)
        };
        let is_same = |input: &Json| {
            stored::deserialize(input).ok().and_then(|input| Content::of(&input)).as_ref() == Some(&letter.content)
        };
        let any_will_do = is_document(&trace.info.workflow) && matches!(letter.content, Content::Text(_));
        Ok(trace.entries.iter().filter(is_send).any(|entry| any_will_do || is_same(&entry.request["call"]["input"])))
    }
}
