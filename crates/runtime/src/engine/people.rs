//! Waiting for a person.

use std::time::Duration;

use promptscript_core::{Call, CallResult, EcoString, Failure, Offer, Request, Site, Type, Value, eco_format};

use super::door::Passage;
use super::run::{Halt, Run, guards, name_in};
use crate::adapters::Arguments;
use crate::lock;
use crate::report::RunEvent;
use crate::wait::{Answer, Decision, Wait, WaitKind};

/// How many characters a question's id has.
const ID_LENGTH: usize = 10;

pub(super) struct Question {
    pub kind: WaitKind,
    /// What tells it from the effect's other questions.
    pub tag: String,
    pub text: String,
    pub choices: Vec<Value>,
    pub expiry: Option<Duration>,
    pub fixed: bool,
    /// What a write would have given.
    pub output: Option<Type>,
}

impl Question {
    pub fn new(kind: WaitKind, tag: String, text: String) -> Self {
        Self { kind, tag, text, choices: Vec::new(), expiry: None, fixed: false, output: None }
    }
}

/// What names a call site among a run's questions.
pub(super) fn site_name(site: &Site) -> String {
    format!("{}:{}", site.place.source.name(), site.place.span.start)
}

/// An effect's place among those that wait.
struct Held<'a> {
    run: &'a Run<'a>,
    request: &'a Request,
    id: EcoString,
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        let mut waits = lock(&self.run.waits);
        let Some(held) = waits.get_mut(&self.request.id) else { return };
        if let Some(index) = held.iter().position(|wait| wait.id == self.id) {
            held.swap_remove(index);
        }
        if held.is_empty() {
            waits.swap_remove(&self.request.id);
        }
    }
}

impl Run<'_> {
    /// The id of a question, which a resume works out again.
    pub fn question_id(&self, request: &Request, kind: WaitKind, tag: &str) -> EcoString {
        // Every effect that a model turns away waits on the same question.
        let effect = if kind == WaitKind::Operator { "" } else { &request.id };
        let id = name_in(&self.entry.id, &format!("{} {effect} {tag}", crate::to_json(&kind)), ID_LENGTH);
        // A cluster has no table of questions, so there an id must lead to its run.
        if self.desk().is_some() { eco_format!("{}-{id}", self.entry.id) } else { id }
    }

    /// Puts a question and waits for its answer, which may be there already.
    pub async fn wait(&self, request: &Request, question: Question) -> Result<Answer, Halt> {
        let Question { kind, tag, text, choices, expiry, fixed, output } = question;
        let now = || jiff::Timestamp::from_millisecond(self.now()).unwrap_or_default();
        let own = expiry.and_then(|expiry| now().checked_add(expiry).ok());
        // A deadline around the question ends it too, but by abandoning it and not by denying it.
        let around =
            lock(&self.deadlines).iter().filter(|(deadline, _)| guards(deadline, &request.id)).map(|(_, at)| *at).min();
        let around =
            around.and_then(|at| jiff::Timestamp::from_millisecond(at).ok()).filter(|_| kind != WaitKind::Unknown);
        let expires = own.into_iter().chain(around).min();
        let denies = own.is_some() && expires == own;
        let (id, run, line) = (self.question_id(request, kind, &tag), self.entry.id.clone(), request.site.place.line());
        let wait = Wait {
            id,
            question: self.runtime.secrets.message(&text),
            kind,
            run,
            line,
            choices,
            expires,
            denies,
            fixed,
            output,
        };
        let site = site_name(&request.site);
        let wait = self.log.put(wait, &site).map_err(Halt::Storage)?;
        let mut held = None;
        loop {
            let news = self.log.signals().answers.notified();
            if let Some(answer) = self.log.answer_to(&wait.id).map_err(Halt::Storage)? {
                return Ok(answer);
            }
            let settled = match kind {
                WaitKind::Destination => self.log.standing_approval(&site).map_err(Halt::Storage)?,
                _ => (wait.denies && wait.has_expired(now())).then(|| Answer::new(Decision::Expired, "")),
            };
            if let Some(answer) = settled {
                self.log.close(&wait.id, &answer).map_err(Halt::Storage)?;
                continue;
            }
            held.get_or_insert_with(|| self.hold(request, &wait));
            let left = wait.expires.filter(|_| wait.denies).map(|expires| expires.duration_since(now()).unsigned_abs());
            match left {
                Some(left) => drop(futures::future::select(std::pin::pin!(news), self.sleep(left)).await),
                None => news.await,
            }
        }
    }

    fn hold<'r>(&'r self, request: &'r Request, wait: &Wait) -> Held<'r> {
        let mut waits = lock(&self.waits);
        let is_new = wait.kind != WaitKind::Operator || waits.values().flatten().all(|other| other.id != wait.id);
        waits.entry(request.id.clone()).or_default().push(wait.clone());
        drop(waits);
        if is_new {
            self.observer.event(RunEvent::Wait(wait.clone()));
        }
        Held { run: self, request, id: wait.id.clone() }
    }
}

impl Passage<'_> {
    /// A call of `approve.mod` or `ask.mod`.
    pub async fn ask_person(&self, call: &Call, offer: &Offer, arguments: &Arguments) -> Result<CallResult, Halt> {
        let kind = if offer.module == "approve" { WaitKind::Approval } else { WaitKind::Question };
        let choices = match arguments.params.get("choices") {
            Some(Value::List(choices)) => choices.to_vec(),
            _ => Vec::new(),
        };
        let question = Question::new(kind, self.begun.hash.to_string(), arguments.input.to_string());
        let question = Question { choices, expiry: call.policy.timeout, fixed: call.policy.is_fixed, ..question };
        let answer = self.run.wait(self.request, question).await?;
        let result = match answer.decision {
            Decision::Approve => {
                let edited = answer.value.as_ref().is_some_and(|text| *text != arguments.input);
                let result = CallResult::new(Type::Text, answer.value.as_ref().unwrap_or(&arguments.input).to_text());
                if kind == WaitKind::Approval { result.with("edited", edited) } else { result }
            }
            Decision::Expired => return Ok(Failure::new(answer.refusal()).kind("expired").into()),
            _ => CallResult::from(Failure::new(answer.refusal()).kind("denied")).with("reason", answer.reason),
        };
        Ok(result.with("by", answer.by))
    }
}
