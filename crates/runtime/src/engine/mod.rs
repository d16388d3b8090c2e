//! The engine. [`start`] begins runs and [`resume`] carries them on. A [`driver`] runs the machine,
//! and each of its effects goes through the [`door`]. [`remote`] spreads the same over a cluster.
//!
//! The ways in give boxed futures. An `async fn` is compiled again in each crate that awaits it, with all that it calls.

mod call;
mod changes;
mod consult;
mod destination;
mod door;
mod driver;
mod earlier;
mod flights;
mod host;
mod nest;
pub(crate) mod past;
mod people;
pub(crate) mod player;
pub mod remote;
mod replay;
mod resume;
mod run;
mod screen;
mod start;

use std::sync::atomic::Ordering;

use promptscript_core::{Diagnostic, Fault, Severity};

use self::driver::Driver;
use self::past::{Past, Replay};
pub(crate) use self::resume::first_record;
use self::run::{Basis, Post, Run};
pub use self::start::Start;
use crate::journal::{Entry, Header, Log};
use crate::report::{End, Observer, RunEvent};
use crate::{Runtime, Workflow, tasks};

/// What stopped a run from beginning.
struct Refusal(Vec<Diagnostic>);

impl<T: Into<Diagnostic>> From<T> for Refusal {
    fn from(error: T) -> Self {
        Self(vec![error.into()])
    }
}

impl Refusal {
    /// Its first error, for where there is no observer.
    fn fault(self) -> Fault {
        Fault::first_of(self.0)
    }

    fn end(self, observer: &dyn Observer) -> End {
        End::refuse(self.0, observer)
    }
}

/// A run that this process owns, before its machine has run.
struct Owned {
    workflow: Workflow,
    header: Header,
    entry: Entry,
    log: Log,
    past: Past,
    replay: Replay,
}

impl Runtime {
    /// Adds a planned run to its session. This comes before its end is told, so that a follow-up finds it.
    fn keep_turn(&self, header: &Header, end: &End, observer: &dyn Observer) {
        if let (Some(session), Some(_)) = (&header.session, header.planning)
            && let Err(fault) = self.add_turn(session, &header.inputs.prompt, end)
        {
            observer.event(RunEvent::Diagnostic(Diagnostic { severity: Severity::Warning, ..fault.into() }));
        }
    }

    async fn drive(&self, mut owned: Box<Owned>, observer: &dyn Observer) -> Result<End, Fault> {
        let (past, replay) = (std::mem::take(&mut owned.past), std::mem::take(&mut owned.replay));
        let Owned { workflow, header, entry, log, .. } = &*owned;
        let run = Run::new(Basis { post: Post::Local, runtime: self, workflow, header, entry, log, observer }, past);
        run.active_before.store(replay.active, Ordering::Relaxed);
        run.budget.restore(replay.calls, &replay.extras);
        replay.extras.iter().flat_map(|extra| &extra.files).for_each(|path| run.gate.adopt(path));
        let mut driver = Driver::new(&run)?;
        let is_resumed = replay.is_resumed;
        let status = Box::pin(driver.replay(replay)).await?;
        observer.event(RunEvent::Start { run: entry.id.clone() });
        if is_resumed {
            tasks::clear(&self.project, &entry.id, observer);
        }
        Ok(driver.drive(status).await)
    }
}
