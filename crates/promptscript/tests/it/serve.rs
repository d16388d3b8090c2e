//! The HTTP API.

use std::io::{Read, Write};

use reqwest::Method;
use reqwest::multipart::{Form, Part};
use serde_json::{Value as Json, json};

use crate::served::{Events, Served, send};
use crate::support::{Scratch, says};
use crate::tools::{self, calls, eventually};

const GREET: &str = "workflow greet(times: number = 1) takes text gives text;\nfeedback(\"Greeting.\");\nreturn \"Hello, \" + $prompt + \" x\" + $times;";
const APPROVED: &str = r#"feedback("Asking."); give "Pay?" to approve.mod as $yes else { report $error; } give "paid" to send.mod as $sent; return $sent.output;"#;

fn values(run: &Json) -> Vec<Json> {
    assert_eq!(run["status"], "completed", "{run}");
    run.get("end").unwrap_or(run)["outputs"].as_array().unwrap().iter().map(|output| output["value"].clone()).collect()
}

fn kinds(events: &[(Option<u64>, Json)]) -> Vec<&str> {
    events.iter().map(|(_, event)| event["event"].as_str().unwrap()).collect()
}

fn upload(server: &Served, order: Json, files: &[(&str, &str)]) -> crate::served::Reply {
    let part = |(name, text): &(&str, &str)| Part::text(text.to_string()).file_name(name.to_string());
    let form =
        files.iter().fold(Form::new().text("run", order.to_string()), |form, file| form.part("file", part(file)));
    send(server.request(Method::POST, "/runs").multipart(form))
}

#[test]
fn a_saved_workflow_runs_by_name_or_path_and_is_read_afresh() {
    let project = Scratch::new("");
    project.write("flows/hello.pscript", GREET);
    let server = Served::start(&project, &[]);
    for name in ["greet", "flows/hello.pscript", "flows/hello"] {
        let run = server.run(json!({"workflow": name, "prompt": "Ana", "params": {"times": 2}}));
        assert_eq!(values(&run), ["Hello, Ana x2"]);
    }
    project.write("flows/hello.pscript", GREET.replace("Hello", "Bye"));
    assert_eq!(values(&server.run(json!({"workflow": "greet", "prompt": "Ana"}))), ["Bye, Ana x1"]);

    assert_eq!(server.post("/runs", json!({"workflow": "gret"})).json(404)["error"]["hint"], "did you mean `greet`?");
    assert_eq!(server.get("/workflows").json(200)[0]["name"], "greet");
    assert_eq!(server.get("/runs?limit=2").json(200).as_array().unwrap().len(), 2);
}

#[test]
fn no_workflow_is_read_from_outside_the_project_or_a_hidden_folder() {
    let (project, outside) = (Scratch::new(""), Scratch::new(""));
    outside.write("a.pscript", "return 1;");
    project.write(".hidden/a.pscript", "return 1;");
    std::os::unix::fs::symlink(outside.path("a.pscript"), project.path("link.pscript")).unwrap();
    let server = Served::start(&project, &[]);
    let climbing = format!("../{}/a.pscript", outside.path("").file_name().unwrap().display());
    for name in [outside.path("a.pscript").to_str().unwrap(), &climbing, ".hidden/a.pscript", "link.pscript"] {
        assert_eq!(server.post("/runs", json!({"workflow": name})).error(404), "unknown-workflow", "{name}");
    }
}

#[test]
fn a_mistake_is_refused_with_its_diagnostics_and_nothing_runs() {
    let project = tools::project("");
    let server = Served::start(&project, &[]);
    let script = "give \"a\" to send.mod else { }\ngive \"b\" to sned.mod;";
    let refused = server.post("/runs", json!({"script": script})).json(422);
    assert_eq!((&refused["error"]["code"], &refused["diagnostics"][0]["line"]), (&json!("unknown-module"), &json!(2)));
    assert_eq!(server.post("/check", json!({"script": script})).json(200)["valid"], false);
    for order in
        [json!({}), json!({"script": "", "workflow": "a"}), json!({"scrpt": ""}), json!({"script": 1}), json!(7)]
    {
        assert_eq!(server.post("/runs", order).error(400), "invalid-request");
    }
    assert_eq!((calls(&project, "input"), server.get("/runs").json(200)), (json!([]), json!([])));
}

