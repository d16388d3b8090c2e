//! Downloading into the user's Hugging Face cache, and checking what is there.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use aws_lc_rs::digest;
use futures::TryStreamExt;
use hf_hub::progress::{DownloadEvent, ProgressEvent, ProgressHandler};
use hf_hub::repository::RepoTreeEntry;
use hf_hub::{HFClient, HFError, HFRepository, RepoTypeModel};
use promptscript_core::Session;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::Store;
use super::source::{self, Repository};
use crate::error::{Error, Result};

/// How long the hub may stay silent.
const PATIENCE: Duration = Duration::from_secs(60);

impl Store {
    fn hub_folder(&self, repository: &Repository) -> PathBuf {
        self.downloads.join(format!("models--{}--{}", repository.owner, repository.name))
    }

    /// Where a repository's files are or would be, if its revision is known here.
    pub(super) fn snapshot(&self, repository: &Repository) -> PathBuf {
        let folder = self.hub_folder(repository);
        let commit = std::fs::read_to_string(folder.join("refs").join(&repository.revision));
        let snapshot = folder.join("snapshots").join(commit.as_deref().unwrap_or(&repository.revision).trim());
        repository.file.as_ref().map_or(snapshot.clone(), |file| snapshot.join(file))
    }

    /// Fetches what is missing. `check` sees the configuration before any weights are fetched.
    pub(super) async fn download(
        &self,
        repository: &Repository,
        check: fn(&Path) -> Result<()>,
        session: &dyn Session,
    ) -> Result<()> {
        if self.offline {
            return Err(Error::Offline);
        }
        let failed = |error| self.explain(error);
        let remote = self.client().map_err(failed)?.model(&repository.owner, &repository.name);
        let mut files = wanted(&remote, repository).await.map_err(failed)?;
        let fetch = |name: &str| remote.download_file().filename(name).revision(&repository.revision);
        let has = |test: fn(&str) -> bool| files.iter().any(|(name, _)| test(name));
        match &repository.file {
            Some(file) if files.is_empty() => return Err(Error::Lacks(file.clone())),
            Some(_) => {}
            None if !has(source::is_weights) => return Err(Error::Lacks("weights in the safetensors format".into())),
            None if !has(|name| name == "config.json") => return Err(Error::Lacks("config.json".into())),
            None => {
                timeout(PATIENCE, fetch("config.json").send()).await.map_err(|_| stalled())?.map_err(failed)?;
                let snapshot = self.snapshot(repository);
                check(&snapshot)?;
                files.retain(|(name, _)| !snapshot.join(name).exists());
            }
        }

        let what = format!("{}/{}", repository.owner, repository.name);
        let (mut done, total) = (0, files.iter().map(|(_, size)| size).sum());
        for (name, size) in files {
            session.download(&what, done, total);
            let (sender, mut received) = watch::channel(0);
            let mut download = std::pin::pin!(fetch(&name).progress(Received(sender)).send());
            loop {
                tokio::select! {
                    result = &mut download => break result.map(drop).map_err(failed)?,
                    () = sleep(5 * PATIENCE) => return Err(stalled()),
                    Ok(()) = received.changed() => {
                        let bytes = *received.borrow_and_update();
                        if 0 < bytes && bytes < size {
                            session.download(&what, done + bytes, total);
                        }
                    }
                }
            }
            done += size;
        }
        if total > 0 {
            session.download(&what, total, total);
        }
        Ok(())
    }

    fn client(&self) -> Result<HFClient, HFError> {
        let http = reqwest::Client::builder().user_agent(concat!("promptscript/", env!("CARGO_PKG_VERSION")));
        let http = http.connect_timeout(PATIENCE / 4).read_timeout(PATIENCE).build()?;
        let builder = HFClient::builder().client(http).cache_dir(&self.downloads).retry_max_attempts(2);
        self.endpoint.iter().fold(builder, |builder, endpoint| builder.endpoint(endpoint)).build()
    }

    fn explain(&self, error: HFError) -> Error {
        match error {
            HFError::RepoNotFound { .. }
            | HFError::RevisionNotFound { .. }
            | HFError::EntryNotFound { .. }
            | HFError::AuthRequired { .. }
            | HFError::Forbidden { .. } => Error::Refused,
            HFError::Http { context } if matches!(context.status.as_u16(), 401 | 403 | 404) => Error::Refused,
            HFError::Io(cause) => Error::Write { path: self.downloads.clone(), cause },
            error => {
                let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
                Error::Download(causes.last().map(ToString::to_string).unwrap_or_default())
            }
        }
    }
}

fn stalled() -> Error {
    Error::Download("the hub stopped answering".into())
}

/// The names and sizes of the files to fetch. The largest come last, so they vouch for the rest.
async fn wanted(remote: &HFRepository<RepoTypeModel>, repository: &Repository) -> Result<Vec<(String, u64)>, HFError> {
    let nested = repository.file.as_ref().is_some_and(|file| file.contains('/'));
    let tree = remote.list_tree().revision(&repository.revision).recursive(nested).send()?;
    let needed = |path: &str| repository.file.as_ref().map_or_else(|| source::is_needed(path), |file| file == path);
    let mut files = Vec::new();
    for entry in tree.try_collect::<Vec<_>>().await? {
        if let RepoTreeEntry::File { path, size, .. } = entry
            && needed(&path)
        {
            files.push((path, size));
        }
    }
    files.sort_by_key(|(_, size)| *size);
    Ok(files)
}

/// Passes on how many bytes of a file have arrived.
struct Received(watch::Sender<u64>);

impl ProgressHandler for Received {
    fn on_progress(&self, event: &ProgressEvent) {
        let bytes = match event {
            ProgressEvent::Download(DownloadEvent::Progress { files }) => files.last().map(|file| file.bytes_completed),
            ProgressEvent::Download(DownloadEvent::AggregateProgress { bytes_completed, .. }) => Some(*bytes_completed),
            _ => None,
        };
        self.0.send_modify(|most| *most = bytes.unwrap_or(0).max(*most));
    }
}

/// Deletes the downloaded files that no longer have the hash that the cache names them by.
pub fn discard_damaged(snapshot: &Path) -> Result<()> {
    let mut outcome = Ok(());
    for file in source::files(snapshot) {
        let Ok(blob) = file.canonicalize() else { continue };
        if !has_its_hash(&blob).map_err(Error::read(&blob))? {
            std::fs::remove_file(&blob).and_then(|()| std::fs::remove_file(&file)).map_err(Error::write(&blob))?;
            outcome = Err(Error::damaged(&file, "its checksum is wrong"));
        }
    }
    outcome
}

/// Large files are named by their SHA-256, and small ones as Git names them.
fn has_its_hash(blob: &Path) -> std::io::Result<bool> {
    let name = blob.file_name().unwrap_or_default().to_string_lossy();
    let mut file = File::open(blob)?;
    let (algorithm, header) = match name.len() {
        _ if !name.chars().all(|c| c.is_ascii_hexdigit()) => return Ok(true),
        64 => (&digest::SHA256, String::new()),
        40 => (&digest::SHA1_FOR_LEGACY_USE_ONLY, format!("blob {}\0", file.metadata()?.len())),
        _ => return Ok(true),
    };
    let (mut hash, mut buffer) = (digest::Context::new(algorithm), vec![0; 1 << 20]);
    hash.update(header.as_bytes());
    while let count @ 1.. = file.read(&mut buffer)? {
        hash.update(&buffer[..count]);
    }
    Ok(hash.finish().as_ref().iter().map(|byte| format!("{byte:02x}")).collect::<String>() == name)
}
