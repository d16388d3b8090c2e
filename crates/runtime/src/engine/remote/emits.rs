//! Bringing what runs `emit` on any worker to the one server whose watches hear it.

use std::sync::Arc;
use std::time::Duration;

use promptscript_core::{EcoString, Failure, Object, StoreOp, Trigger, Value, stored};
use serde::{Deserialize, Serialize};

use crate::{Runtime, queue, to_json};

/// In the shared memory: the log of what was emitted, and how much of it the server has heard.
const SCOPE: &str = "emits";
const LOG: &str = "log";
const HEARD: &str = "heard";
/// How often the server looks for more.
const LOOK_AGAIN: Duration = Duration::from_secs(1);

#[derive(Serialize, Deserialize)]
struct Emitted {
    key: EcoString,
    cause: Option<Trigger>,
    name: EcoString,
    #[serde(with = "stored::object")]
    data: Object,
}

impl Runtime {
    /// Adds an event to the shared log, once for each `key`, if the project has ever been served.
    pub(in crate::engine) fn share_emit(
        &self,
        key: EcoString,
        cause: Option<Trigger>,
        name: EcoString,
        data: Object,
    ) -> Result<(), Failure> {
        let memory = self.store()?;
        if memory.apply(SCOPE, HEARD, &StoreOp::Read, "")?.0.is_null() {
            return Ok(());
        }
        let entry = Value::from(to_json(&Emitted { key: key.clone(), cause, name, data }));
        memory.apply(SCOPE, LOG, &StoreOp::Append(vec![entry].into()), &key).map(drop)
    }

    /// Queues what has been emitted since the last look. The server's queue drops what it has seen.
    fn hear_emits(&self) -> Result<(), Failure> {
        let memory = self.store()?;
        let before = memory.apply(SCOPE, HEARD, &StoreOp::Read, "")?.0.as_f64().map(|heard| heard as i64);
        let (mut wanted, heard) = (0, before.unwrap_or(0));
        // The log may grow between counting it and reading its end.
        let (entries, count) = loop {
            match memory.apply(SCOPE, LOG, &StoreOp::Last(wanted), "")? {
                (_, count) if count - heard > wanted as i64 => wanted = (count - heard) as u64,
                found => break found,
            }
        };
        let Value::List(entries) = entries else { return Ok(()) };
        for entry in entries.iter().filter_map(Value::as_str) {
            let Emitted { key, cause, name, data } = serde_json::from_str(entry).map_err(|error| error.to_string())?;
            queue::emit(&self.project, &key, cause.as_ref(), &name, &data)?;
        }
        if before != Some(count) {
            memory.apply(SCOPE, HEARD, &StoreOp::Set(count.into()), &format!("heard {count}"))?;
        }
        Ok(())
    }

    /// Passes what the cluster's runs emit to this project's watches, until it is dropped.
    pub async fn relay_emits(self: Arc<Self>) {
        let mut was_well = true;
        loop {
            let this = self.clone();
            let heard = tokio::task::spawn_blocking(move || this.hear_emits()).await.unwrap_or(Ok(()));
            if let (Err(error), true) = (&heard, std::mem::replace(&mut was_well, heard.is_ok())) {
                tracing::warn!(%error, "cannot hear what runs emit");
            }
            tokio::time::sleep(LOOK_AGAIN).await;
        }
    }
}
