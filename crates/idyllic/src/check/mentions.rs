//! Checking mentions, and the sentences that they stand in.

use std::ops::Range;
use std::sync::Arc;

use promptscript_core::{EcoString, Fault, Json, ObjectInfo, ObjectKind, Type, eco_format, nearest};

use super::{Checker, Known};
use crate::names::{find, key, listed};
use crate::plan::{EVENT, Operand, Reference, Root, Word, Words, reading};
use crate::tree::{Builtin, Dynamic, Expression, Inline, Mention, Target};

/// How `@previous` is explained to a model, which sees that value under a name of its own.
const LATEST: &str = "the last value above";
const PLAIN_TEXT: [&str; 5] = [".txt", ".md", ".csv", ".tsv", ".json"];

/// Whether reading an object may give a file in place of text.
fn may_be_file(object: &ObjectInfo) -> bool {
    match &object.kind {
        ObjectKind::File(path) => !PLAIN_TEXT.iter().any(|end| path.ends_with(end)),
        ObjectKind::Value => true,
        ObjectKind::Log => false,
    }
}

/// Whether a mention stands for a value, and not for something to call or to watch.
pub fn is_value(mention: &Mention) -> bool {
    use Builtin::{Event, Input, Previous};
    matches!(mention.target, Target::Object(_) | Target::Value(_) | Target::Builtin(Input | Event | Previous))
}

impl Checker<'_, '_> {
    /// An object of the project, which is then counted as read or changed.
    pub(super) fn object(&mut self, name: &str, changes: bool, span: &Range<usize>) -> Option<Arc<ObjectInfo>> {
        let Some(object) = self.names.object(name) else {
            self.unknown(name, span);
            return None;
        };
        let name = &object.name;
        if changes && let ObjectKind::File(path) = &object.kind {
            let hint = "to keep something between runs, declare an object with `kind = \"log\"` or `kind = \"value\"`";
            self.problems.error(
                span,
                "read-only",
                format!("`@{name}` is the file {path}, which cannot be changed"),
                hint,
            );
        }
        self.summary.objects.push(self.using((name.clone(), changes), span));
        if !changes {
            self.meets_files |= may_be_file(object);
            self.layer().objects.insert(name.clone());
        }
        self.powers.insert(format!("{} @{name}", if changes { "change" } else { "read" }));
        Some(Arc::new(object.clone()))
    }

    fn unknown(&mut self, name: &str, span: &Range<usize>) {
        if !self.problems.is_full() {
            let fault = self.names.unknown(name);
            self.problems.fault(span, fault);
        }
    }

    /// The value that a mention stands for, which becomes one of the statement's.
    pub(super) fn reference(&mut self, mention: &Mention) -> Option<(Reference, Known)> {
        let span = &mention.span;
        let (root, known) = match &mention.target {
            Target::Object(name) => (Root::Object(self.object(name, false, span)?), Known::default()),
            Target::Value(name) => (Root::Named(name.clone()), self.named(name, span)?),
            Target::Builtin(Builtin::Input) => {
                (self.plan.uses_input, self.meets_files) = (true, true);
                if self.context.least > 0 && mention.path.is_empty() {
                    self.plan.needs_input.get_or_insert_with(|| self.problems.source.place(span.0.clone()));
                }
                self.powers.insert("read the run's input".into());
                (Root::Input, Known::default())
            }
            Target::Builtin(Builtin::Event) if self.context.event.is_some() => {
                (Root::Named(EVENT.into()), Known::default())
            }
            Target::Builtin(Builtin::Previous) if self.layers.iter().any(|layer| layer.has_result) => {
                (Root::Previous, Known::default())
            }
            _ => {
                self.problems.fault(span, not_a_value(mention));
                return None;
            }
        };
        let known = mention.path.iter().try_fold(known, |known, name| field(&known, name));
        let known = known.map_err(|fault| self.problems.fault(span, fault)).ok()?;
        let reference = Reference { root, path: mention.path.clone(), ty: known.ty.clone() };
        self.mentions.push(reference.clone());
        Some((reference, known))
    }

    fn named(&mut self, name: &str, span: &Range<usize>) -> Option<Known> {
        let wanted = key(name);
        let known = self.layers.iter().rev().find_map(|layer| layer.values.get(&wanted)).cloned();
        match &known {
            Some(Known { doubtful: true, .. }) => {
                let hint = format!("give every case its own `#as({name})`, or use it inside the case that does");
                self.problems.warn(span, "maybe-missing", format!("`@{name}` has a value only after some cases"), hint);
            }
            Some(_) => {}
            None if self.names.is_declared(name) => {
                let hint = "a name can be used below the paragraph that gives it. It ends with its `for each` or `watch`, \
                            and a watch sees no name from outside";
                self.problems.error(span, "out-of-scope", format!("`@{name}` has no value here"), hint);
            }
            None => self.unknown(name, span),
        }
        known
    }

