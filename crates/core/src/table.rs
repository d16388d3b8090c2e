//! Tables as people save them: with a title above, gaps between rows, and columns that lack a name.

mod csv;
mod header;
mod numbers;

use std::collections::HashMap;

pub use csv::{Csv, csv_line, parse_csv, to_csv};
use ecow::{EcoString, eco_format};
use indexmap::IndexSet;
pub use numbers::{decimal_mark, plain_number, read_number, settled, without_minus};

use crate::{Fault, Object, Value};

/// The most cells that a table may have, empty ones included.
pub const MAX_CELLS: usize = 5_000_000;

/// How many rows are looked at to find the header or the separator.
const SAMPLE: usize = 50;

/// A row as it stands in a file.
#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    /// Its line or row number, counted from 1.
    pub line: usize,
    pub cells: Vec<Value>,
}

impl Row {
    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !is_blank(cell)).count()
    }

    fn reads_as_names(&self) -> bool {
        self.cells.iter().all(reads_as_name)
    }
}

/// Rows of equal length under their columns' names.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Table {
    /// Empty when the rows were given as lists.
    pub columns: Vec<EcoString>,
    pub rows: Vec<Vec<Value>>,
}

/// A table, and where it stands in its file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Found {
    pub table: Table,
    /// The line of the header, or 0 where there is none.
    pub header: usize,
    /// The place of each column among a row's cells.
    pub positions: Vec<usize>,
    /// The rows above the header, such as a title.
    pub above: Vec<Row>,
}

impl Found {
    /// What a reader must be told of the header, where it was not simply the first row, or may be a record.
    pub fn doubt(&self) -> Option<String> {
        let figure = self.table.header()?.into_iter().find(|name| !reads_as_name(name));
        match self.header {
            0 => Some("the first row reads as a record, so the columns have names such as `column_1`".into()),
            line if !self.above.is_empty() => Some(format!("the rows above the header in row {line} were skipped")),
            line => figure.map(|name| format!("row {line} was taken for the header, though it holds `{name}`")),
        }
    }
}

impl Table {
    /// Finds the table among a file's rows. `header` gives the header's line where the caller knows it, or 0
    /// if there is none.
    pub fn find(mut rows: Vec<Row>, header: Option<usize>) -> Result<Found, Fault> {
        rows.retain(|row| row.filled() > 0);
        let at = match header {
            None | Some(0) if rows.is_empty() => return Ok(Found::default()),
            None => header::find(&rows)?,
            Some(0) => None,
            Some(line) => Some(rows.iter().position(|row| row.line == line).ok_or_else(|| {
                invalid(format!("row {line} is empty, so it cannot be the header")).hint("rows are counted from 1")
            })?),
        };
        let body = rows.split_off(at.map_or(0, |at| at + 1));
        let head = rows.pop().unwrap_or_else(|| {
            let width = body.iter().map(|row| row.cells.len()).max().unwrap_or(0);
            Row { line: 0, cells: vec![Value::Null; width] }
        });
        check_size(head.cells.len(), body.len())?;

        let mut used: Vec<bool> = head.cells.iter().map(|cell| !is_blank(cell)).collect();
        for row in &body {
            for (position, _) in row.cells.iter().enumerate().filter(|(_, cell)| !is_blank(cell)) {
                *used.get_mut(position).ok_or_else(|| too_wide(row, &head))? = true;
            }
        }
        let positions: Vec<usize> = (0..used.len()).filter(|&position| used[position]).collect();
        let align = |mut row: Row| {
            let take = |&position: &usize| row.cells.get_mut(position).map_or_else(|| "".into(), std::mem::take);
            positions.iter().map(take).collect()
        };
        let mut table = Self { columns: names(&head, &positions), rows: body.into_iter().map(align).collect() };
        numbers::settle_ambiguous(&mut table);
        Ok(Found { table, header: head.line, positions, above: rows })
    }

