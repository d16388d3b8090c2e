//! What a run's journal, and those of the runs that it reruns, say has already happened.

use std::collections::{HashMap, VecDeque};

use promptscript_core::{Effect, EffectId, Failure, Fault, Outcome};
use serde::de::DeserializeOwned;

use crate::journal::{Entry, Extra, Interruption, Kind, Record, damaged};
use crate::to_json;

/// A request as the journal holds it, with its hash.
pub(super) fn fingerprint(effect: &Effect) -> (String, i64) {
    let json = to_json(effect);
    let hash = blake3::hash(json.as_bytes());
    (json, i64::from_le_bytes(*hash.as_bytes().first_chunk().expect("a hash has 32 bytes")))
}

/// An outcome that the machine was given.
pub(super) struct Delivery {
    pub effect: EffectId,
    pub hash: i64,
    pub outcome: Outcome,
}

/// How far an effect with no outcome had got.
#[derive(Clone, Copy, Default)]
pub(super) struct Begun {
    pub hash: i64,
    pub intents: u32,
    /// Whether it is a write whose last intent has no attempt to close it.
    pub unknown: bool,
    pub attempts: u32,
    /// When the last record was made, in milliseconds since the run began.
    pub at: i64,
}

/// What effects look up before they do anything.
#[derive(Default)]
pub(super) struct Past {
    pub begun: HashMap<EffectId, Begun>,
    /// The replies that each unfinished call has had, by the prompt's hash.
    pub parts: HashMap<EffectId, HashMap<i64, VecDeque<Outcome>>>,
    /// What succeeded in the runs that this one reruns, by the request's hash.
    earlier: HashMap<i64, VecDeque<Outcome>>,
    /// How many writes of each request those runs left unknown.
    doubts: HashMap<i64, u32>,
}

/// A run's own journal, ready to be fed to a fresh machine.
#[derive(Default)]
pub(super) struct Replay {
    pub is_resumed: bool,
    pub deliveries: Vec<Delivery>,
    pub interruption: Option<Interruption>,
    pub sent: u64,
    pub active: i64,
    pub calls: u32,
    /// Of the records that spent anything else.
    pub extras: Vec<Extra>,
}

pub(crate) fn parse<T: DeserializeOwned>(entry: &Entry, json: Option<&str>) -> Result<T, Fault> {
    serde_json::from_str(json.unwrap_or("{}"))
        .map_err(|error| damaged(&entry.id, format_args!("a record cannot be read ({error})")))
}

pub(crate) fn is_unknown(outcome: &Outcome) -> bool {
    matches!(outcome, Outcome::Result(result) if !result.success() && result.error_kind() == Some(Failure::UNKNOWN))
}

fn succeeded(outcome: &Outcome) -> bool {
    match outcome {
        Outcome::Result(result) => result.success(),
        other => !matches!(other, Outcome::Failed(_)),
    }
}

impl Past {
    /// The outcome of an equal request in an earlier run. Each is given once.
    pub fn reuse(&mut self, hash: i64) -> Option<Outcome> {
        self.earlier.get_mut(&hash)?.pop_front()
    }

    /// Whether an earlier run left an equal write unknown. Each is reported once.
    pub fn take_doubt(&mut self, hash: i64) -> bool {
        self.doubts.get_mut(&hash).filter(|count| **count > 0).map(|count| *count -= 1).is_some()
    }