    /// Checks a sentence. Mentions of things to call go to `tools`, or are mistakes if there is none.
    pub(super) fn words<'t>(&mut self, content: &'t [Inline], mut tools: Option<&mut Vec<&'t Mention>>) -> Words {
        let mut words = Vec::new();
        for inline in content {
            words.extend(match (inline, &mut tools) {
                (Inline::Text(text), _) => Some(Word::Text(text.into())),
                (Inline::Dynamic(dynamic), _) => Some(Word::Blank(self.description(dynamic))),
                (Inline::Mention(mention), Some(tools)) if !is_value(mention) => {
                    tools.push(mention);
                    Some(Word::Text(mention.label.clone()))
                }
                (Inline::Mention(mention), _) => self.reference(mention).map(|(reference, _)| {
                    let (name, label) = (reference.name(), &mention.label);
                    let name = if let Root::Previous = reference.root {
                        name.replacen(Builtin::Previous.name(), LATEST, 1)
                    } else {
                        name
                    };
                    let reads = if key(label) == key(&name) { label.clone() } else { eco_format!("{label} ({name})") };
                    Word::Value(reference, reads)
                }),
            });
        }
        words
    }

    fn description(&mut self, dynamic: &Dynamic) -> EcoString {
        self.fixed_words(&dynamic.content, "braces")
    }

    /// Checks words that can hold no dynamic value, and gives them as they read.
    pub(super) fn fixed_words(&mut self, content: &[Inline], what: &str) -> EcoString {
        for inline in content {
            if let Inline::Dynamic(dynamic) = inline {
                let hint = "leave the braces out: a model reads these words anyway. A brace that is only text is `\\{`";
                self.problems.error(&dynamic.span, "misplaced-braces", format!("{what} cannot hold braces"), hint);
            }
        }
        reading(&self.words(content, None))
    }

    pub(super) fn operand(&mut self, expression: &Expression) -> Option<(Operand, Known)> {
        Some(match expression {
            Expression::Literal { literal } => {
                self.literal(literal);
                (Operand::Literal(literal.clone()), Known { ty: literal.ty(), ..Known::default() })
            }
            Expression::Dynamic(dynamic) => (Operand::Blank(self.description(dynamic)), Known::default()),
            Expression::Mention(mention) => {
                self.reference(mention).map(|(reference, known)| (Operand::Value(reference), known))?
            }
        })
    }
}

/// The error for a mention that cannot stand where a value is wanted.
pub fn not_a_value(mention: &Mention) -> Fault {
    let label = &mention.label;
    let (why, hint) = match mention.target {
        Target::Builtin(Builtin::Event) => ("has a value only inside a watch", "outside one, use `@input`".into()),
        Target::Builtin(Builtin::Previous) => ("has no result before it", "put a paragraph or a call above it".into()),
        Target::Event(_) => {
            ("is an event", format!("write `watch @{label} {{` on a line of its own; inside, the event is `@event`"))
        }
        Target::Builtin(_) => ("works only at the start of a paragraph", "start a new paragraph with it".into()),
        _ => (
            "cannot be called from here",
            "call it in a paragraph of its own above, name the result with `#as(name)`, and mention `@name` here"
                .into(),
        ),
    };
    Fault::new("misplaced-mention", format!("`@{label}` {why}")).hint(hint)
}

/// The type of a value under a schema.
pub fn type_of(schema: &Json) -> Type {
    match schema["type"].as_str() {
        Some("string") => Type::Text,
        Some("number") => Type::Number,
        Some("integer") => Type::Integer,
        Some("boolean") => Type::Boolean,
        Some("array") => Type::List,
        Some("object") => Type::Json,
        _ => Type::Any,
    }
}

/// What is known about a value under a schema.
pub fn described_by(schema: &Json) -> Known {
    Known { ty: type_of(schema), schema: Some(Arc::new(schema.clone())), doubtful: false }
}

fn field(known: &Known, name: &str) -> Result<Known, Fault> {
    let schema = known.schema.as_deref().filter(|schema| schema["additionalProperties"] == false);
    let Some(fields) = schema.and_then(|schema| schema["properties"].as_object()) else { return Ok(Known::default()) };
    find(name, fields.keys(), |field| field)
        .map(|field| described_by(&fields[field]))
        .ok_or_else(|| no_field(name, fields.keys()))
}

/// The error for a field that a value does not have.
pub fn no_field(name: &str, fields: impl Iterator<Item = impl AsRef<str>>) -> Fault {
    let fields: Vec<_> = fields.collect();
    let hint = match nearest(name, &fields) {
        Some(close) => format!("did you mean `{}`?", close.as_ref()),
        None if fields.is_empty() => "it has no fields; if the dot ends a sentence, put a space after it".into(),
        None => format!("its fields are {}", listed(&fields)),
    };
    Fault::new("unknown-field", format!("there is no field `{name}` in this value")).hint(hint)
}
