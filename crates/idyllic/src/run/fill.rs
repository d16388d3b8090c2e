//! Values that a model supplies: guided arguments and dynamic values.

use promptscript_core::{EcoString, Fault, Json, Param, Type, Value, convert, eco_format};
use serde_json::json;

use super::context::{Purpose, View};
use super::objects::Found;
use super::values;
use super::walk::Turn;
use crate::plan::{Operand, Slot, Word, reading};
use crate::schema;

/// How many earlier values one argument is offered.
const MOST_CHOICES: usize = 60;

/// The earlier values that could fill a slot, by name: the author's addresses, what is mentioned, then the newest.
pub fn choices(view: &View, slot: &Slot) -> Vec<(EcoString, Found)> {
    let (mentioned, others): (Vec<_>, Vec<_>) =
        view.earlier.iter().chain(&view.values).rev().partition(|shown| shown.is_mentioned);
    let found = mentioned.into_iter().chain(others).filter_map(|shown| Some((shown, shown.value.as_ref()?)));
    let all = found.flat_map(|(shown, value)| {
        let part = |name, value: &Value| (name, Found { value: value.clone(), file: None });
        let parts: Vec<_> = match value {
            Value::Object(fields) => fields
                .iter()
                .take(MOST_CHOICES / 3)
                .map(|(name, field)| part(eco_format!("{}.{name}", shown.name), field))
                .collect(),
            Value::List(items) => {
                items.iter().filter_map(|item| Some(part(item.as_file()?.path.clone(), item))).collect()
            }
            _ => Vec::new(),
        };
        std::iter::once((shown.name.clone(), Found { value: value.clone(), file: shown.file.clone() })).chain(parts)
    });
    let mut names = std::collections::HashSet::new();
    let written = slot.addresses.iter().map(|it| (it.clone(), Found { value: it.clone().into(), file: None }));
    written
        .chain(all)
        .filter(|(name, found)| fits(found, slot) && names.insert(name.clone()))
        .take(MOST_CHOICES)
        .collect()
}

fn fits(found: &Found, slot: &Slot) -> bool {
    let takes = |value: &Value| match slot.is_input {
        true => slot.types.iter().any(|ty| convert(value, ty).is_some()),
        false => slot.param.accept(value).is_ok(),
    };
    let is_document = found.value.as_file().is_some_and(|file| matches!(file.kind, Type::Document | Type::File));
    !found.value.is_null()
        && (takes(&found.value)
            || found.file.clone().is_some_and(|file| takes(&file.into()))
            || (is_document && slot.takes_text()))
}

impl Turn<'_, '_> {
    /// An earlier value in the form that a slot takes: a file or its text, text or the JSON that it spells.
    pub async fn adapt(&mut self, Found { value, file }: Found, slot: &Slot) -> Result<Value, Fault> {
        let takes_files = slot.types.iter().any(Type::is_file);
        Ok(match (&value, file) {
            (Value::File(file), _)
                if !takes_files && slot.types.iter().any(Type::is_text) && file.kind != Type::Image =>
            {
                self.unpack(file).await?.into()
            }
            (_, Some(file)) if takes_files && !slot.takes_text() => file.into(),
            (Value::Text(text), Some(_)) if !slot.takes_text() => Value::parse_json(text).unwrap_or(value),
            // The newline that ends a file is no part of an address or a code.
            (Value::Text(text), Some(_)) if !slot.is_input => text.trim().into(),
            _ => value,
        })
    }

    /// Asks for a value for each slot, all at once. With `may_use`, an earlier value can be passed on by its name,
    /// so that it arrives unchanged.
    pub async fn fill(&mut self, step: &str, slots: &[(&Slot, &Operand)], may_use: bool) -> Result<Vec<Value>, Fault> {
        let view = self.view(if may_use { Purpose::Bind } else { Purpose::Read }).await?;
        let mut definitions = schema::Definitions::new();
        let mut task = format!("Step: {step}\n\nFields:");
        let (mut fields, mut offered) = (Vec::new(), Vec::new());
        for (slot, operand) in slots {
            let earlier = if may_use { choices(&view, slot) } else { Vec::new() };
            let (is_optional, description) = match operand {
                Operand::Blank(description) => (false, description.as_str()),
                _ if slot.is_input => (false, "what the step acts on"),
                _ => (!slot.is_needed(), slot.param.description.as_str()),
            };
            let mut options = Vec::from_iter(is_optional.then(|| json!({"type": "null"})));
            options.extend(
                (!earlier.is_empty())
                    .then(|| schema::object([("use", schema::one_of(earlier.iter().map(|(name, _)| name.as_str())))])),
            );
            options.extend(schema::value_or_cannot(schema::of_param(&slot.param, &mut definitions)));
            let optional = if is_optional { " (optional)" } else { "" };
            task += format!("\n- {}{optional}: {description}", slot.param.name).trim_end_matches([':', ' ']);
            fields.push((slot.param.name.as_str(), json!({"anyOf": options})));
            offered.push((earlier, is_optional));
        }
        let schema = schema::with(schema::object(fields), definitions);
        let answer = self.judge(include_str!("prompts/fill.txt"), &view, &task, schema).await?;
        let mut filled = Vec::new();
        for ((slot, operand), (earlier, is_optional)) in slots.iter().zip(offered) {
            let (name, given) = (&slot.param.name, &answer[slot.param.name.as_str()]);
            filled.push(if let Some(value) = given.get("value") {
                value.into()
            } else if let Some((used, found)) = earlier.into_iter().find(|(name, _)| given["use"] == name.as_str()) {
                self.note(format!("`{name}` is {used}, unchanged"));
                self.adapt(found, slot).await?
            } else if let Some(reason) = given.get("cannot") {
                let what = if let Operand::Blank(description) = operand {
                    format!("{{{description}}}")
                } else {
                    format!("`{name}`")
                };
                return Err(schema::cannot(&format!("work out {what}"), reason));
            } else if is_optional && *given == Json::Null {
                Value::Null
            } else {
                return Err(schema::invalid_answer());
            });
        }
        Ok(filled)
    }

    /// Some words with each dynamic value worked out.
    pub async fn resolved(&mut self, words: &[Word]) -> Result<Vec<Word>, Fault> {
        let blanks =
            words.iter().filter_map(|word| if let Word::Blank(description) = word { Some(description) } else { None });
        let blanks: Vec<(Slot, Operand)> = (1..).zip(blanks).map(blank).collect();
        if blanks.is_empty() {
            return Ok(words.to_vec());
        }
        let slots: Vec<(&Slot, &Operand)> = blanks.iter().map(|(slot, operand)| (slot, operand)).collect();
        let mut filled = self.fill(&reading(words), &slots, false).await?.into_iter();
        let resolve = |word: &Word| match word {
            Word::Blank(_) => Word::Text(filled.next().unwrap_or_default().to_text()),
            other => other.clone(),
        };
        Ok(words.iter().map(resolve).collect())
    }

    /// Some words for a person, with the values that they mention written out.
    pub async fn spoken(&mut self, words: &[Word]) -> Result<EcoString, Fault> {
        let mut text = EcoString::new();
        for word in self.resolved(words).await? {
            text.push_str(&match word {
                Word::Value(reference, _) => values::written(&self.value(&reference).await?.value),
                Word::Text(text) | Word::Blank(text) => text,
            });
        }
        Ok(text)
    }
}

fn blank((number, description): (usize, &EcoString)) -> (Slot, Operand) {
    (Slot::of(Param::new(&format!("blank{number}"), Type::Text, "").required()), Operand::Blank(description.clone()))
}
