//! A scratch project, the binary, and a model server on loopback.

use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use futures::executor::block_on;
use serde_json::{Value as Json, json};
use wiremock::{Mock, MockServer, Request, ResponseTemplate, matchers};

/// The repository's folder.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()
}

/// A project in a temporary folder.
pub struct Scratch {
    folder: tempfile::TempDir,
}

impl Scratch {
    pub fn new(settings: &str) -> Self {
        let scratch = Self { folder: tempfile::tempdir().unwrap() };
        scratch.write("promptscript.toml", settings);
        scratch
    }

    /// A copy of one of the projects in `examples/`.
    pub fn example(name: &str) -> Self {
        Self::copy(&repository().join("examples").join(name))
    }

    pub fn copy(original: &Path) -> Self {
        let scratch = Self::new("");
        for entry in
            walkdir::WalkDir::new(original).into_iter().filter_entry(|entry| entry.file_name() != ".promptscript")
        {
            let path = entry.unwrap().into_path();
            if path.is_file() {
                scratch.write(path.strip_prefix(original).unwrap().to_str().unwrap(), std::fs::read(&path).unwrap());
            }
        }
        scratch
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    /// A file's text, or nothing if there is no such file.
    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// Adds tables to the project file.
    pub fn configure(&self, tables: &str) {
        self.write("promptscript.toml", format!("{}\n{tables}\n", self.read("promptscript.toml")));
    }

    /// Makes a role an OpenAI-compatible server that gives whatever `answer` makes of each request.
    pub fn serve(&self, role: &str, answer: impl Fn(&Json) -> ResponseTemplate + Send + Sync + 'static) -> ModelServer {
        let server = block_on(MockServer::builder().start());
        let respond = move |request: &Request| answer(&request.body_json().unwrap());
        block_on(Mock::given(matchers::path("/v1/chat/completions")).respond_with(respond).mount(&server));
        self.configure(&format!("[models.{role}]\nurl = \"{}/v1\"\nmodel = \"mock-{role}\"", server.uri()));
        ModelServer(server)
    }

    /// The binary, about to start in the project folder with no terminal.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_promptscript"));
        command.args(arguments).current_dir(self.folder.path());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn cli(&self, arguments: &[&str]) -> Ran {
        self.command(arguments).output().unwrap().into()
    }

    /// Saves a script as main.pscript, and runs it with `--json`.
    pub fn run(&self, script: &str, arguments: &[&str]) -> Ran {
        self.write("main.pscript", script);
        self.cli(&[&["run", "main.pscript", "--json"], arguments].concat())
    }
}

pub struct ModelServer(MockServer);

impl ModelServer {
    /// The bodies of the requests so far.
    pub fn requests(&self) -> Vec<Json> {
        block_on(self.0.received_requests()).unwrap().iter().map(|request| request.body_json().unwrap()).collect()
    }
}

/// The reply to a request, streamed if it asks for that, with a message such as `{"content": "Hello"}`.
pub fn completion(request: &Json, mut message: Json) -> ResponseTemplate {
    message["role"] = "assistant".into();
    let reason = if message.get("tool_calls").is_some() { "tool_calls" } else { "stop" };
    let read = request.to_string().len() / 4;
    let usage = json!({"prompt_tokens": read, "completion_tokens": 5, "total_tokens": read + 5});
    if request["stream"] != true {
        let choice = json!({"index": 0, "message": message, "finish_reason": reason});
        return ResponseTemplate::new(200).set_body_json(json!({"choices": [choice], "usage": usage}));
    }
    for (index, call) in message.get_mut("tool_calls").and_then(Json::as_array_mut).into_iter().flatten().enumerate() {
        call["index"] = index.into();
    }
    let first = json!({"choices": [{"index": 0, "delta": message, "finish_reason": null}]});
    let last = json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}], "usage": usage});
    ResponseTemplate::new(200)
        .set_body_raw(format!("data: {first}\n\ndata: {last}\n\ndata: [DONE]\n\n"), "text/event-stream")
}

/// The reply to a request, with this text.
pub fn says(request: &Json, text: impl ToString) -> ResponseTemplate {
    completion(request, json!({"content": text.to_string()}))
}

/// What a command did.
#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code().unwrap_or(-1), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl Ran {
    /// Standard output as JSON Lines.
    pub fn lines(&self) -> Vec<Json> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("{self:#?}"))).collect()
    }

    pub fn events(&self, name: &str) -> Vec<Json> {
        self.lines().into_iter().filter(|event| event["event"] == name).collect()
    }

    #[track_caller]
    pub fn end(&self) -> Json {
        self.lines().pop().filter(|last| last["event"] == "end").unwrap_or_else(|| panic!("{self:#?}"))
    }

    pub fn id(&self) -> String {
        self.end()["run"].as_str().unwrap().into()
    }

    /// The values of the outputs of a run that must have completed, as a list.
    #[track_caller]
    pub fn outputs(&self) -> Json {
        assert_eq!((self.end()["status"].as_str(), self.code), (Some("completed"), 0), "{self:#?}");
        self.end()["outputs"].as_array().unwrap().iter().map(|output| output["value"].clone()).collect()
    }

    /// The error's message, of a run that must have ended with this status.
    #[track_caller]
    pub fn error(&self, status: &str) -> String {
        assert_eq!(self.end()["status"], status, "{self:#?}");
        self.end()["error"]["message"].as_str().unwrap().into()
    }

    /// The id of the first question of a run that must be waiting.
    #[track_caller]
    pub fn question(&self) -> String {
        assert_eq!((self.end()["status"].as_str(), self.code), (Some("waiting"), 3), "{self:#?}");
        self.end()["waiting"][0]["id"].as_str().unwrap().into()
    }
}
