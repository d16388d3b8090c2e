//! The worker's half of an errand: the part of the door that touches the world.

use std::sync::Arc;

use promptscript_core::{
    Call, CallResult, Effect, Fault, Inputs, Offer, Outcome, Policy, Request, SEMANTICS, Setup, Site,
};

use super::client::Remote;
use super::notes::Notes;
use super::shelf;
use super::slate::Slate;
use super::wire::{Asked, Came, Context, Errand, Report, Work};
use crate::budget::Budget;
use crate::engine::Refusal;
use crate::engine::door::Passage;
use crate::engine::past::Past;
use crate::engine::run::{Basis, Halt, Post, Run, name_in};
use crate::files::Away;
use crate::journal::{Entry, Header};
use crate::report::Observer;
use crate::workflow::Pins;
use crate::{Runtime, Workflow, lock, now};

/// How many programs a worker keeps ready.
const PROGRAMS: usize = 256;

fn unfit(fault: Fault) -> Came {
    let hint = "every worker needs the same promptscript.toml, programs and keys as the machine that starts the run";
    Came::Unfit(Fault { message: format!("on a worker: {fault}"), hint: fault.hint.or(Some(hint.into())), ..fault })
}

impl Runtime {
    /// Readies this process to be a worker: it checks the store, and ends what a dead worker left running here.
    pub async fn enlist(&self) -> Result<(), Fault> {
        shelf::probe(self.cluster()?.cluster.shelf()).await?;
        self.owner().map(drop)
    }

    /// Carries out an errand, unless `stop` comes first. Either way it leaves no child behind.
    pub async fn run_errand(&self, errand: Errand, notes: &Notes, stop: impl Future<Output = ()>) -> Report {
        let home = errand.home.clone();
        let report = match self.cluster() {
            Ok(remote) => self.attend(remote, errand, notes, stop).await,
            Err(fault) => Err(unfit(fault)),
        }
        .unwrap_or_else(|came| Report { came, ..Report::default() });
        Report { home, events: notes.told(), ..report }
    }

    async fn attend(
        &self,
        remote: &Remote,
        errand: Errand,
        notes: &Notes,
        stop: impl Future<Output = ()>,
    ) -> Result<Report, Came> {
        let Errand { run: id, home, salt, program, effect, spot, work, mut context, .. } = errand;
        let trail = format!("{home}/parts/{}", name_in(&id, &format!("{effect} {:?}", context.round), 26));
        let (shelf, mut stop) = (remote.cluster.shelf(), std::pin::pin!(stop));
        let ready = async {
            let workflow = self.program(remote, &home, &program, notes).await?;
            let copies = shelf::bring(shelf, &self.project, &home, &id, &context.files).await.map_err(Came::Unsent)?;
            let log = Slate::with_trail(remote.cluster.clone(), trail, context.again).await.map_err(Came::Unsent)?;
            Ok((workflow, copies, log))
        };
        let (workflow, copies, log) = tokio::select! {
            biased;
            () = &mut stop => Err(Came::Unsent(Fault::new("stopped", "the worker was stopped"))),
            ready = ready => ready,
        }?;

        let (entry, log) = (&Entry { salt, ..Entry::detached(id, workflow.source().name().into(), None, now()) }, &log);
        log.records().iter().try_for_each(|part| context.keep(entry, part).map(drop)).map_err(Came::Unfit)?;
        let Context { session, event, undoes, key, earlier_runs, files, parts, .. } = context;

        // Of a run's header, the work needs only what says whose it is and what it may read.
        let given = files.iter().filter(|shelved| shelved.supplied || copies.contains_key(&shelved.file.path));
        let inputs = Inputs { files: given.map(|shelved| shelved.file.clone()).collect(), event, ..Inputs::default() };
        let (setup, digests, revision, own_request, planning, changed): (Setup, _, _, _, _, _) = Default::default();
        let header =
            &Header { semantics: SEMANTICS, setup, inputs, digests, session, revision, own_request, planning, changed };
        let mut past = Past::default();
        past.earlier.runs = earlier_runs;
        for (hash, reply) in parts {
            past.parts.entry(effect.clone()).or_default().entry(hash).or_default().push_back(reply);
        }
        let (post, workflow) = (Post::Errand, &workflow);
        let mut run = Run::new(Basis { post, runtime: self, workflow, header, entry, log, observer: notes }, past);
        run.gate.set_away(Away { effect: effect.clone(), copies });
        let tab = remote.tab(&home, &entry.id);
        run.budget = Budget::on_tab(workflow.limits(), tab.clone());

        let only_binds = matches!(work, Work::Bind(_));
        let site = Arc::new(Site { place: spot.place(), node: None });
        let request = Request { id: effect, site, effect: effect_of(work), undoes };
        let mut passage = Passage::new(&run, &request);
        passage.begun.key = key;
        let done = tokio::select! {
            done = passage.work(only_binds) => done,
            () = stop => Err(Halt::Stopped),
        };
        if let Some(spawner) = run.spawner.get() {
            spawner.settle().await;
        }
        tab.settle().await;
        let came = match done {
            Ok(outcome) => Came::Outcome(outcome),
            Err(Halt::Limit(fault)) => Came::Limit(fault),
            Err(Halt::Operator(message)) => Came::Operator(self.secrets.message(&message)),
            Err(Halt::Storage(_) | Halt::Stopped) => Came::Lost,
        };
        let mut report = Report { came, spent: passage.extra, parts: log.take_records(), ..Report::default() };
        if let Came::Outcome(Outcome::Result(result)) = &report.came {
            let made = report.spent.files.iter().filter_map(|path| run.gate.find(path).ok());
            match shelf::hand_in(shelf, &home, &run.gate, result.output.as_file(), made, &files).await {
                Ok(made) => report.files = made,
                Err(error) => {
                    tracing::warn!(run = %entry.id, %error, "a call's files could not be stored, so it counts as lost");
                    (report.came, report.spent.files) = (Came::Lost, Vec::new());
                }
            }
        }
        Ok(report)
    }

