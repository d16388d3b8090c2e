//! Parallel loops and blocks.
//!
//! A fork starts one branch at a time and lets it run until it blocks, so only blocked branches take memory.

use std::mem::take;

use ecow::eco_format;
use foldhash::HashMap;
use promptscript_core::{Action, EffectId, Event, Namer, Value};

use super::branch::{Branch, BranchId, Inherited, Signal, State};
use super::budget::BRANCH;
use super::compute::{collection, item_at, key_at};
use super::control::check_depth;
use super::{Next, Run};
use crate::bytecode::{Arg, Closure, Code, Reg};
use crate::library;

/// The branches that a branch is waiting for.
pub struct Fork {
    name: EffectId,
    work: Work,
    /// How many branches it is to start, which a `break` lowers.
    total: usize,
    limit: usize,
    started: usize,
    /// The branches that have not ended, by their index.
    live: HashMap<usize, BranchId>,
    /// Whether they have been told to stop, and if so whether urgently.
    stopped: Option<bool>,
    /// The percentage that it has shown, if it shows progress.
    shown: Option<usize>,
}

enum Work {
    Each { closure: u32, items: Value, to: Option<Reg>, results: Vec<Value> },
    Block { closures: Vec<u32> },
}

impl Fork {
    pub fn values(&self) -> impl Iterator<Item = &Value> + Clone {
        let each = if let Work::Each { items, results, .. } = &self.work { Some((items, results)) } else { None };
        each.into_iter().flat_map(|(items, results)| [items].into_iter().chain(results))
    }

    fn closure<'a>(&self, code: &'a Code, index: usize) -> &'a Closure {
        &code.closures[match &self.work {
            Work::Each { closure, .. } => *closure,
            Work::Block { closures } => closures[index],
        } as usize]
    }
}

impl Run {
    pub(super) fn fork_each(
        &mut self,
        code: &Code,
        branch: &mut Branch,
        to: Option<Reg>,
        closure: u32,
        items: Arg,
        limit: Arg,
    ) -> Result<Next, Signal> {
        let mut registers = branch.registers(code);
        let items = registers.read(items, collection)?;
        let limit = registers.read(limit, |limit| library::count(limit, "limit", 1))? as usize;
        let total = match &items {
            Value::Object(object) => object.len(),
            Value::List(list) => list.len(),
            _ => 0,
        };
        self.fork(code, branch, Work::Each { closure, items, to, results: Vec::new() }, total, limit)
    }

    pub(super) fn fork_block(&mut self, code: &Code, branch: &mut Branch, closures: &[u32]) -> Result<Next, Signal> {
        self.fork(code, branch, Work::Block { closures: closures.to_vec() }, closures.len(), closures.len())
    }

    fn fork(
        &mut self,
        code: &Code,
        branch: &mut Branch,
        work: Work,
        total: usize,
        limit: usize,
    ) -> Result<Next, Signal> {
        check_depth(code, branch)?;
        let shows = matches!(work, Work::Each { .. }) && total > 0 && !code.shows_progress && branch.parent.is_none();
        if shows {
            self.announce(Event::StartProgress);
        }
        let (name, live) = (branch.namer.name(), HashMap::default());
        let fork = Fork { name, work, total, limit, started: 0, live, stopped: None, shown: shows.then_some(0) };
        branch.state = State::Forked(fork.into());
        self.ready.push(branch.id);
        Ok(Next::Pause)
    }

    fn announce(&mut self, event: Event) {
        self.budget.spend_on_action();
        self.actions.push(Action::Event(event));
    }

    /// Does what a fork needs next: stops its branches, starts one, or ends.
    pub(super) fn supervise(&mut self, code: &Code, branch: &mut Branch) -> Result<Next, Signal> {
        let State::Forked(fork) = &mut branch.state else { return Ok(Next::Continue) };
        if branch.signal.is_some() {
            if fork.stopped < Some(branch.urgent) {
                fork.stopped = Some(branch.urgent);
                self.stop(fork, branch.urgent);
            }
        } else if fork.started < fork.total && fork.live.len() < fork.limit {
            return self.spawn(code, branch);
        }
        if !fork.live.is_empty() {
            return Ok(Next::Pause);
        }
        let State::Forked(fork) = take(&mut branch.state) else { return Ok(Next::Continue) };
        if fork.shown.is_some() {
            self.announce(Event::EndProgress(branch.signal.is_none()));
        }
        if let (Work::Each { to: Some(to), results, .. }, None) = (fork.work, &branch.signal) {
            let stored = branch.registers(code).gathered(to, results.into(), fork.started, &mut self.budget);
            stored.map_err(|fault| branch.raise(code, fault))?;
        }
        Ok(Next::Continue)
    }

