//! A Word document as Markdown: everything once, in reading order.
//!
//! markkit's own reader drops text boxes, notes, headers and equations, so only its tree of nodes is used.

mod math;
mod styles;

use std::collections::{HashMap, HashSet};

use markkit::ir::{Node, TableCell};

use self::styles::{Role, Styles};
use super::package::{Package, Relation};
use super::{Content, Result, markdown};
use crate::xml::Element;

/// Word's own limit on the columns of a table.
const MAX_SPAN: u32 = 63;

pub fn read(bytes: &[u8]) -> Result<Content> {
    let mut package = Package::open(bytes)?;
    let main = package.main()?;
    let relations = package.relations(&main)?;
    let paths = |kind: &str| {
        let mut paths: Vec<&str> = relations.values().filter(|r| r.kind == kind).map(|r| r.target.as_str()).collect();
        paths.sort_unstable();
        paths.dedup();
        paths
    };
    let mut settings = |kind| paths(kind).first().map_or(Ok(None), |path| package.part(path));
    let styles = Styles::new(settings("styles")?.as_deref(), settings("numbering")?.as_deref())?;
    let mut reader = Reader { styles, ..Reader::default() };

    let mut seen = HashSet::new();
    for kind in ["header", "body", "footnotes", "endnotes", "footer"] {
        for path in if kind == "body" { vec![main.as_str()] } else { paths(kind) } {
            let Some(xml) = (if kind == "body" { Some(package.required(path)?) } else { package.part(path)? }) else {
                continue;
            };
            reader.links = package.relations(path)?;
            let mut blocks = Vec::new();
            let root = Element::stream(&xml, "body", |element| {
                reader.block(&element, &mut blocks);
                reader.write(std::mem::take(&mut blocks));
            })?;
            reader.block(&root, &mut blocks);
            // Sections often repeat one header.
            if seen.insert(markdown::blocks(&blocks.iter().map(|block| block.node.clone()).collect::<Vec<_>>())) {
                reader.write(blocks);
            }
        }
    }
    let notes =
        [(reader.hidden, "its hidden text was left out"), (reader.deleted, "its tracked changes are read as accepted")];
    let warnings = notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note.into()).collect();
    Ok(Content { text: reader.text, warnings, ..Content::default() })
}

/// A paragraph or a table, with its place in a list.
struct Block {
    node: Node,
    item: Option<(usize, String)>,
}

