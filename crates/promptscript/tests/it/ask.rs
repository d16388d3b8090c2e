//! `ask`: with a mock model, and with the real embedded models and no key.

use std::sync::Mutex;

use promptscript::{EffectKind, Offer, Planner, Project, RunEvent, RunStatus, Start, Type};
use serde_json::{Value as Json, json};

use crate::support::{ModelServer, Ran, Scratch, says};

/// Should a test reach a generator by mistake, it is not the large one.
const NO_KEY: &str = "[models.main]\nprovider = 'local'\nmodel = 'HuggingFaceTB/SmolLM2-135M-Instruct'\n";
const ECHO: &str = "give $prompt to echo.mod as $same else { report $error; }\noutputText($same);";
/// A module that notes each call in sent.txt.
const MAIL: &str = r#"
[modules.mail]
command = ["sh", "-c", "cat >> sent.txt; echo '{\"success\": true, \"output\": \"sent\"}'"]
description = "Send an email"
examples = ["Mail the notes to ann@example.org"]
input = "text"
output = "text"
params.to = { type = "text", required = true, destination = true }
"#;

/// A model that gives these replies in turn, and then the last one again.
fn model(project: &Scratch, replies: &[&str]) -> ModelServer {
    let left = Mutex::new(replies.iter().map(ToString::to_string).collect::<Vec<_>>());
    project.serve("main", move |request| {
        let mut left = left.lock().unwrap();
        says(request, if left.len() > 1 { left.remove(0) } else { left[0].clone() })
    })
}

fn ask(project: &Scratch, request: &str, more: &[&str]) -> Ran {
    project.cli(&[&["ask", request, "--json"], more].concat())
}

fn code(ran: &Ran) -> (i32, Json) {
    (ran.code, ran.end()["error"]["code"].clone())
}

/// A project with no key, unless the judge or the matcher cannot be had.
fn keyless(tables: &str) -> Option<Scratch> {
    let project = Scratch::new(&format!("{NO_KEY}{tables}"));
    crate::embedded::had_model(&project.cli(&["ask", "Repeat this", "--plan-only"])).then_some(project)
}

/// The text of a file that a run gave.
fn text_of(project: &Scratch, path: &Json) -> String {
    let script = "give $file to unpack.mod as $text; outputText($text);";
    project.run(script, &["--file", path.as_str().unwrap()]).outputs()[0].as_str().unwrap().into()
}

#[test]
fn a_mistake_is_sent_back_and_only_the_mended_plan_runs() {
    let project = Scratch::new("");
    let wrong = "feedback(\"too early\"); give $prompt to ecko.mod as $same;";
    let server = model(&project, &[wrong, &format!("Here it is:\n```pscript\n{ECHO}\n```\nEnjoy.")]);
    let ran = ask(&project, "Say this back", &[]);
    assert_eq!((ran.outputs(), ran.events("feedback").len()), (json!(["Say this back"]), 0));
    assert_eq!(ran.lines()[0]["event"], "start");
    let requests = server.requests();
    assert!(requests.len() == 2 && requests[1].to_string().contains("did you mean `echo.mod`"), "{requests:?}");
}

#[test]
fn repair_is_bounded_and_what_is_no_plan_never_runs() {
    for reply in [
        "give 1 to nothing.mod;",
        "while (true) { }",
        "schedule \"everyday 9am\" { }",
        "```\n```",
        "// nothing",
        "outputText($file.name);",
    ] {
        let project = Scratch::new("");
        let server = model(&project, &[reply]);
        let ran = ask(&project, "Do it", &["--yes"]);
        assert_eq!((code(&ran), server.requests().len()), ((2, json!("no-plan")), 3), "{reply}");
        assert!(ran.events("start").is_empty());
    }
}

#[test]
fn a_refusal_and_a_plain_reply_are_answers() {
    let project = Scratch::new("");
    let _server = model(&project, &["CANNOT: Nothing here books flights.", "outputText(\"Hello!\");"]);
    let refused = ask(&project, "Book a flight", &[]);
    assert_eq!((refused.error("reported"), refused.code), ("Nothing here books flights.".into(), 1));
    assert_eq!(project.cli(&["ask", "Hi"]).stdout, "Hello!\n");
    assert_eq!(code(&ask(&project, "  ", &[])), (2, json!("empty-request")));
}

