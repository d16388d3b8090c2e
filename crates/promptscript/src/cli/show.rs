//! `show`: a run's trace.

use std::time::Duration;

use promptscript::core::{Decider, Outcome, StepTrace, excerpt, stored, units};
use promptscript::{Json, Trace, TraceEntry, TraceState, Value};

use super::manager::{elapsed, local_time};
use super::print::{self, BAD, BOLD, DIM, WARY, count, paint, plain};
use super::{Context, Exit, questions};

#[derive(clap::Args)]
pub struct Show {
    /// A run's id, or `last`
    run: String,
    /// Show every input and output whole
    #[arg(long)]
    full: bool,
}

impl Show {
    pub fn execute(self, context: &Context) -> Exit {
        let trace = context.runtime()?.trace(&self.run)?;
        if context.json {
            print::json(&trace)
        } else {
            print::out(self.lines(&trace).join("\n"))
        }
        Ok(0)
    }

    fn short(&self, text: &str) -> String {
        plain(excerpt(text, if self.full { usize::MAX } else { 60 }))
    }

    fn value(&self, value: &Value) -> String {
        match value {
            Value::File(file) => plain(file.name()),
            other => self.short(&other.to_json_text()),
        }
    }

    fn stored(&self, json: &Json) -> String {
        self.value(&stored::deserialize(json).unwrap_or_default())
    }

    fn lines(&self, trace: &Trace) -> Vec<String> {
        let Trace { info, inputs, revision, entries, end } = trace;
        let revision = revision.as_ref().map(|revision| format!(" at revision {revision}")).unwrap_or_default();
        let mut lines = vec![
            format!(
                "Run {} of {}{revision}: {}",
                paint(BOLD, &info.run),
                plain(&info.workflow),
                print::status(info.status)
            ),
            paint(DIM, format_args!("Started {}, {}", local_time(info.started), elapsed(info.started, info.ended))),
        ];
        lines.extend((!inputs.prompt.is_empty()).then(|| format!("Prompt: {}", self.short(&inputs.prompt))));
        lines.extend((!inputs.files.is_empty()).then(|| {
            format!(
                "Files: {}",
                self.short(&inputs.files.iter().map(|file| file.name()).collect::<Vec<_>>().join(", "))
            )
        }));
        let heading = ["LINE", "AT", "TOOK", "WHAT"].map(|name| paint(BOLD, name)).to_vec();
        let rows: Vec<_> = [heading].into_iter().chain(entries.iter().flat_map(|entry| self.rows(entry))).collect();
        lines.extend(
            [String::new()]
                .into_iter()
                .chain(print::table(&rows))
                .chain([String::new()])
                .filter(|_| !entries.is_empty()),
        );
        if let Some(end) = end {
            lines.extend(end.outputs.iter().map(|output| {
                format!(
                    "Output: {}",
                    if output.ty.is_file() { plain(&output.value) } else { self.value(&output.value) }
                )
            }));
            let on_line = |line: Option<u32>| line.map(|line| format!(" on line {line}")).unwrap_or_default();
            lines.extend(
                end.error
                    .iter()
                    .map(|error| paint(BAD, format_args!("Ended{}: {}", on_line(error.line), error.message))),
            );
            let usage = end.usage;
            let cost = if usage.cost > 0.0 { format!(", cost {}", usage.cost) } else { String::new() };
            lines.push(format!(
                "{} ({} failed), {}, {}{cost}",
                count(usage.calls, "call"),
                usage.failed_calls,
                count(usage.ai_calls, "AI call"),
                count(usage.tokens, "token")
            ));
        }
        lines.extend(info.waiting.iter().flat_map(questions::explain));
        lines
    }

    fn rows(&self, entry: &TraceEntry) -> Vec<Vec<String>> {
        let time = |ms: i64| paint(DIM, units::show_duration(Duration::from_millis(ms.max(0) as u64)));
        let line = plain(entry.file.as_ref().map_or(entry.line.to_string(), |file| format!("{file}:{}", entry.line)));
        let (what, details) = match &entry.step {
            Some(step) => self.step(step),
            None => (format!("{} → {}{}", self.request(entry), self.outcome(entry), notes(entry)), Vec::new()),
        };
        let took = if entry.step.is_some() { String::new() } else { time(entry.took_ms) };
        let below =
            details.into_iter().map(|detail| vec![String::new(), String::new(), String::new(), format!("  {detail}")]);
        [vec![line, time(entry.at_ms), took, what]].into_iter().chain(below).collect()
    }

