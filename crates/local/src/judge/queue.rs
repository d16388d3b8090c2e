//! The judge's thread, which takes the judgements that are waiting through the model together.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::mpsc::Receiver;

use promptscript_core::Fault;
use tokio::sync::oneshot;

use super::windows::{sentences, windows};
use super::{Classifier, too_long};
use crate::math::on_all_cores;

const HYPOTHESIS: &str = include_str!("hypothesis.txt");
/// A batch is closed at this many tokens. More would be no faster, and would keep newcomers waiting.
const BATCH_TOKENS: usize = 256;
/// With a window of text, this fits the 512 positions that every supported model has.
const LONGEST_HYPOTHESIS: usize = 256;

/// Where the log-odds of a match go. It is closed when the judgement is cancelled.
pub type Answer = oneshot::Sender<Result<f32, Fault>>;

pub struct Question {
    pub text: String,
    pub description: String,
    pub answer: Answer,
}

/// A judgement with windows still to be read.
struct Reading {
    text: Vec<u32>,
    hypothesis: Vec<u32>,
    windows: Vec<Range<usize>>,
    /// A text matches as well as its best window does.
    best: f32,
    answer: Answer,
}

impl Reading {
    fn start(classifier: &Classifier, Question { text, description, answer }: Question) -> Option<Self> {
        if answer.is_closed() {
            return None;
        }
        let description = description.trim().trim_end_matches('.');
        let hypothesis = classifier.tokenizer.encode(&HYPOTHESIS.trim_end().replace("{description}", description));
        if hypothesis.len() > LONGEST_HYPOTHESIS {
            let _ = answer.send(Err(too_long("description", &format!("{LONGEST_HYPOTHESIS} tokens"))));
            return None;
        }
        let (mut tokens, mut breaks) = (Vec::new(), Vec::new());
        for sentence in sentences(&text) {
            tokens.extend(classifier.tokenizer.encode(sentence));
            breaks.push(tokens.len());
        }
        Some(Self { windows: windows(tokens.len(), &breaks), text: tokens, hypothesis, best: f32::MIN, answer })
    }
}

/// Answers questions until no one is left to ask them.
///
/// Judgements take turns, a window each, so a long text does not hold up a short one.
pub fn serve(classifier: &Classifier, questions: &Receiver<Question>) {
    let mut waiting = VecDeque::<Reading>::new();
    loop {
        if waiting.is_empty() {
            let Ok(question) = questions.recv() else { return };
            waiting.extend(Reading::start(classifier, question));
        }
        let mut newcomers = questions.try_iter().filter_map(|question| Reading::start(classifier, question));
        let (mut readings, mut inputs, mut tokens) = (Vec::new(), Vec::new(), 0);
        while tokens < BATCH_TOKENS
            && let Some(mut reading) = waiting.pop_front().or_else(|| newcomers.next())
        {
            if let Some(window) = reading.windows.pop().filter(|_| !reading.answer.is_closed()) {
                let input = classifier.tokenizer.pair(&reading.text[window], &reading.hypothesis);
                tokens += input.len();
                inputs.push(input);
                readings.push(reading);
            }
        }
        // One newcomer joins in every round, or two long texts could fill every batch between them.
        waiting.extend(newcomers.next());
        if inputs.is_empty() {
            continue;
        }
        for (mut reading, odds) in readings.into_iter().zip(on_all_cores(|| classifier.model.log_odds(&inputs))) {
            reading.best = reading.best.max(odds);
            if reading.windows.is_empty() {
                let _ = reading.answer.send(Ok(reading.best));
            } else {
                waiting.push_back(reading);
            }
        }
    }
}
