//! `promptscript mcp`: with the official Python client, and on the wire.

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::json;

use crate::hosts::{host, passes};
use crate::support::Ran;
use crate::tools::{calls, eventually, project};

#[test]
fn the_official_client_is_served() {
    if !Command::new("python3").args(["-c", "from mcp import Client"]).output().is_ok_and(|ran| ran.status.success()) {
        return eprintln!("SKIPPED: python3 lacks the MCP client; `pip install mcp` has it");
    }
    let project = project(
        "workspace = ['inbox']
        [workflows.greet]
        file = 'greet.idyllic'
        input = 'text'
        params.whom = { type = 'text', required = true, destination = true, allow = ['*@example.org'] }",
    );
    project.write("greet.idyllic", "@look(input: @input.whom)\n");
    project.write("client.py", include_str!("mcp_client.py"));
    passes(host(&project, "python3").arg("client.py"));
}

#[test]
fn a_server_that_is_stopped_or_left_cancels_its_runs() {
    for is_signalled in [true, false] {
        let project = project("");
        let mut server = project.command(&["mcp"]).stdin(Stdio::piped()).spawn().unwrap();
        let mut input = server.stdin.take().unwrap();
        let client = json!({"name": "test", "version": "1"});
        let script =
            r#"transaction { give "do" to look.mod undo { give "undo" to look.mod; } give "HANG" to look.mod; }"#;
        for mut message in [
            json!({"id": 1, "method": "initialize", "params": {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}}),
            json!({"method": "notifications/initialized"}),
            json!({"id": 2, "method": "tools/call", "params": {"name": "run-script", "arguments": {"script": script}}}),
        ] {
            message["jsonrpc"] = "2.0".into();
            writeln!(input, "{message}").unwrap();
        }
        eventually(|| project.path("hanging").exists());
        match is_signalled {
            true => assert!(Command::new("kill").arg(server.id().to_string()).status().unwrap().success()),
            false => drop(input),
        }
        let ran = Ran::from(server.wait_with_output().unwrap());
        assert_eq!((ran.code, ran.stderr.as_str()), (0, ""));
        assert!(ran.lines().iter().all(|line| line["jsonrpc"] == "2.0"));
        assert_eq!(calls(&project, "input"), json!(["do", "HANG", "undo"]));
        assert_eq!(project.cli(&["runs", "--json"]).lines()[0]["status"], "cancelled");
    }
}
