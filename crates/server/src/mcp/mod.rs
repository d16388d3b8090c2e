//! A project as an MCP server: its `saved` workflows as tools, and tools for an agent's own `scripts`.
//!
//! An agent is not the operator. No tool answers a question, its words are never a trusted destination, and it
//! reaches only the workspace and the runs of its own session.

mod outcome;
mod progress;
mod runs;
mod saved;
mod scripts;
mod tools;

use std::sync::Arc;

use promptscript_core::{BoxFuture, Diagnostic, EcoString, Fault, Json, excerpt};
use promptscript_runtime::Runtime;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, Implementation, JsonObject, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use tokio::sync::watch;

use self::tools::BuiltIn;

/// The most bytes in one message from the client.
const LARGEST_MESSAGE: usize = 64 << 20;
/// How many of the mistakes in a call's arguments are named.
const MISTAKES: usize = 5;

/// What is done with the scripts that an agent writes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Scripts {
    /// None is taken: only saved workflows are offered.
    Refused,
    /// One that would need consent as a plan waits for a person's approval.
    #[default]
    Approved,
    /// Each counts as a plan that was confirmed.
    Confirmed,
}

/// Serves one agent.
#[derive(Clone)]
pub struct Server {
    runtime: Arc<Runtime>,
    session: EcoString,
    scripts: Scripts,
    /// True once the server is stopping. Each run under way holds a receiver.
    stopping: watch::Sender<bool>,
}

/// A tool's result, or why nothing ran.
type Reply = Result<CallToolResult, Refusal>;

struct Refusal(Vec<Diagnostic>);

impl<T: Into<Diagnostic>> From<T> for Refusal {
    fn from(error: T) -> Self {
        Self(vec![error.into()])
    }
}

impl Server {
    /// A server whose runs belong to `session`, and so use its memory and no other's.
    pub fn new(runtime: Arc<Runtime>, session: &str, scripts: Scripts) -> Self {
        Self { runtime, session: session.into(), scripts, stopping: watch::Sender::new(false) }
    }

    /// Serves on standard input and output until the client leaves or `stop` ends, and then cancels what is running.
    pub async fn serve_stdio(self, stop: impl Future<Output = ()>) -> Result<(), Fault> {
        let served = tokio::select! {
            served = self.clone().converse() => served,
            () = stop => Ok(()),
        };
        self.stopping.send_replace(true);
        self.stopping.closed().await;
        served.map_err(|cause| {
            Fault::new("invalid-request", format!("the MCP client was not understood: {}", excerpt(&cause, 300)))
                .hint("this command is for an MCP client to start")
        })
    }

    fn converse(self) -> BoxFuture<'static, Result<(), String>> {
        let (input, output) = rmcp::transport::io::stdio_pipes();
        let transport = AsyncRwTransport::new_server(input, output).with_max_line_length(LARGEST_MESSAGE);
        Box::pin(async {
            match self.serve(transport).await {
                Ok(service) => service.waiting().await.map(drop).map_err(|error| error.to_string()),
                Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
                Err(error) => Err(error.to_string()),
            }
        })
    }

    fn built_ins(&self) -> impl Iterator<Item = BuiltIn> {
        BuiltIn::ALL.into_iter().filter(|tool| self.scripts != Scripts::Refused || !tool.is_for_scripts())
    }

    /// Calls a tool, if there is one of this name.
    async fn call(&self, name: &str, given: JsonObject, call: RequestContext<RoleServer>) -> Option<Reply> {
        if let Some(tool) = self.built_ins().find(|tool| tool.name() == name) {
            return Some(async { tool.call(self, checked(&tool.describe(), given)?, call).await }.await);
        }
        Some(match &saved::find(&self.runtime, Some(name))[..] {
            [] => return None,
            [saved] => async { saved.call(self, checked(&saved.describe(), given)?, call).await }.await,
            several => Err(saved::ambiguous(several).into()),
        })
    }
}

/// The arguments, once they fit the tool's schema. Models often send null for what they leave out.
fn checked(tool: &Tool, mut given: JsonObject) -> Result<Json, Fault> {
    given.retain(|_, value| !value.is_null());
    let given = Json::Object(given);
    let invalid = |cause: String| Fault::new("invalid-parameter", format!("{} was not called: {cause}", tool.name));
    let schema = jsonschema::validator_for(&tool.schema_as_json_value()).map_err(|error| invalid(error.to_string()))?;
    let describe = |error: jsonschema::ValidationError| match error.instance_path().to_string().strip_prefix('/') {
        Some(path) => format!("in `{path}`, {}", excerpt(&error.to_string(), 300)),
        None => excerpt(&error.to_string(), 300),
    };
    let mistakes: Vec<_> = schema.iter_errors(&given).take(MISTAKES).map(describe).collect();
    if mistakes.is_empty() { Ok(given) } else { Err(invalid(mistakes.join("; "))) }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let (general, scripts) = (include_str!("instructions.txt"), include_str!("instructions_scripts.txt"));
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("promptscript", env!("CARGO_PKG_VERSION")))
            .with_instructions([general, if self.scripts == Scripts::Refused { "" } else { scripts }].concat())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let mut tools = saved::tools(&self.runtime).await;
        tools.extend(self.built_ins().map(BuiltIn::describe));
        Ok(ListToolsResult::with_all_items(tools))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        call: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let unknown = || ErrorData::invalid_params(format!("there is no tool `{}`", excerpt(&request.name, 80)), None);
        let reply = self.call(&request.name, request.arguments.unwrap_or_default(), call).await.ok_or_else(unknown)?;
        Ok(reply.unwrap_or_else(outcome::refused).into())
    }
}
