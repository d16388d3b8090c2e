//! The checks that both languages share, made from a program's summary.

use std::collections::BTreeSet;

use promptscript_core::{
    Checked, Diagnostic, FAST, Fault, File, Inputs, Limits, MAIN, ObjectKind, Param, Session, Severity, Use, Value,
    nearest,
};

use super::{Inner, Workflow};
use crate::Runtime;
use crate::files::Gate;
use crate::models::conforms;
use crate::queue::{NEW_FILE, plain};
use crate::registry::Registry;

/// An error where the use is certain, and a warning where it may never be reached.
fn at_use<T>(fault: Fault, used: &Use<T>) -> Diagnostic {
    let severity = if used.least > 0 { Severity::Error } else { Severity::Warning };
    Diagnostic { severity, ..fault.at(used.place.clone()) }
}

/// Why no file of a watched folder can meet a filter, if none can.
fn unmeetable(name: &str, value: &Value, settings: &[Param]) -> Option<Fault> {
    let fields = File::FIELDS.into_iter().filter(|field| !settings.iter().any(|param| param.is_called(field)));
    let known: Vec<&str> = settings.iter().map(|param| param.name.as_str()).chain(fields).chain(["file"]).collect();
    let (first, text) = (plain(name.split('.').next().unwrap_or_default()), value.to_text());
    if !known.contains(&first.as_str()) {
        let close = nearest(name, &known).map(|close| format!("did you mean `{close}`?"));
        let message = format!("`{name}` is neither a setting nor a field of this event");
        return Some(
            Fault::new("unknown-parameter", message).hint(close.unwrap_or(format!("it has {}", known.join(", ")))),
        );
    }
    let is_no_type = first == "type" && text.contains(|c: char| c == '.' || c.is_uppercase());
    (is_no_type || text.contains('*')).then(|| {
        Fault::new("invalid-parameter", format!("no file has the `{name}` \"{text}\""))
            .hint("a filter is an exact value, such as the type \"pdf\"; for more, test the event in the block")
    })
}

/// Adds what needs no inputs: missing settings, filters that nothing meets, and counts that are sure to pass a limit.
pub(super) fn review(workflow: &mut Inner, registry: &Registry) {
    let (summary, limits) = (&workflow.own.summary, &workflow.pins.settings.limits);
    let mut found = Vec::new();
    for call in &summary.calls {
        if let Some(what) = &call.what.unready {
            found.push(at_use(
                Fault::new("module-not-ready", format!("{} is not set up", call.what)).hint(what.as_str()),
                call,
            ));
        }
    }
    for watch in summary.watches.iter().filter(|watch| watch.event == NEW_FILE && registry.watches_folders()) {
        let settings = registry.event(NEW_FILE).map_or(&[][..], |offer| &offer.params);
        let faults = watch.params.iter().filter_map(|(name, value)| unmeetable(name, value, settings));
        found.extend(faults.map(|fault| fault.at(watch.place.clone())));
    }
    let calls = || summary.calls.iter().map(|call| (call.least, &call.place, call.what.ai));
    let ai_calls = (calls().filter(|(_, _, ai)| *ai))
        .chain(summary.prompts.iter().map(|prompt| (prompt.least, &prompt.place, true)));
    let counts: [(_, _, _, Vec<_>); 2] = [
        ("module_calls", "module calls", limits.module_calls, calls().collect()),
        ("ai_calls", "AI calls", limits.ai_calls, ai_calls.collect()),
    ];
    for (key, noun, limit, uses) in counts {
        let needed = uses.iter().map(|(least, ..)| *least).fold(0, u64::saturating_add);
        if let Some((_, place, _)) = uses.iter().max_by_key(|(least, ..)| *least).filter(|_| needed > limit) {
            found.push(Limits::exceeded(key, format!("{needed} {noun}"), limit).at((*place).clone()));
        }
    }
    if !found.is_empty() {
        let own = workflow.source.name();
        let order = |found: &Diagnostic| {
            found.place.as_ref().map(|at| (at.source.name() != own, at.source.name().to_owned(), at.span.start))
        };
        workflow.diagnostics.append(&mut found);
        workflow.diagnostics.sort_by_cached_key(order);
    }
}

