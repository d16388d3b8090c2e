//! Telling which nodes of an edited text are nodes that the tree already has.

use std::collections::{HashMap, HashSet, VecDeque};
use std::ops::Range;

use crate::tree::{Id, Node, descendants, each_id, each_node};

/// What a node says and the ids in it, either with everything inside it or alone.
fn fingerprint(node: &Node, whole: bool) -> (String, Vec<Id>) {
    let mut copy = [node.clone()];
    if let Some(children) = copy[0].children_mut().filter(|_| !whole) {
        children.clear();
    }
    let mut ids = Vec::new();
    each_id(&mut copy, &mut |id| ids.push(std::mem::take(id)));
    (serde_json::to_string(&copy).unwrap_or_default(), ids)
}

/// Gives each new node the ids of an old one that says the same, wherever it stood, and the rest none.
pub fn keep_ids(old: &[Node], new: &mut [Node]) {
    each_id(new, &mut Id::clear);
    let mut taken = HashSet::new();
    // Whole blocks go first, so that a copy of one of their paragraphs cannot take its id.
    for whole in [true, false] {
        let takes_part = |node: &Node| !whole || node.children().is_some();
        let mut unclaimed: HashMap<String, VecDeque<Vec<Id>>> = HashMap::new();
        for node in descendants(old).filter(|node| takes_part(node)) {
            let (says, ids) = fingerprint(node, whole);
            unclaimed.entry(says).or_default().push_back(ids);
        }
        each_node(new, &mut |node| {
            if !node.id.is_empty() || !takes_part(node) {
                return;
            }
            let Some(same) = unclaimed.get_mut(&fingerprint(node, whole).0) else { return };
            let is_free = |ids: &Vec<Id>| ids.iter().all(|id| !taken.contains(id));
            let Some(ids) = std::iter::from_fn(|| same.pop_front()).find(is_free) else { return };
            taken.extend(ids.iter().cloned());
            let mut ids = ids.into_iter();
            let mut give = |id: &mut Id| *id = ids.next().unwrap_or_default();
            if whole { each_id(std::slice::from_mut(node), &mut give) } else { node.each_id(&mut give) }
        });
    }
}

/// Where `new` first says something other than `old`, ids apart.
pub fn first_difference(old: &[Node], new: &[Node]) -> Option<Range<usize>> {
    let differing = old.iter().zip(new).find_map(|(old, new)| {
        if fingerprint(old, false).0 != fingerprint(new, false).0 {
            return Some(new.span.0.clone());
        }
        let inner = first_difference(old.children()?, new.children()?)?;
        Some(if inner.is_empty() { new.span.0.clone() } else { inner })
    });
    let surplus = || new.get(old.len()).or(new.last()).map_or(0..0, |node| node.span.0.clone());
    differing.or_else(|| (old.len() != new.len()).then(surplus))
}
