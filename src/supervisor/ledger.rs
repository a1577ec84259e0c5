//! Remembers commands by their `--request-id`, so that a repeated command acts once. The records are on disk,
//! because a command is often repeated just after its supervisor has gone.

use std::cell::RefCell;
use std::collections::HashSet;
use std::fs;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tokio::sync::Notify;

use crate::control::protocol::Operation;
use crate::fault::{Code, Result};
use crate::mcp::json;
use crate::receipt::Answer;
use crate::state_dir::{self, StateDir};

const MAX_RECORDS: usize = 1024;
const MAX_AGE: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Serialize, Deserialize)]
struct Record {
    version: u32,
    /// A hash, since an operation may hold secrets.
    #[serde(rename = "order")]
    operation: String,
    /// Written once the command has ended.
    answer: Option<Answer>,
}

#[derive(Default)]
pub struct Ledger {
    under_way: RefCell<HashSet<String>>,
    finished: Notify,
}

impl Ledger {
    pub async fn once(
        &self,
        state: &StateDir,
        id: &str,
        operation: &Operation,
        act: impl Future<Output = Answer>,
    ) -> Result<Answer> {
        while !self.under_way.borrow_mut().insert(id.to_owned()) {
            self.finished.notified().await;
        }
        let answer = look_up_or_act(state, id, operation, act).await;
        self.under_way.borrow_mut().remove(id);
        self.finished.notify_waiters();
        answer
    }
}

async fn look_up_or_act(
    state: &StateDir,
    id: &str,
    operation: &Operation,
    act: impl Future<Output = Answer>,
) -> Result<Answer> {
    let hash = |text: &str| hex::encode(Sha256::digest(text));
    let path = state.requests().join(hash(id) + ".json");
    let operation = hash(&json::text(operation));
    match read(&path) {
        Some(record) if record.operation != operation => {
            let message = format!("the request id {id:?} has been used for another request");
            Err(Code::RequestIdReuse.fault(message, "Give each request an id of its own."))
        }
        Some(record) => record.answer.ok_or_else(|| {
            let hint = "Run `chatloop-tools status`, and repeat the command with a new id if need be.";
            Code::UnknownResult.fault(format!("the supervisor ended during the request {id:?}"), hint)
        }),
        None => {
            for old in state_dir::all_but_newest(&state.requests(), MAX_RECORDS - 1) {
                state_dir::remove(&old)?;
            }
            let mut record = Record { version: 1, operation, answer: None };
            state_dir::write_atomically(&path, &json::text(&record))?;
            let answer = record.answer.insert(act.await).clone();
            // The command has acted. Without this record a repetition learns only that its result is unknown.
            let _ = state_dir::write_atomically(&path, &json::text(&record));
            Ok(answer)
        }
    }
}

fn read(path: &Path) -> Option<Record> {
    let age = path.metadata().ok()?.modified().ok()?.elapsed().unwrap_or_default();
    serde_json::from_slice(&fs::read(path).ok()?).ok().filter(|_| age < MAX_AGE)
}
