//! A chain with its input and arguments worked out, and whatever it still lacks.

use promptscript_core::{EcoString, Offer, Param, Type, Value};

use super::arguments::{bind, is_called};
use super::chain::{Chain, Input, Link};
use super::evidence::Evidence;
use super::leftover::leftover;
use super::request::{Clause, Request};
use crate::literal;
use crate::words::Kind;

pub struct Step<'a> {
    pub offer: &'a Offer,
    /// The clauses that are about it.
    pub clauses: Vec<&'a Clause<'a>>,
    /// Each parameter's name, with its value as an expression.
    pub arguments: Vec<(&'a str, String)>,
}

impl Step<'_> {
    /// The parameter for the name of the file that it makes, if the request gave it none.
    pub fn open_file_name(&self) -> Option<&Param> {
        let is_set = |param: &Param| self.arguments.iter().any(|(name, _)| *name == param.name);
        let names = || self.offer.params.iter().filter(|param| is_called(param, &["filename", "file", "path"]));
        names().find(|param| param.name == "filename").filter(|_| !names().any(is_set))
    }
}

pub struct Draft<'a> {
    pub input: Input,
    /// The part of the request that the first step is given, if it starts from the request.
    pub text: EcoString,
    pub steps: Vec<Step<'a>>,
    /// What the request would have to say besides, for this to be run.
    pub lacks: Option<String>,
}

impl<'a> Draft<'a> {
    pub fn new(evidence: &Evidence<'a>, request: &Request, chain: &Chain) -> Self {
        let mut steps: Vec<_> = (chain.links.iter().zip(bind(evidence, &chain.links)))
            .map(|(link, bound)| {
                let spell = |(param, value): (&'a Param, Value)| (param.name.as_str(), value.to_json_text());
                let offer = &*evidence.catalogue.offers[link.offer];
                Step { offer, clauses: Vec::new(), arguments: bound.into_iter().map(spell).collect() }
            })
            .collect();
        // A clause that asks for no step of its own says more about the step that it suits best.
        for (at, clause) in evidence.clauses.iter().enumerate() {
            let asked = || chain.links.iter().enumerate().filter(|(_, link)| link.clause.is_some());
            let mut owners: Vec<_> = asked().filter(|(_, link)| link.clause == Some(at)).collect();
            if owners.is_empty() {
                let strength = |link: &Link| evidence.of(at, link.offer).strength();
                owners.extend(asked().max_by(|a, b| strength(a.1).total_cmp(&strength(b.1))));
            }
            owners.into_iter().for_each(|(step, _)| steps[step].clauses.push(clause));
        }
        let mut draft = Self { input: chain.input.clone(), text: EcoString::new(), steps, lacks: None };
        if draft.input == Input::Request {
            draft.choose_text(evidence, request, chain.links[0].offer);
        }
        for (at, step) in draft.steps.iter_mut().enumerate() {
            let words = words(&step.clauses);
            let has_them = at == 0 && draft.text.contains(&words);
            if let Some(param) = instruction(step.offer).filter(|_| !words.is_empty() && !has_them) {
                step.arguments.retain(|(name, _)| *name != param.name);
                step.arguments.push((&param.name, literal(&words)));
            }
            let is_missing = |param: &&Param| {
                let is_set = step.arguments.iter().any(|(name, _)| *name == param.name);
                param.required && param.default.is_null() && !is_set
            };
            let missing = step.offer.params.iter().find(is_missing);
            draft.lacks = draft.lacks.take().or(missing.map(|param| format!("a value, as in {}=\"…\"", param.name)));
        }
        draft.lacks = draft.lacks.take().or_else(|| leftover(&draft, evidence.clauses));
        draft
    }

    /// Settles what the first step is given.
    fn choose_text(&mut self, evidence: &Evidence, request: &Request, index: usize) {
        let Step { offer, clauses, .. } = &self.steps[0];
        // Such an offer makes something from a description, of which a quotation is only a part.
        let reads_requests = offer.ai && instruction(offer).is_none() && offer.output != Type::Text;
        let is_everything = clauses.is_empty() || clauses.len() == request.clauses.len();
        let own = if is_everything { request.text.into() } else { words(clauses) };
        self.text = match request.material.as_deref() {
            Some(material) if !reads_requests => material.into(),
            Some(material) if !own.contains(material) => format!("{own}: {material}").into(),
            _ => own.into(),
        };
        if request.material.is_some() || offer.input.is_empty() {
            return;
        }
        let tokens = || clauses.iter().flat_map(|clause| &clause.tokens);
        let is_news = |term: &EcoString| evidence.catalogue.weight(index, term) == 0.0;
        let has_subject = tokens().any(|token| {
            matches!(token.kind, Kind::Maths | Kind::Number | Kind::Url)
                || (token.kind == Kind::Word && token.term().is_some_and(|term| is_news(&term)))
        });
        // One that only stores or lays out what it is given would be given the request itself.
        let only_stores =
            !offer.ai && offer.output.is_file() && offer.params.iter().any(|param| param.name == "filename");
        let is_about_something_else = match &request.clauses[..] {
            [first, ..] if first.acts_on_pronoun() => !tokens().any(|token| token.kind == Kind::Maths),
            _ => !has_subject && clauses.iter().any(|clause| clause.points_back()),
        };
        if only_stores || is_about_something_else {
            self.lacks = Some("something to work on, in quotes or as a file".into());
        }
    }
}

fn instruction(offer: &Offer) -> Option<&Param> {
    offer.params.iter().find(|param| param.ty == Type::Text && is_called(param, &["instruction", "instructions"]))
}

fn words(clauses: &[&Clause]) -> String {
    clauses.iter().map(|clause| clause.text).collect::<Vec<_>>().join(", ")
}