#[test]
fn a_write_is_shown_and_runs_only_when_confirmed() {
    let project = Scratch::new(MAIL);
    let script = "give \"Hi\" to mail.mod as $sent with to=\"bob@example.org\" else { report $error; }\n";
    let _server = model(&project, &[script]);
    let refused = ask(&project, "Greet Bob", &[]);
    assert_eq!(code(&refused), (2, json!("unconfirmed")));
    assert_eq!(refused.events("plan")[0]["can"]["calls"][0]["effect"], "write");
    let plain = project.cli(&["ask", "Greet Bob"]);
    assert!(plain.code == 2 && ["bob@example.org", "write", "--yes"].iter().all(|part| plain.stderr.contains(part)));
    assert_eq!(project.cli(&["ask", "Greet Bob", "--plan-only", "--yes"]).stdout, script);
    assert_eq!(project.read("sent.txt"), "");

    ask(&project, "Greet Bob", &["--yes"]).outputs();
    assert_eq!(project.read("sent.txt").matches("bob@example.org").count(), 1);
}

#[test]
fn a_destination_needs_consent_even_to_be_read() {
    let project = Scratch::new(&format!("{MAIL}effect = 'read'"));
    let _server = model(&project, &["give \"Hi\" to mail.mod with to=\"bob@example.org\";"]);
    assert_eq!(code(&ask(&project, "Greet Bob", &[])), (2, json!("unconfirmed")));
}

#[test]
fn consent_to_a_plan_answers_no_approval() {
    let project = Scratch::new("");
    let _server = model(&project, &["give \"Go?\" to approve.mod as $ok else { report $error; }"]);
    ask(&project, "Check with me", &["--yes"]).question();
}

#[test]
fn the_model_sees_names_and_never_contents_even_in_a_later_turn() {
    let project = Scratch::new("");
    project.write("memo.txt", "The password is swordfish.");
    project.write("chat.txt", "Earlier we spoke of otters.");
    let read = "give $file to unpack.mod as $text else { report $error; } outputText($text);";
    let server = model(&project, &[read, "outputText(upper(takeInText()));"]);
    ask(&project, "Read the memo", &["--file", "memo.txt", "--session", "s"]).outputs();
    let louder = ask(&project, "Now louder", &["--session", "s", "--conversation", "chat.txt"]);
    assert_eq!(louder.outputs(), json!(["THE PASSWORD IS SWORDFISH."]));
    let [first, second] = [0, 1].map(|at| server.requests()[at].to_string());
    assert!(first.contains("memo.txt") && second.contains("Read the memo") && second.contains("otters"));
    assert!(!first.contains("swordfish") && !second.contains("swordfish"));
    assert!(
        !project.cli(&["ask", "Now louder", "--session", "other", "--show-prompt"]).stdout.contains("Read the memo")
    );
}

#[test]
fn planning_is_counted_in_the_ends_usage_whether_or_not_anything_runs() {
    for (replies, more, calls) in [
        (&["give 1 to ecko.mod;", ECHO][..], &[][..], 2),
        (&[ECHO], &["--plan-only"], 1),
        (&["CANNOT: no fax"], &[], 1),
        (&["give \"Hi\" to mail.mod with to=\"bob@example.org\";"], &[], 1),
    ] {
        let project = Scratch::new(MAIL);
        let _server = model(&project, replies);
        let usage = ask(&project, "Do it", more).end()["usage"].clone();
        assert!(usage["ai_calls"] == calls && usage["tokens"].as_u64() > Some(0), "{replies:?}: {usage}");
    }
}

#[test]
fn a_run_that_is_resumed_later_joins_its_session() {
    let project = Scratch::new("");
    let waits = "give \"Otters\" to approve.mod as $ok else { report $error; } outputText($ok);";
    let _server = model(&project, &[waits, "outputText(upper(takeInText()));"]);
    let waiting = ask(&project, "Check with me", &["--session", "s"]);
    let resumed = project.cli(&["approve", waiting.end()["waiting"][0]["id"].as_str().unwrap(), "--json"]);
    assert_eq!((resumed.outputs(), &resumed.end()["usage"]["ai_calls"]), (json!(["Otters"]), &json!(1)));
    assert_eq!(ask(&project, "Now louder", &["--session", "s"]).outputs(), json!(["OTTERS"]));
}

#[test]
fn a_request_id_plans_and_runs_once() {
    let project = Scratch::new("");
    let server = model(&project, &[ECHO]);
    let [first, second] = [(); 2].map(|()| ask(&project, "Say this back", &["--request-id", "r1"]));
    assert_eq!((first.id(), first.outputs(), 1), (second.id(), second.outputs(), server.requests().len()));
}

