//! `chatbot_ngaka`: says something in the run's chat.

use promptscript_core::{CallResult, EffectKind, Failure, Invocation, Offer, Type};

use crate::Service;

pub struct Chatbot;

impl Service for Chatbot {
    fn offers(&self) -> Vec<Offer> {
        vec![
            Offer::new("chatbot_ngaka", [Type::Any], Type::Any)
                .describe("Post a message, image or file in the chat while the workflow goes on, and give it back")
                .examples(["Post each result in the chat as it is ready", "Say hello in the chat"])
                .effect(EffectKind::Read),
        ]
    }

    async fn call(&self, call: Invocation<'_>) -> Result<CallResult, Failure> {
        call.host.say(call.input);
        Ok(CallResult::of(call.input.clone()))
    }
}
