//! Workflows that call workflows, as one machine.
//!
//! A call of a workflow first goes through the door, which checks its arguments and counts it. Its
//! machine then runs here, and its effects are named under the call's: `3/0`, `3/1`. So the engine,
//! the journal and the budget see a single run.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::Arc;

use promptscript_core::{
    Action, Call, CallResult, Diagnostic, Effect, EffectId, EffectKind, Ending, Event, Failure, Inputs, LIMIT, Machine,
    Meter, Outcome, Output, Request, Setup, Status, Type, Value, eco_format,
};

use super::call::{retry_pause, timed_out};
use crate::Workflow;
use crate::adapters::conform;

/// How deeply workflows may call each other.
const MAX_DEPTH: usize = 32;

/// A running workflow, known by the attempt that started it. The root's name is empty.
struct Frame {
    machine: Box<dyn Machine>,
    /// The outcomes that wait for it to be blocked.
    inbox: VecDeque<(EffectId, Outcome)>,
    /// Its effects that have no outcome, by their full names.
    outstanding: BTreeSet<EffectId>,
    blocked: bool,
    queued: bool,
    interrupted: bool,
    outputs: Vec<Output>,
    /// The call that it is part of undoing.
    undoes: Option<EffectId>,
    /// How many of the workflows that it has abandoned are still undoing. Its own `undo` waits for them.
    unwinding: usize,
    held: Vec<Request>,
}

/// A call of a workflow that has no outcome yet.
struct Pending {
    request: Request,
    attempts: u32,
    /// The effect that it waits on itself: its admission, its timeout, or the pause before a retry.
    own: Option<EffectId>,
    stage: Stage,
}

#[derive(PartialEq)]
enum Stage {
    Admitting,
    Running,
    /// It timed out, and is undoing.
    Late,
    Pausing,
}

pub(super) struct Nest {
    workflow: Workflow,
    setup: Arc<Setup>,
    meter: Arc<Meter>,
    conversation: Value,
    frames: HashMap<EffectId, Frame>,
    ready: VecDeque<EffectId>,
    calls: HashMap<EffectId, Pending>,
    /// What has yet to be handed out.
    actions: Vec<Action>,
    /// How the root ended, while its children finish undoing.
    ending: Option<Ending>,
    /// Whether the root shows progress, which its children then leave alone.
    root_shows_progress: bool,
}

/// The name of one attempt of a call. Its frame and its own effects are named from it.
fn attempt_name(call: &EffectId, attempts: u32) -> EffectId {
    if attempts == 0 { call.clone() } else { eco_format!("{call}/#{attempts}") }
}

/// The call that a frame or one of the nest's own effects belongs to.
fn call_of(name: &str) -> EffectId {
    let name = name.trim_end_matches('!');
    name.rsplit_once("/#").filter(|(_, attempt)| !attempt.contains('/')).map_or(name, |(call, _)| call).into()
}

impl Nest {
    pub fn new(
        root: Box<dyn Machine>,
        workflow: Workflow,
        setup: Arc<Setup>,
        meter: Arc<Meter>,
        conversation: Value,
    ) -> Self {
        let (frames, ready, calls, actions) = Default::default();
        let mut nest = Self {
            workflow,
            setup,
            meter,
            conversation,
            frames,
            ready,
            calls,
            actions,
            ending: None,
            root_shows_progress: false,
        };
        nest.open(EffectId::new(), root, None);
        nest
    }

    fn open(&mut self, name: EffectId, machine: Box<dyn Machine>, undoes: Option<EffectId>) {
        let (inbox, outstanding, outputs) = Default::default();
        self.frames.insert(
            name.clone(),
            Frame {
                machine,
                inbox,
                outstanding,
                blocked: false,
                queued: true,
                interrupted: false,
                outputs,
                undoes,
                unwinding: 0,
                held: Vec::new(),
            },
        );
        self.ready.push_back(name);
    }

