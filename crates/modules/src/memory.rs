//! `memory`: values that last from one run of a session to the next.

use std::collections::BTreeSet;

use promptscript_core::{CallResult, EffectKind, Failure, Invocation, Object, Offer, Param, StoreOp, Type, Value};

use crate::{Arguments, Service};

pub struct Memory;

impl Service for Memory {
    fn offers(&self) -> Vec<Offer> {
        let key = || Param::new("key", Type::Text, "The name that it is kept under").required().alias("name");
        vec![
            Offer::new("memory.get", [], Type::Any)
                .describe("Recall something remembered: what is kept under a key in this session. `metadata.found` says if there was anything")
                .examples(["What is my saved address?", "Read my shopping list"])
                .param(key())
                .param(Param::new("default", Type::Any, "What to give if nothing is kept there"))
                .effect(EffectKind::Read),
            Offer::new("memory.set", [Type::Any], Type::Any)
                .describe("Remember something for later: a value under a key, for the runs of this session")
                .examples(["Remember that my birthday is 4 May", "From now on, my language is French"])
                .param(key())
                .effect(EffectKind::Idempotent),
            Offer::new("memory.append", [Type::Any], Type::Any)
                .describe("Add an entry to a remembered list: the one that is kept under a key in this session")
                .examples(["Add milk to my shopping list", "Note this in my journal"])
                .param(key()),
            Offer::new("memory.search", [Type::Text], Type::List)
                .describe("Search remembered notes: what is kept in this session, by its words, as `{key, value}` objects, best first")
                .examples(["What did I tell you about the boiler?", "Search my notes for Lisbon"])
                .param(Param::new("limit", Type::Integer, "The most entries to give").range(1.0, 1000.0).or(10))
                .effect(EffectKind::Read),
        ]
    }

    async fn call(&self, call: Invocation<'_>) -> Result<CallResult, Failure> {
        let key = || call.words("key").ok_or("`key` is empty: give the name that the value is kept under");
        let change = match call.offer.function.as_deref() {
            Some("set") => StoreOp::Set(call.input.clone()),
            Some("append") => StoreOp::Append(vec![call.input.clone()].into()),
            Some("search") => {
                let limit = call.number("limit").unwrap_or_default() as usize;
                return Ok(CallResult::of(search(&call.host.memories()?, &call.input.to_text(), limit)));
            }
            _ => {
                let kept = Some(call.host.memory(key()?, StoreOp::Read)?).filter(|value| !value.is_null());
                let found = kept.is_some();
                return Ok(CallResult::of(kept.or(call.params.get("default").cloned())).with("found", found));
            }
        };
        call.host.memory(key()?, change)?;
        Ok(CallResult::of(call.input.clone()))
    }
}

/// Ranks entries by the query's words that they hold, rare words first and newer entries first on a tie.
fn search(memories: &Object, query: &str, limit: usize) -> Vec<Value> {
    let query = query.to_lowercase();
    let wanted: BTreeSet<&str> = words(&query).collect();
    let mut entries = Vec::new();
    for (key, value) in memories.iter() {
        let items = if let Value::List(items) = value { items } else { std::slice::from_ref(value) };
        for item in items {
            let text = format!("{key} {item}").to_lowercase();
            let held: BTreeSet<_> = words(&text).filter_map(|word| wanted.get(word).copied()).collect();
            entries.push((key, item, held));
        }
    }
    let mut holders = std::collections::BTreeMap::<_, f64>::new();
    for word in entries.iter().flat_map(|(_, _, held)| held) {
        *holders.entry(*word).or_default() += 1.0;
    }
    let weight = |word| (1.0 + entries.len() as f64 / holders[word]).ln();
    let matching = entries.iter().rev().filter(|(_, _, held)| !held.is_empty());
    let mut ranked: Vec<_> =
        matching.map(|(key, item, held)| (held.iter().map(weight).sum::<f64>(), key, item)).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let best = ranked.into_iter().take(limit);
    best.map(|(_, &key, &item)| Object::from_iter([("key", key.clone().into()), ("value", item.clone())]).into())
        .collect()
}

/// Words without a plural's `s`. In scripts that have no spaces, each character is one.
fn words(text: &str) -> impl Iterator<Item = &str> {
    static WORD: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
        let unspaced = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}";
        regex::Regex::new(&format!(r"[{unspaced}]|[\p{{L}}\p{{M}}\p{{N}}--[{unspaced}]]+")).expect("a valid pattern")
    });
    // Every search reads every note, and the pattern costs several times as much as splitting does.
    let (ascii, other) = if text.is_ascii() { (text, None) } else { ("", Some(WORD.find_iter(text))) };
    let ascii = ascii.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let words = ascii.chain(other.into_iter().flatten().map(|word| word.as_str()));
    words.map(|word| word.strip_suffix('s').filter(|stem| stem.len() > 2).unwrap_or(word))
}
