//! Gathering letters into words and lines. Distances are in ems.

use unicode_bidi::{BidiClass, BidiInfo, Level, ParagraphBidiInfo, bidi_class};

use super::ink::{Ink, Letter};

/// A wider gap than this is a space.
const SPACE: f32 = 0.14;
/// A wider gap than this is between columns.
const GUTTER: f32 = 0.95;
/// Raised and lowered letters stay this close to their line.
const SHIFT: f32 = 0.55;
/// The signs that start an item of a list. The last two are how Word's symbol fonts spell them.
const BULLETS: [char; 8] = ['•', '◦', '▪', '●', '○', '■', '\u{f0b7}', '\u{f0a7}'];

/// Words that stand together on a line.
#[derive(Clone)]
pub struct Phrase {
    pub text: String,
    pub left: f32,
    pub right: f32,
    pub baseline: f32,
    pub size: f32,
    pub rtl: bool,
}

/// What was drawn on one baseline in one go.
pub struct Line {
    /// From left to right, and never empty.
    pub phrases: Vec<Phrase>,
    pub turn: u8,
    /// Its place in the order of drawing.
    pub order: usize,
}

impl Line {
    pub fn left(&self) -> f32 {
        self.phrases[0].left
    }

    pub fn right(&self) -> f32 {
        self.phrases[self.phrases.len() - 1].right
    }

    pub fn baseline(&self) -> f32 {
        self.phrases[0].baseline
    }

    pub fn size(&self) -> f32 {
        self.phrases[0].size
    }

    pub fn is_rtl(&self) -> bool {
        self.phrases.iter().map(|phrase| if phrase.rtl { 1 } else { -1 } * phrase.text.len() as i64).sum::<i64>() > 0
    }

    pub fn text(&self) -> String {
        let mut texts: Vec<&str> = self.phrases.iter().map(|phrase| phrase.text.as_str()).collect();
        if self.is_rtl() {
            texts.reverse();
        }
        let text = texts.join(" ");
        text.strip_prefix(BULLETS).map(|item| format!("- {}", item.trim_start())).unwrap_or(text)
    }
}

/// Whether a word is the bullet or the number of a list's item.
pub fn is_marker(word: &str) -> bool {
    let label = word.strip_suffix(['.', ')']).map(|label| label.trim_start_matches('('));
    let counts = |label: &str| label.parse::<u8>().is_ok() || label.parse().is_ok_and(|c: char| c.is_ascii_lowercase());
    label.is_some_and(counts) || word.parse().is_ok_and(|c| BULLETS.contains(&c) || c == '-' || c == '–')
}

/// Adds the next line of a paragraph, and mends a word that was split between the two.
pub fn continue_line(text: &mut String, next: &str) {
    let word = text.rsplit(char::is_whitespace).next().unwrap_or_default();
    let is_unspaced = |c| matches!(c, '\u{e00}'..='\u{eff}' | '\u{3000}'..='\u{9fff}' | '\u{ff00}'..='\u{ffef}');
    match word.strip_suffix(['-', '‐']).filter(|stem| !stem.is_empty()) {
        Some(stem) if next.starts_with(char::is_lowercase) && stem.chars().skip(1).all(char::is_lowercase) => {
            text.pop();
        }
        Some(_) => {}
        None if text.is_empty() || (text.ends_with(is_unspaced) && next.starts_with(is_unspaced)) => {}
        None => text.push(' '),
    }
    text.push_str(next);
}

fn is_rtl(c: char) -> bool {
    c >= '\u{590}' && matches!(bidi_class(c), BidiClass::R | BidiClass::AL)
}

pub fn of(ink: &Ink) -> Vec<Line> {
    let (mut lines, mut rest) = (Vec::new(), &ink.letters[..]);
    while let Some(mut largest) = rest.first() {
        let length = rest.iter().position(|letter| {
            let is_off = (letter.baseline - largest.baseline).abs() > SHIFT * letter.size.max(largest.size);
            let ends = is_off || letter.turn != largest.turn;
            largest = if letter.size > largest.size { letter } else { largest };
            ends
        });
        let letters = rest.split_off(..length.unwrap_or(rest.len()).max(1)).unwrap_or_default();
        let phrases = phrases(&from_left(letters), ink);
        if !phrases.is_empty() {
            lines.push(Line { phrases, turn: letters[0].turn, order: lines.len() });
        }
    }
    lines
}

