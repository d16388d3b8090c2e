//! A running `promptscript serve`, and a client for it.

use std::io::{BufRead, BufReader};
use std::process::Child;
use std::sync::LazyLock;
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use reqwest::{Client, Method, RequestBuilder, Response};
use serde_json::{Value as Json, json};

use crate::support::Scratch;

static EXECUTOR: LazyLock<tokio::runtime::Runtime> = LazyLock::new(|| tokio::runtime::Runtime::new().unwrap());

/// A server, which is killed when this is dropped. Its log is added to the project's `serve.log`.
pub struct Served {
    process: Child,
    client: Client,
    pub url: String,
    pub token: String,
}

/// A whole response.
#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: reqwest::header::HeaderMap,
    pub text: String,
}

impl Reply {
    /// The body of a response that must have this status.
    #[track_caller]
    pub fn json(&self, status: u16) -> Json {
        assert_eq!(self.status, status, "{}", self.text);
        serde_json::from_str(&self.text).unwrap()
    }

    /// The code of an error that must have this status.
    #[track_caller]
    pub fn error(&self, status: u16) -> String {
        self.json(status)["error"]["code"].as_str().unwrap().into()
    }
}

impl Served {
    pub fn start(project: &Scratch, arguments: &[&str]) -> Self {
        Self::with(project, arguments, &[])
    }

    pub fn with(project: &Scratch, arguments: &[&str], variables: &[(&str, &str)]) -> Self {
        let log = std::fs::File::options().append(true).create(true).open(project.path("serve.log")).unwrap();
        let mut command = project.command(&[&["serve", "--port", "0", "--json"], arguments].concat());
        let mut process =
            command.env_remove("PROMPTSCRIPT_TOKEN").envs(variables.iter().copied()).stderr(log).spawn().unwrap();
        let mut line = String::new();
        BufReader::new(process.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let at: Json = serde_json::from_str(&line).unwrap_or_else(|_| panic!("{}", project.read("serve.log")));
        let client = Client::builder().no_proxy().timeout(Duration::from_secs(120)).build().unwrap();
        Self {
            process,
            client,
            url: at["url"].as_str().unwrap().into(),
            token: at["token"].as_str().unwrap_or_default().into(),
        }
    }

    /// A request with no token.
    pub fn stranger(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{path}", self.url))
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.stranger(method, path).bearer_auth(&self.token)
    }

    pub fn get(&self, path: &str) -> Reply {
        send(self.request(Method::GET, path))
    }

    pub fn post(&self, path: &str, body: Json) -> Reply {
        send(self.request(Method::POST, path).json(&body))
    }

    /// Starts a run, and gives its id.
    #[track_caller]
    pub fn begin(&self, order: Json) -> String {
        self.post("/runs", order).json(201)["run"].as_str().unwrap().into()
    }

    /// Starts a run, and gives it once it has ended or waits.
    #[track_caller]
    pub fn run(&self, mut order: Json) -> Json {
        order["wait"] = json!(true);
        self.post("/runs", order).json(201)
    }

    /// A run's events after the one with this id.
    pub fn events(&self, run: &str, after: u64) -> Events {
        Events::open(self.request(Method::GET, &format!("/runs/{run}/events")).header("Last-Event-ID", after))
    }

    /// A run's `end` event.
    pub fn end(&self, run: &str) -> Json {
        self.events(run, 0).last().unwrap().1
    }

    pub fn terminate(&self) {
        kill(Pid::from_raw(self.process.id() as i32), Signal::SIGTERM).unwrap();
    }

    /// Waits until it has stopped, and gives its exit status.
    pub fn finish(mut self) -> Option<i32> {
        self.process.wait().unwrap().code()
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

pub fn send(request: RequestBuilder) -> Reply {
    EXECUTOR.block_on(async {
        let response = request.send().await.unwrap();
        Reply {
            status: response.status().as_u16(),
            headers: response.headers().clone(),
            text: response.text().await.unwrap(),
        }
    })
}

/// Server-sent events, each with its id. They are read only as they are asked for.
pub struct Events {
    response: Response,
    unread: Vec<u8>,
}

impl Events {
    pub fn open(request: RequestBuilder) -> Self {
        let response = EXECUTOR.block_on(async { request.send().await }).unwrap();
        assert_eq!(response.status(), 200);
        Self { response, unread: Vec::new() }
    }
}

impl Iterator for Events {
    type Item = (Option<u64>, Json);

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let Some(end) = self.unread.windows(2).position(|pair| pair == b"\n\n") else {
                self.unread.extend(EXECUTOR.block_on(self.response.chunk()).ok()??);
                continue;
            };
            let event = String::from_utf8(self.unread.drain(..end + 2).collect()).unwrap();
            let field = |name: &str| event.lines().find_map(|line| line.strip_prefix(name));
            if let Some(data) = field("data: ") {
                return Some((field("id: ").map(|id| id.parse().unwrap()), serde_json::from_str(data).unwrap()));
            }
        }
    }
}
