//! Child processes: no shell, a minimal environment, a process group each, and none left behind.

use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use promptscript_core::{Failure, excerpt, units};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use crate::owner::{MARK, Owner};

/// The variables that any program needs.
const BASICS: [&str; 10] =
    ["PATH", "HOME", "USER", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "TMPDIR", "SSL_CERT_FILE", "SSL_CERT_DIR"];
/// How long a child has between being asked to stop and being killed.
const GRACE: Duration = Duration::from_secs(1);
/// How much of the end of standard error is kept.
const TAIL: usize = 4096;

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
    process: Option<tokio::process::Child>,
    pub pid: u32,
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
        let path = if program.contains('/') { self.folder.join(program) } else { program.into() };
        let names = BASICS.into_iter().chain(env.iter().map(String::as_str));
        let mut command = tokio::process::Command::new(path);
        command.args(arguments).current_dir(&self.folder).process_group(0);
        command.env_clear().envs(names.filter_map(|name| Some((name, std::env::var_os(name)?))));
        command.env(MARK, self.owner.token.as_str());
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        self.owner.expect_child();
        let process = command.spawn().map_err(|error| {
            self.owner.child_ended();
            match error.kind() {
                std::io::ErrorKind::NotFound => format!("cannot start `{program}`: no such program is installed"),
                _ => format!("cannot start `{program}`: {error}"),
            }
        })?;
        let pid = process.id().ok_or("the program has no process id")?;
        self.owner.child_started(pid);
        Ok(Child { process: Some(process), pid, spawner: self.clone() })
    }

    /// Waits until every child that was dropped has gone.
    pub async fn settle(&self) {
        self.stopping.closed().await;
    }
}

impl Child {
    /// The process, for its streams.
    pub fn process(&mut self) -> &mut tokio::process::Child {
        self.process.as_mut().expect("it is only taken when the child is dropped or spent")
    }

    /// Gives the child its input and reads what it prints, refusing more than `most` bytes.
    pub async fn converse(mut self, input: &[u8], most: usize) -> Result<Exit, Failure> {
        let group = Pid::from_raw(self.pid as i32);
        let process = self.process();
        let streams = process.stdin.take().zip(process.stdout.take()).zip(process.stderr.take());
        let ((mut stdin, stdout), stderr) = streams.ok_or("the program's streams are in use")?;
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
                status = process.wait() => (status, false),
                read = &mut reading => {
                    read?;
                    (process.wait().await, true)
                }
                () = feed => unreachable!("feeding never ends"),
            };
            // A grandchild may hold the pipes open, even from outside the group.
            let _ = killpg(group, Signal::SIGKILL);
            if !all_read && let Ok(read) = timeout(GRACE, reading).await {
                read?;
            }
            status.map_err(|error| format!("cannot wait for the program: {error}"))?
        };
        self.process = None;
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
struct Doomed(Pid, Arc<Owner>);

impl Drop for Doomed {
    fn drop(&mut self) {
        let _ = killpg(self.0, Signal::SIGKILL);
        self.1.child_ended();
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        let Some(mut process) = self.process.take() else { return };
        let doomed = Doomed(Pid::from_raw(self.pid as i32), self.spawner.owner.clone());
        let Ok(runtime) = tokio::runtime::Handle::try_current() else { return };
        let _ = killpg(doomed.0, Signal::SIGTERM);
        let stopping = self.spawner.stopping.subscribe();
        runtime.spawn(async move {
            tokio::select! {
                _ = process.wait() => {}
                () = sleep(GRACE) => {}
            }
            drop(doomed);
            let _ = process.wait().await;
            drop(stopping);
        });
    }
}
