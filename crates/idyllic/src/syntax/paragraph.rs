//! Reading a statement: where it ends, and the mentions, directives and dynamic values in it.

use promptscript_core::EcoString;

use super::Parser;
use super::marks::{self, COMMENT_CLOSE, COMMENT_OPEN, after_word, is_blank};
use super::mention::Written;
use crate::directives;
use crate::survey::Spot;
use crate::tree::{Builtin, Call, Directive, Dynamic, Id, Inline, Kind, Mention, Node, Span, Target};

const BRACE_HINT: &str =
    "a value for the model to work out is `{some words}`; a brace that is only text is `\\{` or `\\}`";

/// Where a run of words ends.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Until {
    /// At the end of a statement that starts at this indentation, and is or is not a call.
    Statement { indent: usize, call: bool },
    /// At the `}` of a dynamic value, which may start a line if its `{` ended one.
    Brace { spread: bool },
    /// At the end of a header.
    End,
}

impl Parser<'_, '_> {
    pub(super) fn paragraph(&mut self) -> Option<Node> {
        let (start, indent) = (self.at, self.indent());
        self.leading_directives();
        let call = self.begins_call(self.at);
        let mut kind = match self.function() {
            Some(function) => {
                if marks::looks_like_arguments(self.rest().trim_start_matches(is_blank)) {
                    self.skip(is_blank);
                }
                let arguments = self.arguments(&function).unwrap_or_else(|| {
                    self.problems.excuse(&function.span);
                    Vec::new()
                });
                // Nothing else can be meant here, and a lost `#approve` would let the call through.
                if !arguments.is_empty() {
                    self.directive_here();
                }
                let mut content = self.words(Until::Statement { indent, call: true });
                if let Some(Inline::Text(first)) = content.first_mut() {
                    *first = first.trim_start_matches(|c: char| c.is_whitespace() || matches!(c, ',' | ':')).into();
                }
                trim(&mut content);
                if matches!(&content[..], [Inline::Text(text)] if matches!(text.as_str(), "." | "!" | ";")) {
                    content.clear();
                }
                Kind::Call(Call { function, plain: false, arguments, content, quotes: Vec::new() })
            }
            None => {
                let content = self.words(Until::Statement { indent, call });
                self.sentence(content, start)
            }
        };
        let span = start..start + self.text[start..self.at].trim_end().len();
        if let Kind::Prompt { content, quotes } | Kind::Call(Call { content, quotes, .. }) = &mut kind
            && !content.is_empty()
        {
            *quotes = self.quotes(matches!(content.last(), Some(Inline::Text(text)) if text.ends_with(':')));
        }
        let node = self.finish(Node::new(kind, span));
        if matches!(&node.kind, Kind::Prompt { content, .. } if content.is_empty()) {
            let hint = "put it in the paragraph that it is about; a heading needs a space, as in `# Title`";
            self.problems.error(&node.span, "misplaced-directive", "this directive has no statement", hint);
            return None;
        }
        Some(node)
    }

    /// Reads the directives before a statement's first word, which may be on the line above it.
    fn leading_directives(&mut self) {
        loop {
            if self.rest().starts_with(COMMENT_OPEN) {
                let comment = self.comment();
                self.comments.push(comment);
            } else if !self.directive() {
                return;
            }
            self.skip(is_blank);
            self.at = self.following_line().unwrap_or(self.at);
        }
    }

    /// At a newline, where the next line's words start, unless it can be no part of a paragraph.
    pub(super) fn following_line(&self) -> Option<usize> {
        let next = self.text.len() - self.rest().strip_prefix('\n')?.trim_start_matches(is_blank).len();
        (!self.interrupts(next)).then_some(next)
    }

    /// Reads the mention that starts a call, if there is one.
    fn function(&mut self) -> Option<Mention> {
        let Written { mention, found } = self.written(self.at, false)?;
        let has_arguments = self.text[mention.span.end..].starts_with('(');
        let meant_as_call =
            has_arguments && (!matches!(found, Some(Ok(()))) || matches!(mention.target, Target::Service(_)));
        if mention.target.is_callable() || meant_as_call { self.mention(false) } else { None }
    }

