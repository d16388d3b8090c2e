//! Idyllic documents through the binary: the docs, the examples, crashes, edits and hardening.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::{Value as Json, json};

use crate::support::{ModelServer, Ran, Scratch, completion, repository, says};

/// Two tools that log their calls. `look` hangs while there is a file called `hang`, and leaves its process id there.
const TOOLS: &str = r#"
[modules.send]
command = ["sh", "-c", '''cat > /dev/null; echo send >> calls; echo '{"success": true, "type": "text", "output": "sent"}' ''']
input = "text"
output = "text"

[modules.look]
command = ["sh", "-c", '''cat > /dev/null; echo look >> calls; if [ -e hang ]; then echo $$ > hang; exec sleep 60; fi
echo '{"success": true, "type": "text", "output": "seen"}' ''']
input = "text"
output = "text"
effect = "read"
"#;

/// A model that gives these replies in order: a text, `["tool", {…}]` for a tool call, or an answer under a schema.
fn script(project: &Scratch, replies: Json) -> ModelServer {
    let replies: Mutex<VecDeque<Json>> = Mutex::new(serde_json::from_value(replies).unwrap());
    project.serve("main", move |request| match replies.lock().unwrap().pop_front().unwrap_or_default() {
        Json::String(text) => says(request, text),
        Json::Array(call) => {
            let function = json!({"name": call[0], "arguments": call[1].to_string()});
            completion(request, json!({"tool_calls": [{"id": "1", "type": "function", "function": function}]}))
        }
        answer => says(request, answer),
    })
}

fn run(project: &Scratch, arguments: &[&str]) -> Ran {
    project.cli(&[&["run", "main.idyllic", "--json"], arguments].concat())
}

fn proposing(value: Json) -> Json {
    json!({"answer": {"value": value}})
}

/// The content of each fenced block in a language.
pub fn fenced<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    page.split(&format!("```{language}\n")).skip(1).map(|rest| rest.split_once("```").unwrap().0).collect()
}

/// A page of the docs, and the project that its first TOML block describes.
fn page(name: &str) -> (String, Scratch) {
    let page = std::fs::read_to_string(repository().join("docs").join(name)).unwrap();
    let project = Scratch::new(fenced(&page, "toml")[0]);
    project.write("sales.csv", "month,total\nMay,3\n");
    project.write("types.pscript", "type Bill { total: number }");
    (page, project)
}

/// The codes that checking each text gives.
fn codes(project: &Scratch, texts: &[String]) -> Vec<Vec<String>> {
    let names: Vec<String> = (0..texts.len()).map(|index| format!("example{index}.idyllic")).collect();
    names.iter().zip(texts).for_each(|(name, text)| project.write(name, text));
    let files = project.command(&["check", "--json"]).args(&names).output().map(Ran::from).unwrap().lines();
    assert_eq!(files.len(), texts.len());
    let code = |found: &Json| found["code"].as_str().unwrap().to_owned();
    files.iter().map(|file| file["diagnostics"].as_array().unwrap().iter().map(code).collect()).collect()
}

#[test]
fn every_example_in_the_docs_passes_its_checks() {
    for name in ["idyllic.md", "idyllic-reference.md"] {
        let (page, project) = page(name);
        let examples: Vec<String> = fenced(&page, "idyllic").into_iter().map(Into::into).collect();
        assert!(examples.len() > 4);
        for (example, codes) in examples.iter().zip(codes(&project, &examples)) {
            assert!(codes.is_empty(), "{codes:?} in {example}");
        }
    }
}

#[test]
fn each_code_in_the_reference_comes_from_its_example() {
    let (page, project) = page("idyllic-reference.md");
    let tables = page.split_once("## Codes").unwrap().1.split_once("Other codes").unwrap().0;
    let rows = tables.lines().filter_map(|row| row.strip_prefix("| `")?.strip_suffix("` |")?.split_once("` | `"));
    let (expected, examples): (Vec<_>, Vec<_>) = rows.map(|(code, example)| (code, example.replace('⏎', "\n"))).unzip();
    assert!(examples.len() > 40);
    for (expected, found) in expected.into_iter().zip(codes(&project, &examples)) {
        assert_eq!(found, [expected]);
    }
}

