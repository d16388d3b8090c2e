//! A whole document: its tree, its stored form and its text.

use std::collections::HashSet;

use promptscript_core::{Diagnostic, EcoString, Fault, Resolver, Source, eco_format};
use serde::{Deserialize, Serialize};

use crate::names::Names;
use crate::problems::Problems;
use crate::syntax::{self, MAX_DEPTH};
use crate::tree::{Body, Id, Kind, Node, descendants, each_id};
use crate::{import, refuse_errors};

/// The version of the stored form that this crate reads and writes.
pub const FORMAT: u32 = 1;
const REVISION_DIGITS: usize = 12;

/// Whether a file of this name holds a stored tree, and not text.
pub fn is_tree(name: &str) -> bool {
    name.ends_with(".json")
}

/// A tree, and a text that the spans of its nodes point into.
#[derive(Clone, Debug)]
pub struct Document {
    pub(crate) root: Body,
    /// The number of the next new id. Ids of removed nodes are not used again, since traces hold them.
    pub(crate) next_id: u64,
    source: Source,
}

/// The JSON of a document.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored<B> {
    format: u32,
    /// Only for readers: it is worked out afresh from the tree.
    #[serde(default)]
    revision: EcoString,
    #[serde(default)]
    next_id: u64,
    root: B,
}

impl Document {
    /// Reads a stored tree or a text, by its name. It fails on bad syntax, and on a name in a text that
    /// stands for nothing; [`crate::check`] finds every other mistake.
    pub fn read(source: &Source, resolver: &dyn Resolver) -> Result<Self, Vec<Diagnostic>> {
        let read = Self::read_with_problems(source, &mut Names::new(resolver));
        let (document, problems) = read.map_err(|error| vec![*error])?;
        refuse_errors(problems).map(|()| document)
    }

    pub(crate) fn read_with_problems(source: &Source, names: &mut Names) -> Result<(Self, Problems), Box<Diagnostic>> {
        let (document, mut problems) = if is_tree(source.name()) {
            let document = Self::from_json(source)?;
            let problems = Problems::new(document.source.clone());
            (document, problems)
        } else {
            let (children, problems) = syntax::parse(source, names);
            (Self::new(Body { id: Id::new(), children }, 1, source.clone()), problems)
        };
        document.check_nesting(names, &mut problems);
        Ok((document, problems))
    }

    /// Reads a stored tree, without asking what its names stand for.
    pub fn from_json(source: &Source) -> Result<Self, Box<Diagnostic>> {
        #[derive(Deserialize)]
        struct Version {
            format: u32,
        }
        let name = source.name();
        let invalid = |why: &dyn std::fmt::Display| {
            let hint = "restore it, or remove it and make it again with `promptscript doc import` on its text";
            Box::new(Diagnostic::error("invalid-tree", format!("{name} is not a document's tree: {why}")).hint(hint))
        };
        let Version { format } = serde_json::from_str(source.text()).map_err(|error| invalid(&error))?;
        if format != FORMAT {
            let message = format!("{name} is in format {format}, but this version reads format {FORMAT}");
            return Err(Box::new(Diagnostic::error("unknown-format", message).hint("update promptscript")));
        }
        let Stored::<Body> { mut root, mut next_id, .. } =
            serde_json::from_str(source.text()).map_err(|error| invalid(&error))?;
        let (mut seen, mut repeated) = (HashSet::new(), None);
        let mut note = |id: &mut Id| {
            let number = id.strip_prefix('n').and_then(|digits| digits.parse::<u32>().ok());
            next_id = next_id.max(number.map_or(1, |number| u64::from(number) + 1));
            if !id.is_empty() && !seen.insert(id.clone()) {
                repeated = Some(id.clone());
            }
        };
        note(&mut root.id);
        each_id(&mut root.children, &mut note);
        match repeated {
            Some(id) => Err(invalid(&format_args!("two nodes have the id `{id}`"))),
            None if next_id > u32::MAX.into() => Err(invalid(&"`next_id` is too large")),
            None => Ok(Self::printed(name, root, next_id)),
        }
    }

    /// A document whose text is printed from its tree. Nodes with no id get one.
    pub(crate) fn printed(name: &str, mut root: Body, next_id: u64) -> Self {
        let source = Source::new(name, syntax::print(&mut root.children));
        Self::new(root, next_id, source)
    }

    fn new(mut root: Body, next_id: u64, source: Source) -> Self {
        Self { next_id: name_new_nodes(&mut root, next_id), root, source }
    }

