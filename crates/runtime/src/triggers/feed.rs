//! Reading feeds: those of modules in this process, and declared modules that are polled.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use promptscript_core::{
    Arrival, Batch, BoxFuture, EcoString, EffectKind, Failure, Fault, Feed, Object, Offer, Type, Value, units,
};
use rusqlite::OptionalExtension;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::webhook::id_of;
use super::{TICK, Triggers};
use crate::adapters::{Arguments, External};
use crate::project::{Delivery, Endpoint, Route};
use crate::queue::{Incoming, is_watched};
use crate::{Runtime, lock, random_name};

const FIRST_BACKOFF: Duration = Duration::from_secs(1);
const LONGEST_BACKOFF: Duration = Duration::from_secs(60);
/// For a polled module that states no `timeout`.
const POLL_TIMEOUT: Duration = Duration::from_secs(120);

/// A feed, with the events that come from it.
pub(super) struct Source {
    /// What its cursor is kept under.
    name: EcoString,
    module: EcoString,
    /// Each as `module.event`.
    events: Vec<String>,
    feed: Arc<dyn Feed>,
}

/// Every feed of a project.
pub(super) fn sources(runtime: &Arc<Runtime>) -> Vec<Source> {
    let native = runtime.registry.names().filter_map(|name| {
        let module = runtime.registry.native(name)?;
        let feed = module.chat().map(|chat| chat as Arc<dyn Feed>).or_else(|| module.feed())?;
        let events = module.manifest().events.iter().map(|event| format!("{name}.{}", event.name)).collect();
        Some(Source { name: name.clone(), module: name.clone(), events, feed })
    });
    let polled = runtime.project().modules.iter().flat_map(|module| {
        module.deliveries.iter().filter_map(|delivery| {
            let name = format!("{}.{}", module.manifest.name, delivery.event);
            let offer = Offer::new(&name, [], Type::Any).effect(EffectKind::Read);
            let (pause, route, due) = (delivery.poll?, module.route_of(&offer).clone(), Mutex::new(Instant::now()));
            let feed =
                Arc::new(Polled { runtime: runtime.clone(), offer, route, delivery: delivery.clone(), pause, due });
            Some(Source { name: name.as_str().into(), module: module.manifest.name.clone(), events: vec![name], feed })
        })
    });
    native.chain(polled).collect()
}

/// A command or a URL that is asked for its events, as if each event were a function.
struct Polled {
    runtime: Arc<Runtime>,
    offer: Offer,
    route: Route,
    delivery: Delivery,
    pause: Duration,
    due: Mutex<Instant>,
}

impl Polled {
    async fn call(&self, cursor: Option<&str>) -> Result<Batch, Failure> {
        let (runtime, project) = (&self.runtime, self.runtime.project());
        let cursor = cursor.and_then(|cursor| Value::parse_json(cursor).ok()).map(|cursor| ("cursor", cursor));
        let arguments = Arguments { input: Value::Null, params: Object::from_iter(cursor) };
        let (key, folder) = (random_name(26), project.state("polls").map_err(crate::database::unwritable)?);
        let limits = &project.limits;
        let call = External { offer: &self.offer, arguments: &arguments, key: &key, output_dir: &folder, limits };
        let result = match &self.route.endpoint {
            Endpoint::Command(command) => call.converse(runtime.spawner()?.spawn(command, &self.route.env)?).await?,
            Endpoint::Url(url) => {
                call.post(&runtime.clients, url, self.route.key_env.as_deref(), project.root()).await?
            }
            _ => return Err(format!("{} is polled, so its module needs a `command` or a `url`", self.offer).into()),
        };
        let items = match &result.output {
            _ if !result.success() => return Err(result.error.as_str().into()),
            Value::Null => &[],
            Value::List(items) => &items[..],
            one => std::slice::from_ref(one),
        };
        let arrival = |data: &Value| Arrival {
            event: self.delivery.event.clone(),
            id: id_of(data, self.delivery.id.as_deref()),
            data: data.clone(),
            ..Arrival::default()
        };
        let cursor = result.metadata.get("cursor").map(Value::to_json_text);
        Ok(Batch { arrivals: items.iter().map(arrival).collect(), presses: Vec::new(), cursor })
    }
}

