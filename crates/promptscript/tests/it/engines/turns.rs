//! Runs whose turns cannot go on.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::Command;

use promptscript::remote::{Coordinator, Input, Turn};
use promptscript::{Project, RunStatus};
use serde_json::json;

use super::Stage;
use super::cluster::Cluster;
use super::services::Running;
use crate::support::Scratch;
use crate::tools::{eventually, project};

/// Starts a run whose order is too large for a history, and gives the file in the store that has it.
fn start(cluster: &Cluster, script: &str) -> (Running, PathBuf) {
    cluster.client.write("main.pscript", script);
    let shown = Running(cluster.spawn(&["run", "main.pscript", "--prompt", &"long ".repeat(500)]));
    let is_order = |path: &PathBuf| path.parent().unwrap().ends_with("values") && !path.to_str().unwrap().contains('#');
    let order = || cluster.stored("runs").into_iter().find(is_order);
    eventually(|| order().is_some());
    (shown, order().unwrap())
}

#[test]
fn a_turn_that_keeps_failing_or_never_ends_is_shown_with_its_cause() {
    let cases = [(false, "is missing from the store"), (true, "did not end in time")].map(|(hangs, cause)| {
        let (mut cluster, other) = (Cluster::start(project(""), 0)?, Scratch::new(""));
        let (shown, order) = start(&cluster, "outputText(1);");
        if hangs {
            let pipe = other.path("").join(order.strip_prefix(cluster.store.path("")).unwrap());
            std::fs::create_dir_all(pipe.parent().unwrap()).unwrap();
            assert!(Command::new("mkfifo").arg(pipe).status().unwrap().success());
        }
        let [own, wrong] = [&cluster.store, &other].map(|store| format!("{:?}", store.path("")));
        cluster.client.write("promptscript.toml", cluster.client.read("promptscript.toml").replace(&own, &wrong));
        cluster.hire(&[]);
        Some((shown, cause, cluster, other))
    });
    for (mut shown, cause, _cluster, _other) in cases.into_iter().flatten() {
        let mut notes = BufReader::new(shown.0.stderr.take().unwrap()).lines().map_while(Result::ok);
        let note = std::thread::spawn(move || notes.find(|note| note.contains("cannot carry run")));
        eventually(|| note.is_finished());
        let note = note.join().unwrap().unwrap();
        assert!(note.contains(cause), "{note}");
    }
}

/// Filling a real history takes minutes, so this turns the run as a worker would.
#[test]
fn a_run_that_fills_its_history_is_undone_and_ended() {
    let Some(cluster) = Cluster::start(project(""), 0) else { return };
    let script = r#"transaction { give "hold" to send.mod undo { give "free" to send.mod; } sleep(1h); }"#;
    let order = std::fs::read(start(&cluster, script).1).unwrap();
    let runtime = promptscript::builder(Project::open(cluster.client.path("")).unwrap()).unwrap().build();
    let mut run = Coordinator::new(runtime.into(), serde_json::from_slice(&order).unwrap());
    let done = |turn: &Turn, input: &str| {
        let errand = serde_json::to_value(&turn.errands[0]).unwrap();
        assert_eq!(errand["work"]["call"]["input"], input);
        let outcome = promptscript::core::Outcome::Result(promptscript::CallResult::of("done"));
        let report = serde_json::from_value(json!({"came": {"outcome": outcome}})).unwrap();
        vec![Input::Report(turn.errands[0].number, report)]
    };

    let holding = run.turn(1, false, Vec::new());
    let sleeping = run.turn(2, false, done(&holding, "hold"));
    assert!(sleeping.errands.is_empty() && !sleeping.timers.is_empty());
    let undoing = run.turn(3, true, Vec::new());
    let last = run.turn(4, true, done(&undoing, "free"));
    let error = &serde_json::to_value(&last.batch).unwrap()["end"]["error"];
    assert_eq!((last.ended, &error["code"]), (Some(RunStatus::Failed), &json!("limit-exceeded")));
    assert!(error["message"].as_str().unwrap().contains("history"), "{error}");
}
