//! The table on a sheet of an XLSX workbook.

use std::io::Cursor;

use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx};
use promptscript_core::table::{Found, Row, Table, check_size};
use promptscript_core::{EcoString, Value, eco_format};

use super::package::Package;
use super::{Choice, MAX_TEXT, Result, Unreadable};

type Workbook<'a> = Xlsx<Cursor<&'a [u8]>>;

/// The sheet that was read.
pub struct Sheet {
    pub name: String,
    pub found: Found,
    /// The names of all the workbook's sheets.
    pub names: Vec<String>,
    pub warnings: Vec<String>,
}

/// Reads the chosen sheet, or else the first visible one that has more than notes on it.
pub fn read(bytes: &[u8], choice: &Choice) -> Result<Sheet> {
    Package::open(bytes)?.verify()?;
    let mut workbook = Workbook::new(Cursor::new(bytes)).map_err(Unreadable::damaged)?;
    let names = workbook.sheet_names();
    if let Some(wanted) = &choice.sheet {
        let name = names.iter().find(|name| name.trim().to_lowercase() == wanted.trim().to_lowercase());
        let missing =
            || Unreadable::Invalid(format!("it has no sheet `{wanted}`: its sheets are {}", names.join(", ")));
        let sheet = read_sheet(&mut workbook, name.ok_or_else(missing)?, choice)?;
        return Ok(Sheet { names, ..sheet });
    }
    let shown = workbook.sheets_metadata().iter().filter(|sheet| sheet.visible == SheetVisible::Visible);
    let shown: Vec<_> =
        shown.filter(|sheet| sheet.typ == SheetType::WorkSheet).map(|sheet| sheet.name.clone()).collect();
    let mut best: Option<Sheet> = None;
    for name in &shown {
        let sheet = read_sheet(&mut workbook, name, choice)?;
        let width = |sheet: &Sheet| sheet.found.table.columns.len();
        if best.as_ref().is_none_or(|best| width(&sheet) > width(best)) && width(best.insert(sheet)) > 1 {
            break;
        }
    }
    let mut sheet = best.ok_or_else(|| Unreadable::Invalid("it has no visible sheet: name one with sheet=".into()))?;
    if shown.len() > 1 {
        sheet.warnings.push(format!(
            "of its sheets ({}), {} was used; sheet= names another",
            shown.join(", "),
            sheet.name
        ));
    }
    Ok(Sheet { names, ..sheet })
}

/// Reads cell by cell, since a grid would be as large as the distance between the furthest two.
fn read_sheet(workbook: &mut Workbook, name: &str, choice: &Choice) -> Result<Sheet> {
    let mut cells = workbook.worksheet_cells_reader(name).map_err(Unreadable::damaged)?;
    let mut rows: Vec<Row> = Vec::new();
    let (mut width, mut size, mut uncomputed) = (0, 0, 0);
    while let Some(cell) = cells.next_cell_with_formula_metadata().map_err(Unreadable::damaged)? {
        if cell.value == DataRef::Empty {
            uncomputed += usize::from(cell.formula.is_some());
            continue;
        }
        let (line, column) = (cell.pos.0 as usize + 1, cell.pos.1 as usize);
        if rows.last().is_none_or(|row| row.line != line) {
            rows.push(Row { line, cells: Vec::new() });
        }
        let value = value(cell.value);
        width = width.max(column + 1);
        size += value.as_str().map_or(0, str::len);
        check_size(width, rows.len())?;
        if size > MAX_TEXT {
            return Err(Unreadable::too_large("its text is", MAX_TEXT));
        }
        if let Some(row) = rows.last_mut() {
            row.cells.resize(width, "".into());
            row.cells[column] = value;
        }
    }
    rows.iter_mut().for_each(|row| row.cells.resize(width, "".into()));
    let advice = "open the file in a spreadsheet program and save it";
    let warning =
        (uncomputed > 0).then(|| format!("formulas with no saved result ({uncomputed}) read as empty: {advice}"));
    let found = Table::find(rows, choice.header)?;
    Ok(Sheet { name: name.into(), found, names: Vec::new(), warnings: warning.into_iter().collect() })
}

fn value(cell: DataRef) -> Value {
    match cell {
        DataRef::Empty => "".into(),
        DataRef::Int(n) => n.into(),
        DataRef::Float(n) => n.into(),
        DataRef::Bool(on) => on.into(),
        DataRef::SharedString(text) => text.into(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text.into(),
        DataRef::DateTime(moment) => iso(moment).into(),
        DataRef::Error(error) => error.to_string().into(),
    }
}

/// A date, a time or both in ISO 8601, as the sheet shows them: a workbook has no time zone.
fn iso(moment: ExcelDateTime) -> EcoString {
    let days = moment.as_f64();
    if moment.is_duration() || days < 1.0 {
        let (sign, seconds) = (if days < 0.0 { "-" } else { "" }, (days.abs() * 86_400.0).round() as u64);
        return eco_format!("{sign}{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
    }
    let (year, month, day, hour, minute, second, milli) = moment.to_ymd_hms_milli();
    let date = eco_format!("{year:04}-{month:02}-{day:02}");
    match (hour, minute, second, milli) {
        (0, 0, 0, 0) => date,
        (.., 0) => eco_format!("{date}T{hour:02}:{minute:02}:{second:02}"),
        _ => eco_format!("{date}T{hour:02}:{minute:02}:{second:02}.{milli:03}"),
    }
}
