//! Putting a run's questions in a chat, and taking that chat's answers.

use std::sync::Arc;

use promptscript_core::{Arrival, Button, Fault, Press, Value};
use rusqlite::{Connection, params};

use super::Triggers;
use super::outbox::{Content, Letter};
use crate::chats::Address;
use crate::database::parse_column;
use crate::queue::{at_path, is_new};
use crate::{Answer, Decision, Served, Wait, WaitKind, to_json};

/// The answers that a question offers, each with its label.
fn options(wait: &Wait) -> Vec<(String, Decision, Option<Value>)> {
    use Decision::*;
    let fixed: &[_] = match wait.kind {
        WaitKind::Approval | WaitKind::Destination => &[("Approve", Approve), ("Deny", Deny)],
        WaitKind::Unknown => &[("Send it again", Approve), ("It was done", Done), ("Leave it", Deny)],
        WaitKind::Operator => &[("Try again", Approve), ("Give up", Deny)],
        WaitKind::Question => {
            return wait.choices.iter().map(|choice| (choice.to_string(), Approve, Some(choice.clone()))).collect();
        }
    };
    fixed.iter().map(|&(label, decision)| (label.into(), decision, None)).collect()
}

/// The questions that were put in a chat, oldest first. Some may have been answered elsewhere.
fn put_in(db: &Connection, module: &str, chat: &str) -> rusqlite::Result<Vec<Wait>> {
    let mut query = db.prepare_cached("SELECT wait FROM questions WHERE module = ? AND chat = ? ORDER BY rowid")?;
    query.query_map([module, chat], |row| parse_column(row, 0))?.collect()
}

impl Triggers {
    /// The operator's chat.
    fn home(&self) -> Option<Address> {
        let home = |module: &promptscript_core::EcoString| {
            Some(Address { module: module.clone(), chat: self.chat(module)?.home()? })
        };
        self.runtime().registry.names().find_map(home)
    }

    /// Asks in the chat that started the run. What only the operator can judge, or comes from no chat, goes to theirs.
    pub(super) fn put_question(self: &Arc<Self>, served: &Served, wait: &Wait) {
        let Some(trigger) = &served.trigger else { return };
        let origin =
            self.origin(Some(trigger)).filter(|_| !matches!(wait.kind, WaitKind::Unknown | WaitKind::Operator));
        let text = if origin.is_some() {
            wait.question.clone()
        } else {
            format!("{} asks: {}", served.workflow, wait.question)
        };
        let Some(to) = origin.or_else(|| self.home()) else { return };
        let button =
            |(index, (label, ..)): (usize, (String, _, _))| Button { label, token: format!("{}:{index}", wait.id) };
        let buttons = options(wait).into_iter().enumerate().map(button).collect();
        let letter = Letter { buttons, ..Letter::new(&to, &served.run, Content::Text(text)) };
        let (own, wait) = (letter.clone(), wait.clone());
        let stored = self.ledger.write(move |db| {
            let row = params![wait.id.as_str(), to.module.as_str(), to.chat.as_str(), to_json(&wait)];
            db.execute("INSERT OR IGNORE INTO questions VALUES (?, ?, ?, ?)", row)?;
            own.store(db, Some(&wait.id))
        });
        self.send_stored(letter, stored);
    }

    /// Answers the question that a button stands under, if it was put in the chat where the button was pressed.
    pub(super) async fn take_press(&self, module: &str, press: &Press) -> Result<(), Fault> {
        let id = format!("press {module} {}", press.id);
        if !self.ledger.write(move |db| Ok(is_new(db, &id)?)).await? {
            return Ok(());
        }
        let questions = self.ledger.read(|db| put_in(db, module, &press.chat))?;
        let chosen = press.token.split_once(':').and_then(|(id, index)| {
            let wait = questions.iter().find(|wait| wait.id == id)?;
            Some((wait, options(wait).into_iter().nth(index.parse().ok()?)?))
        });
        let (outcome, closed) = match chosen {
            None => ("This question is no longer open".into(), true),
            Some((wait, (label, decision, value))) => {
                match self
                    .answer(wait, Answer { value, ..Answer::new(decision, &format!("{module}:{}", press.sender)) })
                    .await
                {
                    Ok(()) => (label, true),
                    Err(fault) => (fault.message, !self.runtime().is_open(wait)),
                }
            }
        };
        if let Some(chat) = self.chat(module)
            && let Err(failure) = chat.confirm(press, &outcome, closed).await
        {
            tracing::debug!(
                module,
                error = self.runtime().secrets.message(&failure.message),
                "a press was not confirmed"
            );
        }
        Ok(())
    }

    /// Takes a message as the answer to a question of `ask.mod`, if one is open in its chat and the words fit.
    pub(super) async fn take_as_answer(&self, module: &str, arrival: &Arrival) -> Result<bool, Fault> {
        let text = at_path(&arrival.data, "text").filter(|_| arrival.attachment.is_none());
        let (Some(chat), Some(sender), Some(text)) = (&arrival.chat, &arrival.sender, text) else { return Ok(false) };
        let answer =
            Answer { value: Some(text.clone()), ..Answer::new(Decision::Approve, &format!("{module}:{sender}")) };
        let fits = |wait: &Wait| {
            wait.kind == WaitKind::Question && wait.accept(answer.clone()).is_ok() && self.runtime().is_open(wait)
        };
        let Some(wait) = self.ledger.read(|db| put_in(db, module, chat))?.into_iter().find(fits) else {
            return Ok(false);
        };
        // It is noted first, under its id as an event: after a crash it must answer nothing else, and start nothing.
        let id = format!("{module}.{} {}", arrival.event, arrival.id);
        if self.ledger.sync(move |db| Ok(is_new(db, &id)?)).await?
            && let Err(fault) = self.answer(&wait, answer).await
        {
            tracing::warn!(question = %wait.id, error = %fault.code, "an answer from a chat was refused");
        }
        Ok(true)
    }

    async fn answer(&self, wait: &Wait, answer: Answer) -> Result<(), Fault> {
        self.hub.answer(&wait.id, answer).await?;
        self.forget_question(wait).await
    }

    async fn forget_question(&self, wait: &Wait) -> Result<(), Fault> {
        let id = wait.id.clone();
        self.ledger
            .write(move |db| Ok(db.execute("DELETE FROM questions WHERE id = ?", [id.as_str()]).map(drop)?))
            .await
    }

    /// Forgets the questions that were answered elsewhere, or whose runs have ended.
    pub(super) async fn forget_closed_questions(&self) -> Result<(), Fault> {
        let all: Vec<Wait> = self.ledger.read(|db| {
            db.prepare("SELECT wait FROM questions")?.query_map([], |row| parse_column(row, 0))?.collect()
        })?;
        for wait in all {
            if self.runtime().details(&wait.run).map_or_else(
                |fault| fault.code == "unknown-run",
                |run| run.info.waiting.iter().all(|open| open.id != wait.id),
            ) {
                self.forget_question(&wait).await?;
            }
        }
        Ok(())
    }
}
