//! Reading a GGUF file as if it were a Hugging Face folder.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use candle_core::quantized::gguf_file::{Content, Value};
use candle_core::quantized::tokenizer::TokenizerFromGguf;
use promptscript_core::Json;
use serde_json::json;
use tokenizers::Tokenizer;

use super::chat::Template;
use super::convert::{Config, Original};
use crate::error::{Error, Result};
use crate::store::{Checkpoint, Tensor, read_json};

/// The tensor that divides the rotary frequencies, which has no counterpart in a folder.
pub const ROPE_FACTORS: &str = "rope_freqs.weight";

const NAMES: [(&str, &str); 15] = [
    ("blk", "model.layers"),
    ("token_embd", "model.embed_tokens"),
    ("output_norm", "model.norm"),
    ("output", "lm_head"),
    ("attn_norm", "input_layernorm"),
    ("attn_q", "self_attn.q_proj"),
    ("attn_k", "self_attn.k_proj"),
    ("attn_v", "self_attn.v_proj"),
    ("attn_q_norm", "self_attn.q_norm"),
    ("attn_k_norm", "self_attn.k_norm"),
    ("attn_output", "self_attn.o_proj"),
    ("ffn_norm", "post_attention_layernorm"),
    ("ffn_gate", "mlp.gate_proj"),
    ("ffn_up", "mlp.up_proj"),
    ("ffn_down", "mlp.down_proj"),
];

pub fn read(path: &Path) -> Result<Original> {
    let file = File::open(path).map_err(Error::read(path))?;
    let content = Content::read(&mut BufReader::new(file)).map_err(|error| {
        // candle may append a backtrace.
        let cause = error.to_string().lines().next().unwrap_or_default().to_owned();
        Error::Unsupported(format!("it is damaged, or quantised in a way that cannot be read ({cause})"))
    })?;
    let get = |key: &str| content.metadata.get(key).map_or(Json::Null, to_json);
    let family = get("general.architecture");
    let own = |key: &str| get(&format!("{}.{key}", family.as_str().unwrap_or_default()));

    let tensors = content.tensor_infos.iter().map(|(name, info)| {
        let renamed =
            name.split('.').map(|part| NAMES.iter().find(|(old, _)| *old == part).map_or(part, |name| name.1));
        let offset = content.tensor_data_offset.saturating_add(info.offset);
        let tensor = Tensor { file: path.into(), offset, format: info.ggml_dtype, shape: info.shape.dims().into() };
        (renamed.collect::<Vec<_>>().join("."), tensor)
    });
    let checkpoint = Checkpoint(tensors.collect());
    let layers = own("block_count").as_u64().filter(|_| family == "smollm3").unwrap_or(0).min(1 << 10);
    let config = Config::new(&json!({
        "model_type": family,
        "vocab_size": checkpoint.0.get("model.embed_tokens.weight").and_then(|tensor| tensor.shape.first()),
        "hidden_size": own("embedding_length"),
        "intermediate_size": own("feed_forward_length"),
        "num_hidden_layers": own("block_count"),
        "num_attention_heads": own("attention.head_count"),
        "num_key_value_heads": own("attention.head_count_kv"),
        "head_dim": own("attention.key_length"),
        "max_position_embeddings": own("context_length"),
        "rms_norm_eps": own("attention.layer_norm_rms_epsilon"),
        "rope_theta": own("rope.freq_base"),
        "rope_scaling": { "type": own("rope.scaling.type"), "factor": own("rope.scaling.factor") },
        "no_rope_layers": (1..=layers).map(|layer| u8::from(layer % 4 != 0)).collect::<Vec<_>>(),
        "tie_word_embeddings": !checkpoint.has("lm_head.weight"),
    }))?;

    let tokens = get("tokenizer.ggml.tokens");
    let id = |role: &str| u32::try_from(get(&format!("tokenizer.ggml.{role}_token_id")).as_u64()?).ok();
    let token = |role| id(role).and_then(|id| tokens[id as usize].as_str()).unwrap_or_default().to_owned();
    let template = Template {
        jinja: get("tokenizer.chat_template").as_str().ok_or_else(Template::missing)?.into(),
        bos_token: token("bos"),
        eos_token: token("eos"),
        ends: ["eos", "eot", "eom"].into_iter().filter_map(id).collect(),
    };
    Ok(Original {
        tokenizer: tokenizer(&content, path)?,
        languages: serde_json::from_value(get("general.languages")).unwrap_or_default(),
        interleaved: family == "llama" || family == "smollm3",
        config,
        checkpoint,
        template,
    })
}

fn tokenizer(content: &Content, path: &Path) -> Result<Json> {
    let Some(mut tokenizer) = Tokenizer::from_gguf(content).ok().and_then(|found| serde_json::to_value(found).ok())
    else {
        return read_json(path.parent().unwrap_or(path), "tokenizer.json").map_err(|error| match error {
            Error::Lacks(_) => Error::Lacks("byte-level tokenizer, and no tokenizer.json lies beside it".into()),
            other => other,
        });
    };
    // candle's fallback puts a space before every text, which these models were not trained with.
    if let Some(space) = tokenizer.pointer_mut("/pre_tokenizer/add_prefix_space") {
        *space = false.into();
    }
    Ok(tokenizer)
}

fn to_json(value: &Value) -> Json {
    match value {
        Value::String(text) => text.as_str().into(),
        Value::F32(number) => (*number).into(),
        Value::I32(number) => (*number).into(),
        Value::Array(items) => items.iter().map(to_json).collect(),
        other => other.to_u64().map_or(Json::Null, Json::from),
    }
}
