//! A project with a few modules, and a driver that plays the runtime on a clock of its own.

use std::sync::Arc;

use promptscript_core::*;

pub struct Project {
    pub limits: Limits,
    pub files: Vec<(&'static str, &'static str)>,
    pub inputs: Inputs,
    /// When the run is cancelled, in milliseconds.
    pub cancel_at: Option<u64>,
}

impl Default for Project {
    fn default() -> Self {
        let inputs = Inputs { prompt: "draw a fox".into(), ..Inputs::default() };
        Self { limits: Limits::default(), files: Vec::new(), inputs, cancel_at: None }
    }
}

pub fn file(path: &str, kind: Type) -> Arc<File> {
    Arc::new(File { path: path.into(), kind, mime: "x/y".into(), size: 3, modified: 0 })
}

impl Resolver for Project {
    fn limits(&self) -> &Limits {
        &self.limits
    }

    fn module(&self, name: &str) -> Option<Result<Arc<Manifest>, Fault>> {
        let mut manifest = Manifest::new(self.offers().iter().filter(|o| o.module == name).map(|o| Offer::clone(o)));
        if name == "desk" {
            let params = vec![Param::new("queue", Type::Text, "Which queue to watch")];
            manifest.events.push(EventOffer { name: "ticket".into(), params, ..EventOffer::default() });
        }
        (!manifest.offers.is_empty() || !manifest.events.is_empty()).then(|| Ok(manifest.into()))
    }

    fn module_names(&self) -> Vec<EcoString> {
        self.offers().iter().map(|offer| offer.module.clone()).collect()
    }

    fn offers(&self) -> Vec<Arc<Offer>> {
        let read = |name, input, output| Offer::new(name, [input], output).effect(EffectKind::Read);
        let offers = [
            read("echo", Type::Any, Type::Any),
            read("translate", Type::Text, Type::Text).param(Param::new("target", Type::Text, "").alias("language")),
            read("draw", Type::Text, Type::Image).param(Param::new("width", Type::Integer, "Pixels").range(1.0, 99.0)),
            read("ocr", Type::Image, Type::Text),
            read("unpack", Type::File, Type::Text),
            Offer { needs_type: true, ..read("extract", Type::Text, Type::Json) },
            read("desk.find", Type::Text, Type::Json),
            read("desk.close", Type::Text, Type::Json),
            read("approve", Type::Text, Type::Text),
            read("ask", Type::Text, Type::Text).param(Param::new("choices", Type::List, "")),
            read("memory.get", Type::Any, Type::Any),
            read("rows", Type::Any, Type::List),
            Offer::new("save", [Type::Text, Type::File], Type::Text).effect(EffectKind::Idempotent),
            Offer::new("send", [Type::Any], Type::Any),
            Offer::new("mail", [Type::Text], Type::Text)
                .param(Param::new("to", Type::Text, "The recipient").required()),
        ];
        offers.map(Arc::new).into()
    }

    fn objects(&self) -> &[ObjectInfo] {
        &[]
    }

    fn directives(&self) -> &[(EcoString, EcoString)] {
        &[]
    }

    fn roles(&self) -> Vec<EcoString> {
        Vec::new()
    }

    fn import(&self, _: &Source, path: &str) -> Result<Source, Fault> {
        let found = self.files.iter().find(|(name, _)| *name == path);
        found.map(|(name, text)| Source::new(*name, *text)).ok_or(Fault::new("missing-file", "there is no such file"))
    }

    fn declared_type(&self, _: &str) -> Result<Arc<Json>, Fault> {
        Err(Fault::new("unknown-type", "no script declares it"))
    }
}

/// All that a run did.
#[derive(Debug, Default)]
pub struct Ran {
    /// As JSON, with commas between them.
    pub outputs: String,
    /// The input of each call, in the order of starting.
    pub calls: Vec<String>,
    pub requests: Vec<Request>,
    pub events: Vec<Event>,
    pub abandoned: usize,
    /// How often it spent its fuel, which goes by the work that it did.
    pub yields: usize,
    /// `completed`, `cancelled`, or an error's code, line and message.
    pub end: String,
    pub ending: Option<Ending>,
    pub millis: u64,
}

