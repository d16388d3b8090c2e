//! What only a cluster can get wrong.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value as Json, json};

use super::cluster::Cluster;
use super::services::{Proxy, Running, S3, Temporal, free_ports};
use super::{Stage, VARIABLES, finish};
use crate::served::Served;
use crate::support::Scratch;
use crate::tools::{calls, eventually, is_alive, project};

const SEND: &str = r#"give "a" to send.mod as $r; outputText($r);"#;

#[test]
fn what_cannot_work_is_refused_before_anything_runs() {
    let Some(server) = Temporal::shared() else { return };
    let (good, [closed]) = (format!("temporal = '127.0.0.1:{}'", server.port), free_ports());
    for (limits, settings, reason) in [
        ("", format!("temporal = '127.0.0.1:{closed}'"), "cannot reach the Temporal server"),
        ("", "temporal = 'http://127.0.0.1'".into(), "is not an address"),
        ("", format!("{good}\nnamespace = 'other'"), "no namespace `other`"),
        ("", format!("{good}\nkey_env = 'UNSET_KEY'"), "UNSET_KEY"),
        ("", format!("{good}\ntls = {{ cert = 'none.pem' }}"), "cannot read none.pem"),
        ("", format!("{good}\nstore = 'unmounted'"), "no such folder"),
        ("", format!("{good}\nstore = 'ftp://a/b'"), "neither s3://"),
        ("limits.module_calls = 6_001", good.clone(), "allow 7001 calls together"),
    ] {
        let cluster = Cluster::at(project(limits), &settings);
        let ran = cluster.run(SEND, &[]);
        assert!(ran.error("invalid").contains(reason) && ran.code == 2, "{ran:?}");
        if limits.is_empty() {
            let worker = cluster.cli(&["worker"]);
            assert!(worker.code == 2 && worker.stderr.contains(reason), "{worker:?}");
        }
        assert_eq!(server.cli(&["workflow", "list", "--query", &format!("TaskQueue = '{}'", cluster.queue)]), "");
    }
    assert!(project("").cli(&["worker"]).stderr.contains("no [engine] table"));
    let queue = |store: &str| {
        let project = project(&format!("engine = {{ temporal = 'a:1', store = '{store}' }}"));
        promptscript::Project::open(project.path("")).unwrap().engine.unwrap().queue
    };
    assert!(
        queue("s3://a/b") == queue("s3://a/b/") && queue("s3://a/b") != queue("s3://a/c") && queue(".") != queue(".")
    );
    assert!(
        project("engine = { temporal = 'a:1', store = '.', lost_after = '1s' }")
            .cli(&["runs"])
            .stderr
            .contains("3s or more")
    );
}

#[test]
fn a_run_waits_for_a_worker_and_fails_on_one_that_lacks_its_module() {
    let Some(mut cluster) = Cluster::start(project(""), 0) else { return };
    cluster.client.write("main.pscript", SEND);
    let mut shown = cluster.spawn(&["run", "main.pscript"]);
    let mut note = String::new();
    BufReader::new(shown.stderr.as_mut().unwrap()).read_line(&mut note).unwrap();
    assert!(note.contains("is waiting for a worker"), "{note}");
    cluster
        .client
        .write("promptscript.toml", cluster.client.read("promptscript.toml").replace("modules.send", "modules.post"));
    cluster.hire(&[]);
    let ran = finish(shown);
    assert!(ran.error("failed").contains("on a worker: send.mod is missing"));
    assert_eq!((&ran.end()["unknown"], cluster.sent()), (&json!([]), json!([])));
}

