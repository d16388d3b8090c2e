//! Getting a model from its source to a prepared file, and from there into memory.

mod checkpoint;
mod hub;
mod pack;
mod source;

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

pub use checkpoint::{Checkpoint, Tensor, list_safetensors};
pub use pack::{Mapped, Pack, PackWriter, checksum};
use promptscript_core::{Fault, Session};
use source::Source;
pub use source::{is_gguf, read_json};
use tokio::sync::{OnceCell, oneshot};

use crate::error::{Error, Kind, Result};

/// How often a process looks whether another has finished preparing the same model.
const LOCK_POLL: Duration = Duration::from_millis(50);

/// Where models are kept, and where they come from.
#[derive(Clone, Debug)]
pub struct Store {
    /// A Hugging Face cache, which other programs may share.
    pub downloads: PathBuf,
    /// The folder of the quantised copies.
    pub prepared: PathBuf,
    /// The hub's address. With none it is `HF_ENDPOINT`, or Hugging Face itself.
    pub endpoint: Option<String>,
    /// Whether downloading is forbidden.
    pub offline: bool,
}

impl Store {
    /// The store that `HF_HOME`, `HF_HUB_CACHE` and `HF_HUB_OFFLINE` describe.
    pub fn from_env() -> Self {
        let offline = std::env::var("HF_HUB_OFFLINE").unwrap_or_default().to_lowercase();
        Self {
            downloads: hf_hub::resolve_cache_dir(),
            prepared: hf_hub::hf_home().join("promptscript"),
            endpoint: None,
            offline: matches!(offline.as_str(), "1" | "true" | "yes" | "on"),
        }
    }
}

/// A model that runs from a prepared file.
pub trait Prepared: Sized + Send + Sync + 'static {
    const KIND: Kind;

    /// Changes whenever [`Prepared::convert`] would write something else.
    fn version() -> u64;

    /// Refuses a folder by its `config.json` alone.
    fn check(folder: &Path) -> Result<()>;

    fn convert(path: &Path, pack: &mut PackWriter) -> Result<()>;

    fn load(pack: &Pack) -> Result<Self>;
}

/// A model that is fetched, prepared and loaded when it is first needed.
pub struct Slot<T> {
    /// As the user wrote it, less any revision.
    pub name: String,
    store: Store,
    source: Source,
    path: PathBuf,
    loaded: OnceCell<Arc<T>>,
}

impl<T: Prepared> Slot<T> {
    pub fn new(store: &Store, setting: &str, project: &Path) -> Result<Self, Fault> {
        let source = Source::parse(setting, project).map_err(|error| error.fault(&T::KIND, setting))?;
        let name = match &source {
            Source::Hub(_) => setting.split_once('@').map_or(setting, |(name, _)| name),
            Source::Path(_) => setting,
        };
        let path = store.prepared.join(format!("{}.{}", source.file_name(), T::KIND.noun));
        Ok(Self { name: name.into(), store: store.clone(), source, path, loaded: OnceCell::new() })
    }

    pub fn fault(&self, error: Error) -> Fault {
        error.fault(&T::KIND, &self.name)
    }

    fn stamp(&self) -> String {
        format!("{:x} {}", T::version(), self.source.stamp())
    }

    /// The prepared file if there is one, unchecked but for its index.
    pub fn peek(&self) -> Option<Pack> {
        Pack::open(&self.path, &self.stamp())
    }

    /// Makes sure that there is a prepared file, and loads nothing if there is.
    pub async fn prepare(&self, session: &dyn Session) -> Result<(), Fault> {
        if !self.loaded.initialized() && self.peek().is_none() {
            self.get(session).await?;
        }
        Ok(())
    }

    /// The model in memory. A prepared file that is missing, stale or damaged is made again.
    pub async fn get(&self, session: &dyn Session) -> Result<&Arc<T>, Fault> {
        let load = || async {
            if let Some(model) = self.load().await? {
                return Ok(model);
            }
            let lock = Arc::new(self.lock().await?);
            if let Some(model) = self.load().await? {
                return Ok(model);
            }
            self.build(&lock, session).await?;
            self.load().await?.ok_or_else(|| Error::damaged(&self.path, "it changed as soon as it was written"))
        };
        self.loaded.get_or_try_init(load).await.map_err(|error| self.fault(error))
    }

    async fn load(&self) -> Result<Option<Arc<T>>> {
        let Some(pack) = self.peek() else { return Ok(None) };
        aside(move |_| pack.is_intact().then(|| T::load(&pack).map(Arc::new)).transpose()).await
    }

    /// Waits until no other process is preparing this model. A process that dies lets go.
    async fn lock(&self) -> Result<File> {
        let path = self.path.with_added_extension("lock");
        let file = std::fs::create_dir_all(&self.store.prepared).and_then(|()| File::create(&path));
        let file = file.map_err(Error::write(&self.store.prepared))?;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(file),
                Err(TryLockError::WouldBlock) => tokio::time::sleep(LOCK_POLL).await,
                Err(TryLockError::Error(cause)) => return Err(Error::Write { path, cause }),
            }
        }
    }

    async fn build(&self, lock: &Arc<File>, session: &dyn Session) -> Result<()> {
        let repository = match &self.source {
            Source::Path(path) => return self.convert(path.clone(), lock).await,
            Source::Hub(repository) => repository,
        };
        let from_cache = || async {
            let snapshot = self.store.snapshot(repository);
            let checked = snapshot.clone();
            aside(move |_| hub::discard_damaged(&checked)).await?;
            self.convert(snapshot, lock).await
        };
        match from_cache().await {
            Err(Error::Lacks(_) | Error::Damaged { .. } | Error::Read { .. }) => {
                self.store.download(repository, T::check, session).await?;
                from_cache().await
            }
            outcome => outcome,
        }
    }

    async fn convert(&self, source: PathBuf, lock: &Arc<File>) -> Result<()> {
        let (path, stamp, lock) = (self.path.clone(), self.stamp(), lock.clone());
        aside(move |cancelled| {
            // The thread outlives a dropped future for a moment, and must hold the lock while it writes.
            let _lock = lock;
            let mut pack = PackWriter::create(&path, cancelled)?;
            T::convert(&source, &mut pack)?;
            pack.finish(&path, &stamp)
        })
        .await
    }
}

/// Runs slow work away from the async runtime. The work can ask whether its future was dropped.
pub async fn aside<T: Send + 'static>(
    work: impl FnOnce(&(dyn Fn() -> bool + Sync)) -> Result<T> + Send + 'static,
) -> Result<T> {
    let (sender, receiver) = oneshot::channel();
    let thread = std::thread::Builder::new().spawn(move || {
        let outcome = work(&|| sender.is_closed());
        let _ = sender.send(outcome);
    });
    thread.map_err(|_| Error::Stopped)?;
    receiver.await.map_err(|_| Error::Stopped)?
}
