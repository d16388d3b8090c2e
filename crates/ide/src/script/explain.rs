//! What a name in a script stands for.

use std::ops::Range;

use promptscript_core::Source;
use promptscript_script::survey::{self, Declares, Survey};

use super::declared;
use super::spot::{Spot, Statement, Target};
use crate::Meaning;
use crate::project::Context;

/// The span of the name at an offset, and its meaning.
pub fn explain(context: &Context, source: &Source, offset: usize) -> Option<(Range<usize>, Meaning)> {
    let statement = Statement::at(source, offset)?;
    let spot = statement.spot()?;
    let span = statement.span(&spot);
    let name = source.text()[span.clone()].trim_matches('"');
    let survey = || survey::survey(source, context.resolver(), span.end);
    let meaning = match spot {
        Spot::Variable => {
            let variable = survey().variable?;
            let place = variable.defined.map(|span| source.place(span));
            Meaning::new(format!("${}: {}", variable.name, variable.ty), variable.description).at(place)
        }
        Spot::Field(mut path) => {
            let survey = survey();
            let owner = path.ty(&survey)?.declared().and_then(|name| {
                let own = declared(&survey, None, Declares::Type).find(|it| it.name == *name).cloned();
                own.or_else(|| context.declared_type(name))
            });
            path.steps.push(Some(name));
            let ty = path.ty(&survey)?;
            let field = owner.iter().flat_map(|it| &it.parts).find(|it| it.name == name);
            field.map_or_else(|| Meaning::new(format!("{name}: {ty}"), ""), Meaning::from)
        }
        Spot::Module(target) | Spot::Member(target) => called(context, target)?,
        Spot::Param(target, _) => {
            let manifest = context.manifest(target.module)?;
            let table = if target.is_event { "events" } else { "functions" };
            let member = target.member.map_or(vec![], |member| vec![table, member]);
            context.param(target.module, &member, target.param(&manifest, name)?)
        }
        Spot::Type(alias) => {
            let survey = survey();
            let own = declared(&survey, alias, Declares::Type).find(|it| it.name == name).map(Meaning::from);
            own.or_else(|| import(&survey, name)).or_else(|| context.declared_type(name).as_ref().map(Meaning::from))?
        }
        Spot::Imported(alias) => {
            declared(&survey(), Some(alias), Declares::Function).find(|it| it.name == name)?.into()
        }
        Spot::ImportPath => {
            let survey = survey();
            import(&survey, &survey.imports.iter().find(|it| it.path == span)?.alias)?
        }
        _ if statement.is_text() => return None,
        Spot::Statement | Spot::Expression | Spot::Value(..) if source.text()[span.end..].starts_with('.') => {
            import(&survey(), name)?
        }
        Spot::Statement | Spot::Expression | Spot::Value(..) => {
            match promptscript_script::functions().find(|it| it.name.eq_ignore_ascii_case(name)) {
                Some(built_in) => Meaning::new(built_in.signature, built_in.summary),
                None => declared(&survey(), None, Declares::Function).find(|it| it.name == name)?.into(),
            }
        }
        Spot::Suffix | Spot::Keyword(_) => return None,
    };
    Some((span, meaning))
}

fn called(context: &Context, target: Target) -> Option<Meaning> {
    let manifest = context.manifest(target.module)?;
    let name = format!("{}.mod", target.module);
    Some(match (target.offer(&manifest), target.event(&manifest)) {
        (Some(offer), _) => context.offer(offer, offer),
        (_, Some(event)) => context.event(target.module, event, format!("{name}.{}", event.name)),
        _ => context.module(&manifest, name),
    })
}

fn import(survey: &Survey, alias: &str) -> Option<Meaning> {
    let import = survey.imports.iter().find(|it| it.alias == alias)?;
    let names: Vec<_> = import.declarations.iter().map(|it| it.name.as_str()).collect();
    Some(Meaning::new(import.source.name(), names.join(", ")).at(Some(import.source.place(0..0))))
}
