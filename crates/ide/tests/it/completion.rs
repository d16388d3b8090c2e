//! Each case is a text, the completions that must be there, and after `!` those that must not.

use promptscript_core::Source;
use promptscript_ide::Draft;

use crate::support::{DOCUMENT, Desk, SCRIPT};

fn check(name: &str, cases: &[(&str, &str)]) {
    let desk = Desk::new();
    let wrong = cases.iter().filter_map(|(text, wanted)| {
        let items = desk.ask(name, text, |draft, _, at| draft.completions(at).items);
        let labels: Vec<_> = items.iter().map(|item| item.label.as_str()).collect();
        let holds = |word: &str| word.strip_prefix('!').map_or(labels.contains(&word), |word| !labels.contains(&word));
        let is_right = if wanted.is_empty() { labels.is_empty() } else { wanted.split(' ').all(holds) };
        (!is_right).then(|| format!("{text}\n  wanted {wanted}\n  gave {labels:?}\n"))
    });
    assert_eq!(wrong.collect::<String>(), "");
}

#[test]
fn a_script_is_offered_modules_and_their_parameters() {
    check(
        SCRIPT,
        &[
            ("give $prompt to ‸", "translate.mod desk.mod.search greet.mod my-tool.mod tools.mod !desk.mod.new_ticket"),
            ("give to tr‸\n$a = 1;", "translate.mod"),
            ("give 1 to tr‸.mod as $a;", "translate desk !translate.mod"),
            ("give 1 to desk.‸", "mod"),
            ("give 1 to desk.mod.‸", "search reply !new_ticket"),
            ("on ‸", "desk.mod.new_ticket Run.Failed !translate.mod"),
            ("on desk.mod.‸ { }", "new_ticket !search"),
            ("on folder.mod.new_file with ‸ { }", "path"),
            ("give 1 ‸", "to"),
            ("give \"a\"‸", ""),
            ("give 1 to translate.mod with target=\"zu\"‸", ""),
            ("give 1 to translate.mod as $a ‸", "with retry else"),
            ("give 1 to translate.mod with ‸", "target tone"),
            ("give 1 to translate.mod as $a\n  with language=join([1, 2], \"\"), ‸;", "tone !target"),
            ("give 1 to greet.mod with ‸", "style"),
            ("give 1 to translate.mod with tone=‸", "\"formal\" $prompt"),
            ("give 1 to translate.mod with tone=\"‸\";", "formal plain !$prompt"),
            ("give 1 to translate.mod with target=join([1], ‸", "$prompt !tone"),
        ],
    );
}

#[test]
fn a_script_is_offered_what_is_in_scope() {
    check(
        SCRIPT,
        &[
            ("$a = 1;\noutputText($‸\n$b = 2;", "$a $prompt $files !$b"),
            ("$a = 1; foreach $item in [1] { $‸ }", "$a $item"),
            ("foreach $item in [1] { } $‸", "!$item $error"),
            ("$a = 1; function f($p) { return $‸ }", "$p !$a"),
            ("workflow w(size: number = 1);\nif (‸", "$size length true"),
            ("function mine() { }\n‸", "mine give outputText"),
            ("import \"lib/text.pscript\" as text;\n$a = text.‸", "shout !Bill"),
            ("import \"‸\" as text;", "lib/text.pscript greet.pscript"),
            ("give 1 to my-tool.mod as $b: ‸", "Bill text !image"),
            ("import \"lib/text.pscript\" as t; type A { b: [t.‸] }", "Line !shout"),
            ("workflow w takes ‸", "image Bill"),
            ("give 1 to my-tool.mod as $b: Bill; outputText($b.‸", "success output total lines"),
            ("give 1 to my-tool.mod as $b: Bill; $c = $b.output.lines[$b.lines[0].item.length].‸", "item !total"),
            ("foreach $f in $files { if ($f.‸", "name size !length"),
            ("// give 1 to ‸", ""),
            ("outputText(\"give 1 to ‸\");", ""),
            ("$a = 1‸;", ""),
        ],
    );
}

