//! The folder or bucket that every machine can reach.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Key};
use object_store::buffered::BufWriter;
use object_store::local::LocalFileSystem;
use object_store::path::Path as Name;
use object_store::prefix::PrefixStore;
use object_store::{Error, ObjectStore, ObjectStoreExt, PutMode, RetryConfig};
use promptscript_core::{Fault, excerpt};
use promptscript_net::root_cause;
use promptscript_runtime::remote::{Pending, Shelf};
use tokio::io::AsyncWriteExt;

use crate::background::spawn;

/// A request is tried this often again, for this long at most. A worker tries whole errands again too.
const RETRIES: usize = 4;
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone)]
pub struct Store(Arc<Inner>);

struct Inner {
    /// As the project file has it.
    place: String,
    root: PathBuf,
    opened: OnceLock<Arc<dyn ObjectStore>>,
}

type Failure = Box<dyn std::error::Error + Send + Sync>;

impl Store {
    pub fn new(place: &str, root: &Path) -> Self {
        Self(Arc::new(Inner { place: place.into(), root: root.into(), opened: OnceLock::new() }))
    }

    fn fault(&self, why: impl std::fmt::Display) -> Fault {
        Fault::new("engine", format!("cannot use the store {}: {}", self.0.place, excerpt(&why.to_string(), 300)))
            .hint("check `store` under [engine] in promptscript.toml and, for a bucket, the AWS_ variables")
    }

    fn open(&self) -> Result<Arc<dyn ObjectStore>, Fault> {
        if let Some(opened) = self.0.opened.get() {
            return Ok(opened.clone());
        }
        let opened = match self.0.place.split_once("://") {
            Some(("s3", path)) => self.bucket(path)?,
            Some(_) => return Err(self.fault("it is neither s3://BUCKET/PREFIX nor the path of a folder")),
            None => self.folder()?,
        };
        Ok(self.0.opened.get_or_init(|| opened).clone())
    }

    /// The folder is never made: one that is missing is most likely a share that is not mounted.
    fn folder(&self) -> Result<Arc<dyn ObjectStore>, Fault> {
        let folder = self.0.root.join(&self.0.place);
        if !folder.is_dir() {
            return Err(self.fault("there is no such folder").hint("make it, or mount it, on every machine"));
        }
        let store = LocalFileSystem::new_with_prefix(folder).map_err(|error| self.fault(error))?;
        Ok(Arc::new(store.with_fsync(true).with_automatic_cleanup(true)))
    }

    fn bucket(&self, path: &str) -> Result<Arc<dyn ObjectStore>, Fault> {
        let (bucket, prefix) = path.split_once('/').unwrap_or((path, ""));
        let builder = AmazonS3Builder::from_env().with_bucket_name(bucket);
        let has = |keys: &[Key]| keys.iter().all(|key| builder.get_config_value(key).is_some());
        // Given nothing, the client would ask a cloud's metadata address, which must be a choice.
        let ways: [&[Key]; 5] = [
            &[Key::AccessKeyId],
            &[Key::WebIdentityTokenFile, Key::RoleArn],
            &[Key::ContainerCredentialsRelativeUri],
            &[Key::ContainerCredentialsFullUri, Key::ContainerAuthorizationTokenFile],
            &[Key::MetadataEndpoint],
        ];
        if !ways.into_iter().any(has) {
            return Err(self.fault("there are no credentials").hint(
                "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY or, for an instance's role, AWS_METADATA_ENDPOINT",
            ));
        }
        let endpoint = builder.get_config_value(&Key::S3Endpoint).or_else(|| builder.get_config_value(&Key::Endpoint));
        let retry = RetryConfig { max_retries: RETRIES, retry_timeout: PATIENCE, ..RetryConfig::default() };
        let builder = builder.with_allow_http(endpoint.is_some_and(|url| url.starts_with("http://"))).with_retry(retry);
        Ok(Arc::new(PrefixStore::new(builder.build().map_err(|error| self.fault(error))?, prefix)))
    }

    fn with<T: Send + 'static, F: Future<Output = Result<T, Failure>> + Send>(
        &self,
        name: &str,
        work: impl FnOnce(Arc<dyn ObjectStore>, Name) -> F + Send + 'static,
    ) -> Pending<T> {
        let (this, name) = (self.clone(), Name::from(name));
        spawn(async move { work(this.open()?, name).await.map_err(|error| this.fault(root_cause(&*error))) })
    }
}

impl Shelf for Store {
    fn get(&self, name: &str) -> Pending<Option<Vec<u8>>> {
        self.with(name, |store, name| async move {
            match store.get(&name).await {
                Err(Error::NotFound { .. }) => Ok(None),
                found => Ok(Some(found?.bytes().await?.into())),
            }
        })
    }

    fn add(&self, name: &str, bytes: Vec<u8>) -> Pending<bool> {
        self.with(name, |store, name| async move {
            match store.put_opts(&name, bytes.into(), PutMode::Create.into()).await {
                Err(Error::AlreadyExists { .. }) => Ok(false),
                put => Ok(put.map(|_| true)?),
            }
        })
    }

    fn upload(&self, name: &str, from: std::fs::File) -> Pending<()> {
        self.with(name, |store, name| async move {
            if store.head(&name).await.is_err() {
                let mut to = BufWriter::new(store, name);
                tokio::io::copy(&mut tokio::fs::File::from_std(from), &mut to).await?;
                to.shutdown().await?;
            }
            Ok(())
        })
    }

    fn download(&self, name: &str, to: PathBuf) -> Pending<()> {
        self.with(name, |store, name| async move {
            let (mut from, mut to) = (store.get(&name).await?.into_stream(), tokio::fs::File::create(to).await?);
            while let Some(bytes) = from.try_next().await? {
                to.write_all(&bytes).await?;
            }
            Ok(to.flush().await?)
        })
    }

    fn folders(&self, folder: &str) -> Pending<Vec<String>> {
        self.with(folder, |store, folder| async move {
            let found = store.list_with_delimiter(Some(&folder)).await?.common_prefixes;
            Ok(found.iter().filter_map(Name::filename).map(String::from).collect())
        })
    }

    fn list(&self, folder: &str) -> Pending<Vec<(String, i64)>> {
        self.with(folder, |store, folder| async move {
            let found = store.list(Some(&folder));
            Ok(found
                .map_ok(|one| (String::from(one.location), one.last_modified.timestamp_millis()))
                .try_collect()
                .await?)
        })
    }

    fn remove(&self, names: Vec<String>) -> Pending<()> {
        self.with("", |store, _| async move {
            let mut removals = store.delete_stream(stream::iter(names).map(|name| Ok(Name::from(name))).boxed());
            while let Some(removal) = removals.next().await {
                if !matches!(removal, Err(Error::NotFound { .. })) {
                    removal?;
                }
            }
            Ok(())
        })
    }
}
