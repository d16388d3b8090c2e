//! Filling pages with paragraphs and tables. Lengths are in points, from the top left of the page.

use std::collections::VecDeque;

use promptscript_core::Failure;
use pulldown_cmark::Alignment;

use super::lines::{Frame, Line};
use super::shape::{Shaped, Shaper};
use crate::write::blocks::{Block, Grid, Inline, Kind, Paragraph, Style, text_of};
use crate::write::columns::{self, CELL_SIZE, Need};
use crate::write::fonts::Look;
use crate::write::{BULLETS, HEADING_SIZES, INDENT, Paper};

pub type Colour = [u8; 3];

const TEXT: Colour = [0x1a; 3];
const HEADING: Colour = [0x1f, 0x38, 0x64];
const BORDER: Colour = [0xbf; 3];
const SHADE: Colour = [0xf2; 3];

const BODY_SIZE: f32 = 11.0;
const CODE_SIZE: f32 = 9.5;
/// The room between blocks.
const GAP: f32 = 8.0;
/// The room around the text of a cell or of code.
const PADDING: f32 = 4.0;
const HAIRLINE: f32 = 0.5;

/// Something on a page.
pub enum Mark {
    Line { x: f32, top: f32, line: Line, colour: Colour },
    Box { x: f32, top: f32, width: f32, height: f32, colour: Colour },
}

/// An entry of the outline.
pub struct Bookmark {
    pub level: usize,
    pub text: String,
    pub page: usize,
    pub top: f32,
}

pub struct Pages {
    pub shaper: Shaper,
    pub pages: Vec<Vec<Mark>>,
    pub bookmarks: Vec<Bookmark>,
    paper: Paper,
    /// Where the next thing goes on the last page.
    top: f32,
}

/// A table's row as the lines of each cell.
type Row = Vec<VecDeque<Line>>;

/// A table's column.
struct Column {
    x: f32,
    width: f32,
    alignment: Alignment,
}

impl Pages {
    pub fn fill(blocks: &[Block], paper: Paper) -> Result<Self, Failure> {
        let mut pages = Self {
            shaper: Shaper::default(),
            pages: vec![Vec::new()],
            bookmarks: Vec::new(),
            paper,
            top: Paper::MARGIN,
        };
        for (index, block) in blocks.iter().enumerate() {
            match block {
                Block::Paragraph(paragraph) => pages.paragraph(paragraph)?,
                Block::Table(grid) => pages.table(grid)?,
                Block::Rule => {
                    pages.make_room(GAP);
                    pages.paint(Paper::MARGIN, pages.top + GAP / 2.0, paper.text_width(), HAIRLINE, BORDER);
                    pages.top += GAP;
                }
            }
            let is_listed = |block: &Block| matches!(block, Block::Paragraph(paragraph) if paragraph.lists > 0);
            pages.top += if is_listed(block) && blocks.get(index + 1).is_some_and(is_listed) { GAP / 4.0 } else { GAP };
        }
        Ok(pages)
    }

    fn room(&self) -> f32 {
        self.paper.height - Paper::MARGIN - self.top
    }

    /// Turns the page unless it has this much room, or is still empty.
    fn make_room(&mut self, height: f32) {
        if height > self.room() && self.top > Paper::MARGIN {
            self.pages.push(Vec::new());
            self.top = Paper::MARGIN;
        }
    }

    fn mark(&mut self, mark: Mark) {
        self.pages.last_mut().expect("there is always a page").push(mark);
    }

    fn paint(&mut self, x: f32, top: f32, width: f32, height: f32, colour: Colour) {
        self.mark(Mark::Box { x, top, width, height, colour });
    }

    fn frame(&self, size: f32, width: f32) -> Frame {
        Frame { size, width: width.max(1.0), height: self.paper.text_height() - 3.0 * INDENT }
    }

    fn paragraph(&mut self, paragraph: &Paragraph) -> Result<(), Failure> {
        let (size, look, colour) = match paragraph.kind {
            Kind::Body => (BODY_SIZE, Look::default(), TEXT),
            Kind::Heading(level) => (HEADING_SIZES[level - 1], Look { bold: true, ..Look::default() }, HEADING),
            Kind::Code => (CODE_SIZE, Look { mono: true, ..Look::default() }, TEXT),
        };
        let shaped = self.shaper.shape(&paragraph.content, look)?;
        let (rtl, indent) = (shaped.rtl, INDENT * (paragraph.lists + paragraph.quotes) as f32);
        let padding = if paragraph.kind == Kind::Code { PADDING } else { 0.0 };
        let (frame, paper) = (self.frame(size, self.paper.text_width() - indent - 2.0 * padding), self.paper);
        // The left edge of something that is this far from the margin where the text starts.
        let place =
            |from: f32, width: f32| if rtl { paper.width - Paper::MARGIN - from - width } else { Paper::MARGIN + from };
        let lines = shaped.wrap(frame);

        if let Kind::Heading(level) = paragraph.kind {
            self.top += if self.top > Paper::MARGIN { GAP } else { 0.0 };
            self.make_room(lines[0].height + 5.0 * BODY_SIZE);
            let text = text_of(&paragraph.content);
            self.bookmarks.push(Bookmark { level, text, page: self.pages.len() - 1, top: self.top });
        }
        self.make_room(lines.iter().take(2).map(|line| line.height).sum());
        if let Some(marker) = paragraph.marker {
            let label = marker.number.map_or(BULLETS[(paragraph.lists + 1) % 2].into(), |number| format!("{number}."));
            let label = [Inline::Text(if rtl { format!("\u{200f}{label}") } else { label }, Style::default())];
            for line in self.shaper.shape(&label, Look::default())?.wrap(frame) {
                let x = place(indent - line.width - 1.5 * PADDING, line.width);
                self.mark(Mark::Line { x, top: self.top + lines[0].ascent - line.ascent, line, colour });
            }
        }
        for line in lines {
            let height = line.height;
            self.make_room(height);
            if paragraph.kind == Kind::Code {
                let width = frame.width + 2.0 * padding;
                self.paint(place(indent, width), self.top - HAIRLINE, width, height + HAIRLINE, SHADE);
            }
            if paragraph.quotes > 0 {
                self.paint(place(INDENT / 2.0, 2.0), self.top, 2.0, height, BORDER);
            }
            let centring = if paragraph.is_figure() { (frame.width - line.width) / 2.0 } else { 0.0 };
            self.mark(Mark::Line { x: place(indent + padding + centring, line.width), top: self.top, line, colour });
            self.top += height;
        }
        Ok(())
    }

