//! Reading lines: blocks, headings, comments and fenced texts.

use std::ops::Range;

use promptscript_core::{EcoString, nearest};

use super::marks::{self, COMMENT_CLOSE, COMMENT_OPEN, after_word, is_blank};
use super::paragraph::Until;
use super::{MAX_DEPTH, MAX_NODES, Parser};
use crate::names::{TIME, listed};
use crate::tree::{Body, Kind, Node, Target};

/// Each header's first word, and how the whole is written.
pub const SHAPES: [(&str, &str); 6] = [
    ("decision", "decision {"),
    ("case", "case: what is true {"),
    ("otherwise", "otherwise {"),
    ("watch", "watch @Event {"),
    ("for", "for each item in @list {"),
    ("instructions", "instructions {"),
];

/// The kind of block that a line opens.
#[derive(Clone, Copy)]
pub(super) enum Header<'a> {
    Decision,
    Case,
    Otherwise,
    Watch,
    ForEach(&'a str),
    Instructions,
    Unknown,
}

impl<'a> Parser<'a, '_> {
    /// Reads the YAML that note-taking tools put between two `---` at the very start, as a fenced text.
    pub(super) fn front_matter(&mut self) -> Option<Node> {
        let (start, mut lines) = (self.at, self.rest().split_inclusive('\n'));
        let opening = lines.next().filter(|line| line.trim_end() == "---")?;
        // A rule above a paragraph looks alike, but what follows it is no key.
        let (key, _) = lines.clone().find(|line| !line.starts_with('#'))?.split_once(':')?;
        if key.is_empty() || !key.chars().all(|c| c.is_alphanumeric() || "_-.\"' ".contains(c)) {
            return None;
        }
        let inside = lines.clone().position(|line| matches!(line.trim_end(), "---" | "..."))?;
        self.at += opening.len() + lines.take(inside).map(str::len).sum::<usize>() + "---".len();
        Some(Node::new(Kind::Code { text: marks::dedent(&self.text[start..self.at], 0) }, start..self.at))
    }

    /// Reads to the `}` that closes a header, or to the end.
    pub(super) fn nodes(&mut self, header: Option<&Range<usize>>) -> Vec<Node> {
        let mut nodes = Vec::new();
        loop {
            self.skip(char::is_whitespace);
            self.count += usize::from(!self.rest().is_empty());
            if self.count > MAX_NODES && !self.gave_up {
                let message = format!("the document has more than {MAX_NODES} paragraphs");
                self.problems.error(&self.here(), "too-large", message, "keep data in a file, and make that an object");
                (self.at, self.gave_up) = (self.text.len(), true);
            }
            if self.rest().starts_with(COMMENT_OPEN) {
                nodes.push(self.comment());
                continue;
            }
            let line = self.line_at(self.at).trim_end();
            let span = self.at..self.at + line.len();
            let kind = match line {
                "" => {
                    if let Some(header) = header.filter(|_| !self.gave_up) {
                        let hint = "end each block with `}` on a line of its own";
                        self.problems.error(header, "unclosed-block", "this block is never closed", hint);
                    }
                    return nodes;
                }
                _ if closes_block(line) => {
                    self.at += 1;
                    if header.is_some() {
                        return nodes;
                    }
                    let hint = "remove it, or write `\\}` if it is only text";
                    self.problems.error(&span, "unbalanced-brace", "this `}` closes no block", hint);
                    continue;
                }
                _ if marks::fence(line).is_some() => {
                    nodes.push(Node::new(Kind::Code { text: self.fenced() }, span));
                    continue;
                }
                _ if let Some((level, title)) = marks::heading(line) => Kind::Section { level, title: title.into() },
                _ if marks::is_rule(line, "-*_=") => Kind::Rule,
                _ if let Some((header, rest)) = self.header_at(self.at) => {
                    let block = self.block(header, self.at..self.at + without_comment(line).len(), rest);
                    nodes.extend(self.comments.drain(..).chain(block));
                    continue;
                }
                _ if self.is_whole_block(line) => {
                    let hint = "end the line after the `{`, and put the `}` on a line of its own";
                    self.problems.error(&span, "malformed-block", "a block cannot stand on one line", hint);
                    header.inspect(|header| self.problems.excuse(header));
                    self.at = span.end;
                    continue;
                }
                _ if let Some(end) = self.underline() => {
                    nodes.push(Node::new(Kind::Section { level: 1, title: line.into() }, span));
                    self.at = end;
                    continue;
                }
                _ => {
                    let paragraph = self.paragraph();
                    nodes.extend(self.comments.drain(..).chain(paragraph));
                    continue;
                }
            };
            self.at = span.end;
            nodes.push(Node::new(kind, span));
        }
    }

    /// The end of the `===` under the current line, if that makes it a title.
    fn underline(&self) -> Option<usize> {
        let line = self.line_at(self.at);
        let next = self.at + line.len() + 1;
        let under = self.text.get(next..).map(|_| self.line_at(next))?;
        let is_title = !line.starts_with('@') && !marks::ends_sentence(line);
        (is_title && marks::is_rule(under.trim(), "=")).then_some(next + under.len())
    }

    /// Whether the line that starts here can never be part of the paragraph above it.
    pub(super) fn interrupts(&self, at: usize) -> bool {
        let line = self.line_at(at).trim_end();
        line.is_empty()
            || closes_block(line)
            || marks::fence(line).is_some()
            || marks::heading(line).is_some()
            || marks::is_rule(line, "-*_=")
            || self.header_at(at).is_some()
    }

    /// The header that starts here, and where the part after its keywords starts.
    fn header_at(&self, at: usize) -> Option<(Header<'a>, usize)> {
        self.header_of(without_comment(self.line_at(at).trim_end()).strip_suffix('{')?, at)
    }

    /// Whether the current line is `header { statement }`, which would otherwise pass for prose with a dynamic value.
    fn is_whole_block(&self, line: &'a str) -> bool {
        let Some((stem, _)) = line.split_once("{ ").filter(|_| line.ends_with('}')) else { return false };
        match self.header_of(stem, self.at) {
            Some((Header::Watch | Header::ForEach(_), rest)) => {
                let source = self.text[rest..self.at + stem.len()].trim_end();
                source.ends_with(')') || !source.contains(' ')
            }
            Some((Header::Unknown, _)) | None => false,
            Some(_) => true,
        }
    }

    /// The header that some words before a `{` make.
    fn header_of(&self, stem: &'a str, at: usize) -> Option<(Header<'a>, usize)> {
        if stem.ends_with('\\') {
            return None;
        }
        let word = |text: &'a str, word| after_word(text, word).map(str::trim_start);
        let alone = |keyword| {
            let rest = word(stem, keyword)?.trim_start_matches(':').trim_start();
            (rest.is_empty() || rest.starts_with('#')).then_some(rest)
        };
        let for_each = || {
            let rest = word(word(stem, "for")?, "each")?;
            let name = marks::name(rest);
            let source = word(rest[name.len()..].trim_start(), "in")?;
            source.starts_with(['@', '{', '[']).then_some((Header::ForEach(name), source))
        };
        let (header, rest) = None
            .or_else(|| Some((Header::Decision, alone("decision")?)))
            .or_else(|| Some((Header::Otherwise, alone("otherwise")?)))
            .or_else(|| Some((Header::Instructions, alone("instructions")?)))
            .or_else(|| Some((Header::Case, word(stem, "case")?.strip_prefix(':')?)))
            .or_else(|| Some((Header::Watch, word(stem, "watch").filter(|rest| rest.starts_with('@'))?)))
            .or_else(for_each)
            .or_else(|| {
                let is_value = stem.starts_with('@') || marks::looks_like_json(&self.text[at + stem.len()..]);
                (!is_value).then_some((Header::Unknown, ""))
            })?;
        Some((header, at + stem.len() - rest.len()))
    }

    fn block(&mut self, header: Header, span: Range<usize>, rest: usize) -> Option<Node> {
        if self.depth == MAX_DEPTH {
            self.problems.fault(&span, crate::document::too_deep(MAX_DEPTH));
            (self.at, self.gave_up) = (self.text.len(), true);
            return None;
        }
        let whole = self.text;
        (self.text, self.at) = (&whole[..span.end - 1], rest);
        let kind = self.head(header, &span);
        (self.text, self.at) = (whole, span.end);
        let directives = std::mem::take(&mut self.directives);
        let comments = std::mem::take(&mut self.comments);
        if let Header::ForEach(name) = header {
            self.names.declare(&name.into());
        }
        // `} else {` closes one block and opens the next.
        let opens = !whole[span.clone()].starts_with('}');
        self.depth += 1;
        let children = if opens { self.nodes(Some(&span)) } else { Vec::new() };
        self.depth -= 1;
        (self.directives, self.comments) = (directives, comments);
        let mut node = self.finish(Node::new(kind.unwrap_or(Kind::Rule), span));
        *node.children_mut()? = children;
        Some(node)
    }

    /// Reads what a header holds, and gives the block with nothing in it yet.
    fn head(&mut self, header: Header, span: &Range<usize>) -> Option<Kind> {
        let body = Body::default();
        let kind = match header {
            Header::Decision => Kind::Decision { cases: Vec::new() },
            Header::Otherwise => Kind::Otherwise { body },
            Header::Instructions => Kind::Instructions { body },
            Header::Case => Kind::Case { content: self.words(Until::End), body },
            Header::ForEach(name) => Kind::ForEach { name: name.into(), source: self.expression()?, body },
            Header::Watch => {
                let Some(event) = self.mention(true) else { return self.malformed(span) };
                self.skip(is_blank);
                let is_timer = event.target == Target::Event(EcoString::from(TIME));
                let arguments = if is_timer { self.schedule(&event)? } else { self.arguments(&event)? };
                Kind::Watch { event, arguments, body }
            }
            Header::Unknown => return self.malformed(span),
        };
        if self.words(Until::End).is_empty() { Some(kind) } else { self.malformed(span) }
    }

    fn malformed(&mut self, span: &Range<usize>) -> Option<Kind> {
        let line = self.text[span.start..].trim();
        let first = marks::name(line).to_lowercase();
        let meant = nearest(&first, SHAPES.map(|(word, _)| word));
        let hint = match (first.as_str(), SHAPES.iter().find(|(word, _)| Some(*word) == meant)) {
            _ if line.is_empty() => "move the `{` to the end of the line above".into(),
            _ if line.starts_with('}') => "put the `}` on a line of its own, and the next header under it".into(),
            ("if" | "when" | "unless", _) => {
                "to choose, write `decision {` with a `case: what is true {` inside".into()
            }
            ("else" | "default", _) => "write `otherwise {` as the last case of a decision".into(),
            ("foreach", _) => format!("write `{}`", SHAPES[4].1),
            (_, Some((_, shape))) => format!("write `{shape}`"),
            _ => format!(
                "the headers are {}; a `{{` that is only text is `\\{{`",
                listed(SHAPES.map(|(_, shape)| shape))
            ),
        };
        self.problems.error(span, "malformed-block", "this line opens a block, but it is not a header", hint);
        None
    }

    pub(super) fn comment(&mut self) -> Node {
        let start = self.at;
        self.at += COMMENT_OPEN.len();
        let text = match self.rest().split_once(COMMENT_CLOSE) {
            Some((text, _)) => text,
            None => {
                self.problems.error(
                    &(start..self.at),
                    "unclosed-comment",
                    "this comment never ends",
                    "end it with `-->`",
                );
                self.rest()
            }
        };
        let indent = if text.contains('\n') { self.indent() } else { 0 };
        self.at += text.len();
        self.eat(COMMENT_CLOSE);
        Node::new(Kind::Comment { text: marks::dedent(text, indent) }, start..self.at)
    }

    /// Reads a fenced text, with its fences.
    pub(super) fn fenced(&mut self) -> String {
        let (start, indent) = (self.at, self.indent());
        let opening = self.line_at(start);
        let fence = marks::fence(opening).unwrap_or_default();
        self.at += opening.len();
        while self.eat("\n") {
            let line = self.line_at(self.at);
            self.at += line.len();
            if line.trim().starts_with(fence) && marks::is_rule(line.trim(), "`~") {
                return marks::dedent(self.text[start..self.at].trim_end(), indent);
            }
        }
        let hint = format!("end it with {fence} on a line of its own");
        self.problems.error(&(start..start + fence.len()), "unclosed-fence", "this fenced text never ends", hint);
        String::new()
    }
}

/// A line up to its `{`, if only a comment follows that.
fn without_comment(line: &str) -> &str {
    let is_last = |comment: &str| comment.split_once(COMMENT_CLOSE).is_some_and(|(_, after)| after.is_empty());
    let words =
        line.split_once(COMMENT_OPEN).filter(|(_, comment)| is_last(comment)).map(|(words, _)| words.trim_end());
    words.filter(|words| words.ends_with('{')).unwrap_or(line)
}

/// Whether a line is a `}`, with at most a comment after it.
fn closes_block(line: &str) -> bool {
    line.strip_prefix('}').map(str::trim_start).is_some_and(|rest| rest.is_empty() || rest.starts_with(COMMENT_OPEN))
}
