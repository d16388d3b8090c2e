//! The numbers that a text states.

use std::collections::HashMap;
use std::sync::LazyLock;

use promptscript_core::table::read_number;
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

/// Each number without its sign, by its bits, and whether it has a minus wherever it stands.
#[derive(Default)]
pub struct Numbers(HashMap<u64, bool>);

impl Numbers {
    /// A number counts only whole and with its decimal mark in place: `12.50` states neither 1250 nor 50.
    pub fn read(text: &str) -> Self {
        static FORMS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
            let spaced = r"[0-9]{1,3}(?:[ \u{a0}\u{202f}'’][0-9]{3})+(?:[.,][0-9]+)?";
            ["[0-9]+(?:[.,][0-9]+)*", spaced].map(|form| Regex::new(form).expect("a valid pattern"))
        });
        let mut numbers = Self::default();
        for found in FORMS.iter().flat_map(|form| form.find_iter(text)) {
            let (before, after) = (&text[..found.start()], &text[found.end()..]);
            let (written, is_negative) = (found.as_str().replace('’', "'"), ends_in_minus(before));
            let mut values: Vec<f64> = readings(&written).collect();
            // Commas also part the cells of CSV and the items of a list.
            let next_cell = after.strip_prefix(',').is_some_and(|rest| rest.starts_with(char::is_alphabetic));
            if values.is_empty() || before.ends_with(',') || next_cell {
                values.extend(written.split(',').flat_map(readings));
                values.extend(in_lakhs(&written));
            }
            if before.strip_suffix('.').is_some_and(|rest| !rest.ends_with(char::is_alphanumeric)) {
                values.extend(readings(&format!("0.{written}")));
            }
            values.into_iter().for_each(|value| numbers.add(value, is_negative));
        }
        spelt(text).for_each(|value| numbers.add(value, false));
        numbers
    }

    fn add(&mut self, value: f64, is_negative: bool) {
        *self.0.entry(value.to_bits()).or_insert(true) &= is_negative;
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether the text has this number with either sign, as words such as "less" can give it one.
    pub fn has(&self, number: f64) -> bool {
        self.0.contains_key(&number.abs().to_bits())
    }

    /// Whether the text has this positive number only with a minus.
    pub fn has_only_negated(&self, number: f64) -> bool {
        number > 0.0 && self.0.get(&number.to_bits()) == Some(&true)
    }
}

/// What a number can mean with either decimal mark.
fn readings(written: &str) -> impl Iterator<Item = f64> {
    ['.', ','].into_iter().filter_map(move |mark| read_number(written, mark)?.parse().ok())
}

/// A number that is grouped as in India: `1,25,000.50`.
fn in_lakhs(written: &str) -> Option<f64> {
    let (pairs, last) = written.rsplit_once(',')?;
    let is_grouped = pairs.split(',').all(|pair| pair.len() <= 2) && last.find('.').unwrap_or(last.len()) == 3;
    written.replace(',', "").parse().ok().filter(|_| is_grouped)
}

/// Whether a text ends in a minus, or in one and a currency's sign, and not in the hyphen of a range or a code.
fn ends_in_minus(text: &str) -> bool {
    let text = text.strip_suffix(['$', '€', '£', '¥', '₹']).unwrap_or(text);
    text.strip_suffix(['-', '−']).is_some_and(|rest| !rest.ends_with(|c: char| c.is_alphanumeric() || c == '-'))
}
