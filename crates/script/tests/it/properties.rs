//! What holds for any script: random ones, and random damage to them.

use promptscript_core::{Limits, List, Object, Source, Value};
use promptscript_script::{format, functions};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use crate::world::{Project, Ran};

const VARIABLES: [&str; 4] = ["$a", "$b", "$c", "$d"];

/// Gives the variables values whose types the checker cannot know, so that it lets wrong uses through.
const PRELUDE: &str = r#"function any($x) { return $x; }
$a = any(2); $b = any("zoë"); $c = any([1, {k: 2}]); $d = any({k: [0.5]});
"#;

fn config(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() }
}

fn expression() -> impl Strategy<Value = String> {
    let literals = [
        "0",
        "1",
        "-3",
        "2.5",
        "1e300",
        "18446744073709551615",
        "5ms",
        "\"\"",
        "\"k\"",
        "\"FAIL\"",
        "\"SLOW\"",
        "\"2030-01-31\"",
        "null",
        "true",
        "[]",
        "$lastoutput",
        "$error",
    ];
    let leaf = prop_oneof![
        select(VARIABLES.to_vec()).prop_map(String::from),
        select(literals.to_vec()).prop_map(|l| format!("any({l})"))
    ];
    let operators = ["+", "+", "-", "*", "/", "%", "==", "<", "&&", "||", "??", "~="];
    let calls: Vec<_> = functions()
        .skip_while(|f| f.name != "length")
        .filter(|f| f.name != "sleep")
        .map(|f| (f.name, f.signature.split([',', '(']).filter(|part| *part != ")").count() - 1))
        .collect();
    leaf.prop_recursive(3, 12, 3, move |inner| {
        prop_oneof![
            (inner.clone(), select(operators.to_vec()), inner.clone())
                .prop_map(|(a, op, b)| format!("any({a} \n {op} {b})")),
            (inner.clone(), inner.clone()).prop_map(|(a, b)| format!("any([{a}, // item\n{{k: {b}}}])")),
            (inner.clone(), inner.clone()).prop_map(|(a, b)| format!("{a}[{b}]")),
            (inner.clone(), select(vec!["k", "output", "length"])).prop_map(|(a, field)| format!("{a}.{field}")),
            (select(calls.clone()), proptest::collection::vec(inner, 3))
                .prop_map(|((name, count), args)| format!("any({name}({}))", args[..count].join(","))),
        ]
    })
}

fn script() -> impl Strategy<Value = String> {
    let simple = [
        "# = @",
        "#+=@",
        "#[@] = #",
        "#.k = append(#.k, @)",
        "outputJson(@)",
        "give @ to send.mod as #",
        "give @\nto echo.mod",
        "sleep(20ms)",
        "if (@) { report # }",
    ];
    let simple =
        (select(simple.to_vec()), select(VARIABLES.to_vec()), expression(), select(vec![";", "\n", "; // note\n\n\n"]))
            .prop_map(|(form, variable, value, end)| form.replace('#', variable).replace('@', &value) + end);
    let compound = [
        "if (@) {#}\nelse {%}",
        "repeat 2 {# if (@) { break } %}",
        "foreach $a in any([1, @]) {# if ($a) { continue } %}",
        "try {#} catch {%}",
        "try {#} catch { } try {%} catch { }",
        "within 25ms {#} else {%}",
        "try { transaction { give 1 to send.mod undo { give @ to send.mod } # } } catch {%}",
        "parallel foreach $e in range(3) limit 2 { sleep($e / 99); give @ to send.mod; yield $e } #",
        "transaction { parallel { give @ to send.mod undo { sleep(9ms) } within 15ms { give $b to send.mod } } # }",
    ];
    let statement = simple.prop_recursive(3, 16, 2, move |inner| {
        (select(compound.to_vec()), expression(), inner.clone(), inner).prop_map(|(form, value, a, b)| {
            let part = |c: char| match c {
                '@' => value.clone(),
                '#' => a.clone(),
                '%' => b.clone(),
                c => c.into(),
            };
            form.chars().map(part).collect::<String>() + "\n"
        })
    });
    proptest::collection::vec(statement, 1..5).prop_map(|statements| format!("{PRELUDE}{}", statements.concat()))
}

