//! Text as tokens, and tokens as the terms by which a request and an offer are compared.

use std::ops::Range;
use std::sync::LazyLock;

use promptscript_core::{EcoString, language};
use regex::Regex;

/// Words that say nothing about a job.
const STOP_WORDS: &str = "a about all also an and any are as at be but by can could did do does each every for from get \
    give has have how i if in into is it its just like make me my need no not now of on one or our out please so some \
    such that the their them then there these they this those to turn u up us want was we what which who will with would \
    you your";
/// How many letters of a word are compared, so that "summary" meets "summarise".
const STEM: usize = 6;
/// The kinds of value that are told by their form.
pub const VALUE_KINDS: [&str; 4] = ["equation", "language", "url", "email"];
const FILE_NAME: &str = r"[\w./-]*\w\w\.[A-Za-z][A-Za-z0-9]{0,4}\b|\w\.[A-Za-z][A-Za-z0-9]{1,4}\b";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Word,
    Punctuation,
    Quote,
    Maths,
    Url,
    Email,
    FileName,
    Number,
    /// Two numbers, as in `800x600`.
    Size,
    /// The name of a human language, with its code.
    Language(&'static str),
}

#[derive(Clone, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    /// Without any quotation marks. An arrow reads as "to".
    pub text: &'a str,
    pub span: Range<usize>,
}

impl Token<'_> {
    /// Whether it is one of these words, which spaces separate.
    pub fn is(&self, words: &str) -> bool {
        self.kind != Kind::Quote && words.split(' ').any(|word| word.eq_ignore_ascii_case(self.text))
    }

    /// What it stands for as a value: in a quotation, `\"` is a quotation mark.
    pub fn value(&self) -> EcoString {
        if self.kind == Kind::Quote { self.text.replace("\\\"", "\"").into() } else { self.text.into() }
    }

    pub fn is_stop_word(&self) -> bool {
        self.is(STOP_WORDS)
    }

    /// A value stands for its kind, so that an example with one language or address serves for any other.
    pub fn terms(&self) -> Vec<EcoString> {
        match self.kind {
            Kind::Word if !self.is_stop_word() => vec![stem(self.text)],
            Kind::Number => vec![self.text.into()],
            Kind::Maths => vec![value_term("equation")],
            Kind::Language(_) => vec![value_term("language")],
            Kind::FileName => {
                vec!["<name>".into(), stem("file"), stem(self.text.rsplit('.').next().unwrap_or_default())]
            }
            Kind::Url => vec![value_term("url")],
            Kind::Email => vec![value_term("email")],
            _ => Vec::new(),
        }
    }
}

pub fn tokens(text: &str) -> Vec<Token<'_>> {
    const PATTERNS: [(Kind, &str); 9] = [
        (Kind::Quote, r#""(?:\\"|[^"])+"|“[^”]+”|«[^»]+»|‘[^’]+’|\B'[^\s'][^\n]*?[^\s]'\B"#),
        (Kind::Url, r#"https?://[^\s<>"]*[^\s<>".,;:!?)]"#),
        (Kind::Email, r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+"),
        (Kind::Maths, r"\$\$[^$]+\$\$|\$[^$\s](?:[^$]*[^$\s])?\$|[^\s\\^:]*(?:\B\\[a-z]{2}|[\w)}]\^[\w{(-])\S*"),
        (Kind::Size, r"[0-9]+ ?(?:x|×|by) ?[0-9]+"),
        (Kind::FileName, FILE_NAME),
        (Kind::Number, r"[0-9]+(?:[.:][0-9]+)?\b"),
        (Kind::Word, r"\w+(?:(?:['’]|;\b)\w+)?|->|→"),
        (Kind::Punctuation, r"[.,;:!?\n=]"),
    ];
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(&PATTERNS.map(|(_, pattern)| format!("({pattern})")).join("|")).expect("a valid pattern")
    });
    let token = |found: regex::Captures| {
        let span = found.get_match().range();
        let kind = PATTERNS[found.iter().skip(1).position(|group| group.is_some())?].0;
        let mut inside = text[span.clone()].chars();
        if kind == Kind::Quote {
            inside.next();
            inside.next_back();
        }
        let text = if kind == Kind::Word && inside.as_str().ends_with(['>', '→']) { "to" } else { inside.as_str() };
        let names_file = || text.len() < 80 && matches!(&tokens(text)[..], [only] if only.kind == Kind::FileName);
        if let Some(module) = text.strip_suffix(".mod").filter(|_| kind == Kind::FileName) {
            return Some(Token { kind: Kind::Word, text: module, span });
        }
        let kind = match kind {
            Kind::Word => language_code(text).map_or(kind, Kind::Language),
            Kind::Quote if names_file() => Kind::FileName,
            kind => kind,
        };
        Some(Token { kind, text, span })
    };
    TOKEN.captures_iter(text).filter_map(token).collect()
}

/// The code of the language that a word names: in English, in another widely used language, or with a slip.
fn language_code(word: &str) -> Option<&'static str> {
    language::code_of(word).or_else(|| {
        let word = word.to_lowercase();
        let mut abroad = include_str!("languages.txt").lines().filter_map(|line| line.split_once(' '));
        // "Russia" is one letter from a language, and is no slip.
        let is_misspelt = |name: &str| {
            word.len() > 6 && word.len().abs_diff(name.len()) < 2 && {
                let name = name.to_lowercase();
                !name.starts_with(&word) && !word.starts_with(&name) && strsim::osa_distance(&word, &name) == 1
            }
        };
        let found = abroad.find(|(_, names)| names.split(' ').any(|name| name == word));
        found.or_else(|| language::known().find(|(_, names)| names.split(',').any(is_misspelt))).map(|(code, _)| code)
    })
}

/// Whether a word is a slip of the pen for a known one, both in lower case. Short words are too alike to tell.
pub fn is_slip(word: &str, known: &str) -> bool {
    let allowed = match word.len().min(known.len()) {
        0..6 => return false,
        6..8 => 1,
        _ => 2,
    };
    word.chars().next() == known.chars().next()
        && word.len().abs_diff(known.len()) <= allowed
        && strsim::osa_distance(word, known) <= allowed
}

/// The term for a value that a request states. It is evidence by itself, whatever the judge makes of the clause.
pub fn value_term(kind: &str) -> EcoString {
    format!("={}", stem(kind)).into()
}

/// A word without its ending. One with a digit is an identifier, and stays whole.
pub fn stem(word: &str) -> EcoString {
    let word = word.to_lowercase();
    if word.contains(|c: char| c.is_ascii_digit()) {
        return word.into();
    }
    let word = word.split(['\'', '’']).next().unwrap_or_default();
    let cut = |ending: &&str| word.strip_suffix(*ending).filter(|rest| rest.len() >= 3);
    ["ing", "ed", "es", "s", "e"].iter().find_map(cut).unwrap_or(word).chars().take(STEM).collect()
}

pub fn terms(text: &str) -> Vec<EcoString> {
    tokens(text).iter().flat_map(Token::terms).collect()
}
