//! Handing out effects, and taking in their outcomes.

use std::mem::take;
use std::sync::Arc;

use promptscript_core::{
    Action, Call, CallResult, Diagnostic, Effect, EffectId, EffectKind, Failure, Fault, Object, Outcome, Policy,
    Request, Site, Value,
};

use super::branch::{Awaited, Branch, GuardKind, Signal, State, Undo};
use super::{Next, Run};
use crate::bytecode::{Args, CallSite, Code, ERROR, LAST_OUTPUT};
use crate::{library, ops};

impl CallSite {
    /// The call as a message names it.
    pub(super) fn named(&self) -> String {
        format!("{} on line {}", self.offer, self.site.place.line())
    }

    fn unknown(&self) -> String {
        format!("{} may or may not have taken effect, and was not undone", self.named())
    }
}

impl Run {
    /// Hands out an effect.
    pub(super) fn request(&mut self, branch: &mut Branch, site: &Arc<Site>, effect: Effect) -> EffectId {
        let id = branch.namer.name();
        self.budget.spend_on_action();
        self.waiting.insert(id.clone(), branch.id);
        self.actions.push(Action::Start(Request {
            id: id.clone(),
            site: site.clone(),
            effect,
            undoes: branch.undoes().cloned(),
        }));
        id
    }

    /// Hands out an effect, and blocks the branch on it.
    pub(super) fn wait(&mut self, branch: &mut Branch, site: &Arc<Site>, effect: Effect, awaited: Awaited) -> Next {
        branch.state = State::Waiting(self.request(branch, site, effect), awaited);
        Next::Pause
    }

    pub(super) fn abandon(&mut self, id: EffectId) {
        if self.waiting.remove(&id).is_some() {
            self.budget.spend_on_action();
            self.actions.push(Action::Abandon(id));
        }
    }

    pub(super) fn give(&mut self, code: &Code, branch: &mut Branch, call: u32, args: Args) -> Result<Next, Signal> {
        let (site, mut registers) = (&code.calls[call as usize], branch.registers(code));
        let (values, policy) = registers.function.args(args).split_at(1 + site.params.len());
        let mut written = policy.iter();
        let [retry, backoff, timeout] = site.policy.map(|has| if has { written.next().copied() } else { None });
        let attempts = retry.map(|arg| registers.read(arg, |value| library::count(value, "retry", 1))).transpose()?;
        let policy = Policy {
            attempts: attempts.map(|attempts| u32::try_from(attempts).unwrap_or(u32::MAX)),
            backoff: backoff.map(|arg| registers.read(arg, library::duration)).transpose()?,
            timeout: timeout.map(|arg| registers.read(arg, library::duration)).transpose()?,
            is_fixed: site.is_fixed,
        };
        let given: Result<Vec<_>, _> = values.iter().map(|arg| ops::unwrapped(registers.get(arg.operand))).collect();
        registers.release_all(values);
        let mut unwrapped = match given {
            Ok(given) => given.into_iter(),
            Err(cause) => return self.conclude(code, branch, call, &EffectId::new(), cause).map(|()| Next::Continue),
        };
        branch.lent.extend_from_slice(unwrapped.as_slice());
        let input = unwrapped.next().unwrap_or_default();
        let params =
            if site.params.is_empty() { Object::new() } else { site.params.iter().cloned().zip(unwrapped).collect() };
        let effect =
            Effect::Call(Call { offer: site.offer.clone(), input, params, schema: site.schema.clone(), policy });
        Ok(self.wait(branch, &site.site, effect, Awaited::Call(call)))
    }

