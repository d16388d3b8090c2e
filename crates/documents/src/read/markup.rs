//! The formats that markkit reads: HTML, mail and slides.

use std::sync::LazyLock;

use encoding_rs::Encoding;
use markkit::ir::Node;
use markkit::rules::ElementAction;
use markkit::{DocumentHint, Format, Markkit};
use regex::Regex;

use super::markdown::{self, NUMBERED};
use super::{Content, MAX_FILE, MAX_TIME, Result, Unreadable};

/// The elements that markkit would drop, or run together with their neighbours.
const BOXES: &str =
    "div, section, article, main, header, footer, nav, aside, address, form, fieldset, legend, details, summary";
/// Those elements are read as quotations under this title, which keeps them apart. No HTML can spell it.
const BOX: &str = "\0";

/// The legacy encoding that a page states. It does not count for a page that has since been saved as UTF-8.
pub fn charset(page: &[u8]) -> Option<&'static str> {
    static META: LazyLock<regex::bytes::Regex> = LazyLock::new(|| {
        regex::bytes::Regex::new(r#"(?i-u)<meta\s[^>]*charset\s*=\s*["']?([\w-]+)"#).expect("a valid pattern")
    });
    str::from_utf8(page).err()?;
    Some(Encoding::for_label_no_replacement(&META.captures(page)?[1])?.output_encoding().name())
}

/// A page, with the things that markkit has no rule for put in other words first.
pub fn html(page: &str) -> Result<Content> {
    static PATTERNS: LazyLock<[Regex; 4]> = LazyLock::new(|| {
        let item = r#"(?i)<li\s(?:[^<>]*\s)?value\s*=\s*["']?([0-9]{1,18})[^<>]*>"#;
        [r"(?i-u)<(/?)caption\b", r"(?i)(<sup(?:\s[^<>]*)?>)([-+−0-9])", item, &format!("{NUMBERED}[0-9]+{NUMBERED}")]
            .map(|pattern| Regex::new(pattern).expect("a valid pattern"))
    });
    let [caption, exponent, item, number] = &*PATTERNS;
    // A caption would be dropped, but HTML's parser moves a `div` in a table to just above it.
    let page = caption.replace_all(page, "<${1}div");
    let page = exponent.replace_all(&page, "${1}^${2}");
    let page = item.replace_all(&page, format!("${{0}}{NUMBERED}${{1}}{NUMBERED}"));
    let content = read(page.as_bytes(), Format::Html)?;
    // An item outside any list still has its mark.
    Ok(Content { text: number.replace_all(&content.text, "").into(), ..content })
}

pub fn read(bytes: &[u8], format: Format) -> Result<Content> {
    let mut reader = Markkit::builder()
        .max_input_size(MAX_FILE)
        .max_archive_entry_size(MAX_FILE as u64)
        .max_archive_total_size(MAX_FILE as u64)
        .timeout(MAX_TIME)
        .html_rule(BOXES, ElementAction::BlockQuote { title: Some(BOX.into()) })
        .html_rule("label, button", ElementAction::Unwrap);
    reader.exclude_selectors.retain(|selector| matches!(selector.as_str(), "script" | "style"));
    let name = format!("file.{}", format.as_str());
    let mut parsed =
        reader.build().parse_document_sync(bytes, DocumentHint::file_name(&name)).map_err(|error| match error {
            markkit::Error::ResourceLimit(limit) => {
                Unreadable::TooLarge(format!("it is past a limit ({})", limit.detail))
            }
            other => Unreadable::damaged(other),
        })?;
    parsed.document.visit_mut(&mut unbox);
    let warnings = parsed.warnings.into_iter().map(|warning| warning.detail).collect();
    Ok(Content {
        text: markdown::blocks(&parsed.document.nodes),
        pages: parsed.stats.pages,
        warnings,
        ..Content::default()
    })
}

fn unbox(node: &mut Node) {
    if let Node::BlockQuote { children, .. } = node
        && matches!(children.first(), Some(Node::Paragraph { children: title, .. }) if title[..] == [Node::Bold { children: vec![Node::Text(BOX.into())] }])
    {
        *node = Node::paragraph(children.split_off(1));
    }
}
