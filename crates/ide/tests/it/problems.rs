//! Diagnostics and their fixes, and how they follow the project.

use std::fs;
use std::time::{Duration, SystemTime};

use promptscript_core::{Severity, Source};
use promptscript_ide::Draft;

use crate::support::{DOCUMENT, Desk, SCRIPT};

/// Each case is a text, and what each fix of its first problem makes of it. That problem must then be gone.
fn check(name: &str, cases: &[(&str, &[&str])]) {
    let desk = Desk::new();
    let wrong = cases.iter().filter_map(|(text, wanted)| {
        let problem = desk.ask(name, text, |draft, _, _| draft.problems().into_iter().next().expect(text));
        let fixed =
            problem.fixes.iter().map(|fix| [&text[..fix.span.start], &fix.text, &text[fix.span.end..]].concat());
        let fixed: Vec<String> = fixed.collect();
        let is_gone = fixed.iter().all(|text| !desk.codes(name, text).contains(&problem.code.to_string()));
        (fixed != *wanted || !is_gone).then(|| format!("{text}\n  gave {fixed:?} for {problem:?}\n"))
    });
    assert_eq!(wrong.collect::<String>(), "");
}

#[test]
fn a_misspelt_name_in_a_script_is_fixed() {
    check(
        SCRIPT,
        &[
            ("$total = 1; outputText($totl);", &["$total = 1; outputText($total);"]),
            ("give 1 to gret.mod;", &["give 1 to greet.mod;"]),
            ("give 1 to my-tol.mod;", &["give 1 to my-tool.mod;"]),
            ("give 1 to desk.mod.serch;", &["give 1 to desk.mod.search;"]),
            ("give 1 to translate.mod with targt=1;", &["give 1 to translate.mod with target=1;"]),
            ("on desk.mod.new_tickt { }", &["on desk.mod.new_ticket { }"]),
            ("outputText($file.nme);", &["outputText($file.name);"]),
            ("outputTxt(1);", &["outputText(1);"]),
            ("import \"lib/text.pscript\" as t; t.shot(1);", &["import \"lib/text.pscript\" as t; t.shout(1);"]),
            ("type T { a: txt }", &["type T { a: text }"]),
            ("retrun 1;", &["return 1;"]),
            (
                "workflow w(s: \"paid\" | \"open\"); if ($s == \"payd\") { }",
                &["workflow w(s: \"paid\" | \"open\"); if ($s == \"paid\") { }"],
            ),
        ],
    );
}

#[test]
fn a_habit_from_another_language_is_fixed() {
    check(
        SCRIPT,
        &[
            ("if (1 === 1) { }", &["if (1 == 1) { }"]),
            ("if (true and false) { }", &["if (true && false) { }"]),
            ("if (true) { } elif (false) { }", &["if (true) { } else if (false) { }"]),
            ("total = 1;", &["$total = 1;"]),
            ("$a = None;", &["$a = null;"]),
            ("$a = True;", &["$a = true;"]),
            ("$a = len([]);", &["$a = length([]);"]),
            ("$a = 'say \"hi\"';", &["$a = \"say \\\"hi\\\"\";"]),
            ("# note", &["// note"]),
            ("give 1 to greet;", &["give 1 to greet.mod;"]),
            ("type T { a: string }", &["type T { a: text }"]),
            ("sleep(5);", &["sleep(5s);"]),
        ],
    );
}

#[test]
fn a_hint_that_only_gives_an_example_is_no_fix() {
    check(
        SCRIPT,
        &[
            ("$a = 1; $a *= 2;", &[]),
            ("++ 3;", &[]),
            ("$a = ceil(1);", &[]),
            ("$a = (true\nand false);", &[]),
            ("type T { a: int }", &[]),
            ("outputText($nothing);", &[]),
        ],
    );
}

#[test]
fn a_slip_in_a_document_is_fixed() {
    check(
        DOCUMENT,
        &[
            ("Read @sals.", &["Read @sales.", "Read \\@sals."]),
            ("Read @[sals](sals).", &["Read @[sals](sales).", "Read \\@[sals](sals)."]),
            ("Thank @zebedee.", &["Thank \\@zebedee."]),
            ("@Desk.Serch(\"a\")", &["@Desk.search(\"a\")"]),
            ("@translate(\"a\", targt: \"targt\")", &["@translate(\"a\", target: \"targt\")"]),
            ("Go #breifly.", &["Go #briefly.", "Go \\#breifly."]),
            ("Go #returns(Bil).", &["Go #returns(Bill)."]),
            ("Go #returns(Bill) #as(b).\n\nPay @b.totl.", &["Go #returns(Bill) #as(b).\n\nPay @b.total."]),
            ("Go.#approve", &["Go. #approve"]),
            ("Say {it.", &["Say \\{it."]),
            ("instructions {\n  Be kind.", &["instructions {\n  Be kind.\n}\n"]),
        ],
    );
}

