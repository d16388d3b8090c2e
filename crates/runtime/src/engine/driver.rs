//! Driving a machine until its run ends or waits.

use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::Poll;
use std::time::Duration;

use promptscript_core::{
    Action, BoxFuture, Diagnostic, Ending, Event, Fault, Limits, Outcome, Site, Status, Value, units,
};

use super::flights::{Flights, Landing};
use super::past::is_unknown;
use super::player::{Finale, Player};
use super::remote::Desk;
use super::run::{Halt, Run};
use crate::journal::{Extra, Interruption, Kind, Record, Settled};
use crate::report::{End, RunEvent, RunStatus};
use crate::{lock, to_json};

/// How many steps a run takes before it lets others have a turn.
const TURN: u64 = 128;
/// How often to look whether the observer has caught up.
const CATCH_UP: Duration = Duration::from_millis(2);

/// Why the machine goes no further.
enum Pause {
    Finished(Ending),
    Waiting,
    /// The journal cannot be written.
    Broken(Fault),
}

pub(super) struct Driver<'a> {
    pub run: &'a Run<'a>,
    pub player: Player,
    pub flights: Flights<'a>,
    /// A refused effect, while the writes in flight finish.
    refused: Option<Box<Interruption>>,
    /// Rings at the time limit.
    alarm: Option<BoxFuture<'a, ()>>,
}

impl<'a> Driver<'a> {
    pub fn new(run: &'a Run<'a>) -> Result<Self, Fault> {
        let unchecked =
            || Fault::new("replay-mismatch", format!("the stored workflow of run {} no longer checks", run.entry.id));
        let player = Player::new(run.workflow, run.header.setup.clone(), run.header.inputs.clone());
        Ok(Self { run, player: player.ok_or_else(unchecked)?, flights: Flights::new(run), refused: None, alarm: None })
    }

    /// Runs on from where the replay left the machine.
    pub async fn drive(&mut self, mut status: Status) -> End {
        loop {
            let finale = match self.advance(status).await {
                Pause::Finished(ending) => {
                    self.flights.wind_down().await;
                    self.player.conclude(ending)
                }
                Pause::Waiting => Finale { status: RunStatus::Waiting, diagnostic: None },
                Pause::Broken(fault) => return Box::pin(self.break_off(fault)).await,
            };
            if let Some(end) = Box::pin(self.settle(finale)).await {
                return end;
            }
            self.run.give_way().await;
            status = Status::Blocked;
        }
    }

    async fn advance(&mut self, mut status: Status) -> Pause {
        let run = self.run;
        loop {
            if let Status::Finished(ending) = status {
                return Pause::Finished(self.refused.take().map_or(ending, |refused| self.ending(*refused, None)));
            }
            run.branching.store(self.flights.by_id.len() > 1, Ordering::Relaxed);
            if let Err(Halt::Storage(fault)) = self.send_events().await {
                return Pause::Broken(fault);
            }
            let blocked = matches!(status, Status::Blocked);
            if !blocked && let Err(fault) = run.log.commit_now() {
                return Pause::Broken(fault);
            }
            if !blocked || self.player.slices.is_multiple_of(TURN) {
                run.give_way().await;
            }
            if !blocked {
                self.stop_if_due();
            } else if let Err(pause) = self.unblock().await {
                return pause;
            }
            let flights = &mut self.flights;
            status = self.player.play(|action| match action {
                Action::Start(request) => flights.start(request),
                Action::Abandon(id) => flights.abandon(&id),
                Action::Event(event) => run.record_step(event),
            });
        }
    }

    /// Waits until the machine has been given an outcome or been interrupted.
    async fn unblock(&mut self) -> Result<(), Pause> {
        let run = self.run;
        loop {
            if self.is_overdue() {
                run.stopping.store(true, Ordering::Release);
            }
            let landing = self.next_landing().await.map_err(Pause::Broken)?;
            if run.is_idle() {
                run.set_idle(false);
                self.alarm = None;
            }
            match landing {
                Some((id, Ok(outcome))) => {
                    if let Some(flight) = self.flights.land(&id).filter(|flight| flight.is_call) {
                        run.budget.count_failure(&outcome);
                        self.warn(&outcome, &flight.site);
                        if !is_unknown(&outcome) {
                            lock(&run.unknown).swap_remove(&id);
                        }
                    }
                    self.player.machine.deliver(&id, outcome);
                    return Ok(());
                }
                Some((id, Err(Halt::Limit(fault)))) => {
                    run.stopping.store(true, Ordering::Release);
                    self.refused.get_or_insert(Box::new(Interruption {
                        slice: 0,
                        fault: Some(fault),
                        effect: Some(id),
                    }));
                }
                Some((_, Err(Halt::Storage(fault)))) => return Err(Pause::Broken(fault)),
                Some((_, Err(Halt::Stopped | Halt::Operator(_)))) => {}
                None if self.stop_if_due() => return Ok(()),
                None if self.flights.are_waiting() && self.stays() => run.set_idle(true),
                None if self.flights.are_waiting() => return Err(Pause::Waiting),
                None if self.flights.is_empty() => {
                    return Err(Pause::Finished(Ending::Failed(Box::new(Diagnostic::error(
                        "internal",
                        "the workflow waits for nothing",
                    )))));
                }
                None => self.alarm = None,
            }
        }
    }