    /// Goes through a run's records, keeping [`Self::begun`] up to date and passing on each outcome.
    fn walk(
        &mut self,
        entry: &Entry,
        records: &[Record],
        mut visit: impl FnMut(&mut Self, &Record, i64, Extra, Option<Outcome>),
    ) -> Result<(), Fault> {
        for record in records
            .iter()
            .filter(|record| matches!(record.kind, Kind::Intent | Kind::Attempt | Kind::Done | Kind::Part))
        {
            let extra: Extra =
                if record.extra.is_some() { parse(entry, record.extra.as_deref())? } else { Extra::default() };
            let outcome = record.body.as_deref().map(|body| parse(entry, Some(body))).transpose()?;
            let earlier = if record.kind == Kind::Part { None } else { self.begun.remove(&record.effect) };
            let hash = record.hash.or(earlier.map(|begun| begun.hash)).unwrap_or_default();
            if earlier.is_none() && !extra.reused {
                // A rerun records nothing of a doubted write until a person has settled the doubt.
                self.take_doubt(hash);
            }
            let so_far = Begun { hash, at: record.at, ..earlier.unwrap_or_default() };
            let begun = match record.kind {
                Kind::Intent => Some(Begun { intents: so_far.intents + 1, unknown: !extra.repeatable, ..so_far }),
                Kind::Attempt => Some(Begun { attempts: so_far.attempts + 1, unknown: false, ..so_far }),
                _ => None,
            };
            self.begun.extend(begun.map(|begun| (record.effect.clone(), begun)));
            visit(self, record, hash, extra, outcome);
        }
        Ok(())
    }

    /// Takes in one of the runs that this one reruns. They must come oldest first.
    pub fn learn(&mut self, entry: &Entry, records: &[Record]) -> Result<(), Fault> {
        let mut done: Vec<(EffectId, i64)> = Vec::new();
        self.walk(entry, records, |past, record, hash, extra, outcome| match (outcome, extra.undoes) {
            _ if record.kind == Kind::Attempt => {}
            (Some(outcome), _) if is_unknown(&outcome) => *past.doubts.entry(hash).or_default() += 1,
            (Some(outcome), None) if succeeded(&outcome) => {
                done.push((record.effect.clone(), hash));
                if !extra.reused {
                    past.earlier.entry(hash).or_default().push_back(outcome);
                }
            }
            (Some(outcome @ Outcome::Result(_)), Some(undone)) if succeeded(&outcome) => {
                // What was undone must be done again, with all that a workflow did inside it.
                let inside = |effect: &EffectId| {
                    effect.strip_prefix(undone.as_str()).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
                };
                for (_, hash) in done.extract_if(.., |(effect, _)| inside(effect)) {
                    past.earlier.get_mut(&hash).and_then(VecDeque::pop_back);
                }
            }
            _ => {}
        })?;
        for begun in std::mem::take(&mut self.begun).into_values().filter(|begun| begun.unknown) {
            *self.doubts.entry(begun.hash).or_default() += 1;
        }
        Ok(())
    }

    /// Takes in the run's own records.
    pub fn recall(&mut self, entry: &Entry, records: &[Record]) -> Result<Replay, Fault> {
        let last = |kind| records.iter().rev().find(|record| record.kind == kind).map(|record| record.body.as_deref());
        let mut replay = Replay {
            is_resumed: true,
            interruption: last(Kind::Interrupt).map(|body| parse(entry, body)).transpose()?,
            sent: last(Kind::Sent).map_or(Ok(0), |body| parse(entry, body))?,
            active: records.last().map_or(0, |record| record.active),
            ..Replay::default()
        };
        self.walk(entry, records, |past, record, hash, extra, outcome| {
            if extra.reused {
                past.reuse(hash);
            }
            replay.calls += record.calls;
            if extra.ai_calls > 0 || extra.tokens > 0 || !extra.files.is_empty() {
                replay.extras.push(extra);
            }
            match (record.kind, outcome) {
                (Kind::Part, Some(reply @ Outcome::Reply(_))) => {
                    past.parts.entry(record.effect.clone()).or_default().entry(hash).or_default().push_back(reply);
                }
                (Kind::Done, Some(outcome)) => {
                    past.parts.remove(&record.effect);
                    replay.deliveries.push(Delivery { effect: record.effect.clone(), hash, outcome });
                }
                _ => {}
            }
        })?;
        Ok(replay)
    }
}
