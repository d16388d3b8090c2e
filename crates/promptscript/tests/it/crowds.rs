//! Many runs at once in one process, which share their commits.

use std::collections::HashSet;

use futures::FutureExt;
use futures::future::join_all;
use promptscript::{Project, RunStatus, Runtime, Source, Start, Workflow};

use crate::support::Scratch;

async fn open(project: &Scratch, script: &str) -> (Runtime, Workflow) {
    let runtime = Runtime::builder(Project::open(project.path("")).unwrap()).build();
    let workflow = runtime.check(&Source::new("main.pscript", script)).await;
    (runtime, workflow)
}

fn request(id: usize) -> Start {
    Start { request_id: Some(id.to_string()), ..Start::prompt(&id.to_string()) }
}

#[tokio::test]
async fn runs_that_begin_together_keep_their_own_results_and_request_ids() {
    let project = Scratch::new("");
    let (runtime, workflow) = open(&project, "sleep(20ms); outputText($prompt);").await;
    let ends = join_all((0..200).map(|n| runtime.run(&workflow, request(n / 2), &|_| ()))).await;
    for (n, end) in ends.iter().enumerate() {
        assert_eq!((end.status, end.outputs[0].value.to_text()), (RunStatus::Completed, (n / 2).to_string().into()));
    }
    assert_eq!(ends.iter().map(|end| &end.run).collect::<HashSet<_>>().len(), 100);
    let listed = project.cli(&["runs", "--json", "--limit", "200"]).lines();
    assert!(listed.len() == 100 && listed.iter().all(|run| run["status"] == "completed"));
}

#[tokio::test]
async fn a_start_that_is_dropped_while_another_commits_it_can_be_taken_up() {
    let project = Scratch::new("");
    let (runtime, workflow) = open(&project, "if ($prompt < \"2\") { sleep(1h); }").await;
    let mut held: Vec<_> = (0..3).map(|n| runtime.run(&workflow, request(n), &|_| ())).collect();
    held.iter_mut().for_each(|run| assert!(run.now_or_never().is_none()));
    assert!(runtime.run_of("2").unwrap().is_none());
    runtime.run(&workflow, request(3), &|_| ()).await;
    held.pop();
    let run = runtime.run_of("2").unwrap().unwrap();
    assert_eq!(runtime.resume(&run, &|_| ()).await.status, RunStatus::Completed);
}
