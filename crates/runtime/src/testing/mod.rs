//! Tests of workflows: stated outcomes in place of modules and models.
//!
//! A test is written by hand or saved from a run. Either way the workflow is checked as it is now, and
//! its machine is given the test's outcomes, so nothing is called and nothing is sent.

mod saved;
mod step;

use std::sync::Arc;

use indexmap::IndexMap;
use promptscript_core::{
    Action, CallResult, Diagnostic, EcoString, Effect, EffectId, Fault, File, Inputs, Object, Outcome, Request, Setup,
    Status, Trigger, Type, Value, excerpt, is_default, stored,
};
use serde::{Deserialize, Serialize};

use self::step::Step;
use crate::Workflow;
use crate::adapters::{bind, bind_params};
use crate::engine::player::Player;
use crate::report::{RunEvent, RunStatus};

/// The ending of a test file's name.
pub const TEST_ENDING: &str = ".test.json";
const VERSION: u32 = 1;

/// The content of a test file.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Test {
    /// Of the format. A test without one has the first.
    version: Option<u32>,
    /// The workflow's path from the project folder.
    pub workflow: String,
    #[serde(skip_serializing_if = "is_default")]
    prompt: EcoString,
    #[serde(with = "stored::option", skip_serializing_if = "is_default")]
    input: Option<Value>,
    /// Paths, or whole handles. The files need not exist.
    #[serde(with = "stored", skip_serializing_if = "is_default")]
    files: Value,
    #[serde(with = "stored::object", skip_serializing_if = "is_default")]
    params: Object,
    #[serde(with = "stored", skip_serializing_if = "is_default")]
    conversation: Value,
    #[serde(skip_serializing_if = "is_default")]
    event: Option<Trigger>,
    /// When the run takes place, and the windows that its prompts were fitted to.
    #[serde(skip_serializing_if = "is_default")]
    started: Option<jiff::Timestamp>,
    #[serde(skip_serializing_if = "is_default")]
    timezone: Option<EcoString>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    windows: IndexMap<EcoString, usize>,
    steps: Vec<Step>,
    expect: Expected,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Expected {
    /// Unstated, it is `completed`.
    status: Option<RunStatus>,
    /// The values of all the outputs.
    #[serde(skip_serializing_if = "is_default")]
    outputs: Option<Vec<Value>>,
    #[serde(skip_serializing_if = "is_default")]
    feedback: Option<Vec<EcoString>>,
    /// A part of the error's message.
    #[serde(skip_serializing_if = "is_default")]
    error: Option<String>,
}

fn invalid(message: impl Into<String>) -> Fault {
    Fault::new("invalid-test", message)
}

impl Test {
    pub fn parse(text: &str) -> Result<Self, Fault> {
        let test: Self = serde_json::from_str(text).map_err(|error| invalid(format!("this is not a test: {error}")))?;
        match test.version {
            Some(version) if version > VERSION => {
                Err(invalid(format!("this test has format {version}")).hint("upgrade promptscript"))
            }
            _ if test.workflow.is_empty() => {
                Err(invalid("this test names no workflow").hint("add \"workflow\": \"main.pscript\""))
            }
            _ => Ok(test),
        }
    }

    pub fn to_text(&self) -> String {
        serde_json::to_string_pretty(self).expect("every key is a string") + "\n"
    }

    /// Plays the test to a workflow. The error says where the two part ways.
    pub fn play(&self, workflow: &Workflow) -> Result<(), Diagnostic> {
        let mut player = self.start(workflow)?;
        let mut outstanding: IndexMap<EffectId, Request> = IndexMap::new();
        let mut steps = self.steps.iter().enumerate().peekable();
        let ending = loop {
            let status = player.play(|action| match action {
                Action::Start(request) => drop(outstanding.insert(request.id.clone(), request)),
                Action::Abandon(id) => drop(outstanding.shift_remove(&id)),
                Action::Event(_) => {}
            });
            match status {
                Status::Finished(ending) => break ending,
                Status::Yielded => continue,
                Status::Blocked => {}
            }
            let stated = steps.peek().and_then(|&(_, step)| {
                let named = step.id.as_ref().and_then(|id| outstanding.get(id));
                named
                    .into_iter()
                    .chain(outstanding.values())
                    .find(|request| step.answers(&request.effect))
                    .zip(Some(step))
            });
            let (id, outcome) = match stated {
                Some((request, step)) => {
                    steps.next();
                    (
                        request.id.clone(),
                        step.outcome(request, workflow).map_err(|fault| fault.at(request.site.place.clone()))?,
                    )
                }
                None => match outstanding
                    .values()
                    .find_map(|request| Some((request.id.clone(), self.by_itself(request, workflow)?)))
                {
                    Some(unstated) => unstated,
                    None => {
                        return Err(departure(
                            steps.peek().copied(),
                            outstanding.values().find(|request| !matches!(request.effect, Effect::Deadline(_))),
                        ));
                    }
                },
            };
            outstanding.shift_remove(&id);
            player.machine.deliver(&id, outcome);
        };
        let finale = player.conclude(ending);
        let failed = |message: String| Diagnostic {
            place: finale.diagnostic.as_ref().and_then(|why| why.place.clone()),
            ..Diagnostic::error("test-failed", message)
        };
        let error = finale
            .diagnostic
            .as_ref()
            .filter(|_| finale.status != RunStatus::Completed)
            .map_or("", |error| &error.message);
        let status = self.expect.status.unwrap_or(RunStatus::Completed);
        if status != finale.status || self.expect.error.as_ref().is_some_and(|part| !error.contains(part)) {
            let with = |message: &str| if message.is_empty() { String::new() } else { format!(" ({message})") };
            let wanted = with(self.expect.error.as_deref().unwrap_or_default());
            return Err(failed(format!(
                "the test expects {}{wanted}, but the workflow ended as {}{}",
                status.name(),
                finale.status.name(),
                with(error)
            )));
        }
        if let Some((index, step)) = steps.next() {
            return Err(failed(format!("the workflow ended before step {}, which is {}", index + 1, step.describe())));
        }
        let said = player.screen.unsent.iter().filter_map(|event| {
            if let RunEvent::Feedback { text, .. } = event { Some(text.clone().into()) } else { None }
        });
        let feedback =
            self.expect.feedback.as_ref().map(|lines| lines.iter().cloned().map(Value::from).collect::<Vec<_>>());
        compare(
            "output",
            self.expect.outputs.as_deref(),
            player.screen.outputs.iter().map(|output| output.value.clone()).collect(),
        )?;
        compare("feedback", feedback.as_deref(), said.collect())
    }

