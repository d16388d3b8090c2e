//! The numbers and times that texts spell, as the cells of a table do, and the order that this gives them.

use std::cmp::Ordering;

use jiff::Timestamp;
use jiff::fmt::temporal::Pieces;
use promptscript_core::table::{read_number, without_minus};
use promptscript_core::{Fault, Value, excerpt};

use crate::bytecode::Cells;
use crate::ops::{self, INVALID, MISMATCH};

/// What to do in place of arithmetic on a time.
pub const TIME_HINT: &str =
    "addTime($time, 7d) moves a time, and timeBetween($from, $to) gives the seconds between two";

const CURRENCIES: [char; 12] = ['$', '€', '£', '¥', '₹', '₽', '₩', '₺', '₪', '₫', '₦', '₱'];

/// What a text says as a number.
enum Reading {
    Clear(Value),
    /// "1,234" is a thousand times more in one country than in the next.
    Unclear,
}

/// Reads a number with a decimal point or comma, any grouping of thousands and a currency sign, unless that takes a
/// guess.
pub fn number(text: &str) -> Option<Value> {
    if let Reading::Clear(number) = reading(text)? { Some(number) } else { None }
}

fn reading(text: &str) -> Option<Reading> {
    let text = text.trim();
    if let Some(plain) = plain(text) {
        return Some(Reading::Clear(plain));
    }
    let (outside, currency) = without_currency(text);
    let (sign, unsigned) = match without_minus(outside) {
        Some(unsigned) => ("-", unsigned),
        None => ("", outside.strip_prefix('+').unwrap_or(outside)),
    };
    let (digits, currency) = if currency.is_some() { (unsigned, currency) } else { without_currency(unsigned) };
    if digits.starts_with('+') || without_minus(digits).is_some() {
        return None;
    }
    let digits = digits.replace('’', "'");
    let read = match (read_number(&digits, '.'), read_number(&digits, ',')) {
        (Some(point), Some(comma)) if point != comma => match (digits.contains(','), currency) {
            (false, None) | (true, Some('$' | '£' | '¥' | '₹' | '₩')) => point,
            _ => return Some(Reading::Unclear),
        },
        (point, comma) => point.or(comma)?,
    };
    plain(&format!("{sign}{read}")).map(Reading::Clear)
}

/// A text without the currency sign at one of its ends, and that sign.
fn without_currency(text: &str) -> (&str, Option<char>) {
    let rest = text.strip_prefix(CURRENCIES).or_else(|| text.strip_suffix(CURRENCIES));
    rest.map_or((text, None), |rest| (rest.trim(), text.chars().find(|c| CURRENCIES.contains(c))))
}

fn plain(text: &str) -> Option<Value> {
    let float = || text.parse::<f64>().ok().filter(|n| n.is_finite()).map(ops::number);
    text.parse().map(Value::Int).or_else(|_| text.parse().map(Value::Big)).ok().or_else(float)
}

/// The reading of a text that nobody called a number. Codes such as "12e3", or of many digits, are none.
fn amount(text: &str) -> Option<Reading> {
    let has = |test: fn(&u8) -> bool| text.as_bytes().iter().any(test);
    let is_figures = text.len() <= 40 && !has(u8::is_ascii_alphabetic) && has(u8::is_ascii_digit);
    let is_rounded = |reading: &Reading| matches!(reading, Reading::Clear(Value::Float(n)) if n.abs() >= 1e15);
    is_figures.then(|| reading(text))?.filter(|reading| !is_rounded(reading))
}

/// Whether a text looks like a number, even if it could be read in two ways.
fn is_amount(text: &str) -> bool {
    amount(text).is_some()
}

fn starts_as_date(text: &str) -> bool {
    matches!(text.as_bytes(), [b'0'..=b'9', _, _, _, b'-', _, _, b'-', _, _, rest @ ..] if rest.len() < 60)
}

/// Whether a text is a date or a time, and nothing more.
#[inline]
pub fn is_time(text: &str) -> bool {
    starts_as_date(text) && Pieces::parse(text).is_ok()
}

/// Refuses `+` of a time and a number, which would join them.
#[inline]
pub fn check_time(text: &str, more: &Value) -> Result<(), Fault> {
    if more.as_f64().is_none() || !is_time(text) {
        return Ok(());
    }
    Err(Fault::new(MISMATCH, format!("`+` would join {more} to the text \"{text}\"")).hint(TIME_HINT))
}

