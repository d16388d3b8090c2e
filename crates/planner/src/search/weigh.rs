//! How likely each chain is to be what a request means, against the others and against no plan at all.
//!
//! A chain's score is a weighted sum of signs, none of which knows one offer from another. `bench/planner_fit.py` fits
//! the weights to labelled requests.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use promptscript_core::{EffectKind, Offer, Type};

use super::chain::{Chain, Input};
use super::cues::{Cue, formats};
use super::evidence::{Evidence, Support};
use super::request::Request;

/// The signs of a chain, by name.
pub type Signs = BTreeMap<&'static str, f64>;

static WEIGHTS: LazyLock<BTreeMap<&str, f64>> =
    LazyLock::new(|| serde_json::from_str(include_str!("weights.json")).expect("an object of numbers"));

pub struct Weighed {
    pub chain: Chain,
    pub signs: Signs,
    /// What is left when all of these are added up is the chance that no chain is meant.
    pub chance: f64,
}

/// The chains, likeliest first.
pub fn weigh(evidence: &Evidence, request: &Request, chains: Vec<Chain>) -> Vec<Weighed> {
    let weigh = |chain: Chain| {
        let mut tally = Tally { evidence, request, chain: &chain, signs: Signs::new() };
        tally.start();
        tally.steps();
        tally.coverage();
        let signs = tally.signs;
        let score: f64 = signs.iter().map(|(name, amount)| WEIGHTS.get(name).unwrap_or(&0.0) * amount).sum();
        Weighed { chance: (score + chain.bias).exp(), chain, signs }
    };
    let mut weighed: Vec<_> = chains.into_iter().map(weigh).collect();
    let total = 1.0 + weighed.iter().map(|each| each.chance).sum::<f64>();
    weighed.iter_mut().for_each(|each| each.chance /= total);
    weighed.sort_by(|a, b| b.chance.total_cmp(&a.chance));
    weighed
}

/// Whether an offer changes something other than a file.
pub fn acts(offer: &Offer) -> bool {
    offer.effect != EffectKind::Read && !offer.output.is_file()
}

struct Tally<'a> {
    evidence: &'a Evidence<'a>,
    request: &'a Request<'a>,
    chain: &'a Chain,
    signs: Signs,
}

impl<'a> Tally<'a> {
    fn add(&mut self, sign: &'static str, amount: impl Into<f64>) {
        *self.signs.entry(sign).or_default() += amount.into();
    }

    fn offers(&self) -> Vec<&'a Offer> {
        self.chain.links.iter().map(|link| &*self.evidence.catalogue.offers[link.offer]).collect()
    }

    /// How well the first step suits what there is to work on.
    fn start(&mut self) {
        let (offers, input) = (self.offers(), &self.chain.input);
        let (first, has_nothing) = (offers[0], *input == Input::Request && self.request.material.is_none());
        self.add("plan", 1);
        self.add("made_for_input", input.has_own(first));
        self.add("lacks_file", has_nothing && first.input.iter().any(Type::is_file));
        self.add("lacks_material", has_nothing && !first.ai && first.output.is_file());
        self.add("answers_question", self.request.is_general_question() && offers.len() == 1 && first.name() == "llm");
        if !offers.iter().copied().any(acts) {
            self.add("outward_undone", self.evidence.outward.iter().copied().fold(0.0, f64::max));
        }
    }

    /// What speaks for each step that is asked for, and for their order.
    fn steps(&mut self) {
        let (evidence, request) = (self.evidence, self.request);
        let asked: Vec<_> = self.chain.links.iter().filter_map(|link| Some((link.clause?, link.offer))).collect();
        let reads_file = matches!(self.chain.input, Input::Files(_)) && self.chain.links[0].clause.is_none();
        self.add("reads_file", reads_file);
        self.add("conversions", (self.chain.links.len() - asked.len() - usize::from(reads_file)) as f64);
        for (at, &(clause, index)) in asked.iter().enumerate() {
            let (support, offer) = (evidence.of(clause, index), &evidence.catalogue.offers[index]);
            let needs_cue = Cue::Language.suits(offer) || formats(offer).next().is_some();
            self.add("steps", 1);
            self.add("verdict", support.verdict);
            self.add("peak", support.peak);
            self.add("share", support.share);
            self.add("nearest", support.nearest);
            self.add("cued", support.is_cued);
            self.add("uncued", needs_cue && !request.cues().any(|cue| cue.suits(offer)));
            self.add("examples", (offer.examples.len() as f64).ln_1p());
            self.add("acts", acts(offer));
            self.add("untyped", offer.output == Type::Any);
            self.add("shares_clause", asked[..at].iter().any(|(other, _)| *other == clause));
            if let Some(&(last, before)) = asked[..at].last() {
                self.add("clauses_swapped", last > clause);
                self.add("words_swapped", last == clause && evidence.of(last, before).place() > support.place());
            }
        }
        let strengths = asked.iter().map(|&(clause, offer)| evidence.of(clause, offer).strength());
        self.add("weakest", strengths.fold(f64::MAX, f64::min));
    }

    /// How much of the request the chain accounts for. Each piece counts once, for the step that it suits best.
    fn coverage(&mut self) {
        let (evidence, links, offers) = (self.evidence, &self.chain.links, self.offers());
        for (at, clause) in evidence.clauses.iter().enumerate() {
            let best = |of: &dyn Fn(&Support) -> f64| {
                links.iter().map(|link| of(evidence.of(at, link.offer))).fold(0.0, f64::max)
            };
            let pieces = evidence.of(at, links[0].offer).pieces.len();
            let covered: f64 = (0..pieces).map(|piece| best(&|support| support.pieces[piece])).sum();
            let verdict = best(&|support| support.verdict);
            self.add("pieces_covered", covered / (pieces.max(1) as f64).sqrt());
            self.add("clauses_covered", verdict);
            if clause.is_sequel {
                let has_step = links.iter().any(|link| link.clause == Some(at));
                self.add("sequel_without_step", !has_step);
                self.add("sequel_outward", if has_step { 0.0 } else { evidence.outward[at] });
                self.add("sequel_doubted", 1.0 - verdict);
            }
        }
        for cue in self.request.cues() {
            let (sign, users) = match cue {
                Cue::Language => ("unused_language", &offers[..]),
                Cue::Format(_) => ("unused_format", &offers[..]),
                Cue::Recording(_) => ("unused_recording", &offers[..]),
                Cue::FileName => ("unused_name", &offers[offers.len() - 1..]),
                _ => continue,
            };
            self.add(sign, !users.iter().any(|offer| cue.suits(offer)));
        }
    }
}
