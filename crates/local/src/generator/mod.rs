//! The embedded generator: a small instruction model.

mod chat;
mod convert;
mod decoder;
mod gguf;
mod grammar;
mod memory;
mod turns;
mod writer;

use std::path::Path;
use std::sync::OnceLock;

use promptscript_core::{
    BoxFuture, Completion, EcoString, Fault, Message, Model, ModelError, ModelSettings, Part, Prompt, Session, units,
};
use tokio::sync::mpsc::unbounded_channel;

use self::chat::Chat;
use self::convert::{Card, Config};
use self::decoder::Decoder;
use self::grammar::Grammars;
use self::turns::{Question, chosen_call};
use self::writer::{Job, Limits, News, Refusal};
use crate::error::{Error, Kind, Result};
use crate::store::{Pack, PackWriter, Prepared, Slot, Store, read_json};
use crate::stronger_model;
use crate::worker::Worker;

/// The generator that is used when none is named.
pub const DEFAULT_GENERATOR: &str = "HuggingFaceTB/SmolLM3-3B@fcdab600285a1a9288ed2b08a38e2499bb9cca79";
/// What its card lists, so that another language is refused before 6 GB are downloaded.
const DEFAULT_LANGUAGES: [&str; 8] = ["en", "fr", "es", "it", "pt", "zh", "ar", "ru"];

/// The window unless one is set. A processor takes minutes to read more.
const DEFAULT_WINDOW: usize = 8192;
/// No text averages more bytes to a token than this, so a longer one is refused unread.
const MOST_BYTES_A_TOKEN: usize = 16;

/// A generator in memory.
struct Loaded {
    decoder: Decoder,
    chat: Chat,
    grammars: Grammars,
}

impl Prepared for Loaded {
    const KIND: Kind = Kind {
        noun: "generator",
        setting: "model",
        supported: "a Llama, Qwen2, Qwen3 or SmolLM instruction model, as a Hugging Face name (owner/name or \
                    owner/name/file.gguf), a folder of safetensors, or a GGUF file",
    };

    fn version() -> u64 {
        1
    }

    fn check(folder: &Path) -> Result<()> {
        Config::new(&read_json(folder, "config.json")?).map(drop)
    }

    fn convert(path: &Path, pack: &mut PackWriter) -> Result<()> {
        convert::convert(path, pack)
    }

    fn load(pack: &Pack) -> Result<Self> {
        let chat = Chat::load(pack)?;
        Ok(Self { decoder: Decoder::load(pack)?, grammars: Grammars::new(chat.vocabulary.clone()), chat })
    }
}

pub struct Generator {
    slot: Slot<Loaded>,
    settings: ModelSettings,
    card: OnceLock<Card>,
    worker: Worker<Job>,
}

impl Generator {
    pub fn new(store: &Store, settings: &ModelSettings, project: &Path) -> Result<Self, Fault> {
        let slot = Slot::new(store, settings.model.as_deref().unwrap_or(DEFAULT_GENERATOR), project)?;
        Ok(Self { slot, settings: settings.clone(), card: OnceLock::new(), worker: Worker::new() })
    }

    /// The model's card, once the model has been prepared by any process.
    fn card(&self) -> Option<&Card> {
        self.card.get().or_else(|| {
            let card = self.slot.peek()?.json("card").ok()?;
            Some(self.card.get_or_init(|| card))
        })
    }

    async fn reply(&self, prompt: &Prompt, session: &dyn Session) -> Result<Completion, Fault> {
        let has_image = |message: &Message| matches!(message, Message::User(parts) if parts.iter().any(|part| matches!(part, Part::Image(_))));
        if prompt.messages.iter().any(has_image) {
            let fault =
                Fault::new("model-unfit", "the embedded generator reads only text, and this needs an image seen");
            return Err(fault.hint(stronger_model(&prompt.role)));
        }
        let mut completion = Completion::default();
        if !prompt.tools.is_empty() {
            let choice = self.ask(Question::tool(prompt), false, &mut completion, session).await?;
            completion.reply.calls.extend(chosen_call(prompt, &choice));
            if completion.truncated || !completion.reply.calls.is_empty() {
                return Ok(completion);
            }
        }
        let stream = prompt.stream && prompt.schema.is_none();
        completion.reply.text = self.ask(Question::answer(prompt), stream, &mut completion, session).await?.into();
        Ok(completion)
    }

    /// Gives the answer to one question, and adds what it used to `completion`.
    async fn ask(
        &self,
        question: Question,
        stream: bool,
        completion: &mut Completion,
        session: &dyn Session,
    ) -> Result<String, Fault> {
        let bytes: usize = question.turns.iter().map(|turn| turn.text.len()).sum();
        if bytes / MOST_BYTES_A_TOKEN > self.window() {
            return Err(beyond_window(&units::show_size(bytes as u64), self.window()));
        }
        let model = self.slot.get(session).await?;
        let limits = Limits {
            window: self.window(),
            max_tokens: self.settings.max_tokens.map(|tokens| tokens as usize),
            temperature: self.settings.temperature.unwrap_or(0.0) as f32,
        };
        let (news, mut received) = unbounded_channel();
        self.worker.send(Job { question, limits, news }, model, writer::serve);
        let mut text = String::new();
        loop {
            match received.recv().await.unwrap_or(News::Done(Err(Error::Stopped.into()))) {
                News::Text(piece) => {
                    let piece = if text.is_empty() { piece.trim_start() } else { &piece };
                    if stream && !piece.is_empty() {
                        session.delta(piece);
                    }
                    text += piece;
                }
                News::Done(Ok(usage)) => {
                    completion.input_tokens += usage.input_tokens as u64;
                    completion.output_tokens += usage.output_tokens as u64;
                    completion.truncated = usage.truncated;
                    return Ok(text);
                }
                News::Done(Err(Refusal::Request(fault))) => return Err(fault),
                News::Done(Err(Refusal::Model(error))) => return Err(self.slot.fault(error)),
            }
        }
    }
}

impl Model for Generator {
    fn name(&self) -> &str {
        &self.slot.name
    }

    fn window(&self) -> usize {
        self.settings.window.unwrap_or(DEFAULT_WINDOW).min(self.card().map_or(usize::MAX, |card| card.window))
    }

    fn languages(&self) -> Option<Vec<EcoString>> {
        match self.settings.model {
            None => Some(DEFAULT_LANGUAGES.map(EcoString::from).into()),
            Some(_) => self.card().map(|card| card.languages.clone()).filter(|languages| !languages.is_empty()),
        }
    }

    fn prepare<'a>(&'a self, session: &'a dyn Session) -> BoxFuture<'a, Result<(), Fault>> {
        Box::pin(self.slot.prepare(session))
    }

    fn complete<'a>(
        &'a self,
        prompt: &'a Prompt,
        session: &'a dyn Session,
    ) -> BoxFuture<'a, Result<Completion, ModelError>> {
        Box::pin(async move { self.reply(prompt, session).await.map_err(ModelError::Rejected) })
    }
}

fn beyond_window(size: &str, window: usize) -> Fault {
    let message = format!("a prompt of {size} leaves no room in the embedded generator's window of {window} tokens");
    Fault::new("too-long", message).hint(format!("give it less at a time, or {}", stronger_model("main")))
}
