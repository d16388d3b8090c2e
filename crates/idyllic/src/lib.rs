//! Idyllic: documents that run.
//!
//! A [`Document`] is a [`tree`] with stable ids, and text is a view of it. [`check`] turns either into
//! a program whose machine walks it. Nothing here does I/O or reads a clock.

mod check;
mod directives;
mod document;
mod draft;
mod edit;
mod import;
mod layout;
mod names;
mod plan;
mod problems;
mod run;
pub mod schema;
pub mod survey;
mod syntax;
pub mod tree;

pub use document::{Document, FORMAT, is_tree};
pub use draft::Draft;
pub use edit::{Content, Edit, Edited, Operation, Position};
use promptscript_core::{Checked, Diagnostic, Resolver, Source, Summary};

use crate::names::Names;
use crate::problems::Problems;

/// Checks a stored tree, whose name ends in `.json`, or a text. A tree's places are in its text view.
pub fn check(source: &Source, resolver: &dyn Resolver) -> Checked {
    let mut names = Names::new(resolver);
    match Document::read_with_problems(source, &mut names) {
        Ok((document, problems)) => check::document(&document, &mut names, problems).checked,
        Err(error) => Checked { program: None, diagnostics: vec![*error], summary: Summary::default() },
    }
}

/// The error for running a text that says something other than its stored tree. Layout does not count.
pub fn differs(tree: &Source, text: &Source, resolver: &dyn Resolver) -> Option<Diagnostic> {
    let stored = match Document::from_json(tree) {
        Ok(stored) => stored,
        Err(error) => return Some(*error),
    };
    let span = match Document::read(text, resolver) {
        Ok(written) => import::first_difference(&stored.root.children, &written.root.children)?,
        // Text that the tree printed has its mistakes, which checking the tree reports.
        Err(_) if stored.text() == text.text() => return None,
        Err(errors) => errors.into_iter().find_map(|error| error.place).map_or(0..0, |place| place.span),
    };
    let (tree, name) = (tree.name(), text.name());
    let error =
        Diagnostic::error("text-differs", format!("{name} differs from its tree, {tree}, which is the program"));
    Some(error.at(text.place(span)).label("the first difference").hint(format!(
        "`promptscript doc import {name}` brings these edits into the tree; `promptscript doc text {tree}` shows what it says now"
    )))
}

/// A text or a stored tree in its standard layout.
pub fn format(source: &Source, resolver: &dyn Resolver) -> Result<String, Vec<Diagnostic>> {
    let document = Document::read(source, resolver)?;
    if is_tree(source.name()) {
        return Ok(document.to_json());
    }
    document.reads_back(&mut Names::new(resolver))?;
    Ok(document.text())
}

/// The errors among some diagnostics, if there are any.
fn refuse_errors(problems: Problems) -> Result<(), Vec<Diagnostic>> {
    let errors: Vec<_> = problems.into_sorted().into_iter().filter(Diagnostic::is_error).collect();
    if errors.is_empty() { Ok(()) } else { Err(errors) }
}
