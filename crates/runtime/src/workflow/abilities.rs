//! What a workflow can do at most.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};
use promptscript_core::schedule::Schedule;
use promptscript_core::{EcoString, EffectKind, Object, Summary, eco_format};
use serde::Serialize;

use super::Workflow;

/// Something that a workflow may use, and how often.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Ability {
    /// An offer, `~=`, a model's role or an object.
    pub name: EcoString,
    pub effect: EffectKind,
    pub ai: bool,
    /// `None` if it depends on the data, so that only the limits bound it.
    pub most: Option<u64>,
    /// The parameters that say where something goes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub destinations: Vec<EcoString>,
}

/// All that a workflow and the workflows that it calls may do.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Abilities {
    pub calls: Vec<Ability>,
    pub models: Vec<Ability>,
    pub objects: Vec<Ability>,
    /// The events that start its handlers.
    pub watches: Vec<Watching>,
    /// The events that it emits, each of which may start other workflows.
    pub emits: BTreeSet<EcoString>,
}

/// An event that starts a handler.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Watching {
    pub event: EcoString,
    /// Its arguments. A timer has `when`.
    pub params: Object,
}

impl Watching {
    /// A timer's schedule, and its next few firings in the zone that it keeps.
    pub fn firings(&self, default_zone: &str) -> Option<(Schedule, Vec<ZonedDateTime>)> {
        let schedule = Schedule::parse(self.params.get("when")?.as_str()?).ok().filter(|_| self.event == "time")?;
        let zone = TimeZone::get(schedule.zone().unwrap_or(default_zone)).ok()?;
        let times = std::iter::successors(Some(Timestamp::now()), |after| schedule.next_after(*after, &zone));
        let next = times.skip(1).take(3).map(|time| time.to_zoned_datetime(zone.clone())).collect();
        Some((schedule, next))
    }
}

impl Abilities {
    /// Whether it may do something that cannot be taken back, itself or through a workflow that its events start.
    pub fn writes(&self) -> bool {
        !self.emits.is_empty()
            || self.calls.iter().chain(&self.objects).any(|ability| ability.effect == EffectKind::Write)
    }
}

impl Workflow {
    pub fn abilities(&self) -> Abilities {
        let ability = |name, effect, ai, most| Ability { name, effect, ai, most, destinations: Vec::new() };
        let calls = self.tally(|summary| {
            let calls = summary.calls.iter().map(|call| Ability {
                destinations: call
                    .what
                    .params
                    .iter()
                    .filter(|param| param.destination)
                    .map(|param| param.name.clone())
                    .collect(),
                ..ability(eco_format!("{}", call.what), call.what.effect, call.what.ai, call.most)
            });
            calls.collect()
        });
        let models = self.tally(|summary| {
            let judgements = summary.judgements.iter().map(|judgement| ("~=".into(), judgement.most));
            let prompts = summary.prompts.iter().map(|prompt| (eco_format!("the {} model", prompt.what), prompt.most));
            judgements.chain(prompts).map(|(name, most)| ability(name, EffectKind::Read, true, most)).collect()
        });
        let objects = self.tally(|summary| {
            let effect = |changes| if changes { EffectKind::Write } else { EffectKind::Read };
            summary
                .objects
                .iter()
                .map(|used| ability(eco_format!("@{}", used.what.0), effect(used.what.1), false, used.most))
                .collect()
        });
        Abilities {
            calls,
            models,
            objects,
            emits: self.summaries().flat_map(|summary| summary.emits.iter().cloned()).collect(),
            watches: self
                .summary()
                .watches
                .iter()
                .map(|watch| Watching { event: watch.event.clone(), params: watch.params.clone() })
                .collect(),
        }
    }

    /// Adds up the uses of each thing. How often a called workflow runs is not worked out.
    fn tally(&self, uses: impl Fn(&Summary) -> Vec<Ability>) -> Vec<Ability> {
        let mut totals: IndexMap<EcoString, Ability> = IndexMap::new();
        for (depth, summary) in self.summaries().enumerate() {
            for used in uses(summary) {
                let most = used.most.filter(|_| depth == 0);
                let total = totals.entry(used.name.clone()).or_insert(Ability { most: Some(0), ..used.clone() });
                total.most = total.most.zip(most).and_then(|(so_far, more)| so_far.checked_add(more));
                total.effect = total.effect.max(used.effect);
            }
        }
        totals.into_values().collect()
    }
}
