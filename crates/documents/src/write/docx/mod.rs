//! A document as DOCX, with Word's own styles, lists and tables.

mod package;

use std::sync::Arc;

use promptscript_core::Failure;
use pulldown_cmark::Alignment;
use unicode_bidi::{Level, ParagraphBidiInfo};

use self::package::Package;
use super::blocks::{Block, Grid, Inline, Kind, Paragraph, Style, is_rtl, text_of};
use super::columns::{self, CELL_SIZE, Need};
use super::{INDENT, Paper};
use crate::picture::Picture;
use crate::xml::escape;

/// A generous width for a letter in a table, in points. The reader's fonts are not known here.
const LETTER: f32 = 6.5;
/// The room at the two sides of a cell together.
const CELL_MARGINS: f32 = 11.0;
/// A row whose texts are all shorter than this, in bytes, is kept on one page.
const SHORT_CELL: usize = 100;

fn twips(points: f32) -> i32 {
    (points * 20.0).round() as i32
}

pub fn write(blocks: &[Block], paper: Paper, title: &str) -> Result<Vec<u8>, Failure> {
    let mut body = Body { xml: String::new(), package: Package::default(), paper, letters: String::new() };
    for block in blocks {
        match block {
            Block::Paragraph(paragraph) => body.paragraph(paragraph),
            Block::Table(grid) => body.table(grid)?,
            Block::Rule => {
                body.xml += r#"<w:p><w:pPr><w:pBdr><w:bottom w:val="single" w:sz="6" w:color="BFBFBF"/></w:pBdr></w:pPr></w:p>"#;
            }
        }
    }
    let [width, height, margin] = [paper.width, paper.height, Paper::MARGIN].map(twips);
    let orientation = if width > height { "landscape" } else { "portrait" };
    body.xml += &format!(
        r#"<w:sectPr><w:pgSz w:w="{width}" w:h="{height}" w:orient="{orientation}"/><w:pgMar w:top="{margin}" w:right="{margin}" w:bottom="{margin}" w:left="{margin}" w:header="708" w:footer="708" w:gutter="0"/></w:sectPr>"#
    );
    body.package.finish(&body.xml, title).map_err(|error| Failure::new(format!("cannot write the document: {error}")))
}

struct Body {
    xml: String,
    package: Package,
    paper: Paper,
    /// The size of the letters as a run's property, while a table needs them smaller than its style has them.
    letters: String,
}

/// A paragraph's properties, in the order that the format demands.
#[derive(Default)]
struct Properties {
    style: String,
    numbering: String,
    indent: f32,
    align: Option<&'static str>,
}

