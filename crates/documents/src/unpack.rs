//! The `unpack` module: a file's text.

use std::sync::Arc;

use promptscript_core::{
    BoxFuture, CallResult, EffectKind, Failure, Invocation, Manifest, Module, Offer, Param, Type, Value,
};

use crate::read::Want;
use crate::{Decoder, input_file, with_warnings};

pub struct Unpack(pub Decoder);

/// The parameter that names a legacy encoding.
pub fn encoding_param() -> Param {
    Param::new("encoding", Type::Text, "The encoding of text that is not Unicode, such as windows-1252 or shift_jis")
}

impl Module for Unpack {
    fn manifest(&self) -> Arc<Manifest> {
        let offer = Offer::new("unpack", [Type::File], Type::Text)
            .describe("Extract the text of a file: read PDF, Word, Excel, PowerPoint, HTML, mail, CSV, Markdown or plain text")
            .examples(["Get the text out of this PDF", "What does the attached Word document say?", "Open each of these files and read its contents", "Convert these slides to plain text", "Extract the raw text, word for word", "Show me everything that is written in it", "Pull out the full contents, unchanged", "Just the words, without the formatting", "I cannot open this attachment: what is in it?", "Copy all the text so that I can paste it", "Read the file", "Strip the markup and keep the text", ])
            .effect(EffectKind::Read)
            .param(encoding_param());
        Arc::new(Manifest::new([offer]))
    }

    fn call<'a>(&'a self, call: Invocation<'a>) -> BoxFuture<'a, Result<CallResult, Failure>> {
        Box::pin(async move {
            let content = self.0.decode(input_file(&call)?, Want::Text, call.text("encoding"), call.host).await?;
            let mut result = CallResult::new(Type::Text, content.text).with("format", content.format);
            if let Some(pages) = content.pages {
                let unread: Vec<Value> = content.unread_pages.into_iter().map(Value::from).collect();
                result = result.with("pages", pages).with("unread_pages", unread);
            }
            Ok(with_warnings(result, content.warnings))
        })
    }
}
