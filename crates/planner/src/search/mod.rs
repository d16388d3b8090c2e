//! Planning with no key. The judge and shared words give `evidence` of which offers a `request` asks for, their
//! types join them into a `chain`, and the best becomes a `draft` with its `arguments`, and then a `script`.

mod arguments;
mod chain;
mod draft;
mod evidence;
mod leftover;
mod request;
mod script;

use promptscript_core::{EffectKind, Fault, Source, Type};
use promptscript_runtime::{Asker, Start};

use self::chain::{Chain, Input};
use self::draft::Draft;
use self::evidence::Evidence;
use self::request::{Clause, Request};
use self::script::Spread;
use crate::brief::Brief;
use crate::catalogue::Catalogue;
use crate::plan::{Guess, Method, NoPlan, Pattern, Plan, SOURCE, mistakes};
use crate::words::{Kind, Token};
use crate::{Planner, literal};

/// How many of the best chains are worked out in full.
const FINALISTS: usize = 12;
const GUESSES: usize = 3;
/// What it adds to a chain's score to start from the last answer when the request points back at it.
const FOLLOW_UP: f64 = 1.5;
/// What a chain loses if the request leaves out something that it needs.
const INCOMPLETE: f64 = 2.0;
/// An offer that is asked for less strongly than this, in log-odds, is not even a guess.
const FAINT: f64 = 0.5;
/// One must be asked for this strongly to be run.
const SURE: f64 = 1.5;
/// Or this strongly, where the request is not in English and the judge is the only witness.
const SURE_ALONE: f64 = 2.5;
/// How far the best chain must be ahead of one that does something else.
const MARGIN: f64 = 0.1;
/// An order is unmet if it asks for every step less strongly than this.
const UNMET: f64 = -1.0;
/// So is a clause that asks this much more strongly for an offer outside the chain.
const MISSED: f64 = 5.0;
/// The judge's log-odds above which several files are to be taken together.
const TOGETHER: f64 = 1.0;

pub async fn plan(planner: Planner<'_>, catalogue: &Catalogue, brief: &Brief, start: Start) -> Result<Plan, NoPlan> {
    let (request, asker) = (Request::read(brief, catalogue), planner.runtime.asker(planner.observer));
    let media = brief.kind().filter(chain::is_media);
    let evidence = Evidence::gather(planner, &asker, catalogue, &request.clauses, media.as_ref()).await?;
    let mut chains = chain::search(&evidence, &inputs(brief, &request));
    chains.truncate(FINALISTS);
    for chain in &mut chains {
        chain.score -= if Draft::new(&evidence, &request, chain).lacks.is_some() { INCOMPLETE } else { 0.0 };
    }
    chains.sort_by(|a, b| b.score.total_cmp(&a.score));
    let answer = general_answer(&evidence, brief, &chains);
    let Some(best) = answer.as_ref().or(chains.first().filter(|best| strongest(&evidence, best) > FAINT)) else {
        return Err(cannot(&evidence, brief));
    };
    let mut draft = Draft::new(&evidence, &request, best);
    if let Some(clause) = undone(&evidence, best).filter(|_| answer.is_none()) {
        draft.leave_undone(clause);
    }
    let spread = spread(planner, &asker, brief, &request, &draft).await?;
    let script = script::write(&draft, spread, &text(&draft, &request));
    if draft.lacks.is_some() || (answer.is_none() && !is_sure(&evidence, &chains)) {
        let others = chains.iter().filter(|other| other.score > best.score - 3.0 && differs(best, other));
        let others = others.take(GUESSES - 1).map(|other| Draft::new(&evidence, &request, other));
        let spread = if spread == Spread::Single { spread } else { Spread::Each };
        let others = others.map(|other| guess(&other, script::write(&other, spread, &text(&other, &request))));
        return Err(NoPlan::Unsure([guess(&draft, script)].into_iter().chain(others).collect()));
    }
    let workflow = planner.runtime.check(&Source::new(SOURCE, script)).await;
    match mistakes(&workflow) {
        errors if errors.is_empty() => {
            let takes = if spread == Spread::Single { draft.input.ty() } else { Type::Any };
            let takes = if takes == Type::Document { Type::File } else { takes };
            let gives = Some(draft.gives()).filter(|ty| spread != Spread::Each && !matches!(ty, Type::Named(_)));
            let script = script::write(&draft, spread, "$prompt");
            let pattern = Pattern { script, prompt: draft.text.clone(), takes, gives: gives.unwrap_or_default() };
            Ok(Plan { workflow, start, method: Method::Search, usage: asker.usage(), pattern })
        }
        errors => Err(NoPlan::Failed(errors)),
    }
}

/// What a chain may start from. Files that came with the request must be used.
fn inputs(brief: &Brief, request: &Request) -> Vec<(Input, f64)> {
    let earlier = match brief.kind() {
        Some(kind) if !brief.inherited => return vec![(Input::Files(kind), 0.0)],
        Some(kind) => Some(Input::Files(kind)),
        None => brief.has_answer.then_some(Input::Answer),
    };
    let is_bare = |clause: &Clause| clause.points_back() || clause.terms.len() < 2;
    let follows_up = request.material.is_none() && request.clauses.first().is_some_and(is_bare);
    let earlier = earlier.map(|input| (input, if follows_up { FOLLOW_UP } else { -FOLLOW_UP }));
    [(Input::Request, 0.0)].into_iter().chain(earlier).collect()
}