#[test]
fn strangers_and_other_sites_are_kept_out() {
    let project = tools::project("");
    let server = Served::start(&project, &["--allow-host", "flows.example"]);
    let run = server.run(json!({"script": APPROVED}));
    let wait = format!("/waits/{}", run["waiting"][0]["id"].as_str().unwrap());
    let approve = || server.request(Method::POST, &wait).json(&json!({"decision": "approve"}));

    let api = send(server.stranger(Method::GET, "/openapi.json")).json(200);
    for (path, operations) in api["paths"].as_object().unwrap() {
        for (method, operation) in operations.as_object().unwrap().iter().filter(|(_, it)| it.get("security").is_none())
        {
            let request = || server.stranger(method.to_uppercase().parse().unwrap(), &path.replace(['{', '}'], ""));
            assert_eq!(send(request()).error(401), "unauthorized", "{operation}");
            assert_eq!(send(request().bearer_auth(&server.token[1..])).error(401), "unauthorized");
        }
    }
    assert_eq!(send(approve().header("Host", "rebound.example")).error(403), "wrong-host");
    for origin in ["https://other.example", "null", "http://127.0.0.1:1"] {
        assert_eq!(send(approve().header("Origin", origin)).error(403), "wrong-origin");
    }
    assert_eq!(server.get(&format!("{wait}?decision=approve")).error(405), "wrong-method");
    assert_eq!(server.get("/waits").json(200).as_array().unwrap().len(), 1);

    assert_eq!(send(server.stranger(Method::GET, "/health")).json(200)["status"], "ok");
    send(approve().header("Host", "flows.example").header("Origin", "https://flows.example")).json(200);
    assert_eq!(send(approve().header("Origin", &server.url)).error(409), "already-answered");
    assert_eq!(values(&server.end(run["run"].as_str().unwrap())), ["send(paid)"]);
    assert!(!project.read("serve.log").contains(&server.token));
}

#[test]
fn the_token_is_the_environments_or_lasts_over_a_restart() {
    let project = Scratch::new("");
    let first = Served::start(&project, &[]).token.clone();
    assert_eq!(Served::start(&project, &[]).token, first);
    let server = Served::with(&project, &[], &[("PROMPTSCRIPT_TOKEN", "sesame")]);
    assert_eq!(server.token, "", "a token from the environment is not printed");
    assert_eq!(send(server.stranger(Method::GET, "/runs").bearer_auth(first)).status, 401);
    assert_eq!(send(server.stranger(Method::GET, "/runs").bearer_auth("sesame")).status, 200);

    let mut exposed = project.command(&["serve", "--port", "0", "--host", "0.0.0.0"]);
    let refused = crate::support::Ran::from(exposed.env("PROMPTSCRIPT_TOKEN", "sesame").output().unwrap());
    assert!(refused.code == 2 && refused.stderr.contains("16 characters"), "{refused:?}");
}

#[test]
fn events_go_on_from_the_last_id_across_a_crash() {
    let project = tools::project("");
    let server = Served::start(&project, &[]);
    let run = server.begin(json!({"script": APPROVED}));
    let before: Vec<_> = server.events(&run, 0).take(3).collect();
    assert_eq!(kinds(&before), ["start", "feedback", "wait"]);
    drop(server);

    let server = Served::start(&project, &[]);
    let mut after = server.events(&run, before[2].0.unwrap());
    let (_, wait) = after.find(|(_, event)| event["event"] == "wait").unwrap();
    assert_eq!(wait["id"], before[2].1["id"]);
    // The server has the run, so the command only answers.
    assert_eq!(project.cli(&["approve", wait["id"].as_str().unwrap()]).code, 0);
    let rest: Vec<_> = after.collect();
    assert_eq!(kinds(&rest), ["output", "end"]);

    let all: Vec<_> = server.events(&run, 0).collect();
    assert_eq!(kinds(&all).iter().filter(|kind| **kind == "feedback").count(), 1);
    assert!(all.is_sorted_by(|a, b| a.0 < b.0) && all.ends_with(&rest));
    assert_eq!(server.events(&run, rest[1].0.unwrap()).count(), 0);
    assert_eq!(calls(&project, "input"), json!(["paid"]));
}