/// How long an effect takes and what comes of it. Words in a call's input steer it.
fn answer(effect: &Effect) -> (u64, Outcome) {
    match effect {
        Effect::Call(call) => {
            let said = call.input.to_text();
            let result = match () {
                _ if said.contains("FAIL") => Failure::new("it broke").into(),
                _ if said.contains("LOST") => Failure::new("no answer").kind(Failure::UNKNOWN).into(),
                _ if call.offer.output == Type::Image => CallResult::of(file("out/a.png", Type::Image)),
                _ => CallResult::of(call.input.clone()),
            };
            (if said.contains("SLOW") { 1000 } else { 10 }, Outcome::Result(result))
        }
        Effect::Judge { text, .. } if text == "FAIL" => (1, Outcome::Failed(Fault::new("model-failed", "no verdict"))),
        Effect::Judge { text, description } => {
            let verdict = serde_json::json!({"match": text.contains(description.as_str()), "score": 1, "threshold": 0, "judge": ""});
            (1, Outcome::Verdict(serde_json::from_value(verdict).unwrap()))
        }
        Effect::Now => (0, Outcome::Time(1_900_000_000_123)),
        Effect::Sleep(length) | Effect::Deadline(length) => (length.as_millis() as u64, Outcome::Done),
        _ => (0, Outcome::Done),
    }
}

impl Project {
    pub fn check(&self, script: &str) -> Checked {
        promptscript_script::check(&Source::new("main.pscript", script), self)
    }

    /// Runs a script. One that fails its checks ends with its first error.
    pub fn run(&self, script: &str) -> Ran {
        let checked = self.check(script);
        let problems = checked.program.as_ref().map_or(checked.diagnostics, |program| program.preflight(&self.inputs));
        match problems.iter().find(|problem| problem.is_error()) {
            Some(error) => Ran { end: format!("invalid {}", told(error)), ..Ran::default() },
            None => self.drive(checked.program.unwrap()),
        }
    }

    fn drive(&self, program: Arc<dyn Program>) -> Ran {
        let setup = Setup { limits: self.limits.clone(), timezone: "Europe/Berlin".into(), ..Setup::default() };
        let meter = Arc::new(Meter::default());
        let mut machine = program.start(setup.into(), meter.clone(), self.inputs.clone());
        let (mut ran, mut cancel_at) = (Ran::default(), self.cancel_at);
        let (mut due, mut open) = (std::collections::BTreeMap::new(), std::collections::HashMap::new());
        let ending = loop {
            let mut actions = Vec::new();
            let status = machine.run(&mut actions);
            for action in actions {
                match action {
                    Action::Start(request) => {
                        let (takes, outcome) = answer(&request.effect);
                        let when = (ran.millis + takes, ran.requests.len());
                        assert!(open.insert(request.id.clone(), when).is_none(), "{} is named twice", request.id);
                        due.insert(when, (request.id.clone(), outcome));
                        if let Effect::Call(call) = &request.effect {
                            ran.calls.push(call.input.to_string());
                        }
                        ran.requests.push(request);
                    }
                    Action::Abandon(id) => {
                        due.remove(&open[&id]).expect("only an outstanding effect is abandoned");
                        ran.abandoned += 1;
                    }
                    Action::Event(event) => ran.events.push(event),
                }
            }
            match status {
                Status::Finished(ending) => break ending,
                Status::Yielded => ran.yields += 1,
                Status::Blocked => {
                    let (next, _) = *due.keys().next().expect("a blocked machine waits for something");
                    if let Some(now) = cancel_at.take_if(|at| *at < next) {
                        ran.millis = now;
                        machine.interrupt(Ending::Cancelled);
                    } else if let Some((_, (id, outcome))) = due.pop_first() {
                        ran.millis = next;
                        machine.deliver(&id, outcome);
                    }
                }
            }
        };
        drop(machine);
        assert_eq!(meter.memory.load(std::sync::atomic::Ordering::Relaxed), 0);
        assert!(due.is_empty(), "an effect was left outstanding");
        let outputs =
            ran.events.iter().filter_map(|event| if let Event::Output(o) = event { Some(&o.value) } else { None });
        ran.outputs = outputs.map(Value::to_json_text).collect::<Vec<_>>().join(",");
        ran.end = match &ending {
            Ending::Completed { .. } => "completed".into(),
            Ending::Cancelled => "cancelled".into(),
            Ending::Failed(error) | Ending::Reported(error) => told(error),
        };
        Ran { ending: Some(ending), ..ran }
    }
}

fn told(error: &Diagnostic) -> String {
    format!("{} {}: {}", error.code, error.line().unwrap(), error.message)
}

pub fn run(script: &str) -> Ran {
    Project::default().run(script)
}

/// Asserts that a script completes with these outputs.
#[track_caller]
pub fn gives(script: &str, outputs: &str) -> Ran {
    let ran = run(script);
    assert_eq!((ran.end.as_str(), ran.outputs.as_str()), ("completed", outputs), "{script}");
    ran
}

/// Asserts the values of expressions, as a JSON list.
#[track_caller]
pub fn evaluates(expressions: &str, values: &str) {
    gives(&format!("outputJson([{expressions}]);"), values);
}

/// Asserts how the account of a script's end starts.
#[track_caller]
pub fn ends(script: &str, start: &str) -> Ran {
    let ran = run(script);
    assert!(ran.end.starts_with(start), "{}\nended: {}", promptscript_core::excerpt(script, 200), ran.end);
    ran
}