    fn start(&self, workflow: &Workflow) -> Result<Player, Diagnostic> {
        let files = match &self.files {
            Value::List(files) => files.iter().map(as_file).collect::<Option<_>>(),
            other => other.is_null().then(Vec::new),
        };
        let params = match &workflow.summary().header {
            Some(header) => bind_params(header, &self.params, None, &|value| as_file(value).map(Ok))?,
            None => self.params.clone(),
        };
        let (prompt, conversation, data, event) =
            (self.prompt.clone(), self.conversation.clone(), self.input.clone(), self.event.clone());
        let inputs = Inputs {
            prompt,
            conversation,
            files: files.ok_or_else(|| invalid("`files` must be a list of paths"))?,
            data,
            params,
            event,
        };
        let setup = Setup {
            limits: workflow.limits().clone(),
            started: self.started.unwrap_or_default().as_millisecond(),
            timezone: self.timezone.clone().unwrap_or("UTC".into()),
            windows: self.windows.clone().into_iter().collect(),
        };
        // A module that is not set up is no obstacle, since none is called.
        let preflight = workflow.own().program.iter().flat_map(|program| program.preflight(&inputs));
        let mut errors =
            workflow.diagnostics().iter().filter(|found| found.code != "module-not-ready").cloned().chain(preflight);
        match errors.find(Diagnostic::is_error) {
            Some(error) => Err(error),
            None => Player::new(workflow, setup, inputs).ok_or_else(|| invalid("the workflow has errors").into()),
        }
    }

    /// The outcome of an effect that a test need not state.
    fn by_itself(&self, request: &Request, workflow: &Workflow) -> Option<Outcome> {
        match &request.effect {
            Effect::Sleep(_) | Effect::Emit { .. } => Some(Outcome::Done),
            Effect::Now => Some(Outcome::Time(self.started.unwrap_or_default().as_millisecond())),
            Effect::Call(call) if workflow.child(&call.offer.module).is_some() => {
                let bound = bind(&call.offer, &call.input, &call.params, None, &|value| as_file(value).map(Ok));
                Some(Outcome::Result(bound.map_or_else(CallResult::from, |arguments| arguments.admitted())))
            }
            _ => None,
        }
    }
}

fn departure(step: Option<(usize, &Step)>, request: Option<&Request>) -> Diagnostic {
    let asked = request.map_or("nothing that the test can give".into(), |request| {
        Step::asking(&serde_json::json!(request.effect)).describe()
    });
    let (message, hint) = match step {
        Some((index, step)) => (
            format!("the workflow departs from the test at step {}: it asks for {asked}", index + 1),
            format!("the test has {}", step.describe()),
        ),
        None => {
            (format!("the workflow goes on past the test's last step: it asks for {asked}"), "add a step for it".into())
        }
    };
    Diagnostic {
        place: request.map(|request| request.site.place.clone()),
        ..Diagnostic::error("test-failed", message).hint(hint)
    }
}

fn compare(what: &str, expected: Option<&[Value]>, given: Vec<Value>) -> Result<(), Diagnostic> {
    let Some(expected) = expected else { return Ok(()) };
    let show = |value: Option<&Value>| value.map_or("none".into(), |value| excerpt(&value.to_json_text(), 300));
    match (0..expected.len().max(given.len()))
        .find(|&index| !expected.get(index).zip(given.get(index)).is_some_and(|(a, b)| same(a, b)))
    {
        Some(index) => {
            let message = format!(
                "{what} {} differs: the test expects {}, but the workflow gave {}",
                index + 1,
                show(expected.get(index)),
                show(given.get(index))
            );
            Err(Diagnostic::error("test-failed", message))
        }
        None => Ok(()),
    }
}

/// Equal as the JSON that users see, in which a file is its path.
fn same(a: &Value, b: &Value) -> bool {
    Value::from(a.to_json()) == Value::from(b.to_json())
}

/// A handle on a file that need not exist, of the kind that its name suggests.
fn as_file(value: &Value) -> Option<Arc<File>> {
    let path = match value {
        Value::File(file) => return Some(file.clone()),
        Value::Object(object) => object.get("path").or(object.get("name"))?.as_str()?,
        other => other.as_str()?,
    };
    let mime = mime_guess::from_path(path).first_raw().unwrap_or("application/octet-stream");
    let kind = [Type::Image, Type::Audio, Type::Video]
        .into_iter()
        .find(|kind| mime.starts_with(kind.name()))
        .unwrap_or(Type::Document);
    Some(Arc::new(File { path: path.into(), kind, mime: mime.into(), size: 0, modified: 0 }))
}
