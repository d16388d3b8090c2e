//! A run's row: its beginning, its owner, its status and its end.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use promptscript_core::{EcoString, Fault};
use rusqlite::{Connection, OptionalExtension, Row, params};

use super::{Journal, Ledger, Log, Record, blobs, damaged};
use crate::report::{End, RunStatus};
use crate::{ago, lock, now, to_json};

/// How often finished runs are looked over, in milliseconds, and how many go at a time.
const PRUNE_EVERY: i64 = 60_000;
const PRUNE_AT_ONCE: i64 = 200;

const COLUMNS: &str = "n, id, workflow, status, started, ended, owner, cancel, origin, session";

/// A run's row.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub n: i64,
    pub id: EcoString,
    pub workflow: String,
    pub status: RunStatus,
    pub started: i64,
    pub ended: Option<i64>,
    pub owner: Option<String>,
    pub cancel: bool,
    pub origin: Option<i64>,
    pub session: Option<EcoString>,
    /// In a cluster, what tells it from a run that had its request id, and so its id, before that was forgotten.
    pub salt: Option<i64>,
}

impl Entry {
    /// The row that a run would have if it were in this journal, and not in a cluster.
    pub fn detached(id: EcoString, workflow: String, session: Option<EcoString>, started: i64) -> Self {
        let (n, ended, owner, cancel, origin) = Default::default();
        Self { n, id, workflow, status: RunStatus::Running, started, ended, owner, cancel, origin, session, salt: None }
    }

    fn read(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self {
            salt: None,
            n: row.get(0)?,
            id: row.get_ref(1)?.as_str()?.into(),
            workflow: row.get(2)?,
            status: serde_json::from_value(row.get::<_, String>(3)?.into()).unwrap_or(RunStatus::Interrupted),
            started: row.get(4)?,
            ended: row.get(5)?,
            owner: row.get(6)?,
            cancel: row.get(7)?,
            origin: row.get(8)?,
            session: row.get_ref(9)?.as_str_or_null()?.map(Into::into),
        })
    }
}

pub(super) fn select(db: &Connection, clause: &str, params: impl rusqlite::Params) -> rusqlite::Result<Vec<Entry>> {
    db.prepare_cached(&format!("SELECT {COLUMNS} FROM runs {clause}"))?.query_map(params, Entry::read)?.collect()
}

pub(super) fn is_cancelled(db: &Connection, run: i64) -> rusqlite::Result<bool> {
    db.prepare_cached("SELECT cancel FROM runs WHERE n = ?")?.query_row([run], |row| row.get(0))
}

/// Tells a run's owner, if it has one, that there is news.
pub(super) fn post(db: &Connection, run: i64) -> rusqlite::Result<()> {
    db.execute("INSERT OR IGNORE INTO mail SELECT n FROM runs WHERE n = ? AND owner IS NOT NULL", [run]).map(drop)
}

pub(crate) struct NewRun {
    pub id: EcoString,
    pub workflow: String,
    pub owner: EcoString,
    pub request: Option<String>,
    pub session: Option<EcoString>,
    /// The first run of those that it reruns, and the latest that it knows of.
    pub family: Option<(i64, i64)>,
    pub first: Option<Record>,
}

/// Whether a run could be put to rest.
#[derive(PartialEq)]
pub(crate) enum Settled {
    Yes,
    /// A cancellation or an answer arrived first.
    News,
}

impl NewRun {
    /// Adds its row and its first record, or gives the run that stands in its way.
    fn insert(&self, db: &Connection, blobs: &[(EcoString, String)]) -> rusqlite::Result<Result<Entry, Entry>> {
        let rival = match (&self.request, self.family) {
            (Some(request), _) => select(db, "WHERE request = ?", [request])?.pop(),
            (_, Some((origin, latest))) => select(db, "WHERE origin = ? AND n > ?", [origin, latest])?.pop(),
            _ => None,
        };
        if let Some(rival) = rival {
            return Ok(Err(rival));
        }
        let Self { id, workflow, owner, request, session, .. } = self;
        let (started, origin) = (now(), self.family.map(|(origin, _)| origin));
        let insert = "INSERT INTO runs (id, workflow, status, started, owner, request, origin, session)
                      VALUES (?, ?, 'running', ?, ?, ?, ?, ?)";
        let row = params![id.as_str(), workflow, started, owner.as_str(), request, origin, session.as_deref()];
        let n = db.prepare_cached(insert)?.insert(row)?;
        blobs.iter().try_for_each(|(hash, content)| blobs::insert(db, n, hash, content))?;
        self.first.iter().try_for_each(|first| first.insert(db, n << 32))?;
        let entry = Entry::detached(id.clone(), workflow.clone(), session.clone(), started);
        Ok(Ok(Entry { n, owner: Some(owner.into()), origin, ..entry }))
    }
}

