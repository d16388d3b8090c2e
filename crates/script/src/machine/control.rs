//! The instructions that leave a frame or need more than its registers.

use std::mem::take;

use promptscript_core::{Diagnostic, Effect, Ending, Fault, LIMIT, Severity, Trigger, Value};

use super::branch::{Awaited, Branch, Frame, GuardKind, Signal};
use super::compute::{Located, compute};
use super::{Next, Run};
use crate::bytecode::{Args, Code, Control, ERROR, Handler, LAST_OUTPUT, Operand, Preset, Reg};
use crate::library::{self, Builtin, Context, Gives, Want};
use crate::ops;

/// How deeply calls may nest, counting those of the branches above.
const MAX_CALL_DEPTH: usize = 10_000;

impl Run {
    /// Runs a branch's instructions until it has to stop.
    pub(super) fn execute(&mut self, code: &Code, branch: &mut Branch) -> Result<Next, Signal> {
        loop {
            if self.budget.iterations < 0 {
                let (pc, function) = (branch.frame().pc, branch.registers(code).function);
                let fault = self.budget.too_many_iterations();
                return Err(Box::new(fault.at(function.loop_at(pc).place(&function.source))).into());
            }
            if self.budget.fuel < 0 {
                self.ready.push(branch.id);
                return Ok(Next::Pause);
            }
            let Some(Frame { function, pc, base, .. }) = branch.frames.last_mut() else { return Err(Signal::Stop) };
            let function = &code.functions[*function as usize];
            if let Some(control) = compute(function, &mut branch.stack[*base..], pc, &mut self.budget, &mut self.memo)?
            {
                match self.control(code, branch, control)? {
                    Next::Continue => {}
                    stop => return Ok(stop),
                }
            }
        }
    }

    fn control(&mut self, code: &Code, branch: &mut Branch, control: &Control) -> Result<Next, Signal> {
        let mut registers = branch.registers(code);
        match *control {
            Control::Preset { to, ref preset } => registers.set(to, self.preset(preset)),
            Control::Builtin { builtin, to, args } => self.builtin(code, branch, builtin, to, args)?,
            Control::Call { function, to, args } => self.call(code, branch, function, to, args)?,
            Control::Return(value) => {
                let (value, to) = (registers.take(value), branch.frame().to);
                branch.leave_frames(branch.frames.len() - 1);
                branch.registers(code).set(to, value);
            }
            Control::Give { call, args } => return self.give(code, branch, call, args),
            Control::Now { to, ref site } => return Ok(self.wait(branch, site, Effect::Now, Awaited::Time { to })),
            Control::Sleep { length, ref site } => {
                let effect = Effect::Sleep(registers.read(length, library::duration)?);
                return Ok(self.wait(branch, site, effect, Awaited::Nothing));
            }
            Control::Judge { to, text, description, ref site } => {
                let text = registers.read(text, judged)?;
                let description = registers.read(description, |value| ops::printable(value).map(Value::to_text))?;
                if !text.trim().is_empty() {
                    return Ok(self.wait(branch, site, Effect::Judge { text, description }, Awaited::Verdict { to }));
                }
                registers.set(to, Value::Bool(false));
            }
            Control::Emit { ref name, data, ref site } => {
                let Value::Object(data) = registers.take(data) else { return Ok(Next::Continue) };
                let field = |(key, value): (&_, &Value)| Ok((Clone::clone(key), ops::payload(value)?.clone()));
                let data =
                    data.iter().map(field).collect::<Result<_, Fault>>().map_err(|fault| branch.raise(code, fault))?;
                return Ok(self.wait(branch, site, Effect::Emit { name: name.clone(), data }, Awaited::Nothing));
            }
            Control::Try { catch } => branch.guard(GuardKind::Try { catch }),
            Control::Within { length, otherwise, ref site } => {
                let length = registers.read(length, library::duration)?;
                let deadline = self.request(branch, site, Effect::Deadline(length));
                branch.guard(GuardKind::Within { deadline, length, otherwise, site: site.clone() });
            }
            Control::Transaction => branch.guard(GuardKind::Transaction(Box::default())),
            Control::Leave => self.leave(branch),
            Control::EndUndo => return Ok(self.next_undo(code, branch)),
            Control::ForkEach { to, closure, items, limit } => {
                return self.fork_each(code, branch, to, closure, items, limit);
            }
            Control::ForkBlock { ref closures } => return self.fork_block(code, branch, closures),
            Control::Yield { value, stop } => {
                let value = ops::settled(registers.take(value));
                if stop {
                    self.stop_starting(branch);
                }
                return Ok(Next::End(Ok(value)));
            }
            Control::Handle { ref handler, to, otherwise } => match &self.inputs.event {
                Some(trigger) if fires(handler, trigger) => registers.set(to, trigger.data.clone()),
                _ => branch.frame().pc = otherwise,
            },
            Control::Skipped(ref site) => self.skipped = Some(site.clone()),
            Control::Report(message) => return Err(report(code, branch, message)),
            Control::Complete(value) => {
                // Returning what a failed call did not give passes the failure on, never a null.
                let passed = |value: Value| ops::missing(&value).cloned().map_or(value.clone(), Value::Result);
                let value = value.map(|value| passed(registers.take(value)));
                let skipped = self.skipped.take().map(|site| {
                    let condition = promptscript_core::excerpt(&site.place.source.text()[site.place.span.clone()], 80);
                    let note = Diagnostic::new(Severity::Note, "condition-false", format!("`{condition}` was false"));
                    Box::new(note.at(site.place.clone()).hint("add an `else` to say what should happen in this case"))
                });
                return Err(Signal::Fatal(Ending::Completed { value, skipped }));
            }
        }
        Ok(Next::Continue)
    }

