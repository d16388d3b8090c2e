//! Parallel branches, deadlines, transactions and cancellation.

use promptscript_core::Event;

use crate::world::{Project, Ran, ends, gives};

fn cancelled_at(millis: u64, script: &str) -> Ran {
    let ran = Project { cancel_at: Some(millis), ..Project::default() }.run(script);
    assert_eq!(ran.end, "cancelled");
    ran
}

#[test]
fn a_parallel_loop_keeps_its_order_and_its_limit() {
    let script = "parallel foreach $i, $ms in [30, 10, 20, 10] limit 2 as $all {
        sleep($ms / 1000); if ($i == 2) { continue; } yield $ms + $i; } outputJson($all);";
    let ran = gives(script, "[30,11,null,13]");
    assert_eq!(ran.millis, 40);
    assert!(matches!(ran.events[..], [Event::StartProgress, .., Event::EndProgress(true), Event::Output(_)]));
    assert_eq!(gives("parallel foreach $i in range(16) { sleep(1s); }", "").millis, 2000);
    assert_eq!(gives("parallel foreach $i in range(5000) limit 5000 { sleep(1s); }", "").millis, 1000);
}

#[test]
fn break_starts_no_more_branches() {
    gives(
        "parallel foreach $i in range(9) limit 2 as $all { sleep(1s); if ($i == 0) { break; } yield $i; } outputJson($all);",
        "[null,1]",
    );
}

#[test]
fn a_parallel_block_hands_its_variables_back() {
    let script = r#"$n = 1; parallel { give "SLOW" to echo.mod as $a; { give "FAIL" to echo.mod; $b = $error + $n; } sleep(1s); }
        outputJson([$a.output, $b, $error]);"#;
    assert_eq!(gives(script, r#"["SLOW","it broke1",null]"#).millis, 1000);
}

#[test]
fn an_error_in_a_branch_stops_its_siblings() {
    let ran = ends("parallel foreach $i in [9, 1, 9] { sleep($i); report \"no \" + $i; }", "reported 1: no 1");
    assert_eq!((ran.abandoned, ran.millis), (2, 1000));
    gives(
        "try { parallel foreach $i in [1, 0] { sleep(2 * $i); yield 1 / $i; } } catch { outputText($error); }",
        "\"this divides by zero\"",
    );
}

#[test]
fn within_ends_at_the_earliest_deadline() {
    let script = "within 1s { within 5s { parallel { sleep(9s); sleep(8s); } } else { outputJson(5); } } else { outputText($error); }";
    assert_eq!(gives(script, "\"the block did not finish within 1s\"").abandoned, 3);
    assert_eq!(gives("repeat 3 { within 1s { sleep(10ms); continue; } } sleep(5s);", "").abandoned, 3);
    ends("within 1s { try { sleep(2s); } catch { outputJson(1); } }", "timed-out 1");
}

#[test]
fn a_transaction_undoes_with_the_values_of_each_call() {
    let script = r#"function hold($x) { give $x to send.mod as $h undo { give "free " + $h to send.mod; } }
        try { transaction { foreach $x in [1, 2] { hold($x); } transaction { hold(3); }
            give "FAIL a" to send.mod else { } give "FAIL b" to send.mod; hold(4); } } catch { outputText($error); }"#;
    let ran = gives(script, "\"it broke\"");
    assert_eq!(ran.calls, ["1", "2", "3", "FAIL a", "FAIL b", "free 3", "free 2", "free 1"]);
    assert_eq!(ran.requests[5].undoes.as_ref(), Some(&ran.requests[2].id));
}

#[test]
fn only_a_transaction_that_fails_is_undone() {
    let around =
        |exit| format!("repeat 1 {{ transaction {{ give 1 to send.mod undo {{ give 2 to send.mod; }} {exit} }} }}");
    for exit in ["", "break;", "complete;"] {
        assert_eq!(
            gives(&(around(exit) + "give \"FAIL\" to echo.mod;"), "").calls.iter().filter(|call| *call == "2").count(),
            0
        );
    }
    assert_eq!(ends(&around("report \"no\";"), "reported 1: no").calls, ["1", "2"]);
    gives(&format!("try {{ {} }} catch {{ outputText($error); }}", around("report \"no\";")), "\"no\"");
}

#[test]
fn a_transaction_lists_what_it_could_not_undo() {
    let script = r#"transaction {
        give "a" to send.mod undo { give "undo a" to send.mod; }
        give "b" to send.mod undo { give "FAIL" to send.mod; give "never" to send.mod; }
        give "LOST" to send.mod undo { give "never" to send.mod; } }"#;
    let ran = ends(
        script,
        "transaction-failed 4: no answer (send.mod on line 4 may or may not have taken effect, and was not undone; \
         send.mod on line 3 could not be undone: it broke)",
    );
    assert_eq!(ran.calls, ["a", "b", "LOST", "FAIL", "undo a"]);
}

#[test]
fn a_write_under_way_finishes_and_is_undone_when_a_sibling_fails() {
    let script = r#"transaction { parallel {
        give "SLOW" to send.mod undo { give "undo" to send.mod; } give "FAIL" to send.mod; give "SLOW read" to echo.mod; } }"#;
    let ran = ends(script, "transaction-failed 2: it broke");
    assert_eq!((ran.calls.last().unwrap().as_str(), ran.abandoned), ("undo", 1));
}

#[test]
fn cancellation_reaches_every_branch_and_is_not_caught() {
    let script = r#"try { parallel foreach $x in [1, 2] { transaction {
        give $x to send.mod undo { give -$x to send.mod; } parallel { give "SLOW" to send.mod; } } } } catch { outputJson(1); }"#;
    let ran = cancelled_at(500, script);
    assert_eq!((ran.calls[4..].join(" "), ran.outputs.as_str(), ran.millis), ("-1 -2".into(), "", 510));
    assert!(ran.events.iter().any(|event| matches!(event, Event::Feedback(text) if text.contains("may or may not"))));
}

#[test]
fn nothing_cuts_an_undo_short() {
    let transaction = r#"transaction { give 1 to send.mod undo { give "SLOW" to send.mod; give 2 to send.mod; } give "FAIL" to send.mod; }"#;
    assert_eq!(
        cancelled_at(500, &format!("try {{ {transaction} }} catch {{ give 3 to send.mod; }}")).calls,
        ["1", "FAIL", "SLOW", "2"]
    );
    assert_eq!(gives(&format!("within 500ms {{ {transaction} }} else {{ outputJson(0); }}"), "0").calls.len(), 4);
}

#[test]
fn an_undo_has_iterations_of_its_own() {
    let mut project = Project::default();
    project.limits.loop_iterations = 10;
    let ran = project
        .run("$n = 99; transaction { give 0 to send.mod undo { repeat 2 { give 1 to send.mod; } } repeat $n { } }");
    assert!(ran.end.starts_with("limit-exceeded"));
    assert_eq!(ran.calls, ["0", "1", "1"]);
}
