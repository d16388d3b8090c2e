//! Reading a request for a run: JSON, or a form with files.

use axum::extract::multipart::{Field, MultipartError};
use axum::extract::{FromRequest, Multipart, Request};
use axum::http::{StatusCode, header};
use promptscript_core::{EcoString, Fault, Inputs, Json, Source, Trigger, Value, units};
use promptscript_runtime::{Runtime, Start, Upload, Workflow};
use serde::Deserialize;
use tokio::io::AsyncWriteExt;

use crate::error::{ApiError, Body};
use crate::scope::{Scope, check_id, forbidden, two_sessions};
use crate::server::LARGEST_BODY;
use crate::{App, saved};

/// The most files in one request.
const MOST_FILES: usize = 1_000;
/// The fields of a form that hold JSON. The others are text.
const JSON_FIELDS: [&str; 7] = ["params", "input", "conversation", "event", "yes", "plan_only", "wait"];

/// A program, in one of the ways that a request can give it.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Program {
    workflow: Option<String>,
    script: Option<String>,
    document: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Order {
    workflow: Option<String>,
    script: Option<String>,
    document: Option<String>,
    request: Option<EcoString>,
    prompt: Option<EcoString>,
    params: Option<serde_json::Map<String, Json>>,
    input: Option<Value>,
    conversation: Value,
    event: Option<Event>,
    session: Option<EcoString>,
    request_id: Option<String>,
    pub yes: bool,
    pub plan_only: bool,
    pub wait: bool,
    #[serde(skip)]
    pub upload: Option<Upload>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Event {
    event: EcoString,
    chat: Option<EcoString>,
    #[serde(default)]
    data: Value,
}

impl Program {
    pub async fn check(self, runtime: &Runtime) -> Result<Workflow, ApiError> {
        match (self.workflow, self.script, self.document) {
            (Some(name), None, None) => Ok(saved::load(runtime, &name).await?),
            (None, Some(script), None) => Ok(runtime.check(&Source::new("(script)", script)).await),
            (None, None, Some(document)) => Ok(runtime.check(&Source::new("(document).idyllic", document)).await),
            _ => Err(ApiError::malformed(
                "give exactly one of `workflow`, `script` and `document`, or a `request` to plan",
            )),
        }
    }
}

impl Order {
    /// What the run starts with, and its program unless that is to be planned.
    pub fn take(&mut self, scope: &Scope) -> Result<(Start, Option<Program>), ApiError> {
        let is_written = self.script.is_some() || self.document.is_some();
        if scope.is_guest && (is_written || self.event.is_some()) {
            return Err(forbidden("give a `script`, a `document` or an `event`"));
        }
        if self.request.is_some() && (is_written || self.workflow.is_some() || self.prompt.is_some()) {
            return Err(ApiError::malformed("a `request` is planned, so it takes no program and no `prompt`"));
        }
        if self.plan_only && self.request.is_none() {
            return Err(ApiError::malformed("`plan_only` needs a `request`; POST /check checks a program"));
        }
        if self.session.is_some() && !scope.has(self.session.as_ref()) {
            return Err(two_sessions());
        }
        check_id("session", self.session.as_deref())?;
        check_id("request_id", self.request_id.as_deref())?;

        let program =
            Program { workflow: self.workflow.take(), script: self.script.take(), document: self.document.take() };
        let program = self.request.is_none().then_some(program);
        let event = |Event { event, chat, data }| Trigger { event, chat, data, ..Trigger::default() };
        let inputs = Inputs {
            prompt: self.request.take().or(self.prompt.take()).unwrap_or_default(),
            conversation: std::mem::take(&mut self.conversation),
            files: self.upload.as_ref().map(Upload::files).transpose()?.unwrap_or_default(),
            data: self.input.take(),
            params: self.params.take().into_iter().flatten().map(|(name, value)| (name, value.into())).collect(),
            event: self.event.take().map(event),
        };
        let session = scope.session.clone().or(self.session.take());
        let request_id = self.request_id.take();
        Ok((Start { inputs, session, request_id, from_outside: scope.is_guest, ..Start::default() }, program))
    }
}

impl FromRequest<App> for Order {
    type Rejection = ApiError;

    async fn from_request(mut request: Request, app: &App) -> Result<Self, ApiError> {
        let headers = request.headers();
        let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
        if !header(header::CONTENT_TYPE)
            .is_some_and(|kind| kind.to_ascii_lowercase().starts_with("multipart/form-data"))
        {
            return Ok(Body::from_request(request, app).await?.0);
        }
        let most = app.settings.largest_upload;
        if header(header::CONTENT_LENGTH)
            .and_then(|length| length.parse::<u64>().ok())
            .is_some_and(|length| length > most)
        {
            return Err(too_large(most));
        }
        axum::extract::DefaultBodyLimit::max(usize::try_from(most).unwrap_or(usize::MAX)).apply(&mut request);
        let form = Multipart::from_request(request, app).await?;
        Form { app, fields: serde_json::Map::new(), size: 0, upload: None }.read(form).await
    }
}

fn too_large(most: u64) -> ApiError {
    let message = format!("the files are larger than {}", units::show_size(most));
    ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, "too-large", message).hint("send fewer, or raise --max-upload")
}

