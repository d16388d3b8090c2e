//! From a request to its answer.

use promptscript_core::{Diagnostic, Fault, MAIN, Prompt, Severity};
use promptscript_runtime::{End, Observer, RunEvent, Runtime, Start};

use crate::brief::Brief;
use crate::catalogue::Catalogue;
use crate::plan::{NoPlan, Plan};
use crate::{model, search};

/// Plans requests with a project's modules, and runs the plans. The request is a [`Start`]'s prompt.
#[derive(Clone, Copy)]
pub struct Planner<'a> {
    pub runtime: &'a Runtime,
    /// Hears of downloads and warnings, and then of the run.
    pub observer: &'a dyn Observer,
}

impl<'a> Planner<'a> {
    pub fn new(runtime: &'a Runtime, observer: &'a dyn Observer) -> Self {
        Self { runtime, observer }
    }

    /// Plans a request and runs the plan. One that [needs consent](Plan::needs_consent) runs only if `consent`
    /// gives it. The observer's last event is the same end.
    pub async fn ask(&self, start: Start, consent: impl AsyncFnOnce(&Plan) -> bool) -> End {
        if let Some(end) = self.rejoin(&start).await {
            return end;
        }
        match self.plan(start).await {
            Ok(plan) => self.run(&plan, consent).await,
            Err(why) => why.end(self.observer),
        }
    }

    /// The end of the run that a request's id has already started, if it has, so that nothing is planned twice.
    pub async fn rejoin(&self, start: &Start) -> Option<End> {
        let joined = self.runtime.rejoin(start.request_id.as_ref()?, self.observer).await;
        joined.unwrap_or_else(|fault| Some(End::refuse([fault.into()], self.observer)))
    }

    /// Finds a workflow for a request, and runs nothing.
    pub async fn plan(&self, mut start: Start) -> Result<Plan, NoPlan> {
        let brief = Brief::gather(self.runtime, &mut start)?;
        let catalogue = Catalogue::of(self.runtime, self.observer).await;
        // The embedded generator takes gigabytes, and plans worse than the search does.
        match self.runtime.role(MAIN).is_ok_and(|main| !main.embedded) {
            true => model::plan(*self, &catalogue, &brief, start).await,
            false => search::plan(*self, &catalogue, &brief, start).await,
        }
    }

    /// What a model would be asked for this request.
    pub async fn prompt(&self, mut start: Start) -> Result<Prompt, Fault> {
        let brief = Brief::gather(self.runtime, &mut start)?;
        Ok(model::prompt(self.runtime, &Catalogue::of(self.runtime, self.observer).await, &brief).await)
    }

    /// Runs a plan, if it needs no consent or is given it, and adds what came of it to its session.
    pub async fn run(&self, plan: &Plan, consent: impl AsyncFnOnce(&Plan) -> bool) -> End {
        if plan.workflow.is_valid() && plan.needs_consent() && !consent(plan).await {
            let refusal = Diagnostic::error("unconfirmed", "the plan was not confirmed, so nothing ran")
                .hint("it acts outside the run: say yes at a terminal, or add --yes");
            return End::refuse([refusal], self.observer);
        }
        self.runtime.run(&plan.workflow, plan.start.clone(), &Historian { planner: *self, start: &plan.start }).await
    }
}

/// Passes a run's events on, and keeps its end in the session before anyone can follow up on it.
struct Historian<'a> {
    planner: Planner<'a>,
    start: &'a Start,
}

impl Observer for Historian<'_> {
    fn event(&self, event: RunEvent) {
        let Planner { runtime, observer } = self.planner;
        if let (RunEvent::End(end), Some(session)) = (&event, &self.start.session)
            && let Err(fault) = runtime.add_turn(session, &self.start.inputs.prompt, end)
        {
            observer.event(RunEvent::Diagnostic(Diagnostic { severity: Severity::Warning, ..fault.into() }));
        }
        observer.event(event);
    }

    fn stays(&self) -> bool {
        self.planner.observer.stays()
    }
}
