//! `set`: changes one key of an entry. This process writes the file, and asks a supervisor only for the
//! server's status, so a supervisor of any version will do. The value may be a secret, and is never repeated.

use std::io::{self, IsTerminal, Read};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::{Map, json};
use toml_edit::{Key, Value};

use super::add;
use crate::cli::format::{Format, FormatFlag};
use crate::cli::{operation, render, server_status};
use crate::config::store;
use crate::control::protocol::Operation;
use crate::fault::{Code, Fault, Result};
use crate::lock;
use crate::receipt::{Finish, Outcome, Receipt, Row, Status};
use crate::server_id::ServerId;
use crate::state_dir::StateDir;
use crate::visible;

const MAX_VALUE: usize = 64 << 10;
/// How long to wait for other `set` commands.
const LOCK_TIMEOUT: Duration = Duration::from_secs(10);
const LOCK_POLL: Duration = Duration::from_millis(10);

#[derive(clap::Args)]
pub struct Set {
    /// The tool whose entry to change
    pub id: String,
    /// A key of the entry, such as start or env.TOKEN
    key: String,
    /// Text, or TOML for a key that takes no text [default: asked for, or read from standard input]
    #[arg(allow_hyphen_values = true)]
    value: Option<String>,
    #[command(flatten)]
    format: FormatFlag,
}

/// The server's result of `status`, with the members that a supervisor of any version gave it.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
struct Observed(Map<String, serde_json::Value>);

impl Row for Observed {
    /// An error in the status is the server's, and no failure of `set`.
    fn error(&self) -> Option<&Fault> {
        None
    }

    fn status(&self) -> Status {
        Status::Ok
    }
}

impl Set {
    /// `receipt` is this command's receipt, with no results yet.
    pub async fn run(self, receipt: Receipt) -> Result<Finish> {
        match self.report(receipt.clone()).await {
            Err(fault) if self.format.chosen() == Format::Text => {
                let answer = receipt.with_error(fault);
                render::print_errors(&answer);
                Ok(Finish::Exit(answer.exit_code))
            }
            finish => finish,
        }
    }

    async fn report(&self, receipt: Receipt) -> Result<Finish> {
        let state = StateDir::open()?;
        let id: ServerId = self.id.parse()?;
        // The key is not quoted: a user who has written `KEY=VALUE` has put the value into it.
        let keys = Key::parse(&self.key).map_err(|_| {
            let hint = "Give the key and the value as two arguments, as in `set github env.TOKEN VALUE`.";
            Code::InvalidArgument.fault("the key is not the name of a key", hint)
        })?;
        if !store::ids(&state).contains(&id) {
            return Err(store::unknown(&state, &id));
        }
        let value = self.value.clone().map_or_else(|| read_value(&self.key), Ok)?;
        // An entry has no directory that a relative project could start from.
        let is_project = matches!(&keys[..], [key] if key.get() == "project");
        let value = if is_project { add::project(value.as_ref())? } else { value };
        let is_changed = write(&state, &id, &keys, &value).await?;

        let (mut observed, supervisor_pid) = observe(&state, &id).await.map_err(|fault| Fault {
            message: format!("`{}` is set, but the status of {id} is unknown: {}", self.key, fault.message),
            ..fault
        })?;
        if self.format.chosen() == Format::Json {
            let outcome = if is_changed { Outcome::Changed } else { Outcome::Unchanged };
            observed.0.insert("outcome".into(), json!(outcome));
            return Ok(Finish::Report(receipt.by_manager(supervisor_pid).with_rows(vec![observed])));
        }
        let verb = if is_changed { "is changed" } else { "had that value already" };
        let mut text = format!("`{}` of {id} {verb}.\n", self.key);
        let notes = observed.0.get("notes").and_then(|notes| notes.as_array()).into_iter().flatten();
        text.extend(notes.filter_map(|note| Some(format!("{}\n", note.as_str()?))));
        render::print_document(&visible::escape(&text)).map(|()| Finish::Exit(0))
    }
}

/// Asks for the value on a terminal, and otherwise takes all of standard input but its last line breaks.
fn read_value(key: &str) -> Result<String> {
    let read = if io::stdin().is_terminal() {
        rpassword::prompt_password(format!("{} (hidden): ", visible::escape(key)))
    } else {
        io::read_to_string(io::stdin().take(MAX_VALUE as u64 + 1))
    };
    let invalid = |why: String, hint| Code::InvalidArgument.fault(why, hint);
    let text =
        read.map_err(|error| invalid(format!("the value cannot be read: {error}"), "Give UTF-8 text."))?;
    if text.len() > MAX_VALUE {
        let why = format!("the value is larger than {} KiB", MAX_VALUE >> 10);
        return Err(invalid(why, "Check that it is the right input."));
    }
    match text.trim_end_matches(['\r', '\n']) {
        "" => Err(invalid("no value was given".into(), "For an empty value, pass '' as the last argument.")),
        value => Ok(value.into()),
    }
}

/// Writes `value` as text if the key takes that, and else as TOML. Returns whether the entry has changed.
async fn write(state: &StateDir, id: &ServerId, keys: &[Key], value: &str) -> Result<bool> {
    let deadline = Instant::now() + LOCK_TIMEOUT;
    let _lock = loop {
        match lock::try_folder(&state.registry())? {
            Some(lock) => break lock,
            None if Instant::now() < deadline => tokio::time::sleep(LOCK_POLL).await,
            None => return Err(Code::Busy.fault("another `set` has not ended", "Run this one again.")),
        }
    };
    match (store::change(state, id, keys, &value.into()), value.parse::<Value>()) {
        (Err(fault), Ok(typed)) if fault.code == Code::InvalidArgument => {
            store::change(state, id, keys, &typed)
        }
        (changed, _) => changed,
    }
}

async fn observe(state: &StateDir, id: &ServerId) -> Result<(Observed, Option<u32>)> {
    let status = Operation::Status { id: Some(id.clone()) };
    let answer = operation::execute_with_progress(state, status, drop).await?;
    let observed = server_status::results(&answer)?.pop().ok_or_else(|| store::unknown(state, id))?;
    let receipt: serde_json::Value = serde_json::from_str(&answer.line).unwrap_or_default();
    Ok((observed, receipt["managerPid"].as_u64().and_then(|pid| pid.try_into().ok())))
}
