//! CSV in and out.
//!
//! The splitting is done here because the `csv` crate takes the rest of a file as one cell after a quote
//! that is never closed, and does not see a quote that follows a space.

use std::borrow::Cow;

use ecow::{EcoString, eco_format};

use super::numbers::is_number;
use super::{Row, SAMPLE, Table, check_size, invalid};
use crate::{Fault, Value};

/// The separators that are recognised. Of two that fit equally well, the later one is taken.
const SEPARATORS: [char; 4] = ['|', ',', ';', '\t'];
/// How much of a text is looked at to find its separator.
const SAMPLE_BYTES: usize = 256 << 10;

/// Reads CSV as a list of objects whose cells are text. Without a separator, the file's own is found.
pub fn parse_csv(text: &str, separator: Option<char>) -> Result<Value, Fault> {
    Ok(Table::find(Csv::split(text, separator)?.rows, None)?.table.into_objects())
}

/// Writes a list of objects, or of lists, as CSV in which no text is a formula.
pub fn to_csv(rows: &Value) -> Result<String, Fault> {
    let table = Table::of(rows)?;
    Ok(table.header().iter().chain(&table.rows).map(|row| csv_line(row, ',') + "\n").collect())
}

/// One row as CSV, without a line ending.
pub fn csv_line(cells: &[Value], separator: char) -> String {
    let mut line = String::new();
    for (index, cell) in cells.iter().enumerate() {
        if index > 0 {
            line.push(separator);
        }
        let text = inert(cell);
        // Any separator is quoted, since a spreadsheet may split at another one than ours.
        let special = |c: char| matches!(c, '"' | '\r' | '\n' | ';' | '\t') || c == separator;
        if text.contains(special) || text.trim() != text.as_str() || (text.is_empty() && cells.len() == 1) {
            line.extend(["\"", &text.replace("\"", "\"\""), "\""]);
        } else {
            line.push_str(&text);
        }
    }
    line
}

/// A cell as text, behind an apostrophe if a spreadsheet would take it for a formula.
fn inert(cell: &Value) -> EcoString {
    let text = if cell.is_null() { EcoString::new() } else { cell.to_text() };
    if needs_apostrophe(&text) { eco_format!("'{text}") } else { text }
}

/// The text that [`inert`] made this one from.
fn without_apostrophe(text: &str) -> &str {
    text.strip_prefix('\'').filter(|rest| needs_apostrophe(rest)).unwrap_or(text)
}

/// A formula behind apostrophes of its own needs one too, or it would be read back with one less.
fn needs_apostrophe(text: &str) -> bool {
    let bare = text.trim_start_matches('\'').trim();
    bare.len() > 1 && bare.starts_with(['=', '+', '-', '@']) && !is_number(bare)
}

/// A CSV text, split into cells.
#[derive(Clone, Debug)]
pub struct Csv {
    pub separator: char,
    pub rows: Vec<Row>,
}

