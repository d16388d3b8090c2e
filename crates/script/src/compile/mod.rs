//! From a checked tree to register code. Nothing here can fail.

mod cells;
mod expressions;
mod fronts;
mod moves;
mod statements;

use std::collections::BTreeMap;
use std::sync::Arc;

use cells::Origin;
use promptscript_core::{Site, Source, Value};

use crate::bytecode::{self, Arg, Args, CONSTANT, Code, Control, Function, Label, Op, Operand, Reg};
use crate::check::{Analysis, Layout};
use crate::syntax::Span;
use crate::syntax::ast::{self, Slot, Var};
use crate::unit::Unit;

/// Compiles files that have passed their checks.
pub fn compile(units: &[Unit], analysis: Analysis) -> Code {
    let declared: Vec<_> =
        units.iter().flat_map(|unit| unit.script.functions.iter().map(move |function| (unit, function))).collect();
    let Analysis { main, functions, handlers, inputs, shows_progress } = analysis;
    let mut shared =
        Shared { code: Code { inputs, shows_progress, ..Code::default() }, declared: &declared, closures: vec![] };

    let mut top = Compiler::new(&mut shared, &units[0].source, Kind::Main, &main);
    let handled = units[0].script.handlers.iter().map(|handler| &handler.body[..]);
    top.reserve_fronts(handled.chain([&units[0].script.body[..]]), &[]);
    top.block(&units[0].script.body);
    units[0].script.handlers.iter().zip(handlers).for_each(|(block, handler)| top.handler(block, handler));
    top.control(Control::Complete(None), Span::default());
    let mut compiled = vec![top.function];

    for ((unit, function), layout) in declared.iter().zip(&functions) {
        let mut compiler = Compiler::new(&mut shared, &unit.source, Kind::Function, layout);
        compiler.reserve_fronts([&function.body[..]], &[]);
        compiler.block(&function.body);
        let null = compiler.constant(Value::Null);
        compiler.control(Control::Return(null), function.name.span);
        compiled.push(compiler.function);
    }
    compiled.append(&mut shared.closures);
    Code { functions: compiled, ..shared.code }
}

/// What the compilers of one program have in common.
struct Shared<'a> {
    code: Code,
    declared: &'a [(&'a Unit, &'a ast::Function)],
    /// The code of the closures, which follows that of the declared functions.
    closures: Vec<Function>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Main,
    Function,
    Branch,
    Undo,
}

/// The jumps out of a loop that wait for their labels.
struct Loop {
    guards: usize,
    breaks: Vec<Label>,
    continues: Vec<Label>,
}

/// Compiles one function.
struct Compiler<'a, 's> {
    shared: &'s mut Shared<'a>,
    function: Function,
    kind: Kind,
    /// In a closure, the slot that each of its variables stands for.
    slots: Option<&'s [Slot]>,
    /// The register where a change to the start of a text waits, for the variables that have one.
    fronts: BTreeMap<Slot, Reg>,
    /// Where each variable's value came from, when it was last assigned in the text.
    origins: BTreeMap<Slot, Origin>,
    /// The mentions in this statement that are the last use of their value.
    movable: Vec<Span>,
    /// The next free temporary.
    free: Reg,
    loops: Vec<Loop>,
    /// How many `try`, `within` and `transaction` blocks are open.
    guards: usize,
}

impl<'a, 's> Compiler<'a, 's> {
    fn new(shared: &'s mut Shared<'a>, source: &Source, kind: Kind, layout: &Layout) -> Self {
        let function = Function {
            source: source.clone(),
            ops: Vec::new(),
            spans: Vec::new(),
            controls: Vec::new(),
            args: Vec::new(),
            constants: Vec::new(),
            temporaries: layout.slots,
            registers: layout.slots,
        };
        let mut compiler = Self {
            shared,
            function,
            kind,
            slots: None,
            fronts: BTreeMap::new(),
            origins: BTreeMap::new(),
            movable: Vec::new(),
            free: layout.slots,
            loops: Vec::new(),
            guards: 0,
        };
        for (slot, preset) in &layout.presets {
            compiler.control(Control::Preset { to: *slot, preset: preset.clone() }, Span::default());
        }
        compiler
    }