/// Refuses a `+` that would join a cell where adding seems meant, or else an `==` that only a cell's type makes false.
#[inline]
pub fn check_cells(adds: bool, left: &Value, right: &Value, cells: Cells) -> Result<(), Fault> {
    // A text that ends in a separator is being built, as "1, " is.
    let is_cell = |text: &&str| cells.left && !(adds && text.ends_with([',', '.', '-', ' ', '\t', '\n']));
    let (text, other) = match (left.as_str().filter(is_cell), right.as_str().filter(|_| cells.right)) {
        (Some(text), _) => (text, right),
        (_, Some(text)) => (text, left),
        _ => return Ok(()),
    };
    let other = ops::payload(other).unwrap_or(other);
    let is_number = other.as_f64().is_some();
    let (problem, way_out) = if !adds && is_number && matches!(amount(text), Some(Reading::Clear(n)) if n == *other) {
        (format!("it is not equal to the number {other}"), "compare it with a text")
    } else if adds && is_number && (is_amount(text) || (text.trim().is_empty() && !cells.left))
        || adds && cells.both && other.as_str().is_some_and(is_amount) && is_amount(text)
    {
        (format!("`+` would join it and {}, not add them", other.to_json_text()), "start with `\"\" +` to join")
    } else {
        return Ok(());
    };
    Err(Fault::new(MISMATCH, format!("\"{}\" is a text, so {problem}", excerpt(text, 40)))
        .hint(format!("a table's cells are texts: write toNumber(…) around it, or {way_out}")))
}

/// The moment that a time with an offset stands for.
fn instant(text: &str) -> Option<Timestamp> {
    starts_as_date(text).then(|| text.parse().ok())?
}

fn unclear(text: &str) -> Fault {
    let message = format!("\"{}\" has no order, as its mark may be a decimal one or for thousands", excerpt(text, 40));
    Fault::new(INVALID, message).hint("say which, as in `toNumber(replace($text, \",\", \"\"))`")
}

/// The order of two texts: that of the numbers or the moments that both spell, or else of their characters.
pub fn order(a: &str, b: &str) -> Result<Ordering, Fault> {
    if let Some((a, b)) = instant(a).and_then(|a| Some((a, instant(b)?))) {
        return Ok(a.cmp(&b));
    }
    match amount(a).and_then(|first| Some((first, amount(b)?))) {
        // Texts that differ are never equal, so "1.1" and "1.10" need an order too.
        Some((Reading::Clear(first), Reading::Clear(second))) => Ok(ops::order(&first, &second)?.then(a.cmp(b))),
        Some((Reading::Unclear, _)) => Err(unclear(a)),
        Some(_) => Err(unclear(b)),
        None => Ok(a.cmp(b)),
    }
}

/// What the items of a list are ranked by, with [`by_rank`]. The order of pairs would not do: it has circles.
///
/// A text ranks as its moment if every text is one, and otherwise as the number that it spells. Among those, a blank
/// ranks as null.
pub fn ranks<'a>(items: impl Iterator<Item = &'a Value>) -> Result<Vec<Value>, Fault> {
    let mut ranks: Vec<Value> = items.map(|item| ops::payload(item).cloned()).collect::<Result<_, _>>()?;
    let texts = || ranks.iter().filter_map(Value::as_str).filter(|text| !text.trim().is_empty());
    let are_moments = texts().all(|text| instant(text).is_some());
    if texts().all(is_amount)
        && let Some(text) = texts().find(|text| number(text).is_none())
    {
        return Err(unclear(text));
    }
    // Beside "1.2.3" or a date, "2.0" is a code too. Beside "n/a" it is still an amount.
    let is_code = |text: &str| text.starts_with(|c: char| c.is_ascii_digit()) && !is_amount(text);
    if texts().next().is_none() || !(are_moments || (texts().any(is_amount) && !texts().any(is_code))) {
        return Ok(ranks);
    }
    for rank in &mut ranks {
        *rank = match rank.as_str() {
            Some(text) if text.trim().is_empty() => Value::Null,
            Some(text) if are_moments => instant(text).map(|moment| Value::Int(moment.as_microsecond())).into(),
            Some(text) if let Some(Reading::Clear(number)) = amount(text) => number,
            _ => continue,
        };
    }
    Ok(ranks)
}

/// The order of two ranks that are not null. Numbers come before texts.
pub fn by_rank(a: &Value, b: &Value) -> Ordering {
    match (a.as_str(), b.as_str()) {
        (None, None) => ops::order(a, b).unwrap_or(Ordering::Equal),
        (a, b) => a.cmp(&b),
    }
}
