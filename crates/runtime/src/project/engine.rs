//! The `[engine]` table.

use std::path::{Path, PathBuf};
use std::time::Duration;

use promptscript_core::units;
use serde::Deserialize;
use serde::de::{self, Deserializer, MapAccess};

/// A worker shows that it lives once a second, so less would take live ones for dead.
const LEAST_PATIENCE: Duration = Duration::from_secs(3);

/// Where runs are carried out, if not in this process.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EngineSettings {
    /// The address of a Temporal server.
    pub temporal: String,
    /// The folder or bucket that every worker can reach.
    pub store: String,
    #[serde(default = "default_namespace")]
    pub namespace: String,
    /// What sets this project's runs and workers apart from others in the namespace. Two projects with the same would
    /// take each other's runs and remove each other's schedules.
    #[serde(default)]
    pub queue: String,
    /// `true`, or a table.
    #[serde(default, deserialize_with = "tls")]
    pub tls: Option<TlsSettings>,
    /// The variable that holds the server's API key.
    pub key_env: Option<String>,
    /// How long a worker may be silent before its calls count as lost.
    #[serde(default = "default_patience", deserialize_with = "patience")]
    pub lost_after: Duration,
}

/// How to secure the connection. Paths are from the project folder, and name PEM files.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TlsSettings {
    /// The authority that signed the server's certificate, if the system does not trust it.
    pub ca: Option<PathBuf>,
    /// A certificate that this machine shows the server.
    pub cert: Option<PathBuf>,
    /// That certificate's private key.
    pub key: Option<PathBuf>,
    /// The name on the server's certificate, if it is not the host of the address.
    pub server_name: Option<String>,
}

impl EngineSettings {
    /// Names the queue after the store if it has no name, since a store is one project's too.
    pub(super) fn with_queue(mut self, root: &Path) -> Self {
        if self.queue.is_empty() {
            let store = if self.store.contains("://") {
                self.store.clone()
            } else {
                root.join(&self.store).display().to_string()
            };
            let words = store.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
            self.queue = words.fold("promptscript".into(), |queue, word| format!("{queue}-{word}"));
        }
        self
    }

    /// The variables that hold its credentials.
    pub(crate) fn secrets(&self) -> impl Iterator<Item = &str> {
        self.key_env.as_deref().into_iter().chain(["AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"])
    }
}

fn default_namespace() -> String {
    "default".into()
}

fn default_patience() -> Duration {
    Duration::from_secs(15)
}

fn patience<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    match units::duration::deserialize(deserializer)? {
        short if short < LEAST_PATIENCE => Err(de::Error::custom("`lost_after` must be 3s or more")),
        patience => Ok(patience),
    }
}

fn tls<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<TlsSettings>, D::Error> {
    struct Either;

    impl<'de> de::Visitor<'de> for Either {
        type Value = Option<TlsSettings>;

        fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
            f.write_str("true, false, or a table such as { ca = \"ca.pem\" }")
        }

        fn visit_bool<E>(self, on: bool) -> Result<Self::Value, E> {
            Ok(on.then(TlsSettings::default))
        }

        fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
            TlsSettings::deserialize(de::value::MapAccessDeserializer::new(map)).map(Some)
        }
    }

    deserializer.deserialize_any(Either)
}
