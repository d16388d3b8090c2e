//! What a machine tells whoever is watching.

use std::sync::Arc;

use ecow::EcoString;
use serde::{Deserialize, Serialize};

use crate::{Site, Type, Value, stored};

/// A machine sends these as its program says them. The runtime tidies progress and the busy
/// indicator (a double end, an update with no start, a percentage out of range) and closes both.
#[derive(Clone, Debug)]
pub enum Event {
    Feedback(EcoString),
    Busy(bool),
    StartProgress,
    UpdateProgress {
        percent: f64,
        message: EcoString,
    },
    EndProgress(bool),
    Output(Output),
    OpenTaskManager,
    /// A document's node has run.
    Step(Arc<Site>, Box<StepTrace>),
}

/// Something that a run gives its caller.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Output {
    #[serde(rename = "type")]
    pub ty: Type,
    pub value: Value,
}

impl Output {
    /// A value under the type that it shows. A result gives its output.
    pub fn of(value: Value) -> Self {
        match (value.ty(), value) {
            (ty, Value::Result(result)) => Self { ty, value: result.output.clone() },
            (Type::Number | Type::Boolean | Type::List, value) => Self { ty: Type::Json, value },
            (ty, value) => Self { ty, value },
        }
    }
}

/// Who settled what a node did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Decider {
    #[default]
    Runtime,
    Model,
}

/// What one node of a document did, as the trace shows it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct StepTrace {
    /// Such as `structured`, `guided`, `prose` or `decision`.
    pub kind: EcoString,
    /// The node as it reads in the document.
    pub text: EcoString,
    pub decided_by: Decider,
    #[serde(with = "stored")]
    pub input: Value,
    #[serde(with = "stored")]
    pub output: Value,
    pub error: Option<EcoString>,
    /// The labels of what entered the scope.
    pub added: Vec<EcoString>,
    /// The labels of what left it.
    pub removed: Vec<EcoString>,
    /// Anything else that a reader should know, such as an object shown only in part.
    pub notes: Vec<EcoString>,
}
