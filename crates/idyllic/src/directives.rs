//! What `#directives` mean.

use std::sync::Arc;
use std::time::Duration;

use promptscript_core::units::parse_duration;
use promptscript_core::{EcoString, FAST, Fault, Json, Policy, Resolver, excerpt, nearest};
use serde_json::json;

use crate::names::{find, key, listed};
use crate::problems::Problems;
use crate::schema::{embed, with};
use crate::syntax::marks;
use crate::tree::Directive;

/// How many items `#parallel` runs at once when it gives no number.
const DEFAULT_PARALLEL: usize = 8;
const MAX_PARALLEL: usize = 1000;
const MAX_ATTEMPTS: u32 = 100;
const BRIEFLY: &str = "Be brief.";

/// Each built-in directive, an argument to show if it takes one, and what it does.
pub const BUILT_IN: [(&str, Option<&str>, &str); 11] = [
    ("briefly", None, "Asks for a brief answer."),
    ("as", Some("reply"), "Names the result, so that later paragraphs can mention it."),
    ("fast", None, "Uses the fast model."),
    ("model", Some("main"), "Uses the model that has this role."),
    ("only", None, "The model sees only what this paragraph and the instructions mention."),
    ("returns", Some("Invoice"), "The result is JSON of this type, and its fields are checked."),
    ("approve", None, "Waits for a person to approve it."),
    ("retry", Some("3"), "Makes so many attempts in all."),
    ("timeout", Some("30s"), "Limits how long it may take."),
    ("optional", None, "A failure here does not end the run."),
    ("parallel", Some("4"), "Runs so many items of a loop at once."),
];
/// The types that `#returns` takes with no declaration.
pub const SIMPLE_TYPES: [&str; 4] = ["text", "number", "boolean", "list"];

/// How one statement is to run.
#[derive(Debug, Default)]
pub struct Settings {
    pub name: Option<EcoString>,
    pub role: Option<EcoString>,
    pub only: bool,
    pub returns: Option<Arc<Json>>,
    pub approve: bool,
    pub attempts: Option<u32>,
    pub timeout: Option<Duration>,
    pub optional: bool,
    pub parallel: Option<usize>,
    /// The guidance that style directives stand for.
    pub style: Vec<EcoString>,
}

pub fn exists(name: &str, resolver: &dyn Resolver) -> bool {
    built_in(name).is_some() || style(name, resolver).is_some()
}

fn built_in(name: &str) -> Option<(&'static str, Option<&'static str>, &'static str)> {
    BUILT_IN.into_iter().find(|(known, ..)| known.eq_ignore_ascii_case(name))
}

fn style<'a>(name: &str, resolver: &'a dyn Resolver) -> Option<&'a EcoString> {
    find(name, resolver.directives().iter(), |(name, _)| name).map(|(_, guidance)| guidance)
}

/// The error for a directive that does not exist.
pub fn unknown(name: &str, resolver: &dyn Resolver) -> Fault {
    let own = resolver.directives().iter().map(|(name, _)| name.as_str());
    let close = nearest(name, BUILT_IN.map(|(name, ..)| name).into_iter().chain(own));
    let name = excerpt(name, 60);
    let as_text = format!("if it is only text, write `\\#{name}`");
    let hint = match close {
        Some(close) => format!("did you mean `#{close}`? Or, {as_text}"),
        None => format!("{as_text}; if it is a heading, put a space after the `#`"),
    };
    Fault::new("unknown-directive", format!("there is no directive `#{name}`")).hint(hint)
}

