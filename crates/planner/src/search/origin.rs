//! Telling the language that a text is in from the one that it is wanted in.

use crate::words::{Kind, Token};

/// How a language is introduced, from the likeliest to be wanted to the likeliest to be given.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Lead {
    /// "Into French".
    Toward,
    Bare,
    /// "The French letter".
    Described,
    /// "From French", "it is in French", "this French letter".
    From,
}

/// Turns the name of the language that the material is in into an origin. Of two that lead alike, it is the first.
pub fn mark(tokens: &mut [Token]) {
    let mut named: Vec<(usize, &'static str, Lead)> = Vec::new();
    for (at, token) in tokens.iter().enumerate() {
        let Kind::Language(code) = token.kind else { continue };
        // "French and German" are both wanted.
        if named
            .last()
            .is_some_and(|(last, _, lead)| last + 2 == at && tokens[at - 1].is("and or") && *lead < Lead::From)
        {
            return;
        }
        named.push((at, code, lead(tokens, at)));
    }
    let Some(&(_, code, lead)) = named.iter().rev().max_by_key(|(_, _, lead)| *lead) else { return };
    let has_other = named.iter().any(|(_, other, _)| *other != code);
    if lead == Lead::From || (has_other && lead != Lead::Toward) {
        named
            .iter()
            .filter(|(_, other, _)| *other == code)
            .for_each(|(at, _, _)| tokens[*at].kind = Kind::Origin(code));
    }
}

fn lead(tokens: &[Token], at: usize) -> Lead {
    let has_noun = tokens.get(at + 1).is_some_and(Token::is_noun) && !tokens[at + 1].is("version translation please");
    let is_stated =
        |words: &[Token]| words.iter().rev().take(2).any(|word| word.is("is are was were it's its written"));
    match &tokens[..at] {
        [.., last] if last.is("from") => Lead::From,
        [.., last, article] if last.is("from") && article.is("the") => Lead::From,
        [.., last] if last.is("this these") && has_noun => Lead::From,
        // "What is this in French?" states nothing.
        [rest @ .., last] if last.is("in") && is_stated(rest) && !is_asked(rest) => Lead::From,
        [.., last] if last.is("to into in") => Lead::Toward,
        [.., last] if last.is("the my") && has_noun => Lead::Described,
        _ => Lead::Bare,
    }
}

fn is_asked(before: &[Token]) -> bool {
    before.iter().rev().take_while(|token| token.kind != Kind::Punctuation).any(|word| word.is("what what's whats how"))
}
