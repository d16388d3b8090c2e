//! Running a whole document, its watches, its decisions and its loops.

use std::sync::atomic::Ordering;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use promptscript_core::{
    Diagnostic, EcoString, Ending, Event, Fault, LIMIT, Limits, MAIN, Namer, Object, Param, Severity, Trigger, Type,
    Value, eco_format,
};
use serde_json::json;

use super::context::{Purpose, now};
use super::scope::{Entry, Origin, Scope, check_size};
use super::walk::{Halt, Turn, Walker};
use super::{Run, values};
use crate::names::{TIME, key};
use crate::plan::{Act, Case, EVENT, Handler, Operand, Root, Slot, Step};
use crate::schema;

/// Runs the top level, and then each watch that the run's event is for.
pub async fn document(run: &Run) -> Ending {
    super::objects::record_incoming(run);
    let mut walker = Walker { run, namer: Namer::default(), scope: Scope::default(), last: None };
    let mut halt = walker.body(&run.plan.steps).await.err();
    let mut fired = false;
    if let (None, Some(trigger)) = (&halt, &run.inputs.event) {
        for (index, handler) in run.plan.handlers.iter().enumerate() {
            if key(&handler.event) != key(&trigger.event) || trigger.handler.is_some_and(|only| only != index) {
                continue;
            }
            walker.scope = Scope::default();
            // A watch that fails does not keep the event from the others.
            match walker.turn(&handler.step).fire(handler, trigger).await {
                Ok(matched) => fired |= matched,
                Err(failure) => halt = halt.or(Some(failure)),
            }
        }
    }
    let idle = run.plan.handlers.first().zip(run.inputs.event.as_ref()).filter(|_| !fired).map(|(first, trigger)| {
        let message = format!("no watch matched this `{}` event", trigger.event);
        Box::new(Diagnostic::new(Severity::Note, "not-fired", message).at(first.step.site.place.clone()))
    });
    match halt {
        None | Some(Halt::Stop) => Ending::Completed { value: walker.last, skipped: idle },
        Some(Halt::Reported(reason)) => Ending::Reported(reason),
        Some(Halt::Failed(error)) => Ending::Failed(error),
    }
}

