//! The embedded judge: `~=` as a question of entailment.

mod adapter;
mod convert;
mod deberta;
mod queue;
mod windows;

use std::path::Path;
use std::sync::LazyLock;

use promptscript_core::{BoxFuture, Fault, Judge, ModelSettings, Session, Verdict, units};
use tokio::sync::oneshot;

use self::deberta::Deberta;
use self::queue::Question;
use crate::error::{Error, Kind, Result};
use crate::store::{Pack, PackWriter, Prepared, Slot, Store, checksum};
use crate::tokenizer::Tokenizer;
use crate::worker::Worker;

/// The judge that is used when none is named, at the revision that the adapter was trained on.
pub const DEFAULT_JUDGE: &str = "MoritzLaurer/deberta-v3-base-zeroshot-v2.0@8e7e5af5983a0ddb1a5b45a38b129ab69e2258e8";

const DEFAULT_THRESHOLD: f64 = 0.5;
/// A verdict is uncertain when its log-odds are this near the threshold's.
const DOUBT: f64 = 2.0;
/// The bytes in the longest text, which takes about half a minute.
const LONGEST_TEXT: usize = 256 << 10;

/// A judge in memory.
struct Classifier {
    tokenizer: Tokenizer,
    model: Deberta,
}

impl Prepared for Classifier {
    const KIND: Kind = Kind {
        noun: "judge",
        setting: "judge",
        supported: "a DeBERTa-v3 entailment model, as a Hugging Face name (owner/name) or a folder with \
                    config.json, tokenizer.json and model.safetensors",
    };

    fn version() -> u64 {
        const LAYOUT: u64 = 2;
        static VERSION: LazyLock<u64> = LazyLock::new(|| checksum(adapter::FILE) ^ LAYOUT);
        *VERSION
    }

    fn check(folder: &Path) -> Result<()> {
        convert::shape(folder).map(drop)
    }

    fn convert(folder: &Path, pack: &mut PackWriter) -> Result<()> {
        convert::convert(folder, pack)
    }

    fn load(pack: &Pack) -> Result<Self> {
        Ok(Self { tokenizer: Tokenizer::load(pack)?, model: Deberta::load(pack)? })
    }
}

pub struct LocalJudge {
    slot: Slot<Classifier>,
    threshold: f64,
    worker: Worker<Question>,
}

impl LocalJudge {
    pub fn new(store: &Store, settings: &ModelSettings, project: &Path) -> Result<Self, Fault> {
        let threshold = settings.threshold.unwrap_or(DEFAULT_THRESHOLD);
        if !(threshold > 0.0 && threshold < 1.0) {
            let message = format!("the judge's threshold is {threshold}, but scores lie between 0 and 1");
            return Err(Fault::new("invalid-setting", message).hint(format!("the default is {DEFAULT_THRESHOLD}")));
        }
        let slot = Slot::new(store, settings.judge.as_deref().unwrap_or(DEFAULT_JUDGE), project)?;
        Ok(Self { slot, threshold, worker: Worker::new() })
    }

    fn verdict(&self, log_odds: f64) -> Verdict {
        let (score, threshold) = (1.0 / (1.0 + (-log_odds).exp()), self.threshold);
        let uncertain = (log_odds - (threshold / (1.0 - threshold)).ln()).abs() < DOUBT;
        Verdict { matches: score > threshold, score, threshold, judge: self.slot.name.as_str().into(), uncertain }
    }
}

impl Judge for LocalJudge {
    fn prepare<'a>(&'a self, session: &'a dyn Session) -> BoxFuture<'a, Result<(), Fault>> {
        Box::pin(self.slot.prepare(session))
    }

    fn judge<'a>(
        &'a self,
        text: &'a str,
        description: &'a str,
        session: &'a dyn Session,
    ) -> BoxFuture<'a, Result<Verdict, Fault>> {
        Box::pin(async move {
            for (what, given) in [("text", text), ("description", description)] {
                if given.len() > LONGEST_TEXT {
                    return Err(too_long(what, &units::show_size(LONGEST_TEXT as u64)));
                }
            }
            let classifier = self.slot.get(session).await?;
            let (answer, answered) = oneshot::channel();
            let question = Question { text: text.into(), description: description.into(), answer };
            self.worker.send(question, classifier, queue::serve);
            let log_odds = answered.await.map_err(|_| self.slot.fault(Error::Stopped))??;
            Ok(self.verdict(log_odds.into()))
        })
    }
}

fn too_long(what: &str, limit: &str) -> Fault {
    Fault::new("too-long", format!("the {what} is longer than the {limit} that the embedded judge reads"))
        .hint(format!("shorten it, or {}", crate::stronger_model("fast")))
}
