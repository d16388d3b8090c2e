//! How strongly each clause asks for each offer: by its likeness to the offer's examples, by the judge's verdict, and
//! by the values that it states.

use std::sync::LazyLock;

use futures::future::try_join_all;
use promptscript_core::{FAST, Fault};
use promptscript_local::{Likeness, Matcher, Store};
use promptscript_runtime::Asker;

use super::request::Clause;
use crate::Planner;
use crate::catalogue::{Catalogue, headline};

/// How many of the offers that a clause is most like are put to the judge.
const SHORTLIST: usize = 5;
/// The judge's log-odds are held within this. An offer that it was not asked about has the least.
const SUREST: f64 = 4.0;
/// How sharply a piece of a word prefers the examples that are nearest to it.
const SHARPNESS: f64 = 13.0;
/// A piece is as likely to mean no offer as to mean one with a single example at this cosine.
const UNRELATED: f64 = 0.61;
/// What the judge is asked of every clause, since only an offer with an effect can do such a thing.
const OUTWARD: &str = "have something done in the real world";

/// The matcher is the same for every project, and holds the last one's examples.
static MATCHER: LazyLock<Result<Matcher, Fault>> = LazyLock::new(|| Matcher::new(&Store::from_env()));

/// What one clause says for one offer. Each number is from 0 to 1.
#[derive(Clone, Default)]
pub struct Support {
    /// For each piece of the clause, the chance that it means this offer.
    pub pieces: Vec<f64>,
    /// The greatest of those, and their mean.
    pub peak: f64,
    pub share: f64,
    /// The cosine between the nearest two pieces of the clause and of an example.
    pub nearest: f64,
    pub verdict: f64,
    /// Whether the clause states a value that the offer is made for.
    pub is_cued: bool,
}

impl Support {
    /// A rough sum, which decides what is worth weighing in full.
    pub fn strength(&self) -> f64 {
        self.peak + 2.0 * self.share + self.verdict + 0.6 * f64::from(self.is_cued)
    }

    /// Where in the clause the offer is named.
    pub fn place(&self) -> usize {
        self.pieces.iter().position(|chance| *chance == self.peak).unwrap_or_default()
    }
}

pub struct Evidence<'a> {
    pub catalogue: &'a Catalogue,
    pub clauses: &'a [Clause<'a>],
    /// By clause, and then by offer.
    support: Vec<Vec<Support>>,
    /// For each clause, the judge's verdict that it wants something done outside the run.
    pub outward: Vec<f64>,
}

/// The judge's log-odds that a text is an instance of a description, scaled to lie from 0 to 1.
pub async fn verdict(planner: Planner<'_>, asker: &Asker<'_>, text: &str, description: &str) -> Result<f64, Fault> {
    // The embedded judge costs nothing, so a tight `ai_calls` limit must not keep it from planning.
    let free = planner.runtime.asker(planner.observer);
    let fast = planner.runtime.role(FAST)?;
    let is_free = fast.judge.is_some() && fast.settings.cascade.is_none();
    let score = if is_free { &free } else { asker }.judge(text, description).await?.score;
    Ok((score / (1.0 - score)).ln().clamp(-SUREST, SUREST) / (2.0 * SUREST) + 0.5)
}

impl<'a> Evidence<'a> {
    pub async fn gather(
        planner: Planner<'_>,
        asker: &Asker<'_>,
        catalogue: &'a Catalogue,
        clauses: &'a [Clause<'a>],
    ) -> Result<Self, Fault> {
        let said = catalogue.offers.iter().enumerate().flat_map(|(index, offer)| {
            offer.examples.iter().map(ToString::to_string).chain([headline(offer)]).map(move |text| (index, text))
        });
        let (owners, examples): (Vec<_>, Vec<_>) = said.unzip();
        let gists = clauses.iter().map(|clause| clause.gist.clone()).collect();
        let compared = MATCHER.as_ref().map_err(Fault::clone)?.compare(gists, examples, asker).await?;

        let mut evidence = Self { catalogue, clauses, support: Vec::new(), outward: Vec::new() };
        for (clause, likeness) in clauses.iter().zip(&compared) {
            let mut support = share_out(likeness, &owners, catalogue.offers.len());
            for (support, offer) in support.iter_mut().zip(&catalogue.offers) {
                support.is_cued = clause.cues.iter().any(|cue| cue.suits(offer));
            }
            let mut ranked: Vec<_> = (0..support.len()).filter(|&offer| !catalogue.offers[offer].needs_type).collect();
            ranked.sort_by(|a, b| support[*b].strength().total_cmp(&support[*a].strength()));
            ranked.truncate(SHORTLIST);
            let descriptions = ranked.iter().map(|&offer| headline(&catalogue.offers[offer])).chain([OUTWARD.into()]);
            let judge = async |description: String| verdict(planner, asker, &clause.gist, &description).await;
            let mut verdicts = try_join_all(descriptions.map(judge)).await?;
            evidence.outward.extend(verdicts.pop());
            ranked.into_iter().zip(verdicts).for_each(|(offer, verdict)| support[offer].verdict = verdict);
            evidence.support.push(support);
        }
        Ok(evidence)
    }

    pub fn of(&self, clause: usize, offer: usize) -> &Support {
        &self.support[clause][offer]
    }

    /// The first of the clauses that ask for an offer most strongly, and how strongly.
    pub fn home(&self, offer: usize) -> (usize, f64) {
        let strengths = (0..self.clauses.len()).rev().map(|clause| (clause, self.of(clause, offer).strength()));
        strengths.max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default()
    }
}

/// Shares each piece of a clause among the offers whose examples have one like it. A word that all of them use, or
/// that none does, so says little for any.
fn share_out(likeness: &Likeness, owners: &[usize], offers: usize) -> Vec<Support> {
    let mut support = vec![Support::default(); offers];
    for cosines in likeness {
        let mut pulls = vec![0.0; offers];
        for (&offer, &cosine) in owners.iter().zip(cosines) {
            pulls[offer] += (SHARPNESS * (f64::from(cosine) - UNRELATED)).exp();
            support[offer].nearest = support[offer].nearest.max(cosine.into());
        }
        let total = 1.0 + pulls.iter().sum::<f64>();
        for (support, chance) in support.iter_mut().zip(pulls.iter().map(|pull| pull / total)) {
            support.pieces.push(chance);
            support.peak = support.peak.max(chance);
            support.share += chance / likeness.len() as f64;
        }
    }
    support
}
