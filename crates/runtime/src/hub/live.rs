//! A run while it is in this process.

use std::sync::{Arc, Mutex};

use promptscript_core::{Diagnostic, EcoString, Trigger};
use tokio::sync::{oneshot, watch};

use super::Hub;
use super::spool::Kind;
use crate::report::{End, Observer, RunEvent};
use crate::{lock, to_json};

/// How many bytes of events are kept of one run, besides its outputs, its questions and its end.
const MOST_CHATTER: usize = 64 << 20;

/// Whose run it is.
#[derive(Clone, Debug, Default)]
pub struct Served {
    pub run: EcoString,
    pub workflow: String,
    pub session: Option<EcoString>,
    /// The event that started it.
    pub trigger: Option<Trigger>,
}

pub(super) struct Live {
    pub served: Served,
    pub state: watch::Sender<State>,
}

#[derive(Default)]
pub(super) struct State {
    /// How many of its events the spool has yet to store.
    pub unstored: usize,
    /// How many questions it has put.
    pub questions: usize,
    pub end: Option<Box<End>>,
}

/// The run as it began, or why it did not.
pub(super) type Beginning = Result<Arc<Live>, Vec<Diagnostic>>;

enum Stage {
    /// The run has no id yet. What it says meanwhile is held back.
    Before {
        served: Option<Box<Served>>,
        said: Vec<Diagnostic>,
        begun: oneshot::Sender<Beginning>,
    },
    Going {
        live: Arc<Live>,
        chatter: usize,
    },
    Refused,
}

/// Passes a run's events to the hub's spool and its listeners.
pub(super) struct Relay {
    pub hub: Arc<Hub>,
    stage: Mutex<Stage>,
}

impl Relay {
    /// Without `served`, the journal says whose the run is.
    pub fn new(hub: Arc<Hub>, served: Option<Served>, begun: oneshot::Sender<Beginning>) -> Self {
        Self { hub, stage: Mutex::new(Stage::Before { served: served.map(Box::new), said: Vec::new(), begun }) }
    }

    pub fn live(&self) -> Option<Arc<Live>> {
        match &*lock(&self.stage) {
            Stage::Going { live, .. } => Some(live.clone()),
            _ => None,
        }
    }

    fn before(&self, stage: &mut Stage, event: RunEvent) {
        let Stage::Before { served, mut said, begun } = std::mem::replace(stage, Stage::Refused) else { return };
        match event {
            RunEvent::Start { ref run } => {
                let served = Served { run: run.clone(), ..served.map_or_else(|| self.hub.recall(run), |own| *own) };
                let live = Arc::new(Live { served, state: watch::Sender::default() });
                lock(&self.hub.live).insert(run.clone(), live.clone());
                let mut chatter = 0;
                for event in [event].into_iter().chain(said.into_iter().map(RunEvent::Diagnostic)) {
                    self.pass(&live, &mut chatter, event);
                }
                let _ = begun.send(Ok(live.clone()));
                *stage = Stage::Going { live, chatter };
            }
            RunEvent::End(_) => drop(begun.send(Err(said))),
            other => {
                match other {
                    RunEvent::Diagnostic(diagnostic) => said.push(diagnostic),
                    RunEvent::Download { what, done: 0, total } => tracing::info!(%what, bytes = total, "downloading"),
                    _ => {}
                }
                *stage = Stage::Before { served, said, begun };
            }
        }
    }

    fn pass(&self, live: &Arc<Live>, chatter: &mut usize, event: RunEvent) {
        let (spool, Served { run, workflow, .. }) = (&self.hub.spool, &live.served);
        let is_vital = matches!(event, RunEvent::Output(_) | RunEvent::Wait(_) | RunEvent::End(_));
        if is_vital || *chatter <= MOST_CHATTER {
            let json = to_json(&event);
            *chatter += if is_vital { 0 } else { json.len() };
            spool.push(live, Kind::of(&event), json);
            if !is_vital && *chatter > MOST_CHATTER {
                let message = "the run has said too much: from here on only its outputs, questions and end are shown";
                spool.push(live, Kind::Other, to_json(&RunEvent::Diagnostic(Diagnostic::warning("flood", message))));
            }
        }
        self.hub.tell(&live.served, &event);
        match event {
            RunEvent::Start { .. } => tracing::debug!(%run, workflow, "run started"),
            RunEvent::Wait(wait) => {
                tracing::info!(%run, workflow, question = %wait.id, "run waits");
                live.state.send_modify(|state| state.questions += 1);
            }
            RunEvent::End(end) => {
                let (status, error) = (end.status.name(), end.error.as_ref().map(|error| error.code.as_str()));
                tracing::info!(%run, workflow, status, error, calls = end.usage.calls, "run ended");
                live.state.send_modify(|state| state.end = Some(end));
            }
            _ => {}
        }
    }
}

impl Observer for Relay {
    fn event(&self, event: RunEvent) {
        match &mut *lock(&self.stage) {
            Stage::Going { live, chatter } => self.pass(live, chatter, event),
            stage => self.before(stage, event),
        }
    }

    fn stays(&self) -> bool {
        true
    }
}

/// A run that is dropped or panics leaves the hub too, and whoever watches it looks at the journal.
impl Drop for Relay {
    fn drop(&mut self) {
        let Some(live) = self.live() else { return };
        let mut all = lock(&self.hub.live);
        if all.get(&live.served.run).is_some_and(|known| Arc::ptr_eq(known, &live)) {
            all.remove(&live.served.run);
        }
    }
}
