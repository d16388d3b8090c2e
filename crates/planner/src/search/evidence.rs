//! How strongly each clause asks for each offer, by the judge's verdict and by the words that they share.

use futures::future::try_join_all;
use promptscript_core::{FAST, Fault, Type};
use promptscript_runtime::Asker;

use super::chain::Link;
use super::request::Clause;
use crate::Planner;
use crate::catalogue::{Catalogue, headline};
use crate::words::value_term;

/// How many offers are put to the judge for a clause at first, and how many if none of those stands out.
const SHORTLIST: usize = 6;
const LONGLIST: usize = 32;
/// The judge's log-odds are held within this, which also stands for an offer that it was not asked about.
const SUREST: f64 = 3.0;
/// Where no word of a clause is known, its yes may count for this much.
const SUREST_ALONE: f64 = 6.0;
/// The most that it counts against translating where a language is named and there is something to translate.
const MILD: f64 = -1.5;
/// An offer stands out at this strength.
const CLEAR: f64 = 4.0;
/// A word counts half where the judge's log-odds are this far against its offer.
const DOUBT: f64 = 2.0;
/// What a word that only one offer uses says for it, in log-odds.
const WORD: f64 = 3.0;
/// The same for a stated value, such as a language or a format.
const VALUE: f64 = 4.5;
/// What the judge's log-odds count for, beside the words.
const VERDICT: f64 = 0.8;
/// The share of a clause that can be explained by a step which it is not the main reason for.
const ELSEWHERE: f64 = 0.4;

/// For each clause, the judge's log-odds for each offer.
pub struct Evidence<'a> {
    pub catalogue: &'a Catalogue,
    pub clauses: &'a [Clause<'a>],
    odds: Vec<Vec<f64>>,
}

/// The log-odds that a text is an instance of a description.
pub async fn odds(planner: Planner<'_>, asker: &Asker<'_>, text: &str, description: &str) -> Result<f64, Fault> {
    // The embedded judge costs nothing, so a tight `ai_calls` limit must not keep it from planning.
    let free = planner.runtime.asker(planner.observer);
    let fast = planner.runtime.role(FAST)?;
    let is_free = fast.judge.is_some() && fast.settings.cascade.is_none();
    let score = if is_free { &free } else { asker }.judge(text, description).await?.score;
    Ok((score / (1.0 - score)).ln().clamp(-SUREST, SUREST_ALONE))
}

