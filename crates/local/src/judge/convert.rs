//! Preparing a judge from a Hugging Face folder.

use std::path::Path;

use promptscript_core::Json;
use rayon::prelude::*;
use serde_json::json;

use super::adapter::Adapter;
use super::deberta::Shape;
use crate::error::{Error, Result};
use crate::layer::Layout;
use crate::math::attention::{self, Tile, paged, put_key};
use crate::math::{Lane, Matrix, Norm, Precision, WIDTH, on_all_cores};
use crate::store::{Checkpoint, PackWriter, read_json};
use crate::tokenizer::Tokenizer;

/// The shape of the model in a folder, if it is one that can judge.
pub fn shape(folder: &Path) -> Result<Shape> {
    let config: Json = read_json(folder, "config.json")?;
    let refuse = |reason: String| Err(Error::Unsupported(reason));
    if config["model_type"] != "deberta-v2" {
        return refuse(format!("its architecture is {}", config["model_type"]));
    }
    let version_three = [
        ("hidden_act", json!("gelu")),
        ("norm_rel_ebd", json!("layer_norm")),
        ("position_biased_input", json!(false)),
        ("relative_attention", json!(true)),
        ("share_att_key", json!(true)),
        ("type_vocab_size", json!(0)),
    ];
    if let Some((key, _)) = version_three.iter().find(|(key, value)| config[key] != *value) {
        return refuse(format!("its {key} is {}, unlike DeBERTa-v3's", config[key]));
    }
    if config["conv_kernel_size"].as_u64().is_some_and(|size| size > 0) {
        return refuse("it has a convolution layer, unlike DeBERTa-v3".into());
    }
    if config["id2label"].is_null() {
        return refuse("it was not trained to classify".into());
    }
    let shape: Shape = read_json(folder, "config.json")?;
    if shape.entailment().is_none() || shape.id2label.len() < 2 {
        return refuse("it has no label called entailment".into());
    }
    let whole = |size: usize, unit: usize| size > 0 && size.is_multiple_of(unit);
    let usable = whole(shape.hidden_size, shape.num_attention_heads.saturating_mul(WIDTH))
        && whole(shape.intermediate_size, WIDTH)
        && whole(shape.position_buckets, WIDTH)
        && shape.num_hidden_layers > 0
        && (shape.position_buckets.max(512)..=1 << 16).contains(&shape.max_position_embeddings);
    if usable { Ok(shape) } else { refuse("its layers are not of sizes that can be run".into()) }
}

pub fn convert(folder: &Path, pack: &mut PackWriter) -> Result<()> {
    let shape = shape(folder)?;
    let checkpoint = Checkpoint::open(folder)?;
    Tokenizer::convert(folder, shape.vocab_size, ["[CLS]", "[SEP]"], pack)?;
    pack.put_json("shape", &shape)?;
    let hidden = shape.hidden_size;
    let adapter = Adapter::for_model(&checkpoint.read("pooler.dense.weight", &[hidden, hidden])?);
    let mut converter = Converter { relative: relative_embeddings(&checkpoint, &shape)?, checkpoint, adapter, pack };

    converter.matrix("deberta.embeddings.word_embeddings", [shape.vocab_size, hidden])?;
    converter.norm("deberta.embeddings.LayerNorm", hidden)?;
    for layer in shape.layers() {
        let linears = shape.layout().linears(&layer);
        linears.iter().try_for_each(|(name, sizes)| converter.linear(name, *sizes))?;
        linears[..2].iter().try_for_each(|(name, _)| converter.positions(name, &shape))?;
        Layout::norms(&layer).iter().try_for_each(|name| converter.norm(name, hidden))?;
    }
    converter.linear("pooler.dense", [hidden, hidden])?;
    converter.linear("classifier", [shape.id2label.len(), hidden])
}

fn relative_embeddings(checkpoint: &Checkpoint, shape: &Shape) -> Result<Matrix> {
    let hidden = shape.hidden_size;
    let table = checkpoint.read("deberta.encoder.rel_embeddings.weight", &[2 * shape.position_buckets, hidden])?;
    let vector = |part: &str| -> Result<Vec<Lane>> {
        Ok(checkpoint.read(&format!("deberta.encoder.LayerNorm.{part}"), &[hidden])?.as_chunks().0.to_vec())
    };
    let norm = Norm { weight: vector("weight")?, bias: Some(vector("bias")?), epsilon: shape.layer_norm_eps };
    Ok(norm.apply(Matrix::from_rows(&table, hidden)))
}

struct Converter<'a, 'b> {
    checkpoint: Checkpoint,
    adapter: Adapter,
    relative: Matrix,
    pack: &'a mut PackWriter<'b>,
}

impl Converter<'_, '_> {
    fn matrix(&mut self, name: &str, shape: [usize; 2]) -> Result<()> {
        let adapt = |first, rows: &mut [f32]| self.adapter.apply(name, first, rows);
        self.checkpoint.copy_matrix(&format!("{name}.weight"), shape, Precision::Eight, self.pack, adapt)
    }

    fn linear(&mut self, name: &str, shape: [usize; 2]) -> Result<()> {
        self.matrix(name, shape)?;
        self.checkpoint.copy_vector(&format!("{name}.bias"), shape[0], self.pack)
    }

    fn norm(&mut self, name: &str, size: usize) -> Result<()> {
        self.checkpoint.copy_norm(name, size, self.pack)
    }

    /// Puts the relative embeddings through a projection, once and unquantised.
    fn positions(&mut self, name: &str, shape: &Shape) -> Result<()> {
        let (hidden, head) = (shape.hidden_size, shape.head_strips() * WIDTH);
        let mut weights = self.checkpoint.read(&format!("{name}.weight"), &[hidden, hidden])?;
        self.adapter.apply(name, 0, &mut weights);
        let bias = self.checkpoint.read(&format!("{name}.bias"), &[hidden])?;
        let heads = weights.par_chunks(head * hidden).zip(bias.par_chunks(head)).map(|(weights, bias)| {
            let weights = paged(&Matrix::from_rows(weights, hidden), put_key);
            let mut projected = attention::scores(&self.relative, weights.chunks(hidden / WIDTH));
            projected.add_to_rows(bias.as_chunks().0);
            paged(&projected, put_key)
        });
        self.pack.put(&format!("{name}.positions"), &on_all_cores(|| heads.collect::<Vec<Vec<Tile>>>()).concat())
    }
}
