//! Which rows to add to a table, and in which of its columns.

use std::collections::{HashMap, HashSet};

use promptscript_core::table::{Found, Table, check_size, is_blank};
use promptscript_core::{EcoString, Failure, Value, plain_column};

/// Rows that are to be added to a file.
pub struct Addition<'a> {
    pub path: &'a str,
    rows: &'a Table,
    unique: Option<&'a str>,
    /// Whether a file that has no rows yet gets a header.
    with_header: bool,
    /// How many of the rows were new.
    pub added: usize,
    pub warnings: Vec<String>,
}

impl<'a> Addition<'a> {
    pub fn new(path: &'a str, rows: &'a Table, unique: Option<&'a str>, with_header: bool) -> Self {
        Self { path, rows, unique, with_header, added: 0, warnings: Vec::new() }
    }

    /// What to write under a table: the new rows, with each cell at its column's place in the file, and a
    /// header if the file has none yet. `fit` may respell their cells, which are by then in the table's columns.
    pub fn under(
        &mut self,
        found: &Found,
        fit: impl FnOnce(&mut Table) -> Result<(), String>,
    ) -> Result<Table, Failure> {
        let is_new = found.table.columns.is_empty();
        let columns = if is_new { &self.rows.columns } else { &found.table.columns };
        let find = self.finder(columns);
        let given = self.rows.rows.first().map_or(0, Vec::len);
        let width = if is_new { given } else { columns.len() };
        let targets: Vec<usize> = match &self.rows.columns[..] {
            [] if given > width => {
                return Err(self.refusal(format!("a row has {given} cells, but it has {width} columns")));
            }
            [first, ..] if !is_new && found.header == 0 && find(first).is_err() => {
                return Err(self.refusal("it has no header: give each row as a list, or the header's row with header="));
            }
            [_, ..] if !is_new => self.rows.columns.iter().map(|name| find(name)).collect::<Result<_, _>>()?,
            _ => (0..given).collect(),
        };
        let keys: Vec<usize> = match self.unique {
            Some(_) if self.rows.rows.is_empty() => Vec::new(),
            // A list that is given for a text arrives as its JSON.
            Some(list) if let Ok(names) = serde_json::from_str::<Vec<String>>(list) => {
                names.iter().map(|name| find(name)).collect::<Result<_, _>>()?
            }
            Some(names) => find(names).map(|key| vec![key]).or_else(|_| names.split(',').map(&find).collect())?,
            None => Vec::new(),
        };
        drop(find);
        let span = found.positions.last().map_or(width, |last| last + 1);
        check_size(span, self.rows.rows.len())?;

        let mut new = self.arranged(columns, &targets, width)?;
        let is_numeric = |new: &Table, column: usize| new.rows.iter().any(|row| row[column].as_f64().is_some());
        let mut kinds: Vec<_> = keys.iter().map(|&column| (column, is_numeric(&new, column))).collect();
        fit(&mut new).map_err(|reason| self.refusal(reason))?;
        kinds.iter_mut().for_each(|(column, numeric)| *numeric |= is_numeric(&new, *column));
        let key = |row: &Vec<Value>| {
            kinds.iter().map(|&(column, numeric)| comparable(&row[column], numeric)).collect::<Vec<_>>()
        };
        let mut seen: HashSet<_> = found.table.rows.iter().filter(|_| !keys.is_empty()).map(key).collect();

        let mut rows = Vec::new();
        for (index, row) in new.rows.into_iter().enumerate() {
            if !keys.is_empty() && keys.iter().all(|&column| is_blank(&row[column])) {
                return Err(self.refusal(format!("item {index} has no `{}` to be unique by", columns[keys[0]])));
            }
            if keys.is_empty() || seen.insert(key(&row)) {
                let mut placed = vec![Value::Null; span];
                row.into_iter()
                    .enumerate()
                    .for_each(|(at, cell)| placed[*found.positions.get(at).unwrap_or(&at)] = cell);
                rows.push(placed);
            }
        }
        self.added = rows.len();
        let total = found.table.total_row().filter(|_| !rows.is_empty());
        self.warn(total.map(|total| format!("the rows were added under the row `{total}`")));
        Ok(Table { columns: if is_new && self.with_header { new.columns } else { Vec::new() }, rows })
    }

    /// The rows with each cell in the column that `targets` gives it.
    fn arranged(&self, columns: &[EcoString], targets: &[usize], width: usize) -> Result<Table, Failure> {
        let mut rows = vec![vec![Value::Null; width]; self.rows.rows.len()];
        for (index, (row, given)) in rows.iter_mut().zip(&self.rows.rows).enumerate() {
            for (cell, &column) in given.iter().zip(targets).filter(|(cell, _)| !cell.is_null()) {
                if !std::mem::replace(&mut row[column], cell.clone()).is_null() {
                    let name = &columns[column];
                    return Err(self.refusal(format!("item {index} has two values for the column `{name}`")));
                }
            }
        }
        Ok(Table { columns: columns.to_vec(), rows })
    }

    /// Finds a column by its name, or else by its name in another case or with spaces for underscores.
    fn finder(&self, columns: &[EcoString]) -> impl Fn(&str) -> Result<usize, Failure> {
        let loose = |name: &str| plain_column(name).collect::<String>();
        let exact: HashMap<&str, usize> = columns.iter().map(EcoString::as_str).zip(0..).collect();
        let similar: HashMap<String, usize> = columns.iter().map(|name| loose(name)).zip(0..).collect();
        move |name| {
            let unknown =
                || self.refusal(format!("it has no column `{}`: its columns are {}", name.trim(), columns.join(", ")));
            exact.get(name).or_else(|| similar.get(&loose(name))).copied().ok_or_else(unknown)
        }
    }

    pub fn warn(&mut self, warnings: impl IntoIterator<Item = String>) {
        self.warnings.extend(warnings.into_iter().map(|warning| format!("{}: {warning}", self.path)));
    }

    pub fn refusal(&self, reason: impl std::fmt::Display) -> Failure {
        Failure::new(format!("cannot add rows to {}: {reason}", self.path)).kind("invalid")
    }
}

/// A cell as it is compared, so that one that was written and read back equals the original.
///
/// Where numbers are added, `10.50` in a file is 10.5. Among texts, clause `1.10` is not clause `1.1`.
fn comparable(cell: &Value, numeric: bool) -> EcoString {
    let text = if cell.is_null() { EcoString::new() } else { cell.to_text() };
    let is_decimal = text.split_once(',').is_some_and(|(a, b)| a.parse::<i64>().is_ok() && b.parse::<u64>().is_ok());
    let text = if is_decimal { text.replace(",", ".") } else { text.trim().into() };
    match text.parse::<f64>() {
        Ok(number) if numeric && text.contains('.') => Value::from(number).to_text(),
        _ => text,
    }
}
