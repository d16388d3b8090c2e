//! The header, handlers, and the names that a file declares.

use ecow::{EcoString, eco_format};
use foldhash::HashSet;
use promptscript_core::schedule::Schedule;
use promptscript_core::{EventOffer, Object, Param, Value, Watch};

use super::Checker;
use super::flow::Known;
use super::ty::Ty;
use crate::bytecode::{self, Preset};
use crate::declared::BASIC;
use crate::report::listed;
use crate::syntax::ast::{Cause, Expr, Handler, Header, Name, Parameter, Target};
use crate::syntax::{KEYWORDS, Span};
use crate::{library, ops};

impl<'a> Checker<'a> {
    /// Reports each name that an earlier one already took.
    pub(super) fn distinct<'n>(&mut self, what: &str, names: impl IntoIterator<Item = (&'n EcoString, Span)>) {
        let mut seen = HashSet::default();
        for (name, span) in names.into_iter().filter(|(name, _)| !seen.insert(*name)) {
            let message = format!("there is already {what} `{name}`");
            self.error("duplicate-name", span, message, "remove or rename one of the two");
        }
    }

    /// Checks the names of a file's imports, types and functions.
    pub(super) fn declarations(&mut self, unit: usize) {
        self.unit = unit;
        let script = &self.units[unit].script;
        let named = |name: &'a Name| (&name.text, name.span);
        self.distinct("an import named", script.imports.iter().map(|import| named(&import.alias)));
        self.distinct("a type", script.types.iter().map(|decl| named(&decl.name)));
        self.distinct("a function", script.functions.iter().map(|function| named(&function.name)));
        for decl in &script.types {
            self.types.declared(unit, decl, self.report);
        }
        let types = script.types.iter().map(|decl| &decl.name).filter(|name| BASIC.contains(&name.text.as_str()));
        let is_taken = |name: &str| {
            KEYWORDS.contains(&name) || matches!(name, "within" | "yield") || library::find(name).is_some()
        };
        let functions = script.functions.iter().map(|function| &function.name).filter(|name| is_taken(&name.text));
        for name in types.chain(functions) {
            let message = format!("`{}` is built in, and cannot be declared again", name.text);
            self.error("duplicate-name", name.span, message, "choose another name");
        }
    }

    /// Checks a list of parameters. If they are passed by position, those with defaults must come last.
    pub(super) fn parameters(&mut self, params: &'a [Parameter], positional: bool) {
        self.distinct("a parameter", params.iter().map(|param| (&param.var.name, param.var.span)));
        params
            .iter()
            .filter_map(|param| param.default.as_ref())
            .for_each(|default| _ = self.literal(default, "a default"));
        let late = params.iter().skip_while(|param| param.default.is_none()).find(|param| param.default.is_none());
        if let Some(param) = late.filter(|_| positional) {
            let message = format!("`${}` has no default, but comes after a parameter that has one", param.var.name);
            self.error("wrong-arguments", param.var.span, message, "put the parameters with defaults last");
        }
    }

    /// The value of something that must be known before the run.
    fn literal(&mut self, expr: &'a Expr, what: &str) -> Option<Value> {
        let value = ops::constant(expr);
        match value {
            Some(_) => _ = self.expr(expr),
            None => {
                let message = format!("{what} must be written out, as it is needed before anything runs");
                self.error("not-a-literal", expr.span, message, "write a plain value, such as \"text\", 3 or null");
            }
        }
        value
    }

    pub(super) fn header(&mut self, header: &'a Header) {
        self.parameters(&header.params, false);
        let offer = self.types.offer(header, self.report);
        for (param, written) in offer.params.iter().zip(&header.params) {
            let ty = match Ty::offered(&param.ty, param.schema.as_deref()) {
                Ty::Of(promptscript_core::Type::Text) => Ty::Text,
                ty => ty,
            };
            let slot = self.scope.declare(param.name.clone(), Known::of(ty, None));
            self.defined(slot, written.var.span);
            self.scope.presets.push((slot, Preset::Param(param.name.clone(), param.default.clone())));
        }
        self.summary.header = Some(offer);
    }

    pub(super) fn handler(&mut self, index: usize, handler: &'a Handler) -> bytecode::Handler {
        let mut params = Object::new();
        let (event, offer) = match &handler.cause {
            Cause::Schedule(when) => {
                Schedule::parse(&when.text).err().into_iter().for_each(|fault| self.add(fault.into(), when.span));
                params.insert("when", when.text.clone());
                ("time".into(), None)
            }
            Cause::Named(name) => (name.text.clone(), None),
            Cause::Module(target) => {
                let event = target.member.as_ref().map_or("", |member| &member.text);
                (eco_format!("{}.{event}", target.module.text), self.event(target))
            }
        };
        let settings = offer.as_ref().map_or(&[][..], |offer| &offer.params);
        let filters = self.watch_params(handler, settings, &mut params);
        self.summary.watches.push(Watch { event: event.clone(), params, place: handler.span.place(self.source()) });

        if self.scope.flow.dead {
            let hint = "handlers run after the top level, so remove the statement that ends it";
            self.warn("unreachable-code", handler.span, "this handler can never run", hint);
        }
        let mark = self.scope.flow.mark();
        self.conditionally(|this| {
            handler.binding.iter().for_each(|binding| this.write(binding, Known::of(Ty::Any, None)));
            this.nested(&handler.body, handler.span);
        });
        self.scope.flow.rewind(mark);
        self.scope.flow.blur(mark);
        bytecode::Handler { index, event, filters }
    }

    /// Puts a handler's arguments in `params`, and gives those that are no setting of its event, and so filter it.
    fn watch_params(
        &mut self,
        handler: &'a Handler,
        settings: &[Param],
        params: &mut Object,
    ) -> Vec<(EcoString, Value)> {
        let mut filters = Vec::new();
        self.distinct("a parameter", handler.params.iter().map(|(name, _)| (&name.text, name.span)));
        for (name, expr) in &handler.params {
            let value: Value = self.literal(expr, "a handler's parameter").into();
            match settings.iter().find(|param| param.is_called(&name.text)) {
                Some(param) => {
                    if let (Err(fault), false) = (param.accept(&value), value.is_null()) {
                        self.add(fault.hint(super::give::about(param)).into(), expr.span);
                    }
                    params.insert(param.name.clone(), value);
                }
                None => {
                    params.insert(name.text.clone(), value.clone());
                    filters.push((name.text.clone(), value));
                }
            }
        }
        for param in settings.iter().filter(|param| param.required && params.get(&param.name).is_none()) {
            let (message, hint) =
                (format!("this event needs `{}`", param.name), format!("add `with {}=…`", param.name));
            self.error("missing-parameter", handler.span, message, hint);
        }
        filters
    }

    fn event(&mut self, target: &Target) -> Option<EventOffer> {
        let manifest = self.module(&target.module)?;
        let wanted = target.member.as_ref().map_or("", |member| &member.text);
        let found = manifest.events.iter().find(|event| event.name == wanted).cloned();
        if found.is_none() {
            let names = || manifest.events.iter().map(|event| &event.name);
            let hint = match self.report.suggest("", wanted, names()) {
                Some(close) => close,
                None if manifest.events.is_empty() => "it has none; `schedule` runs a block at set times".into(),
                None => format!("write one after `.mod.`: {}", listed(names())),
            };
            let message = format!("`{}` is not an event", target.span.quote(self.source()));
            self.error("unknown-event", target.span, message, hint);
        }
        found
    }
}
