//! What a client asks of Temporal.

use std::sync::Arc;
use std::time::Duration;

use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use promptscript_core::Fault;
use promptscript_runtime::remote::{
    Appointment, Cluster, Happening, Listed, Message, Order, Pending, Pulse, Shelf, Standing,
};
use temporalio_client::grpc::WorkflowService;
use temporalio_client::tonic::{Code, IntoRequest, Status};
use temporalio_common::protos::temporal::api::common::v1::{Memo, WorkflowType};
use temporalio_common::protos::temporal::api::enums::v1::WorkflowIdReusePolicy;
use temporalio_common::protos::temporal::api::taskqueue::v1::TaskQueue;
use temporalio_common::protos::temporal::api::workflowservice::v1::{
    DescribeWorkflowExecutionRequest, DescribeWorkflowExecutionResponse, ListWorkflowExecutionsRequest,
    RequestCancelWorkflowExecutionRequest, SignalWorkflowExecutionRequest, StartWorkflowExecutionRequest,
};

use crate::background::spawn;
use crate::history::{self, millis};
use crate::link::Link;
use crate::workflows::MOST_CALLS;
use crate::{names, schedules};

/// How many runs are listed at a time.
const PAGE: i32 = 200;
/// A turn, with any replay before it, has as long as `lost_after` within Temporal's default and its maximum.
const SHORTEST_TURN: Duration = Duration::from_secs(10);
const LONGEST_TURN: Duration = Duration::from_secs(120);

pub struct Temporal(pub Arc<Link>);

/// With one, a request that is sent again takes effect once.
pub fn request_id() -> String {
    uuid::Uuid::new_v4().to_string()
}

impl Link {
    pub fn task_queue(&self) -> Option<TaskQueue> {
        Some(TaskQueue { name: self.settings.queue.clone(), ..TaskQueue::default() })
    }

    /// The reply to a request, or `None` if it failed with the `expected` code.
    pub fn unless<T>(&self, expected: Code, reply: Result<T, Status>) -> Result<Option<T>, Fault> {
        match reply {
            Err(status) if status.code() == expected => Ok(None),
            reply => reply.map(Some).map_err(|status| self.fault(status)),
        }
    }

    pub async fn describe(&self, run: &str) -> Result<Option<DescribeWorkflowExecutionResponse>, Fault> {
        let request = DescribeWorkflowExecutionRequest { namespace: self.namespace(), execution: self.execution(run) };
        let reply = self.connection().await?.describe_workflow_execution(request.into_request()).await;
        Ok(self.unless(Code::NotFound, reply)?.map(|reply| reply.into_inner()))
    }

    /// One page of runs, and the token of the next.
    async fn page(&self, ended: bool, next_page_token: Vec<u8>) -> Result<(Vec<Listed>, Vec<u8>), Fault> {
        let (run, queue, is) = (names::RUN, &self.settings.queue, if ended { "!=" } else { "=" });
        let query = format!("WorkflowType = '{run}' AND TaskQueue = '{queue}' AND ExecutionStatus {is} 'Running'");
        let request =
            ListWorkflowExecutionsRequest { namespace: self.namespace(), page_size: PAGE, next_page_token, query };
        let reply = self.connection().await?.list_workflow_executions(request.into_request()).await;
        let page = reply.map_err(|status| self.fault(status))?.into_inner();
        let mut runs = Vec::new();
        for run in page.executions {
            let Some(standing) = run.memo.and_then(|mut memo| memo.fields.remove(names::STANDING)) else { continue };
            let [started, ended] = [run.start_time, run.close_time].map(|at| at.map(|at| millis(at.seconds, at.nanos)));
            match self.codec.unpack(standing).await {
                Ok(standing) => runs.push(Listed { standing, started: started.unwrap_or(0), ended }),
                Err(error) if error.code == "damaged-journal" => {
                    tracing::warn!(%error, "a run is left out of the list")
                }
                Err(error) => return Err(error),
            }
        }
        Ok((runs, page.next_page_token))
    }
}

