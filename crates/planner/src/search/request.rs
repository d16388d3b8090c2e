//! A request as clauses that each may ask for something, apart from the material that it carries.
//!
//! Only grammar is known here: conjunctions, pronouns and prepositions. What a job is called comes from the offers.

use std::ops::Range;

use promptscript_core::{EcoString, Json, excerpt};

use super::cues::{Cue, cues, names_format};
use super::origin;
use crate::brief::{Attachment, Brief};
use crate::catalogue::Catalogue;
use crate::words::{Kind, Token, tokens};

/// More clauses than this are a text, with the request at one of its ends.
const MOST_CLAUSES: usize = 8;
/// How much of a clause is read, in tokens, and how much of it the models read, in characters.
const LONGEST_CLAUSE: usize = 200;
const JUDGED: usize = 200;
const LINKS: &str = "and then now also afterwards after next finally first please but";
/// "And" and "then" in the larger European languages.
const LINKS_ABROAD: &str = "und dann et puis y luego e poi depois и затем";
const NEGATIONS: &str = "skip don't don’t dont not no never without haven't haven’t hasn't hasn’t won't won’t";
const PRONOUNS: &str = "it this that these those them result";
/// The words that open a question which is no polite order, and those that tie one to its speaker or its moment.
const QUESTIONS: &str =
    "how what what's what’s whats why when who whose which where did does is are was were has should";
const HERE_AND_NOW: &str = "my our today tonight tomorrow yesterday now current currently latest next";

pub struct Request<'a> {
    pub text: &'a str,
    pub clauses: Vec<Clause<'a>>,
    /// What it asks to have worked on: what follows a colon, or else its longest quotation.
    pub material: Option<EcoString>,
    /// The coordinates that it spells out, as an expression.
    pub point: Option<String>,
}

pub struct Clause<'a> {
    pub text: &'a str,
    /// Without those that are negated or that only name the input.
    pub tokens: Vec<Token<'a>>,
    pub cues: Vec<Cue>,
    /// What the matcher and the judge read. A quotation is material, and must not be taken for a wish.
    pub gist: String,
    /// Whether "and" or "then" joins it to the clause before.
    pub is_sequel: bool,
}

impl Clause<'_> {
    /// Whether it speaks of something that it does not itself hold.
    pub fn points_back(&self) -> bool {
        self.has(PRONOUNS)
    }

    /// Whether it opens like "make it darker", with a verb and a pronoun that stands for no noun of its own.
    pub fn acts_on_pronoun(&self) -> bool {
        matches!(&self.tokens[..], [verb, object, ..] if object.is("it them") && !verb.is("is was will does did has"))
    }

    /// Whether it asks to be told something, rather than to have something done.
    pub fn is_question(&self) -> bool {
        match &self.tokens[..] {
            [first, second, ..] => {
                first.is(QUESTIONS) || (first.is("do have can") && second.is("i we") && !self.has("have get"))
            }
            _ => false,
        }
    }

    pub fn has(&self, words: &str) -> bool {
        self.tokens.iter().any(|token| token.is(words))
    }
}

impl<'a> Request<'a> {
    pub fn read(brief: &'a Brief, catalogue: &Catalogue) -> Self {
        let text = brief.request.as_str();
        let mut all = with_data(text, tokens(text));
        let point = all.iter().find_map(point);
        let has_files = !brief.files.is_empty() && !brief.inherited;
        let (asking, material) = if has_files { (0..all.len(), None) } else { divide(text, &all) };
        let asking = &mut all[asking];
        origin::mark(asking);
        let is_value = |at: usize| at > 0 && asking[at - 1].is("= as called named titled");
        let quotes = asking.iter().enumerate().filter(|(at, token)| token.kind == Kind::Quote && !is_value(*at));
        let material =
            material.map(EcoString::from).or(quotes.map(|(_, quote)| quote.value()).max_by_key(EcoString::len));
        let mut ranges = split(asking);
        if ranges.len() > MOST_CLAUSES {
            ranges.drain(MOST_CLAUSES / 2..ranges.len() - MOST_CLAUSES / 2);
        }
        let has_material = material.is_some() || brief.has_answer || !brief.files.is_empty();
        let clauses = ranges
            .into_iter()
            .filter_map(|range| clause(text, &asking[range], brief, catalogue, has_material))
            .collect();
        Self { text, clauses, material, point }
    }

    pub fn cues(&self) -> impl Iterator<Item = &Cue> {
        self.clauses.iter().flat_map(|clause| &clause.cues)
    }

