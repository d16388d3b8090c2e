//! Values, logs and memory that the machines of a cluster share.
//!
//! The changes to each name are numbered entries on the shelf, and only one writer can have a number.
//! So every machine sees the same changes in the same order, and applies them to a copy of its own.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use promptscript_core::{Failure, Fault, Object, StoreOp, Value};
use serde::{Deserialize, Serialize};

use super::wire::StoreOpForm;
use super::{Cluster, block};
use crate::store::{Found, Memory, Store};
use crate::{lock, to_json};

/// The scope that lists the names in each other scope.
const NAMES: &str = "names";
/// The most changes that are asked for at once by a copy that is far behind.
const STRIDE: u64 = 64;

#[derive(Serialize, Deserialize)]
struct Change {
    key: String,
    #[serde(with = "StoreOpForm")]
    op: StoreOp,
}

pub(crate) struct Replica {
    cluster: Arc<dyn Cluster>,
    copy: Store,
    /// How many changes the copy has had, by their folder on the shelf.
    applied: Mutex<HashMap<String, Arc<futures::lock::Mutex<u64>>>>,
}

impl Replica {
    pub fn new(cluster: Arc<dyn Cluster>) -> Result<Self, Fault> {
        Ok(Self { cluster, copy: Store::in_memory()?, applied: Mutex::default() })
    }

    /// Brings the copy of a name up to date, and then makes a change if there is one.
    async fn sync(&self, scope: &str, name: &str, change: Option<&Change>) -> Result<(), Failure> {
        let folder = format!("memory/{}", &blake3::hash(to_json(&[scope, name]).as_bytes()).to_hex()[..32]);
        let applied = lock(&self.applied).entry(folder.clone()).or_default().clone();
        let (applied, shelf) = (&mut *applied.lock().await, self.cluster.shelf());
        let (entry, mut stride) = (|number: u64| format!("{folder}/{number}"), 1);
        loop {
            let (wanted, before) = ((*applied..*applied + stride).map(|number| shelf.get(&entry(number))), *applied);
            for json in
                futures::future::try_join_all(wanted.collect::<Vec<_>>()).await?.into_iter().map_while(|json| json)
            {
                let damaged = |error| format!("{} in the store is damaged: {error}", entry(*applied));
                let Change { key, op } = serde_json::from_slice(&json).map_err(damaged)?;
                self.copy.apply(scope, name, &op, &key)?;
                *applied += 1;
            }
            if *applied == before + stride {
                stride = (stride * 2).min(STRIDE);
                continue;
            }
            let Some(change) = change else { return Ok(()) };
            if *applied == 0 && scope != NAMES {
                let listing = Change { key: folder.clone(), op: StoreOp::Append(vec![Value::from(name)].into()) };
                Box::pin(self.sync(NAMES, scope, Some(&listing))).await?;
            }
            if shelf.add(&entry(*applied), to_json(change).into()).await? {
                self.copy.apply(scope, name, &change.op, &change.key)?;
                *applied += 1;
                return Ok(());
            }
            stride = 2;
        }
    }
}

impl Memory for Replica {
    fn apply(&self, scope: &str, name: &str, op: &StoreOp, key: &str) -> Result<Found, Failure> {
        // A change that is on the shelf twice is applied once, like any other with a key that was seen.
        let changes = !matches!(op, StoreOp::Read | StoreOp::Last(_));
        block(self.sync(scope, name, changes.then(|| Change { key: key.into(), op: op.clone() }).as_ref()))?;
        self.copy.apply(scope, name, op, key)
    }

    fn all(&self, scope: &str) -> Result<Object, Failure> {
        if let (Value::List(names), _) = self.apply(NAMES, scope, &StoreOp::Read, "")? {
            let syncs = names.iter().filter_map(Value::as_str).map(|name| self.sync(scope, name, None));
            block(futures::future::try_join_all(syncs))?;
        }
        self.copy.all(scope)
    }
}
