//! What a run asks of a person, and what the person may answer.

use promptscript_core::{EcoString, Fault, Type, Value, convert, is_default};
use serde::{Deserialize, Serialize};

/// Why a run waits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum WaitKind {
    /// `approve.mod`.
    Approval,
    /// `ask.mod`.
    Question,
    /// Data chose where something goes.
    Destination,
    /// A write may or may not have happened.
    Unknown,
    /// A model refused its key or its account.
    Operator,
}

/// One question. Its id is bound to the run, the effect and its arguments, and is good once.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Wait {
    pub id: EcoString,
    pub question: String,
    pub kind: WaitKind,
    pub run: EcoString,
    pub line: u32,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub choices: Vec<Value>,
    /// When it stops taking an answer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires: Option<jiff::Timestamp>,
    /// Whether that is its own timeout, which denies it, rather than the end of a block around it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) denies: bool,
    /// Whether it is an approval that takes no edit, since the workflow would not use one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fixed: bool,
    /// The type of what an unknown write would have given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<Type>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Decision {
    /// Yes, or the answer to a question.
    Approve,
    /// The unknown write did happen.
    Done,
    #[default]
    Deny,
    Expired,
}

/// What a person said.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Answer {
    pub decision: Decision,
    pub by: EcoString,
    /// The answer to a question, the edited text of an approval, or the output of a write that is done.
    #[serde(skip_serializing_if = "is_default")]
    pub value: Option<Value>,
    #[serde(skip_serializing_if = "is_default")]
    pub reason: Option<String>,
    /// Whether an approved destination covers its call site for the rest of the run.
    #[serde(skip_serializing_if = "is_default")]
    pub all: bool,
}

impl Answer {
    pub fn new(decision: Decision, by: &str) -> Self {
        Self { decision, by: by.into(), ..Self::default() }
    }

    /// "denied by ana: too dear"
    pub(crate) fn refusal(&self) -> String {
        match (self.decision, &self.reason) {
            (Decision::Expired, _) => "nobody answered in time".into(),
            (_, Some(reason)) => format!("denied by {}: {reason}", self.by),
            (_, None) => format!("denied by {}", self.by),
        }
    }
}

fn refused(message: String) -> Fault {
    Fault::new("invalid-answer", message)
}

impl Wait {
    pub(crate) fn unknown(id: &str) -> Fault {
        Fault::new("unknown-question", format!("no question `{id}` is waiting"))
            .hint("`promptscript runs` lists those that are")
    }

    pub(crate) fn already(id: &str, earlier: &Answer) -> Fault {
        let message = match earlier.decision {
            Decision::Expired => format!("{id} has expired, and counts as denied"),
            _ => format!("{id} was already answered by {}", earlier.by),
        };
        Fault::new("already-answered", message)
    }

    pub(crate) fn has_expired(&self, now: jiff::Timestamp) -> bool {
        self.expires.is_some_and(|expires| expires <= now)
    }

    /// Checks that an answer suits this question, and spells a choice as the question does.
    pub(crate) fn accept(&self, mut answer: Answer) -> Result<Answer, Fault> {
        use {Decision::*, WaitKind::*};
        let id = &self.id;
        if self.has_expired(jiff::Timestamp::now()) {
            let hint = format!("`promptscript resume {}` carries the run on", self.run);
            return Err(Self::already(id, &Answer::new(Expired, "")).hint(hint));
        }
        match (self.kind, answer.decision, &answer.value) {
            _ if answer.all && (self.kind, answer.decision) != (Destination, Approve) => {
                return Err(refused(format!("{id} is not about a destination, so it cannot be approved for all")));
            }
            (Unknown, Done, Some(given)) if let Some(ty) = self.output.as_ref().filter(|ty| !ty.is_file()) => {
                let misfit =
                    || refused(format!("the write gives {}, but this output is {}", ty.described(), given.described()));
                answer.value = Some(convert(given, ty).ok_or_else(misfit)?);
            }
            (Approval, Approve, Some(text)) if self.fixed && text.as_str() != Some(&self.question) => {
                return Err(refused(format!("the workflow does not use the text of {id}, so an edit would be lost"))
                    .hint("approve it as it is, or deny it"));
            }
            (Unknown, Done, _) | (_, Deny, _) | (Approval, Approve, _) => {}
            (_, Done | Expired, _) => return Err(refused(format!("{id} is not about a write that may have happened"))),
            (Question, Approve, None) => {
                return Err(refused(format!("{id} needs an answer")).hint(format!("promptscript answer {id} VALUE")));
            }
            (Question, Approve, Some(given)) if !self.choices.is_empty() => {
                let spelt = |value: &Value| value.to_text().trim().to_lowercase();
                let exact = self.choices.iter().find(|choice| *choice == given);
                let choice = exact.or_else(|| self.choices.iter().find(|choice| spelt(choice) == spelt(given)));
                let listed = || self.choices.iter().map(Value::to_json_text).collect::<Vec<_>>().join(", ");
                answer.value = Some(choice.cloned().ok_or_else(|| {
                    refused(format!("{} is not one of the choices", given.to_json_text()))
                        .hint(format!("answer one of {}", listed()))
                })?);
            }
            (Question, Approve, _) | (_, Approve, None) => {}
            (_, Approve, Some(_)) => return Err(refused(format!("{id} takes no value: approve or deny it"))),
        }
        Ok(answer)
    }
}