impl Settings {
    /// Reads the directives of `what`, which takes only those that are `allowed`. Any style counts as `briefly`.
    pub fn read(
        directives: &[Directive],
        what: &str,
        allowed: &[&str],
        resolver: &dyn Resolver,
        problems: &mut Problems,
    ) -> Self {
        let mut settings = Self::default();
        let mut seen = std::collections::HashSet::new();
        for directive in directives {
            let name = &directive.name;
            let (kind, example, _) = built_in(name).unwrap_or(BUILT_IN[0]);
            let outcome = if !exists(name, resolver) {
                Err(unknown(name, resolver))
            } else if !allowed.contains(&kind) {
                let hint = match allowed {
                    [] => "move it into a paragraph".into(),
                    _ => format!("it takes {}", listed(allowed.iter().map(|name| format!("#{name}")))),
                };
                Err(Fault::new("misplaced-directive", format!("`#{name}` does not apply to {what}")).hint(hint))
            } else if !seen.insert(if kind == "fast" { "model".into() } else { key(name) }) {
                Err(invalid(format!("`#{name}` sets something that is already set")).hint("keep only one"))
            } else {
                settings.apply(kind, directive, resolver).map_err(|fault| match (&fault.hint, example) {
                    (None, Some(example)) => fault.hint(format!("write it like `#{name}({example})`")),
                    _ => fault,
                })
            };
            if let Err(fault) = outcome {
                problems.fault(&directive.span, fault);
            }
        }
        settings
    }

    fn apply(&mut self, kind: &str, directive: &Directive, resolver: &dyn Resolver) -> Result<(), Fault> {
        let name = &directive.name;
        match (kind, directive.argument.as_deref()) {
            ("briefly", None) => self.style.push(style(name, resolver).cloned().unwrap_or(BRIEFLY.into())),
            ("fast", None) => self.role = Some(FAST.into()),
            ("only", None) => self.only = true,
            ("approve", None) => self.approve = true,
            ("optional", None) => self.optional = true,
            ("parallel", None) => self.parallel = Some(DEFAULT_PARALLEL),
            ("parallel", Some(count)) => self.parallel = Some(whole(count, MAX_PARALLEL)?),
            ("retry", Some(count)) => self.attempts = Some(whole(count, MAX_ATTEMPTS as usize)? as u32),
            ("timeout", Some(time)) => self.timeout = Some(parse_duration(time).map_err(invalid)?),
            ("returns", Some(ty)) => self.returns = Some(schema(ty, resolver)?),
            ("as", Some(name)) if !name.is_empty() && marks::name(name) == name => self.name = Some(name.into()),
            ("as", Some(_)) => return Err(invalid("a name is one word: a letter, then letters, digits or `_`")),
            ("model", Some(role)) => {
                let roles = resolver.roles();
                let unknown = || {
                    Fault::new("unknown-model", format!("there is no model called `{role}`"))
                        .hint(format!("choose from {}, or add [models.{role}] to promptscript.toml", listed(&roles)))
                };
                self.role = Some(find(role, roles.iter(), |role| role).ok_or_else(unknown)?.clone());
            }
            (_, None) => return Err(invalid(format!("`#{name}` needs something in brackets"))),
            (_, Some(_)) => return Err(invalid(format!("`#{name}` takes nothing in brackets")).hint("remove them")),
        }
        Ok(())
    }

    /// What the runtime is to apply to each of the statement's calls and prompts.
    pub fn policy(&self) -> Policy {
        Policy { attempts: self.attempts, timeout: self.timeout, ..Policy::default() }
    }
}

fn invalid(message: impl Into<String>) -> Fault {
    Fault::new("invalid-directive", message)
}

fn whole(text: &str, most: usize) -> Result<usize, Fault> {
    let count = text.parse().ok().filter(|count| (1..=most).contains(count));
    count.ok_or_else(|| invalid(format!("`{text}` is not a whole number from 1 to {most}")))
}

/// The schema of `Invoice`, `[Invoice]` or a simple type.
fn schema(ty: &str, resolver: &dyn Resolver) -> Result<Arc<Json>, Fault> {
    let list_of = |item: &Json| {
        let mut definitions = serde_json::Map::new();
        let list = json!({"type": "array", "items": embed(item, &mut definitions)});
        with(list, definitions)
    };
    Ok(Arc::new(match ty {
        _ if let Some(item) = ty.strip_prefix('[').and_then(|ty| ty.strip_suffix(']')) => {
            list_of(&*schema(item.trim(), resolver)?)
        }
        "text" => json!({"type": "string"}),
        "number" | "boolean" => json!({"type": ty}),
        "list" => list_of(&json!({"type": "string"})),
        _ => return resolver.declared_type(ty),
    }))
}
