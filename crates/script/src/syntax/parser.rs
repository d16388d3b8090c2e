//! The parser's cursor, its blocks, and how it gets back on its feet after an error.

use std::cell::Cell;

use ecow::EcoString;
use promptscript_core::{Diagnostic, Source};

use super::Span;
use super::ast::{Block, Name, Script, Stmt, StmtKind, Var};
use super::lexer::{Kind, Role, Token, lex};
use crate::report::Report;

/// How deeply blocks and expressions may nest between them. Every pass over the tree recurses.
const MAX_NESTING: u32 = 160;

/// The largest script, in bytes.
const MAX_SOURCE: usize = 16 << 20;

/// The most tokens in a script. Each takes about a hundred bytes on its way to code.
const MAX_TOKENS: usize = 1_000_000;

/// A tree, and the tokens and comments that it was read from.
#[derive(Default)]
pub struct Parsed {
    pub script: Script,
    pub tokens: Vec<Token>,
    pub comments: Vec<Span>,
}

/// The parser has reported an error, and cannot finish what it was reading.
pub(super) struct Stuck;

pub(super) type Parse<T> = Result<T, Stuck>;

pub(super) struct Parser<'a> {
    pub source: &'a Source,
    pub report: &'a mut Report,
    pub script: Script,
    /// How many blocks enclose the cursor.
    pub blocks: u32,
    tokens: Vec<Token>,
    comments: Vec<Span>,
    at: usize,
    nesting: u32,
    /// Set when the rest of the file is not worth reading.
    given_up: bool,
    /// The first `{` whose `}` is indented less than it is: the likely culprit if one is left open.
    suspect: Option<Span>,
}

/// Reads a source, as much of it as can be read.
pub fn parse(source: &Source, report: &mut Report) -> Parsed {
    let too_large = source.text().len() > MAX_SOURCE;
    let Some((tokens, comments)) = (!too_large).then(|| lex(source, MAX_TOKENS, report)).flatten() else {
        let message = match too_large {
            true => format!("the script is larger than {} MiB", MAX_SOURCE >> 20),
            false => format!("the script has more than {MAX_TOKENS} words, values and marks"),
        };
        let hint = "keep data out of the script, and read it with takeInJson()";
        report.add(Diagnostic::error("too-complex", message).at(source.place(0..0)).hint(hint));
        return Parsed::default();
    };
    let script = Script::default();
    let mut parser = Parser {
        source,
        report,
        script,
        blocks: 0,
        tokens,
        comments,
        at: 0,
        nesting: 0,
        given_up: false,
        suspect: None,
    };
    let mut body = parser.statements();
    while parser.at(Kind::CloseBrace) {
        let span = parser.bump();
        parser.error(
            "unmatched-brace",
            span,
            "this `}` closes nothing",
            "remove it, or add the `{` that it belongs to",
        );
        body.append(&mut parser.statements());
    }
    let script = if parser.given_up { Script::default() } else { Script { body, ..parser.script } };
    Parsed { script, tokens: parser.tokens, comments: parser.comments }
}

impl<'a> Parser<'a> {
    pub fn peek(&self) -> Token {
        self.ahead(0)
    }

    pub fn ahead(&self, by: usize) -> Token {
        self.tokens[(self.at + by).min(self.tokens.len() - 1)]
    }

    /// The token that was read last.
    pub fn last(&self) -> Token {
        self.tokens[self.at.saturating_sub(1)]
    }

