//! The agent behind a prose paragraph. Each of its turns and tool calls is an effect of its own.

use std::collections::BTreeMap;
use std::sync::Arc;

use promptscript_core::{
    EcoString, EffectKind, Failure, Fault, Json, Message, Object, Prompt, Tool, ToolCall, Value, eco_format,
    estimate_tokens,
};
use serde_json::json;

use super::call::{Arguments, failed};
use super::context::{Purpose, Shown, TOKEN, View, shortened};
use super::fill::choices;
use super::values;
use super::walk::Turn;
use crate::plan::{Callee, Slot, Word, reading};
use crate::schema;

/// How many times the model is asked, besides once for each part that it reads.
const MAX_TURNS: usize = 20;
/// How many parts of large values it may read.
const MAX_READS: usize = 200;
const CANNOT: &str = "cannot";
const READ: &str = "read_part";
/// The name under which the results that were set aside can be read.
const EARLIER: &str = "earlier results";
const LONGEST_NAME: usize = 60;
const DROPPED: &str = "[This was dropped to make room.]";

/// What an agent has been given and has done.
struct Agent<'a> {
    /// Each under its name on the wire.
    tools: Vec<(EcoString, &'a Callee)>,
    view: View,
    prompt: Prompt,
    /// The bytes in one part of a large value.
    part: usize,
    reads: usize,
    /// Whether it was shown excerpts.
    is_cut: bool,
    /// Each call and what came of it, for the trace.
    calls: Vec<Value>,
    written: Vec<(EcoString, Arguments)>,
    /// The tools with an effect whose last call failed.
    failing: BTreeMap<EcoString, Fault>,
}

