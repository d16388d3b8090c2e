//! Writing XLSX workbooks, and adding rows to one while all else in it stays as it is.

use std::collections::{HashMap, HashSet};
use std::io::{Cursor, Write};
use std::ops::Range;

use jiff::civil::DateTime;
use promptscript_core::table::{Found, Table};
use promptscript_core::{Failure, Value};
use rust_xlsxwriter::utility::{column_name_to_number, column_number_to_name};
use rust_xlsxwriter::{Format, Workbook, XlsxError};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use super::append::Addition;
use crate::read::package::Package;
use crate::read::{self, Choice, Unreadable, workbook};
use crate::xml::{Element, escape};

/// Excel's limits.
const MAX_ROWS: usize = 1 << 20;
const MAX_COLUMNS: usize = 1 << 14;
const MAX_CELL: usize = 32_767;
/// The widest that a column is made, in pixels.
const MAX_WIDTH: u32 = 420;

/// The number in a cell, unless it has more digits than a spreadsheet keeps. Such a one is written as text.
fn number(cell: &Value) -> Option<f64> {
    cell.as_f64().filter(|n| matches!(cell, Value::Float(_)) || n.abs() < 1e15)
}

/// Whether a cell is a date in ISO 8601, with or without a time, and with no time zone.
fn is_date(cell: &Value) -> bool {
    let is_spelled = |text: &str, moment: DateTime| text == moment.to_string() || text == moment.date().to_string();
    cell.as_str().is_some_and(|text| text.parse().is_ok_and(|moment| is_spelled(text, moment)))
}

/// Refuses what a sheet cannot hold under its first `used` rows.
fn check(table: &Table, used: usize) -> Result<(), Failure> {
    let too_long = |cell: &Value| cell.to_text().encode_utf16().count() > MAX_CELL;
    let reason = match () {
        () if used + table.rows.len() >= MAX_ROWS => format!("{MAX_ROWS} rows"),
        () if table.rows.iter().any(|row| row.len() > MAX_COLUMNS) => format!("{MAX_COLUMNS} columns"),
        () if table.rows.iter().flatten().any(too_long) => format!("{MAX_CELL} characters in a cell"),
        () => return Ok(()),
    };
    Err(Failure::new(format!("an XLSX sheet holds at most {reason}: use CSV")).kind("too_large"))
}

pub fn create(table: &Table, name: Option<&str>) -> Result<Vec<u8>, Failure> {
    check(table, 0)?;
    new_workbook(table, name).map_err(|error| Failure::new(format!("cannot write the workbook: {error}")))
}

fn new_workbook(table: &Table, name: Option<&str>) -> Result<Vec<u8>, XlsxError> {
    let mut workbook = Workbook::new();
    let sheet = workbook.add_worksheet().set_name(name.unwrap_or("Sheet1"))?;
    let (bold, first) = (Format::new().set_bold(), u32::from(!table.columns.is_empty()));
    sheet
        .write_row_with_format(0, 0, table.columns.iter().map(|name| name.as_str()), &bold)?
        .set_freeze_panes(first, 0)?;
    for (cells, row) in table.rows.iter().zip(first..) {
        for (cell, column) in cells.iter().zip(0..) {
            match (cell, number(cell)) {
                (Value::Null, _) => continue,
                (Value::Bool(on), _) => sheet.write_boolean(row, column, *on),
                (_, Some(number)) => sheet.write_number(row, column, number),
                (text, None) => sheet.write_string(row, column, text.to_text().as_str()),
            }?;
        }
    }
    sheet.set_autofit_max_width(MAX_WIDTH).autofit();
    workbook.save_to_buffer()
}

/// The workbook with rows added. Only the XML of that sheet changes, so formulas, formats and charts survive.
pub fn append(file: &[u8], addition: &mut Addition, choice: &Choice) -> Result<Option<Vec<u8>>, Failure> {
    if file.is_empty() {
        return create(&addition.under(&Found::default())?, choice.sheet.as_deref()).map(Some);
    }
    if markkit::Format::sniff(file) != markkit::Format::Xlsx {
        return Err(addition.refusal("it is damaged, has a password or is not XLSX"));
    }
    let sheet = workbook::table(file, choice).map_err(|error| error.of(addition.path))?;
    let new = addition.under(&sheet.found)?;
    if new.rows.is_empty() {
        return Ok(None);
    }
    check(&new, sheet.found.header + sheet.found.table.rows.len())?;
    let above = sheet.found.table.rows.last().into_iter().flatten().zip(&sheet.found.positions);
    let dated: HashSet<usize> = above.filter(|(cell, _)| is_date(cell)).map(|(_, &position)| position).collect();
    with_rows(file, &sheet.name, &new, &dated).map(Some).map_err(|error| error.of(addition.path))
}