#[test]
fn a_task_shows_its_progress_while_it_lasts_and_a_stopping_worker_finishes_it() {
    let Some(mut cluster) = Cluster::start(project(""), 1) else { return };
    let (mut shown, _) = cluster.hang(r#"feedback("Thinking."); give "HANG" to think.mod; give "b" to send.mod;"#);
    let lines = BufReader::new(shown.stdout.take().unwrap()).lines();
    let mut events = lines.map(|line| serde_json::from_str::<Json>(&line.unwrap()).unwrap());
    let so_far: Vec<_> = events.by_ref().take_while(|event| event["state"] != "heartbeat").collect();
    assert_eq!(so_far.iter().map(|event| &event["event"]).collect::<Vec<_>>(), ["start", "feedback", "task"]);

    let Running(worker) = &mut cluster.workers[0].process.take().unwrap();
    kill(Pid::from_raw(worker.id() as i32), Signal::SIGTERM).unwrap();
    eventually(|| cluster.backstage().read("log").contains("stopping"));
    cluster.backstage().write("go", "");
    assert_eq!(worker.wait().unwrap().code(), Some(0));
    cluster.restart(0, &[]);
    assert_eq!(events.last().unwrap()["status"], "completed");
    assert_eq!((finish(shown).code, cluster.sent()), (0, json!(["HANG", "b"])));
}

#[test]
fn a_cancellation_reaches_the_children_of_every_worker() {
    let Some(mut cluster) = Cluster::start(project(""), 0) else { return };
    (0..2).for_each(|_| cluster.hire(&["--slots", "1"]));
    let (shown, _) =
        cluster.hang(r#"parallel { give "STUBBORN HANG" to send.mod; give "STUBBORN HANG" to look.mod; }"#);
    eventually(|| cluster.workers[1].folder.path("hanging").exists());
    kill(Pid::from_raw(shown.id() as i32), Signal::SIGINT).unwrap();
    let ran = finish(shown);
    assert_eq!((ran.code, &ran.end()["unknown"]), (130, &json!([{"module": "send", "line": 1}])));
    for worker in &cluster.workers {
        assert!(!is_alive(calls(&worker.folder, "pid")[0].as_i64().unwrap() as i32));
    }
}

#[test]
fn no_secret_and_no_large_value_enters_a_history() {
    use base64::Engine;

    let Some(cluster) = Cluster::start(project(""), 1) else { return };
    // The workflow spells the secret out and puts it together, where no redaction applies.
    let (start, end) = VARIABLES[0].1.split_at(9);
    let script = format!(
        r#"give "EXEC answer(os.environ['TOOL_TOKEN'])" to think.mod; give "{start}" + $prompt to echo.mod;
           feedback("{start}{end}"); give "EXEC answer('long' * 550000)" to look.mod as $long; outputText(length($long));"#
    );
    let ran = cluster.run(&script, &["--prompt", end]);
    assert_eq!(ran.outputs(), json!(["2200000"]));
    let id = format!("{}/{}", cluster.queue, ran.id());
    let history = cluster.temporal(&["workflow", "show", "-w", &id, "-o", "json", "--no-json-shorthand-payloads"]);
    let decode = |text| base64::engine::general_purpose::STANDARD.decode(text).ok();
    let payloads =
        String::from_utf8_lossy(&history.split('"').filter_map(decode).flatten().collect::<Vec<_>>()).into_owned();
    assert!(payloads.contains("[redacted]") && payloads.contains("promptscript/stored"), "{payloads}");
    assert!(!payloads.contains(VARIABLES[0].1) && !history.contains(VARIABLES[0].1) && history.len() < 100_000);
}

#[test]
fn workers_with_no_disk_in_common_share_files_and_memory_through_a_bucket() {
    let Some((server, s3)) = Temporal::shared().zip(S3::start()) else { return };
    let mut cluster =
        Cluster::at(project(""), &format!("temporal = '127.0.0.1:{}'\nstore = 's3://runs/a'", server.port));
    cluster.variables = s3.variables();
    (0..3).for_each(|_| cluster.hire(&["--slots", "2"]));
    cluster.client.write("a.txt", "given");
    let ran = cluster.run(
        r#"parallel foreach $n in range(24) limit 24 as $files {
               give $n to memory.mod.append with key="seen"; give $file to unpack.mod as $text;
               give $text + $n to file_writer.mod as $made; give $made to unpack.mod as $back; give $back to look.mod; yield $made;
           }
           give null to memory.mod.get as $seen with key="seen"; outputJson(sort($seen)); outputFile($files[23]);"#,
        &["--file", "a.txt", "--session", "ana"],
    );
    assert_eq!(ran.outputs()[0], (0..24).collect::<Json>());
    assert_eq!(cluster.client.read(ran.outputs()[1].as_str().unwrap()), "given23");
    assert!(cluster.workers.iter().filter(|worker| calls(&worker.folder, "input") != json!([])).count() > 1);

    cluster.variables[1].1 = "mistaken".into();
    assert!(cluster.run(SEND, &[]).error("invalid").contains("cannot use the store s3://runs/a"));
}

#[test]
fn tls_keys_and_client_certificates_work_through_a_proxy() {
    let Some(server) = Temporal::shared() else { return };
    let Some(proxy) = Proxy::start(&server) else { return };
    let connect = |port: u16, tls: &str, key: &str| {
        let settings = format!("temporal = '127.0.0.1:{port}'\nkey_env = 'SERVER_KEY'\ntls = {tls}");
        let mut cluster = Cluster::at(project(""), &settings);
        ["ca.pem", "own.pem", "own.key"]
            .into_iter()
            .for_each(|name| cluster.client.write(name, proxy.folder.read(name)));
        cluster.variables = vec![("SERVER_KEY", key.into())];
        cluster
    };
    let ([open, strict], trusting) = (proxy.ports, "{ ca = 'ca.pem', server_name = 'localhost' }");
    for (port, tls) in [(open, trusting), (strict, &trusting.replace(" }", ", cert = 'own.pem', key = 'own.key' }"))] {
        let mut cluster = connect(port, tls, Proxy::KEY);
        cluster.hire(&[]);
        assert_eq!(
            cluster.run("give $prompt to send.mod as $r; outputText($r);", &["-p", Proxy::KEY]).outputs(),
            json!(["send([redacted])"])
        );
    }
    for (port, tls, key, reason) in [
        (open, trusting, "mistaken", "refused the key"),
        (open, "{ ca = 'ca.pem' }", Proxy::KEY, "certificate"),
        (open, "{ server_name = 'localhost' }", Proxy::KEY, "certificate"),
        (open, "false", Proxy::KEY, "cannot reach"),
        (strict, trusting, Proxy::KEY, "cannot reach"),
    ] {
        let ran = connect(port, tls, key).run(SEND, &[]);
        assert!(ran.error("invalid").contains(reason), "{ran:?}");
    }
}

#[test]
fn a_run_that_an_operator_terminates_is_shown_as_cancelled() {
    let Some(cluster) = Cluster::start(project(""), 1) else { return };
    let waiting = cluster.run(r#"outputText("so far"); give "Go on?" to approve.mod;"#, &[]);
    cluster.temporal(&["workflow", "terminate", "-w", &format!("{}/{}", cluster.queue, waiting.id())]);
    let ran = cluster.cli(&["resume", &waiting.id()]);
    assert!(ran.error("cancelled").contains("no undo") && ran.end()["outputs"][0]["value"] == "so far");
    assert_eq!(cluster.newest("cancelled")["waiting"], json!([]));
}

#[test]
fn a_schedule_is_temporals_until_its_workflow_drops_it() {
    let Some(mut cluster) = Cluster::start(project(""), 0) else { return };
    cluster.client.write("tick.pscript", r#"schedule "every 2 seconds" { give "tick" to send.mod; }"#);
    cluster.client.write("month.pscript", r#"schedule "the last day of every month at 9am Asia/Tokyo" { }"#);
    drop(Served::start(&cluster.client, &[]));
    cluster.hire(&[]);
    eventually(|| cluster.sent().as_array().unwrap().len() >= 2);

    let kept = || cluster.temporal(&["schedule", "list"]).matches(&format!("{}/", cluster.queue)).count();
    eventually(|| kept() == 2);
    cluster.client.write("tick.pscript", "");
    let _server = Served::start(&cluster.client, &[]);
    eventually(|| kept() == 1);
}

/// `bench/scaling.py kills` does this with 1,000 runs.
#[test]
fn killing_workers_and_the_server_loses_no_run_and_repeats_no_write() {
    const RUNS: usize = 24;
    let Some(mut server) = Temporal::start() else { return };
    let (outside, project) = (Scratch::new(""), Scratch::new(""));
    let module = format!(
        "read -r line || exit; echo \"$line\" >> {:?}; sleep 0.1; echo '{{\"success\": true, \"output\": 1}}'",
        outside.path("calls.jsonl")
    );
    project.configure(&format!("[modules.send]\ncommand = ['sh', '-c', '''{module} ''']"));
    let mut cluster = Cluster::at(project, &format!("temporal = '127.0.0.1:{}'", server.port));
    (0..3).for_each(|_| cluster.hire(&["--slots", "2"]));
    let script = r#"foreach $n in range(4) { give $prompt + " " + $n to echo.mod as $x; give $x to send.mod; } outputText($prompt);"#;
    let served = Served::start(&cluster.client, &[]);
    let runs: Vec<_> = (0..RUNS).map(|n| served.begin(json!({"script": script, "prompt": n.to_string()}))).collect();
    let sent = || calls(&outside, "input").as_array().unwrap().clone();
    for victim in 0..4 {
        let before = sent().len();
        eventually(|| sent().len() >= before + 3);
        if victim == 3 { server.restart().unwrap() } else { cluster.restart(victim, &["--slots", "2"]) }
    }

    // The operator looks up whether each interrupted write arrived.
    let is_done = |run: &Json| run["status"] == "completed";
    eventually(|| {
        std::thread::sleep(Duration::from_millis(200));
        let runs: Vec<Json> = serde_json::from_str(&served.get("/runs?limit=100").text).unwrap_or_default();
        for wait in runs.iter().flat_map(|run| run["waiting"].as_array().unwrap()) {
            let arrived = sent().iter().any(|input| wait["question"].as_str().unwrap().contains(&input.to_string()));
            let path = format!("/waits/{}", wait["id"].as_str().unwrap());
            served.post(&path, json!({"decision": if arrived { "done" } else { "approve" }}));
        }
        runs.len() == RUNS && runs.iter().all(is_done)
    });
    for (n, run) in runs.iter().enumerate() {
        assert_eq!(served.end(run)["outputs"][0]["value"], n.to_string());
    }
    let mut times = BTreeMap::new();
    sent().iter().for_each(|input| *times.entry(input.to_string()).or_insert(0) += 1);
    assert!(times.len() == RUNS * 4 && times.values().all(|times| *times == 1), "{times:?}");
}