impl<'a> Turn<'_, 'a> {
    pub async fn prose(&mut self, words: &[Word], tools: &'a [Callee]) -> Result<Value, Fault> {
        let task = reading(&self.resolved(words).await?);
        let mut view = self.view(Purpose::Read).await?;
        let is_one_question =
            self.step.settings.returns.is_some() && tools.is_empty() && view.tokens() < self.room() / 2;
        // Only a model that can ask for the rest is shown less than all.
        if !is_one_question {
            view.set_aside();
        }
        self.trace.input = Object::from_iter([("task", task.clone().into()), ("saw", view.names())]).into();
        let task = format!("Task: {task}");
        let value = match &self.step.settings.returns {
            Some(schema) if is_one_question => self.typed(&view, &task, schema).await?,
            Some(schema) => {
                let (text, mut view) = self.converse(view, &task, tools).await?;
                // The draft stands for whatever is too large to be shown again.
                view.values.retain(|shown| shown.text.len() < self.room() * TOKEN / 8);
                view.values.push(result_of("draft".into(), "a first answer to the task".into(), &text.into()));
                self.typed(&view, &task, schema).await?
            }
            None => self.converse(view, &task, tools).await?.0.into(),
        };
        if self.step.settings.approve && !tools.iter().any(Callee::has_effect) {
            return self.approve("Go on with this?", &value).await;
        }
        Ok(value)
    }

    async fn typed(&mut self, view: &View, task: &str, ty: &Json) -> Result<Value, Fault> {
        let mut definitions = schema::Definitions::new();
        let options = schema::value_or_cannot(schema::embed(ty, &mut definitions));
        let schema = schema::with(schema::object([("answer", json!({"anyOf": options}))]), definitions);
        let answer = &self.judge(include_str!("prompts/typed.txt"), view, task, schema).await?["answer"];
        answer.get("value").map(Value::from).ok_or_else(|| schema::cannot("do this", &answer["cannot"]))
    }

    /// Runs the tool loop, and gives the model's answer with all that it saw.
    async fn converse(&mut self, view: View, task: &str, tools: &'a [Callee]) -> Result<(EcoString, View), Fault> {
        let mut agent = self.agent(view, task, tools);
        let mut turns = 0;
        loop {
            if turns >= MAX_TURNS + agent.reads {
                return Err(Fault::new("too-many-turns", format!("the model had not finished after {turns} turns"))
                    .hint("split the paragraph into smaller steps, or use `for each`"));
            }
            turns += 1;
            self.make_room(&mut agent.prompt);
            let reply = self.ask(agent.prompt.clone()).await?;
            if let Some(call) = reply.calls.iter().find(|call| call.name == CANNOT) {
                return Err(schema::cannot("do this", &call.arguments["reason"]));
            }
            if reply.calls.is_empty() {
                return self.conclude(agent, reply.text);
            }
            agent.prompt.messages.push(Message::Assistant(reply.clone()));
            for call in reply.calls {
                let content = match self.use_tool(&mut agent, &call).await? {
                    Ok(content) => content,
                    Err(refusal) => {
                        self.note(format!(
                            "refused a call of {}: {refusal}",
                            promptscript_core::excerpt(&call.name, LONGEST_NAME)
                        ));
                        eco_format!("Refused: {refusal}")
                    }
                };
                agent.prompt.messages.push(Message::Tool { call: call.id, name: call.name, content });
            }
        }
    }

    fn agent(&mut self, view: View, task: &str, callees: &'a [Callee]) -> Agent<'a> {
        let mut tools: Vec<(EcoString, &Callee)> = Vec::new();
        for callee in callees {
            let safe = callee
                .offer
                .name()
                .chars()
                .take(LONGEST_NAME)
                .map(|c| if c.is_ascii_alphanumeric() { c } else { '_' })
                .collect();
            let is_taken =
                [CANNOT, READ].contains(&EcoString::as_str(&safe)) || tools.iter().any(|(name, _)| *name == safe);
            tools.push((if is_taken { eco_format!("{safe}_{}", tools.len()) } else { safe }, callee));
        }
        let mut offered: Vec<Tool> = tools.iter().map(|(name, callee)| describe(name, callee, &view)).collect();
        let reason = schema::object([("reason", json!({"type": "string"}))]);
        offered.push(Tool {
            name: CANNOT.into(),
            description: "Say why the task cannot be done".into(),
            schema: Arc::new(reason),
        });
        let room = self.room().saturating_sub(estimate_tokens(&json!(offered).to_string()));
        let rules = include_str!("prompts/agent.txt");
        let mut task = task.to_owned();
        if !view.earlier.is_empty() {
            let count = view.earlier.len();
            task.insert_str(
                0,
                &format!(include_str!("prompts/earlier.txt"), count = count, tool = READ, name = EARLIER),
            );
            self.note(format!("{count} earlier results were in scope, to be read on request"));
        }
        // What does not fit is cut well short, to leave room for reading it in parts.
        let whole = if callees.is_empty() { room } else { room * 3 / 4 };
        let fits =
            view.tokens() + estimate_tokens(rules) + estimate_tokens(&task) + estimate_tokens(&self.step.guidance.text)
                < whole;
        let (mut prompt, is_cut) = self.prompt(rules, &view, &task, if fits { room } else { room / 2 });
        (prompt.tools, prompt.stream) = (offered, true);
        let part = (room / 4 * TOKEN).max(256);
        let mut agent = Agent {
            tools,
            view,
            prompt,
            part,
            reads: 0,
            is_cut,
            calls: vec![],
            written: vec![],
            failing: BTreeMap::new(),
        };
        if is_cut || !agent.view.earlier.is_empty() {
            agent.offer_reading();
        }
        agent
    }

    fn conclude(&mut self, agent: Agent, text: EcoString) -> Result<(EcoString, View), Fault> {
        if let Some((_, fault)) = agent.failing.into_iter().next() {
            return Err(fault);
        }
        for (name, callee) in &agent.tools {
            if callee.has_effect() && !agent.written.iter().any(|(written, _)| written == name) {
                self.note(format!("@{} was never called, whatever the answer says", callee.offer.name()));
            }
        }
        if agent.is_cut && agent.reads == 0 {
            self.warn_of_excerpts();
        }
        if text.trim().is_empty() {
            return Err(Fault::new("invalid-answer", "the model's answer is empty"));
        }
        Ok((text, agent.view))
    }

    /// Drops the oldest tool results until the conversation fits.
    fn make_room(&mut self, prompt: &mut Prompt) {
        if prompt.messages.len() == 1 {
            return;
        }
        let mut excess = estimate_tokens(&json!(prompt).to_string()).saturating_sub(self.room());
        let older = prompt.messages.len() - 1;
        for message in &mut prompt.messages[..older] {
            if let Message::Tool { content, .. } = message
                && excess > 0
                && content.len() > DROPPED.len()
            {
                excess = excess.saturating_sub(estimate_tokens(content) - estimate_tokens(DROPPED));
                *content = DROPPED.into();
                self.note("older tool results were dropped to make room");
            }
        }
    }

    /// What to tell the model about one of its calls: the result, or why it was refused.
    async fn use_tool(&mut self, agent: &mut Agent<'a>, call: &ToolCall) -> Result<Result<EcoString, String>, Fault> {
        if call.name == READ {
            return Ok(agent.read(&call.arguments).inspect(|_| self.note("the model read large values in parts")));
        }
        let Some(&(_, callee)) = agent.tools.iter().find(|(name, _)| *name == call.name) else {
            return Ok(Err("this paragraph has no such tool".into()));
        };
        let mut arguments = match self.tool_arguments(callee, &call.arguments, &agent.view).await? {
            Ok(arguments) => arguments,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let asked = (call.name.clone(), arguments.clone());
        if callee.offer.effect == EffectKind::Write && agent.written.contains(&asked) {
            return Ok(Err("this exact call has been made already, and is not repeated".into()));
        }
        if self.step.settings.approve && callee.has_effect() {
            self.approve_call(callee, &mut arguments).await?;
        }
        let named = arguments.named();
        let result = self.invoke(callee, arguments, false).await?;
        let outcome =
            if result.success() { ("output", result.output.clone()) } else { ("error", result.error.clone().into()) };
        agent
            .calls
            .push(Object::from_iter([("function", callee.offer.name().into()), ("arguments", named), outcome]).into());
        if let Value::Object(input) = &mut self.trace.input {
            input.insert("calls", agent.calls.clone());
        }
        if !result.success() {
            // Nothing may follow a write that perhaps happened, or one that a person refused.
            if matches!(result.error_kind(), Some(Failure::UNKNOWN | "denied" | "expired")) {
                return Err(failed(callee, &result));
            }
            if callee.has_effect() {
                agent.failing.insert(call.name.clone(), failed(callee, &result));
            }
            return Ok(Ok(eco_format!("The call failed: {}", shortened(&result.error, agent.part))));
        }
        if callee.has_effect() {
            agent.failing.remove(&call.name);
            agent.written.push(asked);
        }
        let name = eco_format!("{} call {}", call.name, agent.calls.len());
        let shown = result_of(name, EcoString::new(), &result.output);
        let content = if shown.text.len() > agent.part {
            agent.offer_reading();
            self.note(format!("{} was too large to be shown whole", shown.name));
            shown.tagged(agent.part)
        } else if result.output.is_null() || shown.text.is_empty() {
            "Done.".into()
        } else {
            shown.text.clone()
        };
        agent.view.values.push(shown);
        Ok(Ok(content))
    }

    async fn tool_arguments(
        &mut self,
        callee: &Callee,
        given: &Json,
        view: &View,
    ) -> Result<Result<Arguments, String>, Fault> {
        let Json::Object(given) = given else { return Ok(Err("its arguments are not a JSON object".into())) };
        let slots = open_slots(callee);
        if let Some(extra) = given.keys().find(|name| !slots.iter().any(|slot| slot.param.name == name.as_str())) {
            return Ok(Err(format!("it has no argument `{extra}`")));
        }
        let mut arguments = Arguments::default();
        for slot in &slots {
            let value = given.get(slot.param.name.as_str()).unwrap_or(&Json::Null);
            let used =
                value.as_object().filter(|fields| fields.len() == 1).and_then(|fields| fields.get("use")?.as_str());
            let value = match used.map(|used| choices(view, slot).into_iter().find(|(name, _)| name == used)) {
                Some(Some((_, found))) => self.adapt(found, slot).await?,
                Some(None) => return Ok(Err(format!("no value of that name fits `{}`", slot.param.name))),
                None if value.is_null()
                    && let Some(chat) = self.reply_chat(callee, slot) =>
                {
                    chat
                }
                None if value.is_null() && slot.is_needed() => {
                    return Ok(Err(format!("it needs `{}`", slot.param.name)));
                }
                None => value.into(),
            };
            arguments.set(slot, value);
        }
        Ok(Ok(arguments))
    }
}

impl Agent<'_> {
    fn offer_reading(&mut self) {
        if self.prompt.tools.iter().all(|tool| tool.name != READ) {
            let description = "Read one part of a value that is shown in part, counting from 1. Older parts are dropped \
                               to make room, so write what you need from the last part in `notes`";
            let text = || json!({"type": "string"});
            let mut schema =
                schema::object([("name", text()), ("part", json!({"type": "integer"})), ("notes", text())]);
            schema["required"] = json!(["name", "part"]);
            self.prompt.tools.push(Tool {
                name: READ.into(),
                description: description.into(),
                schema: Arc::new(schema),
            });
        }
    }

    fn read(&mut self, arguments: &Json) -> Result<EcoString, String> {
        let (name, View { values, earlier, .. }) = (arguments["name"].as_str().unwrap_or_default(), &self.view);
        let text = match values.iter().chain(earlier).find(|shown| shown.name == name) {
            Some(shown) => shown.text.clone(),
            None if name == EARLIER => earlier.iter().map(|shown| shown.tagged(usize::MAX) + "\n").collect(),
            None => return Err("no value has that name".into()),
        };
        let parts = text.len().div_ceil(self.part).max(1);
        let part = arguments["part"].as_u64().map(|part| part as usize).filter(|part| (1..=parts).contains(part));
        let part = part.ok_or_else(|| format!("{name} has parts 1 to {parts}"))?;
        // A part ends with a line, where one ends near enough.
        let edge = |part: usize| {
            let at = text.floor_char_boundary(part * self.part);
            let near = text.ceil_char_boundary(at.saturating_sub(self.part / 8));
            text[near..at].rfind('\n').filter(|_| at < text.len()).map_or(at, |newline| near + newline + 1)
        };
        let content = eco_format!("Part {part} of {parts} of {name}:\n{}", &text[edge(part - 1)..edge(part)]);
        self.reads = (self.reads + 1).min(MAX_READS);
        Ok(content)
    }
}

