//! A run's folder on the shelf, and its end.
//!
//! All that a run stores is in its home, which its reruns share, except for the files that it makes. No other run
//! uses anything there, so a home can be cleared without asking who else might.

use std::time::Duration;

use promptscript_core::{EcoString, Fault, eco_format};

use super::{Cluster, Shelf};
use crate::engine::run::name_in;
use crate::{Runtime, ago};

/// A home is filled before its run starts, so one that is newer than this stays, whatever the `retention`.
const SETTLING_IN: Duration = Duration::from_secs(86_400);

/// Notes that a run uses a home.
pub(super) async fn move_in(shelf: &dyn Shelf, home: &str, run: &str) -> Result<(), Fault> {
    shelf.add(&format!("{home}/runs/{run}"), Vec::new()).await.map(drop)
}

/// Clears a home unless it has changed since `cutoff`, or the cluster still has one of its runs.
async fn clear(cluster: &dyn Cluster, home: &str, cutoff: i64) -> Result<bool, Fault> {
    let (shelf, runs) = (cluster.shelf(), format!("{home}/runs/"));
    for (name, _) in shelf.list(&runs).await? {
        if cluster.has(name.trim_start_matches(&runs)).await? {
            return Ok(false);
        }
    }
    let all = shelf.list(home).await?;
    if all.is_empty() || all.iter().any(|(_, stored)| *stored >= cutoff) {
        return Ok(false);
    }
    shelf.remove(all.into_iter().map(|(name, _)| name).collect()).await.map(|()| true)
}

impl Runtime {
    /// The folder of the homes. Each queue of each namespace has its own, since it knows no other's runs.
    fn street(&self) -> Result<String, Fault> {
        let engine = self.engine()?;
        Ok(format!("runs/{}-{}", engine.queue, name_in("namespace", &engine.namespace, 6)))
    }

    /// The home of a run and its reruns, given the first of them and its start.
    pub(super) fn home_of(&self, first: &str, started: i64) -> Result<EcoString, Fault> {
        Ok(eco_format!("{}/{started}-{first}", self.street()?))
    }

    /// Clears the store of the runs that are past the project's `retention`, and that the cluster has forgotten.
    /// Gives how many there were.
    pub async fn prune_store(&self) -> Result<usize, Fault> {
        let (cluster, street, retention) = (&*self.cluster()?.cluster, self.street()?, self.project.retention);
        let mut cleared = 0;
        for name in cluster.shelf().folders(&street).await? {
            let started = name.split_once('-').and_then(|(started, _)| started.parse::<i64>().ok());
            if started.is_some_and(|started| started < ago(retention)) {
                let cutoff = ago(retention.max(SETTLING_IN));
                cleared += usize::from(clear(cluster, &format!("{street}/{name}"), cutoff).await?);
            }
        }
        Ok(cleared)
    }
}
