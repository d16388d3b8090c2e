//! Putting rows into the XML of a sheet.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;

use jiff::civil::DateTime;
use promptscript_core::Value;
use promptscript_core::table::Table;
use rust_xlsxwriter::utility::column_number_to_name;

use crate::read::layout::position;
use crate::read::{Result, Unreadable};
use crate::xml::{Element, escape};

/// Excel's limit.
pub const MAX_ROWS: usize = 1 << 20;

/// The number in a cell, unless it has more digits than a spreadsheet keeps. Such a one is written as text.
pub fn number(cell: &Value) -> Option<f64> {
    cell.as_f64().filter(|n| matches!(cell, Value::Float(_)) || n.abs() < 1e15)
}

/// Whether a cell is left empty. An empty text would make an error of a formula that adds it.
pub fn is_empty(cell: &Value) -> bool {
    cell.is_null() || cell.as_str() == Some("")
}

/// Whether a cell is a date in ISO 8601, with or without a time, and with no time zone.
pub fn is_date(cell: &Value) -> bool {
    let is_spelled = |text: &str, moment: DateTime| text == moment.to_string() || text == moment.date().to_string();
    cell.as_str().is_some_and(|text| text.parse().is_ok_and(|moment| is_spelled(text, moment)))
}

/// A sheet's XML with rows after the last one that is in use, and a warning if formulas pushed them further down.
///
/// A row is not in use if it has only formats, and formulas that were filled down beside the columns that get values.
pub fn insert(xml: &str, new: &Table, dated: &HashSet<usize>) -> Result<(String, Option<String>)> {
    let header = new.header();
    let new: Vec<&Vec<Value>> = header.iter().chain(&new.rows).collect();
    let written: HashSet<usize> = new.iter().flat_map(|row| (0..row.len()).filter(|&at| !is_empty(&row[at]))).collect();
    let (mut last, mut line, mut last_typed, mut spare) = (None, 0, 0, BTreeMap::new());
    let root = Element::stream(xml, "sheetData", |row| {
        line = row.attribute("r").and_then(|r| r.parse().ok()).unwrap_or(line + 1).min(MAX_ROWS);
        let mut filled = row.children.iter().filter(|cell| !cell.children.is_empty());
        if filled.clone().any(|cell| cell.child("f").is_none()) {
            last_typed = line;
        }
        if filled.all(|cell| is_filled_down(cell, line) && column(cell).is_some_and(|at| !written.contains(&at))) {
            spare.insert(line, row.span);
        } else {
            last = Some((line, row));
            spare.clear();
        }
    })?;
    let data = root.child("sheetData").ok_or_else(|| Unreadable::damaged("a sheet has no rows"))?;
    let used = last.as_ref().map_or(0, |(line, _)| *line);
    let end = used + new.len();
    if end > MAX_ROWS {
        return Err(Unreadable::TooLarge("the sheet is full".into()));
    }
    let (p, styles) = (data.prefix(), last.as_ref().map(|(_, row)| styles_of(row)).unwrap_or_default());
    let mut rows = String::new();
    for (values, line) in new.into_iter().zip(used + 1..) {
        let mut cells = spare.get(&line).map_or_else(|| Ok(BTreeMap::new()), |span| formulas(&xml[span.clone()]))?;
        for (column, value) in values.iter().enumerate().filter(|(_, value)| !is_empty(value)) {
            let (attributes, inside) = cell_xml(value, p, styles.get(&column), dated.contains(&column));
            let letters = column_number_to_name(column as u16);
            cells.insert(column, format!(r#"<{p}c r="{letters}{line}" {attributes}>{inside}</{p}c>"#));
        }
        rows += &format!(r#"<{p}row r="{line}">{}</{p}row>"#, cells.into_values().collect::<String>());
    }
    let (replaced, rows): (Range<usize>, _) = match &last {
        None => {
            rows.extend(spare.range(end + 1..).map(|(_, span)| &xml[span.clone()]));
            (data.span.clone(), format!("<{p}sheetData>{rows}</{p}sheetData>"))
        }
        Some((_, row)) => {
            let overwritten = spare.range(..=end).map(|(_, span)| span.end).max();
            (row.span.end..overwritten.unwrap_or(row.span.end), rows)
        }
    };
    // The stated size of the sheet is optional, and some readers would stop at it.
    let stale = root
        .child("dimension")
        .map(|stated| stated.span.clone())
        .filter(|span| span.end <= replaced.start)
        .unwrap_or(0..0);
    let gap = (used > last_typed)
        .then(|| format!("the rows were added from row {}, under formulas that they would have replaced", used + 1));
    Ok(([&xml[..stale.start], &xml[stale.end..replaced.start], &rows, &xml[replaced.end..]].concat(), gap))
}

fn column(cell: &Element) -> Option<usize> {
    position(&cell.attribute("r")?).map(|(_, column)| column)
}

/// Whether a cell's formula works on its own row, as a total's does not. An empty one repeats another's.
fn is_filled_down(cell: &Element, line: usize) -> bool {
    cell.child("f").is_some_and(|formula| {
        let mut words = formula.text.split(|c: char| !c.is_ascii_alphanumeric());
        formula.text.is_empty()
            || formula.text.contains("[#This Row]")
            || words.any(|word| position(word).is_some_and(|(row, _)| row == line))
    })
}

/// The XML of a row's formulas by column, less their saved results, which were those of an empty row.
fn formulas(row: &str) -> Result<BTreeMap<usize, String>> {
    let formula = |cell: &Element| {
        let result = cell.child("v").map_or(cell.span.end..cell.span.end, |result| result.span.clone());
        let xml = [&row[cell.span.start..result.start], &row[result.end..cell.span.end]].concat();
        cell.child("f").and(Some((column(cell)?, xml)))
    };
    Ok(Element::parse(row)?.children.iter().filter_map(formula).collect())
}

/// The style of each cell of a row that holds a number or a date, by column.
fn styles_of(row: &Element) -> HashMap<usize, u32> {
    let cells = row.children.iter().filter(|cell| cell.attribute("t").is_none_or(|kind| kind == "n" || kind == "d"));
    cells.filter_map(|cell| Some((column(cell)?, cell.attribute("s")?.parse().ok()?))).collect()
}

/// A cell's attributes and content. A number or a date takes the style above it. Text is stored as text, so it is never
/// a formula.
fn cell_xml(cell: &Value, p: &str, style: Option<&u32>, under_date: bool) -> (String, String) {
    match (cell, number(cell), style) {
        (Value::Bool(on), ..) => (r#"t="b""#.into(), format!("<{p}v>{}</{p}v>", u8::from(*on))),
        (_, Some(number), _) => (format!(r#"s="{}""#, style.unwrap_or(&0)), format!("<{p}v>{number}</{p}v>")),
        (date, _, Some(style)) if under_date && is_date(date) => {
            (format!(r#"t="d" s="{style}""#), format!("<{p}v>{date}</{p}v>"))
        }
        (text, ..) => {
            let text = escape(&text.to_text().replace("_x", "_x005F_x"));
            (r#"t="inlineStr""#.into(), format!(r#"<{p}is><{p}t xml:space="preserve">{text}</{p}t></{p}is>"#))
        }
    }
}
