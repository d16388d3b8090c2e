//! One run's hold on the journal, while this process owns it.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use promptscript_core::{BoxFuture, EcoString, Fault};

use super::{Journal, Questions, Record, Settled, Signals, blobs};
use crate::lock;
use crate::report::End;

/// Where a run's records go, and where its answers and its cancellation come from.
pub(crate) trait Ledger: Questions + Sync {
    /// Whether records are kept at all.
    fn keeps(&self) -> bool;

    fn signals(&self) -> &Signals;

    /// Adds a record. With `sync`, its commit reaches the disk itself.
    fn append(&self, record: Record, sync: bool);

    fn is_committed(&self) -> bool;

    /// Commits whatever the run has added, at once.
    fn commit_now(&self) -> Result<(), Fault>;

    /// Commits whatever the run has added. Other runs and, with `siblings`, its own other branches
    /// first get a turn to add theirs.
    fn commit(&self, siblings: bool) -> BoxFuture<'_, Result<(), Fault>>;

    fn is_cancelled(&self) -> bool {
        self.signals().cancelled.load(Ordering::Acquire)
    }

    /// As [`Self::is_cancelled`], without waiting for the news to arrive.
    fn check_cancelled(&self) -> bool;

    /// Records how the run ended or why it waits, and gives it up: all at once, or not at all.
    ///
    /// With `heed_cancel`, a cancellation that has arrived comes first.
    fn settle<'a>(&'a self, end: &'a End, heed_cancel: bool) -> BoxFuture<'a, Result<Settled, Fault>>;
}

/// Adds to a run's journal. Dropping it gives the run up.
pub(crate) struct Log {
    pub(super) journal: Arc<Journal>,
    pub(super) run: i64,
    pub(super) signals: Arc<Signals>,
    pub(super) writer: Mutex<Writer>,
    /// How many records the journal had been given when this run last added one.
    ticket: AtomicU64,
    pub(super) released: AtomicBool,
}

pub(super) struct Writer {
    /// The number of the run's next record.
    pub next: i64,
    /// The blobs that this run has already handed over.
    stored: HashSet<EcoString>,
}

impl Log {
    pub(super) fn new(journal: &Arc<Journal>, run: i64, next: i64, cancelled: bool) -> Self {
        Self {
            journal: journal.clone(),
            run,
            signals: journal.listen(run, cancelled),
            writer: Mutex::new(Writer { next, stored: HashSet::new() }),
            ticket: AtomicU64::new(0),
            released: AtomicBool::new(false),
        }
    }

    /// Cuts the long parts out of JSON text, and adds them to the batch.
    pub(super) fn pack(&self, writer: &mut Writer, json: String) -> String {
        blobs::pack(json, |hash, content| {
            if writer.stored.insert(hash.clone()) {
                lock(&self.journal.batch).blobs.push((self.run, hash, content.to_owned()));
            }
        })
    }
}

impl Ledger for Log {
    fn keeps(&self) -> bool {
        self.journal.keeps
    }

    fn signals(&self) -> &Signals {
        &self.signals
    }

    fn append(&self, mut record: Record, sync: bool) {
        let writer = &mut *lock(&self.writer);
        for text in [&mut record.request, &mut record.body] {
            *text = text.take().map(|json| self.pack(writer, json));
        }
        let mut batch = lock(&self.journal.batch);
        batch.records.push((self.run << 32 | writer.next, record));
        batch.sync |= sync;
        batch.added += 1;
        writer.next += 1;
        self.ticket.store(batch.added, Ordering::Release);
    }

    fn is_committed(&self) -> bool {
        self.journal.has_committed(self.ticket.load(Ordering::Acquire))
    }

    fn commit_now(&self) -> Result<(), Fault> {
        if self.is_committed() { Ok(()) } else { self.journal.commit(self.ticket.load(Ordering::Acquire)) }
    }

    fn commit(&self, siblings: bool) -> BoxFuture<'_, Result<(), Fault>> {
        Box::pin(async move {
            let ticket = self.ticket.load(Ordering::Acquire);
            if !self.journal.has_committed(ticket) && (siblings || lock(&self.journal.live).runs.len() > 1) {
                tokio::task::yield_now().await;
            }
            if self.journal.has_committed(ticket) { Ok(()) } else { self.journal.commit(ticket) }
        })
    }

    fn check_cancelled(&self) -> bool {
        if self.journal.read(|db| super::runs::is_cancelled(db, self.run)).unwrap_or(false) {
            self.signals.raise(true);
        }
        self.is_cancelled()
    }

    fn settle<'a>(&'a self, end: &'a End, heed_cancel: bool) -> BoxFuture<'a, Result<Settled, Fault>> {
        Box::pin(self.release(end, heed_cancel))
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        let mut live = lock(&self.journal.live);
        // The run may have been claimed again since it was released.
        if live.runs.get(&self.run).is_some_and(|signals| Arc::ptr_eq(signals, &self.signals)) {
            live.runs.remove(&self.run);
        }
        drop(live);
        if !self.released.load(Ordering::Acquire) {
            let _ = self.journal.write(false, |db| db.execute("UPDATE runs SET owner = NULL WHERE n = ?", [self.run]));
        }
    }
}
