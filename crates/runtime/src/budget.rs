//! What a run has spent, against what it may.

use std::sync::Mutex;

use promptscript_core::{EcoString, Fault, Limits, Outcome};
use serde::{Deserialize, Serialize};

use crate::journal::Extra;
use crate::lock;
use crate::report::Usage;

/// One run's budget. Each amount is taken before it is spent, so parallel branches cannot overshoot.
pub(crate) struct Budget<'a> {
    limits: &'a Limits,
    spent: Mutex<Spent>,
}

#[derive(Default)]
struct Spent {
    usage: Usage,
    /// Counted against `module_calls` by themselves, so that a run at its limit can still undo.
    undo_calls: u64,
    /// What the requests in flight are expected to take.
    held_tokens: u64,
    held_cost: f64,
    files: Vec<EcoString>,
    /// How many were made on other machines.
    files_elsewhere: u64,
}

/// How much of a budget is gone, for a worker to go on from.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Tally(u64, u64, f64, u64);

/// Tokens and money set aside for a request in flight. Dropping it frees them.
pub(crate) struct Hold<'a> {
    spent: &'a Mutex<Spent>,
    tokens: u64,
    cost: f64,
}

impl<'a> Budget<'a> {
    pub fn new(limits: &'a Limits) -> Self {
        Self { limits, spent: Mutex::default() }
    }

    pub fn usage(&self) -> Usage {
        let usage = lock(&self.spent).usage;
        Usage { cost: promptscript_core::as_printed(usage.cost), ..usage }
    }

    pub fn files(&self) -> Vec<EcoString> {
        lock(&self.spent).files.clone()
    }

    pub fn tally(&self) -> Tally {
        let Spent { usage, files, .. } = &*lock(&self.spent);
        Tally(usage.ai_calls, usage.tokens, usage.cost, files.len() as u64)
    }

    /// Starts from what the run's coordinator had counted.
    pub fn go_on_from(&self, Tally(ai_calls, tokens, cost, files_elsewhere): Tally) {
        let usage = Usage { ai_calls, tokens, cost, ..Usage::default() };
        *lock(&self.spent) = Spent { usage, files_elsewhere, ..Spent::default() };
    }

    /// Gives back an AI call that was only set aside.
    pub fn refund_ai_call(&self) {
        lock(&self.spent).usage.ai_calls -= 1;
    }

    /// Carries over what the journal says was spent before a resume.
    pub fn restore(&self, calls: u32, extras: &[Extra]) {
        let spent = &mut *lock(&self.spent);
        spent.usage.calls += u64::from(calls);
        for extra in extras {
            spent.usage.ai_calls += extra.ai_calls;
            spent.usage.tokens = spent.usage.tokens.saturating_add(extra.tokens);
            spent.usage.cost += extra.cost;
            spent.files.extend_from_slice(&extra.files);
        }
    }

    /// Takes one module call and, for an `ai` offer, one AI call: both or neither.
    pub fn call(&self, ai: bool, undoing: bool) -> Result<(), Fault> {
        let spent = &mut *lock(&self.spent);
        let used = if undoing { spent.undo_calls } else { spent.usage.calls - spent.undo_calls };
        if used >= self.limits.module_calls {
            return Err(Limits::exceeded(
                "module_calls",
                format!("more than {used} module calls"),
                self.limits.module_calls,
            ));
        }
        match ai {
            true if undoing => spent.usage.ai_calls += 1,
            true => self.take_ai_call(&mut spent.usage.ai_calls)?,
            false => {}
        }
        spent.usage.calls += 1;
        spent.undo_calls += u64::from(undoing);
        Ok(())
    }

    /// Counts a call's outcome if it is a failure.
    pub fn count_failure(&self, outcome: &Outcome) {
        if matches!(outcome, Outcome::Result(result) if !result.success()) {
            lock(&self.spent).usage.failed_calls += 1;
        }
    }

    pub fn ai_call(&self) -> Result<(), Fault> {
        self.take_ai_call(&mut lock(&self.spent).usage.ai_calls)
    }

    fn take_ai_call(&self, used: &mut u64) -> Result<(), Fault> {
        if *used >= self.limits.ai_calls {
            return Err(Limits::exceeded("ai_calls", format!("more than {used} AI calls"), self.limits.ai_calls));
        }
        *used += 1;
        Ok(())
    }

    /// Whether another file may be made.
    pub fn room_for_file(&self) -> Result<(), Fault> {
        let spent = lock(&self.spent);
        let (made, most) = (spent.files.len() as u64 + spent.files_elsewhere, self.limits.generated_files);
        if made < most {
            Ok(())
        } else {
            Err(Limits::exceeded("generated_files", format!("more than {made} files"), most))
        }
    }

    pub fn file(&self, path: EcoString) {
        lock(&self.spent).files.push(path);
    }

    pub fn hold(&self, tokens: u64, cost: f64) -> Result<Hold<'_>, Fault> {
        let spent = &mut *lock(&self.spent);
        let needed = spent.usage.tokens + spent.held_tokens + tokens;
        if needed > self.limits.tokens {
            return Err(Limits::exceeded("tokens", format!("at least {needed} tokens"), self.limits.tokens));
        }
        let needed = spent.usage.cost + spent.held_cost + cost;
        if let Some(most) = self.limits.cost.filter(|most| needed > *most) {
            return Err(Limits::exceeded("cost", format!("to spend at least {needed:.6}"), most));
        }
        spent.held_tokens += tokens;
        spent.held_cost += cost;
        Ok(Hold { spent: &self.spent, tokens, cost })
    }
}

impl Hold<'_> {
    /// Records what the request really took.
    pub fn spend(self, tokens: u64, cost: f64) {
        let usage = &mut lock(self.spent).usage;
        usage.tokens = usage.tokens.saturating_add(tokens);
        usage.cost += cost;
    }
}

impl Drop for Hold<'_> {
    fn drop(&mut self) {
        let spent = &mut *lock(self.spent);
        spent.held_tokens -= self.tokens;
        spent.held_cost -= self.cost;
    }
}