    /// The table of one object, of a list of objects or of a list of lists. A key that a row lacks is null.
    pub fn of(rows: &Value) -> Result<Self, Fault> {
        let wrong = |what: String| {
            invalid(format!("a table is a list of objects or a list of lists, but {what}"))
                .hint(r#"write the rows as in [{"name": "Ada", "age": 36}]"#)
        };
        let rows = match rows {
            Value::List(rows) => &rows[..],
            Value::Object(_) => std::slice::from_ref(rows),
            other => return Err(wrong(format!("this is {}", other.described()))),
        };
        let (mut columns, mut width) = (IndexSet::new(), 0);
        for (index, row) in rows.iter().enumerate() {
            match (row, &rows[0]) {
                (Value::Object(row), Value::Object(_)) => columns.extend(row.iter().map(|(key, _)| key)),
                (Value::List(row), Value::List(_)) => width = width.max(row.len()),
                _ => return Err(wrong(format!("item {index} is {}", row.described()))),
            }
        }
        check_size(width.max(columns.len()), rows.len())?;
        let cells = |row: &Value| match row {
            Value::Object(row) => columns.iter().map(|key| row.get(key).cloned().unwrap_or_default()).collect(),
            Value::List(row) => (0..width).map(|index| row.get(index).cloned().unwrap_or_default()).collect(),
            _ => Vec::new(),
        };
        Ok(Self { rows: rows.iter().map(cells).collect(), columns: columns.into_iter().cloned().collect() })
    }

    /// The names of the columns as a row of cells, if there are any.
    pub fn header(&self) -> Option<Vec<Value>> {
        (!self.columns.is_empty()).then(|| self.columns.iter().cloned().map(Value::Text).collect())
    }

    /// The label of the last row, if that row seems to sum up the others.
    pub fn total_row(&self) -> Option<&str> {
        let label = self.rows.last()?.iter().find(|cell| !is_blank(cell))?.as_str()?.trim();
        let is_total = |word: &&str| label.trim_end_matches(':').eq_ignore_ascii_case(word);
        ["total", "totals", "grand total", "sum"].iter().any(is_total).then_some(label)
    }

    /// The rows as a list of objects.
    pub fn into_objects(self) -> Value {
        let object = |row: Vec<Value>| Object::from_iter(self.columns.iter().cloned().zip(row)).into_row().into();
        Value::List(self.rows.into_iter().map(object).collect())
    }
}

/// Refuses a table of more than [`MAX_CELLS`] cells.
pub fn check_size(columns: usize, rows: usize) -> Result<(), Fault> {
    if columns.saturating_mul(rows) > MAX_CELLS {
        return Err(invalid(format!("the table has more than {MAX_CELLS} cells")).hint("split it into smaller ones"));
    }
    Ok(())
}

/// Whether a cell holds nothing but spaces.
pub fn is_blank(cell: &Value) -> bool {
    cell.is_null() || cell.as_str().is_some_and(|text| text.trim().is_empty())
}

/// Whether a cell is a number, a date or a time, however it is spelled.
pub fn is_figure(cell: &Value) -> bool {
    let spelled = |text: &str| text.contains(|c: char| c.is_ascii_digit()) && !text.contains(char::is_alphabetic);
    cell.as_f64().is_some() || cell.as_str().is_some_and(spelled)
}

/// Whether a cell could be the name of a column: a word, or a year.
fn reads_as_name(cell: &Value) -> bool {
    !is_figure(cell) || cell.to_text().parse().is_ok_and(|year: u16| (1900..2200).contains(&year))
}

fn invalid(message: String) -> Fault {
    Fault::new("invalid-table", message)
}

fn too_wide(row: &Row, head: &Row) -> Fault {
    let (cells, names) = (row.cells.len(), head.cells.len());
    let mut hint = String::from("put quotes around a cell that holds the separator, or give the file's separator");
    if row.reads_as_names() {
        hint += &format!("; if that line names the columns, give spreadsheet.mod `header={}`", row.line);
    }
    invalid(format!("line {} has {cells} cells, but the header on line {} has {names}", row.line, head.line)).hint(hint)
}

/// A distinct name for each column: `column_3` where there is none, and `name_2` for a repeat.
fn names(head: &Row, positions: &[usize]) -> Vec<EcoString> {
    let written = |&position: &usize| match &head.cells[position] {
        cell if is_blank(cell) => eco_format!("column_{}", position + 1),
        cell => cell.to_text().trim().into(),
    };
    let written: Vec<EcoString> = positions.iter().map(written).collect();
    let mut uses: HashMap<&str, usize> = written.iter().map(|name| (name.as_str(), 0)).collect();
    let mut names = Vec::with_capacity(written.len());
    for name in &written {
        let mut count = uses[name.as_str()] + 1;
        while count > 1 && uses.contains_key(format!("{name}_{count}").as_str()) {
            count += 1;
        }
        uses.insert(name, count);
        names.push(if count == 1 { name.clone() } else { eco_format!("{name}_{count}") });
    }
    names
}
