//! Expressions.

use std::cell::Cell;

use promptscript_core::Value;

use super::Span;
use super::ast::{Call, Expr, ExprKind, Name, Operator, Qualified, Step};
use super::lexer::Kind;
use super::parser::{Parse, Parser, Stuck};
use super::statements::KEYWORDS;

/// The longest run of operators, of fields or of `else if`.
const MAX_RUN: usize = 5_000;

/// The longest path that is assigned to. Each step of it is a level of recursion at run time.
const MAX_STEPS: usize = promptscript_core::MAX_VALUE_DEPTH;

impl Parser<'_> {
    pub(super) fn expression(&mut self) -> Parse<Expr> {
        self.binary(0)
    }

    /// Gives up on a run that has grown absurdly long.
    pub(super) fn check_run(&mut self, length: usize, of: &str) -> Parse<()> {
        if length <= MAX_RUN {
            Ok(())
        } else {
            Err(self.give_up(format!("there are more than {MAX_RUN} {of} in a row")))
        }
    }

    fn node(&mut self, kind: ExprKind, start: Span) -> Parse<Expr> {
        let expr = Expr::new(kind, self.since(start));
        self.check_height(expr.height).map(|()| expr)
    }

    /// The operator that comes next, and how many tokens it takes.
    fn operator(&self) -> Option<(Operator, usize)> {
        let op = match self.peek().kind {
            Kind::Or => Operator::Or,
            Kind::And => Operator::And,
            Kind::Equal => Operator::Equal,
            Kind::NotEqual => Operator::NotEqual,
            Kind::Like => Operator::Like,
            Kind::NotLike => Operator::NotLike,
            Kind::Less => Operator::Less,
            Kind::LessEqual => Operator::LessEqual,
            Kind::Greater => Operator::Greater,
            Kind::GreaterEqual => Operator::GreaterEqual,
            Kind::Otherwise => Operator::Otherwise,
            Kind::Plus => Operator::Add,
            Kind::Minus => Operator::Subtract,
            Kind::Star => Operator::Multiply,
            Kind::Slash => Operator::Divide,
            Kind::Percent => Operator::Remainder,
            Kind::Bang if self.word(1) == "like" => return Some((Operator::NotLike, 2)),
            Kind::Word => match self.word(0) {
                "like" if !self.at_call_on_new_line() => Operator::Like,
                "not" if self.word(1) == "like" => return Some((Operator::NotLike, 2)),
                _ => return None,
            },
            _ => return None,
        };
        Some((op, 1))
    }

    /// Whether the next word calls a function at the start of a line, and so continues nothing.
    pub(super) fn at_call_on_new_line(&self) -> bool {
        let (word, next) = (self.peek(), self.ahead(1));
        word.first_on_line && next.kind == Kind::OpenParen && word.span.end == next.span.start
    }

    fn binary(&mut self, above: u8) -> Parse<Expr> {
        let mut left = self.unary()?;
        while let Some(level) = self.operator().map(|(op, _)| op.precedence()).filter(|level| *level > above) {
            let mut rest = Vec::new();
            while let Some((op, tokens)) = self.operator().filter(|(op, _)| op.precedence() == level) {
                self.role().tight_after = self.at(Kind::Bang);
                (0..tokens).for_each(|_| _ = self.bump());
                rest.push((op, self.nested(|parser| parser.binary(level))?));
                self.check_run(rest.len(), "operators")?;
            }
            let start = left.span;
            let kind = if self.is_misleading(&left, &rest) {
                ExprKind::Unreadable
            } else {
                ExprKind::Chain(left.into(), rest)
            };
            left = self.node(kind, start)?;
        }
        Ok(left)
    }

    /// Reports a comparison that would not mean what it seems to.
    fn is_misleading(&mut self, left: &Expr, rest: &[(Operator, Expr)]) -> bool {
        let (message, hint) = match rest {
            [(op, _), _, ..] if op.compares() => {
                ("comparisons cannot be chained", "compare twice and join the two with `&&`: `$a < $b && $b < $c`")
            }
            [(op, _)] if op.judges() && self.text(left.span).starts_with('!') => {
                ("this `!` applies to the left side alone", "for \"does not mean\", write `$text !~= \"…\"`")
            }
            _ => return false,
        };
        self.error("invalid-operator", self.since(left.span), message, hint);
        true
    }

    fn unary(&mut self) -> Parse<Expr> {
        let wrap = match self.peek().kind {
            Kind::Bang => ExprKind::Not,
            Kind::Minus => ExprKind::Negate,
            _ => {
                let base = self.primary()?;
                let (start, steps) = (base.span, self.steps()?);
                return if steps.is_empty() { Ok(base) } else { self.node(ExprKind::Path(base.into(), steps), start) };
            }
        };
        // Two minus signs with no space between them would be read back as `--`.
        self.role().tight_after = !(self.at(Kind::Minus) && self.ahead(1).kind == Kind::Minus);
        let start = self.bump();
        let inner = self.nested(Self::unary)?;
        self.node(wrap(inner.into()), start)
    }

    /// Reads any `.name` and `[key]` that follow a value.
    pub(super) fn steps(&mut self) -> Parse<Vec<Step>> {
        let mut steps = Vec::new();
        loop {
            let start = self.peek().span;
            let key = if self.eat(Kind::Dot) {
                self.field()?
            } else if self.at_on_line(Kind::OpenBracket) {
                self.bump_tight();
                let key = self.nested(Self::expression)?;
                self.close(Kind::CloseBracket, start)?;
                key
            } else {
                return Ok(steps);
            };
            steps.push(Step { key, span: self.since(start) });
            if steps.len() > MAX_STEPS {
                return Err(self.give_up(format!("there are more than {MAX_STEPS} fields in a row")));
            }
        }
    }

    fn field(&mut self) -> Parse<Expr> {
        let hint = match self.peek().kind {
            Kind::Number => "an item is read with brackets: `$list[0]`",
            Kind::Text | Kind::Variable => {
                "texts are joined with `+`, and a computed field is read as `$object[$name]`"
            }
            _ => "write the field's name after the dot, as in `$result.output`",
        };
        let Name { text, span } = self.name("the name of a field", hint)?;
        if self.at_on_line(Kind::OpenParen) {
            let hint = crate::library::equivalent(&text)
                .map_or_else(|| format!("a function takes its subject first: `{text}($value, …)`"), Into::into);
            return Err(self.error("syntax", span, "values have no methods", hint));
        }
        Ok(Expr::new(ExprKind::Literal(text.into()), span))
    }

    fn primary(&mut self) -> Parse<Expr> {
        let start = self.peek().span;
        let kind = match self.peek().kind {
            Kind::Variable => ExprKind::Var(self.bump_variable()),
            Kind::Number => ExprKind::Literal(self.number()),
            Kind::Text | Kind::RawText => ExprKind::Literal(self.string().into()),
            Kind::OpenBracket => ExprKind::List(self.separated(Kind::CloseBracket, Self::expression)?),
            Kind::OpenBrace => ExprKind::Object(self.separated(Kind::CloseBrace, Self::entry)?),
            Kind::OpenParen => {
                self.bump();
                let inner = self.nested(Self::expression)?;
                self.close(Kind::CloseParen, start)?;
                inner.kind
            }
            Kind::Word => self.worded()?,
            _ => return Err(self.expected_value()),
        };
        self.node(kind, start)
    }

    fn expected_value(&mut self) -> Stuck {
        let hint = match self.peek().kind {
            Kind::Increment | Kind::Decrement => "`++` and `--` are statements of their own",
            Kind::Dot => "a fraction starts with a digit: `0.5`",
            _ if self.word(0) == "give" => "a call is a statement of its own: `give $input to name.mod as $result;`",
            _ => "a value is a \"text\", a number, a $variable, a [list], an {object} or a function's call",
        };
        self.expected("a value", hint)
    }

    fn worded(&mut self) -> Parse<ExprKind> {
        let (word, span) = (self.word(0), self.peek().span);
        let literal = match word {
            "true" => Value::Bool(true),
            "false" => Value::Bool(false),
            "null" => Value::Null,
            _ if KEYWORDS.contains(&word) => return Err(self.expected_value()),
            _ if self.at_call() => return Ok(ExprKind::Call(self.call()?.into())),
            _ => {
                let hint = match word.to_lowercase().as_str() {
                    "not" => "write `!`".into(),
                    lower @ ("true" | "false" | "null") => format!("write it in lower case: `{lower}`"),
                    "none" | "nil" | "undefined" => "write `null`".into(),
                    _ if crate::library::find(word).is_some() => format!("call it with parentheses: `{word}(…)`"),
                    _ => format!("a variable is written `${word}`, and a text \"{word}\""),
                };
                self.error("syntax", span, format!("`{}` is not a value", span.quote(self.source)), hint);
                self.bump();
                return if word == "not" { Err(Stuck) } else { Ok(ExprKind::Unreadable) };
            }
        };
        self.bump();
        Ok(ExprKind::Literal(literal))
    }

    /// Whether `name(` or `import.name(` comes next.
    pub(super) fn at_call(&self) -> bool {
        let qualified = self.ahead(1).kind == Kind::Dot && self.ahead(2).kind == Kind::Word;
        self.at(Kind::Word) && self.ahead(if qualified { 3 } else { 1 }).kind == Kind::OpenParen
    }

    pub(super) fn qualified(&mut self, what: &str, hint: &str) -> Parse<Qualified> {
        let first = self.name(what, hint)?;
        if self.eat(Kind::Dot) {
            return Ok(Qualified { import: Some(first), name: self.name(what, hint)? });
        }
        Ok(Qualified { import: None, name: first })
    }

    pub(super) fn call(&mut self) -> Parse<Call> {
        let name = self.qualified("a function", "write its name")?;
        self.script.reads_input |= name.name.text.get(..6).is_some_and(|start| start.eq_ignore_ascii_case("takein"));
        let switch = name.name.text.eq_ignore_ascii_case("busythrobber");
        let mut args = Vec::new();
        if self.at(Kind::OpenParen) {
            self.role().tight_before = true;
            args = self.separated(Kind::CloseParen, |parser| match parser.word(0) {
                word @ ("on" | "off") if switch => {
                    Ok(Expr::new(ExprKind::Literal((word == "on").into()), parser.bump()))
                }
                _ => parser.expression(),
            })?;
        }
        Ok(Call { name, args, callee: Cell::new(None) })
    }

    fn entry(&mut self) -> Parse<(Name, Expr)> {
        let hint = "an object is written `{ \"name\": value }`; for a computed name, assign `$object[$name] = value`";
        let key = self.outside_name("the name of a field", hint)?;
        self.expect(Kind::Colon, "`:`", hint)?;
        Ok((key, self.expression()?))
    }

    /// Reads an opening bracket, items with commas between them, and the closing bracket.
    pub(super) fn separated<T>(&mut self, close: Kind, mut item: impl FnMut(&mut Self) -> Parse<T>) -> Parse<Vec<T>> {
        let (open, mut items) = (self.bump(), Vec::new());
        while !self.at(close) {
            items.push(self.nested(&mut item)?);
            if !self.eat(Kind::Comma) {
                break;
            }
        }
        self.close(close, open).map(|()| items)
    }

    pub(super) fn close(&mut self, close: Kind, open: Span) -> Parse<()> {
        if self.eat(close) {
            return Ok(());
        }
        let what = match close {
            Kind::CloseParen => "`)`",
            Kind::CloseBracket => "`]`",
            _ => "`}`",
        };
        let unclosed = || format!("close the `{}` of line {}", self.text(open), open.line(self.source));
        let hint = match self.hint_after_value() {
            Some(hint) if !self.peek().first_on_line => hint.into(),
            _ if self.at_text() => "put a comma between the items".into(),
            _ => unclosed(),
        };
        Err(self.expected(what, hint))
    }

    /// What the author probably meant by a token that cannot follow a value.
    pub(super) fn hint_after_value(&self) -> Option<&'static str> {
        Some(match (self.peek().kind, self.word(0)) {
            (_, "and" | "AND") => "write `&&`",
            (_, "or" | "OR") | (Kind::Bar, _) => "write `||`",
            (_, "is" | "equals") | (Kind::Assign, _) => {
                "`=` assigns, and only at the start of a statement; `==` compares"
            }
            (_, "in" | "contains") => "write `contains($whole, $part)`",
            (_, "ms" | "s" | "seconds" | "minutes" | "hours" | "days") => "a duration has no space: 30s, 5m, 2h or 1d",
            (Kind::Question, _) => "choose between two values with `if` and `else`; `??` gives a default for null",
            (Kind::Increment | Kind::Decrement, _) => "`++` and `--` are statements of their own",
            (Kind::Word, _) if self.last().kind == Kind::Text => "a quote inside a text is written \\\"",
            (Kind::Text | Kind::Variable | Kind::Number, _) => {
                "put `+` between values to join them, or `,` to list them"
            }
            _ => return None,
        })
    }
}
