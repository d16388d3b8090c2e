//! One attempt of one call: reaching its module, and serving it meanwhile.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures::FutureExt;
use promptscript_core::{
    Ask, BoxFuture, CallResult, EcoString, Effect, EffectKind, Existing, Failure, Fault, File, Host, Invocation, Json,
    Limits, Model, Object, Offer, Outcome, Output, Policy, Prompt, Reply, Request, Rewrite, StoreOp, Value,
};

use super::call::timed_out;
use super::past::{Begun, fingerprint};
use super::run::{Halt, Run, key_of};
use crate::adapters::{Arguments, External};
use crate::journal::{Extra, Kind, Record};
use crate::project::{Endpoint, Route};
use crate::registry::Backend;
use crate::report::RunEvent;
use crate::tasks::{HEARTBEAT, TaskState, Tracker};
use crate::{lock, queue, to_json};

pub(super) struct CallHost<'a> {
    run: &'a Run<'a>,
    request: &'a Request,
    offer: &'a Offer,
    begun: &'a Begun,
    state: Mutex<State<'a>>,
}

#[derive(Default)]
struct State<'a> {
    task: Option<Box<Tracker<'a>>>,
    /// The files that it has made, and the memory that it has used.
    done: Option<Box<Extra>>,
    has_asked: bool,
    /// How many times it has used the memory.
    memory_uses: u32,
    /// Why the run must end, whatever the module makes of the error that it was given.
    halt: Option<Box<Halt>>,
}

impl<'a> CallHost<'a> {
    pub fn new(run: &'a Run<'a>, request: &'a Request, offer: &'a Offer, begun: &'a Begun) -> Self {
        Self { run, request, offer, begun, state: Mutex::default() }
    }

    /// Calls the module, within a timeout and with a heartbeat if it needs them.
    pub async fn invoke(
        &self,
        backend: &Backend,
        arguments: &Arguments,
        schema: Option<&Arc<Json>>,
        timeout: Option<Duration>,
    ) -> Result<CallResult, Failure> {
        let work = async {
            match backend {
                Backend::Native(module) => {
                    self.start_task(std::process::id);
                    module
                        .call(Invocation {
                            offer: self.offer,
                            input: &arguments.input,
                            params: &arguments.params,
                            schema,
                            host: self,
                        })
                        .await
                }
                Backend::Declared(module) => Box::pin(self.external(module.route_of(self.offer), arguments)).await,
                Backend::Person | Backend::Workflow(_) => Err("this is not a module's to carry out".into()),
            }
        };
        let work = AssertUnwindSafe(work).catch_unwind().map(|done| {
            let kind = if self.offer.effect == EffectKind::Write { Failure::UNKNOWN } else { "crashed" };
            done.unwrap_or_else(|_| Err(Failure::new(format!("{} crashed", self.offer)).kind(kind)))
        });
        if timeout.is_none() && !self.offer.ai {
            work.await
        } else {
            Box::pin(self.watch(work, timeout.unwrap_or(Duration::MAX))).await
        }
    }

    async fn watch(
        &self,
        work: impl Future<Output = Result<CallResult, Failure>>,
        limit: Duration,
    ) -> Result<CallResult, Failure> {
        let beat = async {
            loop {
                tokio::time::sleep(HEARTBEAT).await;
                lock(&self.state).task.iter_mut().for_each(|task| task.update(TaskState::Heartbeat));
            }
        };
        tokio::select! {
            done = tokio::time::timeout(limit, work) => done.unwrap_or_else(|_| Err(timed_out(self.offer, limit))),
            never = beat, if self.offer.ai => never,
        }
    }

