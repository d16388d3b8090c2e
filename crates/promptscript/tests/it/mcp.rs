//! MCP servers as modules: the reference servers from npm, and one of ours that misbehaves.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use futures::executor::block_on;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value as Json, json};
use wiremock::matchers::{any, header, method};
use wiremock::{Mock, MockServer, Request, ResponseTemplate};

use crate::support::{Ran, Scratch};

/// A project whose module `name` is a reference server, if that is installed.
fn reference(name: &str, command: &[&str]) -> Option<Scratch> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    if !std::env::split_paths(&path).any(|folder| folder.join(command[0]).is_file()) {
        eprintln!("SKIPPED: {} is not on the PATH; npm has it under @modelcontextprotocol", command[0]);
        return None;
    }
    let scratch = Scratch::new(&format!("[modules.{name}]\nmcp = {}", json!(command)));
    scratch.write("notes/a.txt", "first note");
    Some(scratch)
}

fn filesystem() -> Option<Scratch> {
    reference("fs", &["mcp-server-filesystem", "notes"])
}

fn unruly(more: &str) -> Scratch {
    let scratch = Scratch::new(&format!("[modules.odd]\nmcp = [\"python3\", \"server.py\"]\n{more}"));
    scratch.write("server.py", include_str!("mcp_server.py"));
    scratch
}

/// Waits until none of the processes that the unruly server noted is running.
fn assert_no_orphans(scratch: &Scratch) {
    let pids = scratch.read("pids").split_whitespace().collect::<Vec<_>>().join(",");
    assert!(!pids.is_empty());
    let running = || {
        let states = Command::new("ps").args(["-o", "stat=", "-p", &pids]).output().unwrap().stdout;
        String::from_utf8(states).unwrap().lines().any(|state| !state.trim().starts_with('Z'))
    };
    for _ in 0..200 {
        if !running() {
            return;
        }
        std::thread::sleep(Duration::from_millis(50));
    }
    panic!("some of {pids} are still running");
}

#[test]
fn a_script_uses_the_filesystem_server() {
    let Some(scratch) = filesystem() else { return };
    let script = r#"
        give null to fs.mod.read_text_file as $note with path="a.txt";
        give null to fs.mod.write_file as $saved with path="b.txt", content=upper($note.output);
        give null to fs.mod.read_text_file as $missing with path="none.txt";
        outputJson([$note.output, $saved.success, $missing.metadata.error_kind]);"#;
    assert_eq!(scratch.run(script, &[]).outputs(), json!([["first note", true, "tool"]]));
    assert_eq!(scratch.read("notes/b.txt"), "FIRST NOTE");
}

#[test]
fn a_document_uses_the_filesystem_server() {
    let Some(scratch) = filesystem() else { return };
    scratch.write(
        "main.idyllic",
        "@Fs.WriteFile(path: \"b.txt\", content: \"hello\")\n\n@Fs.ReadTextFile(path: \"b.txt\")\n",
    );
    assert_eq!(scratch.cli(&["run", "main.idyllic", "--json"]).outputs(), json!(["hello"]));
    scratch.write("main.idyllic", "@Fs.ReadTextFile(pth: \"b.txt\")\n");
    let ran = scratch.cli(&["check", "main.idyllic"]);
    assert!(ran.code == 2 && ran.stderr.contains("did you mean `path`?"), "{ran:#?}");
}

