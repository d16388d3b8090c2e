//! A request as clauses that each may ask for something, apart from the material that it carries.
//!
//! Only grammar is known here: conjunctions, pronouns and prepositions. What a job is called comes from the offers.

use std::ops::Range;

use promptscript_core::{EcoString, Json, excerpt};

use crate::brief::Brief;
use crate::catalogue::Catalogue;
use crate::words::{Kind, Token, VALUE_KINDS, stem, tokens, value_term};

/// More clauses than this are a text, with the request at one of its ends.
const MOST_CLAUSES: usize = 8;
/// How much of a clause is read, in tokens, and how much of it the judge reads, in characters.
const LONGEST_CLAUSE: usize = 200;
const JUDGED: usize = 200;
const LINKS: &str = "and then now also afterwards after next finally first please but";
const NEGATIONS: &str = "don't don’t dont not no never without haven't haven’t hasn't hasn’t won't won’t";
const PRONOUNS: &str = "it this that these those them result";
/// The words that open a question which is no polite order, and those that tie one to its speaker or its moment.
const QUESTIONS: &str =
    "how what what's what’s whats why when who whose which where did does is are was were has should";
const HERE_AND_NOW: &str = "my our today tonight tomorrow yesterday now current currently latest next";
/// The formats that a result may be asked for in, by extension.
const EXTENSIONS: [&str; 7] = ["pdf", "docx", "xlsx", "pptx", "md", "html", "csv"];
/// The everyday names of formats, by extension.
const FORMATS: [(&str, &str); 5] =
    [("docx", "word"), ("xlsx", "excel"), ("pptx", "powerpoint"), ("md", "markdown"), ("html", "web webpage")];

pub struct Request<'a> {
    pub text: &'a str,
    pub clauses: Vec<Clause<'a>>,
    /// What it asks to have worked on: what follows a colon, or else its longest quotation.
    pub material: Option<EcoString>,
}

pub struct Clause<'a> {
    pub text: &'a str,
    /// Without those that are negated or that only name the input.
    pub tokens: Vec<Token<'a>>,
    pub terms: Vec<EcoString>,
    /// What the judge reads. A quotation is material, and must not be taken for a wish.
    pub gist: String,
    /// Whether "and" or "then" joins it to the clause before.
    pub is_sequel: bool,
    /// Whether no offer uses any of its words, as in another language, so that only the judge can tell what it asks.
    pub is_unfamiliar: bool,
    /// Whether it names a language as a noun, while there is material to put into one.
    pub names_language: bool,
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

    /// Whether it is a question that general knowledge could answer.
    pub fn is_general_question(&self) -> bool {
        self.is_question() && !self.has(HERE_AND_NOW)
    }

    pub fn has(&self, words: &str) -> bool {
        self.tokens.iter().any(|token| token.is(words))
    }
}

/// Whether a token names the format with this extension.
pub fn names_format(token: &Token, extension: &str) -> bool {
    token.is(extension) || FORMATS.iter().any(|(known, names)| *known == extension && token.is(names))
}

/// The extension of the format that a token names.
pub fn format_of(token: &Token) -> Option<&'static str> {
    EXTENSIONS.into_iter().find(|extension| names_format(token, extension))
}

/// A token as the value of a parameter with choices, which counts if an offer has such a choice.
fn choice(tokens: &[Token], at: usize) -> Option<EcoString> {
    let token = &tokens[at];
    let is_proper = token.text.starts_with(char::is_uppercase)
        || tokens[..at].last().is_some_and(|before| before.is("to in into as"))
        || tokens.get(at + 1).is_some_and(|after| after.is("doc document file page"));
    let format = FORMATS.iter().find(|(_, names)| is_proper && token.is(names)).map(|(extension, _)| *extension);
    let choice = match token.kind {
        Kind::Word if !token.is_stop_word() && !VALUE_KINDS.iter().any(|kind| stem(kind) == stem(token.text)) => {
            token.text
        }
        // A text format is as likely to be meant for a plain file.
        Kind::FileName => token.text.rsplit('.').next().filter(|end| !["md", "html", "csv"].contains(end))?,
        _ => return None,
    };
    // "Merges CSV files" is about a format, and does not ask for it.
    let is_asked_for = token.kind == Kind::FileName
        || tokens.len() < 3
        || !tokens.iter().any(Token::is_stop_word)
        || tokens[at.saturating_sub(3)..at].iter().any(|before| before.is("a an one as to in into"));
    is_asked_for.then(|| value_term(format.unwrap_or(choice)))
}

impl<'a> Request<'a> {
    pub fn read(brief: &'a Brief, catalogue: &Catalogue) -> Self {
        let text = brief.request.as_str();
        let all = tokens(text);
        let has_files = !brief.files.is_empty() && !brief.inherited;
        let (asking, material) = if has_files { (&all[..], None) } else { divide(text, &all) };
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
        Self { text, clauses, material }
    }
}

