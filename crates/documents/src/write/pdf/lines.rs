//! Breaking a shaped paragraph into lines.

use std::ops::Range;
use std::rc::Rc;

use unicode_bidi::BidiInfo;

use super::shape::{Cluster, Ink, Shaped, ends_line};
use crate::write::columns::Need;

/// The room that a line takes above and below its baseline, in ems. It is enough for Arabic and Devanagari.
const ASCENT: f32 = 1.08;
const DESCENT: f32 = 0.37;
/// Widths that differ by less than this are the same, but for rounding.
const SLACK: f32 = 0.01;

/// The size of the letters and the room for them, in points.
#[derive(Clone, Copy)]
pub struct Frame {
    pub size: f32,
    pub width: f32,
    /// The height of the tallest picture.
    pub height: f32,
}

#[derive(Clone)]
pub struct Line {
    pub shaped: Rc<Shaped>,
    pub frame: Frame,
    /// From left to right.
    pub pieces: Vec<Piece>,
    pub width: f32,
    pub ascent: f32,
    pub height: f32,
}

/// The part of one run that is on a line.
#[derive(Clone)]
pub struct Piece {
    pub run: usize,
    pub glyphs: Range<usize>,
    pub width: f32,
}

impl Shaped {
    /// The room that it takes in a table.
    pub fn need(&self, frame: Frame) -> Need {
        let (mut need, mut line) = (Need::default(), 0.0);
        for (span, forced) in self.words() {
            let visible = self.width(self.trimmed(span.clone()), frame);
            need = need.max(Need { least: visible, most: line + visible });
            line = if forced { 0.0 } else { line + self.width(span, frame) };
        }
        need
    }

    /// The lines, each as full as it can be. A word that is too long for one is split.
    pub fn wrap(self, frame: Frame) -> Vec<Line> {
        let (mut spans, mut start, mut used) = (Vec::new(), 0, 0.0);
        for (word, forced) in self.words() {
            let visible = self.trimmed(word.clone());
            if word.start > start && used + self.width(visible.clone(), frame) > frame.width + SLACK {
                spans.push(start..word.start);
                (start, used) = (word.start, 0.0);
            }
            for at in word.clone() {
                let width = self.width(at..at + 1, frame);
                if at > start && at < visible.end && used + width > frame.width + SLACK {
                    spans.push(start..at);
                    (start, used) = (at, 0.0);
                }
                used += width;
            }
            if forced {
                spans.push(start..word.end);
                (start, used) = (word.end, 0.0);
            }
        }
        if start < self.clusters.len() || spans.is_empty() {
            spans.push(start..self.clusters.len());
        }
        let shaped = Rc::new(self);
        spans.into_iter().map(|span| line(&shaped, span, frame)).collect()
    }

    /// The stretches of clusters between which a line may end, and whether it must.
    fn words(&self) -> impl Iterator<Item = (Range<usize>, bool)> {
        let mut start = 0;
        unicode_linebreak::linebreaks(&self.text).map(move |(at, _)| {
            let end = start + self.clusters[start..].iter().take_while(|cluster| cluster.start < at).count();
            (std::mem::replace(&mut start, end)..end, self.text[..at].ends_with(ends_line))
        })
    }

    fn trimmed(&self, span: Range<usize>) -> Range<usize> {
        let is_space = |cluster: &&Cluster| self.text[cluster.start..].starts_with(char::is_whitespace);
        span.start..span.end - self.clusters[span].iter().rev().take_while(is_space).count()
    }

    fn width(&self, span: Range<usize>, frame: Frame) -> f32 {
        self.clusters[span].iter().map(|cluster| self.cluster_width(cluster, frame)).sum()
    }

    fn cluster_width(&self, cluster: &Cluster, frame: Frame) -> f32 {
        match &self.runs[cluster.run].ink {
            Ink::Glyphs { glyphs, .. } => {
                glyphs[cluster.glyphs.clone()].iter().map(|glyph| glyph.x_advance).sum::<f32>() * frame.size
            }
            Ink::Picture(picture) => picture.fit(frame.width, frame.height).0,
        }
    }
}

fn line(shaped: &Rc<Shaped>, span: Range<usize>, frame: Frame) -> Line {
    let piece = |clusters: &[Cluster]| {
        let (first, last) = (&clusters[0].glyphs, &clusters[clusters.len() - 1].glyphs);
        let width = clusters.iter().map(|cluster| shaped.cluster_width(cluster, frame)).sum();
        Piece { run: clusters[0].run, glyphs: first.start.min(last.start)..first.end.max(last.end), width }
    };
    let logical: Vec<Piece> =
        shaped.clusters[shaped.trimmed(span)].chunk_by(|a, b| a.run == b.run).map(piece).collect();
    let levels: Vec<_> = logical.iter().map(|piece| shaped.runs[piece.run].level).collect();
    let pieces: Vec<Piece> = BidiInfo::reorder_visual(&levels).into_iter().map(|at| logical[at].clone()).collect();
    let (mut ascent, mut descent) = (ASCENT * frame.size, DESCENT * frame.size);
    for piece in &pieces {
        if let Ink::Picture(picture) = &shaped.runs[piece.run].ink {
            let (_, height) = picture.fit(frame.width, frame.height);
            (ascent, descent) = (ascent.max(height * (1.0 - picture.depth)), descent.max(height * picture.depth));
        }
    }
    let width = pieces.iter().map(|piece| piece.width).sum();
    Line { shaped: shaped.clone(), frame, pieces, width, ascent, height: ascent + descent }
}