    /// Stores a call's result and notes its `undo`, in one step that no signal can come between.
    ///
    /// In a transaction or an `undo`, a failure with no `else` is an error. So is a denial that nothing tests.
    fn conclude(
        &mut self,
        code: &Code,
        branch: &mut Branch,
        call: u32,
        id: &EffectId,
        result: Arc<CallResult>,
    ) -> Result<(), Signal> {
        let site = &code.calls[call as usize];
        self.memo.receive(&result.output);
        let error = (!result.success()).then(|| result.error.clone());
        let (mut registers, result) = (branch.registers(code), Value::Result(result));
        self.budget.allocated(result.size());
        site.binding.iter().for_each(|binding| registers.set(*binding, result.clone()));
        registers.set(LAST_OUTPUT, result);
        let Some(error) = error else {
            if let Some(closure) = site.undo.map(|undo| &code.closures[undo as usize]) {
                let captured = closure.captures.iter().map(|register| registers.get(*register).clone()).collect();
                let undo = Undo { function: closure.function, call, effect: id.clone(), captured };
                self.ledger(branch).into_iter().zip([undo]).for_each(|(ledger, undo)| ledger.undos.push(undo));
            }
            return Ok(());
        };
        registers.set(ERROR, error.clone().into());
        if site.must_succeed {
            let error = Diagnostic::error("failed-result", format!("this was not approved: {error}"));
            let hint = "to carry on after a denial, add `else { … }`, or test the result before any write";
            return Err(Box::new(error.at(site.site.place.clone()).hint(hint)).into());
        }
        if site.handled || (branch.transaction().is_none() && !branch.is_undoing()) {
            return Ok(());
        }
        let error = Diagnostic::error("transaction-failed", error).label(format!("{} failed", site.offer));
        Err(Box::new(
            error.at(site.site.place.clone()).hint("put the transaction in `try { … } catch { … }` to carry on"),
        )
        .into())
    }

    pub(super) fn receive(&mut self, code: &Code, branch: &mut Branch, id: &EffectId, outcome: Outcome) {
        let awaited = match &branch.state {
            State::Waiting(waited, awaited) if waited == id => *awaited,
            _ => {
                let is_due = |kind: &GuardKind| matches!(kind, GuardKind::Within { deadline, .. } if deadline == id);
                if let Some(guard) = branch.guards.iter().position(|guard| is_due(&guard.kind)) {
                    branch.interrupt(Signal::Timeout(guard), true);
                }
                return;
            }
        };
        branch.state = State::Ready;
        branch.lent.clear();
        if let Err(signal) = self.accept(code, branch, id, awaited, outcome) {
            branch.signal = Some(Signal::merge(branch.signal.take(), signal));
        }
    }

    fn accept(
        &mut self,
        code: &Code,
        branch: &mut Branch,
        id: &EffectId,
        awaited: Awaited,
        outcome: Outcome,
    ) -> Result<(), Signal> {
        let (to, value) = match (awaited, outcome) {
            (_, Outcome::Failed(fault)) => return Err(branch.raise(code, fault)),
            (Awaited::Call(call), Outcome::Result(mut result)) => {
                let site = &code.calls[call as usize];
                if !result.success() {
                    result.line = site.site.place.line();
                }
                if result.error_kind() == Some(Failure::UNKNOWN) {
                    self.ledger(branch).into_iter().for_each(|ledger| ledger.remaining.push(site.unknown()));
                }
                return self.conclude(code, branch, call, id, Arc::new(result));
            }
            (Awaited::Verdict { to }, Outcome::Verdict(verdict)) => (to, Ok(verdict.matches.into())),
            (Awaited::Time { to }, Outcome::Time(millis)) => (to, library::timestamp(millis, &self.setup.timezone)),
            (Awaited::Nothing, _) => return Ok(()),
            _ => {
                return Err(
                    branch.raise(code, Fault::new("internal", "an effect was answered with the wrong kind of outcome"))
                );
            }
        };
        let value = value.map_err(|fault| branch.raise(code, fault))?;
        branch.registers(code).set(to, value);
        Ok(())
    }

    /// Decides whether a blocked branch goes on waiting.
    ///
    /// In a transaction a write that is under way may finish when a sibling fails, so that it can be undone.
    pub(super) fn reconsider(&mut self, code: &Code, branch: &mut Branch) -> Next {
        let write = match branch.state {
            _ if branch.signal.is_none() => return Next::Pause,
            State::Waiting(_, Awaited::Call(call)) => Some(&code.calls[call as usize]),
            _ => None,
        };
        if let Some(write) =
            write.filter(|site| site.offer.effect != EffectKind::Read && branch.transaction().is_some())
        {
            if !branch.urgent {
                return Next::Pause;
            }
            self.ledger(branch).into_iter().for_each(|ledger| ledger.remaining.push(write.unknown()));
        }
        if let State::Waiting(id, _) = take(&mut branch.state) {
            branch.lent.clear();
            self.abandon(id);
        }
        Next::Continue
    }
}