#[test]
fn a_document_is_offered_mentions_in_scope() {
    check(
        DOCUMENT,
        &[
            ("Read @‸", "sales History translate desk desk.reply greet load input !event !desk.new_ticket"),
            ("Go #as(plan).\n\nUse @‸ now.\n\nEnd #as(late).", "plan !late"),
            ("for each row in @sales {\n  Read @‸\n}", "row"),
            ("for each row in @sales {\n  Go #as(inner).\n}\n\nRead @‸", "sales !row !inner"),
            ("Go #as(plan).\n\nwatch @time(hourly) {\n  Read @‸\n}", "event !plan"),
            ("watch @time(hourly) {\n  Read @event.‸\n}", "lastRun"),
            ("watch @‸ {\n}", "time desk.new_ticket run.failed !sales"),
            ("watch @‸", "time desk.new_ticket !sales"),
            ("watch @Desk.‸ {\n}", "new_ticket !reply"),
            ("@Desk.‸", "search reply"),
            ("@History.‸", "append set"),
            ("Read @sales.‸", ""),
            ("Go #returns(Bill) #as(bill).\n\nPay @Bill.‸", "total lines"),
            ("@translate(input: @‸", "sales"),
            ("Read @[the figures](‸)", "sales"),
            ("Write to ann@‸", ""),
            ("<!-- @‸ -->", ""),
            ("```\n@‸\n```", ""),
            ("Plain wo‸rds.", ""),
        ],
    );
}

#[test]
fn a_document_is_offered_directives_arguments_and_headers() {
    check(
        DOCUMENT,
        &[
            ("Go #‸", "briefly as warmly"),
            ("Go #returns(‸", "Bill number"),
            ("Go #returns([‸]).", "Bill"),
            ("@translate(‸", "input target tone"),
            ("@translate(\"a\", Target: \"b\", ‸)", "tone !target !input"),
            ("@translate(tone: \"‸\")", "formal"),
            ("@translate(tone: ‸", "\"formal\""),
            ("@load(\"‸\")", "sales"),
            ("watch @folder.new_file(‸) {\n}", "path"),
            ("Go.\n\nde‸", "decision !watch"),
            ("Go on to the\nde‸", ""),
        ],
    );
}

#[test]
fn accepting_a_completion_replaces_what_was_typed() {
    let desk = Desk::new();
    for (name, before, label, after) in [
        (SCRIPT, "$é = 1; outputText($‸);", "$é", "$é = 1; outputText($é);"),
        (SCRIPT, "give 1 to my-t‸x;", "my-tool.mod", "give 1 to my-tool.mod;"),
        (SCRIPT, "give 1 to translate.mod with ta‸", "target", "give 1 to translate.mod with target="),
        (SCRIPT, "give 1 to translate.mod with ta‸=1", "target", "give 1 to translate.mod with target=1"),
        ("lib/a.pscript", "import \"../g‸\" as g;", "../greet.pscript", "import \"../greet.pscript\" as g;"),
        (SCRIPT, "import \"lib/te‸xt.pscript\" as g;", "greet.pscript", "import \"greet.pscript\" as g;"),
        (DOCUMENT, "Ask @desk.se‸ now.", "search", "Ask @desk.search now."),
        (DOCUMENT, "Ask @my-t‸ now.", "my-tool", "Ask @my-tool now."),
        (DOCUMENT, "Go #a‸", "as", "Go #as("),
    ] {
        let accepted = desk.ask(name, before, |draft, text, at| {
            let found = draft.completions(at);
            let item = found.items.iter().find(|item| item.label == label).unwrap_or_else(|| panic!("{before}"));
            [&text[..found.span.start], &item.text, &text[found.span.end..]].concat()
        });
        assert_eq!(accepted, after);
    }
}

#[test]
fn a_long_list_is_cut_to_what_is_typed() {
    let desk = Desk::new();
    let saved = (0..500).map(|n| Source::new(format!("w{n}.pscript"), format!("workflow job{n};")));
    let source = Source::new(SCRIPT, "give to job49");
    let draft = Draft::new(&desk.runtime, &source).beside(saved);
    let [all, narrowed] = [8, 13].map(|at| draft.completions(at));
    assert_eq!((all.items.len(), all.incomplete), (200, true));
    assert_eq!((narrowed.items.len(), narrowed.items[0].label.as_str()), (11, "job49.mod"));
}
