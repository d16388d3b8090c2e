//! The values that a statement can see.

use std::collections::HashSet;
use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};

use promptscript_core::units::show_size;
use promptscript_core::{EcoString, Fault, File, Limits, MAX_VALUE_DEPTH, Meter, Value};

use super::Run;
use crate::names::key;

/// How a value came into the scope.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Origin {
    /// An object, as it was after so many changes by this run.
    Object(u64),
    /// The input, the event or a loop's item.
    Given,
    Result,
    /// An optional statement that failed. Its value is the error.
    Failure,
}

/// A value under a name.
pub struct Entry {
    pub name: EcoString,
    pub about: EcoString,
    pub origin: Origin,
    pub value: Value,
    /// The file that the value is the text of.
    pub file: Option<Arc<File>>,
    /// The value as a model sees it, with the text of any files in it, once that has been worked out.
    pub opened: OnceLock<EcoString>,
    key: EcoString,
    meter: Arc<Meter>,
}

impl Entry {
    /// An entry that counts against the run's memory until it is dropped.
    pub fn new(run: &Run, name: EcoString, about: EcoString, origin: Origin, value: Value) -> Result<Self, Fault> {
        let (limits, size) = (&run.setup.limits, value.size());
        if value.depth() >= MAX_VALUE_DEPTH {
            return Err(Fault::new("too-deep", format!("this value is nested more than {MAX_VALUE_DEPTH} deep")));
        }
        let held = run.meter.memory.fetch_add(size, Ordering::Relaxed) + size;
        let (key, meter) = (key(&name), run.meter.clone());
        let entry = Self { name, about, origin, value, file: None, opened: OnceLock::new(), key, meter };
        check_size("output_size", size, limits.output_size)?;
        check_size("memory", held, limits.memory)?;
        Ok(entry)
    }
}

/// Refuses more bytes than a limit allows.
pub fn check_size(limit: &str, used: usize, most: usize) -> Result<(), Fault> {
    if used > most { Err(Limits::exceeded(limit, show_size(used as u64), show_size(most as u64))) } else { Ok(()) }
}

impl Drop for Entry {
    fn drop(&mut self) {
        self.meter.memory.fetch_sub(self.value.size(), Ordering::Relaxed);
    }
}

/// Entries in the order in which they came. A loop's body starts with a copy.
#[derive(Clone, Default)]
pub struct Scope {
    /// Each with whether a model sees it when its statement does not mention it.
    entries: Vec<(Arc<Entry>, bool)>,
    /// How many results have needed a number for a name.
    pub numbered: usize,
    /// The latest result, or the failure that took its place.
    pub previous: Option<Arc<Entry>>,
}

impl Scope {
    fn position(&self, name: &str) -> Option<usize> {
        let wanted = key(name);
        self.entries.iter().rposition(|(entry, _)| entry.key == wanted)
    }

    pub fn get(&self, name: &str) -> Option<&Arc<Entry>> {
        self.position(name).map(|index| &self.entries[index].0)
    }

    /// Takes out whatever has this name.
    pub fn remove(&mut self, name: &str) {
        if let Some(index) = self.position(name) {
            self.entries.remove(index);
        }
    }

    pub fn push(&mut self, entry: Arc<Entry>) {
        self.entries.push((entry, true));
    }

    pub fn show(&mut self, name: &str, shown: bool) {
        if let Some(index) = self.position(name) {
            self.entries[index].1 = shown;
        }
    }

    pub fn shown(&self) -> impl Iterator<Item = &Arc<Entry>> {
        self.entries.iter().filter(|(_, shown)| *shown).map(|(entry, _)| entry)
    }

    /// The names of what is here and not in an outer scope.
    pub fn names_beyond(&self, outer: &Self) -> Vec<EcoString> {
        let inherited: HashSet<_> = outer.entries.iter().map(|(entry, _)| Arc::as_ptr(entry)).collect();
        let own = self.entries.iter().filter(|(entry, _)| !inherited.contains(&Arc::as_ptr(entry)));
        own.map(|(entry, _)| entry.name.clone()).collect()
    }
}
