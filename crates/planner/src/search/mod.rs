//! Planning with no key. The matcher and the judge give `evidence` of which offers a `request` asks for, their types
//! join them into each possible `chain`, and those are `weigh`ed. The likeliest becomes a `draft` with its `arguments`,
//! and then a `script`.

mod arguments;
mod chain;
mod cues;
mod draft;
mod evidence;
mod leftover;
mod origin;
mod request;
mod script;
mod weigh;

use promptscript_core::{EcoString, Fault, Source, Type};
use promptscript_runtime::{Asker, Start};
use serde::Serialize;

use self::chain::{Chain, Input};
use self::draft::Draft;
use self::evidence::Evidence;
use self::request::{Clause, Request};
use self::script::Spread;
use self::weigh::{Signs, Weighed, acts};
use crate::brief::Brief;
use crate::catalogue::Catalogue;
use crate::plan::{Guess, Method, NoPlan, Pattern, Plan, SOURCE, mistakes};
use crate::{Planner, literal};

const GUESSES: usize = 3;
/// The chance that a chain must have to be offered as a guess, to be run, and to be run if it acts outside the run.
const FAINT: f64 = 0.1;
const SURE: f64 = 0.4;
const SURE_TO_ACT: f64 = 0.6;
/// The log-odds for starting from the last answer when the request points back at it, and when it does not.
const FOLLOW_UP: f64 = 3.0;
const FRESH_START: f64 = -5.0;
/// An offer that is asked for this strongly is named even if no chain can hold it.
const WANTED: f64 = 1.5;
/// The judge's verdict above which several files are to be taken together.
const TOGETHER: f64 = 0.625;

/// One thing that a request may mean, as the planner with no key weighs it.
#[derive(Clone, Debug, Serialize)]
pub struct Reading {
    /// Its offers, in order.
    pub chain: Vec<EcoString>,
    pub chance: f64,
    /// What speaks for it and against it.
    pub signs: Signs,
}

pub async fn readings(planner: Planner<'_>, catalogue: &Catalogue, brief: &Brief) -> Result<Vec<Reading>, Fault> {
    let (request, asker) = (Request::read(brief, catalogue), planner.runtime.asker(planner.observer));
    let evidence = Evidence::gather(planner, &asker, catalogue, &request.clauses).await?;
    let reading = |Weighed { chain, chance, signs }| {
        let chain = chain.offers().into_iter().map(|offer| catalogue.offers[offer].name()).collect();
        Reading { chain, chance, signs }
    };
    Ok(candidates(&evidence, brief, &request).into_iter().map(reading).collect())
}

pub async fn plan(
    planner: Planner<'_>,
    asker: &Asker<'_>,
    catalogue: &Catalogue,
    brief: &Brief,
    start: Start,
) -> Result<Plan, NoPlan> {
    let request = Request::read(brief, catalogue);
    let evidence = Evidence::gather(planner, asker, catalogue, &request.clauses).await?;
    let weighed = candidates(&evidence, brief, &request);
    let none = 1.0 - weighed.iter().map(|each| each.chance).sum::<f64>();
    let likely = distinct(weighed);
    let Some((best, chance)) = likely.first() else { return Err(cannot(&evidence, brief)) };
    let draft = Draft::new(&evidence, &request, best);
    let spread = spread(planner, asker, brief, &request, &draft).await?;
    let script = script::write(&draft, spread, &text(&draft, &request));
    if draft.lacks.is_some() || *chance < none || !is_sure(&draft, *chance) {
        let others = likely[1..].iter().take(GUESSES - 1).map(|(other, _)| Draft::new(&evidence, &request, other));
        let spread = if spread == Spread::Single { spread } else { Spread::Each };
        let others = others.map(|other| guess(&other, script::write(&other, spread, &text(&other, &request))));
        return Err(NoPlan::Unsure([guess(&draft, script)].into_iter().chain(others).collect()));
    }
    let workflow = planner.runtime.check(&Source::new(SOURCE, script)).await;
    match mistakes(&workflow) {
        errors if errors.is_empty() => {
            let takes = match (&draft.input, spread) {
                (Input::Files(Type::Document), Spread::Single) => Type::File,
                (Input::Point(_), _) | (_, Spread::Each | Spread::JoinedAt(_)) => Type::Any,
                (input, Spread::Single) => input.ty(),
            };
            let gives = Some(draft.gives()).filter(|ty| spread != Spread::Each && !matches!(ty, Type::Named(_)));
            let given = if let Input::Point(point) = &draft.input { point } else { "$prompt" };
            let script = script::write(&draft, spread, given);
            let pattern = Pattern { script, prompt: draft.text.clone(), takes, gives: gives.unwrap_or_default() };
            Ok(Plan { workflow, start, method: Method::Search, pattern })
        }
        errors => Err(NoPlan::Failed(errors)),
    }
}

fn candidates(evidence: &Evidence, brief: &Brief, request: &Request) -> Vec<Weighed> {
    weigh::weigh(evidence, request, chain::search(evidence, request, &inputs(brief, request)))
}