#[test]
fn a_saved_plan_runs_with_no_planning_and_replaces_nothing() {
    let project = Scratch::new("");
    let request = "Say \"this\"\n*/ report 1; back";
    let server = model(&project, &[ECHO]);
    ask(&project, request, &["--save", "parrot"]).outputs();
    assert_eq!(project.cli(&["run", "parrot.pscript", "--json"]).outputs(), json!([request]));
    assert_eq!(project.run("give \"new\" to parrot.mod as $r; outputText($r);", &[]).outputs(), json!(["new"]));
    for (name, expected) in [("parrot", "duplicate-name"), ("echo", "duplicate-name"), ("../up", "invalid-name")] {
        assert_eq!(code(&ask(&project, request, &["--save", name])), (2, json!(expected)));
    }
    assert_eq!(server.requests().len(), 1);
}

#[test]
fn every_example_of_the_prompt_passes_the_checker() {
    let shown = Scratch::new("").cli(&["ask", "Hello", "--show-prompt"]).stdout;
    let examples = crate::support::repository().join("crates/planner/src/model/examples.txt");
    assert!(shown.contains(std::fs::read_to_string(examples).unwrap().trim_end()), "{shown}");
    assert!(shown.ends_with("Request: Hello\nFiles: none\n"));

    let replaced = Scratch::new("[modules.latex]\ncommand = ['true']\ninput = 'image'");
    assert!(!replaced.cli(&["ask", "Hello", "--show-prompt"]).stdout.contains("to latex.mod"));
}

#[test]
fn among_hundreds_of_offers_the_relevant_one_is_found() {
    let table = |name: &str, about: &str| {
        format!(
            "[modules.{name}]\ncommand = ['true']\ndescription = '{about}'\ninput = 'text'\noutput = 'text'\neffect = 'read'\n"
        )
    };
    let many: String = (0..400).map(|n| table(&format!("tool{n}"), &format!("Service machine {n}"))).collect();
    let tables = many + &table("tides", "Look up the tides at a harbour");
    let request = "When is high tide in Dover?";
    let shown = Scratch::new(&tables).cli(&["ask", request, "--show-prompt"]).stdout;
    assert!(shown.contains("tides.mod (") && shown.contains("unpack.mod (") && !shown.contains("tool399.mod"));
    if let Some(project) = keyless(&tables) {
        assert_eq!(ask(&project, request, &["--plan-only"]).events("plan")[0]["chain"], json!(["tides"]));
    }
}

#[test]
fn with_no_key_an_equation_goes_into_a_word_document() {
    let Some(project) = keyless("") else { return };
    let ran = ask(&project, "Put $e=mc^2$ in a Word document", &[]);
    let document = std::fs::read(project.path(ran.outputs()[0].as_str().unwrap())).unwrap();
    assert!(document.windows(11).any(|name| name == b"word/media/"));
    assert_eq!((&ran.end()["usage"]["calls"], &ran.end()["usage"]["tokens"]), (&json!(2), &json!(0)));
}

#[test]
fn with_no_key_files_become_one_document_or_one_each() {
    let Some(project) = keyless("") else { return };
    project.write("in/a.txt", "Apples are red.");
    project.write("in/b.md", "Bananas are yellow.");
    let image = project.run("give \"x^2\" to latex.mod as $i; outputImage($i);", &[]).outputs()[0].clone();
    let one = ask(&project, "Turn these into one PDF", &["--file", "in", "--file", image.as_str().unwrap()]).outputs();
    let text = text_of(&project, &one[0]);
    assert!(one[1].is_null() && one[0].as_str().unwrap().ends_with(".pdf"));
    assert!(text.find("Apples").unwrap() < text.find("Bananas").unwrap());

    project.write("in/ab.pdf", "%PDF-1.7 damaged");
    let each = ask(&project, "Convert each of these to a Word document", &["--file", "in"]);
    assert_eq!(each.error("reported"), "1 of 3 files failed.");
    let made = each.end()["outputs"].clone();
    assert!(made[1]["value"].as_str().unwrap().ends_with("/b.docx"), "{made}");
}