    fn preset(&self, preset: &Preset) -> Value {
        let inputs = &self.inputs;
        match preset {
            Preset::Prompt => inputs.prompt.clone().into(),
            Preset::Conversation if inputs.conversation.is_null() => "".into(),
            Preset::Conversation => inputs.conversation.clone(),
            Preset::File => inputs.files.first().cloned().into(),
            Preset::Files => Value::List(inputs.files.iter().cloned().map(Value::File).collect()),
            Preset::Param(name, default) => inputs.params.get(name).unwrap_or(default).clone(),
        }
    }

    fn builtin(
        &mut self,
        code: &Code,
        branch: &mut Branch,
        builtin: &'static Builtin,
        to: Reg,
        args: Args,
    ) -> Located<()> {
        let library::Run::Directly(run) = builtin.run else { return Ok(()) };
        let (pc, mut registers) = (branch.frame().pc, branch.registers(code));
        let args = registers.function.args(args);
        let mut values = [&Value::Null; 3];
        for ((value, arg), (_, want)) in values.iter_mut().zip(args).zip(builtin.params) {
            *value = registers.get(arg.operand);
            if !matches!(want, Want::Raw | Want::Boolean) {
                *value = ops::payload(value).map_err(|fault| registers.locate(fault, arg.span))?;
            }
            let only_counted = builtin.name == "length" && value.as_str().is_none();
            self.budget.spend_on(if only_counted { 0 } else { value.size() });
        }
        let Run { budget, actions, inputs, memo, setup, .. } = self;
        let mut context = Context { budget, actions, inputs, memo, timezone: &setup.timezone };
        let given = run(&mut context, library::Args { builtin, values: &values[..args.len()] });
        registers.release_all(args);
        let stored = given.and_then(|value| {
            // The run's input is there already, and was let in by whoever read it.
            let is_input = args.is_empty() && builtin.gives != Gives::Nothing;
            if !is_input {
                self.budget.check(&value)?;
                self.budget.allocated(value.size());
            }
            registers.set(to, value);
            Ok(())
        });
        stored.map_err(|fault| registers.locate(fault, registers.function.before(pc)))
    }

    fn call(&mut self, code: &Code, branch: &mut Branch, function: u32, to: Reg, args: Args) -> Result<(), Signal> {
        if self.budget.tick() && self.budget.iterations < 0 {
            return Err(branch.raise(code, self.budget.too_many_iterations()));
        }
        check_depth(code, branch)?;
        let (base, caller, room) = (branch.stack.len(), branch.frame().base, branch.stack.capacity());
        for register in [LAST_OUTPUT, ERROR] {
            let value = take(&mut branch.stack[caller + register as usize]);
            branch.stack.push(value);
        }
        let calling = &code.functions[branch.frame().function as usize];
        for arg in calling.args(args) {
            let value =
                super::compute::Registers { function: calling, values: &mut branch.stack[caller..] }.take(arg.operand);
            branch.stack.push(value);
        }
        branch.enter(code, function, base, to);
        self.budget.allocated((branch.stack.capacity() - room) * size_of::<Value>());
        Ok(())
    }
}

/// Refuses to go one call or one fork deeper than calls may nest.
pub fn check_depth(code: &Code, branch: &mut Branch) -> Result<(), Signal> {
    if branch.inherited.depth + branch.frames.len() <= MAX_CALL_DEPTH {
        return Ok(());
    }
    let fault = Fault::new(LIMIT, format!("functions call each other more than {MAX_CALL_DEPTH} deep"));
    Err(branch
        .raise(code, fault.hint("a function that calls itself needs a case in which it returns without doing so")))
}

/// The left side of `~=` as text. Null and an empty list are empty, and so match nothing.
fn judged(value: &Value) -> Result<ecow::EcoString, Fault> {
    match ops::payload(value)? {
        file @ Value::File(_) => Err(ops::mismatch("`~=` judges text", file)),
        Value::Null => Ok("".into()),
        Value::List(list) if list.is_empty() => Ok("".into()),
        other => Ok(other.to_text()),
    }
}

fn report(code: &Code, branch: &mut Branch, message: Operand) -> Signal {
    let (pc, mut registers) = (branch.frame().pc, branch.registers(code));
    let place = registers.function.before(pc).place(&registers.function.source);
    let value = registers.take(message);
    let text = match &value {
        Value::Result(result) => ops::failure(&value).unwrap_or(result).error.to_string(),
        Value::Null => String::new(),
        other => other.to_string(),
    };
    let text = if text.trim().is_empty() {
        format!("the workflow stopped at `report` on line {}", place.line())
    } else {
        text
    };
    Signal::Fatal(Ending::Reported(Box::new(Diagnostic::error("reported", text).at(place))))
}

/// Whether an event is one for a handler. A filter is met by a value that reads the same, so 7 meets "7".
fn fires(handler: &Handler, trigger: &Trigger) -> bool {
    let meets = |(field, wanted): &(ecow::EcoString, Value)| {
        super::read(&trigger.data, &field.clone().into()).is_ok_and(|found| found.to_text() == wanted.to_text())
    };
    trigger.event.eq_ignore_ascii_case(&handler.event)
        && trigger.handler.is_none_or(|index| index == handler.index)
        && handler.filters.iter().all(meets)
}
