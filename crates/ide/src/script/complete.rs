//! What can be written at a place in a script.

use std::path::Path;

use promptscript_core::{Json, Manifest, Type};
use promptscript_script::survey::{self, BASIC_TYPES, Declaration, Declares, STARTERS, Survey};

use super::spot::{Spot, Statement};
use super::{declared, kind_of};
use crate::cursor::{Cursor, Menu, is_in_word};
use crate::project::{Context, choices, flow, open_params};
use crate::{Completion, Kind};

/// The completions at a cursor. There are none in a comment or in ordinary text.
pub fn complete(context: &Context, cursor: &Cursor) -> Option<Menu> {
    let statement = Statement::at(&cursor.filled, cursor.word.start + 1)?;
    let spot = statement.spot()?;
    let survey = || survey::survey(&cursor.filled, context.resolver(), cursor.word.start + 1);
    let in_quotes = statement.is_text();
    let start = statement.span(&spot).start + usize::from(in_quotes);
    let items = match spot {
        Spot::Value(target, name) => {
            let manifest = context.manifest(target.module);
            let param = manifest.as_ref().and_then(|manifest| target.param(manifest, name));
            let mut items = param.map(|param| choices(param, in_quotes)).unwrap_or_default();
            items.extend((!in_quotes).then(|| values(&survey(), cursor)).into_iter().flatten());
            items
        }
        Spot::ImportPath => files(context, cursor.filled.name()),
        _ if in_quotes => return None,
        // An editor asks at every quote, and after a closing one Enter must still start a line.
        _ if cursor.word.is_empty() && cursor.before().ends_with('"') => return None,
        Spot::Variable => variables(&survey()).collect(),
        Spot::Field(path) => {
            let fields = path.ty(&survey())?.fields().into_iter().filter(|(name, _)| name.chars().all(is_in_word));
            fields.map(|(name, ty)| Completion::new(Kind::Field, name).about(ty, "")).collect()
        }
        Spot::Module(_) if cursor.before().ends_with('.') => keywords(&["mod"]).collect(),
        Spot::Suffix => keywords(&["mod"]).collect(),
        Spot::Module(target) if cursor.after().starts_with(".mod") => {
            let modules = context.view.modules();
            let usable = modules.iter().filter(|it| !target.is_event || !it.events.is_empty());
            usable.map(|it| Completion::new(Kind::Module, spelled(&it.name))).collect()
        }
        Spot::Module(target) => {
            let whole =
                |manifest: &Manifest| members(manifest, target.is_event, &format!("{}.mod", spelled(&manifest.name)));
            let own = keywords(if target.is_event { &["Run.Failed", "Run.Waiting"] } else { &[] });
            context.view.modules().iter().flat_map(|manifest| whole(manifest)).chain(own).collect()
        }
        Spot::Member(target) => members(&*context.manifest(target.module)?, target.is_event, ""),
        Spot::Param(target, given) => {
            let manifest = context.manifest(target.module)?;
            let open = open_params(target.params(&manifest), |param| given.iter().any(|name| param.is_called(name)));
            open.map(|item| Completion { text: spelled(&item.label), ..item }.then(cursor.lacking("="))).collect()
        }
        Spot::Type(_) if cursor.before().trim_end().ends_with("type") => return None,
        Spot::Type(Some(alias)) => declared(&survey(), Some(alias), Declares::Type).map(declaration).collect(),
        Spot::Type(None) => types(context, &survey(), statement.is_header()),
        Spot::Imported(alias) => declared(&survey(), Some(alias), Declares::Function).map(declaration).collect(),
        Spot::Keyword(words) => keywords(words).collect(),
        Spot::Statement => {
            let survey = survey();
            keywords(&STARTERS).chain(keywords(&["else"])).chain(variables(&survey)).chain(functions(&survey)).collect()
        }
        Spot::Expression => values(&survey(), cursor),
    };
    let to_quote = cursor.after().lines().next().and_then(|line| line.find('"')).filter(|_| in_quotes);
    Some((start.min(cursor.word.start)..cursor.word.end + to_quote.unwrap_or(0), items))
}

