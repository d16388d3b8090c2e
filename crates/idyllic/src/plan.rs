//! A checked document: its statements with every name resolved, ready to be walked.

use std::sync::Arc;

use promptscript_core::{
    EcoString, EffectKind, MAIN, Object, ObjectInfo, ObjectKind, Offer, Param, Place, Site, Trigger, Type, Value,
    eco_format,
};

use crate::directives::Settings;
use crate::names::{key, snake_case};
use crate::tree::Change;

/// The name of the argument that is an offer's input.
pub const INPUT: &str = "input";
/// The parameter that takes a call's words as they are.
pub const INSTRUCTION: &str = "instruction";
/// The name of what started a watch.
pub const EVENT: &str = "event";
/// The parameter that says which conversation a message belongs to.
const CHAT: &str = "chat";
/// The words in a function's name that mark its input as a message to someone.
const SPEAKING: [&str; 10] =
    ["send", "reply", "respond", "answer", "message", "mail", "email", "notify", "say", "tell"];

pub struct Plan {
    pub steps: Vec<Step>,
    pub handlers: Vec<Handler>,
    /// What turns a file into text for a model.
    pub unpack: Option<Arc<Offer>>,
    /// What reads the rows of a workbook.
    pub rows: Option<Arc<Offer>>,
    pub approve: Option<Arc<Offer>>,
    pub uses_input: bool,
    /// A mention of the input that every run reaches.
    pub needs_input: Option<Place>,
}

/// A `watch` block.
pub struct Handler {
    /// Its header, which holds its body.
    pub step: Step,
    pub event: EcoString,
    /// The fields that an event must have, each as a path and a value.
    pub filters: Vec<(EcoString, Operand)>,
}

/// One statement.
pub struct Step {
    pub site: Arc<Site>,
    /// As it reads in the document.
    pub text: EcoString,
    pub settings: Settings,
    pub guidance: Arc<Guidance>,
    /// Every value that it mentions.
    pub mentions: Vec<Reference>,
    pub act: Act,
}

impl Step {
    pub fn role(&self) -> &str {
        self.settings.role.as_deref().unwrap_or(MAIN)
    }
}

/// What the `instructions` blocks around a statement say.
#[derive(Clone, Default)]
pub struct Guidance {
    pub text: EcoString,
    pub mentions: Vec<Reference>,
}

pub enum Act {
    Prose {
        words: Words,
        tools: Vec<Callee>,
    },
    Call(Invocation),
    Load(Amount),
    /// Records the conversation in a log.
    Update(Arc<ObjectInfo>),
    Stop,
    Fail(Words),
    Decide(Vec<Case>),
    Each {
        name: EcoString,
        source: Operand,
        body: Vec<Step>,
    },
    Watch(Vec<Step>),
}

pub struct Case {
    pub description: EcoString,
    pub body: Vec<Step>,
}

