//! The values in a request that call for a certain kind of offer, whatever words surround them.

use promptscript_core::{Offer, Type};

use crate::catalogue::headline;
use crate::words::{Kind, Token};

/// The formats that a result may be asked for in, by extension.
const EXTENSIONS: [&str; 7] = ["pdf", "docx", "xlsx", "pptx", "md", "html", "csv"];
/// The everyday names of formats, by extension.
const FORMATS: [(&str, &str); 5] =
    [("docx", "word"), ("xlsx", "excel"), ("pptx", "powerpoint"), ("md", "markdown"), ("html", "web webpage")];
const RECORDINGS: [(Type, &str); 2] = [(Type::Audio, "audio mp3 wav"), (Type::Video, "video mp4 mov")];

#[derive(Clone, Debug, PartialEq)]
pub enum Cue {
    Equation,
    /// The language that something is wanted in.
    Language,
    /// The language that something is in already.
    Origin,
    Format(&'static str),
    /// Audio or video, as what is wanted.
    Recording(Type),
    FileName,
    Url,
    Email,
    Point,
}

impl Cue {
    /// Whether an offer is made for such a value.
    pub fn suits(&self, offer: &Offer) -> bool {
        let is_about = |word| format!("{} {}", offer.name(), headline(offer)).to_lowercase().contains(word);
        match self {
            Self::Equation => is_about("equation"),
            Self::Language | Self::Origin => is_about("translat") || is_about("language"),
            Self::Format(extension) => formats(offer).any(|format| format == *extension),
            Self::Recording(kind) => offer.output == *kind || offer.input.contains(kind) || offer.output == Type::Code,
            Self::FileName => offer.output != Type::Image && offer.find_param("filename").is_ok(),
            Self::Url => offer.find_param("url").is_ok() || is_about("url"),
            Self::Email => is_about("mail"),
            Self::Point => offer.input.contains(&Type::Coordinates),
        }
    }
}

/// The formats that an offer can be told to make.
pub fn formats(offer: &Offer) -> impl Iterator<Item = &str> {
    let choices = offer.params.iter().flat_map(|param| &param.choices).filter_map(|choice| choice.as_str());
    choices.filter(|choice| EXTENSIONS.contains(choice))
}

/// The cues of a clause, each once.
pub fn cues(tokens: &[Token]) -> Vec<Cue> {
    let mut found = Vec::new();
    for cue in (0..tokens.len()).flat_map(|at| cues_at(tokens, at)).flatten() {
        if !found.contains(&cue) {
            found.push(cue);
        }
    }
    found
}

fn cues_at(tokens: &[Token], at: usize) -> [Option<Cue>; 2] {
    let token = &tokens[at];
    let before = &tokens[at.saturating_sub(3)..at];
    let cue = match token.kind {
        Kind::Maths => Some(Cue::Equation),
        Kind::Language(_) => Some(Cue::Language),
        Kind::Origin(_) => Some(Cue::Origin),
        Kind::Url => Some(Cue::Url),
        Kind::Email => Some(Cue::Email),
        Kind::Point => Some(Cue::Point),
        Kind::FileName => {
            // A text format is as likely to be meant for a plain file.
            let format = EXTENSIONS[..4].iter().find(|extension| token.text.ends_with(&format!(".{extension}")));
            return [Some(Cue::FileName), format.map(|extension| Cue::Format(extension))];
        }
        // "The tables of this PDF" and "a title for my video" speak of a format, and do not ask for it.
        Kind::Word if before.iter().any(|word| word.is("of from")) && before.last().is_some_and(is_definite) => None,
        Kind::Word if before.last().is_some_and(|word| word.is("this these my our")) => None,
        Kind::Word => {
            let is_wanted = !before.iter().any(|word| word.is("the for from of about"));
            let recording = RECORDINGS.into_iter().find(|(_, names)| is_wanted && token.is(names));
            let format = format_of(token).filter(|_| !is_everyday_word(tokens, at));
            format.map(Cue::Format).or(recording.map(|(kind, _)| Cue::Recording(kind)))
        }
        _ => None,
    };
    [cue, None]
}

fn is_definite(token: &Token) -> bool {
    token.is("the that")
}

/// Whether a token names the format with this extension.
pub fn names_format(token: &Token, extension: &str) -> bool {
    token.is(extension) || FORMATS.iter().any(|(known, names)| *known == extension && token.is(names))
}

/// The extension of the format that a token names.
pub fn format_of(token: &Token) -> Option<&'static str> {
    EXTENSIONS.into_iter().find(|extension| names_format(token, extension))
}

/// Whether a format's name has its ordinary sense, as in "word for word" or "to a web address".
pub fn is_everyday_word(tokens: &[Token], at: usize) -> bool {
    let is_introduced = tokens.len() == 1 || tokens[..at].last().is_some_and(|before| before.is("to in into as"));
    let has_noun = tokens.get(at + 1).is_some_and(|after| after.is("doc document file page format version"));
    !has_noun && (tokens[at].is("web") || (tokens[at].text == "word" && !is_introduced))
}
