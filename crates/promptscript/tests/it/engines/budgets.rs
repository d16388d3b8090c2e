//! Budgets that several workers spend from.

use std::time::Duration;

use serde_json::{Value as Json, json};

use super::Stage;
use super::cluster::Cluster;
use crate::served::Served;
use crate::support::says;
use crate::tools::{eventually, project};

#[test]
fn workers_together_cannot_overshoot_a_runs_tokens_cost_or_files() {
    let project = project("limits = { tokens = 3000, cost = 1.0, generated_files = 3 }");
    let slowly = |request: &Json| says(request, r#"{"match": true}"#).set_delay(Duration::from_millis(300));
    let free = project.serve("main", slowly);
    project.configure("price = { input = 0, output = 0 }");
    let dear = project.serve("fast", slowly);
    project.configure("price = { input = 700, output = 0 }");
    let Some(mut cluster) = Cluster::start(project, 0) else { return };
    (0..3).for_each(|_| cluster.hire(&["--slots", "2"]));
    let fan = |step: &str, words: usize| {
        cluster.run(&format!("parallel foreach $n in range(6) {{ {step} }}"), &["-p", &"word ".repeat(words)])
    };

    // Two of these prompts fit, and a third does not.
    assert!(fan("give $prompt to llm.mod;", 1100).error("failed").contains("`tokens`"));
    assert!(fan(r#"if ($prompt ~= "words") { }"#, 500).error("failed").contains("`cost`"));
    let asked = [&free, &dear].map(|model| model.requests().len());
    assert!(asked.iter().all(|asked| *asked <= 2), "{asked:?}");
    assert!(fan("give $prompt + $n to file_writer.mod;", 1).error("failed").contains("`generated_files`"));
    assert!(cluster.stored("outputs").len() <= 3);

    // What is set aside is given back, so a run that needs most of its budget is not refused.
    let usage = fan("give $prompt to llm.mod;", 280).end()["usage"].clone();
    assert!(usage["ai_calls"] == 6 && (2000..=3000).contains(&usage["tokens"].as_u64().unwrap()), "{usage}");
}

#[test]
fn a_schedule_keeps_to_its_daily_budget_and_its_quick_failure_is_heard() {
    let project = project("triggers = { daily_budget = 2, daily_tokens = 5 }");
    let model = project.serve("main", |request| says(request, "Hello."));
    let Some(cluster) = Cluster::start(project, 1) else { return };
    let client = &cluster.client;
    client.write("runs.pscript", r#"schedule "every 2 seconds" { give "tick" to send.mod; }"#);
    client.write("tokens.pscript", r#"schedule "every 2 seconds" { give "Hi" to llm.mod; report "No."; }"#);
    client.write("alarm.pscript", "on Run.Failed as $failed { give $failed.error to send.mod; }");
    let server = Served::start(client, &[]);
    let is_refused = |file: &str| {
        cluster.backstage().read("log").lines().any(|line| line.contains(file) && line.contains("spent its budget"))
    };
    let sent = |input: &str| cluster.sent().as_array().unwrap().iter().filter(|sent| *sent == input).count();
    eventually(|| is_refused("runs.pscript") && is_refused("tokens.pscript") && sent("No.") > 0);
    assert_eq!((sent("tick"), model.requests().len(), sent("No.")), (2, 1, 1));

    let state = |watch: &Json| json!([watch["fired_today"], watch["problem"].is_string()]);
    let watches: Json = server.get("/triggers").json(200).as_array().unwrap().iter().map(state).collect();
    assert_eq!(watches, json!([[1, false], [2, true], [1, true]]));
}
