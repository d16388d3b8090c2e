//! Statements.

use std::cell::OnceCell;

use promptscript_core::Value;

use super::ast::{Assign, Block, Closure, Each, Expr, ExprKind, Give, Name, Operator, ParallelEach, StmtKind, Target};
use super::lexer::Kind;
use super::parser::{Parse, Parser, Stuck};
use crate::library;

/// The reserved words.
pub const KEYWORDS: [&str; 18] = [
    "if", "else", "while", "repeat", "foreach", "in", "break", "continue", "give", "to", "as", "with", "return",
    "report", "complete", "true", "false", "null",
];

/// The words that a statement can start with. Those that are not reserved are free as names elsewhere.
pub const STARTERS: [&str; 22] = [
    "if",
    "while",
    "repeat",
    "foreach",
    "break",
    "continue",
    "give",
    "return",
    "report",
    "complete",
    "parallel",
    "try",
    "within",
    "transaction",
    "emit",
    "yield",
    "function",
    "import",
    "type",
    "workflow",
    "schedule",
    "on",
];

/// The words that can follow the module of a `give`.
pub const CLAUSES: [&str; 7] = ["as", "with", "retry", "backoff", "timeout", "undo", "else"];

const GIVE: &str = "a call is written `give $input to name.mod as $result;`";
const FOREACH: &str = "a loop over a list is written `foreach $item in $list { … }`";
const WITH: &str = "parameters are written `with name=value, other=value`";

