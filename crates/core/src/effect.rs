//! What a machine asks of the world, and what it gets back.
//!
//! The serialised forms are part of the journal's format.

use std::sync::Arc;
use std::time::Duration;

use ecow::{EcoString, eco_format};
use serde::{Deserialize, Serialize};

use crate::{CallResult, Fault, Json, Object, Offer, Place, Prompt, Reply, Value, Verdict, stored, units};

/// The name of an effect in its run: its branch's path and a counter in that branch.
pub type EffectId = EcoString;

/// Names the effects of one branch: `0`, `1`, … and, in a child branch, `2.5.0`, `2.5.1`, …
#[derive(Clone, Debug, Default)]
pub struct Namer {
    prefix: EcoString,
    next: u64,
}

impl Namer {
    /// The next name. A fork takes one too, and names its branches from it.
    pub fn name(&mut self) -> EffectId {
        self.next += 1;
        eco_format!("{}{}", self.prefix, self.next - 1)
    }

    /// The namer of one branch of a fork.
    pub fn branch(fork: &EffectId, index: usize) -> Self {
        Self { prefix: eco_format!("{fork}.{index}."), next: 0 }
    }
}

/// Where in a program an effect or a step comes from. Programs make one for each call site.
#[derive(Clone, Debug)]
pub struct Site {
    pub place: Place,
    /// The id of a document's node.
    pub node: Option<EcoString>,
}

/// An effect that a machine hands out.
#[derive(Clone, Debug)]
pub struct Request {
    pub id: EffectId,
    pub site: Arc<Site>,
    pub effect: Effect,
    /// If it is part of an `undo`, the call that is being undone. It goes on after a cancellation, on
    /// a budget of its own, and a rerun makes that call again.
    pub undoes: Option<EffectId>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Effect {
    /// Gives [`Outcome::Result`].
    Call(Call),
    /// Is `text` an instance of `description`? Gives [`Outcome::Verdict`] or [`Outcome::Failed`].
    Judge { text: EcoString, description: EcoString },
    /// Gives [`Outcome::Reply`], valid under the prompt's schema, or [`Outcome::Failed`].
    Ask {
        prompt: Arc<Prompt>,
        #[serde(skip)]
        policy: Policy,
    },
    /// Reads or changes one of the project's objects. Gives [`Outcome::Result`].
    ///
    /// A file's output is its text or, if it is not text, its handle; `metadata.file` is always the
    /// handle. A log's output is a list, oldest first, and a value that was never set is null.
    Object { name: EcoString, op: StoreOp },
    /// Announces an event of the workflow's own. Gives [`Outcome::Done`].
    Emit {
        name: EcoString,
        #[serde(with = "stored::object")]
        data: Object,
    },
    /// Gives [`Outcome::Time`].
    Now,
    /// Gives [`Outcome::Done`] after the duration, which a resume does not start again.
    Sleep(#[serde(with = "units::duration")] Duration),
    /// A sleep that only guards other work. It does not keep up a run that waits for a person.
    Deadline(#[serde(with = "units::duration")] Duration),
}

/// A call of an offer.
///
/// The machine unwraps results. The runtime resolves aliases, fills in defaults, turns paths into
/// files and checks every type, and a mismatch comes back as a failed result.
#[derive(Clone, Debug, Serialize)]
pub struct Call {
    #[serde(serialize_with = "offer_name")]
    pub offer: Arc<Offer>,
    #[serde(with = "stored", skip_serializing_if = "Value::is_null")]
    pub input: Value,
    #[serde(with = "stored::object", skip_serializing_if = "Object::is_empty")]
    pub params: Object,
    /// The JSON schema of the type that the caller declared. The runtime holds the output to it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema: Option<Arc<Json>>,
    #[serde(skip)]
    pub policy: Policy,
}

impl Call {
    pub fn new(offer: Arc<Offer>, input: Value, params: Object) -> Self {
        Self { offer, input, params, schema: None, policy: Policy::default() }
    }
}

fn offer_name<S: serde::Serializer>(offer: &Arc<Offer>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&offer.name())
}

/// The `retry`, `backoff` and `timeout` that an author wrote, and what else is no part of a request.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Policy {
    /// Attempts in all.
    pub attempts: Option<u32>,
    /// The pause before the second attempt. Each later one is twice as long.
    pub backoff: Option<Duration>,
    /// For each attempt. On a question to a person it is the expiry.
    pub timeout: Option<Duration>,
    /// On an approval: whether the program would not use an edited text, so that none may be given.
    pub is_fixed: bool,
}

/// An operation on something that the runtime keeps between runs.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum StoreOp {
    Read,
    /// Reads the newest entries of a log. `metadata.count` is how many it has in all.
    Last(u64),
    Set(#[serde(with = "stored")] Value),
    /// Adds every item of a list, all or none.
    Append(#[serde(with = "stored")] Value),
    /// Takes out the entries that equal a value.
    Remove(#[serde(with = "stored")] Value),
}

/// What came of an effect.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Result(CallResult),
    Verdict(Verdict),
    Reply(Box<Reply>),
    /// Milliseconds since 1970.
    Time(i64),
    Done,
    /// A judgement or a model failed. It is an error that a script may catch, never an answer.
    Failed(Fault),
}
