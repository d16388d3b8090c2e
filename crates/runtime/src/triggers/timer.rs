//! Schedules: once for each slot, and once for all the slots that were missed.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use promptscript_core::schedule::Schedule;
use promptscript_core::{Object, Value};
use rusqlite::{Connection, params};

use super::Triggers;
use super::watches::Watch;
use crate::lock;
use crate::queue::{Changed, DAY, Incoming, TIME};

/// How often the wall clock is read, since it can jump and a sleep does not follow it.
const LOOK_AGAIN: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(super) struct Timer {
    watch: i64,
    pub schedule: Schedule,
    zone: TimeZone,
}

impl Timer {
    pub fn of(watch: &Watch, default_zone: &TimeZone) -> Option<Self> {
        let declared = Some(watch.declared()).filter(|declared| declared.event == TIME)?;
        let schedule = Schedule::parse(declared.params.get("when")?.as_str()?).ok()?;
        let zone = schedule.zone().map_or(Ok(default_zone.clone()), TimeZone::get).ok()?;
        Some(Self { watch: watch.id, schedule, zone })
    }

    /// The first slot after a time in milliseconds.
    pub fn next_after(&self, time: i64) -> Option<Timestamp> {
        self.schedule.next_after(Timestamp::from_millisecond(time).ok()?, &self.zone)
    }

    fn slot_after(&self, time: i64) -> i64 {
        self.next_after(time).map_or(i64::MAX, Timestamp::as_millisecond)
    }

    fn spell(&self, time: i64) -> Value {
        let spell = |time: Timestamp| format!("{:.0}", time.display_with_offset(self.zone.to_offset(time)));
        Timestamp::from_millisecond(time).ok().map(spell).into()
    }

    /// Queues a firing if a slot has come, and gives the time up to which the slots are dealt with.
    fn advance(&self, db: &Connection, now: i64) -> Changed<i64> {
        let (since, last): (Option<i64>, Option<i64>) =
            db.query_row("SELECT since, slot FROM watches WHERE id = ?", [self.watch], |row| {
                Ok((row.get(0)?, row.get(1)?))
            })?;
        // A clock that is set back repeats no slot, but one that was days fast must not silence the schedule.
        let since = since.filter(|since| *since < now + DAY).unwrap_or(now);
        let slot = self.slot_after(since);
        let waiting = "SELECT 1 FROM firings WHERE watch = ? AND NOT begun AND problem IS NULL";
        if slot <= now && !db.prepare_cached(waiting)?.exists([self.watch])? {
            db.execute("DELETE FROM firings WHERE watch = ? AND problem IS NOT NULL", [self.watch])?;
            let time = if self.slot_after(slot) <= now { now } else { slot };
            let data = [("time", self.spell(time)), ("lastRun", last.map_or(Value::Null, |last| self.spell(last)))];
            Incoming::new(TIME, Object::from_iter(data)).offer_to(db, self.watch, u32::MAX)?;
            db.execute("UPDATE watches SET slot = ? WHERE id = ?", params![time, self.watch])?;
        }
        let since = since.max(now);
        db.execute("UPDATE watches SET since = ? WHERE id = ?", params![since, self.watch])?;
        Ok(since)
    }
}

impl Triggers {
    pub(super) async fn set_timer(self: &Arc<Self>, watch: &Watch) {
        let Some(timer) = Timer::of(watch, &self.zone) else { return };
        let (this, mut since) = (self.clone(), self.advance(&timer).await);
        self.spawn(async move {
            while lock(&this.watches).live.contains_key(&timer.watch) {
                let now = crate::now();
                let left = since.filter(|since| *since < now + DAY).map(|since| timer.slot_after(since) - now);
                match left.map(u64::try_from) {
                    Some(Ok(left @ 1..)) => tokio::time::sleep(Duration::from_millis(left).min(LOOK_AGAIN)).await,
                    _ => since = this.advance(&timer).await,
                }
            }
        });
    }

