//! Turning a paragraph's characters into glyphs, in any script and either direction.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use krilla::text::{GlyphId, KrillaGlyph};
use promptscript_core::Failure;
use rustybuzz::{Direction, ShapePlan, UnicodeBuffer};
use unicode_bidi::{Level, ParagraphBidiInfo};
use unicode_script::{Script, UnicodeScript};

use crate::picture::Picture;
use crate::write::blocks::{Inline, Style, is_rtl, text_of};
use crate::write::fonts::{Fonts, Look};

/// A paragraph that is ready to be broken into lines.
pub struct Shaped {
    pub text: String,
    pub rtl: bool,
    pub runs: Vec<Run>,
    /// In the order of the text.
    pub clusters: Vec<Cluster>,
}

/// A stretch in one direction, with one font and style.
pub struct Run {
    pub level: Level,
    pub ink: Ink,
}

pub enum Ink {
    /// The glyphs are from left to right, and measured in ems.
    Glyphs {
        font: usize,
        style: Style,
        glyphs: Vec<KrillaGlyph>,
    },
    Picture(Arc<Picture>),
}

/// The least that can be put on a line: a letter with its marks, a ligature or a picture.
pub struct Cluster {
    /// Where it starts in the text.
    pub start: usize,
    pub run: usize,
    /// Which of its run's glyphs it is.
    pub glyphs: Range<usize>,
}

/// What is the same throughout a run.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Setting {
    font: usize,
    script: Script,
    level: u8,
}

#[derive(Default)]
pub struct Shaper {
    pub fonts: Fonts,
    plans: HashMap<Setting, ShapePlan>,
}

impl Shaper {
    pub fn shape(&mut self, content: &[Inline], base: Look) -> Result<Shaped, Failure> {
        let (text, rtl) = (text_of(content), is_rtl(content));
        let levels = ParagraphBidiInfo::new(&text, Some(if rtl { Level::rtl() } else { Level::ltr() })).levels;
        // Japanese draws its Chinese characters in its own way.
        let is_japanese = text.contains(|c| matches!(c, '\u{3041}'..='\u{30fa}'));
        let mut shaped = Shaped { text, rtl, runs: Vec::new(), clusters: Vec::new() };
        let mut start = 0;
        for inline in content {
            match inline {
                Inline::Picture(picture, _) => {
                    shaped.clusters.push(Cluster { start, run: shaped.runs.len(), glyphs: 0..0 });
                    shaped.runs.push(Run { level: levels[start], ink: Ink::Picture(picture.clone()) });
                }
                Inline::Text(text, style) => {
                    let look = Look {
                        bold: base.bold || style.bold,
                        italic: base.italic || style.italic,
                        mono: base.mono || style.code,
                    };
                    for (span, setting) in self.itemize(text, &levels[start..], look, is_japanese)? {
                        self.add_run(&mut shaped, start + span.start..start + span.end, setting, style);
                    }
                }
            }
            start += inline.text().len();
        }
        Ok(shaped)
    }

    /// Splits a text wherever its font, script or direction changes.
    fn itemize(
        &mut self,
        text: &str,
        levels: &[Level],
        look: Look,
        is_japanese: bool,
    ) -> Result<Vec<(Range<usize>, Setting)>, Failure> {
        let mut items: Vec<(Range<usize>, Setting)> = Vec::new();
        for (at, c) in text.char_indices() {
            let last = items.last().map(|(_, setting)| *setting);
            let script = match c.script() {
                Script::Common | Script::Inherited => last.map_or(Script::Latin, |last| last.script),
                Script::Han | Script::Katakana if is_japanese => Script::Hiragana,
                script => script,
            };
            let font = match last {
                Some(last) if is_invisible(c) || (c.script() == Script::Inherited && self.fonts.has(last.font, c)) => {
                    last.font
                }
                _ => self.fonts.choose(if is_invisible(c) { ' ' } else { c }, script, look)?,
            };
            let setting = Setting { font, script, level: levels[at].number() };
            match items.last_mut() {
                Some((span, last)) if *last == setting => span.end = at + c.len_utf8(),
                _ => items.push((at..at + c.len_utf8(), setting)),
            }
        }
        Ok(items)
    }

    fn add_run(&mut self, shaped: &mut Shaped, span: Range<usize>, setting: Setting, style: &Style) {
        let (level, face) = (Level::from(setting.level), &self.fonts.get(setting.font).shaper);
        let direction = if level.is_rtl() { Direction::RightToLeft } else { Direction::LeftToRight };
        let script = setting.script.short_name().parse().unwrap_or(rustybuzz::script::UNKNOWN);
        let mut buffer = UnicodeBuffer::new();
        for (at, c) in shaped.text[span.clone()].char_indices() {
            buffer.add(if ends_line(c) { ' ' } else { c }, (span.start + at) as u32);
        }
        buffer.set_direction(direction);
        buffer.set_script(script);
        let plan =
            self.plans.entry(setting).or_insert_with(|| ShapePlan::new(face, direction, Some(script), None, &[]));
        let output = rustybuzz::shape_with_plan(face, plan, buffer);

        let (run, mut clusters, mut next) = (shaped.runs.len(), Vec::new(), 0);
        for glyphs in output.glyph_infos().chunk_by(|a, b| a.cluster == b.cluster) {
            clusters.push(Cluster { start: glyphs[0].cluster as usize, run, glyphs: next..next + glyphs.len() });
            next += glyphs.len();
        }
        clusters.sort_by_key(|cluster| cluster.start);
        let ems = |units: i32| units as f32 / face.units_per_em() as f32;
        let glyph = |(info, at): (&rustybuzz::GlyphInfo, &rustybuzz::GlyphPosition)| {
            KrillaGlyph::new(
                GlyphId::new(info.glyph_id),
                ems(at.x_advance),
                ems(at.x_offset),
                ems(at.y_offset),
                0.0,
                0..0,
                None,
            )
        };
        let mut glyphs: Vec<KrillaGlyph> =
            output.glyph_infos().iter().zip(output.glyph_positions()).map(glyph).collect();
        for (index, cluster) in clusters.iter().enumerate() {
            let end = clusters.get(index + 1).map_or(span.end, |next| next.start);
            glyphs[cluster.glyphs.clone()].iter_mut().for_each(|glyph| glyph.text_range = cluster.start..end);
        }
        shaped.clusters.append(&mut clusters);
        shaped.runs.push(Run { level, ink: Ink::Glyphs { font: setting.font, style: style.clone(), glyphs } });
    }
}

pub fn ends_line(c: char) -> bool {
    matches!(c, '\n' | '\u{2028}' | '\u{2029}')
}

/// Whether a character only steers others, and so needs no glyph.
fn is_invisible(c: char) -> bool {
    ends_line(c)
        || matches!(c, '\u{ad}' | '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}')
        || matches!(c, '\u{fe00}'..='\u{fe0f}' | '\u{feff}' | '\u{e0000}'..='\u{e01ef}')
}