    /// Changes a frame, if it is still there, and lets it run.
    fn wake(&mut self, name: &str, change: impl FnOnce(&mut Frame)) {
        if let Some(frame) = self.frames.get_mut(name) {
            change(frame);
            if !std::mem::replace(&mut frame.queued, true) {
                self.ready.push_back(name.into());
            }
        }
    }

    /// Passes an outcome to the frame whose effect it is.
    fn post(&mut self, id: &EffectId, outcome: Outcome) {
        let (frame, local) = id.rsplit_once('/').unwrap_or(("", id));
        self.wake(frame, |frame| {
            frame.outstanding.remove(id);
            frame.inbox.push_back((local.into(), outcome));
        });
    }

    fn stop(&mut self, name: &str, ending: Ending) {
        self.wake(name, |frame| {
            if !std::mem::replace(&mut frame.interrupted, true) {
                frame.machine.interrupt(ending);
                frame.blocked = false;
            }
        });
    }

    /// Moves a call to a stage, with the effect that it then waits on itself.
    fn enter(&mut self, call: &EffectId, stage: Stage, effect: Option<Effect>) {
        let Some(pending) = self.calls.get_mut(call) else { return };
        let marks = match stage {
            Stage::Admitting => "",
            Stage::Pausing => "!!",
            _ => "!",
        };
        let id = eco_format!("{}{marks}", attempt_name(call, pending.attempts));
        (pending.stage, pending.own) = (stage, effect.is_some().then(|| id.clone()));
        self.actions.extend(effect.map(|effect| Action::Start(Request { id, effect, ..pending.request.clone() })));
    }

    fn act(&mut self, name: &EffectId, action: Action) {
        let full = |id: &EffectId| if name.is_empty() { id.clone() } else { eco_format!("{name}/{id}") };
        let Some(frame) = self.frames.get_mut(name) else { return };
        match action {
            Action::Start(request) => {
                let undoes = request.undoes.as_ref().map(full).or(frame.undoes.clone());
                let request = Request { id: full(&request.id), undoes, ..request };
                frame.outstanding.insert(request.id.clone());
                if frame.unwinding > 0 && request.undoes.is_some() {
                    frame.held.push(request)
                } else {
                    self.start(request)
                }
            }
            Action::Abandon(id) => {
                frame.held.retain(|request| request.id != full(&id));
                frame.inbox.retain(|(waiting, _)| *waiting != id);
                frame.outstanding.remove(&full(&id));
                self.abandon(&full(&id));
            }
            Action::Event(Event::Output(output)) if !name.is_empty() => frame.outputs.push(output),
            Action::Event(event) => {
                let is_progress =
                    matches!(event, Event::StartProgress | Event::UpdateProgress { .. } | Event::EndProgress(_));
                if is_progress && name.is_empty() {
                    self.root_shows_progress = !matches!(event, Event::EndProgress(_));
                }
                if name.is_empty() || !(is_progress && self.root_shows_progress) {
                    self.actions.push(Action::Event(event));
                }
            }
        }
    }

    fn start(&mut self, request: Request) {
        if matches!(&request.effect, Effect::Call(call) if self.workflow.child(&call.offer.module).is_some()) {
            let (id, effect) = (request.id.clone(), request.effect.clone());
            self.calls.insert(id.clone(), Pending { request, attempts: 0, own: None, stage: Stage::Admitting });
            self.enter(&id, Stage::Admitting, Some(effect));
        } else {
            self.actions.push(Action::Start(request));
        }
    }

    /// The frame that made a call, if it is still there.
    fn caller(&mut self, call: &str) -> Option<&mut Frame> {
        self.frames.get_mut(call.rsplit_once('/').map_or("", |(frame, _)| frame))
    }

    /// Notes that an abandoned workflow has ended, and lets its caller undo if it was the last.
    fn unwound(&mut self, call: &str) {
        let Some(caller) = self.caller(call) else { return };
        caller.unwinding -= 1;
        let held = if caller.unwinding == 0 { std::mem::take(&mut caller.held) } else { Vec::new() };
        held.into_iter().for_each(|request| self.start(request));
    }

