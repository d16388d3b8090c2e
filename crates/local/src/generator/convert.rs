//! Preparing a generator from a Hugging Face folder or a GGUF file.

use std::f32::consts::TAU;
use std::path::Path;

use candle_core::quantized::GgmlDType;
use promptscript_core::{EcoString, Json};
use serde::{Deserialize, Serialize};

use super::chat::Template;
use super::decoder::Shape;
use super::gguf;
use crate::error::{Error, Result};
use crate::math::{Precision, WIDTH};
use crate::store::{Checkpoint, PackWriter, is_gguf, read_json};

const FAMILIES: [&str; 4] = ["llama", "qwen2", "qwen3", "smollm3"];
/// A model with fewer weights than this is kept in 8 bits: it is fast anyway, and 4 would ruin it.
const SMALL: usize = 800_000_000;

/// What can be said of a model without loading it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Card {
    /// The most tokens that it was trained to read.
    pub window: usize,
    pub languages: Vec<EcoString>,
}

/// A model as it was published.
pub struct Original {
    pub config: Config,
    pub checkpoint: Checkpoint,
    pub tokenizer: Json,
    pub template: Template,
    pub languages: Vec<EcoString>,
    /// Whether the twins of the rotary encoding are neighbours in a head, rather than half of it apart.
    pub interleaved: bool,
}

/// What is read of `config.json`.
#[derive(Deserialize)]
pub struct Config {
    vocab_size: usize,
    hidden_size: usize,
    intermediate_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    num_key_value_heads: Option<usize>,
    head_dim: Option<usize>,
    max_position_embeddings: usize,
    rms_norm_eps: f32,
    rope_theta: Option<f32>,
    rope_scaling: Option<Json>,
    rope_parameters: Option<Json>,
    #[serde(default)]
    no_rope_layers: Vec<u8>,
    #[serde(default)]
    tie_word_embeddings: bool,
    #[serde(default)]
    eos_token_id: Json,
}

impl Config {
    pub fn new(json: &Json) -> Result<Self> {
        if !FAMILIES.iter().any(|family| json["model_type"] == *family) {
            return Err(Error::Unsupported(format!("its architecture is {}", json["model_type"])));
        }
        if json["use_sliding_window"] == true || !json["quantization_config"].is_null() {
            return Err(Error::Unsupported("it needs a sliding window or a quantisation of its own".into()));
        }
        let unreadable = |error| Error::Unsupported(format!("its configuration cannot be read ({error})"));
        let config = Self::deserialize(json).map_err(unreadable)?;
        config.frequencies(config.shape()?.head_size)?;
        Ok(config)
    }

    fn shape(&self) -> Result<Shape> {
        let heads = self.num_attention_heads;
        let shape = Shape {
            vocabulary: self.vocab_size,
            hidden: self.hidden_size,
            inner: self.intermediate_size,
            layers: self.num_hidden_layers,
            heads,
            key_heads: self.num_key_value_heads.unwrap_or(heads),
            head_size: self.head_dim.unwrap_or(self.hidden_size / heads.max(1)),
            epsilon: self.rms_norm_eps,
            unrotated: (0..self.no_rope_layers.len()).filter(|layer| self.no_rope_layers[*layer] == 0).collect(),
        };
        let whole = |size: usize, unit: usize| (1..1 << 20).contains(&size) && size.is_multiple_of(unit);
        let usable = whole(shape.hidden, WIDTH)
            && whole(shape.inner, WIDTH)
            && whole(heads, shape.key_heads)
            && whole(shape.layers, 1)
            && whole(shape.vocabulary, 1)
            && matches!(shape.head_size, 64 | 128 | 256);
        if usable { Ok(shape) } else { Err(Error::Unsupported("its layers are not of sizes that can be run".into())) }
    }

