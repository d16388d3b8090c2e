//! `image_generator`: a picture from a description.

use promptscript_core::{CallResult, EffectKind, Failure, Invocation, Offer, Param, Type};
use serde_json::Map;

use super::Endpoint;
use crate::{Arguments, Service, nothing_to};

pub struct Generator(pub Option<Endpoint>);

impl Service for Generator {
    fn offers(&self) -> Vec<Offer> {
        let side = |name, other| {
            Param::new(
                name,
                Type::Integer,
                &format!("In pixels. By default the same as `{other}`, else the server's choice"),
            )
            .range(16.0, 8192.0)
        };
        let steps = "Diffusion steps. A server that has none ignores it, as `metadata.ignored` then says";
        let offer = Offer::new("image_generator", [Type::Text], Type::Image)
            .describe("Draw or generate a picture of something: a new image from a description")
            .examples([
                "Draw a lighthouse in a storm",
                "Design a logo for my bakery",
                "I need a poster for the school play",
                "Generate a photo of a red bicycle",
                "Paint a portrait of an owl",
                "Create an illustration for the story",
            ])
            .param(side("width", "height"))
            .param(side("height", "width"))
            .param(Param::new("steps", Type::Integer, steps).range(1.0, 200.0))
            .effect(EffectKind::Read)
            .ai();
        vec![Offer { unready: Endpoint::ready(self.0.as_ref()).err(), ..offer }]
    }

    async fn call(&self, call: Invocation<'_>) -> Result<CallResult, Failure> {
        let endpoint = Endpoint::ready(self.0.as_ref())?;
        let prompt = call.input.to_text();
        if prompt.trim().is_empty() {
            return Err(nothing_to("draw"));
        }
        let mut fields = Map::from_iter([("prompt".into(), prompt.as_str().into())]);
        let (width, height) = (call.number("width"), call.number("height"));
        if let Some((width, height)) = width.or(height).zip(height.or(width)) {
            fields.insert("size".into(), format!("{width}x{height}").into());
        }
        fields.extend(call.params.get("steps").map(|steps| (endpoint.steps_field.clone(), steps.to_json())));
        endpoint.draw(fields, None, call.host, "image").await
    }

    fn secrets(&self) -> Vec<String> {
        self.0.iter().filter_map(|endpoint| endpoint.key_env.clone()).collect()
    }
}
