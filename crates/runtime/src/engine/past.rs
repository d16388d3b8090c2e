//! What a run's journal says has already happened.

use std::collections::{HashMap, VecDeque};

use promptscript_core::{EcoString, Effect, EffectId, Failure, Fault, Outcome};
use serde::de::DeserializeOwned;

use super::earlier::Earlier;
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
#[derive(Clone, Default)]
pub(super) struct Begun {
    pub hash: i64,
    pub intents: u32,
    /// Whether it is a write whose last intent has no attempt to close it.
    pub unknown: bool,
    pub attempts: u32,
    /// When the last record was made, in milliseconds since the run began.
    pub at: i64,
    /// The key that it took over from an earlier run.
    pub key: Option<EcoString>,
    pub undoes: Option<EffectId>,
}

/// What effects look up before they do anything.
#[derive(Default)]
pub(super) struct Past {
    pub begun: HashMap<EffectId, Begun>,
    /// The replies that each unfinished call has had, by the prompt's hash.
    pub parts: HashMap<EffectId, HashMap<i64, VecDeque<Outcome>>>,
    pub earlier: Earlier,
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

/// Goes through the records of a run's effects, each with how far its effect had got by then. Gives
/// the effects that have no outcome.
pub(super) fn walk(
    entry: &Entry,
    records: &[Record],
    mut visit: impl FnMut(&Record, &Begun, Extra, Option<Outcome>),
) -> Result<HashMap<EffectId, Begun>, Fault> {
    let mut unfinished = HashMap::new();
    for record in
        records.iter().filter(|record| matches!(record.kind, Kind::Intent | Kind::Attempt | Kind::Done | Kind::Part))
    {
        let extra: Extra =
            if record.extra.is_some() { parse(entry, record.extra.as_deref())? } else { Extra::default() };
        let outcome = record.body.as_deref().map(|body| parse(entry, Some(body))).transpose()?;
        let mut begun: Begun =
            if record.kind == Kind::Part { None } else { unfinished.remove(&record.effect) }.unwrap_or_default();
        (begun.hash, begun.at) = (record.hash.unwrap_or(begun.hash), record.at);
        (begun.key, begun.undoes) = (begun.key.or_else(|| extra.key.clone()), extra.undoes.clone());
        begun.unknown = record.kind == Kind::Intent && !extra.repeatable;
        begun.intents += u32::from(record.kind == Kind::Intent);
        begun.attempts += u32::from(record.kind == Kind::Attempt);
        visit(record, &begun, extra, outcome);
        if matches!(record.kind, Kind::Intent | Kind::Attempt) {
            unfinished.insert(record.effect.clone(), begun);
        }
    }
    Ok(unfinished)
}

impl Past {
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
        self.begun = walk(entry, records, |record, &Begun { hash, .. }, extra, outcome| {
            self.earlier.account(hash, &extra);
            if extra.reused {
                self.earlier.reuse(hash);
            }
            replay.calls += record.calls;
            if extra.ai_calls > 0 || extra.tokens > 0 || !extra.files.is_empty() {
                replay.extras.push(extra);
            }
            match (record.kind, outcome) {
                (Kind::Part, Some(reply @ Outcome::Reply(_))) => {
                    self.parts.entry(record.effect.clone()).or_default().entry(hash).or_default().push_back(reply);
                }
                (Kind::Done, Some(outcome)) => {
                    self.parts.remove(&record.effect);
                    replay.deliveries.push(Delivery { effect: record.effect.clone(), hash, outcome });
                }
                _ => {}
            }
        })?;
        Ok(replay)
    }
}