impl<'a> Evidence<'a> {
    /// Asks the judge. An offer that is made for the `media` that came with the request is always among the first.
    pub async fn gather(
        planner: Planner<'_>,
        asker: &Asker<'_>,
        catalogue: &'a Catalogue,
        clauses: &'a [Clause<'a>],
        media: Option<&Type>,
    ) -> Result<Self, Fault> {
        let mut evidence =
            Self { catalogue, clauses, odds: vec![vec![-SUREST; catalogue.offers.len()]; clauses.len()] };
        for (at, clause) in clauses.iter().enumerate() {
            let mut ranked = catalogue.ranked(&clause.terms);
            ranked.retain(|&offer| !catalogue.offers[offer].needs_type);
            ranked.truncate(LONGLIST);
            let is_likely = |&(place, offer): &(usize, usize)| {
                let is_made_for_input = media.is_some_and(|kind| catalogue.offers[offer].input.contains(kind));
                place < SHORTLIST && evidence.shared(at, offer) > 0.0 || at == 0 && is_made_for_input
            };
            let (first, second): (Vec<_>, Vec<_>) = ranked.iter().copied().enumerate().partition(is_likely);
            for round in [first, second] {
                let judge = async |(_, offer): (usize, usize)| {
                    Ok::<_, Fault>((
                        offer,
                        odds(planner, asker, &clause.gist, &headline(&catalogue.offers[offer])).await?,
                    ))
                };
                for (offer, odds) in try_join_all(round.into_iter().map(judge)).await? {
                    evidence.odds[at][offer] = if clause.is_unfamiliar { odds } else { odds.min(SUREST) };
                }
                if ranked.iter().any(|&offer| evidence.strength(at, offer) >= CLEAR) {
                    break;
                }
            }
            evidence.discount(at, &ranked);
            // The judge cannot read TeX, so its no to an offer that is about equations means nothing.
            evidence.heed(at, "equation", 0.0);
            if clause.names_language {
                evidence.heed(at, "language", MILD);
            }
        }
        Ok(evidence)
    }

    /// Raises the verdicts to `least` for the offers that are about a kind of value which a clause states.
    fn heed(&mut self, clause: usize, kind: &str, least: f64) {
        let term = value_term(kind);
        for (offer, odds) in self.odds[clause].iter_mut().enumerate() {
            if self.clauses[clause].terms.contains(&term) && self.catalogue.weight(offer, &term) > 0.0 {
                *odds = odds.max(least);
            }
        }
    }

    /// Where the judge says yes to most offers, as it does to words that it does not know, a yes counts for less.
    fn discount(&mut self, clause: usize, judged: &[usize]) {
        let mut odds: Vec<_> = judged.iter().map(|&offer| self.odds[clause][offer]).collect();
        odds.sort_by(f64::total_cmp);
        let excess = odds.get(odds.len() / 2).filter(|_| odds.len() > SHORTLIST).map_or(0.0, |median| median.max(0.0));
        self.odds[clause].iter_mut().for_each(|odds| *odds = (*odds - excess).max(-SUREST));
    }

    pub fn odds(&self, clause: usize, offer: usize) -> f64 {
        self.odds[clause][offer]
    }

    /// What a term says for an offer, in log-odds. It says little where the judge is against the offer.
    pub fn support(&self, clause: usize, offer: usize, term: &str) -> f64 {
        if term.starts_with('=') {
            return VALUE * self.catalogue.weight(offer, term);
        }
        let belief = 1.0 / (1.0 + (-self.odds(clause, offer) - DOUBT).exp());
        WORD * belief * self.catalogue.weight(offer, term)
    }

    /// What the words of a clause say for an offer, in log-odds.
    pub fn shared(&self, clause: usize, offer: usize) -> f64 {
        self.clauses[clause].terms.iter().map(|term| self.support(clause, offer, term)).sum()
    }

    pub fn strength(&self, clause: usize, offer: usize) -> f64 {
        self.odds(clause, offer) + self.shared(clause, offer)
    }

    /// The offer that a clause asks for most strongly, and how strongly.
    pub fn favourite(&self, clause: usize) -> Option<(usize, f64)> {
        (0..self.catalogue.offers.len())
            .map(|offer| (offer, self.strength(clause, offer)))
            .max_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// The clause that asks for an offer most strongly, and how strongly.
    pub fn home(&self, offer: usize) -> (usize, f64) {
        let strengths = (0..self.clauses.len()).rev().map(|clause| (clause, self.strength(clause, offer)));
        strengths.max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or((0, -SUREST))
    }

    /// How much of the request some offers account for. Each verdict and word counts once, for the offer that it
    /// suits best, so a second offer gains only from what the first leaves unexplained.
    pub fn explained(&self, links: &[Link]) -> f64 {
        let clause = |(at, clause): (usize, &Clause)| {
            // Another clause more likely asks for another step. One that only converts may be what the first asks for.
            let share = |link: &Link| match link.clause {
                Some(home) if home == at => 1.0,
                Some(_) => ELSEWHERE,
                None => f64::from(at == 0 && self.clauses.len() > 1) * ELSEWHERE,
            };
            let best =
                |of: &dyn Fn(usize) -> f64| links.iter().map(|link| share(link) * of(link.offer)).fold(0.0, f64::max);
            let words: f64 = clause.terms.iter().map(|term| best(&|offer| self.support(at, offer, term))).sum();
            let weighed = |link: &&Link| share(link) * self.strength(at, link.offer).max(0.0);
            let leader = links.iter().max_by(|a, b| weighed(a).total_cmp(&weighed(b)));
            words + leader.map_or(0.0, |link| VERDICT * share(link) * self.odds(at, link.offer).max(0.0))
        };
        self.clauses.iter().enumerate().map(clause).sum()
    }
}
