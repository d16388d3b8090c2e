//! What can be written at a place in a document.

use promptscript_core::{EcoString, Manifest, ObjectKind, Param};
use promptscript_idyllic::survey::{DIRECTIVES, HEADERS, RUN_EVENTS, SIMPLE_TYPES, Spot, Survey, TIME, key, survey};
use promptscript_idyllic::tree::{self, Builtin, Change, Target};

use super::{TIMER, keeping, run_event, summary};
use crate::cursor::{Cursor, Menu, is_in_word};
use crate::project::{Context, choices, flow, open_params};
use crate::{Completion, Kind};

/// The completions at a cursor. In prose there are none, but for a block's header at the start of a line.
pub fn complete(context: &Context, cursor: &Cursor) -> Option<Menu> {
    let before = cursor.before();
    // The parser takes a hyphen into a name only once the name is whole.
    let unhyphened = before.trim_end_matches(|c| is_in_word(c) || c == '-');
    let start = if unhyphened.ends_with(['@', '#']) { unhyphened.len() } else { cursor.word.start };
    let mut survey = survey(&cursor.filled, context.resolver(), start + 1)?;
    let Some((_, spot)) = survey.spot.take() else { return headers(&survey, cursor) };
    let items = match spot {
        Spot::Mention { watching, .. } => {
            let stem = before.trim_end_matches(|c| is_in_word(c) || c == '.' || c == '-');
            // Until its `{` is typed, a header reads as prose.
            let line = stem.rsplit('\n').next().unwrap_or_default();
            let watching = watching || line.trim_start() == "watch @";
            match before[stem.len()..].strip_suffix('.') {
                _ if !stem.ends_with(['@', '(']) => return None,
                Some(parent) => parts(context, &mut survey, parent, watching)?,
                None if watching => events(context),
                None => roots(context, &survey),
            }
        }
        Spot::Directive(_) => directives(context, cursor),
        Spot::DirectiveArgument(name) => match key(&name).as_str() {
            "model" => context.resolver().roles().iter().map(|role| Completion::new(Kind::Choice, role)).collect(),
            "returns" => context.types().chain(SIMPLE_TYPES.map(|name| Completion::new(Kind::Type, name))).collect(),
            _ => return None,
        },
        Spot::Argument { callee, given } => {
            let is_given = |param: &Param| given.iter().any(|name| is_named(param, name));
            open_params(&survey.params(&callee), is_given).map(|item| item.then(cursor.lacking(": "))).collect()
        }
        Spot::Value { callee: Target::Builtin(Builtin::Load), name: None } => objects(context).collect(),
        Spot::Value { callee, name } => {
            let name = name?;
            choices(survey.params(&callee).iter().find(|param| is_named(param, &name))?, before.ends_with('"'))
        }
    };
    Some((start..cursor.word.end, items))
}

/// Whether an argument with this name is for a parameter.
pub(super) fn is_named(param: &Param, name: &str) -> bool {
    key(&param.name) == key(name) || param.is_called(name)
}

/// The headers that a word may start, if it is all that its paragraph has so far.
fn headers(survey: &Survey, cursor: &Cursor) -> Option<Menu> {
    let is_alone =
        |node: &tree::Node| matches!(node.kind, tree::Kind::Prompt { .. }) && node.span.start == cursor.word.start;
    let typed = &cursor.filled.text()[cursor.word.start..cursor.offset];
    let ends_line = cursor.after().lines().next().is_none_or(|rest| rest.trim().is_empty());
    let header = |(word, shape): (&str, &str)| {
        let text = match word {
            "case" => "case: ",
            "watch" => "watch @",
            "for" => "for each ",
            _ => shape,
        };
        word.starts_with(typed)
            .then(|| Completion { text: text.into(), ..Completion::new(Kind::Keyword, word).about(shape, "") })
    };
    (ends_line && survey.document.nodes().any(is_alone))
        .then(|| (cursor.word.clone(), HEADERS.into_iter().filter_map(header).collect()))
}

fn objects(context: &Context) -> impl Iterator<Item = Completion> {
    let objects = context.resolver().objects().iter();
    objects.map(|it| Completion::new(Kind::Object, &it.name).about(keeping(it), &it.description))
}