#[test]
fn a_run_of_another_process_is_followed_and_carried_on() {
    let project = tools::project("");
    let server = Served::start(&project, &[]);
    let done = project.run("outputText(\"a\");", &[]).id();
    let events: Vec<_> = server.events(&done, 0).collect();
    assert_eq!(kinds(&events), ["start", "output", "end"]);
    assert_eq!(server.events(&done, events[2].0.unwrap()).count(), 0);

    let waiting = project.run(APPROVED, &[]);
    let mut events = server.events(&waiting.id(), 0);
    assert_eq!(events.nth(1).unwrap().1["id"], waiting.question());
    server
        .post(&format!("/waits/{}", waiting.question()), json!({"decision": "deny", "reason": "too dear", "by": "ana"}))
        .json(200);
    assert_eq!(events.last().unwrap().1["error"]["message"], "denied by ana: too dear");
}

#[test]
fn a_viewer_that_reads_nothing_holds_up_no_run_and_misses_nothing() {
    let project = tools::project("");
    let server = Served::start(&project, &[]);
    // Far more than a socket holds.
    let script = r#"give "Go?" to approve.mod; $line = "x"; repeat 13 { $line = $line + $line; } repeat 3000 { feedback($line); }"#;
    let run = server.run(json!({"script": script}));
    let id = run["run"].as_str().unwrap();
    let stalled = server.events(id, 0);
    server
        .post(&format!("/waits/{}", run["waiting"][0]["id"].as_str().unwrap()), json!({"decision": "approve"}))
        .json(200);
    eventually(|| server.get(&format!("/runs/{id}")).json(200)["status"] == "completed");
    assert_eq!(stalled.filter(|(_, event)| event["event"] == "feedback").count(), 3000);
}

#[test]
fn a_request_id_starts_one_run_in_each_session() {
    let project = tools::project("");
    let server = Served::start(&project, &[]);
    let order = |session| json!({"script": "give \"a\" to send.mod else { }", "request_id": "1", "session": session, "wait": true});
    let runs: Vec<_> = std::thread::scope(|threads| {
        let posts: Vec<_> = (0..8).map(|_| threads.spawn(|| server.post("/runs", order("ana")))).collect();
        posts.into_iter().map(|post| serde_json::from_str::<Json>(&post.join().unwrap().text).unwrap()).collect()
    });
    assert!(runs.iter().all(|run| run["run"] == runs[0]["run"] && run["status"] == "completed"), "{runs:?}");
    assert_eq!(server.post("/runs", order("ana")).json(200)["run"], runs[0]["run"]);
    assert_eq!(kinds(&server.events(runs[0]["run"].as_str().unwrap(), 0).collect::<Vec<_>>()), ["start", "end"]);
    assert_ne!(server.post("/runs", order("ben")).json(201)["run"], runs[0]["run"]);
    assert_eq!(calls(&project, "input"), json!(["a", "a"]));
}

#[test]
fn files_go_in_by_form_and_come_out_as_downloads() {
    let project = Scratch::new("");
    let server = Served::start(&project, &["--max-upload", "4KiB"]);
    let script = r#"$all = ""; foreach $f in $files { give $f to unpack.mod as $t; $all = $all + $f.name + "=" + $t.output + ";"; }
        give $all to file_writer.mod as $out with filename="all é.html"; return $out;"#;
    let run =
        upload(&server, json!({"script": script, "wait": true}), &[("../../a.txt", "1"), ("a.txt", "2")]).json(201);
    let (files, path) = (format!("/runs/{}/files", run["run"].as_str().unwrap()), values(&run).remove(0));
    let path = path.as_str().unwrap();
    for name in ["all é.html", path, &path.replace('/', "%2F")] {
        let file = server.get(&format!("{files}/{name}"));
        assert_eq!((file.status, file.text.as_str()), (200, "a.txt=1;a (2).txt=2;"), "{name}");
        assert_eq!(file.headers["content-disposition"], "attachment; filename*=UTF-8''all%20%C3%A9.html");
        assert!(file.headers["content-security-policy"].to_str().unwrap().contains("sandbox"));
    }
    assert_eq!(server.get(&format!("{files}/a.txt")).text, "1");
    for name in ["promptscript.toml", "..%2F..%2Ftoken", "..%2F..%2F..%2Fpromptscript.toml", "%2Fetc%2Fhostname", "%00"]
    {
        assert_eq!(server.get(&format!("{files}/{name}")).error(404), "unknown-file", "{name}");
    }

    assert_eq!(upload(&server, json!({"script": ""}), &[("big.txt", &"x".repeat(5000))]).error(413), "too-large");
    assert_eq!(upload(&server, json!({"script": "("}), &[("b.txt", "1")]).status, 422);
    assert_eq!(upload(&server, json!({"script": ""}), &[("..", "1")]).error(422), "invalid-name");
    assert_eq!(
        std::fs::read_dir(project.path(".promptscript/uploads")).unwrap().count(),
        1,
        "refused files are not kept"
    );
}

