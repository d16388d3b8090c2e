//! Changing a tree by operations, all of them or none.

use std::collections::{BTreeSet, HashSet};

use promptscript_core::{Diagnostic, EcoString, Fault, Resolver, Source, excerpt};
use serde::{Deserialize, Serialize};

use crate::names::Names;
use crate::problems::Problems;
use crate::tree::{Body, Id, Inline, Mention, Node, Part, Span, descendants, each_id, each_node};
use crate::{Document, check, import, refuse_errors, syntax};

/// Operations, and the revision that they were made against.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Edit {
    pub base: EcoString,
    pub operations: Vec<Operation>,
}

/// One change to a tree.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "op", rename_all = "snake_case")]
pub enum Operation {
    Add {
        #[serde(flatten)]
        position: Position,
        #[serde(flatten)]
        content: Content,
    },
    /// The first new node takes over the id.
    Replace {
        id: Id,
        #[serde(flatten)]
        content: Content,
    },
    Move {
        id: Id,
        #[serde(flatten)]
        position: Position,
    },
    Remove {
        id: Id,
    },
    /// Puts a mention into a paragraph or a case, `at` so many characters into its words. A mention or
    /// a dynamic value counts as one.
    InsertMention {
        id: Id,
        at: usize,
        /// As it would be typed after an `@`.
        target: EcoString,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        label: Option<EcoString>,
    },
    /// Changes what a reader sees of a mention, and never what it stands for.
    RenameLabel {
        id: Id,
        label: EcoString,
    },
}

/// Where a node goes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Position {
    Before(Id),
    After(Id),
    /// At the end of a block or a body.
    Into(Id),
}

/// New paragraphs or blocks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Content {
    Text(String),
    /// Any ids in it are ignored.
    Node(Box<Node>),
}

/// A document after an edit.
#[derive(Clone, Debug)]
pub struct Edited {
    pub document: Document,
    /// What it can do that it could not before, such as "call mail, which writes, without approval".
    pub gained: Vec<String>,
    /// The checker's warnings, and any errors that were there already.
    pub diagnostics: Vec<Diagnostic>,
}

impl Document {
    /// The document after an edit, if it was made against this revision and brings no new error.
    pub fn edit(&self, edit: &Edit, resolver: &dyn Resolver) -> Result<Edited, Vec<Diagnostic>> {
        let (document, mut names) = (self.preview(edit, resolver)?, Names::new(resolver));
        let [before, after] =
            [self, &document].map(|it| check::document(it, &mut names, Problems::new(it.source().clone())));
        let known: HashSet<_> = before.checked.diagnostics.iter().map(|found| &found.message).collect();
        let diagnostics = after.checked.diagnostics;
        if diagnostics.iter().any(|found| found.is_error() && !known.contains(&found.message)) {
            return Err(diagnostics);
        }
        let gained = BTreeSet::difference(&after.powers, &before.powers).cloned().collect();
        Ok(Edited { document, gained, diagnostics })
    }

    /// The document after an edit, well formed but not checked.
    pub fn preview(&self, edit: &Edit, resolver: &dyn Resolver) -> Result<Self, Vec<Diagnostic>> {
        let (document, mut names) = self.applied(edit, resolver)?;
        document.check_form(&mut names).map(|()| document)
    }

