//! A call's way through the door: arguments, budget, destinations, intent, attempts.

use std::time::Duration;

use promptscript_core::{
    Call, CallResult, EffectId, EffectKind, Failure, Object, Offer, Outcome, Type, Value, excerpt, units,
};

use super::door::Passage;
use super::host::CallHost;
use super::people::Question;
use super::remote::Desk;
use super::run::{Halt, Run};
use crate::adapters::{Arguments, Resolve, bind, conform};
use crate::journal::Kind;
use crate::lock;
use crate::registry::Backend;
use crate::wait::{Decision, WaitKind};

const FIRST_BACKOFF: Duration = Duration::from_secs(1);
const LONGEST_BACKOFF: Duration = Duration::from_secs(3600);
/// An `undo` outlives the run's time limit, so it gets one of its own.
const UNDO_TIMEOUT: Duration = Duration::from_secs(300);

/// How long to wait before another attempt, if there is to be one. `made` counts those so far.
pub(super) fn retry_pause(call: &Call, made: u32, result: &CallResult) -> Option<Duration> {
    let may_retry = result.retryable() && result.error_kind() != Some(Failure::UNKNOWN);
    if !may_retry || made >= call.policy.attempts.unwrap_or(1) {
        return None;
    }
    let first = call.policy.backoff.unwrap_or(FIRST_BACKOFF);
    let doubled = first.saturating_mul(2u32.saturating_pow(made - 1)).min(LONGEST_BACKOFF.max(first));
    let asked =
        result.metadata.get("retry_after").and_then(Value::as_f64).and_then(|s| Duration::try_from_secs_f64(s).ok());
    Some(doubled.max(asked.unwrap_or_default().min(LONGEST_BACKOFF)))
}

/// The failure of a call that ran out of time.
pub(super) fn timed_out(offer: &Offer, after: Duration) -> Failure {
    let late = format!("{offer} timed out after {}", units::show_duration(after));
    match offer.effect {
        EffectKind::Write => {
            Failure::new(format!("{late}, so it may or may not have done its work")).kind(Failure::UNKNOWN)
        }
        _ => Failure::new(late).kind("timeout").retryable(),
    }
}

/// Where a call is carried out.
#[derive(Clone, Copy)]
enum Route<'a> {
    Here(&'a Backend),
    /// On whichever worker is free.
    Away(&'a Desk),
}

/// Counts a write as in flight.
struct Sending<'a>(&'a Run<'a>, &'a EffectId);

impl Drop for Sending<'_> {
    fn drop(&mut self) {
        lock(&self.0.sending).remove(self.1);
    }
}

