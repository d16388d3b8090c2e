//! The dates that a text states.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::{Captures, Regex};

const MONTHS: &str = "january february march april may june july august september october november december";
/// How each month's name starts in the languages of western Europe.
const STEMS: &str = "jan,jän,ene,gen feb,fév,fev mar,mär,mrz,maa,mrt apr,avr,abr may,mai,mag,mei jun,juin,giu \
                     jul,juil,lug aug,aoû,ago sep,set oct,okt,ott,out nov dec,dez,déc,dic";
/// The words that may stand between the days, the month and the year, as in `3rd to 9th of March`.
const LINKS: &str = "st nd rd th er º day of the to and or until till through de del al au et bis und zum";
/// How many words a day or a year may be from its month.
const REACH: usize = 8;

/// A year, a month and a day, of which a text may leave out the first or name the second in an unknown language.
type Date = (Option<u32>, Option<u32>, u32);

#[derive(Default)]
pub struct Dates {
    sure: HashSet<Date>,
    /// Both readings of each date such as `03/04/2031`.
    ambiguous: HashSet<Date>,
}

impl Dates {
    /// The dates in a text, and the text with only the year of each that is written in digits: its day is no amount.
    pub fn read(text: &str) -> (Self, String) {
        static FORMS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
            [r"([0-9]+)([-/]|[.年년] ?)([0-9]{1,2})([-/]|[.月월] ?)([0-9]+)", r"([0-9]+)([./]|[月월] ?)([0-9]+)"]
                .map(|form| Regex::new(form).expect("a valid pattern"))
        });
        let (mut dates, mut slashed) = (Self::default(), Vec::new());
        let rest = FORMS[0].replace_all(text, |found: &Captures| {
            let (whole, [first, mark, second, other_mark, third]) = found.extract();
            let [a, b, c] = [first, second, third].map(|part| part.parse().unwrap_or(0));
            let (year, readings) = match (first.len(), third.len()) {
                _ if mark != other_mark && mark.is_ascii() => return whole.to_owned(),
                (4, 1..=2) => (a, [Some((a, b, c)), None]),
                (1..=2, 4) => (c, [Some((c, b, a)), Some((c, a, b))]),
                (1..=2, 2) if !mark.ends_with(' ') => (c, [Some((c, b, a)), Some((c, a, b))]),
                _ => return whole.to_owned(),
            };
            match readings.map(|reading| reading.and_then(|(year, month, day)| valid(Some(year), month, day))) {
                [None, None] => return whole.to_owned(),
                // Whoever writes points puts the day first.
                [Some(date), _] if first.len() == 4 || mark.starts_with('.') => drop(dates.sure.insert(date)),
                either => slashed.push(either),
            }
            format!(" {year} ")
        });
        // One date that can be read in only one order shows the order of the others.
        let needs = [0, 1].map(|order| slashed.iter().any(|readings| readings[1 - order].is_none()));
        for readings in slashed {
            match (readings, needs) {
                ([Some(date), _], [true, false]) | ([_, Some(date)], [false, true]) => drop(dates.sure.insert(date)),
                ([Some(one), Some(other)], _) if one != other => dates.ambiguous.extend([one, other]),
                _ => dates.sure.extend(readings.into_iter().flatten()),
            }
        }
        for (_, [first, _, second]) in FORMS[1].captures_iter(&rest).map(|found| found.extract()) {
            let [a, b] = [first, second].map(|part| part.parse().unwrap_or(0));
            dates.sure.extend([valid(None, a, b), valid(None, b, a)].into_iter().flatten());
        }
        dates.add_named(&rest.to_lowercase());
        (dates, rest.into())
    }

    /// Adds the dates whose month is a word.
    fn add_named(&mut self, text: &str) {
        static WORD: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[0-9]+|[\p{L}\p{M}]+").expect("a valid pattern"));
        let words = WORD.find_iter(text).map(|word| word.as_str());
        let words: Vec<&str> = words.filter(|word| !LINKS.split(' ').any(|link| link == *word)).collect();
        let day = |word: &&str| word.parse().ok().filter(|day: &u32| word.len() <= 2 && (1..=31).contains(day));
        for (at, word) in words.iter().enumerate().filter(|(_, word)| word.starts_with(char::is_alphabetic)) {
            let before: Vec<u32> = words[..at].iter().rev().take(REACH).map_while(day).collect();
            let after: Vec<u32> = words[at + 1..].iter().take(REACH).map_while(day).collect();
            if before.is_empty() && after.is_empty() {
                continue;
            }
            let year = words.get(at + 1 + after.len()).filter(|word| word.len() == 4);
            let year = year.and_then(|year| year.parse().ok()).filter(|year| (1900..2200).contains(year));
            let is_english = word.len() > 2 && MONTHS.split(' ').any(|month| month.starts_with(word));
            let month =
                (1..).zip(STEMS.split(' ')).find(|(_, stems)| stems.split(',').any(|stem| word.starts_with(stem)));
            if let Some((month, _)) = month {
                self.sure.extend(before.iter().chain(&after).map(|&day| (year, Some(month), day)));
            }
            if !is_english && year.is_some() && after.is_empty() {
                self.sure.extend(before.iter().map(|&day| (year, None, day)));
            }
        }
    }

    /// Whether the text has no date in any form that is known here.
    pub fn are_unknown(&self) -> bool {
        self.ambiguous.is_empty() && self.sure.is_empty()
    }

    /// Whether the text states a date in only one way. `has_year` says if it names that year anywhere.
    pub fn is_sure(&self, [year, month, day]: [u32; 3], has_year: bool) -> bool {
        has(&self.sure, [year, month, day])
            || self.sure.contains(&(Some(year), None, day))
            || (has_year && self.sure.contains(&(None, Some(month), day)))
    }

    pub fn is_ambiguous(&self, date: [u32; 3]) -> bool {
        has(&self.ambiguous, date)
    }
}

fn has(dates: &HashSet<Date>, [year, month, day]: [u32; 3]) -> bool {
    [year, year % 100].iter().any(|&year| dates.contains(&(Some(year), Some(month), day)))
}

fn valid(year: Option<u32>, month: u32, day: u32) -> Option<Date> {
    ((1..=12).contains(&month) && (1..=31).contains(&day)).then_some((year, Some(month), day))
}
