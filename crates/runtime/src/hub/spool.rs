//! The events of served runs, kept on disk so that each viewer reads at its own pace.
//!
//! They only inform: the journal alone decides what a run does, so nothing here is synced.

use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use promptscript_core::{EcoString, Fault};
use rusqlite::{Connection, OptionalExtension, params};

use super::live::Live;
use crate::database::Format;
use crate::report::RunEvent;
use crate::tasks::TaskState;
use crate::{Project, lock, now};

const FORMAT: Format = Format { file: "events.db", version: 1, schema: include_str!("schema.sql") };
/// How many events may wait to be stored. Beyond that, runs go at the pace of the disk.
const BACKLOG: usize = 4096;
/// How much is read at a time, in events and in bytes.
const PAGE: (usize, usize) = (512, 256 << 10);
/// An event that comes so soon after a commit waits a little, so that those of a busy server share one.
const BUSY: Duration = Duration::from_micros(500);
const LINGER: Duration = Duration::from_millis(2);
/// How long streamed text and heartbeats are kept, in milliseconds.
const FLEETING: i64 = 3_600_000;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Other = 0,
    Start = 1,
    /// It may name a file.
    Shown = 2,
    End = 3,
    /// It says nothing that a later event does not.
    Fleeting = 4,
}

impl Kind {
    pub fn of(event: &RunEvent) -> Self {
        match event {
            RunEvent::Start { .. } => Self::Start,
            RunEvent::Output(_) | RunEvent::Feedback { attachment: Some(_), .. } => Self::Shown,
            RunEvent::End(_) => Self::End,
            RunEvent::Delta { .. } | RunEvent::Download { .. } => Self::Fleeting,
            RunEvent::Task(task) if task.state == TaskState::Heartbeat => Self::Fleeting,
            _ => Self::Other,
        }
    }
}

/// An event as a viewer gets it.
#[derive(Clone, Debug)]
pub struct Stored {
    /// It rises within a run. An event that is not final has none if another process has the run.
    pub id: Option<u64>,
    pub json: String,
}

/// A session that requests have started runs in.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Chat {
    pub session: String,
    /// The start of its first prompt, or else its first workflow.
    pub title: String,
    pub updated: jiff::Timestamp,
}

struct Entry {
    live: Arc<Live>,
    kind: Kind,
    json: String,
}

pub(super) struct Spool {
    queue: SyncSender<Entry>,
    /// For all but the storing of events.
    connection: Mutex<Connection>,
}

impl Spool {
    pub fn open(project: &Project) -> Result<Self, Fault> {
        let (writer, connection) = (FORMAT.open(project)?, Mutex::new(FORMAT.open(project)?));
        let (queue, entries) = sync_channel(BACKLOG);
        let thread = std::thread::Builder::new().name("events".into()).spawn(move || store(writer, &entries));
        thread.map_err(|error| Fault::new("system", format!("cannot start a thread: {error}")))?;
        Ok(Self { queue, connection })
    }

    pub fn push(&self, live: &Arc<Live>, kind: Kind, json: String) {
        live.state.send_if_modified(|state| {
            state.unstored += 1;
            false
        });
        let _ = self.queue.send(Entry { live: live.clone(), kind, json });
    }

    fn with<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T, Fault> {
        work(&lock(&self.connection)).map_err(|error| FORMAT.fault(error))
    }

    /// The next few events of a run.
    pub fn page(&self, run: &str, after: u64) -> Result<Vec<Stored>, Fault> {
        self.with(|db| {
            let mut query = db.prepare_cached("SELECT id, json FROM events WHERE run = ? AND id > ? ORDER BY id")?;
            let mut rows = query.query(params![run, i64::try_from(after).unwrap_or(i64::MAX)])?;
            let (mut page, mut size) = (Vec::new(), 0);
            while page.len() < PAGE.0
                && size < PAGE.1
                && let Some(row) = rows.next()?
            {
                let json: String = row.get(1)?;
                size += json.len();
                page.push(Stored { id: Some(row.get::<_, i64>(0)? as u64), json });
            }
            Ok(page)
        })
    }

    /// The id of a run's last event, and whether that is its end.
    pub fn last(&self, run: &str) -> Result<Option<(u64, bool)>, Fault> {
        let last = "SELECT id, kind FROM events WHERE run = ? ORDER BY id DESC LIMIT 1";
        let read = |row: &rusqlite::Row| Ok((row.get::<_, i64>(0)? as u64, row.get::<_, u8>(1)? == Kind::End as u8));
        self.with(|db| db.prepare_cached(last)?.query_row([run], read).optional())
    }

