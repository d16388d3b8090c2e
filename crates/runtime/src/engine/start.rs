//! Beginning a run: the checks that need its inputs, and its first record.

use promptscript_core::{BoxFuture, Diagnostic, EcoString, Fault, Inputs, Object, SEMANTICS, Setup, Trigger, Value};

use super::past::{Past, Replay};
use super::{Owned, Refusal};
use crate::adapters::bind_params;
use crate::chats::chat_session;
use crate::files::{self, Gate};
use crate::journal::{Entry, Header, NewRun, Record};
use crate::queue::{NEW_FILE, TIME, at_path, plain, set_file};
use crate::report::{End, Observer, RunEvent, Usage};
use crate::{Runtime, Workflow, now, random_name, to_json};

/// How many characters a run's id has.
pub(super) const ID_LENGTH: usize = 10;

/// What a run starts with.
#[derive(Clone, Debug, Default)]
pub struct Start {
    pub inputs: Inputs,
    /// Whose memory and logs it uses.
    pub session: Option<EcoString>,
    /// A second start with the same id and session joins the first run, and starts none.
    pub request_id: Option<String>,
    /// Whether the prompt comes from someone other than the operator, so that an address in it is not trusted.
    pub from_outside: bool,
    /// What planning spent, if the workflow was planned from the prompt. Such a run is a turn of its session.
    pub planning: Option<Usage>,
}

impl Start {
    pub fn prompt(prompt: &str) -> Self {
        Self { inputs: Inputs { prompt: prompt.into(), ..Inputs::default() }, ..Self::default() }
    }

    /// What [`Runtime::run_of`] knows its request by. It holds the session, or one could be given another's run.
    pub fn request_key(&self) -> Option<String> {
        let id = self.request_id.as_ref()?;
        Some(self.session.as_ref().map_or_else(|| id.clone(), |session| to_json(&(session, id))))
    }
}

/// A document's text and its tree count as one.
fn is_same_file(one: &str, other: &str) -> bool {
    one.trim_end_matches(".json") == other.trim_end_matches(".json")
}

/// A warning for an event that the workflow has no handler for, which is most likely a slip in its name.
fn unwatched(workflow: &Workflow, trigger: &Trigger) -> Option<Diagnostic> {
    let watched: Vec<&str> = workflow.summary().watches.iter().map(|watch| watch.event.as_str()).collect();
    let hint =
        if watched.is_empty() { "it has none".into() } else { format!("it has handlers for {}", watched.join(", ")) };
    let warning =
        Diagnostic::warning("unwatched-event", format!("the workflow has no handler for `{}`", trigger.event));
    watched.iter().all(|name| plain(name) != plain(&trigger.event)).then(|| warning.hint(hint))
}

