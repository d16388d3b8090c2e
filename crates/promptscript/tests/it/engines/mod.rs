//! The two engines. What both must do is in [`conformance`], and what only a cluster can in the others.

#[cfg(feature = "temporal")]
mod budgets;
#[cfg(feature = "temporal")]
mod cluster;
mod conformance;
#[cfg(feature = "temporal")]
mod scaling;
#[cfg(feature = "temporal")]
mod services;
#[cfg(feature = "temporal")]
mod store;
#[cfg(feature = "temporal")]
mod turns;

use std::process::Child;

use serde_json::Value as Json;

use crate::support::{Ran, Scratch};
use crate::tools::{calls, eventually};

/// The variables of every process here.
const VARIABLES: [(&str, &str); 1] = [("TOOL_TOKEN", "tok-7f3a9c1e5b2d8046")];

/// A project on one of the engines.
pub trait Stage {
    /// Where commands are given.
    fn client(&self) -> &Scratch;

    /// Where modules run.
    fn backstage(&self) -> &Scratch;

    /// Kills whatever carries out the run that a command is showing, and has something else take over.
    fn crash(&mut self, shown_by: Child);

    fn spawn(&self, arguments: &[&str]) -> Child {
        self.client().command(&[arguments, &["--json"]].concat()).envs(VARIABLES).spawn().unwrap()
    }

    fn cli(&self, arguments: &[&str]) -> Ran {
        finish(self.spawn(arguments))
    }

    fn run(&self, script: &str, arguments: &[&str]) -> Ran {
        self.client().write("main.pscript", script);
        self.cli(&[&["run", "main.pscript"], arguments].concat())
    }

    /// Starts a script, and waits until one of its modules hangs. Gives the ids of that and its child too.
    fn hang(&self, script: &str) -> (Child, Vec<i32>) {
        self.client().write("main.pscript", script);
        let process = self.spawn(&["run", "main.pscript"]);
        eventually(|| self.backstage().path("hanging").exists());
        (process, self.backstage().read("hanging").split(' ').map(|pid| pid.parse().unwrap()).collect())
    }

    /// The input of each call so far.
    fn sent(&self) -> Json {
        calls(self.backstage(), "input")
    }

    /// The newest run, once the list has one with this status.
    fn newest(&self, status: &str) -> Json {
        let newest = || self.cli(&["runs"]).lines().into_iter().next().filter(|run| run["status"] == status);
        eventually(|| newest().is_some());
        newest().unwrap()
    }
}

fn finish(process: Child) -> Ran {
    process.wait_with_output().unwrap().into()
}

impl Stage for Scratch {
    fn client(&self) -> &Scratch {
        self
    }

    fn backstage(&self) -> &Scratch {
        self
    }

    fn crash(&mut self, mut shown_by: Child) {
        shown_by.kill().unwrap();
        shown_by.wait().unwrap();
    }
}

#[cfg(not(feature = "temporal"))]
#[test]
fn a_build_without_the_feature_says_so_and_runs_nothing() {
    let project = crate::tools::project("engine = { temporal = '127.0.0.1:1', queue = 'a', store = '.' }");
    let ran = project.run(r#"give "a" to send.mod;"#, &[]);
    assert!(ran.error("invalid").contains("no support for Temporal") && ran.stderr.contains("--features temporal"));
    for command in ["worker", "runs", "tasks"] {
        let refused = project.cli(&[command]);
        assert!(refused.code == 2 && refused.stderr.contains("--features temporal"), "{refused:?}");
    }
    assert_eq!((project.cli(&["check"]).code, project.sent()), (0, serde_json::json!([])));
}
