//! Products of quantised weights and quantised activations.

use rayon::prelude::*;

use super::kernel::{Kernel, Strip};
use super::weights::{self, Line, block_lines};
use super::{Lane, Matrix, ROUNDER, WIDTH, fold, larger, vectorised};
use crate::store::Mapped;

/// A lane of activations in 8 bits.
///
/// A scale for every 32 numbers keeps an outlier from flattening the rest of its row, which is what
/// ruins DeBERTa under one scale for a whole tensor.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Coarse {
    pub levels: [[i8; 4]; WIDTH / 4],
    pub step: f32,
    /// The total of the rounded numbers, which is what the weights' offset multiplies.
    pub total: f32,
}

fn coarsen(coarse: &mut [Coarse], lanes: &[Lane]) {
    vectorised!(for (coarse, lane) in coarse.iter_mut().zip(lanes) {
        let step = larger(fold(*lane, |a, b| larger(a.abs(), b.abs())), 1e-20) / 127.0;
        let (scale, mut total, mut levels) = (step.recip(), 0i32, [0; WIDTH]);
        for (level, x) in levels.iter_mut().zip(lane) {
            let rounded = (x * scale + ROUNDER).to_bits().wrapping_sub(ROUNDER.to_bits()) as i32;
            total = total.wrapping_add(rounded);
            *level = rounded as i8;
        }
        *coarse = Coarse { levels: bytemuck::cast(levels), step, total: total as f32 * step };
    });
}

/// A [`Matrix`] made ready to be multiplied.
pub struct Quantised {
    pub(super) rows: usize,
    pub(super) lanes: Vec<Coarse>,
}

impl Quantised {
    pub fn new(matrix: &Matrix) -> Self {
        let mut lanes = vec![Coarse::default(); matrix.lanes().len()];
        coarsen(&mut lanes, matrix.lanes());
        Self { rows: matrix.rows(), lanes }
    }

    /// Fills strips in parallel, and quantises each while it is still in the cache.
    pub fn from_strips(rows: usize, strips: usize, fill: impl Fn(usize, &mut [Lane]) + Sync) -> Self {
        let mut lanes = vec![Coarse::default(); rows * strips];
        lanes.par_chunks_mut(rows).enumerate().for_each_init(
            || vec![[0.0; WIDTH]; rows],
            |buffer, (strip, coarse)| {
                fill(strip, buffer);
                coarsen(coarse, buffer);
            },
        );
        Self { rows, lanes }
    }
}

/// A fully connected layer, or a table of embeddings.
pub struct Linear {
    lines: Mapped<Line>,
    bias: Option<Mapped<Lane>>,
    /// Whether a level has 8 bits rather than 4.
    wide: bool,
    /// The number of blocks in a strip.
    depth: usize,
}

impl Linear {
    /// The precision is told from the size of `lines`.
    pub fn new(lines: Mapped<Line>, bias: Option<Mapped<Lane>>, outputs: usize, inputs: usize) -> Self {
        let depth = inputs / WIDTH;
        Self { wide: lines.len() == outputs.div_ceil(WIDTH) * depth * block_lines(true), lines, bias, depth }
    }

    /// The number of strips in the output.
    pub fn strips(&self) -> usize {
        self.lines.len() / self.strip_lines()
    }

    fn strip_lines(&self) -> usize {
        self.depth * block_lines(self.wide)
    }

    pub fn apply(&self, input: &Quantised) -> Matrix {
        Matrix::from_parts(input.rows, self.strips(), 1, |strip, output| self.strip(strip, input, output))
    }

    /// Computes a run of the output's strips on this thread.
    pub fn part(&self, strips: std::ops::Range<usize>, input: &Quantised) -> Matrix {
        let mut output = Matrix::zeros(input.rows, strips.len());
        for (index, strip) in strips.enumerate() {
            self.strip(strip, input, output.strip_mut(index));
        }
        output
    }

    /// Computes one strip of the output.
    pub fn strip(&self, strip: usize, input: &Quantised, output: &mut [Lane]) {
        let (lines, rest) = self.lines[strip * self.strip_lines()..].split_at(self.strip_lines());
        let bias = self.bias.as_ref().map_or(&[0.0; WIDTH], |bias| &bias[strip]);
        let next = &rest[..rest.len().min(lines.len())];
        Kernel::best().multiply(Strip { lines, next, bias, wide: self.wide }, input, output);
    }

    /// The weights of some outputs, which for a table of embeddings is a look-up.
    pub fn embed(&self, tokens: &[u32]) -> Matrix {
        Matrix::from_fn(tokens.len(), self.depth, |row, index| {
            let (strip, output) = (tokens[row] as usize / WIDTH, tokens[row] as usize % WIDTH);
            let block = &self.lines[strip * self.strip_lines() + index * block_lines(self.wide)..];
            let (step, least) = weights::grid(block, output);
            std::array::from_fn(|input| least + step * f32::from(weights::level(block, self.wide, output, input)))
        })
    }
}
