//! Tiny models with seeded random weights, in Hugging Face's layout.

use std::collections::HashMap;
use std::path::Path;

use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use promptscript_core::Json;
use serde_json::json;

#[derive(Default)]
pub struct Tiny {
    pub config: Json,
    pub tokenizer: Json,
    pub tensors: HashMap<String, Tensor>,
    seed: u32,
}

impl Tiny {
    fn add(&mut self, name: &str, shape: &[usize], centre: f32, spread: f32) {
        let mut next = || {
            self.seed = self.seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            centre + spread * ((self.seed >> 8) as f32 / (1 << 23) as f32 - 1.0)
        };
        let values = (0..shape.iter().product()).map(|_| next()).collect();
        self.tensors.insert(name.into(), Tensor::from_vec(values, shape, &Device::Cpu).unwrap());
    }

    fn linear(&mut self, name: &str, outputs: usize, inputs: usize, bias: bool) {
        self.add(&format!("{name}.weight"), &[outputs, inputs], 0.0, 2.0 / (inputs as f32).sqrt());
        if bias {
            self.add(&format!("{name}.bias"), &[outputs], 0.0, 0.5);
        }
    }

    fn norm(&mut self, name: &str, size: usize, bias: bool) {
        self.add(&format!("{name}.weight"), &[size], 1.0, 0.5);
        if bias {
            self.add(&format!("{name}.bias"), &[size], 0.0, 0.1);
        }
    }

