//! Running a plan: a recursive walk, polled as a coroutine.

mod agent;
mod blocks;
mod call;
mod context;
mod fill;
mod objects;
mod port;
mod scope;
mod values;
mod walk;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};

use promptscript_core::{
    Action, BoxFuture, Diagnostic, EcoString, EffectId, Ending, Inputs, Machine, Meter, Outcome, Program, Setup,
    Status, Value,
};

use self::port::Port;
use crate::plan::Plan;

/// What every branch of one run shares.
struct Run {
    plan: Arc<Plan>,
    setup: Arc<Setup>,
    meter: Arc<Meter>,
    inputs: Inputs,
    port: Port,
    ledger: Mutex<Ledger>,
}

/// What a run has done, whichever branch did it.
#[derive(Default)]
struct Ledger {
    /// The messages that came in and went out, for `Update`.
    conversation: Vec<Value>,
    /// How many of them each log has.
    recorded: HashMap<EcoString, usize>,
    /// How often each object has been changed, which makes loaded copies stale.
    changes: HashMap<EcoString, u64>,
}

impl Program for Plan {
    fn preflight(&self, inputs: &Inputs) -> Vec<Diagnostic> {
        let given = values::input(inputs).is_some();
        let found = match &self.needs_input {
            Some(place) if !given => {
                Diagnostic::error("missing-input", "the document mentions `@input`, but the run has none")
                    .at(place.clone())
                    .hint("give it one with --prompt, --file or --input")
            }
            _ if given && !self.uses_input => {
                Diagnostic::warning("unused-input", "the document never mentions its input")
                    .hint("write `@input` in the paragraph that should see it")
            }
            _ => return Vec::new(),
        };
        vec![found]
    }

    fn start(self: Arc<Self>, setup: Arc<Setup>, meter: Arc<Meter>, inputs: Inputs) -> Box<dyn Machine> {
        let run = Arc::new(Run { plan: self, setup, meter, inputs, port: Port::default(), ledger: Mutex::default() });
        let shared = run.clone();
        let state = State::Walking(Box::pin(async move { blocks::document(&shared).await }));
        Box::new(Walk { run, state, woken: Arc::default() })
    }
}

struct Walk {
    run: Arc<Run>,
    state: State,
    woken: Arc<Woken>,
}

enum State {
    Walking(BoxFuture<'static, Ending>),
    Ended(Ending),
}

/// Whether some branch can go on.
#[derive(Default)]
struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl Machine for Walk {
    fn run(&mut self, actions: &mut Vec<Action>) -> Status {
        let waker = Waker::from(self.woken.clone());
        self.run.port.refuel();
        let status = loop {
            let walk = match &mut self.state {
                State::Walking(walk) => walk,
                State::Ended(ending) => break Status::Finished(ending.clone()),
            };
            self.woken.0.store(false, Ordering::Relaxed);
            match walk.as_mut().poll(&mut Context::from_waker(&waker)) {
                Poll::Ready(ending) => self.state = State::Ended(ending),
                Poll::Pending if !self.woken.0.load(Ordering::Relaxed) => break Status::Blocked,
                Poll::Pending if !self.run.port.has_fuel() => break Status::Yielded,
                Poll::Pending => {}
            }
        };
        self.run.port.drain(actions);
        status
    }

    fn deliver(&mut self, id: &EffectId, outcome: Outcome) {
        self.run.port.deliver(id, outcome);
    }

    fn interrupt(&mut self, mut ending: Ending) {
        if let Ending::Failed(error) = &mut ending {
            error.place = error.place.take().or_else(|| self.run.port.place());
        }
        // Dropping the walk abandons whatever it waits for.
        self.state = State::Ended(ending);
    }
}
