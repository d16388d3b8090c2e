//! What a run has spent, against what it may.

use std::ops::Add;
use std::sync::{Arc, Mutex, MutexGuard};

use promptscript_core::{EcoString, Fault, Limits, Outcome};
use serde::{Deserialize, Serialize};

use crate::engine::remote::{Tab, block};
use crate::journal::Extra;
use crate::lock;
use crate::report::Usage;

/// One run's budget. Each amount is taken before it is spent, so parallel branches cannot overshoot.
pub(crate) struct Budget<'a> {
    limits: &'a Limits,
    spent: Arc<Mutex<Spent>>,
    /// On a cluster's worker, which has only its own part in `spent`.
    tab: Option<Arc<Tab>>,
}

#[derive(Default)]
pub(crate) struct Spent {
    usage: Usage,
    /// Counted against `module_calls` by themselves, so that a run at its limit can still undo.
    undo_calls: u64,
    /// What the work in flight is expected to take.
    held: Tally,
    files: Vec<EcoString>,
}

/// An amount of all that a cluster's workers can spend.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tally {
    ai_calls: u64,
    tokens: u64,
    cost: f64,
    files: u64,
}

/// A part of the budget.
#[derive(Clone, Copy)]
pub(crate) enum Item {
    AiCalls,
    /// With their cost.
    Tokens,
    Files,
}

/// What is set aside for work in flight. Dropping it frees that.
pub(crate) struct Hold<'a> {
    spent: &'a Mutex<Spent>,
    amount: Tally,
}

impl Add for Tally {
    type Output = Self;

    fn add(self, more: Self) -> Self {
        Self {
            ai_calls: self.ai_calls + more.ai_calls,
            tokens: self.tokens.saturating_add(more.tokens),
            cost: self.cost + more.cost,
            files: self.files + more.files,
        }
    }
}

impl Spent {
    /// What is gone or set aside.
    pub fn tally(&self) -> Tally {
        let Usage { ai_calls, tokens, cost, .. } = self.usage;
        self.held + Tally { ai_calls, tokens, cost, files: self.files.len() as u64 }
    }
}

impl<'a> Budget<'a> {
    pub fn new(limits: &'a Limits) -> Self {
        Self { limits, spent: Arc::default(), tab: None }
    }

    /// The budget of a run's errands on this worker. What it gives counts only once the others [`Self::agree`].
    pub fn on_tab(limits: &'a Limits, tab: Arc<Tab>) -> Self {
        Self { limits, spent: tab.spent.clone(), tab: Some(tab) }
    }

    pub fn usage(&self) -> Usage {
        let usage = lock(&self.spent).usage;
        Usage { cost: promptscript_core::as_printed(usage.cost), ..usage }
    }

    pub fn files(&self) -> Vec<EcoString> {
        lock(&self.spent).files.clone()
    }

    /// Carries over what the journal says was spent before a resume.
    pub fn restore(&self, calls: u32, extras: &[Extra]) {
        let spent = &mut *lock(&self.spent);
        spent.usage.calls += u64::from(calls);
        for extra in extras {
            spent.usage.ai_calls += extra.ai_calls;
            spent.usage.tokens = spent.usage.tokens.saturating_add(extra.tokens);
            spent.usage.cost += extra.cost;
            spent.usage.reused += u64::from(extra.reused);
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
            true => self.take_ai_call(spent)?,
            false => {}
        }
        spent.usage.calls += 1;
        spent.undo_calls += u64::from(undoing);
        Ok(())
    }

    /// Counts a call's outcome if it is a failure.
    pub fn count_reuse(&self) {
        lock(&self.spent).usage.reused += 1;
    }

    pub fn count_failure(&self, outcome: &Outcome) {
        if matches!(outcome, Outcome::Result(result) if !result.success()) {
            lock(&self.spent).usage.failed_calls += 1;
        }
    }

