//! Checking a call, and settling where each of its arguments comes from.

use std::ops::Range;

use promptscript_core::{EcoString, EffectKind, Fault, Fit, Type, Use, Value, convert};

use super::mentions::{described_by, not_a_value};
use super::prose::DIRECTIVES;
use super::{Checker, Known, Meaning};
use crate::directives::Settings;
use crate::names::{find, no_member};
use crate::plan::{Act, Callee, INPUT, INSTRUCTION, Invocation, Operand, Slot, Word};
use crate::tree::{Argument, Call, Inline, Mention, Node, Target};

const MODEL: &str = "model";

impl Checker<'_, '_> {
    pub(super) fn callee(&mut self, mention: &Mention) -> Option<Callee> {
        let found = match &mention.target {
            Target::Function(name) => self.names.offer(name).map(Callee::function),
            Target::Store(object, change) => Ok(Callee::store(self.object(object, true, &mention.span)?, *change)),
            Target::Service(module) => self.names.manifest(module).and_then(|manifest| Err(no_member(&manifest, ""))),
            _ if super::mentions::is_value(mention) => {
                self.reference(mention);
                Err(Fault::new("misplaced-mention", format!("`@{}` is a value, not a function", mention.label))
                    .hint("leave out the brackets"))
            }
            _ => Err(not_a_value(mention)),
        };
        found.map_err(|fault| self.problems.fault(&mention.span, fault)).ok()
    }

    /// Notes that a statement calls something: once for certain, or as often as its agent likes.
    pub(super) fn grant(&mut self, callee: &Callee, settings: &Settings, mention: &Mention, once: bool) {
        let offer = &callee.offer;
        if callee.store.is_none() {
            let output = &offer.output;
            self.meets_files |=
                output.is_file() || matches!(output, Type::Any | Type::List) || (once && *output == Type::Json);
            let used = self.using(offer.clone(), &mention.span);
            let least = if once && !settings.optional { used.least } else { 0 };
            self.summary.calls.push(Use { least, most: used.most.filter(|_| once), ..used });
            self.powers.insert(format!("call @{} ({})", offer.name(), offer.effect));
        }
        if !callee.has_effect() {
            return;
        }
        self.effects += 1;
        if !settings.approve {
            self.powers.insert(format!("use @{} without approval", offer.name()));
        }
        let is_reply = offer.params.iter().any(|param| param.from_chat);
        if self.context.steerable
            && !settings.approve
            && !is_reply
            && callee.store.is_none()
            && offer.effect == EffectKind::Write
        {
            let message = format!("only a model's reading of outside text stands before `@{}`", mention.label);
            let hint = "such text can ask for the case that it wants: add `#approve` if a wrong call would do harm";
            self.problems.warn(&mention.span, "unguarded-write", message, hint);
        }
    }

    pub(super) fn call(&mut self, node: &Node, call: &Call) -> Option<Meaning> {
        let callee = self.callee(&call.function)?;
        self.invocation(node, call, callee, &call.content)
    }

