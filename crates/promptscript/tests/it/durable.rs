//! Crashes, cancellation, reruns and the journal.

use std::os::unix::process::CommandExt;

use nix::sys::signal::Signal;
use serde_json::json;

use crate::served::Served;
use crate::support::{Ran, Scratch};
use crate::tools::{Hanging, calls, eventually, is_alive, project};

fn steps(module: &str) -> String {
    format!(
        r#"foreach $x in ["a", "HANG", "c"] {{ feedback("at " + $x); give $x to {module}.mod as $r; outputText($r); }}"#
    )
}

fn crashed(script: &str) -> Scratch {
    let project = project("");
    Hanging::start(&project, script, &[]).crash();
    project
}

fn journal(project: &Scratch) -> rusqlite::Connection {
    rusqlite::Connection::open(project.path(".promptscript/journal.db")).unwrap()
}

fn resume(project: &Scratch) -> Ran {
    project.cli(&["resume", "last", "--json"])
}

#[test]
fn a_resume_repeats_only_what_is_safe_and_was_interrupted() {
    for module in ["look", "put"] {
        let project = crashed(&steps(module));
        assert_eq!(project.cli(&["runs", "--json"]).lines()[0]["status"], "interrupted");
        project.write("go", "");
        let resumed = resume(&project);
        assert_eq!(resumed.outputs(), json!(["a", "HANG", "c"].map(|x| format!("{module}({x})"))));
        assert_eq!(calls(&project, "input"), json!(["a", "HANG", "HANG", "c"]));
        let keys = calls(&project, "key");
        assert!(keys[1] == keys[2] && keys[0] != keys[1] && keys[2] != keys[3]);
        assert_eq!(resumed.events("feedback"), [json!({"event": "feedback", "text": "at c"})]);
        assert_eq!(resume(&project).end(), resumed.end());
    }
}

