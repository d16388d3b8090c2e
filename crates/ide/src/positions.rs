//! Byte offsets as editors count them: in UTF-16 code units, from the start of a line or of the text.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// A line, and a count of UTF-16 code units into it. Both start at 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    pub line: u32,
    pub character: u32,
}

/// Converts the offsets of one text. A place past an end is that end, and one inside a character is its start.
pub struct Positions<'a> {
    text: &'a str,
    /// Where each line starts, in bytes and in code units. Lines end in `\n`, `\r\n` or `\r`.
    lines: Vec<(usize, usize)>,
}

fn units(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.chars().map(char::len_utf16).sum() }
}

/// How many bytes the first so many code units of a text take.
fn bytes(text: &str, mut units: usize) -> usize {
    let fits = |c: &char| units.checked_sub(c.len_utf16()).map(|left| units = left).is_some();
    text.chars().take_while(fits).map(char::len_utf8).sum()
}

impl<'a> Positions<'a> {
    /// Finds the lines of a text.
    pub fn new(text: &'a str) -> Self {
        let mut lines = vec![(0, 0)];
        for (at, byte) in text.bytes().enumerate() {
            if byte == b'\n' || (byte == b'\r' && text.as_bytes().get(at + 1) != Some(&b'\n')) {
                let (start, before) = lines[lines.len() - 1];
                lines.push((at + 1, before + units(&text[start..=at])));
            }
        }
        Self { text, lines }
    }

    /// The position of a byte.
    pub fn position(&self, byte: usize) -> Position {
        let byte = self.text.floor_char_boundary(byte);
        let line = self.lines.partition_point(|(start, _)| *start <= byte) - 1;
        Position { line: line as u32, character: units(&self.text[self.lines[line].0..byte]) as u32 }
    }

    /// The positions of a span's ends.
    pub fn range(&self, span: &Range<usize>) -> Range<Position> {
        self.position(span.start)..self.position(span.end)
    }

    /// The byte at a position.
    pub fn offset(&self, Position { line, character }: Position) -> usize {
        let Some(&(start, _)) = self.lines.get(line as usize) else { return self.text.len() };
        let end = self.lines.get(line as usize + 1).map_or(self.text.len(), |(next, _)| *next);
        start + bytes(self.text[start..end].trim_end_matches(['\r', '\n']), character as usize)
    }

    /// How many code units come before a byte.
    pub fn utf16(&self, byte: usize) -> usize {
        let Position { line, character } = self.position(byte);
        self.lines[line as usize].1 + character as usize
    }

    /// The byte that so many code units come before.
    pub fn byte(&self, utf16: usize) -> usize {
        let (start, before) = self.lines[self.lines.partition_point(|(_, before)| *before <= utf16) - 1];
        start + bytes(&self.text[start..], utf16 - before)
    }
}
