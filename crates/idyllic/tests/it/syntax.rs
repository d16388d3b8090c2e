//! Reading and printing text, and the stored tree.

use promptscript_core::{Json, Source};
use promptscript_idyllic::tree::{Inline, Kind};
use promptscript_idyllic::{Document, check, differs, format};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::support::{Engine, project, read, source};

fn kinds(text: &str) -> String {
    let kind = |node| serde_json::to_value(node).unwrap()["kind"].as_str().unwrap().to_owned();
    read(text).nodes().map(kind).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_statement_ends_where_a_reader_would_end_it() {
    for (text, expected) in [
        ("One sentence.\nAnother of the same paragraph.\n\nA second.", "prompt prompt"),
        ("@load(\"diary\")\n@load(\"budget\")\n@analyze both.", "call call call"),
        ("Write a note.\n@send it.", "prompt call"),
        ("#approve\n@send it.\n#optional", "call"),
        ("Write a note with\n@look and no more.", "prompt"),
        ("Write a note\n@send(\"x\")", "prompt call"),
        ("@send the note\nand the rest\n  In full\n- with a list\nThen rest.", "call prompt"),
        ("@mail(\n  \"x\",\n  to: \"a@example.org\",\n)\nThen rest.", "call prompt"),
        (
            "watch @time(daily 9am) {\n Load the list in @diary.\n Think.\n Think\n More.\n Update @History.\n}",
            "watch call prompt prompt call",
        ),
        ("Reply like this:\n{\n  \"a\": {\"b\": \"}\"}\n}", "prompt"),
        (
            "# Title\nText.\n\n---\n\nOther\n=====\n<!-- @send(\"x\") -->\n\n```\n@send(\"x\")\n```",
            "section prompt rule section comment code",
        ),
        ("Explain this:\n\n```c\nint main() {\n\n}\n```", "prompt"),
        ("Watch for trouble. In this case: decision makers wait.\n\n@diary was short; say why.", "prompt prompt"),
        ("Load the van.\n\nUpdate @diary figures in the note.", "prompt prompt"),
        (
            "\u{feff}decision {\r\n\tcase: a {\r\n\t\tGo.\r\n\t}\r\n\totherwise {\r\n\t}\r\n}\r\n",
            "decision case prompt otherwise",
        ),
        ("decision { <!-- why -->\ncase: a {<!-- so -->\nGo.\n}\n}", "decision comment case comment prompt"),
        ("", ""),
    ] {
        assert_eq!(kinds(text), expected, "{text}");
    }
}

#[test]
fn front_matter_does_not_run_and_is_kept_as_it_is() {
    let front = "---\n# By a tool\ntitle: Notes {draft}\ntags:\n  - \"@work\"\n\nauthor: ann\n---";
    for text in [format!("{front}\nGo."), format!("\u{feff}{front}\n\nGo.\n").replace('\n', "\r\n")] {
        assert_eq!(kinds(&text), "code prompt");
        assert_eq!(format(&source(&text), &project()).unwrap(), format!("{front}\n\nGo.\n"));
    }
    assert_eq!(kinds("---\ndate created: today\n..."), "code");
    for ruled in ["---\n\nNote: be kind.\n\n---", "---\nGo on.\n---", "---\nFirst, this: go.\n---"] {
        assert_eq!(kinds(ruled), "rule prompt rule");
    }
    assert_eq!(kinds("Go.\n\n---\na: b\n---"), "prompt rule prompt rule");
}

#[test]
fn everyday_marks_are_text() {
    for text in [
        "Ask ann@example.org, see example.org/@ann and page#top: 5 @ $3, our #1 pick in C# and F#.",
        "Paint it #fff or #c0ffee, and save it in \\\\server\\share\\new.",
        "Run `@x {y} #z` on {\"who\": \"@ann #go\"}.",
        "写一首关于春天的诗 🌱",
    ] {
        let document = read(text);
        assert_eq!(
            document.root().children[0].kind,
            Kind::Prompt { content: vec![Inline::Text(text.into())], quotes: vec![] }
        );
        assert_eq!(document.text().trim_end(), text);
    }
    let escaped = read("Tell \\@ann in \\#general about \\{x\\}.");
    assert!(
        matches!(&escaped.root().children[0].kind, Kind::Prompt { content, .. } if content[..] == [Inline::Text("Tell @ann in #general about {x}.".into())])
    );
}

#[test]
fn a_mention_ignores_case_and_stops_before_punctuation() {
    let tree = read("Use (@DIARY's @to-do), @budget-wise, with @Chat.SendMessage and @[my notes](diary).").to_json();
    let tree: Json = serde_json::from_str(&tree).unwrap();
    let targets =
        tree["root"]["children"][0]["content"].as_array().unwrap().iter().filter_map(|inline| inline.get("ref"));
    let names: Vec<_> = targets.flat_map(|target| target.as_object().unwrap().values()).collect();
    assert_eq!(names, ["diary", "to-do", "budget", "chat.send_message", "diary"]);
}

#[test]
fn formatting_separates_statements_and_keeps_comments() {
    let text =
        "#  Notes\n#kindly Draft it <!-- why --> #as(d) now.\n@send( input = @d ).\ndecision{\ncase:  a {\n@stop\n}\n}";
    let formatted = "# Notes\n\n<!-- why -->\n\nDraft it now #kindly #as(d).\n\n@send(input: @d)\n\ndecision {\n  case: a {\n    @stop\n  }\n}\n";
    assert_eq!(format(&source(text), &project()).unwrap(), formatted);
}

#[test]
fn a_text_differs_from_its_tree_only_in_what_it_says() {
    let tree = Source::new("main.idyllic.json", read("One.\n\n@look(\"a\")").to_json());
    assert!(differs(&tree, &source("One.\n@look( \"a\" )\n\n\n"), &project()).is_none());
    assert_eq!(differs(&tree, &source("One.\n\n@look(\"b\")"), &project()).unwrap().line(), Some(3));
    assert!(differs(&tree, &source("One."), &project()).is_some());
    assert!(differs(&tree, &source("One. {"), &project()).is_some());
}

#[test]
fn a_damaged_tree_is_refused_with_the_reason() {
    let good = read("One.\n\nDescribe @diary #approve.").to_json();
    for (from, to, reason) in [
        ("\"format\": 1", "\"format\": 2", "format 2"),
        ("\"n3\"", "\"n2\"", "two nodes"),
        ("\"directives\"", "\"directivs\"", "directivs"),
        ("\"approve\"", "\"aprove\"", "#aprove"),
        ("\"object\": \"diary\"", "\"object\": \"dairy\"", "@dairy"),
    ] {
        let checked = check(&Source::new("main.idyllic.json", good.replace(from, to)), &project());
        assert!(
            checked.program.is_none() && checked.diagnostics[0].message.contains(reason),
            "{}",
            checked.diagnostics[0]
        );
    }
}

#[test]
fn nesting_is_capped_at_a_depth_that_can_be_stored() {
    let nested = |depth| "for each x in @diary {\n".repeat(depth) + "@look({the @diary})\n" + &"}\n".repeat(depth);
    let (tree, mut stricter) = (Source::new("main.idyllic.json", read(&nested(32)).to_json()), project());
    assert!(check(&tree, &project()).program.is_some());
    stricter.limits.block_depth = 31;
    assert_eq!(check(&tree, &stricter).diagnostics[0].code, "too-deep");
    let errors = check(&source(&nested(100_000)), &project()).diagnostics;
    assert_eq!(errors.iter().map(|error| error.code.as_str()).collect::<Vec<_>>(), ["too-deep"]);
    let deep = format!("{{\"format\": 1, \"root\": {}", "{\"children\": [".repeat(100_000));
    assert_eq!(check(&Source::new("main.idyllic.json", deep), &project()).diagnostics[0].code, "invalid-tree");
}

#[test]
fn a_text_of_too_many_paragraphs_is_one_error() {
    let errors = check(&source(&"---\n".repeat(100_001)), &project()).diagnostics;
    assert_eq!(errors.iter().map(|error| error.code.as_str()).collect::<Vec<_>>(), ["too-large"]);
}

const WORDS: [&str; 40] = [
    "word",
    "Word",
    "é",
    ".",
    ",",
    ":",
    "(",
    ")",
    " ",
    " ",
    " ",
    " ",
    "\n",
    "\n  ",
    "\n- ",
    ".\nNext",
    "\n\n",
    "@diary",
    " @diary ",
    " @to-do",
    "@[a b](budget)",
    "@look ",
    "@look(\"a\\n\", depth: 2)",
    "@",
    "\\@x",
    "\\#x",
    "\\{",
    "\\}",
    "\\",
    "#1",
    " #briefly",
    " #as(x) ",
    "{a value}",
    "{the @diary}",
    "{\"a\": 1}",
    "`",
    "`@x`",
    "<!-- c -->",
    "Load ",
    "\n```\n@x {\n```\n",
];
const HEADERS: [&str; 3] = ["for each item in @diary", "watch @time(daily 9am)", "instructions"];

fn words() -> impl Strategy<Value = String> {
    prop::collection::vec(prop::sample::select(&WORDS[..]), 1..10).prop_map(|words| words.concat())
}

fn documents() -> impl Strategy<Value = String> {
    words().prop_recursive(3, 12, 3, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 1..4).prop_map(|parts| parts.join("\n\n")),
            (prop::sample::select(&HEADERS[..]), inner.clone())
                .prop_map(|(header, body)| format!("{header} {{\n{body}\n}}")),
            inner.prop_map(|body| format!("decision {{\ncase: @diary is \\{{odd {{\n{body}\n}}\notherwise {{\n}}\n}}")),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn printing_then_parsing_keeps_the_tree(text in documents()) {
        let Ok(document) = Document::read(&source(&text), &project()) else { return Ok(()) };
        let printed = document.text();
        let again = Document::read(&source(&printed), &project());
        prop_assert!(again.as_ref().is_ok_and(|again| again.root() == document.root()), "printed as {printed:?}");
        let stored = Document::from_json(&Source::new("main.idyllic.json", document.to_json())).unwrap();
        prop_assert_eq!(stored.root(), document.root());
        prop_assert_eq!(document.import(&source(&printed), &project()).unwrap().revision(), document.revision());
    }

    /// A resume is a second walk that is given the first one's outcomes, so it must ask for the same things.
    #[test]
    fn a_walk_ends_and_asks_for_the_same_things_each_time(text in documents()) {
        if check(&source(&text), &project()).program.is_none() {
            return Ok(());
        }
        let walk = |text: &str| {
            let mut engine = Engine::saying(serde_json::json!(vec!["said"; 9]));
            let end = engine.run(text);
            (end, engine.calls, serde_json::to_string(&engine.prompts).unwrap())
        };
        let first = walk(&text);
        prop_assert_eq!(&first, &walk(&text));
        prop_assert_eq!(&first, &walk(&format(&source(&text), &project()).unwrap()));
    }

    #[test]
    fn any_text_gives_a_program_or_an_error(text in "(@look|@diary|decision|case:|for each x in |watch |<!--|-->|[@#{}()\\[\\]\"`\\\\ \n\r:.,é=a-c\u{0}-]){0,30}") {
        let checked = check(&source(&text), &project());
        prop_assert_ne!(checked.program.is_some(), checked.diagnostics.iter().any(|found| found.is_error()));
        prop_assert!(checked.diagnostics.iter().all(|found| !found.to_string().is_empty()));
    }
}