#[test]
fn the_references_tree_and_edit_are_real() {
    let (page, project) = page("idyllic-reference.md");
    project.write("main.idyllic", "Sum up @sales #briefly.");
    let tree: Json = serde_json::from_str(&project.cli(&["doc", "tree", "main.idyllic"]).stdout).unwrap();
    let shown: Vec<_> =
        fenced(&page, "json").iter().map(|it| it.replace("REVISION", tree["revision"].as_str().unwrap())).collect();
    assert_eq!(tree, serde_json::from_str::<Json>(&shown[0]).unwrap());
    project.write("edit.json", &shown[1]);
    let edit = || project.cli(&["doc", "edit", "main.idyllic", "--ops", "edit.json"]);
    assert_eq!(edit().code, 0);
    assert!(project.read("main.idyllic").starts_with("Sum up @[this year's sales](sales) #briefly.\n\n@translate("));
    assert!(edit().stderr.contains("stale-edit"));
}

#[test]
fn the_sleep_example_shows_the_model_both_files() {
    let project = Scratch::example("sleep-and-work");
    let model = script(&project, json!(["They rise together.", "Sleep more."]));
    assert_eq!(run(&project, &[]).outputs(), json!(["Sleep more."]));
    let asked: Vec<String> = model.requests().iter().map(Json::to_string).collect();
    assert!(asked[0].contains("date,hours") && asked[0].contains("focused_hours"));
    assert!(asked[1].contains("They rise together.") && asked[1].contains("everyday words"));
}

#[test]
fn the_comparison_example_reads_each_offer_alone_when_told_to() {
    let project = Scratch::example("compare-documents");
    let model = script(
        &project,
        json!([{"case": "the offers are too long to read side by side"}, "Note.", "Note.", "Note.", "Cedar."]),
    );
    assert_eq!(run(&project, &["--file", "offers"]).outputs(), json!(["Cedar."]));
    let offers: Vec<usize> =
        model.requests().iter().map(|request| request.to_string().matches("20 desks").count()).collect();
    assert_eq!(offers, [3, 1, 1, 1, 0]);
}

#[test]
fn the_prices_example_may_look_but_not_sell() {
    let project = Scratch::example("morning-prices");
    let replies = json!([["coinbase_prices", {"input": "SOL"}], "SOL is up.", {"input": {"value": "SOL +4.2%"}}]);
    let model = script(&project, replies);
    assert_eq!(run(&project, &["--event", "tick.json"]).outputs(), json!(["SOL +4.2%"]));
    let second = model.requests()[1].to_string();
    assert!(second.contains("142.1") && !second.contains("coinbase_sell"));
    assert_eq!(project.read("outbox.jsonl"), "{\"send_message\": \"SOL +4.2%\", \"chat\": \"me\"}\n");
}

#[test]
fn a_paragraph_killed_between_two_tools_repeats_neither_the_first_nor_a_turn() {
    let project = Scratch::new(TOOLS);
    let model = script(&project, json!([["send", {"input": "a"}], ["look", {"input": "b"}], "Done."]));
    project.write("main.idyllic", "Tell them with @send, then check with @look.");
    project.write("hang", "");
    let mut child = project.command(&["run", "main.idyllic", "--json"]).spawn().unwrap();
    let tool = loop {
        if let Ok(pid) = project.read("hang").trim().parse() {
            break Pid::from_raw(pid);
        }
        assert!(child.try_wait().unwrap().is_none(), "{:?}", child.wait_with_output());
        std::thread::sleep(Duration::from_millis(10));
    };
    child.kill().unwrap();
    let _ = kill(tool, Signal::SIGKILL);
    let killed = Ran::from(child.wait_with_output().unwrap());
    std::fs::remove_file(project.path("hang")).unwrap();
    let resumed = project.cli(&["resume", killed.lines()[0]["run"].as_str().unwrap(), "--json"]);
    assert_eq!(resumed.outputs(), json!(["Done."]));
    assert_eq!((project.read("calls").as_str(), model.requests().len()), ("send\nlook\nlook\n", 3));
}

#[test]
fn an_approver_may_edit_what_is_sent() {
    let project = Scratch::new("");
    project.write("main.idyllic", "@echo(\"Hi\") #approve");
    let question = run(&project, &[]).question();
    assert_eq!(project.cli(&["answer", &question, "Hello", "--json"]).outputs(), json!(["Hello"]));
}

#[test]
fn a_text_runs_only_while_it_agrees_with_its_tree() {
    let project = Scratch::new("");
    let import = || project.cli(&["doc", "import", "main.idyllic", "--json"]).lines().remove(0);
    project.write("main.idyllic", "@echo(\"a\")");
    import();
    project.write("main.idyllic", "@echo(\"a\")\n@echo(\"b\")");
    assert!(run(&project, &[]).error("invalid").contains("differs"));
    assert_eq!(project.cli(&["doc", "edit", "main.idyllic.json", "anything"]).code, 2);
    assert_eq!(import()["kept"], 1);
    assert_eq!(run(&project, &[]).outputs(), json!(["b"]));
}

