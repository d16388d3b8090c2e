//! `telegram`: a bot that sends messages and files, and hears from the people whom the project lists.

mod api;
mod updates;

use std::sync::Arc;

use promptscript_core::{
    Attachment, BoxFuture, CallResult, Chat, EcoString, EventOffer, Failure, Fault, Invocation, Manifest, Module,
    Offer, Param, Post, Press, Type, Value,
};
use serde::Deserialize;
use serde_json::json;
use url::Url;

use self::api::Api;
use crate::settings::Table;
use crate::{Arguments, nothing_to};

const SERVER: &str = "https://api.telegram.org";
const NEW_MESSAGE: &str = "new_message";

pub struct Telegram {
    manifest: Arc<Manifest>,
    bot: Arc<Bot>,
}

struct Bot {
    api: Api,
    home: Option<EcoString>,
    /// The ids and the user names, in lower case, of those who may write to it.
    allow: Vec<String>,
    replies: bool,
}

/// A user or a chat, as a setting names it.
#[derive(Deserialize)]
#[serde(untagged, expecting = "write a number, or a name in quotes")]
enum Id {
    Number(i64),
    Name(String),
}

impl Id {
    fn text(self) -> String {
        match self {
            Self::Number(id) => id.to_string(),
            Self::Name(name) => name,
        }
    }
}

impl Telegram {
    pub fn read(table: &mut Table) -> Result<Self, Fault> {
        let server = table.url("url")?.unwrap_or_else(|| Url::parse(SERVER).expect("it is an address"));
        let api = Api::new(server, table.get("token_env")?.unwrap_or_else(|| "TELEGRAM_BOT_TOKEN".into()));
        let allow = table.get::<Vec<Id>>("allow")?.unwrap_or_default().into_iter();
        let allow: Vec<_> = allow.map(|id| id.text().trim_start_matches('@').to_lowercase()).collect();
        if allow.iter().any(|name| name.contains('*')) {
            return Err(table.invalid("allow", "it takes no patterns, since whoever may write may also approve"));
        }
        let home = table.get::<Id>("chat")?.map(|id| id.text().into());
        let bot = Bot { api, home, allow, replies: table.get("reply")?.unwrap_or(true) };
        Ok(Self { manifest: Arc::new(bot.manifest()), bot: Arc::new(bot) })
    }
}

impl Bot {
    fn manifest(&self) -> Manifest {
        let chat = Param::new("chat", Type::Text, "The chat's id. Unset, it is the chat that started the run");
        let chat = Param { from_chat: true, ..chat.required().destination().or(self.home.clone()) };
        let sending = |offer: Offer| Offer { unready: self.api.token().err(), ..offer }.param(chat.clone());
        let message = sending(Offer::new("telegram.send_message", [Type::Text, Type::File], Type::Text))
            .describe("Send a message on Telegram, as plain text. A long one goes in several parts")
            .examples(["Send it to me on Telegram", "Message the team's Telegram chat", "Notify me by Telegram"]);
        let file = sending(Offer::new("telegram.send_file", [Type::File], Type::Text))
            .describe("Send a file or a picture on Telegram")
            .examples([
                "Send the PDF to me on Telegram",
                "Post the picture in our Telegram chat",
                "Telegram me the file",
            ]);
        let event = EventOffer {
            name: NEW_MESSAGE.into(),
            description: "Someone who is allowed wrote to the bot. It has `text`, `from`, `name` and any `file`".into(),
            params: Vec::new(),
            reply_to: Some("chat".into()),
        };
        Manifest { events: vec![event], ..Manifest::new([message, file]) }
    }
}

impl Module for Telegram {
    fn manifest(&self) -> Arc<Manifest> {
        self.manifest.clone()
    }

    fn call<'a>(&'a self, call: Invocation<'a>) -> BoxFuture<'a, Result<CallResult, Failure>> {
        Box::pin(async move {
            let chat = call.words("chat").ok_or("`chat` is empty")?;
            let text = call.input.to_text();
            match call.input {
                Value::File(file) => {
                    let bytes = call.host.read(file)?;
                    self.bot.post(chat, Post::File { name: file.name(), mime: &file.mime, bytes: &bytes }).await?;
                }
                _ if text.trim().is_empty() => return Err(nothing_to("send")),
                _ => self.bot.post(chat, Post::Text(&text, &[])).await?,
            }
            Ok(CallResult::new(Type::Text, text).with("chat", chat))
        })
    }

    fn secrets(&self) -> Vec<String> {
        vec![self.bot.api.token_env.clone()]
    }

    fn chat(&self) -> Option<Arc<dyn Chat>> {
        Some(self.bot.clone())
    }
}

impl Chat for Bot {
    fn home(&self) -> Option<EcoString> {
        self.home.clone()
    }

    fn replies(&self) -> bool {
        self.replies
    }

    fn post<'a>(&'a self, chat: &'a str, post: Post<'a>) -> BoxFuture<'a, Result<(), Failure>> {
        match post {
            Post::Text(text, buttons) => Box::pin(self.api.send_text(chat, text, buttons)),
            Post::File { name, mime, bytes } => Box::pin(self.api.send_file(chat, name, mime, bytes)),
        }
    }

    fn confirm<'a>(&'a self, press: &'a Press, outcome: &'a str, closed: bool) -> BoxFuture<'a, Result<(), Failure>> {
        Box::pin(async move {
            let (receipt, text) = (press.receipt.to_json(), promptscript_core::excerpt(outcome, 90));
            let answer = json!({"callback_query_id": receipt["query"], "text": text});
            let answered = self.api.call("answerCallbackQuery", &answer).await;
            if closed {
                let markup = json!({"inline_keyboard": []});
                let edit = json!({"chat_id": press.chat, "message_id": receipt["message"], "reply_markup": markup});
                self.api.call("editMessageReplyMarkup", &edit).await?;
            }
            answered.map(drop)
        })
    }

    fn fetch<'a>(&'a self, attachment: &'a Attachment) -> BoxFuture<'a, Result<Vec<u8>, Failure>> {
        Box::pin(self.api.download(&attachment.id))
    }
}
