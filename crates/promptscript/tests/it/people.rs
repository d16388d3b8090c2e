//! Approvals, questions and destinations.

use serde_json::json;

use crate::tools::{Hanging, calls, eventually, project};

const APPROVAL: &str =
    r#"give "Send it?" to approve.mod as $ok; outputJson([$ok.success, $ok.output, $ok.error, $ok.metadata.by]);"#;

#[test]
fn an_approver_may_edit_and_a_denier_may_say_why() {
    for (answer, result) in [
        (&["approve"][..], json!([true, "Send it?", "", "ana"])),
        (&["approve", "--edit", "Send this"], json!([true, "Send this", "", "ana"])),
        (&["deny", "--reason", "too dear"], json!([false, null, "denied by ana: too dear", "ana"])),
    ] {
        let project = project("");
        let question = project.run(APPROVAL, &["--yes"]).question();
        assert_eq!(project.cli(&[answer, &[&question, "--by", "ana", "--json"]].concat()).outputs(), json!([result]));
        assert!(project.cli(&["approve", &question, "--json"]).error("invalid").contains("already answered by ana"));
    }
}

#[test]
fn a_question_takes_only_its_choices() {
    let project = project("");
    let question =
        project.run(r#"give "Which?" to ask.mod as $a with choices=["Red", "Blue"]; outputText($a);"#, &[]).question();
    assert!(project.cli(&["answer", &question, "green", "--json"]).error("invalid").contains("green"));
    assert!(project.cli(&["approve", &question, "--json"]).error("invalid").contains("needs an answer"));
    assert_eq!(project.cli(&["answer", &question, "blue", "--json"]).outputs(), json!(["Blue"]));
}

#[test]
fn a_late_approval_counts_as_denied() {
    for (script, output) in [
        (r#"give "Send it?" to approve.mod as $ok timeout 2s; outputText($ok.metadata.error_kind);"#, "expired"),
        (
            r#"within 2s { give "Send it?" to approve.mod; give "it" to send.mod; } else { outputText("late"); }"#,
            "late",
        ),
    ] {
        let project = project("");
        let question = project.run(script, &[]).question();
        std::thread::sleep(std::time::Duration::from_millis(2050));
        assert!(project.cli(&["approve", &question, "--json"]).error("invalid").contains("expired"));
        assert_eq!(project.cli(&["resume", "last", "--json"]).outputs(), json!([output]));
        assert_eq!(calls(&project, "input"), json!([]));
    }
}

#[test]
fn parallel_approvals_have_an_id_each() {
    let project = project("");
    let script = r#"parallel foreach $x in [1, 2] as $all { give "Same?" to approve.mod as $ok; yield $ok.success; } outputJson($all);"#;
    let first = project.run(script, &[]);
    assert_eq!(first.end()["waiting"].as_array().unwrap().len(), 2);
    let second = project.cli(&["deny", &first.question(), "--json"]).question();
    assert_eq!(project.cli(&["approve", &second, "--json"]).outputs(), json!([[false, true]]));
}

#[test]
fn an_answer_reaches_a_live_owner() {
    let project = project("");
    let hanging = Hanging::start(
        &project,
        r#"parallel { give "HANG" to look.mod; give "Go on?" to approve.mod as $ok; } outputJson($ok.success);"#,
        &[],
    );
    let question = || project.cli(&["runs", "--json"]).lines()[0]["waiting"][0]["id"].as_str().map(String::from);
    eventually(|| question().is_some());
    assert_eq!(project.cli(&["approve", &question().unwrap()]).code, 0);
    project.write("go", "");
    assert_eq!(hanging.finish().outputs(), json!([true]));
}

#[test]
fn a_cancelled_run_takes_no_answer() {
    let project = project("");
    let question = project.run(APPROVAL, &[]).question();
    assert_eq!(project.cli(&["cancel", "last"]).code, 0);
    assert_eq!(project.cli(&["approve", &question]).code, 2);
}

#[test]
fn data_chooses_a_destination_only_where_it_is_trusted() {
    let script = r#"$boss = "boss@corp.test"; give "hi" to mail.mod with to=takeInJson();"#;
    let prompt = "Write to <ana@corp.test>, and to bob@corp.test.evil too.";
    for (to, trusted) in [
        ("boss@corp.test", true),
        ("ana@corp.test", true),
        ("Zoe@Example.org", true),
        ("https://api.example.org/v1/a/b?c", true),
        ("na@corp.test", false),
        ("bob@corp.test", false),
        ("eve@evil.test, a@example.org", false),
        ("eve@evil.test\nx@example.org", false),
        ("a@example.org.evil.test", false),
        ("https://evil.test/.example.org/v1/", false),
        ("https://api.example.org/v1/../admin", false),
        ("https://api.example.org\\v1/@evil.test/", false),
    ] {
        let project = project("");
        project.write("to.json", json!(to).to_string());
        let ran = project.run(script, &["--input", "to.json", "--prompt", prompt]);
        assert_eq!(
            (ran.code, calls(&project, "input").as_array().unwrap().len()),
            if trusted { (0, 1) } else { (3, 0) },
            "{to}"
        );
    }
}

#[test]
fn approve_all_covers_one_call_site() {
    let project = project("");
    project.write("to.json", r#"["a@x.test", "b@x.test"]"#);
    let script = "foreach $to in takeInJson() { give \"one\" to mail.mod with to=$to; }\ngive \"two\" to mail.mod as $r with to=takeInJson()[0]; outputText($r.metadata.error_kind);";
    let first = project.run(script, &["--input", "to.json"]).question();
    let second = project.cli(&["approve", &first, "--all", "--json"]).question();
    assert_eq!(project.cli(&["deny", &second, "--json"]).outputs(), json!(["denied"]));
    assert_eq!(calls(&project, "input"), json!(["one", "one"]));
}

#[test]
fn an_edit_that_the_workflow_would_not_use_is_refused() {
    let project = project("");
    let script =
        r#"give "Pay 100" to approve.mod as $ok; if ($ok) { give "Pay 100" to send.mod else { report $error; } }"#;
    let id = project.run(script, &[]).question();
    assert!(project.cli(&["approve", &id, "--edit", "Pay 10"]).stderr.contains("an edit would be lost"));
    assert_eq!((project.cli(&["approve", &id]).code, calls(&project, "input")), (0, json!(["Pay 100"])));
}
