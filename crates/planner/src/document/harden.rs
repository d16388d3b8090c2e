//! A structured call in place of a paragraph that a model reads.

use std::sync::Arc;

use promptscript_core::{Diagnostic, Json, Offer, Resolver, Value, excerpt};
use promptscript_idyllic::tree::{Call, Expression, Inline, Kind, Node, Target};
use promptscript_idyllic::{Content, Edit, Operation, Position};
use serde_json::json;

use super::{Proposal, Proposer, refusal, vocabulary};

/// How many of the project's newest runs are searched, and how many examples are taken from them.
const RUNS: u32 = 200;
const EXAMPLES: usize = 3;
/// A literal longer than this, which the author never wrote, is something that a model composed.
const LONGEST_CONSTANT: usize = 40;
/// The directives about a paragraph's result, which only the last of its calls keeps.
const OF_RESULT: [&str; 2] = ["as", "returns"];
/// The directives that every call keeps. The rest matter only where a model still reads or writes something.
const OF_CALLS: [&str; 4] = ["approve", "retry", "timeout", "optional"];

/// One time that the paragraph ran.
struct Example {
    /// What it was given and which calls it made.
    did: Value,
    /// The run's inputs and the results before it, in lower case.
    data: String,
}

impl Proposer<'_> {
    /// Structured calls that do what a prose or guided paragraph has done in past runs.
    pub async fn harden(&self, node: &Node) -> Result<Proposal, Vec<Diagnostic>> {
        let content = match &node.kind {
            Kind::Prompt { content, .. } | Kind::Call(Call { content, .. }) if !content.is_empty() => content,
            _ => {
                let error = Diagnostic::error("not-prose", "only a prose or a guided paragraph can be made structured");
                return Err(vec![error.at(self.document.source().place(node.span.0.clone()))]);
            }
        };
        let examples = self.examples(node);
        let known =
            self.runtime.with_resolver(|resolver| vocabulary(&candidates(node, content, resolver), resolver)).await;
        let before: Vec<&Node> = self.document.nodes().take_while(|earlier| earlier.id != node.id).collect();
        let lead_in: Vec<String> =
            before[before.len().saturating_sub(8)..].iter().map(|node| excerpt(&node.headline(), 200)).collect();
        let mut request = format!(
            "{known}\n\nAbove the paragraph:\n{}\n",
            if before.is_empty() { "nothing".into() } else { lead_in.join("\n") }
        );
        request.extend(
            examples.iter().map(|example| format!("\nA past run: {}\n", excerpt(&example.did.to_json_text(), 1200))),
        );
        request += &format!("\nThe paragraph: {}", node.headline());
        let read = |answer: &Json, resolver: &dyn Resolver| {
            self.calls(node, answer.as_str().unwrap_or_default(), &examples, resolver)
        };
        self.propose(include_str!("harden.txt"), request, json!({"type": "string"}), read).await
    }

    /// The paragraph's newest successes. They are found by its words, which an edit changes and its id does not.
    fn examples(&self, node: &Node) -> Vec<Example> {
        let (words, name) = (node.headline(), self.document.source().name().trim_end_matches(".json"));
        let runs = self
            .runtime
            .runs(RUNS)
            .unwrap_or_default()
            .into_iter()
            .filter(|run| run.workflow.trim_end_matches(".json") == name);
        let example = |trace: promptscript_runtime::Trace| {
            let steps: Vec<_> = trace.entries.iter().filter_map(|entry| entry.step.as_ref()).collect();
            let index = steps.iter().position(|step| step.text == words.as_str() && step.error.is_none())?;
            let event = trace.inputs.event.map(|event| event.data).unwrap_or_default();
            let given = [trace.inputs.prompt.into(), trace.inputs.data.unwrap_or_default(), event];
            let data =
                given.iter().chain(steps[..index].iter().map(|step| &step.output)).map(|value| format!("{value}\n"));
            Some(Example { did: steps[index].input.clone(), data: data.collect::<String>().to_lowercase() })
        };
        runs.filter_map(|run| example(self.runtime.trace(&run.run).ok()?)).take(EXAMPLES).collect()
    }

    /// The operations that put proposed calls in the paragraph's place, with its directives.
    fn calls(
        &self,
        node: &Node,
        text: &str,
        examples: &[Example],
        resolver: &dyn Resolver,
    ) -> Result<Vec<Operation>, Vec<Diagnostic>> {
        // Added under the paragraph, the text is read with the names that are in scope there.
        let add = Operation::Add { position: Position::After(node.id.clone()), content: Content::Text(text.into()) };
        let trial = self.document.preview(&Edit { base: self.document.revision(), operations: vec![add] }, resolver)?;
        let added = trial.nodes().count() - self.document.nodes().count();
        let calls: Vec<&Node> = trial.nodes().skip_while(|other| other.id != node.id).skip(1).take(added).collect();
        let authored = node.headline().to_lowercase();
        let mut operations = Vec::new();
        for (index, &proposed) in calls.iter().enumerate() {
            let arguments = match &proposed.kind {
                Kind::Call(call) if call.content.is_empty() => &call.arguments,
                _ => return Err(refusal("not-structured", format!("`{}` is not an exact call", proposed.headline()))),
            };
            for argument in arguments {
                if let Expression::Literal { literal } = &argument.value
                    && is_frozen(literal, &authored, examples)
                {
                    let message =
                        format!("{} comes from one run, not from the paragraph", excerpt(&literal.to_json_text(), 80));
                    return Err(vec![
                        Diagnostic::error("frozen-value", message).hint("use a mention or {words} for it"),
                    ]);
                }
            }
            let mut call = proposed.clone();
            let is_last = index + 1 == calls.len();
            // The model may name a result for its next call, and nothing more: safeguards are the author's.
            call.directives.retain(|directive| directive.name == "as" && !is_last);
            let asks_model = asks_model(proposed, resolver);
            let is_kept = |name: &str| {
                let is_among = |names: &[&str]| names.iter().any(|it| it.eq_ignore_ascii_case(name));
                if is_among(&OF_RESULT) { is_last } else { asks_model || is_among(&OF_CALLS) }
            };
            call.directives.extend(node.directives.iter().filter(|directive| is_kept(&directive.name)).cloned());
            let (id, content) = (node.id.clone(), Content::Node(Box::new(call)));
            operations.push(if is_last {
                Operation::Replace { id, content }
            } else {
                Operation::Add { position: Position::Before(id), content }
            });
        }
        Ok(operations)
    }
}

