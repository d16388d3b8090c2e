//! When a timer fires, read from a phrase such as `weekdays 9am Africa/Johannesburg`.

use std::collections::BTreeSet;
use std::fmt;

use jiff::Timestamp;
use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;

use crate::{Fault, excerpt, nearest};

const WEEKDAYS: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;
const UNITS: [(&str, i64); 3] = [("hour", HOUR), ("minute", 60), ("second", 1)];
/// Words that a phrase may hold anywhere without changing its meaning.
const FILLERS: [&str; 8] = ["every", "each", "at", "on", "in", "the", "of", "and"];
/// Stands for the last day of a month, whatever its length.
const LAST: i8 = 32;
const EXAMPLES: &str = "write a schedule such as `every day at 09:00`, `weekdays 9am Europe/London`, \
                        `Monday and Thursday at 5:30pm`, `the 1st of every month at 8am` or `every 15 minutes`";

/// A repeating time. It prints as a phrase that reads back as the same schedule.
#[derive(Clone, Debug, PartialEq)]
pub struct Schedule {
    rule: Rule,
    zone: Option<TimeZone>,
}

#[derive(Clone, Debug, PartialEq)]
enum Rule {
    /// A period in seconds.
    Every(i64),
    At(Days, BTreeSet<Time>),
}

#[derive(Clone, Debug, PartialEq)]
enum Days {
    /// Counted from Monday, which is 0.
    OfWeek(BTreeSet<i8>),
    OfMonth(BTreeSet<i8>),
}

impl Schedule {
    /// Reads a phrase. One that could mean two things is refused.
    pub fn parse(phrase: &str) -> Result<Self, Fault> {
        let refuse = |why: String| {
            Fault::new("invalid-schedule", format!("`{}` is not a schedule: {why}", excerpt(phrase, 80))).hint(EXAMPLES)
        };
        let mut zone = None;
        let mut words: Vec<String> = Vec::new();
        for word in phrase.split(|c: char| c.is_whitespace() || c == ',').filter(|word| !word.is_empty()) {
            let lower = word.to_lowercase().replace("a.m.", "am").replace("p.m.", "pm");
            if (word.contains('/') && !word.contains('*')) || lower == "utc" {
                let found = TimeZone::get(word).map_err(|_| refuse(format!("there is no time zone `{word}`")))?;
                if zone.replace(found).is_some() {
                    return Err(refuse("it names two time zones".into()));
                }
            } else if is_zone_abbreviation(word) {
                return Err(refuse(format!(
                    "a time zone is named by a place, such as Europe/Paris, and not as `{word}`"
                )));
            } else if let ("am" | "pm", Some(hour)) = (lower.as_str(), words.last_mut()) {
                hour.push_str(&lower);
            } else if !FILLERS.contains(&lower.as_str()) {
                words.push(lower);
            }
        }
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        let by_days = || calendar(&words).map_err(|why| other_form(&words).map_or(why, String::from));
        let rule = period(&words).unwrap_or_else(by_days).map_err(refuse)?;
        Ok(Self { rule, zone })
    }

    /// The IANA name of the zone that the phrase names.
    pub fn zone(&self) -> Option<&str> {
        self.zone.as_ref()?.iana_name()
    }

    /// The first firing that is later than `after`.
    ///
    /// A time that the clocks skip fires as much later as they jumped, and one that they repeat fires
    /// once, the first time. A month that is too short for a day uses its last.
    pub fn next_after(&self, after: Timestamp, default_zone: &TimeZone) -> Option<Timestamp> {
        let zone = self.zone.as_ref().unwrap_or(default_zone);
        match &self.rule {
            Rule::At(days, times) => next_time(days, times, after, zone),
            // "Every 6 hours" means 00:00, 06:00 and so on by the clock on the wall.
            &Rule::Every(period) if period > HOUR && period % HOUR == 0 && DAY % period == 0 => {
                let hours = (0..24).step_by((period / HOUR) as usize);
                let times = hours.filter_map(|hour| Time::new(hour, 0, 0, 0).ok()).collect();
                next_time(&Days::OfWeek((0..7).collect()), &times, after, zone)
            }
            &Rule::Every(period) => {
                let shift = if HOUR % period == 0 { zone.to_offset(after).seconds().into() } else { 0 };
                let now = after.as_millisecond().div_euclid(1000) + shift;
                Timestamp::from_second((now.div_euclid(period) + 1) * period - shift).ok()
            }
        }
    }
}

