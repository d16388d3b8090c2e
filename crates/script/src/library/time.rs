//! Functions on dates and times, which are ISO 8601 text.

use jiff::fmt::temporal::{Pieces, PiecesOffset};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Span, Timestamp, ZonedDateTime};
use promptscript_core::{Fault, Value, excerpt};

use super::{Args, Context, patterns};
use crate::ops::INVALID;

const DAY: i64 = 86_400_000;

fn zone(name: &str) -> Result<TimeZone, Fault> {
    TimeZone::get(name).map_err(|_| {
        Fault::new(INVALID, format!("there is no time zone `{name}`")).hint("name one such as Europe/London")
    })
}

fn out_of_range(_: jiff::Error) -> Fault {
    Fault::new(INVALID, "the time is out of range").hint("years go from -9999 to 9999")
}

pub fn show(time: &ZonedDateTime, date_only: bool) -> Value {
    if date_only { time.date().to_string() } else { time.strftime("%Y-%m-%dT%H:%M:%S%.f%:z").to_string() }.into()
}

/// A reading of the clock, in milliseconds since 1970, as `now()` gives it.
pub fn timestamp(millis: i64, timezone: &str) -> Result<Value, Fault> {
    let second = Timestamp::from_second(millis.div_euclid(1000)).map_err(out_of_range)?;
    Ok(show(&second.to_zoned_datetime(zone(timezone)?), false))
}

/// Reads a time, and says whether it is a date alone. It is in the project's zone unless its offset says otherwise.
pub fn read(text: &str, timezone: &str) -> Result<(ZonedDateTime, bool), Fault> {
    let pieces = Pieces::parse(text.trim()).map_err(|_| {
        Fault::new(INVALID, format!("\"{}\" is not a date or a time", excerpt(text, 40)))
            .hint("write it as 2031-03-09 or 2031-03-09T14:30:00+02:00; parseDate(…) reads other spellings")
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

pub fn format_date(context: &mut Context, args: Args) -> Result<Value, Fault> {
    let ((time, _), pattern) = (read(&args.text(0)?, context.timezone)?, args.text(1)?);
    // A directive can ask for a width of up to 255.
    context.budget.allow(pattern.len().saturating_mul(64))?;
    let ordinal = match time.day() {
        1 | 21 | 31 => "st",
        2 | 22 => "nd",
        3 | 23 => "rd",
        _ => "th",
    };
    jiff::fmt::strtime::format(patterns::directives(&pattern, ordinal), &time).map(Value::from).map_err(|error| {
        Fault::new(INVALID, format!("the pattern cannot be used: {error}"))
            .hint("write one such as \"%Y-%m-%d %H:%M\" or \"YYYY-MM-DD HH:mm\"")
    })
}

/// A length such as "3 months" or "-1 year", which only the calendar can measure.
fn calendar_span(text: &str) -> Option<Result<Span, jiff::Error>> {
    let (count, unit) = text.trim().split_at(text.trim().find(char::is_alphabetic)?);
    let (count, unit) = (count.trim().parse::<i64>().ok()?, unit.to_lowercase());
    Some(match unit.strip_suffix('s').unwrap_or(&unit) {
        "day" => Span::new().try_days(count),
        "week" => Span::new().try_weeks(count),
        "month" => Span::new().try_months(count),
        "year" => Span::new().try_years(count),
        _ => return None,
    })
}

pub fn add_time(context: &mut Context, args: Args) -> Result<Value, Fault> {
    let (time, date_only) = read(&args.text(0)?, context.timezone)?;
    let by_calendar = |span: Result<Span, jiff::Error>| {
        span.and_then(|span| time.checked_add(span)).map(|time| show(&time, date_only)).map_err(out_of_range)
    };
    if let Some(span) = args.get(1).as_str().and_then(calendar_span) {
        return by_calendar(span);
    }
    let (sign, length) = match (args.get(1).as_str().and_then(|text| text.strip_prefix('-')), args.get(1).as_f64()) {
        (Some(text), _) => (-1, text.into()),
        (_, Some(seconds)) if seconds < 0.0 => (-1, Value::Float(-seconds)),
        _ => (1, args.get(1).clone()),
    };
    let hint = "write a duration such as 90m or -7d, or a text such as \"1 month\" or \"-2 years\"";
    let millis = sign * super::duration(&length).map_err(|fault| fault.hint(hint))?.as_millis() as i64;
    if millis % DAY != 0 {
        return time
            .checked_add(SignedDuration::from_millis(millis))
            .map(|time| show(&time, false))
            .map_err(out_of_range);
    }
    // Whole days follow the calendar, so that the time of day survives a change of the clocks.
    by_calendar(Span::new().try_days(millis / DAY))
}

pub fn time_between(context: &mut Context, args: Args) -> Result<Value, Fault> {
    let (from, is_from_date) = read(&args.text(0)?, context.timezone)?;
    let (to, is_to_date) = read(&args.text(1)?, context.timezone)?;
    // Two dates are whole days apart, whatever the clocks do in between.
    let length =
        if is_from_date && is_to_date { from.date().duration_until(to.date()) } else { from.duration_until(&to) };
    Ok(crate::ops::number(length.as_secs_f64()))
}
