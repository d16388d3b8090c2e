//! DeBERTa-v3 as a classifier of entailment.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::math::attention::{self, Tile, paged, put_key, put_value};
use crate::math::{Lane, Linear, Matrix, Norm, Quantised, WIDTH, gelu};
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

struct Layer {
    query: Linear,
    key: Linear,
    value: Linear,
    /// The relative embeddings as queries and as keys, head after head. No input changes them.
    position_queries: Mapped<Tile>,
    position_keys: Mapped<Tile>,
    merge: Linear,
    merged_norm: Norm,
    up: Linear,
    down: Linear,
    norm: Norm,
}

pub struct Deberta {
    pub shape: Shape,
    /// [`Shape::bucket`] of every distance, from the most negative.
    buckets: Vec<usize>,
    embeddings: Linear,
    embedding_norm: Norm,
    layers: Vec<Layer>,
    pooler: Linear,
    classifier: Linear,
}

impl Deberta {
    pub fn load(pack: &Pack) -> Result<Self> {
        let shape: Shape = pack.json("shape")?;
        let Shape { hidden_size: hidden, intermediate_size: inner, layer_norm_eps: epsilon, .. } = shape;
        let layer = |index| {
            let name = |part: &str| format!("deberta.encoder.layer.{index}.{part}");
            Ok(Layer {
                query: pack.linear(&name("attention.self.query_proj"), hidden, hidden)?,
                key: pack.linear(&name("attention.self.key_proj"), hidden, hidden)?,
                value: pack.linear(&name("attention.self.value_proj"), hidden, hidden)?,
                position_queries: pack.get(&name("attention.self.query_proj.positions"))?,
                position_keys: pack.get(&name("attention.self.key_proj.positions"))?,
                merge: pack.linear(&name("attention.output.dense"), hidden, hidden)?,
                merged_norm: pack.norm(&name("attention.output.LayerNorm"), epsilon)?,
                up: pack.linear(&name("intermediate.dense"), inner, hidden)?,
                down: pack.linear(&name("output.dense"), hidden, inner)?,
                norm: pack.norm(&name("output.LayerNorm"), epsilon)?,
            })
        };
        let longest = shape.max_position_embeddings as isize;
        Ok(Self {
            buckets: (-longest..=longest).map(|distance| shape.bucket(distance)).collect(),
            embeddings: pack.linear("deberta.embeddings.word_embeddings", shape.vocab_size, hidden)?,
            embedding_norm: pack.norm("deberta.embeddings.LayerNorm", epsilon)?,
            layers: (0..shape.num_hidden_layers).map(layer).collect::<Result<_>>()?,
            pooler: pack.linear("pooler.dense", hidden, hidden)?,
            classifier: pack.linear("classifier", shape.id2label.len(), hidden)?,
            shape,
        })
    }

    /// The log-odds of entailment for each input. They go through the weights together, unpadded.
    pub fn log_odds(&self, inputs: &[Vec<u32>]) -> Vec<f32> {
        let mut spans: Vec<Range<usize>> = Vec::new();
        for input in inputs {
            let start = spans.last().map_or(0, |span| span.end);
            spans.push(start..start + input.len());
        }
        let mut state = self.embedding_norm.apply(self.embeddings.embed(&inputs.concat()));
        for (index, layer) in self.layers.iter().enumerate() {
            let mut attended = self.attend(layer, &Quantised::new(&state), &spans);
            if index + 1 == self.layers.len() {
                // The classifier reads only each input's first token.
                let firsts: Vec<_> = spans.iter().map(|span| span.start).collect();
                (state, attended) = (state.pick(&firsts), attended.pick(&firsts));
            }
            state.add(&layer.merge.apply(&Quantised::new(&attended)));
            state = layer.merged_norm.apply(state);
            state.add(&layer.down.apply(&activate(&layer.up, &state)));
            state = layer.norm.apply(state);
        }
        let logits = self.classifier.apply(&activate(&self.pooler, &state));
        let odds = |row| {
            let mut others: Vec<f32> = logits.row(row).take(self.shape.id2label.len()).collect();
            let entailment = others.remove(self.shape.entailment().unwrap_or_default());
            -others.iter().map(|other| (other - entailment).exp()).sum::<f32>().ln()
        };
        (0..inputs.len()).map(odds).collect()
    }

    fn attend(&self, layer: &Layer, input: &Quantised, spans: &[Range<usize>]) -> Matrix {
        let (rows, strips) = (spans.last().map_or(0, |span| span.end), self.shape.head_strips());
        Matrix::from_parts(rows, self.shape.num_attention_heads, strips, |head, output: &mut [Lane]| {
            let projected = [&layer.query, &layer.key, &layer.value];
            let projected = projected.map(|linear| linear.part(head * strips..(head + 1) * strips, input));
            for span in spans {
                let [queries, keys, values] = projected.each_ref().map(|all| all.cut(span.clone(), 0..strips));
                let mut scores = attention::scores(&queries, paged(&keys, put_key).chunks(strips));
                self.add_positions(&mut scores, layer, head, &queries, &keys);
                attention::softmax(&mut scores, ((3 * strips * WIDTH) as f32).sqrt().recip(), |_| span.len());
                let mixed = attention::mix(&scores, strips, paged(&values, put_value).chunks(strips));
                for (strip, output) in output.chunks_mut(rows).enumerate() {
                    output[span.clone()].copy_from_slice(mixed.strip(strip));
                }
            }
        })
    }

    /// Adds what each query makes of a key's distance, and each key of a query's.
    fn add_positions(&self, scores: &mut Matrix, layer: &Layer, head: usize, queries: &Matrix, keys: &Matrix) {
        let (length, strips) = (queries.rows(), queries.strips());
        let buckets = &self.buckets[self.shape.max_position_embeddings + 1 - length..][..2 * length - 1];
        let pages = buckets[0] / WIDTH..buckets[2 * length - 2] / WIDTH + 1;
        let against = |content: &Matrix, positions: &[Tile]| {
            let own = &positions[head * positions.len() / self.shape.num_attention_heads..];
            attention::scores(content, own[pages.start * strips..pages.end * strips].chunks(strips))
        };
        let (by_query, by_key) = (against(queries, &layer.position_keys), against(keys, &layer.position_queries));
        for query in 0..length {
            for (key, bucket) in buckets[query..][..length].iter().rev().enumerate() {
                let (page, place) = (bucket / WIDTH - pages.start, bucket % WIDTH);
                scores[(query, key / WIDTH)][key % WIDTH] +=
                    by_query[(query, page)][place] + by_key[(key, page)][place];
            }
        }
    }
}

fn activate(linear: &Linear, state: &Matrix) -> Quantised {
    let input = Quantised::new(state);
    Quantised::from_strips(state.rows(), linear.strips(), |strip, output| {
        linear.strip(strip, &input, output);
        gelu(output);
    })
}
