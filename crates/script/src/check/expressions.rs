//! The types of expressions, and the operators that cannot work on them.

use promptscript_core::{Diagnostic, Severity, Value};

use super::Checker;
use super::ty::{Shape, Ty};
use super::usage::Used;
use crate::library::{self, Want};
use crate::ops::{self, MISMATCH};
use crate::report::listed;
use crate::syntax::Span;
use crate::syntax::ast::{Expr, ExprKind, Operator};

/// An operand's type and place.
type Typed = (Ty, Span);

impl<'a> Checker<'a> {
    pub(super) fn expr(&mut self, expr: &'a Expr) -> Ty {
        match &expr.kind {
            ExprKind::Literal(value) => {
                if value.as_str().is_some() || value.as_f64().is_some() {
                    self.summary.literals.insert(value.to_text());
                }
                value.as_str().into_iter().for_each(|text| self.interpolation(text, expr.span));
                Ty::of_value(value)
            }
            ExprKind::Var(var) => self.read(var, false),
            ExprKind::List(items) => {
                Ty::list(items.iter().map(|item| self.expr(item)).reduce(|a, b| a.join(&b)).unwrap_or_default())
            }
            ExprKind::Object(entries) => {
                self.distinct("a field", entries.iter().map(|(key, _)| (&key.text, key.span)));
                entries.iter().for_each(|(_, value)| _ = self.expr(value));
                Ty::Object
            }
            ExprKind::Path(base, steps) => self.path_type(base, steps, false),
            ExprKind::Not(inner) => {
                self.condition(inner);
                Ty::BOOLEAN
            }
            ExprKind::Negate(inner) => {
                // A negative number is written as one literal, as the id of a group chat is.
                self.summary.literals.extend(ops::constant(expr).map(|value| value.to_text()));
                let inner = self.typed(inner);
                self.arithmetic(Operator::Subtract, (Ty::NUMBER, expr.span), inner)
            }
            ExprKind::Chain(first, rest) => self.chain(expr, first, rest),
            ExprKind::Call(call) => self.call_value(call, expr.span),
            ExprKind::Unreadable => Ty::Any,
        }
    }

    fn typed(&mut self, expr: &'a Expr) -> Typed {
        (self.expr(expr), expr.span)
    }

    /// Checks an expression that may well be null, because that is what is being asked.
    fn tolerated(&mut self, expr: &'a Expr) -> Ty {
        match &expr.kind {
            ExprKind::Var(var) => self.read(var, true),
            _ => self.expr(expr),
        }
    }

    pub(super) fn condition(&mut self, condition: &'a Expr) {
        self.attention.is_testing = condition.as_var().is_some();
        if let Ty::Result(output) = self.tolerated(condition) {
            self.bare_result(condition, &output);
        }
    }

    /// The call that an expression's value came from.
    pub(super) fn origin(&self, expr: &Expr) -> Option<Span> {
        match &expr.kind {
            ExprKind::Var(var) => self.scope.flow.get(var.slot.get()).origin,
            ExprKind::Path(base, _) => self.origin(base),
            ExprKind::Call(_) => Some(expr.span),
            _ => None,
        }
    }

    /// Labels an error with where the offending value came from.
    pub(super) fn traced(&self, error: Diagnostic, ty: &Ty, expr: &Expr) -> Diagnostic {
        match self.origin(expr).filter(|origin| *origin != expr.span) {
            Some(origin) => error.label(format!(
                "{}, from {} on line {}",
                ty.described(),
                origin.quote(self.source()),
                self.line(origin)
            )),
            None => error,
        }
    }

    fn chain(&mut self, whole: &'a Expr, first: &'a Expr, rest: &'a [(Operator, Expr)]) -> Ty {
        let (op, second) = (rest[0].0, &rest[0].1);
        match op {
            Operator::And | Operator::Or => {
                self.condition(first);
                self.conditionally(|this| rest.iter().for_each(|(_, operand)| this.condition(operand)));
                self.exact_first(first, rest);
            }
            Operator::Like | Operator::NotLike => self.judgement(whole, first, second),
            Operator::Equal | Operator::NotEqual => self.equality(whole, first, second),
            Operator::Otherwise => return self.otherwise(first, rest),
            _ if op.compares() => self.ordering(whole, first, second),
            _ => {
                let (mut left, mut before) = (self.typed(first), first);
                for (op, operand) in rest {
                    let (span, right) = (left.1.to(operand.span), self.typed(operand));
                    if matches!(op, Operator::Divide | Operator::Remainder)
                        && operand.as_literal() == Some(&Value::Int(0))
                    {
                        self.warn("division-by-zero", span, "this divides by zero", "change the divisor");
                    }
                    if *op == Operator::Add {
                        self.joined_duration(&left.0, Some(before), operand);
                    }
                    (left, before) = ((self.arithmetic(*op, left, right), span), operand);
                }
                return left.0;
            }
        }
        Ty::BOOLEAN
    }

