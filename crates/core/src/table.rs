//! Tables as people save them: with a title above, gaps between rows, and columns that lack a name.

mod csv;
mod numbers;

use std::collections::HashMap;

pub use csv::{Csv, csv_line, inert, parse_csv, to_csv};
use ecow::{EcoString, eco_format};
use indexmap::IndexSet;
pub use numbers::{has_decimal_commas, without_minus};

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

    /// Whether these could be the names of columns: words, or years.
    fn reads_as_names(&self) -> bool {
        let is_year = |cell: &Value| cell.to_text().parse().is_ok_and(|year: u16| (1900..2200).contains(&year));
        self.cells.iter().all(|cell| !is_figure(cell) || is_year(cell))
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
    /// The line of the header, or 0 in an empty file.
    pub header: usize,
    /// The place of each column among a row's cells.
    pub positions: Vec<usize>,
    /// The rows above the header, such as a title.
    pub above: Vec<Row>,
}

impl Table {
    /// Finds the table among a file's rows. `header` gives the header's line where the caller knows it.
    pub fn find(mut rows: Vec<Row>, header: Option<usize>) -> Result<Found, Fault> {
        rows.retain(|row| row.filled() > 0);
        let at = match header {
            None if rows.is_empty() => return Ok(Found::default()),
            None => find_header(&rows)?,
            Some(line) => rows.iter().position(|row| row.line == line).ok_or_else(|| {
                invalid(format!("row {line} is empty, so it cannot be the header")).hint("rows are counted from 1")
            })?,
        };
        let body = rows.split_off(at + 1);
        let head = rows.remove(at);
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

fn invalid(message: String) -> Fault {
    Fault::new("invalid-table", message)
}

fn too_wide(row: &Row, head: &Row) -> Fault {
    let (cells, names) = (row.cells.len(), head.cells.len());
    invalid(format!("line {} has {cells} cells, but the header on line {} has {names}", row.line, head.line))
        .hint("put quotes around a cell that holds the separator, or give the file's separator")
}

/// The index of the header: the first row, unless a fuller row of names shows it to be a title or a note.
fn find_header(rows: &[Row]) -> Result<usize, Fault> {
    let rows = &rows[..rows.len().min(SAMPLE)];
    let is_comment = |row: &Row| row.cells[0].as_str().is_some_and(|text| text.starts_with("# "));
    let mut header = rows.iter().position(|row| !is_comment(row)).filter(|&at| rows[at].reads_as_names()).unwrap_or(0);
    for (at, row) in rows.iter().enumerate().skip(header + 1) {
        let above = &rows[header];
        if row.filled() <= above.filled() || !row.reads_as_names() {
            continue;
        }
        let after_gap = row.line > rows[at - 1].line + 1;
        let holds_figures = |column: usize| {
            let mut cells = rows[at + 1..].iter().filter_map(|row| row.cells.get(column)).filter(|c| !is_blank(c));
            cells.next().is_some_and(is_figure) && cells.all(is_figure)
        };
        let names_figures =
            row.cells.iter().enumerate().any(|(at, name)| !is_blank(name) && !is_figure(name) && holds_figures(at));
        let is_title = above.filled() == 1 && (row.filled() > 2 || !is_blank(&above.cells[0]));
        let is_narrow = above.filled() * 2 <= row.filled();
        if (after_gap && (is_narrow || names_figures)) || (names_figures && (is_narrow || at == header + 1)) {
            header = at;
        } else if is_title && rows[header..at].iter().all(|row| row.filled() == 1) {
            if above.cells.len() == 1 && !above.cells[0].to_text().contains(' ') {
                return Err(invalid(format!("line {} could be a title or the name of the only column", above.line))
                    .hint("put an empty line under a title, or quotes around a cell that holds the separator"));
            }
            header = at;
        }
    }
    Ok(header)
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
