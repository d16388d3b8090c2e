//! The text of a PDF in reading order, and the pages that have none.
//!
//! A page is interpreted into [`ink`], its letters are gathered into [`lines`], and those into [`tables`]
//! and the paragraphs of its [`flow`]. The order in which a page is drawn is trusted, as nearly every
//! program draws in reading order, and geometry only repairs it.

mod flow;
mod ink;
mod lines;
mod tables;

use std::collections::BTreeMap;

use hayro_interpret::InterpreterCache;
use hayro_interpret::hayro_syntax::{LoadPdfError, Pdf};

use self::flow::Passage;
use self::ink::Ink;
use super::{Content, MAX_TEXT, Result, Unreadable};

/// How many times larger than the body's the letters of each level of heading are, at least.
const HEADINGS: [f32; 3] = [1.6, 1.3, 1.15];
/// The longest heading, in characters.
const MAX_HEADING: usize = 160;

pub fn read(bytes: &[u8]) -> Result<Content> {
    let pdf = Pdf::new(bytes.to_vec()).map_err(|error| match error {
        LoadPdfError::Decryption(_) => Unreadable::locked(),
        LoadPdfError::Invalid => Unreadable::damaged("its pages cannot be found"),
    })?;
    let cache = InterpreterCache::new();
    let (mut passages, mut unread, mut garbled, mut letters) = (Vec::new(), Vec::new(), Vec::new(), 0);
    let mut has_text = false;
    for (page, number) in pdf.pages().iter().zip(1..) {
        let ink = Ink::of(page, &cache)?;
        letters += ink.letters.len();
        if letters > MAX_TEXT {
            return Err(Unreadable::too_large("its text is", MAX_TEXT));
        }
        if ink.is_unread() {
            unread.push(number);
        } else {
            garbled.extend((ink.unknown > 0).then_some(number));
            has_text |= !ink.letters.is_empty();
        }
        if !ink.is_garbled() {
            passages.extend(flow::passages(&ink));
        }
    }
    let warnings = [
        name_pages(&unread).map(|pages| format!("{pages} could not be read: a scan or a picture needs OCR")),
        name_pages(&garbled).map(|pages| format!("signs on {pages} are not in Unicode, and read as \u{fffd}")),
    ];
    Ok(Content {
        text: if has_text { markdown(&passages) } else { String::new() },
        pages: Some(pdf.pages().len()),
        unread_pages: unread,
        warnings: warnings.into_iter().flatten().collect(),
        ..Content::default()
    })
}

/// The passages one after another. Short ones in large letters are headings.
fn markdown(passages: &[Passage]) -> String {
    let mut amounts = BTreeMap::new();
    for passage in passages {
        *amounts.entry((passage.size * 2.0).round() as u32).or_insert(0) += passage.text.len();
    }
    let body = amounts.into_iter().max_by_key(|&(_, amount)| amount).map_or(0.0, |(size, _)| size as f32 / 2.0);
    let mut out = String::new();
    for Passage { text, size, is_table } in passages {
        let could_be_heading = !is_table && text.chars().count() <= MAX_HEADING && text.contains(char::is_alphabetic);
        match HEADINGS.iter().position(|ratio| could_be_heading && *size >= ratio * body) {
            Some(level) => out.extend(["#".repeat(level + 1).as_str(), " ", &text.replace('\n', " "), "\n\n"]),
            None => out.extend([text, "\n\n"]),
        }
    }
    out
}

/// "page 2", or "pages 1-3, 7".
fn name_pages(pages: &[usize]) -> Option<String> {
    let name = |run: &[usize]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    let runs: Vec<String> = pages.chunk_by(|a, b| a + 1 == *b).map(name).collect();
    (!pages.is_empty()).then(|| format!("page{} {}", if pages.len() == 1 { "" } else { "s" }, runs.join(", ")))
}
