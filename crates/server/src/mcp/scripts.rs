//! The scripts that an agent writes, which are trusted no more than a model's plan.

use promptscript_core::{Diagnostic, Inputs, Json, Source, Value, excerpt};
use promptscript_planner::{mistakes, needs_consent};
use promptscript_runtime::{Start, Workflow};
use rmcp::RoleServer;
use rmcp::model::CallToolResult;
use rmcp::service::RequestContext;
use serde_json::json;

use super::runs::Job;
use super::{Refusal, Reply, Scripts, Server};

/// The name of an agent's source, in diagnostics and in the list of runs.
const SOURCE: &str = "(agent)";
/// How much of a script's prompt and of its input the person who approves it is shown, in characters.
const SHOWN: usize = 4000;

impl Server {
    /// A checked script, and all that is wrong with it.
    async fn review(&self, script: &str, start: &Start) -> (Workflow, Vec<Diagnostic>) {
        let workflow = self.runtime.check(&Source::new(SOURCE, script)).await;
        let mut found = workflow.diagnostics().to_vec();
        // Those that are the checker's own are there already.
        let checked: std::collections::HashSet<_> = found.iter().map(|known| known.message.clone()).collect();
        let more = mistakes(&self.runtime, &workflow, start).into_iter();
        found.extend(more.filter(|mistake| !checked.contains(&mistake.message)));
        (workflow, found)
    }

    fn needs_approval(&self, workflow: &Workflow) -> bool {
        self.scripts != Scripts::Confirmed && needs_consent(workflow)
    }

    pub(super) async fn check_script(&self, script: &str) -> CallToolResult {
        let (workflow, diagnostics) = self.review(script, &Start::default()).await;
        let valid = !diagnostics.iter().any(Diagnostic::is_error);
        CallToolResult::structured(json!({
            "valid": valid,
            "diagnostics": diagnostics,
            "can": valid.then(|| workflow.abilities()),
            "needs_approval": valid.then(|| self.needs_approval(&workflow)),
        }))
    }

    pub(super) async fn run_script(&self, given: &Json, call: RequestContext<RoleServer>) -> Reply {
        let text = |name: &str| given[name].as_str();
        let inputs = Inputs {
            prompt: text("prompt").unwrap_or_default().into(),
            data: given.get("input").map(Value::from),
            files: self.files(&given["files"])?,
            ..Inputs::default()
        };
        // An id must not join a run that is someone else's.
        let request_id = text("request_id").map(|id| json!(["mcp", self.session, id]).to_string());
        let (script, start) = (text("script").unwrap_or_default(), Start { request_id, ..self.start(inputs) });
        let (mut workflow, diagnostics) = self.review(script, &start).await;
        if diagnostics.iter().any(Diagnostic::is_error) {
            return Err(Refusal(diagnostics));
        }
        if self.needs_approval(&workflow) {
            let guarded = approval(&workflow, &start.inputs) + script;
            workflow = self.runtime.check(&Source::new(SOURCE, guarded)).await;
        }
        self.perform(Job::Run(workflow, Box::new(start)), call).await
    }
}

/// Statements that put a script to a person before any of it runs, and that leave its lines their numbers.
///
/// So consent is an ordinary question: it outlasts this process, and is answered wherever the others are.
fn approval(workflow: &Workflow, inputs: &Inputs) -> String {
    let abilities = workflow.abilities();
    let calls: Vec<_> = abilities.calls.iter().map(|call| format!("{} ({})", call.name, call.effect)).collect();
    let mut question = format!("An agent wants to run this script.\n\n{}\n", workflow.source().text().trim());
    let files: Vec<_> = inputs.files.iter().map(|file| file.path.as_str()).collect();
    for (label, text) in [
        ("It calls", calls.join(", ")),
        ("It emits", Vec::from_iter(abilities.emits).join(", ")),
        ("Its prompt", excerpt(&inputs.prompt, SHOWN)),
        ("Its input", inputs.data.as_ref().map(|data| excerpt(&data.to_json_text(), SHOWN)).unwrap_or_default()),
        ("Its files", files.join(", ")),
    ] {
        if !text.is_empty() {
            question += &format!("\n{label}: {text}");
        }
    }
    format!(
        "give {} to approve.mod else {{ report \"the script was not run: \" + $error; }} \
         if ($lastoutput.metadata.edited) {{ report \"the script was not run: it can be approved, but not edited\"; }} \
         $lastoutput = null; ",
        Json::from(question)
    )
}
