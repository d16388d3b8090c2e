//! Between the protocol's types and ours.

use std::ops::Range as Span;
use std::path::{Path, PathBuf};

use gen_lsp_types::{
    Code, CompletionItem, CompletionItemKind, CompletionItemTextEdit, Diagnostic, DiagnosticRelatedInformation,
    DiagnosticSeverity, DiagnosticTag, DocumentSymbol, Documentation, Location, MarkupContent, MarkupKind, Message,
    Position, Range, SymbolKind, TextDocumentContentChangeEvent as Change, TextEdit, Uri,
};
use promptscript_core::{Severity, Source};
use promptscript_ide::{self as ide, Completion, Hover, Kind, Positions, Problem, Symbol};
use url::Url;

/// The file that a URI names, if it names one.
pub fn path(uri: &str) -> Option<PathBuf> {
    Url::parse(uri).ok().filter(|url| url.scheme() == "file")?.to_file_path().ok()
}

fn offset(positions: &Positions, Position { line, character }: Position) -> usize {
    positions.offset(ide::Position { line, character })
}

/// The bytes of a range, which is empty if the range runs backwards.
fn span(positions: &Positions, range: Range) -> Span<usize> {
    let start = offset(positions, range.start);
    start..offset(positions, range.end).max(start)
}

/// Makes an editor's changes to a text, in order.
pub fn apply(text: &mut String, changes: Vec<Change>) {
    let mut changes = changes.into_iter().peekable();
    while changes.peek().is_some() {
        // A change moves nothing before it. "Replace all" sends its own from the end, so they take one pass.
        let positions = Positions::new(text);
        let place = |change: &Change| match change {
            Change::TextDocumentContentChangeWholeDocument(_) => 0..text.len(),
            Change::TextDocumentContentChangePartial(part) => span(&positions, part.range),
        };
        let mut batch: Vec<(Span<usize>, Change)> = Vec::new();
        while let Some(change) = changes.next_if(|next| batch.last().is_none_or(|(at, _)| place(next).end < at.start)) {
            batch.push((place(&change), change));
        }
        let (mut changed, mut passed) = (String::with_capacity(text.len()), 0);
        for (span, change) in batch.into_iter().rev() {
            changed += &text[passed..span.start];
            changed += &match change {
                Change::TextDocumentContentChangeWholeDocument(whole) => whole.text,
                Change::TextDocumentContentChangePartial(part) => part.text,
            };
            passed = span.end;
        }
        *text = changed + &text[passed..];
    }
}

fn range(span: &Span<ide::Position>) -> Range {
    let [start, end] = [span.start, span.end].map(|ide::Position { line, character }| Position { line, character });
    Range { start, end }
}

/// An open text, and what it takes to speak of places in it and in its project.
pub struct Text<'a> {
    uri: &'a Uri,
    source: &'a Source,
    /// The project folder as the editor spells it, which may be through a link.
    root: &'a Path,
    positions: Positions<'a>,
}

impl<'a> Text<'a> {
    pub fn new(uri: &'a Uri, source: &'a Source, root: &'a Path) -> Self {
        Self { uri, source, root, positions: Positions::new(source.text()) }
    }

    pub fn is_document(&self) -> bool {
        promptscript_runtime::is_document(self.source.name())
    }

    pub fn offset(&self, position: Position) -> usize {
        offset(&self.positions, position)
    }

    pub fn range(&self, span: &Span<usize>) -> Range {
        range(&self.positions.range(span))
    }

    pub fn location(&self, location: &ide::Location) -> Option<Location> {
        let uri = match location.file == self.source.name() {
            true => self.uri.clone(),
            false => {
                Url::from_file_path(std::path::absolute(self.root.join(&*location.file)).ok()?).ok()?.as_str().into()
            }
        };
        Some(Location { uri, range: range(&location.range) })
    }

