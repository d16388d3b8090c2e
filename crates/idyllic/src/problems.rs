//! The diagnostics of one document.

use std::collections::HashSet;
use std::ops::Range;

use promptscript_core::{Diagnostic, Fault, Severity, Source};

/// How many errors, and how many warnings, are worth reading.
const MOST: usize = 100;

/// Collects diagnostics: one error for each place, and only so many in all.
pub struct Problems {
    pub source: Source,
    found: Vec<Diagnostic>,
    errors: HashSet<usize>,
    warnings: usize,
}

impl Problems {
    pub fn new(source: Source) -> Self {
        Self { source, found: Vec::new(), errors: HashSet::new(), warnings: 0 }
    }

    pub fn error(&mut self, span: &Range<usize>, code: &str, message: impl Into<String>, hint: impl AsRef<str>) {
        self.fault(span, Fault::new(code, message).hint(hint.as_ref()));
    }

    pub fn fault(&mut self, span: &Range<usize>, fault: Fault) {
        if !self.is_full() && self.errors.insert(span.start) {
            self.found.push(fault.at(self.source.place(span.clone())));
        }
    }

    /// Keeps quiet about a place whose errors would only follow from one that is reported already.
    pub fn excuse(&mut self, span: &Range<usize>) {
        self.errors.insert(span.start);
    }

    pub fn warn(&mut self, span: &Range<usize>, code: &str, message: impl Into<String>, hint: impl AsRef<str>) {
        self.warnings += 1;
        if self.warnings <= MOST {
            self.found.push(Diagnostic::warning(code, message).at(self.source.place(span.clone())).hint(hint.as_ref()));
        }
    }

    /// Whether more errors would be dropped, so that working out their hints is wasted.
    pub fn is_full(&self) -> bool {
        self.errors.len() >= MOST
    }

    pub fn has_errors(&self) -> bool {
        !self.errors.is_empty()
    }

    /// In the order of their places. Warnings wait until the errors are gone, which often cause them.
    pub fn into_sorted(mut self) -> Vec<Diagnostic> {
        let more = self.is_full() || (self.warnings > MOST && !self.has_errors());
        if self.has_errors() {
            self.found.retain(Diagnostic::is_error);
        }
        self.found.sort_by_key(|found| found.place.as_ref().map(|place| place.span.start));
        if more {
            self.found.push(Diagnostic::new(Severity::Note, "too-many-problems", format!("only {MOST} are shown")));
        }
        self.found
    }
}
