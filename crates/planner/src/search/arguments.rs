//! Giving the values that a request states to the parameters that they suit.

use promptscript_core::{Offer, Param, Type, Value};

use super::chain::Link;
use super::cues::{Cue, format_of, is_everyday_word, names_format};
use super::evidence::Evidence;
use crate::words::{Kind, Token, stem};

/// How sure it is that a value is meant for a parameter.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Claim {
    /// It is the right sort of value.
    Suits,
    /// A preposition leads to it.
    Introduced,
    /// It stands beside the parameter's name.
    Named,
}

/// For each link, its parameters' values. No word is given to two parameters, but a name may also show a format.
pub fn bind<'a>(evidence: &Evidence<'a>, links: &[Link]) -> Vec<Vec<(&'a Param, Value)>> {
    let mut claims = Vec::new();
    for (step, link) in links.iter().enumerate().filter(|(_, link)| link.clause.is_some()) {
        let offer: &'a Offer = &evidence.catalogue.offers[link.offer];
        for (at, clause) in evidence.clauses.iter().enumerate() {
            for (index, token) in clause.tokens.iter().enumerate() {
                for param in &offer.params {
                    let Some((claim, value)) = read(param, &clause.tokens, index) else { continue };
                    let Ok(value) = param.accept(&value) else { continue };
                    // A file's name is for the last file that is made, and a language for the step that is about it.
                    let interest =
                        if token.kind == Kind::FileName { step } else { usize::from(Cue::Language.suits(offer)) };
                    let rank = (claim, interest, link.clause == Some(at), param.required);
                    let is_shared =
                        token.kind == Kind::Size || (token.kind == Kind::FileName && !param.choices.is_empty());
                    claims.push((rank, (at, index, is_shared.then_some(&param.name)), step, param, value));
                }
            }
        }
    }
    claims.sort_by(|a, b| b.0.partial_cmp(&a.0).unwrap_or(std::cmp::Ordering::Equal));
    let (mut bound, mut used) = (vec![Vec::<(&Param, Value)>::new(); links.len()], Vec::new());
    for (_, word, step, param, value) in claims {
        if !used.contains(&word) && bound[step].iter().all(|(other, _)| other.name != param.name) {
            used.push(word);
            bound[step].push((param, value));
        }
    }
    bound
}

pub fn is_called(param: &Param, names: &[&str]) -> bool {
    param.aliases.iter().chain([&param.name]).any(|name| names.contains(&name.as_str()))
}

/// The value that a token gives a parameter, if it gives one.
fn read(param: &Param, tokens: &[Token], at: usize) -> Option<(Claim, Value)> {
    let token = &tokens[at];
    let before = tokens[..at].iter().rev().find(|token| !token.is("= : the of a an"));
    let follows = |words| before.is_some_and(|before| before.is(words));
    let is_name = |token: Option<&Token>| {
        let word = token.filter(|token| token.kind == Kind::Word).map(|token| stem(token.text));
        word.is_some_and(|word| param.aliases.iter().chain([&param.name]).any(|name| stem(name) == word))
    };
    let (is_after_name, is_before_name) = (is_name(before), is_name(tokens.get(at + 1)));
    let is_assigned = is_after_name && tokens[at - 1].is("=");
    let about = |word| param.name.contains(word) || param.description.to_lowercase().contains(word);
    let is_file_name = is_called(param, &["filename", "file", "path"]);
    let is_language = (about("language") || is_called(param, &["lang", "target"])) && !about("programming");
    let is_source = is_called(param, &["source", "from"]);
    let text = || Value::Text(token.value());

    if !param.choices.is_empty() {
        let extension = token.text.rsplit_once('.').filter(|_| token.kind == Kind::FileName).map(|(_, end)| end);
        let chosen = param.choices.iter().find(|choice| {
            let choice = choice.to_text().to_lowercase();
            // An ordinary word, such as "letter", is a choice only where it has to be one.
            let is_wanted =
                param.default.is_null() || is_after_name || is_before_name || !choice.chars().all(char::is_alphabetic);
            is_wanted
                && !is_everyday_word(tokens, at)
                && (names_format(token, &choice) || extension.is_some_and(|end| end.eq_ignore_ascii_case(&choice)))
        });
        let claim = if follows("to into in as") || extension.is_some() { Claim::Introduced } else { Claim::Suits };
        return chosen.map(|choice| (claim, choice.clone()));
    }
    match (&param.ty, token.kind) {
        (Type::Boolean, Kind::Word) if is_name(Some(token)) => Some((Claim::Named, true.into())),
        (Type::Integer | Type::Number, Kind::Size) => {
            let side = ["width", "height"].iter().position(|side| param.name == *side)?;
            let mut sides = token.text.split(|c: char| !c.is_ascii_digit()).filter(|side| !side.is_empty());
            Some((Claim::Suits, Value::parse_json(sides.nth(side)?).ok()?))
        }
        (Type::Integer | Type::Number, Kind::Number) => {
            let next = tokens[at + 1..].iter().find(|next| !next.is("px pixels"));
            let is_side = |side: &str, words| param.name == side && next.is_some_and(|next| next.is(words));
            let is_named =
                is_after_name || is_before_name || is_side("width", "wide") || is_side("height", "high tall");
            let claim = if is_named { Claim::Named } else { param.required.then_some(Claim::Suits)? };
            Some((claim, Value::parse_json(token.text).ok()?))
        }
        (Type::Text | Type::Any, kind) => match kind {
            Kind::Origin(code) => (is_language && is_source).then(|| (Claim::Introduced, code.into())),
            Kind::Language(code) if is_language => (!is_source)
                .then(|| (if follows("to into in") { Claim::Introduced } else { Claim::Suits }, code.into())),
            Kind::Punctuation => None,
            _ if is_assigned => Some((Claim::Named, text())),
            Kind::Word if param.name == "format" && format_of(token).is_some() => {
                format_of(token).map(|extension| (Claim::Introduced, extension.into()))
            }
            Kind::FileName if is_file_name => Some((
                if follows("as to in into called named file it") { Claim::Introduced } else { Claim::Suits },
                text(),
            )),
            Kind::Quote | Kind::Word if is_file_name && follows("called named") => Some((Claim::Introduced, text())),
            Kind::Url if about("url") => Some((Claim::Introduced, text())),
            Kind::Email if (param.destination || about("mail")) && !about("url") => Some((Claim::Introduced, text())),
            // A parameter that is named like a preposition, as `to` is, has not been named by one.
            Kind::Quote | Kind::Word | Kind::Number if is_after_name && before.is_some_and(Token::is_stop_word) => None,
            Kind::Quote if is_after_name => Some((Claim::Named, text())),
            Kind::Word | Kind::Number if is_file_name && !param.required || token.is_stop_word() => None,
            Kind::Word if is_before_name && (param.required || param.name == "folder") => Some((Claim::Named, text())),
            Kind::Word | Kind::Number if is_after_name && (param.required || param.name == "folder") => {
                Some((Claim::Introduced, text()))
            }
            Kind::Quote if param.required && !param.destination => Some((Claim::Suits, text())),
            Kind::Word if param.required && !param.destination && at > 0 => {
                let is_proper = |token: &&Token| token.kind == Kind::Word && token.text.starts_with(char::is_uppercase);
                let name: Vec<_> = tokens[at..].iter().take_while(is_proper).map(|token| token.text).collect();
                (!name.is_empty()).then(|| (Claim::Suits, name.join(" ").into()))
            }
            _ => None,
        },
        _ => None,
    }
}
