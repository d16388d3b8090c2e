//! The durable queue of events, which runs and triggers both add to. It knows neither.

mod ledger;
mod runs;

use std::sync::Arc;

use promptscript_core::{Attachment, EcoString, Fault, File, Object, Trigger, Value, units};
use rusqlite::{Connection, params};
use serde::{Deserialize, Serialize};

pub(crate) use self::ledger::{Changed, Ledger, Written};
pub(crate) use self::runs::{caused, emit, is_heard, stamp, wrote};
use crate::database::parse_column;
use crate::{now, random_name, to_json};

/// The event of a schedule.
pub(crate) const TIME: &str = "time";
/// The event of a watched folder.
pub(crate) const NEW_FILE: &str = "folder.new_file";
/// The code of the fault for a queue that is full.
pub(crate) const OVERLOADED: &str = "overloaded";
/// How many watches may fire one after another because of one event.
const LONGEST_CHAIN: usize = 8;
const LARGEST_EVENT: usize = 16 << 20;
pub(crate) const DAY: i64 = 86_400_000;

/// An event on its way into the queue.
#[derive(Clone, Default)]
pub(crate) struct Incoming {
    /// Its `causes` are those of the run that brought it about.
    pub trigger: Trigger,
    pub id: Option<String>,
    pub attachment: Option<Attachment>,
}

/// What the firings that go one at a time have in common.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Lane {
    Chat { workflow: EcoString, module: EcoString, chat: EcoString },
    Timer(i64),
}

/// Refuses an event whose data takes this many bytes, if that is too many.
pub(crate) fn check_size(event: &str, size: usize) -> Result<(), Fault> {
    if size <= LARGEST_EVENT {
        return Ok(());
    }
    Err(Fault::new(
        "too-large",
        format!("the `{event}` event is larger than {}", units::show_size(LARGEST_EVENT as u64)),
    ))
}

pub(crate) fn set_file(trigger: &mut Trigger, file: Arc<File>) {
    if let Value::Object(fields) = &mut trigger.data {
        fields.insert("file", file);
    }
}

/// A name without the case and underscores that the languages spell it with.
pub(crate) fn plain(name: &str) -> String {
    name.replace('_', "").to_lowercase()
}

/// The value at a dotted path.
pub(crate) fn at_path<'a>(value: &'a Value, path: &str) -> Option<&'a Value> {
    let field = |value: &'a Value, name| if let Value::Object(fields) = value { fields.get(name) } else { None };
    path.split('.').try_fold(value, field).filter(|found| !found.is_null())
}

/// Notes an id, and tells whether this is the first time.
pub(crate) fn is_new(db: &Connection, id: &str) -> rusqlite::Result<bool> {
    let (hash, now) = (blake3::hash(id.as_bytes()), now());
    let hash = &hash.as_bytes()[..16];
    if db.prepare_cached("INSERT OR IGNORE INTO seen VALUES (?, ?)")?.execute(params![hash, now])? > 0 {
        return Ok(true);
    }
    // A polled module may list an item for longer than ids are kept.
    db.prepare_cached("UPDATE seen SET at = ? WHERE hash = ? AND at < ?")?.execute(params![now, hash, now - DAY])?;
    Ok(false)
}

/// Whether any watch waits for an event.
pub(crate) fn is_watched(db: &Connection, event: &str) -> rusqlite::Result<bool> {
    db.prepare_cached("SELECT 1 FROM watches WHERE event = ?")?.exists([plain(event)])
}

/// Whether a handler is sure to pass over an event, so that no run need start. The run has the last word on the rest.
fn is_filtered_out(filters: &Object, data: &Value) -> bool {
    filters.iter().any(|(path, wanted)| match (at_path(data, path), data) {
        (Some(found), _) => {
            let listed = if let Value::List(any) = wanted { &any[..] } else { &[] };
            listed.iter().chain([wanted]).all(|wanted| wanted.to_text() != found.to_text())
        }
        (None, Value::Object(fields)) => {
            let first = plain(path.split('.').next().unwrap_or_default());
            let may_be_added = matches!(first.as_str(), "chat" | "file");
            !wanted.is_null() && !may_be_added && fields.iter().all(|(name, _)| plain(name) != first)
        }
        (None, _) => false,
    })
}

impl Incoming {
    pub fn new(event: &str, data: impl Into<Value>) -> Self {
        Self { trigger: Trigger { event: event.into(), data: data.into(), ..Trigger::default() }, ..Self::default() }
    }

    /// Queues it for every watch of its event, or for none if one has no `room`. False if its id has been seen.
    pub fn offer(&self, db: &Connection, room: u32) -> Changed<bool> {
        if let Some(id) = &self.id
            && !is_new(db, &format!("{} {id}", self.trigger.event))?
        {
            return Ok(false);
        }
        let mut query = db.prepare_cached("SELECT id FROM watches WHERE event = ? ORDER BY id")?;
        let watches = query.query_map([plain(&self.trigger.event)], |row| row.get(0))?;
        for watch in watches.collect::<Result<Vec<i64>, _>>()? {
            self.offer_to(db, watch, room)?;
        }
        Ok(true)
    }

    /// Queues it for one watch, unless that one filters it out or brought it about.
    pub fn offer_to(&self, db: &Connection, watch: i64, room: u32) -> Changed<()> {
        let Trigger { event, chat, data, causes, .. } = &self.trigger;
        let mut query = db.prepare_cached("SELECT workflow, filters, queued FROM watches WHERE id = ?")?;
        let (workflow, filters, queued): (String, Value, u32) =
            query.query_row([watch], |row| Ok((row.get(0)?, parse_column(row, 1)?, row.get(2)?)))?;
        if causes.last() == Some(&watch) || matches!(&filters, Value::Object(all) if is_filtered_out(all, data)) {
            return Ok(());
        }
        if causes.len() >= LONGEST_CHAIN {
            tracing::warn!(workflow, %event, "an event was dropped: {LONGEST_CHAIN} watches in a row had led to it");
            return Ok(());
        }
        if queued >= room {
            let message = format!("{queued} `{event}` events are already waiting for {workflow}");
            let hint = "try again later, or raise `queue` under [triggers] in promptscript.toml";
            return Err(Fault::new(OVERLOADED, message).hint(hint).into());
        }
        check_size(event, data.size())?;
        let module = event.split('.').next().unwrap_or_default();
        let lane = match chat {
            _ if event == TIME => Some(Lane::Timer(watch)),
            Some(chat) => Some(Lane::Chat { workflow: workflow.into(), module: module.into(), chat: chat.clone() }),
            None => None,
        };
        let fired = Trigger { causes: [causes.as_slice(), &[watch]].concat(), ..self.trigger.clone() };
        let request = format!("event-{}", random_name(20));
        let insert = "INSERT INTO firings (request, watch, lane, at, attachment, event) VALUES (?, ?, ?, ?, ?, ?)";
        let (lane, attachment) = (lane.as_ref().map(to_json), self.attachment.as_ref().map(to_json));
        db.prepare_cached(insert)?.execute(params![request, watch, lane, now(), attachment, to_json(&fired)])?;
        Ok(())
    }
}
