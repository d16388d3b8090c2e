//! A machine with its outputs: the pure half of driving a run, shared by live runs, replays and tests.

use std::sync::Arc;

use promptscript_core::{
    Action, Diagnostic, Ending, Event, Inputs, Machine, Meter, Output, Setup, Severity, Status, Value,
};

use super::nest::Nest;
use super::screen::Screen;
use crate::Workflow;
use crate::report::RunStatus;

pub(crate) struct Player {
    pub machine: Box<dyn Machine>,
    pub screen: Screen,
    setup: Arc<Setup>,
    actions: Vec<Action>,
    /// How many times the machine has run, and how many events it has handed out.
    pub slices: u64,
    pub events: u64,
    /// How many of those have been sent.
    pub sent: u64,
    pub interrupted: bool,
    /// The error for too much output, once there has been.
    overflow: Option<Box<Diagnostic>>,
    /// The workflow, if it has handlers and the run has no event.
    unfired: Option<Workflow>,
}

/// How a run ended, in a host's terms.
pub(crate) struct Finale {
    pub status: RunStatus,
    /// The error, or a note on why there is no output.
    pub diagnostic: Option<Diagnostic>,
}

fn not_fired(workflow: &Workflow) -> Option<Diagnostic> {
    let first = workflow.summary().watches.first()?;
    let hint =
        format!("`serve` waits for it. To try it, save {{\"event\": \"{}\"}} and run with --event FILE", first.event);
    let note = Diagnostic::new(Severity::Note, "not-fired", "this runs only when its event comes");
    Some(note.at(first.place.clone()).hint(hint))
}

impl Player {
    /// `None` for a workflow that did not pass its checks.
    pub fn new(workflow: &Workflow, setup: Setup, inputs: Inputs) -> Option<Self> {
        let (setup, meter, conversation) = (Arc::new(setup), Arc::<Meter>::default(), inputs.conversation.clone());
        let unfired = (inputs.event.is_none() && !workflow.summary().watches.is_empty()).then(|| workflow.clone());
        let mut machine = workflow.own().program.clone()?.start(setup.clone(), meter.clone(), inputs);
        if workflow.has_children() {
            machine = Box::new(Nest::new(machine, workflow.clone(), setup.clone(), meter, conversation));
        }
        let (screen, actions) = Default::default();
        Some(Self {
            machine,
            screen,
            setup,
            actions,
            slices: 0,
            events: 0,
            sent: 0,
            interrupted: false,
            overflow: None,
            unfired,
        })
    }

    /// Runs the machine once. Effects, and steps that have not been recorded, go to `act`.
    pub fn play(&mut self, mut act: impl FnMut(Action)) -> Status {
        let status = self.machine.run(&mut self.actions);
        self.slices += 1;
        for action in self.actions.drain(..) {
            let Action::Event(event) = action else {
                act(action);
                continue;
            };
            self.events += 1;
            match event {
                Event::Step(..) if self.events > self.sent => act(Action::Event(event)),
                _ if self.overflow.is_some() => {}
                event => self.overflow = self.screen.take(event, &self.setup.limits).err().map(Box::new),
            }
            if self.events == self.sent {
                self.screen.catch_up();
            }
        }
        match (&self.overflow, status) {
            (Some(overflow), Status::Finished(_)) if !self.interrupted => {
                Status::Finished(Ending::Failed(overflow.clone()))
            }
            (Some(overflow), _) if !self.interrupted => {
                self.interrupt(Ending::Failed(overflow.clone()));
                Status::Yielded
            }
            (_, status) => status,
        }
    }

    pub fn interrupt(&mut self, ending: Ending) {
        if !std::mem::replace(&mut self.interrupted, true) {
            self.machine.interrupt(ending);
        }
    }

    /// Adds a returned value to the outputs, and says how the run ended.
    pub fn conclude(&mut self, ending: Ending) -> Finale {
        let (status, diagnostic) = match ending {
            Ending::Completed { value: Some(Value::Result(result)), .. } if !result.success() => {
                let on_line = if result.line > 0 { format!(" on line {}", result.line) } else { String::new() };
                let message = format!("the workflow returned a call that failed{on_line}: {}", result.error);
                (RunStatus::Failed, Some(Diagnostic::error("failed-result", message)))
            }
            Ending::Completed { value: Some(value), .. } => {
                match self.screen.take(Event::Output(Output::of(value)), &self.setup.limits) {
                    Ok(()) => (RunStatus::Completed, None),
                    Err(overflow) => (RunStatus::Failed, Some(overflow)),
                }
            }
            Ending::Completed { skipped, .. } => {
                let note = skipped.map(|note| *note).or_else(|| self.unfired.as_ref().and_then(not_fired));
                (RunStatus::Completed, note.filter(|_| self.screen.outputs.is_empty()))
            }
            Ending::Reported(report) => (RunStatus::Reported, Some(*report)),
            Ending::Failed(error) => (RunStatus::Failed, Some(*error)),
            Ending::Cancelled => (RunStatus::Cancelled, None),
        };
        Finale { status, diagnostic }
    }
}