/// A form while it is read. Its files go straight to the disk.
struct Form<'a> {
    app: &'a App,
    fields: serde_json::Map<String, Json>,
    /// The bytes of the fields so far.
    size: usize,
    upload: Option<Upload>,
}

impl Form<'_> {
    async fn read(mut self, mut form: Multipart) -> Result<Order, ApiError> {
        while let Some(part) = form.next_field().await.map_err(|error| self.broken(error))? {
            let name = part.name().unwrap_or_default().to_owned();
            match part.file_name().map(String::from) {
                // A browser sends this for a file input that was left empty.
                Some(called) if called.is_empty() => {}
                Some(called) if name != "run" => self.file(&called, part).await?,
                _ => self.field(name, part).await?,
            }
        }
        let order: Order =
            serde_json::from_value(self.fields.into()).map_err(|error| ApiError::malformed(error.to_string()))?;
        Ok(Order { upload: self.upload, ..order })
    }

    fn broken(&self, error: MultipartError) -> ApiError {
        match error.status() {
            StatusCode::PAYLOAD_TOO_LARGE => too_large(self.app.settings.largest_upload),
            _ => error.into(),
        }
    }

    async fn file(&mut self, called: &str, mut part: Field<'_>) -> Result<(), ApiError> {
        let upload = match &mut self.upload {
            Some(upload) => upload,
            none => none.insert(self.app.hub.upload()?),
        };
        if upload.len() == MOST_FILES {
            let message = format!("a request may have {MOST_FILES} files");
            return Err(ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, "too-large", message).hint("send several"));
        }
        let mut file = tokio::fs::File::from_std(upload.create(called)?);
        let unwritten = |error| {
            Fault::new("storage", format!("cannot keep the upload: {error}")).hint("check the disk's free space")
        };
        while let Some(chunk) = part.chunk().await.map_err(|error| self.broken(error))? {
            file.write_all(&chunk).await.map_err(unwritten)?;
        }
        Ok(file.flush().await.map_err(unwritten)?)
    }

    async fn field(&mut self, name: String, mut part: Field<'_>) -> Result<(), ApiError> {
        let mut bytes = Vec::new();
        while let Some(chunk) = part.chunk().await.map_err(|error| self.broken(error))? {
            self.size += chunk.len();
            if self.size > LARGEST_BODY {
                let message = format!("the form's fields are larger than {}", units::show_size(LARGEST_BODY as u64));
                return Err(ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, "too-large", message).hint("send a file"));
            }
            bytes.extend_from_slice(&chunk);
        }
        let unreadable = |error: &dyn std::error::Error| ApiError::malformed(format!("in the field `{name}`: {error}"));
        if name == "run" {
            let whole: serde_json::Map<_, _> = serde_json::from_slice(&bytes).map_err(|error| unreadable(&error))?;
            self.fields.extend(whole);
        } else if JSON_FIELDS.contains(&name.as_str()) {
            let value = serde_json::from_slice(&bytes).map_err(|error| unreadable(&error))?;
            self.fields.insert(name, value);
        } else if name == "file" {
            return Err(ApiError::malformed("a `file` part has no file name").hint("with curl, write -F file=@PATH"));
        } else {
            let text = String::from_utf8(bytes).map_err(|error| unreadable(&error))?;
            self.fields.insert(name, text.into());
        }
        Ok(())
    }
}
