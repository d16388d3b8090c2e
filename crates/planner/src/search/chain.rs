//! The search for chains of offers whose types join the input to what is asked for.

use promptscript_core::{EffectKind, Fit, Offer, Type};

use super::evidence::Evidence;
use super::request::Request;

/// How many of the offers that are asked for most strongly are tried, and how many of them a chain may have.
const CANDIDATES: usize = 7;
const LONGEST: usize = 5;
/// A chain of three or more holds no offer that is asked for less strongly than this.
const WEAKEST: f64 = 0.6;

/// What a chain starts from.
#[derive(Clone, Debug, PartialEq)]
pub enum Input {
    Request,
    /// The text of the last answer.
    Answer,
    Files(Type),
    /// The coordinates that the request spells out, as an expression.
    Point(String),
}

impl Input {
    pub fn ty(&self) -> Type {
        match self {
            Self::Request | Self::Answer => Type::Text,
            Self::Files(kind) => kind.clone(),
            Self::Point(_) => Type::Coordinates,
        }
    }

    /// Whether an offer is made for just this, so that having it says what is wanted.
    pub fn has_own(&self, offer: &Offer) -> bool {
        (matches!(self, Self::Point(_)) || is_media(&self.ty())) && offer.input == [self.ty()]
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
    /// The log-odds of starting from that input.
    pub bias: f64,
    pub links: Vec<Link>,
}

impl Chain {
    pub fn offers(&self) -> Vec<usize> {
        self.links.iter().map(|link| link.offer).collect()
    }
}

/// Whether files of this type hold no text to read.
fn is_media(ty: &Type) -> bool {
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

/// Every chain of the offers that are asked for most strongly, from each input with its bias.
pub fn search(evidence: &Evidence, request: &Request, inputs: &[(Input, f64)]) -> Vec<Chain> {
    let offers = &evidence.catalogue.offers;
    let mut ranked: Vec<_> = (0..offers.len()).filter(|&offer| !offers[offer].needs_type).collect();
    ranked.retain(|_| !evidence.clauses.is_empty());
    ranked.sort_by(|a, b| evidence.home(*b).1.total_cmp(&evidence.home(*a).1));
    // A request may share no word with any example, and still be for the language model or the input's own offer.
    let is_candidate = |&(place, offer): &(usize, usize)| {
        let is_for_input = inputs.iter().any(|(input, _)| input.has_own(&offers[offer]));
        place < CANDIDATES || is_for_input || (request.is_general_question() && offers[offer].name() == "llm")
    };
    let candidates = ranked.into_iter().enumerate().filter(is_candidate).take(CANDIDATES + 2);
    let candidates = candidates.map(|(_, offer)| Link { offer, clause: Some(evidence.home(offer).0) }).collect();
    let mut search = Search { evidence, candidates, found: Vec::new() };
    for (input, bias) in inputs {
        search.extend(&Chain { input: input.clone(), bias: *bias, links: Vec::new() }, &input.ty());
    }
    // Coordinates that are spelt out need no looking up.
    let looks_up = |chain: &Chain| offers[chain.links[0].offer].output == Type::Coordinates;
    search.found.retain(|chain| request.point.is_none() || chain.input != Input::Request || !looks_up(chain));
    search.found
}

struct Search<'a> {
    evidence: &'a Evidence<'a>,
    candidates: Vec<Link>,
    found: Vec<Chain>,
}

impl Search<'_> {
    fn offer(&self, index: usize) -> &Offer {
        &self.evidence.catalogue.offers[index]
    }

    /// Adds each way to go on from a chain that gives `given`.
    fn extend(&mut self, chain: &Chain, given: &Type) {
        for link in self.candidates.clone() {
            let Some(next) = self.join(chain, given, link) else { continue };
            let offer = self.offer(link.offer);
            let gives = if offer.output == Type::Any && offer.input == [Type::Any] { given } else { &offer.output };
            self.extend(&next, &gives.clone());
            self.found.push(next);
        }
    }

    /// A chain with one more step, and with the conversions that lead to it, if that makes sense.
    fn join(&self, chain: &Chain, given: &Type, link: Link) -> Option<Chain> {
        let (offer, mut next) = (self.offer(link.offer), chain.clone());
        let fits = match &chain.input {
            Input::Request if chain.links.is_empty() && offer.input.is_empty() => true,
            Input::Point(_) if chain.links.is_empty() => offer.input.contains(given).then_some(true)?,
            _ => takes(offer, given),
        };
        if !fits {
            next.links.extend(self.converters(given, offer)?.into_iter().map(|offer| Link { offer, clause: None }));
        }
        next.links.push(link);

        let offers = next.offers();
        let repeats = offers.iter().enumerate().any(|(at, offer)| offers[..at].contains(offer));
        let reads_text = self.offer(offers[chain.links.len()]).output.is_text();
        let makes_file_to_read_it =
            given.is_file() && !chain.links.is_empty() && reads_text && !offer.input.contains(given);
        let asked: Vec<_> = next.links.iter().filter(|link| link.clause.is_some()).collect();
        let is_strained = asked.len() > 2 && asked.iter().any(|link| self.evidence.home(link.offer).1 < WEAKEST);
        (!repeats && !makes_file_to_read_it && !is_strained && asked.len() <= LONGEST).then_some(next)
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
