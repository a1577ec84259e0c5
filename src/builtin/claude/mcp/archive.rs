//! Stores what the tools say about each run, so that a result outlives a restart of the engine.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::builtin::claude::runs::event::Delivery;
use crate::builtin::claude::runs::faults;
use crate::builtin::claude::session::SessionId;
use crate::builtin::javascript;
use crate::fault::Fault;
use crate::mcp::json;
use crate::state_dir;
use crate::stderr::log;

const VERSION: u32 = 1;
const MAX_RUNS: usize = 1000;

/// A run as `list` and as `wait` describe it.
#[derive(Serialize, Deserialize)]
pub struct Record {
    version: u32,
    pub brief: Value,
    pub full: Value,
}

impl Record {
    pub fn new(brief: Value, full: Value) -> Self {
        Self { version: VERSION, brief, full }
    }
}

#[derive(Clone)]
pub struct Archive(PathBuf);

impl Archive {
    pub fn new(folder: &Path) -> Self {
        Self(folder.join("runs"))
    }

    /// `None` for an id that could lead out of the folder.
    fn path(&self, id: &str) -> Option<PathBuf> {
        id.chars().all(|c| c.is_ascii_alphanumeric() || c == '-').then(|| self.0.join(format!("{id}.json")))
    }

    /// Does not wait for the disk: a record need only outlive this process, and the run's caller is waiting.
    pub fn put(&self, id: &str, record: &Record) {
        let Some(path) = self.path(id) else { return };
        let write =
            || fs::write(&path, json::text(record) + "\n").map_err(|error| Fault::io("write", &path, error));
        if let Err(fault) = state_dir::create_private(&self.0).and_then(|()| write()) {
            log(format!("warning: the result of {id} would not outlive a restart: {fault}"));
        }
    }

    pub fn prune(&self) {
        let _ = state_dir::keep_newest(&self.0, MAX_RUNS);
    }

    /// The record of a run that this process does not have.
    pub fn get(&self, id: &str) -> Option<Record> {
        read(&self.path(id)?)
    }

    /// All records, the newest first.
    pub fn all(&self) -> impl Iterator<Item = Record> + use<> {
        state_dir::all_but_newest(&self.0, 0).into_iter().rev().filter_map(|path| read(&path))
    }
}

fn read(path: &Path) -> Option<Record> {
    let record = Record::deserialize(javascript::parse(&fs::read(path).ok()?).ok()?).ok();
    let mut record = record.filter(|record| record.version == VERSION && record.brief.is_object())?;
    let session = SessionId::deserialize(&record.full["sessionId"]).ok()?;
    if record.full["status"] == "running" {
        record.full["error"] =
            json!(faults::cancelled("the engine ended during the run", Delivery::Sent, session));
        for result in [&mut record.brief, &mut record.full] {
            result["status"] = "failed".into();
            result.as_object_mut()?.remove("activity");
        }
    }
    Some(record)
}
