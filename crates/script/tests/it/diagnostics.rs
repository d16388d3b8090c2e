//! What the checker says, and what it sums up.

use promptscript_core::{Source, Type};

use crate::world::Project;

/// Each script with its diagnostics, one line each and a line for the hint.
fn told(scripts: &[&str]) -> String {
    let files = vec![
        ("a.pscript", "import \"b.pscript\" as b;"),
        ("b.pscript", "import \"a.pscript\" as a;"),
        ("busy.pscript", "function f() {}\n$a = 1;"),
    ];
    let project = Project { files, ..Project::default() };
    let mut told = String::new();
    for script in scripts {
        told += &format!("{script}\n");
        for said in project.check(script).diagnostics {
            let place = said.place.unwrap();
            told +=
                &format!("  {}:{} {:?}[{}] {}\n", place.line(), place.column(), said.severity, said.code, said.message);
            told += &format!("      {}\n", said.hint.unwrap_or_default());
        }
        told.push('\n');
    }
    told
}

#[test]
fn every_error_comes_in_one_pass() {
    let script = "$image = takeInImage();\ngive $image to translate.mod as $text;\n$total = (1 +;\nif ($total = 2) {\n    outputText($txet);\n}\n";
    let rendered: Vec<_> = Project::default().check(script).diagnostics.iter().map(|said| said.render(false)).collect();
    insta::assert_snapshot!(rendered.join("\n\n"));
}

#[test]
fn habits_from_other_languages() {
    insta::assert_snapshot!(told(&[
        "# note\n$a = 'x' . \"y\";",
        "$a = “x”;",
        "feedback(\"open);\nfeedback(\"ok\");",
        "let total = 1;\nfor ($i = 0; $i < 3; $i++) { feedback($i); }",
        "total = 1; outputJson($total);",
        "if ($prompt === \"a\" and True) { print($prompt); } elseif ($file) { }",
        "if $prompt { outputText($promt); }",
        "$n = $prompt.trim();\n$m = $n ? 1 : 2;",
        "if (1 < 2 < 3 || !$prompt ~= \"x\") { }",
        "feedback(\"a\" $prompt);\nfeedback \"b\";",
        "give $prompt to echo; give $prompt echo.mod; give 1 to echo.mod; with a=1;",
        "foreach $files as $f { }\nrepeat 3 times { }",
        "if (true) {\n    if (true) {\n        complete;\n}\n",
        "complete; }",
        "try { } catch ($e) { }\n$n = 1e999; sleep(5 s); sleep(2weeks);",
        "system(\"ls\"); ai_task_start(); $a = `ls`; translate($prompt); echo.mod(1); retrun 1;",
    ]));
}

#[test]
fn modules_and_types() {
    insta::assert_snapshot!(told(&[
        "give 1 to tranlsate.mod; give 1 to echo.mod.x; give \"a\" to desk.mod; give \"a\" to desk.mod.fnid;",
        "give \"a\" to mail.mod; give \"a\" to translate.mod with target=\"a\", language=\"b\", colour=1;",
        "give \"a\" to draw.mod as $i with width=100; give $i.output to translate.mod; outputText($i);",
        "give $prompt to unpack.mod; give $files to unpack.mod; give to ocr.mod; give \"a\" to extract.mod;",
        "type B { total: number, type: \"paid\" | \"open\", rows: [{ n: text }] }\ngive \"a\" to extract.mod as $b: B;\n\
         outputJson([$b.totl, $b.type, $b.output.type == \"payed\", pluck($b.rows, \"m\"), $b.sucess]);",
        "type A { a: string, b: Missing, a: A } type text = number;",
        "$a = \"5\" * 2; $b = [1] + 2; $c = \"a\" < 1; $d = $file.text; foreach $x in 3 { } repeat -1 { }",
        "$a = parseJson(\"{a}\"); $b = matches(\"a\", \"(\"); $c = trim(); $d = feedback(1); try { $e = -\"a\"; } catch { }",
        "workflow w(n: number = \"a\", m = $prompt) takes txet; on desk.mod.tiket { } schedule \"sometimes\" { }",
    ]));
}

