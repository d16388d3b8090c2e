//! Calls of functions, built in and declared.

use promptscript_core::{Fault, Type, Value};

use super::Checker;
use super::flow::Known;
use super::ty::Ty;
use super::usage::Used;
use crate::bytecode::LAST_OUTPUT;
use crate::library::{self, BUILTINS, Builtin, Gives, Want};
use crate::ops;
use crate::syntax::Span;
use crate::syntax::ast::{Call, Callee, Expr, Function};

impl<'a> Checker<'a> {
    /// Checks a call whose value is used.
    pub(super) fn call_value(&mut self, call: &'a Call, span: Span) -> Ty {
        let ty = self.call(call, span);
        if let Some(Callee::Builtin(builtin)) = call.callee.get()
            && builtin.gives == Gives::Nothing
        {
            self.error(
                ops::MISMATCH,
                span,
                format!("{}() gives no value", builtin.name),
                "make it a statement of its own",
            );
        }
        ty
    }

    pub(super) fn call(&mut self, call: &'a Call, span: Span) -> Ty {
        let name = call.name.name.text.as_str();
        let unit = match (&call.name.import, library::find(name)) {
            (None, Some(builtin)) => return self.builtin(builtin, call, span),
            (None, None) => Some(self.unit),
            (Some(alias), _) if name == "mod" => {
                let hint = format!("write `give $input to {}.mod as $result;`", alias.text);
                self.error("syntax", call.name.span(), "a module is not called like a function", hint);
                None
            }
            (Some(alias), _) => self.units[self.unit].import(alias, self.report),
        };
        call.args.iter().for_each(|arg| _ = self.expr(arg));
        match unit.map(|unit| self.functions.get(&(unit, name)).copied().ok_or(unit)) {
            Some(Ok((number, function))) => self.declared(number, function, call, span),
            Some(Err(unit)) => self.unknown_function(unit, call),
            None => {}
        }
        Ty::Any
    }

    fn declared(&mut self, number: usize, function: &Function, call: &Call, span: Span) {
        call.callee.set(Some(Callee::Function(number)));
        let required = function.params.iter().rposition(|param| param.default.is_none()).map_or(0, |last| last + 1);
        self.arity(call, span, required, function.params.len(), || {
            let params: Vec<_> = function.params.iter().map(|param| format!("${}", param.var.name)).collect();
            format!("{}({})", function.name.text, params.join(", "))
        });
        self.note(Used::Function(number), span);
        self.scope.flow.assign(LAST_OUTPUT, Known::of(Ty::Any, None));
        if self.functions_end_runs {
            self.exits.returns += 1;
            self.at.doubtful = true;
        }
    }

    fn arity(&mut self, call: &Call, span: Span, least: usize, most: usize, signature: impl FnOnce() -> String) {
        let given = call.args.len();
        if !(least..=most).contains(&given) {
            let takes = match (least, most) {
                (0, 0) => "no values".into(),
                (1, 1) => "1 value".into(),
                _ if least == most => format!("{most} values"),
                _ => format!("{least} to {most} values"),
            };
            let message = format!("{}() takes {takes}, but is given {given}", call.name.name.text);
            self.error("wrong-arguments", span, message, format!("it is called as `{}`", signature()));
        }
    }

    fn unknown_function(&mut self, unit: usize, call: &Call) {
        let (name, script) = (&call.name.name.text, &self.units[unit].script);
        if script.unreadable.contains(name) {
            return;
        }
        let local = call.name.import.is_none();
        let fault = library::refusal(name).filter(|_| local).unwrap_or_else(|| {
            let declared = script.functions.iter().map(|function| function.name.text.as_str());
            let known = declared.chain(BUILTINS.iter().filter(|_| local).map(|builtin| builtin.name));
            let imported = self.units[self.unit].imports.iter().find_map(|(alias, unit)| {
                self.functions.contains_key(&((*unit)?, name.as_str())).then(|| format!("write `{alias}.{name}(…)`"))
            });
            let is_module = || !self.report.is_full() && self.resolver.module_names().contains(name);
            let hint = imported
                .or_else(|| library::equivalent(name).map(Into::into))
                .or_else(|| is_module().then(|| format!("it is a module: `give $input to {name}.mod as $result;`")))
                .or_else(|| self.report.suggest("", name, known))
                .unwrap_or_else(|| {
                    format!("declare it with `function {name}(…) {{ … }}`, or call a module with `give`")
                });
            Fault::new("unknown-function", format!("there is no function `{name}`")).hint(hint)
        });
        self.add(fault.into(), call.name.span());
    }

    fn builtin(&mut self, builtin: &'static Builtin, call: &'a Call, span: Span) -> Ty {
        call.callee.set(Some(Callee::Builtin(builtin)));
        self.arity(call, span, builtin.required(), builtin.params.len(), || builtin.signature());
        self.shows_progress |= builtin.name.ends_with("rogress");
        if builtin.name.starts_with("takeIn") {
            self.note(Used::Input(builtin), span);
        }
        let mut first = None;
        for (index, arg) in call.args.iter().enumerate() {
            let absent = index >= builtin.required() && arg.as_literal() == Some(&Value::Null);
            let want = builtin.params.get(index).filter(|_| !absent).map_or(Want::Any, |(_, want)| *want);
            let ty = self.wanted(arg, want, || builtin.needs(index));
            if ty.is_some() {
                self.written_argument(builtin, index, arg);
            }
            first = first.or(Some(ty.unwrap_or_default()));
        }
        let first = first.unwrap_or_default();
        if let (Ty::List(row), "sort" | "pluck", Some(key)) = (first.payload(), builtin.name, call.args.get(1)) {
            self.column(row, key);
        }
        match builtin.gives {
            Gives::Nothing | Gives::Any => Ty::Any,
            Gives::Text => Ty::Text,
            Gives::InputText => Ty::Of(Type::Text),
            Gives::Number => Ty::NUMBER,
            Gives::Boolean => Ty::BOOLEAN,
            Gives::List => Ty::list(Ty::Any),
            Gives::Texts => Ty::list(Ty::Text),
            Gives::Numbers => Ty::list(Ty::NUMBER),
            Gives::Same if matches!(first.payload(), Ty::Choice(_)) => Ty::Text,
            Gives::Same => first.payload().clone(),
            Gives::File => Ty::Of(Type::File),
            Gives::Image => Ty::Of(Type::Image),
        }
    }

    /// Checks an argument that is written out, as the function would when it runs.
    fn written_argument(&mut self, builtin: &Builtin, index: usize, arg: &Expr) {
        let fault = match (builtin.name, index, arg.as_literal().and_then(Value::as_str)) {
            ("sleep", 0, _) => return self.written_duration(arg),
            ("addTime", 1, _) => return self.unit_of_time(arg),
            ("parseJson", 0, Some(text)) => library::json(text).err(),
            ("matches", 1, Some(text)) => library::pattern(text).err(),
            _ => None,
        };
        fault.into_iter().for_each(|fault| self.will_fail(fault, arg.span));
    }
}
