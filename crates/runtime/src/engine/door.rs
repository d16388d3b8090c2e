//! The one door that every effect goes through.

use std::time::Duration;

use promptscript_core::{
    CallResult, EcoString, Effect, EffectId, Failure, Fault, ObjectKind, Outcome, Request, StoreOp, Type, Value, decode,
};

use super::past::{Begun, fingerprint};
use super::run::{Halt, Post, Run, guards, key_of};
use crate::journal::{Extra, Kind, Record};
use crate::{lock, queue, to_json};

/// One effect on its way through.
pub(super) struct Passage<'a> {
    pub run: &'a Run<'a>,
    pub request: &'a Request,
    /// The request as the journal holds it, until its first record takes it.
    unrecorded: Option<String>,
    /// How far it has got, before a resume too.
    pub begun: Begun,
    /// What it has spent since its last record.
    pub calls: u32,
    pub extra: Extra,
    /// The run's clock at its last record.
    since: i64,
}

/// A deadline's place among the run's, while it is ahead.
struct Due<'a>(&'a Run<'a>, &'a EffectId);

impl<'a> Due<'a> {
    fn new(run: &'a Run<'a>, deadline: &'a EffectId, at: i64) -> Self {
        lock(&run.deadlines).insert(deadline.clone(), at);
        Self(run, deadline)
    }
}

impl Drop for Due<'_> {
    fn drop(&mut self) {
        lock(&self.0.deadlines).swap_remove(self.1);
    }
}

/// Carries out an effect, and records its outcome.
pub(super) async fn perform(run: &Run<'_>, request: Request) -> Result<Outcome, Halt> {
    run.may_begin(&request)?;
    let mut passage = Passage::new(run, &request);
    let outcome = match (passage.recall(), &request.effect) {
        (Some(reused), _) => reused,
        (None, Effect::Call(call)) => Outcome::Result(passage.call(call).await?),
        // Boxed, so that a plain call does not carry the state of all the others.
        (None, _) => Box::pin(passage.other()).await?,
    };
    passage.record(Kind::Done, Some(&outcome), false);
    if passage.begun.unknown {
        lock(&run.unsettled).retain(|effect| *effect != request.id);
        run.log.signals().answers.notify_waiters();
    }
    Ok(outcome)
}

impl<'a> Passage<'a> {
    pub fn new(run: &'a Run<'a>, request: &'a Request) -> Self {
        let (begun, extra) = Default::default();
        Self { run, request, unrecorded: None, begun, calls: 0, extra, since: run.clock() }
    }

    /// Looks the effect up in the past, and gives the outcome that a rerun can take for it.
    fn recall(&mut self) -> Option<Outcome> {
        if !self.run.log.keeps() {
            return None;
        }
        let mut past = lock(&self.run.past);
        if let Some(begun) = past.begun.remove(&self.request.id) {
            self.begun = begun;
            return None;
        }
        let (json, hash) = fingerprint(&self.request.effect);
        (self.unrecorded, self.begun.hash) = (Some(json), hash);
        let reused = self.may_reuse().then(|| past.earlier.reuse(hash)).flatten()?;
        self.extra.reused = true;
        self.run.budget.count_reuse();
        Some(reused)
    }

    /// Whether a rerun may take an earlier outcome. A file is read afresh, since it may be the fix.
    fn may_reuse(&self) -> bool {
        self.request.undoes.is_none()
            && match &self.request.effect {
                Effect::Call(call) => self.run.workflow.child(&call.offer.module).is_none(),
                Effect::Object { name, .. } => {
                    !matches!(self.run.workflow.object(name).map(|o| &o.kind), Some(ObjectKind::File(_)))
                }
                other => !matches!(other, Effect::Deadline(_)),
            }
    }

    pub fn record(&mut self, kind: Kind, outcome: Option<&Outcome>, sync: bool) {
        if !self.run.log.keeps() {
            return;
        }
        let request = self.unrecorded.take();
        let record = Record {
            kind,
            effect: self.request.id.clone(),
            hash: request.as_ref().map(|_| self.begun.hash),
            request,
            body: outcome.map(to_json),
            calls: std::mem::take(&mut self.calls),
            took: if outcome.is_some() { self.run.clock() - self.since } else { 0 },
            ..Record::default()
        };
        let extra = Extra { undoes: self.request.undoes.clone(), ..std::mem::take(&mut self.extra) };
        self.run.record(record, Some(&self.request.site), extra, sync);
        self.since = self.run.clock();
    }

    /// Puts on the disk that something is about to be changed.
    pub async fn intend(&mut self, repeatable: bool) -> Result<(), Halt> {
        if repeatable && self.begun.intents == 0 {
            self.begun.key = lock(&self.run.past).earlier.take_key(self.begun.hash);
            self.extra.key.clone_from(&self.begun.key);
        }
        self.extra.repeatable = repeatable;
        self.begun.intents += 1;
        self.record(Kind::Intent, None, true);
        self.run.commit().await
    }

