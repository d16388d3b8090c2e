//! What the user sees of a run: its outputs, and indicators that are always closed in the end.

use promptscript_core::{Diagnostic, Event, Limits, Output, units};

use crate::report::{Progress, RunEvent};

/// Turns a machine's events into a host's.
#[derive(Default)]
pub(crate) struct Screen {
    pub outputs: Vec<Output>,
    /// The events that have yet to be sent.
    pub unsent: Vec<RunEvent>,
    size: usize,
    busy: bool,
    /// The last thing said about progress, while it is shown.
    progress: Option<Progress>,
}

impl Screen {
    pub fn take(&mut self, event: Event, limits: &Limits) -> Result<(), Diagnostic> {
        match event {
            Event::Feedback(text) => self.unsent.push(RunEvent::Feedback { text, attachment: None }),
            Event::Busy(on) => self.set_busy(on),
            Event::StartProgress => self.start_progress(),
            Event::UpdateProgress { percent, message } => {
                self.start_progress();
                let update = Progress::Update { percent: percent.clamp(0.0, 100.0).into(), message };
                self.unsent.push(RunEvent::Progress(self.progress.insert(update).clone()));
            }
            Event::EndProgress(ok) => self.end_progress(ok),
            Event::Output(output) => {
                self.size = self.size.saturating_add(output.value.size());
                if self.size > limits.output_size {
                    let limit = units::show_size(limits.output_size as u64);
                    return Err(Limits::exceeded("output_size", format!("more than {limit} of output"), limit).into());
                }
                self.outputs.push(output.clone());
                self.unsent.push(RunEvent::Output(output));
            }
            Event::OpenTaskManager => self.unsent.push(RunEvent::OpenTaskManager),
            Event::Step(..) => {}
        }
        Ok(())
    }

    fn set_busy(&mut self, on: bool) {
        if std::mem::replace(&mut self.busy, on) != on {
            self.unsent.push(RunEvent::Busy { on });
        }
    }

    fn start_progress(&mut self) {
        if self.progress.is_none() {
            self.unsent.push(RunEvent::Progress(self.progress.insert(Progress::Start).clone()));
        }
    }

    fn end_progress(&mut self, ok: bool) {
        if self.progress.take().is_some() {
            self.unsent.push(RunEvent::Progress(Progress::End { ok }));
        }
    }

    /// Forgets what an earlier process sent, but shows the new viewer the indicators that are open.
    pub fn catch_up(&mut self) {
        self.unsent.clear();
        self.unsent.extend(self.busy.then_some(RunEvent::Busy { on: true }));
        let update = self.progress.clone().filter(|progress| *progress != Progress::Start);
        self.unsent
            .extend(self.progress.as_ref().map(|_| Progress::Start).into_iter().chain(update).map(RunEvent::Progress));
    }

    pub fn close(&mut self, ok: bool) {
        self.set_busy(false);
        self.end_progress(ok);
    }

    /// Whether success is about to be announced.
    pub fn claims_success(&self) -> bool {
        self.unsent.iter().any(|event| matches!(event, RunEvent::Progress(Progress::End { ok: true })))
    }

    /// A cancelled run never announces success.
    pub fn retract_success(&mut self) {
        for event in &mut self.unsent {
            if let RunEvent::Progress(Progress::End { ok }) = event {
                *ok = false;
            }
        }
    }
}
