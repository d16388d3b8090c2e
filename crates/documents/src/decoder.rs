//! Where files are decoded: in a child process, so that one bad file fails alone.
//!
//! Each way, a message is one line of JSON and then the bytes of the file or of its text.

use std::io::{Read, Write};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use promptscript_core::units::{show_duration, show_size};
use promptscript_core::{EcoString, Failure, File, Host};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::blocking;
use crate::read::{self, Content, Job, MAX_FILE, MAX_TIME, Unreadable, Want};

/// The memory that a child may use.
const MAX_MEMORY: usize = 1 << 30;
/// How often a child looks at its memory and its clock.
const WATCH: Duration = Duration::from_millis(10);
/// The readers recurse into nested elements, up to their limits on depth.
const STACK: usize = 16 << 20;

/// Reads the text of files.
///
/// The default one works on a thread of this process. It gives up at the limit on time, but cannot stop that
/// thread, or bound its memory.
#[derive(Clone, Debug, Default)]
pub struct Decoder {
    command: Option<Arc<[String]>>,
}

impl Decoder {
    /// A decoder that runs `command` for each file. The command must call [`serve_decoder`].
    pub fn child(command: Vec<String>) -> Self {
        Self { command: Some(command.into()) }
    }

    /// The text of a file, as `unpack` gives it.
    pub async fn text(&self, file: &File, host: &dyn Host) -> Result<EcoString, Failure> {
        Ok(self.text_and_warnings(file, host).await?.0)
    }

    /// The text of a file, and a sentence for each kind of thing in it that was not read.
    pub async fn text_and_warnings(&self, file: &File, host: &dyn Host) -> Result<(EcoString, Vec<String>), Failure> {
        let content = self.decode(file, Want::Text, None, host).await?;
        Ok((content.text.into(), content.warnings))
    }

    pub(crate) async fn decode(
        &self,
        file: &File,
        want: Want,
        encoding: Option<&str>,
        host: &dyn Host,
    ) -> Result<Content, Failure> {
        let name = file.name();
        if file.size > MAX_FILE as u64 {
            return Err(Unreadable::too_large("it is", MAX_FILE).of(name));
        }
        let bytes = host.read(file)?;
        let job = Job { extension: file.extension().into(), encoding: encoding.map(Into::into), want };
        let outcome = match &self.command {
            _ if job.is_plain(&bytes) => blocking(move || Ok(job.run(&bytes))).await?,
            None => blocking(move || Ok(watched(usize::MAX, move || job.run(&bytes)))).await?,
            Some(command) => {
                let request = pack(&job, &bytes);
                drop(bytes);
                match host.run(command, &request).await {
                    Ok(reply) => {
                        read_reply(&reply).unwrap_or_else(|| Err(Unreadable::damaged("the reader said nothing")))
                    }
                    Err(failure) => {
                        return Err(Failure { message: format!("cannot read {name}: {failure}"), ..failure });
                    }
                }
            }
        };
        let mut content = outcome.map_err(|unreadable| unreadable.of(name))?;
        content.warnings.iter_mut().for_each(|warning| *warning = format!("{name}: {warning}"));
        Ok(content)
    }
}

/// The child's side of [`Decoder::child`]: decodes the file on standard input. The process must then exit.
pub fn serve_decoder() -> ExitCode {
    let mut input = Vec::new();
    let request = std::io::stdin().read_to_end(&mut input).ok().and_then(|_| unpack::<Job>(&input));
    let Some((job, start)) = request else {
        eprintln!("this command is run by promptscript itself; to read a file, give it to unpack.mod");
        return ExitCode::from(2);
    };
    let outcome = watched(MAX_MEMORY, move || job.run(&input[start..]));
    let text = outcome.as_ref().map_or("", |content| &content.text);
    let mut out = std::io::stdout().lock();
    let written = out.write_all(&pack(&outcome, text.as_bytes())).and_then(|()| out.flush());
    if written.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Gives up on work that takes too long, or brings the process to more than `memory` bytes.
///
/// It watches resident memory because a limit on address space is not enforced on every system, and
/// counts what an allocator only reserves.
fn watched(memory: usize, work: impl FnOnce() -> read::Result<Content> + Send + 'static) -> read::Result<Content> {
    let (done, outcome) = mpsc::channel();
    std::thread::Builder::new().stack_size(STACK).spawn(move || done.send(work()).is_ok())?;
    let start = Instant::now();
    let limit = loop {
        match outcome.recv_timeout(WATCH) {
            Ok(outcome) => return outcome,
            Err(RecvTimeoutError::Disconnected) => return Err(Unreadable::damaged("the reader broke down on it")),
            Err(RecvTimeoutError::Timeout) if start.elapsed() > MAX_TIME => break show_duration(MAX_TIME),
            Err(RecvTimeoutError::Timeout) => {
                if memory_stats::memory_stats().is_some_and(|used| used.physical_mem > memory) {
                    break format!("{} of memory", show_size(memory as u64));
                }
            }
        }
    };
    Err(Unreadable::TooLarge(format!("reading it takes more than {limit}")))
}

fn pack(head: &impl Serialize, body: &[u8]) -> Vec<u8> {
    let head = serde_json::to_vec(head).expect("every key is a string");
    [&head, &b"\n"[..], body].concat()
}

/// A message's head, and where its body starts.
fn unpack<T: DeserializeOwned>(message: &[u8]) -> Option<(T, usize)> {
    let end = message.iter().position(|&byte| byte == b'\n')?;
    Some((serde_json::from_slice(&message[..end]).ok()?, end + 1))
}

fn read_reply(reply: &[u8]) -> Option<read::Result<Content>> {
    let (outcome, start) = unpack::<read::Result<Content>>(reply)?;
    let text = str::from_utf8(&reply[start..]).ok()?;
    Some(outcome.map(|content| Content { text: text.into(), ..content }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_that_passes_the_limit_on_memory_is_given_up() {
        let (_keep, never) = mpsc::channel::<()>();
        let outcome = watched(1, move || never.recv().map(|()| Content::default()).map_err(Unreadable::damaged));
        assert!(matches!(outcome, Err(Unreadable::TooLarge(why)) if why.ends_with("of memory")));
    }
}
