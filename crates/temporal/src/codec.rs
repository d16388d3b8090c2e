//! Keeping what is large or secret out of histories: it goes to the store, and its hash in its place.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::future::{BoxFuture, try_join_all};
use promptscript_core::Fault;
use promptscript_runtime::Secrets;
use promptscript_runtime::remote::Shelf;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use temporalio_common::data_converters::{PayloadCodec, PayloadConversionError, SerializationContextData};
use temporalio_common::protos::temporal::api::common::v1::{Payload, Payloads};

use crate::store::Store;

/// The most bytes that a payload keeps. With two a call, the largest budget stays within a history's 50 MB.
const LARGEST: usize = 2048;
const JSON: &[u8] = b"json/plain";
const STORED: &[u8] = b"promptscript/stored";
/// How long a worker waits for a store that is away, and how often it looks.
const OUTAGE: Duration = Duration::from_secs(8);
const TRY_AGAIN: Duration = Duration::from_millis(500);
/// How much of what was stored or fetched is remembered, and for how long it is trusted to be in the store.
const RECENT_BYTES: usize = 128 << 20;
const RECENT_TIME: Duration = Duration::from_secs(600);

#[derive(Clone)]
pub struct Codec {
    pub store: Store,
    secrets: Arc<Secrets>,
    recent: Arc<Mutex<Recent>>,
}

/// Payloads that are known to be in the store. A replay passes each of a run's payloads through the codec
/// again, one at a time, so without these one that timed out would be no quicker the next time.
#[derive(Default)]
struct Recent {
    payloads: HashMap<String, Vec<u8>>,
    bytes: usize,
    since: Option<Instant>,
}

fn payload(encoding: &[u8], data: Vec<u8>) -> Payload {
    Payload { metadata: [("encoding".into(), encoding.into())].into(), data, ..Payload::default() }
}

fn is(payload: &Payload, encoding: &[u8]) -> bool {
    payload.metadata.get("encoding").is_some_and(|own| own == encoding)
}

fn hash_of(data: &[u8]) -> String {
    blake3::hash(data).to_hex()[..32].into()
}

/// A run's payload is kept in its home, and so is cleared away with it.
fn name_of(data: &[u8]) -> String {
    #[derive(Deserialize)]
    struct Owned {
        home: String,
    }

    let home = serde_json::from_slice(data).map_or(String::new(), |Owned { home }| home + "/");
    format!("{home}values/{}", hash_of(data))
}

fn damaged(what: impl std::fmt::Display) -> Fault {
    Fault::new("damaged-journal", format!("a run's history cannot be read: {what}"))
        .hint("every machine needs the same release, and the same `store` under [engine]")
}

impl Codec {
    pub fn new(store: Store, secrets: Secrets) -> Self {
        Self { store, secrets: Arc::new(secrets), recent: Arc::default() }
    }

    fn recent(&self) -> MutexGuard<'_, Recent> {
        let mut recent = self.recent.lock().unwrap_or_else(PoisonError::into_inner);
        if recent.bytes > RECENT_BYTES || recent.since.is_some_and(|since| since.elapsed() > RECENT_TIME) {
            *recent = Recent::default();
        }
        recent
    }

    fn remember(&self, name: String, data: Vec<u8>) {
        let mut recent = self.recent();
        recent.bytes += data.len();
        recent.since.get_or_insert_with(Instant::now);
        recent.payloads.insert(name, data);
    }

    async fn shrink(&self, whole: Payload) -> Result<Payload, Fault> {
        let may_stay = whole.data.len() <= LARGEST && !self.secrets.shows(&String::from_utf8_lossy(&whole.data));
        if may_stay || !is(&whole, JSON) {
            return Ok(whole);
        }
        let name = name_of(&whole.data);
        let is_stored = self.recent().payloads.contains_key(&name);
        if !is_stored {
            self.store.add(&name, whole.data.clone()).await?;
            self.remember(name.clone(), whole.data);
        }
        Ok(payload(STORED, name.into()))
    }

    /// As [`Self::shrink`], through a short outage. A worker's payload may be the only word of a write.
    async fn insist(&self, whole: Payload) -> Result<Payload, Fault> {
        let began = Instant::now();
        loop {
            match self.shrink(whole.clone()).await {
                Err(_) if began.elapsed() < OUTAGE => tokio::time::sleep(TRY_AGAIN).await,
                shrunk => return shrunk,
            }
        }
    }

    async fn restore(&self, kept: Payload) -> Result<Payload, Fault> {
        if !is(&kept, STORED) {
            return Ok(kept);
        }
        let name = String::from_utf8_lossy(&kept.data).into_owned();
        let known = self.recent().payloads.get(&name).cloned();
        if let Some(data) = known {
            return Ok(payload(JSON, data));
        }
        let data = self.store.get(&name).await?.filter(|data| name.ends_with(&hash_of(data)));
        let data = data.ok_or_else(|| damaged(format_args!("{name} is missing from the store, or altered")))?;
        self.remember(name, data.clone());
        Ok(payload(JSON, data))
    }

    /// A value as a history holds it.
    pub async fn pack(&self, value: &impl Serialize) -> Result<Payload, Fault> {
        self.shrink(payload(JSON, serde_json::to_vec(value).map_err(damaged)?)).await
    }

    /// A value as the only argument of a workflow or a signal.
    pub async fn argument(&self, value: &impl Serialize) -> Result<Option<Payloads>, Fault> {
        Ok(Some(Payloads { payloads: vec![self.pack(value).await?] }))
    }

    pub async fn unpack<T: DeserializeOwned>(&self, kept: Payload) -> Result<T, Fault> {
        serde_json::from_slice(&self.restore(kept).await?.data).map_err(damaged)
    }

    /// The value that [`Self::argument`] was given.
    pub async fn only<T: DeserializeOwned>(&self, arguments: Option<Payloads>) -> Result<T, Fault> {
        self.unpack(arguments.and_then(|mut all| all.payloads.pop()).unwrap_or_default()).await
    }
}

type Converted = BoxFuture<'static, Result<Vec<Payload>, PayloadConversionError>>;

fn unconverted(fault: Fault) -> PayloadConversionError {
    tracing::warn!(error = %fault, "a payload did not reach the store or come from it");
    PayloadConversionError::EncodingError(Box::new(fault))
}

impl PayloadCodec for Codec {
    fn encode(&self, _: &SerializationContextData, payloads: Vec<Payload>) -> Converted {
        let this = self.clone();
        async move { try_join_all(payloads.into_iter().map(|one| this.insist(one))).await.map_err(unconverted) }.boxed()
    }

    fn decode(&self, _: &SerializationContextData, payloads: Vec<Payload>) -> Converted {
        let this = self.clone();
        async move { try_join_all(payloads.into_iter().map(|one| this.restore(one))).await.map_err(unconverted) }
            .boxed()
    }
}
