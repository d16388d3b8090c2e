//! A layer of an encoder, as BERT and DeBERTa both have it.

use std::ops::Range;

use crate::error::Result;
use crate::math::attention::{self, paged, put_key, put_value};
use crate::math::{Lane, Linear, Matrix, Norm, Quantised, WIDTH, gelu};
use crate::store::Pack;

/// What the layers of a model have in common.
#[derive(Clone, Copy)]
pub struct Layout {
    pub hidden: usize,
    pub inner: usize,
    pub heads: usize,
    pub epsilon: f32,
    /// What follows `query`, `key` and `value` in the names of the weights.
    pub suffix: &'static str,
}

impl Layout {
    /// The name of each matrix of a layer, with its outputs and inputs.
    pub fn linears(&self, layer: &str) -> [(String, [usize; 2]); 6] {
        let Self { hidden, inner, suffix, .. } = *self;
        [
            (format!("{layer}.attention.self.query{suffix}"), [hidden, hidden]),
            (format!("{layer}.attention.self.key{suffix}"), [hidden, hidden]),
            (format!("{layer}.attention.self.value{suffix}"), [hidden, hidden]),
            (format!("{layer}.attention.output.dense"), [hidden, hidden]),
            (format!("{layer}.intermediate.dense"), [inner, hidden]),
            (format!("{layer}.output.dense"), [hidden, inner]),
        ]
    }

    pub fn norms(layer: &str) -> [String; 2] {
        [format!("{layer}.attention.output.LayerNorm"), format!("{layer}.output.LayerNorm")]
    }
}

pub struct Layer {
    layout: Layout,
    /// For queries, keys and values.
    projections: [Linear; 3],
    merge: Linear,
    merged_norm: Norm,
    up: Linear,
    down: Linear,
    norm: Norm,
}

impl Layer {
    pub fn load(pack: &Pack, name: &str, layout: Layout) -> Result<Self> {
        let [query, key, value, merge, up, down] =
            layout.linears(name).map(|(name, [outputs, inputs])| pack.linear(&name, outputs, inputs));
        let [merged_norm, norm] = Layout::norms(name).map(|name| pack.norm(&name, layout.epsilon));
        let projections = [query?, key?, value?];
        Ok(Self { layout, projections, merge: merge?, merged_norm: merged_norm?, up: up?, down: down?, norm: norm? })
    }

    /// Lets the tokens of each span attend to one another. A score is a sum of so many `terms`, and `add_terms` adds
    /// all but the first, given the head, its queries and its keys.
    pub fn attend(
        &self,
        state: &Matrix,
        spans: &[Range<usize>],
        terms: usize,
        add_terms: impl Fn(&mut Matrix, usize, &Matrix, &Matrix) + Sync,
    ) -> Matrix {
        let Layout { hidden, heads, .. } = self.layout;
        let (input, rows, strips) = (Quantised::new(state), state.rows(), hidden / heads / WIDTH);
        Matrix::from_parts(rows, heads, strips, |head, output: &mut [Lane]| {
            let projected = self.projections.each_ref().map(|all| all.part(head * strips..(head + 1) * strips, &input));
            for span in spans {
                let [queries, keys, values] = projected.each_ref().map(|all| all.cut(span.clone(), 0..strips));
                let mut scores = attention::scores(&queries, paged(&keys, put_key).chunks(strips));
                add_terms(&mut scores, head, &queries, &keys);
                attention::softmax(&mut scores, ((terms * strips * WIDTH) as f32).sqrt().recip(), |_| span.len());
                let mixed = attention::mix(&scores, strips, paged(&values, put_value).chunks(strips));
                for (strip, output) in output.chunks_mut(rows).enumerate() {
                    output[span.clone()].copy_from_slice(mixed.strip(strip));
                }
            }
        })
    }

    /// The layer's output, from its input and what each token attended to.
    pub fn finish(&self, mut state: Matrix, attended: &Matrix) -> Matrix {
        state.add(&self.merge.apply(&Quantised::new(attended)));
        state = self.merged_norm.apply(state);
        state.add(&self.down.apply(&activate(&self.up, &state)));
        self.norm.apply(state)
    }
}

/// The rows that each input has, when they go through the weights together, unpadded.
pub fn spans(lengths: impl Iterator<Item = usize>) -> Vec<Range<usize>> {
    lengths.scan(0, |end, length| Some(std::mem::replace(end, *end + length)..*end)).collect()
}

pub fn activate(linear: &Linear, state: &Matrix) -> Quantised {
    let input = Quantised::new(state);
    Quantised::from_strips(state.rows(), linear.strips(), |strip, output| {
        linear.strip(strip, &input, output);
        gelu(output);
    })
}
