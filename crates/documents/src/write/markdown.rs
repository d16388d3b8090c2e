//! A document as Markdown that loads nothing from elsewhere when it is viewed.

use promptscript_core::table::Table;
use promptscript_core::{Failure, Value};
use pulldown_cmark::{Event, Tag};

use super::events::{description, is_line_break, is_safe_link, parser};
use super::parts::{Part, cell_text, image, is_numeric};
use super::pictures::Pictures;

pub fn write(parts: &[Part], pictures: &mut Pictures) -> Result<String, Failure> {
    let part = |part: &Part| match part {
        Part::Markdown(text) => disarmed(text, pictures),
        Part::Heading(level, text) => Ok(format!("{} {}", "#".repeat(*level), escape(text))),
        Part::Table(rows) => table(rows, pictures),
        Part::Image(file) => picture(&file.path, "", pictures),
    };
    Ok(parts.iter().map(part).collect::<Result<Vec<_>, _>>()?.join("\n\n") + "\n")
}

/// The author's own Markdown, with its HTML as text and its images inside it.
fn disarmed(text: &str, pictures: &mut Pictures) -> Result<String, Failure> {
    let (mut events, mut out, mut copied) = (parser(text).into_offset_iter(), String::new(), 0);
    while let Some((event, span)) = events.next() {
        let replacement = match event {
            Event::Start(Tag::Image { dest_url, .. }) => {
                picture(&dest_url, &description(events.by_ref().map(|(event, _)| event)), pictures)?
            }
            Event::Html(html) | Event::InlineHtml(html) if !is_line_break(&html) => {
                text[span.clone()].replace('<', "&lt;").replace("![", "!&#91;")
            }
            _ => continue,
        };
        if span.start >= copied {
            out.extend([&text[copied..span.start], &replacement]);
            copied = span.end;
        }
    }
    Ok((out + &text[copied..]).trim_end().into())
}

fn picture(path: &str, description: &str, pictures: &mut Pictures) -> Result<String, Failure> {
    let or = |other: &str| escape(if description.is_empty() { other } else { description });
    Ok(match pictures.file(path)? {
        Some(picture) => format!("![{}]({})", or(&picture.description), picture.data_url()),
        // The space keeps a `!` before it from making an image of the link.
        None if is_safe_link(path) => format!(" [{}](<{}>)", or(path), path.replace(['<', '>', '\\', '\n'], "")),
        None => format!("\\[{}\\]", or("image")),
    })
}

fn table(table: &Table, pictures: &mut Pictures) -> Result<String, Failure> {
    let width = table.rows[0].len();
    let line = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    let mut row = |cells: &Vec<Value>| {
        let cell =
            |cell| image(cell).map_or_else(|| Ok(escape(&cell_text(cell))), |file| picture(&file.path, "", pictures));
        cells.iter().map(cell).collect::<Result<_, _>>().map(line)
    };
    let header = row(&table.header().unwrap_or_else(|| vec![Value::Null; width]));
    let rule = line((0..width).map(|column| if is_numeric(table, column) { "---:" } else { "---" }.into()).collect());
    Ok([header, Ok(rule)].into_iter().chain(table.rows.iter().map(row)).collect::<Result<Vec<_>, _>>()?.join("\n"))
}

/// Text as one line of Markdown that shows just that text.
fn escape(text: &str) -> String {
    let mut out = String::new();
    for c in text.chars() {
        match c {
            '\n' => out.push_str("<br>"),
            '\r' => {}
            '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '|' | '~' | '&' | '$' | '#' => out.extend(['\\', c]),
            _ => out.push(c),
        }
    }
    out
}
