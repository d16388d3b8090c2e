//! From text to a tree. A parse always gives a tree, with a marker wherever it could not read on.

pub mod ast;
mod declarations;
mod expressions;
mod lexer;
mod literals;
mod parser;
mod statements;

use std::ops::Range;

pub use lexer::{Kind, Token};
pub use parser::parse;
use promptscript_core::{Place, Source};
pub use statements::{CLAUSES, KEYWORDS, STARTERS};

/// A range of bytes in a source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    /// Whether a byte is in it or at its end.
    pub fn touches(self, offset: usize) -> bool {
        (self.start as usize..=self.end as usize).contains(&offset)
    }

    /// From the start of this span to the end of another.
    pub fn to(self, last: Span) -> Span {
        Span { start: self.start, end: last.end.max(self.start) }
    }

    pub fn text(self, source: &Source) -> &str {
        &source.text()[self.range()]
    }

    /// Its text on one short line, for quoting in a message.
    pub fn quote(self, source: &Source) -> String {
        promptscript_core::excerpt(self.text(source), 48)
    }

    pub fn place(self, source: &Source) -> Place {
        source.place(self.range())
    }

    pub fn line(self, source: &Source) -> u32 {
        source.line_of(self.start as usize)
    }
}

impl From<Range<usize>> for Span {
    fn from(range: Range<usize>) -> Self {
        Self { start: range.start as u32, end: range.end as u32 }
    }
}
