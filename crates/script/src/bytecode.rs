//! Compiled programs: register code, and the tables that its instructions point into.
//!
//! A frame's registers are `$lastoutput`, `$error`, the function's variables, then temporaries. An instruction
//! empties each temporary that it reads, so that no forgotten copy makes the next change to a list copy it.

use std::sync::Arc;

use ecow::EcoString;
use promptscript_core::{Json, Offer, Place, Site, Source, Value};

use crate::library::Builtin;
use crate::syntax::Span;
use crate::syntax::ast::Operator;

pub type Reg = u32;

/// The position of an instruction in its function.
pub type Label = u32;

pub const LAST_OUTPUT: Reg = 0;
pub const ERROR: Reg = 1;

/// The register of a function's first parameter.
pub const FIRST_VARIABLE: Reg = 2;

/// A register, or with [`CONSTANT`] added the index of a constant.
pub type Operand = u32;

/// So high that the bounds check on the registers also tells the two kinds of operand apart.
pub const CONSTANT: Operand = 1 << 31;

/// A run of a function's `args`.
#[derive(Clone, Copy, Debug)]
pub struct Args {
    pub start: u32,
    pub count: u32,
}

/// An operand, and the expression that it holds the value of.
#[derive(Clone, Copy, Debug)]
pub struct Arg {
    pub operand: Operand,
    pub span: Span,
}

/// A variable that has a value before anything is assigned to it.
#[derive(Clone, Debug)]
pub enum Preset {
    Prompt,
    Conversation,
    File,
    Files,
    /// A parameter of the workflow, and its default.
    Param(EcoString, Value),
}

/// Which operands were read out of a list or an object, and so may be texts that stand for numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cells {
    pub left: bool,
    pub right: bool,
    /// Whether two such texts are in doubt, and not only one beside a number.
    pub both: bool,
}

/// What is wanted of a text whose first characters may have been dropped.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Look {
    /// Its length, or one character.
    Part,
    Slice,
    /// To drop more.
    Drop,
}

/// What an assignment to a part of a value does to that part.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Change {
    Set,
    Add(Cells),
    Subtract,
    Append,
    /// Appends, to an empty list if there is none.
    AppendOrStart,
}

#[derive(Clone, Copy, Debug)]
pub enum Op {
    Load {
        to: Reg,
        from: Operand,
    },
    /// Moves a variable's value out, because it is about to be replaced.
    Take {
        to: Reg,
        from: Reg,
    },
    Clear(Reg),
    Add {
        to: Reg,
        a: Operand,
        b: Operand,
    },
    Subtract {
        to: Reg,
        a: Operand,
        b: Operand,
    },
    Multiply {
        to: Reg,
        a: Operand,
        b: Operand,
    },
    Divide {
        to: Reg,
        a: Operand,
        b: Operand,
    },
    Remainder {
        to: Reg,
        a: Operand,
        b: Operand,
    },
    /// A short cut for the next instruction, whose right side is the small number `n`. If `a` is whole and the
    /// result fits, it does that instruction's work and skips it.
    AddSmall {
        to: Reg,
        a: Reg,
        n: i32,
    },
    /// The same for `*`.
    MultiplySmall {
        to: Reg,
        a: Reg,
        n: i32,
    },
    /// The same for `%`, with `n` above zero.
    RemainderSmall {
        to: Reg,
        a: Reg,
        n: i32,
    },
    /// The same for a comparison. It does not copy the label, which is not known yet when it is made.
    CompareSmall {
        orders: u8,
        a: Reg,
        n: i32,
    },
    /// `+` over several operands, with no text in between built and dropped.
    Sum {
        to: Reg,
        args: Args,
    },
    /// A short cut for the next instruction, a `Sum` that has its own variable after other operands. Its last
    /// argument is the register where what goes before that variable's text can wait.
    Prepend {
        to: Reg,
        args: Args,
    },
    /// A short cut for the next instruction, or the next two for a `Drop`. Its first argument is a variable, and its
    /// last the register that may count the characters dropped from it. Where it does not apply, it makes that whole.
    Peek {
        look: Look,
        to: Reg,
        args: Args,
    },
    /// Refuses the operands of the next `+`, or else `==`, if one is a text that was surely meant as a number.
    CheckCells {
        adds: bool,
        a: Operand,
        b: Operand,
        cells: Cells,
    },
    /// Makes a variable whole, if anything waits to go before it or to be dropped from it.
    JoinFront {
        to: Reg,
        front: Reg,
    },
    /// A short cut for the next instruction, a call of `slice` that replaces its first argument.
    Slice {
        to: Reg,
        args: Args,
    },
    List {
        to: Reg,
        items: Args,
    },
    /// Its entries are a key and a value by turns.
    Object {
        to: Reg,
        entries: Args,
    },
    /// Reads the path of a value and its keys. If `lenient`, a part of null is null. If it `moves`, the part is about
    /// to be replaced, and a large one is taken out.
    Get {
        to: Reg,
        path: Args,
        lenient: bool,
        moves: bool,
    },
    /// Changes a variable in place. The path is the variable, its keys, and last the new value.
    Update {
        change: Change,
        path: Args,
    },
    Jump(Label),
    /// Jumps if the truth of the value is `when`.
    Test {
        value: Operand,
        when: bool,
        label: Label,
    },
    /// Jumps if the truth of the comparison is `when`. For whole numbers `orders` has the answer: a bit for each of
    /// less, equal and greater.
    Compare {
        op: Operator,
        when: bool,
        orders: u8,
        a: Operand,
        b: Operand,
        label: Label,
    },
    /// Jumps if `??` keeps the value.
    Present {
        value: Reg,
        label: Label,
    },
    /// Counts one pass of a `while` loop.
    Tick,
    /// Checks the bounds in `state` and the register after it, for a `range` or, if `repeats`, a `repeat`.
    StartCount {
        state: Reg,
        repeats: bool,
    },
    /// Jumps with the next number, if there is one.
    Count {
        state: Reg,
        item: Reg,
        label: Label,
    },
    /// Checks the collection in `state`, and starts the position in the register after it.
    StartEach {
        state: Reg,
    },
    /// Jumps with the next item, if there is one.
    Each {
        state: Reg,
        item: Reg,
        label: Label,
    },
    /// The index or key of the item that `Each` gave last.
    Key {
        state: Reg,
        to: Reg,
    },
    /// One of the function's `controls`.
    Control(u32),
}

