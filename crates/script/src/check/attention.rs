//! Which results a function looks at, and whether it looks at an approval before it acts.
//!
//! An arm is a block that a run may skip. Arms are numbered as they open, so one that is no older than the current
//! arm lies inside it.

use foldhash::HashMap;
use promptscript_core::{Diagnostic, EffectKind, Offer, Value};

use super::Checker;
use super::ty::{Shape, Ty};
use crate::bytecode::{ERROR, LAST_OUTPUT};
use crate::ops;
use crate::syntax::ast::{Expr, Give, Slot};

const SUSPICIOUS: &str = "suspicious-condition";

struct Made<'a> {
    give: &'a Give,
    offer: &'a Offer,
    arm: u32,
    in_try: bool,
    /// Whether an `else` or a transaction takes its failure.
    handled: bool,
    seen: bool,
}

impl Made<'_> {
    fn is_approval(&self) -> bool {
        self.offer.module == "approve"
    }
}

/// The calls of one function, in the order of the text.
#[derive(Default)]
pub struct Attention<'a> {
    calls: Vec<Made<'a>>,
    /// The calls whose result each variable may hold, the latest last.
    held: HashMap<Slot, Vec<usize>>,
    /// The approvals that no write has followed yet.
    approvals: Vec<usize>,
    /// The arms around the checker.
    arms: Vec<u32>,
    opened: u32,
    /// How many calls there were when an approval was last looked at.
    at_approval: usize,
    /// How many calls there were when `$error` was last looked at.
    at_error: usize,
    /// Whether the next reading of a variable only tests it for success.
    pub is_testing: bool,
}

impl Attention<'_> {
    fn arm(&self) -> u32 {
        self.arms.last().copied().unwrap_or(0)
    }

    /// Whether every run that gets here has made a call.
    fn is_certain(&self, call: usize) -> bool {
        let arm = self.calls[call].arm;
        arm == 0 || self.arms.binary_search(&arm).is_ok()
    }

    fn see(&mut self, call: usize) {
        self.calls[call].seen = true;
        if self.calls[call].is_approval() {
            self.at_approval = self.calls.len();
        }
    }

    fn latest(&self, slot: Slot) -> Option<usize> {
        self.held.get(&slot)?.last().copied()
    }

    /// Notes that a variable is read.
    pub fn look_at(&mut self, slot: Slot) {
        let is_testing = std::mem::take(&mut self.is_testing);
        while let Some(call) = self.latest(slot) {
            self.see(call);
            // One that is not certain is forgotten here, so its later uses would be missed.
            let is_certain = self.is_certain(call);
            self.calls[call].give.is_fixed.update(|is_fixed| is_fixed && is_testing && is_certain);
            if is_certain {
                break;
            }
            self.held.entry(slot).or_default().pop();
        }
    }

    /// Notes a write. An approval that nothing has looked at by now must be granted for the run to go on.
    pub fn act(&mut self) {
        while let Some(&call) = self.approvals.last() {
            let made = &self.calls[call];
            // In an arm of its own, the write may be one that another approval allows.
            let follows = made.arm >= self.arm() || (self.is_certain(call) && call >= self.at_approval);
            if !made.seen && !follows {
                break;
            }
            made.give.must_succeed.set(!made.seen);
            self.approvals.pop();
        }
    }
}

impl<'a> Checker<'a> {
    /// Checks a block that a run may skip, or that runs beside others.
    pub(super) fn arm<T>(&mut self, check: impl FnOnce(&mut Self) -> T) -> T {
        self.attention.opened += 1;
        self.attention.arms.push(self.attention.opened);
        let checked = check(self);
        self.attention.arms.pop();
        checked
    }

