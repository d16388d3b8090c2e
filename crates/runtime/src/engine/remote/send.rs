//! The coordinator's half of an errand: sending it, and seeing it through the loss of workers.

use std::cell::Cell;
use std::time::Duration;

use promptscript_core::{Call, CallResult, Effect, EffectKind, Failure, Fault, Object, Outcome, Trigger, Value};

use super::desk::Desk;
use super::wire::{Asked, Came, Context, Errand, Report, Spot, Work};
use crate::adapters::Arguments;
use crate::engine::door::Passage;
use crate::engine::run::Halt;
use crate::{lock, to_json};

/// How often work that is safe to repeat is handed out in all. It may be what kills its workers.
const TRIES: u32 = 8;
/// The pause after a worker could not reach the store. Each later one is twice as long.
const FIRST_PAUSE: Duration = Duration::from_secs(1);

fn asked(call: &Call, input: &Value, params: &Object) -> Asked {
    Asked {
        module: call.offer.module.clone(),
        function: call.offer.function.clone(),
        input: input.clone(),
        params: params.clone(),
        schema: call.schema.clone(),
        timeout: call.policy.timeout,
    }
}

/// What an errand gave, as the result of a call.
fn result_of(outcome: Outcome) -> CallResult {
    match outcome {
        Outcome::Result(result) => result,
        Outcome::Failed(fault) => Failure::from(fault).into(),
        _ => Failure::new("a worker gave a call an outcome that is no result").into(),
    }
}

