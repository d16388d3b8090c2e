//! Writing numbers as the column that they go into has them.
//!
//! Rows that were read from CSV hold their numbers as text, in the spelling of the file that they came from.

use promptscript_core::table::{Table, decimal_mark, is_blank, plain_number, read_number, settled};
use promptscript_core::{Value, excerpt};

/// The digits that a spreadsheet keeps of a number.
const DIGITS: usize = 15;

fn filled(table: &Table, column: usize) -> impl DoubleEndedIterator<Item = &Value> {
    table.rows.iter().filter_map(move |row| row.get(column)).filter(|cell| !is_blank(cell))
}

/// The last cell of a column that holds something.
pub fn last_filled(table: &Table, column: usize) -> Option<&Value> {
    filled(table, column).next_back()
}

fn name(table: &Table, column: usize) -> String {
    table.columns.get(column).map_or_else(|| format!("column {}", column + 1), |name| format!("the column `{name}`"))
}

/// Gives new rows the decimal mark of the columns of a CSV file, or says why one of them cannot have it.
pub fn for_csv(above: &Table, new: &mut Table) -> Result<(), String> {
    for column in 0..above.columns.len() {
        let has_mark = |cell: &Value| cell.to_text().contains(['.', ',']);
        let Some(mark) = filled(new, column).any(has_mark).then(|| decimal_mark(above, column)).flatten() else {
            continue;
        };
        let is_number = |cell: &&Value| plain_number(&cell.to_text(), Some(mark)).is_some();
        let holds_numbers = filled(above, column).filter(is_number).count() * 2 > filled(above, column).count();
        let own = decimal_mark(new, column);
        for cell in new.rows.iter_mut().map(|row| &mut row[column]) {
            let spelled = match &*cell {
                Value::Float(_) => cell.to_text().replace(".", &mark.to_string()).into(),
                Value::Text(text) if holds_numbers => respelled(text, own, mark).map_err(|[whole, part]| {
                    let place = name(above, column);
                    format!(
                        "{place} has decimal commas, so the text `{text}` could be {whole} or {part}: give a number"
                    )
                })?,
                _ => continue,
            };
            *cell = (mark == ',').then(|| settled(&spelled)).flatten().unwrap_or(spelled).into();
        }
    }
    Ok(())
}

/// A text from a column whose decimal mark is `own`, with another mark. The error is its two readings.
fn respelled(text: &str, own: Option<char>, mark: char) -> Result<String, [String; 2]> {
    match (plain_number(text, own), read_number(text, mark)) {
        (Some(meant), Some(read)) if meant != read && own.is_none() => Err([read, meant.replace('.', ",")]),
        (Some(meant), read) if read.as_ref() != Some(&meant) => Ok(meant.replace('.', &mark.to_string())),
        _ => Ok(text.into()),
    }
}

/// What was made of the texts for a sheet.
#[derive(Default)]
pub struct Typed {
    /// The columns that were taken for amounts of money.
    pub amounts: Vec<usize>,
    pub warnings: Vec<String>,
}

/// Turns texts into numbers where the cell above is one. With nothing above, only a column of amounts is turned: the
/// number 1.1 would not do for clause `1.10`, and an order's number may be meant as text.
pub fn for_sheet(above: &Table, new: &mut Table) -> Typed {
    let mut typed = Typed::default();
    for column in 0..new.rows.first().map_or(0, Vec::len) {
        let (own, place) = (decimal_mark(new, column), name(new, column));
        let decimals = |cell: &Value| Some(quantity(cell, own)?.split_once('.').map_or(0, |(_, part)| part.len()));
        let texts = filled(new, column).filter(|cell| cell.as_f64().is_none());
        let decimals = texts.map(decimals).collect::<Option<Vec<_>>>().unwrap_or_default();
        let is_numeric = match last_filled(above, column) {
            Some(cell) if cell.as_f64().is_some() => true,
            None if decimals.contains(&2) && decimals.iter().all(|count| matches!(count, 0 | 2)) => {
                typed.amounts.push(column);
                true
            }
            last => {
                if decimals.iter().any(|&count| count > 0 || last.is_none()) {
                    let advice = "if they are to be added up, give them through toNumber";
                    typed.warnings.push(format!("the numbers in {place} were stored as text: {advice}"));
                }
                false
            }
        };
        if !is_numeric {
            continue;
        }
        for cell in new.rows.iter_mut().map(|row| &mut row[column]) {
            if let Some(number) = quantity(cell, own).and_then(|digits| digits.parse::<f64>().ok()) {
                *cell = number.into();
            }
        }
        if let Some(text) = filled(new, column).find_map(Value::as_str) {
            typed.warnings.push(format!("{place} holds numbers, but `{}` was stored as text", excerpt(text, 40)));
        }
    }
    typed
}

/// The number that a text spells, unless storing that would lose something: the zero of a code, the `+` of a phone
/// number, or digits.
fn quantity(cell: &Value, mark: Option<char>) -> Option<String> {
    let text = cell.as_str()?.trim();
    let number = plain_number(text, mark)?;
    let (whole, fraction) = number.split_once('.').unwrap_or((&number, ""));
    let whole = whole.trim_start_matches('-');
    let is_code = (whole.len() > 1 && whole.starts_with('0')) || (text.starts_with('+') && fraction.is_empty());
    (!is_code && whole.len() + fraction.trim_end_matches('0').len() <= DIGITS).then_some(number)
}
