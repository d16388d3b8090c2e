//! Bringing a fresh machine to where its journal ends.

use std::collections::HashMap;

use promptscript_core::{Action, Effect, EffectId, EffectKind, Fault, Request, Status};

use super::driver::Driver;
use super::past::{Replay, fingerprint, is_unknown};
use crate::lock;

fn is_write(request: &Request) -> bool {
    matches!(&request.effect, Effect::Call(call) if call.offer.effect == EffectKind::Write)
}

impl Driver<'_> {
    /// Feeds the journal to the machine, and takes up the effects that it leaves outstanding.
    pub async fn replay(&mut self, replay: Replay) -> Result<Status, Fault> {
        let run = self.run;
        let departs = |what: String| {
            Fault::new("replay-mismatch", format!("run {} does not replay as it was recorded: {what}", run.entry.id))
                .hint(format!("`promptscript rerun {}` starts it again without repeating what it did", run.entry.id))
        };
        let same = |request: &Request, recorded: i64| match fingerprint(&request.effect) {
            (_, hash) if hash == recorded => Ok(()),
            (asked, _) => {
                let (line, asked) = (request.site.place.line(), promptscript_core::excerpt(&asked, 200));
                Err(departs(format!("effect {} on line {line} now asks for {asked}", request.id)))
            }
        };
        let mut outstanding: HashMap<EffectId, (u64, Request)> = HashMap::new();
        let (mut deliveries, mut interruption) = (replay.deliveries.into_iter().peekable(), replay.interruption);
        let mut abandoned: HashMap<EffectId, (u64, Request)> = HashMap::new();
        let mut started = 0;
        self.player.sent = replay.sent;
        let status = loop {
            let status = self.player.play(|action| match action {
                Action::Start(request) => {
                    if let Effect::Call(call) = &request.effect
                        && lock(&run.past).begun.get(&request.id).is_some_and(|begun| begun.unknown)
                    {
                        run.doubt(&request, &call.offer);
                    }
                    started += 1;
                    outstanding.insert(request.id.clone(), (started, request));
                }
                Action::Abandon(id) => {
                    abandoned.extend(outstanding.remove_entry(&id).filter(|(_, (_, request))| is_write(request)))
                }
                Action::Event(event) => run.record_step(event),
            });
            if matches!(status, Status::Finished(_)) {
                abandoned.extend(outstanding.drain());
            }
            // A write that was abandoned in flight may have finished all the same.
            while let Some(late) = deliveries.next_if(|next| abandoned.contains_key(&next.effect)) {
                if let Some((_, request)) = abandoned.remove(&late.effect).filter(|_| is_unknown(&late.outcome))
                    && let Effect::Call(call) = &request.effect
                {
                    run.doubt(&request, &call.offer);
                }
            }
            if let Some(recorded) = interruption.take_if(|recorded| recorded.slice == self.player.slices) {
                let site = recorded
                    .effect
                    .as_ref()
                    .and_then(|id| outstanding.get(id))
                    .map(|(_, request)| request.site.clone());
                self.interrupt(recorded, site);
                continue;
            }
            match status {
                status
                    if deliveries.peek().is_none() && interruption.is_none() && self.player.events >= replay.sent =>
                {
                    break status;
                }
                Status::Yielded => run.give_way().await,
                Status::Finished(_) => return Err(departs("the workflow ends before its journal does".into())),
                Status::Blocked => {
                    let delivery = deliveries.next().ok_or_else(|| departs("the journal lacks an outcome".into()))?;
                    let asked = outstanding.remove(&delivery.effect);
                    let (_, request) =
                        asked.ok_or_else(|| departs(format!("effect {} is not asked for", delivery.effect)))?;
                    same(&request, delivery.hash)?;
                    if let Effect::Call(call) = &request.effect {
                        if is_unknown(&delivery.outcome) {
                            run.doubt(&request, &call.offer);
                        }
                        run.budget.count_failure(&delivery.outcome);
                    }
                    self.player.machine.deliver(&delivery.effect, delivery.outcome);
                }
            }
        };
        let mut outstanding: Vec<_> = outstanding.into_values().collect();
        outstanding.sort_unstable_by_key(|(order, _)| *order);
        for (_, request) in outstanding {
            if let Some(begun) = lock(&run.past).begun.get(&request.id) {
                same(&request, begun.hash)?;
                lock(&run.unsettled).extend(begun.unknown.then(|| request.id.clone()));
            }
            self.flights.start(request);
        }
        Ok(status)
    }
}
