//! Reading a chat completion, whole or as a stream of pieces.

use std::pin::pin;

use futures::StreamExt;
use promptscript_core::{Completion, Json, Reply, ToolCall, eco_format, excerpt};
use reqwest::Response;
use reqwest::header::CONTENT_TYPE;
use serde_json::{Map, json};
use sse_stream::SseStream;

use crate::refusal::Refusal;
use crate::turn::{self, LARGEST_REPLY, Turn};

/// Reads a reply in the form that it has, which is not always the form that was asked for.
pub async fn read(response: Response, model: &str, turn: &Turn<'_>) -> Result<Completion, Refusal> {
    let (status, headers) = (response.status(), response.headers().clone());
    let mut draft = Draft::default();
    let streamed = headers.get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"));
    if streamed && status.is_success() {
        draft.follow(response, turn).await?;
    } else {
        let bytes = promptscript_net::body(response, LARGEST_REPLY).await.map_err(|f| Refusal::Broken(f.message))?;
        let text = String::from_utf8_lossy(&bytes);
        if !status.is_success() {
            return Err(Refusal::status(status, &headers, &text));
        }
        draft.add(&text, turn)?;
    }
    draft.finish(model)
}

/// A reply so far. A whole reply is a stream of one piece.
#[derive(Default)]
struct Draft {
    chosen: bool,
    text: String,
    refusal: String,
    calls: Vec<DraftCall>,
    /// Fields of the server's own, such as reasoning, which it may need back.
    own: Map<String, Json>,
    finish_reason: Option<String>,
    usage: Json,
}

#[derive(Default)]
struct DraftCall {
    index: Option<u64>,
    id: String,
    name: String,
    arguments: String,
    own: Map<String, Json>,
}

impl Draft {
    async fn follow(&mut self, response: Response, turn: &Turn<'_>) -> Result<(), Refusal> {
        let mut size = 0;
        let bytes = response.bytes_stream().take_while(|chunk| {
            size += chunk.as_ref().map_or(0, |bytes| bytes.len());
            std::future::ready(size <= LARGEST_REPLY)
        });
        let mut events = pin!(SseStream::from_bytes_stream(bytes));
        while let Some(event) = events.next().await {
            match event.map_err(|error| Refusal::network(&error))?.data.as_deref().map(str::trim) {
                Some("[DONE]") => return Ok(()),
                None | Some("") => {}
                Some(piece) => self.add(piece, turn)?,
            }
        }
        let cut = || Refusal::Broken("the stream ended before the reply did".into());
        self.finish_reason.as_ref().map(drop).ok_or_else(cut)
    }

    fn add(&mut self, piece: &str, turn: &Turn) -> Result<(), Refusal> {
        let piece: Json = serde_json::from_str(piece)
            .map_err(|_| Refusal::Broken(format!("it sent `{}`, which is not JSON", excerpt(piece, 120))))?;
        let choice = &piece["choices"][0];
        let bare_error = piece["choices"].is_null() && (piece["message"].is_string() || piece["detail"].is_string());
        if let Some(failed) = [&piece, choice].into_iter().find(|part| bare_error || !part["error"].is_null()) {
            return Err(Refusal::body(failed.clone()));
        }
        if piece["usage"].is_object() {
            self.usage = piece["usage"].clone();
        }
        if let Some(reason) = choice["finish_reason"].as_str().filter(|reason| !reason.is_empty()) {
            self.finish_reason = Some(reason.into());
        }
        let Some(message) = choice["delta"].as_object().or(choice["message"].as_object()) else { return Ok(()) };
        self.chosen = true;
        let before = self.text.len();
        for (name, value) in message {
            match (name.as_str(), value) {
                ("content", Json::String(text)) => self.text += text,
                ("content", Json::Array(parts)) => self.text.extend(parts.iter().filter_map(|p| p["text"].as_str())),
                ("refusal", Json::String(text)) => self.refusal += text,
                ("tool_calls", Json::Array(calls)) => calls.iter().for_each(|call| self.add_call(call)),
                ("role" | "annotations" | "index" | "channel" | "token_ids", _) => {}
                _ => accumulate(&mut self.own, name, value),
            }
        }
        if turn.prompt.stream && self.text.len() > before {
            turn.session.delta(&self.text[before..]);
        }
        Ok(())
    }

    fn add_call(&mut self, piece: &Json) {
        let (index, id) = (piece["index"].as_u64(), piece["id"].as_str().unwrap_or_default());
        let function = &piece["function"];
        let name = function["name"].as_str().unwrap_or_default();
        // Some servers give no index, and some give every call the same one.
        let continues = |call: &DraftCall| match index {
            Some(_) => call.index == index && (id.is_empty() || name.is_empty() || call.id == id),
            None => name.is_empty(),
        };
        let at = self.calls.iter().rposition(continues).unwrap_or_else(|| {
            self.calls.push(DraftCall { index, id: id.into(), ..DraftCall::default() });
            self.calls.len() - 1
        });
        let call = &mut self.calls[at];
        if call.name.is_empty() {
            call.name = name.into();
        }
        match &function["arguments"] {
            Json::Null => {}
            Json::String(text) => call.arguments += text,
            whole => call.arguments = whole.to_string(),
        }
        for (name, value) in piece.as_object().into_iter().flatten() {
            if !matches!(name.as_str(), "index" | "id" | "type" | "function") {
                accumulate(&mut call.own, name, value);
            }
        }
    }

    fn finish(self, model: &str) -> Result<Completion, Refusal> {
        match self.finish_reason.as_deref() {
            _ if !self.refusal.is_empty() => return Err(Refusal::Declined(self.refusal)),
            Some("content_filter") => return Err(Refusal::Declined("its content filter stopped the reply".into())),
            Some(reason @ ("error" | "abort" | "insufficient_system_resource")) => {
                return Err(Refusal::Broken(format!("it gave up part of the way, with the reason `{reason}`")));
            }
            _ if !self.chosen => return Err(Refusal::Broken("its answer holds no choices".into())),
            _ => {}
        }
        let of_calls: Vec<_> = self.calls.iter().map(|call| &call.own).collect();
        let needed = !of_calls.is_empty() && (!self.own.is_empty() || of_calls.iter().any(|own| !own.is_empty()));
        let opaque = needed.then(|| turn::seal(model, json!({ "message": self.own, "calls": of_calls })));
        let calls = self.calls.into_iter().enumerate().map(|(index, call)| ToolCall {
            id: if call.id.is_empty() { eco_format!("call_{index}") } else { call.id.into() },
            name: call.name.into(),
            arguments: turn::arguments(call.arguments.into()),
        });
        Ok(Completion {
            reply: Reply { text: self.text.into(), calls: calls.collect(), opaque, ..Reply::default() },
            input_tokens: self.usage["prompt_tokens"].as_u64().unwrap_or(0),
            output_tokens: self.usage["completion_tokens"].as_u64().unwrap_or(0),
            truncated: matches!(self.finish_reason.as_deref(), Some("length" | "max_tokens" | "model_length")),
        })
    }
}

/// Adds a piece to a field: texts and lists grow, and anything else is replaced.
fn accumulate(fields: &mut Map<String, Json>, name: &str, piece: &Json) {
    match (fields.get_mut(name), piece) {
        (_, Json::Null) => {}
        (Some(Json::String(text)), Json::String(more)) => *text += more,
        (Some(Json::Array(items)), Json::Array(more)) => items.extend_from_slice(more),
        _ => drop(fields.insert(name.into(), piece.clone())),
    }
}
