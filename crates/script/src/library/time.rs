//! Functions on dates and times, which are ISO 8601 text.

use jiff::fmt::temporal::{Pieces, PiecesOffset};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Span, Timestamp, ZonedDateTime};
use promptscript_core::{Fault, Value, excerpt};

use super::{Args, Context};
use crate::ops::INVALID;

const DAY: i64 = 86_400_000;

/// The letters of a pattern such as `YYYY-MM-DD`, longest first, and what `strftime` calls them.
const LETTERS: [(&str, &str); 25] = [
    ("YYYY", "%Y"),
    ("yyyy", "%Y"),
    ("MMMM", "%B"),
    ("dddd", "%A"),
    ("EEEE", "%A"),
    ("SSSZ", "%3f%:z"),
    ("SSS", "%3f"),
    ("ssZ", "%S%:z"),
    ("MMM", "%b"),
    ("ddd", "%a"),
    ("EEE", "%a"),
    ("YY", "%y"),
    ("yy", "%y"),
    ("MM", "%m"),
    ("DD", "%d"),
    ("dd", "%d"),
    ("HH", "%H"),
    ("hh", "%I"),
    ("mm", "%M"),
    ("ss", "%S"),
    ("M", "%-m"),
    ("D", "%-d"),
    ("d", "%-d"),
    ("H", "%-H"),
    ("T", "T"),
];

fn zone(name: &str) -> Result<TimeZone, Fault> {
    TimeZone::get(name).map_err(|_| {
        Fault::new(INVALID, format!("there is no time zone `{name}`")).hint("name one such as Europe/London")
    })
}

fn out_of_range(_: jiff::Error) -> Fault {
    Fault::new(INVALID, "the time is out of range").hint("years go from -9999 to 9999")
}

fn show(time: &ZonedDateTime) -> Value {
    time.strftime("%Y-%m-%dT%H:%M:%S%.f%:z").to_string().into()
}

/// A reading of the clock, in milliseconds since 1970, as `now()` gives it.
pub fn timestamp(millis: i64, timezone: &str) -> Result<Value, Fault> {
    let second = Timestamp::from_second(millis.div_euclid(1000)).map_err(out_of_range)?;
    Ok(show(&second.to_zoned_datetime(zone(timezone)?)))
}

/// Reads a time, and says whether it is a date alone. It is in the project's zone unless its offset says otherwise.
fn read(text: &str, timezone: &str) -> Result<(ZonedDateTime, bool), Fault> {
    let pieces = Pieces::parse(text.trim()).map_err(|_| {
        Fault::new(INVALID, format!("\"{}\" is not a date or a time", excerpt(text, 40)))
            .hint("write it as 2031-03-09 or 2031-03-09T14:30:00+02:00")
    })?;
    let (home, civil) = (zone(timezone)?, pieces.date().to_datetime(pieces.time().unwrap_or_default()));
    let time = match pieces.offset().as_ref().map(PiecesOffset::to_numeric_offset) {
        None => civil.to_zoned_datetime(home).map_err(out_of_range)?,
        Some(offset) => {
            let instant = offset.to_timestamp(civil).map_err(out_of_range)?;
            instant.to_zoned_datetime(if home.to_offset(instant) == offset { home } else { TimeZone::fixed(offset) })
        }
    };
    Ok((time, pieces.time().is_none()))
}

/// A word as `strftime` writes it, if it is made of pattern letters alone.
fn translate(mut word: &str) -> Option<String> {
    let mut translated = String::new();
    while !word.is_empty() {
        let (letters, meaning) = LETTERS.iter().find(|(letters, _)| word.starts_with(letters))?;
        translated.push_str(meaning);
        word = &word[letters.len()..];
    }
    Some(translated)
}

/// A pattern of letters as one of `strftime`.
fn directives(pattern: &str) -> String {
    // A script without letter case puts no spaces around its words, as in `YYYY年MM月`.
    let ends_word = |c: char| !c.is_lowercase() && !c.is_uppercase();
    let twelve_hours = pattern.contains("h:");
    let part = |part: &str| {
        let word = part.trim_end_matches(ends_word);
        // These three are also words, so they count only in a time of the twelve-hour clock.
        let translated = match word {
            "h" if part == "h:" => Some("%-I".into()),
            "A" if twelve_hours => Some("%p".into()),
            "a" if twelve_hours => Some("%P".into()),
            _ => translate(word),
        };
        translated.map_or_else(|| part.to_owned(), |translated| translated + &part[word.len()..])
    };
    pattern.split_inclusive(ends_word).map(part).collect()
}

pub fn format_date(context: &mut Context, args: Args) -> Result<Value, Fault> {
    let ((time, _), mut pattern) = (read(&args.text(0)?, context.timezone)?, args.text(1)?);
    // A directive can ask for a width of up to 255.
    context.budget.allow(pattern.len().saturating_mul(64))?;
    if !pattern.contains('%') {
        pattern = directives(&pattern).into();
    }
    jiff::fmt::strtime::format(&*pattern, &time).map(Value::from).map_err(|error| {
        Fault::new(INVALID, format!("the pattern cannot be used: {error}"))
            .hint("write one such as \"%Y-%m-%d %H:%M\" or \"YYYY-MM-DD HH:mm\"")
    })
}

pub fn add_time(context: &mut Context, args: Args) -> Result<Value, Fault> {
    let (time, date_only) = read(&args.text(0)?, context.timezone)?;
    let (sign, length) = match (args.get(1).as_str().and_then(|text| text.strip_prefix('-')), args.get(1).as_f64()) {
        (Some(text), _) => (-1, text.into()),
        (_, Some(seconds)) if seconds < 0.0 => (-1, Value::Float(-seconds)),
        _ => (1, args.get(1).clone()),
    };
    let millis = sign * super::duration(&length)?.as_millis() as i64;
    if millis % DAY != 0 {
        return time.checked_add(SignedDuration::from_millis(millis)).map(|time| show(&time)).map_err(out_of_range);
    }
    // Whole days follow the calendar, so that the time of day survives a change of the clocks.
    let time = Span::new().try_days(millis / DAY).and_then(|days| time.checked_add(days)).map_err(out_of_range)?;
    Ok(if date_only { time.date().to_string().into() } else { show(&time) })
}