/// What a chain may start from, with the log-odds of each. Files that came with the request must be used.
fn inputs(brief: &Brief, request: &Request) -> Vec<(Input, f64)> {
    let earlier = match brief.kind() {
        Some(kind) if !brief.inherited => return vec![(Input::Files(kind), 0.0)],
        Some(kind) => Some(Input::Files(kind)),
        None => brief.has_answer.then_some(Input::Answer),
    };
    let is_bare = |clause: &Clause| {
        clause.points_back() || clause.tokens.iter().filter(|token| !token.is_stop_word()).count() < 2
    };
    let follows_up = request.material.is_none() && request.clauses.first().is_some_and(is_bare);
    let earlier = earlier.map(|input| (input, if follows_up { FOLLOW_UP } else { FRESH_START }));
    let point = request.point.clone().map(|point| (Input::Point(point), 0.0));
    [(Input::Request, 0.0)].into_iter().chain(earlier).chain(point).collect()
}

/// The chains that are worth a guess, likeliest first. Those that give the same result share their chances.
fn distinct(weighed: Vec<Weighed>) -> Vec<(Chain, f64)> {
    let asked =
        |chain: &Chain| chain.links.iter().filter_map(|link| link.clause.and(Some(link.offer))).collect::<Vec<_>>();
    let is_same = |a: &Chain, b: &Chain| a.input == b.input && (a.offers() == b.offers() || asked(a) == asked(b));
    let mut found = Vec::<(Chain, f64)>::new();
    for Weighed { chain, chance, .. } in weighed.into_iter().take_while(|each| each.chance > FAINT / 100.0) {
        match found.iter_mut().find(|(known, _)| is_same(known, &chain)) {
            Some((_, total)) => *total += chance,
            None => found.push((chain, chance)),
        }
    }
    found.retain(|(_, chance)| *chance > FAINT);
    found.sort_by(|a, b| b.1.total_cmp(&a.1));
    found
}

/// A step that acts outside the run takes more certainty, and must be ordered, not just asked about.
fn is_sure(draft: &Draft, chance: f64) -> bool {
    let mut acting = draft.steps.iter().filter(|step| acts(step.offer));
    let is_ordered = |clauses: &[&Clause]| !clauses.is_empty() && !clauses.iter().any(|clause| clause.is_question());
    chance >= SURE && acting.all(|step| chance >= SURE_TO_ACT && is_ordered(&step.clauses))
}

/// Why there is no chain: nothing is asked for that a module does, or what is asked for takes another input.
fn cannot(evidence: &Evidence, brief: &Brief) -> NoPlan {
    let offers = evidence.catalogue.offers.iter().enumerate().map(|(index, offer)| (offer, evidence.home(index).1));
    let given = brief.kind().unwrap_or(Type::Text);
    let wanted = offers.max_by(|a, b| a.1.total_cmp(&b.1));
    NoPlan::Cannot(match wanted.filter(|(offer, strength)| *strength >= WANTED && !chain::takes(offer, &given)) {
        Some((offer, _)) => {
            let given = brief.kind().map_or("only text".into(), |kind| kind.described());
            let takes = if offer.input.is_empty() { "no input".into() } else { Type::either(&offer.input) };
            format!("no module can do this with {given}: {offer} comes closest, but it takes {takes}")
        }
        None => "no module can do this, as far as can be told without a model under [models.main]".into(),
    })
}

/// Several files go through the steps one by one, up to a step that is asked to make one thing of them.
async fn spread(
    planner: Planner<'_>,
    asker: &Asker<'_>,
    brief: &Brief,
    request: &Request<'_>,
    draft: &Draft<'_>,
) -> Result<Spread, Fault> {
    if brief.files.len() < 2 || !matches!(draft.input, Input::Files(_)) {
        return Ok(Spread::Single);
    }
    let mut joinable = draft.steps.iter().enumerate().rev().filter(|(at, step)| {
        let is_given_text = at.checked_sub(1).is_some_and(|last| draft.steps[last].offer.output.is_text());
        !step.clauses.is_empty() && (is_given_text || script::takes_lists(step.offer))
    });
    let is_separate = |clause: &Clause| clause.has("each every separate separately individually");
    let is_joint = |clause: &&Clause| clause.has("one single together") && !is_separate(clause);
    if let Some((at, _)) = joinable.clone().find(|(_, step)| step.clauses.iter().any(is_joint)) {
        return Ok(Spread::JoinedAt(at));
    }
    let Some((at, _)) = joinable.next_back().filter(|_| !request.clauses.iter().any(is_separate)) else {
        return Ok(Spread::Each);
    };
    let gist = request.clauses.iter().map(|clause| clause.gist.as_str()).collect::<Vec<_>>().join(", ");
    let verdict = evidence::verdict(planner, asker, &gist, "combine, merge or compare several things").await?;
    Ok(if verdict > TOGETHER { Spread::JoinedAt(at) } else { Spread::Each })
}

/// The expression for a draft's input, where that is text.
fn text(draft: &Draft, request: &Request) -> String {
    match &draft.input {
        Input::Answer => "takeInText()".into(),
        Input::Point(point) => point.clone(),
        _ if draft.text == request.text => "$prompt".into(),
        _ => literal(&draft.text),
    }
}

fn guess(draft: &Draft, script: String) -> Guess {
    Guess { chain: draft.steps.iter().map(|step| step.offer.name()).collect(), script, lacks: draft.lacks.clone() }
}
