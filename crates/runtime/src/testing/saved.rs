//! Making a test of a run.

use promptscript_core::{EcoString, Fault, Inputs, Value};

use super::{Expected, Step, Test, VERSION, invalid};
use crate::Runtime;
use crate::recorded::Recorded;
use crate::report::RunStatus;
use crate::trace::{TraceEntry, TraceState};

impl Runtime {
    /// A finished run's id, and the run as a test.
    pub fn test_of(&self, run: &str) -> Result<(EcoString, Test), Fault> {
        let Recorded { entry, records, .. } = self.recorded(run, usize::MAX)?;
        let trace = self.trace(&entry.id)?;
        let ended = |end: &crate::End| entry.ended.is_some() && end.status != RunStatus::Cancelled;
        let was_stopped = records.iter().any(|record| record.kind == crate::journal::Kind::Interrupt);
        let Some(end) = trace.end.filter(|end| ended(end) && !was_stopped) else {
            return Err(invalid(format!("run {} did not reach an end of its own, so it cannot be a test", entry.id)));
        };
        let (header, pins) = crate::engine::first_record(&entry, &records)?;
        let is_admission = |traced: &TraceEntry| {
            traced.request["call"]["offer"].as_str().is_some_and(|offer| pins.answers.workflows.contains_key(offer))
        };
        let delivered = |traced: &TraceEntry| {
            matches!(traced.state, TraceState::Done | TraceState::Unknown) && traced.outcome.is_some()
        };
        let Inputs { prompt, conversation, files, data, params, event } = header.inputs;
        let asks =
            trace.entries.iter().any(|traced| traced.state == TraceState::Done && traced.request.get("ask").is_some());
        let test = Test {
            version: Some(VERSION),
            workflow: self.file_of(&entry).into(),
            prompt,
            input: data,
            files: Some(files)
                .filter(|files| !files.is_empty())
                .map(|files| Value::List(files.into_iter().map(Value::File).collect()))
                .into(),
            params,
            conversation,
            event,
            started: jiff::Timestamp::from_millisecond(header.setup.started).ok(),
            timezone: Some(header.setup.timezone),
            windows: header.setup.windows.into_iter().filter(|_| asks).collect(),
            steps: trace
                .entries
                .into_iter()
                .filter(|traced| delivered(traced) && !is_admission(traced))
                .map(Step::recorded)
                .collect(),
            expect: Expected {
                status: Some(end.status),
                outputs: Some(end.outputs.into_iter().map(|output| output.value).collect()),
                feedback: None,
                error: end.error.map(|error| error.message),
            },
        };
        Ok((entry.id, test))
    }
}
