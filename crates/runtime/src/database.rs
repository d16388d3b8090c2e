//! Opening and reading the runtime's SQLite files.

use std::time::{Duration, Instant};

use promptscript_core::Fault;
use rusqlite::{Connection, ErrorCode, Row, TransactionBehavior};
use serde::de::DeserializeOwned;

use crate::Project;
use crate::project::STATE_FOLDER;

/// How long to wait for another process to finish writing.
const PATIENCE: Duration = Duration::from_secs(30);

/// One of the runtime's stored formats.
pub(crate) struct Format {
    pub file: &'static str,
    pub version: i32,
    pub schema: &'static str,
}

impl Format {
    pub fn exists(&self, project: &Project) -> bool {
        project.root().join(STATE_FOLDER).join(self.file).exists()
    }

    /// Opens the project's file, and makes it if it is missing.
    pub fn open(&self, project: &Project) -> Result<Connection, Fault> {
        let folder = project.state("").map_err(unwritable)?;
        let mut connection = Connection::open(folder.join(self.file)).map_err(|error| self.fault(error))?;
        let began = Instant::now();
        let version = loop {
            match self.prepare(&mut connection) {
                // Turning on the log does not wait its turn as other statements do.
                Err(error)
                    if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) && began.elapsed() < PATIENCE =>
                {
                    std::thread::sleep(Duration::from_millis(2));
                }
                other => break other.map_err(|error| self.fault(error))?,
            }
        };
        if version != self.version {
            let message =
                format!("{STATE_FOLDER}/{} has format {version}, and this release reads {}", self.file, self.version);
            return Err(Fault::new("storage-version", message).hint("upgrade promptscript"));
        }
        Ok(connection)
    }

    /// A database that lasts as long as the process.
    pub fn in_memory(&self) -> Result<Connection, Fault> {
        Connection::open_in_memory()
            .and_then(|db| db.execute_batch(self.schema).map(|()| db))
            .map_err(|e| self.fault(e))
    }

    fn prepare(&self, connection: &mut Connection) -> rusqlite::Result<i32> {
        connection.busy_timeout(PATIENCE)?;
        let version = |db: &Connection| db.pragma_query_value(None, "user_version", |row| row.get::<_, i32>(0));
        if version(connection)? == 0 {
            // This is synced, because SQLite throws away the log of a file that a power cut left empty.
            connection.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA journal_mode = WAL")?;
            let creation = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            if version(&creation)? == 0 {
                creation.execute_batch(self.schema)?;
                creation.pragma_update(None, "user_version", self.version)?;
            }
            creation.commit()?;
        }
        // Without `fullfsync`, macOS leaves a synced write in the drive's cache.
        connection.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA fullfsync = ON")?;
        // Otherwise the log stays as large as the largest transaction ever was.
        connection.pragma_update(None, "journal_size_limit", 16 << 20)?;
        version(connection)
    }

    /// An error of SQLite's, with the way out.
    pub fn fault(&self, error: rusqlite::Error) -> Fault {
        let file = format!("{STATE_FOLDER}/{}", self.file);
        match error.sqlite_error_code() {
            None if matches!(error, rusqlite::Error::QueryReturnedNoRows) => {
                Fault::new("storage", format!("{file} no longer holds that run"))
            }
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) | None => {
                Fault::new("damaged-journal", format!("{file} is damaged: {error}"))
                    .hint("restore it from a backup, or move it away to start an empty one")
            }
            Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => {
                Fault::new("storage", format!("cannot write {file}: {error}"))
                    .hint("check that the disk has free space")
            }
            Some(_) => Fault::new("storage", format!("cannot use {file}: {error}")),
        }
    }
}

/// The error for a state folder that cannot be written.
pub(crate) fn unwritable(error: std::io::Error) -> Fault {
    Fault::new("storage", format!("cannot write to {STATE_FOLDER} in the project folder: {error}"))
        .hint("check that the disk has free space, or name a folder that you can write to with --project")
}

/// Reads a column that holds JSON.
pub(crate) fn parse_column<T: DeserializeOwned>(row: &Row, index: usize) -> rusqlite::Result<T> {
    serde_json::from_str(row.get_ref(index)?.as_str_or_null()?.unwrap_or("null"))
        .map_err(|error| rusqlite::Error::FromSqlConversionFailure(index, rusqlite::types::Type::Text, error.into()))
}
