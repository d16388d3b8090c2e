//! DeBERTa-v3 as a classifier of entailment.

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::layer::{Layer, Layout, activate, spans};
use crate::math::attention::{self, Tile};
use crate::math::{Linear, Matrix, Norm, WIDTH};
use crate::store::{Mapped, Pack};

/// The sizes of a model, under their names in `config.json`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Shape {
    pub vocab_size: usize,
    pub hidden_size: usize,
    pub intermediate_size: usize,
    pub num_hidden_layers: usize,
    pub num_attention_heads: usize,
    pub max_position_embeddings: usize,
    pub position_buckets: usize,
    pub layer_norm_eps: f32,
    pub id2label: std::collections::BTreeMap<usize, String>,
}

impl Shape {
    pub fn layout(&self) -> Layout {
        let (hidden, inner, heads) = (self.hidden_size, self.intermediate_size, self.num_attention_heads);
        Layout { hidden, inner, heads, epsilon: self.layer_norm_eps, suffix: "_proj" }
    }

    /// The names of the layers.
    pub fn layers(&self) -> impl Iterator<Item = String> {
        (0..self.num_hidden_layers).map(|index| format!("deberta.encoder.layer.{index}"))
    }

    /// The strips in one head.
    pub fn head_strips(&self) -> usize {
        self.hidden_size / self.num_attention_heads / WIDTH
    }

    /// The number of the label that means a match.
    pub fn entailment(&self) -> Option<usize> {
        self.id2label.values().position(|label| label.eq_ignore_ascii_case("entailment"))
    }

    /// The relative embedding for a distance: its own when near, and shared more and more when far.
    fn bucket(&self, distance: isize) -> usize {
        let (near, far) = ((self.position_buckets / 2) as f64, (self.max_position_embeddings - 1) as f64);
        let size = distance.unsigned_abs() as f64;
        let size =
            if size <= near { size } else { ((size / near).ln() / (far / near).ln() * (near - 1.0)).ceil() + near };
        let bucket = self.position_buckets.saturating_add_signed(size as isize * distance.signum());
        bucket.min(2 * self.position_buckets - 1)
    }
}

/// A layer's relative embeddings as queries and as keys, head after head. No input changes them.
struct Positions {
    queries: Mapped<Tile>,
    keys: Mapped<Tile>,
}

pub struct Deberta {
    pub shape: Shape,
    /// [`Shape::bucket`] of every distance, from the most negative.
    buckets: Vec<usize>,
    embeddings: Linear,
    embedding_norm: Norm,
    layers: Vec<(Layer, Positions)>,
    pooler: Linear,
    classifier: Linear,
}

impl Deberta {
    pub fn load(pack: &Pack) -> Result<Self> {
        let shape: Shape = pack.json("shape")?;
        let Shape { hidden_size: hidden, layer_norm_eps: epsilon, .. } = shape;
        let layer = |name: String| {
            let positions = |part| pack.get(&format!("{name}.attention.self.{part}_proj.positions"));
            let positions = Positions { queries: positions("query")?, keys: positions("key")? };
            Ok((Layer::load(pack, &name, shape.layout())?, positions))
        };
        let longest = shape.max_position_embeddings as isize;
        Ok(Self {
            buckets: (-longest..=longest).map(|distance| shape.bucket(distance)).collect(),
            embeddings: pack.linear("deberta.embeddings.word_embeddings", shape.vocab_size, hidden)?,
            embedding_norm: pack.norm("deberta.embeddings.LayerNorm", epsilon)?,
            layers: shape.layers().map(layer).collect::<Result<_>>()?,
            pooler: pack.linear("pooler.dense", hidden, hidden)?,
            classifier: pack.linear("classifier", shape.id2label.len(), hidden)?,
            shape,
        })
    }

    /// The log-odds of entailment for each input. They go through the weights together, unpadded.
    pub fn log_odds(&self, inputs: &[Vec<u32>]) -> Vec<f32> {
        let spans = spans(inputs.iter().map(Vec::len));
        let mut state = self.embedding_norm.apply(self.embeddings.embed(&inputs.concat()));
        for (index, (layer, positions)) in self.layers.iter().enumerate() {
            let mut attended = layer.attend(&state, &spans, 3, |scores, head, queries, keys| {
                self.add_positions(scores, positions, head, queries, keys);
            });
            if index + 1 == self.layers.len() {
                // The classifier reads only each input's first token.
                let firsts: Vec<_> = spans.iter().map(|span| span.start).collect();
                (state, attended) = (state.pick(&firsts), attended.pick(&firsts));
            }
            state = layer.finish(state, &attended);
        }
        let logits = self.classifier.apply(&activate(&self.pooler, &state));
        let odds = |row| {
            let mut others: Vec<f32> = logits.row(row).take(self.shape.id2label.len()).collect();
            let entailment = others.remove(self.shape.entailment().unwrap_or_default());
            -others.iter().map(|other| (other - entailment).exp()).sum::<f32>().ln()
        };
        (0..inputs.len()).map(odds).collect()
    }

    /// Adds what each query makes of a key's distance, and each key of a query's.
    fn add_positions(&self, scores: &mut Matrix, layer: &Positions, head: usize, queries: &Matrix, keys: &Matrix) {
        let (length, strips) = (queries.rows(), queries.strips());
        let buckets = &self.buckets[self.shape.max_position_embeddings + 1 - length..][..2 * length - 1];
        let pages = buckets[0] / WIDTH..buckets[2 * length - 2] / WIDTH + 1;
        let against = |content: &Matrix, positions: &[Tile]| {
            let own = &positions[head * positions.len() / self.shape.num_attention_heads..];
            attention::scores(content, own[pages.start * strips..pages.end * strips].chunks(strips))
        };
        let (by_query, by_key) = (against(queries, &layer.keys), against(keys, &layer.queries));
        for query in 0..length {
            for (key, bucket) in buckets[query..][..length].iter().rev().enumerate() {
                let (page, place) = (bucket / WIDTH - pages.start, bucket % WIDTH);
                scores[(query, key / WIDTH)][key % WIDTH] +=
                    by_query[(query, page)][place] + by_key[(key, page)][place];
            }
        }
    }
}
