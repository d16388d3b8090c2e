//! What a model says: an answer under a schema, a stream with reasoning in it, or a plan.
//!
//! The two readers are private to crates that are slow to build, so their files are compiled here.
#![no_main]

#[path = "../../crates/runtime/src/models/answer.rs"]
mod answer;
#[expect(dead_code, reason = "a reply's parts are only made here")]
#[path = "../../crates/planner/src/model/reply.rs"]
mod plan;

use promptscript_core::{Prompt, Reply, Value};
use serde_json::json;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let schema = json!({"type": "object", "properties": {"case": {"type": "string"}}, "required": ["case"]});
    let mut reply = Reply { text: text.into(), ..Reply::default() };
    if answer::check(&Prompt::default().schema(schema), &mut reply).is_ok() {
        let answer = reply.json.expect("an accepted reply has its answer");
        assert!(answer["case"].is_string());
        _ = Value::from(&answer).to_json_text();
    }

    let mut stream = answer::Stream::default();
    let shown: String = text.split_inclusive(['<', 'k', ' ']).map(|piece| stream.pass(piece)).collect();
    assert!(text.ends_with(shown.as_str()) || text.contains("</think>"));

    if let plan::Reply::Script(script) = plan::Reply::read(text) {
        _ = (plan::is_empty(script), plan::reads_files(script));
    }
});
