//! Making a call: its arguments, its approval, and the call itself.

use promptscript_core::{
    Call, CallResult, EcoString, Effect, Failure, Fault, Object, Policy, Value, eco_format, estimate_tokens,
};

use super::context::Purpose;
use super::objects::record;
use super::values;
use super::walk::Turn;
use crate::plan::{Callee, INPUT, Invocation, Operand, Slot, Word, reading};

/// The tokens that a function which reads the scope is assumed to add of its own.
const MODULE_PROMPT: usize = 300;

/// The final arguments of a call.
#[derive(Clone, Default, PartialEq)]
pub struct Arguments {
    pub input: Value,
    pub params: Object,
}

impl Arguments {
    /// Null leaves the argument to its default.
    pub fn set(&mut self, slot: &Slot, value: Value) {
        match value {
            Value::Null => {}
            _ if slot.is_input => self.input = value,
            _ => self.params.insert(slot.param.name.clone(), value),
        }
    }

    /// All of them by name, for the trace.
    pub fn named(&self) -> Value {
        let input = (!self.input.is_null()).then(|| (INPUT.into(), self.input.clone()));
        input
            .into_iter()
            .chain(self.params.iter().map(|(name, value)| (name.clone(), value.clone())))
            .collect::<Object>()
            .into()
    }
}