#[test]
fn tools_are_checked_before_anything_runs_and_hints_set_effects() {
    let Some(scratch) = filesystem() else { return };
    let script = r#"
        give null to fs.mod.write_file with path="b.txt", content="x";
        give null to fs.mod.read_txt_file with path="a.txt";
        give null to fs.mod.move_file with source="a.txt";
        give null to fs.mod.list_directory_with_sizes with path=".", sortBy="age";"#;
    let ran = scratch.run(script, &[]);
    ran.error("invalid");
    for words in ["read_text_file", "`destination`", "\"name\", \"size\""] {
        assert!(ran.stderr.contains(words), "{words}: {}", ran.stderr);
    }
    assert!(!scratch.path("notes/b.txt").exists());

    let offers = scratch.cli(&["modules", "fs", "--json"]).lines();
    let effect = |name: &str| offers.iter().find(|offer| offer["function"] == name).unwrap()["effect"].clone();
    assert_eq!(["read_text_file", "write_file", "move_file"].map(effect), ["read", "idempotent", "write"]);
}

const EVERYTHING: &str = r#"
    give null to all.mod.get_sum as $sum with a=2, b=3;
    give null to all.mod.get_structured_content as $weather with location="Chicago";
    give null to all.mod.get_tiny_image as $image;
    give null to all.mod.get_resource_links as $links with count=2;
    outputJson([$sum.output, $weather.output.humidity > 0, $image.type, length($links.metadata.links)]);
    outputImage($image);"#;

fn assert_everything(scratch: &Scratch) {
    let outputs = scratch.run(EVERYTHING, &[]).outputs();
    assert_eq!(outputs[0], json!(["The sum of 2 and 3 is 5.", true, "image", 2]));
    assert!(std::fs::read(scratch.path(outputs[1].as_str().unwrap())).unwrap().starts_with(b"\x89PNG"));
}

#[test]
fn text_data_images_and_links_come_back_over_standard_streams() {
    reference("all", &["mcp-server-everything"]).iter().for_each(assert_everything);
}

#[test]
fn and_over_streamable_http() {
    struct Server(Child);
    impl Drop for Server {
        fn drop(&mut self) {
            let _ = self.0.kill().and_then(|()| self.0.wait());
        }
    }
    let Some(scratch) = reference("all", &["mcp-server-everything"]) else { return };
    let port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let mut command = Command::new("mcp-server-everything");
    command
        .arg("streamableHttp")
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .env("PORT", port.to_string());
    let mut server = Server(command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap());
    let mut log = BufReader::new(server.0.stderr.as_mut().unwrap()).lines();
    assert!(log.any(|line| line.unwrap().contains("listening")));
    scratch.write("promptscript.toml", format!("[modules.all]\nmcp = \"http://127.0.0.1:{port}/mcp\""));
    assert_everything(&scratch);
}

