//! The prompt, which is made from the live offers and functions, and from the examples that pass the checker.

use promptscript_core::{DEFAULT_WINDOW, MAIN, Offer, Param, Prompt, Source, Type, Value, estimate_tokens, excerpt};
use promptscript_runtime::{Runtime, Start};

use super::reply::Reply;
use crate::brief::Brief;
use crate::catalogue::Catalogue;
use crate::plan::SOURCE;
use crate::{literal, words};

const MOST_OFFERS: usize = 48;
/// Where not all fit, the offers that suit the request best go first. The rest of the room is for those that the
/// project lists first, which are the standard ones that join other steps.
const BEST_OFFERS: usize = 20;
const MOST_FILES: usize = 20;
/// How much of the end of a conversation is shown, in bytes.
const CONVERSATION: usize = 4000;

pub async fn prompt(runtime: &Runtime, catalogue: &Catalogue, brief: &Brief) -> Prompt {
    let window =
        runtime.role(MAIN).ok().filter(|main| !main.embedded).map_or(DEFAULT_WINDOW, |main| main.model.window());
    let functions: Vec<_> = promptscript_script::functions().map(|function| function.signature).collect();
    let (rules, rest) = include_str!("prompt.txt").split_once("{modules}").expect("the template has this mark");
    let system = rules.replace("{functions}", &functions.join(", "))
        + &modules(catalogue, brief, window / 2)
        + &rest.trim_end().replace("{examples}", &examples(runtime).await);
    Prompt::new(MAIN, system, message(brief))
}

/// The offers that matter most to the request, within `room` tokens.
fn modules(catalogue: &Catalogue, brief: &Brief, mut room: usize) -> String {
    let said = brief.earlier.last().into_iter().chain([&brief.request]);
    let ranked = catalogue.ranked(&said.flat_map(|text| words::terms(text)).collect::<Vec<_>>());
    let mut chosen = std::collections::BTreeMap::new();
    let named = (0..catalogue.offers.len())
        .filter(|&offer| brief.request.contains(&format!("{}.mod", catalogue.offers[offer].module)));
    for offer in named.chain(ranked.into_iter().take(BEST_OFFERS)).chain(0..catalogue.offers.len()) {
        if chosen.len() < MOST_OFFERS && !chosen.contains_key(&offer) {
            let entry = entry(&catalogue.offers[offer]);
            if let Some(left) = room.checked_sub(estimate_tokens(&entry)) {
                room = left;
                chosen.insert(offer, entry);
            }
        }
    }
    chosen.into_values().collect::<Vec<_>>().join("\n")
}

fn entry(offer: &Offer) -> String {
    let takes = if offer.input.is_empty() { "nothing".into() } else { Type::either(&offer.input) };
    let gives = if offer.needs_type { "the type that the call declares".into() } else { offer.output.described() };
    let unready = if offer.unready.is_some() { ", not set up" } else { "" };
    let description = excerpt(&offer.description, 400);
    let mut lines = vec![format!("{offer} (takes {takes}, gives {gives}; {}{unready}): {description}", offer.effect)];
    let fields = offer.output_schema.as_ref().and_then(|schema| schema["properties"].as_object());
    lines.extend(fields.map(|fields| {
        format!("    its output has {}", excerpt(&fields.keys().cloned().collect::<Vec<_>>().join(", "), 300))
    }));
    lines.extend(offer.params.iter().map(parameter));
    lines.join("\n")
}

fn parameter(param: &Param) -> String {
    let values = match &param.choices[..] {
        [] => param.ty.to_string(),
        choices => excerpt(&choices.iter().map(Value::to_json_text).collect::<Vec<_>>().join(" | "), 400),
    };
    let need = match &param.default {
        Value::Null if param.required && !param.from_chat => ", required".into(),
        Value::Null => String::new(),
        default => format!(", by default {}", excerpt(&default.to_json_text(), 60)),
    };
    format!("    {} ({values}{need}) {}", param.name, excerpt(&param.description, 200)).trim_end().into()
}

/// The examples that are valid in this project, which may have replaced the modules that they call.
async fn examples(runtime: &Runtime) -> String {
    let mut valid = Vec::new();
    for example in include_str!("examples.txt").trim_end().split("\n\n") {
        let script = if let Reply::Script(script) = Reply::read(example) { script } else { "" };
        let is_refusal = script.is_empty();
        let workflow = runtime.check(&Source::new(SOURCE, script)).await;
        if is_refusal || super::mistakes(runtime, &workflow, &Start::default()).is_empty() {
            valid.push(example);
        }
    }
    valid.join("\n\n")
}

fn message(brief: &Brief) -> String {
    let mut lines = Vec::new();
    if let Some(said) = &brief.conversation {
        let end = &said[said.ceil_char_boundary(said.len().saturating_sub(CONVERSATION))..];
        lines.push(format!("The conversation so far, which is `$conversation`: {}", literal(end)));
    }
    lines.extend(brief.earlier.iter().map(|request| format!("Earlier request: {}", literal(&excerpt(request, 300)))));
    if brief.has_answer {
        lines.push("`takeInText()` gives the text of the last answer, in case the request is about it.".into());
    }
    if brief.inherited {
        lines.push("The files are what the last request made. Use them only if this one is about them.".into());
    }
    let mut files: Vec<_> =
        brief.files.iter().take(MOST_FILES).map(|file| format!("{} ({})", literal(&file.name), file.kind)).collect();
    files.extend((brief.files.len() > MOST_FILES).then(|| format!("and {} more", brief.files.len() - MOST_FILES)));
    lines.push(format!("Request: {}", brief.request));
    lines.push(format!("Files: {}", if files.is_empty() { "none".into() } else { files.join(", ") }));
    lines.join("\n")
}