    fn abandon(&mut self, id: &EffectId) {
        match self.calls.remove(id) {
            Some(pending) => {
                self.actions.extend(pending.own.map(Action::Abandon));
                let name = attempt_name(id, pending.attempts);
                if self.frames.contains_key(&name)
                    && let Some(caller) = self.caller(id)
                {
                    caller.unwinding += 1;
                }
                self.stop(&name, Ending::Cancelled);
            }
            None => self.actions.push(Action::Abandon(id.clone())),
        }
    }

    /// Starts a workflow on the arguments that the door has checked.
    fn admit(&mut self, id: &EffectId, call: &Call, admitted: &Value) -> Result<(), Failure> {
        let field = |name| if let Value::Object(fields) = admitted { fields.get(name).cloned() } else { None };
        let (Some(input), Some(Value::Object(params)), Some(pending)) =
            (field("input"), field("params"), self.calls.get(id))
        else {
            return Err("the call's arguments are missing".into());
        };
        if id.split('/').filter(|part| !part.starts_with('#')).count() > MAX_DEPTH {
            let error = Diagnostic::error(LIMIT, format!("workflows call each other more than {MAX_DEPTH} deep"));
            let error = error.at(pending.request.site.place.clone()).hint("make sure that the calls come to an end");
            if pending.request.undoes.is_some() {
                return Err(error.message.into());
            }
            self.stop("", Ending::Failed(Box::new(error)));
            return Ok(());
        }
        let files = match &input {
            Value::List(items) => items.iter().filter_map(Value::as_file).cloned().collect(),
            one => one.as_file().cloned().into_iter().collect(),
        };
        let (prompt, conversation) = (input.as_str().unwrap_or_default().into(), self.conversation.clone());
        let inputs = Inputs {
            prompt,
            conversation,
            files,
            data: Some(input).filter(|data| !data.is_null()),
            params,
            event: None,
        };
        let child = self.workflow.child(&call.offer.module).ok_or("it is not a workflow")?;
        let program = child.program.clone().ok_or("it has errors")?;
        if let Some(error) = self.workflow.check_input(child, &inputs).into_iter().find(Diagnostic::is_error) {
            return Err(
                Failure::new(format!("{} cannot take this input: {}", call.offer, error.message)).kind("bad_input")
            );
        }
        let (name, undoes) = (attempt_name(id, pending.attempts), pending.request.undoes.clone());
        // The run may be undoing because it has spent its budget.
        let meter = if undoes.is_some() { Arc::default() } else { self.meter.clone() };
        self.open(name, program.start(self.setup.clone(), meter, inputs), undoes);
        self.enter(id, Stage::Running, call.policy.timeout.map(Effect::Deadline));
        Ok(())
    }

    /// Deals with the end of a frame.
    fn close(&mut self, name: &EffectId, ending: Ending) {
        let Some(frame) = self.frames.remove(name) else { return };
        frame.outstanding.iter().for_each(|id| self.abandon(id));
        if name.is_empty() {
            self.ending = Some(ending);
            return;
        }
        let id = call_of(name);
        let Some(Pending { request: Request { effect: Effect::Call(call), .. }, stage, .. }) = self.calls.get(&id)
        else {
            return self.unwound(&id);
        };
        let result = match ending {
            _ if *stage == Stage::Late => Err(timed_out(&call.offer, call.policy.timeout.unwrap_or_default())),
            Ending::Failed(error) if error.code == LIMIT && frame.undoes.is_none() => {
                return self.stop("", Ending::Failed(error));
            }
            Ending::Completed { value: Some(Value::Result(result)), .. } => Ok(CallResult::clone(&result)),
            Ending::Completed { value: Some(value), .. } => Ok(CallResult::of(value)),
            Ending::Completed { .. } => Ok(match <[Output; 1]>::try_from(frame.outputs) {
                Ok([only]) if only.ty == Type::Json => CallResult::of(only.value),
                Ok([only]) => CallResult::new(only.ty, only.value),
                Err(none) if none.is_empty() => CallResult::of(Value::Null),
                Err(several) => CallResult::of(Value::List(several.into_iter().map(|output| output.value).collect())),
            }),
            Ending::Reported(report) => Err(Failure::new(report.message).kind("reported")),
            Ending::Failed(error) => {
                let place =
                    error.place.as_ref().map(|place| format!(" ({}, line {})", place.source.name(), place.line()));
                Err(Failure::new(error.message + &place.unwrap_or_default()).kind("failed"))
            }
            Ending::Cancelled => Err(Failure::new("it was cancelled")),
        };
        let result = result.and_then(|result| conform(&call.offer, call.schema.as_deref(), &self.setup.limits, result));
        self.answer(&id, result.unwrap_or_else(CallResult::from));
    }

