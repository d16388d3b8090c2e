//! Reading dates and times as people and their programs write them.

use std::sync::LazyLock;

use jiff::civil::{Date, Time};
use jiff::fmt::strtime::BrokenDownTime;
use promptscript_core::{Fault, Value, excerpt};
use regex::Regex;

use super::{Args, Context, patterns, time};
use crate::ops::INVALID;

const MONTHS: &str = "january february march april may june july august september october november december";

const WEEKDAYS: &str = "monday tuesday wednesday thursday friday saturday sunday";

static ORDINAL: LazyLock<Regex> = LazyLock::new(|| built_in(r"(?i-u)(\d)(?:st|nd|rd|th)\b"));

/// A time of day: the hour, minute, second, half of the day, and offset.
static CLOCK: LazyLock<Regex> = LazyLock::new(|| {
    built_in(
        r"(?i-u)(?:T|\b)(\d\d?):(\d\d)(?::(\d\d(?:\.\d{1,9})?))? *([ap]m)? *(?:(?:UTC|GMT)?([+-]\d\d:?\d\d)|(Z|UTC|GMT))?",
    )
});

fn built_in(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

pub fn parse_date(context: &mut Context, args: Args) -> Result<Value, Fault> {
    let text = args.text(0)?;
    let text = text.trim();
    let plain = ORDINAL.replace_all(text, "$1");
    let iso = match args.optional(1, Args::text)? {
        Some(pattern) => by_pattern(&plain, &pattern),
        None if time::read(text, context.timezone).is_ok() => Ok(text.into()),
        None => by_sight(&plain),
    };
    let iso =
        iso.map_err(|fault| Fault { message: format!("\"{}\" {}", excerpt(text, 40), fault.message), ..fault })?;
    let (time, date_only) = time::read(&iso, context.timezone)?;
    Ok(time::show(&time, date_only))
}

/// The text as ISO 8601. The message of an error is what follows the text in a sentence.
fn by_pattern(text: &str, pattern: &str) -> Result<String, Fault> {
    let unfit = |why: &dyn std::fmt::Display| {
        Fault::new(INVALID, format!("does not fit the pattern \"{}\": {why}", excerpt(pattern, 40)))
            .hint("write a pattern for the whole text, with its year, month and day, such as \"DD/MM/YYYY HH:mm\"")
    };
    let read = BrokenDownTime::parse(patterns::directives(pattern, ""), text).map_err(|error| unfit(&error))?;
    if let Some(moment) = read.timestamp() {
        return Ok(moment.to_string());
    }
    let read_as = read.to_datetime().map_err(|error| unfit(&error))?;
    if read_as.year() < 1000 {
        return Err(unfit(&"its year does not have four digits, and `YY` reads two"));
    }
    Ok(match (read.hour(), read.offset()) {
        (None, _) => read_as.date().to_string(),
        (_, None) => read_as.to_string(),
        (_, Some(offset)) => format!("{read_as}{offset}"),
    })
}

fn unreadable() -> Fault {
    Fault::new(INVALID, "is not a date that can be read without a pattern")
        .hint("give its pattern, as in `parseDate($text, \"DD/MM/YY\")`")
}

/// The same with no pattern, for a spelling that can mean only one thing.
fn by_sight(text: &str) -> Result<String, Fault> {
    let Some(clock) = CLOCK.captures(text) else { return date(text).map(|date| date.to_string()) };
    let part = |index: usize| clock.get(index).map_or("", |part| part.as_str());
    let hour = match (part(1).parse::<i8>().map_err(|_| unreadable())?, part(4).to_lowercase().as_str()) {
        (hour, "") => hour,
        (hour @ 1..=12, half) => hour % 12 + if half == "pm" { 12 } else { 0 },
        _ => return Err(unreadable()),
    };
    let second = if part(3).is_empty() { "00" } else { part(3) };
    let time: Time = format!("{hour:02}:{}:{second}", part(2)).parse().map_err(|_| unreadable())?;
    let offset = match part(5).replace(':', "") {
        digits if !digits.is_empty() => format!("{}:{}", &digits[..3], &digits[3..]),
        _ => if part(6).is_empty() { "" } else { "Z" }.into(),
    };
    Ok(format!("{}T{time}{offset}", date(&CLOCK.replace(text, " "))?))
}

fn date(text: &str) -> Result<Date, Fault> {
    let (mut numbers, mut month) = (Vec::new(), None);
    let text = text.to_lowercase();
    for word in text.split(|c: char| !c.is_alphanumeric() || "年月日".contains(c)).filter(|word| !word.is_empty()) {
        let among = |names: &str| names.split(' ').position(|name| word.len() >= 3 && name.starts_with(word));
        match (word.parse::<i16>(), among(MONTHS)) {
            (Ok(number), _) if numbers.len() < 3 => numbers.push((number, word.len())),
            (_, Some(index)) if month.is_none() => month = Some(index as i16 + 1),
            _ if among(WEEKDAYS).is_some() || matches!(word, "the" | "of" | "at") => {}
            _ => return Err(unreadable()),
        }
    }
    let (year, month, day) = match (month, &numbers[..]) {
        (Some(month), &[(day, ..=2), (year, 4)] | &[(year, 4), (day, ..=2)]) => (year, month, day),
        (None, &[(year, 4), (month, ..=2), (day, ..=2)]) => (year, month, day),
        (None, &[(a, ..=2), (b, ..=2), (year, 4)]) if a == b || a.max(b) > 12 => (year, a.min(b), a.max(b)),
        (None, &[(1.., ..=2), (1.., ..=2), (_, 4)]) => {
            let mark = text.chars().find(|c| "/.-".contains(*c)).unwrap_or(' ');
            let hint = format!("give the pattern: \"DD{mark}MM{mark}YYYY\" or \"MM{mark}DD{mark}YYYY\"");
            return Err(Fault::new(INVALID, "is ambiguous: either the day or the month may come first").hint(hint));
        }
        _ => return Err(unreadable()),
    };
    Date::new(year, month as i8, day as i8)
        .map_err(|_| Fault::new(INVALID, "is not a day of the calendar").hint("check its day and its month"))
}