    /// Compiles a closure, and gives its number.
    fn closure(&mut self, closure: &ast::Closure, kind: Kind, each: Option<&ast::Each>, span: Span) -> u32 {
        let slots = closure.slots.get().map_or(&[][..], Vec::as_slice);
        let captures = slots.iter().map(|slot| self.whole(*slot)).collect();
        let layout = Layout { slots: slots.len() as u32, presets: Vec::new() };
        let mut inner = Compiler::new(self.shared, &self.function.source, kind, &layout);
        inner.slots = Some(slots);
        inner.origins.extend(slots.iter().filter_map(|slot| Some((*slot, *self.origins.get(slot)?))));
        inner.origins.extend(each.map(|each| (each.item.slot.get(), Origin::Item)));
        inner.reserve_fronts([&closure.body[..]], closure.assigns.get().map_or(&[], Vec::as_slice));
        inner.block(&closure.body);
        let value = inner.constant(Value::Null);
        inner.control(if kind == Kind::Undo { Control::EndUndo } else { Control::Yield { value, stop: false } }, span);
        let compiled = bytecode::Closure {
            function: (1 + inner.shared.declared.len() + inner.shared.closures.len()) as u32,
            captures,
            assigns: closure.assigns.get().into_iter().flatten().map(|slot| inner.register(*slot)).collect(),
            item: each.map(|each| inner.register(each.item.slot.get())),
            key: each.and_then(|each| each.key.as_ref()).map(|key| inner.register(key.slot.get())),
        };
        let function = inner.function;
        self.shared.closures.push(function);
        self.shared.code.closures.push(compiled);
        self.shared.code.closures.len() as u32 - 1
    }

    fn register(&self, slot: Slot) -> Reg {
        self.slots.map_or(slot, |slots| slots.partition_point(|known| *known < slot) as Reg)
    }

    fn variable(&mut self, var: &Var) -> Reg {
        self.whole(var.slot.get())
    }

    fn temporary(&mut self) -> Reg {
        self.free += 1;
        self.function.registers = self.function.registers.max(self.free);
        self.free - 1
    }

    /// Compiles something, and frees the temporaries that it took.
    fn scoped<T>(&mut self, compile: impl FnOnce(&mut Self) -> T) -> T {
        let free = self.free;
        let compiled = compile(self);
        self.free = free;
        compiled
    }

    fn constant(&mut self, value: Value) -> Operand {
        self.function.constants.push(value);
        CONSTANT + self.function.constants.len() as u32 - 1
    }

    /// The value of an operand that is a constant.
    fn written(&self, operand: Operand) -> Option<&Value> {
        self.function.constants.get(operand.checked_sub(CONSTANT)? as usize)
    }

    fn constant_arg(&mut self, value: impl Into<Value>, span: Span) -> Arg {
        Arg { operand: self.constant(value.into()), span }
    }

    fn args(&mut self, args: Vec<Arg>) -> Args {
        let run = Args { start: self.function.args.len() as u32, count: args.len() as u32 };
        self.function.args.extend(args);
        run
    }

    fn site(&self, span: Span) -> Arc<Site> {
        Arc::new(Site { place: span.place(&self.function.source), node: None })
    }

    fn here(&self) -> Label {
        self.function.ops.len() as Label
    }

    fn emit(&mut self, op: Op, span: Span) -> Label {
        self.function.ops.push(op);
        self.function.spans.push(span);
        self.here() - 1
    }

    fn control(&mut self, control: Control, span: Span) -> Label {
        self.function.controls.push(control);
        self.emit(Op::Control(self.function.controls.len() as u32 - 1), span)
    }

    /// Makes the jumps lead to the next instruction.
    fn land(&mut self, jumps: impl IntoIterator<Item = Label>) {
        self.point(jumps, self.here());
    }

    fn point(&mut self, jumps: impl IntoIterator<Item = Label>, target: Label) {
        for jump in jumps {
            let label = match &mut self.function.ops[jump as usize] {
                Op::Jump(label) | Op::Test { label, .. } | Op::Compare { label, .. } | Op::Present { label, .. } => {
                    label
                }
                Op::Control(index) => match &mut self.function.controls[*index as usize] {
                    Control::Try { catch: label }
                    | Control::Within { otherwise: Some(label), .. }
                    | Control::Handle { otherwise: label, .. } => label,
                    _ => unreachable!("only an instruction with a label is pointed"),
                },
                _ => unreachable!("only an instruction with a label is pointed"),
            };
            *label = target;
        }
    }
}
