//! MCP servers as modules: each tool is a function.

mod content;
mod schema;
mod session;
mod tool;

use std::sync::Arc;

use promptscript_core::{BoxFuture, CallResult, EffectKind, Failure, Fault, Invocation, Manifest, Module};
use tokio::sync::Mutex;

use self::session::{Address, Session};
use self::tool::Tool;
use crate::child::Spawner;
use crate::project::{McpServer, ProjectModule};

/// Starts or reaches a server, and describes its tools.
pub(crate) async fn connect(
    module: &ProjectModule,
    server: &McpServer,
    spawner: Spawner,
) -> Result<Arc<dyn Module>, Fault> {
    let name = &module.manifest.name;
    let unavailable = |failure: Failure| {
        Fault::new("unavailable-module", format!("the MCP server of {name}.mod cannot be used: {failure}"))
            .hint(format!("check [modules.{name}] in promptscript.toml"))
    };
    let address = Address { server: server.clone(), route: module.route.clone(), spawner };
    let session = Session::open(&address).await.map_err(unavailable)?;
    let tools = tool::describe(&module.manifest, session.tools().await.map_err(unavailable)?)?;
    let manifest =
        Manifest { offers: tools.iter().map(|tool| tool.offer.clone()).collect(), ..module.manifest.clone() };
    Ok(Arc::new(Client { manifest: Arc::new(manifest), tools, address, session: Mutex::new(Some(Arc::new(session))) }))
}

struct Client {
    manifest: Arc<Manifest>,
    tools: Vec<Tool>,
    address: Address,
    /// Shared by all calls. It is `None` after the server has gone, until the next call brings it back.
    session: Mutex<Option<Arc<Session>>>,
}

impl Client {
    async fn session(&self) -> Result<Arc<Session>, Failure> {
        let mut slot = self.session.lock().await;
        slot.take_if(|session| session.is_over());
        if let Some(session) = &*slot {
            return Ok(session.clone());
        }
        let opened = Session::open(&self.address).await;
        let session =
            opened.map_err(|failure| Failure { message: format!("its MCP server is gone: {failure}"), ..failure })?;
        Ok(slot.insert(Arc::new(session)).clone())
    }

    async fn carry_out(&self, call: Invocation<'_>) -> Result<CallResult, Failure> {
        let tool = self.tools.iter().find(|tool| tool.offer.function == call.offer.function);
        let tool = tool.ok_or_else(|| format!("the server no longer has the tool behind {}", call.offer))?;
        let request = tool.request(call.params)?;
        let session = self.session().await?;
        let writes = call.offer.effect == EffectKind::Write;
        match session.call(request, writes, self.address.route.timeout).await {
            // A write whose output cannot be used has still happened, so it must not pass for one that failed.
            Ok(result) if writes && result.is_error != Some(true) => {
                content::result(tool, result, call.host).map_err(|failure| failure.kind(Failure::UNKNOWN))
            }
            Ok(result) => content::result(tool, result, call.host),
            Err(failure) => {
                // Dropping a dead server's session ends whatever it left running.
                self.session.lock().await.take_if(|session| session.is_over());
                Err(failure)
            }
        }
    }
}

impl Module for Client {
    fn manifest(&self) -> Arc<Manifest> {
        self.manifest.clone()
    }

    fn call<'a>(&'a self, call: Invocation<'a>) -> BoxFuture<'a, Result<CallResult, Failure>> {
        Box::pin(self.carry_out(call))
    }

    fn secrets(&self) -> Vec<String> {
        self.address.route.key_env.iter().cloned().collect()
    }
}
