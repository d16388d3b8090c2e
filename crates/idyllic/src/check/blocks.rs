//! Checking decisions, loops, watches and standing instructions.

use std::collections::{HashMap, HashSet};
use std::mem;
use std::sync::Arc;

use promptscript_core::schedule::Schedule;
use promptscript_core::{EcoString, EventOffer, FAST, Fault, Object, Param, Type, Value, Watch, eco_format};

use super::mentions::described_by;
use super::{Checker, Context, Known, Layer, Meaning, ends};
use crate::names::{RUN_EVENTS, TIME, find, key};
use crate::plan::{Act, Case, EVENT, Guidance, Handler, Operand, Root, Step};
use crate::tree::{Argument, Body, Builtin, Expression, Kind, Mention, Node, Target};

/// How `otherwise` reads to the model.
const OTHERWISE: &str = "none of the other cases applies";
/// The words of a case that is meant to catch whatever the others do not.
const CATCH_ALL: [&str; 5] = ["otherwise", "anything else", "everything else", "something else", "none of"];
const WHEN: &str = "when";
/// The start of the name of an event about a file.
const FOLDER: &str = "folder.";
/// When a schedule that names only days is due.
const USUAL_TIME: &str = "at 9am";

impl Checker<'_, '_> {
    /// Adds what the `instructions` blocks among some nodes say to the guidance for all of them.
    pub(super) fn instructions(&mut self, nodes: &[Node]) {
        let blocks = nodes.iter().filter(|node| matches!(node.kind, Kind::Instructions { .. }));
        for paragraph in blocks.filter_map(Node::children).flatten() {
            let Kind::Prompt { content, quotes } = &paragraph.kind else { continue };
            let style = self.settings(paragraph, "instructions", &["briefly"]).style;
            self.mentions.clear();
            let words = self.fixed_words(content, "instructions");
            let Guidance { text, mentions } = Arc::make_mut(&mut self.context.guidance);
            mentions.append(&mut self.mentions);
            for line in std::iter::once(words).chain(quotes.iter().map(Into::into)).chain(style) {
                text.push_str(if text.is_empty() { "" } else { "\n" });
                text.push_str(&line);
            }
        }
    }

    /// Checks a block's body in a context and a layer of its own, and gives what it brought into scope.
    fn inner(&mut self, body: &Body, context: Context, layer: Layer) -> (Vec<Step>, Layer) {
        let (outer, mentions, endings) =
            (mem::replace(&mut self.context, context), mem::take(&mut self.mentions), self.endings);
        self.layers.push(layer);
        let steps = self.body(&body.children);
        (self.context, self.mentions) = (outer, mentions);
        if self.endings > endings {
            self.context.least = 0;
        }
        (steps, self.layers.pop().unwrap_or_default())
    }

    pub(super) fn decision(&mut self, node: &Node, nodes: &[Node]) -> Meaning {
        let mut settings = self.settings(node, "a decision", &["briefly", "fast", "model", "only", "retry", "timeout"]);
        settings.role.get_or_insert(FAST.into());
        let described = self.descriptions(node, nodes);
        if described.len() > 1 {
            self.asks(node, settings.role.as_ref(), 1, Some(1));
        }
        let steerable = self.plan.uses_input || self.context.event.as_ref().is_some_and(|event| event != TIME);
        let context = Context { least: 0, steerable, ..self.context.clone() };
        let (mut cases, mut layers) = (Vec::new(), Vec::new());
        let before = self.effects;
        for (description, body) in described {
            let (body, layer) = self.inner(body, context.clone(), Layer::default());

            layers.extend((!ends(&body)).then_some(layer));
            cases.push(Case { description, body });
        }
        self.merge(layers);
        let catches_all =
            cases.iter().any(|case| CATCH_ALL.iter().any(|words| case.description.to_lowercase().contains(words)));
        if self.effects > before && cases.len() > 1 && !catches_all {
            let message = "the model must pick a case even if none fits, and a case here has an effect";
            self.problems.warn(&node.span, "no-otherwise", message, "add `otherwise {` as the last case");
        }
        (settings, Act::Decide(cases), None)
    }

