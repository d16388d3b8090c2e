//! A project whose modules are all `tool.py`.

use std::process::Child;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::Value as Json;

use crate::support::{Ran, Scratch};

const MODULES: [(&str, &str); 8] = [
    ("look", "effect = 'read'\noutput = 'text'"),
    ("send", "output = 'text'"),
    ("put", "effect = 'idempotent'\noutput = 'text'"),
    ("think", "effect = 'read'\noutput = 'text'\nsource = 'ai'\nenv = ['TOOL_TOKEN', 'TOOL_REGION']"),
    ("open", "effect = 'read'\ninput = 'file'\noutput = 'text'"),
    (
        "draw",
        "effect = 'read'\ninput = 'text'\noutput = 'image'\nparams.width = { type = 'integer', default = 8, max = 99 }",
    ),
    ("save", "effect = 'read'\ninput = 'text'\noutput = 'file'"),
    (
        "mail",
        "output = 'text'\nparams.to = { type = 'text', destination = true, allow = ['*@example.org', 'https://*.example.org/v1/*'] }",
    ),
];

/// `settings` come first in the project file, so they may hold top-level keys.
pub fn project(settings: &str) -> Scratch {
    let project = Scratch::new(settings);
    project.write("tool.py", include_str!("tool.py"));
    for (name, keys) in MODULES {
        project.configure(&format!("[modules.{name}]\ncommand = ['python3', '-S', 'tool.py', '{name}']\n{keys}"));
    }
    project
}

/// One field of each request so far, as a list.
pub fn calls(project: &Scratch, field: &str) -> Json {
    project.read("calls.jsonl").lines().map(|line| serde_json::from_str::<Json>(line).unwrap()[field].clone()).collect()
}

#[track_caller]
pub fn eventually(mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < Duration::from_secs(60), "it never came about");
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub fn is_alive(pid: i32) -> bool {
    let state = std::process::Command::new("ps").args(["-o", "stat=", "-p", &pid.to_string()]).output().unwrap().stdout;
    state.trim_ascii().first().is_some_and(|state| *state != b'Z')
}

/// A run whose module hangs, with a grandchild.
pub struct Hanging {
    process: Child,
    pub pids: Vec<i32>,
}

impl Hanging {
    pub fn start(project: &Scratch, script: &str, arguments: &[&str]) -> Self {
        project.write("main.pscript", script);
        let process = project.command(&[&["run", "main.pscript", "--json"], arguments].concat()).spawn().unwrap();
        eventually(|| project.path("hanging").exists());
        Self { process, pids: project.read("hanging").split(' ').map(|pid| pid.parse().unwrap()).collect() }
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.process.id() as i32), signal).unwrap();
    }

    /// Kills the runtime, and leaves its children. Gives their ids.
    pub fn crash(mut self) -> Vec<i32> {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
        self.pids
    }

    /// Waits for the end, by which time no child may be left.
    #[track_caller]
    pub fn finish(self) -> Ran {
        let ran = self.process.wait_with_output().unwrap().into();
        eventually(|| !self.pids.iter().any(|pid| is_alive(*pid)));
        ran
    }
}