    pub(super) fn invocation(
        &mut self,
        node: &Node,
        call: &Call,
        callee: Callee,
        content: &[Inline],
    ) -> Option<Meaning> {
        let settings = self.settings(node, "a call", &DIRECTIVES);
        let offer = callee.offer.clone();
        self.grant(&callee, &settings, &call.function, true);
        let mut words = self.words(content, None);
        words.extend(call.quotes.iter().map(|quote| Word::Text(format!("\n{quote}").into())));
        self.lint_unloaded(node, content);
        let mut open: Vec<Slot> = callee.slots().collect();
        let given: Vec<_> = call.arguments.iter().map(|argument| self.argument(argument, &callee, &mut open)).collect();
        let mut arguments = given.into_iter().collect::<Option<Vec<_>>>()?;
        arguments.retain(|(slot, operand)| slot.is_needed() || !matches!(operand, Operand::Literal(Value::Null)));
        let mut invocation = Invocation { callee, arguments, words };
        self.complete(&mut invocation, open, &settings, &call.function, content);

        if offer.needs_type && settings.returns.is_none() {
            let message = format!("`@{}` must be told what to give back", call.function.label);
            self.problems.error(&call.function.span, "missing-type", message, "add `#returns(Type)`");
        }
        let uses = |wanted: fn(&Operand) -> bool| invocation.arguments.iter().any(|(_, operand)| wanted(operand));
        if invocation.asks_model() {
            self.asks(node, settings.role.as_ref(), 1, Some(2));
        } else if uses(|operand| matches!(operand, Operand::Scope | Operand::Value(_))) {
            self.reads_files(&node.span);
        }
        let is_read =
            invocation.asks_model() || uses(|operand| matches!(operand, Operand::Instruction | Operand::Scope));
        if !is_read && !settings.style.is_empty() {
            let hint = "put it on the paragraph that writes the text";
            self.problems.warn(
                &node.span,
                "unused-style",
                "no model reads this call, so a style changes nothing",
                hint,
            );
        }
        let schema = settings.returns.as_ref().or(offer.output_schema.as_ref());
        let gives =
            schema.map_or(Known { ty: offer.output.clone(), ..Known::default() }, |schema| described_by(schema));
        let gives = invocation.callee.store.is_none().then_some(gives);
        if gives.is_none() && (settings.name.is_some() || settings.returns.is_some()) {
            self.problems.error(
                &node.span,
                "misplaced-directive",
                "changing an object gives no value",
                "remove `#as` and `#returns`",
            );
        }
        Some((settings, Act::Call(invocation), gives))
    }

    /// Checks an argument that the author wrote, and takes its slot out of the open ones.
    fn argument(&mut self, argument: &Argument, callee: &Callee, open: &mut Vec<Slot>) -> Option<(Slot, Operand)> {
        let (operand, known) = self.operand(&argument.value)?;
        let checked = take_slot(argument, callee, open).and_then(|slot| {
            self.fit(&slot, &operand, &known.ty, &argument.span)?;
            Ok((slot, operand))
        });
        checked.map_err(|fault| self.problems.fault(&argument.span, fault)).ok()
    }

    fn fit(&mut self, slot: &Slot, operand: &Operand, ty: &Type, span: &Range<usize>) -> Result<(), Fault> {
        let name = &slot.param.name;
        let fits = match operand {
            Operand::Literal(Value::Null) if !slot.is_needed() => true,
            Operand::Literal(Value::Text(path)) if slot.types.iter().all(Type::is_file) => {
                self.summary.files.push(self.using(path.clone(), span));
                true
            }
            Operand::Literal(value) if slot.is_input => slot.types.iter().any(|ty| convert(value, ty).is_some()),
            Operand::Literal(value) => {
                if slot.param.destination {
                    self.powers.insert(format!("send to {value}"));
                }
                slot.param.accept(value).map(|_| true)?
            }
            Operand::Blank(_) if slot.param.from_chat => {
                return Err(Fault::new("missing-destination", format!("a model may not choose `{name}`"))
                    .hint("leave it out to answer the chat that started the run, or write it in quotes"));
            }
            // A document is read out for a function that takes text.
            _ => ty.fits_any(&slot.types) != Fit::No || (ty.fits(&Type::Document) != Fit::No && slot.takes_text()),
        };
        let message = || format!("`{name}` must be {}, but this is {}", Type::either(&slot.types), ty.described());
        let fault = || {
            Fault::new("incompatible-input", message()).hint("`promptscript modules` shows what each function takes")
        };
        if fits { Ok(()) } else { Err(fault()) }
    }

