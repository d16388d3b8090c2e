//! The generator's thread, which writes one reply at a time.

use std::hash::{BuildHasher, RandomState};
use std::sync::mpsc::Receiver;

use llguidance::toktrie::SimpleVob;
use promptscript_core::Fault;
use tokio::sync::mpsc::UnboundedSender;

use super::memory::{Memory, Sequence};
use super::turns::Question;
use super::{Loaded, beyond_window};
use crate::error::Error;
use crate::math::on_all_cores;

/// The tokens of a prompt that are read at once, between looks at whether the job was cancelled.
const CHUNK: usize = 48;
/// A prompt must leave room for this many tokens of reply.
const SHORTEST_REPLY: usize = 32;
/// With no `max_tokens`, a reply may have this many tokens and twice those of its prompt.
const REPLY_ALLOWANCE: usize = 1024;

#[derive(Clone, Copy)]
pub struct Limits {
    pub window: usize,
    pub max_tokens: Option<usize>,
    pub temperature: f32,
}

pub struct Job {
    pub question: Question,
    pub limits: Limits,
    /// Closed when the job is cancelled.
    pub news: UnboundedSender<News>,
}

pub enum News {
    Text(String),
    Done(Result<Usage, Refusal>),
}

pub struct Usage {
    pub input_tokens: usize,
    pub output_tokens: usize,
    pub truncated: bool,
}

/// Why there is no reply: something about the request, or about the model.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error(transparent)]
    Request(#[from] Fault),
    #[error(transparent)]
    Model(#[from] Error),
}

/// Does jobs until no one is left to send them.
pub fn serve(model: &Loaded, jobs: &Receiver<Job>) {
    let mut memory = Memory::default();
    for job in jobs.iter().filter(|job| !job.news.is_closed()) {
        let _ = job.news.send(News::Done(answer(model, &job, &mut memory)));
    }
}

fn answer(model: &Loaded, job: &Job, memory: &mut Memory) -> Result<Usage, Refusal> {
    let (prompt, window) = (model.chat.encode(&job.question)?, job.limits.window);
    if prompt.is_empty() || prompt.len() + SHORTEST_REPLY > window {
        return Err(beyond_window(&format!("{} tokens", prompt.len()), window).into());
    }
    // The last token is always read again, for what follows it.
    let mut sequence = memory.recall(&prompt[..prompt.len() - 1]);
    let outcome = write(model, job, &prompt, &mut sequence);
    memory.keep(sequence, window);
    outcome
}

fn write(model: &Loaded, job: &Job, prompt: &[u32], sequence: &mut Sequence) -> Result<Usage, Refusal> {
    let (trie, Limits { window, max_tokens, temperature }) = (model.grammars.trie(), job.limits);
    let most = max_tokens.unwrap_or(REPLY_ALLOWANCE + 2 * prompt.len()).min(window - prompt.len());
    let mut constraint = model.grammars.constraint(job.question.schema.as_ref())?;
    let (mut tokens, mut sent) = (prompt.to_vec(), 0);
    let truncated = loop {
        tokens.extend(constraint.forced());
        let reply = &tokens[prompt.len()..];
        let bytes = trie.decode(reply);
        let whole = bytes.len() - unfinished(&bytes);
        if whole > sent {
            let _ = job.news.send(News::Text(String::from_utf8_lossy(&bytes[sent..whole]).into()));
            sent = whole;
        }
        if constraint.is_complete()? {
            break false;
        }
        if reply.len() >= most || is_looping(reply) {
            break true;
        }

        let mut state = None;
        for chunk in tokens[sequence.tokens.len()..].chunks(CHUNK) {
            if job.news.is_closed() {
                return Err(Error::Stopped.into());
            }
            state = Some(on_all_cores(|| model.decoder.read(sequence, chunk)));
        }
        let state = state.ok_or(Error::Stopped)?;
        let logits = on_all_cores(|| model.decoder.logits(state));
        match choose(&logits, &constraint.allowed(&bytes)?, temperature) {
            Some(token) if !trie.eos_tokens().contains(&token) => {
                constraint.accept(token)?;
                tokens.push(token);
            }
            end => break end.is_none(),
        }
    };
    Ok(Usage { input_tokens: prompt.len(), output_tokens: tokens.len() - prompt.len(), truncated })
}

/// How many bytes at the end may be the start of a character that the next token finishes.
fn unfinished(bytes: &[u8]) -> usize {
    bytes.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len())
}

/// The likeliest allowed token or, at a temperature, one drawn by adding Gumbel noise.
fn choose(logits: &[f32], allowed: &SimpleVob, temperature: f32) -> Option<u32> {
    let (random, mut best) = (RandomState::new(), (f32::NEG_INFINITY, None));
    allowed.iter_set_entries(|token| {
        let mut score = logits.get(token).copied().unwrap_or(f32::NEG_INFINITY);
        if temperature > 0.0 {
            let uniform = ((random.hash_one(token) >> 41) as f32 + 0.5) / (1 << 23) as f32;
            score -= temperature * (-uniform.ln()).ln();
        }
        if score > best.0 {
            best = (score, Some(token as u32));
        }
    });
    best.1
}

/// Whether the reply has been saying one thing over and over, which a small model never gets out of.
fn is_looping(reply: &[u32]) -> bool {
    const REPEATS: usize = 4;
    const SHORTEST: usize = 160;
    (1..=reply.len() / REPEATS).any(|period| {
        let tail = reply.len().checked_sub(SHORTEST.max(REPEATS * period)).map(|start| &reply[start..]);
        tail.is_some_and(|tail| tail[period..] == tail[..tail.len() - period])
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loop_is_told_from_a_list_of_like_items() {
        assert!(is_looping(&(0..400).map(|n: u32| if n < 200 { n } else { n % 7 }).collect::<Vec<_>>()));
        assert!(!is_looping(&(0..400).map(|n| if n % 7 == 0 { n } else { n % 7 }).collect::<Vec<_>>()));
        assert!(!is_looping(&[5; 100]));
    }
}