impl<'a> Turn<'_, 'a> {
    /// Runs a watch if the event passes its filters, and tells whether it did.
    async fn fire(mut self, handler: &'a Handler, trigger: &Trigger) -> Result<bool, Halt> {
        let Act::Watch(body) = &handler.step.act else { return Ok(false) };
        let event = event_value(self.run, trigger);
        self.trace.input = event.clone();
        let passes = self.passes(handler, &event).await.map_err(|fault| self.fail(fault))?;
        // What a filter compares with is not the block's to see.
        (self.walker.scope, self.trace.added) = Default::default();
        if !passes {
            self.emit();
            return Ok(false);
        }
        let about = eco_format!("the {} event that started this run", handler.event);
        let entry = Entry::new(self.run, EVENT.into(), about, Origin::Given, event);
        let entry = entry.map_err(|fault| self.fail(fault))?;
        self.add(entry);
        match self.scoped(body, &Scope::default()).await {
            Ok(()) | Err(Halt::Stop) => Ok(true),
            Err(halt) => Err(halt),
        }
    }

    async fn passes(&mut self, handler: &'a Handler, event: &Value) -> Result<bool, Fault> {
        for (path, operand) in &handler.filters {
            let wanted = match operand {
                Operand::Value(reference) => {
                    let value = self.value(reference).await?.value;
                    values::items(&value).unwrap_or_else(|_| vec![value])
                }
                Operand::Literal(Value::List(any)) => any.to_vec(),
                Operand::Literal(value) => vec![value.clone()],
                _ => Vec::new(),
            };
            let found = path.split('.').try_fold(event.clone(), |value, name| values::field(&value, None, name));
            // An id is the same whether it comes as a number or as text.
            let is_wanted = |found: &Value| !found.is_null() && wanted.iter().any(|it| it.to_text() == found.to_text());
            if !found.as_ref().is_ok_and(is_wanted) {
                let why = found.map_or("is missing".into(), |found| format!("is {}", found.to_json_text()));
                self.note(format!("skipped, because the event's `{path}` {why}"));
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Runs a body between two steps of the trace: one for what enters its scope, and one for what leaves.
    async fn scoped(&mut self, body: &'a [Step], outer: &Scope) -> Result<(), Halt> {
        self.emit();
        let ended = self.walker.body(body).await;
        self.trace.removed = self.walker.scope.names_beyond(outer);
        self.note("the block ends");
        self.emit();
        ended
    }

    pub async fn decide(mut self, cases: &'a [Case]) -> Result<(), Halt> {
        let case = self.choose(cases).await.map_err(|fault| self.fail(fault))?;
        self.trace.output = case.description.clone().into();
        self.emit();
        self.walker.body(&case.body).await
    }

    async fn choose(&mut self, cases: &'a [Case]) -> Result<&'a Case, Fault> {
        if let [only] = cases {
            return self.load_mentions().await.map(|_| only);
        }
        let view = self.view(Purpose::Read).await?;
        let choices: Vec<&str> = cases.iter().map(|case| case.description.as_str()).collect();
        let (tokens, window) = (view.tokens(), self.run.setup.window(MAIN));
        let task = format!(
            "The values take about {tokens} tokens. A model's context holds {window}.\n\nCases:\n- {}\n\nWhich case applies?",
            choices.join("\n- ")
        );
        let schema = schema::object([("case", json!({"type": "string", "enum": choices}))]);
        let listed: Vec<Value> = choices.iter().map(|&choice| choice.into()).collect();
        self.trace.input = Object::from_iter([("cases", listed.into()), ("saw", view.names())]).into();
        let answer = self.judge(include_str!("prompts/decide.txt"), &view, &task, schema).await?;
        cases.iter().find(|case| answer["case"] == case.description.as_str()).ok_or_else(schema::invalid_answer)
    }

    /// Runs a body for each item, in a scope of its own, and gives the last value of each in order.
    pub async fn each(
        &mut self,
        name: &'a EcoString,
        source: &'a Operand,
        body: &'a [Step],
    ) -> Result<Result<Value, Halt>, Fault> {
        let (items, outer) = self.prepare(source).await?;
        let (run, step, total) = (self.run, self.step, items.len());
        let (spent, most) =
            (run.meter.iterations.fetch_add(total as u64, Ordering::Relaxed), run.setup.limits.loop_iterations);
        if spent + total as u64 > most {
            return Err(Limits::exceeded("loop_iterations", spent + total as u64, most));
        }
        self.trace.input = Object::from_iter([("items", total.into())]).into();
        let (fork, outer) = (self.walker.namer.name(), &outer);
        let mut waiting = items.into_iter().enumerate();
        let mut running = FuturesUnordered::new();
        let (mut results, mut size) = (vec![None; total], 0);
        let shows_progress = step.settings.parallel.is_some() && total > 1;
        for done in 1..=total {
            while running.len() < step.settings.parallel.unwrap_or(1)
                && let Some((index, item)) = waiting.next()
            {
                let mut walker = Walker { run, namer: Namer::branch(&fork, index), scope: outer.clone(), last: None };
                let about = eco_format!("item {} of {total}", index + 1);
                running.push(async move {
                    run.port.spend(&step.site).await;
                    let ended = walker
                        .turn(step)
                        .item(Entry::new(run, name.clone(), about, Origin::Given, item), body, outer)
                        .await;
                    (index, ended, walker.last)
                });
            }
            let Some((index, ended, last)) = running.next().await else { break };
            match ended {
                Ok(()) => {
                    size += last.as_ref().map_or(0, Value::size);
                    check_size("output_size", size, run.setup.limits.output_size)?;
                    results[index] = last;
                }
                Err(Halt::Failed(error) | Halt::Reported(error)) if step.settings.optional && error.code != LIMIT => {
                    let note = format!("Item {} of {total} failed, and is left out: {}", index + 1, error.message);
                    self.say(note.clone());
                    self.trace.notes.push(note.into());
                }
                Err(halt) => {
                    self.walker.last = last.or(self.walker.last.take());
                    return Ok(Err(halt));
                }
            }
            if shows_progress && (done * 100 / total > (done - 1) * 100 / total) {
                let (percent, message) = ((done * 100 / total) as f64, eco_format!("{done} of {total}"));
                run.port.emit(Event::UpdateProgress { percent, message });
            }
        }
        if shows_progress {
            run.port.emit(Event::EndProgress(true));
        }
        let plain = |value| if let Value::Result(result) = value { result.output.clone() } else { value };
        Ok(Ok(results.into_iter().flatten().map(plain).collect::<Vec<_>>().into()))
    }

    /// A loop's items, and the scope that each starts from.
    ///
    /// The list itself is hidden from models, or each item would be sent along with all the others. It
    /// stays hidden after the loop, unless it was in view before.
    async fn prepare(&mut self, source: &'a Operand) -> Result<(Vec<Value>, Scope), Fault> {
        let before = self.walker.scope.clone();
        let (items, mut outer) = (self.items(source).await?, self.walker.scope.clone());
        if let Operand::Value(reference) = source
            && reference.fields().is_empty()
        {
            let name = &self.entry(reference).await?.name;
            outer.show(name, false);
            self.walker.scope.show(name, before.shown().any(|entry| entry.name == *name));
        }
        Ok((items, outer))
    }

    async fn item(mut self, entry: Result<Entry, Fault>, body: &'a [Step], outer: &Scope) -> Result<(), Halt> {
        let entry = entry.map_err(|fault| self.fail(fault))?;
        self.walker.scope.remove(&entry.name);
        self.trace.input = entry.value.clone();
        self.note(entry.about.clone());
        self.add(entry);
        self.scoped(body, outer).await
    }

    async fn items(&mut self, source: &'a Operand) -> Result<Vec<Value>, Fault> {
        match source {
            Operand::Value(reference) => {
                let found = self.value(reference).await?;
                // `@input` may be a batch of one file, but `@input.file` can only mean what is in it.
                let opens = match reference.root {
                    Root::Object(_) => true,
                    Root::Input => matches!(&reference.path[..], [only] if key(only) == "file"),
                    _ => false,
                };
                match found.value {
                    file @ Value::File(_) if !opens => Ok(vec![file]),
                    value => self.items_of(&value, found.file).await,
                }
            }
            Operand::Literal(value) => values::items(value),
            _ => {
                let slot = Slot::of(Param::new("items", Type::List, "").required());
                let filled = self.fill("go through a list", &[(&slot, source)], true).await?;
                values::items(filled.first().unwrap_or(&Value::Null))
            }
        }
    }
}

/// The event's data. A timer's always has its `time` and `lastRun`, which is null the first time.
fn event_value(run: &Run, trigger: &Trigger) -> Value {
    let mut fields = match &trigger.data {
        Value::Object(fields) => fields.clone(),
        Value::Null => Object::new(),
        other => return other.clone(),
    };
    let mut defaults = Vec::from_iter(trigger.chat.clone().map(|chat| ("chat", chat.into())));
    if key(&trigger.event) == TIME {
        defaults.extend([(TIME, now(run, "%Y-%m-%dT%H:%M:%S%:z").into()), ("lastRun", Value::Null)]);
    }
    for (name, value) in defaults {
        if !fields.iter().any(|(field, _)| key(field) == key(name)) {
            fields.insert(name, value);
        }
    }
    fields.into()
}
