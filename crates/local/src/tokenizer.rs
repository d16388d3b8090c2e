//! SentencePiece's unigram tokenizer, read straight from the prepared file.
//!
//! Building the usual trie of 128,000 pieces takes longer than everything else before a first verdict.
//! Sorted pieces need no building.

use std::path::Path;

use promptscript_core::Json;
use serde::{Deserialize, Serialize};
use tokenizers::normalizers::NormalizerWrapper;
use tokenizers::{NormalizedString, Normalizer};

use crate::error::{Error, Result};
use crate::store::{Mapped, Pack, PackWriter, read_json};

/// What SentencePiece writes for the space before a word.
const SPACE: char = '▁';
/// How much less likely than the rarest piece an unknown character is taken to be.
const UNKNOWN_PENALTY: f32 = 10.0;

/// The start and end of a piece's text, its token, and the bits of its log-probability.
type Piece = [u32; 4];

#[derive(Serialize, Deserialize)]
struct Settings {
    normalizer: Option<NormalizerWrapper>,
    start: u32,
    separator: u32,
    unknown: u32,
    unknown_score: f32,
}

pub struct Tokenizer {
    settings: Settings,
    text: Mapped<u8>,
    pieces: Mapped<Piece>,
}

impl Tokenizer {
    /// Copies a folder's tokenizer, for a model that has `vocabulary` embeddings and starts and ends a text with
    /// these `marks`.
    pub fn convert(folder: &Path, vocabulary: usize, marks: [&str; 2], pack: &mut PackWriter) -> Result<()> {
        #[derive(Deserialize)]
        struct File {
            added_tokens: Vec<Json>,
            normalizer: Option<NormalizerWrapper>,
            model: Unigram,
        }
        #[derive(Deserialize)]
        struct Unigram {
            unk_id: u32,
            vocab: Vec<(String, f32)>,
        }

        let File { added_tokens, normalizer, model } = read_json(folder, "tokenizer.json")?;
        if model.vocab.len() > vocabulary || model.unk_id as usize >= vocabulary {
            return Err(Error::Unsupported("its tokenizer has more tokens than its weights".into()));
        }
        let token = |text: &str| {
            let found = model.vocab.iter().position(|(piece, _)| piece == text);
            found.map(|token| token as u32).ok_or_else(|| Error::Lacks(format!("{text} token")))
        };
        let unknown_score = model.vocab.iter().map(|(_, score)| *score).fold(0.0, f32::min) - UNKNOWN_PENALTY;
        let (start, separator) = (token(marks[0])?, token(marks[1])?);
        pack.put_json("tokenizer", &Settings { normalizer, start, separator, unknown: model.unk_id, unknown_score })?;

        // Control tokens are left out, so that a text which spells one cannot end itself early.
        let control = added_tokens.iter().filter(|token| token["special"] == true);
        let control: Vec<_> = control.filter_map(|token| token["id"].as_u64()).collect();
        let mut sorted: Vec<_> = model.vocab.iter().zip(0u32..).collect();
        sorted.retain(|((piece, _), token)| !piece.is_empty() && !control.contains(&u64::from(*token)));
        sorted.sort_by_key(|((piece, _), _)| piece);
        let (mut text, mut pieces) = (String::new(), Vec::<Piece>::new());
        for ((piece, score), token) in sorted {
            pieces.push([text.len() as u32, (text.len() + piece.len()) as u32, token, score.to_bits()]);
            text += piece;
        }
        pack.put("tokenizer.text", text.as_bytes())?;
        pack.put("tokenizer.pieces", &pieces)
    }

    pub fn load(pack: &Pack) -> Result<Self> {
        let (text, pieces) = (pack.get("tokenizer.text")?, pack.get("tokenizer.pieces")?);
        Ok(Self { settings: pack.json("tokenizer")?, text, pieces })
    }

    /// The input for one text.
    pub fn single(&self, text: &[u32]) -> Vec<u32> {
        [&[self.settings.start], text, &[self.settings.separator]].concat()
    }

    /// The input that asks whether a premise entails a hypothesis.
    pub fn pair(&self, premise: &[u32], hypothesis: &[u32]) -> Vec<u32> {
        [&self.single(premise), hypothesis, &[self.settings.separator]].concat()
    }

    pub fn encode(&self, text: &str) -> Vec<u32> {
        let mut normal = NormalizedString::from(text);
        let normalized = self.settings.normalizer.as_ref().is_some_and(|rules| rules.normalize(&mut normal).is_ok());
        let words = if normalized { normal.get() } else { text }.split([' ', SPACE]).filter(|word| !word.is_empty());
        words.flat_map(|word| self.encode_word(&format!("{SPACE}{word}"))).collect()
    }

    /// The most likely way to cut a word into pieces, by Viterbi's algorithm.
    fn encode_word(&self, word: &str) -> Vec<u32> {
        let Settings { unknown, unknown_score, .. } = self.settings;
        // For each end: the best score up to it, and the start and token of the last piece.
        let mut best = vec![(f64::NEG_INFINITY, 0, unknown); word.len() + 1];
        best[0].0 = 0.0;
        for (start, character) in word.char_indices() {
            let before = best[start].0;
            let fallback = (character.len_utf8(), unknown, unknown_score);
            for (length, token, score) in self.prefixes(&word.as_bytes()[start..]).chain([fallback]) {
                if before + f64::from(score) > best[start + length].0 {
                    best[start + length] = (before + f64::from(score), start, token);
                }
            }
        }
        let (mut tokens, mut end) = (Vec::new(), word.len());
        while end > 0 {
            tokens.push(best[end].2);
            end = best[end].1;
        }
        tokens.dedup_by(|a, b| *a == unknown && *b == unknown);
        tokens.reverse();
        tokens
    }

    /// The length, token and score of each piece that `bytes` starts with.
    fn prefixes(&self, bytes: &[u8]) -> impl Iterator<Item = (usize, u32, f32)> {
        let (text, mut candidates) = (&*self.text, &*self.pieces);
        let spelling = move |piece: &Piece| &text[piece[0] as usize..piece[1] as usize];
        let narrowed = bytes.iter().enumerate().map_while(move |(index, byte)| {
            candidates = &candidates[candidates.partition_point(|piece| spelling(piece).get(index) < Some(byte))..];
            candidates = &candidates[..candidates.partition_point(|piece| spelling(piece).get(index) == Some(byte))];
            Some((index + 1, candidates.first()?))
        });
        let whole = narrowed.filter(move |(length, piece)| spelling(piece).len() == *length);
        whole.map(|(length, piece)| (length, piece[2], f32::from_bits(piece[3])))
    }
}
