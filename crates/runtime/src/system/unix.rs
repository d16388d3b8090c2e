//! Processes and files on Linux and macOS.

use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::{fs, io};

use cap_std::fs::{Dir, OpenOptions, OpenOptionsExt as _};
use nix::libc::O_NONBLOCK;
use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::{Pid, getpgid, getpgrp};
use tokio::process::{Child, Command};

use super::Streams;

/// The variables that any program needs.
pub const BASICS: &[&str] =
    &["PATH", "HOME", "USER", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TMPDIR", "SSL_CERT_FILE", "SSL_CERT_DIR"];

/// A child and all that it starts, as a process group.
pub struct Group {
    leader: Child,
    id: Pid,
}

impl Group {
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        let leader = command.process_group(0).spawn()?;
        let id = leader.id().ok_or_else(|| io::Error::other("it has no process id"))?;
        Ok(Self { leader, id: Pid::from_raw(id as i32) })
    }

    /// The child itself.
    pub fn leader(&mut self) -> &mut Child {
        &mut self.leader
    }

    /// The child's streams, the first time.
    pub fn streams(&mut self) -> Option<Streams> {
        Some((self.leader.stdin.take()?, self.leader.stdout.take()?, self.leader.stderr.take()?))
    }

    pub fn ask_to_stop(&mut self) {
        let _ = killpg(self.id, Signal::SIGTERM);
    }

    pub fn kill(&mut self) {
        let _ = killpg(self.id, Signal::SIGKILL);
    }
}

/// Kills a dead owner's descendant, with its group if it or a listed child leads that. Says whether it did.
pub fn kill_orphan(orphan: &sysinfo::Process, is_listed: impl Fn(u32) -> bool) -> bool {
    let pid = Pid::from_raw(orphan.pid().as_u32() as i32);
    let Some(group) = getpgid(Some(pid)).ok().filter(|group| *group != getpgrp()) else { return false };
    // A child caught before it had a group of its own still shares the dead owner's.
    let leads = group == pid || is_listed(group.as_raw() as u32);
    if leads { killpg(group, Signal::SIGKILL) } else { kill(pid, Signal::SIGKILL) }.is_ok()
}

/// Opens a file to read. A pipe would otherwise wait for a writer.
pub fn open(path: &Path) -> io::Result<fs::File> {
    fs::File::options().read(true).custom_flags(O_NONBLOCK).open(path)
}

/// As [`open`], inside a folder.
pub fn open_at(folder: &Dir, path: &Path) -> io::Result<cap_std::fs::File> {
    folder.open_with(path, OpenOptions::new().read(true).custom_flags(O_NONBLOCK))
}

/// Makes the names in a folder last through a power cut.
pub fn sync_names(folder: &Dir, inside: &Path) -> io::Result<()> {
    folder.open(inside)?.sync_all()
}

/// Makes a folder that only its owner can enter.
pub fn create_private(folder: &Path) -> io::Result<()> {
    fs::DirBuilder::new().mode(0o700).recursive(true).create(folder)
}

/// What changes when a file is replaced by one of the same size and time of writing.
pub fn identity(file: &fs::Metadata) -> (u64, i64, i64) {
    (file.ino(), file.ctime(), file.ctime_nsec())
}

/// When a file last changed, in milliseconds since 1970. It also moves when an older file is put in its place.
pub fn changed_at(file: &fs::Metadata) -> i64 {
    file.ctime() * 1000 + file.ctime_nsec() / 1_000_000
}

/// Whether the system may read a name as that of another file.
pub fn is_alias(_name: &str) -> bool {
    false
}