    /// Prose, unless it is a `Load` or an `Update` sentence.
    fn sentence(&self, mut content: Vec<Inline>, start: usize) -> Kind {
        let Some(builtin) = self.plain_function(&content) else { return Kind::Prompt { content, quotes: Vec::new() } };
        let length = builtin.name().len();
        let mut label = EcoString::new();
        if let Some(Inline::Text(text)) = content.first_mut() {
            label = text[..length].into();
            text.drain(..length);
        }
        trim(&mut content);
        let span = Span(start..start + length);
        let function = Mention { id: Id::new(), target: Target::Builtin(builtin), path: Vec::new(), label, span };
        Kind::Call(Call { function, plain: true, arguments: Vec::new(), content, quotes: Vec::new() })
    }

    fn plain_function(&self, content: &[Inline]) -> Option<Builtin> {
        let [Inline::Text(first), rest @ ..] = content else { return None };
        let word =
            |builtin: Builtin| after_word(first, builtin.name()).filter(|rest| rest.starts_with(char::is_whitespace));
        let mut targets = rest.iter().filter_map(|inline| match inline {
            Inline::Mention(mention) => Some(&mention.target),
            _ => None,
        });
        if word(Builtin::Load).is_some() {
            let is_data = |target: &Target| matches!(target, Target::Object(_) | Target::Builtin(Builtin::Input));
            let is_tool = |target: &Target| target.is_callable() || matches!(target, Target::Service(_));
            return (targets.clone().any(is_data) && !targets.any(is_tool)).then_some(Builtin::Load);
        }
        let [Inline::Mention(Mention { target: Target::Object(object), .. }), after @ ..] = rest else { return None };
        let is_bare = after.iter().all(|inline| matches!(inline, Inline::Text(text) if text.trim() == "."));
        (word(Builtin::Update)?.trim().is_empty() && (is_bare || self.names.is_kept(object))).then_some(Builtin::Update)
    }

    /// Whether the line that starts here begins a call.
    fn begins_call(&mut self, at: usize) -> bool {
        if let Some(Written { mention, .. }) = self.written(at, false) {
            return mention.target.is_callable();
        }
        let line = self.line_at(at);
        if [Builtin::Load, Builtin::Update].iter().all(|builtin| after_word(line, builtin.name()).is_none()) {
            return false;
        }
        let (mut content, mut read) = (Vec::new(), at);
        for (offset, _) in line.match_indices('@') {
            if let Some(Written { mention, .. }) = self.written(at + offset, false).filter(|_| at + offset >= read) {
                content.push(Inline::Text(self.text[read..at + offset].into()));
                read = mention.span.end;
                content.push(Inline::Mention(mention));
            }
        }
        self.plain_function(&content).is_some()
    }

    /// The fenced texts directly under a paragraph, or after a blank line if the paragraph introduces them.
    fn quotes(&mut self, introduces: bool) -> Vec<String> {
        let mut quotes = Vec::new();
        loop {
            let next = self.text.len() - self.rest().trim_start().len();
            let touches = self.text[self.at..next].matches('\n').count() < 2;
            if marks::fence(self.line_at(next)).is_none() || !(touches || (introduces && quotes.is_empty())) {
                return quotes;
            }
            self.at = next;
            quotes.push(self.fenced());
        }
    }

