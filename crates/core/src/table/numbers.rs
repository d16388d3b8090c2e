//! Numbers with a decimal comma.

use super::Table;
use crate::Value;

/// What is left of a negative number without its sign, which ledgers write as `(12.50)` or `12.50-`.
pub fn without_minus(text: &str) -> Option<&str> {
    let bracketed = || text.strip_prefix('(')?.strip_suffix(')');
    text.strip_prefix(['-', '−']).or_else(|| text.strip_suffix('-')).or_else(bracketed)
}

/// The digits before and after the decimal mark, if the text is a number with that mark.
fn split(text: &str, decimal: char) -> Option<(&str, &str)> {
    let unsigned = without_minus(text).or_else(|| text.strip_prefix('+')).unwrap_or(text);
    let (whole, fraction) = unsigned.split_once(decimal).unwrap_or((unsigned, ""));
    let digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
    let mut groups = whole.split(['.', ',', ' ', '\u{a0}', '\u{202f}', '\'']);
    let first = groups.next()?;
    let leads = first.len() == whole.len() || (first.len() <= 3 && !first.starts_with('0'));
    let grouped = leads && groups.all(|group| group.len() == 3 && digits(group));
    (!first.is_empty() && digits(first) && grouped && digits(fraction)).then_some((whole, fraction))
}

/// Whether the text is a number, with either decimal mark.
pub(super) fn is_number(text: &str) -> bool {
    split(text, ',').is_some() || split(text, '.').is_some() || text.parse().is_ok_and(f64::is_finite)
}

/// Whether some numbers in a column can only have a decimal comma, and none can only have a point.
pub fn has_decimal_commas(table: &Table, column: usize) -> bool {
    let texts = || table.rows.iter().filter_map(|row| row[column].as_str());
    let only = |mark, other| texts().any(|text| split(text, mark).is_some() && split(text, other).is_none());
    only(',', '.') && !only('.', ',')
}

/// Respells the cells that could be read two ways, `1.234` and `1,234`, in a column whose other cells
/// have decimal commas. Whoever converts one cell can no longer see its column.
pub(super) fn settle_ambiguous(table: &mut Table) {
    for column in 0..table.columns.len() {
        if !has_decimal_commas(table, column) {
            continue;
        }
        for cell in table.rows.iter_mut().map(|row| &mut row[column]) {
            let ambiguous = |text: &&str| text.contains(['.', ',']) && split(text, ',').and(split(text, '.')).is_some();
            if let Some(text) = cell.as_str().filter(ambiguous) {
                *cell = Value::from(text.replace('.', "").replace(',', "."));
            }
        }
    }
}
