//! What a mention, a directive or an argument in a document stands for.

use std::ops::Range;

use promptscript_core::{Source, excerpt};
use promptscript_idyllic::survey::{DIRECTIVES, RUN_EVENTS, Spot, Survey, TIME, key, survey};
use promptscript_idyllic::tree::{Mention, Target};

use super::complete::is_named;
use super::{TIMER, keeping, run_event, summary};
use crate::Meaning;
use crate::project::Context;

/// The span of the name at an offset, and its meaning.
pub fn explain(context: &Context, source: &Source, offset: usize) -> Option<(Range<usize>, Meaning)> {
    let mut survey = survey(source, context.resolver(), offset)?;
    let (span, spot) = survey.spot.take()?;
    let written = source.text().get(span.clone())?;
    let meaning = match spot {
        Spot::Mention { mention, .. } => mentioned(context, &mut survey, &mention)?,
        Spot::Directive(name) => directive(context, &name)?,
        Spot::DirectiveArgument(name) => match key(&name).as_str() {
            "returns" => (&context.declared_type(written.trim_matches(['[', ']', ' ']))?).into(),
            "model" => {
                let role = context.resolver().roles().into_iter().find(|role| key(role) == key(written))?;
                let model = context.project.models.get(&role).and_then(|settings| settings.model.clone());
                Meaning::new(format!("[models.{role}]"), model.unwrap_or_default())
                    .at(context.setting(&["models", &role]))
            }
            _ => directive(context, &name)?,
        },
        Spot::Argument { callee, .. } => {
            let param = survey.params(&callee).into_iter().find(|param| is_named(param, written))?;
            let (table, name) = match &callee {
                Target::Function(name) => ("functions", name),
                Target::Event(name) => ("events", name),
                _ => return Some((span, Meaning::new(param.signature(), param.description))),
            };
            match name.split_once('.') {
                Some((module, member)) => context.param(module, &[table, member], &param),
                None => context.param(name, &[], &param),
            }
        }
        Spot::Value { callee: Target::Builtin(_), name: None } => object(context, written.trim_matches('"'))?,
        Spot::Value { .. } => return None,
    };
    Some((span, meaning))
}

fn mentioned(context: &Context, survey: &mut Survey, mention: &Mention) -> Option<Meaning> {
    let name = format!("@{}", mention.spelling());
    Some(match &mention.target {
        Target::Object(name) => object(context, name)?,
        Target::Value(root) => {
            let (value, source) = (survey.value(root, &mention.path)?, survey.document.source());
            let title = value.schema.as_ref().and_then(|schema| schema["title"].as_str());
            let from = format!("From: {}", excerpt(source.text().get(value.defined.clone())?, 200));
            Meaning::new(format!("{name}: {}", title.unwrap_or(value.ty.name())), from)
                .at(Some(source.place(value.defined)))
        }
        Target::Function(_) => context.offer(&*survey.offer(&mention.target)?, name),
        Target::Store(object, _) => {
            Meaning::new(name, &survey.offer(&mention.target)?.description).at(context.setting(&["objects", object]))
        }
        Target::Service(module) => context.module(&*context.manifest(module)?, name),
        Target::Event(event) if event == TIME => Meaning::new(name, TIMER),
        Target::Event(event) if RUN_EVENTS.contains(&event.as_str()) => Meaning::new(name, run_event(event)),
        Target::Event(event) => {
            let (module, event) = event.split_once('.')?;
            context.event(module, context.manifest(module)?.events.iter().find(|it| it.name == event)?, name)
        }
        Target::Builtin(builtin) => Meaning::new(name, summary(*builtin)),
    })
}

fn object(context: &Context, name: &str) -> Option<Meaning> {
    let object = context.resolver().objects().iter().find(|object| key(&object.name) == key(name))?;
    let signature = format!("@{}: {}", object.name, keeping(object));
    Some(Meaning::new(signature, &object.description).at(context.setting(&["objects", &object.name])))
}

fn directive(context: &Context, name: &str) -> Option<Meaning> {
    if let Some((name, guidance)) = context.resolver().directives().iter().find(|(own, _)| key(own) == key(name)) {
        return Some(Meaning::new(format!("#{name}"), guidance).at(context.setting(&["directives", name])));
    }
    let (name, example, summary) = DIRECTIVES.into_iter().find(|(known, ..)| known.eq_ignore_ascii_case(name))?;
    Some(Meaning::new(example.map_or(format!("#{name}"), |example| format!("#{name}({example})")), summary))
}
