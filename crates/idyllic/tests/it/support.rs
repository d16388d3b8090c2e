//! A project with a few modules and objects, and an engine with a scripted model.

use std::collections::VecDeque;
use std::sync::Arc;

use promptscript_core::*;
use promptscript_idyllic::Document;
use serde_json::json;

pub struct Project {
    pub limits: Limits,
    modules: Vec<Arc<Manifest>>,
    objects: Vec<ObjectInfo>,
    directives: Vec<(EcoString, EcoString)>,
}

pub fn project() -> Project {
    let text = |name: &str| Offer::new(name, [Type::Text], Type::Text);
    let read = |name: &str| text(name).effect(EffectKind::Read);
    let param = |name: &str| Param::new(name, Type::Text, "");
    let chat = Param { from_chat: true, ..param("chat").destination() };
    let mut modules = vec![
        Manifest {
            events: vec![EventOffer { name: "new_message".into(), ..EventOffer::default() }],
            ..Manifest::new([text("chat.send_message").param(chat)])
        },
        Manifest {
            events: vec![EventOffer { name: "call".into(), ..EventOffer::default() }],
            ..Manifest::new([text("pager.beep").param(Param { default: "owner".into(), ..param("to").destination() })])
        },
        Manifest::new([read("market.prices"), text("market.sell")]),
    ];
    let offers = [
        read("look").param(Param::new("depth", Type::Integer, "").range(1.0, 5.0)),
        text("send"),
        text("mail").param(param("to").required().destination()),
        read("analyze").ai().param(param("instruction")).param(param("model")),
        read("approve"),
        read("ask"),
        Offer::new("unpack", [Type::File], Type::Text).effect(EffectKind::Read),
        Offer::new("draw", [Type::Text], Type::Image).effect(EffectKind::Read),
    ];
    modules.extend(offers.map(|offer| Manifest::new([offer])));
    let object = |name: &str, kind| ObjectInfo { name: name.into(), kind, description: String::new() };
    let file = |name: &str, path: &str| object(name, ObjectKind::File(path.into()));
    Project {
        limits: Limits::default(),
        modules: modules.into_iter().map(Arc::new).collect(),
        objects: vec![
            file("diary", "diary.txt"),
            file("budget", "budget.txt"),
            file("to-do", "to-do.txt"),
            file("report", "report.pdf"),
            file("book", "book.txt"),
            object("History", ObjectKind::Log),
            object("Owner", ObjectKind::Value),
        ],
        directives: vec![("kindly".into(), "Be kind.".into())],
    }
}

impl Resolver for Project {
    fn limits(&self) -> &Limits {
        &self.limits
    }

    fn module(&self, name: &str) -> Option<Result<Arc<Manifest>, Fault>> {
        self.modules.iter().find(|module| module.name == name).cloned().map(Ok)
    }

    fn module_names(&self) -> Vec<EcoString> {
        self.modules.iter().map(|module| module.name.clone()).collect()
    }

    fn offers(&self) -> Vec<Arc<Offer>> {
        self.modules.iter().flat_map(|module| module.offers.clone()).collect()
    }

    fn objects(&self) -> &[ObjectInfo] {
        &self.objects
    }

    fn directives(&self) -> &[(EcoString, EcoString)] {
        &self.directives
    }

    fn roles(&self) -> Vec<EcoString> {
        vec![MAIN.into(), FAST.into()]
    }

    fn import(&self, _: &Source, path: &str) -> Result<Source, Fault> {
        Err(Fault::new("unavailable-file", path))
    }

    fn declared_type(&self, name: &str) -> Result<Arc<Json>, Fault> {
        let bill =
            json!({"type": "object", "properties": {"total": {"type": "number"}}, "additionalProperties": false});
        (name == "Bill").then(|| Arc::new(bill)).ok_or_else(|| Fault::new("unknown-type", name))
    }
}

pub fn source(text: &str) -> Source {
    Source::new("main.idyllic", text)
}

#[track_caller]
pub fn read(text: &str) -> Document {
    Document::read(&source(text), &project()).unwrap_or_else(|errors| panic!("{}", errors[0]))
}

/// Runs a document. Modules echo their input unless it holds `FAIL`, and the model says `replies` in order.
#[derive(Default)]
pub struct Engine {
    pub inputs: Inputs,
    pub setup: Setup,
    pub replies: VecDeque<Reply>,
    /// What an approver does to the text.
    pub approver: Option<fn(&str) -> CallResult>,
    /// Whether the newest effect is answered first.
    pub newest_first: bool,
    pub calls: Vec<String>,
    pub prompts: Vec<Arc<Prompt>>,
    pub stored: Vec<Json>,
    pub steps: Vec<StepTrace>,
    pub abandoned: usize,
    pub most_at_once: usize,
    pub yields: usize,
}