    fn descriptions<'t>(&mut self, decision: &Node, nodes: &'t [Node]) -> Vec<(EcoString, &'t Body)> {
        let mut described = Vec::new();
        let mut seen = HashSet::new();
        for node in nodes {
            let (description, body) = match &node.kind {
                Kind::Case { content, body } => (self.fixed_words(content, "a case"), body),
                Kind::Otherwise { body } => (OTHERWISE.into(), body),
                _ => continue,
            };
            self.settings(node, "a case", &[]);
            // Some providers refuse a double quote in a schema's choices.
            let description = description.split_whitespace().collect::<Vec<_>>().join(" ").replace('"', "'");
            if description.is_empty() {
                self.problems.error(
                    &node.span,
                    "empty-case",
                    "this case does not say when it applies",
                    "write `case: what is true {`",
                );
            } else if seen.contains(OTHERWISE) {
                self.problems.error(
                    &node.span,
                    "misplaced-block",
                    "this comes after `otherwise`",
                    "keep one `otherwise`, as the last case",
                );
            } else if !seen.insert(description.trim_end_matches('.').to_lowercase()) {
                self.problems.error(
                    &node.span,
                    "duplicate-case",
                    "two cases say the same",
                    "reword one, or join their bodies",
                );
            }
            described.push((description.into(), body));
        }
        if nodes.iter().all(|node| matches!(node.kind, Kind::Otherwise { .. } | Kind::Comment { .. })) {
            self.problems.error(
                &decision.span,
                "empty-decision",
                "this decision has no case",
                "add `case: what is true {`",
            );
        } else if described.len() == 1 {
            self.problems.warn(
                &decision.span,
                "single-case",
                "the only case always runs",
                "add `otherwise {` after it",
            );
        }
        described
    }

    /// Keeps what the cases that go on have brought into scope.
    fn merge(&mut self, layers: Vec<Layer>) {
        let ways = layers.len();
        let mut merged: HashMap<EcoString, (Known, usize)> = HashMap::new();
        for Layer { values, objects, has_result } in layers {
            self.layer().objects.extend(objects);
            self.layer().has_result |= has_result;
            for (name, known) in values {
                let (kept, count) = merged.entry(name).or_insert_with(|| (known.clone(), 0));
                *count += 1;
                if *kept != known {
                    *kept = Known { doubtful: kept.doubtful || known.doubtful, ..Known::default() };
                }
            }
        }
        for (name, (mut known, count)) in merged {
            if count < ways {
                let earlier = self.layers.iter().rev().find_map(|layer| layer.values.get(&name));
                known = earlier.map_or(Known { doubtful: true, ..known }, |it| Known {
                    doubtful: it.doubtful,
                    ..Known::default()
                });
            }
            self.layer().values.insert(name, known);
        }
    }

    pub(super) fn for_each(&mut self, node: &Node, name: &EcoString, source: &Expression, body: &Body) -> Meaning {
        let settings = self.settings(node, "a loop", &["as", "parallel", "timeout", "optional"]);
        let (source, known) = self.operand(source).unwrap_or((Operand::Literal(Value::Null), Known::default()));
        let mut context = Context { least: 0, most: None, ..self.context.clone() };
        match &source {
            Operand::Literal(Value::List(items)) => {
                let count = items.len() as u64;
                (context.least, context.most) = (
                    self.context.least.saturating_mul(count),
                    self.context.most.map(|most| most.saturating_mul(count)),
                );
            }
            Operand::Blank(_) => self.asks(node, None, 1, Some(1)),
            _ => self.reads_rows(&node.span),
        }
        if matches!(known.ty, Type::Number | Type::Integer | Type::Boolean) {
            let message = format!("`for each` needs a list, but this is {}", known.ty.described());
            self.problems.error(
                &node.span,
                "not-a-list",
                message,
                "give it a list, a table, or text with an item on each line",
            );
        }
        self.check_name(name, &node.span);
        let item = known.schema.map(|schema| described_by(&schema["items"])).unwrap_or_default();
        let (body, _) = self.inner(body, context, Layer { values: [(key(name), item)].into(), ..Layer::default() });
        (settings, Act::Each { name: name.clone(), source, body }, Some(Known { ty: Type::List, ..Known::default() }))
    }

    pub(super) fn watch(&mut self, node: &Node, event: &Mention, arguments: &[Argument], body: &Body) {
        let settings = self.settings(node, "a watch", &[]);
        let layers = mem::replace(&mut self.layers, vec![Layer::default()]);
        let (least, outside) =
            (self.context.least, layers.iter().flat_map(|layer| layer.objects.iter().cloned()).collect());
        let outside = mem::replace(&mut self.outside, outside);
        let trigger = self.trigger(event, arguments).map_err(|fault| self.problems.fault(&event.span, fault));
        let (name, params, filters) = trigger.unwrap_or_default();
        self.layers = vec![Layer::default()];
        self.meets_files |= name != TIME;
        self.powers.insert(format!("start on {name} {}", Value::from(params.clone())));
        let is_folder = name.starts_with(FOLDER) && self.names.event(&name).is_ok_and(|it| it.reply_to.is_none());
        let has_chat = name != TIME && !RUN_EVENTS.contains(&name.as_str()) && !is_folder;
        let context = Context { least: 0, most: Some(1), event: Some(name.clone()), has_chat, ..self.context.clone() };
        let (body, _) =
            self.inner(body, context, Layer { values: [(EVENT.into(), Known::default())].into(), ..Layer::default() });
        (self.layers, self.outside, self.context.least) = (layers, outside, least);
        let step = self.step(node, settings, Act::Watch(body));
        self.summary.watches.push(Watch { event: name.clone(), params, place: step.site.place.clone() });
        self.plan.handlers.push(Handler { step, event: name, filters });
    }

    /// The event that a watch waits for, its literal arguments, and its filters.
    fn trigger(&mut self, event: &Mention, arguments: &[Argument]) -> Result<Trigger, Fault> {
        let text = |argument: &Argument| match &argument.value {
            Expression::Literal { literal: Value::Text(text) } => Some(text.clone()),
            _ => None,
        };
        let (name, offer, arguments) = match (&event.target, arguments) {
            (Target::Event(name), _) if name == TIME => {
                let mut phrase = if let [only] = arguments { text(only) } else { None }.unwrap_or_default();
                if let Err(fault) = Schedule::parse(&phrase) {
                    phrase = eco_format!("{phrase} {USUAL_TIME}");
                    Schedule::parse(&phrase).map_err(|_| fault)?;
                    let message = format!("this names no time of day, so it runs {USUAL_TIME}");
                    self.problems.warn(&event.span, "assumed-time", message, format!("write `@time({phrase})`"));
                }
                return Ok((name.clone(), [(WHEN, phrase.into())].into_iter().collect(), Vec::new()));
            }
            (Target::Event(name), _) => (name.clone(), self.names.event(name)?, arguments),
            (Target::Builtin(Builtin::Event), [first, rest @ ..])
                if first.name.is_none()
                    && let Some(name) = text(first) =>
            {
                (name, EventOffer::default(), rest)
            }
            _ => {
                let hint = "watch `@time(every day at 9am)`, a module's event such as `@Telegram.NewMessage`, \
                            or `@event(\"name\")` for one that a script emits";
                return Err(Fault::new("not-an-event", format!("`@{}` is not an event", event.label)).hint(hint));
            }
        };
        let (mut params, mut filters) = (Object::new(), Vec::new());
        for argument in arguments {
            match self.watch_argument(argument, &offer.params) {
                Ok(Some((name, operand, is_filter))) => {
                    if let Operand::Literal(value) = &operand {
                        params.insert(name.clone(), value.clone());
                    }
                    filters.extend(is_filter.then_some((name, operand)));
                }
                Ok(None) => {}
                Err(fault) => self.problems.fault(&argument.span, fault),
            }
        }
        match offer
            .params
            .iter()
            .find(|param| param.required && param.default.is_null() && params.get(&param.name).is_none())
        {
            Some(Param { name, .. }) => Err(Fault::new("missing-argument", format!("this watch needs its `{name}`"))
                .hint(format!("write `@{}({name}: \"…\")`", event.label))),
            None => Ok((name, params, filters)),
        }
    }

    /// The name and value of an argument of a watch, and whether it is a filter and not a setting.
    fn watch_argument(
        &mut self,
        argument: &Argument,
        settings: &[Param],
    ) -> Result<Option<(EcoString, Operand, bool)>, Fault> {
        let refuse = |message: &str| {
            Fault::new("invalid-filter", message)
                .hint("write `field: \"text\"` or `field: @object`, and judge the rest in a decision")
        };
        let name = argument.name.as_ref().or(settings.first().map(|param| &param.name));
        let name = name.ok_or_else(|| refuse("this filter does not name a field of the event"))?;
        let Some((operand, _)) = self.operand(&argument.value) else { return Ok(None) };
        Ok(Some(match (find(name, settings.iter(), |param| &param.name), operand) {
            (Some(param), Operand::Literal(value)) => {
                (param.name.clone(), Operand::Literal(param.accept(&value)?), false)
            }
            (Some(_), _) => return Err(refuse("a setting of a watch must be written out")),
            (None, Operand::Value(it)) if matches!(it.root, Root::Object(_)) => {
                (name.clone(), Operand::Value(it), true)
            }
            (None, operand @ Operand::Literal(_)) => (name.clone(), operand, true),
            (None, _) => return Err(refuse("a filter is compared exactly, before any model is asked")),
        }))
    }
}

type Trigger = (EcoString, Object, Vec<(EcoString, Operand)>);
