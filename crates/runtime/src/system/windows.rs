//! Processes and files on Windows.

use std::os::windows::fs::MetadataExt;
use std::path::Path;
use std::{fs, io};

use cap_std::fs::Dir;
use process_wrap::tokio::{ChildWrapper, CommandWrap, CreationFlags, JobObject, KillOnDrop};
use tokio::process::Command;

use super::Streams;

/// The variables that any program needs.
pub const BASICS: &[&str] = &[
    "PATH",
    "PATHEXT",
    "SystemRoot",
    "SystemDrive",
    "ComSpec",
    "ProgramFiles",
    "USERPROFILE",
    "USERNAME",
    "APPDATA",
    "LOCALAPPDATA",
    "TEMP",
    "TMP",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
];
/// Keeps Ctrl-C from reaching a child, whose write the runtime may want to see finished.
const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;

/// A child and all that it starts, as a job, which the system ends if this process dies.
pub struct Group(Box<dyn ChildWrapper>);

impl Group {
    pub fn spawn(command: Command) -> io::Result<Self> {
        let mut command = CommandWrap::from(command);
        command.wrap(CreationFlags(CREATE_NEW_PROCESS_GROUP)).wrap(KillOnDrop).wrap(JobObject).spawn().map(Self)
    }

    /// The child itself.
    pub fn leader(&mut self) -> &mut dyn ChildWrapper {
        self.0.inner_mut()
    }

    /// The child's streams, the first time.
    pub fn streams(&mut self) -> Option<Streams> {
        Some((self.0.stdin().take()?, self.0.stdout().take()?, self.0.stderr().take()?))
    }

    /// A job cannot be asked, so it is ended at once.
    pub fn ask_to_stop(&mut self) {
        self.kill();
    }

    pub fn kill(&mut self) {
        let _ = self.0.start_kill();
    }
}

/// Kills a dead owner's descendant that was not yet in a job. Says whether it did.
pub fn kill_orphan(orphan: &sysinfo::Process, _is_listed: impl Fn(u32) -> bool) -> bool {
    orphan.pid().as_u32() != std::process::id() && orphan.kill()
}

/// Opens a file to read.
pub fn open(path: &Path) -> io::Result<fs::File> {
    fs::File::open(path)
}

/// As [`open`], inside a folder.
pub fn open_at(folder: &Dir, path: &Path) -> io::Result<cap_std::fs::File> {
    folder.open(path)
}

/// A folder cannot be opened as a file here, so its names are left to the file system's own journal.
pub fn sync_names(_folder: &Dir, _inside: &Path) -> io::Result<()> {
    Ok(())
}

/// Makes a folder, which is as private as the one that it is in.
pub fn create_private(folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)
}

/// What changes when a file is replaced by one of the same size and time of writing.
pub fn identity(file: &fs::Metadata) -> (u64, i64, i64) {
    (file.creation_time(), 0, 0)
}

/// When a file was last written or made, in milliseconds since 1970. An older file moved into its place is missed.
pub fn changed_at(file: &fs::Metadata) -> i64 {
    let latest = file.modified().ok().max(file.created().ok());
    latest.and_then(|time| jiff::Timestamp::try_from(time).ok()).map_or(0, |time| time.as_millisecond())
}

/// Whether the system may read a name as that of another file: `a.pscript.`, `a.pscript::$DATA` or `PROMPT~1.TOM`.
pub fn is_alias(name: &str) -> bool {
    let is_short =
        name.len() <= 12 && name.split('~').skip(1).any(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    name.ends_with(['.', ' ']) || name.contains(':') || is_short
}
