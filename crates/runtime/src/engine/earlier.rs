//! What a rerun takes over from the runs before it.

use std::collections::{HashMap, HashSet, VecDeque};

use indexmap::IndexMap;
use promptscript_core::{EcoString, EffectId, Fault, Json, Outcome};
use serde::{Deserialize, Serialize};

use super::past::{is_unknown, walk};
use super::run::key_of;
use crate::journal::{Entry, Extra, Kind, Record};
use crate::report::UnknownWrite;

/// The kinds of failure after which a call may have done its work all the same.
const UNANSWERED: [&str; 4] = ["timeout", "crashed", "network", "bad_output"];

/// Everything here is by the hash of a request, and is given out once.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Earlier {
    /// Each with a number of its own.
    successes: HashMap<i64, VecDeque<(usize, Outcome)>>,
    numbered: usize,
    /// The prompts that each call had replies to.
    parts: HashMap<i64, Vec<i64>>,
    /// The writes that may or may not have happened.
    doubts: IndexMap<i64, Vec<UnknownWrite>>,
    /// The keys of the idempotent calls that may or may not have happened.
    keys: HashMap<i64, Vec<EcoString>>,
    /// The ids of the runs.
    pub runs: Vec<EcoString>,
}

/// One of the runs before a rerun.
pub(super) struct Ancestor<'a> {
    pub entry: &'a Entry,
    /// With their requests.
    pub records: &'a [Record],
    /// Whether its machine ran to its end, so that no `undo` was left half done.
    pub finished: bool,
    /// The files that have changed since, by path and by name, as JSON.
    pub stale: &'a [String],
}

/// What came of the calls in one `undo` that change something.
#[derive(Default)]
struct Undo {
    succeeded: bool,
    failed: bool,
    unknown: bool,
}

fn succeeded(outcome: &Outcome) -> bool {
    match outcome {
        Outcome::Result(result) => result.success(),
        other => !matches!(other, Outcome::Failed(_)),
    }
}

fn is_unanswered(outcome: &Outcome) -> bool {
    matches!(outcome, Outcome::Result(result) if result.error_kind().is_some_and(|kind| UNANSWERED.contains(&kind)))
}

impl Earlier {
    pub fn reuse(&mut self, hash: i64) -> Option<Outcome> {
        self.successes.get_mut(&hash)?.pop_front().map(|(_, outcome)| outcome)
    }

    /// The replies that a call had, each with its prompt's hash, for a worker to have at hand.
    pub fn take_parts(&mut self, call: i64) -> Vec<(i64, Outcome)> {
        let prompts = self.parts.remove(&call).unwrap_or_default();
        prompts.into_iter().filter_map(|prompt| Some((prompt, self.reuse(prompt)?))).collect()
    }

    pub fn take_doubt(&mut self, hash: i64) -> bool {
        self.doubts.get_mut(&hash).and_then(Vec::pop).is_some()
    }

    pub fn take_key(&mut self, hash: i64) -> Option<EcoString> {
        self.keys.get_mut(&hash)?.pop()
    }

    /// The unknown writes that nothing has asked about.
    pub fn doubts(&self) -> impl Iterator<Item = UnknownWrite> {
        self.doubts.values().flatten().cloned()
    }

    /// Takes out the doubt or the key that a record says its effect took.
    pub fn account(&mut self, hash: i64, extra: &Extra) {
        if extra.settles {
            self.take_doubt(hash);
        }
        if let Some(key) = &extra.key {
            self.keys.entry(hash).or_default().retain(|other| other != key);
        }
    }

