//! The place where a name is being typed.

use std::ops::Range;

use promptscript_core::Source;

use crate::Completion;

/// What can be written, and the span that it replaces.
pub type Menu = (Range<usize>, Vec<Completion>);

/// A place in a text, and the word around it.
pub struct Cursor {
    pub offset: usize,
    /// It is empty if nothing of the word has been typed.
    pub word: Range<usize>,
    /// The text, with a letter in place of an empty word, so that a parser reads a name here.
    pub filled: Source,
}

/// Whether a character can be part of a name.
pub fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

impl Cursor {
    pub fn new(source: &Source, offset: usize) -> Self {
        let offset = source.text().floor_char_boundary(offset);
        let (before, after) = source.text().split_at(offset);
        let word =
            before.trim_end_matches(is_in_word).len()..source.text().len() - after.trim_start_matches(is_in_word).len();
        let filled =
            if word.is_empty() { Source::new(source.name(), [before, "x", after].concat()) } else { source.clone() };
        Self { offset, word, filled }
    }

    /// The text before the word.
    pub fn before(&self) -> &str {
        &self.filled.text()[..self.word.start]
    }

    /// The text after the word.
    pub fn after(&self) -> &str {
        &self.filled.text()[self.word.end + usize::from(self.word.is_empty())..]
    }

    /// `rest`, unless it is there already.
    pub fn lacking<'r>(&self, rest: &'r str) -> &'r str {
        if self.after().trim_start_matches(' ').starts_with(rest.trim()) { "" } else { rest }
    }
}
