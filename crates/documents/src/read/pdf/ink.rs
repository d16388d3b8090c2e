//! What is drawn on a page. Lengths are in points, from its top left.

use encoding_rs::WINDOWS_1252;
use hayro_interpret::font::{Glyph, GlyphRun};
use hayro_interpret::hayro_cmap::{BfString, WritingMode};
use hayro_interpret::hayro_syntax::object::{self, Dict};
use hayro_interpret::hayro_syntax::page::Page;
use hayro_interpret::kurbo::{Affine, BezPath, PathSeg, Point, Rect, Shape};
use hayro_interpret::{
    BlendMode, ClipPath, Context, Device, DrawMode, DrawProps, Image, ImageDrawProps, InterpreterCache,
    InterpreterSettings, SoftMask, TransformExt, interpret_page,
};
use promptscript_core::EcoString;
use unicode_normalization::UnicodeNormalization;

use crate::read::{Result, Unreadable};

/// The most letters on one page.
const MAX_LETTERS: usize = 1_000_000;
/// A page with more straight lines than this is a drawing, and no tables are looked for in it.
const MAX_RULES: usize = 4_000;
/// A page with no letters and more paths than this shows something, such as letters turned into outlines.
const BLANK_PATHS: usize = 40;
/// A scanner may stamp this many letters on the picture of a page.
const STAMP: usize = 40;
/// The thickest shape that is a line.
const THIN: f64 = 2.5;
/// Glyphs are measured in this many units to the em.
const UNITS: f64 = 1000.0;

/// One glyph, in coordinates that are turned so that it is read from left to right.
pub struct Letter {
    pub text: EcoString,
    pub left: f32,
    pub right: f32,
    pub baseline: f32,
    pub size: f32,
    /// By how many quarters of a turn.
    pub turn: u8,
}

/// A horizontal or a vertical line.
#[derive(Clone, Copy)]
pub struct Rule {
    pub at: f32,
    pub from: f32,
    pub to: f32,
}

#[derive(Default)]
pub struct Ink {
    /// In the order that they are drawn.
    pub letters: Vec<Letter>,
    /// How many of them stand for no known character.
    pub unknown: usize,
    /// The horizontal lines from the top, and the vertical ones from the left.
    pub across: Vec<Rule>,
    pub down: Vec<Rule>,
    paths: usize,
    /// How much of the page's area is under images.
    covered: f64,
    area: f64,
    /// For each open marked passage, where its letters start and the text that it says they stand for.
    marks: Vec<(usize, Option<String>)>,
}

impl Ink {
    pub fn of<'a>(page: &Page<'a>, cache: &InterpreterCache<'a>) -> Result<Self> {
        let (width, height) = page.render_dimensions();
        let bounds = Rect::new(0.0, 0.0, width.into(), height.into());
        let upright = page.initial_transform(true).to_kurbo();
        let mut context = Context::new(upright, bounds, cache, page.xref(), InterpreterSettings::default());
        let mut ink = Self { area: bounds.area(), ..Self::default() };
        interpret_page(page, &mut context, &mut ink);
        if ink.letters.len() >= MAX_LETTERS {
            return Err(Unreadable::TooLarge(format!("a page has more than {MAX_LETTERS} letters")));
        }
        if ink.across.len() + ink.down.len() >= MAX_RULES {
            ink.down.clear();
        }
        ink.across.sort_by(|a, b| a.at.total_cmp(&b.at));
        ink.down.sort_by(|a, b| a.at.total_cmp(&b.at));
        Ok(ink)
    }

    /// Whether most of its letters stand for no known character.
    pub fn is_garbled(&self) -> bool {
        self.unknown * 2 > self.letters.len()
    }

    /// Whether it shows something that is not among its letters.
    pub fn is_unread(&self) -> bool {
        match self.letters.iter().filter(|letter| !letter.text.trim().is_empty()).count() {
            0 => self.covered > 0.0 || self.paths > BLANK_PATHS,
            count => self.is_garbled() || (count <= STAMP && self.covered > 0.7),
        }
    }

    fn rule(&mut self, Rect { x0, y0, x1, y1 }: Rect) {
        let rule = |at: f64, from: f64, to: f64| Rule { at: at as f32, from: from as f32, to: to as f32 };
        match (x1 - x0 <= THIN, y1 - y0 <= THIN) {
            _ if self.across.len() + self.down.len() >= MAX_RULES => {}
            (false, true) => self.across.push(rule(y0.midpoint(y1), x0, x1)),
            (true, false) => self.down.push(rule(x0.midpoint(x1), y0, y1)),
            _ => {}
        }
    }

    fn letter(&mut self, glyph: &Glyph, place: Affine, is_vertical: bool) {
        let [a, b, c, d, x, y] = place.as_coeffs();
        let (forward, up) = if is_vertical { ((-c, -d), (a, b)) } else { ((a, b), (c, d)) };
        let (turn, left, baseline) = match (forward.0.abs() >= forward.1.abs(), forward.0 + forward.1 >= 0.0) {
            (true, true) => (0, x, y),
            (false, true) => (1, y, -x),
            (true, false) => (2, -x, -y),
            (false, false) => (3, -y, x),
        };
        let advance = match glyph {
            _ if is_vertical => None,
            Glyph::Outline(glyph) => glyph.advance_width(),
            Glyph::Type3(glyph) => glyph.advance_width(),
        };
        let length = |(x, y): (f64, f64)| (x * x + y * y).sqrt();
        let width = advance.map_or(UNITS, f64::from) * length(forward);
        // A bitmap font's em can be any size, so its letters' width is the better measure.
        let size = (UNITS * length(up)).max(if matches!(glyph, Glyph::Type3(_)) { width } else { 0.0 });
        let [left, right, baseline, size] = [left, left + width, baseline, size].map(|n| n as f32);
        if !(left + right + baseline + size).is_finite() || self.letters.len() >= MAX_LETTERS {
            return;
        }
        let text = match (glyph.as_unicode(), glyph) {
            (Some(BfString::Char(c)), _) => plain(c.encode_utf8(&mut [0; 4])),
            (Some(BfString::String(text)), _) => plain(&text),
            (None, Glyph::Type3(_)) if (32..127).contains(&glyph.char_code()) => {
                char::from(glyph.char_code() as u8).into()
            }
            (None, _) => {
                self.unknown += 1;
                char::REPLACEMENT_CHARACTER.into()
            }
        };
        self.letters.push(Letter { text, left, right, baseline, size, turn });
    }
}

