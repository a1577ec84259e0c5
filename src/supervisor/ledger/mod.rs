//! Keeps track of commands: whose turn it is, and which have been done under a `--request-id`, so that a repeated
//! command acts once. The records are on disk, because a command is often repeated just after its supervisor has gone.

mod turns;

use std::cell::RefCell;
use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{fs, io};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

pub use self::turns::{Interruptible, Subject, Turns};
use crate::control::protocol::Operation;
use crate::fault::{Code, Fault, Result};
use crate::mcp::json;
use crate::receipt::Answer;
use crate::state_dir::{self, StateDir};

const MAX_RECORDS: usize = 1024;
const MAX_AGE: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Clone, Serialize, Deserialize)]
struct Record {
    version: u32,
    /// A hash, since an operation may hold secrets.
    #[serde(rename = "order")]
    operation: String,
    /// Written once the command has ended.
    answer: Option<Answer>,
}

/// A record that the disk has refused. It lasts as long as this supervisor, reloads included.
#[derive(Clone, Serialize, Deserialize)]
pub struct Unwritten {
    #[serde(with = "crate::encoding")]
    path: PathBuf,
    time: SystemTime,
    record: Record,
}

#[derive(Default)]
pub struct Ledger {
    pub turns: Turns,
    /// Oldest first.
    pub unwritten: RefCell<VecDeque<Unwritten>>,
}

impl Ledger {
    pub async fn once(
        &self,
        state: &StateDir,
        id: &str,
        operation: &Operation,
        act: impl Future<Output = Answer>,
    ) -> Result<Answer> {
        let _turn = self.turns.take(Subject::Request(id.to_owned())).await;
        // A user must be able to stop a server whatever has happened to the disk.
        let needs_disk = !matches!(operation, Operation::Stop { .. } | Operation::Shutdown);
        let hash = |text: &str| hex::encode(Sha256::digest(text));
        let path = state.requests().join(hash(id) + ".json");
        let operation = hash(&json::text(operation));
        match self.find(&path) {
            Ok(Some(record)) => return repeat(record, id, &operation),
            Err(error) if needs_disk => return Err(Fault::io("read", &path, error)),
            _ => {}
        }
        let mut record = Record { version: 1, operation, answer: None };
        let noted = make_room(state).and_then(|()| state_dir::write_atomically(&path, &json::text(&record)));
        if needs_disk {
            noted?;
        }
        let answer = record.answer.insert(act.await).clone();
        if state_dir::write_atomically(&path, &json::text(&record)).is_err() {
            let mut unwritten = self.unwritten.borrow_mut();
            if unwritten.len() == MAX_RECORDS {
                unwritten.pop_front();
            }
            unwritten.push_back(Unwritten { path, time: SystemTime::now(), record });
        }
        Ok(answer)
    }

    fn find(&self, path: &Path) -> io::Result<Option<Record>> {
        let is_fresh = |time: SystemTime| time.elapsed().unwrap_or_default() < MAX_AGE;
        if let Some(kept) = self.unwritten.borrow().iter().find(|it| it.path == path && is_fresh(it.time)) {
            return Ok(Some(kept.record.clone()));
        }
        match path.metadata().and_then(|file| file.modified()) {
            Ok(time) if is_fresh(time) => Ok(serde_json::from_slice(&fs::read(path)?).ok()),
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ => Ok(None),
        }
    }
}

/// What a command gets whose id has a record.
fn repeat(record: Record, id: &str, operation: &str) -> Result<Answer> {
    if record.operation != operation {
        let message = format!("the request id {id:?} has been used for another request");
        return Err(Code::RequestIdReuse.fault(message, "Give each request an id of its own."));
    }
    record.answer.ok_or_else(|| {
        let hint = "Run `chatloop-tools status`, and repeat the command with a new id if need be.";
        Code::UnknownResult.fault(format!("the supervisor ended during the request {id:?}"), hint)
    })
}

fn make_room(state: &StateDir) -> Result<()> {
    state_dir::all_but_newest(&state.requests(), MAX_RECORDS - 1)
        .iter()
        .try_for_each(|old| state_dir::remove(old))
}
