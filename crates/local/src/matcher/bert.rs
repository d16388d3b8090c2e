//! The lower layers of a multilingual BERT, which give each piece of a text a vector for its meaning there.

use std::path::Path;

use crate::error::{Kind, Result};
use crate::layer::{Layer, Layout, spans};
use crate::math::{Linear, Matrix, Norm, Precision};
use crate::store::{Checkpoint, Pack, PackWriter, Prepared};
use crate::tokenizer::Tokenizer;

pub const HIDDEN: usize = 384;
const LAYOUT: Layout = Layout { hidden: HIDDEN, inner: 1536, heads: 12, epsilon: 1e-12, suffix: "" };
/// Of its twelve. The last four blend a sentence's words into one meaning, which hides its separate steps.
const LAYERS: usize = 8;
/// The embeddings of pieces, of positions and of segments, with how many there are of each.
const TABLES: [(&str, usize); 3] = [
    ("embeddings.word_embeddings", 250_037),
    ("embeddings.position_embeddings", 512),
    ("embeddings.token_type_embeddings", 2),
];
const NORM: &str = "embeddings.LayerNorm";
/// How many pieces of a text are read.
const LONGEST: usize = 96;

pub struct Bert {
    tokenizer: Tokenizer,
    tables: [Linear; 3],
    norm: Norm,
    layers: Vec<Layer>,
}

fn layer_names() -> impl Iterator<Item = String> {
    (0..LAYERS).map(|index| format!("encoder.layer.{index}"))
}

impl Prepared for Bert {
    const KIND: Kind = Kind { noun: "matcher", setting: "", supported: "" };

    fn version() -> u64 {
        1
    }

    fn check(_: &Path) -> Result<()> {
        Ok(())
    }

    fn convert(folder: &Path, pack: &mut PackWriter) -> Result<()> {
        let checkpoint = Checkpoint::open(folder)?;
        Tokenizer::convert(folder, TABLES[0].1, ["<s>", "</s>"], pack)?;
        let linears: Vec<_> = layer_names().flat_map(|layer| LAYOUT.linears(&layer)).collect();
        for (name, shape) in TABLES.map(|(name, rows)| (name.to_owned(), [rows, HIDDEN])).iter().chain(&linears) {
            checkpoint.copy_matrix(&format!("{name}.weight"), *shape, Precision::Eight, pack, |_, _| ())?;
        }
        for (name, [outputs, _]) in linears {
            checkpoint.copy_vector(&format!("{name}.bias"), outputs, pack)?;
        }
        let mut norms = layer_names().flat_map(|layer| Layout::norms(&layer)).chain([NORM.into()]);
        norms.try_for_each(|name| checkpoint.copy_norm(&name, HIDDEN, pack))
    }

    fn load(pack: &Pack) -> Result<Self> {
        let [pieces, positions, segments] = TABLES.map(|(name, rows)| pack.linear(name, rows, HIDDEN));
        Ok(Self {
            tokenizer: Tokenizer::load(pack)?,
            tables: [pieces?, positions?, segments?],
            norm: pack.norm(NORM, LAYOUT.epsilon)?,
            layers: layer_names().map(|name| Layer::load(pack, &name, LAYOUT)).collect::<Result<_>>()?,
        })
    }
}

impl Bert {
    /// For each of some texts, the vectors of its pieces, one after another.
    pub fn encode(&self, texts: &[String]) -> Vec<Vec<f32>> {
        let input = |text: &String| {
            let pieces = self.tokenizer.encode(text);
            self.tokenizer.single(&pieces[..pieces.len().min(LONGEST)])
        };
        let inputs: Vec<_> = texts.iter().map(input).collect();
        let spans = spans(inputs.iter().map(Vec::len));
        let mut state: Matrix = self.tables[0].embed(&inputs.concat());
        let positions: Vec<_> = spans.iter().flat_map(|span| 0..span.len() as u32).collect();
        state.add(&self.tables[1].embed(&positions));
        state.add_to_rows(self.tables[2].embed(&[0]).lanes());
        state = self.norm.apply(state);
        for layer in &self.layers {
            let attended = layer.attend(&state, &spans, 1, |_, _, _, _| ());
            state = layer.finish(state, &attended);
        }
        spans.iter().map(|span| (span.start + 1..span.end - 1).flat_map(|row| state.row(row)).collect()).collect()
    }
}
