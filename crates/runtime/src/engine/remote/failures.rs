//! Telling a server of the scheduled runs that have failed. It starts none of them, and one may be over before
//! the server has seen it open.

use std::collections::HashMap;
use std::time::Duration;

use futures::TryStreamExt;
use promptscript_core::{EcoString, Failure, StoreOp};

use super::Listed;
use super::timetable::unless_unreadable;
use crate::queue::TIME;
use crate::{End, RunStatus, Runtime, Served, ago, now};

/// In the shared memory: when the last failure that a server heard of ended.
const SCOPE: &str = "failures";
const HEARD: &str = "heard";
const LOOK_AGAIN: Duration = Duration::from_secs(5);
/// How late a run may show in a cluster's list.
const LAG: Duration = Duration::from_secs(30);

/// How far a server has got: all the runs that ended up to a time, and some later ones with their ends.
#[derive(Default)]
struct Heard {
    until: Option<i64>,
    later: HashMap<EcoString, i64>,
}

impl Runtime {
    /// Passes on the end of each scheduled run that fails, or has since a server last heard, until it is dropped.
    pub(crate) async fn relay_failures(&self, hear: impl Fn(&Served, &End) + Sync) {
        let (mut heard, mut was_well) = (Heard::default(), true);
        loop {
            let looked = self.hear_failures(&mut heard, &hear).await;
            if let (Err(error), true) = (&looked, std::mem::replace(&mut was_well, looked.is_ok())) {
                tracing::warn!(%error, "cannot hear which runs have failed");
            }
            tokio::time::sleep(LOOK_AGAIN).await;
        }
    }

    async fn hear_failures(&self, heard: &mut Heard, hear: &(impl Fn(&Served, &End) + Sync)) -> Result<(), Failure> {
        let (remote, memory, settled) = (self.cluster()?, self.store()?, ago(LAG));
        let note = |at: i64| memory.apply(SCOPE, HEARD, &StoreOp::Set(at.into()), &format!("failed {at}")).map(|_| at);
        let until = match heard.until {
            Some(until) => until,
            None => match memory.apply(SCOPE, HEARD, &StoreOp::Read, "")?.0.as_f64() {
                Some(until) => until as i64,
                None => note(now())?,
            },
        };
        let is_new = |listed: &Listed| std::future::ready(Ok(listed.ended > Some(until)));
        let is_unheard = |Listed { standing, .. }: &Listed| {
            let has_failed = matches!(standing.status, RunStatus::Failed | RunStatus::Reported);
            std::future::ready(has_failed && !heard.later.contains_key(&standing.run))
        };
        let failed: Vec<_> =
            remote.cluster.list(true).try_take_while(is_new).try_filter(is_unheard).try_collect().await?;
        for Listed { standing, ended, .. } in failed.into_iter().rev() {
            let (chronicle, ended) =
                (remote.find(&standing.run).await.or_else(unless_unreadable)?, ended.unwrap_or(until));
            let trigger = chronicle.as_ref().and_then(|chronicle| chronicle.order.header.inputs.event.clone());
            if let Some(end) = chronicle.and_then(|chronicle| chronicle.end())
                && trigger.as_ref().is_some_and(|trigger| trigger.event == TIME)
            {
                let (run, workflow, session) = (standing.run.clone(), standing.workflow, standing.session);
                hear(&Served { run, workflow, session, trigger }, &end);
                note(ended)?;
            }
            heard.later.insert(standing.run, ended);
        }
        heard.until = Some(until.max(settled));
        heard.later.retain(|_, ended| *ended > settled);
        Ok(())
    }
}
