//! Mistakes that are found before a run, and what a document is said to be able to do.

use promptscript_core::Source;
use promptscript_idyllic::check;

use crate::support::{project, read, source};

#[test]
fn each_mistake_is_reported_once_with_the_way_out() {
    for (text, code, hint) in [
        ("Describe @diry.", "unknown-mention", "`@diary`"),
        ("Thank @alice.", "unknown-mention", "`\\@alice`"),
        ("@lok(\"a\")", "unknown-mention", "`@look`"),
        ("@Market.Price(\"a\")", "unknown-function", "`@market.prices`"),
        ("@Market(\"a\")", "unknown-function", "`@market.sell`"),
        ("Go #breifly.", "unknown-directive", "`#briefly`"),
        ("Go #retry.", "invalid-directive", "`#retry(3)`"),
        ("Go #model(big).", "unknown-model", "`fast`"),
        ("Go #parallel(2).", "misplaced-directive", "`#as`"),
        ("@look(\"a\")\n#approve\n@send(\"b\")", "misplaced-directive", "line"),
        ("Go {}.", "empty-braces", "`\\{`"),
        ("Go {a {b}}.", "nested-braces", "`\\{`"),
        ("Go {on.", "unbalanced-brace", "`\\{`"),
        ("decison {\n}", "malformed-block", "`decision {`"),
        ("if it rains {\n@stop\n}", "malformed-block", "`decision {`"),
        ("decision {\ncase: a {\n}", "unclosed-block", "`}`"),
        ("decision {\n}", "empty-decision", "`case:"),
        ("decision {\ncase: a {\n}\ncase: A. {\n}\n}", "duplicate-case", "reword"),
        ("case: a {\n}", "misplaced-block", "`decision {`"),
        ("watch @time(daily 9am) {\nwatch @time(daily 9am) {\n}\n}", "misplaced-block", "top level"),
        ("watch @time(soon) {\n}", "invalid-schedule", "every day"),
        ("watch @diary {\n}", "not-an-event", "@time"),
        ("watch @Chat.NewMessage(from: {a friend}) {\n}", "invalid-filter", "decision"),
        ("@look(“a”)", "malformed-call", "like this"),
        ("@look(\"a\", dept: 1)", "unknown-parameter", "`depth`"),
        ("@look(\"a\", depth: 9)", "invalid-parameter", ""),
        ("@look(\"a\", \"b\")", "duplicate-argument", "name"),
        ("@look", "missing-argument", "`@look(input: …)`"),
        ("@draw(\"a\") #as(picture)\n\n@look @picture.", "incompatible-input", "modules"),
        ("Draft.\n\n@mail the draft.", "missing-destination", "`@mail(to:"),
        ("@Chat.SendMessage(\"a\")", "missing-destination", "[modules.chat]"),
        ("@Chat.SendMessage(\"a\", chat: {someone})", "missing-destination", "leave it out"),
        ("@look(@x)\n\nGo #as(x).", "out-of-scope", "below"),
        ("Go #as(x).\n\nwatch @time(daily 9am) {\n@look(@x)\n}", "out-of-scope", "watch"),
        ("for each x in @diary {\n}\n\n@look(@x)", "out-of-scope", "for each"),
        ("Go #as(diary).", "name-taken", "another"),
        ("Describe @event.", "misplaced-mention", "`@input`"),
        ("Read it #returns(Bill) #as(bill).\n\n@look(@bill.totl)", "unknown-field", "`total`"),
        ("Update @diary.", "read-only", "log"),
        ("@load(\"diry\")", "unknown-mention", "`@diary`"),
        ("@stop if it rains.", "unused-words", "decision"),
        ("Draft.\n\nDo not use @send.", "negated-tool", "leave"),
        ("First @send(\"a\"), then rest.", "call-in-prose", "start a paragraph"),
        ("Load @diary and write a poem about it.", "unused-words", "paragraph"),
        ("decision {\ncase: a {\n}\n}", "single-case", "otherwise"),
        ("decision {\ncase: a {\n@send(\"a\")\n}\ncase: b {\n}\n}", "no-otherwise", "otherwise"),
        ("decision {\ncase: @input is kind {\n@send(\"a\")\n}\notherwise {\n}\n}", "unguarded-write", "#approve"),
        ("decision {\ncase: a {\nGo #as(x).\n}\ncase: b {\n}\n}\n\n@look(@x)", "maybe-missing", "#as(x)"),
        ("@load(\"diary\")\n\nwatch @time(daily 9am) {\nRead the diary.\n}", "not-loaded", "`@diary`"),
        ("@stop\n\nGo.", "unreachable", "decision"),
        ("watch @Run.Failed {\n@Chat.SendMessage(\"a\")\n}", "missing-destination", "[modules.chat]"),
        ("watch @time(weekdays) {\n}", "assumed-time", "weekdays at 9am"),
        ("instructions { Be kind. }", "malformed-block", "line of its own"),
        ("for each x in @diary { Read it. }", "malformed-block", "line of its own"),
        ("decision {\ncase: a { Go. }\n}", "malformed-block", "line of its own"),
        ("Draft a reply\n@send the reply.", "call-in-prose", "blank line"),
        ("@send(\"a\")\n# approve", "spaced-directive", "`#approve`"),
        ("Draft it # as(reply)", "spaced-directive", "`#as(reply)`"),
        ("Draft it.#approve", "attached-mark", "space"),
        ("总结@diary的内容", "attached-mark", "space"),
        ("Compare @diary,@budget, for zoë@diary.org and [this](#only).", "attached-mark", "space"),
    ] {
        let found = check(&source(text), &project()).diagnostics;
        assert_eq!(found.iter().map(|found| found.code.as_str()).collect::<Vec<_>>(), [code], "{text}");
        assert!(found[0].hint.as_deref().unwrap_or_default().contains(hint), "{}", found[0]);
    }
}

#[test]
fn a_trees_mistakes_are_shown_in_its_text() {
    let tree = read("One.\n@look(\"a\", dept: 1)").to_json();
    let error = &check(&Source::new("main.idyllic.json", tree), &project()).diagnostics[0];
    let place = error.place.as_ref().unwrap();
    assert_eq!((place.line(), &place.source.text()[place.span.clone()]), (3, "dept: 1"));
}

#[test]
fn the_summary_counts_calls_and_holds_the_authors_addresses() {
    let text = "@look(\"a\")\n\n@mail it to ann@example.org.\n\nCheck @Market.\n\nfor each x in [1, 2] {\n@send(@x)\n}";
    let summary = check(&source(text), &project()).summary;
    let calls = summary.calls.iter().filter(|call| call.what.module != "unpack");
    let calls: Vec<_> = calls.map(|call| format!("{} {} {:?}", call.what.name(), call.least, call.most)).collect();
    assert_eq!(calls, ["look 1 Some(1)", "mail 1 Some(1)", "market.prices 0 None", "send 2 Some(2)"]);
    assert!(summary.literals.contains("ann@example.org"));
}
