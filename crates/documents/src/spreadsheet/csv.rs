//! Writing CSV files, and adding to them in their own dialect.

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};
use promptscript_core::Failure;
use promptscript_core::table::{Csv, Table, csv_line};

use super::append::Addition;
use super::figures;
use crate::read::{self, Choice, Unreadable};

pub fn lines(table: &Table, separator: char, ending: &str) -> String {
    table.header().iter().chain(&table.rows).map(|row| csv_line(row, separator) + ending).collect()
}

/// The file with rows added. Every byte that it had stays as it was.
pub fn append(
    mut file: Vec<u8>,
    addition: &mut Addition,
    choice: &Choice,
    usual_separator: char,
    encoding: Option<&str>,
) -> Result<Option<Vec<u8>>, Failure> {
    let path = addition.path;
    let text = read::decode(&file, encoding).map_err(|error| error.of(path))?;
    let invalid = |fault| Unreadable::from(fault).of(path);
    let is_blank = text.trim().is_empty();
    let separator = choice.separator.or((is_blank || usual_separator != ',').then_some(usual_separator));
    let Csv { separator, rows } = Csv::split(&text, separator).map_err(invalid)?;
    let found = Table::find(rows, choice.header.filter(|_| !is_blank)).map_err(invalid)?;
    let new = addition.under(&found, |new| figures::for_csv(&found.table, new))?;
    if new.rows.is_empty() && !file.is_empty() {
        return Ok(None);
    }
    let ending = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let start = if text.is_empty() || text.ends_with(['\r', '\n']) { "" } else { ending };
    let added = start.to_owned() + &lines(&new, separator, ending);
    let named = read::encoding(encoding).map_err(|error| error.of(path))?;
    let encoding = Encoding::for_bom(&file).map_or(named, |(marked, _)| marked);
    let unwritable = || {
        addition
            .refusal(format_args!("the rows hold a character that {} lacks: save the file as UTF-8", encoding.name()))
    };
    file.extend(encode(&added, encoding).ok_or_else(unwritable)?);
    Ok(Some(file))
}

fn encode(text: &str, encoding: &'static Encoding) -> Option<Vec<u8>> {
    if encoding == UTF_16LE || encoding == UTF_16BE {
        let bytes = if encoding == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
        return Some(text.encode_utf16().flat_map(bytes).collect());
    }
    let (bytes, _, lossy) = encoding.encode(text);
    (!lossy).then(|| bytes.into_owned())
}
