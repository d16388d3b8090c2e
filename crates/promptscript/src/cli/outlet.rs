//! The way out to standard output and standard error.
//!
//! While a run is watched, a thread writes to whichever is not a terminal, so that a reader who has stalled
//! cannot keep the run from hearing a cancellation.

use std::io::{IsTerminal, Write, stderr, stdout};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{OnceLock, mpsc};

use tokio::sync::oneshot;

/// How many bytes may be queued before a run is held back.
const ROOM: usize = 64 << 10;

static QUEUE: OnceLock<Option<mpsc::Sender<Job>>> = OnceLock::new();
static QUEUED: AtomicUsize = AtomicUsize::new(0);

#[derive(Clone, Copy)]
pub enum Stream {
    Out,
    Err,
}

enum Job {
    Write(Stream, Vec<u8>),
    /// Says that all before it has been written.
    Tell(oneshot::Sender<()>),
}

impl Stream {
    pub fn is_terminal(self) -> bool {
        match self {
            Self::Out => stdout().is_terminal(),
            Self::Err => stderr().is_terminal(),
        }
    }

    pub fn write(self, bytes: Vec<u8>) {
        match queue().filter(|_| !self.is_terminal()) {
            Some(queue) => {
                QUEUED.fetch_add(bytes.len(), Ordering::Relaxed);
                let _ = queue.send(Job::Write(self, bytes));
            }
            None => self.write_now(&bytes),
        }
    }

    fn write_now(self, bytes: &[u8]) {
        let _ = match self {
            Self::Out => stdout().write_all(bytes),
            Self::Err => stderr().write_all(bytes),
        };
    }
}

fn queue() -> Option<&'static mpsc::Sender<Job>> {
    QUEUE.get()?.as_ref()
}

/// Queues what is written from now on. The command must not end before [`drained`].
pub fn open() {
    QUEUE.get_or_init(|| {
        let (queue, jobs) = mpsc::channel();
        let work = |job| match job {
            Job::Write(stream, bytes) => {
                stream.write_now(&bytes);
                QUEUED.fetch_sub(bytes.len(), Ordering::Relaxed);
            }
            Job::Tell(done) => done.send(()).unwrap_or_default(),
        };
        std::thread::Builder::new().spawn(move || jobs.into_iter().for_each(work)).ok().map(|_| queue)
    });
}

pub fn is_behind() -> bool {
    QUEUED.load(Ordering::Relaxed) > ROOM
}

/// Waits until all that is queued has been written.
pub async fn drained() {
    let (done, heard) = oneshot::channel();
    if queue().is_some_and(|queue| queue.send(Job::Tell(done)).is_ok()) {
        let _ = heard.await;
    }
}