impl Cluster for Temporal {
    fn shelf(&self) -> &dyn Shelf {
        &self.0.codec.store
    }

    fn capacity(&self) -> u64 {
        MOST_CALLS
    }

    fn start(&self, order: Order, standing: Standing) -> Pending<bool> {
        let link = self.0.clone();
        spawn(async move {
            let mut connection = link.connection().await?;
            let request = StartWorkflowExecutionRequest {
                namespace: link.namespace(),
                workflow_id: link.id_of(&order.run),
                workflow_type: Some(WorkflowType { name: names::RUN.into() }),
                task_queue: link.task_queue(),
                input: link.codec.argument(&order).await?,
                memo: Some(Memo { fields: [(names::STANDING.into(), link.codec.pack(&standing).await?)].into() }),
                identity: connection.identity().into(),
                request_id: request_id(),
                workflow_task_timeout: order.patience.clamp(SHORTEST_TURN, LONGEST_TURN).try_into().ok(),
                workflow_id_reuse_policy: WorkflowIdReusePolicy::RejectDuplicate.into(),
                ..Default::default()
            };
            let reply = connection.start_workflow_execution(request.into_request()).await;
            Ok(link.unless(Code::AlreadyExists, reply)?.is_some())
        })
    }

    fn has(&self, run: &str) -> Pending<bool> {
        let (link, run) = (self.0.clone(), run.to_owned());
        spawn(async move { Ok(link.describe(&run).await?.is_some()) })
    }

    fn history(&self, run: &str) -> BoxStream<'static, Result<Vec<Happening>, Fault>> {
        history::read(self.0.clone(), run)
    }

    fn pulses(&self, run: &str) -> Pending<Vec<Pulse>> {
        let (link, run) = (self.0.clone(), run.to_owned());
        spawn(async move {
            let mut pulses = Vec::new();
            for activity in link.describe(&run).await?.unwrap_or_default().pending_activities {
                if activity.heartbeat_details.is_some() {
                    pulses.push(link.codec.only(activity.heartbeat_details).await?);
                }
            }
            Ok(pulses)
        })
    }

    fn list(&self, ended: bool) -> BoxStream<'static, Result<Listed, Fault>> {
        let link = self.0.clone();
        let pages = stream::try_unfold(Some(Vec::new()), move |token| {
            let link = link.clone();
            spawn(async move {
                let Some(token) = token else { return Ok(None) };
                let (runs, next) = link.page(ended, token).await?;
                Ok(Some((stream::iter(runs).map(Ok), Some(next).filter(|next| !next.is_empty()))))
            })
        });
        pages.try_flatten().boxed()
    }

    fn send(&self, run: &str, message: Message) -> Pending<()> {
        let (link, workflow_execution) = (self.0.clone(), self.0.execution(run));
        spawn(async move {
            let mut connection = link.connection().await?;
            let request = SignalWorkflowExecutionRequest {
                namespace: link.namespace(),
                workflow_execution,
                signal_name: names::MESSAGE.into(),
                input: link.codec.argument(&message).await?,
                identity: connection.identity().into(),
                request_id: request_id(),
                ..Default::default()
            };
            link.unless(Code::NotFound, connection.signal_workflow_execution(request.into_request()).await).map(drop)
        })
    }

    fn cancel(&self, run: &str) -> Pending<()> {
        let (link, workflow_execution) = (self.0.clone(), self.0.execution(run));
        spawn(async move {
            let mut connection = link.connection().await?;
            let request = RequestCancelWorkflowExecutionRequest {
                namespace: link.namespace(),
                workflow_execution,
                identity: connection.identity().into(),
                request_id: request_id(),
                ..Default::default()
            };
            let reply = connection.request_cancel_workflow_execution(request.into_request()).await;
            link.unless(Code::NotFound, reply).map(drop)
        })
    }

    fn set_timetable(&self, appointments: Vec<Appointment>) -> Pending<()> {
        let link = self.0.clone();
        spawn(async move { schedules::set(&link, appointments).await })
    }
}
