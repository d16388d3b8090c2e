//! Patterns of letters for dates and times, such as `DD/MM/YYYY`, as `strftime` writes them.
//!
//! People bring them from spreadsheets and from several languages, which disagree on letter case. So a letter that
//! could mean two things goes by its neighbours, as it does in a spreadsheet.

use Unit::{Date, Hour, Month, Other, Second};

/// What some letters stand for, as far as their neighbours care.
#[derive(Clone, Copy, PartialEq)]
enum Unit {
    Date,
    Month,
    Hour,
    Second,
    Other,
}

/// The letters, longest first, and what `strftime` calls them when nothing else is said.
const LETTERS: [(&str, &str, Unit); 30] = [
    ("YYYY", "%Y", Date),
    ("yyyy", "%Y", Date),
    ("MMMM", "%B", Month),
    ("mmmm", "%B", Month),
    ("dddd", "%A", Date),
    ("DDDD", "%A", Date),
    ("EEEE", "%A", Date),
    ("SSSZ", "%3f%:z", Other),
    ("SSS", "%3f", Other),
    ("ssZ", "%S%:z", Second),
    ("MMM", "%b", Month),
    ("mmm", "%b", Month),
    ("ddd", "%a", Date),
    ("DDD", "%a", Date),
    ("EEE", "%a", Date),
    ("YY", "%y", Date),
    ("yy", "%y", Date),
    ("MM", "%m", Month),
    ("DD", "%d", Date),
    ("dd", "%d", Date),
    ("HH", "%H", Hour),
    ("hh", "%H", Hour),
    ("mm", "%M", Month),
    ("ss", "%S", Second),
    ("SS", "%S", Second),
    ("M", "%-m", Month),
    ("D", "%-d", Date),
    ("d", "%-d", Date),
    ("H", "%-H", Hour),
    ("T", "T", Other),
];

/// Some letters, or a word that stays as it is, and the marks up to the next.
struct Piece<'a> {
    letters: &'a str,
    meaning: &'a str,
    unit: Unit,
    after: &'a str,
}

/// The pieces of a word, if it is made of pattern letters alone.
fn spelt(mut word: &str) -> Option<Vec<Piece<'_>>> {
    let mut pieces = Vec::new();
    while !word.is_empty() {
        let &(letters, meaning, unit) = LETTERS.iter().find(|(letters, ..)| word.starts_with(letters))?;
        pieces.push(Piece { letters, meaning, unit, after: "" });
        word = &word[letters.len()..];
    }
    Some(pieces)
}

fn pieces(mut pattern: &str) -> Vec<Piece<'_>> {
    // A script without letter case puts no spaces around its words, as in `YYYY年MM月`.
    let in_word = |c: char| c.is_lowercase() || c.is_uppercase();
    let mut pieces = Vec::new();
    while !pattern.is_empty() {
        let (word, rest) = pattern.split_at(pattern.find(|c| !in_word(c)).unwrap_or(pattern.len()));
        let after;
        (after, pattern) = rest.split_at(rest.find(in_word).unwrap_or(rest.len()));
        let whole = match word {
            "h" if after == ":" || (after == " " && pattern.split(|c| !in_word(c)).next() == Some("A")) => {
                Piece { letters: word, meaning: "%-H", unit: Hour, after }
            }
            _ => Piece { letters: word, meaning: word, unit: if word == "m" { Month } else { Other }, after },
        };
        pieces.extend(spelt(word).filter(|parts| !parts.is_empty()).unwrap_or_else(|| vec![whole]));
        pieces.last_mut().into_iter().for_each(|last| last.after = after);
    }
    pieces
}

/// A pattern as one of `strftime`, unless it is one. `ordinal` is what follows the day in `Do`.
pub fn directives(pattern: &str, ordinal: &str) -> String {
    if pattern.contains('%') {
        return pattern.into();
    }
    let pattern = pattern.replace("AM/PM", "A").replace("am/pm", "a");
    let pieces = pieces(&pattern);
    // `A` and `a` are also words, so they count only beside the hour of a twelve-hour clock.
    let has = |letters: [&str; 2]| pieces.iter().any(|piece| piece.meaning != "h" && letters.contains(&piece.letters));
    let (twelve_hours, day) = (has(["h", "hh"]) && has(["A", "a"]), format!("%-d{ordinal}"));
    let mut written = String::new();
    for (at, piece) in pieces.iter().enumerate() {
        let before = at.checked_sub(1).map(|before| &pieces[before]);
        let after = pieces[at + 1..].iter().take(2).find(|next| next.letters != "of");
        let beside = [before, after].map(|piece| piece.map_or(Other, |piece| piece.unit));
        let in_time = beside[0] == Hour || beside[1] == Second;
        let in_date = beside.contains(&Date) || [before, after].into_iter().flatten().any(|it| it.letters == "Do");
        let follows_hour = before.is_some_and(|hour| hour.unit == Hour && matches!(hour.after, ":" | "." | ""));
        written += match piece.letters {
            "MM" if follows_hour || beside[1] == Second => "%M",
            "mm" if in_date && !in_time => "%m",
            "m" if follows_hour => "%-M",
            "m" if in_date => "%-m",
            "Do" if beside.contains(&Month) => &day,
            "hh" if twelve_hours => "%I",
            "h" if twelve_hours && piece.unit == Hour => "%-I",
            "A" if twelve_hours => "%p",
            "a" if twelve_hours => "%P",
            _ => piece.meaning,
        };
        written += piece.after;
    }
    written
}