    /// The next effect to end, or `None` when the clock, a cancellation or a question needs a look.
    async fn next_landing(&mut self) -> Result<Option<Landing>, Fault> {
        let run = self.run;
        let mut turns = 0;
        poll_fn(|context| {
            if let Some(landing) = self.flights.poll(context) {
                return Poll::Ready(Ok(Some(landing)));
            }
            run.log.signals().driver.register(context.waker());
            let idle = run.is_idle();
            if self.is_stop_due(idle)
                || self.flights.are_waiting() != idle
                || (idle && !self.stays())
                || self.flights.is_empty()
            {
                return Poll::Ready(Ok(None));
            }
            // Outcomes must not stay uncommitted while the run waits. Others get one turn to share the commit.
            turns = if run.log.is_committed() { 0 } else { turns + 1 };
            match turns {
                0 => {}
                1 => context.waker().wake_by_ref(),
                _ => run.log.commit_now()?,
            }
            if let Some(desk) = run.desk() {
                let rest = idle.then(|| self.end(&Finale { status: RunStatus::Waiting, diagnostic: None }));
                desk.note(run.open_waits(), rest);
            }
            if idle || self.player.interrupted {
                return Poll::Pending;
            }
            let left = self.time_left(if self.is_overdue() { run.grace() } else { Duration::ZERO });
            self.alarm.get_or_insert_with(|| run.sleep(left)).as_mut().poll(context).map(|()| Ok(None))
        })
        .await
    }

    /// Whether to wait for answers in this process. Without a journal there is no other way.
    fn stays(&self) -> bool {
        self.run.observer.stays() || !self.run.log.keeps()
    }

    /// The time until the limit has been passed by `extra`.
    fn time_left(&self, extra: Duration) -> Duration {
        let active = Duration::from_millis(self.run.active().max(0) as u64);
        self.run.workflow.limits().time.saturating_add(extra).saturating_sub(active)
    }

    fn is_overdue(&self) -> bool {
        !self.player.interrupted && (self.time_left(Duration::ZERO).is_zero() || self.is_full())
    }

    fn is_full(&self) -> bool {
        self.run.desk().is_some_and(Desk::is_full)
    }

    fn is_stop_due(&self, idle: bool) -> bool {
        let is_quiet = || lock(&self.run.sending).is_empty();
        let settled = self.refused.is_some() && is_quiet();
        let is_late =
            || self.is_overdue() && (is_quiet() || self.is_full() || self.time_left(self.run.grace()).is_zero());
        !self.player.interrupted && (self.run.log.is_cancelled() || settled || (!idle && is_late()))
    }

    /// Interrupts the machine if the run is cancelled, out of time or over its budget.
    fn stop_if_due(&mut self) -> bool {
        if !self.is_stop_due(false) {
            return false;
        }
        let (fault, effect) = match self.refused.take() {
            _ if self.run.log.is_cancelled() => (None, None),
            Some(refused) => (refused.fault, refused.effect),
            None => {
                let limit = units::show_duration(self.run.workflow.limits().time);
                let full = self.run.desk().filter(|desk| desk.is_full()).map(|_| Desk::overflow());
                let fault = full.unwrap_or_else(|| Limits::exceeded("time", "more time", limit));
                (Some(fault), self.flights.by_id.keys().min().cloned())
            }
        };
        let interruption = Interruption { slice: self.player.slices, fault, effect };
        let record = Record { kind: Kind::Interrupt, body: Some(to_json(&interruption)), ..Record::default() };
        self.run.record(record, None, Extra::default(), false);
        self.interrupt(interruption, None);
        true
    }

    pub fn interrupt(&mut self, interruption: Interruption, site: Option<Arc<Site>>) {
        self.run.stopping.store(true, Ordering::Release);
        self.flights.is_urgent = true;
        let ending = self.ending(interruption, site);
        self.player.interrupt(ending);
    }

    fn ending(&self, interruption: Interruption, site: Option<Arc<Site>>) -> Ending {
        let site = site.or_else(|| Some(self.flights.by_id.get(interruption.effect.as_ref()?)?.site.clone()));
        let located = |fault: Fault| Diagnostic { place: site.map(|site| site.place.clone()), ..fault.into() };
        interruption.fault.map_or(Ending::Cancelled, |fault| Ending::Failed(Box::new(located(fault))))
    }