    /// A pinned program, bound to this machine's modules and with its models ready.
    pub(super) async fn program(
        &self,
        remote: &Remote,
        home: &str,
        hash: &str,
        observer: &dyn Observer,
    ) -> Result<Workflow, Came> {
        if let Some(known) = lock(&remote.programs).get(hash) {
            return Ok(known.clone());
        }
        let stored = remote.cluster.shelf().get(&shelf::name_of_program(home, hash)).await.map_err(Came::Unsent)?;
        let pins: Pins = stored.and_then(|json| serde_json::from_slice(&json).ok()).ok_or_else(|| {
            let hint = "`store` under [engine] must be the same folder or bucket on every machine";
            unfit(Fault::new("engine", "the run's program is not in the store").hint(hint))
        })?;
        for module in pins.answers.modules.keys() {
            self.registry.start(module, self).await.map_err(unfit)?;
        }
        let workflow = Workflow::pinned(pins, self);
        if let Some(offer) = workflow.changed_offer() {
            let message = format!("{offer} is missing, or has other types, parameters or effect");
            return Err(unfit(Fault::new("changed-since", message)));
        }
        let prepared = self.prepare_models(&workflow, &self.asker(observer)).await;
        prepared.map_err(|error| unfit(Refusal::from(error).fault()))?;
        let mut programs = lock(&remote.programs);
        if programs.len() >= PROGRAMS {
            programs.clear();
        }
        programs.insert(hash.into(), workflow.clone());
        Ok(workflow)
    }
}

fn effect_of(work: Work) -> Effect {
    match work {
        Work::Bind(asked) | Work::Call(asked) => {
            let Asked { module, function, input, params, schema, timeout } = asked;
            let (offer, policy) =
                (Offer { module, function, ..Offer::default() }, Policy { timeout, ..Policy::default() });
            Effect::Call(Call { offer: Arc::new(offer), input, params, schema, policy })
        }
        Work::Judge { text, description } => Effect::Judge { text, description },
        Work::Ask(prompt, policy) => Effect::Ask { prompt, policy },
        Work::Emit(name, data) => Effect::Emit { name, data },
        Work::Object(name, op) => Effect::Object { name, op },
    }
}

impl Passage<'_> {
    async fn work(&mut self, only_binds: bool) -> Result<Outcome, Halt> {
        let run = self.run;
        let Effect::Call(call) = &self.request.effect else { return self.carry_out().await };
        let Some((backend, offer)) = run.workflow.backend(&call.offer) else {
            return Ok(Outcome::Failed(Fault::new("unknown-module", format!("a worker has no {}", call.offer))));
        };
        // Binding again makes sure that each file can be opened here.
        let mut result = match self.bind(call, offer, &|value| run.gate.resolve(value)) {
            Ok(arguments) if only_binds => arguments.admitted(),
            Ok(arguments) => {
                // The coordinator has counted this, but knows nothing of the further requests of calls under way.
                if offer.ai && self.request.undoes.is_none() {
                    run.budget.pay_ai_call(None).await.map_err(Halt::Limit)?;
                }
                self.invoke(call, backend, offer, &arguments).await?
            }
            Err(failure) => CallResult::from(failure),
        };
        run.runtime.secrets.result(&mut result);
        Ok(Outcome::Result(result))
    }
}