/// A line's letters from left to right, without those that are drawn twice to look bold.
fn from_left(letters: &[Letter]) -> Vec<&Letter> {
    let is_mark = |letter: &Letter| letter.right - letter.left < 0.01 * letter.size;
    // Text from right to left is drawn in all sorts of orders, so each of its letters is placed by itself.
    let is_mixed = letters.iter().any(|letter| letter.text.contains(is_rtl));
    let moves_on = |a: &Letter, b: &Letter| {
        let follows = b.left - a.left > 0.1 * (a.right - a.left) && b.left - a.right < GUTTER * a.size;
        is_mark(a) || is_mark(b) || (follows && !is_mixed)
    };
    let mut strokes: Vec<&[Letter]> = letters.chunk_by(moves_on).collect();
    strokes.sort_by(|a, b| a[0].left.total_cmp(&b[0].left));
    let is_copy = |a: &Letter, b: &Letter| a.text == b.text && (a.left - b.left).abs() < 0.1 * a.size;
    strokes.dedup_by(|b, a| a.len() == b.len() && a.iter().zip(*b).all(|(a, b)| is_copy(a, b)));
    let mut letters: Vec<&Letter> = strokes.into_iter().flatten().collect();
    letters.dedup_by(|b, a| is_copy(a, b));
    letters
}

/// Splits a line where a gap is wide, or has a rule in it.
fn phrases(letters: &[&Letter], ink: &Ink) -> Vec<Phrase> {
    let (mut phrases, mut pieces, mut spaced) = (Vec::new(), Vec::new(), false);
    let (mut open, mut raised) = (None::<Phrase>, false);
    for letter in letters {
        if letter.text.trim().is_empty() {
            spaced |= !letter.text.is_empty();
            continue;
        }
        let Letter { left, right, baseline, size, .. } = **letter;
        let is_apart = |open: &mut Phrase| {
            let (gap, size) = (left - open.right, size.max(open.size));
            spaced |= gap > SPACE * size;
            let is_ruled = || {
                let later = &ink.down[ink.down.partition_point(|rule| rule.at < open.right)..];
                later.iter().take_while(|rule| rule.at <= left).any(|rule| (rule.from..rule.to).contains(&baseline))
            };
            spaced
                && ((letter.turn == 0 && is_ruled())
                    || (gap > GUTTER * size && !(pieces.len() < 5 && is_marker(&String::from_iter(pieces.clone())))))
        };
        phrases.extend(open.take_if(is_apart).map(|phrase| finish(phrase, &mut pieces)));
        if std::mem::take(&mut spaced) && open.is_some() {
            pieces.push(" ");
        } else if open
            .as_ref()
            .is_some_and(|open| size < 0.85 * open.size && baseline < open.baseline - 0.2 * open.size)
            && letter.text.starts_with(|c: char| c.is_ascii_digit())
            && !std::mem::replace(&mut raised, true)
        {
            // An exponent or a note's number must not become one more digit.
            pieces.push("^");
        }
        pieces.push(letter.text.as_str());
        let phrase = open.get_or_insert(Phrase { text: String::new(), left, right, baseline, size, rtl: false });
        phrase.right = phrase.right.max(right);
        raised &= size < 0.85 * phrase.size;
        if size > phrase.size && letter.text.contains(char::is_alphanumeric) {
            (phrase.size, phrase.baseline) = (size, baseline);
        }
    }
    phrases.extend(open.map(|phrase| finish(phrase, &mut pieces)));
    phrases
}

/// Takes the pieces, which are from left to right, as a phrase's text in the order that it is read.
fn finish(phrase: Phrase, pieces: &mut Vec<&str>) -> Phrase {
    let pieces = std::mem::take(pieces);
    let shown = pieces.concat();
    let backwards = shown.matches(is_rtl).count();
    if backwards == 0 {
        return Phrase { text: shown, ..phrase };
    }
    // Reordering is nearly its own inverse. A glyph moves whole, so that ligatures keep their spelling.
    let rtl = backwards * 2 >= shown.matches(|c| bidi_class(c) == BidiClass::L).count();
    let levels = ParagraphBidiInfo::new(&shown, Some(if rtl { Level::rtl() } else { Level::ltr() })).levels;
    let starts = pieces.iter().scan(0, |at, piece| Some(std::mem::replace(at, *at + piece.len())));
    let order = BidiInfo::reorder_visual(&starts.map(|at| levels[at]).collect::<Vec<_>>());
    Phrase { text: order.into_iter().map(|at| pieces[at]).collect(), rtl, ..phrase }
}