fn next_time(days: &Days, times: &BTreeSet<Time>, after: Timestamp, zone: &TimeZone) -> Option<Timestamp> {
    // Yesterday counts, since a skipped time just before midnight fires after it.
    let first = zone.to_datetime(after).date().yesterday().ok()?;
    std::iter::successors(Some(first), |date| date.tomorrow().ok()).filter(|&date| days.include(date)).find_map(
        |date| {
            let firings = times.iter().filter_map(|&time| zone.to_timestamp(date.to_datetime(time)).ok());
            firings.filter(|&firing| firing > after).min()
        },
    )
}

impl Days {
    fn include(&self, date: Date) -> bool {
        match self {
            Self::OfWeek(days) => days.contains(&date.weekday().to_monday_zero_offset()),
            Self::OfMonth(days) => days.iter().any(|&day| day.min(date.days_in_month()) == date.day()),
        }
    }
}

/// Whether a word is like `PST`, `CEST` or `UTC+2`.
fn is_zone_abbreviation(word: &str) -> bool {
    let is_capitals = (3..=4).contains(&word.len()) && word.bytes().all(|byte| byte.is_ascii_uppercase());
    let is_day = weekday(&word.to_lowercase()).is_some() || word == "LAST";
    (is_capitals && word.ends_with('T') && !is_day) || word.starts_with("UTC") || word.starts_with("GMT")
}

/// Why words that are not a plain period cannot be days and times either, if they hold a period or are cron's.
fn other_form(words: &[&str]) -> Option<&'static str> {
    let counts = |units: &[&str]| {
        words.windows(2).any(|pair| pair[0].parse::<u8>().is_ok() && units.iter().any(|unit| pair[1].starts_with(unit)))
    };
    match words {
        _ if words.iter().any(|word| word.contains('*')) => Some("cron's fields are not read"),
        _ if counts(&["days", "weeks", "months"]) => Some("a period is in hours at most; name the days instead"),
        _ if counts(&["min", "hour", "sec"]) || words.contains(&"hour") || words.contains(&"hourly") => {
            Some("a period cannot be kept to certain days or hours; list the times instead")
        }
        _ => None,
    }
}

/// Reads `15 minutes` or `hour`, or gives `None` if the words are not about a period.
fn period(words: &[&str]) -> Option<Result<Rule, String>> {
    let (count, unit) = match *words {
        ["hourly"] => ("1", "hour"),
        [word] => word.split_at(word.find(|c: char| !c.is_ascii_digit())?),
        [count, unit] => (count, unit),
        _ => return None,
    };
    let scale = match unit {
        "s" | "sec" | "secs" | "second" | "seconds" => 1,
        "m" | "min" | "mins" | "minute" | "minutes" => 60,
        "h" | "hr" | "hrs" | "hour" | "hours" => HOUR,
        _ => return None,
    };
    let count = if count.is_empty() { Ok(1) } else { count.parse::<u32>() };
    let seconds = count.ok().map(|count| i64::from(count) * scale).filter(|seconds| (1..=31 * DAY).contains(seconds));
    Some(seconds.map(Rule::Every).ok_or_else(|| "a period is a whole number, from 1 second to 31 days".into()))
}

