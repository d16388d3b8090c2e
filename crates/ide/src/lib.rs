//! What an editor asks of a text in either language, whatever protocol it asks through.
//!
//! The languages' own parsers and checkers say what is known at a place, and this crate words the answer. Nothing
//! here starts a model, a command or a server. Offsets are in bytes, and [`Positions`] converts them.

mod answers;
mod cursor;
mod document;
mod fixes;
mod positions;
mod project;
mod script;

use std::ops::Range;

use promptscript_core::{Diagnostic, Severity, Source};
use promptscript_runtime::{Runtime, UNSTARTED, View, is_document};

pub use self::answers::*;
use self::cursor::Cursor;
pub use self::positions::{Position, Positions};
use self::project::Context;

/// A text that is being edited. Its name is its path in the project, which also tells its language.
pub struct Draft<'a> {
    runtime: &'a Runtime,
    source: &'a Source,
    unsaved: Vec<Source>,
}

impl<'a> Draft<'a> {
    /// A text in a project. For a stored tree, give its text view.
    pub fn new(runtime: &'a Runtime, source: &'a Source) -> Self {
        Self { runtime, source, unsaved: vec![source.clone()] }
    }

    /// Adds the other texts that are open, which stand in for their files.
    pub fn beside(mut self, others: impl IntoIterator<Item = Source>) -> Self {
        self.unsaved.extend(others.into_iter().filter(|other| other.name() != self.source.name()));
        self
    }

    /// What `promptscript check` would report, with fixes.
    pub fn problems(&self) -> Vec<Problem> {
        self.look(|view| view.check(self.source).into_iter().map(|found| Problem::new(found, self.source)).collect())
    }

    /// What can be written at an offset. A long list is cut down to what fits the part that is typed.
    pub fn completions(&self, offset: usize) -> Completions {
        let Completions { span, items, .. } = self.all_completions(offset);
        let typed = self.source.text().get(span.start..offset).unwrap_or_default();
        Completions::new(span, typed, items)
    }

    /// All that can be written at an offset, however much that is.
    pub fn all_completions(&self, offset: usize) -> Completions {
        let cursor = Cursor::new(self.source, offset);
        let complete = if is_document(self.source.name()) { document::complete } else { script::complete };
        let (span, items) = self.look(|view| complete(&self.context(view), &cursor)).unwrap_or((cursor.word, vec![]));
        Completions { span, items, incomplete: false }
    }

    /// What the name at an offset stands for.
    pub fn hover(&self, offset: usize) -> Option<Hover> {
        let (span, Meaning { signature, documentation, .. }) = self.meaning(offset)?;
        Some(Hover { span, signature, documentation })
    }

    /// Where the name at an offset is declared.
    pub fn definition(&self, offset: usize) -> Option<Location> {
        self.meaning(offset)?.1.place.as_ref().map(Location::of)
    }

    /// A script's declarations and handlers, or a document's headings, watches and named results.
    pub fn outline(&self) -> Vec<Symbol> {
        if is_document(self.source.name()) {
            self.look(|view| document::outline(self.source, view.resolver()))
        } else {
            script::outline(self.source)
        }
    }

    /// The text as `promptscript fmt` would lay it out, or the errors that keep it from that.
    pub fn format(&self) -> Result<String, Vec<Diagnostic>> {
        if is_document(self.source.name()) {
            self.look(|view| promptscript_idyllic::format(self.source, view.resolver()))
        } else {
            promptscript_script::format(self.source)
        }
    }

    fn meaning(&self, offset: usize) -> Option<(Range<usize>, Meaning)> {
        let explain = if is_document(self.source.name()) { document::explain } else { script::explain };
        self.look(|view| explain(&self.context(view), self.source, self.source.text().floor_char_boundary(offset)))
    }

    fn look<T>(&self, look: impl FnOnce(&View) -> T) -> T {
        self.runtime.view(&self.unsaved, look)
    }

    fn context<'v>(&'v self, view: &'v View<'v>) -> Context<'v> {
        Context { view, project: self.runtime.project() }
    }
}

impl Problem {
    /// A diagnostic as it is shown in one text. One about another file is put at the start.
    pub fn new(found: Diagnostic, source: &Source) -> Self {
        let is_here = |place: &&promptscript_core::Place| place.source.name() == source.name();
        let here = found.place.as_ref().filter(is_here).map(|place| place.span.clone());
        let here = here.filter(|span| source.text().get(span.clone()).is_some());
        let severity = match found.code.as_str() {
            UNSTARTED => Severity::Note,
            // An editor seldom has the environment that runs have, and a text differs from its tree at the first key.
            "module-not-ready" | "text-differs" => Severity::Warning,
            _ => found.severity,
        };
        let elsewhere = found.place.as_ref().filter(|_| here.is_none()).map(Location::of);
        Self {
            fixes: here.iter().flat_map(|span| fixes::of(&found, source.text(), span)).collect(),
            span: here.unwrap_or_default(),
            severity,
            message: match &elsewhere {
                Some(other) => format!("in {}, line {}: {}", other.file, other.range.start.line + 1, found.message),
                None => found.message,
            },
            code: found.code,
            hint: found.hint,
            elsewhere,
        }
    }
}
