//! `coding`: source code from a description. Nothing here runs it.

use promptscript_core::{CallResult, Failure, Fault, Invocation, Offer, Param, Type};
use serde_json::json;

use super::{Role, paragraphs};
use crate::settings::Table;
use crate::{Arguments, Service};

pub struct Coding(Role);

impl Coding {
    pub fn read(table: &mut Table) -> Result<Self, Fault> {
        Role::read(table).map(Self)
    }
}

impl Service for Coding {
    fn offers(&self) -> Vec<Offer> {
        let offer = Offer::new("coding", [Type::Text], Type::Code)
            .describe("Write computer code: a new or mended program, not run. `metadata.language` names its language")
            .examples([
                "Write a Python script that renames photos by date",
                "I need an SQL query for the ten best customers",
                "Fix the bug in this JavaScript function",
                "Implement a parser class in Java, with unit tests",
                "A regex that matches postcodes",
                "Bash command to count the lines in every log",
                "Code up quicksort in C++",
                "Program a small game in Lua",
                "A TypeScript React component for a login form",
                "How do I open a socket in Rust? Show me the code",
                "Excel macro in VBA that hides empty columns",
                "Port this algorithm to Kotlin",
                "Build the API that the specification describes, in C#",
                "Some CSS to centre a div",
                "A PowerShell, PHP or Ruby snippet",
                "Write a Go function to validate input",
                "A library class that reads a config file, in Scala or Swift",
                "An algorithm for shortest paths, with comments",
                "Firmware for a Raspberry Pi sensor",
                "Automate this task with a command-line tool",
                "HTML and JavaScript for a landing page",
                "Generate a client from these docs, in Python",
            ])
            .param(Param::new("language", Type::Text, "The programming language, if the request does not say"));
        self.0.offer(offer, "Further requirements, or what to do with code that is given as input")
    }

    async fn call(&self, call: Invocation<'_>) -> Result<CallResult, Failure> {
        let wanted = call.words("language");
        let demand = wanted.map(|language| format!("Use {language}."));
        let schema = json!({
            "type": "object",
            "properties": { "language": { "type": "string" }, "code": { "type": "string" } },
            "required": ["language", "code"],
            "additionalProperties": false,
        });
        let prompt = self.0.request(&call, &paragraphs([Some(include_str!("coding.txt")), demand.as_deref()]))?;
        let reply = call.host.ask(prompt.schema(schema)).await?;
        let answer = reply.json.unwrap_or_default();
        let code = unfenced(answer["code"].as_str().unwrap_or_default());
        if code.trim().is_empty() {
            return Err(format!("{} wrote no code for this request", reply.model).into());
        }
        let language = wanted.or(answer["language"].as_str().map(str::trim)).filter(|name| !name.is_empty());
        let language = language.unwrap_or("text").to_lowercase();
        Ok(CallResult::new(Type::Code, code).with("language", language).with("model", reply.model))
    }
}

/// The code inside a fence that encloses all of it. Fences within the code are the code's own.
fn unfenced(code: &str) -> &str {
    let inside = || code.trim().strip_prefix("```")?.split_once('\n')?.1.strip_suffix("```");
    inside().filter(|inside| !inside.contains("\n```")).map_or(code, str::trim_end)
}