fn with_rows(file: &[u8], name: &str, new: &Table, dated: &HashSet<usize>) -> read::Result<Vec<u8>> {
    let mut package = Package::open(file)?;
    let main = package.main()?;
    let (listing, mut relations) = (package.required(&main)?, package.relations(&main)?);
    let listing = Element::parse(&listing)?;
    let mut sheets = listing.child("sheets").into_iter().flat_map(|sheets| sheets.all("sheet"));
    let sheet = sheets.find(|sheet| sheet.attribute("name").as_deref() == Some(name));
    let relation = sheet.and_then(|sheet| relations.remove(&*sheet.attribute("id")?));
    let path = relation.ok_or_else(|| Unreadable::damaged("a sheet is missing"))?.target;
    let xml = insert(&package.required(&path)?, new, dated)?;

    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for index in 0..package.archive.len() {
        let part = package.archive.by_index_raw(index).map_err(std::io::Error::from)?;
        if part.name() == path {
            zip.start_file(&path, SimpleFileOptions::default()).map_err(std::io::Error::from)?;
            zip.write_all(xml.as_bytes())?;
        } else {
            zip.raw_copy_file(part).map_err(std::io::Error::from)?;
        }
    }
    Ok(zip.finish().map_err(std::io::Error::from)?.into_inner())
}

/// A sheet's XML with rows after the last one that holds anything.
fn insert(xml: &str, new: &Table, dated: &HashSet<usize>) -> read::Result<String> {
    // The rows after that one have only formats. Those that the new rows replace are dropped.
    let (mut last, mut number, mut empty) = (None, 0, Vec::new());
    let root = Element::stream(xml, "sheetData", |row| {
        number = row.attribute("r").and_then(|r| r.parse().ok()).unwrap_or(number + 1).min(MAX_ROWS);
        if row.children.iter().all(|cell| cell.children.is_empty()) {
            empty.push((number, row.span));
        } else {
            last = Some((number, row));
            empty.clear();
        }
    })?;
    let data = root.child("sheetData").ok_or_else(|| Unreadable::damaged("a sheet has no rows"))?;
    let (prefix, header) = (data.prefix(), new.header());
    let used = last.as_ref().map_or(0, |(number, _)| *number);
    let end = used + header.iter().len() + new.rows.len();
    if end > MAX_ROWS {
        return Err(Unreadable::TooLarge("the sheet is full".into()));
    }
    let styles = last.as_ref().map(|(_, row)| styles_of(row)).unwrap_or_default();
    let rows: String = header
        .iter()
        .chain(&new.rows)
        .zip(used + 1..)
        .map(|(cells, line)| row_xml(cells, line, prefix, &styles, dated))
        .collect();
    let (replaced, rows): (Range<usize>, _) = match &last {
        None => (data.span.clone(), format!("<{prefix}sheetData>{rows}</{prefix}sheetData>")),
        Some((_, row)) => {
            let overwritten = empty.iter().take_while(|(number, _)| *number <= end).last();
            (row.span.end..overwritten.map_or(row.span.end, |(_, span)| span.end), rows)
        }
    };
    // The stated size of the sheet is optional, and some readers would stop at it.
    let stale = root
        .child("dimension")
        .map(|stated| stated.span.clone())
        .filter(|span| span.end <= replaced.start)
        .unwrap_or(0..0);
    Ok([&xml[..stale.start], &xml[stale.end..replaced.start], &rows, &xml[replaced.end..]].concat())
}

/// The style of each cell of a row that holds a number or a date, by column.
fn styles_of(row: &Element) -> HashMap<u16, u32> {
    let style = |cell: &Element| {
        let reference = cell.attribute("r")?;
        let letters = reference.trim_end_matches(|c: char| c.is_ascii_digit());
        let is_column = (1..=3).contains(&letters.len()) && letters.bytes().all(|byte| byte.is_ascii_uppercase());
        Some((is_column.then(|| column_name_to_number(letters))?, cell.attribute("s")?.parse().ok()?))
    };
    row.children
        .iter()
        .filter(|cell| cell.attribute("t").is_none_or(|kind| kind == "n" || kind == "d"))
        .filter_map(style)
        .collect()
}

/// A row whose numbers and dates are formatted like those above. Text is stored as text, so it is never a formula.
fn row_xml(cells: &[Value], line: usize, p: &str, styles: &HashMap<u16, u32>, dated: &HashSet<usize>) -> String {
    let cell = |(cell, column): (&Value, u16)| {
        let (attributes, inside) = match (cell, number(cell)) {
            (Value::Null, _) => return String::new(),
            (Value::Bool(on), _) => (r#"t="b""#.into(), format!("<{p}v>{}</{p}v>", u8::from(*on))),
            (_, Some(number)) => {
                (format!(r#"s="{}""#, styles.get(&column).unwrap_or(&0)), format!("<{p}v>{number}</{p}v>"))
            }
            (date, None)
                if let Some(style) =
                    styles.get(&column).filter(|_| dated.contains(&column.into()) && is_date(date)) =>
            {
                (format!(r#"t="d" s="{style}""#), format!("<{p}v>{date}</{p}v>"))
            }
            (text, None) => {
                let text = escape(&text.to_text().replace("_x", "_x005F_x"));
                (r#"t="inlineStr""#.into(), format!(r#"<{p}is><{p}t xml:space="preserve">{text}</{p}t></{p}is>"#))
            }
        };
        format!(r#"<{p}c r="{}{line}" {attributes}>{inside}</{p}c>"#, column_number_to_name(column))
    };
    format!(r#"<{p}row r="{line}">{}</{p}row>"#, cells.iter().zip(0..).map(cell).collect::<String>())
}
