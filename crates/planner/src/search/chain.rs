//! The search for chains of offers whose types join the input to what is asked for.

use promptscript_core::{EffectKind, Fit, Offer, Type};

use super::evidence::Evidence;

/// How many of the offers that are asked for most strongly are tried, and how many of them a chain may have.
const CANDIDATES: usize = 8;
const LONGEST: usize = 5;
/// An offer that is asked for less strongly than this is not tried.
const WEAKEST: f64 = -0.5;
/// What a step costs, in log-odds of evidence.
const STEP: f64 = 3.0;
/// What a step costs that only converts a value.
const CONVERSION: f64 = 0.3;
/// What it costs to make a file only to read it again.
const DETOUR: f64 = 3.0;
/// What it costs to swap the steps of two clauses.
const DISORDER: f64 = 1.5;

/// What a chain starts from.
#[derive(Clone, Debug, PartialEq)]
pub enum Input {
    Request,
    /// The text of the last answer.
    Answer,
    Files(Type),
}

impl Input {
    pub fn ty(&self) -> Type {
        if let Self::Files(kind) = self { kind.clone() } else { Type::Text }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Link {
    pub offer: usize,
    /// The clause that asks for it. One with none only converts a value for the next.
    pub clause: Option<usize>,
}

#[derive(Clone, Debug)]
pub struct Chain {
    pub input: Input,
    pub links: Vec<Link>,
    pub score: f64,
}

impl Chain {
    pub fn offers(&self) -> Vec<usize> {
        self.links.iter().map(|link| link.offer).collect()
    }
}

/// Whether files of this type hold no text to read.
pub fn is_media(ty: &Type) -> bool {
    matches!(ty, Type::Image | Type::Audio | Type::Video)
}

/// Whether an offer can use a value of a type. The checker allows more: prose passes as JSON, but is no data,
/// and a recording passes as a file, but has no text to read.
pub fn takes(offer: &Offer, given: &Type) -> bool {
    let fits = |wanted: &Type| match given.fits(wanted) {
        Fit::Yes if matches!(given, Type::Audio | Type::Video) => wanted == given || !offer.output.is_text(),
        Fit::Yes => !(given.is_text() && *wanted == Type::Json),
        Fit::Maybe => matches!(given, Type::Any | Type::Json),
        Fit::No => false,
    };
    offer.input.iter().any(fits)
}

/// Every chain from each input, best first. An input comes with what it adds to a chain's score.
pub fn search(evidence: &Evidence, inputs: &[(Input, f64)]) -> Vec<Chain> {
    let mut candidates: Vec<_> =
        (0..evidence.catalogue.offers.len()).map(|offer| (offer, evidence.home(offer))).collect();
    candidates.retain(|(_, (_, strength))| *strength > WEAKEST);
    candidates.sort_by(|a, b| b.1.1.total_cmp(&a.1.1));
    let candidates =
        candidates.iter().take(CANDIDATES).map(|&(offer, (clause, _))| Link { offer, clause: Some(clause) });
    let mut search = Search { evidence, candidates: Vec::new(), found: Vec::new() };
    search.candidates = candidates.map(|link| (link, search.cost(link))).collect();
    for (input, bias) in inputs {
        search.extend(&Chain { input: input.clone(), links: Vec::new(), score: 0.0 }, &input.ty(), *bias);
    }
    search.found.sort_by(|a, b| b.score.total_cmp(&a.score));
    search.found
}

struct Search<'a> {
    evidence: &'a Evidence<'a>,
    /// Each with its cost.
    candidates: Vec<(Link, f64)>,
    found: Vec<Chain>,
}

impl Search<'_> {
    fn offer(&self, index: usize) -> &Offer {
        &self.evidence.catalogue.offers[index]
    }

