//! Turning each queued firing into exactly one run.
//!
//! A firing stays in the queue until its run has ended, and its request id lets a later server find that run.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use promptscript_core::{Attachment, Fault, Inputs, Trigger};
use rusqlite::{Connection, OptionalExtension, params};

use super::lineup::Ticket;
use super::watches::Watch;
use super::{TICK, Triggers, blocking};
use crate::database::parse_column;
use crate::queue::Changed;
use crate::{End, RunStatus, Served, Start, Started, lock, now};

/// The pauses between the attempts to start a run, after which its event is set aside.
const PAUSES: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(2)];

struct Firing {
    request: String,
    trigger: Trigger,
    attachment: Option<Attachment>,
}

enum Claim {
    Ready(Box<Firing>),
    /// Its watch has spent its budget for the day.
    Spent,
    /// Its watch was removed.
    Gone,
}

/// What a watch may spend on a day.
struct Allowance {
    day: String,
    runs: u32,
    tokens: i64,
}

/// Reads a firing, and counts it against its watch's budget unless an earlier server did.
fn claim(db: &Connection, n: i64, watch: i64, allowance: &Allowance) -> Changed<Claim> {
    let mut query = db.prepare_cached("SELECT begun, request, event, attachment FROM firings WHERE n = ?")?;
    let read = |row: &rusqlite::Row| {
        let firing = Firing { request: row.get(1)?, trigger: parse_column(row, 2)?, attachment: parse_column(row, 3)? };
        Ok((row.get::<_, bool>(0)?, Box::new(firing)))
    };
    let Some((begun, firing)) = query.query_row([n], read).optional()? else { return Ok(Claim::Gone) };
    if !begun {
        let Allowance { day, runs, tokens } = allowance;
        let new_day = "UPDATE watches SET day = ?1, fired = 0, tokens = 0 WHERE id = ?2 AND day IS NOT ?1";
        db.prepare_cached(new_day)?.execute(params![day, watch])?;
        let charge = "UPDATE watches SET fired = fired + 1, last = ? WHERE id = ? AND fired < ? AND tokens < ?";
        if db.prepare_cached(charge)?.execute(params![now(), watch, runs, tokens])? == 0 {
            return Ok(Claim::Spent);
        }
        db.prepare_cached("UPDATE firings SET begun = 1 WHERE n = ?")?.execute([n])?;
    }
    Ok(Claim::Ready(firing))
}

fn read_tickets(db: &Connection, query: &str, params: impl rusqlite::Params) -> rusqlite::Result<Vec<Ticket>> {
    let read = |row: &rusqlite::Row| Ok(Ticket { n: row.get(0)?, watch: row.get(1)?, lane: parse_column(row, 2)? });
    db.prepare_cached(query)?.query_map(params, read)?.collect()
}

impl Triggers {
    /// Starts whatever may start, for as long as the server runs.
    pub(super) async fn dispatch(self: Arc<Self>) {
        let mut newest = 0;
        loop {
            let queued = self.tickets_after(newest).await;
            let queued =
                queued.inspect_err(|error| tracing::error!(%error, "cannot read the queue")).unwrap_or_default();
            newest = queued.last().map_or(newest, |ticket| ticket.n.max(newest));
            let (instant, today) = (Instant::now(), self.today());
            let taken = {
                let (watches, mut lineup) = (lock(&self.watches), lock(&self.lineup));
                queued.into_iter().for_each(|ticket| lineup.add(ticket, instant));
                lineup.take(instant, |watch| watches.is_open(watch, &today))
            };
            taken.into_iter().for_each(|ticket| self.spawn(self.clone().fire(ticket)));
            // Other processes queue events too, and cannot wake this one.
            let _ = tokio::time::timeout(TICK, self.news.notified()).await;
        }
    }

    /// The firings that are new, and any that were set aside before an edit, which may be their fix.
    async fn tickets_after(&self, newest: i64) -> Result<Vec<Ticket>, Fault> {
        let mut tickets = Vec::new();
        if self.reloaded.swap(false, Ordering::AcqRel) {
            let retry = "UPDATE firings SET problem = NULL WHERE problem IS NOT NULL RETURNING n, watch, lane";
            tickets = self.ledger.write(|db| Ok(read_tickets(db, retry, [])?)).await?;
            tickets.retain(|ticket| ticket.n <= newest);
            tickets.sort_by_key(|ticket| ticket.n);
        }
        let new = "SELECT n, watch, lane FROM firings WHERE n > ? AND problem IS NULL ORDER BY n";
        tickets.extend(self.ledger.read(|db| read_tickets(db, new, [newest]))?);
        Ok(tickets)
    }

