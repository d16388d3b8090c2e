//! The transformer of the Llama and Qwen families.

use half::bf16;
use serde::{Deserialize, Serialize};

use super::memory::{Page, Sequence};
use crate::error::Result;
use crate::math::attention::{self, put_key, put_value};
use crate::math::{Lane, Linear, Matrix, Norm, Quantised, WIDTH, gate};
use crate::store::{Mapped, Pack};

/// The sizes of a model.
#[derive(Clone, Serialize, Deserialize)]
pub struct Shape {
    pub vocabulary: usize,
    pub hidden: usize,
    pub inner: usize,
    pub layers: usize,
    pub heads: usize,
    /// Several query heads may share each of these.
    pub key_heads: usize,
    pub head_size: usize,
    pub epsilon: f32,
    /// The layers that do not encode position.
    pub unrotated: Vec<usize>,
}

struct Layer {
    attention_norm: Norm,
    query: Linear,
    key: Linear,
    value: Linear,
    query_norm: Option<Norm>,
    key_norm: Option<Norm>,
    merge: Linear,
    norm: Norm,
    gate: Linear,
    up: Linear,
    down: Linear,
}

pub struct Decoder {
    pub shape: Shape,
    /// The angle by which each pair of a head's dimensions turns from one position to the next.
    frequencies: Mapped<Lane>,
    embeddings: Linear,
    layers: Vec<Layer>,
    norm: Norm,
    /// With none, the embeddings serve.
    output: Option<Linear>,
}

impl Decoder {
    pub fn load(pack: &Pack) -> Result<Self> {
        let shape: Shape = pack.json("shape")?;
        let Shape { vocabulary, hidden, inner, epsilon, .. } = shape;
        let (queries, keys) = (shape.heads * shape.head_size, shape.key_heads * shape.head_size);
        let layer = |index| {
            let name = |part: &str| format!("model.layers.{index}.{part}");
            Ok(Layer {
                attention_norm: pack.norm(&name("input_layernorm"), epsilon)?,
                query: pack.linear(&name("self_attn.q_proj"), queries, hidden)?,
                key: pack.linear(&name("self_attn.k_proj"), keys, hidden)?,
                value: pack.linear(&name("self_attn.v_proj"), keys, hidden)?,
                query_norm: pack.norm(&name("self_attn.q_norm"), epsilon).ok(),
                key_norm: pack.norm(&name("self_attn.k_norm"), epsilon).ok(),
                merge: pack.linear(&name("self_attn.o_proj"), hidden, queries)?,
                norm: pack.norm(&name("post_attention_layernorm"), epsilon)?,
                gate: pack.linear(&name("mlp.gate_proj"), inner, hidden)?,
                up: pack.linear(&name("mlp.up_proj"), inner, hidden)?,
                down: pack.linear(&name("mlp.down_proj"), hidden, inner)?,
            })
        };
        Ok(Self {
            frequencies: pack.get("frequencies")?,
            embeddings: pack.linear("model.embed_tokens", vocabulary, hidden)?,
            layers: (0..shape.layers).map(layer).collect::<Result<_>>()?,
            norm: pack.norm("model.norm", epsilon)?,
            output: pack.linear("lm_head", vocabulary, hidden).ok(),
            shape,
        })
    }

    /// Adds tokens to a sequence, and gives the state after the last.
    pub fn read(&self, sequence: &mut Sequence, tokens: &[u32]) -> Matrix {
        let first = sequence.tokens.len();
        sequence.extend(tokens, self.tiles(self.shape.layers, 0).start);
        let rotation = Rotation::new(&self.frequencies, first, tokens.len());
        let mut state = self.embeddings.embed(tokens);
        for (index, layer) in self.layers.iter().enumerate() {
            let input = Quantised::new(&layer.attention_norm.apply(state.clone()));
            let rotation = Some(&rotation).filter(|_| !self.shape.unrotated.contains(&index));
            let attended = self.attend(index, &input, rotation, sequence, first);
            state.add(&layer.merge.apply(&Quantised::new(&attended)));

            let input = Quantised::new(&layer.norm.apply(state.clone()));
            let gated = Quantised::from_strips(tokens.len(), layer.up.strips(), |strip, output| {
                layer.up.strip(strip, &input, output);
                gate(output, layer.gate.part(strip..strip + 1, &input).lanes());
            });
            state.add(&layer.down.apply(&gated));
        }
        state.pick(&[tokens.len() - 1])
    }

