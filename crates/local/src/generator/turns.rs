//! A prompt as the plain turns that any instruction model knows.
//!
//! Small models cannot be relied on to call tools, so a turn with tools is two questions: first which
//! tool to use, under a schema that allows only valid calls, and then, if none, the answer in free text.

use promptscript_core::{Json, Message, Part, Prompt, Tool, ToolCall};
use serde_json::json;

const SCHEMA: &str = include_str!("prompts/schema.txt");
const TOOLS: &str = include_str!("prompts/tools.txt");
const RESULT: &str = include_str!("prompts/result.txt");
const ANSWER: &str = include_str!("prompts/answer.txt");
/// The choice, listed among the tools, that means using none.
const NO_TOOL: &str = "write_answer";
const CALL: &str = "<tool_call>\n";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    System,
    User,
    Assistant,
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Self::System => "system",
            Self::User => "user",
            Self::Assistant => "assistant",
        }
    }
}

#[derive(Debug)]
pub struct Turn {
    pub role: Role,
    pub text: String,
}

/// One thing to ask the model.
#[derive(Default)]
pub struct Question {
    pub turns: Vec<Turn>,
    /// How the reply begins, which the model has no say in.
    pub opening: &'static str,
    pub schema: Option<Json>,
}

impl Question {
    /// Asks for the prompt's answer. It shows no tools and no calls, which would be copied in place of an answer.
    pub fn answer(prompt: &Prompt) -> Self {
        let mut question = Self::conversation(prompt, &prompt.system, |question, call, result| {
            let (before, after) = RESULT.trim_end().split_once("{result}").unwrap_or_default();
            let before = before.replace("{tool}", &call.name).replace("{arguments}", &call.arguments.to_string());
            question.say(Role::User, &format!("{before}{result}{after}"));
        });
        if let Some(schema) = &prompt.schema {
            question.say(Role::User, &SCHEMA.trim_end().replace("{schema}", &schema.to_string()));
            question.schema = Some(Json::clone(schema));
        } else if matches!(prompt.messages.last(), Some(Message::Tool { .. })) {
            question.say(Role::User, ANSWER.trim_end());
        }
        question
    }

    /// Asks which tool to use, in the form that Qwen and SmolLM were trained on.
    pub fn tool(prompt: &Prompt) -> Self {
        let describe = |Tool { name, description, schema }: &Tool| {
            format!(r#"{{"name": "{name}", "description": {}, "parameters": {schema}}}"#, json!(description))
        };
        let tools: Vec<_> = prompt.tools.iter().map(describe).collect();
        let system = format!("{}\n\n{}", prompt.system, TOOLS.replace("{tools}", &tools.join("\n")));
        let question =
            Self::conversation(prompt, system.trim(), |question, ToolCall { name, arguments, .. }, result| {
                let call = format!(r#"{{"name": "{name}", "arguments": {arguments}}}"#);
                question.say(Role::Assistant, &format!("{CALL}{call}\n</tool_call>"));
                question.say(Role::User, &format!("<tool_response>\n{result}\n</tool_response>"));
            });

        let call = |(index, tool): (usize, &Tool)| {
            let mut arguments = Json::clone(&tool.schema);
            rebase(&mut arguments, &format!("#/anyOf/{index}/properties/arguments"));
            let properties = json!({ "name": { "const": tool.name }, "arguments": arguments });
            json!({ "type": "object", "properties": properties, "required": ["name", "arguments"] })
        };
        let none = json!({ "type": "object", "properties": { "name": { "const": NO_TOOL } }, "required": ["name"] });
        let choices: Vec<_> = prompt.tools.iter().enumerate().map(call).chain([none]).collect();
        Self { opening: CALL, schema: Some(json!({ "anyOf": choices })), ..question }
    }

    /// The prompt's messages. `tell` adds an earlier call and its result.
    fn conversation(prompt: &Prompt, system: &str, tell: impl Fn(&mut Self, &ToolCall, &str)) -> Self {
        let mut question = Self::default();
        question.say(Role::System, system);
        for message in &prompt.messages {
            match message {
                Message::User(parts) => {
                    for part in parts {
                        if let Part::Text(text) = part {
                            question.say(Role::User, text);
                        }
                    }
                }
                Message::Assistant(reply) => question.say(Role::Assistant, &reply.text),
                Message::Tool { call, content, .. } => match calls(prompt).find(|made| made.id == *call) {
                    Some(call) => tell(&mut question, call, content),
                    None => question.say(Role::User, content),
                },
            }
        }
        question
    }

    /// Adds to the last turn if it has the same speaker, since templates expect speakers to alternate.
    fn say(&mut self, role: Role, text: &str) {
        match self.turns.last_mut() {
            _ if text.is_empty() => {}
            Some(last) if last.role == role => last.text.extend(["\n\n", text]),
            _ => self.turns.push(Turn { role, text: text.into() }),
        }
    }
}

/// The call in an answer to [`Question::tool`]. One that was made before would teach nothing, and is none.
pub fn chosen_call(prompt: &Prompt, answer: &str) -> Option<ToolCall> {
    let answer: Json = serde_json::from_str(answer).ok()?;
    let (name, arguments) = (answer["name"].as_str()?, answer.get("arguments")?);
    let id = format!("call_{}", calls(prompt).count() + 1).into();
    let repeated = calls(prompt).any(|made| made.name == name && made.arguments == *arguments);
    (!repeated).then(|| ToolCall { id, name: name.into(), arguments: arguments.clone() })
}

fn calls(prompt: &Prompt) -> impl Iterator<Item = &ToolCall> {
    prompt.messages.iter().flat_map(|message| match message {
        Message::Assistant(reply) => reply.calls.as_slice(),
        _ => &[],
    })
}

/// Keeps a schema's references to its own parts right when it is moved to `base` inside another.
fn rebase(schema: &mut Json, base: &str) {
    match schema {
        Json::Object(members) => {
            for (key, member) in members {
                match member.as_str().and_then(|target| target.strip_prefix('#')) {
                    Some(path) if key == "$ref" => *member = format!("{base}{path}").into(),
                    _ => rebase(member, base),
                }
            }
        }
        Json::Array(items) => items.iter_mut().for_each(|item| rebase(item, base)),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use promptscript_core::Reply;

    use super::*;

    fn show(question: &Question) -> String {
        question.turns.iter().map(|turn| format!("[{}]\n{}\n", turn.role.name(), turn.text)).collect()
    }

    #[test]
    fn each_kind_of_question_reads_well() {
        let schema = json!({ "type": "object", "properties": { "city": { "type": "string" } } });
        let mut prompt = Prompt::new("main", "Be brief.", "Is it cold in Oslo?");
        let under_schema = show(&Question::answer(&prompt.clone().schema(schema.clone())));

        let tool = Tool { name: "weather".into(), description: "Today's weather.".into(), schema: schema.into() };
        let call = chosen_call(&prompt, r#"{"name": "weather", "arguments": {"city": "Oslo"}}"#).unwrap();
        let result = Message::Tool { call: call.id.clone(), name: call.name.clone(), content: "Snow {tool}".into() };
        prompt.tools.push(tool);
        prompt.messages.extend([Message::Assistant(Reply { calls: vec![call], ..Reply::default() }), result]);
        let all = [under_schema, show(&Question::tool(&prompt)), show(&Question::answer(&prompt))];
        insta::assert_snapshot!(all.join("\n"));
    }
}
