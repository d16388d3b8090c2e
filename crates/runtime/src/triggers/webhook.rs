//! Webhooks: an event is accepted only once it is known to be the sender's, and is on the disk.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use promptscript_core::{Fault, Value, decode, excerpt};
use serde::Serialize;
use sha2::Sha256;

use super::Triggers;
use crate::project::Signing;
use crate::queue::{Incoming, OVERLOADED, at_path, check_size, is_watched};
use crate::{PROJECT_FILE, random_name};

/// The headers in which a sender names a delivery, so that it can send it again.
const ID_HEADERS: [&str; 3] = ["idempotency-key", "x-github-delivery", "webhook-id"];

/// Looks a header up by its lower-case name.
type Headers<'a> = &'a (dyn Fn(&str) -> Option<String> + Sync);

/// A webhook that is in the queue.
#[derive(Clone, Debug, Serialize)]
pub struct Accepted {
    pub id: String,
    /// Whether it had been accepted before, and so starts nothing.
    pub duplicate: bool,
}

impl Signing {
    /// The secret and the header of the signature, or `None` if none is needed.
    pub(super) fn key(&self) -> Result<Option<(String, &str)>, Fault> {
        match self {
            Self::Unsigned => Ok(None),
            Self::Unsettled => Err(Fault::new("bad-signature", "this webhook has no secret, so it accepts nothing")
                .hint(format!("give its table in {PROJECT_FILE} a `secret_env`, or say `unsigned = true`"))),
            Self::Signed { secret_env, header } => match std::env::var(secret_env).unwrap_or_default().trim() {
                "" => Err(Fault::new("not-ready", "the secret of this webhook is not set")
                    .hint(format!("set the environment variable {secret_env}, and restart the server"))),
                secret => Ok(Some((secret.to_owned(), header))),
            },
        }
    }

    fn verify(&self, headers: Headers, body: &[u8]) -> Result<(), Fault> {
        let Some((secret, header)) = self.key()? else { return Ok(()) };
        let refuse = |message: &str| {
            Fault::new("bad-signature", message)
                .hint(format!("send `{header}: sha256=HEX`, with the HMAC-SHA256 of the body under the secret"))
        };
        let given = headers(header).ok_or_else(|| refuse("the request is not signed"))?;
        let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).expect("a key may have any length");
        let holds = signature(&given).is_some_and(|given| mac.chain_update(body).verify_slice(&given).is_ok());
        if holds { Ok(()) } else { Err(refuse("the signature does not match the body")) }
    }
}

/// A signature in hexadecimal or base 64, with or without the name of its hash.
fn signature(header: &str) -> Option<Vec<u8>> {
    let text = header.trim().trim_start_matches("sha256=");
    let byte = |index: usize| u8::from_str_radix(text.get(2 * index..2 * index + 2)?, 16).ok();
    if text.len() == 64 { (0..32).map(byte).collect() } else { BASE64_STANDARD.decode(text).ok() }
}

/// The id at an event's dotted `path`. An event that lacks it is known by its content.
pub(super) fn id_of(data: &Value, path: Option<&str>) -> String {
    match path.and_then(|path| at_path(data, path)).map(Value::to_string).filter(|id| !id.is_empty()) {
        Some(id) => id,
        None => blake3::hash(data.to_json_text().as_bytes()).to_hex()[..32].into(),
    }
}

impl Triggers {
    /// Takes in a webhook. `header` looks a header up by its lower-case name.
    ///
    /// The codes of the sender's faults are `unknown-event`, `bad-signature`, `invalid-json` and `overloaded`.
    pub async fn webhook(
        &self,
        module: &str,
        event: &str,
        header: Headers<'_>,
        body: &[u8],
    ) -> Result<Accepted, Fault> {
        let name = format!("{module}.{event}");
        let found = self.delivery(&name).and_then(|delivery| Some((delivery, delivery.webhook.as_ref()?)));
        let (delivery, signing) = found.ok_or_else(|| {
            Fault::new("unknown-event", format!("there is no webhook for `{}`", excerpt(&name, 80)))
                .hint(format!("declare it in {PROJECT_FILE}: [modules.NAME.events.NAME] with webhook = true"))
        })?;
        signing.verify(header, body)?;
        let _admitted = self.doorway.try_acquire().map_err(|_| {
            Fault::new(OVERLOADED, "too many webhooks are being taken in at once").hint("try again in a moment")
        })?;
        let invalid = |why: String| Fault::new("invalid-json", format!("the body is not JSON: {why}"));
        let text = decode(body).map_err(|why| invalid(why.to_string()))?;
        check_size(&name, Value::size_of_json(&text))?;
        let data = Value::parse_json(&text).map_err(|why| invalid(why.to_string()))?;

        let id = match &delivery.id {
            Some(path) => Some(id_of(&data, Some(path))),
            None => ID_HEADERS.into_iter().filter_map(header).find(|id| !id.is_empty()),
        };
        let (incoming, room) = (Incoming { id: id.clone(), ..self.incoming(&name, data) }, self.room());
        let is_new = self.ledger.sync(move |db| match is_watched(db, &name)? {
            true => incoming.offer(db, room),
            false => Err(Fault::new("unwatched-event", format!("no workflow has a handler for `{name}`"))
                .hint("add one, or fix the workflow that the server's log names")
                .into()),
        });
        let duplicate = !is_new.await?;
        self.news.notify_one();
        Ok(Accepted { id: id.unwrap_or_else(|| random_name(20).into()), duplicate })
    }
}
