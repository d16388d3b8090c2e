//! The door between the walk, which is an `async fn`, and whoever drives it as a machine.

use std::collections::HashMap;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};

use promptscript_core::{Action, EffectId, Event, Outcome, Place, Request, Site};

/// How many statements run before the machine yields.
const FUEL: u32 = 128;

/// Collects what the walk hands out, and wakes the branch that an outcome is for.
#[derive(Default)]
pub struct Port(Mutex<State>);

#[derive(Default)]
struct State {
    actions: Vec<Action>,
    waiting: HashMap<EffectId, Option<Waker>>,
    arrived: HashMap<EffectId, Outcome>,
    fuel: u32,
    latest: Option<Arc<Site>>,
}

/// Locks a mutex. Only one thread walks at a time, so the lock is there only to make the walk `Send`.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Port {
    /// Hands out an effect now. Dropping the future before its outcome abandons it.
    pub fn start(&self, request: Request) -> Pending<'_> {
        let (mut state, id) = (lock(&self.0), request.id.clone());
        state.latest = Some(request.site.clone());
        state.waiting.insert(id.clone(), None);
        state.actions.push(Action::Start(request));
        Pending { port: self, id }
    }

    pub fn emit(&self, event: Event) {
        lock(&self.0).actions.push(Action::Event(event));
    }

    /// Spends the fuel of one statement, yielding first if there is none.
    pub async fn spend(&self, site: &Arc<Site>) {
        poll_fn(|context| {
            let mut state = lock(&self.0);
            let Some(left) = state.fuel.checked_sub(1) else {
                context.waker().wake_by_ref();
                return Poll::Pending;
            };
            (state.fuel, state.latest) = (left, Some(site.clone()));
            Poll::Ready(())
        })
        .await;
    }

    pub fn refuel(&self) {
        lock(&self.0).fuel = FUEL;
    }

    pub fn has_fuel(&self) -> bool {
        lock(&self.0).fuel > 0
    }

    /// Where the walk last did something.
    pub fn place(&self) -> Option<Place> {
        lock(&self.0).latest.as_ref().map(|site| site.place.clone())
    }

    pub fn deliver(&self, id: &EffectId, outcome: Outcome) {
        let mut state = lock(&self.0);
        if let Some(waker) = state.waiting.remove(id) {
            state.arrived.insert(id.clone(), outcome);
            waker.into_iter().for_each(Waker::wake);
        }
    }

    pub fn drain(&self, actions: &mut Vec<Action>) {
        actions.append(&mut lock(&self.0).actions);
    }
}

/// The outcome of an effect that has been handed out.
pub struct Pending<'a> {
    port: &'a Port,
    id: EffectId,
}

impl Future for Pending<'_> {
    type Output = Outcome;

    fn poll(self: Pin<&mut Self>, context: &mut Context) -> Poll<Outcome> {
        let mut state = lock(&self.port.0);
        if let Some(waker) = state.waiting.get_mut(&self.id) {
            *waker = Some(context.waker().clone());
        }
        state.arrived.remove(&self.id).map_or(Poll::Pending, Poll::Ready)
    }
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        let mut state = lock(&self.port.0);
        state.arrived.remove(&self.id);
        if state.waiting.remove(&self.id).is_some() {
            state.actions.push(Action::Abandon(self.id.clone()));
        }
    }
}
