//! Quick fixes. The checkers word a correction once, as a hint, and this turns those that name one into edits.

use std::ops::Range;

use promptscript_core::{Diagnostic, Json};

use crate::Fix;
use crate::cursor::is_in_word;

/// The fixes for a diagnostic whose place is this span of this text.
pub fn of(found: &Diagnostic, text: &str, span: &Range<usize>) -> Vec<Fix> {
    let (written, hint) = (&text[span.clone()], found.hint.as_deref().unwrap_or_default());
    let change = |title: String, part: Range<usize>, text: &str| Fix {
        title,
        span: span.start + part.start..span.start + part.end,
        text: text.into(),
    };
    let rewrite = |text: &str| change(format!("Write `{text}`"), 0..written.len(), text);
    let respelt = respelling(&found.message, hint, written);
    let respelt = respelt.map(|(shown, part, name)| change(format!("Change to `{shown}`"), part, name));
    let other = match found.code.as_str() {
        "unknown-mention" | "unknown-directive" if written.starts_with(['@', '#']) => {
            Some(change("Keep it as plain text".into(), 0..0, "\\"))
        }
        "unbalanced-brace" if written.starts_with(['{', '}']) => {
            Some(change("Keep it as plain text".into(), 0..0, "\\"))
        }
        "attached-mark" => Some(change("Put a space before it".into(), 0..0, " ")),
        "unclosed-block" => {
            let closing = if text.ends_with('\n') { "}\n" } else { "\n}\n" };
            Some(Fix { title: "Close the block at the end".into(), span: text.len()..text.len(), text: closing.into() })
        }
        "wrong-quotes" => between_quotes(written).map(|inside| Fix {
            title: "Use straight double quotes".into(),
            ..rewrite(&Json::from(inside).to_string())
        }),
        "missing-unit" => Some(rewrite(&format!("{written}s"))),
        "hidden-field" if written.chars().all(is_in_word) => Some(rewrite(&format!("output.{written}"))),
        "syntax" if written == "#" => Some(rewrite("//")),
        "syntax" | "invalid-operator" | "unknown-type" | "unknown-function" => {
            replacement(&found.message, hint, written).map(rewrite)
        }
        _ => None,
    };
    respelt.into_iter().chain(other).collect()
}

/// The pieces of a text that stand between backticks.
fn quoted(text: &str) -> impl Iterator<Item = &str> {
    text.split('`').skip(1).step_by(2)
}

/// The last name in something such as `$total`, `translate.mod` or `@desk.search`.
fn bare(name: &str) -> &str {
    name.trim_start_matches(['$', '@', '#']).trim_end_matches(".mod").rsplit('.').next().unwrap_or_default()
}

/// For "did you mean", what it suggests, the part of the span that is misspelt, and the name to put there.
fn respelling<'h>(message: &str, hint: &'h str, written: &str) -> Option<(&'h str, Range<usize>, &'h str)> {
    let meant = quoted(hint.strip_prefix("did you mean ")?).next()?;
    let is_whole = |(at, name): &(usize, &str)| {
        !written[..*at].ends_with(is_in_word) && !written[at + name.len()..].starts_with(is_in_word)
    };
    let wrong = quoted(message).last().map(bare).or_else(|| between_quotes(written)).filter(|it| !it.is_empty())?;
    // The label of `@[label](name)` may well repeat the name.
    let from = if written.starts_with("@[") { written.find("](")? } else { 0 };
    let (at, _) = written.match_indices(wrong).filter(|(at, _)| *at >= from).find(is_whole)?;
    Some((meant, at..at + wrong.len(), if written.starts_with('"') { meant } else { bare(meant) }))
}

/// What a hint says to write, if that is one word or operator to put where the message's own stands.
fn replacement<'h>(message: &str, hint: &'h str, written: &str) -> Option<&'h str> {
    let proposed = hint.strip_prefix("write ")?.trim_start_matches("it in lower case: ");
    let proposed = proposed.strip_prefix('`').and_then(|it| it.strip_suffix('`')).unwrap_or(proposed);
    let proposed = proposed.strip_suffix("(…)").unwrap_or(proposed);
    let is_one = proposed == "else if" || !proposed.contains([' ', '(', '`']);
    // Other hints show an example, or are about the next line.
    let is_about_it = quoted(message).any(|it| it == written) || bare(proposed) == bare(written.trim_matches('"'));
    (is_one && is_about_it && (!proposed.starts_with('$') || bare(proposed) == written)).then_some(proposed)
}

/// A text without its first and last characters, if those are quotes.
fn between_quotes(written: &str) -> Option<&str> {
    const QUOTES: [char; 7] = ['"', '\'', '‘', '’', '“', '”', '„'];
    written.strip_prefix(QUOTES)?.strip_suffix(QUOTES)
}
