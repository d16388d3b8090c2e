//! Questions to people, and their answers.

use std::collections::HashSet;

use promptscript_core::Fault;
use rusqlite::{Connection, OptionalExtension, params};

use super::{Entry, Journal, Log, runs};
use crate::database::parse_column;
use crate::to_json;
use crate::wait::{Answer, Wait};

fn find(db: &Connection, id: &str) -> rusqlite::Result<Option<(Wait, Option<Answer>, i64)>> {
    let mut query = db.prepare_cached("SELECT question, answer, run FROM waits WHERE id = ?")?;
    query.query_row([id], |row| Ok((parse_column(row, 0)?, parse_column(row, 1)?, row.get(2)?))).optional()
}

fn unanswered(db: &Connection, run: i64) -> rusqlite::Result<Vec<Wait>> {
    let mut query = db.prepare_cached("SELECT question FROM waits WHERE run = ? AND answer IS NULL ORDER BY rowid")?;
    query.query_map([run], |row| parse_column(row, 0))?.collect()
}

/// Withdraws a run's questions other than `held`, unless one of those has been answered meanwhile.
pub(super) fn keep_only(db: &Connection, run: i64, held: &[Wait]) -> rusqlite::Result<bool> {
    let held: HashSet<_> = held.iter().map(|wait| &wait.id).collect();
    let (kept, stale): (Vec<_>, Vec<_>) = unanswered(db, run)?.into_iter().partition(|wait| held.contains(&wait.id));
    if kept.len() < held.len() {
        return Ok(false);
    }
    stale.iter().try_for_each(|wait| db.execute("DELETE FROM waits WHERE id = ?", [wait.id.as_str()]).map(drop))?;
    Ok(true)
}

impl Journal {
    /// A run's open questions, oldest first.
    pub fn questions(&self, run: i64) -> Result<Vec<Wait>, Fault> {
        self.read(|db| unanswered(db, run))
    }

    /// Stores the answer that `decide` makes of a question. Of two answers at once, one is refused.
    pub fn answer(
        &self,
        id: &str,
        decide: impl FnOnce(&Wait) -> Result<Answer, Fault>,
    ) -> Result<(Wait, Entry), Fault> {
        let (wait, entry) = self.write(true, |db| {
            let (wait, answer, run) = match find(db, id)? {
                None => return Ok(Err(Wait::unknown(id))),
                Some((_, Some(earlier), _)) => return Ok(Err(Wait::already(id, &earlier))),
                Some((wait, None, run)) => match decide(&wait) {
                    Ok(answer) => (wait, answer, run),
                    Err(fault) => return Ok(Err(fault)),
                },
            };
            db.execute("UPDATE waits SET answer = ? WHERE id = ?", [&to_json(&answer), id])?;
            runs::post(db, run)?;
            let entry = runs::select(db, "WHERE n = ?", [run])?.pop().ok_or(rusqlite::Error::QueryReturnedNoRows)?;
            Ok(Ok((wait, entry)))
        })??;
        self.signals(entry.n).inspect(|signals| signals.raise(false));
        Ok((wait, entry))
    }
}

/// One run's questions and their answers.
pub(crate) trait Questions {
    /// Puts a question, unless it was put before. Gives it as it was first put.
    fn put(&self, wait: Wait, site: &str) -> Result<Wait, Fault>;

    fn answer_to(&self, id: &str) -> Result<Option<Answer>, Fault>;

    /// An approval that covers every call at a site.
    fn standing_approval(&self, site: &str) -> Result<Option<Answer>, Fault>;

    /// Closes a question with an answer of the runtime's own, unless a person was first.
    fn close(&self, id: &str, answer: &Answer) -> Result<(), Fault>;
}

impl Questions for Log {
    fn put(&self, wait: Wait, site: &str) -> Result<Wait, Fault> {
        self.journal.write(false, |db| {
            let mut insert = db.prepare_cached("INSERT OR IGNORE INTO waits VALUES (?, ?, ?, ?, NULL)")?;
            insert.execute(params![wait.id.as_str(), self.run, site, to_json(&wait)])?;
            Ok(find(db, &wait.id)?.map_or(wait, |(first, _, _)| first))
        })
    }

    fn answer_to(&self, id: &str) -> Result<Option<Answer>, Fault> {
        self.journal.read(|db| Ok(find(db, id)?.and_then(|(_, answer, _)| answer)))
    }

    fn standing_approval(&self, site: &str) -> Result<Option<Answer>, Fault> {
        let query = "SELECT answer FROM waits WHERE run = ? AND site = ? AND answer ->> 'all'";
        self.journal.read(|db| {
            db.prepare_cached(query)?.query_row(params![self.run, site], |row| parse_column(row, 0)).optional()
        })
    }

    fn close(&self, id: &str, answer: &Answer) -> Result<(), Fault> {
        let close = "UPDATE waits SET answer = ? WHERE id = ? AND answer IS NULL";
        self.journal.write(false, |db| db.execute(close, [&to_json(answer), id]).map(drop))
    }
}
