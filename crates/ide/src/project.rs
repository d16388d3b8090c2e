//! What the project's own names mean, which both languages share: modules, parameters, events and types.

use std::sync::Arc;

use promptscript_core::{EffectKind, EventOffer, Manifest, Offer, Param, Place, Resolver, Source, Type};
use promptscript_runtime::{PROJECT_FILE, Project, View};
use promptscript_script::survey::{self, Declaration, Declares};
use toml::de::DeTable;

use crate::{Completion, Kind, Meaning};

/// The project around a draft.
pub struct Context<'a> {
    pub view: &'a View<'a>,
    pub project: &'a Project,
}

impl Context<'_> {
    pub fn resolver(&self) -> &dyn Resolver {
        self.view.resolver()
    }

    pub fn manifest(&self, module: &str) -> Option<Arc<Manifest>> {
        self.resolver().module(module)?.ok()
    }

    /// The last of these keys that the project file has, if it has the first two.
    pub fn setting(&self, keys: &[&str]) -> Option<Place> {
        let source = self.project.source(self.project.root().join(PROJECT_FILE)).ok()?;
        let whole = DeTable::parse(source.text()).ok()?;
        let mut table = Some(whole.get_ref());
        let spans = keys.iter().map_while(|wanted| {
            let (key, value) = table?.iter().find(|(key, _)| key.get_ref() == wanted)?;
            table = value.get_ref().as_table();
            Some(key.span())
        });
        spans.skip(1).last().map(|span| source.place(span))
    }

    /// Where a module is declared, or the part of it that these keys of its table lead to.
    fn module_place(&self, module: &str, keys: &[&str]) -> Option<Place> {
        let Some(source) = self.view.workflow(module) else {
            return self.setting(&[&["modules", module], keys].concat());
        };
        let header = header(&source);
        let param = header.iter().flat_map(|it| &it.parts).find(|it| keys == ["params", it.name.as_str()]);
        Some(param.or(header.as_ref()).map_or_else(|| source.place(0..0), |it| it.place.clone()))
    }

    /// A module that has no default offer, under the name that the language gives it.
    pub fn module(&self, manifest: &Manifest, name: String) -> Meaning {
        let functions = manifest.offers.iter().filter_map(|it| Some((it.function.as_ref()?, &it.description)));
        let members = functions.chain(manifest.events.iter().map(|event| (&event.name, &event.description)));
        let lines: Vec<_> = members.map(|(name, description)| entry(name, description)).collect();
        Meaning::new(name, lines.join("\n")).at(self.module_place(&manifest.name, &[]))
    }

    /// An offer, under the name that the language gives it.
    pub fn offer(&self, offer: &Offer, name: impl std::fmt::Display) -> Meaning {
        let effect = match offer.effect {
            EffectKind::Read => "It changes nothing.",
            EffectKind::Idempotent => "It changes something, and is safe to repeat.",
            EffectKind::Write => "It changes something each time that it is called.",
        };
        let notes = format!("{effect}{}", if offer.ai { " It may ask a model." } else { "" });
        let unready = offer.unready.as_ref().map(|what| format!("It is not set up: {what}.")).unwrap_or_default();
        let keys = offer.function.as_ref().map_or(vec![], |function| vec!["functions", function]);
        Meaning::new(
            format!("{name}: {}", flow(offer)),
            paragraphs([&offer.description, &params(&offer.params), &notes, &unready]),
        )
        .at(self.module_place(&offer.module, &keys))
    }

    /// An event of a module, under the name that the language gives it.
    pub fn event(&self, module: &str, event: &EventOffer, name: String) -> Meaning {
        Meaning::new(name, paragraphs([&event.description, &params(&event.params)]))
            .at(self.module_place(module, &["events", &event.name]))
    }

    /// A parameter of a module's default offer, or of the function or event that `member` names.
    pub fn param(&self, module: &str, member: &[&str], param: &Param) -> Meaning {
        let place = self.module_place(module, &[member, &["params", &param.name]].concat());
        Meaning::new(param.signature(), &param.description).at(place)
    }

    /// A type that one of the project's scripts declares.
    pub fn declared_type(&self, name: &str) -> Option<Declaration> {
        let (_, source) = self.view.types().find(|(known, _)| *known == name)?;
        survey::outline(source).into_iter().find(|it| it.what == Declares::Type && it.name == name)
    }

    /// The types that the project's scripts declare.
    pub fn types(&self) -> impl Iterator<Item = Completion> {
        self.view.types().map(|(name, source)| Completion::new(Kind::Type, name).about(source.name(), ""))
    }
}

fn header(source: &Source) -> Option<Declaration> {
    let is_script = !promptscript_runtime::is_document(source.name());
    is_script.then(|| survey::outline(source))?.into_iter().find(|it| it.what == Declares::Workflow)
}

impl From<&Declaration> for Meaning {
    fn from(it: &Declaration) -> Self {
        Self::new(&it.signature, &it.description).at(Some(it.place.clone()))
    }
}

/// What an offer takes and gives: `text → image`.
pub fn flow(offer: &Offer) -> String {
    let takes: Vec<_> = offer.input.iter().map(Type::name).collect();
    format!("{} → {}", if takes.is_empty() { "nothing".into() } else { takes.join(", ") }, offer.output)
}

/// The parameters that are not yet given, the required ones first.
pub fn open_params(params: &[Param], is_given: impl Fn(&Param) -> bool) -> impl Iterator<Item = Completion> {
    let mut open: Vec<_> = params.iter().filter(|param| !is_given(param)).collect();
    open.sort_by_key(|param| !param.required);
    open.into_iter().map(|it| Completion::new(Kind::Parameter, &it.name).about(it.signature(), &it.description))
}

/// The values that a parameter allows, if they are few. Inside quotes, only texts fit.
pub fn choices(param: &Param, in_quotes: bool) -> Vec<Completion> {
    let both = [true.into(), false.into()];
    let values = if param.ty == Type::Boolean { &both[..] } else { &param.choices };
    let written = values.iter().filter(|value| !in_quotes || value.as_str().is_some()).map(|value| {
        let json = value.to_json_text();
        if in_quotes { json[1..json.len() - 1].to_owned() } else { json.to_string() }
    });
    written.map(|text| Completion::new(Kind::Choice, text)).collect()
}

fn entry(name: &str, description: &str) -> String {
    if description.is_empty() { format!("• {name}") } else { format!("• {name} — {description}") }
}

fn params(params: &[Param]) -> String {
    params.iter().map(|param| entry(&param.signature(), &param.description)).collect::<Vec<_>>().join("\n")
}

fn paragraphs<const N: usize>(texts: [&str; N]) -> String {
    texts.into_iter().filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n\n")
}
