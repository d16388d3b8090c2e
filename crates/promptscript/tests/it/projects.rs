//! The project file, `init`, `check`, `modules`, and the examples.

use serde_json::json;

use crate::support::{Ran, Scratch, repository};
use crate::tools::project;

#[test]
fn a_mistake_in_the_project_file_is_located_and_has_a_way_out() {
    for (settings, line, words) in [
        ("workspce = []", 1, "`workspace`"),
        ("[limits]\nmodule_call = 1", 2, "`module_calls`"),
        ("[limits]\ntime = '5 fortnights'", 2, "30s"),
        ("timezone = 'Mars/Olympus'", 1, "IANA"),
        ("timezone = 'EST'", 1, "America/New_York"),
        ("retention = '6M'", 1, "180d"),
        ("workspace = ['~/in']", 1, "whole path"),
        ("[models.Main]\nprovider = 'local'", 1, "`main`"),
        ("[models.main]\nurl = 'http://127.0.0.1:9'\nmodel = 'm'\nfallback = 'spare'", 1, "[models.spare]"),
        ("[modules.a]\ncommand = ['x']\nefect = 'read'", 3, "`effect`"),
        ("[modules.a]\ncommand = ['x']\neffect = 'reed'", 3, "`read`"),
        ("[modules.a]\ncommand = 'python3 a.py'", 2, "sequence"),
        ("[modules.a]\ncommand = ['x']\nparams.b = { type = 'text', requird = true }", 3, "`required`"),
        ("[modules.a]\ncommand = ['x']\nparams.b = { type = 'number', default = 'ten' }", 1, "a number"),
        ("[modules.a]\ncommand = ['x']\ninput = 'string'", 1, "`text`"),
        ("[modules.a]\ninput = 'text'", 1, "command = "),
        ("[modules.approve]\ncommand = ['x']", 1, "another name"),
        ("[objects.a]", 1, "kind = "),
        ("a = ", 1, ""),
    ] {
        let ran = Scratch::new(settings).run("outputText(1);", &[]);
        assert_eq!((ran.code, &ran.end()["error"]["line"]), (2, &json!(line)), "{ran:#?}");
        assert!(ran.stderr.contains(words), "{}", ran.stderr);
    }
}

#[test]
fn the_project_is_found_from_below_or_named() {
    let project = project("");
    project.write("deep/down/a.pscript", r#"give "a" to look.mod as $r; outputText($r);"#);
    let from_below = project.command(&["run", "a.pscript"]).current_dir(project.path("deep/down")).output().unwrap();
    let (root, file) = (project.path(""), project.path("deep/down/a.pscript"));
    let named = Scratch::new("").cli(&["run", file.to_str().unwrap(), "--project", root.to_str().unwrap()]);
    assert_eq!([Ran::from(from_below).stdout, named.stdout], ["look(a)\n"; 2]);
    assert_eq!(Scratch::new("").cli(&["run", file.to_str().unwrap()]).stdout, "look(a)\n");
}

#[test]
fn a_workflow_runs_however_its_lines_end_and_its_extension_is_spelt() {
    let project = Scratch::new("");
    for (name, text) in
        [("a.pscript", "// A note\routputText(\"hi\");"), ("B.IDYLLIC", "# Title\r\r@echo(input: \"hi\")")]
    {
        project.write(name, text);
        assert_eq!(project.cli(&["run", name, "--json"]).outputs(), json!(["hi"]));
    }
}

#[test]
fn init_makes_a_project_that_runs_and_overwrites_nothing() {
    let project = Scratch::new("# mine");
    assert_eq!(project.cli(&["init"]).code, 0);
    assert_eq!(project.read("promptscript.toml"), "# mine");
    let ran = project.cli(&["run", "main.pscript", "--prompt", "Buy oat milk"]);
    assert!(project.path(ran.stdout.trim()).is_file(), "{ran:#?}");
    assert_eq!([project.cli(&["test"]).code, project.cli(&["fmt", "--check"]).code], [0, 0]);
}

#[test]
fn check_lists_what_a_workflow_can_do_at_most() {
    let project = project("");
    project.write("a.pscript", r#"repeat 3 { give "a" to send.mod; } foreach $f in $files { give $f to open.mod; } if ($prompt ~= "x") { give "b" to send.mod; }"#);
    let can = project.cli(&["check", "a.pscript", "--json"]).lines().remove(0)["can"].take();
    assert_eq!(
        can["calls"],
        json!([{"name": "send.mod", "effect": "write", "ai": false, "most": 4}, {"name": "open.mod", "effect": "read", "ai": false, "most": null}])
    );
    assert_eq!(can["models"][0]["most"], 1);
    assert!(!project.path(".promptscript").exists());
}

#[test]
fn modules_says_what_is_ready_and_what_to_set() {
    let listed = project("").cli(&["modules", "--json"]).lines();
    let ready = |name: &str| listed.iter().find(|offer| offer["module"] == name).unwrap()["ready"].clone();
    assert_eq!([ready("look"), ready("latex"), ready("approve"), ready("image_generator")], [true, true, true, false]);
    assert!(project("").cli(&["modules", "latx"]).stderr.contains("`latex`"));
}

#[test]
fn every_example_checks_and_passes_its_tests() {
    for entry in std::fs::read_dir(repository().join("examples")).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        // The Python host declares its modules as it runs.
        if !repository().join("examples").join(&name).is_dir() || name == "python-host" {
            continue;
        }
        let example = Scratch::example(&name);
        let diagnostics = example
            .cli(&["check", "--json"])
            .lines()
            .into_iter()
            .flat_map(|mut file| file["diagnostics"].as_array_mut().map(std::mem::take).unwrap());
        let faults: Vec<_> =
            diagnostics.filter(|found| found["severity"] == "error" && found["code"] != "module-not-ready").collect();
        assert!(faults.is_empty(), "{name}: {faults:#?}");
        let tested = example.cli(&["test"]);
        assert!(tested.code == 0 || tested.stderr.contains("no-tests"), "{name}: {tested:#?}");
    }
}

#[test]
fn a_watch_that_cannot_fire_or_has_no_event_is_told_of_in_both_languages() {
    let project = Scratch::new("workspace = ['in']");
    for (filter, value, words) in
        [("recursve", "true", "`recursive`"), ("type", "\".pdf\"", "exact value"), ("type", "\"pdf\"", "--event FILE")]
    {
        project.write(
            "a.pscript",
            format!("on folder.mod.new_file with path=\"in\", {filter}={value} {{ outputText(1); }}"),
        );
        project.write("a.idyllic", format!("watch @Folder.NewFile(path: \"in\", {filter}: {value}) {{\n@echo(1)\n}}"));
        for ran in ["a.pscript", "a.idyllic"].map(|name| project.cli(&["run", name])) {
            assert!(ran.stderr.contains(words) && (ran.code == 0) == (value == "\"pdf\""), "{ran:#?}");
        }
    }
}
