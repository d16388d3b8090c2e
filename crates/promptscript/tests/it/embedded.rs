//! The embedded models, through the binary and with no key.

use serde_json::json;

use crate::support::{Ran, Scratch, says};

/// The smallest real generator. It shows that the plumbing works, and nothing about quality.
const SMALL_GENERATOR: &str = r#"
[models.main]
provider = "local"
model = "HuggingFaceTB/SmolLM2-135M-Instruct"
max_tokens = 120
"#;

/// Whether a run had its model. One that could not be downloaded skips the test.
pub fn had_model(ran: &Ran) -> bool {
    let missing = ran.stderr.contains("not in the cache") || ran.stderr.contains("does not give out");
    if missing {
        eprintln!("SKIPPED: {}", ran.stderr);
    }
    !missing
}

#[test]
fn a_script_is_routed_by_meaning() {
    let script = r#"outputJson([$prompt ~= "book a taxi", $prompt ~= "ask for a refund"]);"#;
    let ran = Scratch::new("").run(script, &["--prompt", "Please have a cab at my door by six."]);
    if had_model(&ran) {
        assert_eq!(ran.outputs(), json!([[true, false]]));
    }
}

#[test]
fn only_what_the_judge_doubts_goes_to_the_stronger_model() {
    let (sure, doubted) = ("What is the tallest tree?", "Please have a cab at my door by six.");
    let ran = Scratch::new("").cli(&["like", doubted, "book a taxi"]);
    if !had_model(&ran) {
        return;
    }
    let threshold = &ran.lines()[0]["score"];
    let project =
        Scratch::new(&format!("[models.fast]\nprovider = 'local'\ncascade = 'main'\nthreshold = {threshold}"));
    let server = project.serve("main", |request| says(request, json!({ "match": true })));
    for (text, expected, requests) in [(sure, false, 0), (doubted, true, 1)] {
        let verdict = project.cli(&["like", text, "book a taxi"]).lines().remove(0);
        assert_eq!((&verdict["match"], server.requests().len()), (&json!(expected), requests), "{verdict}");
    }
}

#[test]
fn offline_with_no_cache_only_a_script_that_judges_is_stopped() {
    let project = Scratch::new("");
    let run = |script: &str| {
        project.write("main.pscript", script);
        let mut command = project.command(&["run", "main.pscript", "--prompt", "hello"]);
        command.env("HF_HOME", project.path("models")).env("HF_HUB_CACHE", project.path("models/hub"));
        command.env("HF_HUB_OFFLINE", "1").output().unwrap()
    };
    assert!(run("outputText($prompt);").status.success());
    assert!(!project.path("models").exists());

    let stopped = run(r#"outputJson($prompt ~= "a greeting");"#);
    let stderr = String::from_utf8_lossy(&stopped.stderr);
    assert_eq!(stopped.status.code(), Some(2), "{stderr}");
    assert!(stderr.contains("HF_HUB_OFFLINE") && stderr.contains("path/to/folder"), "{stderr}");
}

#[test]
fn a_document_with_a_decision_and_a_dynamic_value_runs() {
    let project = Scratch::new(&format!("{SMALL_GENERATOR}\n[objects.ticket]\nfile = 'ticket.txt'"));
    project.write("ticket.txt", "Nobody in Durban can log in.");
    let case = |name: &str| format!("  case: the ticket is {name} {{\n    @echo {{the text of the ticket}}.\n  }}\n");
    project
        .write("main.idyllic", format!("@load(\"ticket\")\n\ndecision {{\n{}{}}}\n", case("urgent"), case("routine")));
    let ran = project.cli(&["run", "main.idyllic", "--json"]);
    if had_model(&ran) {
        assert!(ran.outputs()[0].as_str().is_some_and(|text| !text.is_empty()), "{}", ran.stdout);
        assert_eq!(ran.end()["usage"]["ai_calls"], 2);
    }
}
