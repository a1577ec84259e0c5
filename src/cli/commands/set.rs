//! `set`: changes one key of an entry. This process writes the file, and asks a supervisor only for the
//! server's status, so a supervisor of any version will do. The value may be a secret, and is never repeated.

use std::time::Duration;

use toml_edit::{Key, Value};

use super::add;
use crate::cli::observed::Observed;
use crate::cli::prompt;
use crate::config::store;
use crate::fault::{Code, Fault, Result};
use crate::lock;
use crate::receipt::{Answer, Outcome, Receipt};
use crate::server_id::ServerId;
use crate::state_dir::StateDir;

/// How long to wait for other `set` commands.
const LOCK_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Set {
    /// The tool whose entry to change
    pub id: String,
    /// A key of the entry, such as start or env.TOKEN
    key: String,
    /// Text, or TOML for a key that takes no text [default: asked for, or read from standard input]
    #[arg(allow_hyphen_values = true)]
    value: Option<String>,
}

impl Set {
    /// `receipt` is this command's receipt, with no results yet.
    pub async fn run(self, receipt: Receipt) -> Result<Answer> {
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

        let observed = Observed::status(&state, &id).await.map_err(|fault| Fault {
            message: format!("`{}` is set, but the status of {id} is unknown: {}", self.key, fault.message),
            ..fault
        })?;
        let outcome = if is_changed { Outcome::Changed } else { Outcome::Unchanged };
        Ok(receipt.by_manager(observed.supervisor_pid).with_rows(vec![observed.with_outcome(outcome)]))
    }
}

fn read_value(key: &str) -> Result<String> {
    let hint = "For an empty value, pass '' as the last argument.";
    prompt::hidden(key)?.ok_or_else(|| Code::InvalidArgument.fault("no value was given", hint))
}

/// Writes `value` as text if the key takes that, and else as TOML. Returns whether the entry has changed.
async fn write(state: &StateDir, id: &ServerId, keys: &[Key], value: &str) -> Result<bool> {
    let busy = || Code::Busy.fault("another `set` has not ended", "Run this one again.");
    let _lock = lock::within(LOCK_TIMEOUT, || lock::try_folder(&state.registry())).await?.ok_or_else(busy)?;
    match (store::change(state, id, keys, &value.into()), value.parse::<Value>()) {
        (Err(fault), Ok(typed)) if fault.code == Code::InvalidArgument => {
            store::change(state, id, keys, &typed)
        }
        (changed, _) => changed,
    }
}
