//! One connection to an MCP server, over a child's standard streams or streamable HTTP.

use std::time::Duration;

use promptscript_core::{Failure, excerpt, units};
use rmcp::model::{
    CallToolRequestParams, CallToolResult, ClientConfig, ErrorCode, Implementation, ProtocolVersion, Tool,
};
use rmcp::service::{ClientInitializeError, ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClientTransport, StreamableHttpClientTransportConfig, StreamableHttpError,
};
use rmcp::transport::{DynamicTransportError, IntoTransport};
use rmcp::{RoleClient, ServiceError};
use tokio::sync::Mutex;
use tokio::task::JoinHandle;
use tokio::time::timeout;

use crate::child::{Child, Spawner, keep_tail};
use crate::project::{McpServer, Route};

/// How long a server has to start and to list its tools, unless its table has a `timeout`. A launcher
/// such as `npx` may have to download it first.
const STARTUP: Duration = Duration::from_secs(60);
/// A `timeout` that is meant for quick calls must not stop a server from starting.
const SHORTEST_STARTUP: Duration = Duration::from_secs(10);
/// How long a server has to end by itself once its input is closed.
const NOTICE: Duration = Duration::from_millis(500);
/// How long the rest of a server's output may take to arrive once it has ended.
const LAST_WORDS: Duration = Duration::from_millis(250);
/// How much of the end of its standard error is quoted, in bytes.
const QUOTED: usize = 800;
const LARGEST_MESSAGE: usize = 128 << 20;
const MOST_PAGES: usize = 1000;

/// All that it takes to open a session.
pub struct Address {
    pub server: McpServer,
    pub route: Route,
    pub spawner: Spawner,
}

/// Dropping it closes the connection and ends the server's process group.
pub struct Session {
    service: RunningService<RoleClient, ClientConfig>,
    process: Option<Mutex<Process>>,
    patience: Duration,
}

struct Process {
    child: Child,
    stderr: JoinHandle<Vec<u8>>,
    epitaph: Option<String>,
}

/// Why a handshake failed.
enum Rebuff {
    /// The server knows no `initialize`, as those that speak only the newest protocol do not.
    Handshake(Failure),
    Other(Failure),
}

