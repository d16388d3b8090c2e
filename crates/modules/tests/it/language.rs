use promptscript_core::{CUT_OFF, Fault, Host, estimate_tokens};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::host::said;

fn shouting() -> Bench {
    Bench::plain().answering(|text| Ok(text.to_ascii_uppercase()))
}

fn book(paragraphs: usize) -> String {
    let paragraph = |n| format!("Paragraph {n} starts. {}It ends.", "More words follow here. ".repeat(n % 9 + 3));
    (0..paragraphs).map(paragraph).collect::<Vec<_>>().join("\n\n")
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_translation_drops_and_moves_nothing(
        pieces in prop::collection::vec(prop_oneof!["[a-z]{1,9} ", "[a-z]{300}", "[語文。😀é]{1,90}", "[0-9. \r\n\t]{1,5}", "\n\n"], 1..150),
        window in 300usize..1500,
    ) {
        let text = pieces.concat() + "end\n";
        let mut bench = shouting();
        bench.limits.window = window;
        let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
        let result = runtime.block_on(bench.call("translate", text.as_str(), json!({ "target": "zu" })));
        prop_assert_eq!(output(&result), json!(text.to_ascii_uppercase()));
        for prompt in bench.prompts() {
            prop_assert!(estimate_tokens(&prompt.system) + 3 * estimate_tokens(said(&prompt)) <= window);
        }
    }
}

#[tokio::test]
async fn a_long_text_is_cut_between_paragraphs() {
    let bench = shouting();
    let result = bench.call("translate", book(300), json!({ "language": "fr" })).await;
    assert_eq!(metadata(&result, "parts"), bench.prompts().len());
    assert!(bench.prompts().len() > 5);
    assert!(bench.prompts().iter().map(said).all(|part| part.starts_with("Paragraph") && part.ends_with("It ends.")));
}

#[tokio::test]
async fn parts_leave_room_under_the_limit_on_a_reply() {
    let mut bench = shouting();
    bench.limits.output = Some(400);
    output(&bench.call("translate", book(40), json!({})).await);
    assert!(bench.prompts().iter().all(|prompt| estimate_tokens(said(prompt)) <= 200));
}

#[tokio::test]
async fn a_part_whose_reply_is_cut_off_is_halved() {
    let limited = |text: &str| match text.len() {
        ..1000 => Ok(text.to_ascii_uppercase()),
        _ => Err(Fault::new(CUT_OFF, "cut off")),
    };
    let result = Bench::plain().answering(limited).call("translate", book(60), json!({})).await;
    assert_eq!(output(&result), book(60).to_ascii_uppercase());
}

#[tokio::test]
async fn one_failed_part_fails_the_whole_and_stops_new_ones() {
    let flaky = |text: &str| if text.contains("Paragraph 40 ") { Err(Fault::new("x", "no")) } else { Ok(text.into()) };
    let bench = Bench::plain().answering(flaky);
    fails(&bench.call("translate", book(3000), json!({})).await, "part 2 of ");
    assert!(bench.prompts().len() < 50);
}

#[tokio::test]
async fn the_target_is_the_parameter_then_the_request_then_the_setting() {
    let bench = Bench::new(json!({ "translate": { "target": "German" } })).saying("x");
    let cases = [
        ("Translate into French: hello", json!({ "target": "pt-BR" }), "pt"),
        ("Please translate this into isiZulu: I speak in English", json!({}), "zu"),
        ("How do you say \"in Spanish\" in Japanese?", json!({}), "ja"),
        ("Hello there.\n\nTranslate that from French to Brazilian Portuguese.", json!({}), "pt"),
        ("The menu was in Italian.", json!({}), "de"),
        ("Hello", json!({ "target": "Klingon" }), "Klingon"),
    ];
    for (text, params, target) in cases {
        assert_eq!(metadata(&bench.call("translate", text, params).await, "target"), target, "{text}");
    }
}

#[tokio::test]
async fn a_small_model_is_not_asked_for_a_language_that_it_lacks() {
    let mut bench = shouting();
    bench.limits.languages = Some(vec!["en".into()]);
    for params in [json!({ "target": "zu" }), json!({ "source": "Zulu" }), json!({ "target": "Klingon" })] {
        let result = bench.call("translate", "hello", params).await;
        fails(&result, "made for English only");
        assert_eq!(result.error_kind(), Some("unsupported_language"));
    }
    fails(&bench.call("summariser", "hello", json!({ "language": "fr" })).await, "not French");
    assert!(bench.prompts().is_empty());
}

