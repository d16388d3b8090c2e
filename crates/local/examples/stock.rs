//! The same models on candle as it comes, for `bench/judge.py` and `bench/generator.py` to compare with.

use std::fs::File;
use std::path::Path;
use std::time::Instant;

use candle_core::quantized::gguf_file::{self, Value};
use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::{debertav2, llama, quantized_llama};
use serde_json::json;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

fn main() -> Result {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["judge", folder, text, hypothesis, rounds] => judge(folder.as_ref(), (text, hypothesis), rounds.parse()?),
        ["quantise", folder, file] => quantise(folder.as_ref(), file.as_ref()),
        ["generator", file, prompt, output] => generate(file.as_ref(), prompt.parse()?, output.parse()?),
        _ => Err("usage: judge FOLDER TEXT HYPOTHESIS ROUNDS | quantise FOLDER GGUF | generator GGUF IN OUT".into()),
    }
}

fn judge(folder: &Path, pair: (&str, &str), rounds: usize) -> Result {
    let tokenizer = tokenizers::Tokenizer::from_file(folder.join("tokenizer.json"))?;
    let config = serde_json::from_slice(&std::fs::read(folder.join("config.json"))?)?;
    #[expect(unsafe_code, reason = "mapping the weights is candle's usual and fastest way to load them")]
    // SAFETY: nothing changes the file during the benchmark.
    let weights =
        unsafe { VarBuilder::from_mmaped_safetensors(&[folder.join("model.safetensors")], DType::F32, &Device::Cpu) };
    let model = debertav2::DebertaV2SeqClassificationModel::load(weights?.pp("deberta"), &config, None)?;
    for _ in 0..rounds {
        let started = Instant::now();
        let tokens = Tensor::new(tokenizer.encode(pair, true)?.get_ids(), &Device::Cpu)?.unsqueeze(0)?;
        model.forward(&tokens, None, None)?;
        println!("{}", json!({ "seconds": started.elapsed().as_secs_f64() }));
    }
    Ok(())
}

/// Writes a Llama model wholly in Q4_K, candle's fastest format. It serves for timing only.
fn quantise(folder: &Path, file: &Path) -> Result {
    const NAMES: &str = "model.layers=blk model.embed_tokens=token_embd model.norm=output_norm lm_head=output \
                         input_layernorm=attn_norm post_attention_layernorm=ffn_norm self_attn.o_proj=attn_output \
                         self_attn.=attn_ mlp.=ffn_ _proj=";
    let config: llama::LlamaConfig = serde_json::from_slice(&std::fs::read(folder.join("config.json"))?)?;
    let count = |number: usize| Value::U32(number as u32);
    let metadata = [
        ("llama.attention.head_count", &count(config.num_attention_heads)),
        ("llama.attention.head_count_kv", &count(config.num_key_value_heads())),
        ("llama.attention.layer_norm_rms_epsilon", &Value::F32(config.rms_norm_eps as f32)),
        ("llama.block_count", &count(config.num_hidden_layers)),
        ("llama.embedding_length", &count(config.hidden_size)),
        ("llama.rope.dimension_count", &count(config.hidden_size / config.num_attention_heads)),
    ];
    let mut tensors = Vec::new();
    for (name, tensor) in candle_core::safetensors::load(folder.join("model.safetensors"), &Device::Cpu)? {
        let renames = NAMES.split(' ').filter_map(|pair| pair.split_once('='));
        let format = if tensor.rank() == 1 { GgmlDType::F32 } else { GgmlDType::Q4K };
        tensors
            .push((renames.fold(name, |name, (old, new)| name.replace(old, new)), QTensor::quantize(&tensor, format)?));
    }
    let tensors: Vec<_> = tensors.iter().map(|(name, tensor)| (name.as_str(), tensor)).collect();
    Ok(gguf_file::write(&mut File::create(file)?, &metadata, &tensors)?)
}

/// Times two replies. The first is a warm-up, in which candle repacks the weights.
fn generate(file: &Path, prompt_tokens: usize, output_tokens: usize) -> Result {
    let mut file = File::open(file)?;
    let mut model =
        quantized_llama::ModelWeights::from_gguf(gguf_file::Content::read(&mut file)?, &mut file, &Device::Cpu)?;
    for (prompt_tokens, output_tokens) in [(8, 2), (prompt_tokens, output_tokens)] {
        let started = Instant::now();
        let mut logits = model.forward(&Tensor::arange(0, prompt_tokens as u32, &Device::Cpu)?.unsqueeze(0)?, 0)?;
        let read = Instant::now();
        for position in prompt_tokens..prompt_tokens + output_tokens {
            logits = model.forward(&logits.argmax_keepdim(1)?, position)?;
        }
        let figures = json!({
            "prompt_tokens": prompt_tokens, "prompt_seconds": (read - started).as_secs_f64(),
            "output_tokens": output_tokens, "output_seconds": read.elapsed().as_secs_f64(),
        });
        println!("{figures}");
    }
    Ok(())
}