#[test]
fn a_resume_ends_the_orphans_first() {
    let project = project("");
    let orphans = Hanging::start(&project, r#"give "STUBBORN HANG" to send.mod;"#, &[]).crash();
    assert!(orphans.iter().all(|pid| is_alive(*pid)));
    resume(&project).question();
    assert!(!orphans.iter().any(|pid| is_alive(*pid)));
}

#[test]
fn a_process_that_only_has_the_id_of_an_orphan_is_left_alone() {
    for (age, is_spared) in [(3600, true), (0, false)] {
        let project = project("");
        let mut process = std::process::Command::new("sleep").arg("60").process_group(0).spawn().unwrap();
        let started = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() - age;
        project.write(".promptscript/owners/dead", format!("{} {started}\n", process.id()));
        project.run("outputText(1);", &[]).outputs();
        let lives = is_alive(process.id() as i32);
        process.kill().and_then(|()| process.wait()).unwrap();
        assert_eq!(lives, is_spared);
    }
}

#[test]
fn an_unknown_write_does_what_a_person_says() {
    let script = r#"give "HANG" to send.mod as $r; outputJson([$r.success, $r.output, $r.metadata.error_kind]);"#;
    for (answer, result, sent) in [
        (&["approve"][..], json!([true, "send(HANG)", null]), 2),
        (&["approve", "--done", "--output", "ticket 7"], json!([true, "ticket 7", null]), 1),
        (&["deny"], json!([false, null, "unknown"]), 1),
    ] {
        let project = crashed(script);
        let question = resume(&project).question();
        assert_eq!(resume(&project).question(), question);
        project.write("go", "");
        assert_eq!(project.cli(&[answer, &[&question, "--json"]].concat()).outputs(), json!([result]));
        assert_eq!(calls(&project, "input").as_array().unwrap().len(), sent);
    }
}

#[test]
fn a_write_that_times_out_or_crashes_is_unknown_and_is_not_retried() {
    let project = project("");
    let ran = project.run(
        r#"give "HANG" to send.mod as $slow retry 3 backoff 1ms timeout 500ms;
           give "EXEC os.abort()" to send.mod as $dead retry 3 backoff 1ms;
           outputJson([$slow.metadata.error_kind, $dead.metadata.error_kind]);"#,
        &[],
    );
    assert_eq!(ran.outputs(), json!([["unknown", "unknown"]]));
    assert_eq!(ran.end()["unknown"], json!([{"module": "send", "line": 1}, {"module": "send", "line": 2}]));
    assert_eq!(ran.end()["usage"]["calls"], 2);
}

#[test]
fn a_resume_runs_the_stored_program_and_refuses_changed_offers_and_inputs() {
    let project = project("");
    project.write("a.txt", "one");
    Hanging::start(&project, r#"give "HANG" to look.mod; outputText("old");"#, &["--file", "a.txt"]).crash();
    project.write("go", "");
    project.write("main.pscript", r#"outputText("new");"#);

    project.write("a.txt", "two");
    assert!(resume(&project).error("invalid").contains("a.txt has changed"));
    project.write("a.txt", "one");
    let settings = project.read("promptscript.toml");
    project.write("promptscript.toml", settings.replacen("effect = 'read'", "effect = 'write'", 1));
    assert!(resume(&project).error("invalid").contains("look.mod"));
    project.write("promptscript.toml", settings);
    assert_eq!(resume(&project).outputs(), json!(["old"]));
}

#[test]
fn an_approval_or_an_outcome_serves_only_the_arguments_that_it_was_for() {
    for (first, code, words) in [("", 3, "Pay 500?"), ("give $prompt to echo.mod;", 2, "replay-mismatch")] {
        let script = format!(r#"{first} give $prompt to approve.mod; give "paid" to send.mod;"#);
        let (asked, other) = (project(""), project(""));
        let question = asked.run(&script, &["--prompt", "Pay 5?"]).question();
        other.run(&script, &["--prompt", "Pay 500?"]).question();
        // A run's first record holds its input.
        let swap = format!(
            "ATTACH '{}' AS other; INSERT OR IGNORE INTO blobs SELECT * FROM other.blobs;
             REPLACE INTO records SELECT * FROM other.records WHERE position = 1 << 32",
            other.path(".promptscript/journal.db").display()
        );
        journal(&asked).execute_batch(&swap).unwrap();
        let ran = asked.cli(&["approve", &question, "--json"]);
        assert!(ran.code == code && ran.stdout.contains(words), "{ran:#?}");
        assert_eq!(calls(&asked, "input"), json!([]));
    }
}

#[test]
fn the_budget_carries_over_a_resume() {
    let project = project("[limits]\nmodule_calls = 3");
    let waiting = project.run(
        r#"give "a" to look.mod; give "Go on?" to approve.mod; while ($prompt != "x") { give "b" to look.mod; }"#,
        &[],
    );
    assert!(project.cli(&["approve", &waiting.question(), "--json"]).error("failed").contains("module_calls"));
    assert_eq!(calls(&project, "input"), json!(["a", "b"]));
}

#[test]
fn one_process_owns_a_run() {
    let project = project("");
    let hanging = Hanging::start(&project, &steps("send"), &[]);
    for command in ["resume", "rerun"] {
        assert!(project.cli(&[command, "last", "--json"]).error("invalid").contains("another process"));
    }
    project.write("go", "");
    hanging.finish().outputs();
    assert_eq!(calls(&project, "input"), json!(["a", "HANG", "c"]));
}

#[test]
fn a_request_id_starts_one_run() {
    let project = project("");
    project.write("main.pscript", r#"give "a" to send.mod as $r; outputText($r);"#);
    let start = |_| project.command(&["run", "main.pscript", "--json", "--request-id", "r1"]).spawn().unwrap();
    let ends = [(); 4].map(start).map(|process| Ran::from(process.wait_with_output().unwrap()));
    assert!(ends.iter().all(|ran| ran.outputs() == json!(["send(a)"]) && ran.id() == ends[0].id()));
    assert_eq!(calls(&project, "input"), json!(["a"]));

    let of_bob = project.cli(&["run", "main.pscript", "--json", "--request-id", "r1", "--session", "bob"]);
    assert_ne!(of_bob.id(), ends[0].id());
    project.write("other.pscript", "outputText(1);");
    assert!(project.cli(&["run", "other.pscript", "--json", "--request-id", "r1"]).error("invalid").contains("main"));
    assert_eq!(project.cli(&["run", "main.pscript", "--request-id", ""]).code, 2);
}

#[test]
fn a_signal_cancels_and_leaves_no_child() {
    for signal in [Signal::SIGINT, Signal::SIGTERM] {
        let project = project("");
        let script = r#"busythrobber(on); startProgress(); try { give "STUBBORN HANG" to send.mod; } catch { give "b" to send.mod; } endProgress(true);"#;
        let hanging = Hanging::start(&project, script, &[]);
        hanging.signal(signal);
        hanging.signal(signal);
        let ran = hanging.finish();
        assert_eq!((ran.end()["status"].as_str(), ran.code), (Some("cancelled"), 130));
        assert_eq!(ran.events("progress").last().unwrap()["ok"], false);
        assert_eq!(ran.events("busy").last().unwrap()["on"], false);
        assert_eq!(ran.end()["unknown"], json!([{"module": "send", "line": 1}]));
        assert_eq!(resume(&project).code, 130);
        assert_eq!(calls(&project, "input"), json!(["STUBBORN HANG"]));
    }
}

#[test]
fn cancel_reaches_a_busy_loop_and_a_backoff() {
    // The second record is the failed attempt, so the backoff has begun.
    for (script, records) in
        [("repeat 999999 { repeat 999999 { } }", 1), (r#"give "BUSY" to look.mod retry 3 backoff 1h;"#, 2)]
    {
        let project = project("[limits]\nloop_iterations = 9_000_000_000_000");
        project.write("main.pscript", script);
        let process = project.command(&["run", "main.pscript", "--json"]).spawn().unwrap();
        eventually(|| !project.cli(&["runs", "--json"]).lines().is_empty());
        eventually(|| journal(&project).query_row("SELECT count(*) FROM records", [], |row| row.get(0)) == Ok(records));
        assert_eq!(project.cli(&["cancel", "last"]).code, 0);
        assert_eq!(Ran::from(process.wait_with_output().unwrap()).code, 130);
    }
}

#[test]
fn a_cancel_during_the_last_call_is_never_reported_as_success() {
    for rest in ["", "sleep(1ms);"] {
        let project = project("");
        let script = format!(r#"startProgress(); give "HANG" to look.mod; endProgress(true); {rest}"#);
        let hanging = Hanging::start(&project, &script, &[]);
        // This is a cancel that is stored, and that the run's owner has yet to hear of.
        journal(&project).execute("UPDATE runs SET cancel = 1", []).unwrap();
        project.write("go", "");
        let ran = hanging.finish();
        assert_eq!((ran.code, &ran.events("progress").last().unwrap()["ok"]), (130, &json!(false)), "{ran:#?}");
    }
}

#[test]
fn cancel_undoes_in_every_descendant_even_with_no_live_owner() {
    for is_dead in [false, true] {
        let project = project("");
        project.write(
            "book.pscript",
            r#"workflow book() takes text gives text;
               transaction { give "seat" to send.mod undo { give "free seat" to send.mod; } give "HANG" to look.mod; } return "booked";"#,
        );
        let hanging = Hanging::start(&project, r#"give "x" to book.mod; give "never" to send.mod;"#, &[]);
        if is_dead {
            let orphans = hanging.crash();
            assert_eq!(project.cli(&["cancel", "last"]).code, 0);
            assert!(!orphans.iter().any(|pid| is_alive(*pid)));
        } else {
            assert_eq!(project.cli(&["cancel", "last"]).code, 0);
            assert_eq!(hanging.finish().code, 130);
        }
        assert_eq!(calls(&project, "input"), json!(["seat", "HANG", "free seat"]));
        assert_eq!(project.cli(&["runs", "--json"]).lines()[0]["status"], "cancelled");
    }
}

#[test]
fn cancel_changes_no_final_status() {
    let project = project("");
    project.run("outputText(1);", &[]).outputs();
    assert_eq!(project.cli(&["cancel", "last"]).code, 0);
    assert_eq!(project.cli(&["runs", "--json"]).lines()[0]["status"], "completed");
    assert_eq!(project.cli(&["cancel", "nothing"]).code, 2);
}

#[test]
fn an_ai_call_is_a_task_with_a_real_pid_and_a_heartbeat() {
    let project = project("");
    let hanging =
        Hanging::start(&project, r#"give "a" to look.mod; give "b" to think.mod; give "HANG" to think.mod;"#, &[]);
    let task = || project.cli(&["tasks", "--json"]).lines().pop().unwrap();
    assert_eq!((task()["pid"].clone(), task()["module"].clone()), (json!(hanging.pids[0]), json!("think")));
    eventually(|| task()["state"] == "heartbeat");
    let file = std::path::PathBuf::from(task()["progress_file"].as_str().unwrap());
    assert!(file.is_file());

    assert_eq!(project.cli(&["cancel", task()["id"].as_str().unwrap()]).code, 0);
    let mut states: Vec<_> = hanging.finish().events("task").into_iter().map(|task| task["state"].clone()).collect();
    states.retain(|state| state != "heartbeat");
    assert_eq!(states, ["start", "finish", "start", "cancelled"]);
    assert!(!file.exists());
}

#[test]
fn a_rerun_repeats_nothing_that_succeeded_in_any_run_of_its_family() {
    let project = project("");
    let first =
        project.run(r#"foreach $x in ["a", "FAIL", "a"] { give $x to send.mod as $r; outputJson($r.success); }"#, &[]);
    assert_eq!(first.outputs(), json!([true, false, true]));
    project.write("fixed", "");
    project.write(
        "main.pscript",
        r#"foreach $x in ["a", "a", "a", "FAIL"] { give $x to send.mod as $r; outputJson($r.success); }"#,
    );
    for _ in 0..2 {
        assert_eq!(project.cli(&["rerun", &first.id(), "--json"]).outputs(), json!([true, true, true, true]));
        assert_eq!(calls(&project, "input"), json!(["a", "FAIL", "a", "a", "FAIL"]));
    }
}

#[test]
fn a_rerun_waits_on_an_unknown_write_and_retires_the_old_run() {
    let project = crashed(&steps("send"));
    let old = project.cli(&["runs", "--json"]).lines()[0]["run"].as_str().unwrap().to_owned();
    project.cli(&["rerun", &old, "--json"]).question();
    let question = project.cli(&["rerun", &old, "--json"]).question();
    assert_eq!(project.cli(&["resume", &old, "--json"]).code, 130);
    project.cli(&["approve", &question, "--done", "--json"]).outputs();
    project.cli(&["rerun", &old, "--json"]).outputs();
    assert_eq!(calls(&project, "input"), json!(["a", "HANG", "c"]));
}

#[test]
fn a_rerun_does_again_what_was_undone() {
    let project = project("");
    let script = r#"give "hello" to send.mod; transaction { give "hold" to send.mod undo { give "free" to send.mod; } give "FAIL" to send.mod; }"#;
    project.run(script, &[]).error("failed");
    project.write("fixed", "");
    project.cli(&["rerun", "last", "--json"]).outputs();
    assert_eq!(calls(&project, "input"), json!(["hello", "hold", "FAIL", "free", "hold", "FAIL"]));
}

#[test]
fn a_damaged_run_is_refused_and_the_others_stay_readable() {
    for damage in [
        "UPDATE records SET body = replace(body, 'send(a)', 'send(b)') WHERE position >> 32 = 2",
        "DELETE FROM records WHERE position = (2 << 32) + 1",
        "UPDATE blobs SET content = replace(content, 'Go on', 'Go ON')",
    ] {
        let project = project("");
        let sound = project.run("outputText(1);", &[]);
        project.run(r#"give "a" to send.mod; give "Go on?" to approve.mod;"#, &[]).question();
        assert!(journal(&project).execute(damage, []).unwrap() > 0);
        assert!(resume(&project).error("invalid").contains("damaged"), "{damage}");
        assert_eq!((project.cli(&["show", "last"]).code, project.cli(&["show", &sound.id()]).code), (2, 0));
        assert_eq!(project.cli(&["cancel", "last"]).code, 0);
        assert_eq!(calls(&project, "input"), json!(["a"]));
    }
}

#[test]
fn a_journal_of_a_later_format_or_of_junk_is_left_alone() {
    let project = project("");
    project.run("outputText(1);", &[]).outputs();
    journal(&project).execute_batch("PRAGMA user_version = 99; PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
    assert!(project.run("outputText(1);", &[]).error("invalid").contains("format 99"));
    journal(&project).execute_batch("PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
    project.write(".promptscript/journal.db", "junk ".repeat(2000));
    assert!(project.run("outputText(1);", &[]).error("invalid").contains("damaged"));
}

#[test]
fn nothing_is_sent_that_the_journal_could_not_hold() {
    let project = project("");
    project.write("main.pscript", "foreach $i in range(40) { give $i to send.mod; }");
    // A limit on the size of files stands in for a full disk.
    let limited =
        format!("trap '' XFSZ; ulimit -f 400; exec '{}' run main.pscript --json", env!("CARGO_BIN_EXE_promptscript"));
    let full = Ran::from(
        std::process::Command::new("sh").args(["-c", &limited]).current_dir(project.path("")).output().unwrap(),
    );
    assert!(full.error("failed").contains("journal.db"));
    let mut resumed = resume(&project);
    if resumed.code == 3 {
        resumed = project.cli(&["approve", &resumed.question(), "--done", "--json"]);
    }
    resumed.outputs();
    assert_eq!(calls(&project, "input"), json!((0..40).collect::<Vec<_>>()));
}

#[test]
fn retention_prunes_finished_runs_and_keeps_their_files() {
    let project = project("retention = '1ms'");
    let waiting = project.run(r#"give "Go on?" to approve.mod;"#, &[]);
    let finished = project.run(r#"give "kept" to file_writer.mod as $f with filename="a.txt"; outputFile($f);"#, &[]);
    project.run("outputText(1);", &[]).outputs();
    assert_eq!(project.cli(&["show", &finished.id()]).code, 2);
    assert_eq!(project.read(finished.outputs()[0].as_str().unwrap()), "kept");
    project.cli(&["approve", &waiting.question(), "--json"]).outputs();
}

#[test]
fn a_long_value_is_stored_once() {
    let project = project("");
    project
        .run(r#"$s = "0123456789abcdef"; repeat 12 { $s += $s; } repeat 200 { give $s to echo.mod; }"#, &[])
        .outputs();
    let stored =
        "SELECT (SELECT sum(length(content)) FROM blobs) + (SELECT sum(length(request) + length(body)) FROM records)";
    assert!(journal(&project).query_row(stored, [], |row| row.get::<_, i64>(0)).unwrap() < 2 << 16);
}

#[test]
fn a_run_saved_as_a_test_replays_with_no_module_and_says_where_a_change_departs() {
    let project = project("");
    let script = "give $prompt to look.mod as $a;\ngive \"FAIL\" to send.mod;\ngive $a to mail.mod as $b with to=\"a@example.org\";\noutputText($b + now());";
    project.run(script, &["--prompt", "hi"]).outputs();
    assert_eq!(project.cli(&["test", "--save", "last"]).code, 0);
    std::fs::remove_file(project.path("tool.py")).unwrap();
    assert_eq!(project.cli(&["test"]).code, 0);

    project.write("main.pscript", script.replace("a@example", "b@example"));
    let departed = project.cli(&["test", "--json"]);
    let error = &departed.lines()[0]["error"];
    assert_eq!((departed.code, &error["line"]), (1, &json!(3)));
    assert!(
        error["message"].as_str().unwrap().contains("b@example")
            && error["hint"].as_str().unwrap().contains("a@example")
    );
    project.write("main.pscript", script.replace("$b +", "$a +"));
    assert!(project.cli(&["test"]).stderr.contains("output 1 differs"));
}

#[test]
fn a_rerun_asks_about_an_unknown_write_even_if_an_equal_one_succeeded() {
    let project = project("");
    let once = "EXEC Path('once').exists() or (Path('once').touch(), os.abort())";
    project.run("repeat 2 { give $prompt to send.mod; }", &["--prompt", once]).outputs();
    project.cli(&["rerun", "last", "--json"]).question();
    assert_eq!(calls(&project, "input"), json!([once, once]));
}

#[test]
fn an_idempotent_call_keeps_its_key_in_a_rerun_and_in_a_retried_workflow() {
    let project = crashed(r#"give "HANG" to put.mod;"#);
    project.write("go", "");
    project.cli(&["rerun", "last", "--json"]).outputs();
    project.write(
        "pay.pscript",
        r#"workflow pay() takes text gives text; give "x" to put.mod; give "BUSY" to look.mod as $r; return $r;"#,
    );
    project.run(r#"give "x" to pay.mod as $r retry 3 backoff 1ms; outputText($r);"#, &[]).outputs();
    let keys = calls(&project, "key");
    assert!(keys[0] == keys[1] && keys[2] == keys[4] && keys[2] == keys[6] && keys[0] != keys[2], "{keys}");
}

#[test]
fn a_rerun_keeps_a_write_whose_undo_failed_and_asks_about_one_whose_undo_is_unknown() {
    for (undo, code) in
        [(r#"give "x" to look.mod; give "FAIL" to send.mod;"#, 0), (r#"give "EXEC os.abort()" to send.mod;"#, 3)]
    {
        let project = project("");
        project
            .run(
                &format!(r#"transaction {{ give "hold" to send.mod undo {{ {undo} }} give "FAIL" to look.mod; }}"#),
                &[],
            )
            .error("failed");
        project.write("fixed", "");
        assert_eq!(project.cli(&["rerun", "last", "--json"]).code, code);
        assert_eq!(project.read("calls.jsonl").matches("\"hold\"").count(), 1);
    }
}

#[test]
fn a_rerun_lists_an_unknown_write_that_it_no_longer_makes() {
    let project = crashed(r#"give "HANG" to send.mod;"#);
    project.write("main.pscript", "outputText(1);");
    assert_eq!(project.cli(&["rerun", "last", "--json"]).end()["unknown"], json!([{"module": "send", "line": 1}]));
}

#[test]
fn a_rerun_reads_a_changed_file_again_and_can_name_an_earlier_output() {
    let project = project("");
    project.write("a.txt", "one");
    let script = r#"give "a.txt" to unpack.mod as $a; give "kept" to file_writer.mod as $f with filename="b.txt"; outputText($a);"#;
    assert_eq!(project.run(script, &["--file", "a.txt"]).outputs(), json!(["one"]));
    project.write("a.txt", "two");
    project.write("main.pscript", format!("{script} give $f.output.path to unpack.mod as $b; outputText($b);"));
    assert_eq!(project.cli(&["rerun", "last", "--json"]).outputs(), json!(["two", "kept"]));
}

#[test]
fn a_deadline_waits_for_what_a_person_says_of_an_unknown_write() {
    let project =
        crashed(r#"within 3s { give "HANG" to send.mod; outputText("sent"); } else { give "again" to send.mod; }"#);
    std::thread::sleep(std::time::Duration::from_secs(3));
    assert_eq!(project.cli(&["approve", &resume(&project).question(), "--done", "--json"]).outputs(), json!(["sent"]));
    assert_eq!(calls(&project, "input"), json!(["HANG"]));
}

#[test]
fn an_undo_in_a_called_workflow_comes_first_and_outlives_a_limit() {
    let project = project("[limits]\nloop_iterations = 50");
    project.write(
        "free.pscript",
        r#"workflow free() takes text gives any; foreach $x in ["free"] { give $x to send.mod; }"#,
    );
    let script = r#"transaction { give "hold" to send.mod undo { give "x" to free.mod; } while ($prompt == "") { } }"#;
    assert!(project.run(script, &[]).error("failed").contains("loop_iterations"));

    project.write("book.pscript", r#"workflow book() takes text gives any; transaction { give "b" to send.mod undo { sleep(300ms); give "undo b" to send.mod; } give "HANG" to look.mod; }"#);
    let hanging = Hanging::start(
        &project,
        r#"transaction { give "a" to send.mod undo { give "undo a" to send.mod; } give "x" to book.mod; }"#,
        &[],
    );
    hanging.signal(Signal::SIGINT);
    hanging.finish();
    assert_eq!(calls(&project, "input"), json!(["hold", "free", "a", "b", "HANG", "undo b", "undo a"]));
}

#[test]
fn a_rerun_first_undoes_the_transaction_that_the_old_run_left_open() {
    let project = crashed(
        r#"transaction { give "hold" to send.mod undo { give "free" to send.mod; } give "HANG" to look.mod; }"#,
    );
    project.write("main.pscript", r#"give "other" to send.mod;"#);
    project.cli(&["rerun", "last", "--json"]).outputs();
    assert_eq!(calls(&project, "input"), json!(["hold", "HANG", "free", "other"]));
}

#[test]
fn a_rerun_reads_again_what_someone_else_changed_in_the_workspace() {
    let project = project("workspace = ['in']");
    ["in/a.txt", "in/b.txt", "in/count.txt"].iter().for_each(|name| project.write(name, "one"));
    let script = r#"give "in/count.txt" to unpack.mod as $count;
        give $count + "!" to files.mod.save with folder="in", name="count.txt", overwrite=true;
        give "in/b.txt" to open.mod; give "in/a.txt" to unpack.mod as $a; outputText($a);"#;
    assert_eq!(project.run(script, &[]).outputs(), json!(["one"]));
    for text in ["two", "three"] {
        std::thread::sleep(std::time::Duration::from_millis(20));
        project.write("in/a.txt", text);
        for _ in 0..2 {
            assert_eq!(project.cli(&["rerun", "last", "--json"]).outputs(), json!([text]));
        }
    }
    assert_eq!((project.read("in/count.txt"), calls(&project, "input")), ("one!".into(), json!(["in/b.txt"])));
}

#[test]
fn a_rerun_keeps_what_later_runs_remembered_and_repeats_no_change_of_its_own() {
    let project = project("");
    let script = |middle: &str| {
        format!(
            r#"give to memory.mod.get as $old with key="seen", default=[]; {middle}
            give append($old.output, $prompt) to memory.mod.set as $new with key="seen"; outputJson($new.output);"#
        )
    };
    let first = project.run(&script(r#"if ($prompt == "a") { report "down"; }"#), &["--prompt", "a"]).id();
    assert_eq!(project.run(&script(""), &["--prompt", "b"]).outputs(), json!([["b"]]));
    for reused in [json!(null), json!(2)] {
        let again = project.cli(&["rerun", &first, "--json"]);
        assert_eq!((again.outputs(), &again.end()["usage"]["reused"]), (json!([["b", "a"]]), &reused));
    }
}

#[test]
fn a_served_run_that_says_too_much_keeps_only_its_outputs() {
    let project = project("");
    let server = Served::start(&project, &[]);
    server
        .run(json!({"script": r#"$s = "a"; repeat 22 { $s += $s; } repeat 17 { feedback($s); } outputText("kept");"#}));
    let events = rusqlite::Connection::open(project.path(".promptscript/events.db")).unwrap();
    let count = |test: &str| -> i64 {
        events.query_row(&format!("SELECT count(*) FROM events WHERE {test}"), [], |row| row.get(0)).unwrap()
    };
    eventually(|| count(r#"json LIKE '{"event":"output"%'"#) == 1);
    assert_eq!(["octet_length(json) > 1e6", "json LIKE '{\"event\":\"diagnostic\"%flood%'"].map(count), [16, 1]);
}

#[test]
fn a_reader_that_has_stalled_holds_a_run_back_but_not_its_cancellation() {
    let project = project("");
    let flood = r#"$s = "a"; repeat 14 { $s += $s; } give "a" to look.mod; repeat 32 { feedback($s); sleep(0); } give "b" to look.mod;"#;
    project.write("main.pscript", flood);
    let mut process = project.command(&["run", "main.pscript", "--json"]).spawn().unwrap();
    eventually(|| calls(&project, "input") == json!(["a"]));
    std::thread::sleep(std::time::Duration::from_millis(500));
    assert_eq!(calls(&project, "input"), json!(["a"]));
    assert_eq!(project.cli(&["cancel", "last"]).code, 0);
    assert_eq!((process.wait().unwrap().code(), calls(&project, "input")), (Some(130), json!(["a"])));
}
