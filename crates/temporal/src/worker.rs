//! A process that turns runs' coordinators and carries out their errands.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use promptscript_core::Fault;
use promptscript_runtime::Runtime;
use promptscript_runtime::remote::{Errand, Firing, Notes, Report};
use temporalio_client::{Client, ClientOptions};
use temporalio_common::data_converters::{DataConverter, DefaultFailureConverter, PayloadConverter};
use temporalio_common::worker::WorkerDeploymentOptions;
use temporalio_macros::activities;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{ApplicationFailure, WorkerOptions};

use crate::link::Link;
use crate::names;
use crate::workflows::{Fire, Run};

/// How often an errand shows that it lives, which is also when it hears of a cancellation.
const HEARTBEAT: Duration = Duration::from_secs(1);
const LIVELY_HEARTBEAT: Duration = Duration::from_millis(250);
/// How long the calls under way have to end once a worker is told to stop.
const GRACE: Duration = Duration::from_secs(30);
/// How long a run's next turn waits for the worker that has it in memory, before any other may take it.
const STICKINESS: Duration = Duration::from_secs(3);
/// How many runs a worker keeps in memory. Any other is replayed from its history at its next turn.
const CACHED_RUNS: usize = 2_000;
/// How many turns of runs a worker takes on at once.
const TURNS: usize = 100;
/// How often the store is cleared of old runs.
const PRUNE_EVERY: Duration = Duration::from_secs(3600);

/// A worker of a project with an `[engine]` table. It needs a multi-threaded executor.
pub struct Worker {
    worker: temporalio_sdk::Worker,
    _sdk: temporalio_sdk::Runtime,
    runtime: Arc<Runtime>,
}

fn broken(error: impl std::error::Error + 'static) -> Fault {
    Fault::new("engine", format!("the worker cannot go on: {error}: {}", promptscript_net::root_cause(&error)))
}

impl Worker {
    /// Checks the server and the store. `slots` is how many calls it carries out at once.
    pub async fn connect(runtime: Arc<Runtime>, slots: usize) -> Result<Self, Fault> {
        let link = Link::new(runtime.engine()?, runtime.project().root(), runtime.secrets());
        let connection = link.connection().await?;
        runtime.enlist().await?;
        let converter =
            DataConverter::new(PayloadConverter::default(), DefaultFailureConverter::default(), link.codec.clone());
        let client = Client::new(connection, ClientOptions::new(link.namespace()).data_converter(converter).build());
        let tuner = TunerHolder::builder()
            .workflow_task_slot_supplier(FixedSizeSlotSupplier::new(TURNS))
            .activity_task_slot_supplier(FixedSizeSlotSupplier::new(slots))
            .local_activity_task_slot_supplier(FixedSizeSlotSupplier::new(1))
            .nexus_task_slot_supplier(FixedSizeSlotSupplier::new(1))
            .build();
        let of_runs = runtime.clone();
        let options = WorkerOptions::new(&link.settings.queue)
            .deployment_options(WorkerDeploymentOptions::from_build_id(env!("CARGO_PKG_VERSION").into()))
            .tuner(tuner)
            .max_cached_workflows(CACHED_RUNS)
            .sticky_queue_schedule_to_start_timeout(STICKINESS)
            .max_heartbeat_throttle_interval(LIVELY_HEARTBEAT)
            .graceful_shutdown_period(GRACE)
            .register_activities(Activities { runtime: runtime.clone() })
            .register_workflow::<Fire>()
            .and_then(|options| options.register_workflow_with_factory(move || Run::new(of_runs.clone())))
            .map_err(broken)?
            .build();
        let sdk = temporalio_sdk::Runtime::from_current_tokio(Default::default()).map_err(broken)?;
        let worker = temporalio_sdk::Worker::new(&sdk, client.map_err(broken)?, options).map_err(broken)?;
        tracing::info!(server = link.settings.temporal, queue = link.settings.queue, slots, "worker ready");
        Ok(Self { worker, _sdk: sdk, runtime })
    }

    /// A function that has it take no more work, so that [`Self::run`] ends when its calls have.
    pub fn stopper(&self) -> impl Fn() + use<> {
        self.worker.shutdown_handle()
    }

    /// Works until it is stopped. It outlasts a server that is down.
    pub async fn run(mut self) -> Result<(), Fault> {
        let (pruning, _pruning) = prune(self.runtime).remote_handle();
        tokio::spawn(pruning);
        self.worker.run().await.map_err(broken)
    }
}

async fn prune(runtime: Arc<Runtime>) {
    loop {
        match runtime.prune_store().await {
            Ok(0) => {}
            Ok(runs) => tracing::info!(runs, "old runs were cleared from the store"),
            Err(error) => tracing::warn!(%error, "cannot clear old runs from the store"),
        }
        tokio::time::sleep(PRUNE_EVERY).await;
    }
}

pub struct Activities {
    runtime: Arc<Runtime>,
}

#[activities]
impl Activities {
    #[activity(name = names::ERRAND)]
    pub async fn errand(self: Arc<Self>, context: ActivityContext, errand: Errand) -> Result<Report, ActivityError> {
        let notes = Arc::new(Notes::new(&errand));
        // A task of its own, so that a module which blocks its thread is not taken for lost.
        let (beating, _beating) = beat(context.clone(), notes.clone(), errand.lively).remote_handle();
        tokio::spawn(beating);
        Ok(self.runtime.run_errand(errand, &notes, context.cancelled()).await)
    }

    #[activity(name = names::FIRE)]
    pub async fn fire(
        self: Arc<Self>,
        context: ActivityContext,
        firing: Firing,
    ) -> Result<Option<String>, ActivityError> {
        // Temporal ends the id of what a schedule starts with the time that it is for.
        let id = context.info().workflow_id.as_deref().unwrap_or_default();
        let time = id.rsplit_once(&format!("{}-", firing.id)).and_then(|(_, time)| time.parse().ok());
        let time = time.ok_or_else(|| ApplicationFailure::non_retryable("only a schedule can start a firing"))?;
        match self.runtime.fire(&firing, time).await {
            Ok(run) => Ok(run.map(Into::into)),
            Err(fault) => {
                tracing::warn!(workflow = firing.workflow, error = %fault, "a schedule's run has not started");
                let may_pass = matches!(fault.code.as_str(), "run-owned" | "engine");
                let failure = if may_pass { ApplicationFailure::new } else { ApplicationFailure::non_retryable };
                Err(failure(fault.code.to_string()).into())
            }
        }
    }
}

/// Sends an errand's pulse for as long as it lasts. One that is quick sends none.
async fn beat(context: ActivityContext, notes: Arc<Notes>, lively: bool) {
    loop {
        tokio::time::sleep(if lively { LIVELY_HEARTBEAT } else { HEARTBEAT }).await;
        // It only fails if the store does, which the codec has logged.
        let _ = context.record_heartbeat(notes.pulse()).await;
    }
}
