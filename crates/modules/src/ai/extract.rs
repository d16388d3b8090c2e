//! `extract`: a value of a declared type, taken from text, a document or an image.
//!
//! A model that must fill a field will invent a value. So the schema that it gets lets it answer
//! null anywhere, and a null where the declared type allows none fails the call. Models invent
//! values even so, which is why each one is also looked up in the text, and a figure that is not there
//! is put to the model again, and then counts as absent.

use promptscript_core::{CallResult, Failure, Fault, Invocation, Json, Message, Offer, Param, Part, Type, Value};
use promptscript_documents::Decoder;
use serde_json::json;

use super::evidence::Evidence;
use super::material::Material;
use super::{Role, instructed};
use crate::settings::Table;
use crate::{Arguments, Service};

/// The field that holds an answer that is not an object, as a model's answer must be one.
const WRAPPER: &str = "value";
const DEFINITIONS: [&str; 2] = ["$defs", "definitions"];

pub struct Extract {
    role: Role,
    decoder: Decoder,
}

impl Extract {
    pub fn read(table: &mut Table, decoder: &Decoder) -> Result<Self, Fault> {
        Ok(Self { role: Role::read(table)?, decoder: decoder.clone() })
    }
}

impl Service for Extract {
    fn offers(&self) -> Vec<Offer> {
        let offer = Offer::new("extract", [Type::Text, Type::File], Type::Json)
            .describe("Fill a declared type from text, a document or an image, or sort the input into an enum's cases")
            .examples([
                "Get the vendor, date and total from each invoice",
                "Pull the names and phone numbers out of this email",
                "Classify the ticket as billing, bug or other",
                "Turn this receipt into JSON",
            ])
            .param(
                Param::new("strict", Type::Boolean, "Treat a value that the text does not spell out as absent")
                    .or(false),
            )
            .param(
                Param::new(
                    "computed",
                    Type::Boolean,
                    "Keep a number or a date that the model worked out from the text",
                )
                .or(false),
            );
        self.role.offer(Offer { needs_type: true, ..offer }, "What the fields mean, or which part of the input to use")
    }

    async fn call(&self, call: Invocation<'_>) -> Result<CallResult, Failure> {
        let declared = call.schema.ok_or("extract.mod needs a type to fill, as in `as $bill: Invoice`")?;
        let validator =
            jsonschema::validator_for(declared).map_err(|error| format!("the type is not usable: {error}"))?;
        let mut material = Material::of(&call, &self.decoder, "extract from").await?;
        if call.flag("strict") && !material.images.is_empty() {
            return Err("`strict` looks each value up in the text, so it cannot be used on an image".into());
        }

        let wrapped = declared["type"] != "object";
        let mut asked = if wrapped { wrap((**declared).clone()) } else { (**declared).clone() };
        allow_nulls(&mut asked);
        let prompt = material.prompt(self.role.of(&call), instructed(include_str!("extract.txt"), &call));
        let mut prompt = prompt.schema(asked);
        let evidence = material.images.is_empty().then(|| Evidence::new(&material.text));
        let read = |json: &Option<Json>| {
            let answer = json.as_ref().map_or(Json::Null, |json| if wrapped { &json[WRAPPER] } else { json }.clone());
            let lacking = evidence.as_ref().map(|evidence| evidence.lacks(&answer, declared));
            (answer, lacking.unwrap_or_default())
        };
        let mut reply = call.host.ask(prompt.clone()).await?;
        let (mut answer, mut unverified) = read(&reply.json);

        // A text with no figure that we can read may spell its own in another language, so it gives no ground for doubt.
        let has_figures = evidence.as_ref().is_some_and(Evidence::has_figures);
        let (strict, first) = (call.flag("strict"), answer.clone());
        let doubts: Vec<_> = unverified
            .iter()
            .filter_map(|pointer| {
                Some(format!("{}: {}", field(pointer), first.pointer(pointer).filter(|v| is_figure(v))?))
            })
            .collect();
        if !strict && !doubts.is_empty() && has_figures {
            let doubt = format!("{}\n{}", include_str!("extract_doubt.txt"), doubts.join("\n"));
            prompt.messages.extend([Message::Assistant(reply), Message::User(vec![Part::Text(doubt.into())])]);
            reply = call.host.ask(prompt).await?;
            (answer, unverified) = read(&reply.json);
        }
        let mut unstated = Vec::new();
        for pointer in &unverified {
            let Some(value) = answer.pointer_mut(pointer).filter(|value| strict || is_figure(value)) else { continue };
            if is_figure(value) {
                let remark = format!("the input does not state {value}, which the model gave{}", place(pointer));
                material.warnings.push(remark.as_str().into());
                unstated.push((field(pointer), remark));
            }
            // A figure that changes when it is questioned was a guess.
            if strict || (has_figures && !call.flag("computed")) || first.pointer(pointer) != Some(&*value) {
                *value = Json::Null;
            }
        }

        for (pointer, doubt) in evidence.iter().flat_map(|evidence| evidence.doubts(&answer, declared)) {
            material.warnings.push(format!("check the value{}: {doubt}", place(&pointer)).into());
        }

        // An optional record that the model left blank is one that is absent.
        let blank = |value: &Json| value.as_object().is_some_and(|fields| fields.values().all(Json::is_null));
        let blanks = validator.iter_errors(&answer).filter(|error| blank(error.instance()));
        for pointer in blanks.map(|error| error.instance_path().to_string()).collect::<Vec<_>>() {
            answer.pointer_mut(&pointer).map(Json::take);
        }

        let mut missing: Vec<_> =
            validator.iter_errors(&answer).map(|error| field(error.instance_path().as_str())).collect();
        missing.dedup();
        if missing.is_empty() {
            return Ok(CallResult::new(Type::Json, answer)
                .with("model", reply.model)
                .with("unverified", unverified.iter().map(|pointer| Value::from(field(pointer))).collect::<Vec<_>>())
                .with("warnings", material.warnings));
        }
        let message = match missing.as_slice() {
            [whole] if whole.is_empty() => "the input holds no value of this type".into(),
            fields => format!(
                "the input does not give `{}`: if that is normal, make it optional with `?`",
                fields.join("`, `")
            ),
        };
        let message = match unstated.iter().find(|(name, _)| missing.contains(name)) {
            Some((_, remark)) if !strict && !call.flag("computed") => {
                format!("{message}; {remark}: if that is meant to be worked out, add `computed=true`")
            }
            _ => message,
        };
        let missing: Vec<Value> = missing.into_iter().map(Value::from).collect();
        Ok(CallResult::from(Failure::new(message).kind("missing")).with("missing", missing).with("partial", answer))
    }
}

