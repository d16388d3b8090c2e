//! Times the checker and the machine alone, with every call answered at once.
//!
//! `cargo run --release -p promptscript-script --example speed [WORD]`

#![expect(clippy::disallowed_methods, reason = "a benchmark reads the clock")]

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use promptscript_core::{Action, CallResult, Inputs, Outcome, Program, Status, Value};

#[path = "../tests/it/world.rs"]
#[expect(dead_code, reason = "only the project is needed here")]
mod world;

const ARITHMETIC: &str = "$total = 0;
    foreach $i in range(5000000) { if ($i % 3 == 0) { $total += $i * 2; } else { $total -= 1; } } return $total;";

const WHILE: &str = "$total = 0; $i = 0;
    while ($i < 5000000) { if ($i % 3 == 0) { $total += $i * 2; } else { $total -= 1; } $i++; } return $total;";

const RECORDS: &str = r#"$lines = [];
    foreach $r in takeInJson() {
        if ($r.user.active) { $lines = append($lines, $r.id + ":" + $r.user.name + ":" + $r.tags[1]); }
        else { $lines = append($lines, $r.id + ":skipped"); }
    }
    return length(join($lines, "\n"));"#;

const TEN_LINES: &str = r#"give $prompt + " again" to translate.mod as $text with target="zu";
if ($text.success == false) {
    feedback("Could not translate: " + $text.error);
} else {
    $count = 0;
    foreach $word in split($text.output, " ") {
        $count += length($word);
    }
    outputJson({"count": $count, "text": $text.output});
}
"#;

fn run(program: Arc<dyn Program>, data: &Value) {
    let inputs = Inputs { data: Some(data.clone()), ..Inputs::default() };
    let mut machine = program.start(Arc::default(), Arc::default(), inputs);
    let (mut actions, mut open) = (Vec::new(), VecDeque::new());
    loop {
        let status = machine.run(&mut actions);
        open.extend(
            actions.drain(..).filter_map(|action| if let Action::Start(it) = action { Some(it.id) } else { None }),
        );
        match status {
            Status::Finished(promptscript_core::Ending::Completed { .. }) => return,
            Status::Finished(ending) => panic!("{ending:?}"),
            Status::Blocked => {
                machine.deliver(&open.pop_front().expect("an effect"), Outcome::Result(CallResult::of(1)))
            }
            Status::Yielded => {}
        }
    }
}

/// Prints the best of several timings.
fn time(name: &str, times: usize, mut work: impl FnMut()) {
    if std::env::args().nth(1).is_none_or(|word| name.contains(&word)) {
        let timed = |_| (Instant::now(), work()).0.elapsed();
        println!("{name:<44}{:>10.1?}", (0..times).map(timed).min().unwrap_or(Duration::ZERO));
    }
}

fn main() {
    let project = world::Project::default();
    let record =
        |i| format!(r#"{{"id":{i},"user":{{"name":"u{i}","active":{}}},"tags":["a","t{}"]}}"#, i % 4 != 0, i % 10);
    let json = format!("[{}]", (0..100_000).map(record).collect::<Vec<_>>().join(","));
    let records = Value::parse_json(&json).expect("it is JSON");
    time("read 100,000 records", 5, || drop(Value::parse_json(&json)));
    for lines in [100, 10_000] {
        let script = TEN_LINES.repeat(lines / 10);
        time(&format!("check {lines} lines"), 200_000 / lines, || assert!(project.check(&script).program.is_some()));
    }
    let fan_out =
        |n| format!("parallel foreach $i in range({n}) limit {n} as $all {{ give $i to echo.mod; yield $i; }}");
    for (name, script) in [
        ("arithmetic, 5 million passes", ARITHMETIC),
        ("arithmetic in a while loop", WHILE),
        (
            "fractions, 5 million passes",
            "$x = 0.5; repeat 5000000 { if ($x < 9.5) { $x = $x * 1.01; } else { $x -= 9; } }",
        ),
        ("text from 100,000 records", RECORDS),
        ("append, 1 million", "$a = []; foreach $i in range(1000000) { $a = append($a, $i); }"),
        ("text +=, 1 million", "$s = \"\"; repeat 500000 { $s += \"ab\"; $s = $s + \"c\" + 1; }"),
        ("set a field, 300,000", "$o = {}; foreach $i in range(300000) { $o[\"k\" + $i] = $i; }"),
        ("function calls, 1 million", "function f($n) { return $n + 1; } $n = 0; repeat 1000000 { $n = f($n); }"),
        ("module calls, 1 million", "repeat 1000000 { give 1 to echo.mod as $r; }"),
        ("parallel calls, 1,000", &fan_out(1000)),
        ("parallel calls, 100,000", &fan_out(100_000)),
    ] {
        let program = project.check(script).program.expect("the script is valid");
        time(name, 7, || run(program.clone(), &records));
    }
}
