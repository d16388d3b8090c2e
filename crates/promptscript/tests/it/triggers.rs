//! Watches, as a running server fires them.

use std::process::Command;
use std::thread::sleep;
use std::time::Duration;

use reqwest::Method;
use serde_json::{Value as Json, json};

use crate::idyllic::fenced;
use crate::served::{Reply, Served, send};
use crate::support::{Scratch, repository, says};
use crate::tools::eventually;

/// A webhook that anyone may send, and a module that returns once there is a file called `open`.
pub const DESK: &str = r#"
[modules.desk.events.ticket]
webhook = true
unsigned = true
id = "id"
reply_to = "from"

[modules.gate]
command = ["sh", "-c", '''cat > /dev/null; while [ ! -e open ] && [ -e promptscript.toml ]; do sleep 0.05; done
echo '{"success": true, "output": ""}' ''']
effect = "read"
"#;

fn project(triggers: &str, script: &str) -> Scratch {
    let project = Scratch::new(&format!("workspace = ['inbox']\n[triggers]\n{triggers}\n{DESK}"));
    project.write("main.pscript", script);
    project
}

pub fn ticket(server: &Served, body: Json) -> Reply {
    send(server.stranger(Method::POST, "/hooks/desk/ticket").json(&body))
}

#[track_caller]
fn accept(server: &Served, body: Json) {
    let reply = ticket(server, body);
    assert!(reply.status / 100 == 2, "{reply:?}");
}

/// The runs so far, oldest first.
pub fn runs(server: &Served) -> Vec<Json> {
    server.get("/runs?limit=500").json(200).as_array().unwrap().iter().rev().cloned().collect()
}

fn watches(server: &Served) -> Json {
    server.get("/triggers").json(200)
}

/// Every output so far, once that many runs have ended.
pub fn outputs(server: &Served, ended: usize) -> Json {
    let have_ended = || runs(server).into_iter().filter(|run| !run["ended"].is_null());
    eventually(|| have_ended().count() >= ended);
    let of =
        |run: Json| server.get(&format!("/runs/{}", run["run"].as_str().unwrap())).json(200)["end"]["outputs"].take();
    have_ended().flat_map(|run| of(run).as_array().unwrap().clone()).map(|output| output["value"].clone()).collect()
}

fn sorted(mut list: Json) -> Json {
    list.as_array_mut().unwrap().sort_by_key(Json::to_string);
    list
}

/// Long enough for several looks at the queue and at a folder, so that what must not happen had its chance.
pub fn linger() {
    sleep(Duration::from_millis(1200));
}

