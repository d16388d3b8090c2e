//! A document as PDF, with its fonts inside.

mod lines;
mod pages;
mod shape;

use std::collections::HashMap;
use std::iter::Peekable;
use std::sync::Arc;

use image::ImageFormat;
use krilla::Document;
use krilla::action::LinkAction;
use krilla::annotation::{Annotation, LinkAnnotation, Target};
use krilla::color::rgb;
use krilla::destination::XyzDestination;
use krilla::geom::{PathBuilder, Point, Rect, Size, Transform};
use krilla::image::Image;
use krilla::metadata::Metadata;
use krilla::outline::{Outline, OutlineNode};
use krilla::page::PageSettings;
use krilla::paint::Fill;
use krilla::surface::Surface;
use promptscript_core::Failure;

use self::lines::Line;
use self::pages::{Bookmark, Colour, Mark, Pages};
use self::shape::Ink;
use super::Paper;
use super::blocks::Block;
use super::fonts::Fonts;
use crate::picture::Picture;

const LINK: Colour = [0x05, 0x63, 0xc1];

pub fn write(blocks: &[Block], paper: Paper, title: &str) -> Result<Vec<u8>, Failure> {
    let Pages { shaper, pages, bookmarks, .. } = Pages::fill(blocks, paper)?;
    let mut document = Document::new();
    let mut painter = Painter { fonts: &shaper.fonts, images: HashMap::new(), links: Vec::new() };
    for marks in pages {
        let mut page = document.start_page_with(PageSettings::from_wh(paper.width, paper.height).unwrap_or_default());
        let mut surface = page.surface();
        for mark in marks {
            match mark {
                Mark::Line { x, top, line, colour } => painter.line(&mut surface, x, top, &line, colour)?,
                Mark::Box { x, top, width, height, colour } => {
                    fill(&mut surface, Rect::from_xywh(x, top, width, height), colour)
                }
            }
        }
        surface.finish();
        painter.links.drain(..).for_each(|link| page.add_annotation(link));
    }
    let mut outline = Outline::new();
    outline_below(0, &mut bookmarks.into_iter().peekable()).into_iter().for_each(|node| outline.push_child(node));
    document.set_outline(outline);
    document.set_metadata(Metadata::new().title(title.into()));
    document.finish().map_err(|error| Failure::new(format!("cannot write the PDF: {error}")))
}

/// Takes the bookmarks that are deeper than `level`, as a tree.
fn outline_below(level: usize, bookmarks: &mut Peekable<impl Iterator<Item = Bookmark>>) -> Vec<OutlineNode> {
    let mut nodes = Vec::new();
    while let Some(Bookmark { level, text, page, top }) = bookmarks.next_if(|next| next.level > level) {
        let mut node = OutlineNode::new(text, XyzDestination::new(page, Point::from_xy(0.0, top)));
        outline_below(level, bookmarks).into_iter().for_each(|child| node.push_child(child));
        nodes.push(node);
    }
    nodes
}

struct Painter<'a> {
    fonts: &'a Fonts,
    images: HashMap<*const Picture, Image>,
    /// The links on the page that is being drawn.
    links: Vec<Annotation>,
}

impl Painter<'_> {
    fn line(
        &mut self,
        surface: &mut Surface,
        mut x: f32,
        top: f32,
        line: &Line,
        colour: Colour,
    ) -> Result<(), Failure> {
        let (baseline, size) = (top + line.ascent, line.frame.size);
        for piece in &line.pieces {
            match &line.shaped.runs[piece.run].ink {
                Ink::Picture(picture) => {
                    let (width, height) = picture.fit(line.frame.width, line.frame.height);
                    let (image, area) =
                        (self.image(picture)?, Size::from_wh(width, height).ok_or("an image is too thin to show")?);
                    surface.push_transform(&Transform::from_translate(x, baseline - height * (1.0 - picture.depth)));
                    surface.draw_image(image, area);
                    surface.pop();
                }
                Ink::Glyphs { font, style, glyphs } => {
                    let colour = if style.link.is_some() { LINK } else { colour };
                    let (glyphs, font) = (&glyphs[piece.glyphs.clone()], self.fonts.get(*font).pdf.clone());
                    set_colour(surface, colour);
                    surface.draw_glyphs(Point::from_xy(x, baseline), glyphs, font, &line.shaped.text, size, false);
                    if style.struck {
                        fill(surface, Rect::from_xywh(x, baseline - 0.3 * size, piece.width, 0.06 * size), colour);
                    }
                    if let Some((url, area)) =
                        style.link.as_ref().zip(Rect::from_xywh(x, top, piece.width, line.height))
                    {
                        let target = Target::Action(LinkAction::new(url.to_string()).into());
                        self.links.push(Annotation::new_link(LinkAnnotation::new(area, target), None));
                    }
                }
            }
            x += piece.width;
        }
        Ok(())
    }

    fn image(&mut self, picture: &Arc<Picture>) -> Result<Image, Failure> {
        if let Some(image) = self.images.get(&Arc::as_ptr(picture)) {
            return Ok(image.clone());
        }
        let read = if picture.format == ImageFormat::Jpeg { Image::from_jpeg } else { Image::from_png };
        let image = read(picture.bytes.clone().into(), true)
            .map_err(|error| format!("cannot put the image {} in a PDF: {error}", picture.description))?;
        self.images.insert(Arc::as_ptr(picture), image.clone());
        Ok(image)
    }
}

fn set_colour(surface: &mut Surface, [red, green, blue]: Colour) {
    surface.set_fill(Some(Fill { paint: rgb::Color::new(red, green, blue).into(), ..Fill::default() }));
}

fn fill(surface: &mut Surface, area: Option<Rect>, colour: Colour) {
    let mut path = PathBuilder::new();
    area.into_iter().for_each(|area| path.push_rect(area));
    if let Some(path) = path.finish() {
        set_colour(surface, colour);
        surface.draw_path(&path);
    }
}