    /// Reads words, without the space around them. Directives and comments are set aside.
    pub(super) fn words(&mut self, until: Until) -> Vec<Inline> {
        let mut content = Vec::new();
        let (mut text, mut directive_line) = (String::new(), None);
        let indent = if let Until::Statement { indent, .. } = until { indent } else { 0 };
        while let Some(c) = self.rest().chars().next() {
            let rest = self.rest();
            let mut plain = c.len_utf8();
            let piece = match c {
                '\n' => {
                    trim_line(&mut text);
                    let ended = marks::ends_sentence(&text);
                    let Some(extra) = self.next_line(until, ended) else {
                        if let Some(line) = directive_line.filter(|_| self.following_line().is_some()) {
                            let message = "this could be meant for the statement above or the one below";
                            self.problems.error(
                                &line,
                                "misplaced-directive",
                                message,
                                "put it on that statement's line",
                            );
                        }
                        break;
                    };
                    directive_line = self.is_only_directives(self.at).then(|| self.here());
                    if directive_line.is_none() {
                        text.extend(std::iter::once('\n').chain(std::iter::repeat_n(' ', extra)));
                    }
                    continue;
                }
                '}' if matches!(until, Until::Brace { .. }) => break,
                '\\' => {
                    let after = rest.trim_start_matches('\\');
                    plain = rest.len() - after.len();
                    if marks::is_escapable(after) {
                        text.push_str(&rest[..plain / 2]);
                        self.at += plain;
                        plain %= 2;
                    }
                    None
                }
                '`' => {
                    plain = marks::code_span(rest).unwrap_or_else(|run| run);
                    None
                }
                '{' if marks::looks_like_json(rest) => {
                    let length = marks::json_span(rest).unwrap_or_else(|length| {
                        self.unbalanced();
                        length
                    });
                    text.push_str(&marks::dedent(&rest[..length], indent));
                    self.at += length;
                    continue;
                }
                '{' if matches!(until, Until::Brace { .. }) => {
                    self.problems.error(&self.here(), "nested-braces", "braces cannot hold other braces", BRACE_HINT);
                    self.at += rest
                        .find(['}', '\n'])
                        .map_or(rest.len(), |end| end + usize::from(rest[end..].starts_with('}')));
                    text.push(c);
                    continue;
                }
                '{' => Some(Inline::Dynamic(self.dynamic())),
                '}' => {
                    self.unbalanced();
                    None
                }
                '@' => {
                    self.warn_if_attached();
                    self.mention(false).map(Inline::Mention)
                }
                '#' if self.directive() => {
                    self.close_gap(&mut text, content.is_empty());
                    continue;
                }
                '#' => {
                    self.warn_if_attached();
                    None
                }
                '<' if rest.starts_with(COMMENT_OPEN) => {
                    let comment = self.comment();
                    self.comments.push(comment);
                    self.close_gap(&mut text, content.is_empty());
                    continue;
                }
                _ => None,
            };
            match piece {
                Some(piece) => {
                    content.extend((!text.is_empty()).then(|| Inline::Text(std::mem::take(&mut text))));
                    content.push(piece);
                }
                None => {
                    text.push_str(&self.rest()[..plain]);
                    self.at += plain;
                }
            }
        }
        content.push(Inline::Text(text));
        trim(&mut content);
        content
    }

    /// Leaves one space, or none before punctuation, where something was taken out of a text.
    fn close_gap(&mut self, text: &mut String, is_first: bool) {
        if self.rest().starts_with(|c: char| c.is_alphanumeric() || marks::is_escapable(c.encode_utf8(&mut [0; 4]))) {
            return;
        }
        trim_line(text);
        if text.ends_with('\n') || (is_first && text.is_empty()) {
            self.skip(is_blank);
        }
    }

    /// At a newline, moves to the next line's words if they go on with these, and gives the indentation to keep.
    fn next_line(&mut self, until: Until, ended: bool) -> Option<usize> {
        let (resume, comments) = (self.at, self.comments.len());
        self.at += 1;
        while self.at_comment_line() {
            self.skip(is_blank);
            let comment = self.comment();
            self.comments.push(comment);
            self.skip(is_blank);
            self.eat("\n");
        }
        let depth = marks::indent(self.rest());
        self.skip(is_blank);
        let line = self.line_at(self.at);
        let kept = match until {
            Until::Brace { spread: true } if line.starts_with('}') => Some(0),
            _ if self.interrupts(self.at) => None,
            Until::Statement { indent, .. } if marks::list_item(line).is_some() => Some(depth.saturating_sub(indent)),
            Until::Statement { indent, call } => {
                let goes_on =
                    depth > indent || line.starts_with(char::is_lowercase) || self.is_only_directives(self.at);
                (goes_on || !(call || self.starts_afresh(ended))).then_some(0)
            }
            Until::Brace { .. } | Until::End => Some(0),
        };
        if kept.is_none() {
            self.at = resume;
            self.comments.truncate(comments);
        }
        kept
    }

