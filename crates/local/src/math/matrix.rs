//! Activations: a row for each token.

use std::ops::{Index, IndexMut, Range};

use rayon::prelude::*;

use super::{Lane, WIDTH, sum, vectorised};
use crate::store::Mapped;

/// A matrix of at least one row, stored strip after strip.
#[derive(Clone)]
pub struct Matrix {
    rows: usize,
    lanes: Vec<Lane>,
}

impl Matrix {
    pub fn zeros(rows: usize, strips: usize) -> Self {
        Self { rows, lanes: vec![[0.0; WIDTH]; rows * strips] }
    }

    /// Makes each lane from its row and its strip.
    pub fn from_fn(rows: usize, strips: usize, lane: impl Fn(usize, usize) -> Lane) -> Self {
        let mut lanes = Vec::with_capacity(rows * strips);
        for strip in 0..strips {
            lanes.extend((0..rows).map(|row| lane(row, strip)));
        }
        Self { rows, lanes }
    }

    /// Rearranges numbers that are stored row after row.
    pub fn from_rows(values: &[f32], columns: usize) -> Self {
        let (lanes, strips) = (values.as_chunks().0, columns / WIDTH);
        Self::from_fn(values.len() / columns, strips, |row, strip| lanes[row * strips + strip])
    }

    /// Fills `parts` runs of `strips` strips each, in parallel.
    pub fn from_parts(rows: usize, parts: usize, strips: usize, fill: impl Fn(usize, &mut [Lane]) + Sync) -> Self {
        let mut matrix = Self::zeros(rows, parts * strips);
        matrix.lanes.par_chunks_mut(rows * strips).enumerate().for_each(|(part, lanes)| fill(part, lanes));
        matrix
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn strips(&self) -> usize {
        self.lanes.len() / self.rows
    }

    pub fn lanes(&self) -> &[Lane] {
        &self.lanes
    }

    pub fn strip(&self, strip: usize) -> &[Lane] {
        &self.lanes[strip * self.rows..][..self.rows]
    }

    pub fn strip_mut(&mut self, strip: usize) -> &mut [Lane] {
        &mut self.lanes[strip * self.rows..][..self.rows]
    }

    /// The numbers of one row.
    pub fn row(&self, row: usize) -> impl Iterator<Item = f32> {
        self.lanes[row..].iter().step_by(self.rows).flatten().copied()
    }

    /// A copy of a rectangle.
    pub fn cut(&self, rows: Range<usize>, strips: Range<usize>) -> Self {
        Self::from_fn(rows.len(), strips.len(), |row, strip| self[(rows.start + row, strips.start + strip)])
    }

    /// A copy of some rows.
    pub fn pick(&self, rows: &[usize]) -> Self {
        Self::from_fn(rows.len(), self.strips(), |row, strip| self[(rows[row], strip)])
    }

    pub fn add(&mut self, other: &Self) {
        vectorised!(for (x, y) in self.lanes.as_flattened_mut().iter_mut().zip(other.lanes.as_flattened()) {
            *x += y;
        });
    }

    /// Adds the same numbers to every row.
    pub fn add_to_rows(&mut self, bias: &[Lane]) {
        for (strip, bias) in self.lanes.chunks_mut(self.rows).zip(bias) {
            strip.iter_mut().for_each(|lane| *lane = std::array::from_fn(|i| lane[i] + bias[i]));
        }
    }
}

/// The lane at a row and a strip.
impl Index<(usize, usize)> for Matrix {
    type Output = Lane;

    #[inline(always)]
    fn index(&self, (row, strip): (usize, usize)) -> &Lane {
        &self.lanes[strip * self.rows + row]
    }
}

impl IndexMut<(usize, usize)> for Matrix {
    #[inline(always)]
    fn index_mut(&mut self, (row, strip): (usize, usize)) -> &mut Lane {
        &mut self.lanes[strip * self.rows + row]
    }
}

/// Layer normalisation or, with no bias, root mean square normalisation.
pub struct Norm<S = Mapped<Lane>> {
    pub weight: S,
    pub bias: Option<S>,
    pub epsilon: f32,
}

impl<S: std::ops::Deref<Target = [Lane]>> Norm<S> {
    pub fn apply(&self, mut matrix: Matrix) -> Matrix {
        let (weight, bias) = (&*self.weight, self.bias.as_deref());
        vectorised!(for row in 0..matrix.rows {
            let mean = if bias.is_some() { average(&matrix, row, |x| x) } else { 0.0 };
            let scale = (average(&matrix, row, |x| (x - mean) * (x - mean)) + self.epsilon).sqrt().recip();
            for (strip, weight) in weight.iter().enumerate() {
                let bias = bias.map_or(&[0.0; WIDTH], |bias| &bias[strip]);
                let mut lane = matrix[(row, strip)];
                for i in 0..WIDTH {
                    lane[i] = (lane[i] - mean) * scale * weight[i] + bias[i];
                }
                matrix[(row, strip)] = lane;
            }
        });
        matrix
    }
}

#[inline(always)]
fn average(matrix: &Matrix, row: usize, term: impl Fn(f32) -> f32) -> f32 {
    let mut totals = [0.0; WIDTH];
    for strip in 0..matrix.strips() {
        for (total, x) in totals.iter_mut().zip(&matrix[(row, strip)]) {
            *total += term(*x);
        }
    }
    sum(totals) / (matrix.strips() * WIDTH) as f32
}
