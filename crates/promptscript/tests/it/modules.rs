//! The standard modules, through the binary.

use std::fmt::Write;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use futures::executor::block_on;
use promptscript::{Offer, Param, Type};
use serde_json::{Value as Json, json};
use wiremock::matchers::any;
use wiremock::{Mock, MockServer, ResponseTemplate};

use crate::support::{Scratch, repository, says};

fn user_text(request: &Json) -> &str {
    request["messages"][1]["content"].as_str().unwrap()
}

/// The reference of one offer, in Markdown.
fn entry(offer: &Offer) -> String {
    let takes = if offer.input.is_empty() { "nothing".into() } else { Type::either(&offer.input) };
    let gives = if offer.needs_type { "the declared type".into() } else { offer.output.described() };
    let ai = if offer.ai { ", `ai`" } else { "" };
    let mut text = format!(
        "\n### {offer}\n\n{}.\n\nTakes {takes} and gives {gives}. `{}`{ai}.\n",
        offer.description, offer.effect
    );
    if !offer.params.is_empty() {
        text += "\n| Parameter | Type | Default | Meaning |\n| --- | --- | --- | --- |\n";
    }
    for Param { name, ty, description, required, default, aliases, choices, min, max, destination, .. } in &offer.params
    {
        let names: Vec<_> = [name].into_iter().chain(aliases).map(|name| format!("`{name}`")).collect();
        let choices: Vec<_> = choices.iter().map(|choice| format!("`{choice}`")).collect();
        let ty = match min.zip(*max) {
            _ if !choices.is_empty() => choices.join(", "),
            Some((min, max)) => format!("{ty}, {min} to {max}"),
            None if *destination => format!("{ty}, a destination"),
            None => ty.to_string(),
        };
        let default =
            if default.is_null() { if *required { "required" } else { "" }.into() } else { format!("`{default}`") };
        writeln!(text, "| {} | {ty} | {default} | {description} |", names.join(" or ")).unwrap();
    }
    text
}

#[test]
fn the_reference_is_current() {
    let offers = Scratch::new("").cli(&["modules", "--json"]).lines().into_iter();
    let entries: String = offers.map(|offer| entry(&serde_json::from_value(offer).unwrap())).collect();
    let path = repository().join("docs/modules.md");
    let page = std::fs::read_to_string(&path).unwrap();
    let (written, generated) = page.split_once("-->\n").unwrap();
    if std::env::var_os("UPDATE_DOCS").is_some() {
        return std::fs::write(path, format!("{written}-->\n{entries}")).unwrap();
    }
    assert!(generated == entries, "docs/modules.md is out of date: run this test with UPDATE_DOCS=1");
}

#[test]
fn the_settings_in_the_docs_are_valid() {
    for page in ["modules", "models", "mcp"] {
        let text = std::fs::read_to_string(repository().join(format!("docs/{page}.md"))).unwrap();
        for block in text.split("```toml\n").skip(1) {
            let settings = block.split_once("```").unwrap().0;
            assert_eq!(Scratch::new(settings).run("outputJson(1);", &[]).outputs(), json!([1]));
        }
    }
}

#[test]
fn files_are_filed_without_losing_one() {
    let scratch = Scratch::new("workspace = [\"inbox\", \"done\"]");
    for (path, text) in
        [("inbox/a (1).TXT", "new"), ("inbox/[old]/b.txt", "b"), ("inbox/c.csv", "c"), ("done/a (1).TXT", "old")]
    {
        scratch.write(path, text);
    }
    let script = r#"
        give null to files.mod.list as $found with folder="inbox", pattern="*.txt", recursive=true;
        foreach $file in $found { give $file to files.mod.move as $moved with folder="done"; outputText($moved.output.path); }
        give "inbox/c.csv" to files.mod.move as $renamed with name="d.csv";
        give $renamed to files.mod.save with folder="done/copies";
        give "text" to files.mod.save with folder="done", name="b.txt", overwrite=true;
        give "text" to files.mod.save as $up with folder="done", name="../inbox/" + "x.txt";
        give "text" to files.mod.save as $out with folder="else" + "where", name="x.txt";
        outputJson([$up.success, $out.success]);"#;
    let outputs = scratch.run(script, &[]).outputs();
    assert_eq!((&outputs[0], &outputs[2]), (&json!("done/b.txt"), &json!([false, false])));
    let paths = [outputs[1].as_str().unwrap(), "done/a (1).TXT", "inbox/d.csv", "done/copies/d.csv", "done/b.txt"];
    assert_eq!(paths.map(|path| scratch.read(path)), ["new", "old", "c", "c", "text"]);
    assert!(!scratch.path("inbox/a (1).TXT").exists());
}

#[test]
fn file_writer_never_overwrites() {
    let scratch = Scratch::new("");
    let script = r#"foreach $text in ["one", "two"] { give $text to file_writer.mod as $f with filename="a.txt"; outputFile($f); }"#;
    let outputs = scratch.run(script, &[]).outputs();
    assert_eq!([0, 1].map(|index| scratch.read(outputs[index].as_str().unwrap())), ["one", "two"]);
}