    /// Whether the current line is a new statement after a line of prose that did or did not end a sentence.
    fn starts_afresh(&mut self, ended: bool) -> bool {
        if ended {
            return self.depth > 0 || self.begins_call(self.at);
        }
        // A call with arguments must never become part of a request to a model.
        self.written(self.at, false).is_some_and(|Written { mention, .. }| {
            mention.target.is_callable() && self.text[mention.span.end..].starts_with('(')
        })
    }

    fn at_comment_line(&self) -> bool {
        let comment = self.rest().trim_start_matches(is_blank).strip_prefix(COMMENT_OPEN);
        let after = comment.and_then(|comment| comment.split_once(COMMENT_CLOSE));
        after.is_some_and(|(_, after)| after.trim_start_matches(is_blank).chars().next().is_none_or(|c| c == '\n'))
    }

    fn is_only_directives(&self, at: usize) -> bool {
        let is_directive = |word: &str| word.strip_prefix('#').is_some_and(|word| self.directive_name(word).is_some());
        self.text[at..].starts_with('#') && self.line_at(at).split_whitespace().all(is_directive)
    }

    fn directive_name<'t>(&self, text: &'t str) -> Option<&'t str> {
        let name = marks::joined(text, '-');
        let is_text = name.is_empty() || (marks::is_colour(name) && !directives::exists(name, self.names.resolver));
        (!is_text).then_some(name)
    }

    /// Reads a directive, if one starts here.
    fn directive(&mut self) -> bool {
        marks::allows_directive(&self.text[..self.at]) && self.directive_here()
    }

    /// Reads a directive, whatever comes before it.
    fn directive_here(&mut self) -> bool {
        let start = self.at;
        let Some(name) = self.rest().strip_prefix('#').and_then(|after| self.directive_name(after)) else {
            return false;
        };
        self.at += 1 + name.len();
        let argument = marks::enclosed(self.rest(), '(', ')');
        self.names.spot(&(start..self.at), || Spot::Directive(name.into()));
        if let Some(inside) = self.rest().strip_prefix('(') {
            let length = argument.map_or_else(|| marks::name(inside).len(), str::len);
            self.names.spot(&(self.at + 1..self.at + 1 + length), || Spot::DirectiveArgument(name.into()));
        }
        self.at += argument.map_or(0, |argument| argument.len() + 2);
        let span = Span(start..self.at);
        if !directives::exists(name, self.names.resolver) {
            self.problems.fault(&span, directives::unknown(name, self.names.resolver));
        }
        self.directives.push(Directive { name: name.into(), argument: argument.map(|text| text.trim().into()), span });
        true
    }

    pub(super) fn dynamic(&mut self) -> Dynamic {
        let opening = self.here();
        self.at += 1;
        let spread = self.rest().trim_start_matches(is_blank).starts_with('\n');
        let content = self.words(Until::Brace { spread });
        if !self.eat("}") {
            let hint = format!("{BRACE_HINT}; the `{{` of a block ends its header's line");
            self.problems.error(&opening, "unbalanced-brace", "this `{` is never closed", hint);
        } else if content.is_empty() {
            self.problems.error(&(opening.start..self.at), "empty-braces", "these braces are empty", BRACE_HINT);
        }
        Dynamic { id: Id::new(), content, span: Span(opening.start..self.at) }
    }

    fn unbalanced(&mut self) {
        let hint = format!("{BRACE_HINT}; the `}}` of a block stands alone on its line");
        self.problems.error(&self.here(), "unbalanced-brace", "this brace has no partner", hint);
    }
}

fn trim_line(text: &mut String) {
    text.truncate(text.trim_end_matches(is_blank).len());
}

/// Takes the white space off both ends of some words.
fn trim(content: &mut Vec<Inline>) {
    if let Some(Inline::Text(first)) = content.first_mut() {
        first.drain(..first.len() - first.trim_start().len());
    }
    if let Some(Inline::Text(last)) = content.last_mut() {
        last.truncate(last.trim_end().len());
    }
    content.retain(|inline| !matches!(inline, Inline::Text(text) if text.is_empty()));
}
