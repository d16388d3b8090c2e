//! `document_generator`: what each format holds.

use promptscript_core::{Failure, Value};
use proptest::prelude::*;
use serde_json::json;

use crate::host::{Run, part, png, warnings};

const REPORT: &str = "# Report\n\nSome **bold** and *slanted* text, with [a link](https://example.org/?a=1&b=2).\n\n\
    - one\n- two\n  1. first\n  2. second\n\n## Figures\n\n| Item | Price |\n| --- | --- |\n| Bolt | 1.20 |\n\n3. third";

fn generate(run: &Run, input: impl Into<Value>, format: &str) -> Value {
    run.output("document_generator", input, json!({"format": format}))
}

/// The text of a PDF that is made of `input`, or `None` where the system lacks the fonts.
fn through_pdf(input: impl Into<Value>) -> Option<String> {
    let run = Run::default();
    match run.call("document_generator", input, json!({"format": "pdf"})) {
        Err(Failure { kind: Some("missing_glyph"), message, .. }) => {
            eprintln!("SKIPPED: {message}");
            None
        }
        result => Some(run.unpacked(result.unwrap().output)),
    }
}

#[test]
fn markdown_becomes_real_structure_that_reads_back_the_same() {
    let run = Run::default();
    for format in ["docx", "html", "md"] {
        assert_eq!(run.unpacked(generate(&run, REPORT, format)).trim_end(), REPORT, "{format}");
    }
    let body = part(&run.bytes(&generate(&run, REPORT, "docx")), "word/document.xml");
    assert!(["Heading1", "<w:numPr>", "<w:tblHeader/>"].iter().all(|real| body.contains(real)));
}

