//! The inner loop of a product, in the best instructions that the processor turns out to have.
#![cfg_attr(
    any(target_arch = "x86_64", target_arch = "aarch64"),
    expect(unsafe_code, reason = "calls code that needs a detected CPU feature")
)]

#[cfg(target_arch = "aarch64")]
mod arm;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::sync::LazyLock;

use super::linear::{Coarse, Quantised};
use super::weights::{self, Line, block_lines};
use super::{Lane, WIDTH};

/// The rows that a kernel takes at once: as many as leave its totals in registers.
const GROUP: usize = 6;

/// A set of instructions. Only [`Kernel::available`] makes one, so holding it proves that it runs here.
#[derive(Clone, Copy, Debug)]
pub(super) struct Kernel(Instructions);

#[derive(Clone, Copy, Debug)]
enum Instructions {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
    #[cfg(target_arch = "aarch64")]
    Neon,
}

/// The weights of 32 outputs.
#[derive(Clone, Copy)]
pub(super) struct Strip<'a> {
    pub lines: &'a [Line],
    /// What will probably be needed next, to be fetched from memory meanwhile.
    pub next: &'a [Line],
    pub bias: &'a Lane,
    pub wide: bool,
}

/// Consecutive rows of an input.
#[derive(Clone, Copy)]
struct Rows<'a> {
    input: &'a Quantised,
    first: usize,
}

impl<'a> Rows<'a> {
    #[inline(always)]
    fn lanes<const N: usize>(self, strip: usize) -> &'a [Coarse; N] {
        self.input.lanes[strip * self.input.rows + self.first..].first_chunk().expect("the shapes agree")
    }
}

impl Kernel {
    /// The kernels that run here, slowest first.
    fn available() -> Vec<Self> {
        let all = [
            (Instructions::Portable, true),
            #[cfg(target_arch = "x86_64")]
            (Instructions::Avx2, x86::has_avx2()),
            #[cfg(target_arch = "x86_64")]
            (Instructions::Avx512, x86::has_avx512()),
            #[cfg(target_arch = "aarch64")]
            (Instructions::Neon, arm::has_dot_product()),
        ];
        all.into_iter().filter_map(|(instructions, here)| here.then_some(Self(instructions))).collect()
    }

    pub fn best() -> Self {
        static BEST: LazyLock<Kernel> =
            LazyLock::new(|| Kernel::available().pop().unwrap_or(Kernel(Instructions::Portable)));
        *BEST
    }

    /// Multiplies every row of `input` by a strip of weights.
    pub fn multiply(self, strip: Strip, input: &Quantised, output: &mut [Lane]) {
        let mut shares = strip.next.chunks(strip.next.len().div_ceil(input.rows.div_ceil(GROUP)).max(1));
        for (index, output) in output.chunks_mut(GROUP).enumerate() {
            let strip = Strip { next: shares.next().unwrap_or_default(), ..strip };
            let rows = Rows { input, first: index * GROUP };
            match output.len() {
                1 => self.group::<1>(strip, rows, output),
                2 => self.group::<2>(strip, rows, output),
                3 => self.group::<3>(strip, rows, output),
                4 => self.group::<4>(strip, rows, output),
                5 => self.group::<5>(strip, rows, output),
                _ => self.group::<GROUP>(strip, rows, output),
            }
        }
    }

    fn group<const N: usize>(self, strip: Strip, rows: Rows, output: &mut [Lane]) {
        let totals =
            if strip.wide { self.totals::<N, true>(strip, rows) } else { self.totals::<N, false>(strip, rows) };
        output.copy_from_slice(&totals);
    }

    fn totals<const N: usize, const WIDE: bool>(self, strip: Strip, rows: Rows) -> [Lane; N] {
        match self.0 {
            Instructions::Portable => portable::<N, WIDE>(strip, rows),
            // SAFETY: `available` found the features that each of these is compiled for.
            #[cfg(target_arch = "x86_64")]
            Instructions::Avx2 => unsafe { x86::avx2::<N, WIDE>(strip, rows) },
            #[cfg(target_arch = "x86_64")]
            Instructions::Avx512 => unsafe { x86::avx512::<N, WIDE>(strip, rows) },
            #[cfg(target_arch = "aarch64")]
            Instructions::Neon => unsafe { arm::neon::<N, WIDE>(strip, rows) },
        }
    }
}