impl<'a> Turn<'_, 'a> {
    /// Runs a structured or a guided call, exactly once.
    pub async fn call(&mut self, call: &'a Invocation) -> Result<Option<Value>, Fault> {
        let mut arguments = self.arguments(call).await?;
        self.trace.input = arguments.named();
        if self.step.settings.approve {
            self.approve_call(&call.callee, &mut arguments).await?;
            self.trace.input = arguments.named();
        }
        let result = self.invoke(&call.callee, arguments, true).await?;
        if !result.success() {
            return Err(failed(&call.callee, &result));
        }
        Ok(call.callee.store.is_none().then(|| result.into()))
    }

    async fn arguments(&mut self, call: &'a Invocation) -> Result<Arguments, Fault> {
        self.load_mentions().await?;
        let words = self.resolved(&call.words).await?;
        let mut arguments = Arguments::default();
        let mut asked = Vec::new();
        for (slot, operand) in &call.arguments {
            let value = match operand {
                Operand::Literal(value) => value.clone(),
                Operand::Value(reference) => {
                    let found = self.value(reference).await?;
                    if found.value.is_null() && slot.is_needed() {
                        let message =
                            format!("`@{}` is empty, but `{}` needs a value", reference.name(), slot.param.name);
                        return Err(Fault::new("missing-value", message));
                    }
                    self.adapt(found, slot).await?
                }
                Operand::Instruction => self.instruction(&words).into(),
                Operand::Spoken => self.spoken(&words).await?.into(),
                Operand::Scope => self.whole_scope(slot, &words).await?,
                Operand::Chat => self.chat(slot)?,
                Operand::Blank(_) | Operand::Guided => {
                    asked.push((slot, operand));
                    continue;
                }
            };
            arguments.set(slot, value);
        }
        if !asked.is_empty() {
            let offer = &call.callee.offer;
            let step = format!("{} {}\n({})", offer.name(), reading(&words), offer.description);
            let filled = self.fill(step.trim_end_matches("\n()"), &asked, true).await?;
            for ((slot, _), value) in asked.iter().zip(filled) {
                let value = if value.is_null() { self.reply_chat(&call.callee, slot) } else { Some(value) };
                arguments.set(slot, value.unwrap_or_default());
            }
        }
        Ok(arguments)
    }

    fn instruction(&self, words: &[Word]) -> EcoString {
        let (task, guidance) = (self.styled(&reading(words)), &self.step.guidance.text);
        if guidance.is_empty() { task } else { eco_format!("{guidance}\n\n{task}") }
    }

    /// The input of a function that asks a model: the scope as text, or the one file that it can open itself.
    async fn whole_scope(&mut self, slot: &Slot, words: &[Word]) -> Result<Value, Fault> {
        if let [only] = &self.step.mentions[..]
            && let file @ Value::File(_) = self.value(only).await?.value
            && file.ty().fits_any(&slot.types) == promptscript_core::Fit::Yes
            && slot.types.iter().any(promptscript_core::Type::is_file)
        {
            return Ok(file);
        }
        let view = self.view(Purpose::Text).await?;
        let room = self.room().saturating_sub(MODULE_PROMPT + estimate_tokens(&self.instruction(words)));
        let (parts, is_cut) = self.fit(&view, room);
        if is_cut {
            self.warn_of_excerpts();
        }
        Ok(parts.join("\n\n").into())
    }

    /// The chat that the run's event came from, as a number for a slot that takes one.
    fn event_chat(&self, slot: &Slot) -> Option<Value> {
        let chat = self.run.inputs.event.as_ref()?.chat.as_ref()?;
        Some(Value::parse_json(chat).ok().filter(|_| !slot.takes_text()).unwrap_or_else(|| chat.clone().into()))
    }

    /// That chat, if this is the slot by which a function answers the event.
    pub fn reply_chat(&self, callee: &Callee, slot: &Slot) -> Option<Value> {
        let reply = callee.reply_param(&self.run.inputs.event.as_ref()?.event)?;
        self.event_chat(slot).filter(|_| reply.name == slot.param.name)
    }

    fn chat(&self, slot: &Slot) -> Result<Value, Fault> {
        let name = &slot.param.name;
        self.event_chat(slot).or((!slot.is_needed()).then_some(Value::Null)).ok_or_else(|| {
            Fault::new("missing-destination", format!("the event came from no chat, so nothing says what `{name}` is"))
                .hint(format!("give the call a `{name}` argument"))
        })
    }

    /// Shows a person the final arguments, and takes over their edit of the input.
    pub async fn approve_call(&mut self, callee: &Callee, arguments: &mut Arguments) -> Result<(), Fault> {
        let params: Vec<String> =
            arguments.params.iter().map(|(name, value)| format!("{name}: {}", value.to_json_text())).collect();
        let params = if params.is_empty() { String::new() } else { format!("({})", params.join(", ")) };
        arguments.input = self.approve(&format!("Call @{}{params}?", callee.offer.name()), &arguments.input).await?;
        Ok(())
    }

    /// Waits for a person to approve a value, which they may edit if it is text.
    pub async fn approve(&mut self, question: &str, value: &Value) -> Result<Value, Fault> {
        let offer = self.run.plan.approve.clone().ok_or_else(|| Fault::new("not-approved", "nobody can be asked"))?;
        let shown =
            if value.is_null() { question.into() } else { eco_format!("{question}\n\n{}", values::written(value)) };
        let policy =
            Policy { timeout: self.step.settings.timeout, is_fixed: value.as_str().is_none(), ..Policy::default() };
        let answer = self
            .perform(Effect::Call(Call { policy, ..Call::new(offer, shown.clone().into(), Object::new()) }))
            .await?;
        if !answer.success() {
            return Err(Fault::new("not-approved", format!("this was not approved: {}", answer.error)));
        }
        let Some(edited) = answer.output.as_str().filter(|text| *text != shown) else { return Ok(value.clone()) };
        let kept = edited.strip_prefix(question).map(|text| text.trim_start_matches(['\r', '\n']));
        // An edit of the question would be a change of the other arguments, which must not end up in the text.
        let changes_question =
            kept.is_none() && question.split_once('(').is_some_and(|(call, _)| edited.starts_with(call));
        if value.as_str().is_none() || changes_question {
            return Err(Fault::new(
                "not-approved",
                "the approval came with an edit, but only a text input can be edited",
            )
            .hint("approve it as it is, or deny it"));
        }
        self.note("the approver edited the text");
        Ok(kept.unwrap_or(edited).into())
    }

    /// Makes one call. With `is_statement`, its result is the statement's own and is held to `#returns`.
    pub async fn invoke(
        &mut self,
        callee: &Callee,
        Arguments { input, params }: Arguments,
        is_statement: bool,
    ) -> Result<CallResult, Fault> {
        if let Some((object, change)) = &callee.store {
            return self.change(object, *change, input).await;
        }
        let offer = callee.offer.clone();
        let speaks = input.as_str().is_some() && callee.speaks(&params, self.run.inputs.event.as_ref());
        let sent = speaks.then(|| input.clone());
        let schema = self.step.settings.returns.clone().filter(|_| is_statement);
        let result = self.perform(Effect::Call(Call { offer, input, params, schema, policy: self.policy() })).await?;
        if let Some(text) = sent.filter(|_| result.success()) {
            record(self.run, "assistant", text);
        }
        Ok(result)
    }
}

/// The failure of a statement whose call failed.
pub fn failed(callee: &Callee, result: &CallResult) -> Fault {
    let fault = Fault::new("call-failed", format!("`@{}` failed: {}", callee.offer.name(), result.error));
    match result.error_kind() {
        Some(Failure::UNKNOWN) => fault.hint("it may have taken effect, so look before you run it again"),
        _ => fault,
    }
}
