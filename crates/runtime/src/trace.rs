//! A run's journal, as a person reads it.

use std::collections::HashMap;

use promptscript_core::{EcoString, EffectId, Fault, Inputs, Json, Outcome, StepTrace, is_default};
use serde::Serialize;

use crate::Runtime;
use crate::engine::past::{is_unknown, parse};
use crate::journal::{Extra, Kind};
use crate::recorded::{Recorded, RunInfo};
use crate::report::{End, RunStatus};

/// All that is known of a run.
#[derive(Clone, Debug, Serialize)]
pub struct Trace {
    #[serde(flatten)]
    pub info: RunInfo,
    pub inputs: Inputs,
    /// The revision of the document that ran.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<EcoString>,
    /// In the order in which they ended, and then those that did not.
    pub entries: Vec<TraceEntry>,
    /// How it last ended or paused.
    pub end: Option<End>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum TraceState {
    #[default]
    Done,
    /// An attempt that failed, and was not the last.
    Retried,
    /// A model's reply to a module, inside a call.
    Part,
    /// It was begun, and has no outcome.
    Open,
    /// A write that may or may not have happened.
    Unknown,
    /// A node of a document.
    Step,
}

/// One effect, or one node of a document.
#[derive(Clone, Debug, Default, Serialize)]
pub struct TraceEntry {
    pub state: TraceState,
    #[serde(skip_serializing_if = "is_default")]
    pub effect: EffectId,
    /// The source, if it is not the run's own workflow.
    #[serde(skip_serializing_if = "is_default")]
    pub file: Option<EcoString>,
    pub line: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub node: Option<EcoString>,
    /// The effect as the journal holds it, such as `{"call": {"offer": …, "input": …}}`.
    #[serde(skip_serializing_if = "Json::is_null")]
    pub request: Json,
    #[serde(skip_serializing_if = "is_default")]
    pub outcome: Option<Outcome>,
    #[serde(skip_serializing_if = "is_default")]
    pub step: Option<StepTrace>,
    /// When it was recorded, in milliseconds since the run began.
    pub at_ms: i64,
    pub took_ms: i64,
    pub tokens: u64,
    pub cost: f64,
    /// Whether a rerun took it from an earlier run.
    #[serde(skip_serializing_if = "is_default")]
    pub reused: bool,
}

impl Runtime {
    /// Reads a run's trace. It needs none of the run's modules or models.
    pub fn trace(&self, run: &str) -> Result<Trace, Fault> {
        let Recorded { entry, info, records, end } = self.recorded(run, usize::MAX)?;
        let (header, _) = crate::engine::first_record(&entry, &records)?;
        let mut entries = Vec::new();
        let mut requests: HashMap<EffectId, Json> = HashMap::new();
        let mut open: indexmap::IndexMap<EffectId, TraceEntry> = indexmap::IndexMap::new();
        for record in
            records.into_iter().filter(|record| !matches!(record.kind, Kind::Start | Kind::Sent | Kind::Interrupt))
        {
            let Extra { file, node, repeatable, reused, tokens, cost, .. } = parse(&entry, record.extra.as_deref())?;
            let (effect, line, at_ms, took_ms) = (record.effect, record.line, record.at, record.took);
            let mut traced = TraceEntry {
                effect: effect.clone(),
                file,
                line,
                node,
                at_ms,
                took_ms,
                tokens,
                cost,
                reused,
                ..TraceEntry::default()
            };
            if record.kind == Kind::Step {
                entries.push(TraceEntry {
                    state: TraceState::Step,
                    step: Some(parse(&entry, record.body.as_deref())?),
                    ..traced
                });
                continue;
            }
            traced.outcome = record.body.as_deref().map(|body| parse(&entry, Some(body))).transpose()?;
            traced.request = match &record.request {
                Some(request) => parse(&entry, Some(request))?,
                None => requests.get(&effect).cloned().unwrap_or_default(),
            };
            traced.state = match record.kind {
                Kind::Part => TraceState::Part,
                Kind::Attempt => TraceState::Retried,
                Kind::Intent if repeatable => TraceState::Open,
                Kind::Intent => TraceState::Unknown,
                _ if traced.outcome.as_ref().is_some_and(is_unknown) => TraceState::Unknown,
                _ => TraceState::Done,
            };
            match record.kind {
                Kind::Intent | Kind::Attempt => drop(requests.insert(effect.clone(), traced.request.clone())),
                Kind::Done => drop(requests.remove(&effect)),
                _ => {}
            }
            match record.kind {
                // An intent that another follows was a write that a person had sent again.
                Kind::Intent => {
                    entries.extend(open.insert(effect, traced).filter(|first| first.state == TraceState::Unknown))
                }
                Kind::Part => entries.push(traced),
                _ => {
                    open.swap_remove(&effect);
                    entries.push(traced);
                }
            }
        }
        let in_flight = info.status == RunStatus::Running;
        entries.extend(
            open.into_values()
                .map(|left| if in_flight { TraceEntry { state: TraceState::Open, ..left } } else { left }),
        );
        Ok(Trace { info, inputs: header.inputs, revision: header.revision, entries, end })
    }
}
