//! A ledger in memory, whose records someone else takes away and keeps.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use futures::FutureExt;
use promptscript_core::{BoxFuture, EcoString, Fault};

use super::Cluster;
use crate::journal::{Ledger, Questions, Record, Settled, Signals};
use crate::report::End;
use crate::wait::{Answer, Wait};
use crate::{lock, to_json};

#[derive(Default)]
pub(super) struct Slate {
    records: Mutex<Vec<Record>>,
    asked: Mutex<Asked>,
    signals: Signals,
    trail: Option<Trail>,
}

/// Copies of an errand's records on the shelf. If its worker is lost, the next finds the replies that were paid for.
struct Trail {
    cluster: Arc<dyn Cluster>,
    folder: String,
    /// How many records have been copied.
    length: AtomicUsize,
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
    /// One that leaves a trail in a folder of the shelf. With `again`, it begins with what is there.
    pub async fn with_trail(cluster: Arc<dyn Cluster>, folder: String, again: bool) -> Result<Self, Fault> {
        let mut records = Vec::new();
        while again
            && let Some(json) = cluster.shelf().get(&format!("{folder}/{}", records.len())).await?
            && let Ok(record) = serde_json::from_slice(&json)
        {
            records.push(record);
        }
        let trail = Some(Trail { cluster, folder, length: records.len().into() });
        Ok(Self { records: Mutex::new(records), trail, ..Self::default() })
    }

    pub fn records(&self) -> Vec<Record> {
        lock(&self.records).clone()
    }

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

/// A coordinator's records leave with the work that they lead to, so they count as committed at once.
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
        self.trail.as_ref().is_none_or(|trail| trail.length.load(Ordering::Relaxed) == lock(&self.records).len())
    }

    fn commit_now(&self) -> Result<(), Fault> {
        Ok(())
    }

    fn commit(&self, _siblings: bool) -> BoxFuture<'_, Result<(), Fault>> {
        let (records, mut copies) = (lock(&self.records), Vec::new());
        if let Some(Trail { cluster, folder, length }) = &self.trail {
            let new = records.iter().enumerate().skip(length.swap(records.len(), Ordering::Relaxed));
            copies.extend(
                new.map(|(nth, record)| cluster.shelf().add(&format!("{folder}/{nth}"), to_json(record).into())),
            );
        }
        // The errand's report has the records too, so a copy that fails only risks paying twice.
        Box::pin(futures::future::join_all(copies).map(|_| Ok(())))
    }

    fn check_cancelled(&self) -> bool {
        self.is_cancelled()
    }

    fn settle<'a>(&'a self, _end: &'a End, heed_cancel: bool) -> BoxFuture<'a, Result<Settled, Fault>> {
        Box::pin(async move { Ok(if heed_cancel && self.is_cancelled() { Settled::News } else { Settled::Yes }) })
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
