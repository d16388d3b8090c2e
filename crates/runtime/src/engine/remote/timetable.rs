//! Schedules that a cluster keeps, and that fire with no server of ours running.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use promptscript_core::schedule::Schedule;
use promptscript_core::{EcoString, Failure, Fault, Inputs, Object, StoreOp, Trigger, Value};
use serde::{Deserialize, Serialize};

use super::chronicle::Chronicle;
use super::client::{check_budget, id_for};
use super::wire::Came;
use super::{block, shelf};
use crate::engine::run::name_in;
use crate::engine::{Refusal, Start};
use crate::project::TriggerSettings;
use crate::{Runtime, Workflow, to_json};

/// The scope of the shared memory that has each schedule's account, and the folder of their programs.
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
    /// Its hash.
    program: EcoString,
    handler: usize,
    phrase: String,
    zone: EcoString,
}

/// What a schedule has started.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Account {
    /// The time that it last fired for.
    pub last: Option<String>,
    /// The day that `runs` and `tokens` are for.
    day: String,
    pub runs: u32,
    /// As it is stored, without those of the last run.
    tokens: u64,
}

impl Account {
    pub fn is_spent(&self, settings: &TriggerSettings) -> bool {
        settings.daily_budget.is_some_and(|most| self.runs >= most) || self.tokens >= settings.daily_tokens
    }
}

impl Timed {
    fn id(&self) -> EcoString {
        name_in(self.workflow.source().name(), &format!("{} {}", self.handler, self.schedule), 16)
    }
}

fn run_at(schedule: &str, time: &str) -> EcoString {
    id_for(&format!("schedule {schedule} {time}"))
}

fn zone_named(name: &str) -> Result<TimeZone, Fault> {
    TimeZone::get(name).map_err(|_| Fault::new("invalid-schedule", format!("this machine has no time zone `{name}`")))
}

fn storage(failure: Failure) -> Fault {
    Fault::new("engine", failure.message)
}

/// A run whose values have been cleared from the store is over, and must hold nothing up.
pub(super) fn unless_unreadable<T>(fault: Fault) -> Result<Option<T>, Fault> {
    if fault.code == "damaged-journal" { Ok(None) } else { Err(fault) }
}

impl Runtime {
    /// Makes these the only schedules that the project's cluster keeps.
    pub async fn set_timetable(&self, timetable: Vec<Timed>) -> Result<(), Fault> {
        let cluster = &self.cluster()?.cluster;
        let mut appointments = Vec::new();
        for timed in timetable {
            let (id, Timed { workflow, handler, schedule }) = (timed.id(), timed);
            check_budget(workflow.limits(), &**cluster)?;
            let program = shelf::hand_in_program(cluster.shelf(), SCHEDULES, workflow.stored_pins()).await?;
            let (workflow, phrase) = (String::from(workflow.source().name()), schedule.to_string());
            let zone = schedule.zone().map_or_else(|| self.project.zone(), Into::into);
            let firing = Firing { id, workflow, program, handler, phrase, zone };
            appointments.push(Appointment { schedule, zone: zone_named(&firing.zone)?, firing });
        }
        cluster.set_timetable(appointments).await
    }

    /// A schedule's account for today, and its last run.
    fn account(&self, schedule: &str) -> Result<(Account, Option<Chronicle>), Fault> {
        let (stored, _) = self.store()?.apply(SCHEDULES, schedule, &StoreOp::Read, "").map_err(storage)?;
        let account: Account = stored.as_str().and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
        let before = match &account.last {
            Some(last) => block(self.cluster()?.find(&run_at(schedule, last))).or_else(unless_unreadable)?,
            None => None,
        };
        let day = zone_named(&self.project.zone())?.to_datetime(Timestamp::now()).date().to_string();
        if account.day != day {
            return Ok((Account { last: account.last, day, ..Account::default() }, before));
        }
        let used = before.as_ref().and_then(Chronicle::end).map_or(0, |end| end.usage.tokens);
        Ok((Account { tokens: account.tokens.saturating_add(used), ..account }, before))
    }

    /// What one of the cluster's schedules has started today.
    pub(crate) fn account_of(&self, timed: &Timed) -> Result<Account, Fault> {
        Ok(self.account(&timed.id())?.0)
    }

    /// Starts a schedule's run for a time, once however often it is asked. Gives the run's id, or `None`
    /// if the time is not one of the schedule's. It is refused while the run before is still at work,
    /// and once the day's budget is spent.
    pub async fn fire(&self, firing: &Firing, time: Timestamp) -> Result<Option<EcoString>, Fault> {
        let (remote, zone) = (self.cluster()?, zone_named(&firing.zone)?);
        let just_before = time.checked_sub(jiff::SignedDuration::from_secs(1)).unwrap_or(time);
        if Schedule::parse(&firing.phrase)?.next_after(just_before, &zone) != Some(time) {
            return Ok(None);
        }
        let time = format!("{:.0}", time.display_with_offset(zone.to_offset(time)));
        let (run, (account, before)) = (run_at(&firing.id, &time), self.account(&firing.id)?);
        if account.last.as_ref() == Some(&time) {
            return Ok(Some(run));
        }
        if let Some(before) = before.filter(|before| before.ended.is_none() && !before.rests()) {
            return Err(Fault::new("run-owned", format!("run {} of the same schedule is at work", before.order.run)));
        }
        if account.is_spent(&self.project.triggers) {
            return Err(Fault::new("daily-budget", "the schedule has spent its budget for the day"));
        }
        let workflow = self.program(remote, SCHEDULES, &firing.program, &|_| ()).await.map_err(|came| match came {
            Came::Unfit(fault) | Came::Unsent(fault) => fault,
            _ => Fault::new("internal", "a program could not be made ready"),
        })?;
        let data =
            Object::from_iter([("time", Value::from(time.as_str())), ("lastRun", account.last.as_deref().into())])
                .into();
        let event = Trigger { event: "time".into(), data, handler: Some(firing.handler), ..Trigger::default() };
        let start = Start { inputs: Inputs { event: Some(event), ..Inputs::default() }, ..Start::default() };
        let (header, _) = self.admit(&workflow, start, &|_| ()).await.map_err(Refusal::fault)?;
        self.submit(remote, &run, &workflow, header, None).await?;
        let account = to_json(&Account { last: Some(time), runs: account.runs + 1, ..account });
        self.store()?.apply(SCHEDULES, &firing.id, &StoreOp::Set(account.into()), &run).map_err(storage)?;
        Ok(Some(run))
    }
}
