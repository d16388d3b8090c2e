//! Numbers as tables spell them: with either decimal mark, and grouped thousands.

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

/// The number that a text spells with this decimal mark, as in `-1234.50`. It keeps every digit.
pub fn read_number(text: &str, decimal: char) -> Option<String> {
    let (whole, fraction) = split(text, decimal)?;
    let sign = if without_minus(text).is_some() { "-" } else { "" };
    let point = if fraction.is_empty() { "" } else { "." };
    Some(format!("{sign}{}{point}{fraction}", whole.replace(|c: char| !c.is_ascii_digit(), "")))
}

/// The same with whichever mark fits. Where both do, `usual` decides. Without that a point is decimal, and `1,234` is
/// not read.
pub fn plain_number(text: &str, usual: Option<char>) -> Option<String> {
    match (read_number(text, '.'), read_number(text, ',')) {
        (Some(_), Some(_)) if usual.is_none() && text.contains(',') => None,
        (point, comma) if usual == Some(',') => comma.or(point),
        (point, comma) => point.or(comma),
    }
}

/// The decimal mark that some numbers in a column must have, unless others must have the other one.
pub fn decimal_mark(table: &Table, column: usize) -> Option<char> {
    let texts = table.rows.iter().filter_map(|row| row.get(column)?.as_str());
    let marked = texts.filter(|text| text.bytes().any(|byte| matches!(byte, b'.' | b',')));
    let mut marks = marked.filter_map(|text| match (split(text, '.'), split(text, ',')) {
        (Some(_), None) => Some('.'),
        (None, Some(_)) => Some(','),
        _ => None,
    });
    marks.next().filter(|&first| marks.all(|mark| mark == first))
}

/// For a number among decimal commas that could be read two ways, a spelling that cannot: `1234` for `1.234`, and
/// `1,2340` for `1,234`. The comma stays, since a point would mean thousands if the cell were written back.
pub fn settled(text: &str) -> Option<String> {
    let last = text.rfind(|c: char| c.is_ascii_digit()).filter(|_| text.contains(['.', ',']))?;
    split(text, ',').and(split(text, '.'))?;
    let (digits, sign) = text.split_at(last + 1);
    Some(if text.contains(',') { format!("{digits}0{sign}") } else { text.replace('.', "") })
}

/// Settles the cells of each column that has decimal commas. Whoever converts one cell can no longer see its column.
pub(super) fn settle_ambiguous(table: &mut Table) {
    for column in 0..table.columns.len() {
        if decimal_mark(table, column) != Some(',') {
            continue;
        }
        for cell in table.rows.iter_mut().map(|row| &mut row[column]) {
            if let Some(text) = cell.as_str().and_then(settled) {
                *cell = Value::from(text);
            }
        }
    }
}
