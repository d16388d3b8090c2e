//! Calls of modules.

use std::sync::Arc;

use promptscript_core::{Diagnostic, EffectKind, Fit, Manifest, Offer, Param, Type, Value};

use super::flow::Known;
use super::ty::{Shape, Ty};
use super::usage::{Times, Used};
use super::{Checker, Enclosure};
use crate::bytecode::LAST_OUTPUT;
use crate::report::listed;
use crate::syntax::Span;
use crate::syntax::ast::{Closure, Expr, Give, Name, Target};
use crate::{library, ops};

/// A hint that says what a parameter is for.
pub fn about(param: &Param) -> String {
    match param.description.trim_end_matches('.') {
        "" => format!("give `{}` {}", param.name, param.ty.described()),
        description => format!("`{}`: {description}", param.name),
    }
}

impl<'a> Checker<'a> {
    pub(super) fn give(&mut self, give: &'a Give, span: Span) {
        let input = give.input.as_ref().map_or(Ty::Any, |input| self.expr(input));
        let params: Vec<Ty> = give.params.iter().map(|(_, value)| self.expr(value)).collect();
        self.policy(give);
        let declared = give.ty.as_ref().map(|ty| self.types.schema(self.unit, ty, self.report).map(Arc::new));
        let mut output = Ty::Any;
        if let Some(offer) = self.offer(&give.target, &input) {
            self.input(&offer, give, &input);
            self.params(&offer, give, &params);
            self.declared_output(&offer, give);
            self.hazards(&offer, give);
            self.note(Used::Call(offer.clone()), give.target.span);
            output = match &declared {
                Some(schema) => Ty::offered(&Type::Json, schema.as_deref()),
                None => Ty::offered(&offer.output, offer.output_schema.as_deref()),
            };
            let _ = give.offer.set(offer);
        }
        declared.flatten().into_iter().for_each(|schema| _ = give.schema.set(schema));

        let result = Known::of(Ty::Result(output.into()), Some(give.target.span));
        give.binding.iter().for_each(|binding| self.write(binding, result.clone()));
        self.scope.flow.assign(LAST_OUTPUT, result);
        self.made(give);
        give.undo.iter().for_each(|undo| self.undo(undo, span));
        if let Some(otherwise) = &give.otherwise {
            let failed = self.inside(|at| at.recovering = true, |this| this.path(otherwise, span));
            let paths = vec![failed, self.path(&[], span)];
            self.scope.flow.merge(paths);
        }
    }

    fn policy(&mut self, give: &'a Give) {
        give.retry.iter().for_each(|attempts| _ = self.count(attempts, "retry", 1));
        [&give.backoff, &give.timeout].into_iter().flatten().for_each(|length| self.duration(length));
        if let (Some(backoff), None) = (&give.backoff, &give.retry) {
            let message = "`backoff` is the pause between attempts, but this call has no `retry`";
            self.warn("unused-value", backoff.span, message, "add `retry 3`, which makes three attempts in all");
        }
    }

    /// The manifest of a module. One that is unknown or unusable is reported.
    pub(super) fn module(&mut self, name: &Name) -> Option<Arc<Manifest>> {
        match self.modules.entry(name.text.clone()).or_insert_with(|| self.resolver.module(&name.text)).clone() {
            Some(Ok(manifest)) => return Some(manifest),
            Some(Err(fault)) => self.add(fault.into(), name.span),
            None => {
                let known = if self.report.is_full() { Vec::new() } else { self.resolver.module_names() };
                let close = self.report.suggest("", &name.text, known.iter()).map(|hint| hint.replace("`?", ".mod`?"));
                let hint = close.unwrap_or_else(|| {
                    "`promptscript modules` lists them all; add your own under [modules] in promptscript.toml".into()
                });
                self.error("unknown-module", name.span, format!("there is no module `{}.mod`", name.text), hint);
            }
        }
        None
    }

