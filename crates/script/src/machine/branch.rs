//! One line of execution, with its frames and the blocks that guard it.

use std::mem::take;
use std::sync::Arc;
use std::time::Duration;

use promptscript_core::{Diagnostic, EffectId, Ending, LIMIT, Namer, Site, Value};

use super::compute::Registers;
use super::parallel::Fork;
use crate::bytecode::{Code, ERROR, LAST_OUTPUT, Label, Reg};

/// A branch's place in its machine.
pub type BranchId = usize;

#[derive(Default)]
pub struct Branch {
    pub id: BranchId,
    /// The registers of every frame.
    pub stack: Vec<Value>,
    pub frames: Vec<Frame>,
    pub guards: Vec<Guard>,
    pub namer: Namer,
    pub state: State,
    /// The arguments of the call that it waits on, which are memory that the run holds.
    pub lent: Vec<Value>,
    /// What it must stop for, as soon as it can.
    pub signal: Option<Signal>,
    /// Whether that signal cannot wait for a write to finish.
    pub urgent: bool,
    /// Whether a rollback in it could not take everything back.
    pub left_behind: bool,
    /// The branch that forked it, and which of that fork's branches it is.
    pub parent: Option<(BranchId, usize)>,
    pub inherited: Inherited,
}

/// What a branch knows of the branches above it.
#[derive(Default)]
pub struct Inherited {
    /// How many frames they have.
    pub depth: usize,
    /// The call whose `undo` they are running.
    pub undoes: Option<EffectId>,
    /// The one whose transaction is under way.
    pub transaction: Option<BranchId>,
}

pub struct Frame {
    pub function: u32,
    pub pc: u32,
    /// Where its registers start in the stack.
    pub base: usize,
    /// The caller's register for what it returns.
    pub to: Reg,
}

#[derive(Default)]
pub enum State {
    #[default]
    Ready,
    Waiting(EffectId, Awaited),
    Forked(Box<Fork>),
}

/// What the outcome of an effect is for.
#[derive(Clone, Copy)]
pub enum Awaited {
    Call(u32),
    Verdict { to: Reg },
    Time { to: Reg },
    Nothing,
}

/// A block that has a say when a signal passes through it.
pub struct Guard {
    /// How many frames there were when it was entered.
    pub frames: usize,
    pub kind: GuardKind,
}

pub enum GuardKind {
    Try {
        catch: Label,
    },
    Within {
        deadline: EffectId,
        length: Duration,
        otherwise: Option<Label>,
        site: Arc<Site>,
    },
    Transaction(Box<Ledger>),
    /// A transaction is being taken back. Signals from outside wait until that is done.
    Undoing(Box<Rollback>),
}

/// What a transaction has done.
#[derive(Default)]
pub struct Ledger {
    pub undos: Vec<Undo>,
    /// What it cannot take back, each as a clause of a sentence.
    pub remaining: Vec<String>,
}

/// An `undo` block, with the variables as they were right after its call.
pub struct Undo {
    pub function: u32,
    pub call: u32,
    pub effect: EffectId,
    pub captured: Vec<Value>,
}

pub struct Rollback {
    pub ledger: Ledger,
    pub cause: Signal,
    /// The call whose `undo` is running, and the effect that it was.
    pub call: u32,
    pub effect: EffectId,
    /// A signal from outside that came in the meantime.
    pub deferred: Option<Signal>,
}

/// Why a branch leaves the blocks that it is in.
pub enum Signal {
    /// Something that `catch` takes. Uncaught, it is how the run ends.
    Raised(Ending),
    /// The `within` at this index among the branch's guards has run out of time.
    Timeout(usize),
    /// Its parent no longer wants it.
    Stop,
    /// The run ends so, whatever the script says.
    Fatal(Ending),
}