    pub fn diagnostic(&self, problem: &Problem) -> Diagnostic {
        let hint = problem.hint.as_ref().map(|hint| format!("\nhelp: {hint}")).unwrap_or_default();
        let elsewhere = problem.elsewhere.as_ref().and_then(|location| self.location(location));
        Diagnostic {
            range: self.range(&problem.span),
            severity: Some(match problem.severity {
                Severity::Error => DiagnosticSeverity::Error,
                Severity::Warning => DiagnosticSeverity::Warning,
                Severity::Note => DiagnosticSeverity::Information,
            }),
            code: Some(Code::String(problem.code.to_string())),
            source: Some("promptscript".into()),
            message: Message::String(format!("{}{hint}", problem.message)),
            tags: problem.code.starts_with("unreachable").then(|| vec![DiagnosticTag::Unnecessary]),
            related_information: elsewhere
                .map(|location| vec![DiagnosticRelatedInformation { location, message: "the mistake is here".into() }]),
            ..Diagnostic::default()
        }
    }

    pub fn symbol(&self, Symbol { name, kind, span }: Symbol) -> DocumentSymbol {
        let kind = match kind {
            Kind::Function => SymbolKind::Function,
            Kind::Type => SymbolKind::Struct,
            Kind::Event => SymbolKind::Event,
            Kind::Module => SymbolKind::Module,
            Kind::Heading => SymbolKind::String,
            _ => SymbolKind::Variable,
        };
        DocumentSymbol::new(name, None, kind, None, None, self.range(&span), self.range(&span), None)
    }

    /// The edit that gives a new text, in this one's line endings. It leaves out the lines that both start and end
    /// with, so that the cursor stays where it can.
    pub fn edit_to(&self, new: &str) -> Option<TextEdit> {
        let old = self.source.text();
        let new = if old.contains("\r\n") { new.replace('\n', "\r\n") } else { new.into() };
        fn shared<'t>(a: impl Iterator<Item = &'t str>, b: impl Iterator<Item = &'t str>) -> usize {
            a.zip(b).take_while(|(a, b)| a == b).map(|(line, _)| line.len()).sum()
        }
        let start = shared(old.split_inclusive('\n'), new.split_inclusive('\n'));
        let end = shared(old[start..].split_inclusive('\n').rev(), new[start..].split_inclusive('\n').rev());
        (old != new).then(|| TextEdit {
            range: self.range(&(start..old.len() - end)),
            new_text: new[start..new.len() - end].into(),
        })
    }
}

/// A completion, with its rank among the others and the range that it replaces.
pub fn completion(rank: usize, item: Completion, range: Range) -> CompletionItem {
    let Completion { label, kind, detail, documentation, text } = item;
    let kind = match kind {
        Kind::Keyword | Kind::Directive => CompletionItemKind::Keyword,
        Kind::Variable => CompletionItemKind::Variable,
        Kind::Field => CompletionItemKind::Field,
        Kind::Function => CompletionItemKind::Function,
        Kind::Module => CompletionItemKind::Module,
        Kind::Parameter => CompletionItemKind::Property,
        Kind::Choice => CompletionItemKind::EnumMember,
        Kind::Type => CompletionItemKind::Struct,
        Kind::Event => CompletionItemKind::Event,
        Kind::Object | Kind::Heading => CompletionItemKind::Value,
        Kind::File => CompletionItemKind::File,
    };
    CompletionItem {
        label,
        kind: Some(kind),
        detail: (!detail.is_empty()).then_some(detail),
        documentation: (!documentation.is_empty()).then_some(Documentation::String(documentation)),
        sort_text: Some(format!("{rank:04}")),
        text_edit: Some(CompletionItemTextEdit::TextEdit(TextEdit { range, new_text: text })),
        ..CompletionItem::default()
    }
}

/// A hover as Markdown. A project's descriptions stay text, so that none can make the editor fetch an image.
pub fn markdown(Hover { signature, documentation, .. }: &Hover) -> MarkupContent {
    let longest = signature.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    let mut value = format!("{fence}promptscript\n{signature}\n{fence}\n");
    for line in documentation.lines() {
        value.push('\n');
        for c in line.chars() {
            value.extend(matches!(c, '\\' | '[' | '<' | '*' | '`' | '~' | '&').then_some('\\').into_iter().chain([c]));
        }
        value.push_str(if line.is_empty() { "" } else { "  " });
    }
    MarkupContent { kind: MarkupKind::Markdown, value: value.trim_end().into() }
}
