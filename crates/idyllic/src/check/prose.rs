//! Checking a prose paragraph, and working out which tools it grants.

use promptscript_core::{EffectKind, Type};

use super::mentions::{described_by, not_a_value};
use super::{Checker, Known, Meaning};
use crate::directives::BUILT_IN;
use crate::names::key;
use crate::plan::{Act, Callee, Word};
use crate::tree::{Call, Inline, Kind, Mention, Node, Target};

/// The directives of a statement that may ask a model and gives a value.
pub const DIRECTIVES: [&str; 10] =
    ["as", "briefly", "fast", "model", "only", "returns", "approve", "retry", "timeout", "optional"];
const NEGATIONS: [&str; 5] = ["not", "never", "don't", "don’t", "without"];
const AS_LINES: &str = "Give one item on each line, and nothing else.";

/// The words that end a paragraph, after a `#` that stands alone.
fn after_last_hash(content: &[Inline]) -> Option<&str> {
    let Inline::Text(text) = content.last()? else { return None };
    let (before, words) = text.rsplit_once("# ")?;
    before.chars().next_back().is_none_or(char::is_whitespace).then_some(words)
}

impl Checker<'_, '_> {
    pub(super) fn prose(&mut self, node: &Node, content: &[Inline], quotes: &[String]) -> Meaning {
        let mut settings = self.settings(node, "a paragraph", &DIRECTIVES);
        let mut named = Vec::new();
        let mut words = self.words(content, Some(&mut named));
        words.extend(quotes.iter().map(|quote| Word::Text(format!("\n{quote}").into())));
        let mut tools: Vec<Callee> = Vec::new();
        for mention in named {
            for tool in self.granted(mention) {
                if !tools.iter().any(|known| known.offer == tool.offer) {
                    self.grant(&tool, &settings, mention, false);
                    tools.push(tool);
                }
            }
        }
        if tools.iter().any(|tool| tool.offer.params.iter().any(|param| param.destination)) {
            self.addresses(content);
        }
        self.lint_tools(content);
        self.lint_unloaded(node, content);
        if settings.returns.is_none() && settings.name.as_ref().is_some_and(|name| self.iterated.contains(&key(name))) {
            settings.style.push(AS_LINES.into());
        }
        let blanks = u64::from(words.iter().any(|word| matches!(word, Word::Blank(_))));
        self.asks(node, settings.role.as_ref(), 1 + blanks, None);
        let text = Known { ty: Type::Text, ..Known::default() };
        let gives = settings.returns.as_deref().map_or(text, described_by);
        (settings, Act::Prose { words, tools }, Some(gives))
    }

    /// A function grants itself, and a module's own name grants whatever in it only reads.
    fn granted(&mut self, mention: &Mention) -> Vec<Callee> {
        let mut tools = Vec::new();
        match mention.target {
            Target::Function(_) | Target::Store(..) => tools.extend(self.callee(mention)),
            Target::Service(_) => {}
            _ => self.problems.fault(&mention.span, not_a_value(mention)),
        }
        if let Target::Function(module) | Target::Service(module) = &mention.target
            && !module.contains('.')
        {
            match self.names.manifest(module) {
                Ok(manifest) => {
                    let reads =
                        manifest.offers.iter().filter(|offer| offer.effect == EffectKind::Read && !offer.needs_type);
                    tools.extend(reads.cloned().map(Callee::function));
                }
                Err(fault) => self.problems.fault(&mention.span, fault),
            }
            if tools.is_empty() {
                let hint =
                    format!("to let it change or send something, name the function, as in `@{module}.SomeFunction`");
                let message =
                    format!("`@{}` has nothing that only reads, so it gives this paragraph no tool", mention.label);
                self.problems.warn(&mention.span, "no-tools", message, hint);
            }
        }
        if tools.iter().any(|tool| tool.offer.needs_type) {
            let hint = "start a paragraph with it, and add `#returns(Type)`";
            self.problems.error(&mention.span, "missing-type", format!("`@{}` cannot be a tool", mention.label), hint);
        }
        tools
    }

    fn lint_tools(&mut self, content: &[Inline]) {
        let text_at = |index: usize| if let Some(Inline::Text(text)) = content.get(index) { text.as_str() } else { "" };
        for (index, inline) in content.iter().enumerate() {
            let Inline::Mention(mention @ Mention { label, span, .. }) = inline else { continue };
            if super::mentions::is_value(mention) {
                continue;
            }
            let clause = text_at(index.wrapping_sub(1)).rsplit(['.', ',', ';', '\n']).next().unwrap_or_default();
            if clause.split_whitespace().rev().take(3).any(|word| NEGATIONS.contains(&word.to_lowercase().as_str())) {
                let hint = "leave the mention out: a paragraph can use only the tools that it mentions";
                self.problems.warn(span, "negated-tool", format!("mentioning `@{label}` lets the model use it"), hint);
            } else if text_at(index + 1).starts_with('(') {
                let message = format!("`@{label}(…)` is inside prose, so a model decides whether and how to call it");
                self.problems.warn(
                    span,
                    "call-in-prose",
                    message,
                    "to make exactly this call, start a paragraph with it",
                );
            } else if mention.target.is_callable()
                && text_at(index.wrapping_sub(1)).ends_with('\n')
                && text_at(index + 1).starts_with(' ')
            {
                let message = format!("this line goes on with the prose above, so a model may never use `@{label}`");
                self.problems.warn(span, "call-in-prose", message, "if it is a step, leave a blank line before it");
            }
        }
    }

    /// Refuses `# approve`, which is a heading or plain words, and would quietly do nothing.
    pub(super) fn lint_spaced(&mut self, node: &Node) {
        let words = match &node.kind {
            Kind::Section { level: 1, title } => Some(title.as_str()),
            Kind::Prompt { content, .. } | Kind::Call(Call { content, .. }) => after_last_hash(content),
            _ => None,
        };
        let Some(words) = words.map(|words| words.trim_end().trim_end_matches('.')) else { return };
        let name = words.strip_suffix(')').and_then(|words| words.split_once('(')).map(|(name, _)| name);
        if BUILT_IN.iter().any(|(known, takes, _)| Some(*known) == takes.map_or(Some(words), |_| name)) {
            let message = "with a space after the `#`, this is not a directive";
            let hint = format!("write `#{words}` in its paragraph; if it is a heading, give it a capital");
            self.problems.error(&node.span, "spaced-directive", message, hint);
        }
    }

    /// Warns when a watch's paragraph names an object that only the top level has loaded.
    pub(super) fn lint_unloaded(&mut self, node: &Node, content: &[Inline]) {
        for object in &self.outside {
            let names_it = |inline: &Inline| {
                matches!(inline, Inline::Text(text)
                    if text.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word.eq_ignore_ascii_case(object)))
            };
            if !self.layers.iter().any(|layer| layer.objects.contains(object)) && content.iter().any(names_it) {
                let message = format!("`{object}` is loaded only outside this watch, so the model will not see it");
                self.problems.warn(&node.span, "not-loaded", message, format!("write `@{object}` here"));
            }
        }
    }
}