/// A server on HTTP that wants the token `open-sesame`, and answers each call of a tool with `reply`.
fn guarded(reply: impl Fn(&Json) -> ResponseTemplate + Send + Sync + 'static) -> (MockServer, Scratch) {
    let server = block_on(MockServer::builder().start());
    let respond = move |request: &Request| {
        let message: Json = request.body_json().unwrap();
        let about = json!({ "name": "guarded", "version": "1" });
        match message["method"].as_str().unwrap() {
            "initialize" => {
                result(&message, json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": about }))
            }
            "tools/list" => {
                let any = json!({ "type": "object" });
                let sum = json!({ "type": "object", "properties": { "sum": { "type": "number" } } });
                let balance = json!({ "name": "balance", "inputSchema": any, "outputSchema": sum });
                result(&message, json!({ "tools": [{ "name": "pay", "inputSchema": any }, balance] }))
            }
            "tools/call" => reply(&message),
            _ => ResponseTemplate::new(202),
        }
    };
    block_on(
        Mock::given(method("POST"))
            .and(header("authorization", "Bearer open-sesame"))
            .respond_with(respond)
            .mount(&server),
    );
    block_on(Mock::given(any()).respond_with(ResponseTemplate::new(401)).mount(&server));
    let scratch = Scratch::new(&format!("[modules.bank]\nmcp = \"{}/mcp\"\nkey_env = \"BANK_TOKEN\"", server.uri()));
    scratch.write(
        "main.pscript",
        "give null to bank.mod.pay as $r; outputJson([$r.success, $r.metadata]); outputText($r.output ?? \"\");",
    );
    (server, scratch)
}

fn result(request: &Json, result: Json) -> ResponseTemplate {
    ResponseTemplate::new(200).set_body_json(json!({ "jsonrpc": "2.0", "id": request["id"], "result": result }))
}

fn pay(scratch: &Scratch, token: &str) -> Ran {
    scratch.command(&["run", "main.pscript", "--json"]).env("BANK_TOKEN", token).output().unwrap().into()
}

#[test]
fn a_bearer_token_is_sent_and_never_shown() {
    let (_server, scratch) =
        guarded(|call| result(call, json!({ "content": [{ "type": "text", "text": "paid by open-sesame" }] })));
    let ran = pay(&scratch, "open-sesame");
    assert!(ran.outputs()[1].as_str().unwrap().starts_with("paid by") && !ran.stdout.contains("open-sesame"));
    assert!(pay(&scratch, "wrong-token").error("invalid").contains("bearer token"));
    assert!(pay(&scratch, "").error("invalid").contains("BANK_TOKEN is not set"));
}

#[test]
fn a_write_over_http_is_unknown_unless_it_was_turned_away() {
    for (status, kind) in [(504, "unknown"), (429, "network"), (403, "unauthorised"), (413, "http"), (307, "http")] {
        let (_server, scratch) = guarded(move |_| ResponseTemplate::new(status));
        scratch.write("main.pscript", "give null to bank.mod.pay as $r; outputText($r.metadata.error_kind);");
        assert_eq!(pay(&scratch, "open-sesame").outputs(), json!([kind]));
    }
}

#[test]
fn output_that_breaks_the_tools_own_schema_is_a_failure() {
    let (_server, scratch) =
        guarded(|call| result(call, json!({ "content": [], "structuredContent": { "sum": "9" } })));
    scratch.write(
        "main.pscript",
        "give null to bank.mod.balance as $r; outputText($r.error); outputText($r.metadata.error_kind);",
    );
    let outputs = pay(&scratch, "open-sesame").outputs();
    assert!(outputs[0].as_str().unwrap().contains("breaks its own schema at `sum`"), "{outputs}");
    assert_eq!(outputs[1], "unknown", "a write that ran must not be sent again");
}

#[test]
fn references_unions_and_cycles_in_a_schema_are_followed() {
    let scratch = unruly("");
    let script = r#"
        give null to odd.mod.plant_tree as $good with root_node={"n": 1, "below": [{"n": 2}]}, size="small";
        give null to odd.mod.plant_tree as $bad with root_node={"n": 1, "below": [{"n": 2, "below": [{"n": "x"}]}]};
        outputJson(parseJson($good.output)); outputText($bad.error);"#;
    let outputs = scratch.run(script, &[]).outputs();
    assert_eq!(outputs[0], json!({ "root-node": { "n": 1, "below": [{ "n": 2 }] }, "size": "small" }));
    assert!(outputs[1].as_str().unwrap().contains("root-node/below/0/below/0/n"), "{outputs}");
    let error =
        scratch.run(r#"give null to odd.mod.plant_tree with root_node={"n": 1}, size="huge";"#, &[]).error("invalid");
    assert!(error.contains(r#"one of "small", "large""#), "{error}");
    assert_no_orphans(&scratch);
}

#[test]
fn a_server_that_dies_fails_that_call_and_comes_back() {
    let scratch = unruly("");
    let script = r#"
        give null to odd.mod.die as $write retry 3;
        give null to odd.mod.die_reading as $read;
        give null to odd.mod.mail as $after with to="a";
        outputJson([$write.metadata.error_kind, $read.metadata.retryable, $after.success]); outputText($write.error);"#;
    let outputs = scratch.run(script, &[]).outputs();
    assert_eq!(outputs[0], json!(["unknown", true, true]));
    assert!(outputs[1].as_str().unwrap().contains("out of cheese"), "{outputs}");
    assert_eq!(scratch.read("messages.jsonl").matches(r#""name":"die""#).count(), 1);
    assert_no_orphans(&scratch);
}

#[test]
fn a_call_that_times_out_is_cancelled_at_the_server() {
    let scratch = unruly("");
    let script = "give null to odd.mod.hang as $r timeout 300ms; give null to odd.mod.mail; sleep(100ms); outputText($r.metadata.error_kind);";
    assert_eq!(scratch.run(script, &[]).outputs(), json!(["timeout"]));
    assert!(scratch.read("messages.jsonl").contains("notifications/cancelled"));
    assert_eq!(scratch.read("pids").lines().count(), 1, "a slow server is not a dead one");
}

#[test]
fn a_project_can_mark_a_destination() {
    let scratch =
        unruly("[modules.odd.functions.mail]\nparams.to = { destination = true, allow = [\"*@example.org\"] }");
    let script =
        r#"foreach $who in ["example.org", "example.com"] { give null to odd.mod.mail with to="ann@" + $who; }"#;
    scratch.run(script, &[]).question();
    let sent = scratch.read("messages.jsonl");
    assert!(sent.contains("ann@example.org") && !sent.contains("ann@example.com"));
    let misspelt = unruly("[modules.odd.functions.mial]\neffect = \"read\"").run(script, &[]);
    assert!(misspelt.stderr.contains("did you mean `mail`?"), "{misspelt:#?}");
}

#[test]
fn a_server_starts_only_when_it_is_named_and_says_why_it_cannot() {
    let scratch = unruly("");
    scratch.write("server.py", "import sys; sys.exit('no licence')");
    assert_eq!(scratch.run("outputText(\"hi\");", &[]).outputs(), json!(["hi"]));
    assert!(scratch.run("give null to odd.mod.mail;", &[]).error("invalid").contains("no licence"));
}

#[test]
fn a_server_without_the_older_handshake_is_discovered() {
    let scratch = unruly("");
    scratch.write("promptscript.toml", "[modules.odd]\nmcp = [\"python3\", \"server.py\", \"--newest\"]");
    assert_eq!(scratch.run("give null to odd.mod.mail as $r; outputText($r);", &[]).outputs(), json!(["{}"]));
    assert_no_orphans(&scratch);
}

#[test]
fn a_cancelled_run_takes_its_server_with_it() {
    let scratch = unruly("");
    scratch.write("main.pscript", "give null to odd.mod.hang as $r; outputText($r);");
    let mut process = scratch.command(&["run", "main.pscript"]).spawn().unwrap();
    while !scratch.read("messages.jsonl").contains("tools/call") {
        assert!(process.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(20));
    }
    kill(Pid::from_raw(process.id() as i32), Signal::SIGINT).unwrap();
    assert_eq!(process.wait().unwrap().code(), Some(130));
    assert_no_orphans(&scratch);
}

#[test]
fn a_server_has_time_to_save_once_its_input_is_closed() {
    let scratch = unruly("");
    scratch.write("promptscript.toml", "[modules.odd]\nmcp = ['python3', 'server.py', '--saves']");
    scratch.run("give null to odd.mod.mail;", &[]).outputs();
    assert_eq!(scratch.read("saved"), "yes");
    assert_no_orphans(&scratch);
}

#[test]
fn the_server_of_a_run_that_was_killed_is_ended_by_the_next_run() {
    let scratch = unruly("");
    scratch.write("main.pscript", "give null to odd.mod.hang as $r; outputText($r);");
    let mut process = scratch.command(&["run", "main.pscript"]).spawn().unwrap();
    crate::tools::eventually(|| scratch.read("messages.jsonl").contains("tools/call"));
    process.kill().and_then(|()| process.wait()).unwrap();
    scratch.run("outputText(1);", &[]).outputs();
    assert_no_orphans(&scratch);
}
