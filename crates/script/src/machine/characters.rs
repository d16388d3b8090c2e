//! Positions in long texts, so that a loop over the characters of one takes linear time.

use ecow::EcoString;

/// The bytes below which going over a text again is as quick as looking it up.
const SHORT: usize = 256;

/// How many texts are remembered.
const TEXTS: usize = 4;

/// How many characters lie between two marks.
const STRIDE: usize = 32;

/// The long texts whose characters were asked about last, the latest first.
#[derive(Default)]
pub struct Characters(Vec<Seen>);

struct Seen {
    /// The text's address and length.
    place: (usize, usize),
    /// Made at the second look only, since to hold a text that is still growing would make each addition copy it.
    index: Option<Index>,
}

struct Index {
    /// Held so that no other text can come to lie in its place.
    text: EcoString,
    count: usize,
    /// Where every [`STRIDE`]th character starts, as far as anyone has asked.
    marks: Vec<usize>,
}

impl Characters {
    /// How many characters a text has.
    pub fn count(&mut self, text: &EcoString) -> usize {
        self.index(text).map_or_else(|| text.chars().count(), |index| index.count)
    }

    /// Where the character at this position starts, or else the end of the text.
    pub fn offset(&mut self, text: &EcoString, position: usize) -> usize {
        let Some(Index { text, count, marks }) = self.index(text) else { return offset(text, position) };
        if position >= *count {
            return text.len();
        }
        while marks.len() <= position / STRIDE {
            marks.push(marks.last().map_or(0, |last| last + offset(&text[*last..], STRIDE)));
        }
        let mark = marks[position / STRIDE];
        mark + offset(&text[mark..], position % STRIDE)
    }

    fn index(&mut self, text: &EcoString) -> Option<&mut Index> {
        if text.len() < SHORT {
            return None;
        }
        let place = (text.as_ptr().addr(), text.len());
        let Some(at) = self.0.iter().position(|seen| seen.place == place) else {
            self.0.truncate(TEXTS - 1);
            self.0.insert(0, Seen { place, index: None });
            return None;
        };
        self.0[..=at].rotate_right(1);
        let index = || Index { text: text.clone(), count: text.chars().count(), marks: Vec::new() };
        Some(self.0[0].index.get_or_insert_with(index))
    }
}

/// Where the character at this position starts, found by going over the text.
pub fn offset(text: &str, position: usize) -> usize {
    match text.as_bytes().get(..position) {
        Some(start) if start.is_ascii() => position,
        _ => text.char_indices().nth(position).map_or(text.len(), |(at, _)| at),
    }
}
