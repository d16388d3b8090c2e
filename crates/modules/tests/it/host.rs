use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use promptscript_core::*;
use promptscript_documents::Decoder;

type Answerer = Box<dyn Fn(&Prompt) -> Result<String, Fault> + Send + Sync>;

/// The standard modules, and a host for them whose model is a closure.
pub struct Bench {
    modules: Vec<Arc<dyn Module>>,
    answerer: Answerer,
    pub limits: Abilities,
    pub schema: Option<Arc<Json>>,
    prompts: Mutex<Vec<Prompt>>,
    files: Mutex<BTreeMap<EcoString, Vec<u8>>>,
    kept: Mutex<Object>,
}

#[derive(Clone)]
pub struct Abilities {
    pub window: usize,
    pub output: Option<usize>,
    pub languages: Option<Vec<EcoString>>,
}

impl Bench {
    pub fn new(settings: Json) -> Self {
        Self {
            modules: promptscript_modules::standard(settings.as_object().unwrap(), &Decoder::default()).unwrap(),
            answerer: Box::new(|prompt| panic!("no model should be asked {prompt:?}")),
            limits: Abilities { window: DEFAULT_WINDOW, output: None, languages: None },
            schema: None,
            prompts: Mutex::default(),
            files: Mutex::default(),
            kept: Mutex::default(),
        }
    }

    pub fn plain() -> Self {
        Self::new(serde_json::json!({}))
    }

    /// Has the model answer each user's message like this.
    pub fn answering(self, answer: impl Fn(&str) -> Result<String, Fault> + Send + Sync + 'static) -> Self {
        Self { answerer: Box::new(move |prompt| answer(said(prompt))), ..self }
    }

    pub fn saying(self, reply: impl ToString) -> Self {
        let reply = reply.to_string();
        self.answering(move |_| Ok(reply.clone()))
    }

    pub fn offer(&self, name: &str) -> (&Arc<dyn Module>, Arc<Offer>) {
        let offered =
            |module: &Arc<dyn Module>| module.manifest().offers.iter().find(|offer| offer.name() == name).cloned();
        self.modules.iter().find_map(|module| Some((module, offered(module)?))).unwrap()
    }

    pub async fn call(&self, name: &str, input: impl Into<Value>, given: Json) -> CallResult {
        let (module, offer) = self.offer(name);
        let defaults = offer.params.iter().filter(|param| !param.default.is_null());
        let mut params: Object = defaults.map(|param| (param.name.clone(), param.default.clone())).collect();
        for (name, value) in given.as_object().unwrap() {
            let param = offer.find_param(name).unwrap();
            params.insert(param.name.clone(), param.accept(&value.into()).unwrap());
        }
        let call = Invocation {
            offer: &offer,
            input: &input.into(),
            params: &params,
            schema: self.schema.as_ref(),
            host: self,
        };
        module.call(call).await.unwrap_or_else(CallResult::from)
    }

    pub fn prompts(&self) -> Vec<Prompt> {
        self.prompts.lock().unwrap().clone()
    }

    /// The content of the file that a call gave.
    pub fn content(&self, result: &CallResult) -> Vec<u8> {
        self.read(result.output.as_file().unwrap_or_else(|| panic!("no file in {result:?}"))).unwrap()
    }
}

/// The text of a prompt's first message.
pub fn said(prompt: &Prompt) -> &str {
    match prompt.messages.first() {
        Some(Message::User(parts)) if let Some(Part::Text(text)) = parts.first() => text,
        _ => "",
    }
}

impl Model for Abilities {
    fn name(&self) -> &str {
        "tiny"
    }

    fn window(&self) -> usize {
        self.window
    }

    fn output_limit(&self) -> Option<usize> {
        self.output
    }

    fn languages(&self) -> Option<Vec<EcoString>> {
        self.languages.clone()
    }

    fn prepare<'a>(&'a self, _: &'a dyn Session) -> BoxFuture<'a, Result<(), Fault>> {
        unreachable!("modules go through their host")
    }

    fn complete<'a>(&'a self, _: &'a Prompt, _: &'a dyn Session) -> BoxFuture<'a, Result<Completion, ModelError>> {
        unreachable!("modules go through their host")
    }
}