impl Passage<'_> {
    /// Fits a call's arguments to its offer. Only a path needs a worker, to say what file it names.
    pub(in crate::engine) async fn bind_away(
        &mut self,
        desk: &Desk,
        call: &Call,
    ) -> Result<Result<Arguments, CallResult>, Halt> {
        let bound = {
            let has_path = Cell::new(false);
            let bound = self.bind(call, &call.offer, &|value| {
                let describes = |object: &Object| object.get("path").or(object.get("name")).is_some();
                let is_path = value.as_str().is_some() || matches!(value, Value::Object(object) if describes(object));
                has_path.set(has_path.get() || is_path);
                value.as_file().cloned().map(Ok)
            });
            (!has_path.get()).then_some(bound)
        };
        if let Some(bound) = bound {
            return Ok(bound.map_err(CallResult::from));
        }
        let sent = self.send(desk, Work::Bind(asked(call, &call.input, &call.params)), false, false).await?;
        let result = result_of(sent.unwrap_or(Outcome::Done));
        let field = |name| if let Value::Object(fields) = &result.output { fields.get(name).cloned() } else { None };
        Ok(match (field("input"), field("params")) {
            (Some(input), Some(Value::Object(params))) => Ok(Arguments { input, params }),
            _ => Err(result),
        })
    }

    /// Has a worker make one attempt at a call. `None` is a write whose worker was lost.
    pub(in crate::engine) async fn send_call(
        &mut self,
        desk: &Desk,
        call: &Call,
        arguments: &Arguments,
    ) -> Result<Option<CallResult>, Halt> {
        let work = Work::Call(asked(call, &arguments.input, &arguments.params));
        Ok(self.send(desk, work, call.offer.effect == EffectKind::Write, call.offer.ai).await?.map(result_of))
    }

    /// Has a worker carry out an effect that is not a call.
    pub(in crate::engine) async fn send_other(&mut self, desk: &Desk) -> Result<Outcome, Halt> {
        let (work, lively) = match &self.request.effect {
            Effect::Object { name, op } => {
                let sent = self.send(desk, Work::Object(name.clone(), op.clone()), false, false).await?;
                return Ok(Outcome::Result(result_of(sent.unwrap_or(Outcome::Done))));
            }
            Effect::Emit { name, data } => {
                return match self.send(desk, Work::Emit(name.clone(), data.clone()), false, false).await? {
                    Some(Outcome::Failed(fault)) => Err(Halt::Limit(fault)),
                    _ => Ok(Outcome::Done),
                };
            }
            Effect::Judge { text, description } => {
                (Work::Judge { text: text.clone(), description: description.clone() }, false)
            }
            Effect::Ask { prompt, policy } => (Work::Ask(prompt.clone(), *policy), prompt.stream),
            _ => return Ok(Outcome::Failed(Fault::new("internal", "this effect is not for a worker"))),
        };
        Ok(self.send(desk, work, false, lively).await?.unwrap_or(Outcome::Done))
    }

    /// Hands work out until it has an outcome. Only work that is done `once` can end with none.
    async fn send(&mut self, desk: &Desk, work: Work, once: bool, lively: bool) -> Result<Option<Outcome>, Halt> {
        let (run, request) = (self.run, self.request);
        let mut context = Context {
            session: run.header.session.clone(),
            event: run.header.inputs.event.as_ref().map(|event| Trigger { data: Value::Null, ..event.clone() }),
            undoes: request.undoes.clone(),
            key: self.begun.key.clone(),
            earlier_runs: run.gate.earlier_runs().to_vec(),
            files: desk.files_in(|| to_json(&work)),
            parts: lock(&run.past).earlier.take_parts(self.begun.hash),
            round: (self.begun.attempts + self.begun.intents, 0),
            again: false,
        };
        let mut tries = 0;
        loop {
            let errand = Errand {
                number: 0,
                batch: None,
                lively,
                run: run.entry.id.clone(),
                home: desk.home.clone(),
                salt: run.entry.salt,
                program: desk.program.clone(),
                effect: request.id.clone(),
                spot: Spot::of(&request.site.place),
                work: work.clone(),
                context: context.clone(),
            };
            let report = desk.send(errand).await;
            tries += 1;
            let fault = match self.account_for(report, &mut context)? {
                Came::Outcome(outcome) => return Ok(Some(outcome)),
                // A write is refused before it begins, or not at all.
                Came::Limit(fault) if !once => return Err(Halt::Limit(fault)),
                Came::Operator(message) => match run.call_operator(request, &message).await? {
                    Some(refused) => refused,
                    None => continue,
                },
                Came::Limit(fault) | Came::Unfit(fault) if request.undoes.is_none() => {
                    lock(&run.unknown).swap_remove(&request.id);
                    if self.begun.intents > 0 {
                        self.withhold(&fault.message);
                    }
                    return Err(Halt::Limit(fault));
                }
                Came::Unsent(_) if tries < TRIES => {
                    run.sleep(FIRST_PAUSE * 2u32.pow(tries - 1)).await;
                    continue;
                }
                Came::Limit(fault) | Came::Unfit(fault) | Came::Unsent(fault) => fault,
                Came::Lost if once => return Ok(None),
                Came::Lost if tries < TRIES => continue,
                Came::Lost => {
                    Fault::new("worker-lost", format!("{TRIES} workers in a row were lost while they did this"))
                        .hint("their logs may say why")
                }
            };
            return Ok(Some(Outcome::Failed(fault)));
        }
    }

    /// Records and pays for what an errand did on its way, and keeps its replies for another try.
    fn account_for(&mut self, report: Report, context: &mut Context) -> Result<Came, Halt> {
        let (run, Report { came, spent, parts, .. }) = (self.run, report);
        // A report has all of its trail, which must then not be counted again.
        context.round.1 += u32::from(!parts.is_empty());
        context.again = parts.is_empty();
        for part in parts {
            let extra = context.keep(run.entry, &part).map_err(Halt::Storage)?;
            run.budget.restore(0, std::slice::from_ref(&extra));
            run.record(part, Some(&self.request.site), extra, false);
        }
        run.budget.restore(0, std::slice::from_ref(&spent));
        self.extra.ai_calls += spent.ai_calls;
        self.extra.tokens = self.extra.tokens.saturating_add(spent.tokens);
        self.extra.cost += spent.cost;
        self.extra.absorb(spent);
        Ok(came)
    }
}
