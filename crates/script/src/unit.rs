//! A script and the files that it imports.

use ecow::EcoString;
use promptscript_core::{Diagnostic, Resolver, Source};

use crate::report::Report;
use crate::syntax::ast::{Name, Script};
use crate::syntax::parse;

/// How long a chain of imports may be.
const MAX_IMPORT_DEPTH: usize = 32;

/// One parsed file.
pub struct Unit {
    pub source: Source,
    pub script: Script,
    /// The unit behind each of its imports, where that could be read.
    pub imports: Vec<(EcoString, Option<usize>)>,
}

impl Unit {
    /// A file on its own, whose imports are not followed.
    pub fn parse(source: &Source, report: &mut Report) -> Self {
        let script = parse(source, report).script;
        let imports = script.imports.iter().map(|import| (import.alias.text.clone(), None)).collect();
        Self { source: source.clone(), script, imports }
    }

    /// The unit that an import's name stands for. An unknown name is reported.
    pub fn import(&self, alias: &Name, report: &mut Report) -> Option<usize> {
        if let Some((_, unit)) = self.imports.iter().find(|(name, _)| *name == alias.text) {
            return *unit;
        }
        if !self.script.unreadable.contains(&alias.text) {
            let hint = report.suggest("", &alias.text, self.imports.iter().map(|(name, _)| name));
            let hint = hint.unwrap_or_else(|| format!("import a file first: `import \"…\" as {};`", alias.text));
            let error = Diagnostic::error("unknown-import", format!("nothing is imported as `{}`", alias.text));
            report.add(error.at(alias.span.place(&self.source)).hint(hint));
        }
        None
    }
}

/// Parses a script, which is the first unit, and everything that it imports, each file once.
pub fn load(source: &Source, resolver: &dyn Resolver, report: &mut Report) -> Vec<Unit> {
    let units = vec![Unit::parse(source, report)];
    let mut loader = Loader { resolver, report, units, chain: Vec::new() };
    loader.follow(0);
    loader.units
}

struct Loader<'a> {
    resolver: &'a dyn Resolver,
    report: &'a mut Report,
    units: Vec<Unit>,
    /// The units whose imports are being followed.
    chain: Vec<usize>,
}

impl Loader<'_> {
    fn follow(&mut self, from: usize) {
        self.chain.push(from);
        for index in 0..self.units[from].imports.len() {
            let path = self.units[from].script.imports[index].path.clone();
            match self.open(from, &path.text) {
                Ok(unit) => self.units[from].imports[index].1 = Some(unit),
                Err(error) => self.report.add(error.at(path.span.place(&self.units[from].source))),
            }
        }
        self.chain.pop();
    }

    fn open(&mut self, from: usize, path: &str) -> Result<usize, Diagnostic> {
        let source = self.resolver.import(&self.units[from].source, path)?;
        if let Some(known) = self.units.iter().position(|unit| unit.source.name() == source.name()) {
            let Some(start) = self.chain.iter().position(|unit| *unit == known) else { return Ok(known) };
            let circle = self.chain[start..].iter().chain([&known]).map(|unit| self.units[*unit].source.name());
            let message = format!("these files import each other: {}", circle.collect::<Vec<_>>().join(" → "));
            return Err(Diagnostic::error("import-cycle", message).hint("move what they share to a file of its own"));
        }
        if self.chain.len() >= MAX_IMPORT_DEPTH {
            let message = format!("imports are chained more than {MAX_IMPORT_DEPTH} deep");
            return Err(Diagnostic::error("too-complex", message).hint("import the files that you need directly"));
        }
        let unit = Unit::parse(&source, self.report);
        let handlers = unit.script.handlers.iter().map(|handler| handler.span);
        if let Some(span) = unit.script.body.iter().map(|stmt| stmt.span).chain(handlers).next() {
            let error =
                Diagnostic::error("misplaced-statement", "an imported file may only declare functions and types");
            let hint = "move this into a function, or give the file a `workflow` header and call it with `give`";
            self.report.add(error.at(span.place(&source)).hint(hint));
        }
        let index = self.units.len();
        self.units.push(unit);
        self.follow(index);
        Ok(index)
    }
}
