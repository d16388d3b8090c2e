//! Tokens. No word is special here: the parser decides by position what is a keyword.

use promptscript_core::{Diagnostic, Source};

use super::Span;
use crate::report::Report;

/// What a token is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Variable,
    Word,
    /// Digits, with any unit that follows them.
    Number,
    Text,
    RawText,
    OpenParen,
    CloseParen,
    OpenBracket,
    CloseBracket,
    OpenBrace,
    CloseBrace,
    Comma,
    Semicolon,
    Colon,
    Dot,
    Question,
    Bar,
    Assign,
    PlusAssign,
    MinusAssign,
    Increment,
    Decrement,
    Plus,
    Minus,
    Star,
    Slash,
    Percent,
    Bang,
    Equal,
    NotEqual,
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
    Like,
    NotLike,
    And,
    Or,
    Otherwise,
    /// Something that the lexer has already reported.
    Invalid,
    End,
}

/// What the parser learned about a token that the formatter and editors need.
#[derive(Clone, Copy, Debug, Default)]
pub struct Role {
    pub starts_statement: bool,
    /// It ends a statement that takes a semicolon and has none.
    pub wants_semicolon: bool,
    /// It is a brace of a block, not of an object or a type.
    pub block: bool,
    pub tight_before: bool,
    pub tight_after: bool,
}

/// A word, a literal or a mark.
#[derive(Clone, Copy, Debug)]
pub struct Token {
    pub kind: Kind,
    pub span: Span,
    pub first_on_line: bool,
    pub role: Role,
}

struct Lexer<'a> {
    source: &'a Source,
    text: &'a str,
    start: usize,
    at: usize,
    report: &'a mut Report,
}

/// The tokens of a source, the last of which is `End`, and its comments, unless it has more tokens than `most`.
pub fn lex(source: &Source, most: usize, report: &mut Report) -> Option<(Vec<Token>, Vec<Span>)> {
    let text = source.text();
    let mut lexer = Lexer { source, text, start: 0, at: 0, report };
    let (mut tokens, mut comments) = (Vec::with_capacity(most.min(text.len() / 4) + 1), Vec::new());
    let mut first_on_line = true;
    while tokens.len() <= most {
        lexer.eat_while(|c| {
            first_on_line |= is_newline(c);
            c.is_whitespace() || c == '\u{feff}'
        });
        lexer.start = lexer.at;
        if lexer.comment() {
            comments.push(lexer.span());
            continue;
        }
        let kind = lexer.token();
        tokens.push(Token { kind, span: lexer.span(), first_on_line, role: Role::default() });
        first_on_line = false;
        if kind == Kind::End {
            return Some((tokens, comments));
        }
    }
    None
}

fn is_newline(c: char) -> bool {
    matches!(c, '\n' | '\r')
}

fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

impl<'a> Lexer<'a> {
    fn span(&self) -> Span {
        (self.start..self.at).into()
    }

    fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    fn eat(&mut self, expected: &str) -> bool {
        let found = self.rest().starts_with(expected);
        self.at += if found { expected.len() } else { 0 };
        found
    }

    fn eat_while(&mut self, mut wanted: impl FnMut(char) -> bool) {
        self.at += self.rest().find(|c| !wanted(c)).unwrap_or(self.rest().len());
    }

    fn error(&mut self, code: &str, message: impl Into<String>, hint: &str) {
        self.report.add(Diagnostic::error(code, message).at(self.span().place(self.source)).hint(hint));
    }

    /// Reads a comment, also one in the style of another language, which is an error.
    fn comment(&mut self) -> bool {
        if self.eat("/*") {
            self.error("syntax", "`/*` does not start a comment", "start each line of the comment with `//`");
            self.at += self.rest().find("*/").map_or(self.rest().len(), |end| end + 2);
            return true;
        }
        if self.eat("#") {
            self.error("syntax", "`#` does not start a comment", "comments start with `//`");
        } else if !self.eat("//") {
            return false;
        }
        self.eat_while(|c| !is_newline(c));
        true
    }

