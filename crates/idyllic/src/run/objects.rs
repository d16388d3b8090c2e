//! Bringing mentioned values into the scope, and reading and changing objects.

use std::sync::Arc;

use promptscript_core::table::{Csv, Table};
use promptscript_core::{
    Call, CallResult, EcoString, Effect, Fault, File, Object, ObjectInfo, ObjectKind, Offer, StoreOp, Type, Value,
    eco_format,
};
use serde_json::json;

use super::context::{Purpose, now};
use super::port::lock;
use super::scope::{Entry, Origin};
use super::walk::Turn;
use super::{Run, values};
use crate::check::count_param;
use crate::names::TIME;
use crate::plan::{Amount, End, INPUT, Operand, Reference, Root, reading};
use crate::schema;
use crate::tree::Change;

/// The extensions of the files that are gone through by their rows.
const TABLES: [&str; 7] = ["csv", "tsv", "xlsx", "xlsm", "xlsb", "xls", "ods"];

/// The value of a mention.
pub struct Found {
    pub value: Value,
    /// The file that it is the text of.
    pub file: Option<Arc<File>>,
}

/// Notes the message that started the run, if one did.
pub fn record_incoming(run: &Run) {
    let text = match &run.inputs.event {
        Some(trigger) if trigger.event != TIME => {
            values::field(&trigger.data, None, "text").unwrap_or(trigger.data.clone())
        }
        _ => Some(run.inputs.prompt.clone()).filter(|prompt| !prompt.is_empty()).into(),
    };
    if !text.is_null() {
        record(run, "user", text);
    }
}

/// Notes a message for the next `Update`.
pub fn record(run: &Run, role: &str, text: Value) {
    let time = now(run, "%Y-%m-%dT%H:%M%:z");
    let message = Object::from_iter([("role", role.into()), ("text", text), ("time", time.into())]);
    lock(&run.ledger).conversation.push(message.into());
}

