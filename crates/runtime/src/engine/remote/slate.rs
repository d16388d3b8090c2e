//! A ledger in memory, whose records someone else takes away and keeps.

use std::collections::HashMap;
use std::sync::Mutex;

use promptscript_core::{BoxFuture, EcoString, Fault};

use crate::journal::{Ledger, Questions, Record, Settled, Signals};
use crate::lock;
use crate::report::End;
use crate::wait::{Answer, Wait};

#[derive(Default)]
pub(super) struct Slate {
    records: Mutex<Vec<Record>>,
    asked: Mutex<Asked>,
    signals: Signals,
}

#[derive(Default)]
struct Asked {
    /// Each with its call site.
    questions: HashMap<EcoString, (Wait, String)>,
    answers: HashMap<EcoString, Answer>,
    /// By call site.
    standing: HashMap<String, Answer>,
}

impl Slate {
    pub fn take_records(&self) -> Vec<Record> {
        std::mem::take(&mut lock(&self.records))
    }

    /// Stores an answer to a question that has been put and has none.
    pub fn answer(&self, id: &str, answer: &Answer) {
        let Asked { questions, answers, standing } = &mut *lock(&self.asked);
        if let Some((_, site)) = questions.get(id).filter(|_| !answers.contains_key(id)) {
            answers.insert(id.into(), answer.clone());
            standing.extend(answer.all.then(|| (site.clone(), answer.clone())));
        }
    }
}

/// Its records leave with the work that they lead to, so they count as committed at once.
impl Ledger for Slate {
    fn keeps(&self) -> bool {
        true
    }

    fn signals(&self) -> &Signals {
        &self.signals
    }

    fn append(&self, record: Record, _sync: bool) {
        lock(&self.records).push(record);
    }

    fn is_committed(&self) -> bool {
        true
    }

    fn commit_now(&self) -> Result<(), Fault> {
        Ok(())
    }

    fn commit(&self, _siblings: bool) -> BoxFuture<'_, Result<(), Fault>> {
        Box::pin(std::future::ready(Ok(())))
    }

    fn check_cancelled(&self) -> bool {
        self.is_cancelled()
    }

    fn settle(&self, _end: &End, heed_cancel: bool) -> Result<Settled, Fault> {
        Ok(if heed_cancel && self.is_cancelled() { Settled::News } else { Settled::Yes })
    }
}

impl Questions for Slate {
    fn put(&self, wait: Wait, site: &str) -> Result<Wait, Fault> {
        Ok(lock(&self.asked).questions.entry(wait.id.clone()).or_insert((wait, site.into())).0.clone())
    }

    fn answer_to(&self, id: &str) -> Result<Option<Answer>, Fault> {
        Ok(lock(&self.asked).answers.get(id).cloned())
    }

    fn standing_approval(&self, site: &str) -> Result<Option<Answer>, Fault> {
        Ok(lock(&self.asked).standing.get(site).cloned())
    }

    fn close(&self, id: &str, answer: &Answer) -> Result<(), Fault> {
        self.answer(id, answer);
        Ok(())
    }
}