    pub(super) fn arithmetic(&mut self, op: Operator, left: Typed, right: Typed) -> Ty {
        let (adds, shapes) = (op == Operator::Add, [left.0.shape(), right.0.shape()]);
        let null = shapes.contains(&Shape::Null);
        match shapes {
            _ if adds && !null && shapes.contains(&Shape::Text) => return Ty::Text,
            _ if adds && !null && shapes.contains(&Shape::Unknown) => return Ty::Any,
            [Shape::List, Shape::List] if adds => return left.0.payload().join(right.0.payload()),
            _ => {}
        }
        let is_odd = |(ty, _): &Typed| if null { ty.shape() == Shape::Null } else { !ty.may_be(&[Shape::Number]) };
        let Some((odd, span)) = [left, right].into_iter().find(is_odd) else { return Ty::NUMBER };
        let hint = match odd.shape() {
            Shape::Null => "give it a value first, such as 0 or \"\"",
            Shape::Text if op == Operator::Subtract && shapes[0] == Shape::Text => {
                "toNumber(…) reads a number out of text; for times, use addTime(…) or timeBetween(…)"
            }
            Shape::Text => "toNumber(…) reads a number out of text",
            Shape::List if adds => "to add one item, write `$list = append($list, $item)`",
            Shape::List => "`.length` counts a list, and sum(…) adds it up",
            _ => "use one of its fields, or a number",
        };
        let message = match odd.shape() {
            Shape::Null if adds && shapes.contains(&Shape::Text) => "null cannot be joined to a text".into(),
            Shape::List if adds => "`+` joins a list only to another list".into(),
            _ => format!("{}, but this is {}", ops::needs(op), odd.described()),
        };
        self.will_fail(Diagnostic::error(MISMATCH, message).hint(hint), span);
        Ty::Any
    }

    fn ordering(&mut self, whole: &Expr, left: &'a Expr, right: &'a Expr) {
        let (left, right) = (self.expr(left), self.expr(right));
        if ![Shape::Number, Shape::Text].into_iter().any(|shape| left.may_be(&[shape]) && right.may_be(&[shape])) {
            let lists = [&left, &right].iter().any(|ty| ty.shape() == Shape::List);
            let hint = if lists { "compare the list's `.length`" } else { "toNumber(…) reads a number out of text" };
            let sides = format!("{} and {}", left.described(), right.described());
            let message = format!("only two numbers or two texts have an order, but these are {sides}");
            self.will_fail(Diagnostic::error(MISMATCH, message).hint(hint), whole.span);
        }
    }

    fn equality(&mut self, whole: &Expr, left: &'a Expr, right: &'a Expr) {
        if [left, right].iter().any(|side| side.as_literal() == Some(&Value::Null)) {
            self.tolerated(left);
            self.tolerated(right);
            return;
        }
        let (a, b) = (self.expr(left), self.expr(right));
        let vague = |ty: &Ty| matches!(ty.shape(), Shape::Unknown | Shape::Null);
        if !vague(&a) && !vague(&b) && a.shape() != b.shape() {
            let hint = match (&a, b.shape()) {
                (Ty::Result(_), Shape::Boolean) => "a result stands for its output here; test its `.success`",
                _ if a.shape() == Shape::File => "compare one of the file's fields, such as `.name` or `.type`",
                _ => "convert one side with toNumber(…) or toText(…)",
            };
            let message = format!("{} is never equal to {}", a.described(), b.described());
            self.warn("suspicious-condition", whole.span, message, hint);
        }
        for (ty, other) in [(&a, right), (&b, left)] {
            if let (Ty::Choice(choices), Some(Value::Text(text))) = (ty.payload(), other.as_literal())
                && !choices.contains(text)
            {
                let hint = self.report.suggest("", text, choices.iter());
                let hint = hint.unwrap_or_else(|| format!("the choices are {}", listed(choices.iter())));
                self.warn("suspicious-condition", other.span, format!("\"{text}\" is not one of the choices"), hint);
            }
        }
    }

    fn judgement(&mut self, whole: &Expr, text: &'a Expr, description: &'a Expr) {
        let (judged, wanted) = (self.expr(text), self.expr(description));
        self.note(Used::Judgement, whole.span);
        if judged.shape() == Shape::File {
            let error = Diagnostic::error(MISMATCH, format!("`~=` judges text, but this is {}", judged.described()));
            self.will_fail(error.hint("judge its `.name`, or the text that unpack.mod reads from it"), text.span);
        } else if [&judged, &wanted].iter().any(|ty| matches!(ty.shape(), Shape::Number | Shape::Boolean)) {
            let message = "this asks a model about something that can be compared exactly";
            self.warn(
                "needless-judgement",
                whole.span,
                message,
                "write `==`, `<` or `>`, which are free and never wrong",
            );
        } else if text.as_literal().is_some() && description.as_var().is_some_and(|var| var.name == "prompt") {
            let hint = "the text goes on the left and its description on the right";
            self.warn("suspicious-condition", whole.span, "the sides of this `~=` look swapped", hint);
        }
    }

