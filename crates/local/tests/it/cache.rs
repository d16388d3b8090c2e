//! Downloading, preparing and mending, against a stand-in for the hub.

use std::path::{Path, PathBuf};

use aws_lc_rs::digest::{SHA256, digest};
use promptscript_core::{Fault, ModelSettings};
use promptscript_local::Store;
use serde_json::json;
use tempfile::TempDir;
use wiremock::matchers::{method, path};
use wiremock::{Mock, MockServer, ResponseTemplate};

use crate::support::{Shown, naming, store};
use crate::tiny::Tiny;

const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

struct Hub {
    server: MockServer,
    folder: TempDir,
    store: Store,
}

impl Hub {
    /// A hub that has a model under the name `acme/tiny`, and an empty store that uses it.
    async fn with(tiny: Tiny) -> Self {
        let (server, folder) = (MockServer::start().await, tempfile::tempdir().unwrap());
        tiny.save(&folder.path().join("original"));
        let mut tree = vec![json!({ "type": "file", "oid": "", "size": 1 << 30, "path": "pytorch_model.bin" })];
        for name in ["config.json", "tokenizer.json", "model.safetensors"] {
            let bytes = std::fs::read(folder.path().join("original").join(name)).unwrap();
            let hash: String = digest(&SHA256, &bytes).as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
            tree.push(json!({ "type": "file", "oid": "", "size": bytes.len(), "path": name }));
            let file = ResponseTemplate::new(200).insert_header("etag", hash).insert_header("x-repo-commit", COMMIT);
            let mock = Mock::given(path(format!("/acme/tiny/resolve/main/{name}")));
            mock.respond_with(file.set_body_bytes(bytes)).mount(&server).await;
        }
        let listing = Mock::given(method("GET")).and(path("/api/models/acme/tiny/tree/main"));
        listing.respond_with(ResponseTemplate::new(200).set_body_json(tree)).mount(&server).await;
        let store = Store { endpoint: Some(server.uri()), offline: false, ..store(folder.path()) };
        Self { server, folder, store }
    }

    /// A score, as a new process would get it.
    async fn score(&self, model: &str, shown: &Shown) -> Result<f64, Fault> {
        let judge = self.store.judge(&naming(model), self.folder.path())?;
        judge.prepare(shown).await?;
        Ok(judge.judge("the cat", "singing", shown).await?.score)
    }

    async fn quiet_score(&self, model: &str) -> Result<f64, Fault> {
        self.score(model, &Shown::default()).await
    }

    async fn weight_downloads(&self) -> usize {
        let requests = self.server.received_requests().await.unwrap();
        requests.iter().filter(|sent| sent.method == "GET" && sent.url.path().ends_with(".safetensors")).count()
    }

    fn prepared_file(&self) -> PathBuf {
        let mut files = self.store.prepared.read_dir().unwrap().map(|entry| entry.unwrap().path());
        files.find(|file| file.extension().unwrap() == "judge").unwrap()
    }

    fn downloaded(&self, name: &str) -> PathBuf {
        self.store.downloads.join("models--acme--tiny/snapshots").join(COMMIT).join(name).canonicalize().unwrap()
    }
}

const DAMAGE: [fn(&mut Vec<u8>); 4] = [
    Vec::clear,
    |bytes| bytes.truncate(bytes.len() / 2),
    |bytes| bytes.iter_mut().rev().take(40).for_each(|byte| *byte = 0),
    |bytes| {
        let middle = bytes.len() / 2;
        bytes[middle] ^= 1;
    },
];

fn spoil(file: &Path, damage: fn(&mut Vec<u8>)) {
    let mut bytes = std::fs::read(file).unwrap();
    damage(&mut bytes);
    std::fs::write(file, bytes).unwrap();
}

#[tokio::test]
async fn nothing_happens_until_a_model_is_needed() {
    let hub = Hub::with(Tiny::judge()).await;
    hub.store.judge(&ModelSettings::default(), hub.folder.path()).unwrap();
    assert!(hub.store.generator(&ModelSettings::default(), hub.folder.path()).unwrap().window() >= 2048);
    assert!(hub.server.received_requests().await.unwrap().is_empty());
    assert!(!hub.store.prepared.exists() && !hub.store.downloads.exists());
}

#[tokio::test]
async fn a_download_tells_its_size_first_and_happens_once() {
    let (hub, shown) = (Hub::with(Tiny::judge()).await, Shown::default());
    let score = hub.score("acme/tiny", &shown).await.unwrap();
    let size = ["model.safetensors", "tokenizer.json"].map(|name| hub.downloaded(name).metadata().unwrap().len());
    let (size, downloads) = (size.iter().sum(), shown.downloads.into_inner().unwrap());
    assert_eq!((downloads[0], downloads[downloads.len() - 1]), ((0, size), (size, size)));
    assert!(downloads.is_sorted());

    hub.server.reset().await;
    std::fs::remove_dir_all(&hub.store.downloads).unwrap();
    assert_eq!(hub.quiet_score("acme/tiny").await.unwrap(), score);
    assert_eq!(hub.quiet_score("original").await.unwrap(), score);
    assert!(hub.server.received_requests().await.unwrap().is_empty());
}

