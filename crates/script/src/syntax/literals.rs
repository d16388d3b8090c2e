//! The values of number and text tokens.

use ecow::EcoString;
use promptscript_core::{Diagnostic, Value, units};

use super::Span;
use super::lexer::{Kind, Token};
use super::parser::Parser;
use crate::ops;

/// TeX commands that start like `\n`, `\r` or `\t`. Those that start like `\b` or `\f` need no list, as nobody
/// means a backspace or a form feed.
const TEX: [&str; 24] = [
    "nabla",
    "ne",
    "neg",
    "neq",
    "not",
    "notin",
    "nu",
    "rangle",
    "rceil",
    "rfloor",
    "rho",
    "right",
    "rightarrow",
    "tan",
    "tanh",
    "tau",
    "text",
    "textbf",
    "tfrac",
    "therefore",
    "theta",
    "tilde",
    "times",
    "to",
];

impl Parser<'_> {
    /// Reads a number. One with a unit of time is that many seconds.
    pub(super) fn number(&mut self) -> Value {
        let span = self.bump();
        let text = self.text(span);
        if let Ok(whole) = text.parse::<u64>() {
            return whole.into();
        }
        let (message, hint) = match (text.parse::<f64>(), units::parse_duration(text)) {
            (Ok(number), _) if number.is_finite() => return Value::Float(number),
            (_, Ok(duration)) => return ops::number(duration.as_secs_f64()),
            (Ok(_), _) => ("is too large for a number", "numbers go up to about 1e308"),
            _ => ("is not a number or a duration", "write a number as 1200.5, and a duration with ms, s, m, h or d"),
        };
        self.error("invalid-number", span, format!("`{}` {message}", span.quote(self.source)), hint);
        Value::Int(1)
    }

    /// Reads a text of either kind.
    pub(super) fn string(&mut self) -> EcoString {
        let Token { kind, span, .. } = self.peek();
        self.bump();
        let text = self.text(span);
        if kind == Kind::RawText {
            return text[3..text.len() - 3].replace("\r\n", "\n").into();
        }
        let mut inside = text.chars();
        inside.next();
        inside.next_back();
        let end = span.start as usize + text.floor_char_boundary(text.len() - 1);
        let (mut rest, mut value) = (inside.as_str(), EcoString::new());
        while let Some((before, after)) = rest.split_once('\\') {
            let (meant, length) = self.escape(after, end - after.len() - 1);
            value.push_str(before);
            value.push(meant);
            rest = &after[length..];
        }
        value.push_str(rest);
        value
    }

    /// The character that the backslash at `at` stands for, and how much of what follows belongs to it.
    fn escape(&mut self, after: &str, at: usize) -> (char, usize) {
        let meant = match after.as_bytes().first() {
            Some(&same @ (b'"' | b'\\' | b'/')) => return (same.into(), 1),
            Some(b'u') => return self.unicode(after, at),
            Some(b'n') => '\n',
            Some(b'r') => '\r',
            Some(b't') => '\t',
            Some(b'b') => '\u{8}',
            Some(b'f') => '\u{c}',
            _ => return ('\\', 0),
        };
        let word = &after[..after.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(after.len())];
        if TEX.contains(&word) || (word.len() > 1 && word.starts_with(['b', 'f'])) {
            let message = format!("`\\{word}` starts with the control character `\\{}`", &word[..1]);
            let place = Span::from(at..at + 1 + word.len()).place(self.source);
            let hint = format!("for a real backslash write `\\\\{word}`, or put the text between \"\"\" and \"\"\"");
            self.report.add(Diagnostic::warning("suspicious-escape", message).at(place).hint(hint));
        }
        (meant, 1)
    }

    fn unicode(&mut self, after: &str, at: usize) -> (char, usize) {
        let unit = |from: usize| {
            let digits = after.get(from..from + 4).filter(|digits| digits.bytes().all(|b| b.is_ascii_hexdigit()))?;
            u16::from_str_radix(digits, 16).ok()
        };
        let Some(first) = unit(1) else { return ('\\', 0) };
        let second = unit(7).filter(|_| after.get(5..7) == Some("\\u"));
        if let Some(Ok(meant)) = char::decode_utf16([first].into_iter().chain(second)).next() {
            return (meant, meant.len_utf16() * 6 - 1);
        }
        let hint = "write the character itself, or both halves of the pair";
        self.error("syntax", (at..at + 6).into(), "this escape is half of a character", hint);
        (char::REPLACEMENT_CHARACTER, 5)
    }
}