    /// Points out a model's call that an exact test could have saved.
    fn exact_first(&mut self, first: &Expr, rest: &[(Operator, Expr)]) {
        let judges = |expr: &Expr| expr.any(|part| part.operator().is_some_and(Operator::judges));
        let mut after =
            [first].into_iter().chain(rest.iter().map(|(_, operand)| operand)).skip_while(|expr| !judges(expr));
        if let Some(exact) =
            after.find(|expr| !judges(expr) && !expr.any(|part| matches!(part.kind, ExprKind::Call(_))))
        {
            let note = Diagnostic::new(Severity::Note, "needless-judgement", "a model is asked before this exact test");
            self.add(note.hint("put the exact test first, and the model is asked only when it matters"), exact.span);
        }
    }

    fn otherwise(&mut self, first: &'a Expr, rest: &'a [(Operator, Expr)]) -> Ty {
        if first.operator().is_some_and(Operator::is_arithmetic) {
            let hint = "put the part that may be null in parentheses: `\"Name: \" + ($name ?? \"none\")`";
            self.warn("suspicious-condition", first.span, "`??` applies to all of this, which is never null", hint);
        }
        let choice = |this: &mut Self, expr: &'a Expr| match &expr.kind {
            ExprKind::Path(base, steps) => this.path_type(base, steps, true),
            _ => this.tolerated(expr),
        };
        let ty = choice(self, first);
        self.conditionally(|this| rest.iter().fold(ty, |ty, (_, expr)| ty.join(&choice(this, expr))))
    }

    /// Checks a whole number of at least `least`, and gives it if it is written out.
    pub(super) fn count(&mut self, expr: &'a Expr, what: &str, least: i64) -> Option<u64> {
        self.wanted(expr, Want::Number, || format!("`{what}` needs a whole number"))?;
        let count = library::count(&ops::constant(expr)?, what, least);
        count
            .map_err(|fault| self.will_fail(fault.hint(format!("write a whole number, {least} or more")), expr.span))
            .ok()
            .map(|n| n as u64)
    }

    pub(super) fn duration(&mut self, expr: &'a Expr) {
        if self.wanted(expr, Want::Duration, || "a duration such as 30s is needed".into()).is_some() {
            self.written_duration(expr);
        }
    }

    /// Checks a duration that is written out.
    pub(super) fn written_duration(&mut self, expr: &Expr) {
        match ops::constant(expr).map(|value| library::duration(&value)) {
            Some(Err(fault)) => self.will_fail(fault, expr.span),
            _ => self.unit_of_time(expr),
        }
    }

    /// Warns of a bare number where a duration is wanted.
    pub(super) fn unit_of_time(&mut self, expr: &Expr) {
        let text = expr.span.text(self.source());
        if text != "0" && text.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit()) {
            let hint = format!("write the unit: {text}ms, {text}s, {text}m, {text}h or {text}d");
            self.warn("missing-unit", expr.span, format!("this means {text} seconds"), hint);
        }
    }

    /// Checks an expression, and gives its type if that can be what is wanted.
    pub(super) fn wanted(&mut self, expr: &'a Expr, want: Want, needs: impl FnOnce() -> String) -> Option<Ty> {
        let ty = self.expr(expr);
        if ty.suits(want) {
            return Some(ty);
        }
        let hint = match (ty.shape(), want) {
            (Shape::Null, _) => "give it a value first",
            (Shape::File, Want::Image) => "outputFile(…) gives any file",
            (Shape::File, _) => "unpack.mod reads a file's text, `.name` is its name, and outputFile(…) gives the file",
            (Shape::Text, Want::Number | Want::Numbers) => "toNumber(…) reads a number out of text",
            (Shape::Text, Want::List) => "split(…) makes a list of a text",
            (Shape::Text, Want::Object) => "parseJson(…) reads an object out of text",
            (Shape::Text, Want::File | Want::Image) => {
                "file_writer.mod makes a file of a text, and outputText(…) gives it as it is"
            }
            (Shape::List, Want::File | Want::Image) => "go over the list with `foreach`, one item at a time",
            (Shape::List, Want::Number) => "`.length` counts a list",
            (Shape::Object, Want::List) => "keys(…) and values(…) make lists of an object",
            (_, Want::Boolean) => "write true or false; busythrobber also takes a bare on or off",
            _ => "check the order of the values, and where this one was assigned",
        };
        let error = Diagnostic::error(MISMATCH, format!("{}, but this is {}", needs(), ty.described())).hint(hint);
        self.will_fail(self.traced(error, &ty, expr), expr.span);
        None
    }
}
