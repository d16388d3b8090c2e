//! The triggers' SQLite file. One thread writes it, so that whatever arrives together shares a sync.

use std::sync::{Mutex, mpsc};

use promptscript_core::Fault;
use rusqlite::{Connection, TransactionBehavior};
use tokio::sync::oneshot;

use crate::database::Format;
use crate::{Project, lock};

const FORMAT: Format = Format { file: "triggers.db", version: 1, schema: include_str!("schema.sql") };
/// How many changes share a commit at most.
const LARGEST_BATCH: usize = 512;

/// Why a change was not made.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Trouble {
    #[error(transparent)]
    Storage(#[from] rusqlite::Error),
    #[error(transparent)]
    Refused(#[from] Fault),
}

impl From<Trouble> for Fault {
    fn from(trouble: Trouble) -> Self {
        match trouble {
            Trouble::Storage(error) => FORMAT.fault(error),
            Trouble::Refused(fault) => fault,
        }
    }
}

pub(crate) type Changed<T> = Result<T, Trouble>;

/// Tells whoever asked for a change how its commit went.
type Receipt = Box<dyn FnOnce(Result<(), Fault>) + Send>;
/// Makes a change, given a transaction or the reason why there is none.
type Change = Box<dyn FnOnce(Result<&Connection, Fault>) -> Receipt + Send>;

pub(crate) struct Ledger {
    /// Each change, with whether it must survive a power cut.
    changes: mpsc::Sender<(bool, Change)>,
    reader: Mutex<Connection>,
}

impl Ledger {
    pub fn open(project: &Project) -> Result<Self, Fault> {
        let (writer, reader) = (FORMAT.open(project)?, Mutex::new(FORMAT.open(project)?));
        let (changes, asked) = mpsc::channel();
        let thread = std::thread::Builder::new().name("triggers".into()).spawn(move || commit_all(&writer, &asked));
        thread.map_err(|error| Fault::new("system", format!("cannot start a thread: {error}")))?;
        Ok(Self { changes, reader })
    }

    /// Whether the project has ever been served.
    pub fn exists(project: &Project) -> bool {
        FORMAT.exists(project)
    }

    /// Makes one synced change for a run, which may be in any process.
    pub fn write_once(project: &Project, change: impl FnOnce(&Connection) -> Changed<()>) -> Result<(), Fault> {
        let mut db = FORMAT.open(project)?;
        let commit = || {
            db.execute_batch("PRAGMA synchronous = FULL")?;
            let transaction = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
            change(&transaction)?;
            Changed::Ok(transaction.commit()?)
        };
        Ok({ commit }()?)
    }

    pub fn read<T>(&self, query: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T, Fault> {
        query(&lock(&self.reader)).map_err(|error| FORMAT.fault(error))
    }

    /// Makes a change that survives a crash. Changes are made in order, whether or not they are awaited.
    pub fn write<T: Send + 'static>(
        &self,
        change: impl FnOnce(&Connection) -> Changed<T> + Send + 'static,
    ) -> Written<T> {
        self.submit(false, change)
    }

    /// As [`Self::write`], for a change that must survive a power cut too.
    pub fn sync<T: Send + 'static>(
        &self,
        change: impl FnOnce(&Connection) -> Changed<T> + Send + 'static,
    ) -> Written<T> {
        self.submit(true, change)
    }

    fn submit<T: Send + 'static>(
        &self,
        sync: bool,
        change: impl FnOnce(&Connection) -> Changed<T> + Send + 'static,
    ) -> Written<T> {
        let (reply, replied) = oneshot::channel();
        let change: Change = Box::new(move |db| {
            let made = db.and_then(|db| Ok(whole_or_nothing(db, change)?));
            Box::new(move |committed| drop(reply.send(committed.and(made))))
        });
        let _ = self.changes.send((sync, change));
        Box::pin(async { replied.await.unwrap_or_else(|_| Err(Fault::new("storage", "the queue has stopped"))) })
    }
}

/// The outcome of a change, once it is committed.
pub(crate) type Written<T> = promptscript_core::BoxFuture<'static, Result<T, Fault>>;

fn whole_or_nothing<T>(db: &Connection, change: impl FnOnce(&Connection) -> Changed<T>) -> Changed<T> {
    db.prepare_cached("SAVEPOINT change")?.execute([])?;
    let made = change(db);
    if made.is_err() {
        db.prepare_cached("ROLLBACK TO change")?.execute([])?;
    }
    db.prepare_cached("RELEASE change")?.execute([])?;
    made
}

fn commit_all(db: &Connection, asked: &mpsc::Receiver<(bool, Change)>) {
    db.set_prepared_statement_cache_capacity(48);
    while let Ok(first) = asked.recv() {
        let batch: Vec<_> = std::iter::once(first).chain(asked.try_iter().take(LARGEST_BATCH)).collect();
        let mode = if batch.iter().any(|(sync, _)| *sync) { "FULL" } else { "NORMAL" };
        let execute = |sql: &str| db.execute_batch(sql).map_err(|error| FORMAT.fault(error));
        let begun = execute(&format!("PRAGMA synchronous = {mode}; BEGIN IMMEDIATE"));
        // A full disk can end the transaction, and then the rest must not be made outside it.
        let still_open = || match db.is_autocommit() {
            true => Err(Fault::new("storage", "cannot write the queue").hint("check that the disk has free space")),
            false => Ok(db),
        };
        let receipts: Vec<_> = batch.into_iter().map(|(_, change)| change(begun.clone().and(still_open()))).collect();
        let committed = begun.and(still_open()).and_then(|_| execute("COMMIT"));
        if !db.is_autocommit() {
            let _ = execute("ROLLBACK");
        }
        if let Err(error) = &committed {
            tracing::error!(%error, "cannot store events");
        }
        receipts.into_iter().for_each(|receipt| receipt(committed.clone()));
    }
}