fn result_of(name: EcoString, about: EcoString, value: &Value) -> Shown {
    Shown {
        name,
        about,
        text: values::written(value),
        value: Some(value.clone()),
        file: None,
        is_mentioned: true,
        is_result: false,
    }
}

/// The arguments that a model may give. The chat that a message goes to is never one of them.
fn open_slots(callee: &Callee) -> Vec<Slot> {
    callee.slots().filter(|slot| !slot.param.from_chat).collect()
}

fn describe(name: &EcoString, callee: &Callee, view: &View) -> Tool {
    let mut definitions = schema::Definitions::new();
    let slots = open_slots(callee);
    let field = |slot: &Slot| {
        let mut field = schema::of_param(&slot.param, &mut definitions);
        let earlier = if slot.is_input || slot.param.ty.is_file() { choices(view, slot) } else { Vec::new() };
        if !earlier.is_empty() {
            let mut by_name = schema::object([("use", schema::one_of(earlier.iter().map(|(name, _)| name.as_str())))]);
            by_name["description"] = "Passes the value of this name on unchanged".into();
            field = json!({"anyOf": [field, by_name]});
        }
        if !slot.param.description.is_empty() && field.is_object() {
            field["description"] = slot.param.description.as_str().into();
        }
        (slot.param.name.to_string(), field)
    };
    let mut schema = schema::object(slots.iter().map(field));
    schema["required"] = slots.iter().filter(|slot| slot.is_needed()).map(|slot| slot.param.name.as_str()).collect();
    Tool {
        name: name.clone(),
        description: callee.offer.description.clone(),
        schema: Arc::new(schema::with(schema, definitions)),
    }
}