/// A reply: text as itself, `["tool", {…}]` as a tool call, and an object as the answer under a schema.
fn reply(said: &Json) -> Reply {
    match said {
        Json::String(text) => Reply { text: text.into(), ..Reply::default() },
        Json::Array(call) => {
            let call = ToolCall { id: "1".into(), name: call[0].as_str().unwrap().into(), arguments: call[1].clone() };
            Reply { calls: vec![call], ..Reply::default() }
        }
        _ => Reply { json: Some(said.clone()), ..Reply::default() },
    }
}

impl Engine {
    pub fn saying(replies: Json) -> Self {
        Self { replies: replies.as_array().unwrap().iter().map(reply).collect(), ..Self::default() }
    }

    pub fn on(mut self, event: &str, data: Json) -> Self {
        self.inputs.event = Some(Trigger {
            event: event.into(),
            chat: Some("7".into()),
            data: data.into(),
            handler: None,
            causes: Default::default(),
        });
        self
    }

    #[track_caller]
    pub fn start(&self, text: &str) -> Box<dyn Machine> {
        let Checked { program, diagnostics, .. } = promptscript_idyllic::check(&source(text), &project());
        let program = program.unwrap_or_else(|| panic!("{}", diagnostics[0]));
        program.start(Arc::new(self.setup.clone()), Arc::default(), self.inputs.clone())
    }

    /// The last value as text, or the error as `code: message`.
    #[track_caller]
    pub fn run(&mut self, text: &str) -> String {
        let mut machine = self.start(text);
        let mut pending: VecDeque<Request> = VecDeque::new();
        loop {
            let mut actions = Vec::new();
            let status = machine.run(&mut actions);
            for action in actions {
                match action {
                    Action::Start(request) => pending.push_back(request),
                    Action::Abandon(id) => {
                        pending.retain(|request| request.id != id);
                        self.abandoned += 1;
                    }
                    Action::Event(Event::Step(_, step)) => self.steps.push(*step),
                    Action::Event(_) => {}
                }
            }
            self.most_at_once = self.most_at_once.max(pending.len());
            match status {
                Status::Yielded => self.yields += 1,
                Status::Blocked => {
                    let request = if self.newest_first { pending.pop_back() } else { pending.pop_front() }.unwrap();
                    machine.deliver(&request.id, self.answer(request.effect));
                }
                Status::Finished(Ending::Completed { value, .. }) => {
                    return value.map(|it| it.to_string()).unwrap_or_default();
                }
                Status::Finished(Ending::Failed(error) | Ending::Reported(error)) => {
                    return format!("{}: {}", error.code, error.message);
                }
                Status::Finished(Ending::Cancelled) => return "cancelled".into(),
            }
        }
    }

    fn answer(&mut self, effect: Effect) -> Outcome {
        Outcome::Result(match effect {
            Effect::Ask { prompt, .. } => {
                self.prompts.push(prompt);
                let silent = Outcome::Failed(Fault::new("model-failed", "no reply"));
                return self.replies.pop_front().map_or(silent, |reply| Outcome::Reply(Box::new(reply)));
            }
            Effect::Call(Call { offer, input, params, .. }) => {
                let params: String = params.iter().map(|(name, value)| format!(", {name}={value}")).collect();
                let call = format!("{}({input}{params})", offer.name());
                self.calls.push(call.clone());
                match self.approver {
                    Some(approver) if offer.module == "approve" => approver(&input.to_text()),
                    _ if call.contains("FAIL") => Failure::new("it broke").into(),
                    _ => CallResult::of(call),
                }
            }
            Effect::Object { name, op } => match (name.as_str(), op) {
                ("History", StoreOp::Last(count)) => CallResult::of(
                    (11 - count.min(10)..=10).map(|n| format!("message {n}").into()).collect::<Vec<Value>>(),
                )
                .with("count", 10),
                ("report", _) => CallResult::of(File {
                    path: "report.pdf".into(),
                    kind: Type::Document,
                    mime: "application/pdf".into(),
                    size: 9,
                    modified: 0,
                }),
                ("book", _) => CallResult::of((0..5000).map(|n| format!("line {n}\n")).collect::<String>()),
                ("Owner", StoreOp::Read) => CallResult::of(42),
                (_, StoreOp::Read) => CallResult::of(format!("text of {name}")),
                (_, op) => {
                    self.stored.push(json!(op));
                    CallResult::of(Value::Null)
                }
            },
            _ => return Outcome::Done,
        })
    }

    /// The messages of one prompt, as text.
    pub fn asked(&self, index: usize) -> String {
        let part = |part: &Part| if let Part::Text(text) = part { text.to_string() } else { "[image]".into() };
        let message = |message: &Message| match message {
            Message::User(parts) => parts.iter().map(part).collect::<Vec<_>>().join("\n\n"),
            Message::Assistant(_) => "[reply]".into(),
            Message::Tool { content, .. } => content.to_string(),
        };
        self.prompts[index].messages.iter().map(message).collect::<Vec<_>>().join("\n\n")
    }

    pub fn tools(&self, index: usize) -> Vec<&str> {
        self.prompts[index].tools.iter().map(|tool| tool.name.as_str()).collect()
    }
}