/// Whether a structured call has a dynamic value, or is to a function that asks a model itself.
fn asks_model(node: &Node, resolver: &dyn Resolver) -> bool {
    let Kind::Call(Call { function, arguments, .. }) = &node.kind else { return false };
    arguments.iter().any(|argument| matches!(argument.value, Expression::Dynamic(_)))
        || resolver.offers().iter().any(|offer| offer.ai && function.target == Target::Function(offer.name()))
}

/// The offers of the modules that a paragraph mentions or, if it mentions none, all of them.
fn candidates(node: &Node, content: &[Inline], resolver: &dyn Resolver) -> Vec<Arc<Offer>> {
    let own = if let Kind::Call(call) = &node.kind { Some(&call.function) } else { None };
    let inline =
        content.iter().filter_map(|inline| if let Inline::Mention(mention) = inline { Some(mention) } else { None });
    let mut offers: Vec<Arc<Offer>> = Vec::new();
    for mention in own.into_iter().chain(inline) {
        if let Target::Function(name) | Target::Service(name) = &mention.target
            && let Some(Ok(manifest)) = name.split('.').next().and_then(|module| resolver.module(module))
            && offers.iter().all(|offer| offer.module != manifest.name)
        {
            offers.extend(manifest.offers.iter().cloned());
        }
    }
    if offers.is_empty() { resolver.offers() } else { offers }
}

/// Whether a literal that the author did not write looks like one run's data.
fn is_frozen(literal: &Value, authored: &str, examples: &[Example]) -> bool {
    let text = match literal {
        Value::List(items) => return items.iter().any(|item| is_frozen(item, authored, examples)),
        Value::Object(fields) => return fields.iter().any(|(_, field)| is_frozen(field, authored, examples)),
        Value::Null | Value::Bool(_) => return false,
        _ => literal.to_text().to_lowercase(),
    };
    let quoted = literal.to_json_text();
    let used = examples.iter().filter(|example| example.did.to_json_text().contains(&quoted)).count();
    let varies = used > 0 && used < examples.len();
    let is_data = examples.iter().any(|example| has_word(&example.data, &text));
    !authored.contains(text.as_str()) && (varies || is_data || text.len() > LONGEST_CONSTANT)
}

fn has_word(text: &str, word: &str) -> bool {
    text.match_indices(word).any(|(at, _)| {
        !text[..at].ends_with(char::is_alphanumeric) && !text[at + word.len()..].starts_with(char::is_alphanumeric)
    })
}