/// Gives a run up if its beginning is dropped halfway, when it may have a row and has no [`Log`].
struct Beginning<'a>(&'a Journal, Option<EcoString>);

impl Drop for Beginning<'_> {
    fn drop(&mut self) {
        if let Some(id) = &self.1 {
            let _ = self.0.write(false, |db| db.execute("UPDATE runs SET owner = NULL WHERE id = ?", [id.as_str()]));
        }
    }
}

impl Journal {
    /// Begins a run, unless another stands in its way: one with the same request id, or a newer rerun.
    pub async fn begin(self: &Arc<Self>, mut new: NewRun) -> Result<Result<(Log, Entry), Entry>, Fault> {
        let mut parts = Vec::new();
        for text in new.first.iter_mut().flat_map(|first| [&mut first.request, &mut first.body]) {
            *text = text.take().map(|json| blobs::pack(json, |hash, content| parts.push((hash, content.into()))));
        }
        let mut beginning = Beginning(self, Some(new.id.clone()));
        let begun = self.write_together(move |db| new.insert(db, &parts)).await;
        beginning.1 = None;
        Ok(begun?.map(|entry| (Log::new(self, entry.n, 1, false), entry)))
    }

    /// Becomes a run's owner, unless it has ended or has an owner that lives. Gives its row either way.
    pub fn claim(
        self: &Arc<Self>,
        run: i64,
        owner: &str,
        lives: impl Fn(&str) -> bool,
    ) -> Result<(Option<Log>, Entry), Fault> {
        let (next, entry) = self.write(false, |db| {
            let entry = select(db, "WHERE n = ?", [run])?.pop().ok_or(rusqlite::Error::QueryReturnedNoRows)?;
            if entry.ended.is_some() || entry.owner.as_deref().is_some_and(lives) {
                return Ok((None, entry));
            }
            db.execute("UPDATE runs SET owner = ?, status = 'running' WHERE n = ?", params![owner, run])?;
            let last = "SELECT position & 0xffffffff FROM records WHERE position BETWEEN ? AND ? ORDER BY position DESC LIMIT 1";
            let last: Option<i64> = db.query_row(last, positions(run), |row| row.get(0)).optional()?;
            Ok((Some(last.map_or(0, |last| last + 1)), entry))
        })?;
        Ok((next.map(|next| Log::new(self, run, next, entry.cancel)), entry))
    }

    /// The run with this id. `last` is the newest run.
    pub fn find(&self, id: &str) -> Result<Option<Entry>, Fault> {
        Ok(match id {
            "last" => self.read(|db| select(db, "ORDER BY n DESC LIMIT 1", []))?.pop(),
            _ => self.read(|db| select(db, "WHERE id = ?", [id]))?.pop(),
        })
    }

    pub fn of_request(&self, request: &str) -> Result<Option<Entry>, Fault> {
        Ok(self.read(|db| select(db, "WHERE request = ?", [request]))?.pop())
    }

    pub fn newest_and_open(&self, most: u32) -> Result<Vec<Entry>, Fault> {
        let newest = "SELECT n FROM (SELECT n FROM runs ORDER BY n DESC LIMIT ?)";
        let clause = format!("WHERE n IN ({newest} UNION SELECT n FROM runs WHERE ended IS NULL) ORDER BY n DESC");
        self.read(|db| select(db, &clause, [most]))
    }

    pub fn newest_of(&self, session: &str, most: u32) -> Result<Vec<Entry>, Fault> {
        self.read(|db| select(db, "WHERE session = ? ORDER BY n DESC LIMIT ?", params![session, most]))
    }

    /// A run and all its reruns, oldest first.
    pub fn family(&self, origin: i64) -> Result<Vec<Entry>, Fault> {
        self.read(|db| select(db, "WHERE n = ?1 OR origin = ?1 ORDER BY n", [origin]))
    }

    /// A run's records, all intact, with their blobs put back. Requests are left out unless asked for.
    pub fn records(&self, entry: &Entry, requests: bool) -> Result<Vec<Record>, Fault> {
        self.first_records(entry, requests, usize::MAX)
    }

    /// As [`Self::records`], but no more than `most`.
    pub fn first_records(&self, entry: &Entry, requests: bool, most: usize) -> Result<Vec<Record>, Fault> {
        let mut records = Vec::new();
        let whole = self.read(|db| {
            let mut query =
                db.prepare_cached("SELECT * FROM records WHERE position BETWEEN ? AND ? ORDER BY position")?;
            let mut rows = query.query(positions(entry.n))?;
            while records.len() < most
                && let Some(row) = rows.next()?
            {
                let Some(mut record) = Record::read(row, entry.n << 32 | records.len() as i64) else {
                    return Ok(false);
                };
                record.request = record.request.filter(|_| requests || records.is_empty());
                for text in [&mut record.request, &mut record.body] {
                    if let Some(packed) = text.take() {
                        let Some(json) = blobs::unpack(db, packed)? else { return Ok(false) };
                        *text = Some(json);
                    }
                }
                records.push(record);
            }
            Ok(!records.is_empty())
        })?;
        if whole {
            Ok(records)
        } else {
            Err(damaged(&entry.id, format!("record {} is missing or altered", records.len())))
        }
    }

