//! `chatbot_ngaka`: says something in the run's chat.

use promptscript_core::{CallResult, EffectKind, Failure, Invocation, Offer, Type};

use crate::Service;

pub struct Chatbot;

impl Service for Chatbot {
    fn offers(&self) -> Vec<Offer> {
        vec![
            Offer::new("chatbot_ngaka", [Type::Any], Type::Any)
                .describe(
                    "Post a message in the chat: text, an image or a file, which is given back as the workflow goes on",
                )
                .examples(["Post each result in the chat as it is ready", "Say hello in the chat"])
                .effect(EffectKind::Read),
        ]
    }

    async fn call(&self, call: Invocation<'_>) -> Result<CallResult, Failure> {
        call.host.say(call.input);
        Ok(CallResult::of(call.input.clone()))
    }
}