/// The tokens that ask, and the text that a colon, a line's end or "saying" sets apart from them, or the JSON
/// that they end with.
fn divide<'a, 'b>(text: &'a str, all: &'b [Token<'a>]) -> (&'b [Token<'a>], Option<&'a str>) {
    let data = text.find(['{', '[']).filter(|&at| at > 0 && serde_json::from_str::<Json>(&text[at..]).is_ok());
    let all = &all[..data.map_or(all.len(), |at| all.partition_point(|token| token.span.end <= at))];
    let divides = |at: &usize| {
        let introduces = all[*at].is(": \n saying") || (all[*at].is("says reads") && all[at - 1].is("that which"));
        let mut next = all[at + 1..].iter().filter(|token| token.kind != Kind::Punctuation).peekable();
        let is_quoted = next.peek().is_none_or(|token| token.kind == Kind::Quote);
        introduces && !is_quoted && !next.take(4).any(|token| token.kind == Kind::Maths)
    };
    let Some(at) = (1..all.len().min(LONGEST_CLAUSE)).find(divides) else { return (all, data.map(|at| &text[at..])) };
    let last_line = all.iter().rposition(|token| token.is("\n")).filter(|_| all[at].is("\n"));
    match last_line {
        Some(last)
            if all.len() - last < at && all[last..].iter().any(|token| token.is(PRONOUNS) || token.is("above")) =>
        {
            (&all[last + 1..], Some(text[..all[last].span.start].trim()))
        }
        _ => (&all[..at], Some(text[all[at].span.end..].trim_start_matches(':').trim())),
    }
}

fn is_third_person(token: &Token) -> bool {
    let has_ending = token.text.ends_with('s') && !token.text.ends_with("ss") && token.text.len() > 3;
    token.kind == Kind::Word && has_ending && !token.is(LINKS) && !token.is_stop_word()
}

fn split(tokens: &[Token]) -> Vec<Range<usize>> {
    let is_joint = |token: &Token| token.is(", and then");
    let starts_clause = |at: usize| {
        let rest = tokens[at..].iter().skip_while(|token| is_joint(token));
        let words: Vec<_> =
            rest.take_while(|token| token.kind != Kind::Punctuation && !is_joint(token)).take(4).collect();
        // "Salt and pepper", "a cat and a dog" and "reads and sorts them" each go on with the same thought.
        let goes_on = words.first().is_none_or(|first| first.is("a an the some") || is_third_person(first));
        !goes_on && words.len() > 1 && words.iter().any(|word| word.is_stop_word() || word.kind != Kind::Word)
    };
    let (mut ranges, mut start) = (Vec::new(), 0);
    for (at, token) in tokens.iter().enumerate().skip(1) {
        let is_first_joint = is_joint(token) && !is_joint(&tokens[at - 1]);
        let ends_sentence =
            token.is(". ; ! ? : \n") && tokens.get(at + 1).is_none_or(|next| next.span.start > token.span.end);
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
    let first = all.iter().position(|token| token.kind != Kind::Punctuation && !token.is(LINKS))?;
    let (links, all) = all.split_at(first);
    if all.iter().take(2).any(|token| token.is(NEGATIONS)) && !all[0].is("i") {
        return None;
    }
    let whole = &text[all[0].span.start..all.last()?.span.end];
    let all = &all[..all.len().min(LONGEST_CLAUSE)];
    let follows =
        |at: usize, reach: usize, words| all[at.saturating_sub(reach)..at].iter().any(|token| token.is(words));
    let is_input = |at: usize| {
        let token = &all[at];
        let names = |file: &crate::brief::Attachment| {
            let extension = file.name.rsplit('.').next().unwrap_or_default().to_lowercase();
            file.name == token.text
                || (names_format(token, &extension) && !follows(at, 2, "a an one single as to into"))
        };
        let is_noun =
            matches!(token.kind, Kind::Word | Kind::Language(_)) && !token.is_stop_word() && at + 1 < all.len();
        brief.files.iter().any(names) || (is_noun && !brief.files.is_empty() && follows(at, 1, "this these"))
    };
    // In "a script that translates", the rest says what the script is to do, and asks nothing of us.
    let describes = |&at: &usize| {
        let is_verb = all.get(at + 1).is_some_and(|next| is_third_person(next) || next.is("can will"));
        all[at].is("that which") && all[at - 1].kind == Kind::Word && !all[at - 1].is_stop_word() && is_verb
    };
    let main = &all[..(2..all.len()).find(describes).unwrap_or(all.len())];
    let is_asking = |at: usize| at < main.len() || (all[at].kind == Kind::FileName && follows(at, 1, "as"));
    // With nothing to translate, "an Italian villa" names no language.
    let is_adjective = |at: usize| {
        let has_noun = all.get(at + 1).is_some_and(|next| next.kind == Kind::Word && !next.is_stop_word());
        matches!(all[at].kind, Kind::Language(_)) && follows(at, 1, "a an the") && has_noun && !has_material
    };
    let kept =
        (0..all.len()).filter(|&at| is_asking(at) && !is_input(at) && !is_adjective(at) && !follows(at, 2, NEGATIONS));
    let tokens: Vec<_> = kept.map(|at| all[at].clone()).collect();
    let (mut gist, mut from) = (String::new(), all[0].span.start);
    for quote in main.iter().filter(|token| token.kind == Kind::Quote) {
        gist.extend([&text[from..quote.span.start], "this"]);
        from = quote.span.end;
    }
    gist += &text[from..main.last()?.span.end];
    let mut terms: Vec<EcoString> = Vec::new();
    let read = |token: &Token| {
        let respelt = (token.kind == Kind::Word && !token.is_stop_word()).then(|| catalogue.respelt(token.text));
        respelt.flatten().map_or_else(|| token.terms(), |term| vec![term])
    };
    for term in (0..tokens.len()).flat_map(|at| read(&tokens[at]).into_iter().chain(choice(&tokens, at))) {
        if !terms.contains(&term) {
            terms.push(term);
        }
    }
    let is_sequel = links.iter().any(|token| token.is("and then"));
    let is_unfamiliar = !terms.iter().any(|term| catalogue.knows(term));
    let is_language = |at: usize| {
        let has_noun = tokens.get(at + 1).is_some_and(|next| next.kind == Kind::Word && !next.is_stop_word());
        matches!(tokens[at].kind, Kind::Language(_)) && !has_noun
    };
    let names_language = has_material && (0..tokens.len()).any(is_language);
    Some(Clause { text: whole, tokens, terms, gist: excerpt(&gist, JUDGED), is_sequel, is_unfamiliar, names_language })
}
