//! Work on a text that is too long for one prompt.
//!
//! The cuts depend only on the text and the size, so a resumed run makes the same prompts and finds
//! their replies in the journal.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use futures::StreamExt;
use promptscript_core::{Failure, Host};

/// The bytes in a token, as `estimate_tokens` has it.
pub const BYTES_A_TOKEN: usize = 3;
/// Parts smaller than this many bytes lose too much of their context to be worth asking about.
pub const SMALLEST: usize = 120;
/// How many parts of one call are asked for at once. A model's `concurrency` may hold them back further.
const AT_ONCE: usize = 16;

/// Where a text may be cut, best first: paragraphs, lines, sentences, words.
const BREAKS: [&[&str]; 4] = [
    &["\n\n", "\n\r\n", "\u{c}"],
    &["\n"],
    &[". ", "? ", "! ", "。", "？", "！", "। ", "؟ "],
    &[" ", "\t", "，", "、"],
];

/// Cuts a text into parts of at most `most` bytes, which together are the whole text.
pub fn split(mut text: &str, most: usize) -> Vec<&str> {
    let mut parts = Vec::new();
    while text.len() > most {
        let room = &text[..text.floor_char_boundary(most).max(text.ceil_char_boundary(1))];
        let last = |marks: &&[&str]| marks.iter().filter_map(|mark| Some(room.rfind(mark)? + mark.len())).max();
        // A paragraph's end always wins. A lesser break must not leave a scrap.
        let ends = BREAKS.iter().map(last).enumerate();
        let cut = ends.filter_map(|(rank, end)| end.filter(|&end| rank == 0 || end > room.len() / 4)).next();
        let (part, rest) = text.split_at(cut.unwrap_or(room.len()));
        parts.push(part);
        text = rest;
    }
    parts.extend((!text.is_empty()).then_some(text));
    parts
}

/// Runs a job for each part, several at once, and gives the results in order.
///
/// After a failure nothing new starts, but what is in flight finishes: it is paid for, and a retry
/// will find it in the journal.
pub async fn each<F>(host: &dyn Host, verb: &str, jobs: Vec<F>) -> Result<Vec<String>, Failure>
where
    F: Future<Output = Result<String, Failure>>,
{
    let (total, failed) = (jobs.len(), &AtomicBool::new(false));
    let guarded =
        |(index, job): (usize, F)| async move { (index, if failed.load(Relaxed) { None } else { Some(job.await) }) };
    let jobs: Vec<_> = jobs.into_iter().enumerate().map(guarded).collect();
    let mut outcomes = futures::stream::iter(jobs).buffer_unordered(AT_ONCE);
    let (mut results, mut done, mut failure) = (vec![String::new(); total], 0, None);
    while let Some((index, outcome)) = outcomes.next().await {
        match outcome {
            Some(Ok(text)) => {
                results[index] = text;
                done += 1;
                host.progress(100.0 * f64::from(done) / total as f64, &format!("{verb} part {done} of {total}"));
            }
            Some(Err(mut cause)) if !failed.swap(true, Relaxed) => {
                if total > 1 {
                    cause.message = format!("part {} of {total} failed: {}", index + 1, cause.message);
                }
                failure = Some(cause);
            }
            _ => {}
        }
    }
    failure.map_or(Ok(results), Err)
}