/// The chain that puts a question to the language model, if no other offer is both clearly meant and named by a word.
fn general_answer(evidence: &Evidence, brief: &Brief, chains: &[Chain]) -> Option<Chain> {
    let is_general = (brief.files.is_empty() || brief.inherited) && evidence.clauses.last()?.is_general_question();
    let is_named = |link: &chain::Link| link.clause.is_some_and(|clause| evidence.shared(clause, link.offer) > 0.0);
    let is_matched = chains.first().is_some_and(|best| {
        strongest(evidence, best) >= SURE && (best.input != Input::Request || best.links.iter().any(is_named))
    });
    let offer = evidence.catalogue.offers.iter().position(|offer| offer.name() == "llm")?;
    let links = vec![chain::Link { offer, clause: Some(0) }];
    (is_general && !is_matched).then_some(Chain { input: Input::Request, links, score: 0.0 })
}

fn strongest(evidence: &Evidence, chain: &Chain) -> f64 {
    chain.links.iter().map(|link| evidence.home(link.offer).1).fold(f64::MIN, f64::max)
}

/// Whether two chains do different things, and not just the same in another order or with a conversion.
fn differs(one: &Chain, other: &Chain) -> bool {
    let within = |a: &Chain, b: &Chain| a.offers().iter().all(|offer| b.offers().contains(offer));
    !within(one, other) && !within(other, one)
}

/// The best chain must be clearly asked for and ahead of its rivals, and each of its writes must be ordered, not just
/// asked about, with the judge for it.
fn is_sure(evidence: &Evidence, chains: &[Chain]) -> bool {
    let best = &chains[0];
    let is_doubtful_write = |link: &chain::Link| {
        evidence.catalogue.offers[link.offer].effect == EffectKind::Write
            && link
                .clause
                .is_none_or(|clause| evidence.odds(clause, link.offer) <= 0.0 || evidence.clauses[clause].is_question())
    };
    // Neither a table nor an appointment is booked by remembering it, whatever the judge thinks.
    let is_unnamed_act = |link: &chain::Link| {
        let offer = &evidence.catalogue.offers[link.offer];
        let is_named = (0..evidence.clauses.len()).any(|clause| evidence.shared(clause, link.offer) > 0.0);
        offer.effect == EffectKind::Idempotent && !offer.output.is_file() && !is_named
    };
    let is_foreign = |clause: &Clause| {
        clause.is_unfamiliar && clause.tokens.len() > 3 && !clause.tokens.iter().any(Token::is_stop_word)
    };
    let enough = if evidence.clauses.iter().all(is_foreign) { SURE_ALONE } else { SURE };
    let rival = chains.iter().find(|other| differs(best, other));
    strongest(evidence, best) >= enough
        && rival.is_none_or(|rival| best.score - rival.score >= MARGIN)
        && !best.links.iter().any(|link| is_doubtful_write(link) || is_unnamed_act(link))
}

/// A clause that plainly asks for something that the chain does not do.
fn undone<'a>(evidence: &Evidence<'a>, chain: &Chain) -> Option<&'a Clause<'a>> {
    let is_undone = |(at, clause): &(usize, &Clause)| {
        let strength = |offer| evidence.strength(*at, offer);
        let done = chain.offers().into_iter().map(strength).fold(f64::MIN, f64::max);
        let wanted = evidence.favourite(*at).map_or(0.0, |(_, strength)| strength);
        let has_address = clause.tokens.iter().any(|token| token.kind == Kind::Email);
        let is_order = (clause.is_sequel && clause.points_back() && !clause.terms.is_empty()) || has_address;
        (is_order && done < UNMET) || (wanted - done.max(0.0) > MISSED)
    };
    evidence.clauses.iter().enumerate().find(is_undone).map(|(_, clause)| clause)
}

/// Why there is no chain: nothing is asked for that a module does, or what is asked for takes another input.
fn cannot(evidence: &Evidence, brief: &Brief) -> NoPlan {
    let offers = evidence.catalogue.offers.iter().enumerate().map(|(index, offer)| (offer, evidence.home(index).1));
    let wanted = offers.max_by(|a, b| a.1.total_cmp(&b.1)).filter(|(_, strength)| *strength >= SURE);
    NoPlan::Cannot(match wanted {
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
    let odds = evidence::odds(planner, asker, &gist, "combine, merge or compare several things").await?;
    Ok(if odds > TOGETHER { Spread::JoinedAt(at) } else { Spread::Each })
}

/// The expression for a draft's input, where that is text.
fn text(draft: &Draft, request: &Request) -> String {
    match draft.input {
        Input::Answer => "takeInText()".into(),
        _ if draft.text == request.text => "$prompt".into(),
        _ => literal(&draft.text),
    }
}

fn guess(draft: &Draft, script: String) -> Guess {
    Guess { chain: draft.steps.iter().map(|step| step.offer.name()).collect(), script, lacks: draft.lacks.clone() }
}
