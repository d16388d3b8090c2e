//! The tools that every project has. Their names have a hyphen, which no workflow's can.

use promptscript_core::{EcoString, Json, Offer, Param, excerpt};
use rmcp::RoleServer;
use rmcp::model::{CallToolResult, ContentBlock, JsonObject, Tool, ToolAnnotations};
use rmcp::service::RequestContext;
use serde_json::json;

use super::runs::Job;
use super::{Reply, Server};

#[derive(Clone, Copy, PartialEq)]
pub enum BuiltIn {
    LearnLanguage,
    ListModules,
    CheckScript,
    RunScript,
    GetRun,
    CancelRun,
}

impl BuiltIn {
    pub const ALL: [Self; 6] =
        [Self::LearnLanguage, Self::ListModules, Self::CheckScript, Self::RunScript, Self::GetRun, Self::CancelRun];

    pub fn name(self) -> &'static str {
        match self {
            Self::LearnLanguage => "learn-language",
            Self::ListModules => "list-modules",
            Self::CheckScript => "check-script",
            Self::RunScript => "run-script",
            Self::GetRun => "get-run",
            Self::CancelRun => "cancel-run",
        }
    }

    pub fn is_for_scripts(self) -> bool {
        !matches!(self, Self::GetRun | Self::CancelRun)
    }

    pub fn describe(self) -> Tool {
        let text = |description: &str| json!({"type": "string", "description": description});
        let (script, run) = (text("A PromptScript program"), text("The `run` of an earlier result"));
        let (description, properties, required): (_, _, &[&str]) = match self {
            Self::LearnLanguage => ("How to write a script: the language and its functions.", json!({}), &[]),
            Self::ListModules => (
                "The modules that a script can call, a line each. Give `names` for their parameters in full.",
                json!({"names": {"type": "array", "items": {"type": "string"}, "description": "Only these modules"}}),
                &[],
            ),
            Self::CheckScript => (
                "Finds a script's mistakes and runs nothing. Says what it can do at most, and whether a person would \
                 have to approve it.",
                json!({"script": script}),
                &["script"],
            ),
            Self::RunScript => (
                "Checks a script and runs it, making any number of module calls in one go. One with a mistake runs \
                 not at all. One that changes something outside its run may wait for a person's approval.",
                json!({
                    "script": script,
                    "prompt": text("The script's `$prompt`"),
                    "input": {"description": "Any JSON, which `takeInJson()` gives"},
                    "files": paths(),
                    "request_id": text("A second call with the same id starts nothing, and gets the first one's result"),
                }),
                &["script"],
            ),
            Self::GetRun => (
                "The outcome of a run that was waiting or interrupted. It carries the run on if it can.",
                json!({"run": run}),
                &["run"],
            ),
            Self::CancelRun => ("Ends a run that is waiting or under way.", json!({"run": run}), &["run"]),
        };
        let reads = matches!(self, Self::LearnLanguage | Self::ListModules | Self::CheckScript);
        Tool::new(self.name(), description, schema(properties, json!(required)))
            .annotate(ToolAnnotations::new().read_only(reads))
    }

    /// Carries the tool out, on arguments that fit its schema.
    pub async fn call(self, server: &Server, given: Json, call: RequestContext<RoleServer>) -> Reply {
        let text = |name: &str| given[name].as_str().unwrap_or_default();
        match self {
            Self::LearnLanguage => Ok(CallToolResult::success(vec![ContentBlock::text(guide())])),
            Self::ListModules => Ok(modules(server, &given["names"]).await),
            Self::CheckScript => Ok(server.check_script(text("script")).await),
            Self::RunScript => server.run_script(&given, call).await,
            Self::GetRun => server.perform(Job::Follow(server.own_run(text("run"))?), call).await,
            Self::CancelRun => server.perform(Job::Cancel(server.own_run(text("run"))?), call).await,
        }
    }
}

/// The schema of a tool's arguments, of which there are no others.
pub fn schema(properties: Json, required: Json) -> JsonObject {
    let fields = [
        ("type", "object".into()),
        ("properties", properties),
        ("required", required),
        ("additionalProperties", false.into()),
    ];
    fields.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
}

/// The schema of the files that a run is given.
pub fn paths() -> Json {
    let description = "Paths from the project folder, of files in the workspace or that an earlier run gave";
    json!({"type": "array", "items": {"type": "string"}, "description": description})
}

fn guide() -> String {
    let functions = promptscript_script::functions().map(|each| format!("- `{}`: {}\n", each.signature, each.summary));
    include_str!("guide.txt").to_owned() + &functions.collect::<String>()
}

async fn modules(server: &Server, names: &Json) -> CallToolResult {
    let module = |name: &Json| Some(name.as_str()?.split('.').next()?.into());
    let names: Vec<EcoString> = names.as_array().into_iter().flatten().filter_map(module).collect();
    let mut lines = Vec::new();
    for (name, listing) in server.runtime.modules(&names).await {
        match listing {
            Ok(manifest) => lines.extend(manifest.offers.iter().map(|offer| entry(offer, !names.is_empty()))),
            Err(fault) => lines.push(json!({"call": format!("{name}.mod"), "unusable": fault.advice()})),
        }
    }
    let lines: Vec<_> = lines.iter().map(Json::to_string).collect();
    CallToolResult::success(vec![ContentBlock::text(lines.join("\n"))])
}

/// An offer in few words, since an agent pays for each.
fn entry(offer: &Offer, in_full: bool) -> Json {
    let param = |param: &Param| {
        let mut schema = super::saved::param_schema(param);
        schema["required"] = param.required.into();
        schema
    };
    let mut entry = json!({
        "call": offer.to_string(),
        "does": if in_full { offer.description.clone() } else { excerpt(&offer.description, 160) },
        "takes": offer.input,
        "gives": if offer.needs_type { "the type that the call declares" } else { offer.output.name() },
        "effect": offer.effect,
        "with": match in_full {
            true => offer.params.iter().map(|each| (each.name.as_str(), param(each))).collect::<Json>(),
            false => offer.params.iter().map(|each| each.name.as_str()).collect::<Json>(),
        },
    });
    if let Some(schema) = offer.output_schema.as_ref().filter(|_| in_full) {
        entry["output_schema"] = Json::clone(schema);
    }
    if let Some(what) = &offer.unready {
        entry["unusable"] = what.as_str().into();
    }
    entry
}
