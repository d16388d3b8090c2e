//! Schedules that a cluster keeps, and that fire with no server of ours running.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use promptscript_core::schedule::Schedule;
use promptscript_core::{EcoString, Failure, Fault, Inputs, Object, StoreOp, Trigger, Value};
use serde::{Deserialize, Serialize};

use super::client::{check_budget, id_for};
use super::shelf;
use super::wire::Came;
use crate::engine::run::name_in;
use crate::engine::{Refusal, Start};
use crate::{Runtime, Workflow};

/// The scope of the shared memory that has each schedule's last firing.
const SCHEDULES: &str = "schedules";

/// A handler that a schedule fires.
pub struct Timed {
    pub workflow: Workflow,
    /// Its index among the workflow's watches.
    pub handler: usize,
    pub schedule: Schedule,
}

/// A schedule for a cluster to keep. At each of its times, a worker calls [`Runtime::fire`].
pub struct Appointment {
    pub schedule: Schedule,
    pub zone: TimeZone,
    pub firing: Firing,
}

/// What a schedule starts.
#[derive(Clone, Serialize, Deserialize)]
pub struct Firing {
    /// It stays the same while the workflow's name, the handler's place and the schedule do.
    pub id: EcoString,
    pub workflow: String,
    program: EcoString,
    handler: usize,
    phrase: String,
    zone: EcoString,
}

fn zone_named(name: &str) -> Result<TimeZone, Fault> {
    TimeZone::get(name).map_err(|_| Fault::new("invalid-schedule", format!("this machine has no time zone `{name}`")))
}

fn storage(failure: Failure) -> Fault {
    Fault::new("engine", failure.message)
}

/// A run whose values have been cleared from the store is over, and must not hold up its schedule.
fn unless_unreadable<T>(fault: Fault) -> Result<Option<T>, Fault> {
    if fault.code == "damaged-journal" { Ok(None) } else { Err(fault) }
}

impl Runtime {
    /// Makes these the only schedules that the project's cluster keeps.
    pub async fn set_timetable(&self, timetable: Vec<Timed>) -> Result<(), Fault> {
        let cluster = &self.cluster()?.cluster;
        let mut appointments = Vec::new();
        for Timed { workflow, handler, schedule } in timetable {
            check_budget(workflow.limits(), &**cluster)?;
            let program = shelf::hand_in_program(cluster.shelf(), workflow.stored_pins()).await?;
            let (workflow, phrase) = (String::from(workflow.source().name()), schedule.to_string());
            let id = name_in(&workflow, &format!("{handler} {phrase}"), 16);
            let zone = schedule.zone().map_or_else(|| self.project.zone(), Into::into);
            let firing = Firing { id, workflow, program, handler, phrase, zone };
            appointments.push(Appointment { schedule, zone: zone_named(&firing.zone)?, firing });
        }
        cluster.set_timetable(appointments).await
    }

    /// Starts a schedule's run for a time, once however often it is asked. Gives the run's id, or `None`
    /// if the time is not one of the schedule's. While the run before is still at work, it is refused.
    pub async fn fire(&self, firing: &Firing, time: Timestamp) -> Result<Option<EcoString>, Fault> {
        let (remote, zone) = (self.cluster()?, zone_named(&firing.zone)?);
        let just_before = time.checked_sub(jiff::SignedDuration::from_secs(1)).unwrap_or(time);
        if Schedule::parse(&firing.phrase)?.next_after(just_before, &zone) != Some(time) {
            return Ok(None);
        }
        let time = format!("{:.0}", time.display_with_offset(zone.to_offset(time)));
        let run_at = |time: &str| id_for(&format!("schedule {} {time}", firing.id));
        let (run, memory) = (run_at(&time), self.store()?);
        let (last, _) = memory.apply(SCHEDULES, &firing.id, &StoreOp::Read, "").map_err(storage)?;
        if let Some(before) = last.as_str().filter(|last| *last != time)
            && let Some(before) = remote.find(&run_at(before)).await.or_else(unless_unreadable)?
            && before.ended.is_none()
            && !before.rests()
        {
            return Err(Fault::new("run-owned", format!("run {} of the same schedule is at work", before.order.run)));
        }
        let workflow = self.program(remote, &firing.program, &|_| ()).await.map_err(|came| match came {
            Came::Unfit(fault) | Came::Unsent(fault) => fault,
            _ => Fault::new("internal", "a program could not be made ready"),
        })?;
        let data = Object::from_iter([("time", Value::from(time.as_str())), ("lastRun", last)]).into();
        let event = Trigger { event: "time".into(), data, handler: Some(firing.handler), ..Trigger::default() };
        let start = Start { inputs: Inputs { event: Some(event), ..Inputs::default() }, ..Start::default() };
        let (header, _) = self.admit(&workflow, start, &|_| ()).await.map_err(Refusal::fault)?;
        self.submit(remote, &run, &workflow, header, None).await?;
        memory.apply(SCHEDULES, &firing.id, &StoreOp::Set(time.into()), &run).map_err(storage)?;
        Ok(Some(run))
    }
}
