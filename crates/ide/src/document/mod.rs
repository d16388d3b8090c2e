//! Answers about Idyllic.

mod complete;
mod explain;

use promptscript_core::{ObjectInfo, ObjectKind, Resolver, Source};
use promptscript_idyllic::survey::survey;
use promptscript_idyllic::tree::{self, Builtin, Node};

pub use self::complete::complete;
pub use self::explain::explain;
use crate::{Kind, Symbol};

const TIMER: &str = "A schedule, such as @time(weekdays 9am) or @time(every 15 minutes).";

/// A document's headings, watches and named results.
pub fn outline(source: &Source, resolver: &dyn Resolver) -> Vec<Symbol> {
    let symbol = |node: &Node| {
        let (name, kind) = match &node.kind {
            tree::Kind::Section { title, .. } => (title.clone(), Kind::Heading),
            tree::Kind::Watch { .. } => (node.headline(), Kind::Event),
            _ => (format!("@{}", node.declares().next()?), Kind::Variable),
        };
        Some(Symbol { name, kind, span: node.span.0.clone() })
    };
    survey(source, resolver, 0).map(|it| it.document.nodes().filter_map(symbol).collect()).unwrap_or_default()
}

fn summary(builtin: Builtin) -> &'static str {
    match builtin {
        Builtin::Load => "Brings an object into scope, whole or as its `first` or `last` items.",
        Builtin::Update => "Adds this run's messages to a log, or stores the latest result in a value.",
        Builtin::Stop => "Ends the run successfully.",
        Builtin::Fail => "Ends the run, and reports the words after it.",
        Builtin::Input => "The run's prompt, files or JSON.",
        Builtin::Event => "Inside a watch, its event.",
        Builtin::Previous => "The latest result.",
    }
}

/// What one of the runtime's own events, such as `run.failed`, announces.
fn run_event(name: &str) -> String {
    let what = if name.ends_with("failed") { "has failed" } else { "waits for a person" };
    format!("Another run of the project {what}.")
}

fn keeping(object: &ObjectInfo) -> String {
    match &object.kind {
        ObjectKind::File(path) => format!("the file {path}"),
        ObjectKind::Value => "a kept value".into(),
        ObjectKind::Log => "a kept log".into(),
    }
}