#[tokio::test]
async fn a_summary_covers_every_paragraph_in_order_over_several_rounds() {
    // Each answer is the first and last number in its prompt, padded like a real note.
    let span = |text: &str| {
        let numbers: Vec<usize> = text.split([' ', '\n']).filter_map(|word| word.parse().ok()).collect();
        assert!(numbers.is_sorted());
        Ok(format!("{} to {} {}", numbers[0], numbers[numbers.len() - 1], "x".repeat(200)))
    };
    let mut bench = Bench::plain().answering(span);
    bench.limits.window = 1000;
    let result = bench.call("summariser", book(500), json!({})).await;
    assert!(output(&result).as_str().unwrap().starts_with("0 to 499 "));
    let prompts = bench.prompts();
    assert!(prompts.len() as u64 > metadata(&result, "parts").as_u64().unwrap() + 1);
    assert!((0..500).all(|n| prompts.iter().filter(|p| said(p).contains(&format!("Paragraph {n} "))).count() == 1));
    assert!(prompts.iter().all(|prompt| estimate_tokens(&prompt.system) + estimate_tokens(said(prompt)) < 800));
}

#[tokio::test]
async fn a_model_that_does_not_shorten_ends_the_summary() {
    fails(&shouting().call("summariser", book(600), json!({})).await, "does not shorten");
}

#[tokio::test]
async fn a_summary_reads_files() {
    let bench = shouting();
    let files =
        [("a.txt", "first"), ("b.md", "second")].map(|(name, text)| bench.create(name, text.as_bytes()).unwrap());
    assert_eq!(output(&bench.call("summariser", files[0].clone(), json!({})).await), "FIRST");
    fails(&bench.call("summariser", "a.txt", json!({})).await, "unpack.mod");
    let both = bench.call("summariser", files.map(Value::from).to_vec(), json!({})).await;
    assert_eq!(output(&both), "# A.TXT\n\nFIRST\n\n# B.MD\n\nSECOND");
}

#[tokio::test]
async fn empty_input_asks_no_model() {
    for module in ["translate", "summariser", "llm", "analyze", "coding", "geocoder"] {
        assert_eq!(Bench::plain().call(module, " \n", json!({})).await.error_kind(), Some("empty"), "{module}");
    }
}

#[tokio::test]
async fn a_call_or_a_setting_picks_the_role_and_an_instruction_can_stand_alone() {
    let bench = Bench::new(json!({ "llm": { "model": "cheap" } })).saying(" Hi ");
    assert_eq!(output(&bench.call("llm", "", json!({ "instruction": "Greet me" })).await), "Hi");
    bench.call("llm", "x", json!({ "model": "fast" })).await;
    let asked: Vec<_> = bench.prompts().iter().map(|prompt| format!("{}: {}", prompt.role, said(prompt))).collect();
    assert_eq!(asked, ["cheap: Greet me", "fast: x"]);
}

#[tokio::test]
async fn code_comes_bare_with_its_language() {
    let inner = "s = '''\n```\n'''";
    let cases = [("Python", "```python\nprint(1)\n```", "python", "print(1)"), ("", inner, "text", inner)];
    for (language, code, named, bare) in cases {
        let result =
            Bench::plain().saying(json!({ "language": language, "code": code })).call("coding", "x", json!({})).await;
        assert_eq!((output(&result), metadata(&result, "language")), (json!(bare), json!(named)));
    }
    fails(
        &Bench::plain().saying(json!({ "language": "c", "code": " " })).call("coding", "x", json!({})).await,
        "no code",
    );
}

#[tokio::test]
async fn prompts_read_well() {
    let mut bench = Bench::plain().saying(json!({ "language": "c", "code": "x" }));
    bench.call("translate", "Hello", json!({ "source": "en", "target": "zu", "instruction": "Be formal." })).await;
    bench.call("translate", "Say this in French: hello", json!({})).await;
    bench.call("summariser", book(200), json!({ "words": 50, "language": "af" })).await;
    bench.call("analyze", "1, 2, 9", json!({ "instruction": "Which is odd?" })).await;
    bench.call("coding", "Sort a list", json!({ "language": "C" })).await;
    bench.schema = Some(json!({ "type": "object" }).into());
    bench.call("extract", "Hello", json!({})).await;
    let mut systems: Vec<_> = bench.prompts().into_iter().map(|prompt| prompt.system).collect();
    systems.dedup();
    insta::assert_snapshot!(systems.join("\n-----\n"));
}
