//! Writing XLSX workbooks, and adding rows to one while all else in it stays as it is.

use std::collections::HashSet;
use std::io::{Cursor, Write};

use promptscript_core::table::{Found, Table};
use promptscript_core::{Failure, Value};
use rust_xlsxwriter::{Format, Workbook, XlsxError};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use super::append::Addition;
use super::figures::{self, last_filled};
use super::sheet::{self, MAX_ROWS, is_date, is_empty, number};
use crate::read::layout::MAX_COLUMNS;
use crate::read::package::Package;
use crate::read::{self, Choice, Unreadable, workbook};

/// Excel's limit.
const MAX_CELL: usize = 32_767;
/// The widest that a column is made, in pixels.
const MAX_WIDTH: u32 = 420;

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

/// A workbook of one sheet, and what to warn of.
pub fn create(mut table: Table, name: Option<&str>) -> Result<(Vec<u8>, Vec<String>), Failure> {
    check(&table, 0)?;
    let typed = figures::for_sheet(&Table::default(), &mut table);
    let bytes = new_workbook(&table, name, &typed.amounts);
    Ok((bytes.map_err(|error| format!("cannot write the workbook: {error}"))?, typed.warnings))
}

/// The names of a workbook's sheets other than this one. A file that is no workbook has none.
pub fn other_sheets(file: &[u8], name: &str) -> Vec<String> {
    let sheets = Package::open(file).and_then(|mut package| package.sheets()).unwrap_or_default();
    sheets.into_iter().map(|(name, _)| name).filter(|other| !workbook::is_named(other, name)).collect()
}

fn new_workbook(table: &Table, name: Option<&str>, amounts: &[usize]) -> Result<Vec<u8>, XlsxError> {
    let mut workbook = Workbook::new();
    let sheet = workbook.add_worksheet().set_name(name.unwrap_or("Sheet1"))?;
    let cents = Format::new().set_num_format("0.00");
    let (bold, first) = (Format::new().set_bold(), u32::from(!table.columns.is_empty()));
    sheet
        .write_row_with_format(0, 0, table.columns.iter().map(|name| name.as_str()), &bold)?
        .set_freeze_panes(first, 0)?;
    for (cells, row) in table.rows.iter().zip(first..) {
        for (cell, column) in cells.iter().zip(0..) {
            match (cell, number(cell)) {
                _ if is_empty(cell) => continue,
                (Value::Bool(on), _) => sheet.write_boolean(row, column, *on),
                (_, Some(number)) if amounts.binary_search(&column.into()).is_ok() => {
                    sheet.write_number_with_format(row, column, number, &cents)
                }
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
        let (bytes, warnings) = create(addition.under(&Found::default(), |_| Ok(()))?, choice.sheet.as_deref())?;
        addition.warn(warnings);
        return Ok(Some(bytes));
    }
    if markkit::Format::sniff(file) != markkit::Format::Xlsx {
        return Err(addition.refusal("it is damaged, has a password or is not XLSX"));
    }
    let sheet = workbook::table(file, choice).map_err(|error| error.of(addition.path))?;
    let (Found { table: above, positions, header, .. }, mut warnings) = (&sheet.found, Vec::new());
    let new = addition.under(&sheet.found, |new| {
        warnings = figures::for_sheet(above, new).warnings;
        Ok(())
    })?;
    if new.rows.is_empty() {
        return Ok(None);
    }
    check(&new, header + above.rows.len())?;
    let is_dated = |column: &usize| last_filled(above, *column).is_some_and(is_date);
    let dated = (0..positions.len()).filter(is_dated).map(|column| positions[column]).collect();
    let (bytes, gap) = with_rows(file, &sheet.name, &new, &dated).map_err(|error| error.of(addition.path))?;
    addition.warn(warnings.into_iter().chain(gap));
    Ok(Some(bytes))
}

fn with_rows(file: &[u8], name: &str, new: &Table, dated: &HashSet<usize>) -> read::Result<(Vec<u8>, Option<String>)> {
    let mut package = Package::open(file)?;
    let listed = package.sheets()?.into_iter().find(|(listed, _)| listed == name);
    let (_, path) = listed.ok_or_else(|| Unreadable::damaged("a sheet is missing"))?;
    let (xml, gap) = sheet::insert(&package.required(&path)?, new, dated)?;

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
    Ok((zip.finish().map_err(std::io::Error::from)?.into_inner(), gap))
}
