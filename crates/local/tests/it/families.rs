//! Each architecture against candle's unquantised implementation of it, on tiny weights.

use std::path::Path;

use candle_core::quantized::gguf_file::{self, Value};
use candle_core::quantized::{GgmlDType, QTensor};
use candle_core::{DType, Device, Tensor};
use candle_transformers::models::smol::smollm3;
use candle_transformers::models::{debertav2, llama, quantized_llama, qwen2, qwen3};
use promptscript_core::{ModelSettings, Prompt};
use serde_json::json;

use crate::support::{Shown, naming, store};
use crate::tiny::{TEMPLATE, Tiny, tokens};

/// It spans several pages, and spells a control token, which must stay text.
const PROMPT: &str = "Pack-my-box<|end|>with-five-dozen-liquor-jugs;Sphinx-of-black-quartz,judge-my-vow!";

/// Checks that every token written is one that the reference finds likeliest, to within quantisation.
async fn agrees(folder: &Path, model: &str, mut reference: impl FnMut(&Tensor, usize) -> candle_core::Result<Tensor>) {
    let settings = ModelSettings { max_tokens: Some(24), ..naming(model) };
    let generator = store(folder).generator(&settings, folder).unwrap();
    let completion = generator.complete(&Prompt::new("main", "", PROMPT), &Shown::default()).await.unwrap();
    assert!(completion.reply.text.len() > 5, "{completion:?}");

    let token = |c: char| c as u32 - '!' as u32 + 2;
    let mut unread: Vec<u32> = [0].into_iter().chain(PROMPT.chars().map(token)).collect();
    assert_eq!(completion.input_tokens, unread.len() as u64);
    let mut position = 0;
    for chosen in completion.reply.text.chars().map(token) {
        let input = Tensor::new(vec![unread.clone()], &Device::Cpu).unwrap();
        let logits: Vec<f32> = reference(&input, position).unwrap().flatten_all().unwrap().to_vec1().unwrap();
        let best = logits[2..].iter().copied().fold(f32::MIN, f32::max);
        assert!(best - logits[chosen as usize] < 0.2, "at {position}: {best} against {}", logits[chosen as usize]);
        position += unread.len();
        unread = vec![chosen];
    }
}

async fn folder_agrees(tiny: &Tiny, reference: impl FnMut(&Tensor, usize) -> candle_core::Result<Tensor>) {
    let folder = tempfile::tempdir().unwrap();
    tiny.save(&folder.path().join("model"));
    agrees(folder.path(), "model", reference).await;
}

#[tokio::test]
async fn llama_with_scaled_positions() {
    let scaling = json!({
        "rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0,
        "original_max_position_embeddings": 64,
    });
    let tiny = Tiny::generator("llama", json!({ "rope_scaling": scaling }));
    let config = tiny.config::<llama::LlamaConfig>().into_config(false);
    let model = llama::Llama::load(tiny.weights(), &config).unwrap();
    let mut cache = llama::Cache::new(true, DType::F32, &config, &Device::Cpu).unwrap();
    folder_agrees(&tiny, |input, position| model.forward(input, position, &mut cache)).await;
}

#[tokio::test]
async fn qwen2_with_biases() {
    let tiny = Tiny::generator("qwen2", json!({}));
    let mut model = qwen2::ModelForCausalLM::new(&tiny.config(), tiny.weights()).unwrap();
    folder_agrees(&tiny, |input, position| model.forward(input, position)).await;
}

#[tokio::test]
async fn qwen3_with_wide_normalised_heads_and_tied_embeddings() {
    let tiny = Tiny::generator("qwen3", json!({ "head_dim": 128, "tie_word_embeddings": true }));
    let mut model = qwen3::ModelForCausalLM::new(&tiny.config(), tiny.weights()).unwrap();
    folder_agrees(&tiny, |input, position| model.forward(input, position)).await;
}

#[tokio::test]
async fn smollm3_with_unrotated_layers() {
    let tiny = Tiny::generator("smollm3", json!({ "no_rope_layers": [0, 1, 0, 1] }));
    let mut model = smollm3::ModelForCausalLM::new(&tiny.config(), tiny.weights()).unwrap();
    folder_agrees(&tiny, |input, position| model.forward(input, position)).await;
}

