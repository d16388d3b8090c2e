//! What is known of each variable at one point of a function.
//!
//! Paths are explored by undoing changes, not by copying every variable, so that checking takes linear time.

use std::collections::BTreeMap;

use super::ty::Ty;
use crate::syntax::Span;
use crate::syntax::ast::Slot;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Assigned {
    #[default]
    No,
    /// Only by an earlier pass of a loop, whose body is under this many conditions.
    Later(u32),
    Maybe,
    Yes,
}

#[derive(Clone, Debug, Default)]
pub struct Known {
    pub assigned: Assigned,
    pub ty: Ty,
    /// The call that its value came from.
    pub origin: Option<Span>,
}

impl Known {
    pub fn of(ty: Ty, origin: Option<Span>) -> Self {
        Self { assigned: Assigned::Yes, ty, origin }
    }

    fn join(&self, other: &Known) -> Known {
        let assigned = if self.assigned == other.assigned { self.assigned } else { Assigned::Maybe };
        match (self.assigned, other.assigned) {
            (Assigned::No, _) => Known { assigned, ..other.clone() },
            (_, Assigned::No) => Known { assigned, ..self.clone() },
            _ => Known {
                assigned,
                ty: self.ty.join(&other.ty),
                origin: self.origin.filter(|_| self.origin == other.origin),
            },
        }
    }
}

#[derive(Default)]
pub struct Flow {
    known: Vec<Known>,
    /// What each change replaced.
    trail: Vec<(Slot, Known)>,
    /// Every assignment so far, on any path.
    log: Vec<(Slot, Known)>,
    /// Whether no run can get here.
    pub dead: bool,
}

/// A point that paths start from.
#[derive(Clone, Copy)]
pub struct Mark {
    trail: usize,
    log: usize,
    dead: bool,
}

/// Where one path from a mark led.
pub struct Path {
    pub dead: bool,
    pub changes: BTreeMap<Slot, Known>,
}

impl Flow {
    /// Adds a variable that is so from the start of the function.
    pub fn declare(&mut self, known: Known) -> Slot {
        self.known.push(known);
        self.known.len() as Slot - 1
    }

    pub fn get(&self, slot: Slot) -> &Known {
        &self.known[slot as usize]
    }

    /// Changes what is known, without that counting as an assignment.
    pub fn assume(&mut self, slot: Slot, known: Known) {
        self.trail.push((slot, std::mem::replace(&mut self.known[slot as usize], known)));
    }

    pub fn assign(&mut self, slot: Slot, known: Known) {
        self.log.push((slot, known.clone()));
        self.assume(slot, known);
    }

    pub fn mark(&self) -> Mark {
        Mark { trail: self.trail.len(), log: self.log.len(), dead: self.dead }
    }

    /// Goes back to a mark, and gives the path that was taken from it.
    pub fn rewind(&mut self, mark: Mark) -> Path {
        let mut changes = BTreeMap::new();
        for (slot, before) in self.trail.drain(mark.trail..).rev() {
            changes.entry(slot).or_insert(std::mem::replace(&mut self.known[slot as usize], before));
        }
        Path { dead: std::mem::replace(&mut self.dead, mark.dead), changes }
    }

    /// Goes back to a mark as if nothing had been assigned since, as after a block whose variables are its own.
    pub fn forget(&mut self, mark: Mark) -> Path {
        self.log.truncate(mark.log);
        self.rewind(mark)
    }

    /// From a mark, goes to where one of the paths led.
    pub fn merge(&mut self, mut paths: Vec<Path>) {
        self.dead = paths.iter().all(|path| path.dead);
        paths.retain(|path| path.dead == self.dead);
        let (count, mut merged) = (paths.len(), BTreeMap::<Slot, (Known, usize)>::new());
        for (slot, known) in paths.into_iter().flat_map(|path| path.changes) {
            let both = |(so_far, paths): &mut (Known, usize)| (*so_far, *paths) = (so_far.join(&known), *paths + 1);
            merged.entry(slot).and_modify(both).or_insert((known, 1));
        }
        for (slot, (known, paths)) in merged {
            self.assume(slot, if paths < count { known.join(self.get(slot)) } else { known });
        }
    }

    /// From a mark, allows that any of the assignments made since may have happened.
    pub fn blur(&mut self, mark: Mark) {
        for index in mark.log..self.log.len() {
            let (slot, known) = &self.log[index];
            self.assume(*slot, known.join(self.get(*slot)));
        }
    }
}
