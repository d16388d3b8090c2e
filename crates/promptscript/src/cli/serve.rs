//! `serve`.

use std::io::IsTerminal;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use promptscript::core::units;
use promptscript::{Diagnostic, PROJECT_FILE, Runtime};
use promptscript_server::{Server, Settings};
use tokio::net::{TcpListener, TcpSocket};

use super::{Context, Exit, log, print, signals};

const TOKEN: &str = "PROMPTSCRIPT_TOKEN";
/// The fewest characters in a token that other machines can try to guess.
const SHORTEST_TOKEN: usize = 16;
/// How often the project file is read for changes.
const LOOK_AGAIN: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub struct Serve {
    /// The port, or 0 for any that is free
    #[arg(long, default_value_t = 7727)]
    port: u16,
    /// The address to listen on
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1")]
    host: IpAddr,
    /// A name to answer to, besides localhost
    #[arg(long = "allow-host", value_name = "NAME")]
    hosts: Vec<String>,
    /// The size of the files in one request [default: 100MiB]
    #[arg(long, value_name = "SIZE", value_parser = units::parse_size)]
    max_upload: Option<u64>,
    /// The runs under way at which requests for more get a 429
    #[arg(long, value_name = "N", default_value_t = Settings::default().most_runs)]
    max_runs: usize,
    /// The requests in a second. Ten seconds' worth may come at once
    #[arg(long, value_name = "N", default_value_t = Settings::default().rate, value_parser = clap::value_parser!(u32).range(1..))]
    rate: u32,
    /// How long the writes in flight are given when it stops [default: 25s]
    #[arg(long, value_name = "TIME", value_parser = units::parse_duration)]
    grace: Option<Duration>,
}

impl Serve {
    pub async fn execute(self, context: &Context) -> Exit {
        let _log = log::start(context.json)?;
        let (settings, mut runtime) = (self.settings()?, context.runtime()?);
        let mut stops = signals::Signals::new();
        let socket = self.bind()?;
        let file = runtime.project().root().join(PROJECT_FILE);
        // This outlives each server, so that an edit which is saved during a reload is not missed.
        let mut known = std::fs::read(&file).ok();
        let mut announced = false;
        loop {
            let listener = socket.try_clone().and_then(TcpListener::from_std).map_err(|error| self.refused(&error))?;
            let server = Server::start(runtime, settings.clone()).await?;
            if !std::mem::replace(&mut announced, true) {
                let address = socket.local_addr().map_err(|error| self.refused(&error))?;
                announce(address, settings.token.is_none().then(|| server.token()), context.json);
            }
            let mut next = None;
            let stop = async {
                tokio::select! {
                    () = stops.next() => {}
                    edited = edited(context, &file, &mut known) => next = Some(edited),
                }
            };
            server.serve(listener, stop).await;
            match next {
                Some(edited) => runtime = edited,
                None => return Ok(0),
            }
        }
    }

    fn settings(&self) -> Result<Settings, Diagnostic> {
        let token = std::env::var(TOKEN).ok().map(|token| token.trim().to_owned()).filter(|token| !token.is_empty());
        let is_weak = |token: &String| !self.host.is_loopback() && token.len() < SHORTEST_TOKEN;
        if token.as_ref().is_some_and(|token| is_weak(token) || !token.bytes().all(|byte| byte.is_ascii_graphic())) {
            return Err(Diagnostic::error("invalid-token", format!("{TOKEN} cannot serve as a token")).hint(format!(
                "use ASCII with no spaces, and {SHORTEST_TOKEN} characters or more beyond loopback; or unset it"
            )));
        }
        let usual = Settings::default();
        Ok(Settings {
            token,
            hosts: self.hosts.clone(),
            largest_upload: self.max_upload.unwrap_or(usual.largest_upload),
            rate: self.rate,
            most_runs: self.max_runs,
            grace: self.grace.unwrap_or(usual.grace),
        })
    }

    /// The socket outlives each server on it, so that no connection is refused during a reload.
    fn bind(&self) -> Result<std::net::TcpListener, Diagnostic> {
        let bind = || {
            let socket = if self.host.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            // On Windows this would let another program take the port.
            socket.set_reuseaddr(cfg!(unix))?;
            socket.bind(SocketAddr::new(self.host, self.port))?;
            socket.listen(4096)?.into_std()
        };
        bind().map_err(|error| self.refused(&error))
    }

    fn refused(&self, error: &std::io::Error) -> Diagnostic {
        let address = SocketAddr::new(self.host, self.port);
        Diagnostic::error("system", format!("cannot listen on {address}: {error}")).hint("choose another with --port")
    }
}

/// Says where the server is. A token from the environment is not repeated, since output is often logged.
fn announce(mut address: SocketAddr, token: Option<&str>, json: bool) {
    if address.ip().is_unspecified() {
        address.set_ip([127, 0, 0, 1].into());
    }
    let url = format!("http://{address}");
    if json {
        return print::json(&serde_json::json!({"url": url, "token": token}));
    }
    print::out(format_args!("{url}/{}", token.map(|token| format!("#token={token}")).unwrap_or_default()));
    if std::io::stderr().is_terminal() {
        print::err("Open that in a browser. Ctrl-C stops the server.");
    }
}

/// The project, once its file has changed from what is `known` into one that can be used.
async fn edited(context: &Context, file: &std::path::Path, known: &mut Option<Vec<u8>>) -> Runtime {
    let read = || std::fs::read(file).ok();
    let mut last = known.clone();
    loop {
        tokio::time::sleep(LOOK_AGAIN).await;
        let now = read();
        // An editor may be halfway through saving it, so it must read the same twice.
        if std::mem::replace(&mut last, now.clone()) != now || now == *known || now.is_none() {
            continue;
        }
        *known = now;
        match context.runtime() {
            Ok(runtime) => {
                tracing::info!(file = PROJECT_FILE, "reloading");
                return runtime;
            }
            Err(error) => {
                let (line, error) = (error.line(), error.message);
                tracing::error!(file = PROJECT_FILE, line, error, "the edit is not used, and the old settings stay");
            }
        }
    }
}
