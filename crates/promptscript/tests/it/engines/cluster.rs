//! A project with workers, each in a folder of its own.

use std::path::PathBuf;
use std::process::Child;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use super::services::{Running, Temporal};
use super::{Stage, VARIABLES};
use crate::support::Scratch;
use crate::tools::eventually;

pub struct Cluster {
    pub workers: Vec<Worker>,
    pub client: Scratch,
    /// The variables of the workers, besides those that every process has.
    pub variables: Vec<(&'static str, String)>,
    pub queue: String,
    /// The store, unless that is a bucket.
    pub store: Scratch,
    pub server: Option<Arc<Temporal>>,
}

pub struct Worker {
    pub process: Option<Running>,
    pub folder: Scratch,
}

impl Cluster {
    pub fn start(client: Scratch, workers: usize) -> Option<Self> {
        let server = Temporal::shared()?;
        let mut cluster = Self::at(client, &format!("temporal = '127.0.0.1:{}'", server.port));
        cluster.server = Some(server);
        (0..workers).for_each(|_| cluster.hire(&[]));
        Some(cluster)
    }

    /// One with no workers yet. Its store is a folder, unless the `settings` name another.
    pub fn at(client: Scratch, settings: &str) -> Self {
        static MADE: AtomicU32 = AtomicU32::new(0);
        let (store, queue) = (Scratch::new(""), format!("test-{}", MADE.fetch_add(1, Ordering::Relaxed)));
        let folder = if settings.contains("store =") { String::new() } else { format!("store = {:?}", store.path("")) };
        client.configure(&format!("[engine]\n{settings}\n{folder}\nqueue = '{queue}'\nlost_after = '4s'"));
        Self { workers: Vec::new(), client, variables: Vec::new(), queue, store, server: None }
    }

    /// Adds a worker, with a copy of the project's settings and modules but none of its workflows.
    pub fn hire(&mut self, arguments: &[&str]) {
        let folder = Scratch::new("");
        for entry in std::fs::read_dir(self.client.path("")).unwrap() {
            let name = entry.unwrap().file_name().into_string().unwrap();
            if [".toml", ".py", ".pem", ".key"].iter().any(|ending| name.ends_with(ending)) {
                folder.write(&name, self.client.read(&name));
            }
        }
        self.workers.push(Worker { process: None, folder });
        self.restart(self.workers.len() - 1, arguments);
    }

    /// Kills a worker if it lives, and starts another in its folder.
    pub fn restart(&mut self, nth: usize, arguments: &[&str]) {
        let Worker { process, folder } = &mut self.workers[nth];
        *process = None;
        let mut command = folder.command(&[&["worker"], arguments].concat());
        command.envs(VARIABLES).envs(self.variables.clone()).stderr(std::fs::File::create(folder.path("log")).unwrap());
        let Running(process) = process.insert(Running(command.spawn().unwrap()));
        eventually(|| {
            assert!(process.try_wait().unwrap().is_none(), "{}", folder.read("log"));
            folder.read("log").contains("worker ready")
        });
    }

    /// The files in a folder of the store.
    pub fn stored(&self, folder: &str) -> Vec<PathBuf> {
        let entries = walkdir::WalkDir::new(self.store.path(folder)).into_iter().flatten();
        entries.filter(|entry| entry.file_type().is_file()).map(walkdir::DirEntry::into_path).collect()
    }

    /// What Temporal's own command line prints.
    pub fn temporal(&self, arguments: &[&str]) -> String {
        self.server.as_ref().unwrap().cli(arguments)
    }
}

impl Stage for Cluster {
    fn client(&self) -> &Scratch {
        &self.client
    }

    fn backstage(&self) -> &Scratch {
        &self.workers[0].folder
    }

    fn crash(&mut self, shown_by: Child) {
        drop(Running(shown_by));
        self.restart(0, &[]);
    }

    fn spawn(&self, arguments: &[&str]) -> Child {
        let mut command = self.client.command(&[arguments, &["--json"]].concat());
        command.envs(VARIABLES).envs(self.variables.clone()).spawn().unwrap()
    }
}
