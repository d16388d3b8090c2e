//! The journal: every run's outcomes, in order, in one SQLite file.
//!
//! Runs add records to one shared batch. Whoever first needs its records on disk commits the whole
//! batch, so concurrent runs and parallel branches share a commit and its sync.

mod blobs;
mod log;
mod record;
mod runs;
mod together;
mod waits;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use futures::task::AtomicWaker;
use promptscript_core::{EcoString, Fault};
use rusqlite::Connection;
use rusqlite::config::DbConfig;
use tokio::sync::Notify;

pub(crate) use self::log::{Ledger, Log};
pub(crate) use self::record::{Extra, Header, Interruption, Kind, Record};
pub(crate) use self::runs::{Entry, NewRun, Settled};
pub(crate) use self::waits::Questions;
use crate::database::Format;
use crate::{Project, lock};

pub(crate) const FORMAT: Format = Format { file: "journal.db", version: 1, schema: include_str!("schema.sql") };
/// How often an owner looks for cancellations and answers from other processes.
const POLL: Duration = Duration::from_millis(40);
/// The bytes of log that take about half a millisecond to read.
const SHORT_LOG: u64 = 1 << 20;

pub(crate) struct Journal {
    database: Mutex<Database>,
    batch: Mutex<Batch>,
    /// The beginnings and ends that wait to share a commit.
    changes: Mutex<Vec<Weak<dyn together::Change>>>,
    /// How many records have been committed.
    committed: AtomicU64,
    /// The runs that this process is driving.
    live: Mutex<Live>,
    /// When finished runs were last pruned.
    pruned: AtomicI64,
    /// Whether records are kept at all. If not, runs cannot be resumed.
    pub keeps: bool,
}

struct Database {
    connection: Connection,
    syncs: bool,
    has_synced: bool,
}

#[derive(Default)]
struct Batch {
    records: Vec<(i64, Record)>,
    /// The run, the hash and the content of each.
    blobs: Vec<(i64, EcoString, String)>,
    sync: bool,
    /// How many records have ever been added.
    added: u64,
}

#[derive(Default)]
struct Live {
    runs: HashMap<i64, Arc<Signals>>,
    polling: bool,
}

/// How a live run hears from outside.
#[derive(Default)]
pub(crate) struct Signals {
    pub cancelled: AtomicBool,
    /// Wakes the run's driver.
    pub driver: AtomicWaker,
    /// Wakes whatever waits for an answer.
    pub answers: Notify,
}

impl Signals {
    pub fn raise(&self, cancelled: bool) {
        self.cancelled.fetch_or(cancelled, Ordering::AcqRel);
        self.answers.notify_waiters();
        self.driver.wake();
    }
}

impl Journal {
    pub fn open(project: &Project, keeps: bool) -> Result<Arc<Self>, Fault> {
        let connection = if keeps { FORMAT.open(project)? } else { FORMAT.in_memory()? };
        connection.set_prepared_statement_cache_capacity(48);
        Ok(Arc::new(Self {
            database: Mutex::new(Database { connection, syncs: false, has_synced: false }),
            batch: Mutex::default(),
            changes: Mutex::default(),
            committed: AtomicU64::new(0),
            live: Mutex::default(),
            pruned: AtomicI64::new(0),
            keeps,
        }))
    }

