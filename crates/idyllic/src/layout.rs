//! Writing an edit into a text, while what it did not touch stays as it was typed.

use std::collections::HashMap;

use promptscript_core::{Resolver, Source};

use crate::syntax::marks::is_blank;
use crate::tree::{Id, Node};
use crate::{Document, import};

impl Document {
    /// The text of `edited`, given how this document was typed. Where the two layouts cannot be joined without
    /// changing what the text says, it is all in the standard one.
    pub fn text_after(&self, edited: &Self, typed: &Source, resolver: &dyn Resolver) -> String {
        let says_the_same = |text: &String| {
            Self::read(&Source::new(typed.name(), text), resolver)
                .is_ok_and(|read| import::first_difference(&read.root.children, &edited.root.children).is_none())
        };
        let joined = self.import(typed, resolver).ok().map(|typed| join(&typed, edited));
        joined.filter(says_the_same).unwrap_or_else(|| edited.text())
    }
}

fn join(typed: &Document, edited: &Document) -> String {
    let standard = |it: &Document| Document::printed(it.source().name(), it.root.clone(), it.next_id);
    let (before, after) = (standard(typed), standard(edited));
    let (written, before, after) = (pieces(typed), pieces(&before), pieces(&after));
    let places: HashMap<&Id, usize> = written.iter().enumerate().map(|(place, (id, _))| (*id, place)).collect();
    let unchanged = |(id, piece): &(&Id, &str)| {
        places.get(id).copied().filter(|&place| before[place].1.trim_end() == piece.trim_end())
    };
    let newline = if typed.source().text().contains("\r\n") { "\r\n" } else { "\n" };
    let mut text = String::new();
    for (index, entry @ (_, piece)) in after.iter().enumerate() {
        let next = after.get(index + 1).map_or(Some(written.len()), unchanged);
        match unchanged(entry) {
            Some(place) if next == Some(place + 1) => text += written[place].1,
            Some(place) if !written[place].1.is_empty() => {
                text += written[place].1.trim_end();
                text += &piece[piece.trim_end().len()..].replace('\n', newline);
            }
            _ => text += &piece.replace('\n', newline),
        }
    }
    text
}

/// Each node's text, from its indentation to the next node's. A comment inside a statement is in that one's piece.
fn pieces(document: &Document) -> Vec<(&Id, &str)> {
    let (mut rest, nodes) = (document.source().text(), Vec::<&Node>::from_iter(document.nodes()));
    let mut pieces = Vec::new();
    for node in nodes.into_iter().rev() {
        let start = rest.get(..node.span.start).map_or(rest.len(), |before| before.trim_end_matches(is_blank).len());
        pieces.push((&node.id, &rest[start..]));
        rest = &rest[..start];
    }
    pieces.reverse();
    pieces
}