/// Statements that change `$s` and `$l` at their ends, among all that can see a variable. `«»` marks the operand that
/// lets the change be made in place.
fn changes_at_the_ends() -> impl Strategy<Value = String> {
    let simple = [
        "$s = \"é\" + «$s»;",
        "$s = $n + «$s»;",
        "$s = $n + 1 + «$s» + \">\";",
        "$s = \"<\" + $n + «$s» + $l;",
        "$s = slice($s, 0, 1) + «$s»;",
        "try { $s = any(null) + «$s»; } catch { }",
        "$s += \"z\";",
        "$s = \"\";",
        "$s = slice(«$s», 1);",
        "$l = [$n, [$s]] + «$l»;",
        "$l = slice(«$l», 1);",
        "$l = slice(«$l», $n - 2, -1);",
        "$l = append($l, $n);",
        "$s = slice(«$s», $n * 7 - 9);",
        "$s = join(range(120), \"é\") + $s; $s = slice(«$s», 2);",
        "outputJson([«$s».length, length(«$s»), «$s»[$n], slice(«$s», $n, 9), slice(«$s», -2), «$s» == \"\"]);",
        "if («$s» && !startsWith(«$s», \"é\")) { $n++; }",
        "$l = append(append(«$l», $n), $n);",
        "$l = «$l» + [$n] + [length($s)];",
        "$l = append(append(«$l», 1), length($l));",
        "$o = {l: append(«$o.l», $n), s: «$o.s» + $n + \"!\", k: $o.k};",
        "$o = {l: append(«$o.l», 1), s: $o.s + length($o[\"l\"]), k: $o.k};",
        "$o[$n] = («$o[$n]» ?? range(20)) + [$n];",
        "$o.s = «$o.s» + \"-\" + $o.l.length;",
        "$o.k = grow(«$o.k», $n);",
        "$part = «$o.l» ?? []; $part = append($part, $n); $o.l = $part;",
        "$part = «$o.l»; $kept = $o; $o.l = $part;",
        "$k = \"l\"; $part = «$o[$k]»; $k = \"k\"; $o[$k] = $part;",
        "$kept = [$s, $l, $o];",
        "$n++;",
        "outputJson([$s, $l]);",
        "give $s to echo.mod as $r; $s = $r + «$s»;",
        "$s = wrap($s);",
        "foreach $w in [\"a\", \"b\"] { outputText($w); $w = $n + «$w»; }",
        "parallel foreach $w in [1] { $own = $s; $own = \"-\" + «$own»; outputText($own); }",
        "parallel { $s = \"|\" + «$s»; $n++; }",
        "try { transaction { give 1 to send.mod undo { give $s to send.mod } $s = \"t\" + «$s»; give \"FAIL\" to send.mod } } catch { }",
    ];
    let statement = select(simple.to_vec()).prop_map(String::from).prop_recursive(2, 8, 3, |inner| {
        let blocks = ["repeat 3 { # }", "if ($n % 2 == 0) { # }", "try { # $n = $n / any(0); } catch { }"];
        (select(blocks.to_vec()), proptest::collection::vec(inner, 1..4))
            .prop_map(|(block, inside)| block.replace('#', &inside.join("\n")))
    });
    let prelude = "function any($x) { return $x; }
        function wrap($t) { $t = \"(\" + «$t»; return $t + \")\"; }
        function grow($list, $x) { return append($list, $x); }
        $o = {l: range(20), s: join(range(120), \"-\"), k: range(30)};
        $s = \"s\"; $l = range(9); $n = 0; $kept = null;";
    proptest::collection::vec(statement, 1..8)
        .prop_map(move |all| format!("{prelude}\n{}\noutputJson([$s, $l, $o, $kept]);", all.join("\n")))
}

#[test]
fn changes_at_the_ends_take_work_in_line_with_their_number() {
    for change in [
        "$a = range(N); while ($a.length > 0) { $first = $a[0]; $a = slice($a, 1); }",
        "$a = range(N); while (length($a) > 0) { $a = slice($a, 0, -1); }",
        "$a = []; foreach $i in range(N) { $a = [$i] + $a; }",
        "$s = \"\"; foreach $i in range(N) { $s = $i + \", \" + $s; } outputJson($s.length);",
        "$s = \"\"; $piece = \"a piece\"; repeat N { $s = $piece + $s; }",
        "$s = \"\"; repeat N { $s = \"<div>\" + $s + \"</div>\"; }",
        "$s = join(range(N), \"é\"); while ($s != \"\") { $piece = slice($s, 0, 5); $s = slice($s, 5); }",
        "$s = join(range(N), \"\"); while (length($s) > 0 && $s[0] != \"x\") { $s = slice($s, 4); }",
        "$a = []; foreach $i in range(N) { $a = append(append($a, $i), $i); }",
        "$a = []; foreach $i in range(N) { $a = $a + [$i] + [$i]; }",
        "$o = {all: [], n: 0}; foreach $i in range(N) { $o = {all: append($o.all, $i), n: $o.n + 1}; }",
        "$o = {}; foreach $i in range(N) { $o[$i % 2] = ($o[$i % 2] ?? []) + [$i]; }",
        "$o = {}; foreach $i in range(N) { $o[$i % 2] = ($o[$i % 2] ?? \"\") + $i + \", \"; }",
        "$o = {}; foreach $i in range(N) { $l = $o[$i % 2] ?? []; $l = append($l, $i); $o[$i % 2] = $l; }",
        "function add($l, $x) { return append($l, $x); } $o = {l: []}; repeat N { $o.l = add($o.l, 1); }",
    ] {
        let ran = crate::world::ends(&change.replace('N', "30000"), "completed");
        assert!(ran.yields < 40, "{} yields in {change}", ran.yields);
    }
    let endless = project(None).run("$s = \"\"; $t = join(range(99), \",\"); repeat 400 { $s = $t + $s; }");
    assert!(endless.end.contains("output_size"), "{}", endless.end);
}

fn project(cancel_at: Option<u64>) -> Project {
    Project {
        limits: Limits { loop_iterations: 500, output_size: 50_000, ..Limits::default() },
        cancel_at,
        ..Project::default()
    }
}

/// What a run did. Errors quote the layout, so values count only in a script that cannot get at one.
fn behaviour(script: &str) -> impl PartialEq + std::fmt::Debug + use<> {
    let ran = project(None).run(script);
    let counts = (ran.events.len(), ran.calls.len(), ran.millis, ran.end.split(' ').next().map(String::from));
    (counts, (!script.contains("$error") && !script.contains("FAIL")).then_some((ran.calls, ran.outputs)))
}

fn assert_formats_well(script: &str) {
    let Ok(tidy) = format(&Source::new("a", script)) else { return };
    assert_eq!(format(&Source::new("a", tidy.as_str())).unwrap(), tidy, "{script}");
    let ink = |text: &str| text.replace(|c: char| c.is_whitespace() || c == ';', "");
    assert_eq!(ink(&tidy), ink(script));
    assert_eq!(behaviour(&tidy), behaviour(script), "{script}\n{tidy}");
}

proptest! {
    #![proptest_config(config(120))]

    /// The driver asserts that nothing hangs, is left outstanding, or is named twice.
    #[test]
    fn any_script_ends_cleanly_and_the_same_way_each_time(script in script(), cancel_at in proptest::option::of(0..60u64)) {
        let [first, second] = [(); 2].map(|()| project(cancel_at).run(&script));
        prop_assert!(!first.end.starts_with("invalid "), "{}", first.end);
        let ids = |ran: &Ran| ran.requests.iter().map(|request| request.id.clone()).collect::<Vec<_>>();
        prop_assert_eq!((ids(&first), &first.outputs, &first.end), (ids(&second), &second.outputs, &second.end));
    }

    #[test]
    fn formatting_is_idempotent_and_keeps_the_meaning(script in script()) {
        prop_assert!(format(&Source::new("a", script.as_str())).is_ok());
        assert_formats_well(&script);
    }

    /// Most of the scripts above end early, in an error. These run to their end, and show every value on the way.
    #[test]
    fn formatting_and_running_again_keep_every_value(script in changes_at_the_ends()) {
        let script = script.replace(['«', '»'], "").replacen("$kept = null;", "$kept = null; outputText($s);", 1);
        let tidy = format(&Source::new("a", script.as_str())).unwrap();
        let values = |script: &str| {
            let ran = crate::world::run(script);
            (ran.end, ran.outputs, ran.calls)
        };
        prop_assert_eq!(values(&tidy), values(&script));
        // White space in the wrong place is the harm that a formatter could do, so this test must notice it.
        prop_assert_ne!(values(&tidy.replacen("\"s\"", "\"s \"", 1)), values(&script));
    }

    #[test]
    fn a_damaged_script_is_refused_or_runs(script in script(), edits in proptest::collection::vec((any::<Index>(), 0..6usize, select(vec![
        "", "\n", " ", ";", "{", "}", "(", ")", "\"", "\"\"\"", "\\", "é", "😀", "\0", "//", "\r", "'", " else ", " as ", "$", "-", ".", "?", " type T ", " function ",
    ])), 1..4)) {
        let mut script = script;
        for (at, length, inserted) in edits {
            let start = script.floor_char_boundary(at.index(script.len()));
            script.replace_range(start..script.floor_char_boundary(start + length), inserted);
        }
        for said in project(None).check(&script).diagnostics {
            prop_assert!(said.hint.is_some() && said.render(false).contains("main.pscript"), "{said}");
        }
        project(None).run(&script);
        assert_formats_well(&script);
    }
}

proptest! {
    #![proptest_config(config(600))]

    #[test]
    fn a_change_in_place_gives_what_a_copy_would(script in changes_at_the_ends()) {
        let [in_place, copied] = [("", ""), ("any(", ")")].map(|(open, close)| {
            let ran = crate::world::run(&script.replace('«', open).replace('»', close));
            (ran.end, ran.outputs, ran.calls)
        });
        prop_assert_eq!(&in_place.0, "completed");
        prop_assert_eq!(in_place, copied);
    }

    /// Limits are checked against sizes and depths that values keep up to date as they change.
    #[test]
    fn a_changed_value_measures_as_a_fresh_one(changes in proptest::collection::vec((0..12usize, 0..4usize), 0..60)) {
        let (mut list, mut object) = (List::from(vec![Value::Null; 12]), Object::new());
        for (place, depth) in changes {
            let item = (0..depth).fold(Value::from("x".repeat(place)), |inner, _| vec![inner].into());
            list.update(place, |old| *old = item.clone());
            match place % 4 {
                0 => list.prepend(&[item.clone(), Value::Null]),
                1 => list.keep(depth.min(list.len())..list.len()),
                2 => list.keep(0..list.len().saturating_sub(depth)),
                _ => list.push(item.clone()),
            }
            object.insert(place.to_string(), item);
        }
        for changed in [Value::from(list), object.into()] {
            let fresh = Value::parse_json(&changed.to_json_text()).unwrap();
            prop_assert_eq!((changed.size(), changed.depth(), &changed), (fresh.size(), fresh.depth(), &fresh));
        }
    }
}
