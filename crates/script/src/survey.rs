//! What an editor needs to know of a script, however broken it is.

use std::ops::Range;

use ecow::EcoString;
use promptscript_core::{Place, Resolver, Source};

use crate::check::probe::Probe;
use crate::check::ty::Ty;
pub use crate::declared::BASIC as BASIC_TYPES;
use crate::report::Report;
use crate::syntax::ast::{Name, TypeKind};
pub use crate::syntax::{CLAUSES, Kind, STARTERS, Span, Token};
use crate::unit::{self, Unit};

/// The tokens of a script, the last of which is `End`.
pub fn tokens(source: &Source) -> Vec<Token> {
    crate::syntax::parse(source, &mut Report::default()).tokens
}

/// What the checker knows of a value.
#[derive(Clone, Debug, Default)]
pub struct ValueType(pub(crate) Ty);

impl ValueType {
    /// The fields that such a value is known to have.
    pub fn fields(&self) -> Vec<(EcoString, Self)> {
        self.0.fields().into_iter().map(|(name, ty)| (name, Self(ty))).collect()
    }

    /// The type of its items, if it is a list.
    pub fn item(&self) -> Option<Self> {
        if let Ty::List(item) = self.0.payload() { Some(Self(Ty::clone(item))) } else { None }
    }

    /// The name of the declared type that its fields come from.
    pub fn declared(&self) -> Option<&EcoString> {
        if let Ty::Record(record) = self.0.payload() { record.name.as_ref() } else { None }
    }
}

/// The type as a script would declare it.
impl std::fmt::Display for ValueType {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.0.written())
    }
}

/// A variable at one point of a script.
#[derive(Clone, Debug)]
pub struct Variable {
    /// Without its `$`.
    pub name: EcoString,
    pub ty: ValueType,
    /// Where it is declared or first assigned.
    pub defined: Option<Range<usize>>,
    /// What it holds, if it is built in.
    pub description: &'static str,
}

/// What a declaration declares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Declares {
    Workflow,
    Function,
    Type,
    /// A field of a type, or a parameter of the workflow.
    Part,
    Handler,
}

/// Something that a file declares.
#[derive(Clone, Debug)]
pub struct Declaration {
    pub what: Declares,
    pub name: EcoString,
    /// The place of its name.
    pub place: Place,
    /// How it is written, without any block.
    pub signature: String,
    /// Its `///` comment.
    pub description: String,
    pub parts: Vec<Declaration>,
}

/// A file that a script imports.
#[derive(Clone, Debug)]
pub struct Import {
    pub alias: EcoString,
    /// The path as the script has it.
    pub path: Range<usize>,
    pub source: Source,
    pub declarations: Vec<Declaration>,
}

/// What can be named at one place of a script.
#[derive(Clone, Debug)]
pub struct Survey {
    /// The variables that have a value when the statement there starts, the newest first.
    pub in_scope: Vec<Variable>,
    /// The variable that is written there.
    pub variable: Option<Variable>,
    pub declarations: Vec<Declaration>,
    pub imports: Vec<Import>,
}

/// Checks a script, and gives what the checker knew at a byte of it.
pub fn survey(source: &Source, resolver: &dyn Resolver, offset: usize) -> Survey {
    let (mut report, mut probe) = (Report::default(), Probe { offset, ..Probe::default() });
    let units = unit::load(source, resolver, &mut report);
    crate::check::check(&units, resolver, &mut report, Some(&mut probe));
    let imports = units[0].script.imports.iter().zip(&units[0].imports).filter_map(|(import, (alias, unit))| {
        let unit = &units[(*unit)?];
        let (path, source) = (import.path.span.range(), unit.source.clone());
        Some(Import { alias: alias.clone(), path, source, declarations: declared_in(unit) })
    });
    let Probe { in_scope, variable, .. } = probe;
    Survey { in_scope, variable, declarations: declared_in(&units[0]), imports: imports.collect() }
}

/// What a file declares, in order.
pub fn outline(source: &Source) -> Vec<Declaration> {
    declared_in(&Unit::parse(source, &mut Report::default()))
}

fn declared_in(Unit { source, script, .. }: &Unit) -> Vec<Declaration> {
    let declaration = |what, name: &Name, keyword: &str, written: Span, description: &str| Declaration {
        what,
        name: name.text.clone(),
        place: name.span.place(source),
        signature: format!("{keyword}{}", written.text(source)),
        description: description.into(),
        parts: Vec::new(),
    };
    let header = script.header.iter().map(|it| {
        let params = it.params.iter().map(|param| {
            let name = Name { text: param.var.name.clone(), span: param.var.span };
            declaration(Declares::Part, &name, "", name.span, &param.description)
        });
        let whole = declaration(Declares::Workflow, &it.name, "workflow ", it.name.span, &it.description);
        Declaration { parts: params.collect(), ..whole }
    });
    let functions = (script.functions.iter())
        .map(|it| declaration(Declares::Function, &it.name, "function ", it.signature, &it.description));
    let types = script.types.iter().map(|it| {
        let fields = if let TypeKind::Record(fields) = &it.ty.kind { &fields[..] } else { &[] };
        let fields = fields
            .iter()
            .map(|it| declaration(Declares::Part, &it.name, "", it.name.span.to(it.ty.span), &it.description));
        let whole = declaration(Declares::Type, &it.name, "type ", it.name.span.to(it.ty.span), &it.description);
        Declaration { parts: fields.collect(), ..whole }
    });
    let handlers = script.handlers.iter().map(|it| {
        declaration(Declares::Handler, &Name { text: it.span.quote(source).into(), span: it.span }, "", it.span, "")
    });
    let mut all: Vec<_> = header.chain(functions).chain(types).chain(handlers).collect();
    all.sort_by_key(|it| it.place.span.start);
    all
}