    fn step(&self, step: &StepTrace) -> (String, Vec<String>) {
        let decider = if step.decided_by == Decider::Model { "a model" } else { "the runtime" };
        let what = format!(
            "{} {}",
            paint(BOLD, excerpt(&step.text, 80)),
            paint(DIM, format_args!("({}, decided by {decider})", step.kind))
        );
        let values = [("in", &step.input), ("out", &step.output)].into_iter().filter(|(_, value)| !value.is_null());
        let scope = step
            .added
            .iter()
            .map(|label| format!("+{label}"))
            .chain(step.removed.iter().map(|label| format!("-{label}")))
            .collect::<Vec<_>>();
        let details = (values.map(|(name, value)| format!("{name}: {}", self.value(value))))
            .chain((!scope.is_empty()).then(|| plain(format_args!("scope: {}", scope.join(" ")))))
            .chain(step.notes.iter().map(|note| paint(WARY, note)))
            .chain(step.error.iter().map(|error| paint(BAD, error)));
        (what, details.collect())
    }

    fn request(&self, entry: &TraceEntry) -> String {
        let text = |json: &Json| plain(json.as_str().unwrap_or_default());
        let Some((kind, asked)) = entry.request.as_object().and_then(|request| request.iter().next()) else {
            return text(&entry.request);
        };
        match kind.as_str() {
            "call" => {
                let params = asked["params"]
                    .as_object()
                    .into_iter()
                    .flatten()
                    .map(|(name, value)| format!("{}={}", plain(name), self.stored(value)));
                let arguments: Vec<_> =
                    asked.get("input").map(|input| self.stored(input)).into_iter().chain(params).collect();
                format!("{}({})", paint(BOLD, text(&asked["offer"])), arguments.join(", "))
            }
            "judge" => {
                format!("{} {} {}", self.stored(&asked["text"]), paint(BOLD, "~="), self.stored(&asked["description"]))
            }
            "ask" => {
                let indent = if entry.state == TraceState::Part { "  " } else { "" };
                let whole = if self.full { format!(" {}", plain(&asked["prompt"])) } else { String::new() };
                format!("{indent}ask the {} model{whole}", text(&asked["prompt"]["role"]))
            }
            "object" => format!("@{} {}", text(&asked["name"]), self.stored(&asked["op"])),
            _ => format!("{} {}", plain(kind), self.stored(asked)),
        }
    }

    fn outcome(&self, entry: &TraceEntry) -> String {
        match &entry.outcome {
            None if entry.state == TraceState::Unknown => paint(WARY, "unknown: it may or may not have happened"),
            None => paint(DIM, "not finished"),
            Some(Outcome::Result(result)) if result.success() => self.value(&result.output),
            Some(Outcome::Result(result)) => paint(BAD, format_args!("failed: {}", excerpt(&result.error, 400))),
            Some(Outcome::Failed(fault)) => paint(BAD, format_args!("failed: {}", excerpt(&fault.message, 400))),
            Some(Outcome::Verdict(verdict)) => verdict.matches.to_string(),
            Some(Outcome::Reply(reply)) => {
                let calls = reply
                    .calls
                    .iter()
                    .map(|call| format!("{}({})", plain(&call.name), self.short(&call.arguments.to_string())));
                let said = reply
                    .json
                    .as_ref()
                    .map(Value::from)
                    .or((!reply.text.is_empty()).then(|| reply.text.clone().into()));
                said.map(|said| self.value(&said)).into_iter().chain(calls).collect::<Vec<_>>().join(", ")
            }
            Some(Outcome::Time(ms)) => jiff::Timestamp::from_millisecond(*ms).map(local_time).unwrap_or_default(),
            Some(Outcome::Done) => "done".into(),
        }
    }
}

/// Who answered, how surely and at what price.
fn notes(entry: &TraceEntry) -> String {
    let answered = match &entry.outcome {
        Some(Outcome::Verdict(verdict)) => {
            Some(format!("score {:.3}, threshold {:.3}, {}", verdict.score, verdict.threshold, verdict.judge))
        }
        Some(Outcome::Reply(reply)) => Some(reply.model.to_string()),
        Some(Outcome::Result(result)) => result.metadata.get("by").map(|by| format!("by {by}")),
        _ => None,
    };
    let notes = [
        answered,
        (entry.tokens > 0).then(|| count(entry.tokens, "token")),
        (entry.cost > 0.0).then(|| format!("cost {}", Value::from(entry.cost))),
        (entry.state == TraceState::Retried).then(|| "not the last attempt".into()),
        entry.reused.then(|| "from an earlier run".into()),
    ];
    let notes: Vec<_> = notes.into_iter().flatten().collect();
    if notes.is_empty() { String::new() } else { paint(DIM, format_args!("  [{}]", notes.join(", "))) }
}