impl Passage<'_> {
    pub async fn call(&mut self, call: &Call) -> Result<CallResult, Halt> {
        let run = self.run;
        let route = match (run.workflow.backend(&call.offer), run.desk()) {
            (Some((backend, offer)), None) => Some((Route::Here(backend), offer)),
            // A coordinator goes by the offer as the run stored it, whatever the machine that it is on has.
            (Some((own @ (Backend::Person | Backend::Workflow(_)), _)), _) => Some((Route::Here(own), &call.offer)),
            (_, desk) => desk.map(|desk| (Route::Away(desk), &call.offer)),
        };
        let mut result = match route {
            Some((route, offer)) => self.call_offer(call, route, offer).await?,
            None => Failure::new(format!("{} is no longer registered", call.offer)).into(),
        };
        run.runtime.secrets.result(&mut result);
        Ok(result)
    }

    async fn call_offer(&mut self, call: &Call, route: Route<'_>, offer: &Offer) -> Result<CallResult, Halt> {
        let run = self.run;
        let is_workflow = matches!(route, Route::Here(Backend::Workflow(_)));
        let writes = offer.effect == EffectKind::Write && !is_workflow;
        // This comes before the arguments, which the write itself may have made invalid.
        self.extra.settles = writes && self.begun.intents == 0 && lock(&run.past).earlier.take_doubt(self.begun.hash);
        if (self.begun.unknown || self.extra.settles)
            && let Some(settled) = Box::pin(self.settle_unknown(call)).await?
        {
            return Ok(settled);
        }
        let arguments = match run.desk() {
            Some(desk) => Box::pin(self.bind_away(desk, call)).await?,
            None => self.bind(call, offer, &|value| run.gate.resolve(value)).map_err(CallResult::from),
        };
        let arguments = match arguments {
            Ok(arguments) => arguments,
            Err(failed) => return Ok(self.pay(false)?.map_or(failed, CallResult::from)),
        };
        if offer.params.iter().any(|param| param.destination)
            && let Some(denied) = Box::pin(self.guard_destinations(offer, &arguments)).await?
        {
            return Ok(denied.into());
        }
        loop {
            run.may_begin(self.request)?;
            if offer.output.is_file() && !writes && !is_workflow {
                run.budget.room_for_file().map_err(Halt::Limit)?;
            }
            if let Some(refused) = self.pay(offer.ai && !is_workflow)? {
                return Ok(refused.into());
            }
            let result = match route {
                Route::Here(Backend::Person) => return Box::pin(self.ask_person(call, offer, &arguments)).await,
                // The machine that nests workflows takes it from here.
                Route::Here(Backend::Workflow(_)) => return Ok(arguments.admitted()),
                _ => self.attempt(call, route, offer, &arguments).await?,
            };
            let Some(mut result) = result else {
                self.begun.unknown = true;
                lock(&run.unsettled).push(self.request.id.clone());
                match Box::pin(self.settle_unknown(call)).await? {
                    Some(settled) => return Ok(settled),
                    None => continue,
                }
            };
            self.begun.attempts += 1;
            let Some(pause) = retry_pause(call, self.begun.attempts, &result) else { return Ok(result) };
            run.runtime.secrets.result(&mut result);
            self.record(Kind::Attempt, Some(&Outcome::Result(result)), false);
            lock(&run.unknown).swap_remove(&self.request.id);
            run.sleep(pause).await;
        }
    }

    /// Fits the arguments to the offer.
    pub fn bind(&self, call: &Call, offer: &Offer, resolve: Resolve) -> Result<Arguments, Failure> {
        let chat = self.run.runtime.registry.chat_for(self.run.header.inputs.event.as_ref(), offer);
        match &offer.unready {
            Some(what) => Err(Failure::new(format!("{offer} is not set up: {what}")).kind("not_ready")),
            None => bind(offer, &call.input, &call.params, chat, resolve),
        }
    }

    /// Takes a call from the budget. An `undo` that is refused fails by itself, so that the rest can run.
    fn pay(&mut self, ai: bool) -> Result<Option<Failure>, Halt> {
        let undoing = self.request.undoes.is_some();
        match self.run.budget.call(ai, undoing) {
            Ok(()) => {
                self.calls += 1;
                self.extra.ai_calls += u64::from(ai);
                Ok(None)
            }
            Err(fault) if undoing => Ok(Some(fault.into())),
            Err(fault) => Err(Halt::Limit(fault)),
        }
    }

    /// One attempt. `None` is a write whose worker was lost.
    async fn attempt(
        &mut self,
        call: &Call,
        route: Route<'_>,
        offer: &Offer,
        arguments: &Arguments,
    ) -> Result<Option<CallResult>, Halt> {
        let (run, request) = (self.run, self.request);
        let writes = offer.effect == EffectKind::Write;
        // Once it is paid for, a write goes out even if another branch passes a limit meanwhile.
        let _sending = writes.then(|| {
            lock(&run.sending).insert(request.id.clone());
            Sending(run, &request.id)
        });
        let _undrained = if writes && run.desk().is_none() { Some(run.runtime.writes.read().await) } else { None };
        match offer.effect {
            EffectKind::Read => run.commit().await?,
            _ => self.intend(!writes).await?,
        }
        if run.log.is_cancelled() && request.undoes.is_none() {
            self.withhold("the run was cancelled before it was sent");
            return Err(Halt::Stopped);
        }
        if writes {
            run.doubt(request, offer);
        }
        match route {
            Route::Here(backend) => self.invoke(call, backend, offer, arguments).await.map(Some),
            Route::Away(desk) => Box::pin(self.send_call(desk, call, arguments)).await,
        }
    }

    /// Records that a call was not sent after all.
    pub fn withhold(&mut self, why: &str) {
        self.record(Kind::Attempt, Some(&Outcome::Result(Failure::new(why).into())), false);
    }

    /// Has the module do its work, and holds the result to the offer.
    pub async fn invoke(
        &mut self,
        call: &Call,
        backend: &Backend,
        offer: &Offer,
        arguments: &Arguments,
    ) -> Result<CallResult, Halt> {
        let (run, request, writes) = (self.run, self.request, offer.effect == EffectKind::Write);
        let of_module = if let Backend::Declared(module) = backend { module.route_of(offer).timeout } else { None };
        let timeout = call.policy.timeout.or(of_module).or(request.undoes.as_ref().map(|_| UNDO_TIMEOUT));
        let host = CallHost::new(run, request, offer, &self.begun);
        let result = host.invoke(backend, arguments, call.schema.as_ref(), timeout).await.and_then(|result| {
            // A write that gives the wrong thing has still been made.
            let made = |failure: Failure| if writes { failure.kind(Failure::UNKNOWN) } else { failure };
            conform(offer, call.schema.as_deref(), run.workflow.limits(), result).map_err(made)
        });
        let result = result.unwrap_or_else(CallResult::from);
        if let Some(done) = host.finish(result.success())? {
            self.extra.absorb(*done);
        }
        Ok(result)
    }

    /// Asks what became of a write with no outcome. `None` means that it is to be sent again.
    async fn settle_unknown(&mut self, call: &Call) -> Result<Option<CallResult>, Halt> {
        let (offer, line) = (&call.offer, self.request.site.place.line());
        let question = format!(
            "{offer} on line {line} may or may not have done its work: it was interrupted, or so was its undo. It was given {}. Send it again?",
            describe_arguments(&call.input, &call.params)
        );
        self.run.doubt(self.request, offer);
        let question =
            Question::new(WaitKind::Unknown, format!("{} {}", self.begun.hash, self.begun.intents), question);
        let answer = self.run.wait(self.request, Question { output: Some(offer.output.clone()), ..question }).await?;
        Ok(match answer.decision {
            Decision::Approve => None,
            Decision::Done => {
                let ty = Some(offer.output.clone()).filter(|ty| *ty != Type::Any).unwrap_or(Type::Text);
                let output = match answer.value {
                    Some(path) if ty.is_file() => match self.run.desk() {
                        Some(desk) => desk.file_at(&path.to_text()).into(),
                        None => self.run.gate.resolve(&path).and_then(Result::ok).into(),
                    },
                    Some(given) => given,
                    None => Value::Null,
                };
                let result =
                    CallResult::new(ty.clone(), if ty.is_text() && output.is_null() { "".into() } else { output });
                let warning = format!("{offer} counts as done, but nothing says what it gave, so its output is null");
                let result =
                    if result.output.is_null() { result.with("warnings", vec![warning.into()]) } else { result };
                Some(result.with("by", answer.by).with("assumed", true))
            }
            _ => {
                let message =
                    format!("{offer} may or may not have done its work, and was not sent again ({})", answer.refusal());
                Some(CallResult::from(Failure::new(message).kind(Failure::UNKNOWN)).with("by", answer.by))
            }
        })
    }
}

/// A call's arguments in a few words, for a person.
pub(super) fn describe_arguments(input: &Value, params: &Object) -> String {
    let named = params.iter().map(|(name, value)| format!("{name}={}", excerpt(&value.to_json_text(), 200)));
    let input = (!input.is_null() || params.is_empty()).then(|| excerpt(&input.to_json_text(), 500));
    input.into_iter().chain(named).collect::<Vec<_>>().join(", ")
}