    pub fn text(&self, span: Span) -> &'a str {
        span.text(self.source)
    }

    pub fn at(&self, kind: Kind) -> bool {
        self.peek().kind == kind
    }

    /// Whether the next token is of this kind and carries on the line.
    pub fn at_on_line(&self, kind: Kind) -> bool {
        self.at(kind) && !self.peek().first_on_line
    }

    pub fn at_text(&self) -> bool {
        matches!(self.peek().kind, Kind::Text | Kind::RawText)
    }

    /// The word that many tokens ahead, or nothing if that is no word.
    pub fn word(&self, by: usize) -> &'a str {
        let token = self.ahead(by);
        if token.kind == Kind::Word { self.text(token.span) } else { "" }
    }

    pub fn bump(&mut self) -> Span {
        let span = self.peek().span;
        self.at = (self.at + 1).min(self.tokens.len() - 1);
        span
    }

    pub fn eat(&mut self, kind: Kind) -> bool {
        self.at(kind) && (self.bump(), true).1
    }

    pub fn eat_word(&mut self, word: &str) -> bool {
        self.word(0) == word && self.eat(Kind::Word)
    }

    /// The role of the next token, for the formatter.
    pub fn role(&mut self) -> &mut Role {
        &mut self.tokens[self.at].role
    }

    /// Reads a token that is written with no space on either side.
    pub fn bump_tight(&mut self) -> Span {
        (self.role().tight_before, self.role().tight_after) = (true, true);
        self.bump()
    }

    /// From a start to the token that was read last.
    pub fn since(&self, start: Span) -> Span {
        start.to(self.last().span)
    }

    pub fn error(&mut self, code: &str, span: Span, message: impl Into<String>, hint: impl Into<EcoString>) -> Stuck {
        if !self.given_up {
            self.report.add(Diagnostic::error(code, message).at(span.place(self.source)).hint(hint));
        }
        Stuck
    }

    /// Reports that the next token is not what belongs here. If a line ended too early, that line is blamed.
    pub fn expected(&mut self, what: &str, hint: impl Into<EcoString>) -> Stuck {
        let token = self.peek();
        let (span, found) = match token.kind {
            Kind::Invalid => return Stuck,
            Kind::End => (self.last().span, "the file ends".into()),
            _ if token.first_on_line && !token.role.starts_statement => (self.last().span, "the line ends".into()),
            _ => (token.span, format!("found `{}`", token.span.quote(self.source))),
        };
        self.error("syntax", span, format!("expected {what}, but {found}"), hint)
    }

    pub fn expect(&mut self, kind: Kind, what: &str, hint: &str) -> Parse<()> {
        if self.eat(kind) { Ok(()) } else { Err(self.expected(what, hint)) }
    }

    pub fn expect_word(&mut self, word: &str, hint: &str) -> Parse<()> {
        if self.eat_word(word) { Ok(()) } else { Err(self.expected(&format!("`{word}`"), hint)) }
    }

    pub fn name(&mut self, what: &str, hint: &str) -> Parse<Name> {
        let span = self.peek().span;
        self.expect(Kind::Word, what, hint)?;
        Ok(Name { text: self.text(span).into(), span })
    }

    /// A name that comes from outside the language, and so may hold hyphens or be quoted.
    pub fn outside_name(&mut self, what: &str, hint: &str) -> Parse<Name> {
        if self.at_text() {
            return self.quoted(what, hint);
        }
        let start = self.name(what, hint)?.span;
        while self.at(Kind::Minus)
            && matches!(self.ahead(1).kind, Kind::Word | Kind::Number)
            && self.last().span.end + 1 == self.ahead(1).span.start
        {
            self.bump_tight();
            self.bump();
        }
        let span = self.since(start);
        Ok(Name { text: self.text(span).into(), span })
    }

    /// A text that is written out.
    pub fn quoted(&mut self, what: &str, hint: &str) -> Parse<Name> {
        let span = self.peek().span;
        if self.at_text() { Ok(Name { text: self.string(), span }) } else { Err(self.expected(what, hint)) }
    }

    /// Reads a variable. One that lacks its `$` is reported, and read as if it had it.
    pub fn variable(&mut self, hint: &str) -> Parse<Var> {
        let Token { kind, span, first_on_line, .. } = self.peek();
        match kind {
            Kind::Variable => {}
            Kind::Word if !first_on_line || self.ahead(1).kind == Kind::Assign => {
                let name = self.text(span);
                self.error("syntax", span, "a variable's name starts with `$`", format!("write `${name}`"));
            }
            _ => return Err(self.expected("a variable", hint)),
        }
        Ok(self.bump_variable())
    }

    pub fn bump_variable(&mut self) -> Var {
        let span = self.bump();
        let name = match self.text(span).trim_start_matches('$') {
            "lastOutput" => "lastoutput",
            name => name,
        };
        self.script.reads_input |= matches!(name, "prompt" | "file" | "files");
        Var { name: name.into(), span, slot: Cell::new(0) }
    }

    /// The `///` comments right before the next token.
    pub fn description(&self) -> String {
        let from = if self.at == 0 { 0 } else { self.last().span.end };
        let within = |at: u32| self.comments.partition_point(|comment| comment.start < at);
        let comments = &self.comments[within(from)..within(self.peek().span.start)];
        let above = comments.iter().filter(|comment| self.at == 0 || !self.on_line_of_last(**comment));
        above.filter_map(|comment| self.text(*comment).strip_prefix("///")).map(str::trim).collect::<Vec<_>>().join(" ")
    }

    /// The `///` comment that ends the line of the token that was read last.
    pub fn trailing_description(&self) -> Option<&'a str> {
        let next = self.comments.partition_point(|comment| comment.start < self.last().span.end);
        let comment = self.comments.get(next).filter(|comment| comment.start < self.peek().span.start)?;
        self.text(*comment).strip_prefix("///").filter(|_| self.on_line_of_last(*comment)).map(str::trim)
    }

    fn on_line_of_last(&self, comment: Span) -> bool {
        !self.source.text()[self.last().span.end as usize..comment.start as usize].contains(['\n', '\r'])
    }

    /// Reads something one level further in.
    pub fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Parse<T>) -> Parse<T> {
        self.check_height(1)?;
        self.nesting += 1;
        let read = read(self);
        self.nesting -= 1;
        read
    }

    /// Gives up if a tree of this height would be too deep here.
    pub fn check_height(&mut self, height: u32) -> Parse<()> {
        if self.nesting + height <= MAX_NESTING {
            return Ok(());
        }
        Err(self.give_up(format!("this is nested more than {MAX_NESTING} levels deep")))
    }

    /// Reports something too large to read, and skips the rest of the file.
    pub fn give_up(&mut self, message: String) -> Stuck {
        self.error("too-complex", self.last().span, message, "split it up, with variables or functions for the parts");
        (self.given_up, self.at) = (true, self.tokens.len() - 1);
        Stuck
    }

    pub fn block(&mut self) -> Parse<Block> {
        self.braced(Self::statements)
    }

    /// Reads the braces of a block, and what is between them.
    pub fn braced<T>(&mut self, inside: impl FnOnce(&mut Self) -> T) -> Parse<T> {
        let open = self.peek().span;
        self.role().block = true;
        self.expect(Kind::OpenBrace, "`{`", "put the statements between `{` and `}`, even if there is only one")?;
        self.blocks += 1;
        let inside = self.nested(|parser| Ok(inside(parser)));
        self.blocks -= 1;
        self.role().block = true;
        let close = self.peek();
        if !self.eat(Kind::CloseBrace) {
            let open = self.suspect.take().unwrap_or(open);
            self.error("unmatched-brace", open, "this `{` is never closed", "add a `}` where its block ends");
        } else if close.first_on_line && self.suspect.is_none() && self.indent(close.span) < self.indent(open) {
            self.suspect = Some(open);
        }
        inside
    }

    fn indent(&self, span: Span) -> usize {
        let line = &self.source.text()[self.source.line_span(span.line(self.source))];
        line.len() - line.trim_start().len()
    }

    /// Reads statements up to a `}` or the end.
    pub fn statements(&mut self) -> Block {
        let mut block = Vec::new();
        while self.more_statements() {
            block.extend(self.recovering());
        }
        block
    }

    /// Skips empty statements, and says whether one with content comes next.
    pub fn more_statements(&mut self) -> bool {
        while self.eat(Kind::Semicolon) {}
        let more = !matches!(self.peek().kind, Kind::CloseBrace | Kind::End);
        self.role().starts_statement = more;
        more
    }

    /// Reads one statement, or skips it if it is broken. A declaration goes into the script and gives nothing.
    pub fn recovering(&mut self) -> Option<Stmt> {
        let (first, start) = (self.at, self.peek().span);
        let kind = self.statement().unwrap_or_else(|Stuck| Some(self.skip_statement(first)))?;
        Some(Stmt { kind, span: self.since(start) })
    }

    fn skip_statement(&mut self, first: usize) -> StmtKind {
        let stuck = std::mem::replace(&mut self.at, first);
        let declares = matches!(self.word(0), "function" | "type" | "import" | "def" | "fn" | "func");
        // The head of a C-style loop holds semicolons that end nothing.
        let counts = self.word(0) == "for";
        let (mut vars, mut braces) = (Vec::new(), 0u32);
        loop {
            let token = self.peek();
            let past = self.at >= stuck && self.at > first && braces == 0;
            match token.kind {
                Kind::End => break,
                Kind::CloseBrace if past => break,
                Kind::Semicolon if past && !counts => break,
                _ if past && token.first_on_line && self.at_statement() => break,
                Kind::OpenBrace => braces += 1,
                Kind::CloseBrace => braces = braces.saturating_sub(1),
                Kind::Word if declares && braces == 0 => {
                    _ = self.script.unreadable.insert(self.text(token.span).into())
                }
                _ => {}
            }
            if token.kind == Kind::Variable {
                vars.push(self.bump_variable());
            } else {
                self.bump();
            }
        }
        StmtKind::Unreadable(vars)
    }

    /// Reads the part of a statement before its block. If that is broken, skips to the block, so that it is
    /// still checked.
    pub fn before_block<T>(&mut self, read: impl FnOnce(&mut Self) -> Parse<T>) -> Parse<Option<T>> {
        if let Ok(read) = read(self) {
            return Ok(Some(read));
        }
        while !self.at(Kind::OpenBrace) {
            if self.peek().first_on_line || matches!(self.peek().kind, Kind::End | Kind::CloseBrace) {
                return Err(Stuck);
            }
            self.bump();
        }
        Ok(None)
    }

    /// Reads the end of a statement, whose semicolon is optional.
    pub fn end_statement(&mut self) -> Parse<()> {
        if self.eat(Kind::Semicolon) {
            return Ok(());
        }
        let next = self.peek();
        if next.first_on_line || matches!(next.kind, Kind::CloseBrace | Kind::End) || self.at_statement() {
            self.tokens[self.at.saturating_sub(1)].role.wants_semicolon = true;
            return Ok(());
        }
        let hint = self.hint_after_value().unwrap_or("remove it, or end the statement before it with `;`");
        Err(self.expected("the end of the statement", hint))
    }
}
