//! The log of a command that keeps running.

use std::io::IsTerminal;

use promptscript::Diagnostic;
use tracing::level_filters::LevelFilter;
use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

const LEVEL: &str = "PROMPTSCRIPT_LOG";
/// How many lines may wait for a slow reader. More are dropped, so that the log never holds up a run.
const BACKLOG: usize = 32_768;

/// Logs to standard error until the guard is dropped.
pub fn start(json: bool) -> Result<WorkerGuard, Diagnostic> {
    let level = std::env::var(LEVEL).ok().filter(|level| !level.is_empty()).map(|level| level.parse::<LevelFilter>());
    let level = level.unwrap_or(Ok(LevelFilter::INFO)).map_err(|_| {
        Diagnostic::error("invalid-setting", format!("{LEVEL} is not a level"))
            .hint("use off, error, warn, info or debug")
    })?;
    let (writer, guard) = NonBlockingBuilder::default().buffered_lines_limit(BACKLOG).finish(std::io::stderr());
    let lines = tracing_subscriber::fmt::layer().with_writer(writer).with_target(false);
    let lines = match json {
        true => lines.json().flatten_event(true).with_current_span(false).with_span_list(false).boxed(),
        false => lines.with_ansi(std::io::stderr().is_terminal()).boxed(),
    };
    // Other crates' logs are left out, as they may hold URLs with secrets.
    tracing_subscriber::registry().with(lines.with_filter(Targets::new().with_target("promptscript", level))).init();
    Ok(guard)
}