    /// Settles the slots that no written argument fills.
    fn complete(
        &mut self,
        call: &mut Invocation,
        open: Vec<Slot>,
        settings: &Settings,
        function: &Mention,
        content: &[Inline],
    ) {
        let offer = call.callee.offer.clone();
        let has_words = !call.words.is_empty();
        let instructs = has_words && open.iter().any(|slot| slot.param.name == INSTRUCTION);
        let takes_input = open.iter().any(|slot| slot.is_input);
        let is_question = offer.name() == "ask" && takes_input;
        let whole = whole_value(&call.words).filter(|_| takes_input && !instructs && !is_question);
        let is_free = has_words && whole.is_none() && !is_question;
        let may_address = is_free && open.iter().any(|slot| slot.param.destination);
        let addresses = if may_address { self.addresses(content) } else { Vec::new() };
        let pointers = content.iter().filter(|inline| !matches!(inline, Inline::Text(_))).count();
        let has_chat = self.context.has_chat;
        let event = self.context.event.as_ref().filter(|_| has_chat);
        let reply = event.and_then(|event| call.callee.reply_param(event)).map(|param| param.name.clone());
        for mut slot in open {
            slot.addresses = if slot.param.destination { addresses.clone() } else { Vec::new() };
            let (param, label) = (&slot.param, &function.label);
            let name = &param.name;
            let is_reply = reply.as_ref() == Some(name);
            // In "the answer to the question", the word "to" must not take a reply away from its chat.
            let names_recipient =
                may_address && (!addresses.is_empty() || (says_to(content) && !is_reply) || pointers > 1);
            let reads_scope = offer.ai && slot.takes_text() && offer.find_param(INSTRUCTION).is_ok();
            let operand = match () {
                _ if slot.is_input && is_question && has_words => Operand::Spoken,
                _ if slot.is_input
                    && let Some(whole) = &whole =>
                {
                    whole.clone()
                }
                _ if slot.is_input && reads_scope => Operand::Scope,
                _ if slot.is_input
                    && instructs
                    && let [only] = &self.mentions[..] =>
                {
                    Operand::Value(only.clone())
                }
                _ if instructs && name == INSTRUCTION => Operand::Instruction,
                _ if offer.ai && name == MODEL => match &settings.role {
                    Some(role) => Operand::Literal(role.clone().into()),
                    None => continue,
                },
                _ if param.from_chat && (has_chat || !param.default.is_null() || offer.unready.is_some()) => continue,
                _ if param.destination && !param.from_chat && names_recipient => Operand::Guided,
                _ if is_reply || (param.destination && has_chat && slot.is_needed()) => Operand::Chat,
                _ if param.from_chat || (param.destination && slot.is_needed()) => {
                    let default = if param.from_chat {
                        format!(", or set a default `{name}` under [modules.{}]", offer.module)
                    } else {
                        String::new()
                    };
                    let hint = format!("write `@{label}({name}: \"…\")` before any words{default}");
                    self.problems.error(
                        &function.span,
                        "missing-destination",
                        format!("nothing says where `@{label}` should send this"),
                        hint,
                    );
                    continue;
                }
                _ if slot.is_needed() && has_words => Operand::Guided,
                _ if slot.is_needed() => {
                    let hint = format!("write `@{label}({name}: …)`, or say in words after it what to use");
                    self.problems.error(
                        &function.span,
                        "missing-argument",
                        format!("`@{label}` needs its `{name}`"),
                        hint,
                    );
                    continue;
                }
                _ if is_free && !instructs && !param.destination => Operand::Guided,
                _ => continue,
            };
            let ty = match &operand {
                Operand::Value(reference) => reference.ty.clone(),
                Operand::Literal(value) => value.ty(),
                _ => Type::Any,
            };
            if let Err(fault) = self.fit(&slot, &operand, &ty, &function.span) {
                self.problems.fault(&function.span, fault);
            }
            call.arguments.push((slot, operand));
        }
        let reads_words = |(_, operand): &(Slot, Operand)| {
            matches!(operand, Operand::Guided | Operand::Instruction | Operand::Spoken)
        };
        if !call.arguments.iter().any(reads_words) {
            if is_free {
                let message =
                    format!("`@{}` has no argument left for these words, so they change nothing", function.label);
                self.problems.warn(
                    &function.span,
                    "unused-words",
                    message,
                    "if they are a step, leave a blank line before them",
                );
            }
            call.words.clear();
        }
    }

