//! The effects that a run is carrying out.

use std::collections::HashMap;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures::StreamExt;
use futures::future::{AbortHandle, Abortable};
use futures::stream::FuturesUnordered;
use promptscript_core::{BoxFuture, Effect, EffectId, Outcome, Request, Site};

use super::door::perform;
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
    futures: FuturesUnordered<Abortable<BoxFuture<'a, Landing>>>,
    pub by_id: HashMap<EffectId, Flight, foldhash::fast::RandomState>,
    deadlines: usize,
}

impl<'a> Flights<'a> {
    pub fn new(run: &'a Run<'a>) -> Self {
        Self { run, futures: FuturesUnordered::new(), by_id: HashMap::default(), deadlines: 0 }
    }

    pub fn start(&mut self, request: Request) {
        let ((abort, registration), run, id) = (AbortHandle::new_pair(), self.run, request.id.clone());
        let (is_call, is_deadline) =
            (matches!(request.effect, Effect::Call(_)), matches!(request.effect, Effect::Deadline(_)));
        self.deadlines += usize::from(is_deadline);
        self.by_id.insert(id.clone(), Flight { site: request.site.clone(), abort, is_call, is_deadline });
        self.futures.push(Abortable::new(Box::pin(async move { (id, perform(run, request).await) }), registration));
    }

    pub fn remove(&mut self, id: &EffectId) -> Option<Flight> {
        self.by_id.remove(id).inspect(|flight| self.deadlines -= usize::from(flight.is_deadline))
    }

    pub fn abandon(&mut self, id: &EffectId) {
        self.remove(id).inspect(|flight| flight.abort.abort());
    }

    pub fn abandon_all(&mut self) {
        self.futures.clear();
    }

    /// Lets the effects go on, and gives the first that ends.
    pub fn poll(&mut self, context: &mut Context) -> Option<Landing> {
        while let Poll::Ready(Some(ended)) = self.futures.poll_next_unpin(context) {
            if let Ok(landing) = ended {
                return Some(landing);
            }
        }
        None
    }

    pub fn is_empty(&self) -> bool {
        self.futures.is_empty()
    }

    /// Whether nothing can happen until a person answers.
    pub fn are_waiting(&self) -> bool {
        let waiting = lock(&self.run.waits).len();
        waiting > 0 && waiting + self.deadlines >= self.by_id.len()
    }
}