/// What a mention can start with.
fn roots(context: &Context, survey: &Survey) -> Vec<Completion> {
    let values = survey.values.iter().map(|it| Completion::new(Kind::Variable, &it.name).about(&it.ty, ""));
    let built_in = Builtin::ALL.into_iter().filter(|it| *it != Builtin::Event || survey.event.is_some());
    let built_in = built_in.map(|it| Completion::new(Kind::Keyword, it.name()).about("", summary(it)));
    let mut items: Vec<_> = values.chain(objects(context)).chain(built_in).collect();
    for manifest in context.view.modules() {
        items.extend(match manifest.offer(None) {
            Some(it) => Some(Completion::new(Kind::Function, &manifest.name).about(flow(it), &it.description)),
            None if manifest.offers.is_empty() && !manifest.events.is_empty() => None,
            None => Some(Completion::new(Kind::Module, &manifest.name).about("service", "")),
        });
        items.extend(members(&manifest, false, &format!("{}.", manifest.name)));
    }
    items
}

/// What can be watched.
fn events(context: &Context) -> Vec<Completion> {
    let mut items = vec![Completion::new(Kind::Event, TIME).about("", TIMER)];
    items.extend(context.view.modules().iter().flat_map(|it| members(it, true, &format!("{}.", it.name))));
    items.extend(RUN_EVENTS.map(|name| Completion::new(Kind::Event, name).about("", &run_event(name))));
    items.push(
        Completion::new(Kind::Event, Builtin::Event.name()).about("event(\"name\")", "An event that a script emits."),
    );
    items
}

/// A module's functions or its events. A hyphen would end a mention, and an underscore stands for one.
fn members(manifest: &Manifest, events: bool, prefix: &str) -> Vec<Completion> {
    let named = |kind, name: &EcoString| Completion::new(kind, format!("{prefix}{}", name.replace("-", "_")));
    if events {
        return manifest.events.iter().map(|it| named(Kind::Event, &it.name).about("", &it.description)).collect();
    }
    let offers = manifest.offers.iter();
    offers
        .filter_map(|it| Some(named(Kind::Function, it.function.as_ref()?).about(flow(it), &it.description)))
        .collect()
}

/// What can follow a name and a dot.
fn parts(context: &Context, survey: &mut Survey, parent: &str, watching: bool) -> Option<Vec<Completion>> {
    let fields = |names: &[&str]| names.iter().map(|name| Completion::new(Kind::Field, *name)).collect();
    if watching && key(parent) == "run" {
        let own = |name: &str| Some(Completion::new(Kind::Event, name.split_once('.')?.1).about("", &run_event(name)));
        return RUN_EVENTS.into_iter().map(own).collect();
    }
    let (target, path) = survey.resolve(parent, watching)?;
    Some(match target {
        Target::Value(name) => {
            let fields = survey.value(&name, &path)?.fields().into_iter();
            fields.map(|it| Completion::new(Kind::Field, it.name).about(it.ty, "")).collect()
        }
        _ if parent.contains('.') => return None,
        Target::Function(module) | Target::Service(module) => members(&*context.manifest(&module)?, watching, ""),
        Target::Object(name) => {
            let is_kept =
                |it: &promptscript_core::ObjectInfo| it.name == name && !matches!(it.kind, ObjectKind::File(_));
            context.resolver().objects().iter().find(|it| is_kept(it))?;
            let mut change = |change: Change| {
                let offer = survey.offer(&Target::Store(name.clone(), change))?;
                Some(Completion::new(Kind::Function, change.name()).about("", &offer.description))
            };
            Change::ALL.into_iter().filter_map(&mut change).collect()
        }
        Target::Builtin(Builtin::Input) => fields(&["prompt", "file", "files", "conversation"]),
        Target::Builtin(Builtin::Event) if survey.event.as_deref() == Some(TIME) => fields(&["time", "lastRun"]),
        _ => return None,
    })
}

fn directives(context: &Context, cursor: &Cursor) -> Vec<Completion> {
    let built_in = DIRECTIVES.map(|(name, example, summary)| {
        let shown = example.map(|example| format!("#{name}({example})")).unwrap_or_default();
        let needs_argument = example.is_some() && name != "parallel";
        Completion::new(Kind::Directive, name).about(shown, summary).then(if needs_argument {
            cursor.lacking("(")
        } else {
            ""
        })
    });
    let own = context.resolver().directives().iter();
    let own = own.map(|(name, guidance)| Completion::new(Kind::Directive, name).about("", guidance));
    built_in.into_iter().chain(own).collect()
}
