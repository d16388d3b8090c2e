//! Real servers on loopback: Temporal's, SeaweedFS as an S3, and nginx in front of Temporal.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, PoisonError, Weak};

use crate::support::Scratch;
use crate::tools::eventually;

/// A process that is killed when this is dropped.
pub struct Running(pub Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// Ports that nothing listens on.
pub fn free_ports<const N: usize>() -> [u16; N] {
    [(); N].map(|()| TcpListener::bind("127.0.0.1:0").unwrap()).map(|held| held.local_addr().unwrap().port())
}

/// A program, unless it is not installed.
fn program(name: &str, folder: &Scratch) -> Option<Command> {
    let is_installed = std::env::split_paths(&std::env::var_os("PATH")?).any(|folder| folder.join(name).is_file());
    if !is_installed {
        eprintln!("SKIPPED: `{name}` is not on the PATH");
        return None;
    }
    let mut command = Command::new(name);
    command.current_dir(folder.path("")).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    Some(command)
}

fn listens(port: u16) -> bool {
    TcpStream::connect(("127.0.0.1", port)).is_ok()
}

pub struct Temporal {
    process: Option<Running>,
    pub port: u16,
    folder: Scratch,
}

impl Temporal {
    /// The server of all the tests that are running, each of which has a queue of its own.
    pub fn shared() -> Option<Arc<Self>> {
        static SHARED: Mutex<Weak<Temporal>> = Mutex::new(Weak::new());
        let mut shared = SHARED.lock().unwrap_or_else(PoisonError::into_inner);
        let server = shared.upgrade().or_else(|| Self::start().map(Arc::new))?;
        *shared = Arc::downgrade(&server);
        Some(server)
    }

    pub fn start() -> Option<Self> {
        let mut server = Self { process: None, port: free_ports::<1>()[0], folder: Scratch::new("") };
        server.restart().map(|()| server)
    }

    /// Kills the server if it runs, and starts it on the same database.
    pub fn restart(&mut self) -> Option<()> {
        self.process = None;
        let mut command = program("temporal", &self.folder)?;
        command.args(["server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", &self.port.to_string()]);
        command.args(["--db-filename", "temporal.db", "--sqlite-pragma", "journal_mode=WAL"]);
        command.args(["--dynamic-config-value", "frontend.enableServerVersionCheck=false"]);
        // Without this, a timer fires up to a second late.
        command.args(["--dynamic-config-value", r#"history.timerProcessorMaxTimeShift="20ms""#]);
        // Without this, a run that is deleted can stay for a minute.
        command.args(["--dynamic-config-value", "history.transferProcessorEnsureCloseBeforeDelete=false"]);
        self.process = Some(Running(command.env("TEMPORAL_VERSION_CHECK_DISABLED", "1").spawn().unwrap()));
        eventually(|| listens(self.port) && self.cli(&["operator", "cluster", "health"]).contains("SERVING"));
        Some(())
    }

    /// What Temporal's own command line prints.
    pub fn cli(&self, arguments: &[&str]) -> String {
        let mut command = Command::new("temporal");
        let printed = command.args(arguments).args(["--address", &format!("127.0.0.1:{}", self.port)]).output();
        String::from_utf8(printed.unwrap().stdout).unwrap()
    }
}

/// An S3 with the bucket `runs`.
pub struct S3 {
    _process: Running,
    endpoint: String,
    _folder: Scratch,
}

impl S3 {
    pub fn start() -> Option<Self> {
        let (folder, ports) = (Scratch::new(""), free_ports::<8>());
        let identity = r#"{"name": "a", "credentials": [{"accessKey": "key", "secretKey": "s3-secret"}], "actions": ["Admin", "Read", "Write"]}"#;
        folder.write("s3.json", format!(r#"{{"identities": [{identity}]}}"#));
        let mut command = program("weed", &folder)?;
        command.args(["server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"]);
        command.args(["-master.volumeSizeLimitMB=16", "-volume.max=32", "-volume.minFreeSpace=1MiB"]);
        command.args(["-s3", "-s3.config=s3.json", "-s3.port.iceberg=0"]);
        for (service, pair) in ["s3", "master", "filer", "volume"].into_iter().zip(ports.chunks(2)) {
            command.args([format!("-{service}.port={}", pair[0]), format!("-{service}.port.grpc={}", pair[1])]);
        }
        command
            .args(["s3", "filer"].map(|service| format!("-{service}.localSocket={}", folder.path(service).display())));
        let process = Running(command.spawn().unwrap());
        // A bucket is a folder of its filer, which a first file makes.
        let filer = reqwest::Client::builder().no_proxy().build().unwrap();
        let put = || filer.put(format!("http://127.0.0.1:{}/buckets/runs/made", ports[4])).body("made");
        eventually(|| listens(ports[0]) && listens(ports[4]) && crate::served::send(put()).status < 300);
        Some(Self { _process: process, endpoint: format!("http://127.0.0.1:{}", ports[0]), _folder: folder })
    }

    pub fn variables(&self) -> Vec<(&'static str, String)> {
        let credentials = [("AWS_ACCESS_KEY_ID", "key"), ("AWS_SECRET_ACCESS_KEY", "s3-secret")];
        credentials
            .into_iter()
            .chain([("AWS_ENDPOINT_URL_S3", &*self.endpoint)])
            .map(|(name, value)| (name, value.into()))
            .collect()
    }
}

/// TLS in front of a Temporal server, for clients with the right key.
pub struct Proxy {
    _process: Running,
    /// The second also asks for the client's certificate.
    pub ports: [u16; 2],
    /// It holds `ca.pem`, and `own.pem` with `own.key`, which that has signed for `localhost`.
    pub folder: Scratch,
}

impl Proxy {
    pub const KEY: &str = "key-5d1c8e0f7a3b9264";

    pub fn start(server: &Temporal) -> Option<Self> {
        let (folder, ports) = (Scratch::new(""), free_ports());
        let new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
        let own = "-subj /CN=localhost -CA ca.pem -CAkey ca.key -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE";
        for rest in ["-subj /CN=authority -keyout ca.key -out ca.pem", &format!("{own} -keyout own.key -out own.pem")] {
            assert!(
                program("openssl", &folder)?.args(new.split(' ').chain(rest.split(' '))).status().unwrap().success()
            );
        }
        let listener = |port: u16, verifies: &str| {
            format!(
                "server {{ listen 127.0.0.1:{port} ssl http2; ssl_verify_client {verifies}; location / {{
                    if ($http_authorization != 'Bearer {}') {{ return 401; }} grpc_pass grpc://127.0.0.1:{}; }} }}",
                Self::KEY,
                server.port
            )
        };
        let scratch =
            ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(|kind| format!("{kind}_temp_path {kind};"));
        let settings = format!(
            "daemon off; master_process off; pid pid; events {{}} http {{ access_log off; {} ssl_certificate own.pem;
             ssl_certificate_key own.key; ssl_client_certificate ca.pem; grpc_read_timeout 90s; {} {} }}",
            scratch.concat(),
            listener(ports[0], "off"),
            listener(ports[1], "on"),
        );
        folder.write("nginx.conf", settings);
        let mut command = program("nginx", &folder)?;
        let process =
            Running(command.args(["-e", "log", "-c", "nginx.conf", "-p"]).arg(folder.path("")).spawn().unwrap());
        eventually(|| ports.into_iter().all(listens));
        Some(Self { _process: process, ports, folder })
    }
}
