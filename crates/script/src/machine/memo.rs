//! What a machine remembers between instructions, to be quick and to find and explain errors. No value depends on it.

use ecow::EcoString;
use promptscript_core::{Diagnostic, Fault, Value, excerpt};
use regex::Regex;

use super::access;
use super::characters::Characters;
use crate::ops;

/// The most fields of an object that are searched for one with nearly the wanted name.
const SEARCHED: usize = 64;

/// A machine's memory of its recent work.
#[derive(Default)]
pub struct Memo {
    /// The patterns that `matches` used last.
    pub patterns: Vec<Regex>,
    pub characters: Characters,
    /// Why the latest null came about, unless `??` has dealt with it.
    pub latest_null: Option<Absence>,
    /// Whether the run has been given a table's rows. Until then, a text that spells a number is no cell.
    pub has_table: bool,
    /// What the user has been told of tables.
    pub remarks: Vec<EcoString>,
}

/// A reason for a null.
pub enum Absence {
    /// A field that is not there, and one whose name differs only in letter case.
    Field(EcoString, Option<EcoString>),
    /// An index, and the length of the list that has no such item.
    Item(i64, usize),
    /// A text that `toNumber` could not read.
    Number(EcoString),
}

impl Memo {
    /// Notes a value that comes from outside the program.
    pub fn receive(&mut self, value: &Value) {
        let first = if let Value::List(rows) = value { rows.first() } else { Some(value) };
        self.has_table |= matches!(first, Some(Value::Object(object)) if object.is_row());
    }

    /// `value.key` or `value[key]`, quick on a long text, and noting why a part is null.
    pub fn read(&mut self, value: &Value, key: &Value) -> Result<Value, Fault> {
        let whole = ops::payload(value).unwrap_or(value);
        match (whole, key) {
            (Value::Text(text), Value::Text(name)) if name == "length" => {
                return Ok(self.characters.count(text).into());
            }
            (Value::Text(text), Value::Int(index @ 0..)) => {
                let rest = &text[self.characters.offset(text, *index as usize)..];
                return Ok(rest.chars().next().map(EcoString::from).into());
            }
            _ => {}
        }
        let part = access::read(value, key)?;
        if part.is_null() {
            self.latest_null = match (whole, key) {
                (Value::Object(object), Value::Text(name)) if object.get(&object.key_for(name.clone())).is_none() => {
                    let mut names = object.iter().take(SEARCHED).map(|(other, _)| other);
                    Some(Absence::Field(name.clone(), names.find(|other| other.eq_ignore_ascii_case(name)).cloned()))
                }
                (Value::List(list), Value::Int(index)) if *index as usize >= list.len() => {
                    Some(Absence::Item(*index, list.len()))
                }
                _ => None,
            };
        }
        Ok(part)
    }

    /// Adds to an error about a null where the latest one came from, which is nearly always the one at fault.
    pub fn explain(&mut self, error: &mut Diagnostic) {
        let Some(absence) = self.latest_null.take_if(|_| ops::is_about_null(error)) else { return };
        let cause = match absence {
            Absence::Field(name, None) => format!("the absent field `{}`", excerpt(&name, 40)),
            Absence::Field(name, Some(near)) => {
                format!("the absent field `{}`; there is one named `{}`", excerpt(&name, 40), excerpt(&near, 40))
            }
            Absence::Item(index, length) => format!("item {index} of a list of {length}"),
            Absence::Number(text) => format!("toNumber(\"{}\")", excerpt(&text, 40)),
        };
        error.message = format!("{} (the latest null came from {cause})", error.message);
    }
}
