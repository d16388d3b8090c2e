//! An edit from an instruction.

use promptscript_core::{Diagnostic, Json};
use promptscript_idyllic::schema::{object, one_of};
use promptscript_idyllic::tree::{Id, Node, descendants};
use promptscript_idyllic::{Content, Operation, Position};
use serde_json::json;

use super::{Proposal, Proposer, refusal, vocabulary};

/// The most ids that a schema lists, since providers limit the size of one.
const MOST_LISTED: usize = 100;

impl Proposer<'_> {
    /// Operations that carry out an instruction. With a `target`, any that names a node outside it is refused.
    pub async fn edit(&self, instruction: &str, target: Option<&Node>) -> Result<Proposal, Vec<Diagnostic>> {
        let root = self.document.root();
        let nodes = target.map_or(&root.children[..], std::slice::from_ref);
        let allowed: Vec<&Id> =
            descendants(nodes).map(|node| &node.id).chain(target.is_none().then_some(&root.id)).collect();
        let known = self.runtime.with_resolver(|resolver| vocabulary(&resolver.offers(), resolver)).await;
        let mut request = format!("{known}\n\nThe document [{}]:\n", root.id);
        outline(&root.children, 0, &mut request);
        request.extend(target.map(|target| format!("\nChange only [{}], or add beside it.\n", target.id)));
        request += &format!("\nInstruction: {instruction}");

        let text = json!({"type": "string"});
        let id = if allowed.len() > MOST_LISTED { text.clone() } else { one_of(allowed.iter().map(|id| id.as_str())) };
        let op = |names: &[&str], last: Option<(&str, &Json)>| {
            let fields = [("op", one_of(names.iter().copied())), ("id", id.clone())];
            object(fields.into_iter().chain(last.map(|(name, schema)| (name, schema.clone()))))
        };
        let kinds = [
            op(&["replace", "add_after", "add_before", "add_into"], Some(("text", &text))),
            op(&["move_after", "move_before", "move_into"], Some(("to", &id))),
            op(&["remove"], None),
        ];
        let read = |answer: &Json| answer.as_array().into_iter().flatten().map(|op| operation(op, &allowed)).collect();
        let change = json!({"type": "array", "items": {"anyOf": kinds}});
        self.propose(include_str!("edit.txt"), request, change, |answer, _| read(answer)).await
    }
}

fn outline(nodes: &[Node], depth: usize, text: &mut String) {
    for node in nodes {
        let indent = "  ".repeat(depth);
        *text += &format!("{indent}[{}] {}", node.id, node.headline());
        if let Some(children) = node.children() {
            *text += " {\n";
            outline(children, depth + 1, text);
            *text += &format!("{indent}}}");
        }
        text.push('\n');
    }
}

fn operation(answer: &Json, allowed: &[&Id]) -> Result<Operation, Vec<Diagnostic>> {
    let field = |name: &str| answer[name].as_str().unwrap_or_default();
    let id = |name: &str| {
        let found = allowed.iter().find(|id| **id == field(name)).map(|&id| id.clone());
        found.ok_or_else(|| {
            refusal("outside-target", format!("`{}` is not a node that this edit may touch", field(name)))
        })
    };
    let (verb, place) = field("op").split_once('_').unwrap_or((field("op"), ""));
    let position = match place {
        "before" => Position::Before,
        "into" => Position::Into,
        _ => Position::After,
    };
    let content = Content::Text(field("text").into());
    Ok(match verb {
        "add" => Operation::Add { position: position(id("id")?), content },
        "replace" => Operation::Replace { id: id("id")?, content },
        "move" => Operation::Move { id: id("id")?, position: position(id("to")?) },
        "remove" => Operation::Remove { id: id("id")? },
        other => return Err(refusal("invalid-edit", format!("there is no operation `{other}`"))),
    })
}
