//! The local engine. [`start`] begins runs and [`resume`] carries them on. A [`driver`] runs the
//! machine, and each of its effects goes through the [`door`].

mod call;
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
mod replay;
mod resume;
mod run;
mod screen;
mod start;

use std::sync::Mutex;
use std::sync::atomic::AtomicI64;
use std::time::Instant;

use promptscript_core::{Diagnostic, Fault, Severity};
use tokio::sync::watch;

use self::driver::Driver;
use self::past::{Past, Replay};
use self::player::Player;
pub(crate) use self::resume::first_record;
use self::run::Run;
pub use self::start::Start;
use crate::budget::Budget;
use crate::files::Gate;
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
        let earlier_runs = std::mem::take(&mut owned.past.earlier.runs);
        let (past, replay) = (std::mem::take(&mut owned.past), std::mem::take(&mut owned.replay));
        let Owned { workflow, header, entry, log, .. } = &*owned;
        let run = Run {
            runtime: self,
            workflow,
            header,
            entry,
            log,
            observer,
            gate: Gate::new(&self.project, &entry.id, &header.inputs.files).after(earlier_runs),
            budget: Budget::new(workflow.limits()),
            past: Mutex::new(past),
            waits: Mutex::default(),
            unknown: Mutex::default(),
            deadlines: Mutex::default(),
            unsettled: watch::Sender::default(),
            sending: 0.into(),
            stopping: false.into(),
            branching: false.into(),
            spawner: std::sync::OnceLock::new(),
            taken: Instant::now(),
            active_before: replay.active.into(),
            idle_at: AtomicI64::new(-1),
        };
        run.budget.restore(replay.calls, &replay.extras);
        replay.extras.iter().flat_map(|extra| &extra.files).for_each(|path| run.gate.adopt(path));
        let unchecked =
            || Fault::new("replay-mismatch", format!("the stored workflow of run {} no longer checks", entry.id));
        let player = Player::new(workflow, header.setup.clone(), header.inputs.clone()).ok_or_else(unchecked)?;
        let mut driver = Driver::new(&run, player);
        let is_resumed = replay.is_resumed;
        let status = Box::pin(driver.replay(replay)).await?;
        observer.event(RunEvent::Start { run: entry.id.clone() });
        if is_resumed {
            tasks::clear(&self.project, &entry.id, observer);
        }
        Ok(driver.drive(status).await)
    }
}
