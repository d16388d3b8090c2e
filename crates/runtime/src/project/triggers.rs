//! The `[triggers]` table, and the tables that declare a module's events.

use std::num::{NonZero, NonZeroU32, NonZeroUsize};
use std::time::Duration;

use promptscript_core::{EcoString, EventOffer, Fault, units};
use serde::Deserialize;

/// The header that GitHub signs in.
const SIGNATURE_HEADER: &str = "x-hub-signature-256";

/// What each watch may do while a server runs.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TriggerSettings {
    /// How many runs it may start in a day, if the project says.
    pub daily_budget: Option<u32>,
    /// How many tokens its runs may use in a day.
    pub daily_tokens: u64,
    /// How many of its events may wait for their turn.
    pub queue: NonZeroU32,
    /// How many of its runs may be at work at once.
    pub concurrency: NonZeroUsize,
    /// How many runs one chat may start in a minute.
    pub chat_rate: NonZeroU32,
    /// How long a file must stay the same before it counts as new.
    #[serde(with = "units::duration")]
    pub settle: Duration,
}

impl Default for TriggerSettings {
    fn default() -> Self {
        Self {
            daily_budget: None,
            daily_tokens: 10_000_000,
            queue: const { NonZero::new(10_000).unwrap() },
            concurrency: const { NonZero::new(16).unwrap() },
            chat_rate: const { NonZero::new(100).unwrap() },
            settle: Duration::from_secs(2),
        }
    }
}

/// How one of a declared module's events reaches a server.
#[derive(Clone, Debug)]
pub struct Delivery {
    pub event: EcoString,
    pub webhook: Option<Signing>,
    /// How often the module is asked for news.
    pub poll: Option<Duration>,
    /// The dotted path of the field that tells one event from another.
    pub id: Option<String>,
}

/// How a webhook's sender proves who it is.
#[derive(Clone, Debug)]
pub enum Signing {
    Signed {
        secret_env: String,
        header: String,
    },
    /// The project has said that anyone may send it.
    Unsigned,
    /// The project has not said, so nothing is accepted.
    Unsettled,
}

impl Delivery {
    /// The variable that holds the secret of its webhook.
    pub fn secret_env(&self) -> Option<&str> {
        match &self.webhook {
            Some(Signing::Signed { secret_env, .. }) => Some(secret_env),
            _ => None,
        }
    }
}

/// `[modules.NAME.events.NAME]`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct EventTable {
    description: String,
    webhook: bool,
    secret_env: Option<String>,
    signature_header: Option<String>,
    unsigned: bool,
    poll: Option<String>,
    id: Option<String>,
    reply_to: Option<EcoString>,
}

impl EventTable {
    pub fn offer(&self, name: &EcoString) -> EventOffer {
        let (description, reply_to) = (self.description.clone(), self.reply_to.clone());
        EventOffer { name: name.clone(), description, params: Vec::new(), reply_to }
    }

    pub fn delivery(&self, name: &EcoString) -> Result<Delivery, Fault> {
        let invalid = |why: &str| Fault::new("invalid-project", format!("in the event `{name}`, {why}"));
        let poll = self.poll.as_deref().map(units::parse_duration).transpose().map_err(|why| invalid(&why))?;
        if poll.is_some_and(|pause| pause.is_zero()) {
            return Err(invalid("`poll` is no time at all").hint("write a pause between calls, such as \"5m\""));
        }
        let header = self.signature_header.as_deref().unwrap_or(SIGNATURE_HEADER).to_ascii_lowercase();
        let signing = match (self.secret_env.clone(), self.unsigned) {
            (Some(_), true) => return Err(invalid("`unsigned` contradicts `secret_env`").hint("remove one of them")),
            (Some(secret_env), false) => Signing::Signed { secret_env, header },
            (None, true) => Signing::Unsigned,
            (None, false) => Signing::Unsettled,
        };
        Ok(Delivery { event: name.clone(), webhook: self.webhook.then_some(signing), poll, id: self.id.clone() })
    }
}
