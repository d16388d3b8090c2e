//! Watching a run: as JSON Lines, or as a person at a terminal.

use std::io::IsTerminal;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use promptscript::core::{excerpt, units};
use promptscript::{
    Diagnostic, EcoString, End, Observer, Output, Progress, Project, RunEvent, RunStatus, Runtime, Value, Wait,
};
use tokio::sync::mpsc;

use super::print::{self, BOLD, DIM, WARY, count, paint, plain};
use super::signals::Signals;
use super::{Context, manager, outlet, questions};

const TICK: Duration = Duration::from_millis(90);
/// Where there is no bar, this many lines of progress are printed freely, and then one a second.
const FREE_LINES: u32 = 200;
/// How much of a streamed reply is shown.
const STREAM_WIDTH: usize = 70;
/// How long a cancelled run's reader gets to take what is left.
const LAST_WORDS: Duration = Duration::from_secs(5);

/// Shows a run's events.
pub struct Viewer<'a> {
    runtime: Option<&'a Runtime>,
    json: bool,
    run: OnceLock<EcoString>,
    /// Whether a person is there to be asked.
    attended: AtomicBool,
    questions: mpsc::UnboundedSender<Wait>,
    display: Mutex<Display>,
}

/// The one line at the foot of the terminal that shows what is going on.
#[derive(Default)]
struct Display {
    bar: Option<ProgressBar>,
    progress: Option<(f64, EcoString)>,
    busy: bool,
    /// The tasks under way, and the end of what a model is writing.
    tasks: Vec<(EcoString, EcoString)>,
    stream: String,
    download: Option<(EcoString, u64, u64)>,
    /// Whether a question has the terminal.
    paused: bool,
    lines: u32,
    last_line: Option<Instant>,
}

/// Runs something that ends in an `end` event, cancelling it on a signal. Gives the exit status.
pub async fn watch(context: &Context, work: impl AsyncFnOnce(&Runtime, &Viewer) -> Result<End, Diagnostic>) -> u8 {
    outlet::open();
    let runtime = context.runtime();
    let (viewer, waits) = Viewer::attending(runtime.as_ref().ok(), context.json);
    let end = match &runtime {
        Ok(runtime) => tokio::select! {
            biased;
            never = questions::put(runtime, &viewer, waits) => never,
            () = heed_signals(runtime, &viewer) => Ok(End::new(None, RunStatus::Cancelled, None).announce(&viewer)),
            end = work(runtime, &viewer) => end,
        },
        Err(error) => Err(error.clone()),
    };
    let status = end.unwrap_or_else(|error| End::refuse([error], &viewer)).status;
    let mut signals = Signals::new();
    tokio::select! {
        () = outlet::drained() => {}
        () = signals.next() => {}
        () = tokio::time::sleep(LAST_WORDS), if status == RunStatus::Cancelled => {}
    }
    status.exit_code()
}

/// Cancels the run at each signal. It returns only if there is no run to wait for.
async fn heed_signals(runtime: &Runtime, viewer: &Viewer<'_>) {
    let (mut signals, mut has_asked) = (Signals::new(), false);
    loop {
        signals.next().await;
        let Some(run) = viewer.run.get() else { return };
        // A cluster keeps the request, and may have no worker to heed it for a long time.
        if std::mem::replace(&mut has_asked, true) && runtime.is_remote() {
            return;
        }
        if let Err(fault) = runtime.request_cancel(run) {
            viewer.event(RunEvent::Diagnostic(fault.into()));
        }
    }
}

impl<'a> Viewer<'a> {
    /// A viewer that asks nothing.
    pub fn new(runtime: &'a Runtime, json: bool) -> Self {
        Self { attended: false.into(), ..Self::attending(Some(runtime), json).0 }
    }

    fn attending(runtime: Option<&'a Runtime>, json: bool) -> (Self, mpsc::UnboundedReceiver<Wait>) {
        let attended = (!json && std::io::stdin().is_terminal() && std::io::stderr().is_terminal()).into();
        let (questions, waits) = mpsc::unbounded_channel();
        (Self { runtime, json, run: OnceLock::new(), attended, questions, display: Mutex::default() }, waits)
    }

    fn display(&self) -> MutexGuard<'_, Display> {
        self.display.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Keeps the status line out of the way of a question, or lets it back.
    pub fn pause(&self, paused: bool) {
        self.change(|display| display.paused = paused);
    }

    /// Lets the run end as waiting.
    pub fn leave(&self) {
        self.attended.store(false, Ordering::Relaxed);
    }

    /// Prints above the status line.
    fn above(&self, print: impl FnOnce()) {
        match &self.display().bar {
            Some(bar) => bar.suspend(print),
            None => print(),
        }
    }

