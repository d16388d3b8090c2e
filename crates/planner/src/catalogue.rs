//! The project's offers, and how strongly each word points to each.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use promptscript_core::{Diagnostic, EcoString, Offer, Severity, Type, excerpt};
use promptscript_runtime::{Observer, RunEvent, Runtime};

use crate::standard;
use crate::words::{Kind, is_slip, is_stop_word, stem, terms, tokens};

/// A word in an example or among a description's details may be there by chance, unlike one in a name or a headline.
const IN_PASSING: f64 = 0.5;

pub struct Catalogue {
    pub offers: Vec<Arc<Offer>>,
    /// For each offer, its terms with weights from 0 to 1.
    weights: Vec<HashMap<EcoString, f64>>,
    /// The words of the offers' headlines, in lower case.
    key_words: BTreeSet<String>,
}

impl Catalogue {
    /// Every offer that the project can use. A module that cannot be described is left out, with a warning.
    pub async fn of(runtime: &Runtime, observer: &dyn Observer) -> Self {
        let mut offers = Vec::new();
        for (name, manifest) in runtime.modules(&[]).await {
            match manifest {
                Ok(manifest) => offers.extend(manifest.offers.iter().map(standard::described)),
                Err(fault) => {
                    let message = format!("planning without {name}.mod: {fault}");
                    let warning = Diagnostic { severity: Severity::Warning, message, ..fault.into() };
                    observer.event(RunEvent::Diagnostic(warning));
                }
            }
        }
        offers.retain(|offer| !(runtime.project().workspace.is_empty() && standard::needs_workspace(offer)));
        Self::new(offers)
    }

    fn new(offers: Vec<Arc<Offer>>) -> Self {
        let mut weights: Vec<_> = offers.iter().map(|offer| vocabulary(offer)).collect();
        let mut totals = HashMap::<EcoString, f64>::new();
        for (term, weight) in weights.iter().flatten() {
            *totals.entry(term.clone()).or_default() += weight;
        }
        // A word that many offers use says little for any of them.
        for (term, weight) in weights.iter_mut().flatten() {
            *weight /= totals[term].max(1.0).sqrt();
        }
        let headlines = offers.iter().map(|offer| headline(offer).to_lowercase()).collect::<Vec<_>>();
        let words = headlines.iter().flat_map(|headline| tokens(headline)).filter(|token| token.kind == Kind::Word);
        let key_words = words.map(|token| token.text.to_owned()).collect();
        Self { offers, weights, key_words }
    }

    /// The word of a headline that a word is a misspelling of, if no offer uses it.
    pub fn respelt(&self, word: &str) -> Option<&str> {
        let (word, term) = (word.to_lowercase(), stem(word));
        let is_known = self.weights.iter().any(|weights| weights.contains_key(&term));
        self.key_words.iter().find(|known| !is_known && is_slip(&word, known)).map(String::as_str)
    }

    pub fn weight(&self, offer: usize, term: &str) -> f64 {
        self.weights[offer].get(term).copied().unwrap_or(0.0)
    }

    /// The offers that share most with these terms first, and otherwise in their own order.
    pub fn ranked(&self, terms: &[EcoString]) -> Vec<usize> {
        let shared = |offer| (offer, terms.iter().map(|term| self.weight(offer, term)).sum::<f64>());
        let mut ranked: Vec<_> = (0..self.offers.len()).map(shared).collect();
        ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
        ranked.into_iter().map(|(offer, _)| offer).collect()
    }
}

fn vocabulary(offer: &Offer) -> HashMap<EcoString, f64> {
    let mut weights = HashMap::<EcoString, f64>::new();
    let said =
        offer.examples.iter().chain([&offer.description]).flat_map(|text| text.split(|c: char| !c.is_alphabetic()));
    // Numbers are left out, as one tells offers apart only in a name or a headline.
    for term in said.filter(|word| !word.is_empty() && !is_stop_word(word)).map(stem) {
        let weight = weights.entry(term).or_default();
        *weight = (*weight + IN_PASSING).min(1.0);
    }

    // Someone who asks for coordinates wants the offer that gives them, not one that takes them.
    for taken in offer.input.iter().filter(|ty| !ty.is_file() && **ty != Type::Text) {
        weights.remove(&stem(taken.name()));
    }

    let choices = offer.params.iter().flat_map(|param| &param.choices).filter_map(|choice| choice.as_str());
    let main = terms(&spoken_name(offer)).into_iter().chain(terms(&headline(offer)));
    weights.extend(main.chain(choices.map(stem)).map(|term| (term, 1.0)));
    weights
}

fn spoken_name(offer: &Offer) -> String {
    offer.name().as_str().replace(['.', '_', '-'], " ")
}

/// What an offer is for: its description up to the first colon or full stop. The judge is misled by details.
pub fn headline(offer: &Offer) -> String {
    let cuts = [": ", ". ", "; ", " (", "\n"].iter().filter_map(|mark| offer.description.find(mark));
    match offer.description[..cuts.min().unwrap_or(offer.description.len())].trim() {
        "" => spoken_name(offer),
        headline => excerpt(headline, 120),
    }
}
