//! Making a checked answer of what a model said.

use promptscript_core::{Json, Prompt, Reply, excerpt};

const OPEN: &str = "<think>";
const CLOSE: &str = "</think>";
/// How many of a reply's mistakes are quoted back.
const MISTAKES: usize = 5;

/// A reply's text without the reasoning before it, which may have lost its opening tag.
fn without_reasoning(text: &str) -> &str {
    match text.split_once(CLOSE) {
        // An opening tag further on is part of what the model is writing about.
        Some((before, after)) if before.trim_start().starts_with(OPEN) || !before.contains(OPEN) => after.trim_start(),
        None if text.trim_start().starts_with(OPEN) => "",
        _ => text,
    }
}

/// The JSON that a reply holds: all of it, or else the one object among its other words.
fn find_json(text: &str, fits: impl Fn(&Json) -> Result<(), String>) -> Result<Json, String> {
    if let Ok(whole) = serde_json::from_str::<Json>(text) {
        return fits(&whole).map(|()| whole);
    }
    let (mut rest, mut found, mut complaint) = (without_reasoning(text), None, None);
    while let Some(start) = rest.find('{') {
        let mut objects = serde_json::Deserializer::from_str(&rest[start..]).into_iter::<Json>();
        let length = match objects.next() {
            Some(Ok(object)) => {
                match fits(&object) {
                    Ok(()) if found.as_ref().is_some_and(|first| *first != object) => {
                        return Err("it holds two different answers".into());
                    }
                    Ok(()) => found = Some(object),
                    Err(mistakes) => complaint = Some(mistakes),
                }
                objects.byte_offset()
            }
            // A broken object is not searched, or a part of it could pass for the whole.
            Some(Err(error)) if rest[start + 1..].trim_start().starts_with('"') => {
                return Err(format!("its JSON is broken: {error}"));
            }
            _ => 1,
        };
        rest = &rest[start + length..];
    }
    found.ok_or_else(|| complaint.unwrap_or_else(|| "it is not a JSON object".into()))
}

/// What is wrong with a value under a schema, if anything.
pub(crate) fn conforms(schema: &Json, value: &Json) -> Result<(), String> {
    let options = jsonschema::options().should_validate_formats(true).should_ignore_unknown_formats(true);
    let validator = options.build(schema).map_err(|error| format!("its schema is not valid: {error}"))?;
    let describe = |error: jsonschema::ValidationError| match error.instance_path().as_str() {
        "" => excerpt(&error.to_string(), 300),
        path => format!("at {path}, {}", excerpt(&error.to_string(), 300)),
    };
    let mistakes: Vec<_> = validator.iter_errors(value).take(MISTAKES).map(describe).collect();
    if mistakes.is_empty() { Ok(()) } else { Err(mistakes.join("; ")) }
}

/// Checks a reply against its prompt and fills in its answer, or says what the model must mend.
pub(super) fn check(prompt: &Prompt, reply: &mut Reply) -> Result<(), String> {
    if let Some(schema) = &prompt.schema {
        reply.json = Some(find_json(&reply.text, |answer| conforms(schema, answer))?);
        reply.text.clear();
        return Ok(());
    }
    reply.text = without_reasoning(&reply.text).into();
    for call in &mut reply.calls {
        if call.arguments.is_null() || call.arguments.as_str().is_some_and(|text| text.trim().is_empty()) {
            call.arguments = Json::Object(serde_json::Map::new());
        }
        if let Some(tool) = prompt.tools.iter().find(|tool| tool.name == call.name) {
            conforms(&tool.schema, &call.arguments)
                .map_err(|why| format!("the arguments of {} are wrong: {why}", call.name))?;
        }
    }
    let is_empty = reply.text.trim().is_empty() && (reply.calls.is_empty() || prompt.tools.is_empty());
    if is_empty { Err("it is empty".into()) } else { Ok(()) }
}

/// Holds back the reasoning at the start of a streamed reply.
#[derive(Default)]
pub(super) struct Stream {
    held: String,
    open: bool,
}

impl Stream {
    /// The part of a piece that may be shown.
    pub fn pass(&mut self, piece: &str) -> String {
        if self.open {
            return piece.into();
        }
        let searched = self.held.floor_char_boundary(self.held.len().saturating_sub(CLOSE.len()));
        self.held.push_str(piece);
        let start = self.held.trim_start();
        self.open = !OPEN.starts_with(start) && (!start.starts_with(OPEN) || self.held[searched..].contains(CLOSE));
        if self.open { without_reasoning(&self.held).into() } else { String::new() }
    }
}
