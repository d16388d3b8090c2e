//! Child processes: no shell, a minimal environment, a process group each, and none left behind.

use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use promptscript_core::{Failure, excerpt, units};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::sync::watch;
use tokio::time::timeout;

use crate::owner::{MARK, Owner};
use crate::system::{BASICS, Group};

/// How long a child has between being asked to stop and being killed.
const GRACE: Duration = Duration::from_secs(1);
/// How much of the end of standard error is kept.
const TAIL: usize = 4096;

/// Each child of this process that is being stopped holds a receiver.
static STOPPING: LazyLock<watch::Sender<()>> = LazyLock::new(watch::Sender::default);

/// Waits until the children of runtimes that were dropped have gone, which takes a second or two at most.
///
/// Call it before the executor ends, since that kills them with no time to save their work.
pub async fn children_gone() {
    let _ = timeout(2 * GRACE, STOPPING.closed()).await;
}

/// Starts children, and knows when those that were told to stop have gone.
#[derive(Clone)]
pub(crate) struct Spawner {
    owner: Arc<Owner>,
    folder: PathBuf,
    /// Each child that is being stopped holds a receiver.
    stopping: watch::Sender<()>,
}

/// A running child. Dropping it ends its whole group.
pub(crate) struct Child {
    group: Option<Group>,
    pub pid: u32,
    /// How long it has to end by itself once it is dropped, before it is asked to.
    pub notice: Duration,
    spawner: Spawner,
}

/// What a child printed before it ended.
pub(crate) struct Exit {
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    stderr: Vec<u8>,
}

impl Spawner {
    pub fn new(owner: Arc<Owner>, folder: PathBuf) -> Self {
        Self { owner, folder, stopping: watch::Sender::new(()) }
    }

    /// Starts a program in the project folder with all three streams piped.
    pub fn spawn(&self, command: &[String], env: &[String]) -> Result<Child, Failure> {
        let (program, arguments) = command.split_first().ok_or("the command is empty")?;
        let path = if program.contains(std::path::is_separator) { self.folder.join(program) } else { program.into() };
        let names = BASICS.iter().copied().chain(env.iter().map(String::as_str));
        let mut command = tokio::process::Command::new(path);
        command.args(arguments).current_dir(&self.folder);
        command.env_clear().envs(names.filter_map(|name| Some((name, std::env::var_os(name)?))));
        command.env(MARK, self.owner.token.as_str());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        self.owner.expect_child();
        let mut group = Group::spawn(command).map_err(|error| {
            self.owner.child_ended();
            match error.kind() {
                std::io::ErrorKind::NotFound => format!("cannot start `{program}`: no such program is installed"),
                _ => format!("cannot start `{program}`: {error}"),
            }
        })?;
        let pid = group.leader().id().ok_or("the program has no process id")?;
        self.owner.child_started(pid);
        Ok(Child { group: Some(group), pid, notice: Duration::ZERO, spawner: self.clone() })
    }

    /// Waits until every child that was dropped has gone.
    pub async fn settle(&self) {
        self.stopping.closed().await;
    }
}

impl Child {
    pub fn group(&mut self) -> &mut Group {
        self.group.as_mut().expect("it is only taken when the child is dropped or spent")
    }

    /// Gives the child its input and reads what it prints, refusing more than `most` bytes.
    pub async fn converse(mut self, input: &[u8], most: usize) -> Result<Exit, Failure> {
        let group = self.group();
        let (mut stdin, stdout, stderr) = group.streams().ok_or("the program's streams are in use")?;
        let (mut printed, mut tail) = (Vec::new(), Vec::new());
        let status = {
            let feed = async move {
                // A program may well end without reading.
                let _ = stdin.write_all(input).await;
                drop(stdin);
                std::future::pending::<()>().await;
            };
            let read = async {
                let length = stdout.take(most as u64 + 1).read_to_end(&mut printed).await.unwrap_or(0);
                let limit = units::show_size(most as u64);
                if length > most {
                    Err(format!("it printed more than the limit `output_size`, {limit}"))
                } else {
                    Ok(())
                }
            };
            let drain = async {
                keep_tail(stderr, &mut tail).await;
                Ok(())
            };
            let reading = async { tokio::try_join!(read, drain) };
            tokio::pin!(reading);
            let (status, all_read) = tokio::select! {
                status = group.leader().wait() => (status, false),
                read = &mut reading => {
                    read?;
                    (group.leader().wait().await, true)
                }
                () = feed => unreachable!("feeding never ends"),
            };
            // A grandchild may hold the pipes open, even from outside the group.
            group.kill();
            if !all_read && let Ok(read) = timeout(GRACE, reading).await {
                read?;
            }
            status.map_err(|error| format!("cannot wait for the program: {error}"))?
        };
        self.group = None;
        self.spawner.owner.child_ended();
        Ok(Exit { status, stdout: printed, stderr: tail })
    }
}

/// Reads a stream to its end, keeping only the last of it.
pub(crate) async fn keep_tail(mut stream: impl AsyncRead + Unpin, tail: &mut Vec<u8>) {
    tail.reserve(2 * TAIL);
    while stream.read_buf(tail).await.is_ok_and(|length| length > 0) {
        tail.drain(..tail.len().saturating_sub(TAIL));
    }
}

impl Exit {
    /// How the child ended, with the last lines of its standard error.
    pub fn describe(&self) -> String {
        let ended = match self.status.code() {
            Some(code) => format!("it exited with status {code}"),
            None => format!("it was ended by {}", self.status),
        };
        let stderr = String::from_utf8_lossy(&self.stderr);
        let mut last: Vec<_> =
            stderr.lines().rev().filter(|line| !line.trim().is_empty()).take(3).map(str::trim).collect();
        last.reverse();
        if last.is_empty() { ended } else { format!("{ended}: {}", excerpt(&last.join(" / "), TAIL)) }
    }
}

/// Kills a group when it is dropped, which also happens if the async runtime shuts down first.
struct Doomed {
    group: Group,
    /// `None` once it is killed, since its id may then become another group's.
    owner: Option<Arc<Owner>>,
}

impl Doomed {
    fn kill(&mut self) {
        if let Some(owner) = self.owner.take() {
            self.group.kill();
            owner.child_ended();
        }
    }
}

impl Drop for Doomed {
    fn drop(&mut self) {
        self.kill();
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let Some(group) = self.group.take() else { return };
        let mut doomed = Doomed { group, owner: Some(self.spawner.owner.clone()) };
        let Ok(runtime) = tokio::runtime::Handle::try_current() else { return };
        let (notice, stopping) = (self.notice, (self.spawner.stopping.subscribe(), STOPPING.subscribe()));
        if notice.is_zero() {
            doomed.group.ask_to_stop();
        }
        runtime.spawn(async move {
            if !notice.is_zero() && timeout(notice, doomed.group.leader().wait()).await.is_err() {
                doomed.group.ask_to_stop();
            }
            let _ = timeout(GRACE, doomed.group.leader().wait()).await;
            doomed.kill();
            let _ = doomed.group.leader().wait().await;
            drop(stopping);
        });
    }
}
