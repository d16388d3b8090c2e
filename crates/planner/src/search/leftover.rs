//! Finding what a request states and a draft would silently leave out.

use promptscript_core::{Type, excerpt};

use super::chain::Input;
use super::cues::{Cue, format_of, is_everyday_word};
use super::draft::Draft;
use super::request::Clause;
use crate::literal;
use crate::words::{Kind, Token};

/// A value that a request wants used.
struct Stated<'a> {
    token: &'a Token<'a>,
    /// As a parameter would have it.
    value: String,
    sort: Sort,
    /// Whether it goes on with a list, as in `"cat" and "horse"`.
    is_listed: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Sort {
    Address,
    FileName,
    Quotation,
    Language,
    Format,
}

/// What a draft lacks if it has no use for an address, a file's name, a quotation, a language or a format,
/// or makes no recording where one is asked for.
pub fn leftover(draft: &Draft, clauses: &[Clause]) -> Option<String> {
    for cue in clauses.iter().flat_map(|clause| &clause.cues) {
        if let (Cue::Recording(kind), false) = (cue, draft.steps.iter().any(|step| cue.suits(step.offer))) {
            return Some(format!("a module that makes {kind}"));
        }
    }
    let all: Vec<_> = clauses.iter().flat_map(|clause| stated(&clause.tokens)).collect();
    // The second of `"cat" and "horse"` may have begun a clause of its own.
    let has_list = all.iter().any(|stated| stated.sort == Sort::Quotation && stated.is_listed);
    let arguments = || draft.steps.iter().flat_map(|step| &step.arguments);
    let is_bound = |stated: &Stated| {
        let (whole, ending) = (literal(&stated.value), format!(".{}\"", stated.value));
        arguments().any(|(_, given)| *given == whole || (stated.sort == Sort::Format && given.ends_with(&ending)))
    };
    let writes_code = draft.steps.iter().any(|step| step.offer.output == Type::Code);
    let is_used = |stated: &&Stated| {
        let words = stated.token.value();
        let is_input = draft.input == Input::Request
            && (draft.text.contains(words.as_str()) || draft.text.contains(stated.token.text));
        let is_told = draft.steps.iter().any(|step| {
            step.arguments.iter().any(|(name, _)| name.starts_with("instruction"))
                && step.clauses.iter().any(|clause| clause.text.contains(stated.token.text))
        });
        let has_rival =
            all.iter().any(|other| other.sort == stated.sort && other.value != stated.value && is_bound(other));
        match stated.sort {
            Sort::Quotation => is_bound(stated) || is_input || (is_told && !has_list),
            // A chain has one result, so a second language would replace the first.
            Sort::Language if has_rival => false,
            _ if is_bound(stated) => true,
            Sort::Format => !has_rival && (is_input || (is_told && writes_code)),
            _ => !has_rival && (is_input || is_told),
        }
    };
    let unused = all.iter().find(|stated| !is_used(stated))?;
    Some(format!("a use for `{}`: ask for one thing at a time", excerpt(unused.token.text, 60)))
}

fn stated<'a>(tokens: &'a [Token<'a>]) -> Vec<Stated<'a>> {
    let mut found = Vec::<Stated>::new();
    for (at, token) in tokens.iter().enumerate() {
        let before = tokens[..at].iter().rev().find(|token| !token.is("a an one single"));
        let follows = |words| before.is_some_and(|before| before.is(words));
        let (sort, value) = match (token.kind, format_of(token)) {
            (Kind::Email | Kind::Url, _) => (Sort::Address, token.text.into()),
            (Kind::Quote, _) => (Sort::Quotation, token.value().into()),
            (Kind::FileName, _) => (Sort::FileName, token.text.into()),
            (Kind::Language(code), _) => (Sort::Language, code.into()),
            (Kind::Word, Some(extension)) if !is_everyday_word(tokens, at) => (Sort::Format, extension.into()),
            _ => continue,
        };
        let goes_on = follows("and ,") && found.last().is_some_and(|last| last.sort == sort);

        if matches!(sort, Sort::Address | Sort::Quotation) || goes_on || follows("to into in as called named") {
            found.push(Stated { token, value, sort, is_listed: at == 0 || follows("and") || goes_on });
        }
    }
    found
}