    /// The tree that an edit's operations leave, whatever it says.
    pub(crate) fn applied<'a>(
        &self,
        edit: &Edit,
        resolver: &'a dyn Resolver,
    ) -> Result<(Self, Names<'a>), Vec<Diagnostic>> {
        let revision = self.revision();
        if edit.base != revision {
            let base = excerpt(&edit.base, 40);
            let message = format!("the edit was made against revision `{base}`, but the document is at `{revision}`");
            return Err(vec![Diagnostic::error("stale-edit", message).hint("read the tree again and redo the edit")]);
        }
        let mut editor = Editor { root: self.root.clone(), names: Names::new(resolver) };
        self.nodes().flat_map(Node::declares).for_each(|name| editor.names.declare(name));
        let mut next_id = self.next_id;
        for (number, operation) in (1..).zip(&edit.operations) {
            editor.apply(operation, number)?;
            next_id = crate::document::name_new_nodes(&mut editor.root, next_id);
        }
        Ok((Self::printed(self.source().name(), editor.root, next_id), editor.names))
    }

    /// Makes sure that every block can stand where it does, and that the text says what the tree does.
    pub(crate) fn check_form(&self, names: &mut Names) -> Result<(), Vec<Diagnostic>> {
        let mut problems = Problems::new(self.source().clone());
        self.check_nesting(names, &mut problems);
        refuse_errors(problems)?;
        self.reads_back(names)
    }
}

struct Editor<'a> {
    root: Body,
    names: Names<'a>,
}

