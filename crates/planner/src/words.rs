//! Text as tokens, and tokens as the terms by which a request and an offer are compared.

use std::collections::HashSet;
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
const FILE_NAME: &str =
    r"[\w./-]*\w\w\.[A-Za-z][A-Za-z0-9]{0,4}\b|\w\.[A-Za-z][A-Za-z0-9]{1,4}\b|\B\.[a-z]{3,}(?:[._-]\w+)*\b";
/// What is shaped like a file's name but is a format's or a product's.
const NO_FILE: &str = ".txt .pdf .docx .xlsx .pptx .html .csv .json .png .jpg .net node.js next.js vue.js three.js";
/// The marks of Chinese and Japanese, and arrows, with what they read as.
const SPELLINGS: [(&str, &str); 9] = [
    ("->", "to"),
    ("→", "to"),
    ("，", ","),
    ("、", ","),
    ("。", "."),
    ("：", ":"),
    ("？", "?"),
    ("–", "-"),
    ("—", "-"),
];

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
    /// The same, where it is the language that the material is in.
    Origin(&'static str),
    /// A latitude and a longitude, in decimal degrees.
    Point,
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
        let has_marks = self.kind == Kind::Quote && self.text.len() < self.span.len();
        if has_marks { self.text.replace("\\\"", "\"").into() } else { self.text.into() }
    }

    pub fn is_stop_word(&self) -> bool {
        self.kind != Kind::Quote && is_stop_word(self.text)
    }

    /// Whether it could be a noun.
    pub fn is_noun(&self) -> bool {
        self.kind == Kind::Word && !self.is_stop_word()
    }

    /// Whether it is a full-width mark, which needs no space after it.
    pub fn is_wide(&self) -> bool {
        self.kind == Kind::Punctuation && self.span.len() > 1
    }

    /// A value stands for its kind, so that an example with one language or address serves for any other.
    pub fn term(&self) -> Option<EcoString> {
        Some(stem(match self.kind {
            Kind::Word if !self.is_stop_word() => self.text,
            Kind::Number => self.text,
            Kind::Maths => "equation",
            Kind::Language(_) | Kind::Origin(_) => "language",
            Kind::FileName => "file",
            Kind::Url => "url",
            Kind::Email => "email",
            _ => return None,
        }))
    }
}

pub fn tokens(text: &str) -> Vec<Token<'_>> {
    const PATTERNS: [(Kind, &str); 10] = [
        (Kind::Quote, r#""(?:\\"|[^"])+"|“[^”]+”|«[^»]+»|„[^“]+“|「[^」]+」|‘[^’]+’|\B'[^\s'][^\n]*?[^\s]'\B"#),
        (Kind::Url, r#"https?://[^\s<>"]*[^\s<>".,;:!?)]"#),
        (Kind::Email, r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+"),
        (Kind::Maths, r"\$\$[^$]+\$\$|\$[^$\s](?:[^$]*[^$\s])?\$|[^\s\\^:]*(?:\B\\[a-z]{2}|[\w)}]\^[\w{(-])\S*"),
        (Kind::Point, r"-?[0-9]{1,2}\.[0-9]{2,}°? ?[NS]?[,; ] ?(?:lon\w*:? )?-?[0-9]{1,3}\.[0-9]{2,}°?(?: ?[EW]\b)?"),
        (Kind::Size, r"[0-9]+ ?(?:x|×|by) ?[0-9]+"),
        (Kind::FileName, FILE_NAME),
        (Kind::Number, r"[0-9]+(?:[.:][0-9]+)?\b"),
        (Kind::Word, r"\w+(?:(?:['’]|;\b)\w+)?|->|→"),
        (Kind::Punctuation, r"[.,;:!?\n=，、。：？]|\B[-–—]\B"),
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
        let spelling = SPELLINGS.iter().find(|(mark, _)| kind != Kind::Quote && *mark == inside.as_str());
        let text = spelling.map_or(inside.as_str(), |(_, read)| read);
        let names_file = || text.len() < 80 && matches!(&tokens(text)[..], [only] if only.kind == Kind::FileName);
        if let Some(module) = text.strip_suffix(".mod").filter(|_| kind == Kind::FileName) {
            return Some(Token { kind: Kind::Word, text: module, span });
        }
        let kind = match kind {
            Kind::FileName if NO_FILE.split(' ').any(|name| name.eq_ignore_ascii_case(text)) => {
                return Some(Token { kind: Kind::Word, text: text.trim_start_matches('.'), span });
            }
            Kind::Word => language_code(text).map_or(kind, Kind::Language),
            Kind::Quote if names_file() => Kind::FileName,
            kind => kind,
        };
        Some(Token { kind, text, span })
    };
    TOKEN.captures_iter(text).filter_map(token).collect()
}

pub fn is_stop_word(word: &str) -> bool {
    static ALL: LazyLock<HashSet<&str>> = LazyLock::new(|| STOP_WORDS.split(' ').collect());
    ALL.contains(word.to_ascii_lowercase().as_str())
}

/// The code of the language that a word names: in English, in another widely used language, or with a slip.
fn language_code(word: &str) -> Option<&'static str> {
    language::code_of(word).or_else(|| {
        let word = word.replace('İ', "i").to_lowercase();
        let mut abroad = include_str!("languages.txt").lines().filter_map(|line| line.split_once(' '));
        // "Russia" is one letter from a language, and is no slip.
        let is_misspelt = |name: &str| {
            word.len() > 6 && word.len().abs_diff(name.len()) < 2 && {
                let name = name.to_lowercase();
                !name.starts_with(&word) && !word.starts_with(&name) && strsim::osa_distance(&word, &name) == 1
            }
        };
        // A star stands for an ending, or for the words beside a name in a script that has no spaces.
        let is_named = |name: &str| name.strip_suffix('*').map_or(name == word, |part| word.contains(part));
        let found = abroad.find(|(_, names)| names.split(' ').any(is_named));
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
    tokens(text).iter().filter_map(Token::term).collect()
}