impl Csv {
    /// Splits at the given separator, else the one on a first line `sep=;`, else the one that fits best.
    pub fn split(text: &str, separator: Option<char>) -> Result<Self, Fault> {
        if let Some(unusable @ ('"' | '\r' | '\n')) = separator {
            return Err(invalid(format!("{unusable:?} cannot separate cells")).hint(r#"use ",", ";" or "\t""#));
        }
        let text = unfenced(text.trim_start_matches('\u{feff}'));
        let (first, rest) = text.split_at(text.find(['\r', '\n']).unwrap_or(text.len()));
        let declared = first.trim_matches('"').strip_prefix("sep=").and_then(|mark| mark.parse().ok());
        let text = if declared.is_some() { rest } else { text };
        let separator = separator.or(declared).unwrap_or_else(|| find_separator(text));
        let mut rows: Vec<Row> = Splitter::new(text, separator).collect::<Result<_, _>>()?;
        if has_bare_title(text, separator, &rows) {
            // As a spreadsheet would have saved it, which no name of an only column is.
            rows[0].cells.push("".into());
        }
        Ok(Self { separator, rows })
    }
}

/// Whether a lone first cell is the title of the even rows below, and not the name of a column of phrases such
/// as `Li, Bo`, which have a space after their marks.
fn has_bare_title(text: &str, separator: char, rows: &[Row]) -> bool {
    let [title, header, body @ ..] = &rows[..rows.len().min(SAMPLE)] else { return false };
    let is_even = !body.is_empty() && body.iter().all(|row| row.cells.len() == header.cells.len());
    let is_spaced = || {
        text.split(['\r', '\n'])
            .filter(|line| !line.is_empty())
            .nth(1)
            .is_none_or(|line| line.contains(&format!("{separator} ")))
    };
    title.cells.len() == 1 && header.filled() > 1 && header.reads_as_names() && is_even && !is_spaced()
}

/// The text inside a Markdown code fence, which is how a model writes CSV. Lines keep their numbers.
fn unfenced(text: &str) -> &str {
    let inside = text.strip_prefix("```").and_then(|rest| rest.trim_end().strip_suffix("```"));
    inside.and_then(|inside| Some(&inside[inside.find('\n')?..])).unwrap_or(text)
}

/// The separator that gives the most rows the same number of cells, and leaves the fewest quotes inside cells.
fn find_separator(text: &str) -> char {
    let text = &text[..text.floor_char_boundary(SAMPLE_BYTES)];
    let fit = |separator: char| {
        let mut splitter = Splitter::new(text, separator);
        let widths: Vec<usize> = splitter.by_ref().take(SAMPLE).map_while(|row| Some(row.ok()?.cells.len())).collect();
        let sharing = |width: usize| widths.iter().filter(|&&other| other == width).count();
        let (rows, width) = widths.iter().filter(|&&width| width > 1).map(|&width| (sharing(width), width)).max()?;
        (widths[0] > 1 || rows * 3 >= widths.len()).then_some((rows as isize - splitter.stray_quotes, width))
    };
    let mut lines = text.lines().take(SAMPLE).filter(|line| !line.is_empty());
    let one_column = lines.next().is_some_and(|header| !header.contains(SEPARATORS)) && lines.all(is_number);
    let best = SEPARATORS.into_iter().filter_map(|separator| Some((fit(separator)?, separator))).max_by_key(|c| c.0);
    // The commas in a single column of numbers are decimal ones.
    match best {
        Some((_, ',')) if one_column => ';',
        Some((_, separator)) => separator,
        None => ',',
    }
}

/// The rows of a text, without its empty lines.
struct Splitter<'a> {
    rest: &'a str,
    separator: char,
    line: usize,
    cells: usize,
    stray_quotes: isize,
}

impl<'a> Splitter<'a> {
    fn new(text: &'a str, separator: char) -> Self {
        Self { rest: text, separator, line: 1, cells: 0, stray_quotes: 0 }
    }

    fn row(&mut self) -> Result<Row, Fault> {
        let mut row = Row { line: self.line, cells: Vec::new() };
        loop {
            self.cells += 1;
            check_size(self.cells, 1)?;
            row.cells.push(without_apostrophe(&self.cell()?).into());
            match self.rest.strip_prefix(self.separator) {
                Some(rest) => self.rest = rest,
                None => return Ok(row),
            }
        }
    }

    fn cell(&mut self) -> Result<Cow<'a, str>, Fault> {
        let start = self.rest.trim_start_matches(|c| c == ' ' && c != self.separator);
        let Some(inside) = start.strip_prefix('"') else { return Ok(self.until_end(start).trim().into()) };
        let mut end = 0;
        loop {
            end += inside[end..].find('"').ok_or_else(|| self.unclosed())?;
            if !inside[end + 1..].starts_with('"') {
                break;
            }
            end += 2;
        }
        let (quoted, after) = (&inside[..end], self.until_end(&inside[end + 1..]));
        let breaks = quoted.matches('\n').count();
        if after.trim().is_empty() {
            self.line += breaks;
            Ok(quoted.replace("\"\"", "\"").replace("\r\n", "\n").into())
        } else if breaks == 0 {
            // The quotes are part of the text, as in `"Big" Joe`.
            Ok(self.until_end(start).trim().into())
        } else {
            Err(self.unclosed())
        }
    }

    /// Takes the text up to the next separator or line ending.
    fn until_end(&mut self, from: &'a str) -> &'a str {
        let (cell, rest) = from.split_at(from.find([self.separator, '\r', '\n']).unwrap_or(from.len()));
        self.rest = rest;
        self.stray_quotes += isize::from(cell.contains('"'));
        cell
    }

    fn unclosed(&self) -> Fault {
        invalid(format!("the quote that opens a cell on line {} is not closed", self.line))
            .hint("close it, and write a quote inside a cell twice")
    }
}

impl Iterator for Splitter<'_> {
    type Item = Result<Row, Fault>;

    fn next(&mut self) -> Option<Self::Item> {
        while let Some(rest) = self.rest.strip_prefix("\r\n").or_else(|| self.rest.strip_prefix(['\r', '\n'])) {
            self.rest = rest;
            self.line += 1;
        }
        (!self.rest.is_empty()).then(|| self.row())
    }
}