impl Session {
    /// Opens with the handshake that nearly every server knows, and else with the one that replaces it.
    pub async fn open(address: &Address) -> Result<Self, Failure> {
        let discover = ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] };
        match Self::open_with(address, ClientLifecycleMode::Initialize).await {
            Ok(session) => Ok(session),
            Err(Rebuff::Handshake(first)) => Self::open_with(address, discover).await.map_err(|_| first),
            Err(Rebuff::Other(failure)) => Err(failure),
        }
    }

    async fn open_with(address: &Address, mode: ClientLifecycleMode) -> Result<Self, Rebuff> {
        let Address { server, route, spawner } = address;
        match server {
            McpServer::Command(words) => {
                let env: Vec<_> = route.env.iter().chain(&route.key_env).cloned().collect();
                let mut child = spawner.spawn(words, &env).map_err(Rebuff::Other)?;
                child.notice = NOTICE;
                let (stdin, stdout, stderr) =
                    child.group().streams().ok_or(Rebuff::Other("its streams are in use".into()))?;
                let stderr = tokio::spawn(async move {
                    let mut tail = Vec::new();
                    keep_tail(stderr, &mut tail).await;
                    tail
                });
                let transport = AsyncRwTransport::new_client(stdout, stdin).with_max_line_length(LARGEST_MESSAGE);
                Self::greet(transport, Some(Mutex::new(Process { child, stderr, epitaph: None })), mode, route).await
            }
            McpServer::Url(url) => {
                let client = promptscript_net::client(url).build();
                let client = client.map_err(|error| Rebuff::Other(promptscript_net::broken(error, false)))?;
                let mut config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
                    .max_sse_event_size(LARGEST_MESSAGE)
                    .max_json_response_size(LARGEST_MESSAGE);
                if let Some(name) = &route.key_env {
                    let token = std::env::var(name).ok().filter(|token| !token.trim().is_empty());
                    let unset = || Rebuff::Other(format!("the environment variable {name} is not set").into());
                    config = config.auth_header(token.ok_or_else(unset)?.trim());
                }
                Self::greet(StreamableHttpClientTransport::with_client(client, config), None, mode, route).await
            }
        }
    }

    async fn greet<E: std::error::Error + Send + Sync + 'static, A>(
        transport: impl IntoTransport<RoleClient, E, A>,
        process: Option<Mutex<Process>>,
        mode: ClientLifecycleMode,
        route: &Route,
    ) -> Result<Self, Rebuff> {
        let us = Implementation::new("promptscript", env!("CARGO_PKG_VERSION"));
        let config =
            ClientConfig::new(Default::default(), us).with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE);
        let patience = route.timeout.map_or(STARTUP, |limit| limit.max(SHORTEST_STARTUP));
        let greeting = timeout(patience, watched(process.as_ref(), config.serve_with_lifecycle(transport, mode))).await;
        Err(match greeting {
            Ok(Ok(Ok(service))) => return Ok(Self { service, process, patience }),
            Ok(Ok(Err(ClientInitializeError::JsonRpcError(error)))) => {
                Rebuff::Handshake(excerpt(&error.message, 300).into())
            }
            Ok(Ok(Err(error))) => Rebuff::Other(match (last_words(process.as_ref()).await, error) {
                (Some(epitaph), _) => epitaph.into(),
                (_, ClientInitializeError::TransportError { error, .. }) => undelivered(&error, false),
                (_, other) => excerpt(&other.to_string(), 300).into(),
            }),
            Ok(Err(epitaph)) => Rebuff::Other(epitaph.into()),
            Err(_) => Rebuff::Other(silent(patience)),
        })
    }

    pub async fn tools(&self) -> Result<Vec<Tool>, Failure> {
        let listing = self.ask(self.service.list_all_tools_with_max_pages(MOST_PAGES), false);
        Ok(timeout(self.patience, listing).await.map_err(|_| silent(self.patience))??.items)
    }

    /// Calls a tool. Dropping the future tells the server to stop.
    pub async fn call(
        &self,
        request: CallToolRequestParams,
        writes: bool,
        limit: Option<Duration>,
    ) -> Result<CallToolResult, Failure> {
        let limit = limit.unwrap_or(Duration::MAX);
        let late = |_| if writes { lost(silent(limit).message, true) } else { silent(limit) };
        timeout(limit, self.ask(self.service.call_tool(request), writes)).await.map_err(late)?
    }

    /// Whether the server has gone.
    pub fn is_over(&self) -> bool {
        let ended = |process: &Mutex<Process>| {
            process.try_lock().is_ok_and(|mut process| !matches!(process.child.group().leader().try_wait(), Ok(None)))
        };
        self.service.is_transport_closed() || self.process.as_ref().is_some_and(ended)
    }

    async fn ask<T>(&self, request: impl Future<Output = Result<T, ServiceError>>, writes: bool) -> Result<T, Failure> {
        let cause = match watched(self.process.as_ref(), request).await {
            Ok(Ok(answer)) => return Ok(answer),
            Ok(Err(ServiceError::McpError(error))) => {
                // An internal error can strike halfway through a write. The others turn a request away.
                let kind = if writes && error.code == ErrorCode::INTERNAL_ERROR { Failure::UNKNOWN } else { "tool" };
                return Err(Failure::new(excerpt(&error.message, 2000)).kind(kind));
            }
            Ok(Err(ServiceError::TransportSend(error))) if self.process.is_none() => {
                return Err(undelivered(&error, writes));
            }
            Ok(Err(error)) => {
                last_words(self.process.as_ref()).await.unwrap_or_else(|| excerpt(&error.to_string(), 300))
            }
            Err(epitaph) => epitaph,
        };
        Err(lost(format!("the MCP server did not answer: {cause}"), writes))
    }
}