    /// Notes the e-mail and web addresses that the author wrote in a sentence, and gives them.
    pub(super) fn addresses(&mut self, content: &[Inline]) -> Vec<EcoString> {
        let texts = content.iter().filter_map(|inline| if let Inline::Text(text) = inline { Some(text) } else { None });
        let words = texts
            .flat_map(|text| text.split_whitespace())
            .map(|word| word.trim_matches(|c| "\"'“”‘’<>()[].,;:!?`".contains(c)));
        let is_address = |word: &&str| {
            word.contains("://")
                || word.split_once('@').is_some_and(|(user, host)| !user.is_empty() && host.contains('.'))
        };
        let mut found = Vec::new();
        for address in words.filter(is_address) {
            self.summary.literals.insert(address.into());
            self.powers.insert(format!("send to {address}"));
            found.push(address.into());
        }
        found
    }
}

/// Whether some words may describe a recipient, as far as English shows it.
fn says_to(content: &[Inline]) -> bool {
    let points = |word: &str| ["to", "from", "at"].iter().any(|it| it.eq_ignore_ascii_case(word));
    content.iter().any(|inline| matches!(inline, Inline::Text(text) if text.split_whitespace().any(points)))
}

/// The value that is all there is to a call's words: one mention, one dynamic value or one quotation.
fn whole_value(words: &[Word]) -> Option<Operand> {
    let is_stop = |text: &str| text.chars().all(|c| c.is_whitespace() || ".!".contains(c));
    match words {
        [Word::Text(text)] => {
            let (quoted, after) = text.strip_prefix(['"', '“'])?.split_once(['"', '”'])?;
            is_stop(after).then(|| Operand::Literal(quoted.into()))
        }
        [first, rest @ ..] if rest.iter().all(|word| matches!(word, Word::Text(text) if is_stop(text))) => {
            match first {
                Word::Value(reference, _) => Some(Operand::Value(reference.clone())),
                Word::Blank(description) => Some(Operand::Blank(description.clone())),
                Word::Text(_) => None,
            }
        }
        _ => None,
    }
}

fn take_slot(argument: &Argument, callee: &Callee, open: &mut Vec<Slot>) -> Result<Slot, Fault> {
    let offer = &callee.offer;
    let written = argument.name.as_deref().unwrap_or(INPUT);
    let slots: Vec<Slot> = callee.slots().collect();
    let mut needed = slots.iter().filter(|slot| slot.is_needed());
    let name = match find(written, slots.iter(), |slot| &slot.param.name) {
        Some(slot) => &slot.param.name,
        // With no input, an argument without a name can only be the one that is needed.
        None if argument.name.is_none()
            && let (Some(only), None) = (needed.next(), needed.next()) =>
        {
            &only.param.name
        }
        None => {
            let reword = |fault: Fault| {
                let fault = Fault { message: format!("`@{}` has no argument `{written}`", offer.name()), ..fault };
                let names = slots.iter().map(|slot| &slot.param.name);
                match promptscript_core::nearest(written, names.clone()) {
                    Some(close) => fault.hint(format!("did you mean `{close}`?")),
                    None if slots.is_empty() => fault.hint("it takes none, so remove this one"),
                    None => fault.hint(format!("its arguments are {}", crate::names::listed(names))),
                }
            };
            &offer.find_param(written).map_err(reword)?.name
        }
    };
    let index = open.iter().position(|slot| slot.param.name == *name).ok_or_else(|| {
        Fault::new("duplicate-argument", format!("`{name}` is given twice"))
            .hint("only the input may go without its name")
    })?;
    Ok(open.remove(index))
}
