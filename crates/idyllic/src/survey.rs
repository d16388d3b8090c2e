//! What an editor needs to know of a document's text, however broken it is.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use promptscript_core::{EcoString, Json, Offer, Param, Resolver, Source, Type};

use crate::check::{count_param, type_of};
pub use crate::directives::{BUILT_IN as DIRECTIVES, SIMPLE_TYPES};
use crate::names::{Names, find};
pub use crate::names::{RUN_EVENTS, TIME, key};
use crate::plan::Callee;
pub use crate::syntax::SHAPES as HEADERS;
use crate::tree::{Builtin, Id, Kind, Mention, Node, Target};
use crate::{Document, check};

/// What the parser read at one place.
#[derive(Clone, Debug)]
pub enum Spot {
    /// A mention, and whether it follows `watch`.
    Mention { mention: Mention, watching: bool },
    /// The name of a directive.
    Directive(EcoString),
    /// What a directive of this name has in brackets.
    DirectiveArgument(EcoString),
    /// The name of an argument, and those of the arguments before it.
    Argument { callee: Target, given: Vec<EcoString> },
    /// The start of an argument's value.
    Value { callee: Target, name: Option<EcoString> },
}

/// A byte of the text, and what the parser and the checker found there.
#[derive(Default)]
pub(crate) struct Probe {
    pub offset: usize,
    pub spot: Option<(Range<usize>, Spot)>,
    /// The statement whose scope is wanted.
    pub statement: Id,
    pub values: HashMap<EcoString, (Type, Option<Arc<Json>>)>,
    pub event: Option<EcoString>,
}

/// A value that the document has named, or a field of one.
#[derive(Clone, Debug)]
pub struct Named {
    pub name: EcoString,
    pub ty: Type,
    pub schema: Option<Arc<Json>>,
    /// The statement that gives it.
    pub defined: Range<usize>,
}

impl Named {
    /// The fields that it is known to have.
    pub fn fields(&self) -> Vec<Self> {
        let properties = self.schema.as_ref().and_then(|schema| schema["properties"].as_object());
        let field = |(name, schema): (&String, &Json)| Self {
            name: name.into(),
            ty: type_of(schema),
            schema: Some(Arc::new(schema.clone())),
            defined: self.defined.clone(),
        };
        let length = Self { name: "length".into(), ty: Type::Integer, schema: None, defined: self.defined.clone() };
        properties.into_iter().flatten().map(field).chain((self.ty == Type::List).then_some(length)).collect()
    }
}

/// What can be named at one place of a document.
pub struct Survey<'a> {
    /// As much of the document as could be read.
    pub document: Document,
    pub spot: Option<(Range<usize>, Spot)>,
    /// The named values in scope, the newest first.
    pub values: Vec<Named>,
    /// The event of the watch that the place is in.
    pub event: Option<EcoString>,
    names: Names<'a>,
}

/// Checks a text, and gives what the parser and the checker knew at a byte of it. A stored tree has no such places.
pub fn survey<'a>(source: &Source, resolver: &'a dyn Resolver, offset: usize) -> Option<Survey<'a>> {
    let mut names = Names::new(resolver);
    names.probe = Some(Probe { offset, ..Probe::default() });
    let (document, problems) = Document::read_with_problems(source, &mut names).ok()?;
    let above: Vec<&Node> = document.nodes().take_while(|node| node.span.start <= offset).collect();
    let statement = above.iter().rfind(|node| !matches!(node.kind, Kind::Case { .. } | Kind::Otherwise { .. }));
    names.probe.as_mut()?.statement = statement.map(|node| node.id.clone()).unwrap_or_default();
    check::document(&document, &mut names, problems);
    let Probe { spot, statement, mut values, event, .. } = names.probe.take()?;
    let declared = above.iter().rev().filter(|node| node.id != statement);
    let declared = declared.flat_map(|node| node.declares().map(|name| (name, node.span.0.clone())));
    let named = |(name, defined): (&EcoString, _)| {
        values.remove(&key(name)).map(|(ty, schema)| Named { name: name.clone(), ty, schema, defined })
    };
    let values = declared.filter_map(named).collect();
    Some(Survey { document, spot, values, event, names })
}

impl Survey<'_> {
    /// What a dotted name stands for, and the fields to follow from there.
    pub fn resolve(&mut self, spelling: &str, watching: bool) -> Option<(Target, Vec<EcoString>)> {
        self.names.resolve(spelling, watching)?.ok()
    }

    /// A value in scope, or a field of one.
    pub fn value(&self, name: &str, path: &[EcoString]) -> Option<Named> {
        let root = find(name, self.values.iter(), |value| &value.name)?.clone();
        path.iter().try_fold(root, |value, field| find(field, value.fields().iter(), |it| &it.name).cloned())
    }

    /// What calling a function, or changing an object, takes and gives.
    pub fn offer(&mut self, target: &Target) -> Option<Arc<Offer>> {
        match target {
            Target::Function(name) => self.names.offer(name).ok(),
            Target::Store(name, change) => Some(Callee::store(self.names.object(name)?.clone().into(), *change).offer),
            _ => None,
        }
    }

    /// The arguments that a call or a watch can be given.
    pub fn params(&mut self, callee: &Target) -> Vec<Param> {
        match callee {
            Target::Event(name) => self.names.event(name).map(|event| event.params).unwrap_or_default(),
            Target::Builtin(Builtin::Load) => {
                ["first", "last"].map(|name| Param { name: name.into(), required: false, ..count_param() }).into()
            }
            _ => {
                let callee = self.offer(callee).map(Callee::function);
                callee.iter().flat_map(Callee::slots).map(|slot| slot.param).collect()
            }
        }
    }
}