    fn say(&self, line: impl std::fmt::Display) {
        self.above(|| print::err(line));
    }

    fn change(&self, change: impl FnOnce(&mut Display)) {
        let display = &mut *self.display();
        change(display);
        if std::io::stderr().is_terminal() {
            display.draw();
        }
    }

    fn root(&self) -> &Path {
        self.runtime.map_or(Path::new(""), |runtime| runtime.project().root())
    }

    fn show(&self, event: RunEvent) {
        match event {
            RunEvent::Feedback { text, attachment } => {
                let is_file = attachment.is_some_and(|said| said.ty.is_file());
                self.say(plain(if is_file { print::path(self.root(), &text) } else { text.into() }));
            }
            RunEvent::Busy { on } => self.change(|display| display.busy = on),
            RunEvent::Progress(Progress::Start) => self.change(|display| display.progress = Some(Default::default())),
            RunEvent::Progress(Progress::Update { percent, message }) => {
                self.change(|display| display.update(percent.as_f64().unwrap_or(0.0), message))
            }
            RunEvent::Progress(Progress::End { .. }) => self.change(|display| display.progress = None),
            RunEvent::Task(task) => self.change(|display| {
                display.tasks.retain(|(id, _)| *id != task.id);
                match task.state.is_over() {
                    true => display.stream.clear(),
                    false => display.tasks.push((task.id, format!("{} {}", task.module, task.message).trim().into())),
                }
            }),
            RunEvent::Delta { text, .. } => self.change(|display| {
                display.stream.push_str(&text);
                display.stream.drain(..display.stream.char_indices().nth_back(STREAM_WIDTH).map_or(0, |(at, _)| at));
            }),
            RunEvent::Output(output) => {
                self.change(|display| display.stream.clear());
                self.above(|| print::data(&self.render(&output)));
            }
            RunEvent::OpenTaskManager => {
                self.runtime.into_iter().flat_map(manager::overview).for_each(|line| self.say(line))
            }
            RunEvent::Wait(wait) => drop(self.questions.send(wait)),
            RunEvent::End(end) => {
                self.change(|display| *display = Display { bar: display.bar.take(), ..Display::default() });
                self.summary(&end).iter().for_each(print::err);
            }
            RunEvent::Start { .. } | RunEvent::Diagnostic(_) | RunEvent::Download { .. } => {}
        }
    }

    fn render(&self, output: &Output) -> String {
        let field = |name| {
            if let Value::Object(object) = &output.value { object.get(name).and_then(Value::as_str) } else { None }
        };
        let shaped = field("type").filter(|_| std::io::stdout().is_terminal());
        match (&output.value, shaped, field("content"), field("url")) {
            (_, Some("code"), Some(code), _) => {
                format!("```{}\n{}\n```", field("language").unwrap_or_default(), code.trim_end())
            }
            (_, Some("map_link"), _, Some(url)) => url.into(),
            (value, ..) if output.ty.is_file() => {
                print::path(self.root(), value.to_json().as_str().unwrap_or_default())
            }
            (Value::Text(text), ..) if output.ty != promptscript::Type::Json => text.into(),
            (value, ..) => serde_json::to_string_pretty(value).unwrap_or_default(),
        }
    }

    /// What a person should know of a run's end, besides its outputs and its error.
    fn summary(&self, end: &End) -> Vec<String> {
        let Some(run) = &end.run else { return Vec::new() };
        let mut lines = Vec::new();
        let shown: String = end.outputs.iter().map(|output| output.value.to_json_text()).collect();
        let unseen: Vec<_> = end.files.iter().filter(|path| !shown.contains(path.as_str())).collect();
        if end.outputs.is_empty() && !unseen.is_empty() {
            lines.push(format!("Made {}:", count(unseen.len(), "file")));
            lines
                .extend(unseen.iter().take(20).map(|path| plain(format_args!("  {}", print::path(self.root(), path)))));
            lines.extend((unseen.len() > 20).then(|| format!("  and {} more", unseen.len() - 20)));
        }
        match (end.status, &end.error) {
            (RunStatus::Reported, Some(report)) => lines.push(plain(&report.message)),
            (RunStatus::Cancelled, why) => lines
                .push(plain(why.as_ref().map_or("Cancelled.".into(), |why| format!("Cancelled: {}.", why.message)))),
            (RunStatus::Completed, _) if end.outputs.is_empty() && unseen.is_empty() => {
                lines.push(paint(DIM, "Finished without output."))
            }
            _ => {}
        }
        if end.status == RunStatus::Waiting {
            lines.push(format!("Run {} is waiting.", paint(BOLD, run)));
            lines.extend(end.waiting.iter().flat_map(questions::explain));
        } else {
            let unknown = end
                .unknown
                .iter()
                .map(|write| format!("{}.mod on line {} may or may not have done its work.", write.module, write.line));
            lines.extend(unknown.map(|line| paint(WARY, line)));
        }
        if end.partial && end.status != RunStatus::Waiting {
            lines.push(paint(WARY, "The run did not complete, so its output is partial."));
        }
        if end.usage.reused > 0 {
            let reused = count(end.usage.reused, "result");
            lines.push(paint(DIM, format_args!("Took {reused} from the earlier run. `run` would get them afresh.")));
        }
        if end.usage.failed_calls > 0 {
            let failed = format!(
                "{} of {} failed: promptscript show {run}",
                end.usage.failed_calls,
                count(end.usage.calls.max(end.usage.failed_calls), "call")
            );
            lines.push(paint(WARY, failed));
        }
        let names_a_command = end.status == RunStatus::Waiting || end.usage.failed_calls > 0;
        if names_a_command && Project::find(".").is_ok_and(|here| here.root() != self.root()) {
            lines.push(paint(DIM, format_args!("From this folder, add --project {}", print::path(self.root(), ""))));
        }
        lines
    }
}