    /// The top-level body.
    pub fn root(&self) -> &Body {
        &self.root
    }

    /// The text that spans point into: as it was typed, or as a stored tree prints.
    pub fn source(&self) -> &Source {
        &self.source
    }

    /// Every paragraph and block, in order.
    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        descendants(&self.root.children)
    }

    /// A hash of the tree, ids included. An edit names the one that it was made against.
    pub fn revision(&self) -> EcoString {
        let json = serde_json::to_vec(&self.root).unwrap_or_default();
        blake3::hash(&json).to_hex()[..REVISION_DIGITS].into()
    }

    /// The text view, in its standard layout.
    pub fn text(&self) -> String {
        syntax::print(&mut self.root.children.clone())
    }

    /// The stored form.
    pub fn to_json(&self) -> String {
        let stored = Stored { format: FORMAT, revision: self.revision(), next_id: self.next_id, root: &self.root };
        serde_json::to_string_pretty(&stored).unwrap_or_default() + "\n"
    }

    /// What an edited text says, with this document's ids on the nodes that are unchanged or only moved.
    pub fn import(&self, text: &Source, resolver: &dyn Resolver) -> Result<Self, Vec<Diagnostic>> {
        let Self { mut root, source, .. } = Self::read(text, resolver)?;
        root.id = self.root.id.clone();
        import::keep_ids(&self.root.children, &mut root.children);
        Ok(Self::new(root, self.next_id, source))
    }

    /// Makes sure that the text view says exactly what the tree does.
    pub(crate) fn reads_back(&self, names: &mut Names) -> Result<(), Vec<Diagnostic>> {
        names.forget_values();
        let (nodes, problems) = syntax::parse(&Source::new(self.source.name(), self.text()), names);
        refuse_errors(problems)?;
        import::first_difference(&nodes, &self.root.children).map_or(Ok(()), |span| {
            let error = Diagnostic::error("ambiguous-text", "as text, this would read as something else");
            let hint = "reword it: for example, prose cannot start with a function or hold a blank line";
            Err(vec![error.at(self.source.place(span)).hint(hint)])
        })
    }

    /// Reports blocks that stand where they cannot.
    pub(crate) fn check_nesting(&self, names: &Names, problems: &mut Problems) {
        let deepest = names.resolver.limits().block_depth.min(MAX_DEPTH);
        check_nesting(&self.root.children, None, (0, deepest), problems);
    }
}

/// Gives an id to each node that has none, and returns the number of the next.
pub(crate) fn name_new_nodes(root: &mut Body, mut next_id: u64) -> u64 {
    let mut name = |id: &mut Id| {
        if id.is_empty() {
            *id = eco_format!("n{next_id}");
            next_id += 1;
        }
    };
    name(&mut root.id);
    each_id(&mut root.children, &mut name);
    next_id
}

pub(crate) fn too_deep(deepest: usize) -> Fault {
    Fault::new("too-deep", format!("blocks are nested more than {deepest} deep"))
        .hint("move the inner part into a workflow of its own, and mention that")
}

fn check_nesting(nodes: &[Node], parent: Option<&Kind>, (depth, deepest): (usize, usize), problems: &mut Problems) {
    for node in nodes {
        let is_case = matches!(node.kind, Kind::Case { .. } | Kind::Otherwise { .. });
        let misplaced = match (parent, &node.kind) {
            (_, Kind::Comment { .. }) => None,
            (Some(Kind::Decision { .. }), _) => (!is_case).then_some((
                "only cases can stand directly in a decision",
                "write `case: what is true {`, the statements under it, and `}` on a line of its own",
            )),
            _ if is_case => Some(("this case is not in a decision", "put `decision {` above the cases and `}` below")),
            (Some(_), Kind::Watch { .. }) => Some(("a watch cannot be inside a block", "move it to the top level")),
            (Some(Kind::Instructions { .. }), kind) if node.children().is_some() || matches!(kind, Kind::Call(_)) => {
                Some(("instructions hold only prose, since they do not run", "move this out of the block"))
            }
            _ => None,
        };
        if let Some((message, hint)) = misplaced {
            problems.error(&node.span, "misplaced-block", message, hint);
        }
        match node.children() {
            Some(_) if depth == deepest => problems.fault(&node.span, too_deep(deepest)),
            Some(children) => check_nesting(children, Some(&node.kind), (depth + 1, deepest), problems),
            None => {}
        }
    }
}