impl<'a> Turn<'_, 'a> {
    /// Brings what the statement mentions into the scope.
    pub async fn load_mentions(&mut self) -> Result<(), Fault> {
        for reference in &self.step.mentions {
            self.entry_if_any(reference).await?;
        }
        Ok(())
    }

    /// The entry that a mention starts from. There is none for a name that only another case gives.
    pub async fn entry_if_any(&mut self, reference: &Reference) -> Result<Option<Arc<Entry>>, Fault> {
        let entry = match &reference.root {
            Root::Named(name) => self.walker.scope.get(name).cloned(),
            Root::Previous => self.walker.scope.previous.clone(),
            Root::Input => Some(self.input(reference.path.first())?),
            Root::Object(object) => {
                let current = Origin::Object(self.changes(object));
                match self.walker.scope.get(&object.name).filter(|entry| entry.origin == current) {
                    Some(entry) => Some(entry.clone()),
                    None => Some(self.read(object, None).await?),
                }
            }
        };
        Ok(entry.inspect(|entry| self.walker.scope.show(&entry.name, true)))
    }

    pub async fn entry(&mut self, reference: &Reference) -> Result<Arc<Entry>, Fault> {
        let missing =
            |why: &str| Fault::new("missing-value", format!("`@{}` has no value, because {why}", reference.name()));
        match self.entry_if_any(reference).await? {
            Some(entry) if entry.origin == Origin::Failure => {
                Err(missing(&format!("its step failed: {}", entry.value)))
            }
            Some(entry) => Ok(entry),
            None => Err(missing("the case that gives it did not run")),
        }
    }

    pub async fn value(&mut self, reference: &Reference) -> Result<Found, Fault> {
        let entry = self.entry(reference).await?;
        let mut found = Found { value: entry.value.clone(), file: entry.file.clone() };
        for name in reference.fields() {
            found = Found { value: values::field(&found.value, found.file.as_ref(), name)?, file: None };
        }
        Ok(found)
    }

    fn input(&mut self, field: Option<&EcoString>) -> Result<Arc<Entry>, Fault> {
        let name = field.map_or(INPUT.into(), |field| eco_format!("{INPUT}.{field}"));
        if let Some(entry) = self.walker.scope.get(&name) {
            return Ok(entry.clone());
        }
        let inputs = &self.run.inputs;
        let whole = values::input(inputs).ok_or_else(|| {
            Fault::new("missing-input", "the run has no input").hint("give it one with --prompt, --file or --input")
        });
        let value = match field {
            None => whole?,
            Some(field) => {
                let own = inputs.data.as_ref().and_then(|data| values::field(data, None, field).ok());
                let part = own.or_else(|| values::input_part(inputs, field));
                part.map_or_else(|| values::field(&inputs.data.clone().map_or(whole, Ok)?, None, field), Ok)?
            }
        };
        Ok(self.add(Entry::new(self.run, name, "given to this run".into(), Origin::Given, value)?))
    }

    fn changes(&self, object: &ObjectInfo) -> u64 {
        lock(&self.run.ledger).changes.get(&object.name).copied().unwrap_or_default()
    }

    async fn operate(&mut self, object: &ObjectInfo, op: StoreOp) -> Result<CallResult, Fault> {
        let result = self.perform(Effect::Object { name: object.name.clone(), op }).await?;
        if result.success() {
            Ok(result)
        } else {
            Err(Fault::new("object-failed", format!("`@{}`: {}", object.name, result.error)))
        }
    }

    /// Reads an object, or so many items at one end of it, in place of any earlier copy.
    async fn read(&mut self, object: &ObjectInfo, part: Option<(End, usize)>) -> Result<Arc<Entry>, Fault> {
        let origin = Origin::Object(self.changes(object));
        let op = match part {
            Some((End::Last, count)) if object.kind == ObjectKind::Log => StoreOp::Last(count as u64),
            _ => StoreOp::Read,
        };
        let CallResult { output: mut value, metadata, .. } = self.operate(object, op).await?;
        let mut file = metadata.get("file").and_then(Value::as_file).cloned();
        let mut about = EcoString::from(&object.description);
        if let Some((end, count)) = part {
            let mut items = self.items_of(&value, file.take()).await?;
            let total = metadata.get("count").and_then(Value::as_i64).map_or(items.len(), |total| total as usize);
            let skipped = if end == End::Last { items.len().saturating_sub(count) } else { 0 };
            items = items.into_iter().skip(skipped).take(count).collect();
            let part =
                format!("the {} {} of {total} items", if end == End::Last { "last" } else { "first" }, items.len());
            self.note(format!("{}: {part}", object.name));
            (about, value) = (format!("{about} ({part})").trim().into(), items.into());
        }
        let mut entry = Entry::new(self.run, object.name.clone(), about, origin, value)?;
        entry.file = file;
        self.walker.scope.remove(&object.name);
        Ok(self.add(entry))
    }

    /// The items of a value or, if it is a file, of what is in it. `file` is the one that the value is the text of.
    pub async fn items_of(&mut self, value: &Value, file: Option<Arc<File>>) -> Result<Vec<Value>, Fault> {
        match (value, file) {
            (Value::File(file), _) => match self.run.plan.rows.clone().filter(|_| TABLES.contains(&&*file.extension()))
            {
                Some(reader) => values::items(&self.read_with(reader, file, "a table").await?),
                None => values::items(&self.unpack(file).await?.into()),
            },
            (Value::Text(text), Some(file)) if TABLES.contains(&&*file.extension()) => {
                let found = Table::find(Csv::split(text, None)?.rows, None)?;
                found.doubt().into_iter().for_each(|doubt| self.say(format!("In {}, {doubt}.", file.name())));
                let table = found.table;
                // Only the author knows whether that row is data.
                if let Some(label) = table.total_row() {
                    self.say(format!("The last row of {}, `{label}`, looks like a total. It is kept.", file.name()));
                }
                values::items(&table.into_objects())
            }
            _ => values::items(value),
        }
    }

    pub async fn load(&mut self, amount: &'a Amount) -> Result<(), Fault> {
        let mut loaded = Object::new();
        for source in &self.step.mentions {
            let entry = match &source.root {
                Root::Object(object) => {
                    let part = match amount {
                        Amount::Part(end, Operand::Literal(count)) => Some((*end, how_many(count)?)),
                        Amount::Part(end, Operand::Value(count)) => {
                            Some((*end, how_many(&self.value(count).await?.value)?))
                        }
                        Amount::Part(end, Operand::Blank(words)) => {
                            self.amount(object, words).await?.map(|(_, count)| (*end, count))
                        }
                        Amount::Described { words, any } if *any || source.is_log() => {
                            self.amount(object, &reading(words)).await?
                        }
                        _ => None,
                    };
                    self.read(object, part).await?
                }
                _ => self.entry(source).await?,
            };
            loaded.insert(entry.name.clone(), entry.value.clone());
        }
        self.trace.input = self.step.mentions.iter().map(|source| source.name().into()).collect::<Vec<Value>>().into();
        self.trace.output = loaded.into();
        Ok(())
    }

    /// Asks how much to load. The model learns what the source is and how long, but nothing that is in it.
    async fn amount(&mut self, object: &ObjectInfo, words: &str) -> Result<Option<(End, usize)>, Fault> {
        let is_log = object.kind == ObjectKind::Log;
        let CallResult { output, metadata, .. } =
            self.operate(object, if is_log { StoreOp::Last(1) } else { StoreOp::Read }).await?;
        let total = match metadata.get("count").and_then(Value::as_i64) {
            Some(count) => count as usize,
            None => self.items_of(&output, metadata.get("file").and_then(Value::as_file).cloned()).await?.len(),
        };
        if total <= 1 {
            return Ok(None);
        }
        let view = self.view(Purpose::Amount).await?;
        let (name, about, order) = (&object.name, &object.description, if is_log { ", oldest first" } else { "" });
        let source = format!("Source: {name}, {total} items{order}. {about}");
        let task = format!("{}\n\nStep: load {words}", source.trim_end());
        let take = json!({"type": "string", "enum": ["last", "first"]});
        let schema =
            schema::object([("take", take), ("count", schema::of_param(&count_param(), &mut Default::default()))]);
        let answer = self.judge(include_str!("prompts/amount.txt"), &view, &task, schema).await?;
        Ok(Some((
            if answer["take"] == "first" { End::First } else { End::Last },
            how_many(&(&answer["count"]).into())?,
        )))
    }

    /// Appends the messages that came in and really went out, which the log does not have yet.
    pub async fn update(&mut self, log: &ObjectInfo) -> Result<(), Fault> {
        let new: Vec<Value> = {
            let mut ledger = lock(&self.run.ledger);
            let all = ledger.conversation.len();
            let recorded = ledger.recorded.insert(log.name.clone(), all).unwrap_or_default();
            ledger.conversation[recorded..].to_vec()
        };
        if new.is_empty() {
            self.note("no message has come in or gone out, so nothing was added");
            return Ok(());
        }
        let new = Value::from(new);
        self.trace.input = new.clone();
        if self.step.settings.approve {
            self.approve(&format!("Add this to @{}?", log.name), &new).await?;
        }
        self.change(log, Change::Append, new).await.map(drop)
    }

    pub async fn change(&mut self, object: &ObjectInfo, change: Change, value: Value) -> Result<CallResult, Fault> {
        let op = match (change, value) {
            (Change::Append, list @ Value::List(_)) => StoreOp::Append(list),
            (Change::Append, item) => StoreOp::Append(vec![item].into()),
            (Change::Set, value) => StoreOp::Set(value),
            (Change::Remove, value) => StoreOp::Remove(value),
        };
        let result = self.operate(object, op).await?;
        *lock(&self.run.ledger).changes.entry(object.name.clone()).or_default() += 1;
        Ok(result)
    }

    /// The text of a file that is not plain text.
    pub async fn unpack(&mut self, file: &Arc<File>) -> Result<EcoString, Fault> {
        let offer = self.run.plan.unpack.clone().filter(|_| !matches!(file.kind, Type::Audio | Type::Video));
        let offer = offer
            .ok_or_else(|| unreadable(file, "text", "it is not UTF-8 text, nor a document that `unpack` reads"))?;
        Ok(self.read_with(offer, file, "text").await?.to_text())
    }

    async fn read_with(&mut self, offer: Arc<Offer>, file: &Arc<File>, what: &str) -> Result<Value, Fault> {
        let result = self.perform(Effect::Call(Call::new(offer, file.clone().into(), Object::new()))).await?;
        if result.success() { Ok(result.output) } else { Err(unreadable(file, what, &result.error)) }
    }
}

fn unreadable(file: &File, what: &str, why: &str) -> Fault {
    Fault::new("unreadable-file", format!("{} could not be read as {what}: {why}", file.name()))
}

fn how_many(count: &Value) -> Result<usize, Fault> {
    Ok(count_param().accept(count)?.as_i64().unwrap_or(1) as usize)
}
