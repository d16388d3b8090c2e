//! A document as a flat list of blocks, which is how pages are filled.

use std::sync::Arc;

use pulldown_cmark::{Alignment, Event, Tag, TagEnd};

use super::events::description;
use super::pictures::Pictures;
use crate::picture::Picture;

/// Lists and quotations that nest deeper than this are indented no further.
const MAX_INDENT: usize = 8;

pub enum Block {
    Paragraph(Paragraph),
    Table(Grid),
    Rule,
}

#[derive(Default)]
pub struct Paragraph {
    pub kind: Kind,
    pub content: Vec<Inline>,
    /// How many lists it is in.
    pub lists: usize,
    /// How many quotations it is in.
    pub quotes: usize,
    /// Set on the first paragraph of a list's item.
    pub marker: Option<Marker>,
}

impl Paragraph {
    /// Whether it is nothing but a picture, which is centred.
    pub fn is_figure(&self) -> bool {
        matches!(self.content[..], [Inline::Picture(..)]) && self.lists == 0
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Kind {
    #[default]
    Body,
    /// With its level, from 1 to 6.
    Heading(usize),
    Code,
}

#[derive(Clone, Copy)]
pub struct Marker {
    /// Which of the document's lists it belongs to.
    pub list: usize,
    /// `None` for a bullet.
    pub number: Option<u64>,
}

pub struct Grid {
    pub alignments: Vec<Alignment>,
    /// Whether the first row names the columns.
    pub has_header: bool,
    pub rows: Vec<Vec<Vec<Inline>>>,
}

impl Grid {
    /// Whether the columns run from right to left, as the first cell's text does.
    pub fn is_rtl(&self) -> bool {
        self.rows.iter().flatten().find(|cell| !cell.is_empty()).is_some_and(|cell| is_rtl(cell))
    }
}

pub enum Inline {
    /// A line break is `\n`.
    Text(String, Style),
    /// With its description.
    Picture(Arc<Picture>, String),
}

#[derive(Clone, Default, PartialEq)]
pub struct Style {
    pub bold: bool,
    pub italic: bool,
    pub struck: bool,
    pub code: bool,
    pub link: Option<Arc<str>>,
}

/// The text of a paragraph, with one character in place of each picture.
pub fn text_of(content: &[Inline]) -> String {
    content.iter().map(Inline::text).collect()
}

/// Whether a paragraph runs from right to left, as its first letter does.
pub fn is_rtl(content: &[Inline]) -> bool {
    unicode_bidi::get_base_direction_full(text_of(content).as_str()) == unicode_bidi::Direction::Rtl
}

impl Inline {
    pub fn text(&self) -> &str {
        if let Self::Text(text, _) = self { text } else { "\u{fffc}" }
    }
}

pub fn fold(events: Vec<Event>, pictures: &Pictures) -> Vec<Block> {
    let (mut events, mut folder) = (events.into_iter(), Folder::default());
    while let Some(event) = events.next() {
        match event {
            Event::Start(Tag::Image { dest_url: key, .. }) => {
                let description = description(events.by_ref());
                folder
                    .open
                    .content
                    .extend(pictures.get(&key).map(|picture| Inline::Picture(picture.clone(), description)));
            }
            Event::Start(tag) => folder.start(tag),
            Event::End(tag) => folder.end(tag),
            Event::Text(text) => folder.text(&text, folder.style()),
            Event::Code(text) => folder.text(&text, Style { code: true, ..folder.style() }),
            Event::FootnoteReference(label) => folder.text(&format!("[{label}]"), folder.style()),
            Event::HardBreak => folder.text("\n", folder.style()),
            Event::Rule => {
                folder.close();
                folder.blocks.push(Block::Rule);
            }
            _ => {}
        }
    }
    folder.blocks
}

#[derive(Default)]
struct Folder {
    blocks: Vec<Block>,
    open: Paragraph,
    styles: Vec<Style>,
    /// The next marker of each open list.
    lists: Vec<Marker>,
    lists_seen: usize,
    quotes: usize,
    grid: Option<Grid>,
    row: Vec<Vec<Inline>>,
}

impl Folder {
    fn style(&self) -> Style {
        self.styles.last().cloned().unwrap_or_default()
    }

    fn text(&mut self, text: &str, style: Style) {
        let text = text.replace('\t', "    ").replace(|c: char| c.is_control() && c != '\n', "");
        match self.open.content.last_mut() {
            Some(Inline::Text(last, same)) if *same == style => last.push_str(&text),
            _ if text.is_empty() => {}
            _ => self.open.content.push(Inline::Text(text, style)),
        }
    }

    /// Ends the open paragraph. An item of a tight list has no tags around its own.
    fn close(&mut self) {
        let open = std::mem::take(&mut self.open);
        if !open.content.is_empty() || open.marker.is_some() {
            let lists = self.lists.len().min(MAX_INDENT);
            self.blocks.push(Block::Paragraph(Paragraph {
                lists,
                quotes: self.quotes.min(MAX_INDENT - lists),
                ..open
            }));
        }
    }

    fn start(&mut self, tag: Tag) {
        let style = self.style();
        match tag {
            Tag::Strong => self.styles.push(Style { bold: true, ..style }),
            Tag::Emphasis => self.styles.push(Style { italic: true, ..style }),
            Tag::Strikethrough => self.styles.push(Style { struck: true, ..style }),
            Tag::Link { dest_url, .. } => self.styles.push(Style { link: Some((*dest_url).into()), ..style }),
            Tag::Heading { level, .. } => self.begin(Kind::Heading(level as usize)),
            Tag::CodeBlock(_) => self.begin(Kind::Code),
            Tag::FootnoteDefinition(label) => self.text(&format!("[{label}] "), style),
            Tag::BlockQuote(_) => {
                self.begin(Kind::Body);
                self.quotes += 1;
            }
            Tag::List(number) => {
                self.close();
                self.lists_seen += 1;
                self.lists.push(Marker { list: self.lists_seen, number });
            }
            Tag::Item => {
                if let Some(next) = self.lists.last_mut() {
                    self.open.marker = Some(*next);
                    next.number = next.number.map(|number| number + 1);
                }
            }
            Tag::Table(alignments) => {
                self.close();
                self.grid = Some(Grid { alignments, has_header: false, rows: Vec::new() });
            }
            _ => {}
        }
    }

    /// Starts a paragraph, which keeps the marker of an item that has no text yet.
    fn begin(&mut self, kind: Kind) {
        if !self.open.content.is_empty() {
            self.close();
        }
        self.open.kind = kind;
    }

    fn end(&mut self, tag: TagEnd) {
        match tag {
            TagEnd::Strong | TagEnd::Emphasis | TagEnd::Strikethrough | TagEnd::Link => drop(self.styles.pop()),
            TagEnd::List(_) => drop(self.lists.pop()),
            TagEnd::BlockQuote(_) => self.quotes -= 1,
            TagEnd::TableCell => self.row.push(std::mem::take(&mut self.open.content)),
            TagEnd::TableHead if self.row.iter().all(Vec::is_empty) => self.row.clear(),
            TagEnd::TableHead | TagEnd::TableRow => {
                if let Some(grid) = &mut self.grid {
                    grid.has_header |= tag == TagEnd::TableHead;
                    grid.rows.push(std::mem::take(&mut self.row));
                }
            }
            TagEnd::Table => {
                self.blocks.extend(self.grid.take().filter(|grid| !grid.rows.is_empty()).map(Block::Table))
            }
            _ => {
                if let (TagEnd::CodeBlock, Some(Inline::Text(code, _))) = (tag, self.open.content.last_mut()) {
                    code.truncate(code.trim_end().len());
                }
                self.close();
            }
        }
    }
}