    /// The weights for one of candle's own models, which serve as the reference.
    pub fn weights(&self) -> VarBuilder<'static> {
        VarBuilder::from_tensors(self.tensors.clone(), DType::F32, &Device::Cpu)
    }

    pub fn config<T: serde::de::DeserializeOwned>(&self) -> T {
        serde_json::from_str(&self.config.to_string()).unwrap()
    }

    pub fn save(&self, folder: &Path) {
        std::fs::create_dir_all(folder).unwrap();
        std::fs::write(folder.join("config.json"), self.config.to_string()).unwrap();
        std::fs::write(folder.join("tokenizer.json"), self.tokenizer.to_string()).unwrap();
        std::fs::write(folder.join("chat_template.jinja"), TEMPLATE).unwrap();
        candle_core::safetensors::save(&self.tensors, folder.join("model.safetensors")).unwrap();
    }

    /// A DeBERTa with three labels, whose pieces are letters and a few longer ones.
    pub fn judge() -> Self {
        let controls = ["[PAD]", "[CLS]", "[SEP]", "[UNK]"];
        let longer = ["▁", "▁the", "▁th", "the", "he", "at", "▁c", "ca", "▁cat", "ing", "in", "ng", "é", ".", ":"];
        let pieces = controls.into_iter().chain(longer).map(String::from).chain(('a'..='z').map(String::from));
        let vocab: Vec<_> = pieces.zip(0..).map(|(piece, n)| (piece, -2.0 - f64::from(n * 37 % 47) / 9.1)).collect();
        let config = json!({
            "model_type": "deberta-v2", "vocab_size": vocab.len(), "hidden_size": 64, "intermediate_size": 96,
            "num_hidden_layers": 2, "num_attention_heads": 2, "max_position_embeddings": 512, "position_buckets": 32,
            "hidden_act": "gelu", "hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0, "type_vocab_size": 0,
            "initializer_range": 0, "layer_norm_eps": 1e-7, "relative_attention": true, "max_relative_positions": -1,
            "position_biased_input": false, "pos_att_type": ["p2c", "c2p"], "share_att_key": true,
            "norm_rel_ebd": "layer_norm", "pooler_dropout": 0, "pooler_hidden_act": "gelu", "pooler_hidden_size": 64,
            "id2label": { "0": "contradiction", "1": "entailment", "2": "neutral" },
        });
        let mut tiny = Self { config, ..Self::default() };
        tiny.linear("deberta.embeddings.word_embeddings", vocab.len(), 64, false);
        tiny.linear("deberta.encoder.rel_embeddings", 64, 64, false);
        tiny.norm("deberta.embeddings.LayerNorm", 64, true);
        tiny.norm("deberta.encoder.LayerNorm", 64, true);
        for layer in 0..2 {
            let name = |part: &str| format!("deberta.encoder.layer.{layer}.{part}");
            for part in ["self.query_proj", "self.key_proj", "self.value_proj", "output.dense"] {
                tiny.linear(&name(&format!("attention.{part}")), 64, 64, true);
            }
            tiny.linear(&name("intermediate.dense"), 96, 64, true);
            tiny.linear(&name("output.dense"), 64, 96, true);
            tiny.norm(&name("attention.output.LayerNorm"), 64, true);
            tiny.norm(&name("output.LayerNorm"), 64, true);
        }
        tiny.linear("pooler.dense", 64, 64, true);
        tiny.linear("classifier", 3, 64, true);
        tiny.tokenizer = json!({
            "added_tokens": added(&controls),
            "normalizer": { "type": "Sequence", "normalizers": [{ "type": "NFC" }, { "type": "Lowercase" }] },
            "pre_tokenizer": { "type": "Metaspace", "replacement": "▁", "prepend_scheme": "always" },
            "model": { "type": "Unigram", "unk_id": 3, "vocab": vocab },
        });
        tiny
    }

    /// A generator with a token for each of [`tokens`]. `changes` are made to its configuration.
    pub fn generator(family: &str, changes: Json) -> Self {
        let mut config = json!({
            "model_type": family, "vocab_size": tokens().len(), "hidden_size": 128, "intermediate_size": 96,
            "num_hidden_layers": 4, "num_attention_heads": 2, "num_key_value_heads": 1, "head_dim": 64,
            "max_position_embeddings": 256, "rms_norm_eps": 1e-6, "rope_theta": 500.0, "tie_word_embeddings": false,
            "hidden_act": "silu", "attention_bias": false, "use_sliding_window": false, "sliding_window": 256,
            "max_window_layers": 4, "eos_token_id": 1,
        });
        config.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        let head = config["head_dim"].as_u64().unwrap() as usize;
        let mut tiny = Self { config, ..Self::default() };
        tiny.add("model.embed_tokens.weight", &[tokens().len(), 128], 0.0, 0.5);
        tiny.linear("lm_head", tokens().len(), 128, false);
        tiny.norm("model.norm", 128, false);
        for layer in 0..4 {
            let name = |part: &str| format!("model.layers.{layer}.{part}");
            for (part, heads) in [("q", 2), ("k", 1), ("v", 1)] {
                tiny.linear(&name(&format!("self_attn.{part}_proj")), heads * head, 128, family == "qwen2");
                if family == "qwen3" && part != "v" {
                    tiny.norm(&name(&format!("self_attn.{part}_norm")), head, false);
                }
            }
            tiny.linear(&name("self_attn.o_proj"), 128, 2 * head, false);
            tiny.linear(&name("mlp.gate_proj"), 96, 128, false);
            tiny.linear(&name("mlp.up_proj"), 96, 128, false);
            tiny.linear(&name("mlp.down_proj"), 128, 96, false);
            tiny.norm(&name("input_layernorm"), 128, false);
            tiny.norm(&name("post_attention_layernorm"), 128, false);
        }
        let bytes = json!({ "type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false });
        tiny.tokenizer = json!({
            "added_tokens": added(&CONTROLS), "pre_tokenizer": bytes, "decoder": bytes,
            "model": { "type": "BPE", "vocab": tokens().into_iter().zip(0..).collect::<HashMap<_, u32>>(), "merges": [] },
        });
        tiny
    }
}

/// Each turn starts with the first control token.
pub const TEMPLATE: &str = "{% for message in messages %}<|turn|>{{ message.content }}{% endfor %}";
const CONTROLS: [&str; 2] = ["<|turn|>", "<|end|>"];

/// A generator's tokens: two control tokens and the visible ASCII characters.
pub fn tokens() -> Vec<String> {
    CONTROLS.into_iter().map(String::from).chain(('!'..='~').map(String::from)).collect()
}

fn added(controls: &[&str]) -> Json {
    let token = |(id, content)| {
        json!({
            "id": id, "content": content, "special": true,
            "single_word": false, "lstrip": false, "rstrip": false, "normalized": false,
        })
    };
    controls.iter().enumerate().map(token).collect()
}
