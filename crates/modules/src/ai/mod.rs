//! The modules that ask a language model.
//!
//! Instructions go in the system prompt and the material alone in the user's message, so that the
//! material is never mixed into what the author wrote.

mod analyze;
mod coding;
mod evidence;
mod extract;
mod language;
mod llm;
mod material;
mod parts;
mod summariser;
mod translate;

use promptscript_core::{
    CallResult, EffectKind, Failure, Fault, Invocation, MAIN, Offer, Param, Prompt, Type, eco_format,
};
pub use {analyze::Analyze, coding::Coding, extract::Extract, llm::Llm, summariser::Summariser, translate::Translate};

use crate::settings::Table;
use crate::{Arguments, nothing_to};

/// The role that a module asks, unless a call names another.
pub struct Role(String);

impl Role {
    pub fn read(table: &mut Table) -> Result<Self, Fault> {
        Ok(Self(table.get("model")?.unwrap_or_else(|| MAIN.into())))
    }

    pub fn of<'a>(&'a self, call: &'a Invocation) -> &'a str {
        call.words("model").unwrap_or(&self.0)
    }

    /// Completes an offer that always asks a model, given what its `instruction` is for.
    fn offer(&self, offer: Offer, instruction: &str) -> Vec<Offer> {
        let role = Param::new("model", Type::Text, "The role under [models] that answers").or(self.0.as_str());
        let offer =
            offer.param(Param::new("instruction", Type::Text, instruction)).param(role).effect(EffectKind::Read);
        // The check before a run knows only the main model.
        vec![if self.0 == MAIN { offer.needs_model() } else { offer.ai() }]
    }

    /// The prompt for a call whose input, instruction or both say what is wanted.
    fn request(&self, call: &Invocation, system: &str) -> Result<Prompt, Failure> {
        let input = call.input.to_text();
        if !input.trim().is_empty() {
            return Ok(Prompt::new(self.of(call), instructed(system, call), input));
        }
        Ok(Prompt::new(self.of(call), system.trim(), call.words("instruction").ok_or_else(|| nothing_to("work on"))?))
    }
}

/// A system prompt followed by the call's `instruction`.
fn instructed(system: &str, call: &Invocation) -> String {
    paragraphs([Some(system), call.words("instruction")])
}

fn paragraphs<'a>(texts: impl IntoIterator<Item = Option<&'a str>>) -> String {
    texts.into_iter().flatten().map(str::trim).filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n\n")
}

/// Asks for text, and shows it as it arrives.
async fn write(call: &Invocation<'_>, prompt: Prompt) -> Result<CallResult, Failure> {
    let reply = call.host.ask(Prompt { stream: true, ..prompt }).await?;
    Ok(CallResult::new(Type::Text, reply.text.trim()).with("model", reply.model))
}

/// The failure for a model whose window leaves no room for the material.
fn cramped(model: &str) -> Failure {
    let hint = eco_format!("shorten the instruction, or raise the `window` and `max_tokens` of {model}");
    Fault::new("prompt-too-long", "the model has too little room for this job").hint(hint).into()
}
