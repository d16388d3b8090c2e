//! From a request to its answer.

use promptscript_core::{BoxFuture, Diagnostic, Fault, MAIN, Prompt};
use promptscript_runtime::{Asker, End, Observer, RunEvent, Runtime, Start, Usage};

use crate::brief::Brief;
use crate::catalogue::Catalogue;
use crate::plan::{NoPlan, Plan};
use crate::search::Reading;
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
        match self.attempt(start).await {
            Ok(plan) => self.run(&plan, consent).await,
            Err((why, spent)) => self.end_without_run(spent, |observer| why.end(observer)),
        }
    }

    /// The end of the run that a request's id has already started, if it has, so that nothing is planned twice.
    pub async fn rejoin(&self, start: &Start) -> Option<End> {
        let joined = self.runtime.rejoin(&start.request_key()?, self.observer).await;
        joined.unwrap_or_else(|fault| Some(End::refuse([fault.into()], self.observer)))
    }

    /// Finds a workflow for a request, and runs nothing.
    pub async fn plan(&self, start: Start) -> Result<Plan, NoPlan> {
        self.attempt(start).await.map_err(|(why, _)| why)
    }

    /// As [`plan`](Self::plan), with what was spent if there is no plan.
    pub fn attempt(&self, start: Start) -> BoxFuture<'_, Result<Plan, (NoPlan, Usage)>> {
        Box::pin(async move {
            let asker = self.runtime.asker(self.observer);
            let mut plan = self.find(&asker, start).await.map_err(|why| (why, asker.usage()))?;
            plan.start.planning = Some(asker.usage());
            Ok(plan)
        })
    }

    async fn find(&self, asker: &Asker<'_>, mut start: Start) -> Result<Plan, NoPlan> {
        let brief = Brief::gather(self.runtime, &mut start)?;
        let catalogue = Catalogue::of(self.runtime, self.observer).await;
        // The embedded generator takes gigabytes, and plans worse than the search does.
        match self.runtime.role(MAIN).is_ok_and(|main| !main.embedded) {
            true => model::plan(self.runtime, asker, &catalogue, &brief, start).await,
            false => search::plan(*self, asker, &catalogue, &brief, start).await,
        }
    }

    /// What the planner with no key takes a request to mean, likeliest first.
    pub async fn readings(&self, mut start: Start) -> Result<Vec<Reading>, Fault> {
        let brief = Brief::gather(self.runtime, &mut start)?;
        search::readings(*self, &Catalogue::of(self.runtime, self.observer).await, &brief).await
    }

    /// What a model would be asked for this request.
    pub async fn prompt(&self, mut start: Start) -> Result<Prompt, Fault> {
        let brief = Brief::gather(self.runtime, &mut start)?;
        Ok(model::prompt(self.runtime, &Catalogue::of(self.runtime, self.observer).await, &brief).await)
    }

    /// Runs a plan, if it needs no consent or is given it.
    pub async fn run(&self, plan: &Plan, consent: impl AsyncFnOnce(&Plan) -> bool) -> End {
        if plan.workflow.is_valid() && plan.needs_consent() && !consent(plan).await {
            let refusal = Diagnostic::error("unconfirmed", "the plan was not confirmed, so nothing ran")
                .hint("it acts outside the run: say yes at a terminal, or add --yes");
            return self.end_without_run(plan.usage(), |observer| End::refuse([refusal], observer));
        }
        self.runtime.run(&plan.workflow, plan.start.clone(), self.observer).await
    }

    /// Ends a request that ran nothing as `end` does, but with what planning has `spent` as its usage.
    pub fn end_without_run(&self, spent: Usage, end: impl FnOnce(&dyn Observer) -> End) -> End {
        let all_but_end = |event: RunEvent| {
            if !matches!(event, RunEvent::End(_)) {
                self.observer.event(event);
            }
        };
        End { usage: spent, ..end(&all_but_end) }.announce(self.observer)
    }
}
