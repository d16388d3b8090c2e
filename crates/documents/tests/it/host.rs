//! A run whose files are in memory and whose model's replies are scripted.

use std::collections::{HashMap, VecDeque};
use std::io::{Cursor, Read, Write};
use std::sync::{Arc, Mutex};

use promptscript_core::*;
use promptscript_documents::{Decoder, modules};

#[derive(Default)]
pub struct Run {
    files: Mutex<HashMap<String, Vec<u8>>>,
    pub replies: Mutex<VecDeque<Json>>,
    pub prompts: Mutex<Vec<Prompt>>,
}

impl Run {
    /// Supplies a file.
    pub fn file(&self, path: &str, bytes: impl AsRef<[u8]>) -> Value {
        self.create(path, bytes.as_ref()).unwrap().into()
    }

    pub fn bytes(&self, file: &Value) -> Vec<u8> {
        self.read(file.as_file().unwrap()).unwrap()
    }

    pub fn text(&self, file: &Value) -> String {
        String::from_utf8(self.bytes(file)).unwrap()
    }

    /// Calls the offer named `module` or `module.function`.
    pub fn call(&self, name: &str, input: impl Into<Value>, params: Json) -> Result<CallResult, Failure> {
        let (module, offer) = modules(&Decoder::default())
            .into_iter()
            .find_map(|module| {
                Some((module.clone(), module.manifest().offers.iter().find(|o| o.name() == name)?.clone()))
            })
            .unwrap();
        let accepted = |(name, value): (&String, &Json)| {
            let param = offer.find_param(name).unwrap();
            (param.name.clone(), param.accept(&value.into()).unwrap())
        };
        let params: Object = params.as_object().unwrap().iter().map(accepted).collect();
        let call = Invocation { offer: &offer, input: &input.into(), params: &params, schema: None, host: self };
        tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(module.call(call))
    }

    /// The output of a call that must succeed.
    pub fn output(&self, name: &str, input: impl Into<Value>, params: Json) -> Value {
        self.call(name, input, params).unwrap().output
    }

    /// The text of a file, by `unpack`.
    pub fn unpacked(&self, file: Value) -> String {
        self.output("unpack", file, serde_json::json!({})).to_string()
    }
}

/// A result's warnings, one a line.
pub fn warnings(result: &CallResult) -> String {
    let Some(Value::List(warnings)) = result.metadata.get("warnings") else { panic!("there is no list of warnings") };
    warnings.iter().map(Value::to_string).collect::<Vec<_>>().join("\n")
}

pub fn archive(parts: &[(&str, &str)]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (path, text) in parts {
        zip.start_file(*path, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(text.as_bytes()).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

pub fn part(archive: &[u8], path: &str) -> String {
    let mut text = String::new();
    zip::ZipArchive::new(Cursor::new(archive)).unwrap().by_name(path).unwrap().read_to_string(&mut text).unwrap();
    text
}

pub fn png(width: u32, height: u32) -> Vec<u8> {
    let mut bytes = Vec::new();
    image::GrayImage::new(width, height).write_to(&mut Cursor::new(&mut bytes), image::ImageFormat::Png).unwrap();
    bytes
}

impl Ask for Run {
    fn ask(&self, prompt: Prompt) -> BoxFuture<'_, Result<Reply, Fault>> {
        self.prompts.lock().unwrap().push(prompt);
        let json = self.replies.lock().unwrap().pop_front().ok_or(Fault::new("no-model", "there is no model"));
        Box::pin(async { Ok(Reply { json: Some(json?), ..Reply::default() }) })
    }

    fn model(&self, _: &str) -> Result<Arc<dyn Model>, Fault> {
        unreachable!()
    }
}

impl Host for Run {
    fn limits(&self) -> &promptscript_core::Limits {
        static LIMITS: std::sync::LazyLock<promptscript_core::Limits> = std::sync::LazyLock::new(Default::default);
        &LIMITS
    }

    fn read(&self, file: &File) -> Result<Vec<u8>, Failure> {
        Ok(self.files.lock().unwrap()[file.path.as_str()].clone())
    }

    fn create(&self, name: &str, bytes: &[u8]) -> Result<Arc<File>, Failure> {
        self.files.lock().unwrap().insert(name.into(), bytes.into());
        self.find(name)
    }

    fn find(&self, path: &str) -> Result<Arc<File>, Failure> {
        let size = self.files.lock().unwrap().get(path).ok_or("there is no such file")?.len() as u64;
        let kind = if path.ends_with(".png") || path.ends_with(".jpg") { Type::Image } else { Type::File };
        Ok(Arc::new(File { path: path.into(), kind, mime: "".into(), size, modified: 0 }))
    }

    fn save(&self, path: &str, bytes: &[u8], _: Existing) -> Result<Arc<File>, Failure> {
        self.create(path, bytes)
    }

    fn rewrite(&self, path: &str, change: Rewrite<'_>) -> Result<Arc<File>, Failure> {
        let old = self.files.lock().unwrap().get(path).cloned();
        change(old)?.map_or_else(|| self.find(path), |new| self.create(path, &new))
    }

    fn key(&self) -> EcoString {
        unreachable!()
    }

    fn list(&self, _: &str, _: bool) -> Result<Vec<Arc<File>>, Failure> {
        unreachable!()
    }

    fn rename(&self, _: &File, _: &str, _: Existing) -> Result<Arc<File>, Failure> {
        unreachable!()
    }

    fn memory(&self, _: &str, _: StoreOp) -> Result<Value, Failure> {
        unreachable!()
    }

    fn memories(&self) -> Result<Object, Failure> {
        unreachable!()
    }

    fn say(&self, _: &Value) {
        unreachable!()
    }

    fn progress(&self, _: f64, _: &str) {
        unreachable!()
    }

    fn run<'a>(&'a self, _: &'a [String], _: &'a [u8]) -> BoxFuture<'a, Result<Vec<u8>, Failure>> {
        unreachable!()
    }
}