#[test]
fn variables_and_control() {
    insta::assert_snapshot!(told(&[
        "foreach $x in $files { $total = $total + 1; } outputJson($x);",
        "if ($file) { $a = 1; } else { outputJson($a); } outputJson([$a, $a]);",
        "$n = 1; function f($a = 1, $b) { return $n; } function sum() { } f(1, 2, 3);",
        "$n = 0; parallel foreach $x in $files { $n++; $own = 1; return; } outputJson($own);",
        "$n = 0; parallel { $n = 1; $m = $n; } break; yield 1; if (true) { function f() { } }",
        "while (1 == 1) { } $i = 0; while ($i < 3) { feedback($i); } repeat 9999 { repeat 9999 { } }",
        "give 1 to send.mod undo { } transaction { give 1 to send.mod; give 2 to send.mod; }",
        "import \"a.pscript\" as a; import \"busy.pscript\" as busy; import \"gone\" as g; f(); bsy.f(); g.f();",
        "give 1 to echo.mod as $r; report \"x\"; feedback(1); feedback(2);",
        "if ($prompt ~= \"refund\") { give 1 to send.mod; } if ($prompt ~= \"a\" && $file) { }",
        "$l = []; append($l, 1); sleep(500); $t = \"\\frac \\theta\"; $u = \"a\" + $t ?? 1; $v = $t == 1;",
        "try { give 1 to send.mod; } catch { report $error; }",
        "if ($prompt !~= \"allowed\") { complete; } give 1 to send.mod;",
    ]));
}

#[test]
fn what_would_silently_go_wrong() {
    insta::assert_snapshot!(told(&[
        "give 1 to send.mod; give 2 to save.mod; give 3 to echo.mod else { report $error; } outputText($lastoutput);",
        "give 1 to send.mod as $r; give 2 to send.mod as $r; give \"?\" to ask.mod; return $r;",
        "give \"?\" to ask.mod as $a with choices=[\"yes\", \"No\"]; if ($a) { } give \"?\" to ask.mod as $a; if (!$a) { }",
        "give to memory.mod.get as $n; give to rows.mod as $rows; if ($n && $rows) { }",
        "foreach $r in takeInJson() { if ($r.a) { foreach $k in keys($r) { $r[$k] = trim($r[$k]); } } }",
        "function f($l) { $l = append($l, 1); }",
        "$n = 1; feedback(\"Hi $n\"); feedback(\"${n}\"); give \"ws/a b.txt\" to save.mod else { }",
        "$a = now() + 1d; $b = \"2031-03-09\" + 2 * 7d; $c = now(); $c += 1h; $d = addTime($c, 30); $e = $d - 1d;",
    ]));
}

