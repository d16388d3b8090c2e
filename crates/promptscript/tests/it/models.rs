//! What the runtime does around a model, against a mock server.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use futures::executor::block_on;
use serde_json::json;
use wiremock::{MockServer, ResponseTemplate};

use crate::support::{Ran, Scratch, says};
use crate::tools::eventually;

const JUDGE: &str = r#"outputJson($prompt ~= "a greeting");"#;
const ASK: &str = r#"give "hello" to llm.mod as $r; outputText($r);"#;

fn refusal(status: u16) -> ResponseTemplate {
    ResponseTemplate::new(status).set_body_json(json!({"error": {"message": "the server says no"}}))
}

#[test]
fn a_judgement_is_taken_only_from_a_valid_answer() {
    for (reply, verdict) in [
        (r#"{"match": true}"#, Some(true)),
        ("Sure:\n```json\n{\"match\": false}\n```", Some(false)),
        (r#"<think>{"match": true}?</think>{"match": false}"#, Some(false)),
        (r#"{"match": true} at first sight</think> {"match": false}"#, Some(false)),
        (r#"<think>{"match": true}"#, None),
        (r#"{"match": true} or {"match": false}"#, None),
        (r#"{"match": "true"}"#, None),
        ("true, I think", None),
        ("", None),
    ] {
        let project = Scratch::new("");
        let model = project.serve("main", move |request| says(request, reply));
        let ran = project.run(JUDGE, &["--prompt", "hi"]);
        match verdict {
            Some(verdict) => assert_eq!(ran.outputs(), json!([verdict]), "{reply}"),
            None => assert_eq!((ran.error("failed").is_empty(), model.requests().len()), (false, 3), "{reply}"),
        }
    }
}

#[test]
fn a_bad_answer_is_sent_back_with_its_mistake() {
    let project = Scratch::new("");
    let _model = project.serve("main", |request| {
        says(
            request,
            if request.to_string().contains("not of type") { r#"{"match": true}"# } else { r#"{"match": 1}"# },
        )
    });
    let ran = project.run(JUDGE, &["--prompt", "hi"]);
    assert_eq!((ran.outputs(), &ran.end()["usage"]["ai_calls"]), (json!([true]), &json!(2)));
}

#[test]
fn a_rate_limit_is_waited_out_and_an_outage_goes_to_the_fallback() {
    let project = Scratch::new("");
    let seen = AtomicUsize::new(0);
    let _main = project.serve("main", move |request| match seen.fetch_add(1, Ordering::SeqCst) {
        0..5 => refusal(429).insert_header("retry-after-ms", "1"),
        5 => says(request, "from main"),
        _ => refusal(503),
    });
    assert_eq!(project.run(ASK, &[]).outputs(), json!(["from main"]));
    project.configure("fallback = 'spare'");
    let _spare = project.serve("spare", |request| says(request, "from spare"));
    assert_eq!(project.run(ASK, &[]).outputs(), json!(["from spare"]));
    assert!(project.cli(&["show", "last"]).stdout.contains("mock-spare"));
}

#[test]
fn a_rate_limit_that_names_no_wait_gets_more_tries_than_an_outage() {
    let (project, seen) = (Scratch::new(""), AtomicUsize::new(0));
    let _main = project.serve("main", move |request| match seen.fetch_add(1, Ordering::SeqCst) {
        0..4 => refusal(429),
        _ => says(request, "at last"),
    });
    assert_eq!(project.run(ASK, &[]).outputs(), json!(["at last"]));
}

#[test]
fn a_reply_that_stopped_at_its_token_limit_fails_though_it_parses() {
    let project = Scratch::new("");
    let choice = json!({"message": {"role": "assistant", "content": r#"{"match": true}"#}, "finish_reason": "length"});
    let _model = project.serve("main", move |_| ResponseTemplate::new(200).set_body_json(json!({"choices": [choice]})));
    assert!(project.run(JUDGE, &["--prompt", "hi"]).error("failed").contains("token limit"));
}

#[test]
fn a_fence_or_a_tag_inside_a_json_string_is_part_of_the_answer() {
    let (project, text) = (Scratch::new(""), "```json\n{}\n``` </think> done");
    let _model = project.serve("main", move |request| says(request, json!({"body": text})));
    let script = "type Note { body: text } give $prompt to extract.mod as $note: Note; outputText($note.output.body);";
    assert_eq!(project.run(script, &["--prompt", text]).outputs(), json!([text]));
}

#[test]
fn the_trace_says_why_a_text_matched() {
    let project = Scratch::new("");
    let _model = project.serve("main", |request| says(request, json!({"match": true})));
    project.run(JUDGE, &["--prompt", "hi"]).outputs();
    let trace = project.cli(&["show", "last", "--json"]).stdout;
    assert!(
        [r#""score":1"#, r#""threshold":0.5"#, r#""judge":"mock-main""#].iter().all(|part| trace.contains(part)),
        "{trace}"
    );
}

#[test]
fn a_model_on_this_machine_is_not_reached_through_a_proxy() {
    let (project, proxy) = (Scratch::new(""), block_on(MockServer::builder().start()));
    let _model = project.serve("main", |request| says(request, "direct"));
    project.write("main.pscript", ASK);
    let mut command = project.command(&["run", "main.pscript", "--json"]);
    command.env_remove("NO_PROXY").env_remove("no_proxy");
    command.envs(["HTTP_PROXY", "http_proxy", "ALL_PROXY"].map(|name| (name, proxy.uri())));
    assert_eq!(Ran::from(command.output().unwrap()).outputs(), json!(["direct"]));
    assert!(block_on(proxy.received_requests()).unwrap().is_empty());
}

#[test]
fn cancelling_drops_a_request_in_flight_and_a_retry_that_is_due() {
    for response in [refusal(500).set_delay(Duration::from_secs(600)), refusal(429).insert_header("retry-after", "290")]
    {
        let project = Scratch::new("");
        let model = project.serve("main", move |_| response.clone());
        project.write("main.pscript", ASK);
        let mut process = project.command(&["run", "main.pscript", "--json"]).spawn().unwrap();
        eventually(|| !model.requests().is_empty());
        let mut cancel = project.command(&["cancel", "last"]).spawn().unwrap();
        eventually(|| process.try_wait().unwrap().is_some());
        let codes = (process.wait().unwrap().code(), cancel.wait().unwrap().code());
        assert_eq!((codes, model.requests().len()), ((Some(130), Some(0)), 1));
    }
}

#[test]
fn one_rate_limit_pauses_every_call_to_its_model() {
    let (project, first) = (Scratch::new(""), OnceLock::new());
    let model = project.serve("main", move |request| match first.set(Instant::now()) {
        Ok(()) => refusal(429).insert_header("retry-after", "1"),
        Err(now) => says(request, now - *first.get().unwrap() >= Duration::from_secs(1)),
    });
    project.configure("concurrency = 1");
    let script =
        "parallel foreach $i in range(3) as $all { give $i to llm.mod as $r; yield $r.output; } outputJson($all);";
    assert_eq!((project.run(script, &[]).outputs(), model.requests().len()), (json!([["true", "true", "true"]]), 4));
}

#[test]
fn a_decision_does_not_lean_to_its_first_case() {
    for cases in [["urgent", "kind"], ["kind", "urgent"]] {
        for (case, status) in [("it is kind", 0), ("case 7", 1)] {
            let project = Scratch::new("");
            let _model = project.serve("main", move |request| says(request, json!({"case": case})));
            let cases = cases.map(|word| format!("case: it is {word} {{\n@echo(\"{word}\")\n}}\n")).concat();
            project.write("main.idyllic", format!("@echo(\"Thank you\")\n\ndecision {{\n{cases}}}\n"));
            let ran = project.cli(&["run", "main.idyllic"]);
            assert_eq!((ran.code, ran.stdout.trim()), (status, if status == 0 { "kind" } else { "" }), "{ran:#?}");
        }
    }
}

#[test]
fn a_refused_key_waits_for_the_operator_once() {
    let (project, mended) = (Scratch::new(""), Arc::new(AtomicBool::new(false)));
    let is_mended = mended.clone();
    let model =
        project.serve(
            "main",
            move |request| if is_mended.load(Ordering::SeqCst) { says(request, "ok") } else { refusal(401) },
        );
    let waiting = project.run("parallel foreach $i in range(30) limit 3 as $all { give $i to llm.mod as $r; yield $r.success; } outputJson(unique($all));", &[]);
    waiting.question();
    assert_eq!((waiting.end()["waiting"].as_array().unwrap().len(), model.requests().len()), (1, 3));
    mended.store(true, Ordering::SeqCst);
    assert_eq!(project.cli(&["resume", "last", "--json"]).outputs(), json!([[true]]));
}

#[test]
fn tokens_cost_and_ai_calls_are_capped() {
    for (limit, key) in [("cost = 0.5", "cost"), ("tokens = 400", "tokens"), ("ai_calls = 4", "ai_calls")] {
        let project = Scratch::new(&format!("[limits]\n{limit}"));
        let model = project.serve("main", |request| says(request, "ok"));
        project.configure("price = { input = 1000, output = 2000 }");
        let ran = project.run(r#"while ($prompt != "x") { try { give "hello" to llm.mod; } catch { } }"#, &[]);
        assert!(ran.error("failed").contains(key), "{ran:#?}");
        let (usage, asked) = (&ran.end()["usage"], model.requests().len());
        assert!((1..30).contains(&asked));
        let cost = (usage["tokens"].as_f64().unwrap() + 5.0 * asked as f64) / 1000.0;
        assert!((usage["cost"].as_f64().unwrap() - cost).abs() < 1e-9);
    }
}

#[test]
fn requests_in_flight_count_against_the_limit_on_tokens() {
    let project = Scratch::new("[limits]\ntokens = 1000");
    let model = project.serve("main", |request| says(request, "ok").set_delay(Duration::from_millis(500)));
    let ran = project
        .run("parallel foreach $i in range(8) { give $prompt to llm.mod; }", &["--prompt", &"word ".repeat(300)]);
    assert!(ran.error("failed").contains("`tokens`") && model.requests().len() <= 3);
}

#[test]
fn a_reply_that_is_empty_or_only_reasoning_is_a_failure() {
    for reply in ["", "<think>a draft</think>"] {
        let project = Scratch::new("");
        let _model = project.serve("main", move |request| says(request, reply));
        assert!(project.run(ASK, &[]).error("failed").contains("it is empty"), "{reply}");
    }
}

#[test]
fn a_reply_streams_without_its_reasoning() {
    let project = Scratch::new("");
    let _model = project.serve("main", |request| says(request, "<think>a draft</think>\nThe answer"));
    let ran = project.run(ASK, &[]);
    assert_eq!(ran.outputs(), json!(["The answer"]));
    assert_eq!(
        ran.events("delta").iter().map(|delta| delta["text"].as_str().unwrap()).collect::<String>(),
        "The answer"
    );
}

#[test]
fn a_prompt_that_the_server_cut_is_an_error() {
    let project = Scratch::new("");
    let choice = json!({"message": {"role": "assistant", "content": r#"{"match": true}"#}, "finish_reason": "stop"});
    let reply =
        json!({"choices": [choice], "usage": {"prompt_tokens": 512, "completion_tokens": 5, "total_tokens": 517}});
    let _model = project.serve("main", move |_| ResponseTemplate::new(200).set_body_json(&reply));
    assert!(project.run(JUDGE, &["--prompt", &"word ".repeat(3000)]).error("failed").contains("cut it"));
    project.configure("window = 1000");
    assert!(project.run(JUDGE, &["--prompt", &"word ".repeat(3000)]).error("failed").contains("window"));
}

#[test]
fn a_missing_key_refuses_only_the_workflows_that_need_it() {
    let project = Scratch::new("[models.main]\nurl = 'http://127.0.0.1:9/v1'\nmodel = 'm'\nkey_env = 'AN_UNSET_KEY'");
    for script in [JUDGE, ASK] {
        assert!(project.run(script, &[]).error("invalid").contains("AN_UNSET_KEY"));
    }
    assert_eq!(project.run("outputJson(1 + 1);", &[]).outputs(), json!([2]));
}

#[test]
fn a_key_that_a_server_echoes_is_redacted() {
    let project = Scratch::new("");
    let _model = project.serve("main", |_| {
        ResponseTemplate::new(400).set_body_json(json!({"error": {"message": "sk-very-secret is odd"}}))
    });
    project.configure("key_env = 'MODEL_KEY'");
    project.write("main.pscript", r#"give "hello" to llm.mod as $r; outputText($r.error);"#);
    let ran = Ran::from(
        project.command(&["run", "main.pscript", "--json"]).env("MODEL_KEY", "sk-very-secret").output().unwrap(),
    );
    assert!(ran.outputs()[0].as_str().unwrap().contains("] is odd"));
    assert!(!project.cli(&["show", "last", "--json"]).stdout.contains("very-secret"));
}

#[test]
fn a_secret_is_kept_out_of_a_prompt() {
    let project = Scratch::new("");
    let model = project.serve("main", |request| says(request, "ok"));
    project.configure("key_env = 'MODEL_KEY'");
    project.write("main.pscript", r#"give "Is sk-very-secret a key?" to llm.mod;"#);
    assert!(
        project.command(&["run", "main.pscript"]).env("MODEL_KEY", "sk-very-secret").output().unwrap().status.success()
    );
    assert!(model.requests()[0].to_string().contains("Is [redacted] a key?"));
}

#[test]
fn like_reports_the_accuracy_of_labelled_rows() {
    let project = Scratch::new("");
    let _model =
        project.serve("fast", |request| says(request, json!({"match": request.to_string().contains("hello")})));
    let row = |text, label| json!({"text": text, "description": "a greeting", "match": label}).to_string();
    project.write("rows.jsonl", [row("hello", true), String::new(), row("hi", true), row("bye", false)].join("\r\n"));
    let ran = project.cli(&["like", "--pairs", "rows.jsonl"]);
    assert_eq!(ran.lines().iter().map(|verdict| verdict["match"].clone()).collect::<Vec<_>>(), [true, false, false]);
    assert!(ran.stderr.contains("balanced accuracy 0.750"));
    project.write("rows.jsonl", row("hello", true) + "\n{\"text\": \"alone\"}");
    assert!(project.cli(&["like", "--pairs", "rows.jsonl"]).stderr.contains("rows.jsonl:2"));
}

#[test]
fn a_limit_on_cost_needs_a_price() {
    let project = Scratch::new("[limits]\ncost = 1.0");
    let model = project.serve("main", |request| says(request, "hi"));
    assert!(project.run(r#"give "a" to llm.mod as $r; outputText($r);"#, &[]).error("invalid").contains("no price"));
    assert!(model.requests().is_empty());
}
