//! Running statements in order, and tracing each.

use std::mem;
use std::pin::pin;
use std::sync::Arc;

use futures::future::{Either, select};
use promptscript_core::units::show_duration;
use promptscript_core::{
    BoxFuture, CallResult, Decider, Diagnostic, EcoString, Effect, Event, Fault, LIMIT, Namer, Outcome, Policy, Prompt,
    Reply, Request, StepTrace, Value, eco_format, excerpt,
};

use super::Run;
use super::port::Pending;
use super::scope::{Entry, Origin, Scope};
use crate::plan::{Act, Step};

/// How much of a statement's text describes its result to a model.
const ABOUT: usize = 160;

/// Why a walk ends early.
pub enum Halt {
    Stop,
    Reported(Box<Diagnostic>),
    Failed(Box<Diagnostic>),
}

/// One branch of a run.
pub struct Walker<'a> {
    pub run: &'a Run,
    pub namer: Namer,
    pub scope: Scope,
    /// The last value that a statement of this branch gave.
    pub last: Option<Value>,
}

/// One statement while it runs.
pub struct Turn<'w, 'a> {
    pub walker: &'w mut Walker<'a>,
    pub run: &'a Run,
    pub step: &'a Step,
    pub trace: StepTrace,
}

impl<'a> Walker<'a> {
    pub fn body<'w>(&'w mut self, steps: &'a [Step]) -> BoxFuture<'w, Result<(), Halt>> {
        Box::pin(async move {
            for step in steps {
                self.run.port.spend(&step.site).await;
                self.turn(step).statement().await?;
            }
            Ok(())
        })
    }

    pub fn turn<'w>(&'w mut self, step: &'a Step) -> Turn<'w, 'a> {
        Turn { run: self.run, walker: self, step, trace: StepTrace::default() }
    }
}

