//! What is wrong and where, for the terminal, JSON, editors and the planner alike.

use std::fmt;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use ecow::EcoString;
use serde::{Deserialize, Serialize};

use crate::Place;

/// How much of a long line is quoted on either side of a place, in bytes.
const CONTEXT: usize = 160;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
    Note,
}

/// A message about a program or its inputs.
#[derive(Clone, Debug)]
pub struct Diagnostic {
    pub severity: Severity,
    /// Words joined by hyphens, such as `unknown-module`.
    pub code: EcoString,
    pub message: String,
    pub place: Option<Place>,
    /// A few words shown under the place.
    pub label: Option<EcoString>,
    /// What to do about it.
    pub hint: Option<EcoString>,
}

impl Diagnostic {
    pub fn new(severity: Severity, code: &str, message: impl Into<String>) -> Self {
        Self { severity, code: code.into(), message: message.into(), place: None, label: None, hint: None }
    }

    pub fn error(code: &str, message: impl Into<String>) -> Self {
        Self::new(Severity::Error, code, message)
    }

    pub fn warning(code: &str, message: impl Into<String>) -> Self {
        Self::new(Severity::Warning, code, message)
    }

    pub fn at(self, place: Place) -> Self {
        Self { place: Some(place), ..self }
    }

    pub fn label(self, label: impl Into<EcoString>) -> Self {
        Self { label: Some(label.into()), ..self }
    }

    pub fn hint(self, hint: impl Into<EcoString>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    pub fn line(&self) -> Option<u32> {
        self.place.as_ref().map(Place::line)
    }

    /// The message above the line that it is about, with or without terminal colours.
    pub fn render(&self, colour: bool) -> String {
        let level = match self.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
            Severity::Note => Level::NOTE,
        };
        let mut group = Group::with_title(level.primary_title(&self.message).id(self.code.as_str()));
        if let Some(place) = &self.place {
            let (text, line) = (place.source.text(), place.line());
            let whole = place.source.line_span(line);
            let clamp = |at: usize| text.floor_char_boundary(at.clamp(whole.start, whole.end));
            let start = clamp(place.span.start);
            let quoted = text[whole.start..clamp(start + 2 * CONTEXT)].trim_end_matches(['\r', '\n']);
            let span = [start, clamp(place.span.end.clamp(start, start + CONTEXT))];
            let [from, to] = span.map(|at| (at - whole.start).min(quoted.len()));
            let mark = AnnotationKind::Primary.span(from..to).label(self.label.as_deref());
            let snippet = Snippet::source(quoted).line_start(line as usize).path(place.source.name());
            group = group.element(snippet.annotation(mark));
        }
        let hint = self.hint.as_deref().map(without_escapes);
        if let Some(hint) = &hint {
            group = group.element(Level::HELP.message(hint));
        }
        let renderer = if colour { Renderer::styled() } else { Renderer::plain() };
        renderer.render(&[group])
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.render(false))
    }
}

impl std::error::Error for Diagnostic {}

impl Serialize for Diagnostic {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serde_json::json!({
            "severity": self.severity,
            "code": self.code,
            "message": self.message,
            "file": self.place.as_ref().map(|place| place.source.name()),
            "line": self.line(),
            "column": self.place.as_ref().map(Place::column),
            "hint": self.hint,
        })
        .serialize(serializer)
    }
}

/// An error that has no place yet: whoever knows the place attaches it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    pub code: EcoString,
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hint: Option<EcoString>,
}

impl Fault {
    pub fn new(code: &str, message: impl Into<String>) -> Self {
        Self { code: code.into(), message: message.into(), hint: None }
    }

    pub fn hint(self, hint: impl Into<EcoString>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub fn at(self, place: Place) -> Diagnostic {
        Diagnostic::from(self).at(place)
    }

    /// The first error of several, for where there is room for only one.
    pub fn first_of(diagnostics: impl IntoIterator<Item = Diagnostic>) -> Self {
        let first = diagnostics.into_iter().find(Diagnostic::is_error);
        first.map_or_else(|| Self::new("internal", "nothing ran, and no reason was given"), Self::from)
    }

    /// The message and the hint as one text, for where there is no room for two.
    pub fn advice(&self) -> String {
        match &self.hint {
            Some(hint) => format!("{}: {hint}", self.message),
            None => self.message.clone(),
        }
    }
}

impl From<Fault> for Diagnostic {
    fn from(fault: Fault) -> Self {
        Self { hint: fault.hint, ..Self::error(&fault.code, fault.message) }
    }
}

impl From<Diagnostic> for Fault {
    fn from(Diagnostic { code, message, hint, .. }: Diagnostic) -> Self {
        Self { code, message, hint }
    }
}

/// The known name that an unknown one most likely means, if any is close.
pub fn nearest<S: AsRef<str>>(name: &str, known: impl IntoIterator<Item = S>) -> Option<S> {
    let name = name.to_lowercase();
    let length = name.chars().count();
    let allowed = (length / 3).clamp(1, 4);
    known
        .into_iter()
        .filter_map(|candidate| {
            let lower = candidate.as_ref().to_lowercase();
            let gap = lower.chars().count().abs_diff(length);
            let distance = (gap <= allowed && length <= 64).then(|| strsim::osa_distance(&name, &lower));
            let extends = length.min(lower.len()) >= 4 && (lower.starts_with(&name) || name.starts_with(&lower));
            let rank = distance.filter(|&d| d <= allowed).or(extends.then_some(allowed + gap))?;
            Some((rank, candidate))
        })
        .min_by_key(|&(rank, _)| rank)
        .map(|(_, candidate)| candidate)
}

/// Text with the control characters that could steer a terminal made harmless.
pub fn without_escapes(text: &str) -> String {
    let steers = |c: char| c.is_control() && !matches!(c, '\n' | '\t');
    text.replace("\r\n", "\n").replace(steers, "\u{fffd}")
}
