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
    evaluates(
        &read(&["$1,234.50", "-€5", "€-5", "1.234,5 €", "(£7.25)", "$1,234", "€1,234", "€1.234", "$", "$5€", "12%"]),
        "[1234.5,-5,-5,1234.5,-7.25,1234,null,null,null,null,null]",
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

#[test]
fn a_letter_of_a_date_pattern_goes_by_its_neighbours() {
    for (pattern, written) in [
        ("dd/mm/yyyy", "02/03/2031"),
        ("m/d/yy", "3/2/31"),
        ("yyyymmdd-HHmmss", "20310302-140507"),
        ("yyyy-mm-dd hh:mm:ss", "2031-03-02 14:05:07"),
        ("HH:MM:SS DD.MM.", "14:05:07 02.03."),
        ("HH:mm mm/dd", "14:05 03/02"),
        ("hh:mm AM/PM", "02:05 PM"),
        ("mm", "05"),
        ("MMMM Do, YYYY", "March 2nd, 2031"),
        ("Do it by the Do of mmm", "Do it by the 2nd of Mar"),
    ] {
        evaluates(&format!("formatDate(\"2031-03-02T14:05:07\", \"{pattern}\")"), &format!("[\"{written}\"]"));
    }
}

#[test]
fn a_date_is_read_unless_that_takes_a_guess() {
    for (arguments, read) in [
        (r#""2031/3/9""#, "2031-03-09"),
        (r#""25.03.2031""#, "2031-03-25"),
        (r#""3/25/2031 12:30 am""#, "2031-03-25T00:30:00+01:00"),
        (r#""Sept 1st, 2031""#, "2031-09-01"),
        (r#""09-MAR-2031""#, "2031-03-09"),
        (r#""Sun, 9 Mar 2031 14:05:07 -0500""#, "2031-03-09T14:05:07-05:00"),
        (r#"" 2031-03-09 14:05 ""#, "2031-03-09T14:05:00+01:00"),
        (r#""9/3/31", "dd/mm/yy""#, "2031-03-09"),
        (r#""March 2nd 2031 2:05 PM", "MMMM Do YYYY h:mm A""#, "2031-03-02T14:05:00+01:00"),
        (r#""09.03.2031 10:00 +0530", "%d.%m.%Y %H:%M %z""#, "2031-03-09T10:00:00+05:30"),
    ] {
        evaluates(&format!("parseDate({arguments})"), &format!("[\"{read}\"]"));
    }
    for (text, pattern, problem) in [
        ("09/03/2031", "null", "is ambiguous"),
        ("31/02/2031", "null", "is not a day"),
        ("25/03/31", "null", "is not a date"),
        ("9 March 2031 10:00 PST", "null", "is not a date"),
        ("09/03/31", "\"DD/MM/YYYY\"", "does not fit"),
        ("03/25/2031", "\"DD/MM/YYYY\"", "does not fit"),
    ] {
        ends(&format!("$d = parseDate(\"{text}\", {pattern});"), &format!("invalid-value 1: \"{text}\" {problem}"));
    }
}

#[test]
fn lengths_of_time_follow_the_calendar() {
    evaluates(
        r#"addTime("2031-01-31", "1 month"), addTime("2032-02-29T09:00", "-2 years"), addTime("2031-01-01", "2 weeks")"#,
        r#"["2031-02-28","2030-02-28T09:00:00+01:00","2031-01-15"]"#,
    );
    evaluates(
        r#"timeBetween("2030-03-30", "2030-04-01") / 1d, timeBetween("2030-03-31T04:00", "2030-03-31T01:00") / 1h,
        timeBetween("2031-03-09T10:00+05:00", "2031-03-09T06:00Z"),
        timeBetween("2030-03-30T22:00", "2030-03-31T22:00") / 1h, formatDate("2031-03-09T14:00", "h A")"#,
        r#"[2,-2,3600,23,"2 PM"]"#,
    );
}

#[test]
fn texts_are_in_the_order_of_what_they_spell() {
    gives(
        r#"$l = ["100", "", "9", "-2,5", "10"]; outputJson([sort($l), min($l), max($l), sort(["n/a", "10", "9"]), max(["1.2.3", "2.0"])]);"#,
        r#"[["-2,5","9","10","100",""],"-2,5","100",["9","10","n/a"],"2.0"]"#,
    );
    evaluates(r#""9" < "10", "9" == "9.0", "a9" < "a10", sort(["b", "", "a"])"#, r#"[true,false,false,["","a","b"]]"#);
    gives(
        r#"$a = "2031-03-09T10:00:00+05:00"; $b = "2031-03-09T06:00:00Z"; outputJson([$a < $b, sort([$b, $a])[0] == $a]);"#,
        "[true,true]",
    );
    ends(r#"$l = sort(["1,234", "9"]);"#, "invalid-value 1: \"1,234\" has no order");
}
