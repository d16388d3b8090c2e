//! A model's own thread.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, OnceLock};

/// A thread that starts with its first job, and ends when this is dropped.
pub struct Worker<J>(OnceLock<Sender<J>>);

impl<J: Send + 'static> Worker<J> {
    pub fn new() -> Self {
        Self(OnceLock::new())
    }

    /// Hands over a job. If there is no thread to take it, it is dropped, and its sender sees that.
    pub fn send<M: Send + Sync + 'static>(&self, job: J, model: &Arc<M>, serve: fn(&M, &Receiver<J>)) {
        let sender = self.0.get_or_init(|| {
            let ((sender, receiver), model) = (channel(), model.clone());
            let _ = std::thread::Builder::new().name("model".into()).spawn(move || serve(&model, &receiver));
            sender
        });
        let _ = sender.send(job);
    }
}
