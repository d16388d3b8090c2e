//! The Python package, the PHP host, and shell completions.

use std::process::{Command, Stdio};

use serde_json::Value as Json;

use crate::idyllic::fenced;
use crate::support::{Ran, Scratch, repository, says};
use crate::tools::eventually;

/// A program about to start in a project, with this build's binary and the Python package at hand.
pub fn host(project: &Scratch, program: &str) -> Command {
    let mut command = Command::new(program);
    command.current_dir(project.path("")).env("PROMPTSCRIPT_BIN", env!("CARGO_BIN_EXE_promptscript"));
    command.env("PYTHONPATH", repository().join("python")).env("PYTHONDONTWRITEBYTECODE", "1");
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

#[track_caller]
pub fn passes(command: &mut Command) -> Ran {
    let ran = Ran::from(command.output().unwrap());
    assert!(ran.code == 0, "{}{}", ran.stdout, ran.stderr);
    ran
}

#[test]
fn the_python_client_passes_its_tests() {
    passes(host(&Scratch::new(""), "python3").arg(repository().join("python/tests/test_client.py")));
}

#[test]
fn the_python_host_runs_from_its_readme() {
    let project = Scratch::example("python-host");
    let readme = project.read("README.md");
    let ran = passes(host(&project, "sh").args(["-c", &format!("echo y | {}", fenced(&readme, "sh")[1])]));
    assert_eq!(ran.stdout, fenced(&readme, "text")[0].replace("y\n", ""));
}

fn php_host() -> Option<Scratch> {
    let is_installed = Command::new("php").arg("--version").output().is_ok();
    if !is_installed {
        eprintln!("SKIPPED: php is not on the PATH; Debian has it as php-cli");
    }
    is_installed.then(|| Scratch::example("php-host"))
}

/// The hooks that were logged, without the `ai_` and in order, each with its arguments.
fn hooks(log: &str) -> Vec<Vec<&str>> {
    log.lines().filter_map(|line| line.strip_prefix("ai_")).map(|line| line.split(' ').collect()).collect()
}

/// The hooks' names, but for those of heartbeats, whose number depends on the machine.
fn names(log: &str) -> String {
    let names = hooks(log).into_iter().map(|hook| hook[0]);
    names.filter(|name| !["task_touch", "process_update"].contains(name)).collect::<Vec<_>>().join(" ")
}

const STARTED: &str = "task_start task_register_pid process_add";

#[test]
fn the_php_host_runs_from_its_readme() {
    let Some(project) = php_host() else { return };
    let readme = project.read("README.md");
    let ran = passes(host(&project, "sh").args(["-c", fenced(&readme, "sh")[0]]));
    let run = project.cli(&["runs", "--json"]).lines().remove(0);
    assert_eq!(ran.stdout.replace(run["run"].as_str().unwrap(), "RUN"), fenced(&readme, "text")[0]);
    assert!(project.read(ran.stdout.lines().nth(2).unwrap()).ends_with("<small>herons, fish</small>"));
    assert_eq!(names(&ran.stderr), format!("{STARTED} task_finish process_remove"));

    project.write("site.php", format!("<?php\n{}", fenced(&readme, "php")[0]));
    assert_eq!(passes(host(&project, "php").arg("site.php")).stdout, "site.keywords has started\nherons, more\n");

    let failed = Ran::from(host(&project, "php").args(["host.php", "main.pscript", "-a b"]).output().unwrap());
    assert_eq!((failed.code, failed.stdout.as_str()), (1, "Tagging.\nreported: The text has no keywords.\n"));
    assert_eq!(names(&failed.stderr), format!("{STARTED} task_fail process_remove"));
}

#[test]
fn the_php_host_relays_progress() {
    let Some(project) = php_host() else { return };
    let _model = project.serve("main", |request: &Json| says(request, "Hallo"));
    project.write("a.pscript", r#"give "Hello" to translate.mod with target="de";"#);
    let ran = passes(host(&project, "php").args(["host.php", "a.pscript"]));
    assert_eq!(names(&ran.stderr), format!("{STARTED} task_progress task_finish process_remove"));
    assert!(hooks(&ran.stderr).iter().any(|hook| hook[0] == "task_progress" && hook[2] == "100"), "{ran:?}");
}

#[test]
fn the_php_host_closes_a_task_that_is_cancelled_or_whose_runtime_dies() {
    for (is_cancelled, last) in [(true, "task_cancelled"), (false, "task_fail")] {
        let Some(project) = php_host() else { return };
        let slow = "file_put_contents('pids', getmypid() . ' ' . posix_getppid()); sleep(60);";
        project
            .configure(&format!("[modules.slow]\ncommand = ['php', '-r', {slow:?}]\nsource = 'ai'\neffect = 'read'"));
        project.write("a.pscript", "give 1 to slow.mod;");
        let log = std::fs::File::create(project.path("log")).unwrap();
        let php = host(&project, "php").args(["host.php", "a.pscript"]).stderr(log).spawn().unwrap();
        eventually(|| project.read("log").contains("ai_process_update") && !project.read("pids").is_empty());
        let (log, pids) = (project.read("log"), project.read("pids"));
        let (logged, (module, runtime)) = (hooks(&log), pids.split_once(' ').unwrap());
        assert_eq!((logged[1][2], logged[3][0]), (module, "task_touch"));
        assert!(project.read(logged[0][3]).contains(logged[0][1]));
        if !is_cancelled {
            passes(host(&project, "kill").args(["-KILL", runtime]));
        }
        assert_eq!(project.cli(&["cancel", logged[0][1]]).code, 0);
        assert!(!php.wait_with_output().unwrap().status.success());
        assert_eq!(names(&project.read("log")), format!("{STARTED} {last} process_remove"));
    }
}

#[test]
fn completions_offer_the_commands_and_their_options() {
    let project = Scratch::new("");
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        let script = passes(&mut project.command(&["completions", shell])).stdout;
        assert!(script.contains("plan-only") && !script.contains("decode-document"), "{shell}");
        project.write(shell, script);
    }
    let complete = "source ./bash; COMP_WORDS=(promptscript run --pro); COMP_CWORD=2; \
                    _promptscript promptscript --pro run; echo ${COMPREPLY[@]}";
    assert_eq!(passes(host(&project, "bash").args(["-c", complete])).stdout, "--prompt --project\n");
}