impl Feed for Polled {
    fn receive<'a>(&'a self, cursor: Option<&'a str>) -> BoxFuture<'a, Result<Batch, Failure>> {
        Box::pin(async move {
            let due = *lock(&self.due);
            sleep_until(due).await;
            let limit = self.route.timeout.unwrap_or(POLL_TIMEOUT);
            let late = |_| format!("{} timed out after {}", self.offer, units::show_duration(limit)).into();
            let batch = timeout(limit, self.call(cursor)).await.unwrap_or_else(|elapsed| Err(late(elapsed)));
            *lock(&self.due) = Instant::now() + self.pause;
            batch
        })
    }
}

impl Triggers {
    /// Reads a feed for as long as anything waits for it.
    pub(super) async fn read_feed(self: Arc<Self>, source: Source) {
        let mut backoff = FIRST_BACKOFF;
        loop {
            let failure = self.read_batch(&source).await.err();
            let fault = failure.as_ref().map(|failure| Fault::new("unavailable-feed", failure.message.clone()));
            source.events.iter().for_each(|event| self.note(event, fault.as_ref()));
            backoff = match failure {
                None => FIRST_BACKOFF,
                Some(failure) => {
                    sleep(backoff.max(failure.retry_after.unwrap_or_default())).await;
                    (backoff * 2).min(LONGEST_BACKOFF)
                }
            };
        }
    }

    /// The cursor moves on only once all of a batch is on the disk, so what a crash cuts short comes again.
    async fn read_batch(self: &Arc<Self>, source: &Source) -> Result<(), Failure> {
        let (is_wanted, cursor) = self.ledger.read(|db| {
            let mut is_wanted =
                db.prepare_cached("SELECT 1 FROM questions WHERE module = ?")?.exists([source.name.as_str()])?;
            for event in &source.events {
                is_wanted |= is_watched(db, event)?;
            }
            let mut cursor = db.prepare_cached("SELECT cursor FROM cursors WHERE feed = ?")?;
            Ok((is_wanted, cursor.query_row([source.name.as_str()], |row| row.get::<_, String>(0)).optional()?))
        })?;
        if !is_wanted {
            sleep(TICK).await;
            return Ok(());
        }
        let batch = source.feed.receive(cursor.as_deref()).await?;
        for press in &batch.presses {
            self.take_press(&source.module, press).await?;
        }
        for arrival in batch.arrivals {
            if !self.take_as_answer(&source.module, &arrival).await? {
                self.take_arrival(&source.module, arrival).await?;
            }
        }
        if let Some(moved) = batch.cursor.filter(|moved| cursor.as_ref() != Some(moved)) {
            let name = source.name.clone();
            self.ledger
                .write(move |db| Ok(db.execute("REPLACE INTO cursors VALUES (?, ?)", [name.as_str(), &moved])?))
                .await?;
        }
        Ok(())
    }

    async fn take_arrival(&self, module: &str, arrival: Arrival) -> Result<(), Fault> {
        let Arrival { event, id, chat, data, attachment, .. } = arrival;
        let mut incoming = Incoming { id: Some(id), attachment, ..self.incoming(&format!("{module}.{event}"), data) };
        incoming.trigger.chat = chat.or(incoming.trigger.chat);
        let room = self.room();
        match self.ledger.sync(move |db| incoming.offer(db, room)).await {
            // It would never fit, and would keep back all that comes after it.
            Err(error) if error.code == "too-large" => tracing::warn!(%error, "an event was dropped"),
            offered => offered.map(|_| self.news.notify_one())?,
        }
        Ok(())
    }
}
