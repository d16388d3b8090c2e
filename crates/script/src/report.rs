//! The diagnostics of one pass.

use promptscript_core::{Diagnostic, Severity, Source, nearest};

/// How many errors are listed, and how many lesser diagnostics. More mean that the text is not a script at all.
const MOST: usize = 100;

/// Collects diagnostics, up to a bound.
#[derive(Default)]
pub struct Report {
    diagnostics: Vec<Diagnostic>,
    errors: usize,
    others: usize,
}

impl Report {
    pub fn add(&mut self, diagnostic: Diagnostic) {
        let count = if diagnostic.is_error() { &mut self.errors } else { &mut self.others };
        *count += 1;
        if *count <= MOST {
            self.diagnostics.push(diagnostic);
        }
    }

    pub fn has_errors(&self) -> bool {
        self.errors > 0
    }

    /// Whether further errors are dropped, so that no search for a hint is worth its time.
    pub fn is_full(&self) -> bool {
        self.errors >= MOST
    }

    /// A hint that names the closest known name, written after `prefix`.
    pub fn suggest<S: AsRef<str>>(
        &self,
        prefix: &str,
        name: &str,
        known: impl IntoIterator<Item = S>,
    ) -> Option<String> {
        let close = if self.is_full() { None } else { nearest(name, known) };
        close.map(|close| format!("did you mean `{prefix}{}`?", close.as_ref()))
    }

    /// The diagnostics in the order of their places, those of the main file first.
    pub fn finish(mut self, main: &Source) -> Vec<Diagnostic> {
        fn order<'a>(diagnostic: &'a Diagnostic, main: &Source) -> Option<(bool, &'a str, usize)> {
            let place = diagnostic.place.as_ref()?;
            Some((place.source.name() != main.name(), place.source.name(), place.span.start))
        }
        self.diagnostics.sort_by(|a, b| order(a, main).cmp(&order(b, main)));
        self.diagnostics.dedup_by(|a, b| a.message == b.message && order(a, main) == order(b, main));
        let hidden = self.errors.saturating_sub(MOST) + self.others.saturating_sub(MOST);
        if hidden > 0 {
            let note = Diagnostic::new(Severity::Note, "too-many-problems", format!("{hidden} more are not listed"));
            self.diagnostics.push(note.hint("fix those above and check again"));
        }
        self.diagnostics
    }
}

/// Names as they read in a sentence, with the tail of a long list left out.
pub fn listed<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> String {
    let mut names = names.into_iter();
    let mut shown: Vec<String> = names.by_ref().take(12).map(|name| name.as_ref().to_owned()).collect();
    if names.next().is_some() {
        shown.push("…".into());
    }
    shown.join(", ")
}
