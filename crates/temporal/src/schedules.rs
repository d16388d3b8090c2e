//! Keeping Temporal's schedules equal to a project's.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::time::Duration;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use promptscript_core::Fault;
use promptscript_core::schedule::Schedule;
use promptscript_runtime::remote::Appointment;
use temporalio_client::grpc::WorkflowService;
use temporalio_client::tonic::{Code, IntoRequest};
use temporalio_common::protos::temporal::api::common::v1::WorkflowType;
use temporalio_common::protos::temporal::api::enums::v1::ScheduleOverlapPolicy;
use temporalio_common::protos::temporal::api::schedule::v1::{
    self as api, IntervalSpec, Range, ScheduleAction, SchedulePolicies, ScheduleSpec, StructuredCalendarSpec,
    schedule_action,
};
use temporalio_common::protos::temporal::api::workflow::v1::NewWorkflowExecutionInfo;
use temporalio_common::protos::temporal::api::workflowservice::v1::{
    CreateScheduleRequest, DeleteScheduleRequest, DescribeScheduleRequest, ListSchedulesRequest, UpdateScheduleRequest,
};

use crate::cluster::request_id;
use crate::link::Link;
use crate::names;

/// How far ahead a schedule is looked at to learn its pattern: until each date has been on each weekday.
const HORIZON: SignedDuration = SignedDuration::from_hours(12 * 365 * 24);
/// With this many firings, even a period of two hours has been through both changes of the clocks.
const SAMPLE: usize = 20_000;

pub async fn set(link: &Link, appointments: Vec<Appointment>) -> Result<(), Fault> {
    let (mut connection, mut kept) = (link.connection().await?, HashSet::new());
    for appointment in appointments {
        let id = link.id_of(&appointment.firing.id);
        keep(link, &id, appointment).await?;
        kept.insert(id);
    }
    let mut next_page_token = Vec::new();
    loop {
        let request = ListSchedulesRequest { namespace: link.namespace(), next_page_token, ..Default::default() };
        let page = connection.list_schedules(request.into_request()).await.map_err(|status| link.fault(status))?;
        let page = page.into_inner();
        for listed in page.schedules {
            let kind = listed.info.and_then(|info| info.workflow_type).unwrap_or_default();
            let is_ours = kind.name == names::FIRING && listed.schedule_id.starts_with(&link.id_of(""));
            if is_ours && !kept.contains(&listed.schedule_id) {
                let (namespace, identity) = (link.namespace(), connection.identity().into());
                let request = DeleteScheduleRequest { namespace, schedule_id: listed.schedule_id, identity };
                link.unless(Code::NotFound, connection.delete_schedule(request.into_request()).await)?;
            }
        }
        next_page_token = page.next_page_token;
        if next_page_token.is_empty() {
            return Ok(());
        }
    }
}

/// Makes a schedule, or brings it up to date. One that an operator has paused stays paused.
async fn keep(link: &Link, id: &str, Appointment { schedule, zone, firing }: Appointment) -> Result<(), Fault> {
    let mut connection = link.connection().await?;
    let start = NewWorkflowExecutionInfo {
        workflow_id: id.into(),
        workflow_type: Some(WorkflowType { name: names::FIRING.into() }),
        task_queue: link.task_queue(),
        input: link.codec.argument(&firing).await?,
        ..Default::default()
    };
    let (namespace, schedule_id, identity) = (link.namespace(), id.to_owned(), connection.identity().to_owned());
    let request = DescribeScheduleRequest { namespace: link.namespace(), schedule_id: id.into() };
    let old = link.unless(Code::NotFound, connection.describe_schedule(request.into_request()).await)?;
    let old = old.and_then(|old| old.into_inner().schedule);
    let noted = api::ScheduleState { notes: format!("{}: {schedule}", firing.workflow), ..Default::default() };
    // A firing lasts until its run has started, so skipping lets one wait and no more.
    let policies = SchedulePolicies { overlap_policy: ScheduleOverlapPolicy::Skip.into(), ..Default::default() };
    let schedule = Some(api::Schedule {
        spec: Some(spec(&schedule, &zone, Timestamp::now())),
        action: Some(ScheduleAction { action: Some(schedule_action::Action::StartWorkflow(start)) }),
        policies: Some(policies),
        state: old.as_ref().and_then(|old| old.state.clone()).or(Some(noted)),
    });
    let request_id = request_id();
    if old.is_some() {
        let request =
            UpdateScheduleRequest { namespace, schedule_id, schedule, identity, request_id, ..Default::default() };
        connection.update_schedule(request.into_request()).await.map(drop).map_err(|status| link.fault(status))
    } else {
        let request =
            CreateScheduleRequest { namespace, schedule_id, schedule, identity, request_id, ..Default::default() };
        link.unless(Code::AlreadyExists, connection.create_schedule(request.into_request()).await).map(drop)
    }
}

