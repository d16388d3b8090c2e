//! `geocoder`: a place's coordinates, from Nominatim.
//!
//! Nominatim's usage policy asks for one request at a time, at most one a second, a `User-Agent`
//! that names the application, a cache and attribution.

use std::collections::HashMap;
use std::sync::LazyLock;
use std::time::Duration;

use promptscript_core::{
    CallResult, EffectKind, Failure, Fault, Invocation, Json, Object, Offer, Param, Prompt, Type, excerpt, units,
};
use regex::Regex;
use serde_json::json;
use tokio::sync::Mutex;
use tokio::time::Instant;
use url::Url;

use crate::ai::Role;
use crate::pace::Turn;
use crate::settings::Table;
use crate::web::{self, Remote};
use crate::{Arguments, Service, nothing_to};

const PUBLIC_HOST: &str = "nominatim.openstreetmap.org";
const POLICY_INTERVAL: Duration = Duration::from_secs(1);
const TIMEOUT: Duration = Duration::from_secs(30);
const LARGEST_REPLY: usize = 1 << 20;
const MOST_CACHED: usize = 10_000;
/// Text longer than this many bytes is no address.
const LONGEST_ADDRESS: usize = 200;

pub struct Geocoder {
    remote: Remote,
    email: Option<String>,
    interval: Duration,
    role: Role,
    /// Held for the length of a request.
    queue: Mutex<Queue>,
}

#[derive(Default)]
struct Queue {
    next: Option<Instant>,
    answers: HashMap<Url, Option<CallResult>>,
}

impl Geocoder {
    pub fn read(table: &mut Table) -> Result<Self, Fault> {
        let public = || Url::parse(&format!("https://{PUBLIC_HOST}")).expect("a valid address");
        let url = table.url("url")?.unwrap_or_else(public);
        let interval =
            table.get::<String>("interval")?.map_or(Ok(POLICY_INTERVAL), |text| units::parse_duration(&text));
        let interval = interval.map_err(|why| table.invalid("interval", why))?;
        if interval < POLICY_INTERVAL && url.host_str() == Some(PUBLIC_HOST) {
            return Err(table.invalid("interval", "the public server allows one request a second"));
        }
        let (email, role) = (table.get("email")?, Role::read(table)?);
        Ok(Self { remote: Remote::new(url, TIMEOUT), email, interval, role, queue: Mutex::default() })
    }

    async fn look_up(&self, place: &str, call: Invocation<'_>) -> Result<Option<CallResult>, Failure> {
        let mut url = self.remote.url("/search", &["/search"]);
        let countries = call.words("country").map(country_codes).transpose()?;
        let optional = [("countrycodes", countries.as_deref()), ("email", self.email.as_deref())];
        url.query_pairs_mut()
            .extend_pairs([("q", place), ("format", "jsonv2"), ("limit", "1")])
            .extend_pairs(optional.into_iter().filter_map(|(name, value)| Some((name, value?))));

        let mut queue = self.queue.lock().await;
        if let Some(known) = queue.answers.get(&url) {
            return Ok(known.clone());
        }
        let client = self.remote.client()?;
        if let Some(next) = queue.next {
            tokio::time::sleep_until(next).await;
        }
        let turn = if self.interval.is_zero() { None } else { Turn::take(&url, self.interval).await };
        // Set before as well as after, so that a request that is cancelled still counts.
        queue.next = Some(Instant::now() + self.interval);
        let response = client.get(url.clone()).send().await;
        queue.next = Some(Instant::now() + self.interval);
        drop(turn);
        let response = response.map_err(|error| promptscript_net::broken(error, false))?;
        if !response.status().is_success() {
            return Err(web::refusal(response).await.0);
        }
        let answer = best_match(&web::json(response, LARGEST_REPLY).await?)?;
        if queue.answers.len() >= MOST_CACHED {
            queue.answers.clear();
        }
        queue.answers.insert(url, answer.clone());
        Ok(answer)
    }

    /// The place that a model finds in a request.
    async fn ask(&self, request: &str, call: Invocation<'_>) -> Result<Option<String>, Failure> {
        let schema = json!({
            "type": "object",
            "properties": { "place": { "type": ["string", "null"] } },
            "required": ["place"],
            "additionalProperties": false,
        });
        let prompt = Prompt::new(self.role.of(&call), include_str!("geocoder.txt").trim(), request).schema(schema);
        let answer = call.host.ask(prompt).await?.json.unwrap_or_default();
        Ok(answer["place"].as_str().map(str::trim).filter(|place| !place.is_empty()).map(String::from))
    }
}

impl Service for Geocoder {
    fn offers(&self) -> Vec<Offer> {
        let degrees = json!({ "type": "number" });
        let point =
            json!({ "type": "object", "properties": { "lat": degrees, "lon": degrees }, "required": ["lat", "lon"] });
        let offer = Offer::new("geocoder", [Type::Text], Type::Coordinates)
            .describe("Find the coordinates of a place: a name, an address, or the place that a request is about")
            .examples([
                "What are the coordinates of Timbuktu?",
                "What is the latitude of Oslo?",
                "Locate the harbour, with its GPS longitude",
                "Geocode 10 Downing Street",
                "Look up the lat and lon of this address",
                "GPS position of the railway station",
                "Latitude and longitude for each of these places",
                "I need the exact location of the summit in decimal degrees",
                "Find the co-ordinates of the town hall",
                "Just the coords of the campsite",
                "Its position as numbers, for navigation",
                "Get the coordinates of the addresses in the file",
            ])
            .param(Param::new(
                "country",
                Type::Text,
                "Search only these countries, by two-letter codes such as `za,bw`",
            ))
            .effect(EffectKind::Read)
            .ai();
        vec![Offer { output_schema: Some(point.into()), ..offer }]
    }

