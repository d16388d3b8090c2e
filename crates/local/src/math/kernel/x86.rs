//! Kernels for x86-64.

use std::arch::x86_64::*;
use std::mem::transmute;

use bytemuck::cast;

use super::{Rows, Strip};
use crate::math::Lane;
use crate::math::weights::{HEADER, Line, block_lines};

pub fn has_avx2() -> bool {
    is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") && is_x86_feature_detected!("f16c")
}

pub fn has_avx512() -> bool {
    has_avx2()
        && is_x86_feature_detected!("avx512f")
        && is_x86_feature_detected!("avx512bw")
        && is_x86_feature_detected!("avx512vl")
        && is_x86_feature_detected!("avx512vnni")
}

#[target_feature(enable = "avx2,fma,f16c")]
pub fn with_avx2<T>(work: impl FnOnce() -> T) -> T {
    work()
}

#[target_feature(enable = "avx512f,avx512bw,avx512vl")]
pub fn with_avx512<T>(work: impl FnOnce() -> T) -> T {
    work()
}

/// Each block of a strip. Between blocks it asks for a share of the next strip, so that waiting for
/// memory overlaps with arithmetic.
#[inline(always)]
fn blocks<'a, const WIDE: bool>(strip: Strip<'a>) -> impl Iterator<Item = (usize, &'a [Line])> {
    let blocks = strip.lines.chunks_exact(block_lines(WIDE));
    let mut shares = strip.next.chunks(strip.next.len().div_ceil(blocks.len()).max(1));
    blocks.enumerate().inspect(move |_| {
        for line in shares.next().unwrap_or_default() {
            // SAFETY: every x86-64 processor has SSE, and a prefetch changes nothing.
            unsafe { _mm_prefetch::<_MM_HINT_T1>(line.as_ptr().cast()) };
        }
    })
}

#[target_feature(enable = "avx512f,avx512bw,avx512vl,avx512vnni")]
pub fn avx512<const N: usize, const WIDE: bool>(strip: Strip, rows: Rows) -> [Lane; N] {
    // SAFETY: here and below, both types are plain numbers of the same size.
    let load = |line: &Line| unsafe { transmute::<Line, __m512i>(*line) };
    let mut totals = [unsafe { transmute::<Lane, [__m512; 2]>(*strip.bias) }; N];
    let nibble = _mm512_set1_epi8(15);
    for (index, block) in blocks::<WIDE>(strip) {
        let inputs = rows.lanes::<N>(index);
        let mut dots = [[_mm512_setzero_si512(); 2]; N];
        for group in 0..8 {
            let levels = if WIDE {
                [load(&block[HEADER + group * 2]), load(&block[HEADER + group * 2 + 1])]
            } else {
                let both = load(&block[HEADER + group]);
                [_mm512_and_si512(both, nibble), _mm512_and_si512(_mm512_srli_epi16::<4>(both), nibble)]
            };
            for row in 0..N {
                let four = _mm512_set1_epi32(cast(inputs[row].levels[group]));
                for half in 0..2 {
                    dots[row][half] = _mm512_dpbusd_epi32(dots[row][half], levels[half], four);
                }
            }
        }
        let [steps, leasts]: [[__m256i; 2]; 2] = cast([block[0], block[1]]);
        for half in 0..2 {
            let (step, least) = (_mm512_cvtph_ps(steps[half]), _mm512_cvtph_ps(leasts[half]));
            for row in 0..N {
                let scale = _mm512_mul_ps(step, _mm512_set1_ps(inputs[row].step));
                let total = _mm512_fmadd_ps(_mm512_cvtepi32_ps(dots[row][half]), scale, totals[row][half]);
                totals[row][half] = _mm512_fmadd_ps(least, _mm512_set1_ps(inputs[row].total), total);
            }
        }
    }
    totals.map(|total| unsafe { transmute::<[__m512; 2], Lane>(total) })
}

/// Works on nibbles, whose products add up in 16 bits without saturating. An 8-bit level is two.
#[target_feature(enable = "avx2,fma,f16c")]
pub fn avx2<const N: usize, const WIDE: bool>(strip: Strip, rows: Rows) -> [Lane; N] {
    let mut totals: [[__m256; 4]; N] = [cast(*strip.bias); N];
    let nibble = _mm256_set1_epi8(15);
    for (index, block) in blocks::<WIDE>(strip) {
        let inputs = rows.lanes::<N>(index);
        let [steps, leasts]: [[__m128i; 4]; 2] = cast([block[0], block[1]]);
        for quarter in 0..if WIDE { 4 } else { 2 } {
            let mut pairs = [[_mm256_setzero_si256(); 2]; N];
            for group in 0..8 {
                let line = HEADER + if WIDE { group * 2 + quarter / 2 } else { group };
                let both: __m256i = cast(block[line].as_chunks::<32>().0[quarter % 2]);
                let levels = [_mm256_and_si256(both, nibble), _mm256_and_si256(_mm256_srli_epi16::<4>(both), nibble)];
                for row in 0..N {
                    let four = _mm256_set1_epi32(cast(inputs[row].levels[group]));
                    for (pair, levels) in pairs[row].iter_mut().zip(levels) {
                        *pair = _mm256_add_epi16(*pair, _mm256_maddubs_epi16(levels, four));
                    }
                }
            }
            for row in 0..N {
                let low = _mm256_madd_epi16(pairs[row][0], _mm256_set1_epi16(1));
                let high = _mm256_madd_epi16(pairs[row][1], _mm256_set1_epi16(if WIDE { 16 } else { 1 }));
                let mut add = |quarter: usize, dots| {
                    let scale = _mm256_mul_ps(_mm256_cvtph_ps(steps[quarter]), _mm256_set1_ps(inputs[row].step));
                    let total = _mm256_fmadd_ps(_mm256_cvtepi32_ps(dots), scale, totals[row][quarter]);
                    let least = _mm256_cvtph_ps(leasts[quarter]);
                    totals[row][quarter] = _mm256_fmadd_ps(least, _mm256_set1_ps(inputs[row].total), total);
                };
                if WIDE {
                    add(quarter, _mm256_add_epi32(low, high));
                } else {
                    add(quarter, low);
                    add(quarter + 2, high);
                }
            }
        }
    }
    totals.map(cast)
}