impl Parser<'_> {
    /// Whether what comes next looks like the start of a statement, not the rest of one.
    pub(super) fn at_statement(&self) -> bool {
        use Kind::{Assign, Decrement, Increment, MinusAssign, PlusAssign};
        match self.peek().kind {
            Kind::Variable => {
                let next = self.ahead(1).kind;
                let after_field = if next == Kind::Dot { self.ahead(3).kind } else { next };
                matches!(after_field, Assign | PlusAssign | MinusAssign | Increment | Decrement)
            }
            Kind::Word => STARTERS.contains(&self.word(0)) || (self.at_call() && !KEYWORDS.contains(&self.word(0))),
            _ => false,
        }
    }

    /// Reads a statement. A declaration gives nothing.
    pub(super) fn statement(&mut self) -> Parse<Option<StmtKind>> {
        let word = self.word(0);
        let free = !self.at_call();
        let kind = match word {
            "if" => self.conditional(),
            "while" => self.headed(Self::condition, StmtKind::While),
            "repeat" => self.headed(Self::count, StmtKind::Repeat),
            "foreach" => self.each().and_then(|each| Ok(StmtKind::Foreach(each.into(), self.block()?))),
            "give" => self.give(),
            "within" => self.within(),
            "parallel" if free => self.parallel(),
            "try" if free => self.attempt(),
            "transaction" if free => (self.bump(), self.block()).1.map(StmtKind::Transaction),
            "function" | "import" | "type" | "workflow" | "schedule" | "on" if free => {
                return self.declaration().map(|()| None);
            }
            _ => self.simple().and_then(|kind| self.end_statement().map(|()| kind)),
        };
        kind.map(Some)
    }

    /// Reads a statement that has no block.
    fn simple(&mut self) -> Parse<StmtKind> {
        let (word, start) = (self.word(0), self.peek().span);
        Ok(match word {
            "break" => (self.bump(), StmtKind::Break).1,
            "continue" => (self.bump(), StmtKind::Continue).1,
            "complete" => {
                self.bump();
                if self.at_on_line(Kind::OpenParen) {
                    self.bump_tight();
                    self.expect(Kind::CloseParen, "`)`", "`complete` takes no value; `return` does")?;
                }
                StmtKind::Complete
            }
            "report" => StmtKind::Report(self.operand()?),
            "return" => StmtKind::Return(self.operand()?),
            "yield" => StmtKind::Yield((self.bump(), self.expression()).1?),
            "emit" if !self.at_call() => {
                self.bump();
                let name = self.quoted("the event's name", "write `emit \"invoice.ready\" with id=$id;`")?;
                StmtKind::Emit(name, if self.eat_word("with") { self.params()? } else { Vec::new() })
            }
            _ if word.eq_ignore_ascii_case("opentaskmanager") || (self.at_call() && foreign(word).is_none()) => {
                let call = self.call()?;
                StmtKind::Call(Expr::new(ExprKind::Call(call.into()), self.since(start)))
            }
            "" => self.assignment()?,
            _ if self.ahead(1).kind == Kind::Assign && !KEYWORDS.contains(&word) => self.assignment()?,
            _ => return Err(self.unknown_statement()),
        })
    }

    fn unknown_statement(&mut self) -> Stuck {
        let (word, span) = (self.word(0), self.peek().span);
        let (code, hint) = match (foreign(word), library::find(word), library::refusal(word)) {
            (Some(hint), ..) => ("syntax", hint.into()),
            (_, Some(builtin), _) => ("syntax", format!("call it with parentheses: `{}`", builtin.signature())),
            (.., Some(fault)) => {
                self.report.add(fault.at(span.place(self.source)));
                return Stuck;
            }
            _ if self.word(2) == "mod" => ("syntax", GIVE.into()),
            _ => {
                let usual =
                    || "a statement assigns a $variable, calls a function, or starts with `give`, `if` or a loop";
                ("unsupported-command", self.report.suggest("", word, STARTERS).unwrap_or_else(|| usual().into()))
            }
        };
        self.error(code, span, format!("a statement cannot start with `{}`", span.quote(self.source)), hint)
    }

    /// The value after `report` or `return`, which starts on the same line.
    fn operand(&mut self) -> Parse<Option<Expr>> {
        self.bump();
        let next = self.peek();
        if next.first_on_line || matches!(next.kind, Kind::Semicolon | Kind::CloseBrace | Kind::End) {
            return Ok(None);
        }
        self.expression().map(Some)
    }

    fn assignment(&mut self) -> Parse<StmtKind> {
        let counts = |kind| matches!(kind, Kind::Increment | Kind::Decrement);
        let prefix = Some(self.peek()).filter(|token| counts(token.kind));
        if prefix.is_some() {
            self.role().tight_after = true;
            self.bump();
        } else if !matches!(self.peek().kind, Kind::Variable | Kind::Word) {
            return Err(self.expected("a statement", "one starts with a $variable, a function, `give`, `if` or a loop"));
        }
        let target = self.variable("write `$count++`")?;
        let steps = self.steps()?;
        let sign = prefix.unwrap_or(self.peek());
        let (op, value) = match sign.kind {
            kind if counts(kind) && (prefix.is_some() || !sign.first_on_line) => {
                if prefix.is_none() {
                    self.role().tight_before = true;
                    self.bump();
                }
                let by = Value::Int(if kind == Kind::Increment { -1 } else { 1 });
                (Some(Operator::Subtract), Expr::new(ExprKind::Literal(by), sign.span))
            }
            Kind::Assign => (None, (self.bump(), self.expression()).1?),
            Kind::PlusAssign => (Some(Operator::Add), (self.bump(), self.expression()).1?),
            Kind::MinusAssign => (Some(Operator::Subtract), (self.bump(), self.expression()).1?),
            Kind::Equal => return Err(self.expected("`=`", "`==` compares; to assign, write a single `=`")),
            Kind::OpenParen => return Err(self.expected("`=`", "a function's name has no `$`")),
            _ => {
                return Err(
                    self.expected("`=`", "a value alone does nothing: assign it, or show it with outputText(…)")
                );
            }
        };
        Ok(StmtKind::Assign(Assign { target, steps, op, value }.into()))
    }

    /// Reads a keyword, an expression and a block.
    fn headed<T>(&mut self, head: fn(&mut Self) -> Parse<Expr>, make: fn(Expr, Block) -> T) -> Parse<T> {
        let keyword = self.bump();
        let head = self.before_block(head)?.unwrap_or(Expr::new(ExprKind::Unreadable, keyword));
        Ok(make(head, self.block()?))
    }

    fn condition(&mut self) -> Parse<Expr> {
        let (open, hint) = (self.peek().span, "put the whole condition in parentheses: `if ($n > 1 && $ok) { … }`");
        self.expect(Kind::OpenParen, "`(`", hint)?;
        let condition = self.expression()?;
        self.close(Kind::CloseParen, open)?;
        if matches!(self.peek().kind, Kind::And | Kind::Or) { Err(self.expected("`{`", hint)) } else { Ok(condition) }
    }

    fn count(&mut self) -> Parse<Expr> {
        let hint = "write the number alone: `repeat 3 { … }`";
        if self.at(Kind::OpenBrace) {
            return Err(self.expected("how often to repeat", hint));
        }
        let count = self.expression()?;
        if self.word(0) == "times" { Err(self.expected("`{`", hint)) } else { Ok(count) }
    }

    fn conditional(&mut self) -> Parse<StmtKind> {
        let mut arms = Vec::new();
        loop {
            arms.push(self.headed(Self::condition, |condition, body| (condition, body))?);
            self.check_run(arms.len(), "`else if`")?;
            if matches!(self.word(0), "elseif" | "elif" | "elsif") {
                self.error("syntax", self.peek().span, format!("there is no `{}`", self.word(0)), "write `else if`");
            } else if !self.eat_word("else") {
                return Ok(StmtKind::If { arms, otherwise: None });
            } else if self.word(0) != "if" {
                return Ok(StmtKind::If { arms, otherwise: Some(self.block()?) });
            }
        }
    }

    fn each(&mut self) -> Parse<Each> {
        self.expect_word("foreach", "write `parallel foreach $item in $list { … }` or `parallel { … }`")?;
        let open = self.peek().span;
        let enclosed = self.eat(Kind::OpenParen);
        let (mut key, mut item) = (None, self.variable(FOREACH)?);
        if self.eat(Kind::Comma) {
            key = Some(std::mem::replace(&mut item, self.variable(FOREACH)?));
        }
        self.expect_word("in", FOREACH)?;
        let items = self.expression()?;
        if enclosed {
            self.close(Kind::CloseParen, open)?;
        }
        Ok(Each { key, item, items })
    }

    fn parallel(&mut self) -> Parse<StmtKind> {
        self.bump();
        if self.at(Kind::OpenBrace) {
            return self.braced(Self::branches).map(StmtKind::Parallel);
        }
        let (each, mut limit, mut results) = (self.each()?, None, None);
        loop {
            if limit.is_none() && self.eat_word("limit") {
                limit = Some(self.expression()?);
            } else if results.is_none() && self.eat_word("as") {
                results = Some(self.variable("name the list of results: `as $results`")?);
            } else {
                let body = self.block()?.into();
                return Ok(StmtKind::ParallelEach(ParallelEach { each, limit, results, body }.into()));
            }
        }
    }

    /// Reads the branches of a `parallel` block: each is one statement, or several between braces.
    fn branches(&mut self) -> Vec<Closure> {
        let mut branches = Vec::new();
        while self.more_statements() {
            let body =
                if self.at(Kind::OpenBrace) { self.block().ok() } else { self.recovering().map(|one| vec![one]) };
            branches.extend(body.map(Closure::from));
        }
        branches
    }

    fn attempt(&mut self) -> Parse<StmtKind> {
        self.bump();
        let body = self.block()?;
        self.expect_word("catch", "say what to do after an error: `try { … } catch { … }`")?;
        self.before_block(|parser| match parser.peek().kind {
            Kind::OpenBrace => Ok(()),
            _ => Err(parser.expected("`{`", "write `catch { … }`, and read the message from `$error`")),
        })?;
        Ok(StmtKind::Try { body, catch: self.block()? })
    }

    fn within(&mut self) -> Parse<StmtKind> {
        let (limit, body) = self.headed(Self::expression, |limit, body| (limit, body))?;
        let otherwise = if self.eat_word("else") { Some(self.block()?) } else { None };
        Ok(StmtKind::Within { limit, body, otherwise })
    }

    fn give(&mut self) -> Parse<StmtKind> {
        self.bump();
        let input = if self.word(0) == "to" { None } else { Some(self.expression()?) };
        self.expect_word("to", self.hint_after_value().unwrap_or(GIVE))?;
        let mut give = Box::new(Give {
            input,
            target: self.target()?,
            binding: None,
            ty: None,
            params: Vec::new(),
            retry: None,
            backoff: None,
            timeout: None,
            undo: None,
            otherwise: None,
            offer: OnceCell::new(),
            schema: OnceCell::new(),
            must_succeed: false.into(),
            is_fixed: false.into(),
        });
        while self.clause(&mut give)? {}
        if !self.last().role.block {
            self.end_statement()?;
        }
        Ok(StmtKind::Give(give))
    }

    /// Reads one clause of a `give`, if one comes next. They may come in any order.
    fn clause(&mut self, give: &mut Give) -> Parse<bool> {
        let word = self.word(0);
        if !CLAUSES.contains(&word) || self.at_call_on_new_line() {
            return Ok(false);
        }
        let span = self.bump();
        if self.at(Kind::Assign) {
            return Err(
                self.expected("a value", format!("`{word}` takes no `=`, as in `retry 3 backoff 2s timeout 30s`"))
            );
        }
        let repeated = match word {
            "as" => {
                let binding = self.variable(GIVE)?;
                give.ty = if self.eat(Kind::Colon) { Some(self.type_expr()?) } else { None };
                give.binding.replace(binding).is_some()
            }
            "with" => !std::mem::replace(&mut give.params, self.params()?).is_empty(),
            "retry" => give.retry.replace(self.expression()?).is_some(),
            "backoff" => give.backoff.replace(self.expression()?).is_some(),
            "timeout" => give.timeout.replace(self.expression()?).is_some(),
            "undo" => give.undo.replace(self.block()?.into()).is_some(),
            _ => give.otherwise.replace(self.block()?).is_some(),
        };
        if repeated {
            let hint = if word == "with" { WITH } else { "keep one of the two" };
            self.error("syntax", span, format!("this call already has `{word}`"), hint);
        }
        Ok(true)
    }

    pub(super) fn target(&mut self) -> Parse<Target> {
        let hint = if self.at(Kind::Variable) { "a module is named in the script, never by a variable" } else { GIVE };
        let module = self.outside_name("a module", hint)?;
        if self.at(Kind::Dot) && self.word(1) == "mod" {
            self.bump();
            self.bump();
        } else {
            let hint = format!("write `{}.mod`", module.text.trim_end_matches(".mod"));
            self.error("syntax", module.span, "a module's name ends in `.mod`", hint);
        }
        let member =
            if self.eat(Kind::Dot) { Some(self.outside_name("a function of the module", GIVE)?) } else { None };
        Ok(Target { span: self.since(module.span), module, member })
    }

    /// Reads what follows `with`.
    pub(super) fn params(&mut self) -> Parse<Vec<(Name, Expr)>> {
        let mut params = Vec::new();
        loop {
            let name = self.outside_name("the name of a parameter", WITH)?;
            if !self.at(Kind::Assign) {
                return Err(self.expected("`=`", WITH));
            }
            self.bump_tight();
            params.push((name, self.expression()?));
            if !self.eat(Kind::Comma) {
                let another = self.at(Kind::Word) && self.ahead(1).kind == Kind::Assign && !self.peek().first_on_line;
                return if another { Err(self.expected("`,`", WITH)) } else { Ok(params) };
            }
        }
    }
}

/// What to write in place of a word that starts a statement in other languages, or only continues one here.
fn foreign(word: &str) -> Option<&'static str> {
    Some(match word {
        "else" => "`else` comes right after the `}` of an `if`, or after a `give` with no `;` between them",
        "to" | "as" | "with" => "it continues a `give`, so remove the `;` before it",
        "catch" => "`catch` comes right after the `}` of a `try`",
        "finally" => "put the statements after the `catch` block",
        "for" => "write `foreach $item in $list { … }`, or `foreach $i in range(10) { … }` to count",
        "do" | "loop" | "until" => "the loops are `while (…) { … }`, `repeat 3 { … }` and `foreach`",
        "switch" | "case" => "write `if (…) { … } else if (…) { … }`",
        "let" | "var" | "const" => "a variable needs no declaration: `$name = value;`",
        "def" | "fn" | "func" => "write `function name($parameter) { … }`",
        "throw" | "raise" => "end the run with `report \"what went wrong\";`",
        _ => return None,
    })
}