    async fn fire(self: Arc<Self>, ticket: Ticket) {
        let (n, id, day) = (ticket.n, ticket.watch, self.today());
        let watch = lock(&self.watches).get(id);
        let runs = watch.as_ref().and_then(|watch| self.daily_budget(watch)).unwrap_or(u32::MAX);
        let tokens = i64::try_from(self.settings().daily_tokens).unwrap_or(i64::MAX);
        let allowance = Allowance { day: day.clone(), runs, tokens };
        let (firing, watch) = match (self.ledger.write(move |db| claim(db, n, id, &allowance)).await, watch) {
            (Ok(Claim::Ready(firing)), Some(watch)) => (firing, watch),
            (Ok(Claim::Spent), Some(watch)) => {
                if lock(&self.watches).spend(id, day) {
                    tracing::warn!(workflow = %watch.file, line = watch.line(), "a watch has spent its daily budget");
                }
                return lock(&self.lineup).put_back(ticket);
            }
            (Ok(_), _) => return self.release(&ticket),
            (Err(_), _) => {
                tokio::time::sleep(PAUSES[1]).await;
                return lock(&self.lineup).put_back(ticket);
            }
        };
        let started = self.start_or_set_aside(n, &watch, &firing).await;
        let Some(started) = started else { return self.release(&ticket) };
        let served = Served {
            run: started.run.clone(),
            workflow: watch.workflow.source().name().into(),
            session: None,
            trigger: Some(firing.trigger),
        };
        if let Some(end) = started.paused().await {
            self.finish(&ticket, &served, &end).await;
            self.release(&ticket);
        } else {
            // A person may take days, and must not hold up the chat or the schedule meanwhile.
            self.release(&ticket);
            self.finish(&ticket, &served, &started.ended().await).await;
        }
    }

    fn release(&self, ticket: &Ticket) {
        lock(&self.lineup).release(ticket, Instant::now());
        self.news.notify_one();
    }

    async fn start_or_set_aside(self: &Arc<Self>, n: i64, watch: &Watch, firing: &Firing) -> Option<Started> {
        let mut pauses = PAUSES.into_iter();
        let fault = loop {
            match (self.start_run(watch, firing).await, pauses.next()) {
                (Ok(started), _) => return Some(started),
                (Err(_), Some(pause)) => tokio::time::sleep(pause).await,
                (Err(fault), None) => break self.runtime().secrets.fault(fault),
            }
        };
        tracing::warn!(workflow = %watch.file, line = watch.line(), error = %fault.code, "an event was set aside");
        self.apologise(&firing.request, &firing.trigger, &fault);
        let set_aside = "UPDATE firings SET begun = 0, problem = ? WHERE n = ?";
        let _ = self.ledger.write(move |db| Ok(db.execute(set_aside, params![fault.advice(), n])?)).await;
        None
    }

    async fn start_run(&self, watch: &Watch, firing: &Firing) -> Result<Started, Fault> {
        let event = watch.declared().event.clone();
        let trigger = Trigger { event, handler: Some(watch.handler), ..firing.trigger.clone() };
        let mut inputs = Inputs { event: Some(trigger), ..Inputs::default() };
        if let Some(attachment) = &firing.attachment {
            self.attach(&firing.request, attachment, &mut inputs).await?;
        }
        let start = Start { inputs, request_id: Some(firing.request.clone()), from_outside: true, ..Start::default() };
        self.hub.start(watch.workflow.clone(), start).await.map_err(Fault::first_of)
    }

    /// Sees to what a run's end brings about, which an earlier server may not have lived to do.
    async fn finish(self: &Arc<Self>, &Ticket { n, watch, .. }: &Ticket, served: &Served, end: &End) {
        if matches!(end.status, RunStatus::Running | RunStatus::Interrupted | RunStatus::Waiting) {
            return;
        }
        self.hear_end(served, end);
        if let Ok(tokens @ 1..) = i64::try_from(end.usage.tokens) {
            let spend = "UPDATE watches SET tokens = tokens + ? WHERE id = ?";
            let _ = self.ledger.write(move |db| Ok(db.prepare_cached(spend)?.execute([tokens, watch])?)).await;
        }
        lock(&self.finished).push(n);
    }

    /// Takes the firings whose runs have ended out of the queue.
    pub(super) async fn forget_finished(&self) -> Result<(), Fault> {
        let finished = std::mem::take(&mut *lock(&self.finished));
        if finished.is_empty() {
            return Ok(());
        }
        // A run that changes nothing is never synced, so a power cut could lose both it and its event.
        let runtime = self.runtime().clone();
        blocking(move || sync_journal(runtime.project())).await.map_err(crate::database::unwritable)?;
        let forget = move |db: &Connection| {
            let mut delete = db.prepare_cached("DELETE FROM firings WHERE n = ?")?;
            Ok(finished.iter().try_for_each(|n| delete.execute([n]).map(drop))?)
        };
        self.ledger.write(forget).await
    }
}

/// Syncs the journal's write-ahead log, which holds no lock that closing it would drop. A checkpoint syncs the rest.
fn sync_journal(project: &crate::Project) -> std::io::Result<()> {
    match std::fs::File::open(project.state("")?.join(format!("{}-wal", crate::journal::FORMAT.file))) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(()),
        log => log?.sync_all(),
    }
}