    async fn external(&self, route: &Route, arguments: &Arguments) -> Result<CallResult, Failure> {
        let run = self.run;
        let (folder, key) = (run.gate.call_folder(&self.request.id)?, self.key());
        let limits = run.workflow.limits();
        let arguments =
            &Arguments { input: run.gate.on_disk(&arguments.input), params: run.gate.all_on_disk(&arguments.params) };
        let call = External { offer: self.offer, arguments, key: &key, output_dir: &folder.full, limits };
        let result = match &route.endpoint {
            Endpoint::Command(command) => {
                let child = run.spawner()?.spawn(command, &route.env)?;
                self.start_task(|| child.pid);
                call.converse(child).await?
            }
            Endpoint::Url(url) => {
                self.start_task(std::process::id);
                call.post(&run.runtime.clients, url, route.key_env.as_deref(), run.runtime.project.root()).await?
            }
            _ => return Err(format!("{} has no command or URL", self.offer).into()),
        };
        call.with_file(result, |path| {
            let (file, is_new) = run.gate.accept(&folder, path)?;
            if is_new { self.made(|| Ok(file)) } else { Ok(file) }
        })
    }

    fn start_task(&self, pid: impl FnOnce() -> u32) {
        if self.offer.ai {
            let run = self.run;
            let task = Tracker::start(
                &run.runtime.project,
                run.observer,
                &run.entry.id,
                self.request,
                self.offer.name(),
                pid(),
            );
            lock(&self.state).task = Some(Box::new(task));
        }
    }

    /// Ends the task, and gives what else the call did.
    pub fn finish(self, success: bool) -> Result<Option<Box<Extra>>, Halt> {
        let State { task, done, halt, .. } = std::mem::take(&mut *lock(&self.state));
        if let Some(mut task) = task {
            task.update(if success { TaskState::Finish } else { TaskState::Fail });
        }
        // A write's answer is never thrown away, or nobody would know what became of it.
        halt.filter(|_| self.offer.effect != EffectKind::Write).map_or(Ok(done), |halt| Err(*halt))
    }

    fn halt(&self, halt: Halt) -> Fault {
        let fault = match &halt {
            Halt::Limit(fault) | Halt::Storage(fault) => fault.clone(),
            Halt::Operator(message) => Fault::new("model-refused", message),
            Halt::Stopped => Fault::new("stopped", "the run is ending"),
        };
        lock(&self.state).halt.get_or_insert(Box::new(halt));
        fault
    }

    /// Makes a file, if the budget has room for it.
    fn made(&self, make: impl FnOnce() -> Result<Arc<File>, Failure>) -> Result<Arc<File>, Failure> {
        let room = self.run.budget.hold_file().map_err(|fault| self.halt(Halt::Limit(fault)))?;
        let file = make()?;
        room.file(file.path.clone());
        lock(&self.state).done.get_or_insert_default().files.push(file.path.clone());
        Ok(file)
    }

    /// Asks a model, unless the reply is in the journal already.
    async fn part(&self, mut prompt: Prompt) -> Result<Outcome, Halt> {
        let (run, request) = (self.run, self.request);
        run.runtime.secrets.prompt(&mut prompt);
        let effect = Effect::Ask { prompt: Arc::new(prompt), policy: Policy::default() };
        let ((json, hash), began) = (fingerprint(&effect), Instant::now());
        let is_first = !std::mem::replace(&mut lock(&self.state).has_asked, true);
        let earlier = {
            let mut past = lock(&run.past);
            match past.parts.get_mut(&request.id).and_then(|parts| parts.get_mut(&hash)?.pop_front()) {
                Some(recorded) => return Ok(recorded),
                None => past.earlier.reuse(hash),
            }
        };
        let mut extra = Extra { reused: earlier.is_some(), ..Extra::default() };
        let outcome = match earlier {
            Some(outcome) => outcome,
            None => {
                run.may_begin(request)?;
                run.consult(request, &effect, &mut extra, is_first && self.offer.ai).await?
            }
        };
        let (effect, took, body) = (request.id.clone(), began.elapsed().as_millis() as i64, Some(to_json(&outcome)));
        let record =
            Record { kind: Kind::Part, effect, hash: Some(hash), request: Some(json), body, took, ..Record::default() };
        run.record(record, Some(&request.site), extra, false);
        run.commit().await.map(|()| outcome)
    }