/// Reads days and times of day, in any order.
fn calendar(words: &[&str]) -> Result<Rule, String> {
    let (mut week, mut month, mut times) = (BTreeSet::new(), BTreeSet::new(), BTreeSet::new());
    let (mut daily, mut weekly) = (false, false);
    let monthly = words.iter().any(|word| matches!(*word, "month" | "monthly"));
    let mut rest = words;
    while let [word, tail @ ..] = rest {
        rest = tail;
        let range = match (word.split_once('-'), tail) {
            (Some((from, to)), _) => weekday(from).zip(weekday(to)),
            (None, ["to" | "through", to, after @ ..]) => weekday(word).zip(weekday(to)).inspect(|_| rest = after),
            (None, _) => weekday(word).map(|day| (day, day)),
        };
        match *word {
            _ if let Some((from, to)) = range => week.extend((0..=(to - from).rem_euclid(7)).map(|n| (from + n) % 7)),
            _ if let Some(time) = time_of_day(word) => times.extend([time]),
            _ if let Some(day) = day_of_month(word).filter(|_| monthly) => month.extend([day]),
            "day" | "daily" | "everyday" => daily = true,
            "week" | "weekly" => weekly = true,
            "weekday" | "weekdays" => week.extend(0..5),
            "weekend" | "weekends" => week.extend(5..7),
            "month" | "monthly" => {}
            _ if word.parse::<u8>().is_ok() => {
                return Err(format!("`{word}` is unclear: a time of day needs am, pm or minutes, as in 9am or 09:00"));
            }
            _ => {
                let close = nearest(word, WEEKDAYS.iter().chain(&["weekdays", "weekends", "everyday"]));
                let guess = close.map(|close| format!(" (did you mean `{close}`?)")).unwrap_or_default();
                return Err(format!("`{}` is not a day or a time of day{guess}", excerpt(word, 40)));
            }
        }
    }
    let days = match (monthly, week.is_empty()) {
        (true, false) => return Err("it mixes days of the week with days of the month".into()),
        _ if times.is_empty() => return Err("it has no time of day".into()),
        (true, true) if month.is_empty() => return Err("it does not say which day of the month".into()),
        (true, true) => Days::OfMonth(month),
        (false, false) => Days::OfWeek(week),
        (false, true) if daily && !weekly => Days::OfWeek((0..7).collect()),
        (false, true) => return Err("it does not say on which days".into()),
    };
    Ok(Rule::At(days, times))
}

fn weekday(word: &str) -> Option<i8> {
    let word = word.strip_suffix('s').unwrap_or(word);
    (0..).zip(WEEKDAYS).find(|(_, name)| word.len() >= 3 && name.to_lowercase().starts_with(word)).map(|(day, _)| day)
}

fn day_of_month(word: &str) -> Option<i8> {
    match word {
        "first" => Some(1),
        "last" => Some(LAST),
        _ => {
            let digits = ["st", "nd", "rd", "th"].iter().find_map(|end| word.strip_suffix(end)).unwrap_or(word);
            digits.parse().ok().filter(|day| (1..LAST).contains(day))
        }
    }
}

fn time_of_day(word: &str) -> Option<Time> {
    let word = match word {
        "noon" | "midday" => "12pm",
        "midnight" => "12am",
        other => other,
    };
    let half = [("am", 0), ("pm", 12)].into_iter().find_map(|(end, base)| Some((word.strip_suffix(end)?, base)));
    let clock = half.map_or(word, |(clock, _)| clock);
    let (hour, minute) = clock.split_once(':').or(half.map(|_| (clock, "00")))?;
    let (hour, minute) = (hour.parse::<i8>().ok()?, minute.parse().ok().filter(|_| minute.len() == 2)?);
    let hour = match half {
        Some((_, base)) => (1..=12).contains(&hour).then_some(hour % 12 + base)?,
        None => hour,
    };
    Time::new(hour, minute, 0, 0).ok()
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.rule {
            Rule::Every(period) => {
                let (unit, scale) = UNITS.into_iter().find(|(_, scale)| period % scale == 0).unwrap_or(UNITS[2]);
                match period / scale {
                    1 => write!(f, "every {unit}")?,
                    count => write!(f, "every {count} {unit}s")?,
                }
            }
            Rule::At(days, times) => {
                let times = times.iter().map(|time| format!("{:02}:{:02}", time.hour(), time.minute()));
                write!(f, "{days} at {}", listed(times))?;
            }
        }
        self.zone().map_or(Ok(()), |zone| write!(f, " {zone}"))
    }
}

impl fmt::Display for Days {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::OfWeek(days) if days.len() == 7 => f.write_str("every day"),
            Self::OfWeek(days) if days.iter().copied().eq(0..5) => f.write_str("weekdays"),
            Self::OfWeek(days) => write!(f, "every {}", listed(days.iter().map(|&day| WEEKDAYS[day as usize].into()))),
            Self::OfMonth(days) => {
                let ordinal = |&day: &i8| match day {
                    LAST => "last day".into(),
                    1 | 21 | 31 => format!("{day}st"),
                    2 | 22 => format!("{day}nd"),
                    3 | 23 => format!("{day}rd"),
                    _ => format!("{day}th"),
                };
                write!(f, "the {} of every month", listed(days.iter().map(ordinal)))
            }
        }
    }
}

