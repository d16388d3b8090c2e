//! The nodes of a document. Their serialised form is the stored program.

use std::ops::{Deref, Range};

use promptscript_core::{EcoString, Value, eco_format, is_default};
use serde::{Deserialize, Serialize};

/// The name of a node, which it keeps through edits and which no later node takes.
pub type Id = EcoString;

/// The bytes of a node in the document's text. It is not stored, and nodes that differ only in it are equal.
#[derive(Clone, Debug, Default)]
pub struct Span(pub Range<usize>);

impl PartialEq for Span {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Deref for Span {
    type Target = Range<usize>;

    fn deref(&self) -> &Range<usize> {
        &self.0
    }
}

/// Statements that run in order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename = "body")]
pub struct Body {
    #[serde(default)]
    pub id: Id,
    pub children: Vec<Node>,
}

/// A paragraph, a block, or something between them that does not run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Node {
    #[serde(default)]
    pub id: Id,
    #[serde(flatten)]
    pub kind: Kind,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub directives: Vec<Directive>,
    /// A block's span is its header.
    #[serde(skip)]
    pub span: Span,
}

/// What a node is.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum Kind {
    /// A heading. It has no scope.
    Section {
        level: u8,
        title: String,
    },
    /// Prose, which an agent carries out.
    Prompt {
        content: Vec<Inline>,
        /// The fenced texts that the paragraph introduces, with their fences.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        quotes: Vec<String>,
    },
    Call(Call),
    Decision {
        cases: Vec<Node>,
    },
    Case {
        content: Vec<Inline>,
        body: Body,
    },
    Otherwise {
        body: Body,
    },
    Watch {
        event: Mention,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        arguments: Vec<Argument>,
        body: Body,
    },
    ForEach {
        name: EcoString,
        source: Expression,
        body: Body,
    },
    /// Guidance for every model step of the body that it stands in.
    Instructions {
        body: Body,
    },
    Comment {
        text: String,
    },
    /// A fenced text on its own, or the front matter, with its fences.
    Code {
        text: String,
    },
    /// A line across the page.
    Rule,
}

/// A call: structured if it has no `content`, and guided by that otherwise.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Call {
    pub function: Mention,
    /// Whether the function is an ordinary word with no `@`, as `Load` and `Update` may be.
    #[serde(default, skip_serializing_if = "is_default")]
    pub plain: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub arguments: Vec<Argument>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub content: Vec<Inline>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub quotes: Vec<String>,
}

/// A piece of a sentence.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected text, a `variable` node or a `dynamic` node")]
pub enum Inline {
    Text(String),
    Mention(Mention),
    Dynamic(Dynamic),
}

/// A reference to something. The label is only what a reader sees.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename = "variable")]
pub struct Mention {
    #[serde(default)]
    pub id: Id,
    #[serde(rename = "ref")]
    pub target: Target,
    /// The fields to follow from the target.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub path: Vec<EcoString>,
    pub label: EcoString,
    #[serde(skip)]
    pub span: Span,
}

/// What a mention stands for, by the name that the project gives it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    Object(EcoString),
    /// What `#as` or `for each` named.
    Value(EcoString),
    /// `module` or `module.function`.
    Function(EcoString),
    /// A module with no default function.
    Service(EcoString),
    /// `time` or `module.event`.
    Event(EcoString),
    /// A change to an object that the runtime keeps.
    Store(EcoString, Change),
    Builtin(Builtin),
}

/// A way to change a kept object.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Change {
    Append,
    Set,
    Remove,
}

/// A mention that the language itself provides.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Builtin {
    Load,
    Update,
    Stop,
    Fail,
    Input,
    Event,
    Previous,
}

/// A value that a model works out just before its statement runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename = "dynamic")]
pub struct Dynamic {
    #[serde(default)]
    pub id: Id,
    pub content: Vec<Inline>,
    #[serde(skip)]
    pub span: Span,
}

/// An argument. One with no name is the input.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Argument {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<EcoString>,
    pub value: Expression,
    #[serde(skip)]
    pub span: Span,
}

/// The value of an argument.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected {\"literal\": …}, a `variable` node or a `dynamic` node")]
pub enum Expression {
    Mention(Mention),
    Dynamic(Dynamic),
    Literal { literal: Value },
}

/// `#name` or `#name(argument)`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Directive {
    pub name: EcoString,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub argument: Option<EcoString>,
    #[serde(skip)]
    pub span: Span,
}