    /// Shows what a module says that it left out, which most workflows would never look at.
    fn warn(&self, outcome: &Outcome, site: &Site) {
        if let Outcome::Result(result) = outcome
            && let Some(Value::List(warnings)) = result.metadata.get("warnings")
        {
            for warning in warnings.iter() {
                let warning = Diagnostic::warning("module-warning", warning.to_string()).at(site.place.clone());
                self.run.observer.event(RunEvent::Diagnostic(warning));
            }
        }
    }

    /// Records that the new events are sent, and then sends them: a crash may lose one, but repeats none.
    async fn send_events(&mut self) -> Result<(), Halt> {
        let (run, player) = (self.run, &mut self.player);
        if std::mem::replace(&mut player.sent, player.events) < player.events {
            let record = Record { kind: Kind::Sent, body: Some(player.events.to_string()), ..Record::default() };
            run.record(record, None, Extra::default(), false);
        }
        if !player.screen.unsent.is_empty() {
            run.commit().await?;
            if player.screen.claims_success() && run.log.check_cancelled() {
                player.screen.retract_success();
            }
            player.screen.unsent.drain(..).for_each(|event| run.observer.event(event));
        }
        while run.observer.is_behind() && !self.player.interrupted && !self.is_stop_due(false) {
            run.sleep(CATCH_UP).await;
        }
        Ok(())
    }

    /// Writes the run's end, or that it waits. `None` if an answer or a cancellation has cut the wait short.
    async fn settle(&mut self, mut finale: Finale) -> Option<End> {
        let waits = finale.status == RunStatus::Waiting;
        loop {
            let end = self.end(&finale);
            let heed_cancel = if waits { !self.player.interrupted } else { finale.status != RunStatus::Cancelled };
            finale = match self.run.log.settle(&end, heed_cancel).await {
                Ok(Settled::Yes) => return Some(self.close(end, finale.diagnostic).await),
                Ok(Settled::News) if waits => return None,
                Ok(Settled::News) => Finale { status: RunStatus::Cancelled, diagnostic: None },
                Err(fault) => return Some(self.break_off(fault).await),
            };
        }
    }

    /// Ends a run whose journal cannot be written. Its row is left as it is, so it can be resumed.
    async fn break_off(&mut self, fault: Fault) -> End {
        self.player.screen.unsent.retain(|event| matches!(event, RunEvent::Busy { .. } | RunEvent::Progress(_)));
        let hint = format!(
            "{}, then `promptscript resume {}`",
            fault.hint.as_deref().unwrap_or("put that right"),
            self.run.entry.id
        );
        let finale = Finale { status: RunStatus::Failed, diagnostic: Some(fault.hint(hint).into()) };
        self.close(self.end(&finale), finale.diagnostic).await
    }

    fn end(&self, finale: &Finale) -> End {
        let run = self.run;
        let error = finale.diagnostic.as_ref().filter(|_| finale.status != RunStatus::Completed);
        let mut end = End::new(Some(run.entry.id.clone()), finale.status, error);
        if finale.status == RunStatus::Waiting {
            end.waiting = run.open_waits();
        }
        end.outputs.clone_from(&self.player.screen.outputs);
        end.partial = finale.status != RunStatus::Completed && !end.outputs.is_empty();
        End {
            usage: run.budget.usage().after(run.header.planning.unwrap_or_default()),
            files: run.budget.files(),
            unknown: lock(&run.unknown).values().cloned().chain(lock(&run.past).earlier.doubts()).collect(),
            ..end
        }
    }

    /// Leaves no child behind, closes the indicators and sends the last events.
    async fn close(&mut self, end: End, diagnostic: Option<Diagnostic>) -> End {
        let (run, screen) = (self.run, &mut self.player.screen);
        self.flights.abandon_all();
        if let Some(spawner) = run.spawner.get() {
            spawner.settle().await;
        }
        screen.close(end.status == RunStatus::Completed);
        if end.status == RunStatus::Cancelled {
            screen.retract_success();
        }
        // A report is a message for the user, and not a fault in the workflow.
        let diagnostic = diagnostic.filter(|_| end.status != RunStatus::Reported);
        screen.unsent.drain(..).chain(diagnostic.map(RunEvent::Diagnostic)).for_each(|event| run.observer.event(event));
        if run.desk().is_none() {
            run.gate.tidy_up();
            run.runtime.keep_turn(run.header, &end, run.observer);
        }
        end.announce(run.observer)
    }
}

impl Run<'_> {
    /// Adds what a document's node did to the trace.
    pub fn record_step(&self, event: Event) {
        if let (Event::Step(site, step), true) = (event, self.log.keeps()) {
            self.record(
                Record { kind: Kind::Step, body: Some(to_json(&step)), ..Record::default() },
                Some(&site),
                Extra::default(),
                false,
            );
        }
    }
}
