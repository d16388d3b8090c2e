//! What a release stored opens whole in every later one.
//!
//! `tests/stored/VERSION` is a project as that release left it, with `state` in place of `.promptscript`. Never change
//! one: migrate. A release that raises a format adds a folder.

use serde_json::json;

use crate::served::Served;
use crate::support::{Scratch, repository};

/// An order for tea that was approved and sent. One for milk still waits.
const SENT: &str = "pa4axxqthx";
const WAITING: &str = "6w0tsf5rcp";

fn first_release() -> Scratch {
    let project = Scratch::copy(&repository().join("crates/promptscript/tests/stored/0.1.0"));
    std::fs::rename(project.path("state"), project.path(".promptscript")).unwrap();
    project
}

#[test]
fn a_journal_lists_shows_and_resumes_its_runs_and_memory_is_kept() {
    let project = first_release();
    let runs = project.cli(&["runs", "--json"]).lines();
    assert_eq!((runs.len(), &runs[0]["run"]), (4, &json!(WAITING)));
    let shown = project.cli(&["show", SENT, "--json"]).lines().remove(0);
    assert_eq!(
        (shown["entries"].as_array().unwrap().len(), &shown["end"]["outputs"][0]["value"]),
        (3, &json!("sent tea"))
    );

    let resumed = project.cli(&["approve", runs[0]["waiting"][0]["id"].as_str().unwrap(), "--json"]);
    assert_eq!((resumed.outputs(), resumed.events("feedback").len()), (json!(["sent milk"]), 0));
    assert_eq!(
        project.cli(&["run", "recall.pscript", "--session", "ana", "--json"]).outputs(),
        json!([["tea", "milk"]])
    );
}

#[test]
fn a_document_and_a_saved_test_still_run() {
    let project = first_release();
    assert_eq!(project.cli(&["doc", "text", "note.idyllic.json"]).stdout, project.read("note.idyllic"));
    assert_eq!(project.cli(&["run", "note.idyllic.json", "--json"]).outputs(), json!(["kept"]));
    assert_eq!(project.cli(&["test", "order.test.json"]).code, 0);
}

#[test]
fn a_server_remembers_events_files_and_ids() {
    let project = first_release();
    let server = Served::start(&project, &[]);
    assert_eq!(server.events(SENT, 0).nth(1).unwrap().1["text"], "Noting the order.");
    assert_eq!(server.get(&format!("/runs/{SENT}/files/slip.txt")).text, "tea");
    let again = json!({"workflow": "order", "prompt": "tea", "session": "ana", "request_id": "1"});
    assert_eq!(server.post("/runs", again).json(200)["run"], SENT);
    assert_eq!(server.post("/hooks/desk/new_ticket", json!({"id": 7})).json(202)["duplicate"], true);
}