#[test]
fn a_body_that_is_too_large_is_refused_before_it_is_sent() {
    let project = Scratch::new("");
    let server = Served::start(&project, &[]);
    let mut socket = std::net::TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
    let headers = "Host: localhost\r\nContent-Type: multipart/form-data; boundary=b\r\nContent-Length: 99999999999";
    write!(socket, "POST /runs HTTP/1.1\r\n{headers}\r\nAuthorization: Bearer {}\r\n\r\n", server.token).unwrap();
    let mut status = [0; 12];
    socket.read_exact(&mut status).unwrap();
    assert_eq!(&status, b"HTTP/1.1 413");
}

#[test]
fn one_session_cannot_read_anothers_memory_files_or_runs() {
    let project = Scratch::new("");
    project.write("recall.pscript", r#"give "" to memory.mod.get as $pin with key="pin"; return $pin.output;"#);
    project.write(
        "peek.pscript",
        r#"give takeInJson() to unpack.mod as $text else { return "refused"; } return $text.output;"#,
    );
    let server = Served::start(&project, &[]);
    let script = r#"give "1234" to memory.mod.set with key="pin"; give "mine" to file_writer.mod as $f with filename="n.txt";
        outputText($file.path); outputText($f.output.path); give "Go?" to ask.mod;"#;
    let ana =
        upload(&server, json!({"script": script, "session": "ana", "wait": true}), &[("secret.txt", "mine")]).json(201);
    let id = ana["run"].as_str().unwrap();
    let paths: Vec<_> = server.events(id, 0).filter(|(_, event)| event["event"] == "output").take(2).collect();

    assert_eq!(values(&server.run(json!({"workflow": "recall", "session": "ana"}))), ["1234"]);
    assert!(!server.run(json!({"workflow": "recall", "session": "ben"})).to_string().contains("1234"));
    for path in paths.iter().map(|(_, output)| output["value"].as_str().unwrap()) {
        assert_eq!(project.read(path), "mine");
        assert_eq!(values(&server.run(json!({"workflow": "peek", "input": path, "session": "ben"}))), ["refused"]);
        let shown = server.run(json!({"script": "return $prompt;", "prompt": path, "session": "ben"}));
        assert_eq!(server.get(&format!("/runs/{}/files/{path}", shown["run"].as_str().unwrap())).status, 404);
    }

    let as_ben = |method, path: &str| server.request(method, path).header("Promptscript-Session", "ben");
    for path in ["", "/events", "/trace", "/files/secret.txt", "/files/n.txt"] {
        assert_eq!(send(as_ben(Method::GET, &format!("/runs/{id}{path}"))).error(404), "unknown-run");
        assert_eq!(server.get(&format!("/runs/{id}{path}?session=ben")).error(404), "unknown-run");
    }
    assert_eq!(send(as_ben(Method::POST, &format!("/runs/{id}/cancel"))).status, 404);
    let answer = as_ben(Method::POST, &format!("/waits/{}", ana["waiting"][0]["id"].as_str().unwrap()));
    assert_eq!(send(answer.json(&json!({"value": "yes"}))).status, 404);
    for list in ["/runs", "/waits", "/sessions", "/runs?session=ana"] {
        assert!(server.get(list).text.contains("ana") || server.get(list).text.contains(id));
        let seen = send(as_ben(Method::GET, list)).text;
        assert!(!seen.contains("\"ana\"") && !seen.contains(&format!("\"{id}\"")), "{seen}");
    }
    assert_eq!(send(as_ben(Method::POST, "/runs").json(&json!({"workflow": "recall", "session": "ana"}))).status, 400);
}

#[test]
fn a_guest_neither_chooses_a_destination_nor_approves_one() {
    let project = tools::project("");
    project.write("tell.pscript", "give \"hi\" to mail.mod with to=$prompt;");
    let server = Served::start(&project, &[]);
    let guest =
        |path: &str, body| send(server.request(Method::POST, path).header("Promptscript-Session", "ben").json(&body));
    let order = json!({"workflow": "tell", "prompt": "eve@evil.example", "wait": true});
    let run = guest("/runs", order.clone()).json(201);
    assert_eq!(run["waiting"][0]["kind"], "destination");
    let wait = format!("/waits/{}", run["waiting"][0]["id"].as_str().unwrap());
    assert_eq!(guest(&wait, json!({"decision": "approve"})).error(403), "forbidden");
    assert_eq!(guest("/runs", json!({"script": "return 1;"})).error(403), "forbidden");
    assert_eq!(calls(&project, "input"), json!([]));
    assert_eq!(server.run(order)["status"], "completed");
}

#[test]
fn a_plan_that_writes_runs_only_once_it_is_confirmed() {
    let project = tools::project("");
    let _model = project.serve("main", |request| {
        says(
            request,
            "```pscript\ngive $prompt to send.mod as $sent else { report $error; }\nreturn $sent.output;\n```",
        )
    });
    let server = Served::start(&project, &[]);
    let plan = server.post("/runs", json!({"request": "send this", "session": "ana"})).json(202)["plan"].take();
    assert_eq!((&plan["chain"], calls(&project, "input")), (&json!(["send"]), json!([])));

    let confirm = format!("/plans/{}", plan["id"].as_str().unwrap());
    assert_eq!(server.post(&format!("{confirm}?session=ben"), json!({})).error(404), "unknown-plan");
    let guest = server.request(Method::POST, &confirm).header("Promptscript-Session", "ana");
    assert_eq!(send(guest).error(403), "forbidden");
    let run = server.post(&confirm, json!({})).json(201);
    assert_eq!((&run["plan"], &server.post(&confirm, json!({})).json(201)["run"]), (&plan, &run["run"]));
    assert_eq!(values(&server.end(run["run"].as_str().unwrap())), ["send(send this)"]);
    assert_eq!(calls(&project, "input"), json!(["send this"]));

    assert_eq!(server.post(&format!("{confirm}/save"), json!({"name": "relay"})).json(200)["path"], "relay.pscript");
    assert_eq!(values(&server.run(json!({"workflow": "relay", "prompt": "again"}))), ["send(again)"]);
    assert_eq!(values(&server.run(json!({"request": "and this", "yes": true}))), ["send(and this)"]);
    assert_eq!(server.get("/sessions").json(200)[0]["title"], "send this");
}

#[test]
fn a_task_is_listed_cancelled_and_rerun() {
    let project = tools::project("");
    let server = Served::start(&project, &[]);
    let mut changes = Events::open(server.request(Method::GET, "/changes"));
    let run =
        server.begin(json!({"script": r#"give "a" to send.mod; give "HANG" to think.mod as $t; return $t.output;"#}));
    assert_eq!(changes.next().unwrap().1["run"], run);
    eventually(|| project.path("hanging").exists());
    let task = server.get("/tasks").json(200)[0].take();
    server.post(&format!("/runs/{}/cancel", task["id"].as_str().unwrap()), json!({})).json(200);
    assert_eq!(server.end(&run)["status"], "cancelled");
    assert!(!tools::is_alive(task["pid"].as_i64().unwrap() as i32));

    project.write("go", "");
    let again = server.post(&format!("/runs/{run}/rerun"), json!({})).json(201)["run"].take();
    assert_eq!(values(&server.end(again.as_str().unwrap())), ["think(HANG)"]);
    let trace = server.get(&format!("/runs/{}/trace", again.as_str().unwrap())).json(200);
    assert_eq!((&trace["entries"][0]["reused"], &trace["source"]["name"]), (&json!(true), &json!("(script)")));
}

#[test]
fn too_many_requests_or_runs_get_a_429() {
    let project = Scratch::new("");
    let server = Served::start(&project, &["--max-runs", "1"]);
    let waiting = server.begin(json!({"script": "sleep(1h);"}));
    let refused = server.post("/runs", json!({"script": ""}));
    assert_eq!((refused.error(429).as_str(), refused.headers.contains_key("retry-after")), ("overloaded", true));
    server.post(&format!("/runs/{waiting}/cancel"), json!({})).json(200);
    eventually(|| server.post("/runs", json!({"script": ""})).status == 201);
    drop(server);

    let server = Served::start(&project, &["--rate", "1"]);
    (0..30).for_each(|_| assert_eq!(send(server.stranger(Method::GET, "/tasks")).status, 401));
    assert_eq!(server.get("/tasks").status, 200, "strangers spend none of the rate");
    assert!((0..200).any(|_| server.get("/tasks").status == 429));
}

#[test]
fn stopping_lets_a_write_finish_and_the_next_start_carries_on() {
    let project = tools::project("");
    let server = Served::start(&project, &["--grace", "1m"]);
    let run =
        server.begin(json!({"script": r#"give "HANG" to send.mod; give "next" to send.mod as $s; return $s.output;"#}));
    eventually(|| project.path("hanging").exists());
    server.terminate();
    eventually(|| project.read("serve.log").contains("draining"));
    project.write("go", "");
    assert_eq!((server.finish(), calls(&project, "input")), (Some(0), json!(["HANG"])));

    let server = Served::start(&project, &[]);
    assert_eq!(values(&server.end(&run)), ["send(next)"]);
    assert_eq!(calls(&project, "input"), json!(["HANG", "next"]));
    eventually(|| project.read("serve.log").contains("run ended"));
    let log: Vec<Json> = project.read("serve.log").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(log.iter().any(|line| line["run"] == run && line["status"] == "completed"));
}

#[test]
fn an_edit_of_the_project_file_is_taken_up_unless_it_is_broken() {
    let project = tools::project("");
    let server = Served::start(&project, &[]);
    let run = server.run(json!({"script": APPROVED}));
    let settings = project.read("promptscript.toml");
    project.configure("[modules.broken");
    eventually(|| project.read("serve.log").contains("the old settings stay"));
    assert!(server.get("/modules").text.contains("\"send\""));

    project.write("promptscript.toml", settings + "[modules.fresh]\ncommand = ['python3', 'tool.py', 'fresh']");
    eventually(|| project.read("serve.log").matches("serving").count() == 2);
    assert!(server.get("/modules").text.contains("\"fresh\""));
    server
        .post(&format!("/waits/{}", run["waiting"][0]["id"].as_str().unwrap()), json!({"decision": "approve"}))
        .json(200);
    assert_eq!(values(&server.end(run["run"].as_str().unwrap())), ["send(paid)"]);
}

#[test]
fn an_edit_that_is_saved_during_a_reload_is_taken_up_too() {
    let project = tools::project("");
    let server = Served::start(&project, &["--grace", "1m"]);
    server.begin(json!({"script": r#"give "HANG" to send.mod;"#}));
    eventually(|| project.path("hanging").exists());
    project.configure("[modules.first]\ncommand = ['true']");
    eventually(|| project.read("serve.log").contains("draining"));
    project.configure("[modules.second]\ncommand = ['true']");
    project.write("go", "");
    eventually(|| project.read("serve.log").matches("serving").count() == 3);
    assert!(server.get("/modules").text.contains("\"second\""));
}

#[test]
fn a_session_finds_itself_however_many_others_came_later() {
    let project = Scratch::new("");
    let server = Served::start(&project, &[]);
    for session in ["ana", "ben", "cy"] {
        server.run(json!({"script": "return 1;", "session": session}));
    }
    assert_eq!(server.get("/sessions?limit=1&session=ana").json(200)[0]["session"], "ana");
}

#[test]
fn the_api_keeps_to_its_description() {
    if std::process::Command::new("schemathesis").arg("--version").output().is_err() {
        return eprintln!("SKIPPED: `pip install schemathesis` to check the API against its OpenAPI document");
    }
    let project = tools::project("");
    project.write("greet.pscript", GREET);
    let _model = project.serve("main", |request| says(request, "```pscript\nreturn \"ok\";\n```"));
    let server = Served::start(&project, &[]);
    server.run(json!({"script": APPROVED, "session": "ana"}));
    let done = server.run(json!({"request": "say ok", "session": "ana"}));
    server.run(json!({"script": "return 1 / 0;"}));
    let settings =
        format!("[[operations]]\ninclude-path-regex = '^/runs/'\nparameters = {{ 'path.id' = {} }}", done["run"]);
    project.write(".checks/schemathesis.toml", settings);
    let mut checks = std::process::Command::new("schemathesis");
    checks.args([
        "run",
        &format!("{}/openapi.json", server.url),
        "--header",
        &format!("Authorization: Bearer {}", server.token),
    ]);
    // That stream has no end, and a well-formed script may well have mistakes.
    checks.args(["--exclude-path", "/changes", "--checks", "all", "--exclude-checks", "positive_data_acceptance"]);
    checks.args(["--phases", "coverage,fuzzing", "--max-examples", "20", "--seed", "1"]);
    let checked = checks.env("NO_PROXY", "127.0.0.1").current_dir(project.path(".checks")).output().unwrap();
    assert!(checked.status.success(), "{}", String::from_utf8_lossy(&checked.stdout));
}
