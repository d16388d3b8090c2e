//! Which row names the columns.

use super::numbers::is_number;
use super::{Row, SAMPLE, invalid, is_blank, is_figure};
use crate::{Fault, Value};

/// The index of the header: the first row, unless a row of names below shows it to be a title or a note. There is none
/// if the first row is plainly a record.
pub(super) fn find(rows: &[Row]) -> Result<Option<usize>, Fault> {
    let rows = &rows[..rows.len().min(SAMPLE)];
    let is_comment = |row: &Row| row.cells[0].as_str().is_some_and(|text| text.starts_with("# "));
    let mut header = rows.iter().position(|row| !is_comment(row)).filter(|&at| rows[at].reads_as_names()).unwrap_or(0);
    for (at, row) in rows.iter().enumerate().skip(header + 1) {
        let (above, below) = (&rows[header], &rows[at + 1..]);
        if row.filled() < above.filled() || !row.reads_as_names() {
            continue;
        }
        let (after_gap, names_figures) = (row.line > rows[at - 1].line + 1, names_figures(row, below));
        // Notes such as `Account,12345` are a label and a value each.
        let under_pairs = rows[header..at].iter().all(|row| row.filled() <= 2);
        if row.filled() == above.filled() {
            let is_plain = if is_labelled(above) {
                after_gap || names_figures
            } else {
                after_gap && names_figures && !above.reads_as_names()
            };
            if under_pairs && row.filled() == 2 && is_plain && !is_labelled(row) {
                header = at;
            }
            continue;
        }
        let is_title = above.filled() == 1 && (row.filled() > 2 || !is_blank(&above.cells[0]));
        let is_narrow = above.filled() * 2 <= row.filled();
        let widens = under_pairs && below.first().is_some_and(|next| next.filled() > 2);
        if (after_gap && (is_narrow || names_figures)) || (names_figures && (is_narrow || widens || at == header + 1)) {
            header = at;
        } else if is_title && rows[header..at].iter().all(|row| row.filled() == 1) {
            if above.cells.len() == 1 && !above.cells[0].to_text().contains(' ') {
                return Err(invalid(format!("line {} could be a title or the name of the only column", above.line))
                    .hint("put an empty line under a title, or quotes around a cell that holds the separator"));
            }
            header = at;
        }
    }
    Ok((header > 0 || !is_record(&rows[0], &rows[1..])).then_some(header))
}

/// Whether a row has a word over a column of figures.
fn names_figures(row: &Row, below: &[Row]) -> bool {
    let holds_figures = |column: usize| {
        let mut cells = below.iter().filter_map(|row| row.cells.get(column)).filter(|cell| !is_blank(cell));
        cells.next().is_some_and(is_figure) && cells.all(is_figure)
    };
    row.cells.iter().enumerate().any(|(at, name)| !is_blank(name) && !is_figure(name) && holds_figures(at))
}

/// Whether a row is like `Account:,12345`.
fn is_labelled(row: &Row) -> bool {
    let colons = row.cells.iter().filter(|cell| !is_blank(cell)).map(|cell| cell.to_text().trim_end().ends_with(':'));
    colons.eq([true, false])
}

/// Whether a row is only numbers, or has a decimal, a date or a mail address over another such.
fn is_record(row: &Row, below: &[Row]) -> bool {
    let start = |row: &Row| row.cells.iter().position(|cell| !is_blank(cell));
    let has_empty_corner = below.first().is_some_and(|next| start(next) < start(row));
    if has_empty_corner || names_figures(row, below) {
        return false;
    }
    let is_numeric = |cell: &Value| is_number(&cell.to_text());
    let is_address = |cell: &Value| {
        let parts = cell.as_str().filter(|text| !text.contains(' ')).and_then(|text| text.split_once('@'));
        parts.is_some_and(|(name, host)| !name.is_empty() && host.contains('.') && host.ends_with(char::is_alphabetic))
    };
    let marks = |cell: &Value| cell.to_text().chars().filter(|c| !c.is_ascii_digit()).collect::<String>();
    let is_datum = |(column, cell): (usize, &Value)| {
        let next = below.iter().find_map(|row| row.cells.get(column).filter(|cell| !is_blank(cell)));
        let next = if below.is_empty() { Some(cell) } else { next };
        next.is_some_and(|next| match () {
            () if is_numeric(cell) => marks(cell).contains(['.', ',']) && is_numeric(next),
            () if is_figure(cell) => marks(cell) == marks(next),
            () => is_address(cell) && is_address(next),
        })
    };
    let only_numbers = row.cells.iter().all(|cell| is_blank(cell) || is_numeric(cell)) && !row.reads_as_names();
    only_numbers || row.cells.iter().enumerate().any(is_datum)
}
