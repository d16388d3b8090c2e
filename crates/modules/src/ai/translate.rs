//! `translate`: text of any length in another language.

use promptscript_core::{
    CUT_OFF, CallResult, Failure, Fault, Invocation, Model, Offer, Param, Prompt, Type, estimate_tokens,
};

use super::language::Language;
use super::parts::{self, BYTES_A_TOKEN, SMALLEST};
use super::{Role, cramped, instructed, paragraphs};
use crate::settings::Table;
use crate::{Arguments, Service, nothing_to};

/// The most tokens in a part. Models start to skip and abridge when they are given more.
const LARGEST_PART: usize = 2000;
/// How many times more tokens a translation may take than its source, as it does in many scripts.
const GROWTH: usize = 2;

pub struct Translate {
    role: Role,
    /// The language for a text that asks for none.
    target: String,
}

impl Translate {
    pub fn read(table: &mut Table) -> Result<Self, Fault> {
        Ok(Self { role: Role::read(table)?, target: table.get("target")?.unwrap_or_else(|| "en".into()) })
    }

    /// Translates one part, and keeps the white space around it.
    async fn part(&self, call: &Invocation<'_>, system: &str, part: &str, stream: bool) -> Result<String, Failure> {
        let (mut pending, mut translation) = (vec![part], String::new());
        while let Some(piece) = pending.pop() {
            if !piece.contains(char::is_alphabetic) {
                translation += piece;
                continue;
            }
            let prompt = Prompt::new(self.role.of(call), system, piece.trim());
            match call.host.ask(Prompt { stream: stream && piece.len() == part.len(), ..prompt }).await {
                Ok(reply) => {
                    let (before, after) = (piece.len() - piece.trim_start().len(), piece.trim_end().len());
                    translation.extend([&piece[..before], reply.text.trim(), &piece[after..]]);
                }
                // The server's limit is lower than we were told, or the language takes many tokens.
                Err(fault) if fault.code == CUT_OFF && piece.len() > 2 * SMALLEST => {
                    pending.extend(parts::split(piece, piece.len() / 2 + SMALLEST / 2).into_iter().rev());
                }
                Err(fault) => return Err(fault.into()),
            }
        }
        Ok(translation)
    }
}

impl Service for Translate {
    fn offers(&self) -> Vec<Offer> {
        let target =
            "The language wanted, by code or name. By default the one that the text asks for, else the setting";
        let offer = Offer::new("translate", [Type::Text], Type::Text)
            .describe("Translate text into another language: it may be of any length")
            .examples([
                "Translate this into Zulu",
                "How do you say good morning in Japanese?",
                "I need a French version of the letter",
                "What does this mean in English?",
                "Put it into Spanish",
                "From German to Italian, please",
                "The same in Polish",
                "What is the Swedish for this?",
                "My colleague only speaks Korean",
                "I cannot read this language",
                "A full translation",
                "Localise it for readers in Portuguese",
            ])
            .param(Param::new("target", Type::Text, target).alias("language"))
            .param(Param::new("source", Type::Text, "The language of the text. By default the model works it out"));
        self.role.offer(offer, "Guidance such as the tone, or terms to keep")
    }

    async fn call(&self, call: Invocation<'_>) -> Result<CallResult, Failure> {
        let text = call.input.to_text();
        if text.trim().is_empty() {
            return Err(nothing_to("translate"));
        }
        let given = call.words("target").map(Language::parse);
        let open = given.is_none();
        let target = given.or_else(|| Language::requested(&text)).unwrap_or_else(|| Language::parse(&self.target));
        let source = call.words("source").filter(|name| !name.eq_ignore_ascii_case("auto")).map(Language::parse);
        let model = call.host.model(self.role.of(&call))?;
        source.iter().chain([&target]).try_for_each(|language| language.known_to(&*model))?;

        let from = source.map(|source| format!(" from {}", source.name)).unwrap_or_default();
        let task = include_str!("translate.txt").replace("{from}", &from).replace("{target}", &target.name);
        let mut system = instructed(&task, &call);
        let parts = parts::split(&text, part_size(&*model, &system)?);
        let whole = parts.len() == 1;
        // In a long text this would let one part choose another language than the rest.
        if open && whole {
            system = instructed(&paragraphs([Some(&*task), Some(include_str!("translate_request.txt"))]), &call);
        }
        let jobs = parts.iter().map(|part| self.part(&call, &system, part, whole)).collect();
        let translation = parts::each(call.host, "Translated", jobs).await?.concat();
        Ok(CallResult::new(Type::Text, translation)
            .with("target", target.code.unwrap_or(&target.name))
            .with("parts", parts.len()))
    }
}

/// The most bytes whose translation fits both the window, beside its source, and one reply.
fn part_size(model: &dyn Model, system: &str) -> Result<usize, Failure> {
    let room = model.window().saturating_sub(estimate_tokens(system)) / (1 + GROWTH);
    let tokens = room.min(model.output_limit().unwrap_or(usize::MAX) / GROWTH).min(LARGEST_PART);
    Some(tokens * BYTES_A_TOKEN).filter(|&size| size >= SMALLEST).ok_or_else(|| cramped(model.name()))
}
