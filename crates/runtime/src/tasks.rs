//! The Task Manager's view of `ai` calls: one progress file each, for as long as the call lasts.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use promptscript_core::{EcoString, eco_format};
use serde::{Deserialize, Serialize};

use crate::project::STATE_FOLDER;
use crate::report::{Observer, RunEvent};
use crate::{Project, to_json};

/// How often a task shows that it is alive.
pub(crate) const HEARTBEAT: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TaskState {
    Start,
    Heartbeat,
    Progress,
    Finish,
    Fail,
    Cancelled,
    /// Its process died. Only a listing says this.
    Interrupted,
}

impl TaskState {
    pub fn is_over(self) -> bool {
        !matches!(self, Self::Start | Self::Heartbeat | Self::Progress)
    }
}

/// One call of an `ai` offer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Task {
    /// The run's id, a hyphen and the effect's name.
    pub id: EcoString,
    pub run: EcoString,
    pub module: EcoString,
    pub line: u32,
    pub state: TaskState,
    /// The child's, or the runtime's own for a call that starts none.
    pub pid: u32,
    pub progress_file: PathBuf,
    pub percent: f64,
    pub message: EcoString,
    pub started: jiff::Timestamp,
    pub heartbeat: jiff::Timestamp,
}

/// A task while its call lasts. One that is dropped before it ends was cancelled.
pub(crate) struct Tracker<'a> {
    task: Task,
    observer: &'a dyn Observer,
}

impl<'a> Tracker<'a> {
    pub fn start(
        project: &Project,
        observer: &'a dyn Observer,
        run: &EcoString,
        request: &promptscript_core::Request,
        module: EcoString,
        pid: u32,
    ) -> Self {
        let id = eco_format!("{run}-{}", request.id.replace("/", "-"));
        let progress_file = project.state("tasks").unwrap_or_else(|_| folder(project)).join(format!("{id}.json"));
        let (started, line) = (jiff::Timestamp::now(), request.site.place.line());
        let (run, state, message) = (run.clone(), TaskState::Start, EcoString::new());
        let task = Task {
            id,
            run,
            module,
            line,
            state,
            pid,
            progress_file,
            percent: 0.0,
            message,
            started,
            heartbeat: started,
        };
        let mut tracker = Self { task, observer };
        tracker.update(state);
        tracker
    }

    pub fn progress(&mut self, percent: f64, message: &str) {
        (self.task.percent, self.task.message) = (percent.clamp(0.0, 100.0), message.into());
        self.update(TaskState::Progress);
    }

    pub fn update(&mut self, state: TaskState) {
        (self.task.state, self.task.heartbeat) = (state, jiff::Timestamp::now());
        let path = &self.task.progress_file;
        // The file only informs, so a call goes on without it.
        let _ = if self.task.state.is_over() {
            fs::remove_file(path)
        } else {
            let draft = path.with_extension("part");
            fs::write(&draft, to_json(&self.task)).and_then(|()| fs::rename(draft, path))
        };
        self.observer.event(RunEvent::Task(self.task.clone()));
    }
}

impl Drop for Tracker<'_> {
    fn drop(&mut self) {
        if !self.task.state.is_over() {
            self.update(TaskState::Cancelled);
        }
    }
}

fn folder(project: &Project) -> PathBuf {
    project.root().join(STATE_FOLDER).join("tasks")
}

/// The tasks that have a progress file, oldest first.
pub(crate) fn list(project: &Project) -> Vec<Task> {
    let paths = fs::read_dir(folder(project)).into_iter().flatten().flatten().map(|entry| entry.path());
    let read = |path: PathBuf| {
        serde_json::from_slice(&fs::read(&path).ok()?).ok().map(|task| Task { progress_file: path, ..task })
    };
    let mut tasks: Vec<Task> =
        paths.filter(|path| path.extension().is_some_and(|e| e == "json")).filter_map(read).collect();
    tasks.sort_by_key(|task| task.started);
    tasks
}

/// Ends the tasks that a run had when its process died.
pub(crate) fn clear(project: &Project, run: &str, observer: &dyn Observer) {
    for task in list(project).into_iter().filter(|task| task.run == run) {
        Tracker { task, observer }.update(TaskState::Fail);
    }
}
