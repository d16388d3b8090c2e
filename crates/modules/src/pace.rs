//! Keeping requests to one server apart, across all the processes of a machine.

use std::fs::{File, TryLockError};
use std::time::{Duration, SystemTime};

use url::Url;

/// How often a lock that another process holds is tried.
const POLL: Duration = Duration::from_millis(50);

/// The right to send one request: a lock on an empty file whose time is that of the last request.
pub struct Turn(File);

impl Turn {
    /// Waits until no other process has used the server for `interval`. `None` where no file can be shared.
    pub async fn take(server: &Url, interval: Duration) -> Option<Self> {
        let (host, port) = (server.host_str()?.replace(':', "-"), server.port_or_known_default()?);
        let path = std::env::temp_dir().join(format!("promptscript-{host}-{port}.pace"));
        let (file, is_first) = match File::create_new(&path) {
            Ok(file) => (file, true),
            // Anyone can write in that folder, so only a plain file is opened.
            Err(_) if path.symlink_metadata().ok()?.is_file() => (File::options().write(true).open(&path).ok()?, false),
            Err(_) => return None,
        };
        let mut has_waited = false;
        while let Err(refusal) = file.try_lock() {
            let TryLockError::WouldBlock = refusal else { return None };
            has_waited = true;
            tokio::time::sleep(POLL).await;
        }
        if has_waited || !is_first {
            let since = file.metadata().ok()?.modified().ok()?.elapsed().unwrap_or_default();
            tokio::time::sleep(interval.saturating_sub(since)).await;
        }
        Some(Self(file))
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        // If this fails, each process still keeps its own pace.
        let _ = self.0.set_modified(SystemTime::now());
    }
}
