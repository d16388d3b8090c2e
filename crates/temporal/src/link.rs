//! Reaching the Temporal server, and saying why that failed.

use std::path::{Path, PathBuf};
use std::time::Duration;

use promptscript_core::{Fault, excerpt};
use promptscript_net::root_cause;
use promptscript_runtime::{EngineSettings, Secrets, TlsSettings};
use temporalio_client::errors::ClientConnectError;
use temporalio_client::grpc::WorkflowService;
use temporalio_client::tonic::{Code, IntoRequest, Status};
use temporalio_client::{ClientTlsOptions, Connection, ConnectionOptions, GrpcCompression, TlsOptions, Url};
use temporalio_common::protos::temporal::api::common::v1::WorkflowExecution;
use temporalio_common::protos::temporal::api::workflowservice::v1::DescribeNamespaceRequest;
use tokio::sync::OnceCell;

use crate::codec::Codec;
use crate::store::Store;

/// How long a server has to answer at first.
const PATIENCE: Duration = Duration::from_secs(8);

/// A project's server and store.
pub struct Link {
    pub settings: EngineSettings,
    pub codec: Codec,
    root: PathBuf,
    connection: OnceCell<Connection>,
}

fn invalid(message: String) -> Fault {
    Fault::new("invalid-project", format!("in [engine] of promptscript.toml: {message}"))
}

impl Link {
    pub fn new(settings: &EngineSettings, root: &Path, secrets: &Secrets) -> Self {
        let codec = Codec::new(Store::new(&settings.store, root), secrets.clone());
        Self { settings: settings.clone(), codec, root: root.into(), connection: OnceCell::new() }
    }

    pub fn namespace(&self) -> String {
        self.settings.namespace.clone()
    }

    /// The id of a run's workflow, or of a schedule.
    pub fn id_of(&self, name: &str) -> String {
        format!("{}/{name}", self.settings.queue)
    }

    pub fn execution(&self, run: &str) -> Option<WorkflowExecution> {
        Some(WorkflowExecution { workflow_id: self.id_of(run), run_id: String::new() })
    }

    /// The connection, which is made on first use and belongs to the executor that makes it.
    pub async fn connection(&self) -> Result<Connection, Fault> {
        let connect = || async {
            let late = |_| self.unreachable("it did not answer in time");
            tokio::time::timeout(PATIENCE, self.connect()).await.map_err(late)?
        };
        self.connection.get_or_try_init(connect).await.cloned()
    }

    async fn connect(&self) -> Result<Connection, Fault> {
        let mut connection = Connection::connect(self.options()?).await.map_err(|error| match error {
            ClientConnectError::SystemInfoCallError(status) => self.fault(status),
            other => self.unreachable(root_cause(&other)),
        })?;
        // Later on, a namespace that is missing could not be told from a run that is.
        let request = DescribeNamespaceRequest { namespace: self.namespace(), ..Default::default() };
        match connection.describe_namespace(request.into_request()).await {
            Ok(_) => Ok(connection),
            Err(status) if status.code() == Code::NotFound => {
                let name = self.namespace();
                Err(Fault::new("engine", format!("the Temporal server has no namespace `{name}`"))
                    .hint(format!("make it with `temporal operator namespace create --namespace {name}`")))
            }
            Err(status) => Err(self.fault(status)),
        }
    }

    fn options(&self) -> Result<ConnectionOptions, Fault> {
        let EngineSettings { temporal, queue, tls, key_env, .. } = &self.settings;
        if !(1..=100).contains(&queue.len()) || !queue.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c)) {
            return Err(invalid("`queue` must be at most 100 letters, digits, `-`, `_` and `.`".into()));
        }
        let scheme = if tls.is_some() { "https" } else { "http" };
        let has_port = temporal.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
        let address =
            Url::parse(&format!("{scheme}://{temporal}")).ok().filter(|_| has_port && !temporal.contains('/'));
        let address = address.ok_or_else(|| {
            invalid(format!("`{}` is not an address", excerpt(temporal, 80)))
                .hint("write a host and a port, such as \"127.0.0.1:7233\", and add `tls = true` if it needs that")
        })?;
        if key_env.is_some() && tls.is_none() && !promptscript_net::is_loopback(&address) {
            return Err(
                invalid("the key in `key_env` would cross the network in the clear".into()).hint("add `tls = true`")
            );
        }
        let key = key_env.as_ref().map(|name| {
            let key = std::env::var(name).ok().map(|key| key.trim().to_owned()).filter(|key| !key.is_empty());
            key.ok_or_else(|| invalid(format!("`key_env` names {name}, which is not set")))
        });
        let host = gethostname::gethostname();
        // Payloads are small, so compressing them would cost more than it saves.
        Ok(ConnectionOptions::new(address)
            .identity(format!("{}@{}", std::process::id(), host.display()))
            .maybe_tls_options(tls.as_ref().map(|tls| self.tls(tls)).transpose()?)
            .maybe_api_key(key.transpose()?)
            .grpc_compression(GrpcCompression::None)
            .dns_load_balancing(None)
            .build())
    }

    fn tls(&self, TlsSettings { ca, cert, key, server_name }: &TlsSettings) -> Result<TlsOptions, Fault> {
        let read = |path: &Option<PathBuf>| {
            let read = |path: &PathBuf| {
                std::fs::read(self.root.join(path))
                    .map_err(|error| invalid(format!("cannot read {}: {error}", path.display())))
            };
            path.as_ref().map(read).transpose()
        };
        let own = match (read(cert)?, read(key)?) {
            (Some(cert), Some(key)) => {
                Some(ClientTlsOptions::builder().client_cert(cert).client_private_key(key).build())
            }
            (None, None) => None,
            _ => return Err(invalid("`tls` needs both `cert` and `key`, or neither".into())),
        };
        let tls = TlsOptions::builder().maybe_server_root_ca_cert(read(ca)?).maybe_domain(server_name.clone());
        Ok(tls.maybe_client_tls_options(own).build())
    }

    fn unreachable(&self, why: impl std::fmt::Display) -> Fault {
        Fault::new("engine", format!("cannot reach the Temporal server at {}: {why}", self.settings.temporal))
            .hint("check that it is running, and `temporal` and `tls` under [engine] in promptscript.toml")
    }

    /// What a failed request means.
    pub fn fault(&self, status: Status) -> Fault {
        let why = match std::error::Error::source(&status) {
            Some(cause) => root_cause(cause).to_string(),
            None => excerpt(status.message(), 300),
        };
        // A proxy refuses with a page of HTML, which reads as a broken reply with the status at its end.
        let page =
            ["401 Unauthorized", "403 Forbidden"].into_iter().find(|refusal| status.message().ends_with(refusal));
        let (code, why) = page.map_or((status.code(), why), |refusal| (Code::Unauthenticated, refusal.into()));
        match code {
            Code::Unauthenticated | Code::PermissionDenied => Fault::new(
                "engine",
                format!("the Temporal server at {} refused the key: {why}", self.settings.temporal),
            )
            .hint("`key_env` under [engine] must name a variable that holds a key for the namespace"),
            Code::Unavailable | Code::Unknown | Code::Cancelled | Code::DeadlineExceeded | Code::Internal => {
                self.unreachable(why)
            }
            _ => Fault::new("engine", format!("the Temporal server refused a request: {why}")),
        }
    }
}
