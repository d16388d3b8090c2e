//! A run's questions to its models.

use std::time::Duration;

use promptscript_core::{Effect, Fault, File, OUTAGE, Outcome, Policy, Prompt, Request, Session, units};

use super::people::Question;
use super::run::{Halt, Post, Run};
use crate::journal::Extra;
use crate::models::{NoAnswer, Payer};
use crate::report::RunEvent;
use crate::wait::{Decision, WaitKind};

impl Run<'_> {
    /// Carries out a judgement or a prompt. While a model turns the project away, the run waits.
    pub async fn consult(
        &self,
        request: &Request,
        effect: &Effect,
        spent: &mut Extra,
        prepaid: bool,
    ) -> Result<Outcome, Halt> {
        let (models, secrets) = (&self.runtime.models, &self.runtime.secrets);
        let session = EffectSession { run: self, request };
        let mut payer = Payer { budget: &self.budget, spent, prepaid };
        let policy = if let Effect::Ask { policy, .. } = effect { *policy } else { Policy::default() };
        let mut attempts = 0;
        loop {
            let asking = async {
                match effect {
                    Effect::Judge { text, description } => {
                        models.judge(text, description, &session, &mut payer).await.map(Outcome::Verdict)
                    }
                    Effect::Ask { prompt, .. } => {
                        let mut prompt = Prompt::clone(prompt);
                        secrets.prompt(&mut prompt);
                        let mut reply = models.ask(&prompt, &session, &mut payer).await?;
                        secrets.text(&mut reply.text);
                        Ok(Outcome::Reply(Box::new(reply)))
                    }
                    _ => Err(NoAnswer::Failed(Fault::new("internal", "this effect is not for a model"))),
                }
            };
            let limit = policy.timeout.unwrap_or(Duration::MAX);
            let late = || Fault::new(OUTAGE, format!("the model timed out after {}", units::show_duration(limit)));
            let fault =
                match tokio::time::timeout(limit, asking).await.unwrap_or_else(|_| Err(NoAnswer::Failed(late()))) {
                    Ok(outcome) => return Ok(outcome),
                    Err(NoAnswer::Limit(fault)) if request.undoes.is_none() => return Err(Halt::Limit(fault)),
                    Err(NoAnswer::Operator(message)) => match self.call_operator(request, &message).await? {
                        Some(refused) => return Ok(Outcome::Failed(secrets.fault(refused))),
                        None => continue,
                    },
                    Err(other) => other.fault(),
                };
            attempts += 1;
            if fault.code != OUTAGE || attempts >= policy.attempts.unwrap_or(1) {
                return Ok(Outcome::Failed(secrets.fault(fault)));
            }
            tokio::time::sleep(policy.backoff.unwrap_or_default()).await;
        }
    }

    /// Waits until the operator says to try again, or gives the fault if they say not to.
    pub async fn call_operator(&self, request: &Request, message: &str) -> Result<Option<Fault>, Halt> {
        if matches!(self.post, Post::Errand) {
            return Err(Halt::Operator(message.into()));
        }
        // Each approval is good for one more try, so the question is the first that has none.
        let mut round = 0;
        let answer =
            |round: u32| self.log.answer_to(&self.question_id(request, WaitKind::Operator, &round.to_string()));
        while answer(round).map_err(Halt::Storage)?.is_some_and(|answer| answer.decision == Decision::Approve) {
            round += 1;
        }
        let text = format!(
            "The model needs its operator: {}. Put that right, then resume the run.",
            message.trim_end_matches('.')
        );
        let answer = self.wait(request, Question::new(WaitKind::Operator, round.to_string(), text)).await?;
        Ok((answer.decision != Decision::Approve).then(|| Fault::new("model-refused", message)))
    }
}

struct EffectSession<'a> {
    run: &'a Run<'a>,
    request: &'a Request,
}

impl Session for EffectSession<'_> {
    fn delta(&self, text: &str) {
        let text = self.run.runtime.secrets.message(text).into();
        self.run.observer.event(RunEvent::Delta { effect: self.request.id.clone(), text });
    }

    fn download(&self, what: &str, done: u64, total: u64) {
        self.run.observer.event(RunEvent::Download { what: what.into(), done, total });
    }

    fn read(&self, file: &File) -> Result<Vec<u8>, Fault> {
        self.run.gate.read(file).map_err(|failure| Fault::new("unavailable-file", failure.message))
    }
}
