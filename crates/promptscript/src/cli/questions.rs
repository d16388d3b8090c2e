//! Putting a run's questions to the person at the terminal.

use std::io::Write;
use std::time::Duration;

use promptscript::{Answer, Decision, Observer, Runtime, Value, Wait, WaitKind};
use tokio::sync::mpsc;

use super::print::{self, BOLD, DIM, paint, plain};
use super::watch::Viewer;

/// How often to look whether a question was settled elsewhere.
const LOOK_AGAIN: Duration = Duration::from_millis(200);

/// Who is answering.
pub fn user() -> String {
    ["USER", "LOGNAME", "USERNAME"]
        .into_iter()
        .find_map(|name| std::env::var(name).ok())
        .unwrap_or_else(|| "operator".into())
}

/// A question, and the commands that answer it.
pub fn explain(wait: &Wait) -> Vec<String> {
    let id = &wait.id;
    let choices = wait.choices.iter().map(|choice| choice.to_string()).collect::<Vec<_>>().join(" | ");
    let commands: &[(String, &str)] = match wait.kind {
        WaitKind::Approval => &[
            (format!("approve {id}"), if wait.fixed { "" } else { "add --edit TEXT to change it" }),
            (format!("deny {id}"), "add --reason TEXT to say why"),
        ],
        WaitKind::Question => &[(format!("answer {id} VALUE"), &choices)],
        WaitKind::Destination => {
            &[(format!("approve {id}"), "add --all for every call on this line"), (format!("deny {id}"), "")]
        }
        WaitKind::Unknown => &[
            (format!("approve {id}"), "it did not happen: send it again"),
            (format!("approve {id} --done"), "it happened: carry on"),
            (format!("deny {id}"), "carry on with a failed result"),
        ],
        WaitKind::Operator => {
            &[(format!("resume {}", wait.run), "try again"), (format!("deny {id}"), "let the calls fail")]
        }
    };
    let rows: Vec<_> =
        commands.iter().map(|(command, note)| vec![format!("    promptscript {command}"), paint(DIM, note)]).collect();
    let expiry = wait
        .expires
        .map(|expires| paint(DIM, format_args!("    It expires at {}.", super::manager::local_time(expires))));
    wait.question.lines().map(|line| plain(format_args!("  {line}"))).chain(print::table(&rows)).chain(expiry).collect()
}

/// Asks each question in turn, for as long as the run lasts.
pub async fn put<Never>(runtime: &Runtime, viewer: &Viewer<'_>, mut waits: mpsc::UnboundedReceiver<Wait>) -> Never {
    let mut typed = None;
    while let Some(wait) = waits.recv().await {
        if !viewer.stays() || !runtime.is_open(&wait) {
            continue;
        }
        let lines = typed.get_or_insert_with(read_lines);
        viewer.pause(true);
        tokio::select! {
            answered = ask(runtime, &wait, lines) => if answered.is_none() { viewer.leave() },
            () = async { while runtime.is_open(&wait) { tokio::time::sleep(LOOK_AGAIN).await } } => {
                print::err(paint(DIM, "\nThat question has been settled."));
            }
        }
        viewer.pause(false);
    }
    std::future::pending().await
}

fn read_lines() -> mpsc::UnboundedReceiver<String> {
    let (sender, lines) = mpsc::unbounded_channel();
    std::thread::spawn(move || std::io::stdin().lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
    lines
}

/// Asks until an answer is accepted. `None` if the person leaves it for later.
async fn ask(runtime: &Runtime, wait: &Wait, lines: &mut mpsc::UnboundedReceiver<String>) -> Option<()> {
    // What was typed before the question was shown is no answer to it.
    while lines.try_recv().is_ok() {}
    print::err(paint(BOLD, &wait.question));
    for (number, choice) in (1..).zip(&wait.choices) {
        print::err(plain(format_args!("  {number}. {choice}")));
    }
    let mut read = async |prompt: &str| {
        let _ = write!(anstream::stderr(), "{} ", paint(DIM, prompt));
        lines.recv().await.map(|line| line.trim().to_owned())
    };
    let said = |decision| Answer::new(decision, &user());
    loop {
        let line = read(match wait.kind {
            WaitKind::Approval if wait.fixed => "[y]es, [n]o or [l]ater?",
            WaitKind::Approval => "[y]es, [n]o, [e]dit or [l]ater?",
            WaitKind::Question => "Your answer (Ctrl-D for later):",
            WaitKind::Destination => "[y]es, [a]ll calls on this line, [n]o or [l]ater?",
            WaitKind::Unknown => "[y]es, it is [d]one already, [n]o or [l]ater?",
            WaitKind::Operator => "Try again? [y]es, [n]o or [l]ater?",
        })
        .await?;
        let answer = match (wait.kind, line.to_lowercase().as_str()) {
            (_, "") => continue,
            (WaitKind::Question, _) => {
                let is_choice = wait.choices.iter().any(|choice| choice.to_text() == line.as_str());
                let numbered = line
                    .parse::<usize>()
                    .ok()
                    .filter(|_| !is_choice)
                    .and_then(|number| wait.choices.get(number.checked_sub(1)?));
                Answer { value: Some(numbered.cloned().unwrap_or(line.into())), ..said(Decision::Approve) }
            }
            (_, "y" | "yes") => said(Decision::Approve),
            (_, "n" | "no") => said(Decision::Deny),
            (_, "l" | "later") => return None,
            (WaitKind::Approval, "e" | "edit") if !wait.fixed => {
                Answer { value: Some(Value::from(read("New text:").await?)), ..said(Decision::Approve) }
            }
            (WaitKind::Destination, "a" | "all") => Answer { all: true, ..said(Decision::Approve) },
            (WaitKind::Unknown, "d" | "done") => said(Decision::Done),
            _ => continue,
        };
        match runtime.answer(&wait.id, answer) {
            Ok(_) => return Some(()),
            Err(fault) => print::err(plain(fault.advice())),
        }
    }
}
