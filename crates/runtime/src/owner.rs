//! Which processes are alive, and ending the children of those that are not.
//!
//! A process that runs workflows holds a lock on a file of its own for as long as it lives. It lists
//! its children there, and marks their environment, so that whoever comes after a crash can end them.

use std::fs;
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use promptscript_core::EcoString;
use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use crate::system::kill_orphan;
use crate::{Project, lock, now, random_name};

/// The variable that marks a child, and through it every descendant.
pub(crate) const MARK: &str = "PROMPTSCRIPT_OWNER";
/// How far apart our clock and the system's record of a start may be, in seconds.
const SLACK: u64 = 2;
const PATIENCE: Duration = Duration::from_secs(5);

/// This process's claim to be alive.
pub(crate) struct Owner {
    pub token: EcoString,
    path: PathBuf,
    /// The locked file, and how many children are alive.
    file: Mutex<(fs::File, usize)>,
}

impl Owner {
    pub fn new(project: &Project) -> io::Result<Self> {
        let (folder, token) = (project.state("owners")?, random_name(12));
        // It gets its name only once it is locked, or it could be taken for a dead process's.
        let (draft, path) = (folder.join(format!(".{token}")), folder.join(token.as_str()));
        let file = fs::File::create_new(&draft)?;
        file.lock()?;
        fs::rename(draft, &path)?;
        sweep(project);
        Ok(Self { token, path, file: Mutex::new((file, 0)) })
    }

    /// Says that a child is about to start, before it has an id.
    pub fn expect_child(&self) {
        let (file, alive) = &mut *lock(&self.file);
        *alive += 1;
        let _ = file.write_all(b"\n");
    }

    pub fn child_started(&self, pid: u32) {
        let _ = lock(&self.file).0.write_all(format!("{pid} {}\n", now() / 1000).as_bytes());
    }

    pub fn child_ended(&self) {
        let (file, alive) = &mut *lock(&self.file);
        *alive -= 1;
        if *alive == 0 {
            let _ = file.set_len(0).and_then(|()| file.rewind());
        }
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

fn folder(project: &Project) -> PathBuf {
    project.root().join(crate::project::STATE_FOLDER).join("owners")
}

/// The file of an owner that has died, if it is still there.
fn of_the_dead(path: &Path) -> Option<fs::File> {
    fs::File::open(path).ok().filter(|file| file.try_lock_shared().is_ok())
}

pub(crate) fn is_alive(project: &Project, token: &str) -> bool {
    fs::File::open(folder(project).join(token)).is_ok_and(|file| file.try_lock_shared().is_err())
}

/// Ends whatever dead owners left running.
pub(crate) fn sweep(project: &Project) {
    for entry in fs::read_dir(folder(project)).into_iter().flatten().flatten() {
        let token = entry.file_name().to_string_lossy().into_owned();
        let Some(mut file) = of_the_dead(&entry.path()).filter(|_| !token.starts_with('.')) else { continue };
        let mut listed = String::new();
        if file.read_to_string(&mut listed).is_ok_and(|length| length > 0) {
            end_orphans(&token, &listed);
        }
        let _ = fs::remove_file(entry.path());
    }
}

/// An id is never trusted alone, since it may be in use again: the mark or the start time must agree.
fn end_orphans(token: &str, listed: &str) {
    let entry =
        |line: &str| line.split_once(' ').and_then(|(pid, at)| pid.parse::<u32>().ok().zip(at.parse::<u64>().ok()));
    let listed: Vec<_> = listed.lines().filter_map(entry).collect();
    let mark = format!("{MARK}={token}");
    let began = Instant::now();
    loop {
        let mut system = System::new();
        let details = ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::Always);
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, details);
        let mut found = false;
        for (pid, process) in system.processes() {
            let is_listed =
                listed.iter().any(|&(id, at)| id == pid.as_u32() && at.abs_diff(process.start_time()) <= SLACK);
            let is_orphan = is_listed || process.environ().iter().any(|variable| *variable == *mark);
            if is_orphan && process.status() != ProcessStatus::Zombie {
                found |= kill_orphan(process, |leader| listed.iter().any(|&(id, _)| id == leader));
            }
        }
        if !found || began.elapsed() > PATIENCE {
            return;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
}
