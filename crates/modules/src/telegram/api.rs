//! The requests of the Bot API.

use std::time::Duration;

use promptscript_core::{Button, Failure, Json, excerpt, units};
use promptscript_net as net;
use reqwest::multipart::{Form, Part};
use reqwest::{RequestBuilder, StatusCode};
use serde_json::json;
use url::Url;

use crate::web::{self, Remote};

/// Longer than a long poll, and enough for the largest upload on a slow line.
const TIMEOUT: Duration = Duration::from_secs(300);
/// In UTF-16 units, which is the strictest way to count Telegram's 4,096 characters.
const LONGEST_MESSAGE: usize = 4096;
const LARGEST_REPLY: usize = 32 << 20;
const LARGEST_DOWNLOAD: usize = 20 << 20;
const LARGEST_UPLOAD: usize = 50 << 20;
const LARGEST_PHOTO: usize = 10 << 20;
/// How often, and for how long at most, a send waits when Telegram says that it comes too soon.
const PATIENCE: (u32, Duration) = (3, Duration::from_secs(60));

pub struct Api {
    remote: Remote,
    pub token_env: String,
}

/// A text in parts that each fit a message, cut at the end of a line or a word where one is near.
fn parts(mut text: &str) -> impl Iterator<Item = &str> {
    let next = move || {
        let mut units = 0;
        let overflow = text.char_indices().find(|(_, c)| {
            units += c.len_utf16();
            units > LONGEST_MESSAGE
        });
        let end = overflow.map_or(text.len(), |(most, _)| {
            let after = |mark| text[..most].rfind(mark).map(|at| at + 1).filter(|end| *end > most / 2);
            after('\n').or_else(|| after(' ')).unwrap_or(most)
        });
        let part;
        (part, text) = text.split_at(end);
        Some(part).filter(|part| !part.is_empty())
    };
    // Telegram refuses a message of nothing but white space.
    std::iter::from_fn(next).filter(|part| !part.trim().is_empty())
}

/// An id as the number that it is, or a channel's name.
fn chat_id(chat: &str) -> Json {
    chat.parse::<i64>().map_or_else(|_| chat.into(), Json::from)
}

impl Api {
    pub fn new(server: Url, token_env: String) -> Self {
        Self { remote: Remote::new(server, TIMEOUT), token_env }
    }

    pub fn token(&self) -> Result<String, String> {
        web::secret(&self.token_env)
    }

    fn request(&self, method: &str) -> Result<RequestBuilder, Failure> {
        Ok(self.remote.client()?.post(self.remote.url(&format!("/bot{}/{method}", self.token()?), &[])))
    }

    /// The `result` of a method that can be repeated safely.
    pub async fn call(&self, method: &str, params: &Json) -> Result<Json, Failure> {
        // A long poll whose connection has died silently must not keep the bot deaf for minutes.
        let timeout = Duration::from_secs(params["timeout"].as_u64().unwrap_or(0) + 20);
        self.result(self.request(method)?.json(params).timeout(timeout), false).await
    }

    /// If it `writes`, a failure that leaves open whether the message went is unknown.
    async fn result(&self, request: RequestBuilder, writes: bool) -> Result<Json, Failure> {
        let open =
            |failure: Failure| if writes { Failure::new(failure.message).kind(Failure::UNKNOWN) } else { failure };
        let response = request.send().await.map_err(|error| net::broken(error, writes))?;
        let status = response.status();
        let mut reply = match web::json(response, LARGEST_REPLY).await {
            Err(failure) if status.is_success() => return Err(open(failure)),
            reply => reply.unwrap_or_default(),
        };
        if reply["ok"] == true {
            return Ok(reply["result"].take());
        }
        let code = reply["error_code"].as_u64().and_then(|code| StatusCode::from_u16(code.try_into().ok()?).ok());
        let status = code.unwrap_or(status);
        let advice = match status.as_u16() {
            401 | 404 => format!(": check the token in {}", self.token_env),
            409 => ": stop the other program that reads this bot's messages, or delete its webhook".into(),
            _ if let Some(moved) = reply["parameters"]["migrate_to_chat_id"].as_i64() => {
                format!(": the chat's id is now {moved}")
            }
            _ => String::new(),
        };
        let said = reply["description"].as_str().map_or_else(|| status.to_string(), |said| excerpt(said, 300));
        let failure = Failure {
            retryable: net::is_transient(status),
            retry_after: reply["parameters"]["retry_after"].as_u64().map(Duration::from_secs),
            ..Failure::new(format!("Telegram answered `{said}`{advice}")).kind("http")
        };
        Err(if status.is_client_error() { failure } else { open(failure) })
    }

