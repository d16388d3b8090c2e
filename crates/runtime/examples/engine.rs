//! Our side of `bench/engine.py`: `engine CASE COUNT`, in an empty folder, prints one JSON line.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use promptscript_core::{EffectKind, Offer, Source, Type, Value};
use promptscript_runtime::{End, Project, RunStatus, Runtime, Start, Workflow};
use serde_json::json;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Whether `gate` lets a call through.
static OPEN: AtomicBool = AtomicBool::new(false);

fn runtime(journal: bool) -> Runtime {
    let mut project = Project::open(".").expect("the folder can be read");
    project.limits.module_calls = u64::MAX;
    let offer = |name, effect| Offer::new(name, [Type::Number], Type::Number).effect(effect);
    let next = async |x: Value, _| Ok(Value::Int(x.as_i64().ok_or("not a number")? + 1));
    let nap = |ms| {
        move |x, _| async move {
            tokio::time::sleep(Duration::from_millis(ms)).await;
            Ok(x)
        }
    };
    let builder = Runtime::builder(project)
        .function(offer("read", EffectKind::Read), next)
        .function(offer("write", EffectKind::Write), next)
        .function(offer("nap", EffectKind::Read), nap(100))
        .function(offer("wait", EffectKind::Read), nap(1000))
        .function(offer("gate", EffectKind::Read), async |x, _| {
            if OPEN.load(Ordering::SeqCst) { Ok(x) } else { std::future::pending().await }
        });
    if journal { builder } else { builder.without_journal() }.build()
}

async fn check(runtime: &Runtime, script: String) -> Workflow {
    let workflow = runtime.check(&Source::new("bench.pscript", script)).await;
    assert!(workflow.is_valid(), "{:?}", workflow.diagnostics());
    workflow
}

fn output(end: &End) -> i64 {
    assert_eq!(end.status, RunStatus::Completed, "{:?}", end.error);
    end.outputs[0].value.as_i64().expect("a number")
}

/// The seconds that a script takes to give `expected`.
async fn time(runtime: &Runtime, script: String, expected: i64) -> f64 {
    let workflow = check(runtime, script).await;
    let began = Instant::now();
    assert_eq!(output(&runtime.run(&workflow, Start::default(), &|_| ()).await), expected);
    began.elapsed().as_secs_f64()
}

fn counting(module: &str, count: i64) -> String {
    format!("$x = 0; while ($x < {count}) {{ give $x to {module}.mod as $r; $x = $r.output; }}")
}

fn peak_kib() -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse().ok())
        .unwrap_or(f64::NAN)
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [case, count] = arguments.as_slice() else { panic!("give a case and a count") };
    let (runtime, count) = (runtime(case != "call"), count.parse::<i64>().expect("a count"));
    time(&runtime, counting("read", 3) + "outputJson($x);", 3).await;
    let figures = match case.as_str() {
        "call" | "read" | "write" => {
            let script = counting(if case == "write" { "write" } else { "read" }, count) + "outputJson($x);";
            json!({"us": time(&runtime, script, count).await * 1e6 / count as f64})
        }
        "fanout" => {
            let script = format!(
                "parallel foreach $i in range({count}) limit {count} as $all {{ give $i to nap.mod as $r; yield $r.output; }} outputJson(sum($all));"
            );
            json!({"ms": time(&runtime, script, count * (count - 1) / 2).await * 1e3})
        }
        "runs" => {
            let workflow = check(&runtime, "give 7 to wait.mod as $r; outputJson($r.output);".into()).await;
            let (runtime, before, began) = (std::sync::Arc::new(runtime), peak_kib(), Instant::now());
            let spawn = |_| {
                let (runtime, workflow) = (runtime.clone(), workflow.clone());
                tokio::spawn(async move { output(&runtime.run(&workflow, Start::default(), &|_| ()).await) })
            };
            for run in (0..count).map(spawn).collect::<Vec<_>>() {
                assert_eq!(run.await.expect("the run ends"), 7);
            }
            json!({"ms": began.elapsed().as_secs_f64() * 1e3, "kib": (peak_kib() - before) / count as f64})
        }
        "resume" => {
            let workflow = check(
                &runtime,
                counting("read", count) + "feedback(1); give $x to gate.mod as $r; outputJson($r.output);",
            )
            .await;
            let reached = tokio::sync::Notify::new();
            let observer = |event| {
                if matches!(event, promptscript_runtime::RunEvent::Feedback { .. }) {
                    reached.notify_one();
                }
            };
            tokio::select! {
                _ = runtime.run(&workflow, Start::default(), &observer) => panic!("the gate was open"),
                () = reached.notified() => drop(OPEN.swap(true, Ordering::SeqCst)),
            }
            drop(runtime);
            let began = Instant::now();
            assert_eq!(output(&self::runtime(true).resume("last", &|_| ()).await), count);
            json!({"ms": began.elapsed().as_secs_f64() * 1e3})
        }
        "check" => {
            let began = Instant::now();
            for round in 0..count {
                let stage = |i| {
                    format!(
                        "give $x + {round} to read.mod as $r{i};\nif ($r{i}.success) {{\n$x = $r{i}.output;\n}} else {{\nfeedback(\"stage {i} failed\"); }}\n"
                    )
                };
                check(&runtime, "$x = 0; ".to_owned() + &(0..20).map(stage).collect::<String>()).await;
            }
            json!({"us": began.elapsed().as_secs_f64() * 1e6 / count as f64})
        }
        other => panic!("there is no case {other}"),
    };
    println!("{figures}");
}
