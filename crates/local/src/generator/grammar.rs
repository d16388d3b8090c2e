//! Which tokens may come next.

use std::sync::OnceLock;

use llguidance::api::TopLevelGrammar;
use llguidance::toktrie::{SimpleVob, TokEnv, TokTrie};
use llguidance::{Matcher, ParserFactory};
use promptscript_core::{Fault, Json};
use serde_json::json;

/// A number ends after this many digits in a row, which is all that a 64-bit number can use.
const MOST_DIGITS: usize = 19;

/// What every reply's constraint is made from.
pub struct Grammars {
    vocabulary: TokEnv,
    /// Every token but the control tokens.
    text: SimpleVob,
    /// Built for the first schema, because it takes a moment.
    factory: OnceLock<Result<ParserFactory, String>>,
}

impl Grammars {
    pub fn new(vocabulary: TokEnv) -> Self {
        let trie = vocabulary.tok_trie();
        let is_text = |token| !trie.token(token).is_empty() && !trie.is_special_token(token);
        let text = SimpleVob::from_slice(&(0..trie.vocab_size() as u32).map(is_text).collect::<Vec<_>>());
        Self { vocabulary, text, factory: OnceLock::new() }
    }

    pub fn trie(&self) -> &TokTrie {
        self.vocabulary.tok_trie()
    }

    pub fn constraint(&self, schema: Option<&Json>) -> Result<Constraint<'_>, Fault> {
        let matcher = schema.map(|schema| self.matcher(schema)).transpose()?;
        Ok(Constraint { grammars: self, matcher })
    }

    fn matcher(&self, schema: &Json) -> Result<Matcher, Fault> {
        let factory = self.factory.get_or_init(|| {
            let mut factory = ParserFactory::new_simple(&self.vocabulary).map_err(|error| error.to_string())?;
            factory.quiet();
            Ok(factory)
        });
        let mut schema = schema.clone();
        close_objects(&mut schema);
        if let Some(root) = schema.as_object_mut() {
            // A fixed layout leaves no endless whitespace to fall into. What `lenient` skips, the runtime checks.
            let layout = json!({
                "item_separator": ", ", "key_separator": ": ", "whitespace_flexible": false,
                "coerce_one_of": true, "lenient": true,
            });
            root.insert("x-guidance".into(), layout);
        }
        let parser = factory.as_ref().map_err(unfit)?.create_parser(TopLevelGrammar::from_json_schema(schema));
        Ok(Matcher::new(Ok(parser.map_err(unfit)?)))
    }
}

/// Forbids the members that an object's schema does not list, which a small model would go on inventing.
fn close_objects(schema: &mut Json) {
    let Some(members) = schema.as_object_mut() else { return };
    let listed = members.get("properties").and_then(Json::as_object).filter(|listed| !listed.is_empty());
    let required = members.get("required").and_then(Json::as_array).map_or(&[][..], Vec::as_slice);
    let complete =
        listed.is_some_and(|listed| required.iter().flat_map(Json::as_str).all(|key| listed.contains_key(key)));
    let combined = ["allOf", "anyOf", "oneOf", "$ref"].iter().any(|key| members.contains_key(*key));
    if complete && !combined {
        members.entry("additionalProperties").or_insert(false.into());
    }
    let alone = !members.contains_key("properties");
    for (key, member) in members {
        match (key.as_str(), member) {
            ("properties" | "$defs" | "definitions", Json::Object(named)) => named.values_mut().for_each(close_objects),
            ("anyOf" | "oneOf" | "prefixItems", Json::Array(choices)) if alone => {
                choices.iter_mut().for_each(close_objects)
            }
            ("items" | "additionalProperties", inner) => close_objects(inner),
            _ => {}
        }
    }
}

fn unfit(cause: impl std::fmt::Display) -> Fault {
    let cause = cause.to_string();
    let message = format!("the embedded generator cannot follow this schema: {}", cause.lines().next().unwrap_or(""));
    Fault::new("model-unfit", message).hint(format!("simplify it, or {}", crate::stronger_model("main")))
}

/// What one reply must be: JSON under a schema, or any text that is not empty.
pub struct Constraint<'a> {
    grammars: &'a Grammars,
    matcher: Option<Matcher>,
}

impl Constraint<'_> {
    /// The tokens that may follow the bytes written so far.
    pub fn allowed(&mut self, written: &[u8]) -> Result<SimpleVob, Fault> {
        let trie = self.grammars.trie();
        let Some(matcher) = &mut self.matcher else {
            let mut allowed = self.grammars.text.clone();
            if !written.trim_ascii().is_empty() {
                trie.eos_tokens().iter().for_each(|token| allowed.allow_token(*token));
            }
            return Ok(allowed);
        };
        let mut allowed = matcher.compute_mask_or_eos().map_err(unfit)?;
        if ends_in_long_number(written) {
            let mut ending = allowed.clone();
            let digits = allowed.iter().filter(|token| trie.token(*token).first().is_some_and(u8::is_ascii_digit));
            digits.for_each(|token| ending.disallow_token(token));
            if !ending.is_zero() {
                allowed = ending;
            }
        }
        Ok(allowed)
    }

    /// Takes a token that was chosen.
    pub fn accept(&mut self, token: u32) -> Result<(), Fault> {
        self.matcher.as_mut().map_or(Ok(()), |matcher| matcher.consume_token(token).map_err(unfit))
    }

    /// Takes the tokens that have no alternative, such as a member's name. They need no choosing.
    pub fn forced(&mut self) -> Vec<u32> {
        self.matcher.as_mut().filter(|matcher| !matcher.is_stopped()).map_or(Vec::new(), Matcher::consume_ff_tokens)
    }

    /// Whether nothing more can be written.
    pub fn is_complete(&self) -> Result<bool, Fault> {
        let Some(matcher) = &self.matcher else { return Ok(false) };
        matcher.get_error().map_or(Ok(matcher.is_stopped()), |error| Err(unfit(error)))
    }
}

fn ends_in_long_number(json: &[u8]) -> bool {
    let step = |(inside, escaped): (bool, bool), byte: &u8| {
        (inside != (*byte == b'"' && !escaped), *byte == b'\\' && !escaped)
    };
    json.iter().rev().take_while(|byte| byte.is_ascii_digit()).count() >= MOST_DIGITS
        && !json.iter().fold((false, false), step).0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digits_in_a_string_are_not_a_number() {
        assert!(ends_in_long_number(br#"{"a\"": 0.1234567890123456789"#));
        assert!(!ends_in_long_number(br#"{"a": "\" 1234567890123456789"#));
        assert!(!ends_in_long_number(br#"{"a": 1234"#));
    }
}