impl Observer for Viewer<'_> {
    fn event(&self, event: RunEvent) {
        match event {
            RunEvent::Diagnostic(diagnostic) => self.above(|| print::diagnostic(&diagnostic)),
            RunEvent::Download { what, done, total } => {
                if self.display().download.is_none() && done < total {
                    self.say(plain(format_args!(
                        "Downloading {what} ({}), which happens only once.",
                        units::show_size(total)
                    )));
                }
                if self.display().download.is_some() && done >= total {
                    self.say(paint(DIM, format_args!("Preparing {what}.")));
                }
                self.change(|display| display.download = (done < total).then_some((what, done, total)));
            }
            event => {
                if let RunEvent::Start { run } = &event {
                    let _ = self.run.set(run.clone());
                }
                if self.json { print::json(&event) } else { self.show(event) }
            }
        }
    }

    fn stays(&self) -> bool {
        self.attended.load(Ordering::Relaxed)
    }

    fn is_behind(&self) -> bool {
        outlet::is_behind()
    }
}

impl Display {
    fn update(&mut self, percent: f64, message: EcoString) {
        let is_due = self.lines < FREE_LINES || self.last_line.is_none_or(|last| last.elapsed().as_secs() >= 1);
        let is_new = self.progress.as_ref().is_none_or(|(_, last)| *last != message);
        // A bar vanishes, so each stage also leaves a line where the run is slow or short enough to read.
        if is_due && (!std::io::stderr().is_terminal() || (is_new && self.lines < 8)) {
            (self.lines, self.last_line) = (self.lines + 1, Some(Instant::now()));
            let line = paint(DIM, format_args!("[{percent:>3.0}%] {}", excerpt(&message, 200)));
            self.bar.as_ref().map_or_else(|| print::err(&line), |bar| bar.suspend(|| print::err(&line)));
        }
        self.progress = Some((percent, message));
    }

    fn draw(&mut self) {
        let doing = match (self.stream.as_str(), self.tasks.as_slice()) {
            ("", []) => String::new(),
            ("", [(_, only)]) => only.into(),
            ("", several) => count(several.len(), "task"),
            (stream, _) => stream.into(),
        };
        let (template, message, position, length) = match (&self.download, &self.progress) {
            _ if self.paused => return self.clear(),
            (Some((_, done, total)), _) => {
                ("{bar:30.cyan/blue} {bytes}/{total_bytes} {eta}", String::new(), *done, *total)
            }
            (_, Some((percent, message))) => (
                "{spinner} {bar:30.cyan/blue} {pos:>3}% {wide_msg}",
                format!("{message}  {doing}"),
                *percent as u64,
                100,
            ),
            _ if self.busy || !doing.is_empty() => ("{spinner} {wide_msg:.dim}", doing, 0, 0),
            _ => return self.clear(),
        };
        let bar = self.bar.get_or_insert_with(|| {
            let bar = ProgressBar::new(0);
            bar.enable_steady_tick(TICK);
            bar
        });
        bar.set_style(ProgressStyle::with_template(template).expect("the templates are valid").progress_chars("━╸─"));
        bar.set_length(length);
        bar.set_position(position);
        bar.set_message(excerpt(&message, 200));
    }

    fn clear(&mut self) {
        self.bar.take().inspect(|bar| bar.finish_and_clear());
    }
}