    fn stop(&mut self, fork: &Fork, urgent: bool) {
        let mut live: Vec<_> = fork.live.iter().collect();
        live.sort_unstable();
        for (_, &id) in live.into_iter().rev() {
            if let Some(child) = &mut self.branches[id] {
                child.interrupt(Signal::Stop, urgent);
                self.ready.push(id);
            }
        }
    }

    fn spawn(&mut self, code: &Code, parent: &mut Branch) -> Result<Next, Signal> {
        if self.budget.tick() && self.budget.iterations < 0 {
            return Err(parent.raise(code, self.budget.too_many_iterations()));
        }
        let inherited = Inherited {
            depth: parent.inherited.depth + parent.frames.len(),
            undoes: parent.undoes().cloned(),
            transaction: parent.transaction(),
        };
        let base = parent.frame().base;
        let State::Forked(fork) = &mut parent.state else { return Ok(Next::Continue) };
        let (index, closure) = (fork.started, fork.closure(code, fork.started));
        let id = self.vacant.pop().unwrap_or_else(|| {
            self.branches.push(None);
            self.branches.len() - 1
        });
        let mut stack = Vec::with_capacity(code.functions[closure.function as usize].registers as usize);
        stack.extend(closure.captures.iter().map(|register| parent.stack[base + *register as usize].clone()));
        if let Work::Each { items, to, results, .. } = &mut fork.work {
            closure.item.iter().for_each(|item| stack[*item as usize] = item_at(items, index).cloned().into());
            closure.key.iter().for_each(|key| stack[*key as usize] = key_at(items, index));
            results.extend(to.map(|_| Value::Null));
        }
        let (namer, frames) = (Namer::branch(&fork.name, index), Vec::with_capacity(1));
        let mut child = Box::new(Branch {
            id,
            stack,
            frames,
            namer,
            parent: Some((parent.id, index)),
            inherited,
            ..Branch::default()
        });
        child.enter(code, closure.function, 0, 0);
        fork.started += 1;
        fork.live.insert(index, id);
        self.budget.allocated(BRANCH + size_of_val(&child.stack[..]));
        self.put_back(child);
        self.ready.extend([parent.id, id]);
        Ok(Next::Pause)
    }

    /// Keeps the fork of a branch from starting any more.
    pub(super) fn stop_starting(&mut self, branch: &Branch) {
        let parent = branch.parent.and_then(|(parent, _)| self.branches[parent].as_deref_mut());
        if let Some(Branch { state: State::Forked(fork), .. }) = parent {
            fork.total = fork.started;
        }
    }

    /// Hands what a branch ended with to its parent.
    pub(super) fn join(&mut self, code: &Code, mut child: Branch, outcome: Result<Value, Signal>) {
        let Some((id, index)) = child.parent else { return };
        let Some(parent) = self.branches[id].as_deref_mut() else { return };
        let base = parent.frame().base;
        let State::Forked(fork) = &mut parent.state else { return };
        fork.live.remove(&index);
        if self.ready.last() != Some(&id) {
            self.ready.push(id);
        }
        let value = match outcome {
            Ok(value) => value,
            Err(Signal::Stop) => return,
            Err(mut signal) => {
                // Only one error goes on. If another tells of something left behind, that must still be heard.
                let lost = signal.diagnostic().filter(|_| parent.signal.is_some() && child.left_behind);
                self.actions.extend(lost.map(|error| Action::Event(Event::Feedback(error.message.as_str().into()))));
                parent.signal = Some(Signal::merge(parent.signal.take(), signal));
                return;
            }
        };
        let closure = fork.closure(code, index);
        for register in closure.assigns.iter().map(|register| *register as usize) {
            parent.stack[base + closure.captures[register] as usize] = take(&mut child.stack[register]);
        }
        if let Work::Each { results, .. } = &mut fork.work {
            results.get_mut(index).into_iter().for_each(|result| *result = value.clone());
        }
        let (done, total) = (fork.started - fork.live.len(), fork.total);
        if let Some(shown) = fork.shown.as_mut().filter(|shown| **shown < done * 100 / total) {
            *shown = done * 100 / total;
            let event = Event::UpdateProgress { percent: *shown as f64, message: eco_format!("{done} of {total}") };
            self.announce(event);
        }
    }
}
