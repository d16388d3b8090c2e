//! Planning with a model: it writes a script, and the checker's diagnostics send it back to be mended.

mod prompt;
mod reply;

use promptscript_core::{Ask, Diagnostic, MAIN, Message, Part, Source, Type, excerpt};
use promptscript_runtime::{Asker, Runtime, Start, Workflow};

pub use self::prompt::prompt;
use self::reply::Reply;
use crate::brief::Brief;
use crate::catalogue::Catalogue;
use crate::literal;
use crate::plan::{self, Method, NoPlan, Pattern, Plan, SOURCE};

/// How often the model is asked in all.
const ATTEMPTS: usize = 3;
/// How many of a script's mistakes it is shown.
const MISTAKES: usize = 8;

pub async fn plan(
    runtime: &Runtime,
    asker: &Asker<'_>,
    catalogue: &Catalogue,
    brief: &Brief,
    start: Start,
) -> Result<Plan, NoPlan> {
    asker.model(MAIN)?.prepare(asker).await?;
    let mut prompt = prompt(runtime, catalogue, brief).await;
    let (mut errors, mut was_prose) = (Vec::new(), false);
    for attempts in 1..=ATTEMPTS {
        let reply = asker.ask(prompt.clone()).await?;
        let read = Reply::read(&reply.text);
        let script = match read {
            Reply::Cannot(reason) => return Err(NoPlan::Cannot(excerpt(reason, 500))),
            // "Sure, I will" does nothing, so words are the answer only if the model keeps to them when asked again.
            Reply::Prose(words) if was_prose && (brief.files.is_empty() || brief.inherited) => {
                format!("outputText({});\n", literal(words))
            }
            Reply::Prose(script) | Reply::Script(script) => format!("{script}\n"),
        };
        was_prose = matches!(read, Reply::Prose(_));
        let workflow = runtime.check(&Source::new(SOURCE, script.as_str())).await;
        errors = mistakes(runtime, &workflow, &start);
        if brief.files.is_empty() && reply::reads_files(&script) {
            errors.push(Diagnostic::error(
                "unavailable-file",
                "the request has no files, so `$file` and `$files` hold nothing",
            ));
        }
        if errors.is_empty() {
            let pattern = Pattern { script, prompt: brief.request.clone(), takes: Type::Any, gives: Type::Any };
            let method = Method::Model { name: reply.model, attempts };
            return Ok(Plan { workflow, start, method, pattern });
        }
        let shown: Vec<_> = errors.iter().take(MISTAKES).map(for_model).collect();
        let repair = include_str!("repair.txt").trim_end().replace("{mistakes}", &shown.join("\n\n"));
        prompt.messages.extend([Message::Assistant(reply), Message::User(vec![Part::Text(repair.into())])]);
    }
    let summary = Diagnostic::error("no-plan", format!("none of the model's {ATTEMPTS} plans passed the checks"))
        .hint("the last one's mistakes follow; say it another way, or try a stronger model");
    Err(NoPlan::Failed([summary].into_iter().chain(errors).collect()))
}

/// What keeps a script that a model wrote from being run once on these inputs.
pub fn mistakes(runtime: &Runtime, workflow: &Workflow, start: &Start) -> Vec<Diagnostic> {
    let (summary, mut found) = (workflow.summary(), plan::mistakes(workflow));
    found.extend(runtime.missing_files(workflow, &start.inputs).into_iter().filter(Diagnostic::is_error));
    if !summary.watches.is_empty() || summary.header.is_some() {
        let message = "a plan runs once, so it has no `workflow` header, `schedule` or `on`";
        found.push(Diagnostic::error("misplaced-statement", message));
    }
    if reply::is_empty(workflow.source().text()) {
        found.push(Diagnostic::error("no-plan", "the program is empty"));
    }
    found
}

/// A mistake in one of the project's own files is named without quoting that file.
fn for_model(mistake: &Diagnostic) -> String {
    match &mistake.place {
        Some(place) if place.source.name() != SOURCE => format!("{} has errors: do not use it", place.source.name()),
        _ => mistake.to_string(),
    }
}
