//! The examples of the language reference, and the invoice project.

use std::fs::read_to_string;

use promptscript_core::Source;
use serde_json::{Value as Json, json};

use crate::support::{Ran, Scratch, repository, says};

/// A fenced block of a page, with the heading that it is under.
struct Block {
    heading: String,
    info: String,
    text: String,
}

fn page(name: &str) -> String {
    read_to_string(repository().join("docs").join(name)).unwrap()
}

fn blocks(name: &str) -> Vec<Block> {
    let (page, mut heading, mut blocks) = (page(name), "", Vec::new());
    let mut lines = page.lines();
    while let Some(line) = lines.next() {
        if line.starts_with('#') {
            heading = line.trim_start_matches(['#', ' ']);
        } else if let Some(info) = line.strip_prefix("```") {
            let text = lines.by_ref().take_while(|line| *line != "```").flat_map(|line| [line, "\n"]).collect();
            blocks.push(Block { heading: heading.into(), info: info.into(), text });
        }
    }
    blocks
}

/// The reply of a model that says yes to every judgement, and otherwise fills its schema with `record`.
fn answer(request: &Json, record: Json) -> wiremock::ResponseTemplate {
    let fields = request["response_format"]["json_schema"]["schema"]["properties"].as_object().unwrap();
    let verdict = fields.iter().find(|(_, field)| field["type"] == "boolean");
    says(request, verdict.map_or(record, |(name, _)| json!({ name: true })))
}

/// The words of a command line, in which double quotes keep a phrase together.
fn words(command: &str) -> Vec<&str> {
    let parts = command.split('"').enumerate();
    parts
        .flat_map(|(index, part)| if index % 2 == 1 { vec![part] } else { part.split_whitespace().collect() })
        .collect()
}

/// A run as the pages show it: an output a line, and how it ended unless it completed.
fn shown(ran: &Ran) -> String {
    let end = ran.end();
    let plain = |value: &Json| value.as_str().map_or_else(|| value.to_string(), String::from);
    let outputs = end["outputs"].as_array().unwrap().iter().map(|output| plain(&output["value"]));
    let error =
        (!end["error"].is_null()).then(|| format!("{}: {}", plain(&end["status"]), plain(&end["error"]["message"])));
    outputs.chain(error).map(|line| line + "\n").collect()
}

/// Runs each script of a page and compares it with the block after it. A block that names a file is saved as that file.
fn examples_hold(name: &str) {
    let project = Scratch::new("");
    let booking =
        json!({"guest": "Ada", "nights": 2, "arrives": "2031-03-09", "room": "double", "extras": [], "phone": null});
    let _model = project.serve("main", move |request| answer(request, booking.clone()));
    let (blocks, mut ran_any) = (blocks(name), false);
    for (index, block) in blocks.iter().enumerate() {
        if let Some((_, file)) = block.info.split_once(' ') {
            project.write(file, &block.text);
        } else if block.info == "pscript" {
            let stated =
                blocks.get(index + 1).filter(|next| next.info == "output").expect("an example states its output");
            let command =
                stated.text.strip_prefix("$ promptscript run main.pscript").and_then(|rest| rest.split_once('\n'));
            let (arguments, outputs) = command.unwrap_or(("", &stated.text));
            let ran = project.run(&block.text, &words(arguments));
            assert_eq!(shown(&ran), outputs, "{}\n{}", block.text, ran.stderr);
            assert!(!ran.stderr.contains("warning["), "{}", ran.stderr);
            let tidy = promptscript_script::format(&Source::new(name, &block.text)).unwrap();
            assert_eq!(tidy.replace(';', ""), block.text.replace(';', ""));
            ran_any = true;
        }
    }
    assert!(ran_any);
}

#[test]
fn the_language_page_holds() {
    examples_hold("language.md");
}

#[test]
fn the_tutorial_holds() {
    examples_hold("tutorial.md");
}

#[test]
fn the_workflows_page_holds() {
    examples_hold("workflows.md");
}

#[test]
fn the_functions_page_holds_and_lists_every_function() {
    examples_hold("functions.md");
    let page = page("functions.md");
    for function in promptscript_script::functions() {
        assert!(page.contains(&format!("`{}`", function.signature)), "{} is not listed", function.signature);
    }
}

#[test]
fn each_diagnostic_is_caused_by_its_example() {
    let project = Scratch::new("");
    let scripts = blocks("diagnostics.md").into_iter().filter(|block| block.info == "pscript");
    let wrong = scripts.filter_map(|Block { heading: code, text, .. }| {
        let ran = project.run(&text, &[]);
        let end = ran.end();
        let caused =
            end["error"]["code"] == code || (end["error"].is_null() && ran.stderr.contains(&format!("[{code}]")));
        (!caused).then(|| format!("{code}: {end}\n{}", ran.stderr))
    });
    assert_eq!(wrong.collect::<Vec<_>>().join("\n"), "");
}

#[test]
fn the_invoice_project_checks_totals_and_lists_its_failures() {
    let project = Scratch::example("invoices");
    project.write("inbox/scan.pdf", "%PDF-1.7 and nothing more");
    let _model = project.serve("main", |request| {
        let invoice = |vendor, number, total, amounts: &[f64]| {
            let lines: Vec<_> = amounts.iter().map(|amount| json!({"item": "goods", "amount": amount})).collect();
            json!({"vendor": vendor, "number": number, "issued": "2031-03-04", "currency": "EUR", "lines": lines, "tax": null, "total": total})
        };
        let record = match request.to_string() {
            asked if asked.contains("Heron Paper") => invoice(Some("Heron Paper"), Some("HP-2041"), Some(61.2), &[42.5, 18.7]),
            asked if asked.contains("Birch Couriers") => invoice(Some("Birch Couriers"), Some("7719"), Some(95.0), &[35.0, 24.0]),
            _ => invoice(None, None, None, &[]),
        };
        answer(request, record)
    });
    let outputs = project.cli(&["run", "main.pscript", "--file", "inbox", "--json"]).outputs();
    assert_eq!(
        project.read(outputs[0].as_str().unwrap()).lines().skip(1).collect::<Vec<_>>(),
        ["heron.txt,Heron Paper,HP-2041,2031-03-04,EUR,61.20"]
    );
    let failures = outputs[1]["failures"].as_array().unwrap();
    assert_eq!(
        failures.iter().map(|failure| &failure["file"]).collect::<Vec<_>>(),
        ["birch.txt", "lunch.txt", "scan.pdf"]
    );
    assert_eq!(failures[0]["problem"], "the lines and tax come to 59.00, but the total is 95.00");
    assert_eq!(outputs[1]["totals"], json!({"EUR": 61.2}));
}
