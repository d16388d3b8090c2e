//! Idyllic's stored trees and edits. An input is a tree, or a list of operations on a fixed document.
#![no_main]

#[expect(dead_code, reason = "it is the tests' project and engine")]
#[path = "../../crates/idyllic/tests/it/support.rs"]
mod support;

use promptscript_core::Source;
use promptscript_idyllic::{Document, Edit, check, format};

const TEXT: &str = "Sum up @diary #as(sum).

decision {
  case: @sum is long {
    @look(@sum, depth: 2)
  }
}
";

fn stored(json: &str) -> Source {
    Source::new("main.idyllic.json", json)
}

libfuzzer_sys::fuzz_target!(|json: &str| {
    let project = support::project();
    check(&stored(json), &project).diagnostics.iter().take(3).for_each(|found| drop(found.to_string()));
    if let Ok(tidy) = format(&stored(json), &project) {
        assert_eq!(format(&stored(&tidy), &project).expect("it can be read again"), tidy);
    }

    let Ok(operations) = serde_json::from_str(json) else { return };
    let before = support::read(TEXT);
    let Ok(edited) = before.edit(&Edit { base: before.revision(), operations }, &project) else { return };
    let after = edited.document;
    assert_eq!(Document::from_json(&stored(&after.to_json())).expect("it can be read").root(), after.root());
    let text = support::source(&before.text_after(&after, &support::source(TEXT), &project));
    assert!(promptscript_idyllic::differs(&stored(&after.to_json()), &text, &project).is_none());
});
