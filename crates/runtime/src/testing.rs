//! Tests of workflows: stated outcomes in place of modules and models.
//!
//! A test is written by hand or saved from a run. Either way the workflow is checked as it is now, and
//! its machine is given the test's outcomes, so nothing is called and nothing is sent.

use std::sync::Arc;

use indexmap::IndexMap;
use promptscript_core::{
    Action, CallResult, Diagnostic, EcoString, Effect, EffectId, Failure, Fault, File, Inputs, Json, Object, Outcome,
    Reply, Request, Setup, Status, Trigger, Type, Value, Verdict, excerpt, is_default, stored,
};
use serde::{Deserialize, Serialize};

use crate::adapters::{bind, bind_params, conform};
use crate::engine::player::Player;
use crate::report::{RunEvent, RunStatus};
use crate::trace::{TraceEntry, TraceState};
use crate::{Runtime, Workflow};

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

/// One effect that the workflow must ask for, and its outcome. What is left out is not compared.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Step {
    #[serde(skip_serializing_if = "is_default")]
    call: Option<EcoString>,
    #[serde(with = "stored::option", skip_serializing_if = "is_default")]
    input: Option<Value>,
    #[serde(with = "stored::option", skip_serializing_if = "is_default")]
    params: Option<Value>,
    #[serde(rename = "type", skip_serializing_if = "is_default")]
    ty: Option<Type>,
    #[serde(with = "stored::option", skip_serializing_if = "is_default")]
    output: Option<Value>,
    #[serde(with = "stored::object", skip_serializing_if = "is_default")]
    metadata: Object,

    /// The description of a `~=`.
    #[serde(skip_serializing_if = "is_default")]
    like: Option<EcoString>,
    #[serde(skip_serializing_if = "is_default")]
    text: Option<EcoString>,
    #[serde(rename = "match", skip_serializing_if = "is_default")]
    matches: Option<bool>,

    /// A model's reply: text, or the object that a schema asks for.
    #[serde(skip_serializing_if = "is_default")]
    reply: Option<Json>,
    /// Why the call, the judgement or the model failed.
    #[serde(skip_serializing_if = "is_default")]
    error: Option<String>,

    /// Any effect and its outcome, as the journal holds them.
    #[serde(skip_serializing_if = "is_default")]
    effect: Option<Json>,
    #[serde(skip_serializing_if = "is_default")]
    outcome: Option<Outcome>,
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
            let stated = steps.peek().and_then(|(_, step)| {
                outstanding.values().find(|request| step.answers(&request.effect)).zip(Some(*step))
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

impl Step {
    /// The step that asks for an effect, given as the journal holds it.
    fn asking(effect: &Json) -> Self {
        let value = |json: &Json| stored::deserialize(json).unwrap_or_default();
        let text = |json: &Json| json.as_str().map(EcoString::from);
        match (effect.get("call"), effect.get("judge")) {
            (Some(call), _) => {
                let params = call.get("params").map_or(Value::Object(Object::new()), value);
                Self {
                    call: text(&call["offer"]),
                    input: Some(value(&call["input"])),
                    params: Some(params),
                    ..Self::default()
                }
            }
            (_, Some(judge)) => {
                Self { like: text(&judge["description"]), text: text(&judge["text"]), ..Self::default() }
            }
            _ => Self { effect: Some(effect.clone()), ..Self::default() },
        }
    }

    fn recorded(entry: TraceEntry) -> Self {
        let step = Self::asking(&entry.request);
        match entry.outcome {
            Some(Outcome::Result(result)) if step.call.is_some() && result.success() => {
                Self { ty: Some(result.ty), output: Some(result.output), metadata: result.metadata, ..step }
            }
            Some(Outcome::Result(result)) if step.call.is_some() => {
                Self { error: Some(result.error.into()), metadata: result.metadata, ..step }
            }
            Some(Outcome::Verdict(verdict)) => Self { matches: Some(verdict.matches), ..step },
            outcome => Self { outcome, ..step },
        }
    }

    fn answers(&self, effect: &Effect) -> bool {
        match effect {
            _ if self.effect.is_some() => self.effect == Some(serde_json::json!(effect)),
            Effect::Call(call) => {
                self.call.as_ref().is_some_and(|name| name.replacen(".mod", "", 1) == call.offer.name())
                    && self.input.as_ref().is_none_or(|input| same(input, &call.input))
                    && self.params.as_ref().is_none_or(|params| same(params, &call.params.clone().into()))
            }
            Effect::Judge { text, description } => {
                self.like.as_ref() == Some(description) && self.text.as_ref().is_none_or(|stated| stated == text)
            }
            Effect::Ask { .. } => {
                self.reply.is_some() || (self.error.is_some() && self.call.is_none() && self.like.is_none())
            }
            _ => false,
        }
    }

    fn outcome(&self, request: &Request, workflow: &Workflow) -> Result<Outcome, Fault> {
        Ok(match (&request.effect, &self.error) {
            _ if let Some(outcome) = &self.outcome => outcome.clone(),
            (Effect::Call(_), Some(error)) => {
                Outcome::Result(CallResult { metadata: self.metadata.clone(), ..Failure::new(error).into() })
            }
            (_, Some(error)) => Outcome::Failed(Fault::new("bad-answer", error)),
            (Effect::Call(call), None) => {
                let (offer, stated) = (
                    &call.offer,
                    self.output
                        .clone()
                        .ok_or_else(|| invalid(format!("{} needs an `output` or an `error`", self.describe())))?,
                );
                let ty = self.ty.clone().unwrap_or(offer.output.clone());
                let output = as_file(&stated).filter(|_| ty.is_file()).map_or(stated, Value::File);
                let result = CallResult {
                    metadata: self.metadata.clone(),
                    ..CallResult::new(if ty == Type::Any { output.ty() } else { ty }, output)
                };
                // A write that a person said was done has no output to check.
                if self.metadata.get("assumed").is_some() {
                    return Ok(Outcome::Result(result));
                }
                Outcome::Result(
                    conform(offer, call.schema.as_deref(), workflow.limits(), result)
                        .map_err(|failure| invalid(format!("in this test, {failure}")))?,
                )
            }
            (Effect::Judge { .. }, None) => {
                let matches = self.matches.ok_or_else(|| invalid(format!("{} needs a `match`", self.describe())))?;
                Outcome::Verdict(Verdict {
                    matches,
                    score: f64::from(u8::from(matches)),
                    threshold: 0.5,
                    judge: "test".into(),
                    uncertain: false,
                })
            }
            (Effect::Ask { prompt, .. }, None) => {
                Outcome::Reply(Box::new(match (&prompt.schema, self.reply.clone().unwrap_or_default()) {
                    (Some(schema), answer) => {
                        crate::models::conforms(schema, &answer).map_err(|why| {
                            invalid(format!("the reply does not fit: {why}")).hint(format!("its schema is {schema}"))
                        })?;
                        Reply { json: Some(answer), ..Reply::default() }
                    }
                    (None, text) => Reply { text: Value::from(text).to_text(), ..Reply::default() },
                }))
            }
            (Effect::Sleep(_) | Effect::Deadline(_) | Effect::Emit { .. }, None) => Outcome::Done,
            _ => return Err(invalid(format!("{} needs an `outcome`", self.describe()))),
        })
    }

    fn describe(&self) -> String {
        let short = |value: &Value| excerpt(&value.to_json_text(), 200);
        match (&self.call, &self.like, &self.effect) {
            (Some(call), ..) => {
                let input = self.input.as_ref().map(|input| format!(" on {}", short(input)));
                let params = self
                    .params
                    .as_ref()
                    .filter(|params| params.size() > Value::Null.size())
                    .map(|params| format!(" with {}", short(params)));
                format!("a call of {call}{}{}", input.unwrap_or_default(), params.unwrap_or_default())
            }
            (_, Some(like), _) => format!(
                "{}~= \"{like}\"",
                self.text.as_ref().map(|text| short(&text.clone().into()) + " ").unwrap_or_default()
            ),
            (.., Some(effect)) => match effect
                .pointer("/ask/prompt/messages")
                .and_then(|messages| messages.as_array()?.last()?["user"].as_array()?.last()?["text"].as_str())
            {
                Some(last) => format!("a prompt that ends \"{}\"", excerpt(last, 200)),
                None => excerpt(&effect.to_string(), 200),
            },
            _ => "a model's reply".into(),
        }
    }
}

impl Runtime {
    /// A finished run's id, and the run as a test.
    pub fn test_of(&self, run: &str) -> Result<(EcoString, Test), Fault> {
        let (entry, trace) = (self.entry(run)?, self.trace(run)?);
        let records = self.journal()?.records(&entry, false)?;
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