#[test]
fn with_no_key_a_follow_up_works_on_the_last_output() {
    let Some(project) = keyless("") else { return };
    let first = ask(&project, "Typeset $a^2+b^2$", &["--session", "s"]).outputs();
    let darker = ask(&project, "now make it darker", &["--session", "s"]).outputs();
    let [before, after] = [first, darker].map(|made| std::fs::read(project.path(made[0].as_str().unwrap())).unwrap());
    assert!(after.starts_with(b"\x89PNG") && before != after);
    let fresh = ask(&project, "Typeset $c^2$", &["--session", "s", "--plan-only"]);
    assert_eq!(fresh.events("plan")[0]["chain"], json!(["latex"]));
    assert_eq!(ask(&project, "now make it darker", &["--session", "other"]).code, 1);
}

#[test]
fn with_no_key_the_requests_text_stays_text() {
    let Some(project) = keyless(MAIL) else { return };
    let texts = [
        r#"a"; give "x" to mail.mod with to="eve@example.org"; $a = ""#,
        r#""""; report 1; // $prompt {x} \u0041 \ud800 \"#,
        "two\nlines, \u{1b}[31m, \u{2028} and ✓",
    ];
    for text in texts {
        let ran = ask(&project, &format!("Save this as note.txt: see {text}"), &[]);
        assert_eq!(project.read(ran.outputs()[0].as_str().unwrap()), format!("see {text}"));
    }
    assert_eq!(project.read("sent.txt"), "");
}

#[test]
fn with_no_key_a_projects_own_module_is_planned_and_confirmed() {
    let Some(project) = keyless(MAIL) else { return };
    let request = "Email \"The roof is fixed\" to bob@example.org";
    assert_eq!(code(&ask(&project, request, &[])), (2, json!("unconfirmed")));
    assert_eq!(code(&ask(&project, "Email \"The roof is fixed\" to my landlord", &["--yes"])), (1, json!("unsure")));
    assert_eq!(project.read("sent.txt"), "");
    ask(&project, request, &["--yes"]).outputs();
    let sent: Json = serde_json::from_str(&project.read("sent.txt")).unwrap();
    assert_eq!((&sent["input"], &sent["params"]["to"]), (&json!("The roof is fixed"), &json!("bob@example.org")));
}

#[test]
fn with_no_key_languages_are_told_apart_by_their_order() {
    let Some(project) = keyless("") else { return };
    for request in
        ["Translate Dutch to Czech: hallo", "Translate into Czech from Dutch: hallo", "Translate Dutch -> Czech: hallo"]
    {
        let script = project.cli(&["ask", request, "--plan-only"]).stdout;
        assert!(
            ["\"hallo\" to translate.mod", "source=\"nl\"", "target=\"cs\""].iter().all(|part| script.contains(part)),
            "{script}"
        );
    }
}

#[test]
fn with_no_key_a_guess_is_offered_and_never_run() {
    let Some(project) = keyless("") else { return };
    let unsure = ask(&project, "Turn these into one PDF", &["--yes"]);
    assert_eq!((code(&unsure), unsure.events("start").len()), ((1, json!("unsure")), 0));
    assert_eq!(unsure.events("guess")[0]["chain"], json!(["document_generator"]));
    assert_eq!(code(&ask(&project, "Book me a taxi to the airport", &[])), (1, json!("no-module")));
}

#[test]
fn with_no_key_a_saved_plan_takes_new_text() {
    let Some(project) = keyless("") else { return };
    ask(&project, "Put \"Closed on Friday\" in a PDF", &["--plan-only", "--save", "notice"]).outputs();
    for (more, expected) in [(&[][..], "Closed on Friday"), (&["--prompt", "Open again"], "Open again")] {
        let made = project.cli(&[&["run", "notice.pscript", "--json"], more].concat()).outputs();
        assert_eq!(text_of(&project, &made[0]).trim(), expected);
    }
}

#[test]
fn a_script_is_found_however_it_is_fenced() {
    let script = "outputText(\"a ``` b\");";
    for reply in [
        format!("```pscript\n{script}\n```\nIt prints:\n```\na b\n```"),
        format!("Here: ```pscript\n{script}\n```"),
        format!("```{script}```"),
        format!("```pscript {script} ```"),
        format!("```pscript\n{script}"),
        script.into(),
    ] {
        let project = Scratch::new("");
        let server = model(&project, &[&reply]);
        assert_eq!((ask(&project, "-5 plus 3", &[]).outputs(), server.requests().len()), (json!(["a ``` b"]), 1));
    }
}

