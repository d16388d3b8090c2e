//! What is kept between runs: a project's values and logs, and each session's memory.

use std::sync::Mutex;

use promptscript_core::{Failure, Fault, Object, StoreOp, Value, stored};
use rusqlite::{Connection, TransactionBehavior, params};
use serde::{Deserialize, Serialize};

use crate::database::Format;
use crate::{Project, lock};

const FORMAT: Format = Format {
    file: "memory.db",
    version: 1,
    schema: "CREATE TABLE entries (n INTEGER PRIMARY KEY, scope TEXT NOT NULL, name TEXT NOT NULL,
                                   listed INTEGER NOT NULL, value TEXT NOT NULL);
             CREATE INDEX entries_by_name ON entries (scope, name);
             CREATE TABLE applied (key TEXT PRIMARY KEY) WITHOUT ROWID;",
};

#[derive(Serialize, Deserialize)]
struct Entry(#[serde(with = "stored")] Value);

/// Where values are kept, by scope and name.
pub(crate) trait Memory: Send + Sync {
    /// Carries out an operation. A change is made once for each `key`, however often it is asked for.
    fn apply(&self, scope: &str, name: &str, op: &StoreOp, key: &str) -> Result<Found, Failure>;

    /// Everything in a scope, by name.
    fn all(&self, scope: &str) -> Result<Object, Failure>;
}

/// The memory of one machine.
pub(crate) struct Store(Mutex<Connection>);

/// What a read found, and how many entries the list has in all.
pub(crate) type Found = (Value, i64);

impl Store {
    pub fn open(project: &Project) -> Result<Self, Fault> {
        let connection = FORMAT.open(project)?;
        connection.execute_batch("PRAGMA synchronous = FULL").map_err(|error| FORMAT.fault(error))?;
        Ok(Self(Mutex::new(connection)))
    }

    /// One that lasts as long as the process.
    pub fn in_memory() -> Result<Self, Fault> {
        FORMAT.in_memory().map(|connection| Self(Mutex::new(connection)))
    }
}

impl Memory for Store {
    fn apply(&self, scope: &str, name: &str, op: &StoreOp, key: &str) -> Result<Found, Failure> {
        let db = &mut *lock(&self.0);
        let done = match op {
            StoreOp::Read => read(db, scope, name, None),
            StoreOp::Last(count) => read(db, scope, name, Some(*count)),
            _ => change(db, scope, name, op, key).map(|()| (Value::Null, 0)),
        };
        done.map_err(|error| FORMAT.fault(error).into())
    }

    fn all(&self, scope: &str) -> Result<Object, Failure> {
        let db = &*lock(&self.0);
        let all = || {
            let mut query = db.prepare_cached("SELECT DISTINCT name FROM entries WHERE scope = ? ORDER BY name")?;
            let names = query.query_map([scope], |row| row.get::<_, String>(0))?;
            names
                .map(|name| name.and_then(|name| Ok((name.clone(), read(db, scope, &name, None)?.0))))
                .collect::<rusqlite::Result<_>>()
        };
        all().map_err(|error| FORMAT.fault(error).into())
    }
}

/// The newest entries first, each with its number and whether it is an item of a list.
fn entries(db: &Connection, scope: &str, name: &str, most: Option<u64>) -> rusqlite::Result<Vec<(i64, bool, Value)>> {
    let most = most.and_then(|most| i64::try_from(most).ok()).unwrap_or(-1);
    let mut query =
        db.prepare_cached("SELECT n, listed, value FROM entries WHERE scope = ? AND name = ? ORDER BY n DESC LIMIT ?")?;
    let rows = query.query_map(params![scope, name, most], |row| {
        let Entry(value) = crate::database::parse_column(row, 2)?;
        Ok((row.get(0)?, row.get(1)?, value))
    })?;
    rows.collect()
}

fn read(db: &Connection, scope: &str, name: &str, most: Option<u64>) -> rusqlite::Result<Found> {
    // Another process may write between the two statements.
    let _snapshot = db.is_autocommit().then(|| db.unchecked_transaction()).transpose()?;
    let count = "SELECT count(*) FROM entries WHERE scope = ? AND name = ?";
    let count = db.prepare_cached(count)?.query_row([scope, name], |row| row.get(0))?;
    let value = match entries(db, scope, name, most)?.as_slice() {
        [] if most.is_none() => Value::Null,
        [(_, false, value)] if count == 1 => value.clone(),
        items => Value::List(items.iter().rev().map(|(_, _, value)| value.clone()).collect()),
    };
    Ok((value, count))
}

fn change(db: &mut Connection, scope: &str, name: &str, op: &StoreOp, key: &str) -> rusqlite::Result<()> {
    let db = db.transaction_with_behavior(TransactionBehavior::Immediate)?;
    if db.execute("INSERT OR IGNORE INTO applied VALUES (?)", [key])? == 0 {
        return Ok(());
    }
    let insert = |value: &Value, listed: bool| {
        let mut insert = db.prepare_cached("INSERT INTO entries (scope, name, listed, value) VALUES (?, ?, ?, ?)")?;
        insert.execute(params![scope, name, listed, crate::to_json(&Entry(value.clone()))]).map(drop)
    };
    if let StoreOp::Set(_) = op {
        db.execute("DELETE FROM entries WHERE scope = ? AND name = ?", [scope, name])?;
    }
    if let StoreOp::Append(_) = op {
        // An empty list is kept as one entry, which is always the first.
        let first = "SELECT min(n) FROM entries WHERE scope = ? AND name = ?";
        db.execute(&format!("DELETE FROM entries WHERE n = ({first}) AND NOT listed AND value = '[]'"), [scope, name])?;
    }
    match op {
        StoreOp::Set(Value::List(items)) if items.is_empty() => insert(&items.clone().into(), false)?,
        StoreOp::Set(Value::List(items)) | StoreOp::Append(Value::List(items)) => {
            items.iter().try_for_each(|item| insert(item, true))?;
        }
        StoreOp::Set(Value::Null) | StoreOp::Read | StoreOp::Last(_) => {}
        StoreOp::Set(value) => insert(value, false)?,
        StoreOp::Append(value) => insert(value, true)?,
        StoreOp::Remove(unwanted) => {
            for (n, _, _) in entries(&db, scope, name, None)?.iter().filter(|(_, _, value)| value == unwanted) {
                db.execute("DELETE FROM entries WHERE n = ?", [n])?;
            }
        }
    }
    db.commit()
}