    async fn other(&mut self) -> Result<Outcome, Halt> {
        let (run, request) = (self.run, self.request);
        match &request.effect {
            Effect::Now => Ok(Outcome::Time(run.now())),
            Effect::Emit { .. } if run.desk().is_none() && !queue::is_heard(&run.runtime.project) => Ok(Outcome::Done),
            Effect::Emit { .. } => {
                self.intend(true).await?;
                self.carry_out().await
            }
            Effect::Sleep(duration) | Effect::Deadline(duration) => self.sleep(*duration).await,
            Effect::Object { name, op } => {
                if !matches!(op, StoreOp::Read | StoreOp::Last(_)) {
                    self.intend(true).await?;
                }
                // A log only grows, so nothing is lost by going on from an old reading of it.
                if run.workflow.object(name).is_some_and(|object| object.kind == ObjectKind::Value) {
                    self.extra.note(name, op);
                }
                self.carry_out().await
            }
            _ => {
                run.commit().await?;
                self.carry_out().await
            }
        }
    }

    /// Does the work of an effect that is not a call, here or on a worker.
    pub async fn carry_out(&mut self) -> Result<Outcome, Halt> {
        let (run, request) = (self.run, self.request);
        match (run.desk(), &request.effect) {
            (Some(desk), _) => Box::pin(self.send_other(desk)).await,
            (None, Effect::Object { name, op }) => {
                let mut result = self.object(name, op).unwrap_or_else(CallResult::from);
                run.runtime.secrets.result(&mut result);
                Ok(Outcome::Result(result))
            }
            (None, Effect::Emit { name, data }) => {
                let (key, cause) = (key_of(run.entry, &request.id, &self.begun), &run.header.inputs.event);
                let emitted = match run.post {
                    Post::Errand => (run.runtime.share_emit(key, cause.clone(), name.clone(), data.clone()))
                        .map_err(|failure| Fault::new("engine", failure.message)),
                    _ => queue::emit(&run.runtime.project, &key, cause.as_ref(), name, data),
                };
                emitted.map(|()| Outcome::Done).map_err(Halt::Limit)
            }
            (None, effect) => run.consult(request, effect, &mut self.extra, false).await,
        }
    }

    /// Sleeps for what is left of a duration.
    async fn sleep(&mut self, duration: Duration) -> Result<Outcome, Halt> {
        let (run, id, is_deadline) = (self.run, &self.request.id, matches!(self.request.effect, Effect::Deadline(_)));
        let slept = match self.begun.intents {
            0 => Duration::ZERO,
            _ => Duration::from_millis((run.now() - run.entry.started - self.begun.at).max(0) as u64),
        };
        // One that is already over ends without a turn of the executor, ahead of what it guards.
        if let Some(left) = duration.checked_sub(slept).filter(|left| !left.is_zero()) {
            if self.begun.intents == 0 {
                self.extra.repeatable = true;
                self.record(Kind::Intent, None, false);
            }
            let _due = is_deadline.then(|| Due::new(run, id, run.now().saturating_add(left.as_millis() as i64)));
            run.sleep(left).await;
        }
        // Giving up on an unknown write would throw away what a person is about to say of it.
        while is_deadline && lock(&run.unsettled).iter().any(|write| guards(id, write)) {
            run.log.signals().answers.notified().await;
        }
        Ok(Outcome::Done)
    }

    fn object(&self, name: &EcoString, op: &StoreOp) -> Result<CallResult, Failure> {
        let run = self.run;
        let kind = &run.workflow.object(name).ok_or_else(|| format!("there is no object `{name}`"))?.kind;
        let scope = match (kind, op) {
            (ObjectKind::File(path), StoreOp::Read | StoreOp::Last(_)) => {
                let file = run.gate.object(path)?;
                let is_plain = |text: &String| !text.contains('\0') && !text.starts_with("%PDF");
                let text = decode(&run.gate.read(&file)?).ok().filter(is_plain);
                return Ok(
                    CallResult::of(text.map_or_else(|| Value::File(file.clone()), Value::from)).with("file", file)
                );
            }
            (ObjectKind::File(path), _) => {
                return Err(format!("`{name}` is the file {path}, which cannot be changed").into());
            }
            (ObjectKind::Log, _) => format!("log {}", run.session()),
            (ObjectKind::Value, _) => "value".to_owned(),
        };
        let (value, count) =
            run.runtime.store()?.apply(&scope, name, op, &key_of(run.entry, &self.request.id, &self.begun))?;
        let is_empty_log = *kind == ObjectKind::Log && value.is_null();
        Ok(if is_empty_log { CallResult::new(Type::List, Vec::new()) } else { CallResult::of(value) }
            .with("count", count))
    }
}
