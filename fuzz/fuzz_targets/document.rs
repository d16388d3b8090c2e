//! Idyllic's text: any text is checked, surveyed and run without a panic, and its tree survives printing and storing.
#![no_main]

#[expect(dead_code, reason = "it is the tests' project and engine")]
#[path = "../../crates/idyllic/tests/it/support.rs"]
mod support;

use promptscript_core::Source;
use promptscript_idyllic::{Document, check, format, survey};
use serde_json::json;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (project, source) = (support::project(), support::source(text));
    let checked = check(&source, &project);
    checked.diagnostics.iter().take(3).for_each(|found| drop(found.to_string()));
    survey::survey(&source, &project, text.len() / 2);
    if checked.program.is_some() {
        let mut engine = support::Engine::saying(json!(["one", "two", {"case": 1}, "three"]));
        engine.setup.limits.loop_iterations = 50;
        engine.run(text);
    }

    let Ok(document) = Document::read(&source, &project) else { return };
    let stored = Document::from_json(&Source::new("main.idyllic.json", document.to_json())).expect("it can be read");
    assert_eq!(stored.root(), document.root());
    // The formatter may refuse a text, but it must never change what one says.
    if let Ok(tidy) = format(&source, &project) {
        let again = Document::read(&support::source(&tidy), &project).expect("it can be read again");
        assert_eq!((again.root(), again.text()), (document.root(), tidy));
    }
});