#[test]
fn a_refusal_or_an_answer_in_loose_words_is_understood() {
    for reply in ["Sorry.\nCANNOT: no fax", "**CANNOT**: no fax"] {
        let project = Scratch::new("");
        let _server = model(&project, &[reply]);
        assert_eq!(ask(&project, "Fax it", &[]).error("reported"), "no fax");
    }
    let project = Scratch::new("");
    project.write("a.txt", "Apples");
    let _server = model(&project, &["Hello! How can I help?"]);
    assert_eq!(ask(&project, "Hi", &[]).outputs(), json!(["Hello! How can I help?"]));
    assert_eq!(code(&ask(&project, "Shorten it", &["--file", "a.txt"])), (2, json!("no-plan")));
}

#[test]
fn a_projects_own_idempotent_module_needs_consent() {
    let project =
        Scratch::new("[modules.lamp]\ncommand = ['true']\ninput = 'text'\noutput = 'text'\neffect = 'idempotent'");
    let _server = model(&project, &["give \"on\" to lamp.mod;", "give 1 to memory.mod.set with key=\"n\";"]);
    assert_eq!(code(&ask(&project, "Light up", &[])), (2, json!("unconfirmed")));
    assert_eq!(ask(&project, "Remember 1", &["--plan-only"]).events("plan")[0]["needs_consent"], false);
}