/// An instruction that leaves the frame or needs more than its registers. Its numbers point into [`Code`].
#[derive(Clone)]
pub enum Control {
    Preset {
        to: Reg,
        preset: Preset,
    },
    Builtin {
        builtin: &'static Builtin,
        to: Reg,
        args: Args,
    },
    Call {
        function: u32,
        to: Reg,
        args: Args,
    },
    Return(Operand),
    /// The arguments are laid out as its [`CallSite`] says.
    Give {
        call: u32,
        args: Args,
    },
    Now {
        to: Reg,
        site: Arc<Site>,
    },
    Sleep {
        length: Arg,
        site: Arc<Site>,
    },
    Judge {
        to: Reg,
        text: Arg,
        description: Arg,
        site: Arc<Site>,
    },
    Emit {
        name: EcoString,
        data: Operand,
        site: Arc<Site>,
    },
    Try {
        catch: Label,
    },
    /// Without an `else`, running out of time is an error.
    Within {
        length: Arg,
        otherwise: Option<Label>,
        site: Arc<Site>,
    },
    Transaction,
    /// Leaves the innermost `try`, `within` or `transaction` in the ordinary way.
    Leave,
    EndUndo,
    ForkEach {
        to: Option<Reg>,
        closure: u32,
        items: Arg,
        limit: Arg,
    },
    ForkBlock {
        closures: Vec<u32>,
    },
    /// Ends a parallel branch with a value. If `stop`, no more branches start.
    Yield {
        value: Operand,
        stop: bool,
    },
    /// Gives the data of the run's event if it is one for this handler, and otherwise jumps.
    Handle {
        handler: Handler,
        to: Reg,
        otherwise: Label,
    },
    /// Notes that a condition was false.
    Skipped(Arc<Site>),
    Report(Operand),
    Complete(Option<Operand>),
}

/// The code of the top level, a function or a closure.
pub struct Function {
    pub source: Source,
    pub ops: Vec<Op>,
    /// The source of each instruction.
    pub spans: Vec<Span>,
    pub controls: Vec<Control>,
    pub args: Vec<Arg>,
    pub constants: Vec<Value>,
    /// The first temporary.
    pub temporaries: Reg,
    pub registers: u32,
}

impl Function {
    #[inline]
    pub fn args(&self, args: Args) -> &[Arg] {
        &self.args[args.start as usize..][..args.count as usize]
    }

    /// The source of the instruction that ran last, when `pc` is next.
    pub fn before(&self, pc: Label) -> Span {
        self.spans[pc.saturating_sub(1) as usize]
    }

    /// The source of the innermost loop around `pc`, or else of the instruction that ran last.
    pub fn loop_at(&self, pc: Label) -> Span {
        let leads_back = |op: &Op| match *op {
            Op::Count { label, .. } | Op::Each { label, .. } | Op::Test { label, .. } | Op::Compare { label, .. } => {
                label <= pc
            }
            _ => false,
        };
        let end = self.ops[pc as usize..].iter().position(leads_back);
        end.map_or(self.before(pc), |end| self.spans[pc as usize + end])
    }
}

/// A function that runs on copies of its maker's variables.
pub struct Closure {
    pub function: u32,
    /// For each of its variables, the maker's register.
    pub captures: Vec<Reg>,
    /// Those of its registers that go back to the maker.
    pub assigns: Vec<Reg>,
    /// Its registers for the item and the key of a parallel loop.
    pub item: Option<Reg>,
    pub key: Option<Reg>,
}

/// A `give`. Its arguments are the input, the parameters, then those of `retry`, `backoff` and `timeout` that it has.
pub struct CallSite {
    pub site: Arc<Site>,
    pub offer: Arc<Offer>,
    pub schema: Option<Arc<Json>>,
    pub params: Vec<EcoString>,
    pub policy: [bool; 3],
    /// Whether it has an `else`, so that its failure does not end a transaction.
    pub handled: bool,
    /// Whether its failure is an error outside a transaction too.
    pub must_succeed: bool,
    /// Whether it is an approval whose text nothing uses.
    pub is_fixed: bool,
    /// The register of its `as`.
    pub binding: Option<Reg>,
    /// The closure of its `undo`.
    pub undo: Option<u32>,
}

/// What fires an `on` or `schedule` block.
#[derive(Clone)]
pub struct Handler {
    /// Its place among the program's watches.
    pub index: usize,
    pub event: EcoString,
    /// Fields that the event's data must have.
    pub filters: Vec<(EcoString, Value)>,
}

/// A program that is ready to run. Its first function is the top level, and the declared ones come next.
#[derive(Default)]
pub struct Code {
    pub functions: Vec<Function>,
    pub closures: Vec<Closure>,
    pub calls: Vec<CallSite>,
    /// The `takeIn` calls that every run reaches.
    pub inputs: Vec<(&'static Builtin, Place)>,
    /// Whether the script shows progress itself, so that parallel loops should not.
    pub shows_progress: bool,
}