impl Runtime {
    /// Runs a workflow until it ends or waits for a person. The observer's last event is the same end.
    ///
    /// Dropping the future is like a crash: children are ended, and the run can be resumed.
    pub fn run<'a>(&'a self, workflow: &'a Workflow, start: Start, observer: &'a dyn Observer) -> BoxFuture<'a, End> {
        Box::pin(async move {
            if self.is_remote() {
                return Box::pin(self.run_away(workflow, start, observer)).await;
            }
            // Setting up takes more room than running, and a run that waits should not keep it.
            match Box::pin(self.begin(workflow, start, observer)).await {
                Ok(Ok(owned)) => {
                    self.drive(owned, observer).await.unwrap_or_else(|fault| Refusal::from(fault).end(observer))
                }
                Ok(Err(first)) if !is_same_file(&first.workflow, workflow.source().name()) => {
                    let message = format!("that request id has already started run {} of {}", first.id, first.workflow);
                    Refusal::from(Fault::new("request-id-taken", message).hint("give each request its own"))
                        .end(observer)
                }
                Ok(Err(first)) => Box::pin(self.join(first, observer)).await,
                Err(refusal) => refusal.end(observer),
            }
        })
    }

    async fn begin(
        &self,
        workflow: &Workflow,
        start: Start,
        observer: &dyn Observer,
    ) -> Result<Result<Box<Owned>, Entry>, Refusal> {
        let (header, request_id) = self.admit(workflow, start, observer).await?;
        Ok(self.enter(workflow, header, request_id, None, Past::default()).await?)
    }

    /// Checks a start, and gives its header and its request id.
    pub(super) async fn admit(
        &self,
        workflow: &Workflow,
        start: Start,
        observer: &dyn Observer,
    ) -> Result<(Header, Option<String>), Refusal> {
        let request = start.request_key();
        let Start { mut inputs, session, from_outside, planning, .. } = start;
        if self.secrets.are_in(&inputs) {
            let message = "the input holds the value of a secret variable, which now reads `[redacted]`";
            let hint = "if that variable is only a setting, give it a name with no KEY, TOKEN, SECRET or PASS in it";
            observer.event(RunEvent::Diagnostic(Diagnostic::warning("redacted-input", message).hint(hint)));
        }
        self.secrets.text(&mut inputs.prompt);
        inputs.params = self.secrets.object(&inputs.params);
        let values =
            [Some(&mut inputs.conversation), inputs.data.as_mut(), inputs.event.as_mut().map(|event| &mut event.data)];
        values.into_iter().flatten().for_each(|value| self.secrets.value(value));
        if let Some(event) = inputs.event.as_mut().filter(|event| event.chat.is_none()) {
            event.chat = self.registry.reply_address(&event.event, &event.data);
        }
        let timers_chat = self.complete_event(workflow, &mut inputs);
        let session = session.or(timers_chat);
        self.preflight(workflow, &mut inputs, observer).await?;
        let header = Header { planning, ..self.header(workflow, inputs, now(), session, !from_outside) };
        Ok((header, request))
    }

    /// Turns the path in a folder's event into a file, and gives the session that a timer's run belongs to.
    ///
    /// That is the default chat of what the workflow sends with, so that a reply finds what the timer said.
    fn complete_event(&self, workflow: &Workflow, inputs: &mut Inputs) -> Option<EcoString> {
        let trigger = inputs.event.as_mut()?;
        if trigger.event == NEW_FILE
            && self.registry.watches_folders()
            && let Some(path) = at_path(&trigger.data, "file").and_then(Value::as_str)
            && let Ok(file) = Gate::new(&self.project, "", &inputs.files).find(path)
        {
            set_file(trigger, file);
        }
        if trigger.event != TIME {
            return None;
        }
        workflow.summaries().flat_map(|summary| &summary.calls).find_map(|call| {
            let default = &call.what.params.iter().find(|param| param.from_chat)?.default;
            let chat = trigger.chat.clone().or_else(|| (!default.is_null()).then(|| default.to_text()))?;
            Some(chat_session(&call.what.module, &chat))
        })
    }

    /// Checks the inputs and the models. Warnings go to the observer.
    pub(super) async fn preflight(
        &self,
        workflow: &Workflow,
        inputs: &mut Inputs,
        observer: &dyn Observer,
    ) -> Result<(), Refusal> {
        let mut found = workflow.diagnostics().to_vec();
        if workflow.own().program.is_some() {
            match self.bind_header(workflow, inputs) {
                Ok(params) => inputs.params = params,
                Err(fault) => found.push(fault.into()),
            }
            found.extend(workflow.check_input(workflow.own(), inputs));
            found.extend(inputs.event.as_ref().and_then(|event| unwatched(workflow, event)));
            found.extend(self.missing_files(workflow, inputs));
        }
        if found.iter().any(Diagnostic::is_error) {
            return Err(Refusal(found));
        }
        found.into_iter().for_each(|warning| observer.event(RunEvent::Diagnostic(warning)));
        // It is the workers that need the models.
        if self.is_remote() { Ok(()) } else { Ok(self.prepare_models(workflow, &self.asker(observer)).await?) }
    }

    /// A saved workflow's parameters. Text is read as JSON where the parameter is not text.
    fn bind_header(&self, workflow: &Workflow, inputs: &Inputs) -> Result<Object, Fault> {
        let Some(header) = &workflow.summary().header else {
            let Some((name, _)) = inputs.params.iter().next() else { return Ok(Object::new()) };
            return Err(Fault::new("unknown-parameter", format!("this workflow has no parameter `{name}`"))
                .hint("only one with a `workflow` header has parameters"));
        };
        let typed = |(name, value): (&EcoString, &Value)| {
            let is_spelt = header.find_param(name).is_ok_and(|param| !param.ty.is_text() && !param.ty.is_file());
            let read = value.as_str().filter(|_| is_spelt).and_then(|text| Value::parse_json(text).ok());
            (name.clone(), read.unwrap_or_else(|| value.clone()))
        };
        let gate = Gate::new(&self.project, "", &inputs.files);
        bind_params(header, &inputs.params.iter().map(typed).collect(), None, &|value| gate.resolve(value))
    }

    pub(super) fn header(
        &self,
        workflow: &Workflow,
        inputs: Inputs,
        started: i64,
        session: Option<EcoString>,
        own_request: bool,
    ) -> Header {
        let windows = self.models.roles().map(|(name, role)| (name.clone(), role.model.window())).collect();
        let setup = Setup { limits: workflow.limits().clone(), started, timezone: self.project.zone(), windows };
        let hashed = inputs.files.iter().filter(|_| self.keeps_journal);
        let digests =
            hashed.filter_map(|file| Some((file.path.clone(), files::digest(&self.project, file)?))).collect();
        Header {
            semantics: SEMANTICS,
            setup,
            inputs,
            digests,
            session,
            revision: workflow.summary().revision.clone(),
            own_request,
            planning: None,
            changed: Vec::new(),
        }
    }

    /// Writes a new run into the journal, unless another stands in its way.
    pub(super) async fn enter(
        &self,
        workflow: &Workflow,
        header: Header,
        request: Option<String>,
        family: Option<(i64, i64)>,
        past: Past,
    ) -> Result<Result<Box<Owned>, Entry>, Fault> {
        let journal = self.journal()?;
        journal.prune(self.project.retention)?;
        let owner = if self.keeps_journal { self.owner()?.token.clone() } else { EcoString::new() };
        let first = || Record {
            request: Some(workflow.stored_pins().into()),
            body: Some(to_json(&header)),
            ..Record::default()
        };
        let (id, first) = (random_name(ID_LENGTH), self.keeps_journal.then(first));
        let (name, session) = (workflow.source().name().into(), header.session.clone());
        let begun = journal.begin(NewRun { id, workflow: name, owner, request, session, family, first }).await?;
        Ok(begun.map(|(log, entry)| {
            Box::new(Owned { workflow: workflow.clone(), header, entry, log, past, replay: Replay::default() })
        }))
    }
}