#[test]
fn a_webhook_needs_its_signature_and_counts_once_even_across_a_crash() {
    let project = project("", "on shop.mod.order as $e { outputText($e.id); }\non shop.mod.open { outputText(0); }");
    project.configure(
        "[modules.shop.events]\norder = { webhook = true, secret_env = 'HOOK', id = 'id' }\nopen = { webhook = true }",
    );
    let post = |server: &Served, event: &str, body: &'static str, signature: &str| {
        let request = server.stranger(Method::POST, &format!("/hooks/shop/{event}")).body(body);
        send(if signature.is_empty() { request } else { request.header("X-Hub-Signature-256", signature) })
    };
    // From `openssl dgst -sha256 -hmac hush-hush`.
    let first = "sha256=c4fd367f5c250b133f28955f6621774cc0487151f6477ea18718847cdda8a34d";
    let second = "c8qKiuhcsaClVSPF/y6yVKuRwI4ypxkbJMWf/ZnvHPw=";
    let junk = "sha256=cf68d5e1b34774c4234d9db462ea6df58d4fbdca6e4bc1a45bc0799112e876b8";

    let server = Served::with(&project, &[], &[("HOOK", "hush-hush")]);
    for signature in ["", "sha256=", "sha256=c4fd", second] {
        assert_eq!(post(&server, "order", r#"{"id":1}"#, signature).error(401), "bad-signature");
    }
    assert_eq!(post(&server, "open", "{}", "").error(401), "bad-signature");
    assert_eq!(post(&server, "order", "junk", junk).error(400), "invalid-json");
    assert_eq!(post(&server, "refund", "{}", "").error(404), "unknown-event");
    assert!(post(&server, "order", r#"{"id":1}"#, first).text.contains(r#""duplicate":false"#));
    drop(server);

    let server = Served::with(&project, &[], &[("HOOK", "hush-hush")]);
    assert!(post(&server, "order", r#"{"id":1}"#, first).text.contains(r#""duplicate":true"#));
    post(&server, "order", r#"{"id":2}"#, second);
    assert_eq!(sorted(outputs(&server, 2)), json!(["1", "2"]));
    assert_eq!(runs(&server).len(), 2);
    drop(server);

    let unset = Served::with(&project, &[], &[("HOOK", "")]);
    assert_eq!(post(&unset, "order", r#"{"id":1}"#, first).error(503), "not-ready");
    assert!(watches(&unset)[0]["problem"].as_str().unwrap().contains("HOOK"));
}

#[test]
fn each_accepted_webhook_starts_one_run_however_often_the_server_is_killed() {
    let mut bench = Command::new("python3");
    bench.arg("-B").arg(repository().join("bench/webhooks.py")).args(["--binary", env!("CARGO_BIN_EXE_promptscript")]);
    let done = bench.args(["--events", "200", "--kills", "6", "--senders", "8"]).output().unwrap();
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&[done.stdout, done.stderr].concat()));
}

#[test]
fn a_watch_stops_at_its_daily_budget_and_its_full_queue_turns_events_away() {
    let project = project("daily_budget = 2\nqueue = 3", "on desk.mod.ticket as $e { outputText($e.id); }");
    let server = Served::start(&project, &[]);
    (1..=2).for_each(|id| accept(&server, json!({"id": id})));
    outputs(&server, 2);
    drop(server);

    let server = Served::start(&project, &[]);
    (3..=5).for_each(|id| accept(&server, json!({"id": id})));
    assert_eq!(ticket(&server, json!({"id": 6})).error(429), "overloaded");
    eventually(|| watches(&server)[0]["problem"].as_str().is_some_and(|problem| problem.contains("budget")));
    let watch = &watches(&server)[0];
    assert_eq!((&watch["fired_today"], &watch["queued"], runs(&server).len()), (&json!(2), &json!(3), 2));
    drop(server);

    project.write("promptscript.toml", project.read("promptscript.toml").replace("daily_budget = 2", ""));
    let server = Served::start(&project, &[]);
    outputs(&server, 5);
    accept(&server, json!({"id": 6}));
    assert_eq!(sorted(outputs(&server, 6)), json!(["1", "2", "3", "4", "5", "6"]));
}

#[test]
fn a_watch_stops_once_its_runs_have_used_the_days_tokens() {
    let project = project("daily_tokens = 5", r#"on desk.mod.ticket { give "Hi" to llm.mod as $r; outputText($r); }"#);
    let _model = project.serve("main", |request| says(request, "Hello"));
    let server = Served::start(&project, &[]);
    (1..=2).for_each(|id| accept(&server, json!({"id": id, "from": "ann"})));
    eventually(|| !watches(&server)[0]["problem"].is_null());
    assert_eq!(outputs(&server, 1), json!(["Hello"]));
}

#[test]
fn a_chats_events_go_in_order_also_after_a_crash_and_hold_up_no_other_chat() {
    let script = "on desk.mod.ticket as $e { if ($e.id == 1) { give 1 to gate.mod; } outputText($e.id); }";
    let project = project("", script);
    let server = Served::start(&project, &[]);
    for (id, from) in [(1, "ann"), (2, "ann"), (3, "ann"), (4, "bob")] {
        accept(&server, json!({"id": id, "from": from}));
    }
    assert_eq!(outputs(&server, 1), json!(["4"]));
    drop(server);

    let server = Served::start(&project, &[]);
    linger();
    assert_eq!(runs(&server).len(), 2);
    project.write("open", "");
    let mut all = outputs(&server, 4);
    all.as_array_mut().unwrap().retain(|id| id != "4");
    assert_eq!(all, json!(["1", "2", "3"]));
}

#[test]
fn a_run_that_waits_for_a_person_frees_its_place_and_is_announced() {
    let script = r#"
        on desk.mod.ticket as $e { if ($e.id == 1) { give "Refund?" to approve.mod as $ok; } outputText($e.id); }
        on Run.Waiting as $e { outputText($e.workflow + " asks " + $e.question); }"#;
    let project = project("concurrency = 1", script);
    let server = Served::start(&project, &[]);
    (1..=2).for_each(|id| accept(&server, json!({"id": id, "from": "ann"})));
    assert_eq!(sorted(outputs(&server, 2)), json!(["2", "main.pscript asks Refund?"]));
    let wait = server.get("/waits").json(200)[0]["id"].take();
    server.post(&format!("/waits/{}", wait.as_str().unwrap()), json!({"decision": "approve"})).json(200);
    assert_eq!(outputs(&server, 3)[0], "1");
}

#[test]
fn a_failed_run_is_announced_once_and_not_to_itself_and_its_watch_goes_on() {
    let script = r#"
        on desk.mod.ticket as $e { outputText(10 / $e.id); }
        on Run.Failed as $e { outputText("failed on line " + $e.line); report "So did I."; }"#;
    let project = project("", script);
    let server = Served::start(&project, &[]);
    accept(&server, json!({"id": 0}));
    outputs(&server, 2);
    drop(server);

    let server = Served::start(&project, &[]);
    accept(&server, json!({"id": 5}));
    outputs(&server, 3);
    linger();
    assert_eq!(outputs(&server, 3), json!(["failed on line 2", "2"]));
}

#[test]
fn an_event_that_can_start_no_run_is_set_aside_until_an_edit() {
    let project =
        project("", r#"give "inbox/terms.txt" to unpack.mod as $t; on desk.mod.ticket as $e { outputText($t); }"#);
    project.write("inbox/terms.txt", "Terms");
    let server = Served::start(&project, &[]);
    std::fs::remove_file(project.path("inbox/terms.txt")).unwrap();
    accept(&server, json!({"id": 1, "from": "ann"}));
    eventually(|| watches(&server)[0]["set_aside"] == 1);
    assert!(watches(&server)[0]["problem"].as_str().unwrap().contains("terms.txt"));

    project.write("inbox/terms.txt", "Terms");
    accept(&server, json!({"id": 2, "from": "ann"}));
    assert_eq!(outputs(&server, 1), json!(["Terms"]));
    project.write("main.pscript", "on desk.mod.ticket as $e { outputText($e.id); }");
    assert_eq!(outputs(&server, 2), json!(["Terms", "1"]));
}

#[test]
fn emit_fires_other_watches_by_their_filters_and_loops_are_cut() {
    let script = r#"
        on "paid" as $e with country="NZ" { outputText("NZ " + $e.id); emit "paid" with id=9, country="NZ"; }
        on "ping" { emit "pong"; }
        on "pong" { emit "ping"; }"#;
    let project = project("", script);
    project
        .write("note.idyllic", "watch @event(\"paid\", country: [\"FR\", \"DE\"]) {\n  @echo(input: @event.id)\n}\n");
    project.write("pay.pscript", r#"emit "paid" with id=1, country="NZ"; emit "paid" with id=2, country="DE";"#);
    let server = Served::start(&project, &[]);
    assert_eq!(project.cli(&["run", "pay.pscript"]).code, 0);
    outputs(&server, 3);
    linger();
    assert_eq!((sorted(outputs(&server, 3)), runs(&server).len()), (json!(["NZ 1", 2]), 3));

    server.run(json!({"script": r#"emit "ping";"#}));
    eventually(|| project.read("serve.log").contains("8 watches in a row"));
    assert_eq!(runs(&server).len(), 3 + 1 + 8);
}

#[test]
fn an_edit_counts_from_the_next_run_and_a_broken_one_changes_nothing() {
    let version =
        |name: &str| format!("on desk.mod.ticket as $e {{ give 1 to gate.mod; outputText(\"{name} \" + $e.id); }}");
    let project = project("", &version("old"));
    let server = Served::start(&project, &[]);
    (1..=2).for_each(|id| accept(&server, json!({"id": id, "from": "ann"})));
    eventually(|| runs(&server).len() == 1);
    project.write("main.pscript", format!("\n{}", version("new")));
    eventually(|| watches(&server)[0]["line"] == 2);
    project.write("main.pscript", version("broken").replace("gate", "gaet"));
    eventually(|| watches(&server)[0]["problem"].as_str().is_some_and(|problem| problem.contains("gaet")));
    accept(&server, json!({"id": 3, "from": "ann"}));
    project.write("open", "");
    assert_eq!(outputs(&server, 3), json!(["old 1", "new 2", "new 3"]));
    drop(server);

    let server = Served::start(&project, &[]);
    accept(&server, json!({"id": 4}));
    project.write("main.pscript", version("mended"));
    assert_eq!(outputs(&server, 4)[3], "mended 4");
    std::fs::remove_file(project.path("main.pscript")).unwrap();
    eventually(|| watches(&server) == json!([]));
    assert_eq!(ticket(&server, json!({"id": 5})).error(503), "unwatched-event");
}

#[test]
fn a_schedule_never_overlaps_itself_and_knows_its_last_run() {
    let project = project("", r#"schedule "every second" { give 1 to gate.mod; }"#);
    project.write("tell.idyllic", "watch @time(every second) {\n  @echo(input: @event)\n}\n");
    let server = Served::start(&project, &[]);
    let ticks = outputs(&server, 3);
    assert_eq!((&ticks[0]["lastRun"], &ticks[1]["lastRun"]), (&Json::Null, &ticks[0]["time"]));
    assert_eq!(runs(&server).iter().filter(|run| run["workflow"] == "main.pscript").count(), 1);
    assert!(watches(&server)[0]["queued"] == 1 && watches(&server)[0]["next"].is_string());
}

/// Moves the time up to which the project's timers have fired, as if its server had been off since.
pub fn set_back(project: &Scratch, days: i64) {
    let ledger = rusqlite::Connection::open(project.path(".promptscript/triggers.db")).unwrap();
    ledger.execute("UPDATE watches SET since = since - ?", [days * 86_400_000]).unwrap();
}

#[test]
fn a_week_of_downtime_is_one_firing_and_a_second_server_is_refused() {
    let project = project("", r#"schedule "every day at 9am Asia/Tokyo" { outputText("up"); }"#);
    let server = Served::start(&project, &[]);
    let second = project.cli(&["serve", "--port", "0"]);
    assert!(second.code != 0 && second.stderr.contains("another server"), "{second:?}");
    drop(server);
    set_back(&project, 7);
    let server = Served::start(&project, &[]);
    outputs(&server, 1);
    drop(server);

    let server = Served::start(&project, &[]);
    linger();
    assert_eq!(outputs(&server, 1), json!(["up"]));
    assert!(watches(&server)[0]["next"].as_str().unwrap().ends_with("T00:00:00Z"));
}

const READER: &str = r#"on folder.mod.new_file as $e with path="inbox" {
    give $e.file to unpack.mod as $text;
    outputText($e.file.name + ": " + trim($text.output));
}"#;

#[test]
fn a_file_fires_once_also_if_it_came_during_downtime_and_a_backlog_does_not() {
    let project = project("settle = '100ms'", READER);
    project.write("inbox/old.txt", "Old");
    let server = Served::start(&project, &[]);
    for name in ["a.txt", ".hidden.txt", "b.txt.part", "deeper/c.txt"] {
        project.write(&format!("inbox/{name}"), "A");
    }
    outputs(&server, 1);
    drop(server);

    project.write("inbox/a.txt", "A");
    project.write("inbox/b.txt", "B");
    let server = Served::start(&project, &[]);
    outputs(&server, 2);
    project.write("inbox/a.txt", "Another");
    outputs(&server, 3);
    linger();
    assert_eq!(outputs(&server, 3), json!(["a.txt: A", "b.txt: B", "a.txt: Another"]));
}

#[test]
fn adding_or_removing_existing_loses_no_file_and_repeats_none() {
    let version = |lines: usize, existing: bool| {
        let block = format!("on folder.mod.new_file as $e with path=\"inbox\", existing={existing}");
        "\n".repeat(lines) + &block + " { give 1 to gate.mod; outputText($e.name); }"
    };
    let project = project("settle = '100ms'\nconcurrency = 1", &version(0, false));
    project.write("inbox/old.txt", "Old");
    let server = Served::start(&project, &[]);
    project.write("inbox/new.txt", "New");
    eventually(|| runs(&server).len() == 1);
    project.write("main.pscript", version(1, true));
    eventually(|| watches(&server)[0]["queued"] == 1);
    project.write("main.pscript", version(2, false));
    eventually(|| watches(&server)[0]["line"] == 3);
    project.write("open", "");
    outputs(&server, 2);
    linger();
    assert_eq!(outputs(&server, 2), json!(["new.txt", "old.txt"]));
}

#[test]
fn events_with_an_empty_id_are_told_apart_by_their_content() {
    let project = project("", "on desk.mod.ticket as $e { outputText($e.text); }");
    let server = Served::start(&project, &[]);
    let is_duplicate = |text: &str| ticket(&server, json!({"id": "", "text": text})).json(202)["duplicate"] == true;
    assert_eq!(["a", "b", "a"].map(is_duplicate), [false, false, true]);
}

#[test]
fn a_block_whose_event_is_miswritten_is_listed_with_its_error() {
    let project = project("", "schedule every day { outputText(1); }");
    let server = Served::start(&project, &[]);
    assert!(watches(&server)[0]["problem"].is_string());
}

#[test]
fn a_folder_beside_the_project_is_remembered_across_a_restart() {
    let beside = Scratch::new("");
    let folder = format!("../{}/inbox", beside.path("").file_name().unwrap().display());
    let project = Scratch::new(&format!("workspace = ['{folder}']\n[triggers]\nsettle = '100ms'"));
    project.write("main.pscript", READER.replace("inbox", &folder));
    let server = Served::start(&project, &[]);
    beside.write("inbox/a.txt", "A");
    outputs(&server, 1);
    drop(server);

    let server = Served::start(&project, &[]);
    linger();
    assert_eq!(outputs(&server, 1), json!(["a.txt: A"]));
}

#[test]
fn a_file_that_is_still_being_written_waits() {
    let project = project("settle = '2s'", READER);
    let server = Served::start(&project, &[]);
    for length in 1..=30 {
        project.write("inbox/slow.txt", "a".repeat(length));
        sleep(Duration::from_millis(100));
    }
    assert_eq!(outputs(&server, 1), json!([format!("slow.txt: {}", "a".repeat(30))]));
}

#[test]
fn what_a_handler_writes_in_its_own_folder_does_not_fire_it_and_what_is_dropped_there_is_never_run() {
    let script = r#"on folder.mod.new_file as $e with path="inbox" {
        give $e.file to files.mod.save with folder="inbox", name="copy of " + $e.file.stem + ".txt" else { report $error; }
        outputText($e.name);
    }
    on folder.mod.new_file with path="elsewhere" { outputText(0); }"#;
    let project = project("settle = '100ms'", script);
    let server = Served::start(&project, &[]);
    project.write("inbox/a.pscript", r#"schedule "every second" { outputText("intruder"); }"#);
    outputs(&server, 1);
    linger();
    linger();
    assert_eq!(outputs(&server, 1), json!(["a.pscript"]));
    assert!(watches(&server)[1]["problem"].as_str().unwrap().contains("not in the workspace"));
}

#[test]
fn a_polled_module_gets_its_cursor_back_and_each_item_fires_once() {
    let project = project("", "on news.mod.story as $e { outputText($e.title); }");
    project.configure(
        r#"[modules.news]
        command = ["sh", "-c", "cat >> asked; cat stories"]
        events.story = { poll = "100ms", id = "id" }"#,
    );
    let publish = |stories: Json| {
        project.write("draft", json!({"success": true, "output": stories, "metadata": {"cursor": 7}}).to_string());
        std::fs::rename(project.path("draft"), project.path("stories")).unwrap();
    };
    let server = Served::start(&project, &[]);
    eventually(|| watches(&server)[0]["problem"].as_str().is_some_and(|problem| problem.contains("stories")));
    publish(json!([{"id": 1, "title": "One"}]));
    outputs(&server, 1);
    drop(server);

    let server = Served::start(&project, &[]);
    publish(json!([{"id": 1, "title": "One, updated"}, {"id": 2, "title": "Two"}]));
    outputs(&server, 2);
    linger();
    assert_eq!(outputs(&server, 2), json!(["One", "Two"]));
    assert!(project.read("asked").contains(r#""function":"story","input":null,"params":{"cursor":7}"#));
}

#[test]
fn the_invoice_example_books_each_invoice_that_arrives_once() {
    let project = Scratch::example("invoices");
    project.configure("[triggers]\nsettle = '100ms'");
    let _model = project.serve("main", |request| {
        let is_heron = request.to_string().contains("Heron Paper");
        let lines = json!([{"item": "paper", "amount": 42.5}, {"item": "envelopes", "amount": 18.7}]);
        let invoice = json!({"vendor": "Heron Paper", "number": "HP-2041", "issued": "2031-03-04", "currency": "EUR",
            "lines": lines, "tax": null, "total": 61.2});
        let nothing = json!({"vendor": null, "number": null, "issued": null, "currency": null,
            "lines": [], "tax": null, "total": null});
        says(request, if is_heron { invoice } else { nothing })
    });
    let server = Served::start(&project, &[]);
    outputs(&server, 3);
    project.write("inbox/again.txt", project.read("inbox/heron.txt"));
    outputs(&server, 4);
    let booked = project.read("books/invoices.csv");
    assert_eq!(booked.lines().skip(1).collect::<Vec<_>>(), ["heron.txt,Heron Paper,HP-2041,2031-03-04,EUR,61.20"]);
    assert_eq!(project.read("books/problems.csv").lines().count(), 3);
}

#[test]
fn the_pages_on_triggers_and_telegram_show_settings_and_workflows_that_pass_their_checks() {
    for name in ["triggers.md", "telegram.md"] {
        let page = std::fs::read_to_string(repository().join("docs").join(name)).unwrap();
        let project = Scratch::new(&fenced(&page, "toml").concat());
        for language in ["pscript", "idyllic"] {
            let write = |(index, text)| project.write(&format!("example{index}.{language}"), text);
            fenced(&page, language).into_iter().enumerate().for_each(write);
        }
        let checked = project.command(&["check"]).env("TELEGRAM_BOT_TOKEN", "0:unused").output().unwrap();
        assert_eq!((checked.status.code(), String::from_utf8_lossy(&checked.stderr).as_ref()), (Some(0), ""));
    }
}
