//! Answers about PromptScript.

mod complete;
mod explain;
mod spot;

use promptscript_core::{Manifest, Param, Source};
use promptscript_script::survey::{self, Declaration, Declares, Survey, ValueType};

pub use self::complete::complete;
pub use self::explain::explain;
use self::spot::{Path, Target};
use crate::{Kind, Symbol};

/// What a script declares.
pub fn outline(source: &Source) -> Vec<Symbol> {
    let symbol = |it: Declaration| Symbol { name: it.name.into(), kind: kind_of(it.what), span: it.place.span };
    survey::outline(source).into_iter().map(symbol).collect()
}

fn kind_of(what: Declares) -> Kind {
    match what {
        Declares::Workflow => Kind::Module,
        Declares::Function => Kind::Function,
        Declares::Type => Kind::Type,
        Declares::Part => Kind::Field,
        Declares::Handler => Kind::Event,
    }
}

/// The declarations of the file that is imported under a name or, with none, of the script itself.
fn declared<'s>(
    survey: &'s Survey,
    alias: Option<&str>,
    what: Declares,
) -> impl Iterator<Item = &'s Declaration> + use<'s> {
    let all = match alias {
        Some(alias) => survey.imports.iter().find(|it| it.alias == alias).map_or(&[][..], |it| &it.declarations),
        None => &survey.declarations,
    };
    all.iter().filter(move |it| it.what == what)
}

impl Path<'_> {
    /// What the checker knows of the value at the end of the path.
    fn ty(&self, survey: &Survey) -> Option<ValueType> {
        let root = survey.in_scope.iter().find(|variable| variable.name == self.variable)?.ty.clone();
        self.steps.iter().try_fold(root, |ty, step| match step {
            Some(name) => ty.fields().into_iter().find(|(field, _)| field == name).map(|(_, ty)| ty),
            None => ty.item(),
        })
    }
}

impl Target<'_> {
    /// The offer that it names, or a module's only one.
    fn offer<'m>(&self, manifest: &'m Manifest) -> Option<&'m promptscript_core::Offer> {
        let only = if let ([only], None) = (&manifest.offers[..], self.member) { Some(only) } else { None };
        manifest.offer(self.member).or(only).filter(|_| !self.is_event).map(|offer| &**offer)
    }

    fn event<'m>(&self, manifest: &'m Manifest) -> Option<&'m promptscript_core::EventOffer> {
        manifest.events.iter().find(|event| self.is_event && Some(event.name.as_str()) == self.member)
    }

    fn params<'m>(&self, manifest: &'m Manifest) -> &'m [Param] {
        let of_offer = self.offer(manifest).map(|offer| &offer.params);
        of_offer.or(self.event(manifest).map(|event| &event.params)).map_or(&[], Vec::as_slice)
    }

    fn param<'m>(&self, manifest: &'m Manifest, name: &str) -> Option<&'m Param> {
        self.params(manifest).iter().find(|param| param.is_called(name))
    }
}
