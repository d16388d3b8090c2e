//! Functions on text.

use ecow::EcoString;
use promptscript_core::{Fault, Value};
use regex::{Regex, RegexBuilder};

use super::{Args, Context};
use crate::ops::{self, INVALID};

/// How many compiled patterns a machine keeps.
const PATTERNS: usize = 16;

/// The most memory that one compiled pattern may take, in bytes.
const PATTERN_SIZE: usize = 4 << 20;

pub fn trim(_: &mut Context, args: Args) -> Result<Value, Fault> {
    Ok(args.text(0)?.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}').into())
}

pub fn lower(_: &mut Context, args: Args) -> Result<Value, Fault> {
    Ok(args.text(0)?.to_lowercase().into())
}

pub fn upper(_: &mut Context, args: Args) -> Result<Value, Fault> {
    Ok(args.text(0)?.to_uppercase().into())
}

pub fn starts_with(_: &mut Context, args: Args) -> Result<Value, Fault> {
    Ok(args.text(0)?.starts_with(&*args.text(1)?).into())
}

pub fn ends_with(_: &mut Context, args: Args) -> Result<Value, Fault> {
    Ok(args.text(0)?.ends_with(&*args.text(1)?).into())
}

pub fn split(context: &mut Context, args: Args) -> Result<Value, Fault> {
    let (text, separator) = (args.text(0)?, args.text(1)?);
    match &*separator {
        "" => context.budget.list(text.chars().map(|c| EcoString::from(c).into())),
        // Splitting into lines is what is meant, whichever system wrote them.
        "\n" => context.budget.list(text.split('\n').map(|line| line.strip_suffix('\r').unwrap_or(line).into())),
        separator => context.budget.list(text.split(separator).map(Value::from)),
    }
}

pub fn join(context: &mut Context, args: Args) -> Result<Value, Fault> {
    let (items, separator) = (args.list(0)?, args.text(1)?);
    let mut joined = String::new();
    for (index, item) in items.iter().enumerate() {
        let item = ops::printable(item)
            .map_err(|fault| Fault { message: format!("item {index} cannot be joined: {}", fault.message), ..fault })?;
        let separator = if index == 0 { "" } else { &separator };
        context.budget.allow(joined.len() + separator.len() + item.size())?;
        joined.push_str(separator);
        match item {
            Value::Text(text) => joined.push_str(text),
            other => joined.push_str(&other.to_text()),
        }
    }
    Ok(joined.into())
}

pub fn replace(context: &mut Context, args: Args) -> Result<Value, Fault> {
    let (text, old, new) = (args.text(0)?, args.text(1)?, args.text(2)?);
    if old.is_empty() {
        return Err(Fault::new(INVALID, "the text to replace is empty").hint("say what to look for as `old`"));
    }
    if new.len() > old.len() {
        let growth = text.matches(&*old).count().saturating_mul(new.len() - old.len());
        context.budget.allow(text.len().saturating_add(growth))?;
    }
    Ok(text.replace(&*old, &new).into())
}

/// Compiles a regular expression, which then matches in time that is linear in the text.
pub fn pattern(pattern: &str) -> Result<Regex, Fault> {
    RegexBuilder::new(pattern).size_limit(PATTERN_SIZE).build().map_err(|error| {
        let error = error.to_string();
        let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
        Fault::new(INVALID, format!("this is not a regular expression that can be used: {cause}"))
            .hint("put `\\` before a special character such as `(`; there is no look-around and no back-reference")
    })
}

pub fn matches(context: &mut Context, args: Args) -> Result<Value, Fault> {
    let (text, wanted) = (args.text(0)?, args.text(1)?);
    if let Some(known) = context.memo.patterns.iter().find(|known| known.as_str() == wanted) {
        return Ok(known.is_match(&text).into());
    }
    context.budget.spend_on_action();
    context.memo.patterns.truncate(PATTERNS - 1);
    context.memo.patterns.insert(0, pattern(&wanted)?);
    Ok(context.memo.patterns[0].is_match(&text).into())
}
