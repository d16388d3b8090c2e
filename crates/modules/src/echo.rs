//! `echo`: gives back what it is given.

use promptscript_core::{CallResult, EffectKind, Failure, Invocation, Offer, Type};

use crate::Service;

pub struct Echo;

impl Service for Echo {
    fn offers(&self) -> Vec<Offer> {
        vec![
            Offer::new("echo", [Type::Any], Type::Any)
                .describe("Give back the input unchanged")
                .examples(["Repeat this back to me", "Echo hello"])
                .effect(EffectKind::Read),
        ]
    }

    async fn call(&self, call: Invocation<'_>) -> Result<CallResult, Failure> {
        Ok(CallResult::of(call.input.clone()))
    }
}
