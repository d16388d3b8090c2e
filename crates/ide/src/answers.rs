//! What an editor is told. All texts in these are plain, and may come from a project that is not trusted.

use std::ops::Range;

use promptscript_core::{EcoString, Place, Severity};
use serde::Serialize;

use crate::{Position, Positions};

/// How many completions are worth sending. Typing on narrows a longer list.
const MOST: usize = 200;

/// A diagnostic, placed in the text that is being edited.
#[derive(Clone, Debug, Serialize)]
pub struct Problem {
    pub span: Range<usize>,
    pub severity: Severity,
    pub code: EcoString,
    pub message: String,
    pub hint: Option<EcoString>,
    /// The likeliest first.
    pub fixes: Vec<Fix>,
    /// Its place, if that is in a file that this one imports or calls.
    pub elsewhere: Option<Location>,
}

/// A change that mends a problem.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Fix {
    pub title: String,
    pub span: Range<usize>,
    /// What takes the span's place.
    pub text: String,
}

/// A place in a file of the project.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Location {
    /// Its path from the project folder.
    pub file: EcoString,
    pub span: Range<usize>,
    pub range: Range<Position>,
}

impl Location {
    pub(crate) fn of(Place { source, span }: &Place) -> Self {
        Self { file: source.name().into(), span: span.clone(), range: Positions::new(source.text()).range(span) }
    }
}

/// What sort of thing a name stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Keyword,
    Variable,
    Field,
    Function,
    Module,
    Parameter,
    /// One of the values that a parameter allows.
    Choice,
    Type,
    Event,
    Object,
    Directive,
    File,
    Heading,
}

/// One thing that can be written.
#[derive(Clone, Debug, Serialize)]
pub struct Completion {
    pub label: String,
    pub kind: Kind,
    /// Its type or signature, on one line.
    pub detail: String,
    pub documentation: String,
    /// What takes the span's place.
    pub text: String,
}

impl Completion {
    pub(crate) fn new(kind: Kind, label: impl Into<String>) -> Self {
        let label = label.into();
        Self { text: label.clone(), label, kind, detail: String::new(), documentation: String::new() }
    }

    pub(crate) fn about(self, detail: impl ToString, documentation: &str) -> Self {
        Self { detail: detail.to_string(), documentation: documentation.into(), ..self }
    }

    /// Adds what always comes after the name.
    pub(crate) fn then(self, rest: &str) -> Self {
        Self { text: self.text + rest, ..self }
    }
}

/// What can be written in place of a span, the likeliest first. The editor filters them by what is typed.
#[derive(Clone, Debug, Serialize)]
pub struct Completions {
    pub span: Range<usize>,
    pub items: Vec<Completion>,
    /// Whether some were left out, so that the editor should ask again as more is typed.
    pub incomplete: bool,
}

impl Completions {
    pub(crate) fn new(span: Range<usize>, typed: &str, mut items: Vec<Completion>) -> Self {
        let incomplete = items.len() > MOST;
        if incomplete {
            let typed = typed.to_lowercase();
            let start = |item: &Completion| item.label.to_lowercase().find(&typed);
            items.retain(|item| start(item).is_some());
            items.sort_by_cached_key(|item| start(item) != Some(0));
            items.truncate(MOST);
        }
        Self { span, items, incomplete }
    }
}

/// What a name stands for.
#[derive(Clone, Debug, Serialize)]
pub struct Hover {
    pub span: Range<usize>,
    /// To be shown as code.
    pub signature: String,
    pub documentation: String,
}

/// An entry of a text's outline.
#[derive(Clone, Debug, Serialize)]
pub struct Symbol {
    pub name: String,
    pub kind: Kind,
    pub span: Range<usize>,
}

/// What hovering shows of a name, and where going to its definition leads.
pub(crate) struct Meaning {
    pub signature: String,
    pub documentation: String,
    pub place: Option<Place>,
}

impl Meaning {
    pub fn new(signature: impl Into<String>, documentation: impl Into<String>) -> Self {
        Self { signature: signature.into(), documentation: documentation.into(), place: None }
    }

    pub fn at(self, place: Option<Place>) -> Self {
        Self { place, ..self }
    }
}
