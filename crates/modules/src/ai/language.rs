//! Human languages, by code or by name.

use std::sync::LazyLock;

use promptscript_core::language::{code_of, known};
use promptscript_core::{Failure, Model, excerpt};
use regex::Regex;

/// How far from either end of a text a request for a language is looked for, in bytes.
const REQUEST: usize = 200;

pub struct Language {
    /// Its ISO 639 code, if we know it.
    pub code: Option<&'static str>,
    /// What a model is told. Models follow "Zulu" far better than "zu".
    pub name: String,
}

impl Language {
    /// Reads `zu`, `pt-BR` or `isiZulu`. Anything else is passed on as it is written.
    pub fn parse(text: &str) -> Self {
        let text = excerpt(text, 60);
        let base = text.split(['-', '_']).next().unwrap_or_default();
        match known().find(|(code, _)| code.eq_ignore_ascii_case(base)) {
            Some((code, names)) => {
                let name = names.split(',').next().unwrap_or(names);
                Self { code: Some(code), name: if base == text { name.into() } else { format!("{name} ({text})") } }
            }
            None => {
                let code = code_of(&text).or_else(|| text.split([' ', '(', ')']).find_map(code_of));
                Self { code, name: text }
            }
        }
    }

    /// The language that a text asks for in its first or last words, as in "put this into French".
    pub fn requested(text: &str) -> Option<Self> {
        static REQUESTS: LazyLock<Regex> = LazyLock::new(|| {
            let names = known().map(|(_, names)| names.replace(',', "|")).collect::<Vec<_>>().join("|");
            let verb =
                r"translate|translation|how (?:do|would) (?:you|i) say|how to say|(?:say|put|write) (?:this|that|it)";
            let variety = "(?:brazilian|european|mexican|canadian|british|american|simplified|traditional) ";
            let pattern = format!(r"(?is)(?-u:\b)(?:{verb}).*?\s(?:into|in|to)\s+((?:{variety})?(?:{names}))(?-u:\b)");
            Regex::new(&pattern).expect("a valid pattern")
        });
        // Quoted words are the material, even when they name a language.
        static QUOTED: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#""[^"]*"|“[^”]*”"#).expect("a valid pattern"));
        let text = text.trim();
        let (first, last) = (text.lines().next()?, text.lines().next_back()?);
        let end = &last[last.ceil_char_boundary(last.len().saturating_sub(REQUEST))..];
        [&first[..first.floor_char_boundary(REQUEST)], end]
            .into_iter()
            .find_map(|words| Some(Self::parse(&REQUESTS.captures(&QUOTED.replace_all(words, ""))?[1])))
    }

    /// Refuses a language that a small model would only pretend to know.
    pub fn known_to(&self, model: &dyn Model) -> Result<(), Failure> {
        match model.languages() {
            Some(codes) if !codes.iter().any(|code| Some(code.as_str()) == self.code) => {
                let listed: Vec<_> = codes.iter().map(|code| Self::parse(code).name).collect();
                let (model, name, listed) = (model.name(), &self.name, listed.join(", "));
                let message = format!(
                    "{model} is made for {listed} only, not {name}: set a model that knows {name} under [models.main] \
                     in promptscript.toml"
                );
                Err(Failure::new(message).kind("unsupported_language"))
            }
            _ => Ok(()),
        }
    }
}