    /// Whether a run has shown something that holds this JSON.
    pub fn has_shown(&self, run: &str, json: &str) -> Result<bool, Fault> {
        let shown = "SELECT 1 FROM events WHERE run = ? AND kind = ? AND instr(json, ?)";
        self.with(|db| db.prepare_cached(shown)?.exists(params![run, Kind::Shown as u8, json]))
    }

    /// Notes that a session has been used. Its first title stays.
    pub fn touch_chat(&self, session: &str, title: &str) -> Result<(), Fault> {
        let touch = "INSERT INTO chats VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET updated = ?3";
        self.with(|db| db.prepare_cached(touch)?.execute(params![session, title, now()]).map(drop))
    }

    pub fn chats(&self, only: Option<&str>, most: u32) -> Result<Vec<Chat>, Fault> {
        let read = |row: &rusqlite::Row| {
            let updated = jiff::Timestamp::from_millisecond(row.get(2)?).unwrap_or_default();
            Ok(Chat { session: row.get(0)?, title: row.get(1)?, updated })
        };
        let query = "SELECT * FROM chats WHERE ?1 IS NULL OR session = ?1 ORDER BY updated DESC LIMIT ?2";
        self.with(|db| db.prepare_cached(query)?.query_map(params![only, most], read)?.collect())
    }

    pub fn keep_plan(&self, run: &str, json: &str) -> Result<(), Fault> {
        self.with(|db| db.prepare_cached("INSERT OR IGNORE INTO plans VALUES (?, ?)")?.execute([run, json]).map(drop))
    }

    pub fn plan_of(&self, run: &str) -> Result<Option<String>, Fault> {
        let plan = "SELECT json FROM plans WHERE run = ?";
        self.with(|db| db.prepare_cached(plan)?.query_row([run], |row| row.get(0)).optional())
    }

    pub fn keep_upload(&self, folder: &str, run: &str) -> Result<(), Fault> {
        self.with(|db| {
            db.prepare_cached("INSERT OR IGNORE INTO uploads VALUES (?, ?)")?.execute([folder, run]).map(drop)
        })
    }

    /// The run that a folder of uploads was given to.
    pub fn run_of_upload(&self, folder: &str) -> Result<Option<String>, Fault> {
        let owner = "SELECT run FROM uploads WHERE folder = ?";
        self.with(|db| db.prepare_cached(owner)?.query_row([folder], |row| row.get(0)).optional())
    }

    /// Removes what is fleeting, and all of each run that began before `cutoff` and is gone.
    pub fn prune(&self, cutoff: i64, is_gone: impl Fn(&str) -> bool) -> Result<(), Fault> {
        self.with(|db| db.execute("DELETE FROM events WHERE kind = 4 AND at < ?", [now() - FLEETING]))?;
        self.with(|db| db.execute("DELETE FROM chats WHERE updated < ?", [cutoff]))?;
        let old: Vec<EcoString> = self.with(|db| {
            let mut old = db.prepare("SELECT DISTINCT run FROM events WHERE kind = 1 AND at < ?")?;
            old.query_map([cutoff], |row| Ok(row.get_ref(0)?.as_str()?.into()))?.collect()
        })?;
        for run in old.iter().filter(|run| is_gone(run)) {
            for delete in ["DELETE FROM plans WHERE run = ?", "DELETE FROM events WHERE run = ?"] {
                self.with(|db| db.prepare_cached(delete)?.execute([run.as_str()]))?;
            }
        }
        Ok(())
    }

    pub fn forget_upload(&self, folder: &str) -> Result<(), Fault> {
        self.with(|db| db.execute("DELETE FROM uploads WHERE folder = ?", [folder]).map(drop))
    }
}

/// Commits whatever has queued up as one, until the spool is dropped.
fn store(mut db: Connection, entries: &Receiver<Entry>) {
    let mut last: Option<Instant> = None;
    while let Ok(first) = entries.recv() {
        if last.is_some_and(|last| last.elapsed() < BUSY) {
            std::thread::sleep(LINGER);
        }
        let batch: Vec<_> = std::iter::once(first).chain(entries.try_iter().take(BACKLOG)).collect();
        if let Err(error) = insert(&mut db, &batch) {
            tracing::error!(error = %FORMAT.fault(error), events = batch.len(), "viewers will miss events");
        }
        batch.iter().for_each(|entry| entry.live.state.send_modify(|state| state.unstored -= 1));
        last = Some(Instant::now());
    }
}

fn insert(db: &mut Connection, batch: &[Entry]) -> rusqlite::Result<()> {
    let (transaction, at) = (db.transaction()?, now());
    let mut insert = transaction.prepare_cached("INSERT INTO events (run, kind, at, json) VALUES (?, ?, ?, ?)")?;
    for Entry { live, kind, json } in batch {
        insert.execute(params![live.served.run.as_str(), *kind as u8, at, json])?;
    }
    drop(insert);
    transaction.commit()
}