    /// How the run last ended or paused, if it has.
    pub fn report(&self, entry: &Entry) -> Result<Option<End>, Fault> {
        let report = self.read(|db| {
            let packed: Option<String> =
                db.prepare_cached("SELECT report FROM runs WHERE n = ?")?.query_row([entry.n], |row| row.get(0))?;
            packed.map(|packed| blobs::unpack(db, packed)).transpose()
        })?;
        let parse = |json: Option<String>| serde_json::from_str(&json?).ok();
        report.map(|json| parse(json).ok_or_else(|| damaged(&entry.id, "its result is altered"))).transpose()
    }

    /// Asks for a run to be cancelled. A run of this process hears at once, even if the disk is full.
    pub fn cancel(&self, run: i64) -> Result<(), Fault> {
        let stored = self.write(true, |db| {
            db.execute("UPDATE runs SET cancel = 1 WHERE n = ? AND ended IS NULL", [run])?;
            post(db, run)
        });
        self.signals(run).map_or(stored, |signals| {
            signals.raise(true);
            Ok(())
        })
    }

    /// Removes runs that ended more than `retention` ago. A run stays as long as a rerun of it does.
    pub fn prune(&self, retention: Duration) -> Result<(), Fault> {
        let (now, last) = (now(), self.pruned.load(Ordering::Relaxed));
        if now - last < PRUNE_EVERY {
            return Ok(());
        }
        let cutoff = ago(retention);
        let old = self.read(|db| {
            let old = "SELECT n FROM runs old WHERE ended < ?1 AND NOT EXISTS (SELECT 1 FROM runs
                       WHERE origin = coalesce(old.origin, old.n) AND (ended IS NULL OR ended >= ?1)) LIMIT ?2";
            db.prepare(old)?.query_map([cutoff, PRUNE_AT_ONCE], |row| row.get(0))?.collect::<Result<Vec<i64>, _>>()
        })?;
        if old.len() < PRUNE_AT_ONCE as usize {
            self.pruned.store(now, Ordering::Relaxed);
        }
        if old.is_empty() { Ok(()) } else { self.write(false, |db| old.iter().try_for_each(|run| remove(db, *run))) }
    }
}

fn positions(run: i64) -> [i64; 2] {
    [run << 32, run << 32 | 0xffff_ffff]
}

fn remove(db: &Connection, run: i64) -> rusqlite::Result<()> {
    db.prepare_cached("DELETE FROM records WHERE position BETWEEN ? AND ?")?.execute(positions(run))?;
    for delete in [
        "DELETE FROM blobs WHERE hash IN (SELECT hash FROM blob_uses WHERE run = ?1)
         AND NOT EXISTS (SELECT 1 FROM blob_uses WHERE blob_uses.hash = blobs.hash AND run != ?1)",
        "DELETE FROM blob_uses WHERE run = ?",
        "DELETE FROM waits WHERE run = ?",
        "DELETE FROM runs WHERE n = ?",
    ] {
        db.prepare_cached(delete)?.execute([run])?;
    }
    Ok(())
}

impl Log {
    /// See [`Ledger::settle`].
    pub(super) async fn release(&self, end: &End, heed_cancel: bool) -> Result<Settled, Fault> {
        let (run, status, waiting, signals) = (self.run, end.status, end.waiting.clone(), self.signals.clone());
        let waits = status == RunStatus::Waiting;
        let report = self.keeps().then(|| self.pack(&mut lock(&self.writer), to_json(end)));
        let settle = move |db: &Connection| {
            if heed_cancel && is_cancelled(db, run)? {
                signals.cancelled.store(true, Ordering::Release);
                return Ok(Settled::News);
            }
            if !super::waits::keep_only(db, run, &waiting)? {
                return Ok(Settled::News);
            }
            let update = "UPDATE runs SET status = ?, ended = ?, owner = NULL, report = ? WHERE n = ?";
            db.prepare_cached(update)?.execute(params![status.name(), (!waits).then(now), report, run])?;
            db.prepare_cached("DELETE FROM mail WHERE run = ?")?.execute([run])?;
            if report.is_none() {
                remove(db, run)?;
            }
            Ok(Settled::Yes)
        };
        // A run that waits can be claimed at once, so there must be no doubt that it has been given up.
        let settled =
            if waits { self.journal.write(false, settle) } else { self.journal.write_together(settle).await }?;
        match settled {
            Settled::Yes => self.released.store(true, Ordering::Release),
            Settled::News => self.signals.raise(false),
        }
        Ok(settled)
    }
}