    /// Gives a call its result, unless it is to be tried again.
    fn answer(&mut self, id: &EffectId, result: CallResult) {
        let Some(pending) = self.calls.get_mut(id) else { return };
        self.actions.extend(pending.own.take().map(Action::Abandon));
        let pause = match &pending.request.effect {
            // A workflow that writes may have done some of it, so it is never started again.
            Effect::Call(call) if call.offer.effect != EffectKind::Write => {
                retry_pause(call, pending.attempts + 1, &result)
            }
            _ => None,
        };
        match pause {
            Some(pause) => self.enter(id, Stage::Pausing, Some(Effect::Sleep(pause))),
            None => {
                self.calls.remove(id);
                self.post(id, Outcome::Result(CallResult { line: 0, ..result }));
            }
        }
    }

    /// Runs the frame that has waited longest, once.
    fn run_next(&mut self) {
        let Some(name) = self.ready.pop_front() else { return };
        let Some(frame) = self.frames.get_mut(&name) else { return };
        frame.queued = false;
        if frame.blocked
            && let Some((id, outcome)) = frame.inbox.pop_front()
        {
            frame.machine.deliver(&id, outcome);
        }
        let mut actions = Vec::new();
        let status = frame.machine.run(&mut actions);
        frame.blocked = matches!(status, Status::Blocked);
        let runs_on = !frame.blocked || !frame.inbox.is_empty();
        actions.into_iter().for_each(|action| self.act(&name, action));
        match status {
            Status::Finished(ending) => self.close(&name, ending),
            _ if runs_on => self.wake(&name, |_| ()),
            _ => {}
        }
    }
}

impl Machine for Nest {
    fn run(&mut self, actions: &mut Vec<Action>) -> Status {
        self.run_next();
        actions.append(&mut self.actions);
        match self.ending.take_if(|_| self.frames.is_empty()) {
            Some(ending) => Status::Finished(ending),
            None if self.ready.is_empty() => Status::Blocked,
            None => Status::Yielded,
        }
    }

    fn deliver(&mut self, id: &EffectId, outcome: Outcome) {
        let call = call_of(id);
        let Some(pending) = self.calls.get_mut(&call).filter(|pending| pending.own.as_ref() == Some(id)) else {
            return self.post(id, outcome);
        };
        pending.own = None;
        match (&pending.stage, outcome, pending.request.effect.clone()) {
            (Stage::Admitting, Outcome::Result(admitted), Effect::Call(asked)) if admitted.success() => {
                if let Err(failure) = self.admit(&call, &asked, &admitted.output) {
                    self.answer(&call, failure.into());
                }
            }
            (Stage::Admitting, Outcome::Result(refused), _) => self.answer(&call, refused),
            (Stage::Pausing, _, effect) => {
                pending.attempts += 1;
                self.enter(&call, Stage::Admitting, Some(effect));
            }
            _ => {
                pending.stage = Stage::Late;
                let name = attempt_name(&call, pending.attempts);
                self.stop(&name, Ending::Cancelled);
            }
        }
    }

    fn interrupt(&mut self, ending: Ending) {
        self.stop("", ending);
    }
}