    /// The offer that a call means: the one it names, the default, or the only one that takes its input.
    fn offer(&mut self, target: &Target, input: &Ty) -> Option<Arc<Offer>> {
        let manifest = self.module(&target.module)?;
        let named = target.member.as_ref().map(|member| member.text.as_str());
        if let Some(offer) = manifest.offer(named) {
            return Some(offer.clone());
        }
        let (module, functions) =
            (&target.module.text, manifest.offers.iter().filter_map(|offer| offer.function.as_ref()));
        if let Some(member) = &target.member {
            let hint = match self.report.suggest("", &member.text, functions.clone()) {
                Some(close) => close,
                None if functions.clone().next().is_none() => {
                    format!("it has no functions, so write just `{module}.mod`")
                }
                None => format!("its functions are {}", listed(functions)),
            };
            self.error(
                "unknown-function",
                member.span,
                format!("{module}.mod has no function `{}`", member.text),
                hint,
            );
            return None;
        }
        let takes_it = |offer: &&Arc<Offer>| offer.input.is_empty() || input.fits(&offer.input) != Fit::No;
        let fitting: Vec<_> = manifest.offers.iter().filter(takes_it).collect();
        let (message, hint) = match (&fitting[..], &manifest.offers[..]) {
            (&[only], _) | (_, [only]) => return Some(only.clone()),
            (_, []) => ("has nothing to call", "its events are handled with `on`".into()),
            _ => (
                "has several functions, and this names none",
                format!("write one after `{module}.mod.`: {}", listed(functions)),
            ),
        };
        self.error("ambiguous-function", target.span, format!("{module}.mod {message}"), hint);
        None
    }

    fn input(&mut self, offer: &Offer, give: &Give, ty: &Ty) {
        let wanted = &offer.input[..];
        if wanted.is_empty() || wanted.contains(&Type::Any) {
            return;
        }
        let takes = || format!("{offer} takes {}", Type::either(wanted));
        let Some(input) = give.input.as_ref().filter(|_| *ty != Ty::Null) else {
            let (message, hint) =
                (format!("{}, but is given nothing", takes()), format!("write `give $input to {offer}`"));
            return self.error(
                "incompatible-input",
                give.input.as_ref().map_or(give.target.span, |input| input.span),
                message,
                hint,
            );
        };
        if ty.fits(wanted) == Fit::No {
            let error = Diagnostic::error("incompatible-input", format!("{}, but this is {}", takes(), ty.described()));
            return self.add(self.traced(error.hint(self.bridge(ty, wanted)), ty, input), input.span);
        }
        self.written_path(input, wanted);
        self.path_as_text(offer, input);
        if let (Some(Value::Text(text)), [Type::Json]) = (input.as_literal(), wanted)
            && text.trim_start().starts_with(['{', '['])
            && let Err(fault) = library::json(text)
        {
            self.add(fault.into(), input.span);
        }
    }

    /// Notes a text that is written where only a file will do, so that the runtime can look for the file.
    fn written_path(&mut self, expr: &Expr, wanted: &[Type]) {
        if let Some(Value::Text(path)) = expr.as_literal()
            && Type::Text.fits_any(wanted) == Fit::No
        {
            self.note(Used::Path(path.clone()), expr.span);
        }
    }

    /// A hint on how to get from one type to another.
    fn bridge(&self, given: &Ty, wanted: &[Type]) -> String {
        if given.shape() == Shape::List {
            return "give it one item at a time: `foreach $item in $list { give $item to … }`".into();
        }
        if given.shape() == Shape::Text && wanted.contains(&Type::File) {
            return "`$file` is the supplied file, and file_writer.mod makes a new one of a text".into();
        }
        let from = given.offered_as();
        let gives_it = |offer: &&Arc<Offer>| {
            wanted.contains(&offer.output) || (offer.output.is_file() && offer.output.fits_any(wanted) == Fit::Yes)
        };
        // An offer that takes this very type, and asks no model, is the likeliest.
        let rank = |offer: &&Arc<Offer>| {
            (!offer.input.contains(&from), !wanted.contains(&offer.output), offer.ai, offer.effect)
        };
        let offers = if self.report.is_full() { Vec::new() } else { self.resolver.offers() };
        let takes_it =
            |offer: &&Arc<Offer>| !offer.input.contains(&Type::Any) && from.fits_any(&offer.input) == Fit::Yes;
        let changes_nothing = |offer: &&Arc<Offer>| offer.effect != EffectKind::Write || offer.input.contains(&from);
        match offers.iter().filter(gives_it).filter(takes_it).filter(changes_nothing).min_by_key(rank) {
            Some(offer) => {
                format!("{offer} takes {} and gives {}", Type::either(&offer.input), offer.output.described())
            }
            None => format!("`promptscript modules` shows which modules give {}", Type::either(wanted)),
        }
    }