    /// Whether it ends with a question that general knowledge could answer.
    pub fn is_general_question(&self) -> bool {
        self.clauses.last().is_some_and(|last| last.is_question() && !last.has(HERE_AND_NOW) && !last.points_back())
    }
}

/// Makes one quotation of the tokens of a JSON object or list.
fn with_data<'a>(text: &'a str, mut all: Vec<Token<'a>>) -> Vec<Token<'a>> {
    let Some(start) = text.find(['{', '[']) else { return all };
    let mut values = serde_json::Deserializer::from_str(&text[start..]).into_iter::<Json>();
    let is_data = values.next().is_some_and(|value| value.is_ok());
    let span = start..start + values.byte_offset();
    let inside = all.partition_point(|token| token.span.end <= span.start)
        ..all.partition_point(|token| token.span.start < span.end);
    let is_apart = all[inside.clone()].iter().all(|token| span.start <= token.span.start && token.span.end <= span.end);
    if is_data && is_apart && inside.len() > 1 {
        all.splice(inside, [Token { kind: Kind::Quote, text: &text[span.clone()], span }]);
    }
    all
}

/// The value of a pair of coordinates, if they are on the globe.
fn point(token: &Token) -> Option<String> {
    let text = (token.kind == Kind::Point).then_some(token.text)?;
    let mut numbers =
        text.split(|c: char| !c.is_ascii_digit() && !".-".contains(c)).filter_map(|part| part.parse().ok());
    let mut next = |negative, most: f64| {
        let degrees = numbers.next().filter(|degrees: &f64| degrees.abs() <= most)?;
        Some(if text.contains(negative) { -degrees.abs() } else { degrees })
    };
    Some(format!(r#"{{"lat": {}, "lon": {}}}"#, next('S', 90.0)?, next('W', 180.0)?))
}

/// The tokens that ask, and the text that a colon, a line's end or a word such as "saying" sets apart from them.
fn divide<'a>(text: &'a str, all: &[Token<'a>]) -> (Range<usize>, Option<&'a str>) {
    let divides = |at: &usize| {
        let mut next = all[at + 1..].iter().filter(|token| token.kind != Kind::Punctuation).peekable();
        let is_quoted = next.peek().is_none_or(|token| token.kind == Kind::Quote);
        introduces(&all[..=*at], &all[at + 1..]) && !is_quoted && !next.take(4).any(|token| token.kind == Kind::Maths)
    };
    let Some(at) = (1..all.len().min(LONGEST_CLAUSE)).find(divides) else { return (0..all.len(), None) };
    let last_line = all.iter().rposition(|token| token.is("\n")).filter(|_| all[at].is("\n"));
    match last_line {
        Some(last)
            if all.len() - last < at && all[last..].iter().any(|token| token.is(PRONOUNS) || token.is("above")) =>
        {
            (last + 1..all.len(), Some(text[..all[last].span.start].trim()))
        }
        _ => (0..at, Some(text[all[at].span.end..].trim_start_matches(':').trim())),
    }
}

/// Whether the last of some words hands over to the material. "Containing a poem" only describes it.
fn introduces(words: &[Token], rest: &[Token]) -> bool {
    let Some((last, before)) = words.split_last() else { return false };
    let after_file = before.iter().rposition(|token| token.kind == Kind::FileName || token.is("file"));
    let between =
        after_file.map(|at| &before[at + 1..]).filter(|_| !rest.first().is_some_and(|next| next.is("a an of")));
    let is_content = between.is_some_and(|between| match between {
        [] => last.is("containing -"),
        [with, more @ ..] => {
            with.is("with") && more.iter().all(|word| word.is("the one single")) && last.is("line text words content")
        }
    });
    is_content
        || last.is(": \n saying")
        || (last.is("says reads") && before.last().is_some_and(|word| word.is("that which")))
}

fn is_third_person(token: &Token) -> bool {
    let has_ending = token.text.ends_with('s') && !token.text.ends_with("ss") && token.text.len() > 3;
    token.kind == Kind::Word && has_ending && !token.is(LINKS) && !token.is_stop_word()
}

fn split(tokens: &[Token]) -> Vec<Range<usize>> {
    let is_joint = |token: &Token| token.is(", and then") || token.is(LINKS_ABROAD);
    // Without its small words, a request is terse or is not in English.
    let has_grammar = tokens.iter().filter(|token| token.is_stop_word()).count() * 10 >= tokens.len();
    let starts_clause = |at: usize| {
        let joints = tokens[at..].iter().take_while(|token| is_joint(token)).count();
        let (joints, rest) = tokens[at..].split_at(joints);
        let words: Vec<_> =
            rest.iter().take_while(|token| token.kind != Kind::Punctuation && !is_joint(token)).take(4).collect();
        // "Salt and pepper", "a cat and a dog" and "reads and sorts them" each go on with the same thought.
        let goes_on = words.first().is_none_or(|first| {
            first.is("a an the some") || first.kind == Kind::Number || (has_grammar && is_third_person(first))
        });
        let is_phrase = !has_grammar || words.iter().any(|word| word.is_stop_word() || word.kind != Kind::Word);
        let is_marked = joints.iter().any(|joint| joint.is("then") || joint.is_wide());
        (is_marked && !words.is_empty()) || (!goes_on && words.len() > 1 && is_phrase)
    };
    let (mut ranges, mut start) = (Vec::new(), 0);
    for (at, token) in tokens.iter().enumerate().skip(1) {
        let is_first_joint = is_joint(token) && !is_joint(&tokens[at - 1]);
        let has_space = token.is_wide() || tokens.get(at + 1).is_none_or(|next| next.span.start > token.span.end);
        let ends_sentence = token.is(". ; ! ? : \n") && has_space;
        if ends_sentence || token.is("\n") || (is_first_joint && starts_clause(at)) {
            ranges.push(start..at);
            start = at;
        }
    }
    ranges.push(start..tokens.len());
    ranges.retain(|range| tokens[range.clone()].iter().any(|token| token.kind != Kind::Punctuation));
    ranges
}

fn clause<'a>(
    text: &'a str,
    all: &[Token<'a>],
    brief: &Brief,
    catalogue: &Catalogue,
    has_material: bool,
) -> Option<Clause<'a>> {
    let first =
        all.iter().position(|token| token.kind != Kind::Punctuation && !token.is(LINKS) && !token.is(LINKS_ABROAD))?;
    let (links, all) = all.split_at(first);
    let whole = &text[all[0].span.start..all.last()?.span.end];
    let all = &all[..all.len().min(LONGEST_CLAUSE)];
    let follows =
        |at: usize, reach: usize, words| all[at.saturating_sub(reach)..at].iter().any(|token| token.is(words));
    // In "a script that translates", the rest says what the script is to do, and asks nothing of us.
    let describes = |at: usize| {
        let is_verb = all.get(at + 1).is_some_and(|next| is_third_person(next) || next.is("can will"));
        at > 1 && all[at].is("that which") && all[at - 1].is_noun() && is_verb
    };
    let main = &all[..(0..all.len()).find(|&at| describes(at) || all[at].is(NEGATIONS)).unwrap_or(all.len())];
    if main.len() < 2 && main.iter().all(Token::is_stop_word) {
        return None;
    }
    let is_asking = |at: usize| at < main.len() || follows(at, 1, "as") || follows(at, 2, "as");
    let is_input = |at: usize| {
        let names = |file: &Attachment| {
            let extension = file.name.rsplit('.').next().unwrap_or_default().to_lowercase();
            file.name == all[at].text
                || (names_format(&all[at], &extension) && !follows(at, 2, "a an one single as to into"))
        };
        brief.files.iter().any(names)
    };
    // With nothing to translate, "an Italian villa" names no language.
    let is_adjective = |at: usize| {
        let has_noun = all.get(at + 1).is_some_and(Token::is_noun);
        matches!(all[at].kind, Kind::Language(_)) && has_noun && !has_material && !follows(at, 1, "to in into")
    };
    let kept = (0..all.len()).filter(|&at| is_asking(at) && !is_input(at) && !is_adjective(at));
    let tokens: Vec<_> = kept.map(|at| all[at].clone()).collect();
    let is_sequel = links.iter().any(|token| token.is("and then") || token.is(LINKS_ABROAD));
    Some(Clause { text: whole, cues: cues(&tokens), tokens, gist: gist(text, main, catalogue), is_sequel })
}

/// The text of some tokens, with "this" for each quotation and with slips of the pen mended.
fn gist(text: &str, tokens: &[Token], catalogue: &Catalogue) -> String {
    let (mut gist, mut from) = (String::new(), tokens.first().map_or(0, |first| first.span.start));
    for token in tokens {
        let read = match token.kind {
            Kind::Quote => Some("this"),
            Kind::Word => catalogue.respelt(token.text),
            _ => None,
        };
        gist.extend([&text[from..token.span.start], read.unwrap_or(&text[token.span.clone()])]);
        from = token.span.end;
    }
    excerpt(&gist, JUDGED)
}
