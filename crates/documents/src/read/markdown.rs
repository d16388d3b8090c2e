//! Structure as Markdown.
//!
//! A document's own characters are not escaped, as they would be for display: scripts search this text, and
//! models quote it.

use markkit::ir::{ListItem, Node, TableCell};

/// The furthest that one cell may reach across a table.
const MAX_SPAN: usize = 64;

/// Stands on both sides of a number that an item of a list has of its own, before its text. It is a noncharacter.
pub const NUMBERED: char = '\u{fdd0}';

/// A table whose first row is its header.
pub fn table(mut rows: Vec<Vec<String>>) -> String {
    let width = rows.iter().map(Vec::len).max().unwrap_or(0);
    if width == 0 {
        return String::new();
    }
    rows[0].resize(width, String::new());
    rows.insert(1, vec!["---".into(); width]);
    let mut out = String::new();
    for row in rows {
        out.push_str(if out.is_empty() { "|" } else { "\n|" });
        row.iter().for_each(|cell| out.extend([" ", &one_line(cell).replace('|', "\\|"), " |"]));
    }
    out
}

fn one_line(text: &str) -> String {
    text.lines().map(str::trim).filter(|line| !line.is_empty()).collect::<Vec<_>>().join(" ")
}

/// Blocks with an empty line between them. Inline nodes that stand together are one block.
pub fn blocks(nodes: &[Node]) -> String {
    joined(nodes, "\n\n", block)
}

fn joined(nodes: &[Node], between: &str, block: fn(&Node) -> String) -> String {
    let groups = nodes.chunk_by(|a, b| a.is_inline() && b.is_inline());
    let texts = groups.map(|group| if group[0].is_inline() { inline(group).trim().into() } else { block(&group[0]) });
    texts.filter(|text| !text.is_empty()).collect::<Vec<_>>().join(between)
}

/// Text after a marker, with its other lines under the first.
fn hanging(marker: &str, text: &str) -> String {
    format!("{marker}{}", text.replace('\n', &format!("\n{}", " ".repeat(marker.len()))))
}

fn block(node: &Node) -> String {
    match node {
        Node::Heading { level, children, .. } => {
            format!("{} {}", "#".repeat((*level).into()), one_line(&inline(children)))
        }
        Node::List { ordered, start, items, .. } => {
            let mut next = start.unwrap_or(1);
            let line = |item: &ListItem| {
                let text = joined(&item.children, "\n", block);
                let (number, text) = own_number(&text).unwrap_or((next, &text));
                next = number.saturating_add(1);
                hanging(&if *ordered { format!("{number}. ") } else { "- ".into() }, text)
            };
            items.iter().map(line).collect::<Vec<_>>().join("\n")
        }
        Node::BlockQuote { children, .. } => format!("> {}", blocks(children).replace('\n', "\n> ")),
        Node::CodeBlock { language, code, .. } => {
            format!("```{}\n{}\n```", language.as_deref().unwrap_or(""), code.trim_end())
        }
        Node::Table { headers, rows, .. } => table(grid([headers].into_iter().chain(rows))),
        Node::MathBlock { tex, .. } => format!("$${tex}$$"),
        Node::FootnoteDefinition { label, children, .. } => format!("[^{label}]: {}", one_line(&blocks(children))),
        Node::ThematicBreak => "---".into(),
        other => children(other, "\n\n", blocks),
    }
}

/// The number that an item gives itself, and the rest of its text.
fn own_number(item: &str) -> Option<(u64, &str)> {
    let (number, text) = item.strip_prefix(NUMBERED)?.split_once(NUMBERED)?;
    Some((number.parse().ok()?, text.trim_start()))
}

fn children(node: &Node, between: &str, write: fn(&[Node]) -> String) -> String {
    let mut texts = Vec::new();
    node.for_each_child_list_ref(&mut |nodes| texts.push(write(nodes)));
    texts.join(between)
}

/// Blocks as the text of one cell, in which a table is only its cells in order.
fn flat(nodes: &[Node]) -> String {
    joined(nodes, " ", |node| {
        if matches!(node, Node::List { .. }) { block(node) } else { children(node, " ", flat) + code(node) }
    })
}

fn code(node: &Node) -> &str {
    if let Node::CodeBlock { code: text, .. } | Node::MathBlock { tex: text, .. } = node { text } else { "" }
}

/// The text of each cell, with empty ones where a merged cell reaches.
fn grid<'a>(rows: impl Iterator<Item = &'a Vec<TableCell>>) -> Vec<Vec<String>> {
    let (mut grid, mut taken_until) = (Vec::new(), Vec::new());
    for (at, cells) in rows.filter(|cells| !cells.is_empty()).enumerate() {
        let mut row = Vec::new();
        for cell in cells {
            while taken_until.get(row.len()).is_some_and(|&until| until > at) {
                row.push(String::new());
            }
            let span = row.len()..row.len() + (cell.colspan as usize).clamp(1, MAX_SPAN);
            row.push(flat(&cell.children));
            row.resize(span.end, String::new());
            taken_until.resize(taken_until.len().max(span.end), 0);
            taken_until[span].fill(at + cell.rowspan as usize);
        }
        grid.push(row);
    }
    grid
}

fn inline(nodes: &[Node]) -> String {
    // Markers must touch the words that they enclose.
    let enclosed = |open: &str, children: &[Node], close: &str| match inline(children) {
        text if text.trim().is_empty() => text,
        text => text.replacen(text.trim(), &format!("{open}{}{close}", text.trim()), 1),
    };
    let text = |node: &Node| match node {
        Node::Text(text) => text.clone(),
        Node::Bold { children } => enclosed("**", children, "**"),
        Node::Italic { children } => enclosed("*", children, "*"),
        Node::Strikethrough { children } => enclosed("~~", children, "~~"),
        Node::Link { url, children, .. } if url.is_empty() || url.starts_with('#') || inline(children) == *url => {
            inline(children)
        }
        Node::Link { url, children, .. } => enclosed("[", children, &format!("]({})", url.replace(' ', "%20"))),
        Node::Image { alt, .. } => picture(alt),
        Node::InlineCode(code) => format!("`{code}`"),
        Node::Math { tex } => format!("${tex}$"),
        Node::FootnoteReference { label } => format!("[^{label}]"),
        Node::LineBreak => "\n".into(),
        other if other.is_block() => format!(" {} ", flat(std::slice::from_ref(other))),
        other => children(other, "", inline),
    };
    nodes.iter().map(text).collect()
}

fn picture(description: &str) -> String {
    if description.trim().is_empty() { String::new() } else { format!("(picture: {})", one_line(description)) }
}
