//! The PromptScript language: its syntax, checker, formatter and machine.
//!
//! A source is parsed (`syntax`), joined by the files that it imports (`unit`), checked (`check`) and compiled
//! (`compile`) to register code (`bytecode`), which a `machine` runs. Nothing here does I/O.

mod bytecode;
mod check;
mod compile;
mod declared;
mod format;
mod library;
mod machine;
mod ops;
mod report;
mod spelling;
pub mod survey;
mod syntax;
mod unit;

use std::sync::Arc;

pub use declared::{Declarations, declarations};
pub use format::format;
pub use library::{FunctionInfo, functions};
use promptscript_core::{Checked, Program, Resolver, Source};

/// Checks a script and what it imports, reports every problem, and compiles it if none is an error.
pub fn check(source: &Source, resolver: &dyn Resolver) -> Checked {
    let mut report = report::Report::default();
    let units = unit::load(source, resolver, &mut report);
    let (analysis, summary) = check::check(&units, resolver, &mut report, None);
    let program = (!report.has_errors()).then(|| Arc::new(compile::compile(&units, analysis)) as Arc<dyn Program>);
    Checked { program, diagnostics: report.finish(source), summary }
}
