//! Keeping secrets out of outcomes, traces and prompts.

use promptscript_core::{CallResult, EcoString, Fault, Inputs, Message, Object, Part, Prompt, Value};

const MARK: &str = "[redacted]";
/// A shorter value would match ordinary text.
const SHORTEST: usize = 6;
/// The endings of the words in a variable's name that mark its value as a secret.
const TELLING: [&str; 13] = [
    "KEY",
    "KEYS",
    "TOKEN",
    "SECRET",
    "PASS",
    "PASSWORD",
    "PASSWD",
    "PASSPHRASE",
    "PWD",
    "CREDENTIAL",
    "CREDENTIALS",
    "AUTH",
    "DSN",
];

/// The kinds of `…_KEY` that name a field or a queue, and open nothing.
const PLAIN_KEYS: [&str; 10] =
    ["SORT", "PRIMARY", "FOREIGN", "PARTITION", "UNIQUE", "GROUP", "CACHE", "ROUTING", "PROJECT", "PUBLIC"];

/// The values to hide, longest first.
#[derive(Clone, Default)]
pub struct Secrets(Vec<String>);

/// The start of a secret, where an excerpt ends in the middle of it.
fn cut_short<'a>(secret: &'a str, text: &str) -> Option<&'a str> {
    let starts = || (SHORTEST..secret.len()).rev().filter_map(|length| secret.get(..length));
    text.match_indices('…')
        .find_map(|(at, _)| starts().find(|start| text[..at].ends_with(start) && !MARK.ends_with(start)))
}

impl Secrets {
    /// Hides a variable's value, also as it reads in a URL or in JSON.
    pub(crate) fn add(&mut self, variable: &str) {
        let Ok(value) = std::env::var(variable) else { return };
        let (value, quoted) = (value.trim(), Value::from(value.trim()).to_json_text());
        if value.len() >= SHORTEST {
            let encoded = url::form_urlencoded::byte_serialize(value.as_bytes()).collect();
            self.0.extend([value.to_owned(), encoded, quoted[1..quoted.len() - 1].to_owned()]);
            self.0.sort_by(|a, b| b.len().cmp(&a.len()).then(a.cmp(b)));
            self.0.dedup();
        }
    }

    /// Hides a variable that a module is given, unless it is plainly a setting such as a region or a path.
    pub(crate) fn add_unless_plain(&mut self, variable: &str) {
        let value = std::env::var(variable).unwrap_or_default();
        let name = variable.to_uppercase();
        let is_path = value.starts_with(['/', '.', '~']) && std::env::split_paths(&value).any(|path| path.exists());
        let is_random = |run: &str| {
            run.len() >= 16 && run.contains(|c: char| c.is_ascii_digit()) && run.contains(char::is_alphabetic)
        };
        let has_password = url::Url::parse(&value).is_ok_and(|url| url.password().is_some());
        let is_secret = has_password || value.split(|c: char| !c.is_ascii_alphanumeric()).any(is_random);
        let plain_key = name.strip_suffix("_KEY").filter(|rest| PLAIN_KEYS.iter().any(|kind| rest.ends_with(kind)));
        let is_telling = |word: &str| TELLING.iter().any(|telling| word.ends_with(telling));
        if !is_path && (is_secret || plain_key.unwrap_or(&name).split('_').any(is_telling)) {
            self.add(variable);
        }
    }

    /// Whether a text holds a secret.
    pub fn shows(&self, text: &str) -> bool {
        self.0.iter().any(|secret| text.contains(secret) || cut_short(secret, text).is_some())
    }

    pub(crate) fn text(&self, text: &mut EcoString) {
        if self.shows(text) {
            *text = self.0.iter().fold(text.clone(), |text, secret| text.replace(secret, MARK));
            while let Some(start) = self.0.iter().find_map(|secret| cut_short(secret, text)) {
                *text = text.replace(&format!("{start}…"), &format!("{MARK}…"));
            }
        }
    }

    /// Whether redaction would change the data that a run is given.
    pub(crate) fn are_in(&self, inputs: &Inputs) -> bool {
        !self.0.is_empty()
            && (inputs.data.iter().any(|data| self.is_in(data)) || self.is_in(&inputs.params.clone().into()))
    }

    fn is_in(&self, value: &Value) -> bool {
        match value {
            Value::Text(text) => self.shows(text),
            Value::List(items) => items.iter().any(|item| self.is_in(item)),
            Value::Object(object) => object.iter().any(|(key, item)| self.shows(key) || self.is_in(item)),
            _ => false,
        }
    }

    pub(crate) fn value(&self, value: &mut Value) {
        if self.0.is_empty() || !self.is_in(value) {
            return;
        }
        match value {
            Value::Text(text) => self.text(text),
            Value::List(items) => *items = items.iter().map(|item| self.cleaned(item)).collect(),
            Value::Object(object) if object.is_row() => *object = self.object(object).into_row(),
            Value::Object(object) => *object = self.object(object),
            _ => {}
        }
    }

    fn cleaned(&self, value: &Value) -> Value {
        let mut value = value.clone();
        self.value(&mut value);
        value
    }

    pub(crate) fn object(&self, object: &Object) -> Object {
        let entry = |(key, item): (&EcoString, &Value)| {
            let mut key = key.clone();
            self.text(&mut key);
            (key, self.cleaned(item))
        };
        object.iter().map(entry).collect()
    }

    pub(crate) fn result(&self, result: &mut CallResult) {
        if !self.0.is_empty() {
            self.value(&mut result.output);
            self.text(&mut result.error);
            result.metadata = self.object(&result.metadata);
        }
    }

    pub(crate) fn message(&self, message: &str) -> String {
        let mut message = message.into();
        self.text(&mut message);
        message.into()
    }

    pub(crate) fn fault(&self, fault: Fault) -> Fault {
        Fault { message: self.message(&fault.message), ..fault }
    }

    pub(crate) fn prompt(&self, prompt: &mut Prompt) {
        self.text(&mut prompt.system);
        for message in &mut prompt.messages {
            match message {
                Message::User(parts) => parts.iter_mut().for_each(|part| {
                    if let Part::Text(text) = part {
                        self.text(text);
                    }
                }),
                Message::Tool { content, .. } => self.text(content),
                Message::Assistant(_) => {}
            }
        }
    }
}
