//! The `latex` module: an equation as an image.

pub mod render;
mod request;

use std::sync::Arc;

use promptscript_core::{
    BoxFuture, CallResult, EffectKind, Failure, Host, Invocation, MAIN, Manifest, Message, Module, Offer, Param, Part,
    Prompt, Type, Value, excerpt,
};
use serde_json::json;

use self::render::{Setting, render};
use crate::{blocking, extension};

/// How often a model is asked for TeX that can be set.
const ATTEMPTS: usize = 2;

pub struct Latex;

impl Module for Latex {
    fn manifest(&self) -> Arc<Manifest> {
        let offer = Offer::new("latex", [Type::Text], Type::Image)
            .describe("Typeset an equation or formula: render maths as an image, from LaTeX or from a description")
            .examples([
                "Render $a^2 + b^2 = c^2$",
                "Show me the quadratic formula",
                "Typeset the integral of sin x from zero to pi",
                "An equation for my worksheet",
                "The ideal gas law in mathematical notation",
                "An image of Maxwell's equations",
                "x squared plus two x over three equals the square root of y",
                "Turn this LaTeX into a PNG",
                "The binomial theorem, properly typeset",
                "A two by two matrix in maths symbols",
                "Write Newton's second law as a formula",
                "Render the identity for the derivative, with fractions",
                "The definition of the Laplace transform, rendered",
                "A sum, a product and a limit, as in a textbook",
            ])
            .effect(EffectKind::Read)
            .ai()
            .param(
                Param::new("size", Type::Number, "The size of the letters, in points")
                    .range(6.0, 96.0)
                    .or(Setting::DISPLAY.size as f64),
            )
            .param(Param::new("filename", Type::Text, "The name of the PNG file").alias("name").or("equation.png"));
        Arc::new(Manifest::new([offer]))
    }

    fn call<'a>(&'a self, call: Invocation<'a>) -> BoxFuture<'a, Result<CallResult, Failure>> {
        Box::pin(async move {
            let text = call.input.to_text();
            let size = call.params.get("size").and_then(Value::as_f64);
            let setting = Setting { size: size.map_or(Setting::DISPLAY.size, |size| size as f32), ..Setting::DISPLAY };
            let (tex, png) = match request::literal(&text)? {
                Some(tex) => typeset(tex, setting).await?,
                None => from_words(&text, setting, call.host).await?,
            };
            let name = call.text("filename").unwrap_or("equation");
            let name = if extension(name) == "png" { name.into() } else { format!("{name}.png") };
            Ok(CallResult::new(Type::Image, call.host.create(&name, &png)?).with("tex", tex))
        })
    }
}

async fn typeset(tex: String, setting: Setting) -> Result<(String, Vec<u8>), Failure> {
    blocking(move || render(&tex, setting).map(|equation| (tex, equation.png))).await
}

/// Asks a model for the TeX, and shows it its mistake if that cannot be set.
async fn from_words(text: &str, setting: Setting, host: &dyn Host) -> Result<(String, Vec<u8>), Failure> {
    let schema = json!({
        "type": "object",
        "properties": {"tex": {"type": "string"}},
        "required": ["tex"],
        "additionalProperties": false,
    });
    let mut prompt = Prompt::new(MAIN, include_str!("prompt.txt").trim_end(), text).schema(schema);
    let mut attempt = 1;
    loop {
        let reply = host.ask(prompt.clone()).await.map_err(|fault| {
            Failure::new(format!(
                "an equation in words needs a model, unlike TeX between $ signs, and {}",
                fault.advice()
            ))
        })?;
        let tex = reply.json.as_ref().and_then(|json| json["tex"].as_str()).unwrap_or_default();
        if tex.trim().is_empty() {
            let message =
                format!("there is no equation in \"{}\": write one as TeX between $ signs", excerpt(text, 60));
            return Err(Failure::new(message).kind("no_equation"));
        }
        match typeset(request::of_model(tex), setting).await {
            Err(failure) if attempt < ATTEMPTS => {
                let mistake = Message::User(vec![Part::Text(failure.message.into())]);
                prompt.messages.extend([Message::Assistant(reply), mistake]);
                attempt += 1;
            }
            outcome => return outcome,
        }
    }
}
