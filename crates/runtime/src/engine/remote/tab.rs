//! What the workers of a run have taken from its budget.
//!
//! A tab is numbered entries on the shelf, each with every worker's total, and only one writer can have a number.
//! A worker writes its total before it spends, so of two that want the last of a budget, the later sees the earlier.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use promptscript_core::{EcoString, Fault};

use super::Cluster;
use super::client::Remote;
use crate::budget::{Spent, Tally};
use crate::{lock, random_name, to_json};

/// How many runs' tabs a worker keeps while it has none of their errands.
const KEPT: usize = 4096;
/// How long work waits for a store that is away, and how often it looks.
const OUTAGE: Duration = Duration::from_secs(120);
const TRY_AGAIN: Duration = Duration::from_secs(1);
/// How long an errand's report waits for its spending to be written.
const LAST_WORD: Duration = Duration::from_secs(3);

/// One worker's view of a tab, which all its errands of the run share.
pub(crate) struct Tab {
    pub spent: Arc<Mutex<Spent>>,
    cluster: Arc<dyn Cluster>,
    folder: String,
    /// What its total is under. That of a worker which is lost stays, since its requests were sent.
    name: EcoString,
    latest: tokio::sync::Mutex<Latest>,
}

/// The last entry that is known.
#[derive(Default)]
struct Latest {
    length: u64,
    totals: BTreeMap<EcoString, Tally>,
}

impl Remote {
    pub(super) fn tab(&self, home: &str, run: &str) -> Arc<Tab> {
        let mut tabs = lock(&self.tabs);
        if tabs.len() >= KEPT {
            tabs.retain(|_, tab| Arc::strong_count(tab) > 1);
        }
        let open = |folder: &String| {
            let ((spent, latest), cluster) = (Default::default(), self.cluster.clone());
            Arc::new(Tab { spent, cluster, folder: folder.clone(), name: random_name(10), latest })
        };
        tabs.entry(format!("{home}/budget/{run}")).or_insert_with_key(open).clone()
    }
}

impl Tab {
    /// Writes this worker's total, and gives that of all the others.
    pub async fn post(self: &Arc<Self>) -> Result<Tally, Fault> {
        let (this, began) = (self.clone(), Instant::now());
        // A task of its own, since one that makes a file blocks while it waits, and must not hold the lock then.
        let posting = tokio::spawn(async move {
            let latest = &mut *this.latest.lock().await;
            loop {
                match this.write(latest).await {
                    Err(_) if began.elapsed() < OUTAGE => tokio::time::sleep(TRY_AGAIN).await,
                    Err(fault) => return Err(fault),
                    Ok(()) => break,
                }
            }
            let others = latest.totals.iter().filter(|(name, _)| **name != this.name);
            Ok(others.fold(Tally::default(), |sum, (_, total)| sum + *total))
        });
        posting.await.unwrap_or_else(|_| Err(Fault::new("stopped", "the worker was stopped")))
    }

    /// Writes what an errand really took, ahead of its report, so that the run's next errand finds it.
    pub(super) async fn settle(self: &Arc<Self>) {
        if lock(&self.spent).tally() != Tally::default() {
            let _ = tokio::time::timeout(LAST_WORD, self.post()).await;
        }
    }

    async fn write(&self, latest: &mut Latest) -> Result<(), Fault> {
        let (shelf, entry) = (self.cluster.shelf(), |number: u64| format!("{}/{number}", self.folder));
        loop {
            let (own, mut totals) = (lock(&self.spent).tally(), latest.totals.clone());
            if totals.insert(self.name.clone(), own) == Some(own) {
                return Ok(());
            }
            if shelf.add(&entry(latest.length), to_json(&totals).into()).await? {
                *latest = Latest { length: latest.length + 1, totals };
                return Ok(());
            }
            // Only the last entry counts, so it is looked for in strides.
            let mut stride = 1;
            while stride > 0 {
                let name = entry(latest.length + stride - 1);
                let Some(json) = shelf.get(&name).await? else {
                    stride /= 2;
                    continue;
                };
                let damaged = |error| Fault::new("engine", format!("{name} in the store is damaged: {error}"));
                let totals = serde_json::from_slice(&json).map_err(damaged)?;
                *latest = Latest { length: latest.length + stride, totals };
                stride *= 2;
            }
        }
    }
}
