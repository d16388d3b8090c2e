//! `maps`: a link to a point on OpenStreetMap.

use promptscript_core::{CallResult, EffectKind, Failure, Invocation, Offer, Param, Type};

use crate::{Arguments, Service};

pub struct Maps;

impl Service for Maps {
    fn offers(&self) -> Vec<Offer> {
        let zoom = Param::new("zoom", Type::Integer, "How close the map is: 0 shows the world and 19 a building");
        vec![
            Offer::new("maps", [Type::Coordinates], Type::MapLink)
                .describe("Show a place on a map: a link with a marker at some coordinates")
                .examples([
                    "Show Nairobi on a map",
                    "Give me a map link for this address",
                    "Pin 48.86, 2.29",
                    "Where is the cathedral? Show me",
                    "Put a marker on the hotel",
                    "Open these coordinates in a map",
                    "A link to the location that I can share",
                    "Map the venue",
                    "Let me see where that place is",
                    "Plot this point on OpenStreetMap or Google Maps",
                    "Whereabouts is the stadium on the map?",
                    "Drop a marker at the meeting point",
                    "Help my guests find the restaurant: send them its location",
                    "Drop a pin at the old mill",
                    "Mark the trailhead for me",
                    "Map links for the places in this list",
                ])
                .param(zoom.range(0.0, 19.0).or(13))
                .effect(EffectKind::Read),
        ]
    }

    async fn call(&self, call: Invocation<'_>) -> Result<CallResult, Failure> {
        let point = call.input.to_json();
        let (Some(lat), Some(lon)) = (point["lat"].as_f64(), point["lon"].as_f64()) else {
            return Err("a map needs coordinates, as in {\"lat\": 48.86, \"lon\": 2.29}".into());
        };
        let zoom = call.number("zoom").unwrap_or_default();
        let link = format!("https://www.openstreetmap.org/?mlat={lat}&mlon={lon}#map={zoom}/{lat}/{lon}");
        Ok(CallResult::new(Type::MapLink, link))
    }
}