impl Body {
    fn paragraph(&mut self, paragraph: &Paragraph) {
        let style = match paragraph.kind {
            Kind::Heading(level) => format!("Heading{level}"),
            Kind::Code => "Code".into(),
            Kind::Body if paragraph.lists > 0 => "ListParagraph".into(),
            Kind::Body if paragraph.quotes > 0 => "Quote".into(),
            Kind::Body => "Normal".into(),
        };
        let numbering = paragraph.marker.map_or(String::new(), |marker| {
            let level = paragraph.lists.saturating_sub(1);
            self.package.item(marker, level);
            format!(r#"<w:numPr><w:ilvl w:val="{level}"/><w:numId w:val="{}"/></w:numPr>"#, marker.list)
        });
        let indent = INDENT * (paragraph.lists + paragraph.quotes) as f32;
        let properties = Properties { style, numbering, indent, align: paragraph.is_figure().then_some("center") };
        self.content(&paragraph.content, properties, self.paper.text_width() - indent);
    }

    fn table(&mut self, grid: &Grid) -> Result<(), Failure> {
        let need = |column: usize| {
            grid.rows
                .iter()
                .filter_map(|row| row.get(column))
                .flatten()
                .map(guess_need)
                .fold(Need::default(), Need::max)
        };
        let (size, widths) = columns::fit((0..grid.alignments.len()).map(need), self.paper.text_width(), CELL_MARGINS)?;
        if size < CELL_SIZE {
            self.letters = format!(r#"<w:sz w:val="{0}"/><w:szCs w:val="{0}"/>"#, size * 2.0);
        }
        let rtl = grid.is_rtl();
        let direction = if rtl { "<w:bidiVisual/>" } else { "" };
        let columns: String = widths.iter().map(|&width| format!(r#"<w:gridCol w:w="{}"/>"#, twips(width))).collect();
        self.xml += &format!(
            r#"<w:tbl><w:tblPr><w:tblStyle w:val="TableGrid"/>{direction}<w:tblW w:w="5000" w:type="pct"/></w:tblPr><w:tblGrid>{columns}</w:tblGrid>"#
        );
        for (index, row) in grid.rows.iter().enumerate() {
            let (repeat, shade, style) = match index {
                0 if grid.has_header => (
                    "<w:trPr><w:tblHeader/></w:trPr>",
                    r#"<w:shd w:val="clear" w:color="auto" w:fill="F2F2F2"/>"#,
                    "HeaderCell",
                ),
                _ if row.iter().flatten().all(|inline| inline.text().len() < SHORT_CELL) => {
                    ("<w:trPr><w:cantSplit/></w:trPr>", "", "Cell")
                }
                _ => ("", "", "Cell"),
            };
            self.xml.extend(["<w:tr>", repeat]);
            for ((cell, &width), alignment) in row.iter().zip(&widths).zip(&grid.alignments) {
                self.xml += &format!(r#"<w:tc><w:tcPr><w:tcW w:w="{}" w:type="dxa"/>{shade}</w:tcPr>"#, twips(width));
                // In a paragraph that runs from right to left, `right` would mean its end.
                let align = match alignment {
                    Alignment::Center => Some("center"),
                    Alignment::Right if !is_rtl(cell) => Some("right"),
                    Alignment::None if rtl && !is_rtl(cell) => Some("right"),
                    _ => None,
                };
                self.content(
                    cell,
                    Properties { style: style.into(), align, ..Properties::default() },
                    width - CELL_MARGINS,
                );
                self.xml += "</w:tc>";
            }
            self.xml += "</w:tr>";
        }
        // Word would join two tables that touch, and leaves no room under one.
        self.xml += r#"</w:tbl><w:p><w:pPr><w:spacing w:after="0" w:line="160" w:lineRule="exact"/></w:pPr></w:p>"#;
        self.letters.clear();
        Ok(())
    }

    fn content(&mut self, content: &[Inline], Properties { style, numbering, indent, align }: Properties, width: f32) {
        let (text, rtl) = (text_of(content), is_rtl(content));
        self.xml.extend([
            r#"<w:p><w:pPr><w:pStyle w:val=""#,
            &style,
            r#""/>"#,
            &numbering,
            if rtl { "<w:bidi/>" } else { "" },
        ]);
        self.xml.extend((indent > 0.0).then(|| format!(r#"<w:ind w:left="{}"/>"#, twips(indent))));
        self.xml.extend(align.map(|align| format!(r#"<w:jc w:val="{align}"/>"#)));
        self.xml += "</w:pPr>";
        let levels = ParagraphBidiInfo::new(&text, Some(if rtl { Level::rtl() } else { Level::ltr() })).levels;
        let mut levels = &levels[..];
        for inline in content {
            let own = levels.split_off(..inline.text().len()).unwrap_or_default();
            match inline {
                Inline::Picture(picture, description) => self.picture(picture, description, width),
                Inline::Text(text, style) => self.text(text, style, own),
            }
        }
        self.xml += "</w:p>";
    }

    /// Word does not work out directions itself, so each stretch in one direction is a run.
    fn text(&mut self, mut text: &str, style: &Style, levels: &[Level]) {
        let link = style.link.as_ref().map(|url| format!(r#"<w:hyperlink r:id="{}">"#, self.package.link(url)));
        self.xml.extend(link.as_deref());
        for stretch in levels.chunk_by(|a, b| a.is_rtl() == b.is_rtl()) {
            let (run, rest) = text.split_at(text.ceil_char_boundary(stretch.len()));
            text = rest;
            let properties = [
                (link.is_some(), r#"<w:rStyle w:val="Hyperlink"/>"#),
                (style.code, r#"<w:rFonts w:ascii="Courier New" w:hAnsi="Courier New"/>"#),
                (style.bold, "<w:b/><w:bCs/>"),
                (style.italic, "<w:i/><w:iCs/>"),
                (style.struck, "<w:strike/>"),
                (true, &self.letters),
                (stretch[0].is_rtl(), "<w:rtl/>"),
            ];
            self.xml += "<w:r><w:rPr>";
            self.xml.extend(properties.into_iter().filter(|(on, _)| *on).map(|(_, xml)| xml));
            let lines = escape(run).replace('\n', r#"</w:t><w:br/><w:t xml:space="preserve">"#);
            self.xml.extend([r#"</w:rPr><w:t xml:space="preserve">"#, &lines, "</w:t></w:r>"]);
        }
        self.xml.extend(link.map(|_| "</w:hyperlink>"));
    }

    fn picture(&mut self, picture: &Arc<Picture>, description: &str, room: f32) {
        let (width, height) = picture.fit(room.max(1.0), self.paper.text_height() - 2.0 * INDENT);
        let size = format!(r#"cx="{}" cy="{}""#, twips(width) * 635, twips(height) * 635);
        let (id, description) = (self.package.picture(picture), escape(description));
        // Any number will do that no other drawing has.
        let number = self.xml.len();
        let lowered = -(height * picture.depth * 2.0).round() as i32;
        self.xml += &format!(
            r#"<w:r><w:rPr><w:position w:val="{lowered}"/></w:rPr><w:drawing><wp:inline distT="0" distB="0" distL="0" distR="0"><wp:extent {size}/><wp:docPr id="{number}" name="{id}" descr="{description}"/><a:graphic><a:graphicData uri="http://schemas.openxmlformats.org/drawingml/2006/picture"><pic:pic><pic:nvPicPr><pic:cNvPr id="{number}" name="{id}"/><pic:cNvPicPr/></pic:nvPicPr><pic:blipFill><a:blip r:embed="{id}"/><a:stretch><a:fillRect/></a:stretch></pic:blipFill><pic:spPr><a:xfrm><a:off x="0" y="0"/><a:ext {size}/></a:xfrm><a:prstGeom prst="rect"><a:avLst/></a:prstGeom></pic:spPr></pic:pic></a:graphicData></a:graphic></wp:inline></w:drawing></w:r>"#
        );
    }
}

fn guess_need(inline: &Inline) -> Need {
    let width = |text: &str| text.chars().count() as f32 * LETTER;
    match inline {
        Inline::Text(text, _) => {
            Need { least: text.split_whitespace().map(width).fold(0.0, f32::max), most: width(text) }
        }
        Inline::Picture(picture, _) => {
            let (width, _) = picture.fit(f32::MAX, f32::MAX);
            Need { least: width, most: width }
        }
    }
}