/// A pattern that has all of a schedule's times.
///
/// It is read off the schedule's own firings, because Temporal cannot say "the last day", and drops a time
/// that the clocks skip. So it may have more times, which the worker passes over.
fn spec(schedule: &Schedule, zone: &TimeZone, now: Timestamp) -> ScheduleSpec {
    let next = |after: &Timestamp| schedule.next_after(*after, zone);
    let ahead = std::iter::successors(next(&now), next).take_while(|time| time.duration_since(now) < HORIZON);
    let times: Vec<_> = ahead.take(SAMPLE).collect();
    let gaps: BTreeSet<_> = times.windows(2).map(|pair| pair[1].as_second() - pair[0].as_second()).collect();
    if let (Some(&gap), 1) = (gaps.first(), gaps.len()) {
        let [interval, phase] = [gap, times[0].as_second().rem_euclid(gap)]
            .map(|seconds| Duration::from_secs(seconds.unsigned_abs()).try_into().ok());
        return ScheduleSpec { interval: vec![IntervalSpec { interval, phase }], ..ScheduleSpec::default() };
    }
    let mut days: BTreeMap<_, (BTreeSet<i8>, BTreeSet<i8>)> = BTreeMap::new();
    for time in times.into_iter().map(|time| zone.to_datetime(time)) {
        let (of_week, of_month) = days.entry(time.time()).or_default();
        of_week.insert(time.weekday().to_sunday_zero_offset());
        of_month.insert(time.day());
    }
    let calendar = days.into_iter().map(|(time, (of_week, of_month))| StructuredCalendarSpec {
        second: ranges([time.second()]),
        minute: ranges([time.minute()]),
        hour: ranges([time.hour()]),
        day_of_week: ranges(of_week),
        day_of_month: ranges(of_month),
        month: ranges(1..=12),
        ..StructuredCalendarSpec::default()
    });
    let timezone_name = zone.iana_name().unwrap_or("UTC").into();
    ScheduleSpec { structured_calendar: calendar.collect(), timezone_name, ..ScheduleSpec::default() }
}

/// Rising numbers, with neighbours joined.
fn ranges(numbers: impl IntoIterator<Item = i8>) -> Vec<Range> {
    let numbers: Vec<i32> = numbers.into_iter().map(i32::from).collect();
    numbers.chunk_by(|a, b| a + 1 == *b).map(|run| Range { start: run[0], end: run[run.len() - 1], step: 1 }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spec_of(phrase: &str) -> ScheduleSpec {
        let zone = TimeZone::get("Europe/London").unwrap();
        spec(&Schedule::parse(phrase).unwrap(), &zone, "2026-01-01T00:00Z".parse().unwrap())
    }

    /// Each time of day with its days of the week and of the month.
    fn calendar(phrase: &str) -> Vec<String> {
        let spell =
            |ranges: &[Range]| ranges.iter().map(|r| format!("{}-{}", r.start, r.end)).collect::<Vec<_>>().join(",");
        let entry = |at: &StructuredCalendarSpec| {
            format!(
                "{}:{:02} {} {}",
                at.hour[0].start,
                at.minute[0].start,
                spell(&at.day_of_week),
                spell(&at.day_of_month)
            )
        };
        spec_of(phrase).structured_calendar.iter().map(entry).collect()
    }

    #[test]
    fn a_period_is_an_interval_unless_it_follows_the_clock_on_the_wall() {
        let interval = spec_of("every 15 minutes").interval[0];
        assert_eq!([interval.interval, interval.phase].map(|span| span.unwrap().seconds), [900, 0]);
        assert_eq!(calendar("every 12 hours"), ["0:00 0-6 1-31", "12:00 0-6 1-31"]);
    }

    #[test]
    fn days_and_times_become_a_calendar_with_room_for_short_months_and_skipped_times() {
        assert_eq!(calendar("weekdays 9am and 5:30pm"), ["9:00 1-5 1-31", "17:30 1-5 1-31"]);
        assert_eq!(calendar("the 1st and last day of every month at 8am"), ["8:00 0-6 1-1,28-31"]);
        assert_eq!(calendar("every day at 01:30"), ["1:30 0-6 1-31", "2:30 0-0 25-31"]);
    }
}
