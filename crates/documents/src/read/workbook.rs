//! The cells of a workbook: XLSX, XLSB, XLS or ODS.

use std::collections::HashMap;
use std::io::Cursor;

use calamine::{Data, DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Sheets};
use promptscript_core::table::{Found, Row, Table, check_size, is_blank};
use promptscript_core::{EcoString, Value, eco_format};

use super::layout::Layout;
use super::package::Package;
use super::{Choice, Content, MAX_TEXT, Result, Unreadable, markdown};

/// The sheet that was read.
pub struct Sheet {
    pub name: String,
    pub found: Found,
    /// The names of all the workbook's sheets.
    pub names: Vec<String>,
    pub warnings: Vec<String>,
}

/// Every visible sheet under its name, as a table.
pub fn text(bytes: &[u8]) -> Result<Content> {
    let mut workbook = Workbook::open(bytes)?;
    let (shown, mut text) = (workbook.shown(), String::new());
    for name in &shown {
        let (layout, mut rows) = (workbook.layout(name)?, workbook.rows(name)?);
        workbook
            .warnings
            .extend(layout.hidden(&rows).map(|hidden| format!("the hidden {hidden} of {name} were not read")));
        layout.hide(&mut rows);
        let width = rows.first().map_or(0, |row| row.cells.len());
        let used: Vec<usize> = (0..width).filter(|&at| rows.iter().any(|row| !is_blank(&row.cells[at]))).collect();
        let texts = |row: Row| used.iter().map(|&at| row.cells[at].to_string()).collect();
        if !used.is_empty() {
            text.extend(["## ", name, "\n\n", &markdown::table(rows.into_iter().map(texts).collect()), "\n\n"]);
        }
    }
    let hidden = workbook.sheets.sheets_metadata().iter().filter(|sheet| sheet.visible != SheetVisible::Visible);
    workbook.warnings.extend(hidden.map(|sheet| format!("its hidden sheet {} was not read", sheet.name)));
    Ok(Content { text, warnings: workbook.warnings, ..Content::default() })
}

/// The table on the chosen sheet, or else on the first visible one that has more than notes on it.
pub fn table(bytes: &[u8], choice: &Choice) -> Result<Sheet> {
    let mut workbook = Workbook::open(bytes)?;
    let names = workbook.sheets.sheet_names();
    let candidates = match &choice.sheet {
        Some(wanted) => names.iter().filter(|name| is_named(name, wanted)).cloned().collect(),
        None => workbook.shown(),
    };
    let mut best: Option<(&String, Found)> = None;
    for name in &candidates {
        let found = Table::find(workbook.records(name, choice.hidden)?, choice.header)?;
        let width = found.table.columns.len();
        if best.as_ref().is_none_or(|(_, best)| width > best.table.columns.len()) {
            best = Some((name, found));
        }
        if width > 1 {
            break;
        }
    }
    let (name, found) = best.ok_or_else(|| {
        let wanted = choice.sheet.as_ref().map_or("that is visible".into(), |name| format!("`{name}`"));
        Unreadable::Invalid(format!("it has no sheet {wanted}: its sheets are {}", names.join(", ")))
    })?;
    if candidates.len() > 1 {
        workbook
            .warnings
            .push(format!("of its sheets ({}), {name} was used; sheet= names another", candidates.join(", ")));
    }
    Ok(Sheet { name: name.clone(), found, names, warnings: workbook.warnings })
}

/// Whether a sheet has the name that a caller gave, which need not be exact.
pub fn is_named(name: &str, wanted: &str) -> bool {
    name.trim().to_lowercase() == wanted.trim().to_lowercase()
}

struct Workbook<'a> {
    sheets: Sheets<Cursor<&'a [u8]>>,
    /// In XLSX, the archive and the path of each sheet in it.
    parts: Option<(Package<'a>, HashMap<String, String>)>,
    /// The bytes of text that have been read. Cells can share one text, so the file's size does not bound it.
    size: usize,
    warnings: Vec<String>,
}

impl<'a> Workbook<'a> {
    fn open(bytes: &'a [u8]) -> Result<Self> {
        if bytes.starts_with(b"PK") {
            Package::open(bytes)?.verify()?;
        }
        let sheets = calamine::open_workbook_auto_from_rs(Cursor::new(bytes)).map_err(Unreadable::damaged)?;
        let package = matches!(sheets, Sheets::Xlsx(_)).then(|| Package::open(bytes)).transpose()?;
        let parts = package.and_then(|mut package| {
            let paths = package.sheets().ok()?.into_iter().collect();
            Some((package, paths))
        });
        Ok(Self { sheets, parts, size: 0, warnings: Vec::new() })
    }

