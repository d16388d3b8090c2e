//! Turning a module's input into something that a model can read.

use promptscript_core::{EcoString, Failure, Invocation, Message, Part, Prompt, Type, Value};
use promptscript_documents::Decoder;

use crate::nothing_to;

/// Text, and images for a model that can see.
pub struct Material {
    pub text: EcoString,
    pub images: Vec<Part>,
    /// What could not be read in its files.
    pub warnings: Vec<Value>,
}

impl Material {
    /// Reads text, a file, or a list of either. `verb` says what it is for, in case there is nothing.
    pub async fn of(call: &Invocation<'_>, decoder: &Decoder, verb: &str) -> Result<Self, Failure> {
        let items = if let Value::List(items) = call.input { items } else { std::slice::from_ref(call.input) };
        let (mut texts, mut images, mut warnings) = (Vec::new(), Vec::new(), Vec::new());
        for item in items {
            let item = match item {
                Value::Result(result) if !result.success() => return Err(result.error.as_str().into()),
                Value::Result(result) => &result.output,
                plain => plain,
            };
            match item {
                Value::File(file) if file.kind == Type::Image => images.push(Part::Image(file.clone())),
                Value::File(file) => {
                    let (text, unread) = decoder.text_and_warnings(file, call.host).await?;
                    warnings.extend(unread.into_iter().map(Value::from));
                    texts.push(if items.len() > 1 { format!("# {}\n\n{text}", file.name()).into() } else { text });
                }
                other => texts.push(other.to_text()),
            }
        }
        let text: EcoString = texts.iter().map(|text| text.trim()).collect::<Vec<_>>().join("\n\n").trim().into();
        if text.is_empty() && images.is_empty() { Err(nothing_to(verb)) } else { Ok(Self { text, images, warnings }) }
    }

    pub fn prompt(&self, role: &str, system: String) -> Prompt {
        let text = (!self.text.is_empty()).then(|| Part::Text(self.text.clone()));
        let messages = vec![Message::User(text.into_iter().chain(self.images.clone()).collect())];
        Prompt { role: role.into(), system: system.into(), messages, ..Prompt::default() }
    }
}