#[test]
fn an_equation_is_placed_at_its_size_in_points() {
    let run = Run::default();
    let image = run.output("latex", r"$e^{i\pi}+1=0$", json!({}));
    let pixels = image::load_from_memory(&run.bytes(&image)).unwrap().width() as f64;
    let body = part(&run.bytes(&generate(&run, image, "docx")), "word/document.xml");
    let points = body.split("cx=\"").nth(1).unwrap().split('"').next().unwrap().parse::<f64>().unwrap() / 12_700.0;
    assert!((70.0..100.0).contains(&points), "{points}");
    assert_eq!((pixels / points * 72.0).round(), 600.0);
    assert!(body.contains(r#"descr="e^{i\pi}+1=0""#));
}

#[test]
fn data_becomes_tables_and_a_list_may_mix_in_images() {
    let run = Run::default();
    let rows = json!([{"name": "*Ann*", "age": 36}, {"name": "a|b", "tags": ["x", "y"]}]);
    let input = vec!["Intro".into(), run.file("chart.png", png(8, 8)), rows.into(), json!({"total": 2}).into()];
    assert_eq!(
        run.unpacked(generate(&run, input, "docx")),
        "Intro\n\n(picture: chart)\n\n| name | age | tags |\n| --- | --- | --- |\n| *Ann* | 36 |  |\n| a\\|b |  | x, y |\n\n\
         | total |\n| --- |\n| 2 |"
    );
    let record = json!({"id": 7, "lines": [{"n": 1}]});
    let markdown = run.text(&generate(&run, record, "md"));
    assert_eq!(markdown, "|  |  |\n| --- | --- |\n| id | 7 |\n\n## lines\n\n| n |\n| ---: |\n| 1 |\n");
}

#[test]
fn text_never_becomes_markup_and_nothing_is_fetched() {
    let run = Run::default();
    let text = "<img src=x onerror=y>\n\n[go](javascript:run()) ![logo](https://example.org/a.png) ![b](../b.png) <b>";
    for format in ["html", "md"] {
        let result = run.call("document_generator", text, json!({"format": format, "title": "<i>"})).unwrap();
        let page = run.text(&result.output);
        assert!(!page.contains("<img") && !page.contains("![") && !page.contains("<b>"), "{page}");
        assert!(!page.contains("href=\"javascript") && !page.contains("><i>") && page.contains("logo"), "{page}");
        assert_eq!(warnings(&result).lines().count(), 2);
    }
}

#[test]
fn prices_are_not_equations() {
    let run = Run::default();
    assert_eq!(run.unpacked(generate(&run, "From $5-$10, with $x^2$.", "docx")), "From $5-$10, with (picture: x^2).");
}

#[test]
fn the_name_gives_the_format_and_always_ends_in_it() {
    let name = |params| Run::default().output("document_generator", "Hi", params).to_string();
    assert_eq!(name(json!({})), "document.docx");
    assert_eq!(name(json!({"filename": "notes.md"})), "notes.md");
    assert_eq!(name(json!({"filename": "a.pdf", "format": "HTML"})), "a.pdf.html");
}

#[test]
fn a_pdf_holds_any_script_in_its_own_direction() {
    let scripts = [
        "هذه فقرة (قصيرة) فيها 2026 وكلمة Rust هنا.",
        "שלום עולם, מה שלומך?",
        "क्षत्रिय और कृष्ण की किताब",
        "你好，世界。",
    ];
    let text = scripts.join("\n\n");
    through_pdf(text.as_str()).inspect(|read| assert_eq!(read.replace("\n\n", "\n"), scripts.join("\n")));
}

#[test]
fn a_long_table_repeats_its_header_and_loses_no_row() {
    let tall = "word ".repeat(2000);
    let rows: Vec<_> =
        (0..90).map(|n| json!({"key": format!("k{n}."), "note": if n == 50 { &tall } else { "short" }})).collect();
    let Some(read) = through_pdf(json!(rows)) else { return };
    assert!((0..90).all(|n| read.contains(&format!("| k{n}. |"))));
    assert_eq!(read.matches("word").count(), 2000);
    assert!(read.matches("| key | note |").count() >= 4);
}

#[test]
fn what_cannot_be_written_names_the_cause() {
    let run = Run::default();
    let wide: serde_json::Map<_, _> = (0..60).map(|n| (n.to_string(), json!(n))).collect();
    for (input, cause) in [
        ("\u{10fffd}".into(), "U+10FFFD"),
        (" ".into(), "empty"),
        (run.file("cut.png", &png(64, 64)[..60]), "cut.png"),
        (vec![run.file("a.pdf", "")].into(), "unpack.mod"),
        ("x".repeat(17 << 20).into(), "16MiB"),
        ("a\n\n".repeat(250_001).into(), "250000 lines"),
        ("*a* ".repeat(500_001).into(), "1000000 signs"),
        (json!([wide]).into(), "60 columns"),
    ] {
        let failure = run.call("document_generator", input, json!({"format": "pdf"})).unwrap_err();
        assert!(failure.message.contains(cause) || failure.kind == Some("missing_glyph"), "{failure}");
    }
}

proptest! {
    #![proptest_config(crate::seeded(40))]

    #[test]
    fn any_markdown_gives_documents_that_keep_its_words(text in "([#>*`|<&\u{1}\n-]|\n\n|1\\. |- |  |ab ){0,30}") {
        let (run, text) = (Run::default(), format!("{text}\n\nlast"));
        for format in ["docx", "html"] {
            prop_assert!(run.unpacked(generate(&run, text.as_str(), format)).contains("last"));
        }
        prop_assert!(through_pdf(text).is_none_or(|read| read.contains("last")));
    }
}

#[test]
fn the_stars_of_a_product_are_not_emphasis() {
    let run = Run::default();
    let html = run.text(&generate(&run, "2*3*4\n\n2**8 or 2**16\n\n*so*", "html"));
    assert!(["2*3*4", "2**8 or 2**16", "<em>so</em>"].iter().all(|kept| html.contains(kept)), "{html}");
}

#[test]
fn the_items_of_a_list_keep_their_numbers() {
    let run = Run::default();
    for (text, shown) in
        [("7. a\n9. b\n10. c\n1. d", "7. a 9. b 10. c 1. d"), ("1. a\n1. b\n   - c\n1. d", "1. a 2. b - c 3. d")]
    {
        for format in ["docx", "html"] {
            let read = run.unpacked(generate(&run, text, format));
            assert_eq!(read.split_whitespace().collect::<Vec<_>>().join(" "), shown, "{format}");
        }
    }
}