    fn frequencies(&self, head_size: usize) -> Result<Vec<f32>> {
        let rope = self.rope_parameters.as_ref().or(self.rope_scaling.as_ref()).unwrap_or(&Json::Null);
        let number = |key: &str| rope[key].as_f64().map(|number| number as f32);
        let theta = number("rope_theta").or(self.rope_theta).unwrap_or(10_000.0);
        let plain = (0..head_size / 2).map(|pair| theta.powf(-2.0 * pair as f32 / head_size as f32));
        let [factor, low, high, trained] =
            ["factor", "low_freq_factor", "high_freq_factor", "original_max_position_embeddings"]
                .map(|key| number(key).unwrap_or(1.0));
        match rope["rope_type"].as_str().or(rope["type"].as_str()) {
            None | Some("default" | "none") => Ok(plain.collect()),
            Some("linear") => Ok(plain.map(|frequency| frequency / factor).collect()),
            Some("llama3") => {
                let kept = |frequency: f32| ((trained * frequency / TAU - low) / (high - low)).clamp(0.0, 1.0);
                Ok(plain.map(|frequency| frequency * (kept(frequency) + (1.0 - kept(frequency)) / factor)).collect())
            }
            Some(other) => Err(Error::Unsupported(format!("it scales positions by {other}"))),
        }
    }
}

impl Original {
    fn from_folder(folder: &Path) -> Result<Self> {
        let optional = |name| match read_json::<Json>(folder, name) {
            Err(Error::Lacks(_)) => Ok(Json::Null),
            other => other,
        };
        let text = |name| std::fs::read_to_string(folder.join(name)).ok();
        let config = Config::new(&read_json(folder, "config.json")?)?;
        let (settings, generation) = (optional("tokenizer_config.json")?, optional("generation_config.json")?);
        let token = |key: &str| settings[key].as_str().or(settings[key]["content"].as_str()).unwrap_or("").to_owned();
        let listed = &settings["chat_template"];
        let jinja = listed.as_str().or(listed[0]["template"].as_str()).map(String::from);
        let ends = [&config.eos_token_id, &generation["eos_token_id"]];
        let ends = ends.into_iter().flat_map(|ids| ids.as_array().map_or(std::slice::from_ref(ids), Vec::as_slice));
        let template = Template {
            jinja: text("chat_template.jinja").or(jinja).ok_or_else(Template::missing)?,
            bos_token: token("bos_token"),
            eos_token: token("eos_token"),
            ends: ends.filter_map(|id| u32::try_from(id.as_u64()?).ok()).collect(),
        };
        Ok(Self {
            checkpoint: Checkpoint::open(folder)?,
            tokenizer: read_json(folder, "tokenizer.json")?,
            languages: languages(&text("README.md").unwrap_or_default()),
            interleaved: false,
            config,
            template,
        })
    }
}

/// The `language` entry at the head of a model card, whether a word or either kind of list.
fn languages(card: &str) -> Vec<EcoString> {
    let head = card.strip_prefix("---").and_then(|rest| rest.split("\n---").next()).unwrap_or_default();
    let Some((_, entry)) = head.split_once("\nlanguage:") else { return Vec::new() };
    let mut lines = entry.lines();
    let lines = lines.next().into_iter().chain(lines.take_while(|line| line.starts_with([' ', '-'])));
    let words = lines.flat_map(|line| line.split(|c: char| !c.is_ascii_alphabetic()));
    words.filter(|word| !word.is_empty()).map(EcoString::from).collect()
}

