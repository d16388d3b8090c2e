//! An edit that a person is still making, with its mistakes in place.

use std::collections::HashMap;

use promptscript_core::{Diagnostic, EcoString, Resolver};

use crate::tree::{Call, Kind, Node, Part, Target, descendants, each_node};
use crate::{Document, Edit, import, refuse_errors, syntax};

/// A document after an edit, even if it cannot be stored.
#[derive(Clone, Debug)]
pub struct Draft {
    pub document: Document,
    /// What keeps it from being stored, with places in its own text.
    pub refusals: Vec<Diagnostic>,
}

impl Document {
    /// As [`Self::preview`], for an editor, which need not know the grammar: a paragraph that it sends as prose is
    /// a call if its words read as one. It fails only if the operations do not apply.
    pub fn draft(&self, edit: &Edit, resolver: &dyn Resolver) -> Result<Draft, Vec<Diagnostic>> {
        let (mut document, mut names) = self.applied(edit, resolver)?;
        names.forget_values();
        let (read, problems) = syntax::parse(document.source(), &mut names);
        if let Err(refusals) = refuse_errors(problems) {
            return Ok(Draft { document, refusals });
        }
        let read: HashMap<_, _> = descendants(&read).map(|node| (node.span.0.clone(), node)).collect();
        each_node(&mut document.root.children, &mut |node| {
            if let Some(&reading) = read.get(&node.span.0)
                && quotes(node).is_some_and(|own| quotes(reading) == Some(own))
                && import::first_difference(std::slice::from_ref(node), std::slice::from_ref(reading)).is_some()
                && bindings(node) == bindings(reading)
            {
                *node = Node { id: node.id.clone(), ..reading.clone() };
            }
        });
        let document = Self::printed(self.source().name(), document.root, document.next_id);
        let refusals = document.check_form(&mut names).err().unwrap_or_default();
        Ok(Draft { document, refusals })
    }

    /// The paragraph or block that a byte of [`Self::source`] belongs to.
    pub fn node_at(&self, offset: usize) -> Option<&Node> {
        self.nodes().take_while(|node| node.span.start <= offset).last()
    }
}

/// The fenced texts of a paragraph, or `None` if the node is not one.
fn quotes(node: &Node) -> Option<&[String]> {
    match &node.kind {
        Kind::Prompt { quotes, .. } | Kind::Call(Call { quotes, .. }) => Some(quotes),
        _ => None,
    }
}

/// What the mentions that are written with an `@` stand for, in order.
fn bindings(node: &Node) -> Vec<(Target, Vec<EcoString>)> {
    let mut found = Vec::new();
    node.clone().each_part(&mut |part| {
        if let Part::Mention(mention) = part {
            found.push((mention.target.clone(), mention.path.clone()));
        }
    });
    found.split_off(usize::from(matches!(node.kind, Kind::Call(Call { plain: true, .. }))))
}
