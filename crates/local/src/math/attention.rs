//! The steps of one attention head, in floating point.

use half::bf16;

use super::{Lane, Matrix, WIDTH, exp, fold, larger, sum, vectorised};

/// A square of 32 positions by 32 dimensions. Keys have a row for each dimension, and values one for
/// each position.
pub type Tile<T = f32> = [[T; WIDTH]; WIDTH];

/// A number that a tile can hold.
pub trait Stored: Copy {
    fn widen(self) -> f32;
    fn narrow(number: f32) -> Self;
}

impl Stored for f32 {
    #[inline(always)]
    fn widen(self) -> f32 {
        self
    }

    fn narrow(number: f32) -> Self {
        number
    }
}

impl Stored for bf16 {
    #[inline(always)]
    fn widen(self) -> f32 {
        f32::from_bits(u32::from(self.to_bits()) << 16)
    }

    fn narrow(number: f32) -> Self {
        Self::from_f32(number)
    }
}

/// Writes a row of `keys` at a position of a page, which is a tile for each strip.
pub fn put_key<T: Stored>(page: &mut [Tile<T>], position: usize, keys: &Matrix, row: usize) {
    for (strip, tile) in page.iter_mut().enumerate() {
        for (dimension, number) in tile.iter_mut().zip(&keys[(row, strip)]) {
            dimension[position] = T::narrow(*number);
        }
    }
}

/// As [`put_key`], for a value.
pub fn put_value<T: Stored>(page: &mut [Tile<T>], position: usize, values: &Matrix, row: usize) {
    for (strip, tile) in page.iter_mut().enumerate() {
        tile[position] = values[(row, strip)].map(T::narrow);
    }
}

/// Every row of a matrix in pages, written by [`put_key`] or [`put_value`].
pub fn paged(matrix: &Matrix, put: impl Fn(&mut [Tile], usize, &Matrix, usize)) -> Vec<Tile> {
    let strips = matrix.strips();
    let mut tiles = vec![[[0.0; WIDTH]; WIDTH]; matrix.rows().div_ceil(WIDTH) * strips];
    for row in 0..matrix.rows() {
        put(&mut tiles[row / WIDTH * strips..][..strips], row % WIDTH, matrix, row);
    }
    tiles
}

/// The dot product of every query with every key: a strip for each page.
pub fn scores<'a, T: Stored + 'a>(queries: &Matrix, pages: impl ExactSizeIterator<Item = &'a [Tile<T>]>) -> Matrix {
    let mut scores = Matrix::zeros(queries.rows(), pages.len());
    for (index, page) in pages.enumerate() {
        for (strip, tile) in page.iter().enumerate() {
            add_product(scores.strip_mut(index), queries.strip(strip), tile);
        }
    }
    scores
}

/// Turns scores into weights that add up to 1 over the first `visible(row)` positions, and are 0 after.
pub fn softmax(scores: &mut Matrix, scale: f32, visible: impl Fn(usize) -> usize) {
    vectorised!(for row in 0..scores.rows() {
        let (visible, mut peaks, mut totals) = (visible(row), [f32::MIN; WIDTH], [0.0; WIDTH]);
        for strip in 0..scores.strips() {
            let lane = &mut scores[(row, strip)];
            lane[visible.saturating_sub(strip * WIDTH).min(WIDTH)..].fill(f32::MIN);
            for (peak, x) in peaks.iter_mut().zip(lane) {
                *peak = larger(*peak, *x);
            }
        }
        let peak = fold(peaks, larger);
        for strip in 0..scores.strips() {
            for (total, x) in totals.iter_mut().zip(&mut scores[(row, strip)]) {
                // The cut keeps out subnormal numbers, which some processors take far longer over.
                let power = (*x - peak) * scale;
                *x = if power > -40.0 { exp(power) } else { 0.0 };
                *total += *x;
            }
        }
        let share = sum(totals).recip();
        for strip in 0..scores.strips() {
            scores[(row, strip)].iter_mut().for_each(|x| *x *= share);
        }
    });
}

/// The weighted sums of values that are `strips` wide.
pub fn mix<'a, T: Stored + 'a>(weights: &Matrix, strips: usize, pages: impl Iterator<Item = &'a [Tile<T>]>) -> Matrix {
    let mut mixed = Matrix::zeros(weights.rows(), strips);
    for (index, page) in pages.enumerate() {
        for (strip, tile) in page.iter().enumerate() {
            add_product(mixed.strip_mut(strip), weights.strip(index), tile);
        }
    }
    mixed
}

fn add_product<T: Stored>(output: &mut [Lane], input: &[Lane], tile: &Tile<T>) {
    let ((output_groups, output_rest), (input_groups, input_rest)) = (output.as_chunks_mut(), input.as_chunks());
    vectorised!({
        for (output, input) in output_groups.iter_mut().zip(input_groups) {
            add_rows::<T, 3>(output, input, tile);
        }
        for (output, input) in output_rest.iter_mut().zip(input_rest) {
            add_rows(std::array::from_mut(output), std::array::from_ref(input), tile);
        }
    });
}

#[inline(always)]
fn add_rows<T: Stored, const N: usize>(output: &mut [Lane; N], input: &[Lane; N], tile: &Tile<T>) {
    let mut totals = *output;
    for (depth, line) in tile.iter().enumerate() {
        for (total, input) in totals.iter_mut().zip(input) {
            for (total, number) in total.iter_mut().zip(line) {
                *total += input[depth] * number.widen();
            }
        }
    }
    *output = totals;
}
