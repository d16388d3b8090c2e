//! Following a run, whichever process has it.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures::{Stream, TryStreamExt, stream};
use promptscript_core::{EcoString, Fault};

use super::Hub;
use super::live::Live;
use super::spool::Stored;
use crate::report::{End, RunEvent, RunStatus};
use crate::{RunDetails, to_json};

/// How often to look at the journal, for a run that is not in this process.
const LOOK_AGAIN: Duration = Duration::from_millis(200);

/// A run that is in the journal.
pub struct Started {
    pub run: EcoString,
    hub: Arc<Hub>,
    live: Option<Arc<Live>>,
}

/// How a run ended, if it has.
fn end_of(RunDetails { info, end, .. }: RunDetails) -> Option<End> {
    info.ended.map(|_| end.unwrap_or_else(|| End::new(Some(info.run), info.status, None)))
}

impl Started {
    pub(super) fn new(hub: &Arc<Hub>, run: EcoString, live: Option<Arc<Live>>) -> Self {
        Self { run, hub: hub.clone(), live }
    }

    /// Waits until it ends or, with `None`, has a question open.
    pub async fn paused(&self) -> Option<End> {
        self.until(true).await
    }

    /// Waits until it ends, however many questions it puts.
    pub async fn ended(&self) -> End {
        self.until(false).await.expect("only a question gives no end")
    }

    async fn until(&self, asks: bool) -> Option<End> {
        let mut questions = 0;
        if let Some(live) = &self.live {
            let mut state = live.state.subscribe();
            while let Ok(state) = state.wait_for(|now| now.end.is_some() || (asks && now.questions > questions)).await {
                match &state.end {
                    Some(end) => return Some((**end).clone()),
                    None => questions = state.questions,
                }
                drop(state);
                if self.hub.runtime.details(&self.run).is_ok_and(|details| !details.info.waiting.is_empty()) {
                    return None;
                }
            }
        }
        loop {
            match self.hub.runtime.details(&self.run) {
                Ok(details) if details.info.ended.is_some() => return end_of(details),
                Ok(details) if asks && !details.info.waiting.is_empty() => return None,
                Ok(_) => tokio::time::sleep(LOOK_AGAIN).await,
                Err(fault) => return Some(End::new(Some(self.run.clone()), RunStatus::Failed, Some(&fault.into()))),
            }
        }
    }
}

/// How far a viewer has got.
struct Viewer {
    hub: Arc<Hub>,
    run: EcoString,
    after: u64,
    /// The start and the questions that it has been told of from the journal, by their ids.
    told: HashSet<EcoString>,
    finished: bool,
}

impl Viewer {
    /// The next events, once there are any. `None` after the end.
    async fn next(&mut self) -> Result<Option<Vec<Stored>>, Fault> {
        while !self.finished {
            // This comes before the reading, so that no event can slip in between.
            let here = self.hub.find(&self.run).map(|live| live.state.subscribe());
            let is_over = here.as_ref().is_some_and(|state| {
                let state = state.borrow();
                state.end.is_some() && state.unstored == 0
            });
            let page = self.hub.spool.page(&self.run, self.after)?;
            if let Some(last) = page.last().and_then(|event| event.id) {
                self.after = last;
                return Ok(Some(page));
            }
            match here {
                Some(mut state) if !is_over => drop(state.changed().await),
                _ => match self.hub.spool.last(&self.run)? {
                    Some((last, _)) if last > self.after => {}
                    Some((_, true)) => self.finished = true,
                    last => match self.recalled(last.map(|(id, _)| id))? {
                        news if news.is_empty() && !self.finished => tokio::time::sleep(LOOK_AGAIN).await,
                        news => return Ok(Some(news)),
                    },
                },
            }
        }
        Ok(None)
    }

    /// What the journal can tell of a run that another process has or had, after the `last` stored event.
    fn recalled(&mut self, last: Option<u64>) -> Result<Vec<Stored>, Fault> {
        let details = self.hub.runtime.details(&self.run)?;
        // It may have been taken up here since it was looked for, and then its own events will tell.
        if self.hub.find(&self.run).is_some_and(|live| live.state.borrow().end.is_none()) {
            return Ok(Vec::new());
        }
        let is_first = last.is_none() && self.after == 0 && self.told.insert(self.run.clone());
        let start = is_first.then(|| RunEvent::Start { run: self.run.clone() });
        let waits = details.info.waiting.iter().filter(|wait| last.is_none() && self.told.insert(wait.id.clone()));
        let passing = start.into_iter().chain(waits.cloned().map(RunEvent::Wait));
        let mut news: Vec<_> = passing.map(|event| Stored { id: None, json: to_json(&event) }).collect();
        if let Some(end) = end_of(details) {
            let outputs = end.outputs.iter().filter(|_| last.is_none()).cloned().map(RunEvent::Output);
            let events = outputs.chain([RunEvent::End(Box::new(end.clone()))]).zip(last.unwrap_or(0) + 1..);
            let unseen = events.filter(|(_, id)| *id > self.after);
            news.extend(unseen.map(|(event, id)| Stored { id: Some(id), json: to_json(&event) }));
            self.finished = true;
        }
        Ok(news)
    }
}

impl Hub {
    /// A run's events after the one with the id `after`, up to its end. A slow reader slows no run.
    ///
    /// Of a run in another process there are only the start, the questions, the outputs and the end.
    pub fn events(self: &Arc<Self>, run: &str, after: u64) -> impl Stream<Item = Result<Stored, Fault>> + use<> {
        let viewer = Viewer { hub: self.clone(), run: run.into(), after, told: HashSet::new(), finished: false };
        let pages = stream::try_unfold(viewer, |mut viewer| async move {
            Ok::<_, Fault>(viewer.next().await?.map(|page| (stream::iter(page.into_iter().map(Ok)), viewer)))
        });
        pages.try_flatten()
    }
}
