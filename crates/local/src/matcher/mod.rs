//! The embedded matcher: how near the words of a text come to those of some examples, in any of fifty languages.

mod bert;

use std::sync::Arc;

use promptscript_core::{Fault, Session};
use tokio::sync::Mutex;

use self::bert::{Bert, HIDDEN};
use crate::error::{Error, Result};
use crate::math::on_all_cores;
use crate::store::{Slot, Store, aside};

/// The matcher's model, at the revision that the planner's weights were fitted to.
pub const MATCHER: &str =
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2@e8f8c211226b894fcb81acc59f3b34ba3efd5f42";

/// How many texts go through the weights together.
const BATCH: usize = 24;

type Vector = [f32; HIDDEN];

/// For each piece of a text, in order, the cosine to the nearest piece of each example. A piece is a word or part of one.
pub type Likeness = Vec<Vec<f32>>;

/// Compares texts with examples, word by word.
pub struct Matcher {
    slot: Slot<Bert>,
    /// The last examples, since a project's seldom change.
    known: Mutex<Option<Arc<Examples>>>,
}

struct Examples {
    texts: Vec<String>,
    /// The mean of their pieces, which is what all words share and so is taken out of each.
    centre: Vector,
    pieces: Vec<Vec<Vector>>,
}

impl Matcher {
    pub fn new(store: &Store) -> Result<Self, Fault> {
        Ok(Self { slot: Slot::new(store, MATCHER, &store.prepared)?, known: Mutex::default() })
    }

    /// How like the examples each text is.
    pub async fn compare(
        &self,
        texts: Vec<String>,
        examples: Vec<String>,
        session: &dyn Session,
    ) -> Result<Vec<Likeness>, Fault> {
        let model = self.slot.get(session).await.map_err(|fault| {
            fault.hint("run this once with a connection and a writable HF_HOME, or copy that from another machine")
        })?;
        let mut known = self.known.lock().await;
        let (model, kept) = (model.clone(), known.clone().filter(|known| known.texts == examples));
        let compared = aside(move |cancelled| {
            let examples = kept.map_or_else(|| Examples::read(&model, examples, cancelled).map(Arc::new), Ok)?;
            let likeness = encode(&model, &texts, cancelled)?.iter().map(|text| examples.likeness(text)).collect();
            Ok((examples, likeness))
        });
        let (examples, likeness) = compared.await.map_err(|error| self.slot.fault(error))?;
        *known = Some(examples);
        Ok(likeness)
    }
}

fn encode(model: &Bert, texts: &[String], cancelled: &dyn Fn() -> bool) -> Result<Vec<Vec<f32>>> {
    let batch = |texts| if cancelled() { Err(Error::Stopped) } else { Ok(on_all_cores(|| model.encode(texts))) };
    Ok(texts.chunks(BATCH).map(batch).collect::<Result<Vec<_>>>()?.concat())
}

impl Examples {
    fn read(model: &Bert, texts: Vec<String>, cancelled: &dyn Fn() -> bool) -> Result<Self> {
        let encoded = encode(model, &texts, cancelled)?;
        let all: Vec<&Vector> = encoded.iter().flat_map(|text| text.as_chunks().0).collect();
        let centre = std::array::from_fn(|i| all.iter().map(|piece| piece[i]).sum::<f32>() / all.len().max(1) as f32);
        Ok(Self { pieces: encoded.iter().map(|text| directions(text, &centre)).collect(), texts, centre })
    }

    fn likeness(&self, text: &[f32]) -> Likeness {
        let nearest = |piece, example: &[Vector]| example.iter().map(|other| dot(piece, other)).fold(-1.0, f32::max);
        let pieces = directions(text, &self.centre);
        pieces.iter().map(|piece| self.pieces.iter().map(|example| nearest(piece, example)).collect()).collect()
    }
}

/// The way from the centre to each piece of a text, with a length of 1.
fn directions(text: &[f32], centre: &Vector) -> Vec<Vector> {
    let direction = |piece: &Vector| {
        let away: Vector = std::array::from_fn(|i| piece[i] - centre[i]);
        let length = dot(&away, &away).sqrt().max(f32::EPSILON);
        away.map(|x| x / length)
    };
    text.as_chunks().0.iter().map(direction).collect()
}

/// Several running totals, unlike one, can use vector instructions.
fn dot(a: &Vector, b: &Vector) -> f32 {
    let mut totals = [0.0; 16];
    for (a, b) in a.as_chunks::<16>().0.iter().zip(b.as_chunks::<16>().0) {
        totals = std::array::from_fn(|i| totals[i] + a[i] * b[i]);
    }
    totals.iter().sum()
}