/// A node within a statement.
pub(crate) enum Part<'a> {
    Mention(&'a mut Mention),
    /// The id of a dynamic value or of a body.
    Other(&'a mut Id),
}

impl Node {
    pub(crate) fn new(kind: Kind, span: Range<usize>) -> Self {
        Self { id: Id::new(), kind, directives: Vec::new(), span: Span(span) }
    }

    /// The text of a paragraph, or the header of a block.
    pub fn headline(&self) -> String {
        crate::syntax::headline(self)
    }

    /// The nodes directly inside a block, or `None` if it is not one.
    pub fn children(&self) -> Option<&Vec<Node>> {
        match &self.kind {
            Kind::Decision { cases } => Some(cases),
            Kind::Case { body, .. }
            | Kind::Otherwise { body }
            | Kind::Watch { body, .. }
            | Kind::ForEach { body, .. }
            | Kind::Instructions { body } => Some(&body.children),
            _ => None,
        }
    }

    pub(crate) fn children_mut(&mut self) -> Option<&mut Vec<Node>> {
        match self.kind {
            Kind::Decision { ref mut cases } => Some(cases),
            _ => self.body_mut().map(|body| &mut body.children),
        }
    }

    pub(crate) fn body_mut(&mut self) -> Option<&mut Body> {
        match &mut self.kind {
            Kind::Case { body, .. }
            | Kind::Otherwise { body }
            | Kind::Watch { body, .. }
            | Kind::ForEach { body, .. }
            | Kind::Instructions { body } => Some(body),
            _ => None,
        }
    }

    /// The words of a paragraph or a case.
    pub(crate) fn content_mut(&mut self) -> Option<&mut Vec<Inline>> {
        match &mut self.kind {
            Kind::Prompt { content, .. } | Kind::Call(Call { content, .. }) | Kind::Case { content, .. } => {
                Some(content)
            }
            _ => None,
        }
    }

    /// The names that it gives to values.
    pub fn declares(&self) -> impl Iterator<Item = &EcoString> {
        let item = if let Kind::ForEach { name, .. } = &self.kind { Some(name) } else { None };
        let named = self.directives.iter().filter(|directive| directive.name.eq_ignore_ascii_case("as"));
        named.filter_map(|directive| directive.argument.as_ref()).chain(item)
    }

    /// Visits its mentions, its dynamic values and its body, but not its children.
    pub(crate) fn each_part(&mut self, visit: &mut dyn FnMut(Part)) {
        match &mut self.kind {
            Kind::Call(Call { function: head, arguments, .. }) | Kind::Watch { event: head, arguments, .. } => {
                visit(Part::Mention(head));
                arguments.iter_mut().for_each(|argument| argument.value.each_part(visit));
            }
            Kind::ForEach { source, .. } => source.each_part(visit),
            _ => {}
        }
        if let Some(content) = self.content_mut() {
            each_inline(content, visit);
        }
        if let Some(body) = self.body_mut() {
            visit(Part::Other(&mut body.id));
        }
    }

    /// Visits its own id and those of its parts.
    pub(crate) fn each_id(&mut self, visit: &mut dyn FnMut(&mut Id)) {
        visit(&mut self.id);
        self.each_part(&mut |(Part::Mention(Mention { id, .. }) | Part::Other(id))| visit(id));
    }
}

impl Expression {
    fn each_part(&mut self, visit: &mut dyn FnMut(Part)) {
        match self {
            Self::Mention(mention) => visit(Part::Mention(mention)),
            Self::Dynamic(dynamic) => dynamic.each_part(visit),
            Self::Literal { .. } => {}
        }
    }
}

impl Dynamic {
    fn each_part(&mut self, visit: &mut dyn FnMut(Part)) {
        visit(Part::Other(&mut self.id));
        each_inline(&mut self.content, visit);
    }
}

fn each_inline(content: &mut [Inline], visit: &mut dyn FnMut(Part)) {
    for inline in content {
        match inline {
            Inline::Text(_) => {}
            Inline::Mention(mention) => visit(Part::Mention(mention)),
            Inline::Dynamic(dynamic) => dynamic.each_part(visit),
        }
    }
}

/// Some nodes and all that are inside them, in the order of the document.
pub fn descendants(nodes: &[Node]) -> impl Iterator<Item = &Node> {
    let mut pending: Vec<&Node> = nodes.iter().rev().collect();
    std::iter::from_fn(move || {
        let node = pending.pop()?;
        pending.extend(node.children().into_iter().flatten().rev());
        Some(node)
    })
}

/// Visits some nodes and all that are inside them, in the order of the document.
pub(crate) fn each_node(nodes: &mut [Node], visit: &mut dyn FnMut(&mut Node)) {
    for node in nodes {
        visit(node);
        if let Some(children) = node.children_mut() {
            each_node(children, visit);
        }
    }
}

/// Visits every id in some nodes.
pub(crate) fn each_id(nodes: &mut [Node], visit: &mut dyn FnMut(&mut Id)) {
    each_node(nodes, &mut |node| node.each_id(visit));
}

impl Mention {
    /// The target and path as they would be typed after an `@`.
    pub fn spelling(&self) -> EcoString {
        let root = match &self.target {
            Target::Object(name)
            | Target::Value(name)
            | Target::Function(name)
            | Target::Service(name)
            | Target::Event(name) => name.clone(),
            Target::Store(object, change) => eco_format!("{object}.{}", change.name()),
            Target::Builtin(builtin) => builtin.name().into(),
        };
        self.path.iter().fold(root, |spelling, field| spelling + "." + field.as_str())
    }
}

impl Target {
    /// Whether a paragraph that starts with it is a call.
    pub fn is_callable(&self) -> bool {
        use Builtin::{Fail, Load, Stop, Update};
        matches!(self, Self::Function(_) | Self::Store(..) | Self::Builtin(Load | Update | Stop | Fail))
    }
}

impl Change {
    pub const ALL: [Self; 3] = [Self::Append, Self::Set, Self::Remove];

    pub fn name(self) -> &'static str {
        match self {
            Self::Append => "append",
            Self::Set => "set",
            Self::Remove => "remove",
        }
    }
}

impl Builtin {
    pub const ALL: [Self; 7] =
        [Self::Load, Self::Update, Self::Stop, Self::Fail, Self::Input, Self::Event, Self::Previous];

    pub fn name(self) -> &'static str {
        match self {
            Self::Load => "load",
            Self::Update => "update",
            Self::Stop => "stop",
            Self::Fail => "fail",
            Self::Input => "input",
            Self::Event => "event",
            Self::Previous => "previous",
        }
    }
}
