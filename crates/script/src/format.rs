//! The formatter. It moves only white space and adds only semicolons, so it cannot change what a script means.
//!
//! Each statement gets a line of its own. Inside a statement the author's line breaks stay.

use promptscript_core::{Diagnostic, Source};

use crate::report::Report;
use crate::syntax::{Kind, Span, Token, parse};

const INDENT: &str = "    ";

/// A script in the standard layout, or its syntax errors.
pub fn format(source: &Source) -> Result<String, Vec<Diagnostic>> {
    let mut report = Report::default();
    let parsed = parse(source, &mut report);
    if report.has_errors() {
        return Err(report.finish(source));
    }
    let mut printer = Printer {
        source,
        out: String::new(),
        open: Vec::new(),
        line: Line::default(),
        last: None,
        commented: false,
        end: 0,
    };
    let mut comments = parsed.comments.iter().copied().peekable();
    for token in parsed.tokens {
        while let Some(comment) = comments.next_if(|comment| comment.start < token.span.start) {
            printer.comment(comment, token);
        }
        if token.kind != Kind::End {
            printer.token(token);
        }
    }
    if !printer.out.is_empty() {
        printer.out.push('\n');
    }
    Ok(printer.out)
}

#[derive(Clone, Copy, Default)]
struct Line {
    indent: usize,
    /// Whether a block that opens on it is indented from it, not from the start of its statement.
    anchors: bool,
}

/// A bracket that is not closed yet.
struct Open {
    indent: usize,
    block: bool,
}

struct Printer<'a> {
    source: &'a Source,
    out: String,
    open: Vec<Open>,
    line: Line,
    last: Option<Token>,
    /// Whether a comment has come since that token.
    commented: bool,
    /// Where in the source the last token or comment ended.
    end: usize,
}

fn opens(token: Token) -> bool {
    matches!(token.kind, Kind::OpenParen | Kind::OpenBracket | Kind::OpenBrace)
}

fn closes(token: Token) -> bool {
    matches!(token.kind, Kind::CloseParen | Kind::CloseBracket | Kind::CloseBrace)
}

fn spaced(last: Token, next: Token) -> bool {
    use Kind::*;
    !(last.role.tight_after
        || next.role.tight_before
        || matches!(last.kind, OpenParen | OpenBracket | Dot)
        || matches!(next.kind, CloseParen | CloseBracket | Dot | Comma | Semicolon | Colon | Question)
        || (last.kind == OpenBrace && next.kind == CloseBrace))
}

impl Printer<'_> {
    /// The indent of what stands directly inside the innermost bracket.
    fn inside(&self) -> usize {
        self.open.last().map_or(0, |open| open.indent + 1)
    }

    fn indent_before(&self, token: Token) -> usize {
        let between_statements =
            token.role.starts_statement || matches!(token.kind, Kind::End | Kind::Semicolon) || closes(token);
        let after_block = self.last.is_some_and(|last| last.role.block && closes(last));
        let in_block = self.open.last().is_none_or(|open| open.block);
        let continues = in_block && !between_statements && !after_block && !token.role.block;
        self.inside() + usize::from(continues)
    }

    fn breaks_before(&self, span: Span) -> usize {
        let gap = &self.source.text()[self.end..span.start as usize];
        gap.matches('\n').count().max(gap.matches('\r').count())
    }

    fn new_line(&mut self, indent: usize, blank: bool) {
        if !self.out.is_empty() {
            self.out.push_str(if blank { "\n\n" } else { "\n" });
        }
        self.out.extend(std::iter::repeat_n(INDENT, indent));
        self.line = Line { indent, anchors: false };
    }

    /// Whether a blank line stays before this. None stays right after an opening bracket.
    fn keeps_blank(&self, span: Span) -> bool {
        self.breaks_before(span) > 1 && (self.commented || !self.last.is_some_and(opens))
    }

    fn comment(&mut self, comment: Span, next: Token) {
        if self.breaks_before(comment) == 0 && self.last.is_some() && !self.commented {
            self.out.push(' ');
        } else {
            self.new_line(self.indent_before(next), self.keeps_blank(comment));
        }
        self.out.push_str(comment.text(self.source).trim_end());
        (self.commented, self.end) = (true, comment.end as usize);
    }

    fn token(&mut self, token: Token) {
        let text = token.span.text(self.source);
        let in_block = self.open.last().is_none_or(|open| open.block);
        let ended = |last: Token| last.role.block || last.kind == Kind::Semicolon || last.role.wants_semicolon;
        if token.kind == Kind::Semicolon && in_block && self.last.is_none_or(ended) {
            self.end = token.span.end as usize;
            return;
        }
        let after_block = self.last.is_some_and(|last| last.role.block && closes(last));
        let breaks = match token.kind {
            _ if self.commented || token.role.starts_statement => true,
            Kind::CloseBrace if token.role.block => !self.last.is_some_and(opens),
            Kind::Semicolon => false,
            _ => token.first_on_line && !token.role.block && !after_block,
        };
        let closed = if closes(token) { self.open.pop() } else { None };
        if breaks {
            let indent = closed.as_ref().map_or_else(|| self.indent_before(token), |open| open.indent);
            self.new_line(indent, closed.is_none() && self.keeps_blank(token.span));
            self.line.anchors = token.role.block || matches!(text, "else" | "undo");
        } else if self.last.is_some_and(|last| spaced(last, token)) {
            self.out.push(' ');
        }
        self.out.push_str(&text.replace("\r\n", "\n"));
        if token.role.wants_semicolon {
            self.out.push(';');
        }
        if opens(token) {
            let indent = if token.role.block && !self.line.anchors { self.inside() } else { self.line.indent };
            self.open.push(Open { indent, block: token.role.block });
        }
        (self.last, self.commented, self.end) = (Some(token), false, token.span.end as usize);
    }
}
