//! Edits and imports, and the ids that they keep.

use promptscript_idyllic::{Document, Draft, Edited};
use serde_json::{Value as Json, json};

use crate::support::{project, read, source};

const TEXT: &str = "Describe @diary #as(d).\n\nfor each x in @d {\n  @look(@x)\n}\n\nSum up.\n";

fn ids(document: &Document) -> Vec<String> {
    document.nodes().map(|node| format!("{} {}", node.id, node.headline())).collect()
}

fn edit(document: &Document, operations: Json) -> Result<Edited, String> {
    let edit = serde_json::from_value(json!({"base": document.revision(), "operations": operations})).unwrap();
    document.edit(&edit, &project()).map_err(|errors| errors[0].code.to_string())
}

#[test]
fn an_import_keeps_the_ids_of_what_is_unchanged_or_moved() {
    let old = read(TEXT);
    assert_eq!(ids(&old), ["n2 Describe @diary #as(d).", "n4 for each x in @d", "n7 @look(@x)", "n10 Sum up."]);
    let new =
        old.import(&source("New.\n\nDescribe @diary #as(d).\n\nfor each x in @d {\nSum up.\n}"), &project()).unwrap();
    assert_eq!(ids(&new), ["n11 New.", "n2 Describe @diary #as(d).", "n4 for each x in @d", "n10 Sum up."]);
}

#[test]
fn operations_touch_only_their_nodes() {
    let operations = json!([
        {"op": "add", "into": "n4", "text": "@send(@x)"},
        {"op": "replace", "id": "n7", "text": "Study @x."},
        {"op": "move", "id": "n10", "before": "n4"},
        {"op": "insert_mention", "id": "n10", "at": 6, "target": "budget"},
        {"op": "add", "after": "n4", "node": {"kind": "prompt", "content": ["Thank @ann {warmly}."]}},
    ]);
    let Edited { document, gained, .. } = edit(&read(TEXT), operations).unwrap();
    let expected = [
        "n2 Describe @diary #as(d).",
        "n10 Sum up @budget.",
        "n4 for each x in @d",
        "n7 Study @x.",
        "n11 @send(@x)",
        "n16 Thank \\@ann \\{warmly\\}.",
    ];
    assert_eq!(ids(&document), expected);
    assert_eq!(gained, ["call @send (write)", "read @budget", "use @send without approval"]);
}

#[test]
fn a_new_label_never_rebinds() {
    let renamed = edit(&read(TEXT), json!([{"op": "rename_label", "id": "n3", "label": "budget"}])).unwrap();
    assert!(renamed.document.text().starts_with("Describe @[budget](diary)") && renamed.gained.is_empty());
}

#[test]
fn an_id_is_never_used_again() {
    let shorter = edit(&read(TEXT), json!([{"op": "remove", "id": "n10"}])).unwrap().document;
    let longer = edit(&shorter, json!([{"op": "add", "into": "n1", "text": "Other."}])).unwrap().document;
    assert_eq!(ids(&longer)[3], "n11 Other.");
}

#[test]
fn a_bad_edit_is_refused_whole() {
    let document = read(TEXT);
    for (operation, code) in [
        (json!({"op": "remove", "id": "n99"}), "invalid-edit"),
        (json!({"op": "remove", "id": "n2"}), "unknown-mention"),
        (json!({"op": "move", "id": "n2", "after": "n4"}), "out-of-scope"),
        (json!({"op": "move", "id": "n4", "into": "n4"}), "invalid-edit"),
        (json!({"op": "add", "into": "n1", "text": "decision {"}), "unclosed-block"),
        (json!({"op": "add", "into": "n1", "text": "case: a {\n}"}), "misplaced-block"),
        (json!({"op": "replace", "id": "n7", "text": "Go #breifly."}), "unknown-directive"),
        (json!({"op": "insert_mention", "id": "n7", "at": 99, "target": "diary"}), "invalid-edit"),
        (json!({"op": "insert_mention", "id": "n10", "at": 0, "target": "send"}), "ambiguous-text"),
    ] {
        assert_eq!(
            edit(&document, json!([{"op": "add", "into": "n1", "text": "Fine."}, operation])).err().unwrap(),
            code
        );
    }
    let stale = serde_json::from_value(json!({"base": read("Other.").revision(), "operations": []})).unwrap();
    assert_eq!(document.edit(&stale, &project()).unwrap_err()[0].code, "stale-edit");
}

#[test]
fn an_edit_leaves_the_other_nodes_as_they_were_typed() {
    let typed = "Plan\n====\n\n\n#kindly Draft <!-- why --> it.\n@look( input = \"a\" )\n\n\
                 for each x in [1,2]{ <!-- both -->\n\tOne.\n\tTwo.\n}\nEnd.";
    let document = read(typed);
    let id = |text: &str| document.nodes().find(|node| node.headline().starts_with(text)).unwrap().id.clone();
    for (operation, from, to) in [
        (json!({"op": "replace", "id": id("End"), "text": "Stop."}), "}\nEnd.", "}\n\nStop.\n"),
        (json!({"op": "add", "after": id("One"), "text": "New."}), "One.\n", "One.\n\n  New.\n\n"),
        (json!({"op": "remove", "id": id("@look")}), "@look( input = \"a\" )\n", ""),
        (
            json!({"op": "replace", "id": id("Draft"), "text": "Write."}),
            "#kindly Draft <!-- why --> it.\n",
            "<!-- why -->\n\nWrite.\n\n",
        ),
    ] {
        let edited = edit(&document, json!([operation])).unwrap().document;
        for newline in ["\n", "\r\n"] {
            let text = document.text_after(&edited, &source(&typed.replace('\n', newline)), &project());
            assert_eq!(text, typed.replace(from, to).replace('\n', newline));
        }
    }
}

fn draft(text: &str, operations: Json) -> Draft {
    let document = read(text);
    let edit = serde_json::from_value(json!({"base": document.revision(), "operations": operations})).unwrap();
    document.draft(&edit, &project()).unwrap()
}

#[test]
fn a_draft_stores_prose_as_the_call_that_it_reads_as() {
    let mention = |kind: &str, name: &str| json!({"kind": "variable", "ref": {kind: name}, "label": name});
    let add = |content: Json| json!({"op": "add", "into": "n1", "node": {"kind": "prompt", "content": content}});
    let operations = [
        add(json!(["Load ", mention("object", "diary"), "."])),
        add(json!([mention("function", "look"), " at it"])),
        add(json!(["Then use ", mention("function", "look"), " on {this}."])),
    ];
    let Draft { document, refusals } = draft("", json!(operations));
    assert!(refusals.is_empty(), "{refusals:?}");
    assert_eq!(
        document.nodes().map(|node| json!(node)["kind"].clone()).collect::<Vec<_>>(),
        ["call", "call", "prompt"]
    );
    assert_eq!(document.text(), "Load @diary.\n\n@look at it\n\nThen use @look on \\{this\\}.\n");
}

#[test]
fn a_draft_that_cannot_be_stored_says_which_paragraph_is_why() {
    let blamed = |Draft { document, refusals }: Draft| {
        let node = document.node_at(refusals[0].place.as_ref().unwrap().span.start).unwrap();
        format!("{} {}", refusals[0].code, node.headline())
    };
    assert_eq!(blamed(draft(TEXT, json!([{"op": "remove", "id": "n2"}]))), "unknown-mention for each x in @d");
    // Without the name above it, the same words would call the module.
    let shadowed = draft("Go #as(look).\n\n@look is the result.", json!([{"op": "remove", "id": "n2"}]));
    assert_eq!(blamed(shadowed), "ambiguous-text @look is the result.");
}
