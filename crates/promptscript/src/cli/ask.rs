//! `ask`.

use std::io::{IsTerminal, Write};

use promptscript::core::{Message, Part};
use promptscript::{
    Diagnostic, End, Guess, NoPlan, Observer, Output, Plan, Planner, RunEvent, RunStatus, Runtime, Severity, Start,
    Type,
};
use serde::Serialize;

use super::print::{self, BOLD, DIM, paint, plain};
use super::run::Given;
use super::watch::{Viewer, watch};
use super::{Context, check};

#[derive(clap::Args)]
pub struct Ask {
    /// What you would like done, in your own words
    #[arg(allow_hyphen_values = true)]
    request: String,
    /// Print the script, and run nothing
    #[arg(long)]
    plan_only: bool,
    /// Print what a model would be asked, and plan nothing
    #[arg(long, conflicts_with = "save")]
    show_prompt: bool,
    /// Keep the plan as NAME.pscript, once it has completed or with --plan-only
    #[arg(long, value_name = "NAME")]
    save: Option<String>,
    #[command(flatten)]
    given: Given,
}

impl Ask {
    pub async fn execute(self, context: &Context) -> u8 {
        watch(context, async |runtime, viewer| {
            let mut faults = Vec::new();
            let start = self.given.start(runtime, &self.request, &mut faults);
            if !faults.is_empty() {
                return Ok(End::refuse(faults, viewer));
            }
            if self.show_prompt {
                let prompt = Planner::new(runtime, viewer).prompt(start).await?;
                let said = match &prompt.messages[..] {
                    [Message::User(parts)] if let [Part::Text(text)] = &parts[..] => text.as_str(),
                    _ => "",
                };
                return Ok(answer(viewer, Type::Text, format!("{}\n\n# This request\n\n{said}", prompt.system)));
            }
            self.plan_and_run(runtime, viewer, start, context.json).await
        })
        .await
    }

    async fn plan_and_run(
        &self,
        runtime: &Runtime,
        viewer: &Viewer<'_>,
        start: Start,
        json: bool,
    ) -> Result<End, Diagnostic> {
        let planner = Planner::new(runtime, viewer);
        if !self.plan_only
            && let Some(end) = planner.rejoin(&start).await
        {
            return Ok(end);
        }
        if let Some(name) = &self.save {
            Plan::place(runtime, name).await?;
        }
        let plan = match planner.attempt(start).await {
            Ok(plan) => plan,
            Err((why, spent)) => {
                if let (NoPlan::Unsure(guesses), true) = (&why, json) {
                    for guess in guesses {
                        print::json(&Event::Guess(guess));
                    }
                }
                return Ok(planner.end_without_run(spent, |observer| why.end(observer)));
            }
        };
        if self.plan_only {
            for found in plan.workflow.diagnostics() {
                viewer.event(RunEvent::Diagnostic(Diagnostic { severity: Severity::Warning, ..found.clone() }));
            }
            self.keep(runtime, &plan).await?;
            if json {
                print::json(&Event::Plan(&plan));
            }
            return Ok(
                planner.end_without_run(plan.usage(), |observer| answer(observer, Type::Code, plan.script().into()))
            );
        }
        show(&plan);
        let consent = async |plan: &Plan| match (self.given.yes, json) {
            (true, _) => true,
            (_, true) => {
                print::json(&Event::Plan(plan));
                false
            }
            _ => confirmed().await,
        };
        let end = planner.run(&plan, consent).await;
        if end.status == RunStatus::Completed {
            // The run has had its `end`, so this can only be told beside it.
            self.keep(runtime, &plan).await.unwrap_or_else(|error| print::diagnostic(&error));
        } else if let Some(name) = &self.save {
            print::err(plain(format_args!("{name}.pscript was not saved, as the plan did not complete.")));
        }
        Ok(end)
    }

    async fn keep(&self, runtime: &Runtime, plan: &Plan) -> Result<(), Diagnostic> {
        let Some(name) = &self.save else { return Ok(()) };
        let root = runtime.project().root();
        let path = print::path(root, &runtime.project().name_of(&plan.save(runtime, name).await?));
        let file =
            if plan.start.inputs.files.is_empty() || !plan.script().contains("$file") { "" } else { " --file PATH" };
        let prompt = if plan.reads_prompt() { " [--prompt TEXT]" } else { "" };
        print::err(plain(format_args!("Saved. To run it again: promptscript run {path}{file}{prompt}")));
        Ok(())
    }
}

/// Ends with one output that no run made.
fn answer(viewer: &dyn Observer, ty: Type, text: String) -> End {
    let output = Output { ty, value: text.into() };
    viewer.event(RunEvent::Output(output.clone()));
    End { outputs: vec![output], ..End::new(None, RunStatus::Completed, None) }.announce(viewer)
}

/// What only `ask` prints with `--json`, among the events of a run.
#[derive(Serialize)]
#[serde(tag = "event", rename_all = "lowercase")]
enum Event<'a> {
    Plan(&'a Plan),
    Guess(&'a Guess),
}

/// The steps of a plan or, where it needs consent, all of it.
fn show(plan: &Plan) {
    let steps: Vec<_> = plan.offers().map(ToString::to_string).collect();
    if plan.needs_consent() {
        print::err(paint(BOLD, "Plan:"));
        plan.script().lines().for_each(|line| print::err(plain(format_args!("  {line}"))));
        print::err(paint(BOLD, "It can do this at most:"));
        check::describe(&plan.workflow.abilities()).iter().for_each(print::err);
    } else if !steps.is_empty() {
        print::err(paint(DIM, format_args!("Plan: {}", steps.join(" → "))));
    }
}

/// Asks the person at the terminal, if there is one. The answer is read on another thread, so that Ctrl-C works.
async fn confirmed() -> bool {
    if !(std::io::stdin().is_terminal() && std::io::stderr().is_terminal()) {
        return false;
    }
    let _ = write!(std::io::stderr(), "Run it? [y/N] ");
    let line = tokio::task::spawn_blocking(|| std::io::stdin().lines().next()?.ok()).await;
    line.ok().flatten().is_some_and(|line| matches!(line.trim().to_lowercase().as_str(), "y" | "yes"))
}
