//! How a value is laid out as a document.

use std::sync::Arc;

use promptscript_core::table::{Table, is_blank, is_figure};
use promptscript_core::units::show_size;
use promptscript_core::{EcoString, Failure, File, Object, Type, Value};

/// The largest input, as [`Value::size`] measures it.
const MAX_INPUT: usize = 16 << 20;
/// The most cells in all of a document's tables of data.
const MAX_CELLS: usize = 500_000;
/// The most lines of text, and the most signs that may be Markdown. Each takes hundreds of bytes to lay out.
const MAX_LINES: usize = 250_000;
const MAX_SIGNS: usize = 1_000_000;

/// One stretch of a document. Only `Markdown` is read as markup: all other text stays as it is.
pub enum Part {
    Markdown(EcoString),
    Heading(usize, EcoString),
    Table(Table),
    Image(Arc<File>),
}

pub fn of(input: &Value, title: Option<&str>) -> Result<Vec<Part>, Failure> {
    let too_large =
        |limit: String| Failure::new(format!("a document holds at most {limit}: make several")).kind("too_large");
    if input.size() > MAX_INPUT {
        return Err(too_large(format!("{} of text and data", show_size(MAX_INPUT as u64))));
    }
    let mut parts =
        Parts { parts: title.map(|title| Part::Heading(1, title.into())).into_iter().collect(), ..Parts::default() };
    parts.add(input, 2)?;
    match parts {
        Parts { cells, .. } if cells > MAX_CELLS => Err(too_large(format!("{MAX_CELLS} cells"))),
        Parts { lines, .. } if lines > MAX_LINES => Err(too_large(format!("{MAX_LINES} lines of text"))),
        Parts { signs, .. } if signs > MAX_SIGNS => Err(too_large(format!("{MAX_SIGNS} signs of Markdown"))),
        Parts { parts, .. } if parts.is_empty() => {
            Err("there is nothing to put in the document: the input is empty".into())
        }
        Parts { parts, .. } => Ok(parts),
    }
}

/// The image that a value is, if it is one.
pub fn image(value: &Value) -> Option<&Arc<File>> {
    value.as_file().filter(|file| file.kind == Type::Image)
}

/// A cell's text. A list of plain values reads as one line.
pub fn cell_text(cell: &Value) -> EcoString {
    match cell {
        Value::Null => EcoString::new(),
        Value::List(items) if items.depth() == 1 => items.iter().map(cell_text).collect::<Vec<_>>().join(", ").into(),
        other => other.to_text(),
    }
}

/// Whether a column holds only figures, which line up on the right.
pub fn is_numeric(table: &Table, column: usize) -> bool {
    let mut cells = table.rows.iter().map(|row| &row[column]).filter(|cell| !is_blank(cell));
    !table.columns.is_empty() && cells.next().is_some_and(is_figure) && cells.all(is_figure)
}

#[derive(Default)]
struct Parts {
    parts: Vec<Part>,
    cells: usize,
    lines: usize,
    signs: usize,
}

impl Parts {
    /// Adds a value, whose keys become headings of `level` where they need to.
    fn add(&mut self, value: &Value, level: usize) -> Result<(), Failure> {
        match value {
            Value::Result(result) if result.success() => self.add(&result.output, level)?,
            Value::Result(result) => {
                return Err(format!("a part of the document is a failed result: {}", result.error).into());
            }
            Value::File(file) if file.kind == Type::Image => self.parts.push(Part::Image(file.clone())),
            Value::File(file) => {
                return Err(format!("{} is not an image: get its text with unpack.mod first", file.name()).into());
            }
            Value::Object(object) => self.add_object(object, level)?,
            Value::List(items) => {
                let is_row = |item: &Value| matches!(item, Value::List(_)) && item.depth() == 1;
                let one_table = |a: &Value, b: &Value| {
                    matches!((a, b), (Value::Object(_), Value::Object(_))) || (is_row(a) && is_row(b))
                };
                for group in items.chunk_by(one_table) {
                    match group {
                        [item] if !matches!(item, Value::Object(_)) => self.add(item, level)?,
                        _ if self.cells > MAX_CELLS => break,
                        rows => self.add_table(Table::of(&rows.to_vec().into())?),
                    }
                }
            }
            blank if is_blank(blank) => {}
            other => self.add_text(other.to_text()),
        }
        Ok(())
    }

    /// Plain fields are a table of names and values. Anything larger is a section under its name.
    fn add_object(&mut self, object: &Object, level: usize) -> Result<(), Failure> {
        let is_plain = |value: &Value| {
            value.depth() == 0 && value.as_file().is_none() && !value.as_str().is_some_and(|text| text.contains('\n'))
        };
        let fields: Vec<_> = object.iter().collect();
        for group in fields.chunk_by(|a, b| is_plain(a.1) && is_plain(b.1)) {
            match group {
                [(name, value)] if !is_plain(value) => {
                    self.parts.push(Part::Heading(level.min(6), (*name).clone()));
                    self.add(value, level + 1)?;
                }
                _ => {
                    let rows = group.iter().map(|&(name, value)| vec![name.clone().into(), value.clone()]).collect();
                    self.add_table(Table { columns: Vec::new(), rows });
                }
            }
        }
        Ok(())
    }

    /// The text is measured without parsing it, which would itself take the memory.
    fn add_text(&mut self, text: EcoString) {
        self.lines += text.split(['\n', '\r']).filter(|line| !line.trim().is_empty()).count();
        self.signs += text.bytes().filter(|byte| b"*_~`$[]<>|&\\".contains(byte)).count();
        self.parts.push(Part::Markdown(text));
    }

    fn add_table(&mut self, table: Table) {
        let cells = table.rows.iter().map(Vec::len).sum::<usize>();
        self.cells += cells;
        self.parts.extend((cells > 0).then_some(Part::Table(table)));
    }
}
