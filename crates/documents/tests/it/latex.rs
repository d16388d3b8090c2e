//! `latex`: what is taken for the equation, and when a model is asked.

use promptscript_core::Message;
use proptest::prelude::*;
use serde_json::json;

use crate::host::Run;

/// The TeX that is set with no model to ask.
fn literal(request: &str) -> Option<String> {
    let run = Run::default();
    let result = run.call("latex", request, json!({"size": 6}));
    let asked = !run.prompts.lock().unwrap().is_empty();
    (!asked).then(|| result.unwrap().metadata.get("tex").unwrap().to_string())
}

#[test]
fn tex_alone_or_in_a_sentence_needs_no_model() {
    for (request, tex) in [
        (r"Make a Word document with the equation $e^{i\pi}+1=0$", r"e^{i\pi}+1=0"),
        (r"Show \[ \frac{a}{b} \] please", r"\frac{a}{b}"),
        (r"$$x^2$$", "x^2"),
        (r"\int_0^1 x \, dx = \frac{1}{2}", r"\int_0^1 x \, dx = \frac{1}{2}"),
        (r"\text{speed of $x$} = \frac{d}{t}", r"\text{speed of $x$} = \frac{d}{t}"),
        ("F = ma", "F = ma"),
        ("a + b", "a + b"),
        ("Make a Word document containing E = mc^2.", "E = mc^2"),
        ("Put y = sin x in a file called my_report.docx", "y = sin x"),
        (r"Typeset \begin{matrix} ab & cd \end{matrix} for me", r"\begin{matrix} ab & cd \end{matrix}"),
        (r"It costs $5 or $10, so show $p = 5n$, where $n$ is the count", "p = 5n"),
        ("$a=1$ and $b=2$", r"\begin{gathered}a=1\\[0.6em]b=2\end{gathered}"),
    ] {
        assert_eq!(literal(request).as_deref(), Some(tex), "{request}");
    }
}

#[test]
fn an_equation_in_words_goes_to_the_model() {
    for request in ["the quadratic formula", "the derivative of x^2", "x squared plus y = 4", "Make a Word document"] {
        assert_eq!(literal(request), None, "{request}");
    }
}

#[test]
fn a_model_is_shown_its_mistake_once() {
    let run = Run::default();
    run.replies.lock().unwrap().extend([json!({"tex": r"\half"}), json!({"tex": "$\u{c}rac{1}{2}$"})]);
    let result = run.call("latex", "one half", json!({})).unwrap();
    assert_eq!(result.metadata.get("tex").unwrap().to_string(), r"\frac{1}{2}");
    let prompt = run.prompts.lock().unwrap().pop().unwrap();
    assert!(matches!(prompt.messages[..], [_, Message::Assistant(_), Message::User(_)]));
    insta::assert_snapshot!("prompt", format!("{}\n\n{}", prompt.system, json!(prompt.messages[2])));

    run.replies.lock().unwrap().extend([json!({"tex": r"\half"}), json!({"tex": r"\half"}), json!({"tex": ""})]);
    assert_eq!(run.call("latex", "one half", json!({})).unwrap_err().kind, Some("invalid"));
    assert_eq!(run.call("latex", "a poem", json!({})).unwrap_err().kind, Some("no_equation"));
}

#[test]
fn tex_that_cannot_be_set_names_the_cause() {
    let nested = format!("{}x{}", "{".repeat(2000), "}".repeat(2000));
    for (tex, cause) in [
        (r"\input{notes.tex}", r"\input"),
        (r"\def\a{\a\a}\a", "expansions"),
        (r"\rule{9000em}{9000em}", "too large"),
        ("\u{c}rac{1}{2}", "control character"),
        ("$\\text{\u{10fffd}}$", "U+10FFFD"),
        (&nested, "limit"),
        (" ", "no equation"),
    ] {
        let failure = Run::default().call("latex", tex, json!({})).unwrap_err();
        assert!(failure.message.contains(cause), "{failure}");
    }
}

proptest! {
    #![proptest_config(crate::seeded(60))]

    #[test]
    fn any_request_gives_an_image_or_a_reason(request in r"([$\\{}^_=é ]|x|\\frac|word|\\\(){0,12}") {
        let run = Run::default();
        match run.call("latex", request, json!({"size": 6})) {
            Ok(result) => prop_assert!(run.bytes(&result.output).starts_with(b"\x89PNG")),
            Err(failure) => prop_assert!(!failure.message.contains("panic"), "{}", failure),
        }
    }
}