    /// How likely each token is to come after a state.
    pub fn logits(&self, state: Matrix) -> Vec<f32> {
        let output = self.output.as_ref().unwrap_or(&self.embeddings);
        output.apply(&Quantised::new(&self.norm.apply(state))).lanes().as_flattened()[..self.shape.vocabulary].to_vec()
    }

    /// Where a page keeps a head's tiles: its keys, then its values.
    fn tiles(&self, layer: usize, key_head: usize) -> std::ops::Range<usize> {
        let (count, head) = (2 * self.shape.head_size / WIDTH, layer * self.shape.key_heads + key_head);
        head * count..(head + 1) * count
    }

    fn attend(
        &self,
        index: usize,
        input: &Quantised,
        rotation: Option<&Rotation>,
        sequence: &mut Sequence,
        first: usize,
    ) -> Matrix {
        let (layer, strips, rows) = (&self.layers[index], self.shape.head_size / WIDTH, sequence.tokens.len() - first);
        let place = |head: Matrix, norm: &Option<Norm>| {
            let head = norm.iter().fold(head, |head, norm| norm.apply(head));
            rotation.iter().fold(head, |head, rotation| rotation.apply(head))
        };

        let (keys, values) = rayon::join(|| layer.key.apply(input), || layer.value.apply(input));
        for head in 0..self.shape.key_heads {
            let [keys, values] = [&keys, &values].map(|all| all.cut(0..rows, head * strips..(head + 1) * strips));
            let keys = place(keys, &layer.key_norm);
            for (row, position) in (first..first + rows).enumerate() {
                let tiles = &mut sequence.page_mut(position)[self.tiles(index, head)];
                put_key(&mut tiles[..strips], position % WIDTH, &keys, row);
                put_value(&mut tiles[strips..], position % WIDTH, &values, row);
            }
        }

        let pages: &[Page] = &sequence.pages;
        Matrix::from_parts(rows, self.shape.heads, strips, |head, output| {
            let queries = place(layer.query.part(head * strips..(head + 1) * strips, input), &layer.query_norm);
            let tiles = self.tiles(index, head / (self.shape.heads / self.shape.key_heads));
            let own = || pages.iter().map(|page| page[tiles.clone()].split_at(strips));
            let mut scores = attention::scores::<bf16>(&queries, own().map(|(keys, _)| keys));
            attention::softmax(&mut scores, (self.shape.head_size as f32).sqrt().recip(), |row| first + row + 1);
            output.copy_from_slice(attention::mix(&scores, strips, own().map(|(_, values)| values)).lanes());
        })
    }
}

/// The rotary encoding of a run of positions.
struct Rotation {
    cosines: Matrix,
    sines: Matrix,
}

impl Rotation {
    fn new(frequencies: &[Lane], first: usize, rows: usize) -> Self {
        let table = |function: fn(f32) -> f32| {
            let lane = |row, strip: usize| frequencies[strip].map(|turn| function(turn * (first + row) as f32));
            Matrix::from_fn(rows, frequencies.len(), lane)
        };
        Self { cosines: table(f32::cos), sines: table(f32::sin) }
    }

    /// Turns each dimension in the first half of a head together with its twin in the second.
    fn apply(&self, head: Matrix) -> Matrix {
        let half = self.sines.strips();
        Matrix::from_fn(head.rows(), 2 * half, |row, strip| {
            let (own, twin) = (&head[(row, strip)], &head[(row, (strip + half) % (2 * half))]);
            let (cosines, sines) = (&self.cosines[(row, strip % half)], &self.sines[(row, strip % half)]);
            let sign = if strip < half { -1.0 } else { 1.0 };
            std::array::from_fn(|i| own[i] * cosines[i] + sign * twin[i] * sines[i])
        })
    }
}
