//! The keys and values of what has been read, kept so that no prefix is computed twice.

use std::collections::VecDeque;
use std::sync::Arc;

use half::bf16;

use crate::math::WIDTH;
use crate::math::attention::Tile;

/// The sequences that are remembered. A loop often alternates between a few prompts.
const MOST_SEQUENCES: usize = 8;

/// Every layer's keys and values for 32 positions. Sequences that start alike share their pages.
pub type Page = Arc<Vec<Tile<bf16>>>;

#[derive(Default)]
pub struct Sequence {
    pub tokens: Vec<u32>,
    pub pages: Vec<Page>,
}

impl Sequence {
    /// Appends tokens, with room for them in pages of `tiles` tiles.
    pub fn extend(&mut self, tokens: &[u32], tiles: usize) {
        self.tokens.extend(tokens);
        let blank = || Arc::new(vec![[[bf16::ZERO; WIDTH]; WIDTH]; tiles]);
        self.pages.resize_with(self.tokens.len().div_ceil(WIDTH), blank);
    }

    /// The page of a position, copied first if it is shared.
    pub fn page_mut(&mut self, position: usize) -> &mut [Tile<bf16>] {
        Arc::<Vec<_>>::make_mut(&mut self.pages[position / WIDTH])
    }
}

/// Recent sequences, the newest first.
#[derive(Default)]
pub struct Memory(VecDeque<Sequence>);

impl Memory {
    /// The longest start of `tokens` that has been read before.
    pub fn recall(&self, tokens: &[u32]) -> Sequence {
        let shared = |sequence: &Sequence| sequence.tokens.iter().zip(tokens).take_while(|(a, b)| a == b).count();
        let Some(best) = self.0.iter().max_by_key(|sequence| shared(sequence)) else { return Sequence::default() };
        let length = shared(best);
        Sequence { tokens: tokens[..length].to_vec(), pages: best.pages[..length.div_ceil(WIDTH)].to_vec() }
    }

    /// Remembers a sequence, and forgets old ones until the pages of `most` tokens would hold the rest.
    pub fn keep(&mut self, sequence: Sequence, most: usize) {
        self.0.retain(|old| !sequence.tokens.starts_with(&old.tokens));
        self.0.push_front(sequence);
        let mut pages = std::collections::HashSet::new();
        let fitting = self.0.iter().take_while(|sequence| {
            pages.extend(sequence.pages.iter().map(Arc::as_ptr));
            pages.len() * WIDTH <= most
        });
        self.0.truncate(fitting.count().clamp(1, MOST_SEQUENCES));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sequence(tokens: &[u32]) -> Sequence {
        let mut sequence = Sequence::default();
        sequence.extend(tokens, 1);
        sequence
    }

    #[test]
    fn alternating_prompts_are_both_recalled_until_there_is_no_room() {
        let mut memory = Memory::default();
        memory.keep(sequence(&[1; 64]), 128);
        memory.keep(sequence(&[2; 64]), 128);
        assert_eq!(memory.recall(&[1; 99]).tokens.len(), 64);
        assert_eq!(memory.recall(&[2, 2, 3]).tokens, [2, 2]);
        memory.keep(sequence(&[3; 10]), 128);
        assert_eq!((memory.recall(&[1; 9]).tokens.len(), memory.recall(&[2; 9]).tokens.len()), (0, 9));
    }
}
