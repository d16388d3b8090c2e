//! How a weight matrix is quantised and laid out.
//!
//! A block holds 32 inputs of 32 outputs. Its first line is each output's step and its second each
//! output's least weight, as `f16`; a weight is `least + step * level`. The levels follow, four
//! inputs at a time, in the order that one dot-product instruction takes them: four bytes for each
//! of 16 outputs. The other 16 outputs are on the next line or, at 4 bits, in the high nibbles.

use half::f16;
use rayon::prelude::*;

use super::{Lane, ROUNDER, WIDTH, fold, larger, sum, vectorised};

/// One cache line of weights.
pub type Line = [u8; 64];

/// The lines of a block that come before its levels.
pub(super) const HEADER: usize = 2;

/// How finely weights are kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Precision {
    Four,
    /// Four bits, for weights that had four already and can be kept exactly.
    FourAgain,
    Eight,
}

/// The lines in a block.
pub(super) const fn block_lines(wide: bool) -> usize {
    HEADER + if wide { 16 } else { 8 }
}

/// Where a level is in its block: the line, the byte and the shift.
#[inline(always)]
fn place(wide: bool, output: usize, input: usize) -> (usize, usize, usize) {
    let (group, half, byte) = (input / 4, output / 16, output % 16 * 4 + input % 4);
    if wide { (HEADER + group * 2 + half, byte, 0) } else { (HEADER + group, byte, half * 4) }
}

#[inline(always)]
pub(super) fn level(block: &[Line], wide: bool, output: usize, input: usize) -> u8 {
    let (line, byte, shift) = place(wide, output, input);
    if wide { block[line][byte] } else { (block[line][byte] >> shift) & 15 }
}

/// The step and the least weight of one output in a block.
#[inline(always)]
pub(super) fn grid(block: &[Line], output: usize) -> (f32, f32) {
    let number = |line: &Line| f16::from_le_bytes([line[output * 2], line[output * 2 + 1]]).to_f32_const();
    (number(&block[0]), number(&block[1]))
}

/// Quantises rows of `inputs` weights, one for each output. The last strip is padded with zeros.
pub fn quantise(values: &[f32], inputs: usize, precision: Precision) -> Vec<Line> {
    let wide = precision == Precision::Eight;
    let strip_lines = inputs / WIDTH * block_lines(wide);
    let mut lines = vec![[0; 64]; values.len().div_ceil(inputs * WIDTH) * strip_lines];
    lines.par_chunks_mut(strip_lines).zip(values.par_chunks(inputs * WIDTH)).for_each(|(strip, rows)| {
        vectorised!(for (output, row) in rows.chunks(inputs).enumerate() {
            for (block, lane) in strip.chunks_mut(block_lines(wide)).zip(row.as_chunks().0) {
                store(block, wide, output, &Fit::best(lane, precision));
            }
        });
    });
    lines
}

#[inline(always)]
fn store(block: &mut [Line], wide: bool, output: usize, fit: &Fit) {
    block[0][output * 2..][..2].copy_from_slice(&f16::from_f32_const(fit.step).to_le_bytes());
    block[1][output * 2..][..2].copy_from_slice(&f16::from_f32_const(fit.least).to_le_bytes());
    let mut levels = [0; WIDTH];
    for (byte, level) in levels.iter_mut().zip(fit.levels) {
        *byte = (level + ROUNDER).to_bits() as u8;
    }
    for (group, four) in levels.as_chunks().0.iter().enumerate() {
        let (line, byte, shift) = place(wide, output, group * 4);
        let word = &mut block[line].as_chunks_mut().0[byte / 4];
        *word = (u32::from_le_bytes(*word) | u32::from_le_bytes(*four) << shift).to_le_bytes();
    }
}

/// A lane of weights on an even grid.
struct Fit {
    step: f32,
    least: f32,
    levels: Lane,
    error: f32,
}

impl Fit {
    #[inline(always)]
    fn best(lane: &Lane, precision: Precision) -> Self {
        let (least, most) = (fold(*lane, |a, b| if a < b { a } else { b }), fold(*lane, larger));
        // The numbers of steps to try between the extremes. More than there are levels clips them.
        let (top, spans): (f32, &[f32]) = match precision {
            Precision::Eight => (255.0, &[]),
            Precision::Four => (15.0, &[14.6, 15.4, 15.9]),
            Precision::FourAgain => (15.0, &[14.0, 13.0, 12.0, 11.0, 10.0, 9.0, 8.0]),
        };
        let mut best = Self::new(lane, least, most, top, top);
        for &span in spans {
            let fit = Self::new(lane, least, most, span, top);
            if fit.error < best.error {
                best = fit;
            }
        }
        best
    }

    /// Rounds to a grid centred on the range, then moves that grid to the least squared error.
    #[inline(always)]
    fn new(lane: &Lane, least: f32, most: f32, span: f32, top: f32) -> Self {
        let (scale, overhang) = (span / larger(most - least, 1e-20), larger(span - top, 0.0) / 2.0);
        let (mut levels, mut squares, mut products) = ([0.0; WIDTH], [0.0; WIDTH], [0.0; WIDTH]);
        for i in 0..WIDTH {
            levels[i] = (((lane[i] - least) * scale - overhang + ROUNDER) - ROUNDER).clamp(0.0, top);
        }
        let (mean_level, mean) = (sum(levels) / WIDTH as f32, sum(*lane) / WIDTH as f32);
        for i in 0..WIDTH {
            squares[i] = (levels[i] - mean_level) * (levels[i] - mean_level);
            products[i] = (levels[i] - mean_level) * (lane[i] - mean);
        }
        let step = sum(products) / larger(sum(squares), 1e-20);
        let least = mean - step * mean_level;
        for i in 0..WIDTH {
            let miss = least + step * levels[i] - lane[i];
            squares[i] = miss * miss;
        }
        Self { step, least, levels, error: sum(squares) }
    }
}
