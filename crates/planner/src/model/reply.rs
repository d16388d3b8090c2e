//! Finding the script in a model's reply, however it is wrapped.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

/// A text of the language, within which nothing is a fence, a comment or a variable.
const TEXT: &str = r#"(?s:""".*?""")|"(?:[^"\\\n]|\\.)*""#;

pub enum Reply<'a> {
    Script(&'a str),
    /// No module can do it, for this reason.
    Cannot(&'a str),
    /// Words with no sign of a script.
    Prose(&'a str),
}

fn pattern(pattern: &str) -> Regex {
    Regex::new(pattern).expect("a valid pattern")
}

impl<'a> Reply<'a> {
    pub fn read(reply: &'a str) -> Self {
        static REFUSAL: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)(?:^|[.!,] )[ *_#>`]*CANNOT\b[*_`:\s]*(.*)"));
        static CODE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)[{}]|;\s*$|\$[a-z]|\.mod\b|\w\(|^\s*/[/*]"));
        let block = fenced(reply);
        let text = block.unwrap_or(reply).trim();
        // Within a script, the word is only part of a text.
        let refusal = REFUSAL.captures(text).filter(|found| !text[..found.get_match().start()].contains('"'));
        match refusal.and_then(|found| found.get(1)).map(|reason| reason.as_str().trim_end_matches(['*', '`', ' '])) {
            Some("") => Self::Cannot("no module can do this"),
            Some(reason) => Self::Cannot(reason),
            None if block.is_some() || text.is_empty() || CODE.is_match(text) => Self::Script(text),
            None => Self::Prose(text),
        }
    }
}

/// The first block that is marked as PromptScript, or else the first. The last may be left open.
fn fenced(reply: &str) -> Option<&str> {
    static MARK: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("{TEXT}|```+")));
    static TAG: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?i)(?:(p(?:rompt)?script)\s|[\w-]*[ \t\r]*\n)"));
    let fences: Vec<_> = MARK.find_iter(reply).filter(|mark| mark.as_str().starts_with('`')).collect();
    let blocks = fences.chunks(2).map(|pair| {
        let block = &reply[pair[0].end()..pair.get(1).map_or(reply.len(), regex::Match::start)];
        TAG.captures(block).map_or((true, block), |tag| (tag.get(1).is_none(), &block[tag.get_match().end()..]))
    });
    blocks.min_by_key(|(is_unmarked, _)| *is_unmarked).map(|(_, block)| block)
}

/// A script without its texts and comments.
fn code(script: &str) -> Cow<'_, str> {
    static INERT: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"{TEXT}|//.*|(?s:/\*.*?\*/)")));
    INERT.replace_all(script, " ")
}

/// Whether a script has no statement.
pub fn is_empty(script: &str) -> bool {
    code(script).trim().is_empty()
}

/// Whether a script reads `$file` or `$files` without having set it.
pub fn reads_files(script: &str) -> bool {
    static USE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(\bas\s+)?\$(files?)\b(\s+in\b|\s*=[^=])?"));
    let code = code(script);
    ["file", "files"].iter().any(|name| {
        let first = USE.captures_iter(&code).find(|found| &found[2] == *name);
        first.is_some_and(|found| found.get(1).is_none() && found.get(3).is_none())
    })
}
