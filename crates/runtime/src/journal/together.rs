//! Beginning and ending many runs in one commit, which costs hardly more than one of them.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};

use promptscript_core::Fault;
use rusqlite::Connection;

use super::Journal;
use crate::lock;

/// A change that waits for company.
pub(super) trait Change: Send + Sync {
    fn make(&self, db: &Connection) -> rusqlite::Result<()>;

    /// Says that what it made has been committed.
    fn confirm(&self);
}

struct Slot<F, T> {
    change: F,
    made: Mutex<Option<T>>,
    committed: AtomicBool,
}

impl<F, T> Slot<F, T> {
    fn take(&self) -> Option<T> {
        self.committed.load(Ordering::Acquire).then(|| lock(&self.made).take()).flatten()
    }
}

impl<F: Fn(&Connection) -> rusqlite::Result<T> + Send + Sync, T: Send> Change for Slot<F, T> {
    fn make(&self, db: &Connection) -> rusqlite::Result<()> {
        (self.change)(db).map(|made| *lock(&self.made) = Some(made))
    }

    fn confirm(&self) {
        self.committed.store(true, Ordering::Release);
    }
}

impl Journal {
    /// As [`Self::write`] with no sync, after other runs have had a turn to add their changes.
    ///
    /// If the future is dropped, the change may or may not be made.
    pub(super) async fn write_together<T: Send + 'static>(
        &self,
        change: impl Fn(&Connection) -> rusqlite::Result<T> + Send + Sync + 'static,
    ) -> Result<T, Fault> {
        if lock(&self.live).runs.len() <= 1 {
            return self.write(false, change);
        }
        let slot = Arc::new(Slot { change, made: Mutex::new(None), committed: AtomicBool::new(false) });
        lock(&self.changes).push(Arc::<Slot<_, _>>::downgrade(&slot));
        tokio::task::yield_now().await;
        if let Some(made) = slot.take() {
            return Ok(made);
        }
        let database = &mut *lock(&self.database);
        if !slot.committed.load(Ordering::Acquire) {
            let all: Vec<_> = std::mem::take(&mut *lock(&self.changes)).iter().filter_map(Weak::upgrade).collect();
            if self.write_locked(database, false, |db| all.iter().try_for_each(|change| change.make(db))).is_ok() {
                all.iter().for_each(|change| change.confirm());
            }
        }
        // After a failure each tries alone, so that one run's trouble is not the others'.
        slot.take().map_or_else(|| self.write_locked(database, false, &slot.change), Ok)
    }
}