/// Whether a value is a number or a date. Those are seldom meant to be put in other words, as text often is.
fn is_figure(value: &Json) -> bool {
    value.is_number() || value.as_str().is_some_and(|text| !text.contains(char::is_alphabetic))
}

fn wrap(mut schema: Json) -> Json {
    let mut wrapper = json!({ "type": "object", "required": [WRAPPER], "additionalProperties": false });
    for name in DEFINITIONS {
        if let Some(definitions) = schema.as_object_mut().and_then(|schema| schema.shift_remove(name)) {
            wrapper[name] = definitions;
        }
    }
    wrapper["properties"] = json!({ WRAPPER: schema });
    wrapper
}

/// Lets every field of every object be null, except lists and objects, which can be empty or hold nulls.
fn allow_nulls(schema: &mut Json) {
    for (keyword, inner) in schema.as_object_mut().into_iter().flatten() {
        match (keyword.as_str(), inner) {
            ("properties", Json::Object(fields)) => fields.values_mut().for_each(|field| {
                allow_nulls(field);
                allow_null(field);
            }),
            (name, Json::Object(definitions)) if DEFINITIONS.contains(&name) => {
                definitions.values_mut().for_each(allow_nulls)
            }
            ("anyOf", Json::Array(options)) => options.iter_mut().for_each(allow_nulls),
            ("items", items) => allow_nulls(items),
            _ => {}
        }
    }
}

fn allow_null(field: &mut Json) {
    let Some(keywords) = field.as_object_mut() else { return };
    let add = |list: &mut Vec<Json>, null: Json| list.extend((!list.contains(&null)).then_some(null));
    if let Some(reference) = keywords.shift_remove("$ref") {
        keywords.insert("anyOf".into(), json!([{ "$ref": reference }]));
    }
    for (keyword, value) in keywords {
        match (keyword.as_str(), &mut *value) {
            ("type", Json::String(name)) if !matches!(name.as_str(), "object" | "array" | "null") => {
                *value = json!([name, "null"])
            }
            ("type", Json::Array(names)) => add(names, "null".into()),
            ("enum", Json::Array(cases)) => add(cases, Json::Null),
            ("anyOf", Json::Array(options)) => add(options, json!({ "type": "null" })),
            _ => {}
        }
    }
}

/// The words that name a field in a warning, unless it is the whole answer.
fn place(pointer: &str) -> String {
    if pointer.is_empty() { String::new() } else { format!(" for `{}`", field(pointer)) }
}

/// A JSON pointer as a program writes it: `/lines/0/price` is `lines[0].price`.
fn field(pointer: &str) -> String {
    let step = |step: &str| if step.parse::<usize>().is_ok() { format!("[{step}]") } else { format!(".{step}") };
    pointer.split('/').skip(1).map(step).collect::<String>().trim_start_matches('.').into()
}
