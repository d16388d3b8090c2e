//! Remote models: OpenAI-compatible servers, Anthropic, Gemini and Ollama.
//!
//! This crate is the wire alone. Retries, fallback, validation and repair belong to the runtime.

mod compatible;
mod native;
mod refusal;
mod server;
mod turn;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use promptscript_core::{BoxFuture, Completion, Fault, Model, ModelError, ModelSettings, Prompt, Session};

use crate::refusal::Refusal;
use crate::server::{Provider, Server};
use crate::turn::Turn;

/// The model that a `[models.ROLE]` table describes. Nothing is opened or sent until it is used.
pub fn remote(settings: &ModelSettings) -> Result<Arc<dyn Model>, Fault> {
    Ok(Arc::new(Remote { server: Server::new(settings)?, quirks: Default::default(), carrier: AtomicUsize::new(0) }))
}

/// The environment variable that holds a model's key.
///
/// A provider's usual variable counts only for that provider's own server, never for a `url`.
pub fn key_env(settings: &ModelSettings) -> Option<String> {
    let usual = || Provider::of(settings).ok().filter(|_| settings.url.is_none())?.key_env().map(String::from);
    settings.key_env.clone().or_else(usual)
}

struct Remote {
    server: Server,
    quirks: compatible::Quirks,
    /// Which of the provider's carriers of a schema last worked.
    carrier: AtomicUsize,
}

impl Remote {
    /// Sends a prompt, and moves on to another way of carrying its schema when the server refuses one.
    async fn exchange(&self, prompt: &Prompt, session: &dyn Session) -> Result<Completion, Refusal> {
        let prompt = &*turn::adopt(prompt, &self.server.model);
        let carriers = self.server.provider.carriers();
        let mut index = self.carrier.load(Ordering::Relaxed);
        loop {
            let turn = Turn::new(prompt, carriers[index], session);
            let outcome = match self.server.provider.adapter() {
                Some(adapter) => native::send(&self.server, adapter, &turn).await,
                None => compatible::send(&self.server, &self.quirks, &turn).await,
            };
            match outcome {
                Ok(completion) => {
                    self.carrier.fetch_max(index, Ordering::Relaxed);
                    return Ok(turn.finish(completion));
                }
                Err(refusal) if turn.carrier_refused(&refusal) => index += 1,
                Err(refusal) => return Err(refusal),
            }
        }
    }
}

impl Model for Remote {
    fn name(&self) -> &str {
        &self.server.model
    }

    fn window(&self) -> usize {
        self.server.window
    }

    fn output_limit(&self) -> Option<usize> {
        self.server.max_tokens.map(|most| most as usize)
    }

    fn prepare<'a>(&'a self, _: &'a dyn Session) -> BoxFuture<'a, Result<(), Fault>> {
        Box::pin(async { self.server.key().map(drop) })
    }

    fn complete<'a>(
        &'a self,
        prompt: &'a Prompt,
        session: &'a dyn Session,
    ) -> BoxFuture<'a, Result<Completion, ModelError>> {
        Box::pin(async move { self.exchange(prompt, session).await.map_err(|refusal| refusal.classify(&self.server)) })
    }
}