    /// Takes an AI call, and has other workers agree to it together with what is `held` for it.
    pub async fn pay_ai_call(&self, held: Option<Item>) -> Result<(), Fault> {
        self.take_ai_call(&mut lock(&self.spent))?;
        let agreed = self.agree(&[Item::AiCalls, held.unwrap_or(Item::AiCalls)]).await;
        agreed.inspect_err(|_| lock(&self.spent).usage.ai_calls -= 1)
    }

    fn take_ai_call(&self, spent: &mut Spent) -> Result<(), Fault> {
        self.check(Item::AiCalls, spent.tally() + Tally { ai_calls: 1, ..Tally::default() })?;
        spent.usage.ai_calls += 1;
        Ok(())
    }

    /// Whether another file may be made.
    pub fn room_for_file(&self) -> Result<(), Fault> {
        self.hold_file().map(drop)
    }

    pub fn hold_file(&self) -> Result<Hold<'_>, Fault> {
        let hold = self.set_aside(Item::Files, Tally { files: 1, ..Tally::default() })?;
        if self.tab.is_some() {
            block(self.agree(&[Item::Files]))?;
        }
        Ok(hold)
    }

    pub fn hold(&self, tokens: u64, cost: f64) -> Result<Hold<'_>, Fault> {
        self.set_aside(Item::Tokens, Tally { tokens, cost, ..Tally::default() })
    }

    fn set_aside(&self, item: Item, amount: Tally) -> Result<Hold<'_>, Fault> {
        let spent = &mut *lock(&self.spent);
        self.check(item, spent.tally() + amount)?;
        spent.held = spent.held + amount;
        Ok(Hold { spent: &self.spent, amount })
    }

    /// Makes sure that what was just taken of some items still fits beside what other workers have taken.
    pub async fn agree(&self, items: &[Item]) -> Result<(), Fault> {
        let Some(tab) = &self.tab else { return Ok(()) };
        let own = lock(&self.spent).tally();
        let needed = own + tab.post().await?;
        items.iter().try_for_each(|item| self.check(*item, needed))
    }

    fn check(&self, item: Item, Tally { ai_calls, tokens, cost, files }: Tally) -> Result<(), Fault> {
        let limits = self.limits;
        Err(match (item, limits.cost) {
            (Item::AiCalls, _) if ai_calls > limits.ai_calls => {
                Limits::exceeded("ai_calls", format!("more than {} AI calls", ai_calls - 1), limits.ai_calls)
            }
            (Item::Tokens, _) if tokens > limits.tokens => {
                Limits::exceeded("tokens", format!("at least {tokens} tokens"), limits.tokens)
            }
            (Item::Tokens, Some(most)) if cost > most => {
                Limits::exceeded("cost", format!("to spend at least {cost:.6}"), most)
            }
            (Item::Files, _) if files > limits.generated_files => {
                Limits::exceeded("generated_files", format!("more than {} files", files - 1), limits.generated_files)
            }
            _ => return Ok(()),
        })
    }
}

impl Hold<'_> {
    /// Records what the request really took.
    pub fn spend(mut self, tokens: u64, cost: f64) {
        let usage = &mut self.free().usage;
        usage.tokens = usage.tokens.saturating_add(tokens);
        usage.cost += cost;
    }

    /// Records the file that was made.
    pub fn file(mut self, path: EcoString) {
        self.free().files.push(path);
    }

    /// Keeps the lock, so that no other thread counts the amount twice, or not at all.
    fn free(&mut self) -> MutexGuard<'_, Spent> {
        let (mut spent, Tally { tokens, cost, files, .. }) = (lock(self.spent), std::mem::take(&mut self.amount));
        spent.held.tokens -= tokens;
        spent.held.cost -= cost;
        spent.held.files -= files;
        spent
    }
}

impl Drop for Hold<'_> {
    fn drop(&mut self) {
        drop(self.free());
    }
}