    fn wrote(&self, file: &File) {
        queue::wrote(&self.run.runtime.project, self.run.header.inputs.event.as_ref(), file);
    }

    fn scope(&self) -> String {
        format!("memory {}", self.run.session())
    }
}

impl Ask for CallHost<'_> {
    fn ask(&self, prompt: Prompt) -> BoxFuture<'_, Result<Reply, Fault>> {
        Box::pin(async move {
            match self.part(prompt).await.map_err(|halt| self.halt(halt))? {
                Outcome::Reply(reply) => Ok(*reply),
                Outcome::Failed(fault) => Err(fault),
                _ => Err(Fault::new("internal", "a prompt had an outcome that is no reply")),
            }
        })
    }

    fn model(&self, role: &str) -> Result<Arc<dyn Model>, Fault> {
        self.run.runtime.models.role(role).map(|role| role.model.clone())
    }
}

impl Host for CallHost<'_> {
    fn key(&self) -> EcoString {
        key_of(self.run.entry, &self.request.id, self.begun)
    }

    fn limits(&self) -> &Limits {
        self.run.workflow.limits()
    }

    fn read(&self, file: &File) -> Result<Vec<u8>, Failure> {
        self.run.gate.read(file)
    }

    fn create(&self, name: &str, bytes: &[u8]) -> Result<Arc<File>, Failure> {
        self.made(|| self.run.gate.create(name, bytes))
    }

    fn find(&self, path: &str) -> Result<Arc<File>, Failure> {
        self.run.gate.find(path)
    }

    fn list(&self, folder: &str, recursive: bool) -> Result<Vec<Arc<File>>, Failure> {
        self.run.gate.list(folder, recursive)
    }

    fn save(&self, path: &str, bytes: &[u8], existing: Existing) -> Result<Arc<File>, Failure> {
        self.made(|| self.run.gate.save(path, bytes, existing)).inspect(|file| self.wrote(file))
    }

    fn rename(&self, file: &File, path: &str, existing: Existing) -> Result<Arc<File>, Failure> {
        self.run.gate.rename(file, path, existing).inspect(|file| self.wrote(file))
    }

    fn rewrite(&self, path: &str, change: Rewrite<'_>) -> Result<Arc<File>, Failure> {
        self.run.gate.rewrite(path, change).inspect(|file| self.wrote(file))
    }

    fn memory(&self, name: &str, op: StoreOp) -> Result<Value, Failure> {
        let key = {
            let mut state = lock(&self.state);
            state.done.get_or_insert_default().note(name, &op);
            state.memory_uses += 1;
            format!("{} {}", self.key(), state.memory_uses)
        };
        Ok(self.run.runtime.store()?.apply(&self.scope(), name, &op, &key)?.0)
    }

    fn memories(&self) -> Result<Object, Failure> {
        self.run.runtime.store()?.all(&self.scope())
    }

    fn say(&self, message: &Value) {
        let text = message.as_file().map_or_else(|| message.to_text(), |file| file.path.clone());
        let attachment = message.as_str().is_none().then(|| Output::of(message.clone()));
        self.run.observer.event(RunEvent::Feedback { text, attachment });
    }

    fn progress(&self, percent: f64, message: &str) {
        lock(&self.state).task.iter_mut().for_each(|task| task.progress(percent, message));
    }

    fn run<'b>(&'b self, command: &'b [String], input: &'b [u8]) -> BoxFuture<'b, Result<Vec<u8>, Failure>> {
        Box::pin(async move {
            let exit =
                self.run.spawner()?.spawn(command, &[])?.converse(input, self.run.workflow.limits().memory).await?;
            if exit.status.success() { Ok(exit.stdout) } else { Err(exit.describe().into()) }
        })
    }
}
