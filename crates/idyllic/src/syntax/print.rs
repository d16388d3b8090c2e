//! Writing a tree as text.

use super::marks::{self, COMMENT_CLOSE, COMMENT_OPEN, after_word};
use crate::names::{TIME, key};
use crate::tree::{Argument, Call, Directive, Dynamic, Expression, Inline, Kind, Mention, Node, Span, Target};

const INDENT: &str = "  ";

/// The text of some nodes, whose spans are set to their places in it.
pub fn print(nodes: &mut [Node]) -> String {
    let mut printer = Printer::default();
    printer.nodes(nodes);
    printer.out
}

/// The text of a paragraph, or the header of a block.
pub fn headline(node: &Node) -> String {
    let mut printer = Printer::default();
    printer.head(&mut node.clone());
    printer.out
}

#[derive(Default)]
struct Printer {
    out: String,
    depth: usize,
    /// Whether the statement that is being written is a call, which a new line would end.
    in_call: bool,
}

impl Printer {
    fn nodes(&mut self, nodes: &mut [Node]) {
        for (index, node) in nodes.iter_mut().enumerate() {
            if index > 0 {
                self.out.push('\n');
            }
            self.indent();
            let start = self.out.len();
            self.head(node);
            node.span = Span(start..self.out.len());
            if let Kind::Prompt { quotes, .. } | Kind::Call(Call { quotes, .. }) = &node.kind {
                quotes.iter().for_each(|quote| self.verbatim(&format!("\n{quote}")));
            }
            if let Some(children) = node.children_mut() {
                self.out.push_str(" {\n");
                self.depth += 1;
                self.nodes(children);
                self.depth -= 1;
                self.indent();
                self.out.push('}');
            }
            self.out.push('\n');
        }
    }

    fn indent(&mut self) {
        self.out.extend(std::iter::repeat_n(INDENT, self.depth));
    }

    fn head(&mut self, node: &mut Node) {
        self.in_call = matches!(node.kind, Kind::Call(_));
        let mut stop = None;
        match &mut node.kind {
            Kind::Section { level, title } => self.out += &format!("{} {title}", "#".repeat((*level).into())),
            Kind::Prompt { content, .. } => stop = self.sentence(content),
            Kind::Call(Call { function, plain, arguments, content, .. }) => {
                if *plain {
                    function.span = Span(self.out.len()..self.out.len() + function.label.len());
                    self.out += &function.label;
                } else {
                    self.mention(function, "");
                }
                self.arguments(arguments);
                if !content.is_empty() {
                    self.out.push(' ');
                    stop = self.sentence(content);
                }
            }
            Kind::Decision { .. } => self.out += "decision",
            Kind::Otherwise { .. } => self.out += "otherwise",
            Kind::Instructions { .. } => self.out += "instructions",
            Kind::Case { content, .. } => {
                self.out += "case: ";
                self.words(content, false);
            }
            Kind::Watch { event, arguments, .. } => {
                self.out += "watch ";
                self.mention(event, "");
                match &mut arguments[..] {
                    [Argument { name: None, value: Expression::Literal { literal }, span }]
                        if event.target == Target::Event(TIME.into())
                            && let Some(phrase) =
                                literal.as_str().filter(|phrase| !phrase.contains([')', '"', '\n'])) =>
                    {
                        *span = Span(self.out.len() + 1..self.out.len() + 1 + phrase.len());
                        self.out += &format!("({phrase})");
                    }
                    arguments => self.arguments(arguments),
                }
            }
            Kind::ForEach { name, source, .. } => {
                self.out += &format!("for each {name} in ");
                self.expression(source);
            }
            Kind::Comment { text } => self.verbatim(&format!("{COMMENT_OPEN}{text}{COMMENT_CLOSE}")),
            Kind::Code { text } => self.verbatim(text),
            Kind::Rule => self.out += "---",
        }
        // Directives read best before the full stop.
        let stop = stop.filter(|_| !node.directives.is_empty()).and_then(|_| self.out.pop());
        node.directives.iter_mut().for_each(|directive| self.directive(directive));
        self.out.extend(stop);
    }

    /// Writes a statement's words, and gives their full stop if directives can go before it.
    fn sentence(&mut self, content: &mut [Inline]) -> Option<char> {
        self.words(content, false);
        let mut last = self.out.chars().rev();
        let stop = last.next().filter(|stop| matches!(stop, '.' | '?' | '!'))?;
        last.next().filter(|c| c.is_alphanumeric() || matches!(c, '}' | ')')).map(|_| stop)
    }

    fn directive(&mut self, directive: &mut Directive) {
        let start = self.out.len() + 1;
        self.out += &format!(" #{}", directive.name);
        self.out.extend(directive.argument.iter().map(|argument| format!("({argument})")));
        directive.span = Span(start..self.out.len());
    }

    fn arguments(&mut self, arguments: &mut [Argument]) {
        for (index, argument) in arguments.iter_mut().enumerate() {
            self.out += if index == 0 { "(" } else { ", " };
            let start = self.out.len();
            self.out.extend(argument.name.iter().map(|name| format!("{name}: ")));
            self.expression(&mut argument.value);
            argument.span = Span(start..self.out.len());
        }
        if !arguments.is_empty() {
            self.out.push(')');
        }
    }