#[test]
fn nothing_is_started_and_nothing_is_written() {
    let desk = Desk::new();
    for (name, text) in
        [(SCRIPT, "give 1 to tools.mod.r‸ead; give 1 to desk.mod.search;"), (DOCUMENT, "@tools.r‸ead(1)")]
    {
        let problems = desk.ask(name, text, |draft, _, at| {
            _ = (draft.completions(at), draft.hover(at), draft.format(), draft.outline());
            draft.problems()
        });
        let said: Vec<_> = problems.iter().map(|it| (it.code.as_str(), it.severity)).collect();
        assert_eq!(said, [("unstarted-server", Severity::Note)]);
    }
    assert!(!desk.path("ran").exists() && !desk.path(".promptscript").exists());
}

#[test]
fn an_unsaved_text_stands_in_for_its_file() {
    let desk = Desk::new();
    let source = Source::new(SCRIPT, "\n\nimport \"lib/text.pscript\" as t; t.whisper(); give 1 to hail.mod;");
    assert_eq!(desk.codes(SCRIPT, source.text()), ["unknown-function", "unknown-module"]);
    let unsaved = [("lib/text.pscript", "\nfunction whisper() { return $lost; }"), ("greet.pscript", "workflow hail;")];
    let problems =
        Draft::new(&desk.runtime, &source).beside(unsaved.map(|(name, text)| Source::new(name, text))).problems();
    let [only] = &problems[..] else { panic!("{problems:?}") };
    assert_eq!(
        (only.message.as_str(), only.span.clone()),
        ("in lib/text.pscript, line 2: `$lost` has no value here", 0..0)
    );
}

#[test]
fn a_saved_workflow_is_read_again_whenever_it_changes() {
    let desk = Desk::new();
    let is_known = |name: &str| desk.codes(SCRIPT, &format!("give 1 to {name}.mod;")).is_empty();
    let long_ago = SystemTime::now() - Duration::from_secs(3600);
    // Every version has the same length and date, and is put in place as a tool that keeps dates would.
    for name in ["aaaaa", "bbbbb"] {
        fs::write(desk.path("new"), format!("workflow {name};")).unwrap();
        fs::File::open(desk.path("new")).unwrap().set_modified(long_ago).unwrap();
        fs::rename(desk.path("new"), desk.path("job.pscript")).unwrap();
        assert!(is_known(name) && is_known(name));
    }
    for name in ["ccccc", "ddddd"] {
        fs::write(desk.path("job.pscript"), format!("workflow {name};")).unwrap();
        assert!(is_known(name) && !is_known("bbbbb"));
    }
    fs::remove_file(desk.path("job.pscript")).unwrap();
    assert!(!is_known("ddddd"));
}

#[test]
fn a_called_workflow_is_checked_again_when_what_it_rests_on_changes() {
    let desk = Desk::new();
    let write = |name: &str, text: &str| fs::write(desk.path(name), text).unwrap();
    let job = "workflow job; import \"lib/own.pscript\" as own; own.f(); give to step.mod as $s: Row; return $s.a;";
    let sound = [
        ("job.pscript", job),
        ("lib/own.pscript", "function f() { }"),
        ("step.pscript", "workflow step;"),
        ("row.pscript", "type Row { a: text }"),
    ];
    sound.iter().for_each(|(name, text)| write(name, text));
    let broken = [
        ("workflow job; $a = $b;", "unknown-variable"),
        ("function g() { }", "unknown-function"),
        ("workflow step(size: number);", "missing-parameter"),
        ("type Row { b: text }", "unknown-field"),
    ];
    for ((name, mended), (text, code)) in sound.into_iter().zip(broken) {
        assert!(desk.codes(SCRIPT, "give to job.mod else { }").is_empty());
        write(name, text);
        assert_eq!(desk.codes(SCRIPT, "give to job.mod else { }"), [code]);
        write(name, mended);
    }
}

#[test]
fn a_script_that_is_dropped_into_the_workspace_is_no_saved_workflow() {
    let desk = Desk::new();
    for (folder, codes) in [("inbox/new", &["unknown-module"][..]), ("jobs", &[])] {
        fs::create_dir_all(desk.path(folder)).unwrap();
        fs::write(desk.path(folder).join("job.pscript"), "workflow dropped;").unwrap();
        assert_eq!(desk.codes(SCRIPT, "give to dropped.mod;"), codes);
    }
}

#[test]
fn a_text_that_has_left_its_tree_is_warned_of() {
    let desk = Desk::new();
    let stored = Source::new(DOCUMENT, "Go.");
    let tree = desk.runtime.view(&[], |view| promptscript_idyllic::Document::read(&stored, view.resolver()).unwrap());
    fs::write(desk.path("main.idyllic.json"), tree.to_json()).unwrap();
    assert!(desk.codes(DOCUMENT, "Go.").is_empty());
    assert_eq!(desk.codes(DOCUMENT, "Stay."), ["text-differs"]);
}