pub fn convert(path: &Path, pack: &mut PackWriter) -> Result<()> {
    let original = if is_gguf(path) { gguf::read(path)? } else { Original::from_folder(path)? };
    let Original { config, checkpoint, tokenizer, template, mut languages, interleaved } = original;
    let shape = config.shape()?;
    // A card that says "multilingual", or uses longer codes, sets no limit that can be checked.
    if languages.iter().any(|code| code.len() != 2) {
        languages.clear();
    }
    pack.put_json("card", &Card { window: config.max_position_embeddings, languages })?;
    pack.put_json("shape", &shape)?;
    super::chat::convert(tokenizer, template, shape.vocabulary, pack)?;

    let mut frequencies = config.frequencies(shape.head_size)?;
    if checkpoint.has(gguf::ROPE_FACTORS) {
        let factors = checkpoint.read(gguf::ROPE_FACTORS, &[frequencies.len()])?;
        frequencies.iter_mut().zip(factors).for_each(|(frequency, factor)| *frequency /= factor);
    }
    pack.put("frequencies", &frequencies)?;

    let Shape { vocabulary, hidden, inner, head_size, .. } = shape;
    let (queries, keys) = (shape.heads * head_size, shape.key_heads * head_size);
    let small = (shape.layers * (3 * inner + 2 * queries + 2 * keys) + vocabulary).saturating_mul(hidden) < SMALL;
    let linear = |name: &str, size: [usize; 2], pack: &mut PackWriter| {
        let (weight, bias) = (format!("{name}.weight"), format!("{name}.bias"));
        // Errors in these reach the output most directly.
        let delicate = size[0] == vocabulary || name.ends_with("v_proj");
        let precision = match checkpoint.tensor(&weight, &size)?.format {
            GgmlDType::Q4_0 | GgmlDType::Q4_1 | GgmlDType::Q4K => Precision::FourAgain,
            GgmlDType::F32 | GgmlDType::F16 | GgmlDType::BF16 if !small && !delicate => Precision::Four,
            _ => Precision::Eight,
        };
        let twinned = interleaved && (name.ends_with("q_proj") || name.ends_with("k_proj"));
        let reorder = |rows: &mut [f32], length| twinned.then(|| separate_twins(rows, length, head_size));
        checkpoint.copy_matrix(&weight, size, precision, pack, |_, rows| _ = reorder(rows, size[1]))?;
        if checkpoint.has(&bias) {
            let mut values = checkpoint.read(&bias, &size[..1])?;
            reorder(&mut values, 1);
            values.resize(size[0].next_multiple_of(WIDTH), 0.0);
            pack.put(&bias, &values)?;
        }
        Ok(())
    };

    linear("model.embed_tokens", [vocabulary, hidden], pack)?;
    if !config.tie_word_embeddings {
        linear("lm_head", [vocabulary, hidden], pack)?;
    }
    checkpoint.copy_vector("model.norm.weight", hidden, pack)?;
    for layer in 0..shape.layers {
        let name = |part: &str| format!("model.layers.{layer}.{part}");
        for (part, size) in [
            ("self_attn.q_proj", [queries, hidden]),
            ("self_attn.k_proj", [keys, hidden]),
            ("self_attn.v_proj", [keys, hidden]),
            ("self_attn.o_proj", [hidden, queries]),
            ("mlp.gate_proj", [inner, hidden]),
            ("mlp.up_proj", [inner, hidden]),
            ("mlp.down_proj", [hidden, inner]),
        ] {
            linear(&name(part), size, pack)?;
        }
        for norm in [name("input_layernorm.weight"), name("post_attention_layernorm.weight")] {
            checkpoint.copy_vector(&norm, hidden, pack)?;
        }
        for norm in [name("self_attn.q_norm.weight"), name("self_attn.k_norm.weight")] {
            if checkpoint.has(&norm) {
                checkpoint.copy_vector(&norm, head_size, pack)?;
            }
        }
    }
    Ok(())
}

/// Puts the even rows of each head before its odd ones.
fn separate_twins(rows: &mut [f32], length: usize, head_size: usize) {
    for head in rows.chunks_mut(length * head_size) {
        let every_other = |first| head.chunks(length).skip(first).step_by(2);
        let separated = every_other(0).chain(every_other(1)).collect::<Vec<_>>().concat();
        head.copy_from_slice(&separated);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_card_lists_languages_in_three_ways() {
        assert_eq!(languages("---\nlanguage:\n- en\n  - 'no'\ntags:\n- ai\n---\n"), ["en", "no"]);
        assert_eq!(languages("---\nlanguage: [de, \"fr\"]\n---\n- it"), ["de", "fr"]);
        assert_eq!(languages("---\r\nlicense: mit\r\nlanguage: en\r\n---\r\n"), ["en"]);
        assert!(languages("# A model\nlanguage: en").is_empty());
    }
}
