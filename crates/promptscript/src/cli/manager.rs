//! The Task Manager in a terminal: `runs`, `tasks`, `cancel`, and answering questions.

use std::time::Duration;

use promptscript::core::units;
use promptscript::{Answer, Decision, Diagnostic, End, Observer, RunEvent, RunInfo, RunStatus, Runtime, Task, Value};

use super::print::{self, BOLD, DIM, paint, plain};
use super::watch::{Viewer, watch};
use super::{Context, Exit, INVALID, questions};

#[derive(clap::Args)]
pub struct Runs {
    /// How many of the newest to list, besides all that have not ended
    #[arg(long, short = 'n', default_value_t = 20)]
    limit: u32,
}

#[derive(clap::Args)]
pub struct OfRun {
    /// A run's id, or `last`
    pub run: String,
}

#[derive(clap::Args)]
pub struct Question {
    /// The question's id
    id: String,
    /// Who answers [default: your user name]
    #[arg(long, value_name = "NAME")]
    by: Option<String>,
}

#[derive(clap::Args)]
pub struct Approve {
    #[command(flatten)]
    question: Question,
    /// Approve this text in place of the one that was shown
    #[arg(long, value_name = "TEXT", conflicts_with_all = ["done", "all"], allow_hyphen_values = true)]
    edit: Option<String>,
    /// The interrupted write did happen: record it as a success, and do not send it again
    #[arg(long, conflicts_with = "all")]
    done: bool,
    /// With --done: the output that it would have given, as JSON or text
    #[arg(long, value_name = "VALUE", requires = "done", allow_hyphen_values = true)]
    output: Option<String>,
    /// Allow every destination of this call for the rest of the run
    #[arg(long)]
    all: bool,
}

#[derive(clap::Args)]
pub struct Deny {
    #[command(flatten)]
    pub question: Question,
    /// Why, for the workflow to read
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub reason: Option<String>,
}

#[derive(clap::Args)]
pub struct Reply {
    #[command(flatten)]
    pub question: Question,
    #[arg(allow_hyphen_values = true)]
    pub value: String,
}

pub fn local_time(time: jiff::Timestamp) -> String {
    time.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S").to_string()
}

/// The time from one moment to another, or to now.
pub fn elapsed(from: jiff::Timestamp, to: Option<jiff::Timestamp>) -> String {
    units::show_duration(
        Duration::try_from(to.unwrap_or_else(jiff::Timestamp::now).duration_since(from)).unwrap_or_default(),
    )
}

fn heading(names: &[&str]) -> Vec<String> {
    names.iter().map(|name| paint(BOLD, name)).collect()
}

fn run_lines(runs: &[RunInfo]) -> Vec<String> {
    let row = |run: &RunInfo| {
        vec![
            run.run.to_string(),
            print::status(run.status),
            local_time(run.started),
            elapsed(run.started, run.ended),
            plain(&run.workflow),
        ]
    };
    let rows: Vec<_> =
        [heading(&["RUN", "STATUS", "STARTED", "TIME", "WORKFLOW"])].into_iter().chain(runs.iter().map(row)).collect();
    let mut lines = print::table(&rows).into_iter();
    let with_questions = |(line, run): (String, &RunInfo)| {
        [vec![line], run.waiting.iter().flat_map(questions::explain).collect()].concat()
    };
    lines.next().into_iter().chain(lines.zip(runs).flat_map(with_questions)).collect()
}

fn task_lines(tasks: &[Task]) -> Vec<String> {
    let row = |task: &Task| {
        let state = print::status(if task.state.is_over() { RunStatus::Interrupted } else { RunStatus::Running });
        let (heartbeat, progress) =
            (format!("{} ago", elapsed(task.heartbeat, None)), format!("{:.0}% {}", task.percent, task.message));
        vec![
            task.id.to_string(),
            state,
            plain(&task.module),
            task.pid.to_string(),
            elapsed(task.started, None),
            heartbeat,
            plain(progress),
        ]
    };
    let heading = heading(&["TASK", "STATUS", "MODULE", "PID", "TIME", "HEARTBEAT", "PROGRESS"]);
    if tasks.is_empty() {
        vec![paint(DIM, "No AI task is under way.")]
    } else {
        print::table(&[vec![heading], tasks.iter().map(row).collect()].concat())
    }
}

/// What `opentaskmanager` shows: the runs that have not ended, and their tasks.
pub fn overview(runtime: &Runtime) -> Vec<String> {
    [vec![paint(BOLD, "Task Manager")], run_lines(&runtime.runs(0).unwrap_or_default()), task_lines(&runtime.tasks())]
        .concat()
}

impl Runs {
    pub fn execute(self, context: &Context) -> Exit {
        match context.runtime()?.runs(self.limit)? {
            runs if context.json => runs.iter().for_each(print::json),
            runs if runs.is_empty() => print::out(paint(DIM, "This project has no runs.")),
            runs => run_lines(&runs).iter().for_each(print::out),
        }
        Ok(0)
    }
}

pub fn tasks(context: &Context) -> Exit {
    match context.runtime()?.try_tasks()? {
        tasks if context.json => tasks.iter().for_each(print::json),
        tasks => task_lines(&tasks).iter().for_each(print::out),
    }
    Ok(0)
}

impl OfRun {
    pub async fn cancel(self, context: &Context) -> Exit {
        let runtime = context.runtime()?;
        let viewer = Viewer::new(&runtime, context.json);
        // Whoever watches the run is shown its outputs.
        let observer = |event: RunEvent| match &event {
            RunEvent::Output(_) if !context.json => {}
            RunEvent::End(end) if !context.json && matches!(end.status, RunStatus::Completed | RunStatus::Reported) => {
            }
            _ => viewer.event(event),
        };
        let end = runtime.cancel(&self.run, &observer).await;
        Ok(match end.status {
            RunStatus::Invalid => INVALID,
            RunStatus::Waiting => end.status.exit_code(),
            RunStatus::Cancelled => 0,
            status => {
                print::err(format_args!("The run had already ended as {}.", print::status(status)));
                0
            }
        })
    }
}

impl Approve {
    pub async fn execute(self, context: &Context) -> u8 {
        let output = self.output.map(|text| Value::parse_json(&text).unwrap_or(text.into()));
        let decision = if self.done { Decision::Done } else { Decision::Approve };
        self.question.answer(context, decision, self.edit.map(Value::from).or(output), None, self.all).await
    }
}

impl Question {
    /// Answers, and then carries the run on unless a live process has it.
    pub async fn answer(
        self,
        context: &Context,
        decision: Decision,
        value: Option<Value>,
        reason: Option<String>,
        all: bool,
    ) -> u8 {
        let answer = Answer { decision, by: self.by.unwrap_or_else(questions::user).into(), value, reason, all };
        watch(context, async |runtime, viewer| {
            let (wait, is_owned) = runtime.answer(&self.id, answer).map_err(Diagnostic::from)?;
            if !is_owned {
                return Ok(runtime.follow(&wait.run, viewer).await);
            }
            print::err(format_args!("Answered. Run {} goes on in the process that has it.", wait.run));
            let end = End::new(Some(wait.run.clone()), RunStatus::Running, None);
            viewer.event(RunEvent::Start { run: wait.run });
            Ok(end.announce(viewer))
        })
        .await
    }
}
