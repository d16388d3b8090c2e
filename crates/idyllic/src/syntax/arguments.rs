//! Reading the arguments of a structured call or a watch.

use promptscript_core::Value;

use super::Parser;
use super::marks::{self, is_blank};
use crate::plan::INPUT;
use crate::survey::Spot;
use crate::tree::{Argument, Expression, Mention, Span};

/// How deeply a literal may nest, so that the stored tree stays within what a JSON reader takes.
const MAX_LITERAL_DEPTH: usize = 16;
const VALUES: &str =
    "a value is \"text in quotes\", a number, true, false, a JSON list or object, an @mention or {words for the model}";

impl Parser<'_, '_> {
    /// Reads `(name: value, …)`, if it starts here. After a mistake it skips to the end of the call.
    pub(super) fn arguments(&mut self, callee: &Mention) -> Option<Vec<Argument>> {
        if !self.eat("(") {
            return Some(Vec::new());
        }
        let arguments = self.argument_list(callee);
        if arguments.is_none() {
            loop {
                let line = self.line_at(self.at);
                self.at += line.len();
                match self.following_line().filter(|_| !line.contains(')')) {
                    Some(next) => self.at = next,
                    None => break,
                }
            }
        }
        arguments
    }

    /// Skips white space, but not past the end of the paragraph.
    fn skip_gap(&mut self) {
        self.skip(is_blank);
        let next = self.rest().strip_prefix('\n').map(|next| next.trim_start_matches(is_blank));
        if let Some(next) = next.filter(|next| !next.starts_with(['\n', '}'])) {
            self.at = self.text.len() - next.len();
        }
    }

    fn argument_list(&mut self, callee: &Mention) -> Option<Vec<Argument>> {
        let opening = self.at - 1..self.at;
        let mut arguments = Vec::new();
        loop {
            self.skip_gap();
            if self.eat(")") {
                return Some(arguments);
            }
            if self.rest().is_empty() || self.rest().starts_with('\n') {
                self.problems.error(
                    &opening,
                    "malformed-call",
                    "this `(` is never closed",
                    "end the arguments with `)`",
                );
                return None;
            }
            arguments.push(self.argument(callee, &arguments)?);
            self.skip_gap();
            if !self.eat(",") && self.rest().starts_with(|c| !matches!(c, ')' | '\n')) {
                let hint = "put a comma between arguments and `)` after the last; a quote inside text is `\\\"`";
                self.problems.error(&self.here(), "malformed-call", "a `,` or a `)` should come here", hint);
                return None;
            }
        }
    }

    fn argument(&mut self, callee: &Mention, earlier: &[Argument]) -> Option<Argument> {
        let start = self.at;
        let rest = self.rest();
        let name = &rest[..rest.find(|c: char| !c.is_alphanumeric() && !"_-.".contains(c)).unwrap_or(rest.len())];
        let value =
            rest[name.len()..].trim_start_matches(is_blank).strip_prefix([':', '=']).filter(|_| !name.is_empty());
        self.names.spot(&(start..start + name.len()), || {
            let given = earlier.iter().map(|argument| argument.name.clone().unwrap_or(INPUT.into())).collect();
            Spot::Argument { callee: callee.target.clone(), given }
        });
        if let Some(value) = value {
            self.at = self.text.len() - value.len();
            self.skip_gap();
        }
        let name = value.map(|_| name.into());
        let quoted = self.rest().strip_prefix('"');
        if quoted.is_some() || name.is_some() {
            let length = quoted.map_or(marks::name(self.rest()).len(), |text| 1 + marks::name(text).len());
            let spot = || Spot::Value { callee: callee.target.clone(), name: name.clone() };
            self.names.spot(&(self.at..self.at + length), spot);
        }
        Some(Argument { name, value: self.expression()?, span: Span(start..self.at) })
    }

    pub(super) fn expression(&mut self) -> Option<Expression> {
        let rest = self.rest();
        if let Some(mention) = self.bare_mention() {
            return Some(Expression::Mention(mention));
        }
        if rest.starts_with('{') && !marks::looks_like_json(rest) && !rest.starts_with("{}") {
            return Some(Expression::Dynamic(self.dynamic()));
        }
        // A number or a word does not end itself, as a string or a list does.
        let word = rest.find(|c: char| c.is_whitespace() || ",)".contains(c)).unwrap_or(rest.len());
        let json = if rest.starts_with(['"', '[', '{']) { rest } else { &rest[..word] };
        let mut values = serde_json::Deserializer::from_str(json).into_iter::<Value>();
        let (message, hint) = match values.next() {
            Some(Ok(literal)) if literal.depth() <= MAX_LITERAL_DEPTH => {
                self.at += values.byte_offset();
                return Some(Expression::Literal { literal });
            }
            Some(Ok(_)) => ("this value is nested too deeply", "keep it in a file, and mention that as an object"),
            _ if rest.starts_with(['“', '”', '‘', '\'']) => {
                ("text needs straight double quotes", "write \"like this\"")
            }
            _ if rest.starts_with('"') => (
                "this text is not closed on its line, or has a stray backslash",
                "end it with `\"`; inside it a new line is `\\n`, a quote `\\\"` and a backslash `\\\\`",
            ),
            _ if rest.starts_with(['[', '{']) => {
                ("this is not valid JSON", "a list or an object holds only fixed values")
            }
            _ => ("a value should come here", VALUES),
        };
        self.problems.error(&self.here(), "malformed-call", message, hint);
        None
    }

    /// Reads the unquoted phrase of a timer as its `when`.
    pub(super) fn schedule(&mut self, timer: &Mention) -> Option<Vec<Argument>> {
        let Some(phrase) = marks::enclosed(self.rest(), '(', ')').filter(|phrase| !phrase.contains('"')) else {
            return self.arguments(timer);
        };
        let span = Span(self.at + 1..self.at + 1 + phrase.len());
        self.at = span.end + 1;
        Some(vec![Argument { name: None, value: Expression::Literal { literal: phrase.trim().into() }, span }])
    }
}