#[test]
fn a_paragraph_is_edited_then_hardened_and_then_needs_no_model() {
    let project = Scratch::new(TOOLS);
    let replies = json!([
        proposing(json!([{"op": "replace", "id": "n4", "text": "Check that with @look #retry(2)."}])),
        ["look", {"input": "order 17"}],
        "It is fine.",
        proposing("@look(input: \"order 17\")".into()),
        proposing("@look(input: @previous)".into()),
    ]);
    let model = script(&project, replies);
    project.write("main.idyllic", "@echo(\"order 17\")\n\nThink about it.\n");
    project.cli(&["doc", "import", "main.idyllic"]);
    let edited = project.cli(&["doc", "edit", "main.idyllic", "use the tool", "--at", "3", "--yes"]);
    assert!(edited.stdout.contains("New: the document can call @look (read)"), "{edited:?}");
    assert_eq!(run(&project, &[]).outputs(), json!(["It is fine."]));

    let before = project.read("main.idyllic.json");
    let proposed = project.cli(&["doc", "harden", "main.idyllic", "n4", "--json"]);
    assert_eq!((proposed.code, project.read("main.idyllic.json")), (3, before), "{proposed:?}");
    assert!(model.requests()[4].to_string().contains("frozen-value"));
    assert_eq!(
        project.cli(&["doc", "edit", "main.idyllic", "--ops", proposed.lines()[0]["ops"].as_str().unwrap()]).code,
        0
    );
    assert_eq!(project.read("main.idyllic"), "@echo(\"order 17\")\n\n@look(input: @previous) #retry(2)\n");
    assert_eq!((run(&project, &[]).outputs(), model.requests().len()), (json!(["seen"]), 5));
}

#[test]
fn a_proposal_that_reaches_outside_its_target_changes_nothing() {
    let project = Scratch::new("");
    let _model = script(&project, vec![proposing(json!([{"op": "remove", "id": "n2"}])); 12].into());
    project.write("main.idyllic", "One.\n\nTwo.");
    assert_eq!(project.cli(&["doc", "edit", "main.idyllic", "shorten it", "--at", "n3", "--yes"]).code, 2);
    assert_eq!(project.read("main.idyllic"), "One.\n\nTwo.");
}

#[test]
fn hardening_keeps_the_limits_on_a_model_that_still_reads_and_the_layout_of_the_rest() {
    let project = Scratch::new(TOOLS);
    let _model = script(&project, json!([proposing("@look(input: {a topic})".into())]));
    project.write("main.idyllic", "@echo( \"private\" )\n\nTry a topic with @look #only #fast.\n");
    assert_eq!(project.cli(&["doc", "harden", "main.idyllic", "3", "--yes"]).code, 0);
    assert_eq!(project.read("main.idyllic"), "@echo( \"private\" )\n\n@look(input: {a topic}) #only #fast\n");
}

#[test]
fn a_loop_goes_through_the_rows_of_a_workbook_or_of_a_supplied_table() {
    let project = Scratch::new("workspace = ['data']\n[objects.staff]\nfile = 'data/staff.xlsx'");
    let write = r#"give [{Name: "Ann"}, {Name: "Bo"}] to spreadsheet.mod.write with file="data/staff.xlsx";"#;
    assert_eq!(project.run(write, &[]).code, 0);
    project.write("staff.csv", "name\nAnn\nBo\n");
    for (source, given) in [("staff", &[][..]), ("input.file", &["--file", "staff.csv"])] {
        project.write("main.idyllic", format!("for each row in @{source} {{\n@echo(@row.name)\n}}"));
        let ran = project.cli(&[&["run", "main.idyllic", "--json"], given].concat());
        assert_eq!(ran.outputs(), json!([["Ann", "Bo"]]));
    }
}

#[test]
fn a_paragraph_that_answers_from_excerpts_says_so() {
    let project = Scratch::new("[objects.log]\nfile = 'log.txt'");
    let _model = script(&project, json!(["Seven."]));
    project.configure("window = 2000");
    project.write("log.txt", "a line\n".repeat(5000));
    project.write("main.idyllic", "How many lines has @log?");
    assert!(project.cli(&["run", "main.idyllic"]).stderr.contains("sees excerpts"));
}
