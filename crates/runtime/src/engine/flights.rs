//! The effects that a run is carrying out.

use std::collections::{BTreeMap, HashMap};
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures::StreamExt;
use futures::future::{AbortHandle, AbortRegistration, Abortable};
use futures::stream::FuturesUnordered;
use promptscript_core::{BoxFuture, Effect, EffectId, Outcome, Request, Site};

use super::door::perform;
use super::past::is_unknown;
use super::run::{Halt, Run};
use crate::lock;

pub(super) type Landing = (EffectId, Result<Outcome, Halt>);

/// An effect that the machine waits for.
pub(super) struct Flight {
    pub site: Arc<Site>,
    pub is_call: bool,
    is_deadline: bool,
    abort: AbortHandle,
}

pub(super) struct Flights<'a> {
    run: &'a Run<'a>,
    /// Those that have not begun. A machine that never blocks may start and abandon any number, as with `within`.
    queued: Vec<(Request, AbortRegistration)>,
    futures: FuturesUnordered<Abortable<BoxFuture<'a, Landing>>>,
    pub by_id: HashMap<EffectId, Flight, foldhash::fast::RandomState>,
    deadlines: usize,
    /// The writes in flight that the machine has abandoned, each with its time to finish. To stop one at once
    /// would leave nobody knowing whether it happened.
    stragglers: BTreeMap<EffectId, (AbortHandle, BoxFuture<'a, ()>)>,
    /// Whether what the machine now abandons is stopped at once, because its time is up or it was cancelled.
    pub is_urgent: bool,
}

impl<'a> Flights<'a> {
    pub fn new(run: &'a Run<'a>) -> Self {
        let (queued, futures, by_id, stragglers) = Default::default();
        Self { run, queued, futures, by_id, deadlines: 0, stragglers, is_urgent: false }
    }

    pub fn start(&mut self, request: Request) {
        let (abort, registration) = AbortHandle::new_pair();
        let (is_call, is_deadline) =
            (matches!(request.effect, Effect::Call(_)), matches!(request.effect, Effect::Deadline(_)));
        self.deadlines += usize::from(is_deadline);
        self.by_id.insert(request.id.clone(), Flight { site: request.site.clone(), abort, is_call, is_deadline });
        self.queued.push((request, registration));
    }

    /// Takes out an effect whose outcome the machine is about to be given.
    pub fn land(&mut self, id: &EffectId) -> Option<Flight> {
        self.remove(id).inspect(|flight| self.is_urgent = flight.is_deadline)
    }

    fn remove(&mut self, id: &EffectId) -> Option<Flight> {
        self.by_id.remove(id).inspect(|flight| self.deadlines -= usize::from(flight.is_deadline))
    }

    pub fn abandon(&mut self, id: &EffectId) {
        let (run, Some(flight)) = (self.run, self.remove(id)) else { return };
        if let Some(at) = self.queued.iter().rposition(|(request, _)| request.id == *id) {
            self.queued.remove(at);
        } else if self.is_urgent || !lock(&run.sending).contains(id) {
            flight.abort.abort();
        } else {
            self.stragglers.insert(id.clone(), (flight.abort, run.sleep(run.grace())));
        }
    }

    /// Abandons all that a finished machine has left, and waits for the writes among it unless the run is cancelled.
    pub async fn wind_down(&mut self) {
        let mut left: Vec<_> = self.by_id.keys().cloned().collect();
        left.sort_unstable();
        left.iter().for_each(|id| self.abandon(id));
        poll_fn(|context| {
            if !self.stragglers.is_empty() {
                self.run.log.signals().driver.register(context.waker());
                self.poll(context);
            }
            if self.stragglers.is_empty() || self.run.log.is_cancelled() { Poll::Ready(()) } else { Poll::Pending }
        })
        .await
    }

    pub fn abandon_all(&mut self) {
        self.queued.clear();
        self.futures.clear();
    }

    /// Lets the effects go on, and gives the first that ends.
    pub fn poll(&mut self, context: &mut Context) -> Option<Landing> {
        for (request, registration) in self.queued.drain(..) {
            let (run, id) = (self.run, request.id.clone());
            self.futures.push(Abortable::new(Box::pin(async move { (id, perform(run, request).await) }), registration));
        }
        while let Poll::Ready(Some(ended)) = self.futures.poll_next_unpin(context) {
            let Ok((id, outcome)) = ended else { continue };
            if self.stragglers.remove(&id).is_none() {
                return Some((id, outcome));
            }
            if outcome.is_ok_and(|outcome| !is_unknown(&outcome)) {
                lock(&self.run.unknown).swap_remove(&id);
            }
        }
        // One that is no longer in flight has failed, and must not be tried again.
        self.stragglers.retain(|id, (abort, grace)| {
            let goes_on = lock(&self.run.sending).contains(id) && grace.as_mut().poll(context).is_pending();
            if !goes_on {
                abort.abort();
            }
            goes_on
        });
        None
    }

    pub fn is_empty(&self) -> bool {
        self.queued.is_empty() && self.futures.is_empty()
    }

    /// Whether nothing can happen until a person answers.
    pub fn are_waiting(&self) -> bool {
        let waiting = lock(&self.run.waits).len();
        waiting > 0 && self.stragglers.is_empty() && waiting + self.deadlines >= self.by_id.len()
    }
}
