//! Signals on their way out through `try`, `within` and `transaction` blocks.

use std::mem::take;

use promptscript_core::units::show_duration;
use promptscript_core::{Action, Diagnostic, Ending, Event};

use super::branch::{Branch, Guard, GuardKind, Ledger, Rollback, Signal};
use super::{Next, Run};
use crate::bytecode::{Code, ERROR, Label};

impl Branch {
    /// Takes a signal from outside. It waits if it would cut a rollback short.
    pub(super) fn interrupt(&mut self, signal: Signal, urgent: bool) {
        let from = if let Signal::Timeout(guard) = signal { guard } else { 0 };
        let rollback = self.guards[from..].iter_mut().find_map(|guard| match &mut guard.kind {
            GuardKind::Undoing(rollback) => Some(rollback),
            _ => None,
        });
        self.urgent |= urgent && rollback.is_none();
        let pending = rollback.map_or(&mut self.signal, |rollback| &mut rollback.deferred);
        *pending = Some(Signal::merge(pending.take(), signal));
    }

    /// Carries on at a `catch` or an `else`, with the message in `$error`.
    fn recover(&mut self, code: &Code, label: Label, message: String) -> Next {
        self.registers(code).set(ERROR, message.into());
        self.frame().pc = label;
        Next::Continue
    }
}

impl Run {
    /// The ledger of the transaction that a branch is in.
    pub(super) fn ledger<'a>(&'a mut self, branch: &'a mut Branch) -> Option<&'a mut Ledger> {
        let owner = branch.transaction()?;
        let owner = if owner == branch.id { branch } else { self.branches[owner].as_deref_mut()? };
        owner.guards.iter_mut().rev().find_map(|guard| match &mut guard.kind {
            GuardKind::Transaction(ledger) => Some(&mut **ledger),
            _ => None,
        })
    }

    /// Leaves the innermost guard in the ordinary way. What a transaction did becomes part of the one around it.
    pub(super) fn leave(&mut self, branch: &mut Branch) {
        match branch.guards.pop().map(|guard| guard.kind) {
            Some(GuardKind::Within { deadline, .. }) => self.abandon(deadline),
            Some(GuardKind::Transaction(mut inner)) => {
                if let Some(outer) = self.ledger(branch) {
                    outer.undos.append(&mut inner.undos);
                    outer.remaining.append(&mut inner.remaining);
                }
            }
            _ => {}
        }
    }

    /// Leaves guards until one takes the signal, or the branch ends.
    pub(super) fn unwind(&mut self, code: &Code, branch: &mut Branch, mut signal: Signal) -> Next {
        branch.urgent = false;
        while let Some(Guard { frames, kind }) = branch.guards.pop() {
            branch.leave_frames(frames);
            match (kind, &mut signal) {
                (GuardKind::Try { catch }, raised @ Signal::Raised(_)) => {
                    let message = raised.diagnostic().map(|error| take(&mut error.message));
                    return branch.recover(code, catch, message.unwrap_or_default());
                }
                (GuardKind::Within { length, otherwise, site, .. }, Signal::Timeout(due))
                    if *due == branch.guards.len() =>
                {
                    let message = format!("the block did not finish within {}", show_duration(length));
                    if let Some(label) = otherwise {
                        return branch.recover(code, label, message);
                    }
                    let error = Diagnostic::error("timed-out", message).at(site.place.clone());
                    signal = Box::new(error.hint("allow more time, or add `else { … }` to carry on")).into();
                }
                (GuardKind::Within { deadline, .. }, _) => self.abandon(deadline),
                (GuardKind::Try { .. }, _) | (GuardKind::Transaction(_), Signal::Fatal(Ending::Completed { .. })) => {}
                (GuardKind::Transaction(ledger), _) => {
                    let cause = match signal {
                        Signal::Fatal(reported @ Ending::Reported(_)) => Signal::Raised(reported),
                        other => other,
                    };
                    let rollback =
                        Rollback { ledger: *ledger, cause, call: 0, effect: Default::default(), deferred: None };
                    return self.roll_back(code, branch, rollback.into());
                }
                (GuardKind::Undoing(mut rollback), failure) => {
                    let why = failure.diagnostic().map_or("it was stopped", |error| &error.message);
                    let call = code.calls[rollback.call as usize].named();
                    rollback.ledger.remaining.push(format!("{call} could not be undone: {why}"));
                    return self.roll_back(code, branch, rollback);
                }
            }
        }
        Next::End(Err(signal))
    }

    /// Goes on with the rollback whose latest `undo` has just finished.
    pub(super) fn next_undo(&mut self, code: &Code, branch: &mut Branch) -> Next {
        let Some(Guard { frames, kind: GuardKind::Undoing(rollback) }) = branch.guards.pop() else {
            unreachable!("an undo runs right inside its rollback")
        };
        branch.leave_frames(frames);
        self.roll_back(code, branch, rollback)
    }

    /// Starts the next `undo`. When none is left, sends the cause on its way with a list of what remains.
    fn roll_back(&mut self, code: &Code, branch: &mut Branch, mut rollback: Box<Rollback>) -> Next {
        if let Some(mut undo) = rollback.ledger.undos.pop() {
            if let Some(cause) = rollback.cause.diagnostic() {
                undo.captured[ERROR as usize] = cause.message.as_str().into();
            }
            (rollback.call, rollback.effect) = (undo.call, undo.effect);
            branch.guard(GuardKind::Undoing(rollback));
            let base = branch.stack.len();
            branch.stack.append(&mut undo.captured);
            branch.enter(code, undo.function, base, 0);
        } else {
            let Rollback { ledger, cause, deferred, .. } = *rollback;
            branch.urgent = deferred.is_some();
            let mut signal = deferred.into_iter().fold(cause, |cause, deferred| Signal::merge(Some(cause), deferred));
            if !ledger.remaining.is_empty() {
                branch.left_behind = true;
                let remaining = ledger.remaining.join("; ");
                match signal.diagnostic().filter(|_| self.interrupted.is_none()) {
                    Some(error) => error.message = format!("{} ({remaining})", error.message),
                    None => self.actions.push(Action::Event(Event::Feedback(remaining.into()))),
                }
            }
            branch.signal = Some(signal);
        }
        // The allowance of iterations differs inside an `undo`, and is worked out when a branch is scheduled.
        self.ready.push(branch.id);
        Next::Pause
    }
}