fn write_gguf(tiny: &Tiny, path: &Path) {
    let text = |text: &str| Value::String(text.into());
    let metadata = [
        ("general.architecture", text("llama")),
        ("general.languages", Value::Array(vec![text("en"), text("zu")])),
        ("llama.attention.head_count", Value::U32(2)),
        ("llama.attention.head_count_kv", Value::U32(1)),
        ("llama.attention.layer_norm_rms_epsilon", Value::F32(1e-6)),
        ("llama.block_count", Value::U32(4)),
        ("llama.context_length", Value::U32(256)),
        ("llama.embedding_length", Value::U32(128)),
        ("llama.feed_forward_length", Value::U32(96)),
        ("llama.rope.dimension_count", Value::U32(64)),
        ("llama.rope.freq_base", Value::F32(500.0)),
        ("tokenizer.chat_template", text(TEMPLATE)),
        ("tokenizer.ggml.bos_token_id", Value::U32(0)),
        ("tokenizer.ggml.eos_token_id", Value::U32(1)),
        ("tokenizer.ggml.merges", Value::Array(vec![])),
        ("tokenizer.ggml.model", text("gpt2")),
        ("tokenizer.ggml.tokens", Value::Array(tokens().into_iter().map(Value::String).collect())),
    ];
    let renames = "model.layers=blk model.embed_tokens=token_embd model.norm=output_norm lm_head=output \
                   input_layernorm=attn_norm post_attention_layernorm=ffn_norm self_attn.o_proj=attn_output \
                   self_attn.=attn_ mlp.=ffn_ _proj=";
    let renames = || renames.split(' ').filter_map(|pair| pair.split_once('='));
    let tensors = tiny.tensors.iter().map(|(name, tensor)| {
        let format = match tensor.rank() {
            1 => GgmlDType::F32,
            _ if name.contains("mlp") => GgmlDType::Q4_0,
            _ => GgmlDType::Q8_0,
        };
        let name = renames().fold(name.clone(), |name, (old, new)| name.replace(old, new));
        (name, QTensor::quantize(tensor, format).unwrap())
    });
    let tensors: Vec<_> = tensors.collect();
    let tensors: Vec<_> = tensors.iter().map(|(name, tensor)| (name.as_str(), tensor)).collect();
    let metadata = metadata.each_ref().map(|(key, value)| (*key, value));
    gguf_file::write(&mut std::fs::File::create(path).unwrap(), &metadata, &tensors).unwrap();
}

#[tokio::test]
async fn a_quantised_gguf_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("tiny.gguf");
    write_gguf(&Tiny::generator("llama", json!({})), &path);
    let mut file = std::fs::File::open(&path).unwrap();
    let content = gguf_file::Content::read(&mut file).unwrap();
    let mut model = quantized_llama::ModelWeights::from_gguf(content, &mut file, &Device::Cpu).unwrap();
    agrees(folder.path(), "tiny.gguf", |input, position| model.forward(input, position)).await;

    let generator = store(folder.path()).generator(&naming("tiny.gguf"), folder.path()).unwrap();
    assert_eq!((generator.window(), generator.languages().unwrap()), (256, vec!["en".into(), "zu".into()]));

    let whole = std::fs::read(&path).unwrap();
    for length in [0, 100, whole.len() / 2] {
        std::fs::write(&path, &whole[..length]).unwrap();
        let generator = store(folder.path()).generator(&naming("tiny.gguf"), folder.path()).unwrap();
        let fault = generator.prepare(&Shown::default()).await.unwrap_err();
        assert!(fault.message.contains("damaged"), "{fault}");
    }
}

#[tokio::test]
async fn deberta_and_its_tokenizer() {
    let (tiny, folder) = (Tiny::judge(), tempfile::tempdir().unwrap());
    tiny.save(&folder.path().join("model"));
    let judge = store(folder.path()).judge(&naming("model"), folder.path()).unwrap();
    let model = debertav2::DebertaV2SeqClassificationModel::load(tiny.weights().pp("deberta"), &tiny.config(), None);
    let (model, tokenizer) = (model.unwrap(), tokenizers::Tokenizer::from_bytes(tiny.tokenizer.to_string()).unwrap());
    let encode = |text: &str| tokenizer.encode(text, false).unwrap().get_ids().to_vec();

    let long = "the thing is heating. the cats sing at night. ".repeat(3);
    for text in ["a", "The Cat in the hat", "cafe\u{301} 猫猫 theatre?!", long.trim()] {
        let tokens = [vec![1], encode(text), vec![2], encode("The intent of this message is: singing."), vec![2]];
        let input = Tensor::new(vec![tokens.concat()], &Device::Cpu).unwrap();
        let logits = model.forward(&input, None, None).unwrap().to_vec2::<f32>().unwrap().remove(0);
        let expected = logits[1] - (logits[0].exp() + logits[2].exp()).ln();
        let score = judge.judge(text, "singing", &Shown::default()).await.unwrap().score;
        let log_odds = (score / (1.0 - score)).ln() as f32;
        assert!((log_odds - expected).abs() < 0.06, "{text}: {log_odds} against {expected}");
    }
}
