//! The modules that read and write documents.

use serde_json::json;

use crate::support::{Scratch, repository, says};

/// The script under a heading of the manual's page.
fn documented(heading: &str) -> String {
    let page = std::fs::read_to_string(repository().join("docs/documents.md")).unwrap();
    let (_, section) = page.split_once(&format!("\n## {heading}\n\n```pscript\n")).unwrap();
    section.split_once("```").unwrap().0.into()
}

/// Runs a script that outputs one file, and gives that file's text.
fn text_of_output(project: &Scratch, script: &str) -> String {
    let made = project.run(script, &[]).outputs();
    project.write("made", std::fs::read(project.path(made[0].as_str().unwrap())).unwrap());
    project.run(&documented("unpack"), &["--file", "made"]).outputs()[0].as_str().unwrap().into()
}

#[test]
fn an_equation_goes_into_a_word_document_with_no_model() {
    assert_eq!(text_of_output(&Scratch::new(""), &documented("latex")), r"(picture: e^{i\pi} + 1 = 0)");
}

#[test]
fn an_equation_in_words_asks_the_model() {
    let project = Scratch::new("");
    let model = project.serve("main", |request| says(request, json!({"tex": r"A = \pi r^2"})));
    let ran = project.run(r#"give "a circle's area" to latex.mod as $e; outputText($e.metadata.tex);"#, &[]);
    assert_eq!((ran.outputs(), model.requests().len()), (json!([r"A = \pi r^2"]), 1));
}

#[test]
fn text_and_rows_become_a_pdf() {
    assert_eq!(
        text_of_output(&Scratch::new(""), &documented("document_generator")),
        "# Sales\n\nUnits sold in May:\n\n| region | units |\n| --- | --- |\n| North | 120 |\n| South | 95 |"
    );
}

#[test]
fn a_bad_file_fails_alone() {
    let project = Scratch::new("");
    project.write("in/a.pdf", "%PDF-1.7 cut short");
    project.write("in/b.txt", b"caf\xe9");
    project.write("in/c (1).html", "<h1>Fine</h1>");
    let ran = project.run(&documented("unpack"), &["--file", "in"]);
    assert_eq!(ran.outputs(), json!(["# Fine"]));
    let said = ran.events("feedback");
    assert!(said[0]["text"].as_str().unwrap().starts_with("cannot read a.pdf: it is damaged"));
    assert!(said[1]["text"].as_str().unwrap().contains("encoding="));
}

#[test]
fn what_was_not_read_is_shown() {
    let project = Scratch::new("");
    let parts = "--x\n\nSee the file.\n--x\nContent-Disposition: attachment; filename=a.pdf\nContent-Type: application/pdf\n\n.\n--x--";
    project.write("a.eml", format!("Subject: Hi\nContent-Type: multipart/mixed; boundary=x\n\n{parts}"));
    project.write("main.pscript", documented("unpack"));
    let ran = project.cli(&["run", "main.pscript", "--file", "a.eml"]);
    assert!(
        ran.stdout.contains("See the file.") && ran.stderr.contains("cannot read its attachment a.pdf"),
        "{ran:#?}"
    );
}

#[test]
fn runs_that_append_at_once_lose_no_row_and_repeat_none() {
    let project = Scratch::new("workspace = [\"books\"]");
    project.write("main.pscript", documented("spreadsheet"));
    let start = |index: usize| {
        let name = format!("{index}.csv");
        project.write(&name, format!("invoice;amount\nshared;1,5\nown {index};2,5\n"));
        project.command(&["run", "main.pscript", "--file", &name]).spawn().unwrap()
    };
    for run in (0..4).map(start).collect::<Vec<_>>() {
        let output = run.wait_with_output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }
    let script = r#"give "books/ledger.xlsx" to spreadsheet.mod.read as $rows; outputJson(sort(pluck($rows.output, "invoice")));"#;
    assert_eq!(project.run(script, &[]).outputs(), json!([["own 0", "own 1", "own 2", "own 3", "shared"]]));
}

#[test]
fn a_spreadsheet_is_written_only_inside_the_workspace() {
    let project = Scratch::new("workspace = [\"books\"]");
    for function in ["write", "append"] {
        let script = format!(
            r#"give [{{"a": 1}}] to spreadsheet.mod.{function} as $r with file="a.csv"; outputJson($r.success);"#
        );
        assert_eq!(project.run(&script, &[]).outputs(), json!([false]));
        assert!(!project.path("a.csv").exists());
    }
}

#[test]
fn rows_that_several_processes_add_at_once_are_all_kept() {
    let project = Scratch::new("workspace = ['books']");
    project.write(
        "main.pscript",
        r#"parallel foreach $i in range(10) {
            give [{ who: $prompt, i: $i }] to spreadsheet.mod.append with file="books/log.csv" else { report $error; }
        }"#,
    );
    let runs = ["a", "b", "c"].map(|who| project.command(&["run", "main.pscript", "--prompt", who]).spawn().unwrap());
    assert!(runs.map(|run| run.wait_with_output().unwrap()).iter().all(|run| run.status.success()));
    let log = project.read("books/log.csv");
    assert_eq!((log.lines().count(), log.lines().collect::<std::collections::HashSet<_>>().len()), (31, 31));
}