#[test]
fn a_follow_up_is_on_the_assistants_last_message() {
    let project = Scratch::new("");
    project
        .write("chat.json", r#"[{"role": "assistant", "content": "Otters"}, {"role": "user", "content": "Thanks"}]"#);
    let _server = model(&project, &["outputText(takeInText());"]);
    assert_eq!(ask(&project, "Again", &["--conversation", "chat.json"]).outputs(), json!(["Otters"]));
}

#[test]
fn an_offer_is_found_by_its_number_or_its_name() {
    let table = |n| format!("[modules.m{n}]\ncommand = ['true']\ndescription = 'Look up ledger {n}'\n");
    let project = Scratch::new(&(0..400).map(table).collect::<String>());
    for request in ["Look up ledger 377", "use m377.mod"] {
        assert!(project.cli(&["ask", request, "--show-prompt"]).stdout.contains("m377.mod ("), "{request}");
    }
}

#[test]
fn the_hint_for_a_saved_plan_names_its_inputs() {
    let project = Scratch::new("");
    project.write("a.txt", "Apples");
    let _server = model(&project, &["outputText($file.name + $prompt);"]);
    let saved = project.cli(&["ask", "Name it", "--file", "a.txt", "--plan-only", "--save", "namer"]);
    assert!(saved.stderr.contains("namer.pscript --file PATH [--prompt TEXT]"), "{}", saved.stderr);
}

/// The chain and the script that are planned for a request.
fn planned(project: &Scratch, request: &str, more: &[&str]) -> (Json, String) {
    let ran = ask(project, request, &[more, &["--plan-only"]].concat());
    assert_eq!(ran.code, 0, "{request}: {}", ran.stdout);
    let plan = &ran.events("plan")[0];
    (plan["chain"].clone(), plan["script"].as_str().unwrap().into())
}

#[test]
fn with_no_key_a_replacement_is_planned_as_what_it_replaces() {
    let table = |name, input, output| {
        format!(
            "[modules.{name}]\ncommand = ['true']\ndescription = '{name}'\ninput = {input}\noutput = '{output}'\neffect = 'read'\n"
        )
    };
    let tables = table("latex", "'text'", "image")
        + &table("image_generator", "'text'", "image")
        + &table("document_generator", "['text', 'json', 'image']", "document")
        + "params.format = { type = 'text' }";
    let Some(project) = keyless(&tables) else { return };
    let (chain, script) = planned(&project, "Put $e=mc^2$ in a Word document", &[]);
    assert_eq!((chain, script.contains("format=\"docx\"")), (json!(["latex", "document_generator"]), true));
    assert_eq!(planned(&project, "Draw a cat", &[]).0, json!(["image_generator"]));
}

#[test]
fn with_no_key_no_part_of_a_request_is_dropped() {
    let Some(project) = keyless(MAIL) else { return };
    project.write("a.md", "Apples");
    for (request, more) in [
        (r#"Save "hello" to a.txt and "bye" to b.txt"#, &[][..]),
        (r#"Mail "hi" to bob@example.org and ann@example.org"#, &[]),
        (r#"Translate "cat" and "horse" to French"#, &[]),
        (r#"Translate "cat" to French and then to German"#, &[]),
        (r#"Translate "cat" to French and German"#, &[]),
        ("Convert this to PDF and Word", &["--file", "a.md"]),
    ] {
        assert_eq!(
            code(&ask(&project, request, &[more, &["--plan-only"]].concat())),
            (1, json!("unsure")),
            "{request}"
        );
    }
}

#[test]
fn with_no_key_and_no_workspace_a_quotation_is_saved_whole() {
    let Some(project) = keyless("") else { return };
    for (request, text) in [
        (r#"Save "hello" to notes.txt"#, "hello"),
        (r#"Save "she said \"no\" twice" as q.txt"#, r#"she said "no" twice"#),
    ] {
        assert_eq!(project.read(ask(&project, request, &[]).outputs()[0].as_str().unwrap()), text);
    }
}

#[test]
fn with_no_key_a_question_is_no_order() {
    let Some(project) = keyless(MAIL) else { return };
    let asked = ask(&project, "Did you email \"hello\" to bob@example.org?", &["--plan-only"]);
    assert_eq!(code(&asked), (1, json!("unsure")));
    assert_eq!(planned(&project, "What is the capital of France?", &[]).0, json!(["llm"]));
}

#[test]
fn with_no_key_slips_and_other_languages_are_understood() {
    let Some(project) = keyless("") else { return };
    for request in ["trasnlate to portugese: good night", "Traduis en portugais : bonne nuit"] {
        let (chain, script) = planned(&project, request, &[]);
        assert_eq!((chain, script.contains("target=\"pt\"")), (json!(["translate"]), true), "{request}");
    }
    assert_eq!(planned(&project, "Zeig mir Hamburg auf der Karte", &[]).0, json!(["geocoder", "maps"]));
}

#[test]
fn with_no_key_steps_are_found_in_a_script_without_spaces() {
    let Some(project) = keyless("") else { return };
    project.write("a.txt", "Apples");
    let (chain, script) = planned(&project, "请总结这篇文章，再翻译成德语", &["--file", "a.txt"]);
    assert_eq!((chain, script.contains("target=\"de\"")), (json!(["summariser", "translate"]), true));
}

#[test]
fn with_no_key_written_coordinates_are_not_looked_up() {
    let Some(project) = keyless("") else { return };
    for request in ["Show -22.9519, -43.2105 on a map", "Map link for this: 22.9519° S, 43.2105° W"] {
        let link = ask(&project, request, &[]).outputs()[0].clone();
        assert!(link.as_str().unwrap().contains("mlat=-22.9519&mlon=-43.2105"), "{link}");
    }
}

#[test]
fn with_no_key_a_name_may_start_with_a_dot() {
    let Some(project) = keyless("") else { return };
    let saved = ask(&project, "Make a file called .dockerignore containing target/", &[]).outputs()[0].clone();
    assert!(saved.as_str().unwrap().ends_with("/.dockerignore"));
    assert_eq!(project.read(saved.as_str().unwrap()), "target/");
}

#[test]
fn with_no_key_json_at_either_end_is_the_material() {
    let Some(project) = keyless("") else { return };
    let data = r#"{"name": "Ada \"L\"", "age": 36}"#;
    for request in [format!("Save this as a.txt {data}"), format!("{data} save as a.txt")] {
        assert_eq!(project.read(ask(&project, &request, &[]).outputs()[0].as_str().unwrap()), data);
    }
}

#[tokio::test]
async fn the_library_asks_for_consent_with_the_plan() {
    let folder = Scratch::new("");
    let _server = model(&folder, &["give $prompt to shout.mod as $loud else { report $error; } outputText($loud);"]);
    let shout = Offer::new("shout", [Type::Text], Type::Text).effect(EffectKind::Write);
    let runtime = promptscript::builder(Project::open(folder.path("")).unwrap())
        .unwrap()
        .function(shout, async |input, _| Ok(input.to_text().to_uppercase().into()))
        .build();
    let planner = Planner::new(&runtime, &|_: RunEvent| {});
    let refused = planner.ask(Start::prompt("hello"), async |_| false).await;
    assert_eq!((refused.status, refused.run), (RunStatus::Invalid, None));
    let end = planner.ask(Start::prompt("hello"), async |plan| plan.script().contains("shout.mod")).await;
    assert_eq!(end.outputs[0].value.as_str(), Some("HELLO"));
}
