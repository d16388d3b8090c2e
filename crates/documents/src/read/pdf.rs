//! The text of a PDF, and the pages that have none.

use std::collections::HashSet;

use hayro_syntax::Pdf;
use hayro_syntax::page::Page;
use markkit::{Format, WarningCode};

use super::{Content, Result, Unreadable, parse, render};

/// A page with more operations than this shows something, such as letters turned into outlines.
const BLANK_OPERATIONS: usize = 200;

pub fn read(bytes: &[u8]) -> Result<Content> {
    let mut parsed = parse(bytes, Format::Pdf)?;
    parsed.warnings.retain(|warning| warning.code != WarningCode::PdfNoText);
    let read: HashSet<u32> = parsed.document.nodes.iter().filter_map(|node| node.source()?.page).collect();
    let mut content = render(parsed);
    if Some(read.len()) == content.pages {
        return Ok(content);
    }
    let pdf = Pdf::new(bytes.to_vec()).map_err(|_| Unreadable::damaged("it has no pages"))?;
    let unread = pdf.pages().iter().zip(1..).filter(|(page, number)| !read.contains(number) && !is_blank(page));
    content.unread_pages = unread.map(|(_, number)| number as usize).collect();
    if !content.unread_pages.is_empty() {
        let pages = name_pages(&content.unread_pages);
        content.warnings.push(format!("{pages} could not be read: a scan or a picture needs OCR"));
    }
    Ok(content)
}

fn is_blank(page: &Page) -> bool {
    let mut operations = page.operations();
    for _ in 0..BLANK_OPERATIONS {
        match operations.next() {
            None => return true,
            Some(operation) if matches!(&operation.operator[..], b"Do" | b"BI") => return false,
            Some(_) => {}
        }
    }
    false
}

/// "page 2", or "pages 1-3, 7".
fn name_pages(pages: &[usize]) -> String {
    let name = |run: &[usize]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    let runs: Vec<String> = pages.chunk_by(|a, b| a + 1 == *b).map(name).collect();
    format!("page{} {}", if pages.len() == 1 { "" } else { "s" }, runs.join(", "))
}
