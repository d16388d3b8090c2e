//! An Idyllic document's files, and the changes to its tree that a model proposes.

mod edit;
mod files;
mod harden;

use std::sync::Arc;

use promptscript_core::{Ask, Diagnostic, Fault, Json, MAIN, Message, Offer, Part, Prompt, Resolver, Type, excerpt};
use promptscript_idyllic::schema::{object, value_or_cannot};
use promptscript_idyllic::{Document, Edit, Edited, Operation};
use promptscript_runtime::Runtime;

pub use self::files::Files;

/// How often a model is asked in all, when its proposals do not pass.
const ATTEMPTS: usize = 3;

/// An edit that has passed every check, and the document that it would give.
#[derive(Clone, Debug)]
pub struct Proposal {
    pub edit: Edit,
    pub edited: Edited,
}

/// Asks a model for changes to one document.
#[derive(Clone, Copy)]
pub struct Proposer<'a> {
    pub runtime: &'a Runtime,
    pub ask: &'a dyn Ask,
    pub document: &'a Document,
}

impl Proposer<'_> {
    /// Asks until the operations that `read` makes of an answer apply, telling the model what was wrong each time.
    async fn propose(
        &self,
        system: &str,
        request: String,
        change: Json,
        read: impl Fn(&Json, &dyn Resolver) -> Result<Vec<Operation>, Vec<Diagnostic>>,
    ) -> Result<Proposal, Vec<Diagnostic>> {
        let schema = object([("answer", serde_json::json!({"anyOf": value_or_cannot(change)}))]);
        let mut prompt = Prompt::new(MAIN, system.trim_end(), request).schema(schema);
        let mut errors = Vec::new();
        for _ in 0..ATTEMPTS {
            let reply = self.ask.ask(prompt.clone()).await.map_err(|fault| vec![fault.into()])?;
            let answer = reply.json.as_ref().map_or(&Json::Null, |json| &json["answer"]);
            if let Some(reason) = answer["cannot"].as_str() {
                return Err(refusal("no-proposal", format!("the model proposes no change: {}", excerpt(reason, 500))));
            }
            let apply = |resolver: &dyn Resolver| {
                let edit = Edit { base: self.document.revision(), operations: read(&answer["value"], resolver)? };
                self.document.edit(&edit, resolver).map(|edited| Proposal { edit, edited })
            };
            errors = match self.runtime.with_resolver(apply).await {
                Ok(proposal) if proposal.edited.document.text() == self.document.text() => {
                    refusal("no-proposal", "that changes nothing".into())
                }
                Ok(proposal) => return Ok(proposal),
                Err(errors) => errors,
            };
            let said: Vec<String> = errors.iter().take(5).map(ToString::to_string).collect();
            let repair =
                format!("That was refused, and nothing has changed:\n\n{}\n\nAnswer again.", said.join("\n\n"));
            prompt.messages.extend([Message::Assistant(reply), Message::User(vec![Part::Text(repair.into())])]);
        }
        let summary =
            Diagnostic::error("no-proposal", format!("none of the model's {ATTEMPTS} proposals passed the checks"));
        errors
            .push(summary.hint("the last one's mistakes are above; make the change by hand, or try a stronger model"));
        Err(errors)
    }
}

fn refusal(code: &str, message: String) -> Vec<Diagnostic> {
    vec![Fault::new(code, message).into()]
}

/// An offer as a line of a prompt.
fn signature(offer: &Offer) -> String {
    let input = (!offer.input.is_empty()).then(|| format!("input: {}", Type::either(&offer.input)));
    let params = offer.params.iter().filter(|param| !param.from_chat);
    let params = params.map(|param| format!("{}{}: {}", param.name, if param.required { "" } else { "?" }, param.ty));
    let arguments: Vec<String> = input.into_iter().chain(params).collect();
    format!("@{}({}) {}", offer.name(), arguments.join(", "), excerpt(&offer.description, 120))
}

/// The functions that are ready to be called and the objects, for a prompt.
fn vocabulary(offers: &[Arc<Offer>], resolver: &dyn Resolver) -> String {
    let functions: Vec<String> =
        offers.iter().filter(|offer| offer.unready.is_none()).map(|offer| signature(offer)).collect();
    let objects =
        resolver.objects().iter().map(|object| format!("\n@{} {}", object.name, excerpt(&object.description, 120)));
    let objects: String = objects.map(|line| line.trim_end().to_owned()).collect();
    format!("Functions:\n{}\n\nObjects:{}", functions.join("\n"), if objects.is_empty() { " none" } else { &objects })
}
