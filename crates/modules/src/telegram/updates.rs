//! Long polling: what people have written to the bot, and the buttons that they have pressed.

use std::time::{Duration, SystemTime};

use promptscript_core::{Arrival, Attachment, Batch, BoxFuture, EcoString, Failure, Feed, Json, Press};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Bot, NEW_MESSAGE};

/// How long Telegram holds a poll while there is no news, in seconds.
const LONG_POLL: u64 = 30;
/// The least time between empty polls, in case a proxy answers them at once.
const LEAST_PAUSE: Duration = Duration::from_millis(200);
/// How long Telegram keeps an update, in seconds.
const KEPT: u64 = 86_400;
/// The fields of a message that hold a file, each with the name of one that has none.
const FILES: [(&str, &str); 6] = [
    ("document", "document"),
    ("photo", "photo.jpg"),
    ("voice", "voice.ogg"),
    ("audio", "audio.mp3"),
    ("video", "video.mp4"),
    ("video_note", "video.mp4"),
];

/// Asking for the updates from `offset` on makes Telegram forget all earlier ones.
///
/// It holds only for one bot, and not for long: after a quiet week, ids start again from a random number.
#[derive(Serialize, Deserialize)]
struct Cursor {
    bot: String,
    offset: i64,
    at: u64,
}

impl Feed for Bot {
    fn receive<'a>(&'a self, cursor: Option<&'a str>) -> BoxFuture<'a, Result<Batch, Failure>> {
        Box::pin(async move {
            let token = self.api.token()?;
            // The part before the colon is the bot's public id.
            let bot = token.split_once(':').map_or("", |(id, _)| id);
            let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
            let mut params = json!({"timeout": LONG_POLL, "allowed_updates": ["message", "callback_query"]});
            let cursor = cursor.and_then(|cursor| serde_json::from_str::<Cursor>(cursor).ok());
            if let Some(cursor) = cursor.filter(|cursor| cursor.bot == bot && now < cursor.at + KEPT) {
                params["offset"] = cursor.offset.into();
            }
            let soonest = tokio::time::Instant::now() + LEAST_PAUSE;
            let updates = self.api.call("getUpdates", &params).await?;
            let updates = updates.as_array().ok_or("Telegram's answer holds no list of updates")?;

            let mut batch = Batch::default();
            for update in updates {
                let id = format!("{bot} {}", update["update_id"]);
                batch.presses.extend(self.press(&id, &update["callback_query"]));
                batch.arrivals.extend(self.arrival(id, &update["message"]));
            }
            let newest = updates.iter().filter_map(|update| update["update_id"].as_i64()).max();
            match newest.map(|newest| newest.saturating_add(1)).filter(|offset| params["offset"] != *offset) {
                Some(offset) => batch.cursor = serde_json::to_string(&Cursor { bot: bot.into(), offset, at: now }).ok(),
                None => tokio::time::sleep_until(soonest).await,
            }
            Ok(batch)
        })
    }
}

fn id_of(user_or_chat: &Json) -> Option<EcoString> {
    Some(user_or_chat["id"].as_i64()?.to_string().into())
}

fn attachment(message: &Json) -> Option<Attachment> {
    FILES.into_iter().find_map(|(field, usual_name)| {
        // A photo comes in several sizes, the largest last.
        let file = message[field].as_array().map_or(Some(&message[field]), |sizes| sizes.last())?;
        let name = file["file_name"].as_str().unwrap_or(usual_name).into();
        Some(Attachment { id: file["file_id"].as_str()?.into(), name })
    })
}

impl Bot {
    /// The id of a user whom the project lists. No bot counts, or two could answer each other for ever.
    fn allowed(&self, user: &Json) -> Option<EcoString> {
        let (id, name) = (id_of(user)?, user["username"].as_str().map(str::to_lowercase));
        let is_listed = self.allow.iter().any(|listed| id == *listed || name.as_ref() == Some(listed));
        if !is_listed {
            tracing::warn!(sender = %id, "someone wrote on Telegram who is not in `allow` under [modules.telegram]");
        }
        (is_listed && user["is_bot"] != true).then_some(id)
    }

    fn arrival(&self, id: String, message: &Json) -> Option<Arrival> {
        let (user, chat) = (&message["from"], id_of(&message["chat"])?);
        let (sender, attachment) = (self.allowed(user)?, attachment(message));
        let text = message["text"].as_str().or(message["caption"].as_str());
        let place = &message["location"];
        let location = place.is_object().then(|| json!({"lat": place["latitude"], "lon": place["longitude"]}));
        if text.is_none() && attachment.is_none() && location.is_none() {
            return None;
        }
        let data = json!({
            "text": text.unwrap_or_default(),
            "from": sender,
            "name": user["first_name"],
            "username": user["username"],
            "chat": chat,
            "file": null,
            "location": location,
            "quoted": message["reply_to_message"]["text"],
        });
        let sender = text.map(|_| sender);
        Some(Arrival { event: NEW_MESSAGE.into(), id, chat: Some(chat), sender, data: data.into(), attachment })
    }

    fn press(&self, id: &str, query: &Json) -> Option<Press> {
        let (message, token) = (&query["message"], query["data"].as_str()?.into());
        let receipt = json!({"query": query["id"], "message": message["message_id"]}).into();
        Some(Press {
            id: id.into(),
            chat: id_of(&message["chat"])?,
            sender: self.allowed(&query["from"])?,
            token,
            receipt,
        })
    }
}
