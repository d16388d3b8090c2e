//! The machine: branches on explicit frames, run in an order that depends on nothing but the outcomes.

mod access;
mod branch;
mod budget;
mod characters;
mod compute;
mod control;
mod effects;
mod ends;
mod memo;
mod parallel;
mod unwind;

use std::sync::Arc;

pub use access::read;
use branch::{Branch, BranchId, Signal, State};
pub use budget::Budget;
pub use characters::offset;
use foldhash::HashMap;
pub use memo::{Absence, Memo};
use promptscript_core::{
    Action, Diagnostic, EffectId, Ending, Fault, Inputs, Machine, Meter, Outcome, Program, Setup, Site, Status, Value,
};

use crate::bytecode::Code;
use crate::library;

/// The branch that a program starts on.
const ROOT: BranchId = 0;

impl Program for Code {
    fn preflight(&self, inputs: &Inputs) -> Vec<Diagnostic> {
        self.inputs
            .iter()
            .filter_map(|(function, place)| Some(library::input(function, inputs).err()?.at(place.clone())))
            .collect()
    }

    fn start(self: Arc<Self>, setup: Arc<Setup>, meter: Arc<Meter>, inputs: Inputs) -> Box<dyn Machine> {
        let mut root = Box::<Branch>::default();
        root.enter(&self, 0, 0, 0);
        let mut memo = Memo::default();
        inputs.data.iter().for_each(|data| memo.receive(crate::ops::payload(data).unwrap_or(data)));
        let run = Run {
            budget: Budget::new(&setup.limits, meter),
            setup,
            inputs,
            branches: vec![Some(root)],
            vacant: Vec::new(),
            ready: vec![ROOT],
            waiting: HashMap::default(),
            actions: Vec::new(),
            memo,
            skipped: None,
            interrupted: None,
            ending: None,
        };
        Box::new(ScriptMachine { code: self, run })
    }
}

struct ScriptMachine {
    code: Arc<Code>,
    run: Run,
}

/// Everything about a machine that changes.
struct Run {
    setup: Arc<Setup>,
    inputs: Inputs,
    budget: Budget,
    /// The one that is running is taken out.
    branches: Vec<Option<Box<Branch>>>,
    vacant: Vec<BranchId>,
    /// The branches to look at, the last first. Looking at one that has nothing to do is harmless.
    ready: Vec<BranchId>,
    waiting: HashMap<EffectId, BranchId>,
    /// The caller's list, while `run` has it.
    actions: Vec<Action>,
    memo: Memo,
    /// The last condition that was false and guarded real work.
    skipped: Option<Arc<Site>>,
    interrupted: Option<Ending>,
    ending: Option<Ending>,
}

/// What a branch does after a step.
enum Next {
    Continue,
    /// It waits, or has put itself among the ready.
    Pause,
    /// It has ended, with a value or by a signal that nothing in it took.
    End(Result<Value, Signal>),
}

impl Machine for ScriptMachine {
    fn run(&mut self, actions: &mut Vec<Action>) -> Status {
        let run = &mut self.run;
        std::mem::swap(actions, &mut run.actions);
        run.budget.refuel();
        while run.budget.fuel >= 0
            && let Some(id) = run.ready.pop()
        {
            run.schedule(&self.code, id);
        }
        run.budget.settle(false);
        std::mem::swap(actions, &mut run.actions);
        match &run.ending {
            Some(ending) => Status::Finished(run.interrupted.as_ref().unwrap_or(ending).clone()),
            None if run.ready.is_empty() => Status::Blocked,
            None => Status::Yielded,
        }
    }

    fn deliver(&mut self, id: &EffectId, outcome: Outcome) {
        let run = &mut self.run;
        let Some(mut branch) = run.waiting.remove(id).and_then(|branch| run.branches[branch].take()) else { return };
        run.receive(&self.code, &mut branch, id, outcome);
        run.ready.push(branch.id);
        run.put_back(branch);
    }

    fn interrupt(&mut self, mut ending: Ending) {
        let run = &mut self.run;
        if let Ending::Failed(error) = &mut ending
            && error.place.is_none()
        {
            let at_work = run.branches.iter_mut().flatten().find(|branch| !matches!(branch.state, State::Forked(_)));
            error.place = at_work.map(|branch| {
                let (pc, waits) = (branch.frame().pc, matches!(branch.state, State::Waiting(..)));
                let function = branch.registers(&self.code).function;
                if waits { function.before(pc) } else { function.loop_at(pc) }.place(&function.source)
            });
        }
        if let Some(root) = &mut run.branches[ROOT] {
            root.interrupt(Signal::Fatal(ending.clone()), true);
            run.interrupted = Some(ending);
            run.ready.push(ROOT);
        }
    }
}

impl Run {
    fn put_back(&mut self, branch: Box<Branch>) {
        let id = branch.id;
        self.branches[id] = Some(branch);
    }

    /// Takes a branch as far as it can go.
    fn schedule(&mut self, code: &Code, id: BranchId) {
        let Some(mut branch) = self.branches[id].take() else { return };
        self.budget.settle(branch.is_undoing());
        loop {
            let next = self.advance(code, &mut branch).unwrap_or_else(|mut signal| {
                signal.diagnostic().into_iter().for_each(|error| self.memo.explain(error));
                branch.signal = Some(Signal::merge(branch.signal.take(), signal));
                Next::Continue
            });
            match next {
                Next::Continue => {}
                Next::Pause => return self.put_back(branch),
                Next::End(outcome) => return self.finish(code, branch, outcome),
            }
        }
    }

    fn advance(&mut self, code: &Code, branch: &mut Branch) -> Result<Next, Signal> {
        if self.budget.should_measure() {
            let others = self.branches.iter().flatten().flat_map(|other| other.values());
            let measured = self.budget.measure(self.branches.len() - self.vacant.len(), others.chain(branch.values()));
            // An `undo` has to run even though the memory that ended the run is still held.
            measured.or_else(|fault| if branch.is_undoing() { Ok(()) } else { Err(branch.raise(code, fault)) })?;
        }
        match &branch.state {
            State::Forked(_) => self.supervise(code, branch),
            State::Waiting(..) => Ok(self.reconsider(code, branch)),
            State::Ready => match branch.signal.take() {
                Some(signal) => Ok(self.unwind(code, branch, signal)),
                None => self.execute(code, branch),
            },
        }
    }

    fn finish(&mut self, code: &Code, branch: Box<Branch>, outcome: Result<Value, Signal>) {
        if branch.parent.is_some() {
            self.vacant.push(branch.id);
            return self.join(code, *branch, outcome);
        }
        self.ready.clear();
        self.ending = Some(match outcome {
            Err(Signal::Raised(ending) | Signal::Fatal(ending)) => ending,
            _ => Ending::Cancelled,
        });
    }
}

impl Branch {
    /// A fault as a signal, placed at the instruction that ran last.
    fn raise(&mut self, code: &Code, fault: Fault) -> Signal {
        let (pc, registers) = (self.frame().pc, self.registers(code));
        registers.locate(fault, registers.function.before(pc)).into()
    }
}