    fn layout(&mut self, name: &str) -> Result<Layout> {
        let xml = self.parts.as_mut().and_then(|(package, paths)| Some(package.part(paths.get(name)?)));
        Layout::of(&xml.transpose()?.flatten().unwrap_or_default())
    }

    /// The rows as a program needs them, each complete in itself. A filter that was left on must not lose any.
    fn records(&mut self, name: &str, with_hidden: Option<bool>) -> Result<Vec<Row>> {
        let (layout, mut rows) = (self.layout(name)?, self.rows(name)?);
        if let Some(cell) = layout.fill_merged(&mut rows) {
            self.warnings
                .push(format!("a number in merged cells, such as {cell} of {name}, is only in their first row"));
        }
        let size = |cell: &Value| cell.as_str().map_or(0, str::len);
        if rows.iter().flat_map(|row| &row.cells).map(size).sum::<usize>() > MAX_TEXT {
            return Err(Unreadable::too_large("its text is", MAX_TEXT));
        }
        match with_hidden {
            Some(true) => {}
            Some(false) => layout.hide(&mut rows),
            None => self.warnings.extend(
                layout
                    .hidden(&rows)
                    .map(|hidden| format!("the hidden {hidden} of {name} were read; hidden=false leaves them out")),
            ),
        }
        Ok(rows)
    }

    /// The names of the sheets of cells that a person sees.
    fn shown(&self) -> Vec<String> {
        let visible = self.sheets.sheets_metadata().iter().filter(|sheet| sheet.visible == SheetVisible::Visible);
        visible.filter(|sheet| sheet.typ == SheetType::WorkSheet).map(|sheet| sheet.name.clone()).collect()
    }

    /// The rows that hold something, all of one length.
    fn rows(&mut self, name: &str) -> Result<Vec<Row>> {
        let (mut rows, mut width) = (Vec::<Row>::new(), 0);
        let mut add = |line: usize, column: usize, cell: Data| {
            if rows.last().is_none_or(|row| row.line != line) {
                rows.push(Row { line, cells: Vec::new() });
            }
            let value = value(cell);
            width = width.max(column + 1);
            self.size += value.as_str().map_or(1, str::len);
            check_size(width, rows.len())?;
            if let Some(row) = rows.last_mut() {
                row.cells.resize(width, "".into());
                row.cells[column] = value;
            }
            if self.size > MAX_TEXT { Err(Unreadable::too_large("its text is", MAX_TEXT)) } else { Ok(()) }
        };
        let mut uncomputed = 0;
        if let Sheets::Xlsx(workbook) = &mut self.sheets {
            // Cell by cell, since a grid would be as large as the distance between the furthest two.
            let mut cells = workbook.worksheet_cells_reader(name).map_err(Unreadable::damaged)?;
            while let Some(cell) = cells.next_cell_with_formula_metadata().map_err(Unreadable::damaged)? {
                match cell.value {
                    DataRef::Empty => uncomputed += usize::from(cell.formula.is_some()),
                    value => add(cell.pos.0 as usize + 1, cell.pos.1 as usize, value.into())?,
                }
            }
        } else {
            let grid = self.sheets.worksheet_range(name).map_err(Unreadable::damaged)?;
            let (top, left) = grid.start().unwrap_or_default();
            grid.used_cells().try_for_each(|(row, column, cell)| {
                add(top as usize + row + 1, left as usize + column, cell.clone())
            })?;
        }
        if uncomputed > 0 {
            let advice = "open the file in a spreadsheet program and save it";
            self.warnings
                .push(format!("formulas on {name} with no saved result ({uncomputed}) read as empty: {advice}"));
        }
        rows.iter_mut().for_each(|row| row.cells.resize(width, "".into()));
        Ok(rows)
    }
}

fn value(cell: Data) -> Value {
    match cell {
        Data::Empty => "".into(),
        Data::Int(n) => n.into(),
        Data::Float(n) => n.into(),
        Data::Bool(on) => on.into(),
        Data::String(text) | Data::DateTimeIso(text) | Data::DurationIso(text) => text.into(),
        Data::DateTime(moment) => iso(moment).into(),
        Data::Error(error) => error.to_string().into(),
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