    fn read<T>(&self, query: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T, Fault> {
        query(&lock(&self.database).connection).map_err(|error| FORMAT.fault(error))
    }

    /// Commits the batch and a change as one. If that fails, the batch stays to be tried again.
    fn write<T>(&self, sync: bool, change: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T, Fault> {
        self.write_locked(&mut lock(&self.database), sync, change)
    }

    fn write_locked<T>(
        &self,
        database: &mut Database,
        sync: bool,
        change: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> Result<T, Fault> {
        let mut batch = {
            let mut shared = lock(&self.batch);
            let added = shared.added;
            std::mem::replace(&mut *shared, Batch { added, ..Batch::default() })
        };
        let result = database.transact(sync || batch.sync, |db| batch.insert(db).and_then(|()| change(db)));
        if result.is_ok() {
            self.committed.store(batch.added, Ordering::Release);
        } else {
            let mut shared = lock(&self.batch);
            batch.records.append(&mut shared.records);
            batch.blobs.append(&mut shared.blobs);
            *shared = Batch { sync: batch.sync || shared.sync, added: shared.added, ..batch };
        }
        result.map_err(|error| FORMAT.fault(error))
    }

    fn has_committed(&self, count: u64) -> bool {
        self.committed.load(Ordering::Acquire) >= count
    }

    /// Makes sure that the first `count` records ever added are committed.
    fn commit(&self, count: u64) -> Result<(), Fault> {
        let mut database = lock(&self.database);
        if self.has_committed(count) { Ok(()) } else { self.write_locked(&mut database, false, |_| Ok(())) }
    }

    /// Starts listening on behalf of a run.
    fn listen(self: &Arc<Self>, run: i64, cancelled: bool) -> Arc<Signals> {
        let signals = Arc::new(Signals { cancelled: cancelled.into(), ..Signals::default() });
        let mut live = lock(&self.live);
        live.runs.insert(run, signals.clone());
        if self.keeps && !live.polling {
            // A thread, so that a module that blocks its executor cannot keep a cancellation out.
            let journal = Arc::downgrade(self);
            live.polling = std::thread::Builder::new().stack_size(256 << 10).spawn(move || poll(&journal)).is_ok();
        }
        signals
    }

    fn signals(&self, run: i64) -> Option<Arc<Signals>> {
        lock(&self.live).runs.get(&run).cloned()
    }

    fn deliver_mail(&self) -> Result<(), Fault> {
        let mail: Vec<i64> =
            self.read(|db| db.prepare_cached("SELECT run FROM mail")?.query_map([], |row| row.get(0))?.collect())?;
        for (run, signals) in mail.into_iter().filter_map(|run| Some((run, self.signals(run)?))) {
            // The row goes first, so that mail sent meanwhile is seen next time. On a full disk it stays.
            let _ = self.write(false, |db| db.execute("DELETE FROM mail WHERE run = ?", [run]));
            signals.raise(self.read(|db| runs::is_cancelled(db, run))?);
        }
        Ok(())
    }
}

fn poll(journal: &Weak<Journal>) {
    loop {
        std::thread::sleep(POLL);
        let Some(journal) = journal.upgrade() else { return };
        let mut live = lock(&journal.live);
        live.polling = !live.runs.is_empty();
        if !live.polling {
            return;
        }
        drop(live);
        let _ = journal.deliver_mail();
    }
}

impl Database {
    fn transact<T>(
        &mut self,
        sync: bool,
        change: impl FnOnce(&Connection) -> rusqlite::Result<T>,
    ) -> rusqlite::Result<T> {
        let db = &self.connection;
        if sync != self.syncs {
            db.execute_batch(if sync { "PRAGMA synchronous = FULL" } else { "PRAGMA synchronous = NORMAL" })?;
            (self.syncs, self.has_synced) = (sync, true);
        }
        db.prepare_cached("BEGIN IMMEDIATE")?.execute([])?;
        let result = change(db).and_then(|value| db.prepare_cached("COMMIT")?.execute([]).map(|_| value));
        if !db.is_autocommit() {
            db.execute_batch("ROLLBACK")?;
        }
        result
    }
}

/// Folding the write-ahead log into the file costs this process two syncs and the next two more. So a
/// short log that holds no intent is left for the next process to read.
impl Drop for Database {
    fn drop(&mut self) {
        let log = self.connection.path().and_then(|path| std::fs::metadata(format!("{path}-wal")).ok());
        if !self.has_synced && log.is_some_and(|log| log.len() < SHORT_LOG) {
            let _ = self.connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true);
        }
    }
}

impl Batch {
    fn insert(&self, db: &Connection) -> rusqlite::Result<()> {
        self.blobs.iter().try_for_each(|(run, hash, content)| blobs::insert(db, *run, hash, content))?;
        self.records.iter().try_for_each(|(position, record)| record.insert(db, *position))
    }
}

/// The error for a run whose records cannot be trusted.
pub(crate) fn damaged(run: &str, what: impl std::fmt::Display) -> Fault {
    Fault::new("damaged-journal", format!("the journal of run {run} is damaged: {what}")).hint(
        "it cannot be carried on safely; check what it had done, and start a new run. Other runs are not affected",
    )
}