/// Text with ligatures and other display forms spelled out, and without controls.
fn plain(text: &str) -> EcoString {
    let is_form = |c| matches!(c, '\u{2f00}'..='\u{2fdf}' | '\u{fb00}'..='\u{fdff}' | '\u{fe70}'..='\u{fefc}');
    match text {
        "\t" | "\n" | "\r" | "\u{a0}" => " ".into(),
        "\u{ad}" => "-".into(),
        _ if text.contains(is_form) => text.nfkc().collect(),
        _ => text.chars().filter(|c| !c.is_control() && !matches!(c, '\u{200e}' | '\u{200f}' | '\u{feff}')).collect(),
    }
}

impl<'a> Device<'a> for Ink {
    fn draw_glyph_run(&mut self, run: &GlyphRun<'_, 'a>, props: DrawProps<'a>, _: &DrawMode) {
        for glyph in run.glyphs() {
            self.letter(glyph, props.transform * glyph.transform(), run.writing_mode() == WritingMode::Vertical);
        }
    }

    fn draw_path(&mut self, path: &BezPath, props: DrawProps<'a>, mode: &DrawMode) {
        self.paths += 1;
        if matches!(mode, DrawMode::Fill(_)) {
            return self.rule(props.transform.transform_rect_bbox(path.bounding_box()));
        }
        for segment in path.segments() {
            if let PathSeg::Line(line) = segment {
                self.rule(Rect::from_points(props.transform * line.p0, props.transform * line.p1));
            }
        }
    }

    fn draw_image(&mut self, image: Image<'a, '_>, props: ImageDrawProps<'a>) {
        let pixels = Rect::from_points(Point::ZERO, (f64::from(image.width()), f64::from(image.height())));
        self.covered += props.transform.transform_rect_bbox(pixels).area() / self.area;
    }

    fn begin_marked_content(&mut self, _: &[u8], properties: Option<&Dict<'_>>) {
        let actual = properties.and_then(|properties| properties.get::<object::String>(b"ActualText"));
        // The PDF's own encoding is as good as this one, and a byte order mark overrules both.
        self.marks.push((self.letters.len(), actual.map(|text| WINDOWS_1252.decode(text.as_bytes()).0.into())));
    }

    fn end_marked_content(&mut self) {
        let Some((start, Some(actual))) = self.marks.pop() else { return };
        let marked = self.letters.split_off(start.min(self.letters.len()));
        self.unknown -= marked.iter().filter(|letter| letter.text == "\u{fffd}").count().min(self.unknown);
        let whole =
            marked.into_iter().reduce(|a, b| Letter { left: a.left.min(b.left), right: a.right.max(b.right), ..a });
        self.letters.extend(whole.map(|letter| Letter { text: plain(&actual), ..letter }));
    }

    fn push_clip_path(&mut self, _: &ClipPath) {}

    fn pop_clip(&mut self) {}

    fn push_transparency_group(&mut self, _: f32, _: Option<SoftMask<'a>>, _: BlendMode, _: bool, _: bool) {}

    fn pop_transparency_group(&mut self) {}
}