#[tokio::test]
async fn several_users_fill_the_cache_together() {
    let hub = Hub::with(Tiny::judge()).await;
    let scores = futures::future::try_join_all((0..4).map(|_| hub.quiet_score("acme/tiny"))).await.unwrap();
    assert_eq!((scores.clone(), hub.weight_downloads().await), (vec![scores[0]; 4], 1));
}

#[tokio::test]
async fn a_damaged_prepared_file_is_made_again_offline() {
    let mut hub = Hub::with(Tiny::judge()).await;
    let score = hub.quiet_score("acme/tiny").await.unwrap();
    hub.store.offline = true;
    for damage in DAMAGE {
        let whole = std::fs::read(hub.prepared_file()).unwrap();
        spoil(&hub.prepared_file(), damage);
        assert_eq!(hub.quiet_score("acme/tiny").await.unwrap(), score);
        assert_eq!(std::fs::read(hub.prepared_file()).unwrap(), whole);
    }
}

#[tokio::test]
async fn a_damaged_download_is_fetched_again() {
    let hub = Hub::with(Tiny::judge()).await;
    let score = hub.quiet_score("acme/tiny").await.unwrap();
    for name in ["model.safetensors", "tokenizer.json", "config.json"] {
        for damage in DAMAGE {
            spoil(&hub.downloaded(name), damage);
            std::fs::remove_file(hub.prepared_file()).unwrap();
            assert_eq!(hub.quiet_score("acme/tiny").await.unwrap(), score);
        }
    }
    assert_eq!(hub.weight_downloads().await, 1 + DAMAGE.len());
}

#[tokio::test]
async fn what_a_killed_process_left_is_finished() {
    let hub = Hub::with(Tiny::judge()).await;
    let score = hub.quiet_score("acme/tiny").await.unwrap();
    for (file, extension) in [(hub.downloaded("model.safetensors"), "incomplete"), (hub.prepared_file(), "partial")] {
        spoil(&file, DAMAGE[1]);
        std::fs::rename(&file, file.with_added_extension(extension)).unwrap();
    }
    assert_eq!(hub.quiet_score("acme/tiny").await.unwrap(), score);
    assert!(!hub.prepared_file().with_added_extension("partial").exists());
}

#[tokio::test]
async fn with_no_cache_and_no_hub_the_error_says_what_to_do() {
    let mut hub = Hub::with(Tiny::judge()).await;
    hub.server.reset().await;
    Mock::given(method("GET")).respond_with(ResponseTemplate::new(503)).mount(&hub.server).await;
    for (offline, cause) in [(false, "downloading it failed"), (true, "HF_HUB_OFFLINE")] {
        hub.store.offline = offline;
        let advice = hub.quiet_score("acme/tiny").await.unwrap_err().advice();
        assert!(advice.contains(cause) && advice.contains("judge = \"path/to/folder\""), "{advice}");
    }
}

#[tokio::test]
async fn a_model_that_cannot_judge_is_refused_before_its_weights_are_fetched() {
    let hub = Hub::with(Tiny::generator("llama", json!({}))).await;
    for (model, cause) in [
        ("acme/tiny", "its architecture is \"llama\""),
        ("acme/absent", "does not give out a model of that name"),
        ("./absent", "there is no such folder"),
        ("", "there is no such folder"),
        (".", "it has no config.json"),
    ] {
        let fault = hub.quiet_score(model).await.unwrap_err();
        assert!(fault.message.contains(cause) && fault.hint.is_some(), "{fault}");
    }
    assert_eq!(hub.weight_downloads().await, 0);
}

#[tokio::test]
async fn a_folder_is_prepared_again_when_it_changes_and_is_never_mended() {
    let hub = Hub::with(Tiny::judge()).await;
    let (score, original) = (hub.quiet_score("original").await.unwrap(), hub.folder.path().join("original"));
    let mut other = Tiny::judge();
    other.config["id2label"] = json!({ "0": "entailment", "1": "neutral", "2": "something else" });
    other.save(&original);
    assert_ne!(hub.quiet_score("original").await.unwrap(), score);

    spoil(&original.join("model.safetensors"), DAMAGE[1]);
    let fault = hub.quiet_score("original").await.unwrap_err();
    assert!(fault.message.contains("model.safetensors is damaged"), "{fault}");
    assert!(original.join("model.safetensors").exists());
}
