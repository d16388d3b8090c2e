//! Checking `@load`, `Update`, `@stop` and `@fail`.

use promptscript_core::{EcoString, ObjectKind, Param, Type, Value};

use super::{Checker, Meaning};
use crate::plan::{Act, Amount, Callee, End, Operand, Reference, Root, Word};
use crate::tree::{Argument, Builtin, Call, Change, Expression, Inline, Mention, Node, Target};

impl Checker<'_, '_> {
    pub(super) fn load(&mut self, node: &Node, call: &Call) -> Meaning {
        let settings = self.settings(node, "a load", &["fast", "model", "only", "retry", "timeout", "optional"]);
        let mut amount = None;
        for argument in &call.arguments {
            let end = match argument.name.as_deref() {
                None | Some("input") => {
                    self.source(argument);
                    continue;
                }
                Some("first") if amount.is_none() => End::First,
                Some("last") if amount.is_none() => End::Last,
                Some(name) => {
                    let hint = "it takes the names of objects, and one of `first: 10` and `last: 10`";
                    self.problems.error(
                        &argument.span,
                        "unknown-parameter",
                        format!("`@load` cannot take `{name}` here"),
                        hint,
                    );
                    continue;
                }
            };
            amount = Some(self.count(argument).map_or(Amount::All, |count| Amount::Part(end, count)));
        }
        let words = self.words(&call.content, None);
        let any = words.iter().any(|word| matches!(word, Word::Blank(_)));
        let says_more =
            words.iter().any(|word| matches!(word, Word::Text(text) if text.split_whitespace().any(is_content_word)));
        let is_described = any || (says_more && self.mentions.iter().any(Reference::is_log));
        let amount = amount.unwrap_or(if is_described { Amount::Described { words, any } } else { Amount::All });
        if matches!(amount, Amount::Described { .. } | Amount::Part(_, Operand::Blank(_))) {
            self.asks(node, settings.role.as_ref(), 0, Some(self.mentions.len() as u64));
        }
        if !matches!(amount, Amount::All) {
            self.reads_rows(&node.span);
        }
        let is_mention = |inline: &Inline| matches!(inline, Inline::Mention(_));
        if call.arguments.iter().all(|argument| argument.name.as_deref().is_some_and(|name| name != "input"))
            && !call.content.iter().any(is_mention)
        {
            let hint = "write `@load(\"name\")`, or mention it: `@load the notes from @name`";
            self.problems.error(&call.function.span, "missing-argument", "this does not say what to load", hint);
        } else if let [.., Inline::Mention(_), Inline::Text(after)] = &call.content[..]
            && after.split_whitespace().count() > 2
        {
            let hint = "if the words after the mention are a step, give them a paragraph of their own";
            self.problems.warn(&node.span, "unused-words", "this paragraph only loads: no model carries it out", hint);
        }
        (settings, Act::Load(amount), None)
    }

    fn source(&mut self, argument: &Argument) {
        match &argument.value {
            Expression::Mention(mention) => drop(self.reference(mention)),
            Expression::Literal { literal: Value::Text(name) } => {
                let object = self.object(name.trim_start_matches('@'), false, &argument.span);
                self.mentions.extend(object.map(|object| Reference {
                    root: Root::Object(object),
                    path: vec![],
                    ty: Type::Any,
                }));
            }
            _ => self.problems.error(
                &argument.span,
                "invalid-parameter",
                "this does not name an object",
                "write `@load(\"name\")`",
            ),
        }
    }

    fn count(&mut self, argument: &Argument) -> Option<Operand> {
        // What the amount mentions is not a source.
        let sources = self.mentions.len();
        let (count, _) = self.operand(&argument.value)?;
        self.mentions.truncate(sources);
        if let Operand::Literal(value) = &count {
            count_param().accept(value).map_err(|fault| self.problems.fault(&argument.span, fault)).ok()?;
        }
        Some(count)
    }

    /// `Update @log.` records the conversation. With more words, or on a value, it is a call that changes the object.
    pub(super) fn update(&mut self, node: &Node, call: &Call) -> Option<Meaning> {
        let ([Inline::Mention(Mention { target: Target::Object(name), span, .. }), rest @ ..], []) =
            (&call.content[..], &call.arguments[..])
        else {
            self.problems.error(
                &node.span,
                "missing-argument",
                "this does not say what to update",
                "write `Update @name.`",
            );
            return None;
        };
        let object = self.object(name, true, span)?;
        let is_bare = rest.iter().all(|inline| matches!(inline, Inline::Text(text) if text.trim() == "."));
        let previous = [Inline::Mention(Mention {
            target: Target::Builtin(Builtin::Previous),
            label: EcoString::from(Builtin::Previous.name()),
            ..call.function.clone()
        })];
        match object.kind {
            ObjectKind::File(_) => None,
            ObjectKind::Log if is_bare => {
                self.effects += 1;
                let settings = self.settings(node, "an update", &["approve", "timeout", "optional"]);
                Some((settings, Act::Update(object), None))
            }
            ObjectKind::Log => self.invocation(node, call, Callee::store(object, Change::Append), rest),
            ObjectKind::Value if is_bare => self.invocation(node, call, Callee::store(object, Change::Set), &previous),
            // The new value is usually worked out from the old, so the model sees that.
            ObjectKind::Value => self.invocation(node, call, Callee::store(object, Change::Set), &call.content),
        }
    }

    pub(super) fn ending(&mut self, node: &Node, call: &Call) -> Meaning {
        let label = &call.function.label;
        let settings = self.settings(node, &format!("`@{label}`"), &[]);
        let mut words = Vec::new();
        for argument in &call.arguments {
            words.extend(self.operand(&argument.value).map(|(operand, _)| match operand {
                Operand::Value(reference) => Word::Value(reference.clone(), reference.name()),
                Operand::Blank(description) => Word::Blank(description),
                Operand::Literal(value) => Word::Text(value.to_text()),
                _ => Word::Text(EcoString::new()),
            }));
        }
        words.extend(self.words(&call.content, None));
        let act = if call.function.target == Target::Builtin(Builtin::Fail) {
            if words.iter().any(|word| matches!(word, Word::Blank(_))) {
                self.asks(node, None, 1, Some(1));
            }
            Act::Fail(words)
        } else {
            if !words.is_empty() {
                let hint = "to stop only sometimes, put `@stop` in a case of a decision";
                self.problems.error(&node.span, "unused-words", "`@stop` always stops, whatever words follow it", hint);
            }
            Act::Stop
        };
        self.context.least = 0;
        self.endings += 1;
        (settings, act, None)
    }
}

/// How many items a load takes.
pub fn count_param() -> Param {
    Param::new("count", Type::Integer, "How many items to load").required().range(1.0, 100_000.0)
}

fn is_content_word(word: &str) -> bool {
    let word = word.trim_matches(|c: char| !c.is_alphanumeric()).to_lowercase();
    !["", "the", "my", "our", "and", "all", "of", "from", "in", "everything"].contains(&word.as_str())
}