fn portable<const N: usize, const WIDE: bool>(strip: Strip, rows: Rows) -> [Lane; N] {
    let mut totals = [*strip.bias; N];
    for (index, block) in strip.lines.chunks_exact(block_lines(WIDE)).enumerate() {
        // Plain dot products of 16-bit numbers are what compilers vectorise on every processor.
        let inputs = rows.lanes::<N>(index);
        let widened = inputs.map(|input| bytemuck::cast::<_, [i8; WIDTH]>(input.levels).map(i16::from));
        for output in 0..WIDTH {
            let levels: [i16; WIDTH] = std::array::from_fn(|input| weights::level(block, WIDE, output, input).into());
            let (step, least) = weights::grid(block, output);
            for ((total, input), widened) in totals.iter_mut().zip(inputs).zip(&widened) {
                let products = levels.iter().zip(widened).map(|(a, b)| i32::from(*a) * i32::from(*b));
                let dot = products.fold(0, i32::wrapping_add);
                total[output] += dot as f32 * step * input.step + least * input.total;
            }
        }
    }
    totals
}

/// Evaluates an expression in code that is compiled for the best vector instructions here.
macro_rules! vectorised {
    ($work:expr) => {
        $crate::math::dispatch(
            #[inline(always)]
            || $work,
        )
    };
}
pub(crate) use vectorised;

/// The function behind [`vectorised`].
#[inline(always)]
pub(crate) fn dispatch<T>(work: impl FnOnce() -> T) -> T {
    match Kernel::best().0 {
        // SAFETY: `available` found the features that each of these is compiled for.
        #[cfg(target_arch = "x86_64")]
        Instructions::Avx2 => unsafe { x86::with_avx2(work) },
        #[cfg(target_arch = "x86_64")]
        Instructions::Avx512 => unsafe { x86::with_avx512(work) },
        _ => work(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::{Matrix, Precision, quantise};

    fn noise(seed: u32, count: usize) -> Vec<f32> {
        let states = std::iter::successors(Some(seed), |x| Some(x.wrapping_mul(1_664_525).wrapping_add(1_013_904_223)));
        states.skip(1).take(count).map(|x| (x >> 8) as f32 / (1 << 23) as f32 - 1.0).collect()
    }

    /// The largest difference from the exact product, under each kernel that runs here.
    fn errors(weights: &[f32], inputs: &[f32], depth: usize, precision: Precision) -> Vec<f32> {
        let lines = quantise(weights, depth, precision);
        let strip = Strip { lines: &lines, next: &lines, bias: &[0.5; WIDTH], wide: precision == Precision::Eight };
        let input = Quantised::new(&Matrix::from_rows(inputs, depth));
        let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>() + 0.5;
        let error = |kernel: Kernel| {
            let mut output = vec![[0.0; WIDTH]; input.rows];
            kernel.multiply(strip, &input, &mut output);
            let exact = inputs.chunks(depth).flat_map(|row| weights.chunks(depth).map(|column| dot(row, column)));
            exact.zip(output.as_flattened()).map(|(a, b)| (a - b).abs()).max_by(f32::total_cmp).unwrap()
        };
        Kernel::available().into_iter().map(error).collect()
    }

    #[test]
    fn every_kernel_gives_the_same_product_for_any_number_of_rows() {
        for (precision, allowed) in [(Precision::Eight, 0.1), (Precision::Four, 1.0)] {
            for rows in 1..=14 {
                let errors = errors(&noise(rows, 96 * WIDTH), &noise(rows + 99, 96 * rows as usize), 96, precision);
                assert!(errors.iter().all(|error| *error < allowed && (error - errors[0]).abs() < 1e-3), "{errors:?}");
            }
        }
    }

    #[test]
    fn extreme_levels_do_not_saturate() {
        let weights: Vec<f32> = (0..WIDTH * WIDTH).map(|i| if i % WIDTH == 0 { 0.0 } else { 1.0 }).collect();
        for (precision, input) in [(Precision::Eight, 1.0), (Precision::Eight, -1.0), (Precision::Four, -1.0)] {
            let errors = errors(&weights, &[input; WIDTH], WIDTH, precision);
            assert!(errors.iter().all(|error| *error < 0.02), "{errors:?}");
        }
    }

    #[test]
    fn weights_that_had_four_bits_lose_nothing() {
        let weights: Vec<f32> = noise(7, 64 * WIDTH).iter().map(|x| (x * 6.0).round() / 8.0).collect();
        let inputs: Vec<f32> = noise(8, 64).iter().map(|x| x.signum()).collect();
        let errors = errors(&weights, &inputs, 64, Precision::FourAgain);
        assert!(errors.iter().all(|error| *error < 1e-3), "{errors:?}");
    }
}
