//! What was asked and answered in a session, so that a request can follow up on the last.

use std::sync::Arc;

use promptscript_core::{EcoString, Failure, Fault, File, StoreOp, Value, excerpt};
use serde::{Deserialize, Serialize};

use crate::report::{End, RunStatus};
use crate::{Role, Runtime, to_json};

/// How many turns are read back.
const TURNS: u64 = 10;
/// How much of an earlier answer is kept in a conversation, in characters.
const ANSWER: usize = 2000;

/// A request that was carried out, and what came of it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Turn {
    pub request: EcoString,
    /// Its outputs that are not files.
    pub text: EcoString,
    /// The paths of the files that it gave.
    pub files: Vec<EcoString>,
}

impl Turn {
    /// The turn as two messages of a `$conversation`.
    pub fn messages(&self) -> [Value; 2] {
        let answer = if self.text.is_empty() { self.files.join(", ") } else { excerpt(&self.text, ANSWER) };
        [("user", self.request.as_str()), ("assistant", &answer)]
            .map(|(role, content)| Value::from(&serde_json::json!({"role": role, "content": content})))
    }
}

fn storage(failure: Failure) -> Fault {
    Fault::new("storage", failure.message)
}

impl Runtime {
    /// A session's latest turns, oldest first.
    pub fn turns(&self, session: &str) -> Result<Vec<Turn>, Fault> {
        let (kept, _) = self.store()?.apply("turns", session, &StoreOp::Last(TURNS), "").map_err(storage)?;
        let Value::List(kept) = kept else { return Ok(Vec::new()) };
        Ok(kept.iter().filter_map(|turn| serde_json::from_str(turn.as_str()?).ok()).collect())
    }

    /// Adds a completed run to its session, once. Any other leaves the last answer as the one to follow up on.
    pub(crate) fn add_turn(&self, session: &str, request: &str, end: &End) -> Result<(), Fault> {
        let Some(run) = end.run.as_ref().filter(|_| end.status == RunStatus::Completed) else { return Ok(()) };
        let (files, texts): (Vec<_>, Vec<_>) = end.outputs.iter().partition(|output| output.ty.is_file());
        let texts: Vec<_> = texts.iter().map(|output| output.value.to_text()).collect();
        let files = files.iter().filter_map(|output| Some(output.value.to_json().as_str()?.into())).collect();
        let turn = Turn { request: self.redacted(request), text: texts.join("\n\n").into(), files };
        let append = StoreOp::Append(vec![Value::from(to_json(&turn))].into());
        self.store()?.apply("turns", session, &append, &format!("turn {run}")).map(drop).map_err(storage)
    }

    /// Handles on those of a turn's files that are still there.
    pub fn files_of(&self, turn: &Turn) -> Vec<Arc<File>> {
        let supply = |path: &EcoString| self.supply(self.project.root().join(path.as_str())).ok();
        turn.files.iter().filter_map(supply).flatten().collect()
    }

    /// A text with the project's secrets taken out, so that it can go into a plan or a history.
    pub fn redacted(&self, text: &str) -> EcoString {
        let mut text = text.into();
        self.secrets.text(&mut text);
        text
    }

    /// What stands behind a model role.
    pub fn role(&self, name: &str) -> Result<&Role, Fault> {
        self.models.role(name)
    }
}
