//! `llm`: one question to a model.

use promptscript_core::{CallResult, Failure, Fault, Invocation, Offer, Type};

use super::Role;
use crate::Service;
use crate::settings::Table;

pub struct Llm(Role);

impl Llm {
    pub fn read(table: &mut Table) -> Result<Self, Fault> {
        Role::read(table).map(Self)
    }
}

impl Service for Llm {
    fn offers(&self) -> Vec<Offer> {
        let offer = Offer::new("llm", [Type::Text], Type::Text)
            .describe("Write a poem, story, letter or explanation: a language model answers, drafts or rewrites")
            .examples([
                "Why is the sky blue?",
                "Write a short poem about rain",
                "Draft a polite reply to this email",
                "Fix the grammar in this paragraph",
                "Explain how vaccines work",
                "Tell me a joke",
                "Rewrite this in a friendlier tone",
                "Suggest some names for a puppy",
                "Who invented the telephone?",
                "What is the largest country in Africa?",
                "What is the population of Peru?",
                "What is the oldest city of Spain?",
                "Proofread my speech",
                "Give me ideas for a party",
            ]);
        self.0.offer(offer, "What to do with the input, if the input does not say")
    }

    async fn call(&self, call: Invocation<'_>) -> Result<CallResult, Failure> {
        super::write(&call, self.0.request(&call, "")?).await
    }
}