#[test]
fn reasonable_scripts_raise_nothing() {
    for script in [
        "if ($file) { $a = 1; } else if ($prompt == \"\") { report \"x\"; } else { $a = \"b\"; } outputJson($a);",
        "foreach $x in [1, 2] { $last = $x; } outputJson($last);",
        "foreach $x in $files { $seen = ($seen ?? 0) + 1; }",
        "$best = null; foreach $x in takeInJson() { if ($best == null || $x.n > $best.n) { $best = $x; } } outputText($best.name);",
        "$v = 1; repeat 2 { outputJson($v); $v = {a: 1}; } outputJson($v.a); $v = \"a\"; outputText($v + 1);",
        "$path = \"in/\" + $prompt; give $path to unpack.mod as $t else { complete; } give $t to translate.mod; outputText($lastoutput);",
        "foreach $x in $files { parallel foreach $y in $files { $t = 1; if ($y) { $t = 2; } yield $t; } $t = 3; }",
        "$r = null; try { give 1 to echo.mod as $r; $n = $r + 1; } catch { $n = 0; } outputJson([$n, $r.output]);",
        "$d = takeInJson(); give $d.text to translate.mod as $t with language=$d.to; give $d to ocr.mod; return $t;",
        "feedback(\"Done.\\nnext\\tthen https://example.org\"); busythrobber(on); updateProgress(5); opentaskmanager;",
        "$suffix = null; $name = \"a\"; if ($suffix != null) { $name += $suffix; }",
        "if ($prompt ~= \"x\") { if ($files.length == 1) { give 1 to send.mod else { report $error; } } }",
        "give 1 to send.mod; give 2 to send.mod; if ($error) { report $error; } give 3 to send.mod; return $lastoutput;",
        "if ($file) { give 1 to send.mod as $r; } else { give 2 to send.mod as $r; } give 1 to echo.mod; return $r;",
        "$r = null; while (!$r) { give 1 to send.mod as $r; } give \"Go?\" to approve.mod; give 1 to echo.mod;",
        "foreach $r in takeInJson() { $r.a = 1; outputJson($r); } function f($n) { while ($n > 0) { $n--; } }",
        r#"$n = 1; $x = 2; outputText("$5, $name, $x$ and " + """$n""" + "wait " + 30s); outputText(addTime(now(), -1d));"#,
        "give \"see a.txt\" to save.mod else { }",
    ] {
        assert_eq!(told(&[script]).trim_end(), script);
    }
}

#[test]
fn counts_are_certain_bounds() {
    let call = "give 1 to echo.mod;";
    for (script, least, most) in [
        ("repeat 3 { foreach $x in range(4) { @ } }", 12, Some(12)),
        ("foreach $x in $files { @ }", 0, None),
        ("if ($file) { report \"x\"; } @", 0, Some(1)),
        ("repeat 5 { @ if ($file) { break; } }", 1, Some(5)),
        ("repeat 5 { @ if ($file) { continue; } }", 5, Some(5)),
        ("repeat 5 { if ($file) { continue; } @ }", 0, Some(5)),
        ("repeat 5 { if ($file) { break; } } @", 1, Some(1)),
        ("parallel foreach $x in [1, 2] { @ yield 1; }", 2, Some(2)),
        ("function f() { repeat 2 { @ } } function g() { f(); f(); } g(); if ($file) { f(); }", 4, Some(6)),
        ("function f() { @ if ($file) { f(); } } f();", 1, None),
        ("function f() { if ($file) { complete; } } f(); @", 0, Some(1)),
        ("try { @ } catch { }", 0, Some(1)),
    ] {
        let calls = Project::default().check(&script.replace('@', call)).summary.calls;
        assert_eq!(calls.iter().map(|each| (each.least, each.most)).collect::<Vec<_>>(), [(least, most)], "{script}");
    }
}

#[test]
fn declarations_survive_errors_elsewhere() {
    let script =
        "/// Sorts\n/// mail.\nworkflow sorter(size: integer = 3, tone: \"dry\" | \"warm\") takes text gives Verdict;
        $a = (;\ntype Verdict { /// Why.\n  why: text?\n  on: date /// When.\n}\ntype Broken { a: Nothing }";
    let declared = promptscript_script::declarations(&Source::new("a", script));
    let header = declared.header.unwrap();
    assert_eq!((header.description.as_str(), header.input), ("Sorts mail.", vec![Type::Text]));
    assert_eq!(
        header.params.iter().map(|p| (p.required, p.choices.len())).collect::<Vec<_>>(),
        [(false, 0), (true, 2)]
    );
    let [(_, schema)] = &declared.types[..] else { panic!() };
    assert_eq!(header.output_schema.as_ref(), Some(schema));
    assert_eq!(
        (&schema["required"], &schema["properties"]["on"]["description"]),
        (&serde_json::json!(["on"]), &"When.".into())
    );
}
