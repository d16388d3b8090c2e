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
                "Sketch a robot watering plants",
                "A picture of a mountain lake at sunset",
                "An icon for my app, 256x256",
                "Wallpaper of a neon city, 1920x1080",
                "Make an image of what it describes",
                "Cover art for my album",
                "A cute cartoon sticker of a cat",
                "A photorealistic scene of an old street in the rain",
                "Watercolour of a meadow with horses",
                "Illustrate it",
                "Show me what a castle in the clouds would look like",
                "A header image or thumbnail for the blog",
                "A fox asleep on a pile of books, digital art",
                "A banner with sunflowers and bees",
                "An avatar of a wizard, 3D render",
                "Three penguins dancing on a beach under the stars",
                "Visualise the scene",
                "An isometric diagram of a treehouse, in pastel colours",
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