impl Editor<'_> {
    fn apply(&mut self, operation: &Operation, number: usize) -> Result<(), Vec<Diagnostic>> {
        let outcome = match operation {
            Operation::Add { position, content } => {
                let nodes = self.read(content, number)?;
                self.insert(position, nodes)
            }
            Operation::Replace { id, content } => {
                let nodes = self.read(content, number)?;
                self.replace(id, nodes)
            }
            Operation::Move { id, position } => self.relocate(id, position),
            Operation::Remove { id } => self.take(id).map(drop),
            Operation::InsertMention { id, at, target, label } => self.insert_mention(id, *at, target, label.as_ref()),
            Operation::RenameLabel { id, label } => self.rename(id, label),
        };
        outcome.map_err(|fault| vec![Fault { message: format!("operation {number}: {fault}"), ..fault }.into()])
    }

    fn read(&mut self, content: &Content, number: usize) -> Result<Vec<Node>, Vec<Diagnostic>> {
        let mut nodes = match content {
            Content::Node(node) => vec![Node::clone(node)],
            Content::Text(text) => {
                let (nodes, problems) =
                    syntax::parse(&Source::new(format!("operation {number}"), text), &mut self.names);
                refuse_errors(problems)?;
                nodes
            }
        };
        if nodes.is_empty() {
            return Err(vec![
                invalid(format!("operation {number}: the text is empty"))
                    .hint("to take a node out, use `remove`")
                    .into(),
            ]);
        }
        each_id(&mut nodes, &mut Id::clear);
        Ok(nodes)
    }

    /// The list that holds a paragraph or a block, and its index there.
    fn locate(&mut self, id: &Id) -> Result<(&mut Vec<Node>, usize), Fault> {
        fn search<'a>(nodes: &'a mut Vec<Node>, id: &Id) -> Option<(&'a mut Vec<Node>, usize)> {
            match nodes.iter().position(|node| node.id == *id) {
                Some(index) => Some((nodes, index)),
                None => nodes.iter_mut().find_map(|node| search(node.children_mut()?, id)),
            }
        }
        search(&mut self.root.children, id).ok_or_else(|| missing("paragraph or block", id))
    }

    fn take(&mut self, id: &Id) -> Result<Node, Fault> {
        self.locate(id).map(|(nodes, index)| nodes.remove(index))
    }

    fn insert(&mut self, position: &Position, new: Vec<Node>) -> Result<(), Fault> {
        fn search<'a>(nodes: &'a mut [Node], id: &Id) -> Option<&'a mut Vec<Node>> {
            nodes.iter_mut().find_map(|node| {
                let is_it = node.id == *id || node.body_mut().is_some_and(|body| body.id == *id);
                node.children_mut().and_then(|children| if is_it { Some(children) } else { search(children, id) })
            })
        }
        match position {
            Position::Into(id) if *id == self.root.id => self.root.children.extend(new),
            Position::Into(id) => search(&mut self.root.children, id).ok_or_else(|| missing("block", id))?.extend(new),
            Position::Before(id) | Position::After(id) => {
                let (nodes, index) = self.locate(id)?;
                let index = index + usize::from(matches!(position, Position::After(_)));
                nodes.splice(index..index, new);
            }
        }
        Ok(())
    }

    fn replace(&mut self, id: &Id, mut new: Vec<Node>) -> Result<(), Fault> {
        let (nodes, index) = self.locate(id)?;
        import::keep_ids(&nodes[index..=index], &mut new);
        if !descendants(&new).any(|node| node.id == *id)
            && let Some(first) = new.iter_mut().find(|node| node.id.is_empty())
        {
            first.id = id.clone();
        }
        nodes.splice(index..=index, new);
        Ok(())
    }

    fn relocate(&mut self, id: &Id, position: &Position) -> Result<(), Fault> {
        let mut moved = vec![self.take(id)?];
        let (Position::Before(anchor) | Position::After(anchor) | Position::Into(anchor)) = position;
        let mut is_inside = false;
        each_id(&mut moved, &mut |id| is_inside |= id == anchor);
        if is_inside {
            return Err(invalid(format!("`{id}` cannot be moved beside or into itself")).hint("name a node outside it"));
        }
        self.insert(position, moved)
    }

    fn insert_mention(
        &mut self,
        id: &Id,
        at: usize,
        target: &EcoString,
        label: Option<&EcoString>,
    ) -> Result<(), Fault> {
        let label = checked_label(label.unwrap_or(target))?;
        let (target, path) = self.names.resolve(target, false).unwrap_or_else(|| Err(self.names.unknown(target)))?;
        let mention = Inline::Mention(Mention { id: Id::new(), target, path, label, span: Span::default() });
        let (nodes, index) = self.locate(id)?;
        let content = nodes[index].content_mut().ok_or_else(|| missing("paragraph or case", id))?;
        let (mut left, mut index) = (at, 0);
        while left > 0 {
            match content.get_mut(index) {
                None => return Err(invalid(format!("`{id}` has only {} characters", at - left)).hint("lower `at`")),
                Some(Inline::Text(text)) => match text.char_indices().nth(left) {
                    Some((byte, _)) => {
                        let tail = Inline::Text(text.split_off(byte));
                        content.insert(index + 1, tail);
                        left = 0;
                    }
                    None => left -= text.chars().count(),
                },
                Some(_) => left -= 1,
            }
            index += 1;
        }
        // A mention is a word of its own.
        if let Some(Inline::Text(after)) = content.get_mut(index)
            && after.starts_with(char::is_alphanumeric)
        {
            after.insert(0, ' ');
        }
        if let Some(Inline::Text(before)) = content[..index].last_mut()
            && !syntax::marks::allows_mention(before)
        {
            before.push(' ');
        }
        content.insert(index, mention);
        Ok(())
    }

    fn rename(&mut self, id: &Id, label: &str) -> Result<(), Fault> {
        let mut label = Some(checked_label(label)?);
        each_node(&mut self.root.children, &mut |node| {
            node.each_part(&mut |part| {
                if let Part::Mention(mention) = part
                    && let Some(label) = label.take_if(|_| mention.id == *id)
                {
                    mention.label = label;
                }
            });
        });
        label.map_or(Ok(()), |_| Err(missing("mention", id)))
    }
}

fn checked_label(label: &str) -> Result<EcoString, Fault> {
    if label.trim().is_empty() || label.contains([']', '\n']) {
        return Err(invalid("a label is some words on one line").hint("leave out any `]` and line breaks"));
    }
    Ok(label.trim().into())
}

fn invalid(message: impl Into<String>) -> Fault {
    Fault::new("invalid-edit", message)
}

fn missing(what: &str, id: &str) -> Fault {
    invalid(format!("no {what} has the id `{}`", excerpt(id, 40))).hint("`promptscript doc tree` shows the ids")
}