    async fn call(&self, call: Invocation<'_>) -> Result<CallResult, Failure> {
        let text = call.input.to_text();
        let request = text.trim();
        if request.is_empty() {
            return Err(nothing_to("look up"));
        }
        let not_found =
            |place: &str| Failure::new(format!("no place was found for `{}`", excerpt(place, 80))).kind("not_found");
        let plain = plain_place(request);
        if let Some(place) = plain {
            if let Some((lat, lon)) = written_coordinates(place) {
                return point(lat, lon);
            }
            if let Some(found) = self.look_up(place, call).await? {
                return Ok(found);
            }
            if !describes(place) {
                return Err(not_found(place));
            }
        }
        let place = self.ask(request, call).await?.ok_or_else(|| not_found(request))?;
        self.look_up(&place, call).await?.ok_or_else(|| not_found(&place))
    }
}

/// The place in a text that is a name, an address, or a usual way of asking for one.
fn plain_place(request: &str) -> Option<&str> {
    static ASKING: LazyLock<Regex> = LazyLock::new(|| {
        let polite = r"(?:(?:can|could|would) you |please )*";
        let verb = r"(?:(?:show|give|get|tell) me |show |find |locate |display |pin |geocode |what(?: is|'s| are) )?";
        let noun = r"(?:where(?: is|'s| are)? |(?:an? |the )?(?:map|location|coordinates) (?:of|for) )?";
        let tail = r"(?: is)?(?: located)?(?: on (?:a|the) map)?(?: for me)?(?:,? please)?[.?!]*";
        Regex::new(&format!("(?i)^{polite}{verb}{noun}(.+?){tail}$")).expect("a valid pattern")
    });
    const TALK: [&str; 14] =
        ["i", "me", "my", "we", "you", "map", "show", "find", "where", "what", "how", "is", "want", "please"];
    let place = ASKING.captures(request)?.get(1)?.as_str();
    // Capitals are spared after the first word: "Portland, ME" is a place.
    let talks = |(index, word): (usize, &str)| {
        TALK.iter().any(|talk| *talk == word || ((index == 0 || word == "I") && talk.eq_ignore_ascii_case(word)))
    };
    let words = place.split([' ', ',', '?', '!', '\'']);
    (place.len() <= LONGEST_ADDRESS && !words.enumerate().any(talks)).then_some(place)
}

/// Whether a text that names no known place may still describe one, as "the capital of Peru" does.
fn describes(place: &str) -> bool {
    let ordinary = place.split_whitespace().filter(|word| word.starts_with(char::is_lowercase)).count();
    (ordinary >= 3 && place.contains(char::is_uppercase)) || ordinary >= 5
}

/// A list of countries as Nominatim reads it. It skips whatever is not two letters, and may so search the world.
fn country_codes(given: &str) -> Result<String, Failure> {
    let codes: Vec<_> = given.split([',', ' ']).filter(|code| !code.is_empty()).collect();
    if codes.is_empty() || !codes.iter().all(|code| code.len() == 2 && code.bytes().all(|b| b.is_ascii_alphabetic())) {
        return Err(format!("`country` takes two-letter codes such as `za,bw`, not `{}`", excerpt(given, 80)).into());
    }
    Ok(codes.join(","))
}

fn written_coordinates(text: &str) -> Option<(f64, f64)> {
    let (lat, lon) = text.trim_matches(['(', ')', '[', ']']).split_once([',', ' '])?;
    Some((lat.trim().parse().ok()?, lon.trim().parse().ok()?))
}

fn point(lat: f64, lon: f64) -> Result<CallResult, Failure> {
    if !(lat.abs() <= 90.0 && lon.abs() <= 180.0) {
        return Err(
            format!("{lat}, {lon} is not on Earth: latitude goes to ±90 and comes first, then longitude").into()
        );
    }
    Ok(CallResult::new(Type::Coordinates, Object::from_iter([("lat", lat.into()), ("lon", lon.into())])))
}

/// The first of Nominatim's matches, whose coordinates are strings.
fn best_match(body: &Json) -> Result<Option<CallResult>, Failure> {
    let odd = || Failure::new(format!("the geocoding service gave no usable answer: {}", web::explanation(body)));
    let Some(best) = body.as_array().ok_or_else(odd)?.first() else { return Ok(None) };
    let degrees = |name: &str| best[name].as_f64().or_else(|| best[name].as_str()?.parse().ok()).ok_or_else(odd);
    let attribution = best["licence"].as_str().unwrap_or("© OpenStreetMap contributors");
    let found = point(degrees("lat")?, degrees("lon")?)?;
    Ok(Some(found.with("name", best["display_name"].as_str()).with("attribution", attribution)))
}
