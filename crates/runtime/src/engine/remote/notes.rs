//! What an errand tells while it lasts.

use std::sync::Mutex;

use promptscript_core::EcoString;

use super::wire::{Errand, Pulse, Told};
use crate::lock;
use crate::report::{Observer, RunEvent};
use crate::tasks::TaskState;

/// For how many pulses a piece of a model's reply is repeated, so that a follower who is late still gets it.
const PIECES: usize = 8;

/// Keeps an errand's events for its pulses and its report. Of progress it keeps only the latest.
pub struct Notes {
    home: EcoString,
    errand: u32,
    kept: Mutex<Kept>,
}

#[derive(Default)]
struct Kept {
    events: Vec<(u32, RunEvent)>,
    numbered: u32,
    /// The number of the last event that a pulse had.
    published: u32,
}

/// Whether the second event makes the first not worth telling.
fn replaces(old: &RunEvent, new: &RunEvent) -> bool {
    match (old, new) {
        (RunEvent::Task(old), RunEvent::Task(new)) => {
            old.state == TaskState::Heartbeat || (old.state, new.state) == (TaskState::Progress, TaskState::Progress)
        }
        (RunEvent::Download { .. }, RunEvent::Download { .. }) => true,
        _ => false,
    }
}

impl Notes {
    /// Empty notes for an errand.
    pub fn new(errand: &Errand) -> Self {
        Self { home: errand.home.clone(), errand: errand.number, kept: Mutex::default() }
    }

    /// What the errand has told lately.
    pub fn pulse(&self) -> Pulse {
        Pulse { home: self.home.clone(), errand: self.errand, events: self.told() }
    }

    pub(super) fn told(&self) -> Vec<(u32, Told)> {
        let kept = &mut *lock(&self.kept);
        kept.published = kept.numbered;
        kept.events.iter().map(|(number, event)| (*number, event.clone().into())).collect()
    }
}

impl Observer for Notes {
    fn event(&self, event: RunEvent) {
        let Kept { events, numbered, published } = &mut *lock(&self.kept);
        if let (Some((number, RunEvent::Delta { text, .. })), RunEvent::Delta { text: more, .. }) =
            (events.last_mut(), &event)
            && number > published
        {
            return text.push_str(more);
        }
        let is_piece = |event: &RunEvent| matches!(event, RunEvent::Delta { .. });
        let mut surplus = events.iter().filter(|(_, old)| is_piece(old)).count().saturating_sub(PIECES);
        let mut is_stale =
            |old: &RunEvent| is_piece(old) && surplus.checked_sub(1).map(|left| surplus = left).is_some();
        events.retain(|(_, old)| !replaces(old, &event) && !is_stale(old));
        *numbered += 1;
        events.push((*numbered, event));
    }
}
