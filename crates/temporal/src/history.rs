//! Reading a workflow's history as it grows, and picking out what the runtime put in it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use promptscript_core::{Fault, excerpt};
use promptscript_runtime::remote::{Batch, Happening};
use serde::Deserialize;
use temporalio_client::grpc::WorkflowService;
use temporalio_client::tonic::{Code, IntoRequest};
use temporalio_common::protos::temporal::api::enums::v1::{TimeoutType, WorkflowTaskFailedCause as Cause};
use temporalio_common::protos::temporal::api::history::v1::HistoryEvent;
use temporalio_common::protos::temporal::api::history::v1::history_event::Attributes;
use temporalio_common::protos::temporal::api::workflowservice::v1::GetWorkflowExecutionHistoryRequest;

use crate::background::spawn;
use crate::link::Link;
use crate::names;

/// How many payloads are fetched from the store at once.
const AT_ONCE: usize = 16;
/// While a run has news at every request, the pause between two grows by a step, up to the longest. A follower
/// that asked at once would cost the server nearly as much as its run.
const PAUSE_STEP: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(200);
/// No run's id is longer.
const LONGEST_ID: usize = 64;
/// Why a turn can fail with nothing amiss, such as a signal that came during a last turn.
const PASSING: [Cause; 4] =
    [Cause::UnhandledCommand, Cause::ResetStickyTaskQueue, Cause::ForceCloseCommand, Cause::FailoverCloseCommand];
const LATE: &str =
    "its last turn did not end in time: the worker died, or the store or the run's own computing is too slow";

/// How far a reader has got.
#[derive(Clone)]
enum Position {
    Start,
    /// The server's token, and the pause before it is used.
    At(Vec<u8>, Duration),
    End,
}

/// The part of an errand that a reader needs.
#[derive(Deserialize)]
struct Carrier {
    batch: Option<Box<Batch>>,
}

/// A protocol buffer's time, in milliseconds since 1970.
pub fn millis(seconds: i64, nanos: i32) -> i64 {
    seconds * 1000 + i64::from(nanos) / 1_000_000
}

pub fn read(link: Arc<Link>, run: &str) -> BoxStream<'static, Result<Vec<Happening>, Fault>> {
    let (run, first): (Arc<str>, _) =
        (run.into(), if run.len() <= LONGEST_ID { Position::Start } else { Position::End });
    let step = move |position: Position| {
        let (link, run, from) = (link.clone(), run.clone(), position.clone());
        async move {
            match spawn(async move { advance(&link, &run, from).await }).await {
                Ok(read) => read.map(|(news, next)| (Ok(news), next)),
                Err(fault) => Some((Err(fault), position)),
            }
        }
    };
    stream::unfold(first, step).boxed()
}

/// All that there is from the start, or whatever comes next.
async fn advance(link: &Link, run: &str, from: Position) -> Result<Option<(Vec<Happening>, Position)>, Fault> {
    let (mut token, wanted, mut pause) = match from {
        Position::End => return Ok(None),
        Position::At(token, pause) => (token, 0, pause),
        Position::Start => match link.describe(run).await?.and_then(|found| found.workflow_execution_info) {
            Some(found) => (Vec::new(), found.history_length, Duration::ZERO),
            None => return Ok(None),
        },
    };
    let (mut connection, mut news) = (link.connection().await?, Vec::new());
    loop {
        if wanted == 0 {
            tokio::time::sleep(pause).await;
        }
        let asked = Instant::now();
        let request = GetWorkflowExecutionHistoryRequest {
            namespace: link.namespace(),
            execution: link.execution(run),
            next_page_token: token,
            wait_new_event: true,
            ..Default::default()
        };
        let reply = connection.get_workflow_execution_history(request.into_request()).await;
        let Some(page) = link.unless(Code::NotFound, reply)?.map(|page| page.into_inner()) else { return Ok(None) };
        pause = if asked.elapsed() > LONGEST_PAUSE { PAUSE_STEP } else { (pause + PAUSE_STEP).min(LONGEST_PAUSE) };
        let events = page.history.unwrap_or_default().events;
        let reached = events.last().map_or(0, |last| last.event_id);
        let picked: Vec<_> = events.into_iter().map(|event| pick(link, event)).collect();
        let picked: Vec<_> = stream::iter(picked).buffered(AT_ONCE).try_collect().await?;
        news.extend(picked.into_iter().flatten());
        token = page.next_page_token;
        if token.is_empty() {
            return Ok(Some((news, Position::End)));
        }
        if reached >= wanted && !news.is_empty() {
            return Ok(Some((news, Position::At(token, pause))));
        }
    }
}

async fn pick(link: &Link, event: HistoryEvent) -> Result<Option<Happening>, Fault> {
    let (codec, at) = (&link.codec, event.event_time.map_or(0, |at| millis(at.seconds, at.nanos)));
    let Some(attributes) = event.attributes else { return Ok(None) };
    Ok(match attributes {
        Attributes::WorkflowExecutionStartedEventAttributes(started) => {
            Some(Happening::Began(codec.only(started.input).await?, at))
        }
        Attributes::WorkflowTaskStartedEventAttributes(_) => Some(Happening::Taken),
        Attributes::WorkflowTaskCompletedEventAttributes(_) => Some(Happening::Attended),
        Attributes::WorkflowTaskFailedEventAttributes(failed) if !PASSING.contains(&failed.cause()) => {
            let why =
                failed.failure.as_ref().map(|failure| excerpt(&failure.message, 400)).filter(|why| !why.is_empty());
            Some(Happening::Stuck(why.unwrap_or_else(|| failed.cause().as_str_name().into())))
        }
        // Only a turn's first failure is in the history, so this may be all that is ever known of it.
        Attributes::WorkflowTaskTimedOutEventAttributes(late) if late.timeout_type() == TimeoutType::StartToClose => {
            Some(Happening::Stuck(LATE.into()))
        }
        Attributes::ActivityTaskScheduledEventAttributes(scheduled) => {
            codec.only::<Carrier>(scheduled.input).await?.batch.map(Happening::Batch)
        }
        Attributes::WorkflowPropertiesModifiedEventAttributes(modified) => {
            match modified.upserted_memo.and_then(|mut memo| memo.fields.remove(names::BATCH)) {
                Some(batch) => Some(Happening::Batch(codec.unpack(batch).await?)),
                None => None,
            }
        }
        Attributes::WorkflowExecutionSignaledEventAttributes(signal) if signal.signal_name == names::MESSAGE => {
            Some(Happening::Message(codec.only(signal.input).await?))
        }
        Attributes::WorkflowExecutionCancelRequestedEventAttributes(_) => Some(Happening::Cancel),
        Attributes::WorkflowExecutionCompletedEventAttributes(_)
        | Attributes::WorkflowExecutionFailedEventAttributes(_)
        | Attributes::WorkflowExecutionCanceledEventAttributes(_)
        | Attributes::WorkflowExecutionTerminatedEventAttributes(_)
        | Attributes::WorkflowExecutionTimedOutEventAttributes(_) => Some(Happening::Closed(at)),
        _ => None,
    })
}
