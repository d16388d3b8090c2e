//! Data never chooses where something goes, unless a person agrees.

use promptscript_core::{Failure, Object, Offer, Param, Value};
use regex::Regex;

use super::call::describe_arguments;
use super::door::Passage;
use super::people::{Question, site_name};
use super::run::{Halt, Run};
use crate::adapters::Arguments;
use crate::wait::{Decision, WaitKind};

/// What `*` stands for: never anything that could end one address or host and begin another.
const ONE_PART: &str = r#"[^\s,;:@<>/?#\\"%]*"#;

impl Passage<'_> {
    /// Waits for approval if any destination is not trusted. Gives the failure if it is denied.
    pub async fn guard_destinations(&self, offer: &Offer, arguments: &Arguments) -> Result<Option<Failure>, Halt> {
        let run = self.run;
        let untrusted = offer.params.iter().filter(|param| param.destination).filter_map(|param| {
            let value = arguments
                .params
                .get(&param.name)
                .filter(|value| **value != param.default && !run.trusts(param, value))?;
            Some(format!("{}={}", param.name, value.to_json_text()))
        });
        let untrusted = untrusted.collect::<Vec<_>>().join(", ");
        if untrusted.is_empty()
            || run.log.standing_approval(&site_name(&self.request.site)).map_err(Halt::Storage)?.is_some()
        {
            return Ok(None);
        }
        let question = format!(
            "{offer} on line {} is about to use {untrusted}, which came from data and not from the workflow. It is given {}. Allow it?",
            self.request.site.place.line(),
            describe_arguments(&arguments.input, &Object::new()),
        );
        let answer =
            run.wait(self.request, Question::new(WaitKind::Destination, self.begun.hash.to_string(), question)).await?;
        let denied =
            || Failure::new(format!("{offer} was not called with {untrusted}: {}", answer.refusal())).kind("denied");
        Ok((answer.decision != Decision::Approve).then(denied))
    }
}

impl Run<'_> {
    fn trusts(&self, param: &Param, value: &Value) -> bool {
        match value {
            Value::List(items) => items.iter().all(|item| self.trusts(param, item)),
            Value::Object(object) => object.iter().all(|(_, item)| self.trusts(param, item)),
            _ => {
                let text = value.to_text();
                self.workflow.summaries().any(|summary| summary.literals.contains(&text))
                    || self.chat() == Some(&text)
                    || (self.header.own_request && stands_whole(&text, &self.header.inputs.prompt))
                    || param.allow.iter().any(|pattern| allows(pattern, &text))
            }
        }
    }
}

/// Whether a request has the value as words of their own, and not as a part of a longer address.
fn stands_whole(value: &str, request: &str) -> bool {
    let ends_word = |rest: Option<char>| rest.is_none_or(char::is_whitespace);
    !value.trim().is_empty()
        && request.match_indices(value).any(|(at, _)| {
            let before = request[..at].trim_end_matches(['(', '[', '<', '"', '\'', '“', '‘']);
            let after = request[at + value.len()..]
                .trim_start_matches([')', ']', '>', '"', '\'', '”', '’', '.', ',', ';', ':', '!', '?']);
            ends_word(before.chars().next_back()) && ends_word(after.chars().next())
        })
}

fn allows(pattern: &str, value: &str) -> bool {
    if pattern == "*" {
        return true;
    }
    // Parsers disagree on where the host of such a URL ends.
    if value.contains(|c: char| c == '\\' || c.is_control()) || (pattern.contains("://") && value.contains(' ')) {
        return false;
    }
    // In a URL's path a star may cross slashes, but the path may not climb out of its prefix.
    let path = pattern.find("://").and_then(|scheme| Some(scheme + 3 + pattern[scheme + 3..].find('/')?));
    let (head, tail) = pattern.split_at(path.unwrap_or(pattern.len()));
    let starred = |part: &str, star: &str| part.split('*').map(regex::escape).collect::<Vec<_>>().join(star);
    let regex = Regex::new(&format!("^{}{}$", starred(&head.to_ascii_lowercase(), ONE_PART), starred(tail, r"\S*")));
    let tidied =
        path.and_then(|_| url::Url::parse(value).ok()).map_or_else(|| value.to_ascii_lowercase(), String::from);
    regex.is_ok_and(|regex| regex.is_match(&tidied))
}
