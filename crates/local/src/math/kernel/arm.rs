//! The kernel for 64-bit Arm processors with dot products, such as Apple's and Graviton.

use std::arch::aarch64::*;
use std::arch::asm;

use bytemuck::cast;

use super::{Rows, Strip};
use crate::math::Lane;
use crate::math::weights::{HEADER, block_lines};

pub fn has_dot_product() -> bool {
    std::arch::is_aarch64_feature_detected!("dotprod")
}

#[target_feature(enable = "neon,dotprod")]
pub fn neon<const N: usize, const WIDE: bool>(strip: Strip, rows: Rows) -> [Lane; N] {
    let mut totals: [[float32x4_t; 8]; N] = [cast(*strip.bias); N];
    for (index, block) in strip.lines.chunks_exact(block_lines(WIDE)).enumerate() {
        let inputs = rows.lanes::<N>(index);
        let [steps, leasts]: [[uint16x4_t; 8]; 2] = cast([block[0], block[1]]);
        for eighth in 0..8 {
            // The instruction takes signed bytes, so 8-bit levels move down by 128 and the least weight up.
            let levels = std::array::from_fn(|group| {
                let line = HEADER + if WIDE { group * 2 + eighth / 4 } else { group };
                let bytes: uint8x16_t = cast(block[line].as_chunks::<16>().0[eighth % 4]);
                cast(match (WIDE, eighth < 4) {
                    (true, _) => veorq_u8(bytes, vdupq_n_u8(128)),
                    (false, true) => vandq_u8(bytes, vdupq_n_u8(15)),
                    (false, false) => vshrq_n_u8::<4>(bytes),
                })
            });
            let (step, least) = (widen(steps[eighth]), widen(leasts[eighth]));
            let least = if WIDE { vfmaq_n_f32(least, step, 128.0) } else { least };
            for (total, input) in totals.iter_mut().zip(inputs) {
                let dots = vcvtq_f32_s32(dots(levels, cast(input.levels)));
                let sum = vfmaq_f32(total[eighth], dots, vmulq_n_f32(step, input.step));
                total[eighth] = vfmaq_n_f32(sum, least, input.total);
            }
        }
    }
    totals.map(cast)
}

/// The dot products of four outputs' levels with 32 inputs. Stable Rust has no intrinsic for `sdot`.
#[inline]
#[target_feature(enable = "neon,dotprod")]
fn dots(levels: [int8x16_t; 8], inputs: [int8x16_t; 2]) -> int32x4_t {
    let four = |levels: &[int8x16_t], inputs: int8x16_t| {
        let mut dots = vdupq_n_s32(0);
        // SAFETY: the feature is enabled, and the instructions touch only the registers named.
        unsafe {
            asm!(
                "sdot {dots:v}.4s, {0:v}.16b, {inputs:v}.4b[0]",
                "sdot {dots:v}.4s, {1:v}.16b, {inputs:v}.4b[1]",
                "sdot {dots:v}.4s, {2:v}.16b, {inputs:v}.4b[2]",
                "sdot {dots:v}.4s, {3:v}.16b, {inputs:v}.4b[3]",
                in(vreg) levels[0], in(vreg) levels[1], in(vreg) levels[2], in(vreg) levels[3],
                inputs = in(vreg) inputs, dots = inout(vreg) dots, options(pure, nomem, nostack),
            );
        }
        dots
    };
    vaddq_s32(four(&levels[..4], inputs[0]), four(&levels[4..], inputs[1]))
}

/// Four `f16` numbers as `f32`.
#[inline(always)]
fn widen(halves: uint16x4_t) -> float32x4_t {
    let floats;
    // SAFETY: every 64-bit Arm processor has the instruction, and it touches only the registers named.
    unsafe { asm!("fcvtl {0:v}.4s, {1:v}.4h", lateout(vreg) floats, in(vreg) halves, options(pure, nomem, nostack)) };
    floats
}
