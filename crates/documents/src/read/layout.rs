//! What an XLSX sheet hides and merges, which its cells do not tell.

use std::collections::HashSet;

use promptscript_core::Value;
use promptscript_core::table::{Row, is_blank};
use rust_xlsxwriter::utility::column_number_to_name;

use super::Result;
use crate::xml::Element;

/// Excel's limit.
pub const MAX_COLUMNS: usize = 1 << 14;
/// How many hidden rows or columns a warning names.
const NAMED: usize = 5;

/// The row, from 1, and the column, from 0, of a reference such as `B7`.
pub fn position(reference: &str) -> Option<(usize, usize)> {
    let (letters, row) = reference.split_at(reference.find(|c: char| !c.is_ascii_uppercase())?);
    let letters = Some(letters).filter(|letters| (1..=3).contains(&letters.len()))?;
    let column = letters.bytes().fold(0, |column, letter| column * 26 + usize::from(letter - b'A') + 1);
    Some((row.parse().ok()?, column - 1))
}

#[derive(Default)]
pub struct Layout {
    hidden_rows: HashSet<usize>,
    hidden_columns: HashSet<usize>,
    /// The position of the first cell, and the last row, of each merged cell that spans rows.
    merged: Vec<((usize, usize), usize)>,
}

impl Layout {
    pub fn of(xml: &str) -> Result<Self> {
        let (mut layout, mut line) = (Self::default(), 0);
        if !xml.contains("hidden=") && !xml.contains("mergeCell") {
            return Ok(layout);
        }
        let is_hidden = |element: &Element| element.attribute("hidden").is_some_and(|on| on == "1" || on == "true");
        let number = |element: &Element, name: &str| element.attribute(name)?.parse::<usize>().ok();
        let root = Element::stream(xml, "sheetData", |row| {
            line = number(&row, "r").unwrap_or(usize::saturating_add(line, 1));
            layout.hidden_rows.extend(is_hidden(&row).then_some(line));
        })?;
        let columns = root.all("cols").flat_map(|columns| &columns.children).filter(|column| is_hidden(column));
        let spans = columns.filter_map(|column| Some(number(column, "min")?.checked_sub(1)?..number(column, "max")?));
        layout.hidden_columns = spans.flatten().take(MAX_COLUMNS).collect();
        let span = |cell: &Element| {
            let range = cell.attribute("ref")?;
            let (first, last) = range.split_once(':')?;
            Some((position(first)?, position(last)?.0)).filter(|((top, _), bottom)| bottom > top)
        };
        layout.merged = root.all("mergeCells").flat_map(|cells| &cells.children).filter_map(span).collect();
        Ok(layout)
    }

    /// The hidden rows and columns that hold something, in words.
    pub fn hidden(&self, rows: &[Row]) -> Option<String> {
        let is_hidden = |row: &&Row| self.hidden_rows.contains(&row.line) && !row.cells.iter().all(is_blank);
        let lines = rows.iter().filter(is_hidden).map(|row| row.line.to_string());
        let columns = (0..rows.first()?.cells.len())
            .filter(|at| self.hidden_columns.contains(at) && rows.iter().any(|row| !is_blank(&row.cells[*at])))
            .map(|at| column_number_to_name(at as u16));
        let listed = |(kind, names): (&str, Vec<String>)| match names.len() {
            0 => None,
            1..=NAMED => Some(format!("{kind} ({})", names.join(", "))),
            count => Some(format!("{kind} ({} and {} more)", names[..NAMED].join(", "), count - NAMED)),
        };
        let kinds = [("rows", lines.collect()), ("columns", columns.collect())];
        kinds.into_iter().filter_map(listed).reduce(|rows, columns| format!("{rows} and {columns}"))
    }

    /// Leaves only what a person sees.
    pub fn hide(&self, rows: &mut Vec<Row>) {
        rows.retain(|row| !self.hidden_rows.contains(&row.line));
        for (at, cell) in rows.iter_mut().flat_map(|row| row.cells.iter_mut().enumerate()) {
            if self.hidden_columns.contains(&at) {
                *cell = "".into();
            }
        }
    }

    /// Repeats the text of a merged cell in each of its rows. A number would then count several times in a sum, so it
    /// stays in its first row, and the place of one such is given.
    pub fn fill_merged(&self, rows: &mut [Row]) -> Option<String> {
        let mut number = None;
        for &((top, column), bottom) in &self.merged {
            let span = rows.partition_point(|row| row.line < top)..rows.partition_point(|row| row.line <= bottom);
            let Some([first, others @ ..]) = rows.get_mut(span) else { continue };
            match first.cells.get(column).filter(|_| first.line == top && !others.is_empty()) {
                Some(text @ (Value::Text(_) | Value::Bool(_))) => {
                    others.iter_mut().for_each(|row| row.cells[column] = text.clone());
                }
                Some(_) => number = number.or_else(|| Some(format!("{}{top}", column_number_to_name(column as u16)))),
                None => {}
            }
        }
        number
    }
}
