//! What a document's `@` and `#` menus offer. It is what the language server would complete, with its meaning.

use std::time::Duration;

use axum::Json;
use axum::extract::State;
use promptscript_core::{Param, Source, Type};
use promptscript_ide::{Completion, Draft, Kind};
use promptscript_idyllic::survey::{DIRECTIVES, Survey, TIME, survey};
use promptscript_idyllic::tree::Target;
use promptscript_runtime::Runtime;
use serde::Serialize;
use utoipa::ToSchema;

use super::blocking;
use crate::App;
use crate::error::ApiError;

const NAME: &str = "(vocabulary).idyllic";
/// The start of a watch, in which `@event` is known as well as everything else.
const IN_WATCH: &str = "watch @time(hourly) {\n";
/// How long MCP servers are given to say what they offer. A slower one is there the next time.
const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Serialize, ToSchema)]
pub(super) struct Vocabulary {
    mentions: Vec<Mentionable>,
    directives: Vec<KnownDirective>,
}

#[derive(Serialize, ToSchema)]
struct Mentionable {
    /// As a `variable` node has it
    #[serde(rename = "ref")]
    #[schema(value_type = Object)]
    target: Target,
    description: String,
    /// The arguments that a call or a watch can be given
    #[schema(value_type = Vec<Object>)]
    params: Vec<Param>,
    /// The fields that are known to follow a dot
    fields: Vec<String>,
    /// What to set before it can be called
    unready: Option<String>,
}

#[derive(Serialize, ToSchema)]
struct KnownDirective {
    name: String,
    /// An argument that it could have, if it takes one
    example: Option<&'static str>,
    description: String,
}

/// What can follow some text, given what comes after the cursor.
fn completions(runtime: &Runtime, before: &str, after: &str) -> Vec<Completion> {
    Draft::new(runtime, &Source::new(NAME, format!("{before}{after}"))).all_completions(before.len()).items
}

/// A timer's phrase, which a text gives without a name.
fn schedule() -> Param {
    Param::new("when", Type::Text, "such as weekdays at 9am, or every 15 minutes").required()
}

fn mentions(runtime: &Runtime, names: &mut Survey) -> Vec<Mentionable> {
    let after_at = |typed: &str| completions(runtime, &format!("{IN_WATCH}Use @{typed}"), "\n}");
    let mut pending: Vec<_> = after_at("").into_iter().map(|item| (item, false)).collect();
    pending.extend(completions(runtime, "watch @", " {\n}").into_iter().map(|item| (item, true)));
    pending.reverse();
    let mut found = Vec::new();
    while let Some((Completion { label, kind, detail, documentation, .. }, watching)) = pending.pop() {
        let Some((target, _)) = names.resolve(&label, watching) else { continue };
        if watching && !matches!(target, Target::Event(_)) {
            continue;
        }
        // An object's parts are the changes to it, and a built-in value's are its fields.
        let parts = if matches!(kind, Kind::Object | Kind::Keyword) { after_at(&format!("{label}.")) } else { vec![] };
        let (fields, changes): (Vec<_>, Vec<_>) = parts.into_iter().partition(|part| part.kind == Kind::Field);
        let named = |change: Completion| (Completion { label: format!("{label}.{}", change.label), ..change }, false);
        pending.extend(changes.into_iter().rev().map(named));
        found.push(Mentionable {
            description: if documentation.is_empty() { detail } else { documentation },
            params: if target == Target::Event(TIME.into()) { vec![schedule()] } else { names.params(&target) },
            fields: fields.into_iter().map(|field| field.label).collect(),
            unready: names.offer(&target).and_then(|offer| offer.unready.clone()),
            target,
        });
    }
    found
}

fn vocabulary(runtime: &Runtime) -> Vocabulary {
    runtime.view(&[], |view| {
        let names = survey(&Source::new(NAME, ""), view.resolver(), 0);
        let own = view.resolver().directives().iter().map(|(name, guidance)| (name.as_str(), None, guidance.as_str()));
        let directive = |(name, example, description): (&str, _, &str)| KnownDirective {
            name: name.into(),
            example,
            description: description.into(),
        };
        Vocabulary {
            mentions: names.map(|mut names| mentions(runtime, &mut names)).unwrap_or_default(),
            directives: DIRECTIVES.into_iter().chain(own).map(directive).collect(),
        }
    })
}

/// List what a document can mention, and its directives
#[utoipa::path(get, path = "/editor/vocabulary", tag = "editor",
    responses((status = 200, description = "The project's objects, functions, events and directives", body = Vocabulary)),
)]
pub(super) async fn list_vocabulary(State(app): State<App>) -> Result<Json<Vocabulary>, ApiError> {
    let runtime = app.runtime().clone();
    let _ = tokio::time::timeout(PATIENCE, tokio::spawn(async move { runtime.modules(&[]).await })).await;
    blocking(&app, vocabulary).await.map(Json)
}
