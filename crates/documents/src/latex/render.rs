//! Setting TeX. It runs no program and reads no file.

use std::error::Error;
use std::io::Cursor;

use promptscript_core::{Failure, excerpt};
use ratex_font::{FontId, get_char_metrics};
use ratex_layout::{LayoutOptions, layout, to_display_list, validate_layout};
use ratex_render::{RenderOptions, render_to_png};
use ratex_types::display_item::{DisplayItem, DisplayList};
use ratex_types::math_style::MathStyle;

use crate::picture::{DESCRIPTION, INCHES_PER_METRE};

/// The longest TeX that is set, in bytes.
const MAX_TEX: usize = 10_000;
/// Enough for print. The image states it, so a document shows the equation at its size in points.
const DPI: f32 = 600.0;
/// A large equation gets a lower resolution, to stay under this many pixels.
const MAX_PIXELS: f32 = 8e6;
/// The longest side of an equation, in ems.
const MAX_SIDE: f64 = 500.0;

/// How an equation is set. Lengths are in points.
#[derive(Clone, Copy)]
pub struct Setting {
    pub size: f32,
    pub margin: f32,
    pub style: MathStyle,
}

impl Setting {
    /// On a line of its own.
    pub const DISPLAY: Self = Self { size: 16.0, margin: 3.0, style: MathStyle::Display };
    /// Inside a line of body text.
    pub const INLINE: Self = Self { size: 12.0, margin: 0.6, style: MathStyle::Text };
}

pub struct Equation {
    pub png: Vec<u8>,
    /// How much of its height is below the baseline.
    pub depth: f32,
}

pub fn render(tex: &str, setting: Setting) -> Result<Equation, Failure> {
    draw(tex, setting)
        .map_err(|cause| Failure::new(format!("cannot set `{}` as TeX: {cause}", excerpt(tex, 80))).kind("invalid"))
}

fn draw(tex: &str, Setting { size, margin, style }: Setting) -> Result<Equation, Box<dyn Error>> {
    if tex.len() > MAX_TEX {
        return Err(format!("it is longer than {MAX_TEX} bytes, so split it into several equations").into());
    }
    let nodes = ratex_parser::parse(tex).map_err(|error| error.message)?;
    let boxes = layout(&nodes, &LayoutOptions::default().with_style(style));
    validate_layout(&boxes)?;
    let list = to_display_list(&boxes);
    if list.items.is_empty() {
        return Err("it shows nothing".into());
    }
    if list.width.max(list.total_height()) > MAX_SIDE {
        return Err("it is too large for a page, so split it into several equations".into());
    }
    check_glyphs(&list)?;
    let [width, height] = [list.width, list.total_height()].map(|ems| ems as f32 * size + 2.0 * margin);
    let scale = (DPI / 72.0).min((MAX_PIXELS / (width * height)).sqrt());
    let options = RenderOptions { font_size: size * scale, padding: margin * scale, ..RenderOptions::default() };
    let png = labelled(&render_to_png(&list, &options)?, scale * 72.0, tex)?;
    Ok(Equation { png, depth: (list.depth as f32 * size + margin) / height })
}

/// Refuses a character that has no glyph. The renderer does not say so, but draws all such characters alike.
fn check_glyphs(list: &DisplayList) -> Result<(), String> {
    for item in &list.items {
        let &DisplayItem::GlyphPath { ref font, char_code, color, .. } = item else { continue };
        let is_own = FontId::parse(font).is_some_and(|font| get_char_metrics(font, char_code).is_some());
        let Some(c) = char::from_u32(char_code).filter(|c| !is_own && !c.is_ascii() && !c.is_whitespace()) else {
            continue;
        };
        let alone = |char_code| {
            let items =
                vec![DisplayItem::GlyphPath { x: 0.0, y: 1.0, scale: 1.0, font: font.clone(), char_code, color }];
            render_to_png(&DisplayList { items, width: 1.0, height: 1.0, depth: 0.0 }, &RenderOptions::default())
        };
        if alone(char_code)? == alone(char::MAX.into())? {
            return Err(format!("its fonts lack {c:?} (U+{char_code:04X}), so put those words beside the equation"));
        }
    }
    Ok(())
}

/// The same PNG with its resolution and its TeX inside.
fn labelled(png: &[u8], dpi: f32, tex: &str) -> Result<Vec<u8>, Box<dyn Error>> {
    let mut reader = png::Decoder::new(Cursor::new(png)).read_info()?;
    let mut pixels = vec![0; reader.output_buffer_size().ok_or("it is too large")?];
    let frame = reader.next_frame(&mut pixels)?;
    let mut out = Vec::new();
    let mut encoder = png::Encoder::new(&mut out, frame.width, frame.height);
    let per_metre = (dpi * INCHES_PER_METRE).round() as u32;
    encoder.set_color(frame.color_type);
    encoder.set_pixel_dims(Some(png::PixelDimensions { xppu: per_metre, yppu: per_metre, unit: png::Unit::Meter }));
    encoder.add_itxt_chunk(DESCRIPTION.into(), tex.into())?;
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&pixels)?;
    writer.finish()?;
    Ok(out)
}
