//! Which rows to add to a table, and in which of its columns.

use std::collections::{HashMap, HashSet};

use promptscript_core::table::{Found, Table, check_size, inert, is_blank};
use promptscript_core::{EcoString, Failure, Value, plain_column};

/// Rows that are to be added to a file.
pub struct Addition<'a> {
    pub path: &'a str,
    rows: &'a Table,
    unique: Option<&'a str>,
    /// How many of the rows were new.
    pub added: usize,
    pub warnings: Vec<String>,
}

impl<'a> Addition<'a> {
    pub fn new(path: &'a str, rows: &'a Table, unique: Option<&'a str>) -> Self {
        Self { path, rows, unique, added: 0, warnings: Vec::new() }
    }

    /// What to write under a table: the new rows, with each cell at its column's place in the file, and a
    /// header if the file has none yet.
    pub fn under(&mut self, found: &Found) -> Result<Table, Failure> {
        let is_new = found.table.columns.is_empty();
        let columns = if is_new { &self.rows.columns } else { &found.table.columns };
        let find = self.finder(columns);
        let given = self.rows.rows.first().map_or(0, Vec::len);
        let width = if is_new { given } else { columns.len() };
        let targets: Vec<usize> = match &self.rows.columns[..] {
            [] if given > width => {
                return Err(self.refusal(format!("a row has {given} cells, but it has {width} columns")));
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
        let is_numeric = |column: usize| {
            let source = targets.iter().position(|&target| target == column);
            source.is_some_and(|at| self.rows.rows.iter().any(|row| row[at].as_f64().is_some()))
        };
        let kinds: Vec<_> = keys.iter().map(|&column| (column, is_numeric(column))).collect();
        let key = |row: &Vec<Value>| {
            kinds.iter().map(|&(column, numeric)| comparable(&row[column], numeric)).collect::<Vec<_>>()
        };
        let mut seen: HashSet<_> = found.table.rows.iter().map(key).collect();
        let span = found.positions.last().map_or(width, |last| last + 1);
        check_size(span, self.rows.rows.len())?;

        let mut rows = Vec::new();
        for (index, given) in self.rows.rows.iter().enumerate() {
            let mut row = vec![Value::Null; width];
            for (cell, &column) in given.iter().zip(&targets).filter(|(cell, _)| !cell.is_null()) {
                if !std::mem::replace(&mut row[column], cell.clone()).is_null() {
                    return Err(
                        self.refusal(format!("item {index} has two values for the column `{}`", columns[column]))
                    );
                }
            }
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
        drop(find);
        self.added = rows.len();
        if let Some(total) = found.table.total_row().filter(|_| !rows.is_empty()) {
            self.warnings.push(format!("{}: the rows were added under the row `{total}`", self.path));
        }
        Ok(Table { columns: if is_new { columns.clone() } else { Vec::new() }, rows })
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

    pub fn refusal(&self, reason: impl std::fmt::Display) -> Failure {
        Failure::new(format!("cannot add rows to {}: {reason}", self.path)).kind("invalid")
    }
}

/// A cell as it is compared, so that one that was written and read back equals the original.
///
/// Where numbers are added, `10.50` in a file is 10.5. Among texts, clause `1.10` is not clause `1.1`.
fn comparable(cell: &Value, numeric: bool) -> EcoString {
    let text = inert(cell);
    let is_decimal = text.split_once(',').is_some_and(|(a, b)| a.parse::<i64>().is_ok() && b.parse::<u64>().is_ok());
    let text = if is_decimal { text.replace(",", ".") } else { text.trim().into() };
    match text.parse::<f64>() {
        Ok(number) if numeric && text.contains('.') => Value::from(number).to_text(),
        _ => text,
    }
}