    /// Adds each way to go on from a chain that gives `given`. `balance` is its score without the evidence.
    fn extend(&mut self, chain: &Chain, given: &Type, balance: f64) {
        let asked = || chain.links.iter().filter(|link| link.clause.is_some());
        if asked().count() == LONGEST {
            return;
        }
        for (link, cost) in self.candidates.clone() {
            let (offer, mut next, mut balance) = (self.offer(link.offer), chain.clone(), balance);
            let starts_alone = offer.input.is_empty() && chain.links.is_empty() && chain.input == Input::Request;
            if !starts_alone && !takes(offer, given) {
                let Some(converters) = self.converters(given, offer) else { continue };
                balance -= CONVERSION * converters.len() as f64;
                next.links.extend(converters.into_iter().map(|offer| Link { offer, clause: None }));
            }
            next.links.push(link);
            let offers = next.offers();
            if offers.iter().enumerate().any(|(at, offer)| offers[..at].contains(offer)) {
                continue;
            }
            balance -= cost + asked().next_back().map_or(0.0, |last| self.disorder(*last, link));

            let reads_text =
                self.offer(next.links.get(chain.links.len()).map_or(link.offer, |first| first.offer)).output.is_text();
            if given.is_file() && !chain.links.is_empty() && reads_text && !offer.input.contains(given) {
                balance -= DETOUR;
            }
            next.score = balance + self.evidence.explained(&next.links);
            let gives = if offer.output == Type::Any && offer.input == [Type::Any] { given } else { &offer.output };
            self.extend(&next, &gives.clone(), balance);
            self.found.push(next);
        }
    }

    /// What a step must explain to earn its place: less if the judge is for it, or if "and then" calls for a step.
    fn cost(&self, link: Link) -> f64 {
        let Some(clause) = link.clause else { return 0.0 };
        let is_favourite = self.evidence.favourite(clause).is_some_and(|(offer, _)| offer == link.offer);
        let is_expected = is_favourite && self.evidence.clauses[clause].is_sequel;
        let cost = if is_expected { STEP / 2.0 } else { STEP };
        cost - self.evidence.odds(clause, link.offer).max(-1.0) / 2.0
    }

    /// What it costs to take two steps in another order than the request names them.
    fn disorder(&self, first: Link, second: Link) -> f64 {
        let place = |link: Link| {
            let clause = link.clause.unwrap_or_default();
            let weights =
                self.evidence.clauses[clause].terms.iter().map(|term| self.evidence.catalogue.weight(link.offer, term));
            (clause, weights.enumerate().rev().max_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(at, _)| at))
        };
        match (place(first), place(second)) {
            (first, second) if first.0 > second.0 => DISORDER,
            (first, second) if first > second => 0.2,
            _ => 0.0,
        }
    }

    /// The way from a value to what `next` takes: one conversion or, for a file, one to text and one from it.
    fn converters(&self, given: &Type, next: &Offer) -> Option<Vec<usize>> {
        self.converter(given, next).map(|only| vec![only]).or_else(|| {
            let second = self.converter(&Type::Text, next).filter(|_| given.is_file())?;
            Some(vec![self.converter(given, self.offer(second))?, second])
        })
    }

    /// The plainest offer that turns a value into what `next` takes, and does nothing else.
    fn converter(&self, given: &Type, next: &Offer) -> Option<usize> {
        let converts = |&index: &usize| {
            let offer = self.offer(index);
            let only_reads = offer.effect == EffectKind::Read && !offer.output.is_file() && !offer.needs_type;
            let joins = takes(offer, given) && takes(next, &offer.output) && !offer.input.contains(&offer.output);
            // From text, only a type that nothing else stands for is reached by a mere conversion.
            let is_exact = given.is_file() || (next.input.contains(&offer.output) && offer.output != Type::List);
            only_reads
                && joins
                && is_exact
                && offer.output != Type::Any
                && (!is_media(given) || offer.input.contains(given))
                && offer.params.iter().all(|param| !param.required || !param.default.is_null())
        };
        let rank = |&index: &usize| {
            let offer = self.offer(index);
            (!next.input.contains(&offer.output), offer.ai, offer.unready.is_some(), offer.output != Type::Text)
        };
        (0..self.evidence.catalogue.offers.len()).filter(converts).min_by_key(rank)
    }
}
