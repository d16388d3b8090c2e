//! How each watch is doing.

use jiff::Timestamp;
use promptscript_core::{EcoString, Fault, Object};
use serde::Serialize;

use super::Triggers;
use super::timer::Timer;
use super::watches::Watch;
use crate::lock;
use crate::queue::TIME;

/// How many runs a watch may start in a day, where the project does not say.
const DAILY_BUDGET: u32 = 20_000;

/// One watch or, with no `event`, a workflow whose error keeps it from having any.
#[derive(Clone, Debug, Default, Serialize)]
pub struct TriggerInfo {
    pub workflow: EcoString,
    pub line: u32,
    pub event: EcoString,
    pub params: Object,
    /// A timer's next slot.
    pub next: Option<Timestamp>,
    /// When it last started a run.
    pub last: Option<Timestamp>,
    pub fired_today: u32,
    /// `None` for a timer, whose schedule is its budget unless the project states one.
    pub daily_budget: Option<u32>,
    /// The events that wait for their turn.
    pub queued: u32,
    /// The events that could start no run.
    pub set_aside: u32,
    pub problem: Option<String>,
}

impl Triggers {
    /// Every watch, by file and line.
    pub fn list(&self) -> Vec<TriggerInfo> {
        let (live, broken) = {
            let watches = lock(&self.watches);
            (watches.live.clone(), watches.broken.clone())
        };
        let mut all: Vec<_> = live.values().map(|watch| self.describe(watch)).collect();
        for (workflow, error) in broken {
            let (line, mut is_live) = (error.line().unwrap_or_default(), false);
            for info in all.iter_mut().filter(|info| info.workflow == workflow) {
                info.problem = Some(format!("an earlier version is live, because of line {line}: {}", error.message));
                is_live = true;
            }
            all.extend((!is_live).then(|| TriggerInfo {
                workflow,
                line,
                problem: Some(error.message),
                ..TriggerInfo::default()
            }));
        }
        all.sort_by(|a, b| (&a.workflow, a.line).cmp(&(&b.workflow, b.line)));
        all
    }

    pub(super) fn daily_budget(&self, watch: &Watch) -> Option<u32> {
        self.settings().daily_budget.or((watch.declared().event != TIME).then_some(DAILY_BUDGET))
    }

    fn describe(&self, watch: &Watch) -> TriggerInfo {
        let (declared, today) = (watch.declared(), self.today());
        let mut info = TriggerInfo {
            workflow: watch.file.clone(),
            line: watch.line(),
            event: declared.event.clone(),
            params: declared.params.clone(),
            daily_budget: self.daily_budget(watch),
            ..TriggerInfo::default()
        };
        let counted = self.ledger.read(|db| {
            let query = "SELECT since, last, iif(day = ?2, fired, 0), queued, count(n), problem
                         FROM watches LEFT JOIN firings ON watch = id AND problem IS NOT NULL WHERE id = ?1";
            db.prepare_cached(query)?.query_row((watch.id, &today), |row| {
                let since = row.get::<_, Option<i64>>(0)?.unwrap_or_else(crate::now);
                info.next = Timer::of(watch, &self.zone).and_then(|timer| timer.next_after(since));
                info.last = row.get::<_, Option<i64>>(1)?.and_then(|last| Timestamp::from_millisecond(last).ok());
                (info.fired_today, info.set_aside) = (row.get(2)?, row.get(4)?);
                info.queued = row.get::<_, u32>(3)? - info.set_aside;
                row.get::<_, Option<String>>(5)
            })
        });
        let mut spent = lock(&self.watches).has_spent(watch.id, &today);
        if let Some(Ok(account)) = self.timed(watch).map(|timed| self.runtime().account_of(&timed)) {
            (spent, info.fired_today) = (account.is_spent(self.settings()), account.runs);
            info.last = account.last.and_then(|last| last.parse().ok());
        }
        let is_full = info.queued + info.set_aside >= self.room();
        let troubles = lock(&self.troubles);
        let problems = [
            spent.then(|| "it has spent its budget for the day, so its events wait until tomorrow".into()),
            is_full.then(|| "its queue is full, so new events are turned away".into()),
            troubles.get(&watch.id.to_string()).or(troubles.get(declared.event.as_str())).cloned(),
            self.unreachable(&declared.event).map(|fault| fault.advice()),
            counted.map_or_else(|fault| Some(fault.advice()), |why| Some(format!("an event was set aside: {}", why?))),
        ];
        info.problem = problems.into_iter().flatten().next();
        info
    }

    /// Why an event of a declared module cannot arrive, if it cannot.
    pub(super) fn unreachable(&self, event: &str) -> Option<Fault> {
        let delivery = self.delivery(event)?;
        match &delivery.webhook {
            Some(signing) => signing.key().err(),
            None => delivery.poll.is_none().then(|| {
                Fault::new("invalid-project", format!("nothing says how `{event}` arrives"))
                    .hint("give its table in promptscript.toml `webhook = true` or a `poll`")
            }),
        }
    }
}