    /// Takes in a run. They must come oldest first.
    pub fn learn(&mut self, Ancestor { entry, records, finished, stale }: Ancestor) -> Result<(), Fault> {
        let firsts = records.iter().rev().filter(|record| record.kind != Kind::Part && record.hash.is_some());
        let firsts: HashMap<&EffectId, &Record> = firsts.map(|record| (&record.effect, record)).collect();
        let request =
            |effect: &EffectId| firsts.get(effect).and_then(|first| first.request.as_deref()).unwrap_or_default();
        let describe = |effect: &EffectId| {
            let call = serde_json::from_str::<Json>(request(effect)).unwrap_or_default();
            UnknownWrite {
                module: call["call"]["offer"].as_str().unwrap_or_default().into(),
                line: firsts.get(effect).map_or(0, |first| first.line),
            }
        };
        let mut done: IndexMap<EffectId, (i64, usize)> = IndexMap::new();
        let mut reuses: HashMap<i64, usize> = HashMap::new();
        let mut undos: IndexMap<EffectId, Undo> = IndexMap::new();
        // The readings of each value in the memory since the run last changed it.
        let mut readings: HashMap<EcoString, Vec<(i64, usize)>> = HashMap::new();

        let unfinished = walk(entry, records, |record, begun, extra, outcome| {
            let (effect, hash, changes) =
                (&record.effect, begun.hash, begun.intents > 0 && request(&record.effect).starts_with("{\"call\""));
            self.account(hash, &extra);
            let Some(outcome) = outcome.filter(|_| record.kind != Kind::Attempt) else { return };
            if is_unknown(&outcome) {
                self.doubts.entry(hash).or_default().push(describe(effect));
            }
            if let Some(name) = &extra.remembers {
                readings.remove(name);
            }
            if let Some(undone) = extra.undoes {
                let undo = undos.entry(undone).or_default();
                undo.succeeded |= changes && succeeded(&outcome);
                undo.failed |= record.kind == Kind::Done && !succeeded(&outcome);
                undo.unknown |= changes && (is_unknown(&outcome) || is_unanswered(&outcome));
            } else if extra.reused {
                let nth = reuses.entry(hash).and_modify(|nth| *nth += 1).or_default();
                let taken = self.successes.get(&hash).and_then(|successes| successes.get(*nth));
                done.extend(
                    taken.filter(|_| record.kind == Kind::Done).map(|(number, _)| (effect.clone(), (hash, *number))),
                );
            } else if !succeeded(&outcome) {
                self.keys
                    .entry(hash)
                    .or_default()
                    .extend((changes && is_unanswered(&outcome)).then(|| key_of(entry, effect, begun)));
            } else if changes || record.kind == Kind::Part || !stale.iter().any(|file| request(effect).contains(file)) {
                if let Some(call) =
                    firsts.get(effect).and_then(|first| first.hash).filter(|_| record.kind == Kind::Part)
                {
                    self.parts.entry(call).or_default().push(hash);
                }
                self.numbered += 1;
                if let Some(name) = extra.recalls.filter(|_| !changes) {
                    readings.entry(name).or_default().push((hash, self.numbered));
                }
                self.successes.entry(hash).or_default().push_back((self.numbered, outcome));
                done.extend((record.kind == Kind::Done).then(|| (effect.clone(), (hash, self.numbered))));
            }
        })?;
        // Other runs may have changed those values since, and to go on from the old ones would undo their work. But
        // a change that was cut off may have been made, and then to read again would make it twice.
        let may_have_remembered =
            |effect: &EffectId| ["{\"call\"", "{\"object\""].iter().any(|kind| request(effect).starts_with(kind));
        if !unfinished.iter().any(|(effect, begun)| begun.intents > 0 && may_have_remembered(effect)) {
            let stale: HashSet<(i64, usize)> = readings.into_values().flatten().collect();
            for hash in stale.iter().map(|(hash, _)| *hash).collect::<HashSet<_>>() {
                self.successes.entry(hash).or_default().retain(|(number, _)| !stale.contains(&(hash, *number)));
            }
        }
        for (effect, begun) in unfinished.iter().filter(|(_, begun)| begun.intents > 0) {
            match begun.unknown {
                true => self.doubts.entry(begun.hash).or_default().push(describe(effect)),
                false => self.keys.entry(begun.hash).or_default().push(key_of(entry, effect, begun)),
            }
            if let Some(undone) = &begun.undoes {
                undos.entry(undone.clone()).or_default().unknown = true;
            }
        }

        // What was undone must be done again, with all that a workflow did inside it. Where nobody can
        // tell whether it was undone, a person is asked.
        done.sort_unstable_keys();
        for (undone, undo) in undos.iter().filter(|(_, undo)| undo.succeeded || undo.unknown) {
            let inside = format!("{undone}/");
            let from = done.partition_point(|effect, _| effect.as_str() < inside.as_str());
            let nested = done[from..].iter().take_while(|(effect, _)| effect.starts_with(&inside));
            for (effect, (hash, number)) in done.get_key_value(undone).into_iter().chain(nested) {
                self.successes.entry(*hash).or_default().retain(|(other, _)| other != number);
                let write = describe(effect);
                if (undo.unknown || undo.failed || !finished) && !write.module.is_empty() {
                    self.doubts.entry(*hash).or_default().push(write);
                }
            }
        }
        self.runs.push(entry.id.clone());
        Ok(())
    }
}
