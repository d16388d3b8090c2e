//! Writing to standard output and standard error. A closed pipe is no error, and text from a user,
//! a file or a model cannot steer the terminal.

use std::fmt::Display;
use std::io::Write;
use std::path::Path;

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use promptscript::core::without_escapes;
use promptscript::{Diagnostic, RunStatus};

use super::outlet::Stream;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const WARY: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();

/// Text in a style, made harmless.
pub fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{}{style:#}", without_escapes(&text.to_string()))
}

/// Text with no style, made harmless.
pub fn plain(text: impl Display) -> String {
    without_escapes(&text.to_string())
}

pub fn status(status: RunStatus) -> String {
    let style = match status {
        RunStatus::Completed => GOOD,
        RunStatus::Running | RunStatus::Waiting | RunStatus::Interrupted => WARY,
        _ => BAD,
    };
    paint(style, status.name())
}

/// A line of a listing, whose styles are dropped where they would not show.
pub fn out(line: impl Display) {
    Stream::Out.write(styled(line, AutoStream::choice(&std::io::stdout())));
}

/// As [`out`], on standard error.
pub fn err(line: impl Display) {
    Stream::Err.write(styled(line, AutoStream::choice(&std::io::stderr())));
}

fn styled(line: impl Display, choice: ColorChoice) -> Vec<u8> {
    let mut bytes = AutoStream::new(Vec::new(), choice);
    let _ = writeln!(bytes, "{line}");
    bytes.into_inner()
}

/// A user's own text, which a pipe gets byte for byte.
pub fn data(text: &str) {
    let mut text = if Stream::Out.is_terminal() { without_escapes(text) } else { text.into() };
    if !text.ends_with('\n') {
        text.push('\n');
    }
    Stream::Out.write(text.into_bytes());
}

pub fn json(value: &impl serde::Serialize) {
    let mut line = serde_json::to_vec(value).expect("every key is a string");
    line.push(b'\n');
    Stream::Out.write(line);
}

pub fn diagnostic(diagnostic: &Diagnostic) {
    err(diagnostic.render(true));
}

/// "1 call", "2 calls".
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    let number = number.try_into().unwrap_or_default();
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A path of the project as it can be typed in the current folder.
pub fn path(root: &Path, path: &str) -> String {
    let full = root.join(path);
    let here = std::env::current_dir().and_then(dunce::canonicalize).unwrap_or_default();
    full.strip_prefix(here).unwrap_or(&full).display().to_string()
}

/// Rows in columns, as lines. Cells may be styled.
pub fn table(rows: &[Vec<String>]) -> Vec<String> {
    let width = |cell: &str| anstream::adapter::strip_str(cell).map(|part| part.chars().count()).sum::<usize>();
    let columns = rows.iter().map(Vec::len).max().unwrap_or(0);
    let widest = |column: usize| {
        rows.iter().filter(|row| column + 1 < row.len()).map(|row| width(&row[column])).max().unwrap_or(0)
    };
    let widths: Vec<usize> = (0..columns).map(widest).collect();
    let line = |row: &Vec<String>| {
        let cells = row
            .iter()
            .zip(&widths)
            .map(|(cell, widest)| format!("{cell}{}", " ".repeat(widest.saturating_sub(width(cell)))));
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}
