//! A run's driver and door as a state machine: the same inputs, turn by turn, give the same turns.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use promptscript_core::{BoxFuture, Diagnostic, Fault, SEMANTICS, Status};

use super::desk::{Desk, Want};
use super::shelf;
use super::wire::{Batch, Errand, Message, Order, Report, Said, Standing};
use crate::engine::driver::Driver;
use crate::engine::past::{Past, parse};
use crate::engine::resume::superseded;
use crate::engine::run::{Basis, Post, Run};
use crate::journal::Ledger;
use crate::report::{End, Observer, RunEvent, RunStatus};
use crate::{Runtime, Workflow, lock};

/// How many errands of one run are out at once. More would make a turn too large for a cluster to take.
const MOST_ERRANDS: usize = 500;

/// Something that has happened to a run since its last turn.
pub enum Input {
    Report(u32, Box<Report>),
    /// A timer has run out.
    Rang(u32),
    Message(Message),
    Cancel,
}

/// What a cluster must do for a run, all of it or none. Errands and timers share their numbers.
#[derive(Default)]
pub struct Turn {
    /// To add to the history, before the errands. Most batches travel in an errand instead.
    pub batch: Option<Batch>,
    /// To list the run under from now on.
    pub standing: Option<Standing>,
    /// To carry out at most once each. Each needs a report, even if it is withdrawn or lost.
    pub errands: Vec<Errand>,
    pub timers: Vec<(u32, Duration)>,
    /// The errands and timers to cancel.
    pub withdrawn: Vec<u32>,
    /// With this, it is the last turn.
    pub ended: Option<RunStatus>,
}

/// One run in a cluster.
pub struct Coordinator {
    desk: Arc<Desk>,
    stage: Stage,
    standing: Standing,
    /// The errands that have yet to report, and whether each is lively.
    out: BTreeMap<u32, bool>,
    /// What the last batch said: how the run rested, and whether it was lively.
    told: (Option<Box<End>>, bool),
}

enum Stage {
    Driving(BoxFuture<'static, End>),
    /// It has its end, which is told once no errand is left, so that no child outlives the run.
    Ending(Box<End>),
}

struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Release);
    }
}

impl Coordinator {
    pub fn new(runtime: Arc<Runtime>, order: Order) -> Self {
        let inherited = order.earlier.iter().flat_map(|(_, files)| files.iter().cloned());
        let files = inherited.chain(shelf::supplied(&order.header));
        let desk = Arc::new(Desk::new(order.home.clone(), shelf::hash_of_program(&order.pins), files));
        let (standing, own_desk) = (order.standing(), desk.clone());
        let driving = async move {
            let run = order.run.clone();
            drive(&runtime, order, &own_desk).await.unwrap_or_else(|fault| {
                let error = Diagnostic::from(fault);
                own_desk.event(RunEvent::Diagnostic(error.clone()));
                End::new(Some(run), RunStatus::Failed, Some(&error))
            })
        };
        Self { desk, stage: Stage::Driving(Box::pin(driving)), standing, out: BTreeMap::new(), told: (None, false) }
    }

    /// Takes the run as far as it can go. `now` is in milliseconds since 1970, and `is_full` ends a
    /// run whose history is running out of room.
    pub fn turn(&mut self, now: i64, is_full: bool, inputs: Vec<Input>) -> Turn {
        let desk = self.desk.clone();
        let mut state = lock(&desk.state);
        (state.now, state.is_full, state.yields) = (now.max(state.now), is_full, 0);
        drop(state);
        // Whoever reads the history takes a run to be going on after a message, until a batch says otherwise.
        let (mut must_tell, mut give_up) = (false, false);
        for input in inputs {
            must_tell |= matches!(input, Input::Message(_) | Input::Cancel);
            match input {
                Input::Report(number, report) => {
                    self.out.remove(&number);
                    desk.reply(number, *report);
                }
                Input::Rang(number) => desk.reply(number, Report::default()),
                Input::Message(Message { said: Said::Answer { question, answer, .. }, .. }) => {
                    desk.slate.answer(&question, &answer);
                    desk.slate.signals().raise(false);
                }
                Input::Message(Message { said: Said::GiveUp, .. }) => give_up = true,
                Input::Cancel => desk.slate.signals().raise(true),
            }
        }
        self.poll();
        let rest = lock(&desk.state).rest.take();
        match rest {
            Some(rest) if give_up => {
                let (status, error) = (RunStatus::Cancelled, Some((&superseded()).into()));
                self.stage = Stage::Ending(Box::new(End { status, error, waiting: Vec::new(), ..rest }));
                self.collect(None, must_tell)
            }
            rest => self.collect(rest, must_tell),
        }
    }

