//! What a cluster's store keeps, and what happens without it.

use std::fs;
use std::time::{Duration, SystemTime};

use serde_json::json;

use super::cluster::Cluster;
use super::{Stage, finish};
use crate::support::Ran;
use crate::tools::{calls, eventually, project};

/// Has the server delete a run, which it does in its own time and in several steps.
fn forget(cluster: &Cluster, run: &str) {
    let id = format!("{}/{run}", cluster.queue);
    eventually(|| {
        cluster.temporal(&["workflow", "delete", "-w", &id]);
        cluster.temporal(&["workflow", "describe", "-w", &id]).is_empty() && cluster.cli(&["show", run]).code == 2
    });
}

#[test]
fn the_store_is_cleared_of_forgotten_runs_but_not_of_their_outputs_or_of_what_others_need() {
    let Some(mut cluster) = Cluster::start(project("retention = '1s'"), 1) else { return };
    cluster.client.write("a.txt", "given ".repeat(500));
    let script = r#"give "key" to put.mod; if ($prompt == "wait") { give "Go on?" to approve.mod; }
        give $file to unpack.mod as $text; give upper($text) to file_writer.mod as $made with name="résumé.txt"; outputFile($made);"#;
    let run = |cluster: &Cluster, more: &[&str]| cluster.run(script, &[&["--file", "a.txt"], more].concat());
    let (old, recent) = (run(&cluster, &["--request-id", "r1"]), run(&cluster, &[]));
    let (known, first) = (run(&cluster, &[]), run(&cluster, &["-p", "wait"]));
    let rerun = cluster.cli(&["rerun", &first.id()]);

    let home = |cluster: &Cluster, ran: &Ran| {
        let mut stored = cluster.stored("runs");
        stored.retain(|path| path.to_str().unwrap().contains(&format!("-{}/", ran.id())));
        stored
    };
    for ran in [&old, &recent, &first] {
        forget(&cluster, &ran.id());
    }
    let fresh = home(&cluster, &recent);
    for path in cluster.stored("").into_iter().filter(|path| !fresh.contains(path)) {
        fs::File::open(path).unwrap().set_modified(SystemTime::now() - Duration::from_secs(2 * 86_400)).unwrap();
    }
    let (all, doomed) = (cluster.stored("").len(), home(&cluster, &old).len());
    // A worker looks as it starts, and then not for an hour, even if the server was too busy to answer.
    eventually(|| {
        cluster.restart(0, &[]);
        std::thread::sleep(Duration::from_secs(1));
        home(&cluster, &old).is_empty()
    });
    assert_eq!((home(&cluster, &old), cluster.stored("").len()), (vec![], all - doomed));
    assert_eq!(cluster.stored("values").len(), 0);

    let made = "GIVEN ".repeat(500);
    let kept = cluster.stored(&format!("outputs/{}", old.id()));
    assert_eq!(fs::read_to_string(&kept[0]).unwrap().trim(), made.trim());
    for ran in [cluster.cli(&["approve", &rerun.question()]), cluster.cli(&["resume", &known.id()]), old] {
        assert_eq!(cluster.client.read(ran.outputs()[0].as_str().unwrap()).trim(), made.trim());
    }
}

#[test]
fn a_request_id_that_the_server_has_forgotten_gets_keys_of_its_own() {
    let Some(cluster) = Cluster::start(project(""), 1) else { return };
    let run = || cluster.run(r#"give "a" to put.mod;"#, &["--request-id", "r1"]).id();
    let id = run();
    forget(&cluster, &id);
    assert_eq!(run(), id);
    let keys = calls(cluster.backstage(), "key");
    assert!(keys[1].is_string() && keys[0] != keys[1], "{keys}");
}

#[test]
fn a_writes_result_outlasts_a_short_outage_and_a_run_that_cannot_be_read_hides_no_other() {
    let Some(cluster) = Cluster::start(project(""), 1) else { return };
    let (runs, away) = (cluster.store.path("runs"), cluster.store.path("away"));
    let long = "long ".repeat(500);
    cluster.run(&format!(r#"give "{long}" to approve.mod;"#), &[]).question();
    fs::remove_dir_all(&runs).unwrap();

    let (shown, _) = cluster.hang(&format!(r#"give "HANG {long}" to send.mod as $r; outputText(length($r) > 2000);"#));
    fs::rename(&runs, &away).unwrap();
    fs::write(&runs, "not a folder").unwrap();
    cluster.backstage().write("go", "");
    std::thread::sleep(Duration::from_millis(1500));
    fs::remove_file(&runs).unwrap();
    fs::rename(&away, &runs).unwrap();
    let ran = finish(shown);
    assert_eq!(ran.outputs(), json!(["true"]));
    assert_eq!(cluster.newest("completed")["run"], ran.id());
}