    fn params(&mut self, offer: &Offer, give: &Give, types: &[Ty]) {
        let (mut given, mut misspelt) = (Vec::new(), false);
        for ((name, value), ty) in give.params.iter().zip(types) {
            let Ok(param) = offer.find_param(&name.text).map_err(|fault| self.add(fault.into(), name.span)) else {
                misspelt = true;
                continue;
            };
            given.push((&param.name, name.span));
            let wanted = std::slice::from_ref(&param.ty);
            let error = match ops::constant(value) {
                Some(Value::Null) if !param.required => None,
                Some(literal) if !param.ty.is_file() => param.accept(&literal).err().map(Diagnostic::from),
                _ => (ty.fits(wanted) == Fit::No).then(|| {
                    let message =
                        format!("`{}` must be {}, but this is {}", param.name, param.ty.described(), ty.described());
                    self.traced(Diagnostic::error("invalid-parameter", message), ty, value)
                }),
            };
            match error {
                Some(error) => self.add(error.hint(about(param)), value.span),
                None => self.written_path(value, wanted),
            }
        }
        let is_missing = |param: &&Param| param.required && param.default.is_null() && !param.from_chat && !misspelt;
        for param in
            offer.params.iter().filter(is_missing).filter(|param| given.iter().all(|(name, _)| **name != param.name))
        {
            let message = format!("{offer} needs the parameter `{}`", param.name);
            self.error(
                "missing-parameter",
                give.target.span,
                message,
                format!("add `with {}=…` ({})", param.name, about(param)),
            );
        }
        self.distinct("a value for the parameter", given);
    }

    fn declared_output(&mut self, offer: &Offer, give: &Give) {
        match &give.ty {
            None if offer.needs_type => {
                let hint = "declare one with `type Name { … }`, and write `as $result: Name`";
                self.error("missing-type", give.target.span, format!("{offer} needs to know the type to give"), hint);
            }
            Some(ty) if offer.output.is_file() => {
                let message = format!("{offer} gives {}, which no declared type describes", offer.output.described());
                self.error(ops::MISMATCH, ty.span, message, "remove the type, or give the file to extract.mod next");
            }
            _ => {}
        }
    }

    /// Warns of a write that a model's verdict alone lets through, and of one that a transaction cannot take back.
    fn hazards(&mut self, offer: &Offer, give: &Give) {
        self.approved |= offer.module == "approve";
        let writes = offer.effect == EffectKind::Write;
        if let Some(judgement) = self.at.judged_by.filter(|_| writes && !offer.ai && !self.approved) {
            let message =
                format!("only the `~=` on line {} guards this write, and its text can sway it", self.line(judgement));
            let hint =
                "add an exact test, or ask approve.mod first; if the module changes nothing, declare its `effect`";
            self.warn("judged-write", give.target.span, message, hint);
        }
        if self.at.strict && self.at.enclosure != Enclosure::Undo {
            let bare = (writes && give.undo.is_none()).then_some(give.target.span);
            if let Some(earlier) = std::mem::replace(&mut self.bare_write, bare) {
                let message = "this write has no `undo`, so it stays if a later call in the transaction fails";
                self.warn("missing-undo", earlier, message, "add `undo { … }` to it, or make it the last call");
            }
        }
    }

    fn undo(&mut self, undo: &'a Closure, span: Span) {
        // A function cannot tell whether its caller is in a transaction.
        if !self.at.strict && self.at.function.is_none() {
            let hint = "put this call and the ones that may fail after it in `transaction { … }`";
            self.error("misplaced-statement", span, "an `undo` only runs in a transaction", hint);
        }
        let (exits, uses) = (self.exits, self.uses.len());
        self.isolated(undo, "an `undo` runs later on a copy of the variables, so use a new name", |this| {
            this.inside(
                |at| {
                    (at.enclosure, at.in_loop, at.strict, at.in_try, at.judged_by) =
                        (Enclosure::Undo, false, true, false, None)
                },
                |this| {
                    this.arm(|this| this.nested(&undo.body, span));
                    this.exits = exits;
                },
            );
        });
        Times { least: 0, most: Some(1) }.multiply(&mut self.uses[uses..]);
    }
}
