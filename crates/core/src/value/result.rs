//! What a call gives back.

use ecow::EcoString;
use serde::{Deserialize, Serialize};

use super::{Object, Value, stored};
use crate::{Fault, Type, is_default};

/// The result of a call: `{success, type, output, error, metadata}` to a program.
///
/// Its own serialisation is the journal's. As a [`Value`] it serialises as those five fields.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CallResult {
    /// `Error` exactly when the call failed.
    #[serde(rename = "type")]
    pub ty: Type,
    #[serde(default, with = "stored", skip_serializing_if = "Value::is_null")]
    pub output: Value,
    #[serde(default, skip_serializing_if = "EcoString::is_empty")]
    pub error: EcoString,
    #[serde(default, with = "stored::object", skip_serializing_if = "Object::is_empty")]
    pub metadata: Object,
    /// The line of the call that failed, for quoting when the failure is used. The machine sets it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub line: u32,
}

impl CallResult {
    pub const FIELDS: [&str; 5] = ["success", "type", "output", "error", "metadata"];

    pub fn new(ty: Type, output: impl Into<Value>) -> Self {
        Self { ty, output: output.into(), error: EcoString::new(), metadata: Object::new(), line: 0 }
    }

    /// A success whose type is the one that its output shows.
    pub fn of(output: impl Into<Value>) -> Self {
        let output = output.into();
        Self::new(output.ty(), output)
    }

    /// Adds an entry to the metadata.
    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.metadata.insert(key, value);
        self
    }

    pub fn success(&self) -> bool {
        self.ty != Type::Error
    }

    /// `metadata.error_kind`, such as `timeout` or [`Failure::UNKNOWN`].
    pub fn error_kind(&self) -> Option<&str> {
        self.metadata.get("error_kind")?.as_str()
    }

    pub fn retryable(&self) -> bool {
        !self.success() && self.metadata.get("retryable") == Some(&Value::Bool(true))
    }

    /// One of the five fields, as a program reads it.
    pub fn field(&self, name: &str) -> Option<Value> {
        Some(match name {
            "success" => self.success().into(),
            "type" => self.ty.name().into(),
            "output" => self.output.clone(),
            "error" => self.error.clone().into(),
            "metadata" => self.metadata.clone().into(),
            _ => return None,
        })
    }

    pub(super) fn size(&self) -> usize {
        self.output.size().saturating_add(self.error.len()).saturating_add(self.metadata.size())
    }

    pub(super) fn depth(&self) -> usize {
        self.output.depth().max(self.metadata.depth()) + 1
    }
}

/// Why a call failed. It becomes a failed result, and the workflow carries on.
#[derive(Clone, Debug, Default, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub message: String,
    /// A word that a script can test, as `metadata.error_kind`.
    pub kind: Option<&'static str>,
    /// Whether the same call could succeed later. A `write` says so only if it did nothing.
    pub retryable: bool,
    /// How long the other side asked us to wait.
    pub retry_after: Option<std::time::Duration>,
}

impl Failure {
    /// The kind of a `write` that may or may not have happened. It is never retried or undone.
    pub const UNKNOWN: &str = "unknown";

    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), ..Self::default() }
    }

    pub fn kind(self, kind: &'static str) -> Self {
        Self { kind: Some(kind), ..self }
    }

    pub fn retryable(self) -> Self {
        Self { retryable: true, ..self }
    }
}

impl From<Failure> for CallResult {
    fn from(failure: Failure) -> Self {
        let entries = [
            failure.kind.map(|kind| ("error_kind", kind.into())),
            failure.retryable.then(|| ("retryable", true.into())),
            failure.retry_after.map(|wait| ("retry_after", wait.as_secs_f64().into())),
        ];
        let metadata = entries.into_iter().flatten().collect();
        Self { error: failure.message.into(), metadata, ..Self::new(Type::Error, Value::Null) }
    }
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        let failure = Self::new(fault.advice());
        if fault.code == crate::OUTAGE { failure.kind("network").retryable() } else { failure }
    }
}

impl From<String> for Failure {
    fn from(message: String) -> Self {
        Self::new(message)
    }
}

impl From<&str> for Failure {
    fn from(message: &str) -> Self {
        Self::new(message)
    }
}