    fn table(&mut self, grid: &Grid) -> Result<(), Failure> {
        let mut shaped: Vec<Vec<Shaped>> = Vec::new();
        for (index, row) in grid.rows.iter().enumerate() {
            let look = Look { bold: index == 0 && grid.has_header, ..Look::default() };
            shaped.push(row.iter().map(|cell| self.shaper.shape(cell, look)).collect::<Result<_, _>>()?);
        }
        let (size, columns) = self.columns(grid, &shaped)?;
        let frames: Vec<Frame> = columns.iter().map(|column| self.frame(size, column.width - 2.0 * PADDING)).collect();
        let wrap = |row: Vec<Shaped>| -> Row {
            row.into_iter().zip(&frames).map(|(cell, &frame)| cell.wrap(frame).into()).collect()
        };
        let height =
            |row: &Row| row.iter().map(|cell| cell.iter().map(|line| line.height).sum()).fold(0.0, f32::max) + PADDING;
        let mut repeated: Option<Row> = None;
        for (index, mut row) in shaped.into_iter().map(wrap).enumerate() {
            let is_header = index == 0 && grid.has_header;
            // A row stays in one piece, unless that would leave much of a page empty.
            let first_lines = row.iter().filter_map(|cell| Some(cell.front()?.height + PADDING)).fold(0.0, f32::max);
            let mut needed = height(&row).min(self.paper.text_height() / 3.0).max(first_lines);
            if is_header {
                needed += 3.0 * size;
                repeated = Some(row.clone()).filter(|row| height(row) < 2.0 * INDENT);
            }
            while row.iter().any(|cell| !cell.is_empty()) {
                let page = self.pages.len();
                self.make_room(std::mem::replace(&mut needed, f32::MAX));
                if let Some(header) = repeated.as_ref().filter(|_| !is_header && self.pages.len() > page) {
                    self.row(&mut header.clone(), &columns, true);
                }
                self.row(&mut row, &columns, is_header);
            }
        }
        self.top += PADDING;
        Ok(())
    }

    /// The size of a table's letters, and its columns.
    fn columns(&self, grid: &Grid, rows: &[Vec<Shaped>]) -> Result<(f32, Vec<Column>), Failure> {
        let full = self.paper.text_width();
        let need = |column: usize| {
            let cells = rows.iter().filter_map(|row| row.get(column));
            cells.map(|cell| cell.need(self.frame(CELL_SIZE, full))).fold(Need::default(), Need::max)
        };
        let (size, widths) = columns::fit((0..grid.alignments.len()).map(need), full, 2.0 * PADDING)?;
        let (rtl, mut from) = (grid.is_rtl(), 0.0);
        let column = |(width, &alignment): (f32, &Alignment)| {
            let alignment = if rtl && alignment == Alignment::None { Alignment::Right } else { alignment };
            from += width;
            Column { x: Paper::MARGIN + if rtl { full - from } else { from - width }, width, alignment }
        };
        Ok((size, widths.into_iter().zip(&grid.alignments).map(column).collect()))
    }

    /// Takes from each cell the lines that fit on this page, and at least one.
    fn row(&mut self, row: &mut Row, columns: &[Column], is_header: bool) {
        let (top, room, mut height, mut lines) = (self.top, self.room() - PADDING, 0.0f32, Vec::new());
        for (cell, column) in row.iter_mut().zip(columns) {
            let mut used = 0.0;
            while let Some(line) = cell.pop_front_if(|line| used == 0.0 || used + line.height <= room + HAIRLINE) {
                let spare = column.width - 2.0 * PADDING - line.width;
                let offset = match column.alignment {
                    Alignment::Center => spare / 2.0,
                    Alignment::Right => spare,
                    Alignment::None if line.shaped.rtl => spare,
                    _ => 0.0,
                };
                let at = top + PADDING / 2.0 + used;
                used += line.height;
                lines.push(Mark::Line { x: column.x + PADDING + offset, top: at, line, colour: TEXT });
            }
            height = height.max(used + PADDING);
        }
        let width = self.paper.text_width();
        if is_header {
            self.paint(Paper::MARGIN, top, width, height, SHADE);
        }
        for edge in [top, top + height] {
            self.paint(Paper::MARGIN, edge, width + HAIRLINE, HAIRLINE, BORDER);
        }
        for edge in columns.iter().map(|column| column.x).chain([Paper::MARGIN + width]) {
            self.paint(edge, top, HAIRLINE, height, BORDER);
        }
        lines.into_iter().for_each(|line| self.mark(line));
        self.top += height;
    }
}