impl From<Node> for Block {
    fn from(node: Node) -> Self {
        Self { node, item: None }
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Emphasis {
    bold: bool,
    italic: bool,
    struck: bool,
    raised: bool,
}

/// The content of one paragraph.
#[derive(Default)]
struct Inlines {
    pieces: Vec<(Emphasis, Node)>,
    /// The text boxes that are anchored in it, which follow it.
    boxes: Vec<Block>,
}

impl Inlines {
    fn text(&mut self, text: &str, emphasis: Emphasis) {
        match self.pieces.last_mut() {
            Some((same, Node::Text(last))) if *same == emphasis => last.push_str(text),
            // An exponent must not become one more digit.
            _ if emphasis.raised && text.starts_with(|c: char| c.is_ascii_digit() || "+-−".contains(c)) => {
                self.pieces.push((emphasis, Node::Text(format!("^{text}"))));
            }
            _ => self.pieces.push((emphasis, Node::Text(text.into()))),
        }
    }

    fn push(&mut self, node: Node) {
        self.pieces.push((Emphasis::default(), node));
    }

    fn take_nodes(&mut self) -> Vec<Node> {
        let wrap = |(emphasis, mut node): (Emphasis, Node)| {
            if emphasis.struck {
                node = Node::Strikethrough { children: vec![node] };
            }
            if emphasis.italic {
                node = Node::Italic { children: vec![node] };
            }
            if emphasis.bold { Node::Bold { children: vec![node] } } else { node }
        };
        self.pieces.drain(..).map(wrap).collect()
    }
}

#[derive(Default)]
struct Reader {
    styles: Styles,
    links: HashMap<String, Relation>,
    text: String,
    /// The widths of the markers of the list items that are open, outermost first.
    indents: Vec<usize>,
    /// The number of each footnote and endnote that is referred to, by its kind and id.
    notes: HashMap<(bool, String), usize>,
    hidden: bool,
    deleted: bool,
}

impl Reader {
    /// Adds blocks to the text. Lists are written here, so that they keep Word's own numbers.
    fn write(&mut self, blocks: Vec<Block>) {
        for Block { node, item } in blocks {
            let rendered = markdown::blocks(&[node]);
            if !self.text.is_empty() {
                self.text += if item.is_some() && !self.indents.is_empty() { "\n" } else { "\n\n" };
            }
            let Some((level, marker)) = item else {
                self.indents.clear();
                self.text += rendered.trim();
                continue;
            };
            self.indents.truncate(level);
            let indent = " ".repeat(self.indents.iter().sum());
            self.text.extend([&indent, &marker, " ", rendered.trim()]);
            self.indents.push(marker.find(' ').unwrap_or(marker.len()) + 1);
        }
    }

    fn block(&mut self, element: &Element, out: &mut Vec<Block>) {
        match element.name() {
            "p" => self.paragraph(element, out),
            "tbl" => out.extend(self.table(element).map(Block::from)),
            "footnote" | "endnote" => {
                let Some(label) = self.notes.get(&note_key(element)).map(usize::to_string) else { return };
                let children = self.contents(element);
                out.push(Node::FootnoteDefinition { label, children, source: None }.into());
            }
            _ => self.shown(element).iter().for_each(|child| self.block(child, out)),
        }
    }

    /// The children that a reader sees: one of several alternatives, and nothing that was deleted.
    fn shown<'e, 'a>(&mut self, element: &'e Element<'a>) -> &'e [Element<'a>] {
        match element.name() {
            "AlternateContent" => element.children.get(..1).unwrap_or_default(),
            "del" | "moveFrom" => {
                self.deleted = true;
                &[]
            }
            "pPr" | "rPr" | "sdtPr" | "rt" => &[],
            _ => &element.children,
        }
    }

    fn paragraph(&mut self, paragraph: &Element, out: &mut Vec<Block>) {
        let mut inlines = Inlines::default();
        self.inline(paragraph, Emphasis::default(), &mut inlines);
        let role = self.styles.role(paragraph);
        let is_blank = |(_, node): &(_, Node)| match node {
            Node::Text(text) => text.trim().is_empty(),
            Node::Image { alt, .. } => alt.trim().is_empty(),
            other => matches!(other, Node::LineBreak),
        };
        if !inlines.pieces.iter().all(is_blank) {
            let mut children = inlines.take_nodes();
            out.push(match role {
                Role::Body => Node::paragraph(children).into(),
                Role::Item { level, marker } => Block { node: Node::paragraph(children), item: Some((level, marker)) },
                Role::Heading { level, number } => {
                    children.splice(..0, number.map(|number| Node::Text(number + " ")));
                    Node::heading(level, children).into()
                }
            });
        }
        out.append(&mut inlines.boxes);
    }

    fn inline(&mut self, element: &Element, mut emphasis: Emphasis, out: &mut Inlines) {
        match element.name() {
            "t" => return out.text(&element.text, emphasis),
            "tab" | "ptab" => return out.text(" ", emphasis),
            "noBreakHyphen" => return out.text("-", emphasis),
            "br" | "cr" => return out.push(Node::LineBreak),
            "txbxContent" => return self.block(element, &mut out.boxes),
            "oMath" => return out.push(Node::Math { tex: math::tex(element) }),
            "docPr" => {
                return out.push(Node::Image {
                    src: String::new(),
                    alt: element.attribute("descr").unwrap_or_default().into(),
                });
            }
            "footnoteReference" | "endnoteReference" => {
                let next = self.notes.len() + 1;
                let label = self.notes.entry(note_key(element)).or_insert(next).to_string();
                return out.push(Node::FootnoteReference { label });
            }
            "hyperlink" => {
                if let Some(link) = element.attribute("id").and_then(|id| self.links.get(&*id)) {
                    let (url, mut inside) = (link.target.clone(), Inlines::default());
                    element.children.iter().for_each(|child| self.inline(child, emphasis, &mut inside));
                    out.push(Node::Link { url, title: None, children: inside.take_nodes() });
                    return out.boxes.append(&mut inside.boxes);
                }
            }
            "r" => {
                let on = |name| {
                    let switch = element.child("rPr").and_then(|properties| properties.child(name));
                    switch.is_some_and(|switch| {
                        !matches!(switch.attribute("val").as_deref(), Some("0" | "false" | "off"))
                    })
                };
                if on("vanish") {
                    self.hidden |= element.child("t").is_some();
                    return;
                }
                let raised = element.value(&["rPr", "vertAlign"]).is_some_and(|place| place == "superscript");
                emphasis = Emphasis { bold: on("b"), italic: on("i"), struck: on("strike") || on("dstrike"), raised };
            }
            _ => {}
        }
        self.shown(element).iter().for_each(|child| self.inline(child, emphasis, out));
    }

    fn table(&mut self, table: &Element) -> Option<Node> {
        let number =
            |element: &Element, path| element.value(path).and_then(|n| n.parse().ok()).map(|n: u32| n.min(MAX_SPAN));
        let mut rows = Vec::new();
        for row in self.named(table, "tr") {
            let mut cells =
                vec![TableCell::new(Vec::new()); number(row, &["trPr", "gridBefore"]).unwrap_or(0) as usize];
            for cell in self.named(row, "tc") {
                let span = number(cell, &["tcPr", "gridSpan"]).unwrap_or(1);
                cells.push(TableCell::new(self.contents(cell)).with_span(span, 1));
            }
            rows.push(cells);
        }
        let has_text = rows.iter().flatten().any(|cell| !cell.children.is_empty());
        has_text.then(|| Node::Table { alignments: Vec::new(), headers: rows.remove(0), rows, source: None })
    }

    /// The rows of a table or the cells of a row, which content controls may wrap.
    fn named<'e, 'a>(&mut self, element: &'e Element<'a>, name: &str) -> Vec<&'e Element<'a>> {
        let inside = |child: &'e Element<'a>| if child.name() == name { vec![child] } else { self.named(child, name) };
        element.children.iter().flat_map(inside).collect()
    }

    /// The blocks inside a cell or a note.
    fn contents(&mut self, element: &Element) -> Vec<Node> {
        let mut blocks = Vec::new();
        element.children.iter().for_each(|child| self.block(child, &mut blocks));
        let marked = |Block { node, item }| item.map(|(_, marker)| Node::Text(marker)).into_iter().chain([node]);
        blocks.into_iter().flat_map(marked).collect()
    }
}

fn note_key(element: &Element) -> (bool, String) {
    (element.name().starts_with("foot"), element.attribute("id").unwrap_or_default().into())
}