    /// Polls the driver until it has nothing more to do. No executor has a say in the order.
    fn poll(&mut self) {
        let woken = Arc::new(Woken(AtomicBool::new(true)));
        let waker = Waker::from(woken.clone());
        while let Stage::Driving(driving) = &mut self.stage
            && woken.0.swap(false, Ordering::AcqRel)
        {
            lock(&self.desk.state).rest = None;
            if let Poll::Ready(end) = driving.as_mut().poll(&mut Context::from_waker(&waker)) {
                self.stage = Stage::Ending(Box::new(end));
            }
        }
    }

    /// Empties the desk.
    fn collect(&mut self, rest: Option<End>, must_tell: bool) -> Turn {
        let state = &mut *lock(&self.desk.state);
        let mut turn = Turn { withdrawn: std::mem::take(&mut state.withdrawn), ..Turn::default() };
        let mut room = MOST_ERRANDS.saturating_sub(self.out.len());
        let fits = |_: &u32, want: &mut Want| {
            matches!(want, Want::Timer(_)) || room.checked_sub(1).map(|left| room = left).is_some()
        };
        for (number, want) in state.wanted.extract_if(.., fits) {
            match want {
                Want::Timer(duration) => turn.timers.push((number, duration)),
                Want::Errand(errand) => turn.errands.push(*errand),
            }
        }
        self.out.extend(turn.errands.iter().map(|errand| (errand.number, errand.lively)));

        let end = match &self.stage {
            Stage::Driving(_) => rest,
            Stage::Ending(end) => {
                state.waiting.clear();
                self.out.is_empty().then(|| End::clone(end)).inspect(|end| turn.ended = Some(end.status))
            }
        };
        let status = if state.waiting.is_empty() { RunStatus::Running } else { RunStatus::Waiting };
        let batch = Batch {
            records: self.desk.slate.take_records(),
            waiting: (state.waiting != self.standing.waiting).then(|| state.waiting.clone()),
            end: end.map(|end| Box::new(End { outputs: Vec::new(), ..end })),
            lively: self.out.values().any(|lively| *lively),
            ..std::mem::take(&mut state.batch)
        };
        if batch.waiting.is_some() || turn.ended.is_some() {
            (self.standing.status, self.standing.waiting) = (turn.ended.unwrap_or(status), state.waiting.clone());
            turn.standing = Some(self.standing.clone());
        }
        let has_news = !(batch.records.is_empty() && batch.events.is_empty() && batch.files.is_empty());
        let told = (batch.end.clone(), batch.lively);
        if has_news || must_tell || turn.standing.is_some() || told != self.told {
            self.told = told;
            match turn.errands.first_mut() {
                Some(errand) => errand.batch = Some(batch),
                None => turn.batch = Some(Batch { home: self.desk.home.clone(), ..batch }),
            }
        }
        turn
    }
}

async fn drive(runtime: &Runtime, order: Order, desk: &Desk) -> Result<End, Fault> {
    let entry = &order.entry(desk.now());
    let Order { pins, header, earlier, .. } = order;
    if header.semantics != SEMANTICS {
        let message = "the run was started by a release whose workflows mean something else than on this worker";
        return Err(Fault::new("changed-since", message).hint("use the same release on every machine"));
    }
    let workflow = &Workflow::pinned(parse(entry, Some(&pins))?, runtime);
    let past = Past { earlier: earlier.unwrap_or_default().0, ..Past::default() };
    let (post, header, log) = (Post::Coordinator(desk), &header, &desk.slate);
    let run = Run::new(Basis { post, runtime, workflow, header, entry, log, observer: desk }, past);
    Ok(Driver::new(&run)?.drive(Status::Yielded).await)
}