    async fn send(&self, request: impl Fn() -> Result<RequestBuilder, Failure>) -> Result<(), Failure> {
        let mut waits = 0;
        loop {
            match self.result(request()?, true).await {
                Err(Failure { retry_after: Some(pause), .. }) if waits < PATIENCE.0 && pause <= PATIENCE.1 => {
                    waits += 1;
                    tokio::time::sleep(pause).await;
                }
                sent => return sent.map(drop),
            }
        }
    }

    /// Sends plain text, with any buttons under its last part.
    pub async fn send_text(&self, chat: &str, text: &str, buttons: &[Button]) -> Result<(), Failure> {
        let parts: Vec<_> = parts(text).collect();
        for (index, part) in parts.iter().enumerate() {
            // A preview would have Telegram fetch whatever address a model was led to write.
            let mut message =
                json!({"chat_id": chat_id(chat), "text": part, "link_preview_options": {"is_disabled": true}});
            if index + 1 == parts.len() && !buttons.is_empty() {
                let row =
                    |button: &Button| json!([{"text": excerpt(&button.label, 60), "callback_data": button.token}]);
                message["reply_markup"] = json!({"inline_keyboard": buttons.iter().map(row).collect::<Json>()});
            }
            match self.send(|| Ok(self.request("sendMessage")?.json(&message))).await {
                Err(failure) if index > 0 => {
                    let message = format!("only {index} of the message's {} parts went: {failure}", parts.len());
                    return Err(Failure::new(message).kind(Failure::UNKNOWN));
                }
                sent => sent?,
            }
        }
        Ok(())
    }

    pub async fn send_file(&self, chat: &str, name: &str, mime: &str, bytes: &[u8]) -> Result<(), Failure> {
        if bytes.len() > LARGEST_UPLOAD {
            let most = units::show_size(LARGEST_UPLOAD as u64);
            return Err(Failure::new(format!("{name} is larger than {most}, the most that a bot can send")));
        }
        let upload = |method: &'static str, field: &'static str| {
            self.send(move || {
                let file = Part::bytes(bytes.to_vec()).file_name(name.to_owned());
                Ok(self.request(method)?.multipart(Form::new().text("chat_id", chat.to_owned()).part(field, file)))
            })
        };
        if matches!(mime, "image/jpeg" | "image/png") && bytes.len() <= LARGEST_PHOTO {
            match upload("sendPhoto", "photo").await {
                // A picture of an odd shape is refused as a photo, but not as a document.
                Err(failure) if failure.kind == Some("http") && !failure.retryable => {}
                sent => return sent,
            }
        }
        upload("sendDocument", "document").await
    }

    pub async fn download(&self, file_id: &str) -> Result<Vec<u8>, Failure> {
        let file = self.call("getFile", &json!({"file_id": file_id})).await?;
        let path = file["file_path"].as_str().ok_or("Telegram does not say where the file is")?;
        if path.starts_with('/') {
            return Err("the Bot API server keeps its files on its own disk: run it without --local".into());
        }
        let url = self.remote.url(&format!("/file/bot{}/{path}", self.token()?), &[]);
        let response = self.remote.client()?.get(url).send().await.map_err(|error| net::broken(error, false))?;
        if !response.status().is_success() {
            return Err(web::refusal(response).await.0);
        }
        net::body(response, LARGEST_DOWNLOAD).await
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn every_part_fits_and_no_word_is_lost(runs in prop::collection::vec(("[a😀é \n]", 1..5000usize), 0..8)) {
            let text: String = runs.iter().map(|(letter, count)| letter.repeat(*count)).collect();
            let parts: Vec<_> = parts(&text).collect();
            prop_assert!(parts.iter().all(|part| part.encode_utf16().count() <= 4096 && !part.trim().is_empty()));
            prop_assert_eq!(parts.concat().replace([' ', '\n'], ""), text.replace([' ', '\n'], ""));
        }
    }
}