#[test]
fn memory_lasts_between_runs_of_one_session() {
    let scratch = Scratch::new("");
    let script = r#"
        give $prompt to memory.mod.append with key="said";
        give null to memory.mod.get as $all with key="said";
        give $all to chatbot_ngaka.mod as $said;
        give $said to echo.mod as $same;
        outputJson($same.output);"#;
    let say = |session, text| scratch.run(script, &["--session", session, "--prompt", text]);
    say("ann", "one");
    assert_eq!(say("bob", "two").outputs(), json!([["two"]]));
    let last = say("ann", "three");
    assert_eq!(
        (last.outputs(), &last.events("feedback")[0]["text"]),
        (json!([["one", "three"]]), &json!(r#"["one","three"]"#))
    );
}

#[test]
fn a_missing_setting_stops_a_run_before_it_starts() {
    let ran = Scratch::new("").run("give \"a fox\" to image_generator.mod as $image; outputImage($image);", &[]);
    ran.error("invalid");
    assert!(ran.stderr.contains("[modules.image_generator]"), "{ran:#?}");
}

#[test]
fn an_address_built_from_data_waits_unless_it_is_allowed() {
    let server = block_on(MockServer::builder().start());
    block_on(
        Mock::given(any())
            .respond_with(ResponseTemplate::new(404).set_body_json(json!({ "why": "gone" })))
            .mount(&server),
    );
    let scratch = Scratch::new(&format!(
        "[modules.http]\nhosts = [\"{}\"]\nallow = [\"{}/items/*\"]",
        server.address(),
        server.uri()
    ));
    let script = format!(
        "give null to http.mod.get as $r with url=\"{}/\" + $prompt; outputJson([$r.metadata.status, $r.metadata.body.why]);",
        server.uri()
    );
    assert_eq!(scratch.run(&script, &["--prompt", "items/7"]).outputs(), json!([[404, "gone"]]));
    scratch.run(&script, &["--prompt", "admin"]).question();
    assert_eq!(block_on(server.received_requests()).unwrap().len(), 1);
}

#[test]
fn extraction_is_repaired_and_never_filled_in() {
    let scratch = Scratch::new("");
    let _model =
        scratch.serve("main", |request| match (user_text(request), request["messages"].as_array().unwrap().len()) {
            ("bill for 1,200", 2) => says(request, r#"{"vendor": "Acme", "total": "a lot"}"#),
            ("bill for 1,200", _) => {
                says(request, "Here it is:\n```json\n{\"vendor\": \"Acme\", \"total\": 1200}\n```")
            }
            _ => says(request, r#"{"vendor": "Acme", "total": null}"#),
        });
    let script = r#"
        type Bill { vendor: text, total: number, due: date? }
        give "bill for 1,200" to extract.mod as $bill: Bill;
        give "letter" to extract.mod as $letter: Bill;
        outputJson([$bill.output.total, $bill.output.due, $letter.success, $letter.metadata.missing]);"#;
    assert_eq!(scratch.run(script, &[]).outputs(), json!([[1200, null, false, ["total"]]]));
}

/// Kills a run on a long text while its model stalls, resumes it, and gives its output, the text, and
/// the prompts that the model answered.
fn interrupted(module: &str, reply: fn(&str) -> String) -> (String, String, Vec<String>) {
    const ANSWERED: usize = 5;
    let text = (0..900)
        .map(|n| format!("Paragraph {n} of the book. {}", "Some more words. ".repeat(20).trim()))
        .collect::<Vec<_>>()
        .join("\n\n");
    let scratch = Scratch::new("");
    let (stalling, count, (stalled, stalls)) = (Arc::new(AtomicBool::new(true)), AtomicUsize::new(0), mpsc::channel());
    let (flag, (answered, answers)) = (stalling.clone(), mpsc::channel());
    let _model = scratch.serve("main", move |request| {
        if flag.load(SeqCst) && count.fetch_add(1, SeqCst) >= ANSWERED {
            stalled.send(()).unwrap();
            return says(request, "late").set_delay(Duration::from_secs(600));
        }
        answered.send(user_text(request).to_owned()).unwrap();
        says(request, reply(user_text(request)))
    });
    scratch.configure("window = 4096");
    scratch.write("book.txt", &text);
    scratch.write(
        "main.pscript",
        format!("give $file to unpack.mod as $text; give $text to {module}.mod as $r; outputText($r);"),
    );
    let mut process = scratch.command(&["run", "main.pscript", "--file", "book.txt"]).spawn().unwrap();
    // A part starts only when an earlier one is in the journal, so with all 16 places stalled, every reply is.
    for _ in 0..16 {
        stalls.recv_timeout(Duration::from_secs(60)).unwrap();
    }
    process.kill().unwrap();
    process.wait().unwrap();
    stalling.store(false, SeqCst);
    let run = scratch.cli(&["runs", "--json"]).lines()[0]["run"].as_str().unwrap().to_owned();
    let output = scratch.cli(&["resume", &run, "--json"]).outputs()[0].as_str().unwrap().into();
    (output, text, answers.try_iter().collect())
}

fn assert_each_paragraph_was_paid_for_once(text: &str, prompts: &[String]) {
    let mut asked: Vec<_> =
        prompts.iter().flat_map(|prompt| prompt.split("\n\n")).filter(|part| part.starts_with("Paragraph")).collect();
    let mut all: Vec<_> = text.split("\n\n").collect();
    asked.sort_unstable();
    all.sort_unstable();
    assert!(asked == all, "{} paragraphs were asked about, of {}", asked.len(), all.len());
}

#[test]
fn a_killed_translation_resumes_part_by_part() {
    let (output, text, prompts) = interrupted("translate", str::to_uppercase);
    assert!(output.trim() == text.to_uppercase());
    assert_each_paragraph_was_paid_for_once(&text, &prompts);
}

#[test]
fn a_killed_summary_resumes_part_by_part() {
    let (output, text, prompts) = interrupted("summariser", |text| format!("Gist of {} bytes.", text.len()));
    assert!(output.starts_with("Gist of"));
    assert_each_paragraph_was_paid_for_once(&text, &prompts);
}
