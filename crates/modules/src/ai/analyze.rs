//! `analyze`: a model's findings about some material.

use promptscript_core::{CallResult, Failure, Fault, Invocation, Offer, Type};

use super::Role;
use crate::Service;
use crate::settings::Table;

pub struct Analyze(Role);

impl Analyze {
    pub fn read(table: &mut Table) -> Result<Self, Fault> {
        Role::read(table).map(Self)
    }
}

impl Service for Analyze {
    fn offers(&self) -> Vec<Offer> {
        let offer = Offer::new("analyze", [Type::Text], Type::Text)
            .describe("Analyse or compare material: report its patterns or risks, or answer a question about it")
            .examples([
                "What trends do you see in these sales figures?",
                "Compare the two contracts",
                "How do customers feel in these reviews?",
            ]);
        self.0.offer(offer, "What to find out")
    }

    async fn call(&self, call: Invocation<'_>) -> Result<CallResult, Failure> {
        super::write(&call, self.0.request(&call, include_str!("analyze.txt"))?).await
    }
}