impl<'a> Turn<'_, 'a> {
    async fn statement(mut self) -> Result<(), Halt> {
        let step = self.step;
        let given = match &step.act {
            Act::Decide(cases) => return self.decide(cases).await,
            Act::Stop | Act::Watch(_) => {
                self.emit();
                return Err(Halt::Stop);
            }
            Act::Fail(words) => {
                let reason = self.spoken(words).await.map_err(|fault| self.fail(fault))?;
                let reason = if reason.is_empty() { "the document gave up here".into() } else { reason };
                self.trace.output = reason.clone().into();
                self.emit();
                return Err(Halt::Reported(Box::new(Fault::new("reported", reason).at(step.site.place.clone()))));
            }
            Act::Each { name, source, body } => {
                let deadline = self.deadline();
                within(deadline, step, self.each(name, source, body))
                    .await
                    .and_then(|each| each)
                    .map(|each| each.map(Some))
            }
            Act::Prose { words, tools } => {
                let deadline = self.deadline();
                within(deadline, step, self.prose(words, tools))
                    .await
                    .and_then(|prose| prose)
                    .map(|value| Ok(Some(value)))
            }
            Act::Call(call) => self.call(call).await.map(Ok),
            Act::Load(amount) => self.load(amount).await.map(|()| Ok(None)),
            Act::Update(log) => self.update(log).await.map(|()| Ok(None)),
        };
        let kept = match given {
            Ok(Ok(Some(value))) => self.keep(value),
            Ok(Ok(None)) => Ok(()),
            Ok(Err(halt)) => return Err(halt),
            Err(fault) if step.settings.optional && fault.code != LIMIT => self.carry_on(&fault),
            Err(fault) => Err(fault),
        };
        kept.map_err(|fault| self.fail(fault))?;
        self.emit();
        Ok(())
    }

    /// The timer of a `#timeout` that covers a whole statement. With `#approve` it is the approval's instead.
    fn deadline(&mut self) -> Option<Pending<'a>> {
        let timeout = self.step.settings.timeout.filter(|_| !self.step.settings.approve)?;
        Some(self.start(Effect::Deadline(timeout)))
    }

    /// Puts a statement's value in the scope.
    fn keep(&mut self, value: Value) -> Result<(), Fault> {
        let plain = if let Value::Result(result) = &value { result.output.clone() } else { value.clone() };
        self.trace.output = plain.clone();
        self.add_result(Origin::Result, "result", plain)?;
        self.walker.last = Some(value);
        Ok(())
    }

    /// Lets later statements see that an optional one failed.
    fn carry_on(&mut self, fault: &Fault) -> Result<(), Fault> {
        self.trace.error = Some(fault.advice().into());
        self.say(format!("Line {} failed, and is optional: {fault}", self.step.site.place.line()));
        self.add_result(Origin::Failure, "failure", fault.message.as_str().into())
    }

    fn add_result(&mut self, origin: Origin, what: &str, value: Value) -> Result<(), Fault> {
        let Step { settings, text, act, .. } = self.step;
        let name = match &settings.name {
            Some(name) => {
                self.walker.scope.remove(name);
                name.clone()
            }
            None => {
                self.walker.scope.numbered += 1;
                eco_format!("{what} {}", self.walker.scope.numbered)
            }
        };
        let says = match act {
            Act::Prose { words, .. } => &crate::plan::reading(words),
            _ => text.split_once(" #").map_or(text.as_str(), |(words, _)| words),
        };
        let about = eco_format!("{what} of: {}", excerpt(says, ABOUT));
        self.walker.scope.previous = Some(self.add(Entry::new(self.run, name, about, origin, value)?));
        Ok(())
    }

    pub fn add(&mut self, entry: Entry) -> Arc<Entry> {
        let entry = Arc::new(entry);
        self.trace.added.push(entry.name.clone());
        self.walker.scope.push(entry.clone());
        entry
    }

    /// Traces a failure, and gives it its place.
    pub fn fail(&mut self, fault: Fault) -> Halt {
        self.trace.error = Some(fault.advice().into());
        self.emit();
        Halt::Failed(Box::new(fault.at(self.step.site.place.clone())))
    }

    /// Sends what has been traced so far.
    pub fn emit(&mut self) {
        let kind = match &self.step.act {
            Act::Prose { .. } => "prose",
            Act::Call(call) if call.asks_model() && !call.words.is_empty() => "guided",
            Act::Call(_) => "structured",
            Act::Load(_) => "load",
            Act::Update(_) => "update",
            Act::Stop => "stop",
            Act::Fail(_) => "fail",
            Act::Decide(_) => "decision",
            Act::Each { .. } => "for each",
            Act::Watch(_) => "watch",
        };
        let trace = StepTrace { kind: kind.into(), text: self.step.text.clone(), ..mem::take(&mut self.trace) };
        self.run.port.emit(Event::Step(self.step.site.clone(), Box::new(trace)));
    }

    pub fn note(&mut self, note: impl Into<EcoString>) {
        let note = note.into();
        if !self.trace.notes.contains(&note) {
            self.trace.notes.push(note);
        }
    }

    /// Tells the person who is watching something that they should not have to find in the trace.
    pub fn say(&self, text: String) {
        self.run.port.emit(Event::Feedback(text.into()));
    }

    pub fn start(&mut self, effect: Effect) -> Pending<'a> {
        let request = Request { id: self.walker.namer.name(), site: self.step.site.clone(), effect, undoes: None };
        self.run.port.start(request)
    }

    /// Carries out a call or an operation on an object. Its result may be a failure.
    pub async fn perform(&mut self, effect: Effect) -> Result<CallResult, Fault> {
        match self.start(effect).await {
            Outcome::Result(result) => Ok(result),
            other => Err(unexpected(other)),
        }
    }

    pub async fn ask(&mut self, prompt: Prompt) -> Result<Reply, Fault> {
        self.trace.decided_by = Decider::Model;
        let policy = self.policy();
        match self.start(Effect::Ask { prompt: Arc::new(prompt), policy }).await {
            Outcome::Reply(reply) => Ok(*reply),
            other => Err(unexpected(other)),
        }
    }

    /// The policy of each call and prompt. A paragraph's time limit is on the whole of it.
    pub fn policy(&self) -> Policy {
        let policy = self.step.settings.policy();
        if matches!(self.step.act, Act::Prose { .. } | Act::Each { .. }) {
            Policy { timeout: None, ..policy }
        } else {
            policy
        }
    }
}

fn unexpected(outcome: Outcome) -> Fault {
    match outcome {
        Outcome::Failed(fault) => fault,
        _ => Fault::new("wrong-outcome", "the engine answered a request with the outcome of another kind"),
    }
}

async fn within<T>(deadline: Option<Pending<'_>>, step: &Step, work: impl Future<Output = T>) -> Result<T, Fault> {
    let Some(deadline) = deadline else { return Ok(work.await) };
    match select(pin!(work), deadline).await {
        Either::Left((done, _)) => Ok(done),
        Either::Right(_) => {
            let limit = show_duration(step.settings.timeout.unwrap_or_default());
            Err(Fault::new("timeout", format!("this took longer than {limit}")).hint("raise its `#timeout`"))
        }
    }
}