impl Ask for Bench {
    fn ask(&self, prompt: Prompt) -> BoxFuture<'_, Result<Reply, Fault>> {
        Box::pin(async move {
            self.prompts.lock().unwrap().push(prompt.clone());
            // Replies then come back out of order.
            for _ in 0..said(&prompt).len() % 5 {
                tokio::task::yield_now().await;
            }
            let text = (self.answerer)(&prompt)?;
            let json = prompt.schema.map(|schema| {
                let json = serde_json::from_str(&text).unwrap();
                jsonschema::validate(&schema, &json).unwrap();
                json
            });
            Ok(Reply { text: text.into(), json, model: "tiny".into(), ..Reply::default() })
        })
    }

    fn model(&self, _: &str) -> Result<Arc<dyn Model>, Fault> {
        Ok(Arc::new(self.limits.clone()))
    }
}

/// The workspace is the runtime's, so writing `files` is tested with the real one, in the `promptscript` crate.
const NO_WORKSPACE: &str = "this host has no workspace";

impl Host for Bench {
    fn key(&self) -> EcoString {
        "key-1".into()
    }

    fn limits(&self) -> &promptscript_core::Limits {
        static LIMITS: std::sync::LazyLock<promptscript_core::Limits> = std::sync::LazyLock::new(Default::default);
        &LIMITS
    }

    fn read(&self, file: &File) -> Result<Vec<u8>, Failure> {
        Ok(self.files.lock().unwrap()[&file.path].clone())
    }

    fn create(&self, name: &str, bytes: &[u8]) -> Result<Arc<File>, Failure> {
        self.files.lock().unwrap().insert(name.into(), bytes.into());
        let format = image::guess_format(bytes).ok();
        let (kind, mime) = format.map_or((Type::File, "text/plain"), |format| (Type::Image, format.to_mime_type()));
        Ok(Arc::new(File { path: name.into(), kind, mime: mime.into(), size: bytes.len() as u64, modified: 0 }))
    }

    fn memory(&self, name: &str, op: StoreOp) -> Result<Value, Failure> {
        Ok(self.kept.lock().unwrap().update(name.into(), |kept| {
            match (op, &mut *kept) {
                (StoreOp::Append(Value::List(more)), Value::List(list)) => {
                    more.iter().for_each(|item| list.push(item.clone()))
                }
                (StoreOp::Set(value) | StoreOp::Append(value), kept) => *kept = value,
                _ => {}
            }
            kept.clone()
        }))
    }

    fn memories(&self) -> Result<Object, Failure> {
        Ok(self.kept.lock().unwrap().clone())
    }

    fn find(&self, path: &str) -> Result<Arc<File>, Failure> {
        let bytes = self.files.lock().unwrap().get(path).cloned().ok_or(NO_WORKSPACE)?;
        self.create(path, &bytes)
    }

    fn list(&self, _: &str, recursive: bool) -> Result<Vec<Arc<File>>, Failure> {
        let paths: Vec<_> = self.files.lock().unwrap().keys().cloned().collect();
        paths.iter().filter(|path| recursive || !path.contains('/')).map(|path| self.find(path)).collect()
    }

    fn save(&self, _: &str, _: &[u8], _: Existing) -> Result<Arc<File>, Failure> {
        Err(NO_WORKSPACE.into())
    }

    fn rename(&self, _: &File, _: &str, _: Existing) -> Result<Arc<File>, Failure> {
        Err(NO_WORKSPACE.into())
    }

    fn rewrite(&self, _: &str, _: Rewrite<'_>) -> Result<Arc<File>, Failure> {
        Err(NO_WORKSPACE.into())
    }

    fn say(&self, _: &Value) {}

    fn progress(&self, percent: f64, _: &str) {
        assert!((0.0..=100.0).contains(&percent));
    }

    fn run<'a>(&'a self, _: &'a [String], _: &'a [u8]) -> BoxFuture<'a, Result<Vec<u8>, Failure>> {
        unreachable!("the default decoder starts no program")
    }
}