    /// Notes a call, once its variable has a slot.
    pub(super) fn made(&mut self, give: &'a Give) {
        let Some(offer) = give.offer.get() else { return };
        let attention = &mut self.attention;
        if offer.effect != EffectKind::Read && !offer.ai {
            attention.act();
        }
        let (call, arm, handled) = (attention.calls.len(), attention.arm(), give.otherwise.is_some() || self.at.strict);
        let made = Made { give, offer, arm, in_try: self.at.in_try, handled, seen: false };
        give.is_fixed.set(made.is_approval());
        attention.approvals.extend((made.is_approval() && !handled).then_some(call));
        attention.calls.push(made);
        for slot in give.binding.iter().map(|binding| binding.slot.get()).chain([LAST_OUTPUT]) {
            let held = attention.held.entry(slot).or_default();
            while held.pop_if(|earlier| attention.calls[*earlier].arm >= arm).is_some() {}
            held.push(call);
        }
    }

    /// Notes that a variable is read. In an `else` or a `catch`, `$error` tells of nothing but what led there.
    pub(super) fn attend(&mut self, slot: Slot) {
        let attention = &mut self.attention;
        attention.look_at(slot);
        if slot == ERROR && !self.at.recovering {
            (attention.at_error, attention.is_testing) = (attention.calls.len(), true);
            attention.look_at(LAST_OUTPUT);
        }
    }

    /// Deals with the results that a finished function never looked at.
    pub(super) fn unchecked_results(&mut self) {
        let Attention { calls, at_error, .. } = std::mem::take(&mut self.attention);
        for (index, made) in calls.iter().enumerate().filter(|(_, made)| !made.seen && !made.handled) {
            let Made { give, offer, in_try, .. } = *made;
            let message = match &give.binding {
                _ if made.is_approval() => {
                    give.must_succeed.set(true);
                    continue;
                }
                _ if index < at_error => continue,
                _ if in_try => "nothing looks at this call's result, and a failed call does not jump to `catch`".into(),
                Some(var) if self.scope.variables[var.slot.get() as usize].read.is_some() => {
                    format!("`${}` is not looked at after this call, so a failure would pass unnoticed", var.name)
                }
                Some(var) => {
                    format!("`${}` is never looked at, so a failure of this call would pass unnoticed", var.name)
                }
                None if offer.module == "ask" => {
                    "nothing looks at the answer, so the run goes on whatever it is".into()
                }
                None if offer.effect == EffectKind::Read => continue,
                None => "nothing looks at this call's result, so its failure would pass unnoticed".into(),
            };
            let span = give.binding.as_ref().map_or(give.target.span, |binding| binding.span);
            let hint = "test its `.success`, or add `else { report $error; }` to the call";
            self.warn("unchecked-result", span, message, hint);
        }
    }

    /// Checks a result that is a condition by itself, and so is true whatever its output is.
    pub(super) fn bare_result(&mut self, condition: &Expr, output: &Ty) {
        let call = condition.as_var().and_then(|var| self.attention.latest(var.slot.get()));
        let made = call.map(|call| &self.attention.calls[call]);
        let problem = match made.map(|made| (made.offer.module.as_str(), made.offer.function.as_deref(), made.give)) {
            Some(("ask", _, give)) => {
                let message = "this tests whether the question was answered, so it is true of \"no\" too";
                let problem = if may_refuse(give) { Diagnostic::error } else { Diagnostic::warning };
                problem(SUSPICIOUS, message)
                    .hint("compare the answer, as in `$answer.output == \"yes\"`, or write `.success`")
            }
            Some(("memory", Some("get"), _)) => Diagnostic::warning(
                SUSPICIOUS,
                "this tests whether the call succeeded, which it does if nothing is kept",
            )
            .hint("write `.metadata.found`, `.output` or `.success` to say which"),
            _ if matches!(output.shape(), Shape::Boolean | Shape::List | Shape::Number) => {
                Diagnostic::warning(SUSPICIOUS, "this tests whether the call succeeded, not what it answered")
                    .hint("write `.output` or `.success` to say which")
            }
            _ => return,
        };
        self.add(problem, condition.span);
    }
}

/// Whether one of the choices of a question is a refusal.
fn may_refuse(question: &Give) -> bool {
    let refuses = |choice: &Value| {
        matches!(&*choice.to_text().to_lowercase(), "no" | "n" | "false" | "cancel" | "deny" | "reject")
    };
    let mut choices = question.params.iter().filter_map(|(_, value)| ops::constant(value));
    choices.any(|choices| matches!(choices, Value::List(choices) if choices.iter().any(refuses)))
}
