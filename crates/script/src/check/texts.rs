//! Texts that are taken as they stand, where the author seems to expect more of them.

use promptscript_core::{Diagnostic, Offer, Type, Value};

use super::Checker;
use super::flow::Assigned;
use super::scope::BUILT_IN;
use super::ty::{Shape, Ty};
use crate::ops::MISMATCH;
use crate::spelling;
use crate::syntax::Span;
use crate::syntax::ast::{Expr, ExprKind, Operator};

/// The extensions that make a text look like the name of a file.
const EXTENSIONS: [&str; 18] = [
    "csv", "doc", "docx", "eml", "htm", "html", "jpeg", "jpg", "json", "md", "odt", "pdf", "png", "pptx", "rtf", "txt",
    "xls", "xlsx",
];

impl Checker<'_> {
    /// Warns of a text that names a variable, as it would in a language that fills them in.
    pub(super) fn interpolation(&mut self, text: &str, span: Span) {
        let has_value = |name: &str| {
            let assigned = |slot: &u32| self.scope.flow.get(*slot).assigned != Assigned::No;
            self.scope.names.get(name).is_some_and(assigned) || BUILT_IN.iter().any(|(known, _)| *known == name)
        };
        let mut names = text.match_indices('$').filter_map(|(at, _)| {
            let rest = text[at + 1..].strip_prefix('{').unwrap_or(&text[at + 1..]);
            let (name, after) =
                rest.split_at(rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len()));
            // `$x$` and `$x^2$` are TeX.
            (!after.starts_with(['$', '^'])).then_some(name)
        });
        if let Some(name) = names.find(|name| has_value(name))
            && !span.text(self.source()).ends_with("\"\"\"")
        {
            let hint = format!("join it: `\"…\" + ${name}`; a text between \"\"\" and \"\"\" may hold any `$`");
            self.warn("literal-text", span, format!("`${name}` is not filled in: a text stays as it is written"), hint);
        }
    }

    /// Warns of a path that is given to a module which takes it for the content.
    pub(super) fn path_as_text(&mut self, offer: &Offer, input: &Expr) {
        let Some(text) = input.as_literal().and_then(Value::as_str) else { return };
        let takes_files = offer.input.iter().any(Type::is_file);
        let takes_content = offer.input.contains(&Type::Text) && (offer.ai || takes_files);
        let first_word = text.split_whitespace().next().unwrap_or_default();
        let is_path = (first_word == text || first_word.contains('/')) && !text.contains(['\n', ':']);
        let extension = text.rsplit_once('.').map(|(_, extension)| extension.to_lowercase());
        if takes_content && is_path && extension.is_some_and(|extension| EXTENSIONS.contains(&extension.as_str())) {
            let message = format!("{offer} gets these characters, not the file that they name");
            let hint = match takes_files {
                true => format!("for the file, write `{{ path: \"{text}\" }}`"),
                false => "give the path to unpack.mod first, which reads the file's text".into(),
            };
            self.warn("literal-text", input.span, message, hint);
        }
    }

    /// Refuses `+` of a text and a duration, which would join the seconds to it. `before` is the operand on its left.
    pub(super) fn joined_duration(&mut self, left: &Ty, before: Option<&Expr>, operand: &Expr) {
        let is_label =
            before.and_then(Expr::as_literal).and_then(Value::as_str).is_some_and(|it| !spelling::is_time(it));
        if left.shape() == Shape::Text && !is_label && self.is_duration(operand) {
            let message = "`+` would join this duration to a text, as a number of seconds";
            self.will_fail(Diagnostic::error(MISMATCH, message).hint(spelling::TIME_HINT), operand.span);
        }
    }

    /// Whether it is a number with a unit of time, or a multiple of one.
    fn is_duration(&self, expr: &Expr) -> bool {
        match &expr.kind {
            ExprKind::Literal(value) => {
                value.as_f64().is_some() && expr.span.text(self.source()).ends_with(char::is_alphabetic)
            }
            ExprKind::Negate(inner) => self.is_duration(inner),
            ExprKind::Chain(first, rest) if rest.iter().all(|(op, _)| *op == Operator::Multiply) => {
                self.is_duration(first) || rest.iter().any(|(_, factor)| self.is_duration(factor))
            }
            _ => false,
        }
    }
}
