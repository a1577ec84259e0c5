//! Answers for `${secret:…}` and `${cmd:…}` while an entry is resolved.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::mpsc::sync_channel;

use tokio::sync::mpsc::unbounded_channel;

use super::command;
use super::index::Index;
use super::stores::get;
use crate::config::caller::Caller;
use crate::config::entry::Entry;
use crate::config::environment::Environment;
use crate::config::references::{LookUp, Source};
use crate::config::resolve;
use crate::fault::{Fault, Result};
use crate::process::blocking;
use crate::server_id::ServerId;
use crate::state_dir::StateDir;

/// Runs `work` on a thread of its own. What it looks up is fetched once, and on this thread, which alone starts
/// processes. `env` is that of whoever starts the server.
pub async fn resolving<T: Send + 'static>(
    state: &StateDir,
    env: &BTreeMap<String, String>,
    work: impl FnOnce(LookUp) -> Result<T> + Send + 'static,
) -> Result<T> {
    let (ask, mut asked) = unbounded_channel();
    let mut outcome = pin!(blocking::run(move || {
        work(&|source| {
            let (reply, replied) = sync_channel(1);
            let _ = ask.send((source, reply));
            replied.recv().unwrap_or_else(|_| Err(Fault::shutting_down()))
        })
    }));
    let mut known = BTreeMap::new();
    loop {
        let (source, reply) = tokio::select! {
            outcome = &mut outcome => return outcome,
            Some(question) = asked.recv() => question,
        };
        if !known.contains_key(&source) {
            known.insert(source.clone(), fetch(state, &source, env).await);
        }
        let _ = reply.send(known[&source].clone());
    }
}

async fn fetch(state: &StateDir, source: &Source, env: &BTreeMap<String, String>) -> Result<String> {
    match source {
        Source::Secret(name) => get(state, &name.parse()?, env).await,
        Source::Command(line) => command::output(line, env).await,
    }
}

/// As [`environment`], for a command that must start nothing. It fails for a secret that was never set, and otherwise
/// makes a value up: one that is also a URL, since it may stand for the whole of one.
pub fn rehearse(state: &StateDir, id: &ServerId, entry: &Entry, caller: &Caller) -> Result<Environment> {
    resolve::environment(state, id, entry, caller, &|source| {
        if let Source::Secret(name) = source {
            let name = name.parse()?;
            Index::load(state)?.secrets.get(&name).ok_or_else(|| name.unknown())?;
        }
        Ok("https://secret.invalid".into())
    })
}

/// The environment that a server would have if this process started it.
pub async fn environment(state: &StateDir, id: &ServerId, entry: Entry) -> Result<Environment> {
    let caller = Caller::this_process();
    let (env, own_state, id) = (caller.env.clone(), state.clone(), id.clone());
    resolving(state, &env, move |look_up| resolve::environment(&own_state, &id, &entry, &caller, look_up))
        .await
}