    async fn advance(&self, timer: &Timer) -> Option<i64> {
        let own = timer.clone();
        let advanced = self.ledger.sync(move |db| own.advance(db, crate::now())).await;
        self.note(timer.watch, advanced.as_ref().err());
        self.news.notify_one();
        if advanced.is_err() {
            tokio::time::sleep(LOOK_AGAIN).await;
        }
        advanced.ok()
    }
}

#[cfg(test)]
mod tests {
    use promptscript_core::Trigger;

    use super::*;
    use crate::database::parse_column;

    const MINUTE: i64 = 60_000;

    struct Clock(Connection, Timer);

    fn at(time: &str) -> i64 {
        time.parse::<Timestamp>().unwrap().as_millisecond()
    }

    impl Clock {
        fn new(phrase: &str, now: &str) -> Self {
            let db = Connection::open_in_memory().unwrap();
            db.execute_batch(include_str!("../queue/schema.sql")).unwrap();
            db.execute_batch("INSERT INTO watches (workflow, event, settings, filters) VALUES ('', 'time', '', '{}')")
                .unwrap();
            let zone = TimeZone::get("Europe/London").unwrap();
            let clock = Self(db, Timer { watch: 1, schedule: Schedule::parse(phrase).unwrap(), zone });
            assert!(clock.fired([at(now)]).is_empty());
            clock
        }

        /// The `time` of each firing, as the clock shows these times.
        fn fired(&self, times: impl IntoIterator<Item = i64>) -> Vec<String> {
            let mut fired = Vec::new();
            for now in times {
                self.1.advance(&self.0, now).unwrap();
                let mut take = self.0.prepare("DELETE FROM firings RETURNING event").unwrap();
                let triggers = take.query_map([], |row| parse_column::<Trigger>(row, 0)).unwrap();
                fired.extend(
                    triggers.map(|trigger| trigger.unwrap().data.to_json()["time"].as_str().unwrap().to_owned()),
                );
            }
            fired
        }
    }

    #[test]
    fn a_daily_time_fires_once_a_day_through_both_changes_of_the_clocks() {
        for (from, expected) in [
            (
                "2026-03-28T00:00Z",
                ["2026-03-28T01:30:00+00:00", "2026-03-29T02:30:00+01:00", "2026-03-30T01:30:00+01:00"],
            ),
            (
                "2026-10-24T00:00Z",
                ["2026-10-24T01:30:00+01:00", "2026-10-25T01:30:00+01:00", "2026-10-26T01:30:00+00:00"],
            ),
        ] {
            let times = (0..3 * DAY).step_by(10 * MINUTE as usize).map(|passed| at(from) + passed);
            assert_eq!(Clock::new("every day at 01:30", from).fired(times), expected);
        }
    }

    #[test]
    fn a_week_offline_is_made_up_for_once_and_the_schedule_goes_on() {
        let clock = Clock::new("every day at 9am", "2026-01-01T08:00Z");
        let times = ["2026-01-08T12:00Z", "2026-01-08T12:01Z", "2026-01-09T09:00Z"].map(at);
        assert_eq!(clock.fired(times), ["2026-01-08T12:00:00+00:00", "2026-01-09T09:00:00+00:00"]);
    }

    #[test]
    fn a_clock_that_is_set_back_repeats_no_slot_and_one_that_was_years_fast_stalls_nothing() {
        let clock = Clock::new("every day at 9am", "2026-01-01T08:00Z");
        assert_eq!(clock.fired(["2026-01-01T09:00Z", "2026-01-01T08:30Z", "2026-01-01T09:00Z"].map(at)).len(), 1);
        clock.fired([at("2036-01-01T00:00Z")]);
        assert_eq!(clock.fired(["2026-01-02T08:00Z", "2026-01-02T09:00Z"].map(at)), ["2026-01-02T09:00:00+00:00"]);
    }

    #[test]
    fn slots_do_not_pile_up_behind_a_slow_run() {
        let Clock(db, timer) = Clock::new("every minute", "2026-01-01T08:00Z");
        (1..10).for_each(|passed| assert!(timer.advance(&db, at("2026-01-01T08:00Z") + passed * MINUTE).is_ok()));
        assert_eq!(db.query_row("SELECT queued FROM watches", [], |row| row.get::<_, i64>(0)).unwrap(), 1);
    }
}
