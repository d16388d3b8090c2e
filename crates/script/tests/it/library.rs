//! The edges of the built-in functions. Their ordinary use is in the reference, which also runs.

use promptscript_core::Event;

use crate::world::{ends, evaluates, gives};

#[test]
fn text_is_counted_in_characters() {
    evaluates(
        r#"slice("añb😀c", 1, -1), slice("abc", 5), slice("añb", 2, 1), chunk("añb😀c", 2), reverse("añ")"#,
        r#"["ñb😀","","",["añ","b😀","c"],"ña"]"#,
    );
    evaluates(
        r#"split("a\r\nb", "\n"), split("añ", ""), split("", ","), UPPER("ß"), chunk("", 3)"#,
        r#"[["a","b"],["a","ñ"],[""],"SS",[]]"#,
    );
}

#[test]
fn a_pattern_that_would_backtrack_for_ever_ends() {
    gives(r#"$s = "a"; repeat 12 { $s += $s; } outputJson(matches($s + "!", "^(a+)+$"));"#, "false");
}

#[test]
fn numbers_round_as_they_print() {
    evaluates(
        "round(1.005, 2), round(-2.5), round(1250, -2), floor(0.7 / 0.1), floor(-0.5), abs(-3)",
        "[1.01,-3,1300,7,-1,3]",
    );
    evaluates(
        "fixed(2.675, 2), fixed(-0.001, 2), fixed(9007199254740993, 1), fixed(2, 0)",
        r#"["2.68","0.00","9007199254740993.0","2"]"#,
    );
    gives(
        "$l = []; repeat 10000 { $l = append($l, 0.1); } outputJson([sum($l), sum([]), min([]), max(1, 2)]);",
        "[1000,0,null,2]",
    );
}

#[test]
fn to_number_never_guesses() {
    let read = |texts: &[&str]| texts.iter().map(|text| format!("toNumber(\"{text}\")")).collect::<Vec<_>>().join(",");
    evaluates(
        &read(&["12,5", "1.234,5", "1,234.5", "1\u{a0}234,5", "-1,234,567", "0,125", " 007 ", "1e3", "1.234"]),
        "[12.5,1234.5,1234.5,1234.5,-1234567,0.125,7,1000,1.234]",
    );
    evaluates(
        &read(&["1,234", "", "1,2,3", "12 5", "NaN", "inf", "5 kg", "1.2.3", ",", "++1,5"]),
        "[null,null,null,null,null,null,null,null,null,null]",
    );
    evaluates(
        &read(&["(12.25)", "1.234,50-", "(1.234)", "(1,234)", "-5-", "(-5)", "-", "()"]),
        "[-12.25,-1234.5,-1.234,null,null,null,null,null]",
    );
    evaluates("toNumber(\"18446744073709551615\"), toNumber(true)", "[18446744073709551615,null]");
}

#[test]
fn lists_sort_stably_and_compare_deeply() {
    evaluates(r#"pluck(sort([{k: 2, n: 1}, {n: 2}, {k: 1.5, n: 3}, {k: 2, n: 4}], "k"), "n")"#, "[[3,1,4,2]]");
    evaluates(
        r#"unique([1, 1.0, "1", {a: 1, b: 2}, {b: 2, a: 1}]), contains([[1]], [1.0]), contains({a: null}, "a")"#,
        r#"[[1,"1",{"a":1,"b":2}],true,true]"#,
    );
    ends("$l = sort([1, \"a\"]);", "type-mismatch 1");
    ends("$l = sort([{a: 1}], \"b\");", "invalid-value 1: no item has the field `b`");
    ends("$l = sum([1, \"2\"]);", "type-mismatch 1: sum() needs item 1 to be a number");
    ends("$l = join([1, null], \"\");", "null-value 1: item 1");
}

#[test]
fn times_follow_the_projects_zone() {
    evaluates("now()", r#"["2030-03-17T18:46:40+01:00"]"#);
    evaluates(
        r#"addTime("2030-03-30T09:00:00+01:00", 1d), addTime("2030-03-01", -1d), addTime("2030-01-01T00:00Z", "-90m")"#,
        r#"["2030-03-31T09:00:00+02:00","2030-02-28","2029-12-31T22:30:00+00:00"]"#,
    );
    evaluates(
        r#"formatDate("2030-03-09T07:05", "%d.%m.%Y %H:%M"), formatDate("2030-03-09", "Due D MMMM YYYY")"#,
        r#"["09.03.2030 07:05","Due 9 March 2030"]"#,
    );
    ends("$t = addTime(\"soon\", 1d);", "invalid-value 1");
    ends("$t = addTime(\"2030-01-01\", 9999999d);", "invalid-value 1");
}

#[test]
fn a_long_text_is_indexed_as_its_characters_are() {
    gives(
        r#"$s = ""; $wrong = 0;
        repeat 6 {
            foreach $i in range(90) { $s += ["a", "ñ", "😀", "語", "bc"][$i * $i % 7 % 5]; }
            $all = split($s, "");
            foreach $i in reverse(range($all.length + 2)) {
                if ($s[$i] != $all[$i] || slice($s, $i, $i + 3) != join(slice($all, $i, $i + 3), "")) { $wrong++; }
                if ($s.length != $all.length || length($s) != $all.length) { $wrong++; }
            }
        }
        outputJson([$wrong, $s.length >= 540]);"#,
        "[0,true]",
    );
}

#[test]
fn a_header_that_is_not_the_first_row_is_remarked_on_once() {
    let ran = gives(r#"repeat 2 { outputJson(parseCsv("name,,\nAnn,x,y\nBo,z,w").length); }"#, "1,1");
    let remarks = ran.events.iter().filter(|event| matches!(event, Event::Feedback(said) if said.contains("row 2")));
    assert_eq!(remarks.count(), 1);
}

#[test]
fn a_total_row_is_kept_and_remarked_on_once() {
    let remarks = |table: &str| {
        let ran = gives(&format!("repeat 2 {{ outputJson(parseCsv(\"{table}\").length); }}"), "2,2");
        ran.events.iter().filter(|event| matches!(event, Event::Feedback(said) if said.contains("`Total`"))).count()
    };
    assert_eq!([remarks("item,n\\ntea,2\\nTotal,2"), remarks("item,n\\nTotal,2\\ntea,2")], [1, 0]);
}

#[test]
fn date_patterns_cover_both_clocks_offsets_and_unspaced_scripts() {
    let patterns = ["h:mm A", "a day at H", "YYYY-MM-DDTHH:mm:ssZ", "ss.SSS", "YYYY年M月D日"];
    let calls = patterns.map(|pattern| format!("formatDate(\"2030-03-09T14:05:07\", \"{pattern}\")"));
    evaluates(&calls.join(","), r#"["2:05 PM","a day at 14","2030-03-09T14:05:07+01:00","07.000","2030年3月9日"]"#);
}
