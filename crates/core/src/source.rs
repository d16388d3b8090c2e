//! Program texts, and places in them.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use ecow::EcoString;

/// A named text. Cloning is cheap.
#[derive(Clone)]
pub struct Source(Arc<Inner>);

struct Inner {
    name: EcoString,
    text: String,
    line_starts: OnceLock<Vec<usize>>,
}

impl Source {
    /// A source whose `name` is its path from the project folder, where it has one.
    pub fn new(name: impl Into<EcoString>, text: impl Into<String>) -> Self {
        Self(Arc::new(Inner { name: name.into(), text: text.into(), line_starts: OnceLock::new() }))
    }

    pub fn name(&self) -> &str {
        &self.0.name
    }

    pub fn text(&self) -> &str {
        &self.0.text
    }

    /// The place of a range of bytes.
    pub fn place(&self, span: Range<usize>) -> Place {
        Place { source: self.clone(), span }
    }

    /// The line that holds a byte, counted from 1.
    pub fn line_of(&self, offset: usize) -> u32 {
        self.line_starts().partition_point(|&start| start <= offset) as u32
    }

    /// The bytes of a line counted from 1, with its line ending.
    pub fn line_span(&self, line: u32) -> Range<usize> {
        let start = |index: usize| self.line_starts().get(index).copied().unwrap_or(self.text().len());
        start(line.saturating_sub(1) as usize)..start(line as usize)
    }

    fn line_starts(&self) -> &[usize] {
        self.0.line_starts.get_or_init(|| {
            let after_newlines = self.text().match_indices('\n').map(|(at, _)| at + 1);
            std::iter::once(0).chain(after_newlines).collect()
        })
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// A range of bytes in a source.
#[derive(Clone, Debug)]
pub struct Place {
    pub source: Source,
    pub span: Range<usize>,
}

impl Place {
    /// The line where the place starts, counted from 1.
    pub fn line(&self) -> u32 {
        self.source.line_of(self.span.start)
    }

    /// The column where the place starts, in characters counted from 1.
    pub fn column(&self) -> u32 {
        let text = self.source.text();
        let before = self.source.line_span(self.line()).start..text.floor_char_boundary(self.span.start);
        text[before].chars().count() as u32 + 1
    }
}

/// Bytes that are not Unicode text.
#[derive(Debug, thiserror::Error)]
#[error("it is not UTF-8 text, nor UTF-16 with a byte order mark")]
pub struct NotUnicode;

/// Turns a file's bytes into text: UTF-8, or whatever its byte order mark says.
pub fn decode(bytes: &[u8]) -> Result<String, NotUnicode> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if malformed { Err(NotUnicode) } else { Ok(text.into_owned()) }
}

/// The first `most` characters of a text on one line, with an ellipsis if there were more.
pub fn excerpt(text: &str, most: usize) -> String {
    let mut chars = text.trim().chars().map(|c| if c.is_control() { ' ' } else { c });
    let mut short: String = chars.by_ref().take(most).collect();
    if chars.next().is_some() {
        short.push('…');
    }
    short
}
