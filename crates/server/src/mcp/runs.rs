//! An agent's runs: what they may be given, and seeing each to its end or its next wait.

use std::sync::Arc;

use promptscript_core::{EcoString, Fault, File, Inputs, Json, excerpt};
use promptscript_runtime::{End, Start, Workflow};
use rmcp::RoleServer;
use rmcp::service::RequestContext;

use super::outcome;
use super::progress::Listener;
use super::{Reply, Server};

pub enum Job {
    Run(Workflow, Box<Start>),
    Follow(EcoString),
    Cancel(EcoString),
}

impl Server {
    pub(super) fn start(&self, inputs: Inputs) -> Start {
        Start { inputs, session: Some(self.session.clone()), from_outside: true, ..Start::default() }
    }

    /// The id of a run of this session. Any other is as good as absent.
    pub(super) fn own_run(&self, run: &str) -> Result<EcoString, Fault> {
        let info = self.runtime.details(run).ok().map(|details| details.info);
        let own = info.filter(|info| info.run == run && info.session.as_ref() == Some(&self.session));
        own.map(|info| info.run)
            .ok_or_else(|| Fault::new("unknown-run", format!("this session has no run `{}`", excerpt(run, 40))))
    }

    /// The file at a path, if it is in the workspace or a run of this session made it.
    pub(super) fn file(&self, path: &str) -> Result<Arc<File>, Fault> {
        self.runtime.reach(path, |run| self.own_run(run).is_ok())
    }

    /// The files at a path or a list of paths.
    pub(super) fn files(&self, paths: &Json) -> Result<Vec<Arc<File>>, Fault> {
        let paths = paths.as_array().map_or(std::slice::from_ref(paths), Vec::as_slice);
        paths.iter().filter_map(Json::as_str).map(|path| self.file(path)).collect()
    }

    /// Does a job on a task of its own, since a run that is dropped cannot undo anything.
    pub(super) async fn perform(&self, job: Job, call: RequestContext<RoleServer>) -> Reply {
        let (server, mut stopping) = (self.clone(), self.stopping.subscribe());
        let task = tokio::spawn(async move {
            let listener = Listener::default();
            let called_off = async {
                tokio::select! {
                    () = call.ct.cancelled(), if matches!(job, Job::Run(..)) => {}
                    _ = stopping.wait_for(|stopping| *stopping) => {}
                }
            };
            let end = listener.relay(&call, server.see_through(&job, &listener, called_off)).await?;
            Some(outcome::ended(&server, &end, listener.heard(), matches!(job, Job::Cancel(_))))
        });
        let outcome = task.await.map_err(|error| Fault::new("internal", error.to_string()))?;
        Ok(outcome.ok_or_else(|| Fault::new("cancelled", "the call was stopped"))?)
    }

    /// Cancels a run that this call started if the call is called off. One that it only follows is let go.
    async fn see_through(&self, job: &Job, listener: &Listener, called_off: impl Future<Output = ()>) -> Option<End> {
        let mut work = std::pin::pin!(async {
            match job {
                Job::Run(workflow, start) => self.runtime.run(workflow, Start::clone(start), listener).await,
                Job::Follow(run) => self.runtime.follow(run, listener).await,
                Job::Cancel(run) => self.runtime.cancel(run, listener).await,
            }
        });
        tokio::select! {
            end = &mut work => return Some(end),
            () = called_off => {}
        }
        let run = listener.run.get().filter(|_| !matches!(job, Job::Follow(_)))?;
        self.runtime.request_cancel(run).ok()?;
        Some(work.await)
    }
}
