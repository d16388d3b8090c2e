//! What a token stands for, judged by the tokens before it. A tree is no help here: the statement that is being
//! typed is seldom whole.

use std::ops::Range;

use promptscript_core::Source;
use promptscript_script::survey::{self, Kind, Token};

/// A variable, and the fields that follow it. `None` is an item.
pub struct Path<'a> {
    pub variable: &'a str,
    pub steps: Vec<Option<&'a str>>,
}

/// The module that a `give` or an `on` names, and its function or event.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub module: &'a str,
    pub member: Option<&'a str>,
    pub is_event: bool,
}

/// The part that a token plays.
pub enum Spot<'a> {
    Variable,
    Field(Path<'a>),
    Module(Target<'a>),
    /// The word after a module's name and a dot.
    Suffix,
    Member(Target<'a>),
    /// A parameter's name, and those of the others.
    Param(Target<'a>, Vec<&'a str>),
    /// The start of a parameter's value.
    Value(Target<'a>, &'a str),
    /// A type, with the import that it is from.
    Type(Option<&'a str>),
    /// A function from this import.
    Imported(&'a str),
    ImportPath,
    /// One of these words, which go on with a statement.
    Keyword(&'static [&'static str]),
    /// The first word of a statement.
    Statement,
    Expression,
}

/// The tokens of the statement at a place, and which of them is there.
pub struct Statement<'a> {
    source: &'a Source,
    tokens: Vec<Token>,
    at: usize,
}

impl<'a> Statement<'a> {
    /// The statement with a name or a text at an offset, or just before it.
    pub fn at(source: &'a Source, offset: usize) -> Option<Self> {
        let mut tokens = survey::tokens(source);
        let is_there = |token: &Token| {
            matches!(token.kind, Kind::Word | Kind::Variable | Kind::Text | Kind::Invalid) && token.span.touches(offset)
        };
        let at = tokens.iter().rposition(is_there)?;
        let first = tokens[..=at].iter().rposition(|token| token.role.starts_statement)?;
        let length = tokens[at + 1..].iter().position(|token| token.role.starts_statement || token.role.block);
        tokens.truncate(length.map_or(tokens.len(), |length| at + 1 + length));
        Some(Self { source, tokens: tokens.split_off(first), at: at - first })
    }

    fn text(&self, index: usize) -> &'a str {
        self.tokens.get(index).map_or("", |token| token.span.text(self.source))
    }

    /// The text of the token that many before the one at the place.
    fn back(&self, by: usize) -> &'a str {
        self.at.checked_sub(by).map_or("", |index| self.text(index))
    }

    pub fn is_text(&self) -> bool {
        self.text(self.at).starts_with('"')
    }

    pub fn is_header(&self) -> bool {
        self.text(0) == "workflow"
    }

    /// The tokens of a name that may hold hyphens, given one of them.
    fn joined(&self, index: usize) -> Range<usize> {
        let joins = |hyphen: usize| {
            self.text(hyphen) == "-"
                && self
                    .tokens
                    .get(hyphen + 1)
                    .is_some_and(|next| self.tokens[hyphen - 1].span.end + 1 == next.span.start)
        };
        let (mut first, mut last) = (index, index);
        while first >= 2 && joins(first - 1) && self.tokens[first - 2].kind != Kind::Variable {
            first -= 2;
        }
        while joins(last + 1) {
            last += 2;
        }
        first..last + 1
    }

    fn span_of(&self, tokens: Range<usize>) -> Range<usize> {
        self.tokens[tokens.start].span.start as usize..self.tokens[tokens.end - 1].span.end as usize
    }

    /// The name that a token is part of, without any quotes.
    fn name(&self, index: usize) -> Option<&'a str> {
        matches!(self.tokens.get(index)?.kind, Kind::Word | Kind::Text | Kind::Number)
            .then(|| self.source.text()[self.span_of(self.joined(index))].trim_matches('"'))
    }

    /// The bytes of what stands at the place, given the part that it plays.
    pub fn span(&self, spot: &Spot) -> Range<usize> {
        let may_join = matches!(spot, Spot::Module(_) | Spot::Member(_) | Spot::Param(..));
        self.span_of(if may_join { self.joined(self.at) } else { self.at..self.at + 1 })
    }

    /// The part that the token at the place plays.
    pub fn spot(&self) -> Option<Spot<'a>> {
        let token = self.tokens[self.at];
        if token.kind == Kind::Variable {
            return Some(Spot::Variable);
        }
        if let Some(spot) = self.in_call() {
            return Some(spot);
        }
        let (opening, after_dot) = (self.text(0), self.back(1) == ".");
        // The word before a type, with any import and list brackets passed over.
        let before_type = (if after_dot { 3 } else { 1 }..=self.at).find(|by| self.back(*by) != "[");
        let is_type = before_type.is_some_and(|by| match (opening, self.back(by)) {
            ("type", ":" | "=") | ("workflow", ":" | "takes" | "gives" | "|") => true,
            ("give", ":") => self.back(by + 2) == "as",
            _ => false,
        });
        Some(match opening {
            "import" if self.at == 1 && self.is_text() => Spot::ImportPath,
            _ if token.kind != Kind::Word => return None,
            _ if is_type => Spot::Type(after_dot.then(|| self.back(2))),
            _ if after_dot && let Some(path) = self.path() => Spot::Field(path),
            _ if after_dot => Spot::Imported(self.name(self.at.checked_sub(2)?)?),
            _ if self.at == 0 => Spot::Statement,
            "type" if self.at == 1 => Spot::Type(None),
            "function" if self.at == 1 => Spot::Expression,
            "workflow" if self.at > 1 && self.follows_value() => Spot::Keyword(&["takes", "gives"]),
            "function" | "type" | "import" | "workflow" => return None,
            "parallel" if self.at == 1 => Spot::Keyword(&["foreach"]),
            _ if self.back(1) == "}" && self.tokens[self.at - 1].role.block => Spot::Keyword(&["else", "catch"]),
            _ if !self.follows_value() => Spot::Expression,
            "give" if self.target().is_some() => Spot::Keyword(&survey::CLAUSES),
            "give" => Spot::Keyword(&["to"]),
            "on" | "emit" => Spot::Keyword(&["as", "with"]),
            "foreach" => Spot::Keyword(&["in"]),
            "parallel" => Spot::Keyword(&["in", "limit", "as"]),
            _ => Spot::Keyword(&["like"]),
        })
    }

    /// Whether the token before the place ends a value or a name, so that no other can follow it.
    fn follows_value(&self) -> bool {
        use Kind::{CloseBrace, CloseBracket, CloseParen, Number, RawText, Text, Variable, Word};
        match self.tokens[self.at - 1].kind {
            Variable | Text | RawText | Number | CloseParen | CloseBracket | CloseBrace => true,
            Word => {
                matches!(self.back(2), "." | ":" | "takes" | "workflow")
                    || matches!(self.back(1), "true" | "false" | "null")
            }
            _ => false,
        }
    }

    /// The tokens that no bracket encloses.
    fn outermost(&self) -> impl Iterator<Item = usize> {
        let mut depth = 0usize;
        (0..self.tokens.len()).filter(move |index| {
            match self.tokens[*index].kind {
                Kind::OpenParen | Kind::OpenBracket | Kind::OpenBrace => depth += 1,
                Kind::CloseParen | Kind::CloseBracket | Kind::CloseBrace => depth = depth.saturating_sub(1),
                _ => return depth == 0,
            }
            false
        })
    }

    fn keyword(&self, word: &str) -> Option<usize> {
        self.outermost().find(|index| *index > 0 && self.text(*index) == word && self.text(index - 1) != ".")
    }

    /// What the statement calls or handles, and the tokens of the module's name.
    fn target(&self) -> Option<(Target<'a>, Range<usize>)> {
        let first = match self.text(0) {
            "give" => self.keyword("to")? + 1,
            "on" if !self.text(1).starts_with('"') => 1,
            _ => return None,
        };
        let (module, name) = (self.name(first)?, self.joined(first));
        let has_member = [".", "mod", "."].iter().enumerate().all(|(by, text)| self.text(name.end + by) == *text);
        let member = self.name(name.end + 3).filter(|_| has_member);
        Some((Target { module, member, is_event: self.text(0) == "on" }, name))
    }

    /// The part that the token plays in naming a module or its parameters, if it plays one.
    fn in_call(&self) -> Option<Spot<'a>> {
        let ((target, module), own) = (self.target()?, self.joined(self.at));
        match own.start.checked_sub(module.start)? {
            0 => return Some(Spot::Module(target)),
            _ if self.at == module.end + 1 && self.back(1) == "." => {
                return Some(if self.back(0) == "mod" { Spot::Module(target) } else { Spot::Suffix });
            }
            _ if own.start == module.end + 3 && target.member.is_some() => return Some(Spot::Member(target)),
            _ => {}
        }
        let with = self.keyword("with")?;
        let names: Vec<usize> = self
            .outermost()
            .filter(|at| *at == with || (*at > with && self.text(*at) == ","))
            .map(|at| at + 1)
            .collect();
        if names.contains(&own.start) {
            let others = names.iter().filter(|at| **at != own.start).filter_map(|at| self.name(*at));
            return Some(Spot::Param(target, others.collect()));
        }
        let name = names.into_iter().find(|at| *at < self.at && self.joined(*at).end + 1 == self.at)?;
        Some(Spot::Value(target, self.name(name)?)).filter(|_| self.back(1) == "=")
    }

    /// The variable and the steps before the dot that the place follows.
    fn path(&self) -> Option<Path<'a>> {
        let (mut index, mut steps) = (self.at.checked_sub(2)?, Vec::new());
        while self.tokens[index].kind != Kind::Variable {
            if self.text(index) == "]" {
                let mut depth = 0;
                let opens = |at: &usize| {
                    depth += i32::from(self.text(*at) == "]") - i32::from(self.text(*at) == "[");
                    depth == 0
                };
                index = (0..=index).rev().find(opens)?.checked_sub(1)?;
                steps.push(None);
            } else {
                steps.push(Some(self.text(index)));
                index = index.checked_sub(2).filter(|before| self.text(before + 1) == ".")?;
            }
        }
        steps.reverse();
        Some(Path { variable: &self.text(index)[1..], steps })
    }
}