fn listed(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(" and ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn firings(phrase: &str, after: &str, count: usize) -> Vec<String> {
        let schedule = Schedule::parse(phrase).unwrap();
        let next = |at: &Timestamp| schedule.next_after(*at, &TimeZone::UTC);
        std::iter::successors(next(&after.parse().unwrap()), next)
            .take(count)
            .map(|at| at.strftime("%m-%d %H:%M").to_string())
            .collect()
    }

    #[test]
    fn phrases_print_in_one_form_that_reads_back() {
        for (phrase, printed) in [
            ("everyday 9am", "every day at 09:00"),
            ("Daily at 12 a.m. and noon", "every day at 00:00 and 12:00"),
            ("weekdays 9am Africa/Johannesburg", "weekdays at 09:00 Africa/Johannesburg"),
            ("mon-fri 17:30", "weekdays at 17:30"),
            ("Saturday to Monday, 5:05 pm", "every Monday and Saturday and Sunday at 17:05"),
            ("tues and thurs 8am utc", "every Tuesday and Thursday at 08:00 UTC"),
            ("every month on the 22nd and last day at 8am", "the 22nd and last day of every month at 08:00"),
            ("every 15 minutes", "every 15 minutes"),
            ("every 120m", "every 2 hours"),
            ("hourly", "every hour"),
        ] {
            let schedule = Schedule::parse(phrase).unwrap();
            assert_eq!(schedule.to_string(), printed);
            assert_eq!(Schedule::parse(printed).unwrap(), schedule);
        }
    }

    #[test]
    fn unclear_phrases_are_refused_with_the_reason() {
        for (phrase, reason) in [
            ("", "no time of day"),
            ("9am", "which days"),
            ("weekly 9am", "which days"),
            ("every day at 9", "am, pm or minutes"),
            ("every day at 25:00", "not a day or a time"),
            ("every other day 9am", "`other`"),
            ("first Monday of the month 9am", "mixes"),
            ("wensday 9am", "Wednesday"),
            ("every 0 minutes", "whole number"),
            ("daily 9am Mars/Olympus", "no time zone"),
            ("weekdays 9am PST", "named by a place"),
            ("daily 9am UTC+2", "named by a place"),
            ("*/5 9 * * 1-5", "cron"),
            ("every 2 weeks", "name the days"),
            ("every 15 min on weekdays", "list the times"),
        ] {
            let message = Schedule::parse(phrase).unwrap_err().message;
            assert!(message.contains(reason), "{message}");
        }
    }

    #[test]
    fn a_daily_time_fires_once_on_both_days_that_the_clocks_change() {
        let phrase = "every day at 01:30 Europe/London";
        assert_eq!(firings(phrase, "2026-03-28T00:00Z", 3), ["03-28 01:30", "03-29 01:30", "03-30 00:30"]);
        assert_eq!(firings(phrase, "2026-10-24T00:00Z", 3), ["10-24 00:30", "10-25 00:30", "10-26 01:30"]);
    }

    #[test]
    fn periods_follow_the_local_clock_and_keep_their_pace_through_a_change() {
        assert_eq!(firings("hourly Asia/Kolkata", "2026-01-01T00:00Z", 2), ["01-01 00:30", "01-01 01:30"]);
        assert_eq!(firings("every 12 hours Asia/Tokyo", "2026-01-01T00:00Z", 2), ["01-01 03:00", "01-01 15:00"]);
        assert_eq!(
            firings("every 30 minutes Europe/London", "2026-10-25T00:10Z", 3),
            ["10-25 00:30", "10-25 01:00", "10-25 01:30"]
        );
    }

    #[test]
    fn a_short_month_fires_on_its_last_day() {
        assert_eq!(firings("31st of each month 9am", "2026-01-31T09:00Z", 2), ["02-28 09:00", "03-31 09:00"]);
    }
}