impl Process {
    /// Waits for the server to end, and says how it did.
    async fn ended(&mut self) -> String {
        let status = self.child.group().leader().wait().await;
        if self.epitaph.is_none() {
            // What it started may hold its standard error open.
            self.child.group().kill();
            let stderr = timeout(LAST_WORDS, &mut self.stderr).await.ok().and_then(Result::ok).unwrap_or_default();
            let stderr = String::from_utf8_lossy(&stderr);
            let stderr = stderr.trim();
            let last = excerpt(&stderr[stderr.ceil_char_boundary(stderr.len().saturating_sub(QUOTED))..], QUOTED);
            let how = status.map_or_else(|error| error.to_string(), |status| status.to_string());
            self.epitaph =
                Some(if last.is_empty() { format!("it ended ({how})") } else { format!("it ended ({how}): {last}") });
        }
        self.epitaph.clone().unwrap_or_default()
    }
}

/// The outcome of some work, unless the server ends first. Its pipes alone would not show that,
/// since a process that it started may hold them open.
async fn watched<T>(process: Option<&Mutex<Process>>, work: impl Future<Output = T>) -> Result<T, String> {
    let Some(process) = process else { return Ok(work.await) };
    let mut work = std::pin::pin!(work);
    tokio::select! {
        outcome = &mut work => Ok(outcome),
        epitaph = async { process.lock().await.ended().await } => timeout(LAST_WORDS, work).await.map_err(|_| epitaph),
    }
}

/// How the server ended, if it has or is about to.
async fn last_words(process: Option<&Mutex<Process>>) -> Option<String> {
    let process = process?;
    timeout(4 * LAST_WORDS, async { process.lock().await.ended().await }).await.ok()
}

fn silent(patience: Duration) -> Failure {
    Failure::new(format!("the server said nothing for {}", units::show_duration(patience))).kind("timeout").retryable()
}

/// The failure for a request that may have been carried out.
fn lost(message: String, writes: bool) -> Failure {
    let failure = Failure::new(message);
    if writes { failure.kind(Failure::UNKNOWN) } else { failure.kind("network").retryable() }
}

/// The failure for an HTTP request that got no answer. It leaves out the URL, which may hold a secret.
fn undelivered(error: &DynamicTransportError, writes: bool) -> Failure {
    let turned_away = |message: String| Failure::new(message).kind("network").retryable();
    let unauthorised =
        || Failure::new("the server wants a valid bearer token: name its variable in `key_env`").kind("unauthorised");
    match error.error.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
        Some(StreamableHttpError::AuthRequired(_) | StreamableHttpError::InsufficientScope(_)) => unauthorised(),
        Some(StreamableHttpError::UnexpectedServerResponse(said)) => {
            let refused = |advice: &str| Failure::new(format!("{}{advice}", excerpt(said, 300))).kind("http");
            match said.strip_prefix("HTTP ").and_then(|rest| rest.get(..3)?.parse().ok()) {
                Some(401 | 403) => unauthorised(),
                Some(307 | 308) => refused(" (no redirect is followed: check `mcp`, down to its last slash)"),
                Some(404 | 405) => refused(" (`mcp` must be a streamable HTTP endpoint, often /mcp, and not /sse)"),
                Some(400..500_u16) => refused(""),
                _ => lost(excerpt(said, 300), writes),
            }
        }
        Some(StreamableHttpError::HttpStatus(refusal)) if matches!(refusal.status, 429 | 503) => Failure {
            retry_after: refusal.retry_after.as_deref().and_then(promptscript_net::parse_retry_after),
            ..turned_away(format!("the server answered {}", refusal.status))
        },
        Some(StreamableHttpError::Client(error)) => {
            let message = format!("no reply from the server: {}", promptscript_net::root_cause(error));
            if error.is_connect() { turned_away(message) } else { lost(message, writes) }
        }
        _ => lost(excerpt(&error.error.to_string(), 300), writes),
    }
}
