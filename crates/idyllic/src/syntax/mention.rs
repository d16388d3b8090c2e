//! Reading `@name.field` and `@[label](name.field)`.

use promptscript_core::{EcoString, Fault};

use super::{Parser, marks};
use crate::directives;
use crate::survey::Spot;
use crate::tree::{Id, Mention, Span, Target};

/// A mention as it is written, before any error about it is reported.
pub(super) struct Written {
    pub mention: Mention,
    /// `None` if its name stands for nothing.
    pub found: Option<Result<(), Fault>>,
}

impl Parser<'_, '_> {
    /// Reads a mention, if one starts here.
    pub(super) fn mention(&mut self, watching: bool) -> Option<Mention> {
        let written = self.written(self.at, watching)?;
        Some(self.accept(written, watching))
    }

    /// Reads a mention where only a value can stand, whatever comes before it.
    pub(super) fn bare_mention(&mut self) -> Option<Mention> {
        let written = self.spelled(self.at, false)?;
        Some(self.accept(written, false))
    }

    /// At an `@` or a `#`, warns if only a missing space keeps it from being an object or a directive.
    pub(super) fn warn_if_attached(&mut self) {
        let (before, (mark, after)) = (&self.text[..self.at], self.rest().split_at(1));
        // Scripts such as Chinese put no space after the name either.
        let name = &after[..after.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(after.len())];
        let is_address = before.ends_with(|c: char| c.is_ascii_alphanumeric())
            || before.ends_with("](")
            || after[name.len()..].strip_prefix('.').is_some_and(|host| !marks::name(host).is_empty());
        let is_known = match mark {
            "@" => !marks::allows_mention(before) && self.names.object(name).is_some(),
            _ => !before.ends_with('/') && directives::exists(name, self.names.resolver),
        };
        if is_known && !is_address {
            let message = format!("`{mark}{name}` touches what comes before it, so it is only text");
            let span = self.at..self.at + 1 + name.len();
            self.problems.warn(&span, "attached-mark", message, "put a space before it, and between it and a word");
        }
    }

    fn accept(&mut self, Written { mention, found }: Written, watching: bool) -> Mention {
        self.names.spot(&mention.span, || Spot::Mention { mention: mention.clone(), watching });
        match found {
            Some(Ok(())) => {}
            Some(Err(fault)) => self.problems.fault(&mention.span, fault),
            None => {
                let spelling = mention.spelling();
                self.unresolved.push((spelling.split('.').next().unwrap_or_default().into(), mention.span.0.clone()));
            }
        }
        self.at = mention.span.end;
        mention
    }

    /// The mention that starts at a byte, without moving there.
    pub(super) fn written(&mut self, at: usize, watching: bool) -> Option<Written> {
        let allowed = marks::allows_mention(&self.text[..at]) || self.text[at..].starts_with("@[");
        if allowed { self.spelled(at, watching) } else { None }
    }

    fn spelled(&mut self, at: usize, watching: bool) -> Option<Written> {
        let after = self.text[at..].strip_prefix('@')?;
        let (label, spelling, length) = match marks::enclosed(after, '[', ']') {
            Some(label) => {
                let spelling = marks::enclosed(&after[label.len() + 2..], '(', ')')?;
                (label.trim(), spelling.trim(), label.len() + spelling.len() + 4)
            }
            None => {
                // A hyphen is part of the name only if the project spells one that way.
                let hyphened = marks::joined(after, '-');
                let is_known = hyphened.contains('-')
                    && (self.names.object(hyphened).is_some() || self.names.exact_module(hyphened).is_some());
                let skipped = if is_known { hyphened.rfind('-').map_or(0, |hyphen| hyphen + 1) } else { 0 };
                let name = &after[..skipped + marks::joined(&after[skipped..], '.').len()];
                (name, name, name.len())
            }
        };
        if label.is_empty() || spelling.is_empty() {
            return None;
        }
        let resolved = self.names.resolve(spelling, watching);
        let found = resolved.as_ref().map(|resolved| resolved.as_ref().map(drop).map_err(Fault::clone));
        let (target, path) = resolved.and_then(Result::ok).unwrap_or_else(|| {
            let mut parts = spelling.split('.').map(EcoString::from);
            (Target::Value(parts.next().unwrap_or_default()), parts.collect())
        });
        let span = Span(at..at + 1 + length);
        Some(Written { mention: Mention { id: Id::new(), target, path, label: label.into(), span }, found })
    }
}
