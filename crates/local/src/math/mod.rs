//! The arithmetic that the models are made of.
//!
//! Everything is cut into strips of [`WIDTH`] columns. A strip is the unit of quantisation, of a
//! kernel's work and of a thread's share, so threads write to separate slices. No row's result
//! depends on the rows beside it, so batching never changes an answer.

pub mod attention;
mod kernel;
mod linear;
mod matrix;
mod weights;

use std::sync::LazyLock;

pub(crate) use kernel::{dispatch, vectorised};
pub use linear::{Linear, Quantised};
pub use matrix::{Matrix, Norm};
pub use weights::{Precision, quantise};

/// The number of columns in a strip.
pub const WIDTH: usize = 32;

/// One row of a strip.
pub type Lane = [f32; WIDTH];

/// Past this many threads, handing out the work costs more than it saves.
const MOST_THREADS: usize = 8;

/// Runs `work` where its parallel loops can use the inference threads.
///
/// They steal work and sleep when idle, so a busy machine slows them only by the share that it takes.
/// Keep `work` short: a thread may take it up while waiting in the middle of another model's.
pub fn on_all_cores<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    static POOL: LazyLock<Option<rayon::ThreadPool>> = LazyLock::new(|| {
        let asked = std::env::var("PROMPTSCRIPT_THREADS").ok().and_then(|count| count.parse().ok());
        let cores = || std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MOST_THREADS));
        let builder = rayon::ThreadPoolBuilder::new().num_threads(asked.unwrap_or_else(cores));
        builder.thread_name(|index| format!("inference-{index}")).build().ok()
    });
    match &*POOL {
        Some(pool) => pool.install(work),
        None => work(),
    }
}

/// Adding this leaves a small number's nearest integer in the low bits, with no call or branch.
const ROUNDER: f32 = 12_582_912.0;

/// `e` to the power `x`, to six digits, in a form that compiles to vector instructions.
#[inline(always)]
fn exp(x: f32) -> f32 {
    let x = x.clamp(-87.0, 87.0);
    let shifted = x * std::f32::consts::LOG2_E + ROUNDER;
    let rest = x - (shifted - ROUNDER) * std::f32::consts::LN_2;
    let tail = 1.0 / 6.0 + rest * (1.0 / 24.0 + rest * (1.0 / 120.0 + rest * (1.0 / 720.0)));
    let series = 1.0 + rest * (1.0 + rest * (0.5 + rest * tail));
    series * f32::from_bits(shifted.to_bits().wrapping_add(127) << 23)
}

/// Applies the Gaussian error linear unit, with formula 7.1.26 of Abramowitz and Stegun for `erf`.
pub fn gelu(lanes: &mut [Lane]) {
    vectorised!(for x in lanes.as_flattened_mut() {
        let z = x.abs() * std::f32::consts::FRAC_1_SQRT_2;
        let t = 1.0 / (1.0 + 0.327_591_1 * z);
        let series = t * (0.254_829_6 + t * (-0.284_496_72 + t * (1.421_413_8 + t * (-1.453_152_1 + t * 1.061_405_4))));
        *x = 0.5 * (*x + x.abs() * (1.0 - series * exp(-z * z)));
    });
}

/// Multiplies `values` by the sigmoid linear unit of `gates`.
pub fn gate(values: &mut [Lane], gates: &[Lane]) {
    vectorised!(for (value, gate) in values.as_flattened_mut().iter_mut().zip(gates.as_flattened()) {
        *value *= gate / (1.0 + exp(-gate));
    });
}

/// Combines a lane's numbers pairwise, which unlike a running total can use vector instructions.
#[inline(always)]
fn fold(lane: Lane, combine: impl Fn(f32, f32) -> f32) -> f32 {
    let half: [f32; 16] = std::array::from_fn(|i| combine(lane[i], lane[i + 16]));
    let quarter: [f32; 8] = std::array::from_fn(|i| combine(half[i], half[i + 8]));
    let [a, b, c, d] = std::array::from_fn(|i| combine(quarter[i], quarter[i + 4]));
    combine(combine(a, c), combine(b, d))
}

#[inline(always)]
fn sum(lane: Lane) -> f32 {
    fold(lane, |a, b| a + b)
}

/// One instruction, where `f32::max` takes three to deal with NaN.
#[inline(always)]
fn larger(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}
