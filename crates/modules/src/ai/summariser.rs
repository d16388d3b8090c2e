//! `summariser`: the gist of a text or a file of any length.

use promptscript_core::{CallResult, Failure, Fault, Invocation, Offer, Param, Prompt, Type, estimate_tokens};
use promptscript_documents::Decoder;

use super::language::Language;
use super::material::Material;
use super::parts::{self, BYTES_A_TOKEN, SMALLEST};
use super::{Role, cramped, instructed, paragraphs};
use crate::settings::Table;
use crate::{Arguments, Service};

/// The most tokens in a part. Models overlook the middle of a longer one.
const LARGEST_PART: usize = 12_000;
/// The tokens kept free for the sentences that are added to the task.
const RESERVE: usize = 100;
/// A text that is longer than this, in bytes, is not looked up as a path.
const LONGEST_PATH: usize = 1024;
const TASK: &str = include_str!("summariser.txt");

pub struct Summariser {
    role: Role,
    decoder: Decoder,
}

impl Summariser {
    pub fn read(table: &mut Table, decoder: &Decoder) -> Result<Self, Fault> {
        Ok(Self { role: Role::read(table)?, decoder: decoder.clone() })
    }

    async fn note(&self, call: &Invocation<'_>, system: &str, part: &str) -> Result<String, Failure> {
        Ok(call.host.ask(Prompt::new(self.role.of(call), system, part)).await?.text.trim().into())
    }
}

impl Service for Summariser {
    fn offers(&self) -> Vec<Offer> {
        let offer = Offer::new("summariser", [Type::Text, Type::File, Type::List], Type::Text)
            .describe("Summarise or shorten something: a text, a file or a list of them, of any length")
            .examples([
                "Summarise this report",
                "What are the key points of the attached PDF?",
                "Give me the gist in three bullets",
                "Shorten these meeting notes",
                "Condense the article to a brief overview",
                "Too long: sum up the main ideas",
                "A short recap of the highlights, please",
                "TL;DR",
                "What is it about, in a nutshell?",
                "Cut this down to two sentences",
                "An executive summary or abstract",
                "I have no time to read it, so give me the short version",
                "The main takeaways",
                "Boil it down",
                "A quick rundown of what matters",
                "Brief me on these",
                "A digest or synopsis of each",
                "A one-page summary",
                "Sum it up briefly, in fifty words at most",
                "Just the essentials",
            ])
            .param(Param::new("words", Type::Integer, "About how many words to use").range(5.0, 10_000.0))
            .param(Param::new("language", Type::Text, "The summary's language. By default that of the text"));
        self.role.offer(offer, "What to focus on, or what form to use")
    }

    async fn call(&self, call: Invocation<'_>) -> Result<CallResult, Failure> {
        refuse_path(&call)?;
        let model = call.host.model(self.role.of(&call))?;
        let language = call.words("language").map(Language::parse);
        language.iter().try_for_each(|language| language.known_to(&*model))?;
        let mut material = Material::of(&call, &self.decoder, "summarise").await?;

        let room = model.window().saturating_sub(estimate_tokens(&instructed(TASK, &call)) + RESERVE);
        let tokens = (room * 2 / 3).min(LARGEST_PART);
        let note_words = (tokens.min(model.output_limit().unwrap_or(usize::MAX)) / 8).clamp(10, 400);
        let part_task = include_str!("summariser_part.txt").replace("{words}", &note_words.to_string());
        let noting = instructed(&paragraphs([Some(TASK), Some(&part_task)]), &call);
        let (size, mut first_round) = (tokens * BYTES_A_TOKEN, None);
        if size < SMALLEST {
            return Err(cramped(model.name()));
        }
        while material.text.len() > size {
            let mut parts = parts::split(&material.text, size);
            parts.retain(|part| !part.trim().is_empty());
            first_round.get_or_insert(parts.len());
            let jobs = parts.iter().map(|part| self.note(&call, &noting, part.trim())).collect();
            let notes = parts::each(call.host, "Summarised", jobs).await?.join("\n\n");
            if notes.len() > size && notes.len() > material.text.len() / 4 * 3 {
                return Err(format!("{} does not shorten the text, so it cannot summarise it", model.name()).into());
            }
            material.text = notes.into();
        }

        let length = call.number("words").map(|words| format!("Use about {words} words."));
        let language = format!("Write in {}.", language.as_ref().map_or("the language of the material", |l| &l.name));
        let merging = first_round.map(|_| include_str!("summariser_merge.txt"));
        let system = instructed(&paragraphs([Some(TASK), merging, length.as_deref(), Some(&language)]), &call);
        let summary = super::write(&call, material.prompt(self.role.of(&call), system)).await?;
        Ok(summary.with("parts", first_round.unwrap_or(1)).with("warnings", material.warnings))
    }
}

/// Nobody wants the summary of a path. The file is not read in its place, because the text may be a stranger's.
fn refuse_path(call: &Invocation) -> Result<(), Failure> {
    let path = call.input.as_str().filter(|text| text.len() <= LONGEST_PATH && !text.contains('\n'));
    match path.filter(|path| call.host.find(path).is_ok()) {
        Some(path) => Err(format!("`{path}` is the path of a file, not its text: give it to unpack.mod first").into()),
        None => Ok(()),
    }
}