    fn token(&mut self) -> Kind {
        let Some(first) = self.rest().chars().next() else { return Kind::End };
        self.at += first.len_utf8();
        match first {
            '$' => self.variable(),
            '0'..='9' => self.number(),
            '"' if self.eat("\"\"") => self.raw_text(),
            '"' => self.text(),
            '(' => Kind::OpenParen,
            ')' => Kind::CloseParen,
            '[' => Kind::OpenBracket,
            ']' => Kind::CloseBracket,
            '{' => Kind::OpenBrace,
            '}' => Kind::CloseBrace,
            ',' => Kind::Comma,
            ';' => Kind::Semicolon,
            ':' => Kind::Colon,
            '.' if self.eat("=") => self.mistaken("+=", Kind::PlusAssign),
            '.' => Kind::Dot,
            '?' if self.eat("?") => Kind::Otherwise,
            '?' => Kind::Question,
            '|' if self.eat("|") => Kind::Or,
            '|' => Kind::Bar,
            '&' if self.eat("&") => Kind::And,
            '&' => self.mistaken("&&", Kind::And),
            '+' if self.eat("+") => Kind::Increment,
            '+' if self.eat("=") => Kind::PlusAssign,
            '+' => Kind::Plus,
            '-' if self.eat("-") => Kind::Decrement,
            '-' if self.eat("=") => Kind::MinusAssign,
            '-' if self.eat(">") => self.mistaken(".", Kind::Dot),
            '-' => Kind::Minus,
            '*' | '/' | '%' if self.eat("=") => self.mistaken(&format!("$x = $x {first} …"), Kind::MinusAssign),
            '*' if self.eat("*") => self.mistaken("$x * $x", Kind::Star),
            '*' => Kind::Star,
            '/' => Kind::Slash,
            '%' => Kind::Percent,
            '=' if self.eat("==") => self.mistaken("==", Kind::Equal),
            '=' if self.eat("=") => Kind::Equal,
            '=' if self.eat("~") => self.mistaken("~=", Kind::Like),
            '=' if self.eat(">") => self.mistaken(">=", Kind::GreaterEqual),
            '=' if self.eat("<") => self.mistaken("<=", Kind::LessEqual),
            '=' => Kind::Assign,
            '!' if self.eat("==") => self.mistaken("!=", Kind::NotEqual),
            '!' if self.eat("=") => Kind::NotEqual,
            '!' if self.eat("~=") => Kind::NotLike,
            '!' if self.eat("~") => self.mistaken("!~=", Kind::NotLike),
            '!' => Kind::Bang,
            '~' if self.eat("=") => Kind::Like,
            '~' => self.mistaken("~=", Kind::Like),
            '<' if self.eat("=") => Kind::LessEqual,
            '<' if self.eat(">") => self.mistaken("!=", Kind::NotEqual),
            '<' => Kind::Less,
            '>' if self.eat("=") => Kind::GreaterEqual,
            '>' => Kind::Greater,
            '\'' | '‘' | '’' | '“' | '”' | '„' | '`' => self.misquoted(first),
            _ if is_in_word(first) => {
                self.eat_while(is_in_word);
                Kind::Word
            }
            _ => {
                self.eat_while(|c| c == first);
                let message = format!("the character `{}` means nothing here", first.escape_debug());
                self.error("invalid-character", message, "remove it, or put it inside a \"text\"");
                Kind::Invalid
            }
        }
    }

    /// Reports an operator of another language, and reads on as if it were ours.
    fn mistaken(&mut self, ours: &str, kind: Kind) -> Kind {
        let message = format!("`{}` is not an operator", self.span().text(self.source));
        self.error("invalid-operator", message, &format!("write `{ours}`"));
        kind
    }

    fn variable(&mut self) -> Kind {
        self.eat_while(is_in_word);
        if self.at == self.start + 1 {
            self.error("syntax", "`$` needs a name after it", "write the name with no space, as in `$total`");
            return Kind::Invalid;
        }
        Kind::Variable
    }

    fn number(&mut self) -> Kind {
        self.eat_while(|c| c.is_ascii_digit());
        if let [b'.', b'0'..=b'9', ..] = self.rest().as_bytes() {
            self.at += 1;
            self.eat_while(|c| c.is_ascii_digit());
        }
        if let [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] = self.rest().as_bytes() {
            self.at += 2;
        }
        self.eat_while(is_in_word);
        Kind::Number
    }

    fn text(&mut self) -> Kind {
        let mut escaped = false;
        self.eat_while(|c| {
            let inside = !is_newline(c) && (escaped || c != '"');
            escaped = !escaped && c == '\\';
            inside
        });
        if self.eat("\"") {
            return Kind::Text;
        }
        let hint = if self.span().text(self.source).contains(['“', '”']) {
            "end it with a straight quote, \", not a curly one"
        } else {
            "end it with \" on this line, or put a text of several lines between \"\"\" and \"\"\""
        };
        self.error("unclosed-text", "this text has no closing quote", hint);
        Kind::Invalid
    }

    fn raw_text(&mut self) -> Kind {
        if let Some(end) = self.rest().find("\"\"\"") {
            self.at += end;
            self.eat_while(|c| c == '"');
            return Kind::RawText;
        }
        self.error("unclosed-text", "this text has no closing quotes", "end it with \"\"\"");
        self.at = self.text.len();
        Kind::Invalid
    }

    /// Reports text between the wrong quotes, and reads on as if they were right.
    fn misquoted(&mut self, quote: char) -> Kind {
        let closers: &[char] = match quote {
            '`' => &['`'],
            '\'' | '‘' | '’' => &['\'', '’'],
            _ => &['”', '“', '"'],
        };
        self.eat_while(|c| !is_newline(c) && !closers.contains(&c));
        let closer = self.rest().chars().next().filter(|c| closers.contains(c));
        self.at += closer.map_or(0, char::len_utf8);
        let straight = "put the text between straight double quotes: \"like this\"";
        match quote {
            '`' => self.error("forbidden-call", "backticks neither run a command nor make a text", straight),
            '\'' => self.error("wrong-quotes", "single quotes do not make a text", straight),
            _ => self.error("wrong-quotes", "these are curly quotes, as a word processor makes them", straight),
        }
        if closer.is_some() { Kind::Text } else { Kind::Invalid }
    }
}
