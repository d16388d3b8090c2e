//! The Temporal workflows. They hold no rules: a run's only turns the runtime's coordinator.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, UNIX_EPOCH};

use futures::FutureExt;
use promptscript_runtime::remote::{Coordinator, Errand, Firing, Input, Message, Order, Report, Turn};
use promptscript_runtime::{RunStatus, Runtime};
use temporalio_common::RetryPolicy;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{
    ActivityCancellationType, ActivityExecutionError, ActivityOptions, ApplicationFailure, CancellableFuture,
    MemoValue, SyncWorkflowContext, TimerOptions, TimerResult, WaitConditionOptions, WorkflowCancellationToken,
    WorkflowContext, WorkflowResult, WorkflowTermination,
};

use crate::names;
use crate::worker::Activities;

/// A history holds 51,200 events. Past this many a run is ended, which leaves room for what is under way.
const FULL: u32 = 46_000;
/// A call takes six events. The rest of the room is for sleeps, questions and calls that are made again.
pub const MOST_CALLS: u64 = 7_000;
/// The runtime's own limits end a call long before this does.
const LONGEST_CALL: Duration = Duration::from_secs(365 * 86_400);
/// How long a firing has to start its run, and the longest pause before it tries again.
const FIRING: Duration = Duration::from_secs(60);
const FIRING_PAUSE: Duration = Duration::from_secs(10);

type Awaited<'a, T> = BTreeMap<u32, Pin<Box<dyn CancellableFuture<Output = T> + 'a>>>;

#[workflow]
pub struct Run {
    runtime: Arc<Runtime>,
    messages: Vec<Message>,
}

impl Run {
    pub fn new(runtime: Arc<Runtime>) -> Self {
        Self { runtime, messages: Vec::new() }
    }
}

#[workflow_methods(factory_only)]
impl Run {
    #[run(name = names::RUN)]
    pub async fn run(context: &mut WorkflowContext<Self>, order: Order) -> WorkflowResult<RunStatus> {
        let (context, run) = (&*context, order.run.clone());
        let mut outside =
            Outside { context, patience: order.patience, errands: Awaited::new(), timers: Awaited::new() };
        let mut coordinator = Coordinator::new(context.state(|own| own.runtime.clone()), order);
        let (mut inputs, mut cancelled) = (Vec::new(), pin!(context.cancelled().fuse()));
        let status = loop {
            // Even the first turn must know of what came before it.
            inputs.extend(cancelled.as_mut().now_or_never().map(|_| Input::Cancel));
            inputs.extend(context.state_mut(|own| std::mem::take(&mut own.messages)).into_iter().map(Input::Message));
            let now = context.workflow_time().and_then(|now| now.duration_since(UNIX_EPOCH).ok()).unwrap_or_default();
            let turn = coordinator.turn(now.as_millis() as i64, context.history_length() > FULL, inputs);
            if let Some(status) = outside.carry_out(turn)? {
                break status;
            }
            let options = WaitConditionOptions::builder().cancellation_token(WorkflowCancellationToken::new()).build();
            let mut told = pin!(context.wait_condition_with_options(|own| !own.messages.is_empty(), options));
            inputs = poll_fn(|waker| {
                let mut inputs = outside.replies(waker);
                inputs.extend(cancelled.as_mut().poll(waker).is_ready().then_some(Input::Cancel));
                if inputs.is_empty() && told.as_mut().poll(waker).is_pending() {
                    Poll::Pending
                } else {
                    Poll::Ready(inputs)
                }
            })
            .await;
        };
        if !context.is_replaying() {
            tracing::info!(%run, status = status.name(), "run ended");
        }
        match status {
            RunStatus::Failed => {
                Err(ApplicationFailure::non_retryable(format!("see `promptscript show {run}`")).into())
            }
            RunStatus::Cancelled if context.cancellation_token().is_cancelled() => {
                Err(WorkflowTermination::cancelled())
            }
            status => Ok(status),
        }
    }

    #[signal(name = names::MESSAGE)]
    fn hear(&mut self, _: &mut SyncWorkflowContext<Self>, message: Message) {
        self.messages.push(message);
    }
}

/// The activities and timers that a run waits for, by the coordinator's numbers.
///
/// None is tied to the workflow's own cancellation, since the coordinator says what that ends and an
/// `undo` goes on after it.
struct Outside<'a> {
    context: &'a WorkflowContext<Run>,
    patience: Duration,
    errands: Awaited<'a, Result<Report, ActivityExecutionError>>,
    timers: Awaited<'a, TimerResult>,
}

impl Outside<'_> {
    /// Gives Temporal the commands of a turn, and says how the run ended if it did.
    fn carry_out(&mut self, turn: Turn) -> WorkflowResult<Option<RunStatus>> {
        let Turn { batch, standing, errands, timers, withdrawn, ended } = turn;
        for number in withdrawn {
            self.errands.get(&number).inspect(|errand| errand.cancel());
            self.timers.remove(&number).filter(|_| ended.is_none()).inspect(|timer| timer.cancel());
        }
        let batch = batch.map(|batch| (names::BATCH, Some(MemoValue::new(batch))));
        let standing = standing.map(|standing| (names::STANDING, Some(MemoValue::new(standing))));
        if batch.is_some() || standing.is_some() {
            self.context.upsert_memo(batch.into_iter().chain(standing))?;
        }
        errands.into_iter().for_each(|errand| self.send(errand));
        for (number, duration) in timers {
            let options = TimerOptions::builder(duration).cancellation_token(WorkflowCancellationToken::new()).build();
            self.timers.insert(number, Box::pin(self.context.timer(options)));
        }
        Ok(ended)
    }

    /// Temporal never tries an errand again. The coordinator knows which are safe to repeat.
    fn send(&mut self, errand: Errand) {
        let options = ActivityOptions::with_start_to_close_timeout(LONGEST_CALL)
            .heartbeat_timeout(self.patience)
            .retry_policy(RetryPolicy::builder().maximum_attempts(1).build())
            .cancellation_type(ActivityCancellationType::WaitCancellationCompleted)
            .cancellation_token(WorkflowCancellationToken::new())
            .summary(promptscript_core::excerpt(&errand.summary(), 60))
            .build();
        self.errands
            .insert(errand.number, Box::pin(self.context.execute_activity(Activities::errand, errand, options)));
    }

    /// What has ended. Errands come first, so that one which beat its deadline is not thrown away.
    fn replies(&mut self, waker: &mut Context) -> Vec<Input> {
        let mut inputs = Vec::new();
        self.errands.retain(|number, errand| {
            let report = |done: Result<Report, _>| Input::Report(*number, Box::new(done.unwrap_or_default()));
            errand.poll_unpin(waker).map(|done| inputs.push(report(done))).is_pending()
        });
        self.timers
            .retain(|number, timer| timer.poll_unpin(waker).map(|_| inputs.push(Input::Rang(*number))).is_pending());
        inputs
    }
}

/// What a schedule starts. A run's id has a form of its own, so the run is started from here.
#[workflow]
#[derive(Default)]
pub struct Fire;

#[workflow_methods]
impl Fire {
    #[run(name = names::FIRING)]
    pub async fn run(context: &mut WorkflowContext<Self>, firing: Firing) -> WorkflowResult<Option<String>> {
        let retries = RetryPolicy::builder().maximum_interval(FIRING_PAUSE).build();
        let options = ActivityOptions::with_start_to_close_timeout(FIRING).retry_policy(retries).build();
        Ok(context.execute_activity(Activities::fire, firing, options).await?)
    }
}
