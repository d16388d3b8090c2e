//! What the default judge has learnt about `~=`: low-rank changes to its weights.
//!
//! `training/train.py` makes the file. The changes are added in before quantising, so they cost a
//! judgement nothing.

use std::collections::HashMap;

use half::f16;

use crate::store::{checksum, list_safetensors};

pub const FILE: &[u8] = include_bytes!("adapter.safetensors");

/// The checksum of the pooler of the one model that the changes fit, wherever it was copied to.
const FITS: u64 = 0xda81_35fb_9fd8_6153;

/// The tensors of the file, or none for a model that it does not fit.
#[derive(Default)]
pub struct Adapter(HashMap<String, (Vec<usize>, Vec<f32>)>);

impl Adapter {
    pub fn for_model(pooler: &[f32]) -> Self {
        if checksum(bytemuck::cast_slice(pooler)) != FITS {
            return Self::default();
        }
        let listed = list_safetensors(FILE).expect("the embedded adapter is a safetensors file");
        let tensors = listed.into_iter().map(|(name, tensor)| {
            let bytes = &FILE[tensor.data_offsets.0 as usize..tensor.data_offsets.1 as usize];
            (name, (tensor.shape, bytes.as_chunks().0.iter().map(|pair| f16::from_le_bytes(*pair).to_f32()).collect()))
        });
        Self(tensors.collect())
    }

    /// Changes a run of a matrix's rows that starts at row `first`.
    pub fn apply(&self, matrix: &str, first: usize, rows: &mut [f32]) {
        let factor = |side: &str| self.0.get(&format!("{matrix}.{side}"));
        let (Some((shape, down)), Some((_, up))) = (factor("down"), factor("up")) else { return };
        let (rank, inputs) = (shape[0], shape[1]);
        for (row, amounts) in rows.chunks_mut(inputs).zip(up.chunks(rank).skip(first)) {
            for (amount, direction) in amounts.iter().zip(down.chunks(inputs)) {
                row.iter_mut().zip(direction).for_each(|(weight, step)| *weight += amount * step);
            }
        }
    }
}