    fn expression(&mut self, expression: &mut Expression) {
        match expression {
            Expression::Mention(mention) => self.mention(mention, ""),
            Expression::Dynamic(dynamic) => self.dynamic(dynamic),
            Expression::Literal { literal } => self.out += &literal.to_json_text(),
        }
    }

    fn dynamic(&mut self, dynamic: &mut Dynamic) {
        let start = self.out.len();
        self.out.push('{');
        self.words(&mut dynamic.content, true);
        self.out.push('}');
        dynamic.span = Span(start..self.out.len());
    }

    /// Writes `@label` where that reads back as the same mention, and `@[label](target)` elsewhere.
    fn mention(&mut self, mention: &mut Mention, after: &str) {
        let (start, label, spelling) = (self.out.len(), &mention.label, mention.spelling());
        let (root, fields) = label.split_once('.').unwrap_or((label, ""));
        let is_name = marks::joined(root, '-') == root
            && (!root.contains('-') || spelling.starts_with(root))
            && marks::joined(fields, '.') == fields
            && !label.ends_with('.')
            && (mention.path.is_empty() || fields.split('.').eq(mention.path.iter().map(|field| field.as_str())));
        let runs_on = marks::joined(&format!("x{}", &after[..after.floor_char_boundary(64)]), '.').len() > 1;
        if is_name && key(label) == key(&spelling) && marks::allows_mention(&self.out) && !runs_on {
            self.out += &format!("@{label}");
        } else {
            self.out += &format!("@[{label}]({spelling})");
        }
        mention.span = Span(start..self.out.len());
    }

    fn words(&mut self, mut content: &mut [Inline], in_braces: bool) {
        while let [inline, rest @ ..] = content {
            match inline {
                Inline::Text(text) => self.text(text, in_braces || !rest.is_empty()),
                Inline::Dynamic(dynamic) => self.dynamic(dynamic),
                Inline::Mention(mention) => {
                    self.mention(mention, if let Some(Inline::Text(after)) = rest.first() { after } else { "" });
                }
            }
            content = rest;
        }
    }

    /// Writes text with whatever would read as markup escaped.
    fn text(&mut self, text: &str, before_markup: bool) {
        let (mut at, mut unclosed_until) = (0, 0);
        while let Some(c) = text[at..].chars().next() {
            let rest = &text[at..];
            let after = &rest[c.len_utf8()..];
            let mut length = c.len_utf8();
            let escaped = match c {
                '\n' => {
                    self.new_line(after, before_markup);
                    at += 1;
                    continue;
                }
                '\\' => {
                    let next = rest.trim_start_matches('\\');
                    length = rest.len() - next.len();
                    marks::is_escapable(next) || (next.is_empty() && before_markup)
                }
                '`' => {
                    let span = marks::code_span(rest);
                    length = span.unwrap_or_else(|run| run);
                    span.is_err()
                }
                '{' if at >= unclosed_until && marks::looks_like_json(rest) => {
                    let span = marks::json_span(rest).inspect_err(|searched| unclosed_until = at + searched);
                    length = span.unwrap_or(1);
                    span.is_err()
                }
                '{' | '}' => true,
                '<' => rest.starts_with(COMMENT_OPEN),
                '@' => after.starts_with('[') || (marks::allows_mention(&self.out) && !marks::name(after).is_empty()),
                '#' => marks::allows_directive(&self.out) && self.would_be_markup(rest, before_markup),
                _ => false,
            };
            if escaped {
                self.out.extend(rest[..length].chars().flat_map(|c| ['\\', c]));
            } else {
                self.verbatim(&rest[..length]);
            }
            at += length;
        }
    }

    /// Whether a `#` after a space starts a directive or a heading.
    fn would_be_markup(&self, text: &str, before_markup: bool) -> bool {
        let name = marks::joined(&text[1..], '-');
        let starts_line = self.out.trim_end_matches(marks::is_blank).chars().next_back().is_none_or(|c| c == '\n');
        let title = text.trim_start_matches('#');
        let is_heading = starts_line && (title.starts_with(marks::is_blank) || (title.is_empty() && !before_markup));
        is_heading || (!name.is_empty() && !marks::is_colour(name))
    }

    /// Starts a line of the same statement, indented if it would otherwise start a new one.
    fn new_line(&mut self, next: &str, before_markup: bool) {
        let may_be_call = !next.starts_with(char::is_alphanumeric)
            || ["load", "update"].iter().any(|word| after_word(next, word).is_some());
        let would_end = self.in_call || may_be_call || (self.depth > 0 && marks::ends_sentence(&self.out));
        let touches_markup = before_markup && !next.contains(char::is_whitespace);
        let is_item = marks::list_item(next.trim_start()).is_some() && !touches_markup;
        let goes_on = next.starts_with(char::is_lowercase) || is_item;
        self.out.push('\n');
        self.indent();
        if would_end && !goes_on {
            self.out += INDENT;
        }
    }

    /// Writes text as it is, at the current indentation.
    fn verbatim(&mut self, text: &str) {
        for (index, line) in text.split('\n').enumerate() {
            if index > 0 {
                self.out.push('\n');
                if !line.is_empty() {
                    self.indent();
                }
            }
            self.out += line;
        }
    }
}
