//! Whether extracted values can be found in the text that they are said to come from.

use std::collections::HashSet;
use std::sync::LazyLock;

use promptscript_core::Json;
use regex::Regex;

/// The numbers that English writes as one word: from 0 to 19, and then the tens.
const WORDS: &str = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen \
                     sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety";

/// The numbers under a hundred that a text spells out in English.
fn spelt(text: &str) -> impl Iterator<Item = f64> {
    let values = text.split(|c: char| !c.is_alphabetic()).map(|word| {
        let (index, _) = (0..).zip(WORDS.split(' ')).find(|(_, number)| number.eq_ignore_ascii_case(word))?;
        Some(if index < 20 { index } else { (index - 18) * 10 })
    });
    let with_tens = |before: &mut Option<u32>, value: Option<u32>| {
        let tens = std::mem::replace(before, value).filter(|tens| *tens >= 20).unwrap_or(0);
        Some(value.map(|value| f64::from(if value < 10 { tens + value } else { value })))
    };
    values.scan(None, with_tens).flatten()
}

/// What a text states, in a form that ignores case, spacing and the ways of writing a number.
pub struct Evidence {
    letters: String,
    /// By their bits.
    numbers: HashSet<u64>,
}

impl Evidence {
    pub fn new(text: &str) -> Self {
        static FORMS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
            let grouped = r"[0-9]{1,3}(?:[ \u{a0}\u{202f}'][0-9]{3})+(?:[.,][0-9]+)?";
            ["[0-9]+", "[0-9]+(?:[.,][0-9]+)+", grouped].map(|form| Regex::new(form).expect("a valid pattern"))
        });
        let written = FORMS.iter().flat_map(|form| form.find_iter(text));
        let readings = written.flat_map(|number| {
            ['.', ','].map(|point| {
                let kept = number.as_str().chars().filter(|&c| c == point || c.is_ascii_digit());
                kept.map(|c| if c == point { '.' } else { c }).collect::<String>().parse::<f64>()
            })
        });
        Self { letters: letters(text), numbers: readings.flatten().chain(spelt(text)).map(f64::to_bits).collect() }
    }

    /// The pointers to the texts, numbers and dates in an answer that the text does not state.
    ///
    /// Booleans and the cases of the schema's enums are judgements, which no text need spell out.
    pub fn lacks(&self, answer: &Json, schema: &Json, pointer: &str) -> Vec<String> {
        let schema = schema["anyOf"].get(0).unwrap_or(schema);
        let within = |value, schema, step: &str| self.lacks(value, schema, &format!("{pointer}/{step}"));
        let stated = match answer {
            Json::Object(fields) => {
                return fields
                    .iter()
                    .flat_map(|(name, value)| within(value, &schema["properties"][name], name))
                    .collect();
            }
            Json::Array(items) => {
                return items
                    .iter()
                    .enumerate()
                    .flat_map(|(at, item)| within(item, &schema["items"], &at.to_string()))
                    .collect();
            }
            Json::Number(number) => number.as_f64().is_some_and(|number| self.has(number)),
            Json::String(text) if schema.get("enum").is_none() => {
                self.letters.contains(&letters(text)) || self.has_date(text)
            }
            _ => true,
        };
        if stated { Vec::new() } else { vec![pointer.into()] }
    }

    /// Whether the text states any number.
    pub fn has_figures(&self) -> bool {
        !self.numbers.is_empty()
    }

    fn has(&self, number: f64) -> bool {
        self.numbers.contains(&number.abs().to_bits())
    }

    /// By its day and its year, since a month may be a word of any language.
    fn has_date(&self, text: &str) -> bool {
        let parts: Result<Vec<f64>, _> = text.split('-').map(str::parse).collect();
        matches!(parts.as_deref(), Ok(&[year, _, day]) if self.has(day) && (self.has(year) || self.has(year % 100.0)))
    }
}

fn letters(text: &str) -> String {
    text.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}
