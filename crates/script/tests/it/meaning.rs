//! Values, operators, statements, results and limits.

use promptscript_core::{Effect, Ending, Inputs, Limits, Trigger, Type, Value};

use crate::world::{Project, ends, evaluates, file, gives, run};

#[test]
fn numbers_are_one_type() {
    evaluates(
        "7 / 2, 6 / 3, -7 % 3, 0.1 + 0.2 == 0.3, 0.1 + 0.2 > 0.3, 1 == 1.0, \"1\" == 1",
        "[3.5,2,-1,true,false,true,false]",
    );
    gives(
        "$a = 9223372036854775807; $b = 3; outputJson([$a + 1, $a * $b > $a, -$a - 1]);",
        "[9223372036854775808,true,-9223372036854775808]",
    );
    gives("$n = 11; outputText(\"\" + $n / 20 * 100 + 1 + 2); outputText($n + 2 + \"x\" + 1);", r#""5512","13x1""#);
    evaluates("0.3 % 0.1, 19.95 % 0.05, -0.9 % 0.3, 0.75 % 0.5, 5.5 % 2", "[0,0,0,0.25,1.5]");
    ends("$z = 0;\n$a = 1 % $z;", "division-by-zero 2");
    ends("$a = 1e308; $a = $a * 10;", "invalid-value 1");
}

#[test]
fn conditions_stop_early_and_default_for_null() {
    let ran = gives(
        r#"$t = true; outputJson([$t || $prompt ~= "x", !$t && $prompt ~= "x", !!{}, !![], null ~= "x"]);"#,
        "[true,false,true,false,false]",
    );
    assert!(ran.requests.is_empty());
    evaluates(r#"$prompt like "fox", $prompt not like "fox", $prompt !like "cat""#, "[true,false,true]");
    gives("$o = {a: 0}; outputJson([$o.a ?? 1, $o.b.c ?? $o.d ?? 2, $o.b ?? 0 > 1]);", "[0,2,false]");
    ends(r#"if ("FAIL" !~= "spam") { outputText("through"); }"#, "model-failed 1");
}

#[test]
fn values_copy_on_assignment() {
    gives(
        "$a = {l: [1]}; $b = $a; $b.l[0] += 1; $b.l[1] = 5; $b[\"k k\"] = $a.l + [7]; outputJson([$a, $b]);",
        r#"[{"l":[1]},{"l":[2,5],"k k":[1,7]}]"#,
    );
    gives("$a = [1, 2]; foreach $x in $a { $a = append($a, $x); } outputJson($a);", "[1,2,1,2]");
    gives(r#"$s = "a"; $s = $s + $s + "b" + $s; $s += $s; $s = "<" + $s; outputText($s);"#, r#""<aabaaaba""#);
    gives(
        "$g = {}; foreach $i in range(4) { $g[$i % 2] = append($g[$i % 2] ?? [], $i); } outputJson($g);",
        r#"{"0":[0,2],"1":[1,3]}"#,
    );
}

#[test]
fn a_failed_change_leaves_the_variable_as_it_was() {
    let script = r#"$s = "a"; $o = {}; function boom($x) { return $x / 0; } $n = 1;
        try { $s = $s + "b" + $o.none; } catch { } try { $o.k += 1; } catch { } try { $n = boom($n); } catch { }
        outputJson([$s, $o, $n]);"#;
    gives(script, r#"["a",{},1]"#);
}

#[test]
fn what_is_absent_is_null_and_has_no_parts() {
    gives(
        "$d = {a: [\"zoë\"]}; outputJson([$d.b, $d.a[3], $d.a[0].length, $d.a[0][2], $d.length]);",
        r#"[null,null,3,"ë",null]"#,
    );
    ends("$d = {a: {}}; outputJson($d.a.b.c);", "null-value 1: `$d.a.b` is null, so it has no field `c`");
    ends("$d = {}; outputText(\"Dear \" + $d.name);", "null-value 1: `$d.name` is null");
    ends("$a = [1]; $a[1e9] = 1;", "invalid-value 1: there is no item 1000000000");
    ends("$a = [1]; $b = $a[0.5];", "invalid-value 1");
}

#[test]
fn a_loop_variable_is_restored() {
    gives("$x = 9; foreach $k, $x in {a: 1, b: 2} { outputText($k + $x); } outputJson($x);", r#""a1","b2",9"#);
    gives("foreach $error in [1] { outputJson($error); } outputJson($error);", "1,null");
    gives("$n = 2; repeat $n { $n++; } foreach $i in range(3, 5) { $i = $i * 2; $n += $i; } outputJson($n);", "18");
}

#[test]
fn a_line_continues_only_where_it_must() {
    gives(
        "$a = 1\n  + 2\n$b = $a\n++$b\ngive $b\n to echo.mod\n as $r\n retry 2\noutputJson($r\n.output)\nreturn\n",
        "4",
    );
    gives("function retry($n) { outputJson($n) }\ngive 1 to echo.mod\nretry(2)", "2");
    gives("\u{feff}$complete = {if: 1, \"to\": 2,}\r\noutputJson($complete.if) // done\r\ncomplete()", "1");
    gives("", "");
}

#[test]
fn texts_are_literal() {
    evaluates(r#""$5 \d \u00e9\ud83d\ude00 //", """a\n"b"""""#, r#"["$5 \\d é😀 //","a\\n\"b\""]"#);
}

#[test]
fn a_result_stands_for_its_output() {
    let script = r#"give {n: 2, type: "own"} to echo.mod as $r; give [$r.n] to echo.mod;
        foreach $n in $lastoutput { outputJson([$n + 1, $r.type, $r.output.type, !$r]); }
        $r.n = 3; outputJson($r);"#;
    gives(
        script,
        r#"[3,"json","own",false],{"success":true,"type":"json","output":{"n":3,"type":"own"},"error":"","metadata":{}}"#,
    );
}

#[test]
fn a_failure_is_a_value_until_its_output_is_used() {
    let failed = "give \"FAIL\" to echo.mod as $r;\n$kept = $r.output; give 1 to echo.mod;\n";
    gives(
        &format!("{failed} outputJson([$kept == null, $r ?? 1, $kept, $error, $r.output == 2]);"),
        r#"[true,1,null,"it broke",false]"#,
    );
    for using in
        ["outputText($kept);", "outputJson($kept);", "$a = \"x\" + $r;", "$a = $kept.name;", "$a = $kept ~= \"x\";"]
    {
        ends(&format!("{failed}{using}"), "failed-result 3: the call on line 1 failed, so it has no output: it broke");
    }
    let ran = ends(&format!("{failed} give $kept to send.mod as $s; report $s;"), "reported 3: it broke");
    assert_eq!(ran.calls, ["FAIL", "1"]);
    gives("foreach $x in [\"FAIL\", 2] { give $x to echo.mod as $r else { continue; } outputText($r); }", "\"2\"");
}

#[test]
fn a_call_carries_its_parameters_and_policy() {
    let ran = gives(
        "give \"a\" to mail.mod with to=\"b\" + 1 as $r timeout 1.5s retry 3 backoff 20ms; outputText($r);",
        "\"a\"",
    );
    let Effect::Call(call) = &ran.requests[0].effect else { panic!() };
    assert_eq!(call.params.get("to"), Some(&"b1".into()));
    let millis = [call.policy.backoff, call.policy.timeout].map(|length| length.unwrap().as_millis());
    assert_eq!((call.policy.attempts, millis), (Some(3), [20, 1500]));
}

#[test]
fn functions_have_their_own_variables() {
    let library =
        "type Id = integer\nfunction tag($x, $end = \"!\") { $n = 5; give $x to echo.mod; return $x + $end; }";
    let project = Project { files: vec![("lib.pscript", library)], ..Project::default() };
    let script = "import \"lib.pscript\" as lib; $n = 1; outputJson([lib.tag(fib(10)), $n, $lastoutput.output]);
        function fib($n) { if ($n < 2) { return $n; } return fib($n - 1) + fib($n - 2); } give 1 to echo.mod as $i: lib.Id;";
    assert_eq!(project.run(script).outputs, r#"["55!",1,55]"#);
    gives(
        "function f() { try { foreach $x in [1] { return $prompt; } } catch { } } outputText(f()); try { $z = 1 / 0; } catch { outputJson(1); }",
        r#""draw a fox",1"#,
    );
    ends(
        "function stop() { report; }\ntry { stop(); } catch { }",
        "reported 1: the workflow stopped at `report` on line 1",
    );
}

#[test]
fn a_run_without_output_says_which_condition_was_false() {
    let ran = run("if ($prompt == \"a\") { outputText(\"x\"); }\nif ($file != null) { report \"no\"; }");
    let Some(Ending::Completed { skipped: Some(note), value: None }) = ran.ending else { panic!("{ran:?}") };
    assert_eq!(note.message, "`$prompt == \"a\"` was false");
}

#[test]
fn inputs_that_every_run_takes_are_checked_first() {
    let with = |inputs| Project { inputs, ..Project::default() };
    let text_file = with(Inputs { files: vec![file("in/A.b.TXT", Type::File)], ..Inputs::default() });
    assert!(text_file.run("give 1 to send.mod;\n$i = takeInImage();").end.starts_with("invalid incompatible-input 2"));
    assert!(text_file.run("if ($file) { $i = takeInImage(); }").end.starts_with("incompatible-input 1"));
    let ran = text_file.run("$f = takeInJson()[0]; outputJson([$f.name, $file.type, $file.stem]); outputFile($f);");
    assert_eq!(ran.outputs, r#"["A.b.TXT","txt","A.b"],"in/A.b.TXT""#);
    gives("outputText(takeInText());", "\"draw a fox\"");
}

#[test]
fn handlers_fire_after_the_top_level() {
    let script = "$n = 1; on desk.mod.ticket as $t with queue=\"a\", level=2 { outputJson([$n, $t.id]); }
        on desk.mod.ticket with level=3 { outputJson(3); } schedule \"every 5 minutes\" { outputJson(5); } $n++;";
    let fire = |event: &str| {
        let data = Value::parse_json(r#"{"id": 7, "level": 2}"#).unwrap();
        let inputs =
            Inputs { event: Some(Trigger { event: event.into(), data, ..Trigger::default() }), ..Inputs::default() };
        Project { inputs, ..Project::default() }.run(script).outputs
    };
    assert_eq!([fire("desk.ticket"), fire("time"), fire("other"), run(script).outputs], ["[2,7]", "5", "", ""]);
}

#[test]
fn growth_is_refused_and_cannot_be_caught() {
    let limits = Limits { output_size: 100_000, memory: 1_000_000, loop_iterations: 5000, ..Limits::default() };
    let project = Project { limits, ..Project::default() };
    for (growing, limit) in [
        ("repeat 64 { $s = $s + $s; }", "output_size"),
        ("repeat 64 { $a = [$a, $a]; }", "output_size"),
        ("repeat 64 { $a += $a; }", "output_size"),
        ("repeat 9 { $s = replace($s, \"a\", $s + $s); }", "output_size"),
        // The size that is named shows that it stopped at the first piece too many.
        ("repeat 15 { $s += $s; } $s = join(range(99), $s);", "a value of 128KiB"),
        ("$a = range(1e15);", "output_size"),
        ("$s = \"[],\"; repeat 13 { $s += $s; } $a = parseJson(\"[\" + $s);", "output_size"),
        ("repeat 999 { $a = [$a]; }", "nested"),
        ("repeat 999 { $a[0] = $a; }", "nested"),
        ("parallel foreach $i in range(999) limit 999 { sleep(1s); }", "`memory`"),
        ("repeat 14 { $s += $s; } parallel foreach $i in range(99) limit 99 { give $s + $i to send.mod; }", "`memory`"),
        ("while ($s != 1) { }", "loop_iterations"),
        ("repeat 14 { $s += $s; } hoard($s);", "`memory`"),
        ("repeat 14 { $s += $s; } parallel foreach $i in range(99) { yield $s + $i; }", "nothing"),
        ("repeat 14 { $s += $s; } parallel foreach $i in range(99) as $all { yield $s + $i; }", "`memory`"),
        (
            "repeat 14 { $s += $s; } parallel foreach $i in range(99) limit 99 { $own = $s + $i; sleep(1s); }",
            "`memory`",
        ),
        ("repeat 14 { $s += $s; } parallel foreach $i in range(99) limit 99 { $own = {s: $s}; sleep(1s); }", "nothing"),
    ] {
        let script =
            format!("function hoard($s) {{ hoard($s + 1); }} $s = \"aa\"; $a = [1]; try {{ {growing} }} catch {{ }}");
        let end = project.run(&script).end;
        assert!(
            if limit == "nothing" {
                end == "completed"
            } else {
                end.starts_with("limit-exceeded") && end.contains(limit)
            },
            "{growing}: {end}"
        );
    }
    assert_eq!(project.run("$n = 5000; repeat $n { }").end, "completed");
    assert!(project.run("$n = 5001;\nrepeat $n {\n$n++; }").end.starts_with("limit-exceeded 2"));
    ends("function f() { f(); } f();", "limit-exceeded 1: functions call each other");
    ends("function f() { parallel { f(); } } f();", "limit-exceeded 1: functions call each other");
}

#[test]
fn a_tree_too_deep_is_one_error_and_one_just_below_runs() {
    let shapes: [fn(usize) -> String; 9] = [
        |n| format!("$a = {}$b{}", "(".repeat(n), ")".repeat(n)),
        |n| format!("$a = {}$b", "!".repeat(n)),
        |n| format!("$a = {}$b{}", "[".repeat(n / 2), "]".repeat(n / 2)),
        |n| format!("$a = {}$b{}", "abs(".repeat(n / 2), ")".repeat(n / 2)),
        |n| format!("$a = {}$b{}", "(".repeat(n / 3), "*2+1)".repeat(n / 3)),
        |n| format!("$a = $b{}", "+1".repeat(n)),
        |n| format!("$o = {{}}; $a = $o{} ?? 1", ".a".repeat(n / 2)),
        |n| format!("if ($b) {{}}{}", " else if ($b) {}".repeat(n)),
        |n| format!("{}{}", "foreach $c in [1] { parallel { ".repeat(n / 2), "}}".repeat(n / 2)),
    ];
    let project = Project { limits: Limits { block_depth: 1000, ..Limits::default() }, ..Project::default() };
    for shape in shapes {
        assert_eq!(project.run(&format!("$b = 1; {}", shape(150))).end, "completed", "{}", shape(3));
        let codes: Vec<_> = project.check(&shape(30_000)).diagnostics.into_iter().map(|error| error.code).collect();
        assert_eq!(codes, ["too-complex"], "{}", shape(3));
    }
    ends(&format!("{}{}", "if (true) {".repeat(65), "}".repeat(65)), "invalid limit-exceeded");
}

#[test]
fn an_error_about_a_null_says_where_it_came_from() {
    for (script, cause) in [
        ("$n = toNumber(\"15 kg\"); $t = 0; $t += $n;", "toNumber(\"15 kg\"))"),
        ("$r = {Net: \"1\"}; $t = 1 + toNumber($r.net);", "the absent field `net`; there is one named `Net`)"),
        ("$t = sum(pluck([{a: 1}], \"b\"));", "the absent field `b`)"),
        ("$l = [1]; outputText($l[1]);", "item 1 of a list of 1)"),
        ("$o = {}; $o.n++;", "the absent field `n`)"),
    ] {
        let end = run(script).end;
        assert!(end.ends_with(&format!("(the latest null came from {cause}")), "{script}: {end}");
    }
    let end = run("$n = toNumber(\"x\") ?? 0; outputText($n + \"\" + $error);").end;
    assert_eq!(end, "null-value 1: `$error` is null, which cannot be used as text");
    ends("$o = {}; $o.a.b = 1;", "null-value 1: this is null, so it has no field `b` (the latest null came from the");
}

#[test]
fn a_module_gets_the_outputs_of_results_inside_its_input() {
    let ran = gives(
        r#"give "a" to echo.mod as $a; give "FAIL" to echo.mod as $b;
        give {one: $a, all: [$a, 2]} to send.mod; give {all: [$a, $b]} to send.mod as $s; outputText($s.error);"#,
        r#""it broke""#,
    );
    assert_eq!(ran.calls, ["a", "FAIL", r#"{"one":"a","all":["a",2]}"#]);
}

#[test]
fn a_function_that_returns_its_parameter_grown_leaves_the_callers_value() {
    gives(
        r#"function add($l, $x) { return append($l, $x); } function twice($s) { return $s + "-" + $s; }
        function own($l) { return append($l, $l); } function less($n) { return $n + 1 - $n; }
        $a = [1]; $s = "s"; $b = add($a, 2); $b = add($b, 3); outputJson([$a, $b, own($a), twice($s), $s, less(5)]);"#,
        r#"[[1],[1,2,3],[1,[1]],"s-s","s",1]"#,
    );
}

#[test]
fn a_denial_that_nothing_tests_in_time_is_an_error() {
    let denied =
        |script: &str| run(&script.replace('@', "give \"FAIL\" to approve.mod").replace('#', "give 1 to send.mod"));
    for script in [
        "@; #;",
        "@ as $ok; outputText(1);",
        "@ as $ok; #; outputJson($ok);",
        "@ as $ok; if (!$file) { #; } outputJson($ok);",
        "@; if (!$file) { #; outputText($lastoutput); }",
        "@; give 2 to echo.mod; if ($error) { } #;",
        "@ as $ok; give \"a\" to approve.mod as $ok; if ($ok) { #; }",
        "function confirm() { @; } confirm(); #;",
    ] {
        let ran = denied(script);
        assert_eq!((&*ran.end, ran.calls.len()), ("failed-result 1: this was not approved: it broke", 1), "{script}");
    }
    for (script, calls) in [
        ("@ else { } #;", 2),
        ("try { @; #; } catch { }", 1),
        ("@; if ($lastoutput) { #; } #;", 2),
        ("@; if ($error == null) { #; }", 1),
        ("@ as $text; give $text to send.mod;", 1),
        ("give \"a\" to approve.mod as $a; @ as $b; if ($a) { #; } if ($b) { #; }", 3),
        ("if (!$file) { @ as $ok; } else { #; $ok = true; } if ($ok) { #; }", 1),
        ("parallel { @ as $ok; #; } if ($ok) { #; }", 2),
        ("$ok = false; $n = 0; while (!$ok && $n < 2) { $n++; @ as $ok; }", 2),
    ] {
        let ran = denied(script);
        assert_eq!((&*ran.end, ran.calls.len()), ("completed", calls), "{script}");
    }
}

#[test]
fn a_cell_is_not_joined_where_adding_is_meant() {
    let table = r#"$rows = parseCsv("a,b,c,d\n9,1,x,\n100,2,y,"); $r = $rows[0]; $t = 0;"#;
    for mistake in [
        "$x = $r.a + 1;",
        "$x = $r.a + $r.b + \" EUR\";",
        "$t += $r.a;",
        "$t += $r.d;",
        "$t = $t + 1 + trim($r.a);",
        "$r.a += 1;",
        "$n = $r.a; $n += 1;",
        "$o = {}; $o[$r.c] = ($o[$r.c] ?? 0) + $r.a;",
        "parallel foreach $n in pluck($rows, \"a\") { yield $n + 1; }",
        "$x = $r.a == 9;",
        "$week = 7d; $x = now() + $week;",
        "$row = {due: \"2031-03-09\"}; $x = $row.due + 7d + \"!\";",
    ] {
        ends(&format!("{table} {mistake}"), "type-mismatch 1");
    }
    let meant = r#"$s = "1"; $s += 2; $s += $r.a; $u = $s[0] + $s[1];
        outputJson([$s, $u, "" + $r.a + 1, "0" + $r.b, $r.c + 1, $r.a + $r.c, toNumber($r.a) + 1, $r.a == "9", $r.a == 8]);"#;
    gives(
        r#"$o = {s: ""}; foreach $i in [1, 2] { $o.s = $o.s + $i + " "; $o.t = ($o.t ?? "") + $i; } outputJson($o);"#,
        r#"{"s":"1 2 ","t":"12"}"#,
    );
    gives(r#"$o = parseJson(toJson({a: "9"})); $o.a += 1; outputJson([$o.a + 2, $o.a == 91]);"#, r#"["912",false]"#);
    gives(&format!("{table} {meant}"), r#"["129","12","91","01","x1","9x",10,true,false]"#);
}

#[test]
fn a_script_of_too_many_tokens_is_refused() {
    ends(&"$a=1;".repeat(250_001), "invalid too-complex 1: the script has more than 1000000");
}

#[test]
fn a_finished_block_gives_up_its_deadline() {
    assert_eq!(gives("repeat 3 { within 1h { $a = 1; } } repeat 3 { within 1h { break; } }", "").abandoned, 4);
}