/// How much of its sources a load takes.
pub enum Amount {
    All,
    Part(End, Operand),
    /// A model reads it from the words. With `any`, it does so for every source and not only for logs.
    Described {
        words: Words,
        any: bool,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub enum End {
    First,
    Last,
}

/// A value in the scope, or a field of one.
#[derive(Clone)]
pub struct Reference {
    pub root: Root,
    pub path: Vec<EcoString>,
    /// As far as the checker knows it.
    pub ty: Type,
}

#[derive(Clone)]
pub enum Root {
    Object(Arc<ObjectInfo>),
    /// What `#as` or `for each` named, or the event.
    Named(EcoString),
    Input,
    Previous,
}

impl Reference {
    /// Its name for a model and in a trace.
    pub fn name(&self) -> EcoString {
        let root = match &self.root {
            Root::Object(object) => object.name.clone(),
            Root::Named(name) => name.clone(),
            Root::Input => INPUT.into(),
            Root::Previous => "previous".into(),
        };
        self.path.iter().fold(root, |name, field| eco_format!("{name}.{field}"))
    }

    /// The fields to follow from its entry in the scope. The first field of the input is an entry of its own.
    pub fn fields(&self) -> &[EcoString] {
        if matches!(self.root, Root::Input) { self.path.get(1..).unwrap_or_default() } else { &self.path }
    }

    pub fn is_log(&self) -> bool {
        matches!(&self.root, Root::Object(object) if object.kind == ObjectKind::Log)
    }
}

pub type Words = Vec<Word>;

#[derive(Clone)]
pub enum Word {
    Text(EcoString),
    /// A mention, and how it reads.
    Value(Reference, EcoString),
    /// A dynamic value, by its description.
    Blank(EcoString),
}

/// Some words as they read, with each dynamic value still in its braces.
pub fn reading(words: &[Word]) -> EcoString {
    words.iter().fold(EcoString::new(), |text, word| match word {
        Word::Text(piece) | Word::Value(_, piece) => text + piece.as_str(),
        Word::Blank(description) => text + "{" + description.as_str() + "}",
    })
}

/// A call, and where each of its arguments comes from.
pub struct Invocation {
    pub callee: Callee,
    pub arguments: Vec<(Slot, Operand)>,
    pub words: Words,
}

impl Invocation {
    pub fn asks_model(&self) -> bool {
        self.words.iter().any(|word| matches!(word, Word::Blank(_)))
            || self.arguments.iter().any(|(_, operand)| matches!(operand, Operand::Blank(_) | Operand::Guided))
    }
}

#[derive(Clone)]
pub enum Operand {
    Literal(Value),
    Value(Reference),
    /// A dynamic value, by its description.
    Blank(EcoString),
    /// A model works it out from the call's words.
    Guided,
    /// The call's words, for a function that reads them itself.
    Instruction,
    /// The call's words with the values that they mention written out, for a person.
    Spoken,
    /// Everything in the scope, as one text.
    Scope,
    /// The chat that the event came from.
    Chat,
}

/// A function, or a change to a kept object that is described as one.
#[derive(Clone)]
pub struct Callee {
    pub offer: Arc<Offer>,
    pub store: Option<(Arc<ObjectInfo>, Change)>,
}

/// A place for an argument.
#[derive(Clone)]
pub struct Slot {
    pub param: Param,
    /// An input may have several.
    pub types: Vec<Type>,
    pub is_input: bool,
    /// For a destination, the addresses that the author wrote in the call's words.
    pub addresses: Vec<EcoString>,
}

impl Slot {
    pub fn of(param: Param) -> Self {
        Self { types: vec![param.ty.clone()], param, is_input: false, addresses: Vec::new() }
    }

    /// Whether a call cannot do without it.
    pub fn is_needed(&self) -> bool {
        self.param.required && self.param.default.is_null()
    }

    pub fn takes_text(&self) -> bool {
        self.types.iter().any(|ty| ty.is_text() || *ty == Type::Any)
    }
}

impl Callee {
    pub fn function(offer: Arc<Offer>) -> Self {
        Self { offer, store: None }
    }

    pub fn store(object: Arc<ObjectInfo>, change: Change) -> Self {
        let name = &object.name;
        let description = match change {
            Change::Append => format!("Add the input to the end of {name}"),
            Change::Set => format!("Replace all of {name} with the input"),
            Change::Remove => format!("Take the entries that equal the input out of {name}"),
        };
        let offer = Offer {
            module: name.clone(),
            function: Some(change.name().into()),
            input: vec![Type::Any],
            ..Offer::default()
        };
        Self { offer: Arc::new(offer.describe(description)), store: Some((object, change)) }
    }

    pub fn has_effect(&self) -> bool {
        self.offer.effect != EffectKind::Read
    }

    fn is_source_of(&self, event: &str) -> bool {
        event.split_once('.').is_some_and(|(module, _)| key(module) == key(&self.offer.module))
    }

    /// The parameter by which it answers an event: `chat`, or the first destination if the event is its module's.
    pub fn reply_param(&self, event: &str) -> Option<&Param> {
        let (params, is_source) = (&self.offer.params, self.is_source_of(event));
        let chat = params.iter().find(|it| it.from_chat || (it.name == CHAT && (it.destination || is_source)));
        chat.or_else(|| params.iter().find(|it| it.destination && is_source))
    }

    /// Whether a call says its input to someone in the run's conversation, unlike a sale or a mail to a third party.
    pub fn speaks(&self, params: &Object, trigger: Option<&Trigger>) -> bool {
        let offer = &self.offer;
        let mut recipients = offer.params.iter().filter(|param| param.destination && param.name != "url").peekable();
        let is_message = recipients.peek().is_some()
            || trigger.is_some_and(|trigger| self.is_source_of(&trigger.event))
            || snake_case(&offer.name()).split(['.', '_', '-']).any(|word| SPEAKING.contains(&word));
        let stays = |chat: &EcoString| {
            let is_chat = |param: &Param| params.get(&param.name).map_or(param.from_chat, |to| to.to_text() == *chat);
            recipients.peek().is_none() || recipients.any(is_chat)
        };
        offer.effect == EffectKind::Write && is_message && trigger.and_then(|it| it.chat.as_ref()).is_none_or(stays)
    }

    /// Its input, if it takes one, and then its parameters.
    pub fn slots(&self) -> impl Iterator<Item = Slot> {
        let types = &self.offer.input;
        let input = types.iter().find(|ty| ty.is_text()).or(types.first()).map(|ty| Slot {
            param: Param::new(INPUT, ty.clone(), "").required(),
            types: types.clone(),
            is_input: true,
            addresses: Vec::new(),
        });
        input.into_iter().chain(self.offer.params.iter().cloned().map(Slot::of))
    }
}
