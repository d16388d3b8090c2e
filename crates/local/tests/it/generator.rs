//! The generator's plumbing, on the smallest real model. Nothing here shows quality.

use std::path::Path;
use std::sync::Arc;

use futures::FutureExt;
use promptscript_core::{
    Completion, Fault, File, Json, Message, Model, ModelError, ModelSettings, Part, Prompt, Tool, Type,
};
use serde_json::json;

use crate::support::{Shown, is_here, naming};

async fn generator(change: impl FnOnce(&mut ModelSettings)) -> Option<Arc<dyn Model>> {
    let mut settings = ModelSettings { max_tokens: Some(80), ..naming("HuggingFaceTB/SmolLM2-135M-Instruct") };
    change(&mut settings);
    let model = promptscript_local::generator(&settings, Path::new(".")).unwrap();
    is_here(model.prepare(&Shown::default()).await).then_some(model)
}

fn asking(text: &str) -> Prompt {
    Prompt::new("main", "", text)
}

async fn complete(model: &Arc<dyn Model>, prompt: &Prompt) -> Completion {
    model.complete(prompt, &Shown::default()).await.unwrap()
}

async fn refusal(model: &Arc<dyn Model>, prompt: &Prompt) -> Fault {
    let Err(ModelError::Rejected(fault)) = model.complete(prompt, &Shown::default()).await else { panic!() };
    assert!(fault.advice().contains("[models.main]"), "{fault:?}");
    fault
}

#[tokio::test]
async fn a_reply_is_streamed_and_counted() {
    let Some(model) = generator(|_| {}).await else { return };
    let (prompt, shown) = (Prompt { stream: true, ..asking("What is the capital of France?") }, Shown::default());
    let completion = model.complete(&prompt, &shown).await.unwrap();
    let deltas = shown.deltas.into_inner().unwrap();
    assert!(completion.reply.text.contains("Paris") && !completion.truncated, "{completion:?}");
    assert_eq!((deltas.concat().as_str(), deltas.len() as u64), (&*completion.reply.text, completion.output_tokens));
    assert_eq!((model.window(), model.languages()), (8192, Some(vec!["en".into()])));
}

#[tokio::test]
async fn a_remembered_or_cancelled_prompt_changes_no_later_reply() {
    let short = |settings: &mut ModelSettings| settings.max_tokens = Some(8);
    let (Some(used), Some(fresh)) = (generator(short).await, generator(short).await) else { return };
    let about =
        |question: &str| asking(&format!("{}{question}", "The ferry leaves at noon from the east pier. ".repeat(4)));
    complete(&used, &about("Where does it leave from?")).await;
    assert!(used.complete(&about(&"Why? ".repeat(3000)), &Shown::default()).now_or_never().is_none());
    let expected = complete(&fresh, &about("Tell me a long story about it.")).await;
    assert!(expected.truncated && expected.output_tokens == 8, "{expected:?}");
    for _ in 0..2 {
        assert_eq!(complete(&used, &about("Tell me a long story about it.")).await.reply, expected.reply);
    }
}

#[tokio::test]
async fn the_answer_fits_the_schema_whatever_is_asked() {
    let Some(model) = generator(|_| {}).await else { return };
    let schema = json!({
        "type": "object", "required": ["mood", "count", "ratio", "tags"],
        "$defs": { "tag": { "enum": ["café ☕", "thé 🍵"] } },
        "properties": {
            "mood": { "oneOf": [{ "const": "calm" }, { "const": "cross" }] },
            "count": { "type": "integer", "minimum": 3, "maximum": 9 },
            "ratio": { "type": "number" },
            "tags": { "type": "array", "items": { "$ref": "#/$defs/tag" }, "minItems": 2, "maxItems": 2 },
        },
    });
    let completion = complete(&model, &asking("Write a poem, and no JSON.").schema(schema)).await;
    let answer: Json = serde_json::from_str(&completion.reply.text).unwrap();
    assert!(!completion.truncated && answer.as_object().unwrap().len() == 4 && answer["ratio"].is_number(), "{answer}");
    assert!((3..=9).contains(&answer["count"].as_i64().unwrap()), "{answer}");
    assert!(answer["mood"] == "calm" || answer["mood"] == "cross", "{answer}");
    assert!(answer["tags"][1] == "café ☕" || answer["tags"][1] == "thé 🍵", "{answer}");
}

#[tokio::test]
async fn a_tool_is_called_once_with_valid_arguments_and_then_there_is_an_answer() {
    let Some(model) = generator(|_| {}).await else { return };
    let schema = json!({
        "type": "object", "required": ["city"], "$defs": { "city": { "const": "Oslo" } },
        "properties": { "city": { "$ref": "#/$defs/city" } },
    });
    let tool = Tool { name: "weather".into(), description: "Get the weather in a city.".into(), schema: schema.into() };
    let mut prompt = Prompt { tools: vec![tool], ..asking("Use the weather tool for Oslo.") };
    let reply = complete(&model, &prompt).await.reply;
    let call = reply.calls[0].clone();
    assert_eq!((&*call.name, call.arguments), ("weather", json!({ "city": "Oslo" })));

    let result = Message::Tool { call: call.id, name: call.name, content: "Snow.".into() };
    prompt.messages.extend([Message::Assistant(reply), result]);
    let reply = complete(&model, &prompt).await.reply;
    assert!(reply.calls.is_empty() && !reply.text.is_empty(), "{reply:?}");
}

#[tokio::test]
async fn what_it_cannot_do_is_refused_with_the_way_to_a_stronger_model() {
    let Some(model) = generator(|settings| settings.window = Some(200)).await else { return };
    for words in [300, 1_000_000] {
        let fault = refusal(&model, &asking(&"word ".repeat(words))).await;
        assert!(fault.message.contains("window of 200 tokens"), "{fault}");
    }
    let impossible = json!({ "type": "integer", "minimum": 2, "maximum": 1 });
    assert_eq!(refusal(&model, &asking("Count.").schema(impossible)).await.code, "model-unfit");

    let file = File { path: "a.png".into(), kind: Type::Image, mime: "image/png".into(), size: 1, modified: 0 };
    let prompt = Prompt { messages: vec![Message::User(vec![Part::Image(file.into())])], ..asking("") };
    assert!(refusal(&model, &prompt).await.message.contains("reads only text"));
}

#[tokio::test]
async fn a_temperature_varies_the_reply() {
    let hot = |settings: &mut ModelSettings| (settings.temperature, settings.max_tokens) = (Some(5.0), Some(6));
    let Some(model) = generator(hot).await else { return };
    assert_ne!(
        complete(&model, &asking("Say anything.")).await.reply,
        complete(&model, &asking("Say anything.")).await.reply
    );
}