impl Workflow {
    /// What is certain to go wrong when this workflow, or one that it calls, is given these inputs.
    pub(crate) fn check_input(&self, checked: &Checked, inputs: &Inputs) -> Vec<Diagnostic> {
        let mut found = checked.program.as_ref().map(|program| program.preflight(inputs)).unwrap_or_default();
        let header = checked.summary.header.as_ref();
        if let Some(((name, schema), data)) =
            header.and_then(|header| self.0.input_types.get(&header.module)).zip(inputs.data.as_ref())
            && let Err(why) = conforms(schema, &data.to_json())
        {
            found.push(Diagnostic::error("incompatible-input", format!("the input is not a {name}: {why}")));
        }
        found
    }
}

impl Runtime {
    /// The files that a workflow names and that a run with these inputs could not read.
    ///
    /// A workflow that writes may make such a file first, so for it these are only warnings.
    pub fn missing_files(&self, workflow: &Workflow, inputs: &Inputs) -> Vec<Diagnostic> {
        let (gate, summary) = (Gate::new(&self.project, "", &inputs.files), workflow.summary());
        let unavailable = |message: String| Fault::new("unavailable-file", message);
        let mut found = Vec::new();
        for named in &summary.files {
            let Err(failure) = gate.find(&named.what) else { continue };
            let writes_first = |call: &Use<_>| {
                let offer: &std::sync::Arc<promptscript_core::Offer> = &call.what;
                offer.effect != promptscript_core::EffectKind::Read && call.place.span.end <= named.place.span.start
            };
            let may_appear = failure.kind.is_none() && summary.calls.iter().any(writes_first);
            found.push(at_use(
                unavailable(failure.message),
                &Use { least: if may_appear { 0 } else { named.least }, ..named.clone() },
            ));
        }
        let mut seen = BTreeSet::new();
        for used in summary.objects.iter().filter(|used| seen.insert((&used.what.0, used.least > 0))) {
            if let Some(ObjectKind::File(path)) = workflow.object(&used.what.0).map(|object| &object.kind)
                && let Err(failure) = gate.object(path)
            {
                let hint = format!("it is the `file` of [objects.{}] in promptscript.toml", used.what.0);
                found.push(at_use(unavailable(failure.message).hint(hint), used));
            }
        }
        found
    }

    /// Makes sure of each model that the workflow needs. An embedded generator is fetched now only if
    /// it is certain to be used.
    pub(crate) async fn prepare_models(&self, workflow: &Workflow, session: &dyn Session) -> Result<(), Diagnostic> {
        let mut ready = BTreeSet::new();
        let mut needs = Vec::new();
        for (depth, summary) in workflow.summaries().enumerate() {
            let certain = |least: u64| depth == 0 && least > 0;
            needs.extend(summary.judgements.iter().map(|judgement| (FAST, true, true, &judgement.place)));
            needs.extend(
                summary
                    .prompts
                    .iter()
                    .map(|prompt| (prompt.what.as_str(), false, certain(prompt.least), &prompt.place)),
            );
            // Such a call may name another role, so it tells only where there is no other.
            let has_choice = self.models.roles().count() > 2;
            let asking = summary.calls.iter().filter(|call| call.what.needs_model && !has_choice);
            needs.extend(asking.map(|call| (MAIN, false, certain(call.least), &call.place)));
        }
        for (name, judges, certain, place) in needs {
            let role = self.models.role(name).map_err(|fault| fault.at(place.clone()))?;
            if workflow.limits().cost.is_some() && !role.embedded && role.settings.price.is_none() {
                let hint = "give its table a `price = { input = 3, output = 15 }` for a million tokens, or zeros";
                let message = format!("the limit `cost` cannot be kept, because the model `{name}` has no price");
                return Err(Fault::new("invalid-project", message).hint(hint).at(place.clone()));
            }
            let judge = role.judge.as_ref().filter(|_| judges);
            if (certain || !role.embedded) && ready.insert((name, judge.is_some())) {
                let prepared = match judge {
                    Some(judge) => judge.prepare(session).await,
                    None => role.model.prepare(session).await,
                };
                prepared.map_err(|fault| self.secrets.fault(fault).at(place.clone()))?;
            }
        }
        Ok(())
    }
}
