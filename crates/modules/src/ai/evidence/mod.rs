//! Whether extracted values can be found in the text that they are said to come from.

mod dates;
mod numbers;

use promptscript_core::Json;

use self::dates::Dates;
use self::numbers::Numbers;

/// What a text states, in a form that ignores case, spacing and the ways of writing a number or a date.
pub struct Evidence {
    letters: String,
    numbers: Numbers,
    dates: Dates,
}

impl Evidence {
    pub fn new(text: &str) -> Self {
        let (dates, rest) = Dates::read(text);
        Self { letters: letters(text), numbers: Numbers::read(&rest), dates }
    }

    /// The pointers to the texts, numbers and dates in an answer that the text does not state.
    pub fn lacks(&self, answer: &Json, schema: &Json) -> Vec<String> {
        let lacking = claims(answer, schema, "").into_iter().filter(|(_, value)| match value.as_str() {
            Some(text) => !self.letters.contains(&letters(text)) && !date(text).is_some_and(|date| self.has_date(date)),
            None => !value.as_f64().is_some_and(|number| self.numbers.has(number)),
        });
        lacking.map(|(pointer, _)| pointer).collect()
    }

    /// The values that may well be right, but that a person should check: the pointer to each, and the reason.
    pub fn doubts(&self, answer: &Json, schema: &Json) -> Vec<(String, String)> {
        let doubt = |value: &Json| match value.as_str() {
            None if self.numbers.has_only_negated(value.as_f64()?) => Some("has a minus in the input"),
            None => None,
            Some(text) if let Some(date) = text.split('T').next().and_then(date) => {
                if self.dates.is_ambiguous(date) && !self.dates.is_sure(date, false) {
                    return Some("is written in the input so that its day and its month could be the other way round");
                }
                (text.contains('T') && !self.has_date(date)).then_some("has a date that the input does not state")
            }
            Some(text) => {
                let is_new = |digits: &str| !self.letters.contains(digits);
                let has_new =
                    text.contains(char::is_alphabetic) && text.split(|c: char| !c.is_ascii_digit()).any(is_new);
                has_new.then_some("has digits that the input does not")
            }
        };
        let doubted = |(pointer, value): (String, &Json)| Some((pointer, format!("{value} {}", doubt(value)?)));
        claims(answer, schema, "").into_iter().filter_map(doubted).collect()
    }

    /// Whether the text states any number.
    pub fn has_figures(&self) -> bool {
        !self.numbers.is_empty()
    }

    fn has_date(&self, date @ [year, _, day]: [u32; 3]) -> bool {
        let has = |number: u32| self.numbers.has(number.into());
        let has_year = has(year) || has(year % 100);
        // A text in which no date is recognised may have its own way of writing one.
        let has_parts = has_year && has(day) && self.dates.are_unknown();
        self.dates.is_sure(date, has_year) || self.dates.is_ambiguous(date) || has_parts
    }
}

/// The texts and numbers in an answer, each with its pointer.
///
/// Booleans and the cases of the schema's enums are judgements, which no text need spell out.
fn claims<'a>(answer: &'a Json, schema: &Json, pointer: &str) -> Vec<(String, &'a Json)> {
    let schema = schema["anyOf"].get(0).unwrap_or(schema);
    let within = |value, schema, step: &str| claims(value, schema, &format!("{pointer}/{step}"));
    match answer {
        Json::Object(fields) => {
            fields.iter().flat_map(|(name, value)| within(value, &schema["properties"][name], name)).collect()
        }
        Json::Array(items) => {
            items.iter().enumerate().flat_map(|(at, item)| within(item, &schema["items"], &at.to_string())).collect()
        }
        Json::String(_) if schema.get("enum").is_some() => Vec::new(),
        Json::String(_) | Json::Number(_) => vec![(pointer.into(), answer)],
        _ => Vec::new(),
    }
}

/// The year, the month and the day of a date in ISO 8601.
fn date(text: &str) -> Option<[u32; 3]> {
    text.split('-').map(|part| part.parse().ok()).collect::<Option<Vec<_>>>()?.try_into().ok()
}

fn letters(text: &str) -> String {
    text.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}
