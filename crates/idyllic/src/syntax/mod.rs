//! The text view. Printing a tree and parsing the result gives the same tree.

mod arguments;
mod blocks;
pub mod marks;
mod mention;
mod paragraph;
mod print;

use std::ops::Range;

pub use blocks::SHAPES;
pub use print::{headline, print};
use promptscript_core::Source;

use crate::names::Names;
use crate::problems::Problems;
use crate::tree::{Directive, Node};

/// How deeply blocks may nest. A deeper tree could not be read back from its JSON.
pub const MAX_DEPTH: usize = 32;

/// How many paragraphs and blocks a text may have. Each takes about a kilobyte once it is checked.
const MAX_NODES: usize = 100_000;

/// Reads a text. It always gives nodes, which have no ids yet.
pub fn parse(source: &Source, names: &mut Names) -> (Vec<Node>, Problems) {
    let text = source.text();
    let mut parser = Parser {
        text,
        at: text.len() - text.trim_start_matches('\u{feff}').len(),
        depth: 0,
        count: 0,
        gave_up: false,
        names,
        problems: Problems::new(source.clone()),
        directives: Vec::new(),
        comments: Vec::new(),
        unresolved: Vec::new(),
    };
    let mut nodes = Vec::from_iter(parser.front_matter());
    nodes.append(&mut parser.nodes(None));
    let Parser { names, mut problems, unresolved, .. } = parser;
    // A name that is given further down is the checker's to explain.
    for (name, span) in unresolved {
        if !names.is_declared(&name) && !problems.is_full() {
            problems.fault(&span, names.unknown(&name));
        }
    }
    (nodes, problems)
}

struct Parser<'a, 'r> {
    /// The source, cut short while a header is read.
    text: &'a str,
    at: usize,
    depth: usize,
    /// How many nodes have been begun.
    count: usize,
    /// Whether the rest was skipped, which leaves blocks open through no fault of theirs.
    gave_up: bool,
    names: &'a mut Names<'r>,
    problems: Problems,
    /// Those of the statement that is being read.
    directives: Vec<Directive>,
    /// Those found inside the statement that is being read, which go above it.
    comments: Vec<Node>,
    unresolved: Vec<(String, Range<usize>)>,
}

impl<'a> Parser<'a, '_> {
    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    /// From a byte to the end of its line, without the newline.
    fn line_at(&self, at: usize) -> &'a str {
        self.text[at..].split('\n').next().unwrap_or_default()
    }

    fn eat(&mut self, prefix: &str) -> bool {
        let found = self.rest().starts_with(prefix);
        if found {
            self.at += prefix.len();
        }
        found
    }

    fn skip(&mut self, skipped: impl Fn(char) -> bool) {
        self.at = self.text.len() - self.rest().trim_start_matches(skipped).len();
    }

    /// The indentation of the current line.
    fn indent(&self) -> usize {
        marks::indent(&self.text[self.text[..self.at].rfind('\n').map_or(0, |newline| newline + 1)..])
    }

    /// The span of the next character, or an empty one at the end.
    fn here(&self) -> Range<usize> {
        self.at..self.at + self.rest().chars().next().map_or(0, char::len_utf8)
    }

    /// Gives a node the directives that were read with it, and declares its names.
    fn finish(&mut self, mut node: Node) -> Node {
        node.directives = std::mem::take(&mut self.directives);
        node.declares().for_each(|name| self.names.declare(name));
        node
    }
}
