//! Fields and items.

use promptscript_core::{CallResult, Diagnostic, File, Value, nearest};

use super::Checker;
use super::ty::{Shape, Ty};
use crate::ops;
use crate::report::listed;
use crate::syntax::Span;
use crate::syntax::ast::{Expr, ExprKind, Step};

impl<'a> Checker<'a> {
    /// The type of a path. In a `lenient` one, a part of null is null.
    pub(super) fn path_type(&mut self, base: &'a Expr, steps: &'a [Step], lenient: bool) -> Ty {
        let mut ty = match &base.kind {
            ExprKind::Var(var) => {
                let field = steps.first().and_then(|step| step.key.as_literal()?.as_str());
                self.attention.is_testing = matches!(field, Some("success" | "error" | "error_kind"));
                self.read(var, lenient)
            }
            _ => self.expr(base),
        };
        for step in steps {
            let part = match step.key.as_literal() {
                _ if lenient && ty == Ty::Null => self.item(&Ty::Any, step),
                Some(Value::Text(name)) => self.field(&ty, name, step.key.span),
                _ => self.item(&ty, step),
            };
            ty = part.unwrap_or_else(|error| {
                self.will_fail(error, step.key.span);
                Ty::Any
            });
        }
        ty
    }

    /// Checks the name of a field that a function reads from every row of a list.
    pub(super) fn column(&mut self, row: &Ty, key: &Expr) {
        if let (Ty::Record(_), Some(Value::Text(name))) = (row, key.as_literal())
            && let Err(error) = self.field(row, name, key.span)
        {
            self.will_fail(error, key.span);
        }
    }

    fn item(&mut self, of: &Ty, step: &'a Step) -> Result<Ty, Diagnostic> {
        let by_number = self.expr(&step.key).shape() == Shape::Number;
        if of.shape() == Shape::List
            && ops::constant(&step.key).and_then(|index| index.as_f64()).is_some_and(|n| n < 0.0)
        {
            let hint = "the last item is `$list[$list.length - 1]`";
            self.warn(ops::INVALID, step.key.span, "items count from 0, so this is always null", hint);
        }
        match (of.payload(), of.shape()) {
            (Ty::List(item), _) if by_number => Ok(Ty::clone(item)),
            (_, Shape::Null | Shape::Number | Shape::Boolean) if !matches!(of, Ty::Result(_)) => {
                let error = Diagnostic::error(ops::MISMATCH, format!("{} has no items", of.described()));
                Err(error.hint("only lists, objects and texts have parts"))
            }
            _ => Ok(Ty::Any),
        }
    }

    fn field(&mut self, of: &Ty, name: &str, span: Span) -> Result<Ty, Diagnostic> {
        let mut known: Vec<&str> = Vec::new();
        if let Ty::Result(output) = of {
            self.confusable(output, name, span);
            known.extend(CallResult::FIELDS);
        }
        if let Some(ty) = of.own_field(name).or_else(|| of.payload().own_field(name)) {
            return Ok(ty);
        }
        let mut owner = of.described();
        let advice = match (of.payload(), of.shape()) {
            (Ty::Record(record), _) if record.closed => {
                known.splice(..0, record.fields.iter().map(|(field, _)| field.as_str()));
                owner = record.name.as_ref().map_or(owner, |name| format!("the type {name}"));
                None
            }
            (_, Shape::Unknown | Shape::Object) => return Ok(Ty::Any),
            _ if CallResult::FIELDS.contains(&name) => {
                Some("it is a plain value, not a call's result, so use it as it is")
            }
            (_, Shape::File) => {
                known.splice(..0, File::FIELDS);
                matches!(name, "text" | "content" | "contents").then_some("unpack.mod reads a file's text")
            }
            (_, Shape::Text) => Some("parseJson(…) turns JSON text into a value that has fields"),
            (_, Shape::List) => {
                Some("`.length` counts it, `[0]` is its first item, and pluck(…) reads every item's field")
            }
            (_, Shape::Null) => Some("assign it an object first"),
            _ => Some("only objects, files and results have fields"),
        };
        known.extend(matches!(of.shape(), Shape::Text | Shape::List).then_some("length"));
        let hint = self.report.suggest("", name, &known).or(advice.map(Into::into));
        let hint = hint.unwrap_or_else(|| format!("its fields are {}", listed(&known)));
        Err(Diagnostic::error("unknown-field", format!("{owner} has no field `{name}`")).hint(hint))
    }

    /// Warns of a name that could be meant for a result's own fields or for those of its output.
    fn confusable(&mut self, output: &Ty, name: &str, span: Span) {
        if !CallResult::FIELDS.contains(&name) {
            let slip = |close: &&str| *output == Ty::Any && !name.starts_with(*close) && !close.starts_with(name);
            if let Some(close) = nearest(name, ["success", "output"]).filter(slip) {
                let message = format!("a result has no field `{name}`, so this is looked up in its output");
                self.warn("unknown-field", span, message, format!("did you mean `{close}`?"));
            }
        } else if name != "output" && matches!(output, Ty::Record(_)) && output.own_field(name).is_some() {
            let message = format!("this is the result's own `{name}`, not the field of its output");
            self.warn("hidden-field", span, message, format!("write `.output.{name}` for that field"));
        }
    }
}
