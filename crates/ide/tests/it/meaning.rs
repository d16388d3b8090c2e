//! Hover, definitions and the outline.

use crate::support::{DOCUMENT, Desk, SCRIPT};

/// Each case is a text, something that its hover says, and the file and the rest of the line where it is defined.
fn check(name: &str, cases: &[(&str, &str, &str)]) {
    let desk = Desk::new();
    let wrong = cases.iter().filter_map(|(marked, says, defined)| {
        let (hover, place) = desk.ask(name, marked, |draft, text, at| {
            let place = draft.definition(at).map(|it| {
                let file = std::fs::read_to_string(desk.path(&it.file)).unwrap_or(text.into());
                format!("{}: {}", it.file, file[it.span.start..].lines().next().unwrap())
            });
            (draft.hover(at).map(|it| format!("{}\n{}", it.signature, it.documentation)), place)
        });
        let (hover, place) = (hover.unwrap_or_default(), place.unwrap_or_default());
        let is_right = hover.contains(says)
            && place.starts_with(defined)
            && (hover.is_empty(), place.is_empty()) == (says.is_empty(), defined.is_empty());
        (!is_right).then(|| format!("{marked}\n  gave {hover:?} at {place:?}\n"))
    });
    assert_eq!(wrong.collect::<String>(), "");
}

#[test]
fn the_names_of_a_script_are_explained() {
    check(
        SCRIPT,
        &[
            ("$a = 1;\n$a = [\"x\"];\noutputJson($‸a);", "$a: [text]", "main.pscript: $a = 1"),
            ("give 1 to translate.mod as $‸t;", "$t: result of text", "main.pscript: $t;"),
            ("$i = 1;\nforeach $i in $files { $b = $i‸; }", "$i: file", "main.pscript: $i in"),
            ("$p = 1;\nfunction f($p, $q) { return $‸p; }", "$p: any", "main.pscript: $p, $q"),
            ("outputText($pro‸mpt);", "The request", ""),
            ("$a = sl‸ice([1], 0);", "slice(x, start, end?)", ""),
            ("/// Doubles.\nfunction two($n) { }\nt‸wo(1);", "function two($n)\nDoubles.", "main.pscript: two($n) {"),
            ("import \"lib/text.pscript\" as t; t.sh‸out(1);", "Says it loudly.", "lib/text.pscript: shout("),
            ("import \"lib/te‸xt.pscript\" as t;", "shout, Bill", "lib/text.pscript: ///"),
            ("import \"lib/text.pscript\" as t; ‸t.shout(1);", "lib/text.pscript", "lib/text.pscript: ///"),
            ("give 1 to tra‸nslate.mod;", "• target: text — The language", "promptscript.toml: translate]"),
            ("give 1 to my-to‸ol.mod;", "my-tool.mod: text → json", "tool.pscript: my-tool takes"),
            ("give 1 to desk.mod.re‸ply;", "It changes something", "promptscript.toml: reply ="),
            ("give 1 to translate.mod with lang‸uage=\"zu\";", "The language", "promptscript.toml: target ="),
            ("give 1 to gr‸eet.mod;", "Greets someone.", "greet.pscript: greet("),
            ("give 1 to greet.mod with st‸yle=1;", "style: text = \"warm\"", "greet.pscript: style:"),
            ("on desk.mod.new_‸ticket { }", "A ticket came in", "promptscript.toml: new_ticket"),
            ("give 1 to my-tool.mod as $b: Bi‸ll;", "type Bill {", "lib/text.pscript: Bill {"),
            ("give 1 to my-tool.mod as $b: Bill; $t = $b.to‸tal;", "With tax", "lib/text.pscript: total:"),
            ("outputText(\"sli‸ce\"); // slice", "", ""),
            ("outputText(1); // sli‸ce", "", ""),
        ],
    );
}

#[test]
fn the_names_of_a_document_are_explained() {
    check(
        DOCUMENT,
        &[
            ("Read @Sa‸les.", "the file sales.csv\nSales by month", "promptscript.toml: sales]"),
            ("@load(\"sa‸les\")", "Sales by month", "promptscript.toml: sales]"),
            ("Read @[my fig‸ures](sales).", "Sales by month", "promptscript.toml: sales]"),
            ("Old #as(a).\n\nNew #returns(Bill) #as(a).\n\nUse @‸a #as(a).", "@a: Bill", "main.idyllic: New"),
            ("Go #returns(Bill) #as(a).\n\nUse @a.to‸tal.", "@a.total: number", "main.idyllic: Go"),
            ("@Desk.Re‸ply(ticket: 1)", "@desk.reply: text → text", "promptscript.toml: reply ="),
            ("@Desk.Reply(tic‸ket: 1)", "ticket: number", "promptscript.toml: ticket ="),
            ("Look on @de‸sk.", "• search", "promptscript.toml: desk]"),
            ("@gre‸et(\"a\")", "Greets someone.", "greet.pscript: greet("),
            ("@History.App‸end(1)", "to the end of History", "promptscript.toml: History]"),
            ("watch @Desk.New‸Ticket {\n}", "A ticket came in", "promptscript.toml: new_ticket"),
            ("Go #war‸mly.", "Use a warm tone.", "promptscript.toml: warmly"),
            ("Go #appr‸ove.", "Waits for a person", ""),
            ("Go #returns([Bi‸ll]).", "type Bill", "lib/text.pscript: Bill {"),
            ("Read sa‸les.", "", ""),
        ],
    );
}

#[test]
fn the_outline_lists_what_a_text_declares() {
    let desk = Desk::new();
    let names = |name, text| {
        desk.ask(name, text, |draft, _, _| draft.outline().into_iter().map(|it| it.name).collect::<Vec<_>>())
    };
    let script = "workflow w;\ntype T { a: text }\n$broken = ;\nfunction f() { }\non desk.mod.new_ticket { }";
    assert_eq!(names(SCRIPT, script), ["w", "T", "f", "desk.mod.new_ticket"]);
    let document = "# Plan\n\nRead @nothing #as(a).\n\nwatch @time(hourly) {\n}";
    assert_eq!(names(DOCUMENT, document), ["Plan", "@a", "watch @time(hourly)"]);
}