impl Signal {
    /// The stronger of two, or the earlier of two that are alike.
    pub fn merge(earlier: Option<Signal>, later: Signal) -> Signal {
        let rank = |signal: &Signal| match signal {
            Self::Raised(_) => (0, 0),
            Self::Timeout(guard) => (1, usize::MAX - guard),
            Self::Stop => (2, 0),
            Self::Fatal(_) => (3, 0),
        };
        earlier.filter(|earlier| rank(earlier) >= rank(&later)).unwrap_or(later)
    }

    pub fn diagnostic(&mut self) -> Option<&mut Diagnostic> {
        match self {
            Self::Raised(Ending::Failed(diagnostic) | Ending::Reported(diagnostic))
            | Self::Fatal(Ending::Failed(diagnostic) | Ending::Reported(diagnostic)) => Some(diagnostic),
            _ => None,
        }
    }
}

impl From<Box<Diagnostic>> for Signal {
    fn from(error: Box<Diagnostic>) -> Self {
        if error.code == LIMIT { Self::Fatal(Ending::Failed(error)) } else { Self::Raised(Ending::Failed(error)) }
    }
}

impl Branch {
    pub fn frame(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("a branch has a frame until it ends")
    }

    pub fn registers<'a>(&'a mut self, code: &'a Code) -> Registers<'a> {
        let Frame { function, base, .. } = *self.frame();
        Registers { function: &code.functions[function as usize], values: &mut self.stack[base..] }
    }

    /// Enters a function whose first registers are already on the stack, from `base`.
    pub fn enter(&mut self, code: &Code, function: u32, base: usize, to: Reg) {
        self.stack.resize(base + code.functions[function as usize].registers as usize, Value::Null);
        self.frames.push(Frame { function, pc: 0, base, to });
    }

    /// Drops all but this many frames. `$lastoutput` and `$error` belong to the branch, so they are handed down.
    pub fn leave_frames(&mut self, keep: usize) {
        let Some(first_dropped) = self.frames.get(keep).map(|frame| frame.base) else { return };
        let (from, to) = (self.frame().base, self.frames[keep - 1].base);
        for register in [LAST_OUTPUT as usize, ERROR as usize] {
            self.stack[to + register] = take(&mut self.stack[from + register]);
        }
        self.stack.truncate(first_dropped);
        self.frames.truncate(keep);
    }

    pub fn guard(&mut self, kind: GuardKind) {
        self.guards.push(Guard { frames: self.frames.len(), kind });
    }

    /// The call whose `undo` it is running, if it is running one.
    pub fn undoes(&self) -> Option<&EffectId> {
        let own = self.guards.iter().rev().find_map(|guard| match &guard.kind {
            GuardKind::Undoing(rollback) => Some(&rollback.effect),
            _ => None,
        });
        own.or(self.inherited.undoes.as_ref())
    }

    pub fn is_undoing(&self) -> bool {
        self.undoes().is_some()
    }

    /// The branch that holds the ledger of the transaction that this one is in.
    pub fn transaction(&self) -> Option<BranchId> {
        let own = self.guards.iter().rev().find_map(|guard| match guard.kind {
            GuardKind::Transaction(_) => Some(Some(self.id)),
            GuardKind::Undoing(_) => Some(None),
            _ => None,
        });
        own.unwrap_or(self.inherited.transaction)
    }

    /// Every value that it keeps alive.
    pub fn values(&self) -> impl Iterator<Item = &Value> + Clone {
        let undos = self.guards.iter().flat_map(|guard| match &guard.kind {
            GuardKind::Transaction(ledger) => &ledger.undos[..],
            GuardKind::Undoing(rollback) => &rollback.ledger.undos[..],
            _ => &[],
        });
        let forked = if let State::Forked(fork) = &self.state { Some(fork.values()) } else { None };
        let held = self.stack.iter().chain(&self.lent);
        held.chain(undos.flat_map(|undo| &undo.captured)).chain(forked.into_iter().flatten())
    }
}