fn keywords(words: &[&str]) -> impl Iterator<Item = Completion> {
    words.iter().map(|word| Completion::new(Kind::Keyword, *word))
}

fn variables(survey: &Survey) -> impl Iterator<Item = Completion> {
    let variables = survey.in_scope.iter();
    variables.map(|it| Completion::new(Kind::Variable, format!("${}", it.name)).about(&it.ty, it.description))
}

fn declaration(it: &Declaration) -> Completion {
    Completion::new(kind_of(it.what), &it.name).about(promptscript_core::excerpt(&it.signature, 80), &it.description)
}

fn imports(survey: &Survey) -> impl Iterator<Item = Completion> {
    survey.imports.iter().map(|it| Completion::new(Kind::Module, &it.alias).about(it.source.name(), ""))
}

fn functions(survey: &Survey) -> impl Iterator<Item = Completion> {
    let built_in = promptscript_script::functions();
    let built_in = built_in.map(|it| Completion::new(Kind::Function, it.name).about(it.signature, it.summary));
    declared(survey, None, Declares::Function).map(declaration).chain(imports(survey)).chain(built_in)
}

/// What an expression can start with.
fn values(survey: &Survey, cursor: &Cursor) -> Vec<Completion> {
    let to = keywords(if cursor.before().trim_end().ends_with("give") { &["to"] } else { &[] });
    variables(survey).chain(to).chain(functions(survey)).chain(keywords(&["true", "false", "null"])).collect()
}

fn types(context: &Context, survey: &Survey, in_header: bool) -> Vec<Completion> {
    let mut types: Vec<_> = declared(survey, None, Declares::Type).map(declaration).collect();
    let own = types.len();
    let known = Type::KNOWN;
    let offered = known.iter().map(Type::name).filter(|name| in_header && !BASIC_TYPES.contains(name));
    types.extend(BASIC_TYPES.into_iter().chain(offered).map(|name| Completion::new(Kind::Type, name)));
    let elsewhere = context.types().filter(|it| types[..own].iter().all(|own| own.label != it.label));
    types.extend(elsewhere.chain(imports(survey)).collect::<Vec<_>>());
    types
}

/// A module's offers or its events. With no prefix, its default offer has no name to write.
fn members(manifest: &Manifest, events: bool, prefix: &str) -> Vec<Completion> {
    let named =
        |member: &str| if prefix.is_empty() { spelled(member) } else { format!("{prefix}.{}", spelled(member)) };
    if events {
        let events = manifest.events.iter();
        return events.map(|it| Completion::new(Kind::Event, named(&it.name)).about("", &it.description)).collect();
    }
    let offers = manifest.offers.iter().map(|offer| {
        let (kind, name) =
            offer.function.as_ref().map_or((Kind::Module, prefix.into()), |it| (Kind::Function, named(it)));
        Completion::new(kind, name).about(flow(offer), &offer.description)
    });
    let unknown =
        (manifest.offers.is_empty() && manifest.events.is_empty()).then(|| Completion::new(Kind::Module, prefix));
    offers.chain(unknown).filter(|item| !item.label.is_empty()).collect()
}

/// A name from outside the language, in quotes if it needs them.
fn spelled(name: &str) -> String {
    let is_plain = !name.starts_with(|c: char| c.is_ascii_digit())
        && name.split('-').all(|part| !part.is_empty() && part.chars().all(is_in_word));
    if is_plain { name.into() } else { Json::from(name).to_string() }
}

/// The project's other scripts, by their paths from this one's folder.
fn files(context: &Context, own: &str) -> Vec<Completion> {
    let (own, root) = (Path::new(own), context.project.root());
    let paths = context.project.files_ending(&[".pscript"]);
    let from_here = |path: &Path| {
        let (up, rest) =
            own.ancestors().skip(1).enumerate().find_map(|(up, it)| Some((up, path.strip_prefix(it).ok()?)))?;
        Some(Completion::new(Kind::File, "../".repeat(up) + rest.to_str()?))
    };
    paths
        .iter()
        .filter_map(|path| path.strip_prefix(root).ok())
        .filter(|path| *path != own)
        .filter_map(from_here)
        .collect()
}
