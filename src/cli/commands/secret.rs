//! `secret`: stores, lists and removes secrets. No receipt and no argument holds a value.

use schemars::JsonSchema;
use serde::Serialize;

use crate::cli::prompt;
use crate::config::caller::Caller;
use crate::fault::{Code, Fault, Result};
use crate::receipt::{Answer, Outcome, Receipt, Row};
use crate::secret_store::{self, SecretName, StoreKind};
use crate::server_id::ServerId;
use crate::state_dir::StateDir;

#[derive(clap::Args)]
pub struct Secret {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Store a secret; its value is asked for, or read from standard input
    Set {
        /// What `${secret:NAME}` and `run --secret` call it
        name: String,
        /// Where it is kept [default: where it is now, or else the keyring]
        #[arg(long)]
        store: Option<StoreKind>,
        // The parser's own error would quote a value that was given here.
        #[arg(hide = true, allow_hyphen_values = true)]
        stray: Option<String>,
    },
    /// Name each secret, its store and the tools that use it
    List,
    /// Delete a secret
    Remove {
        /// As `secret list` names it
        name: String,
    },
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SecretResult {
    name: SecretName,
    store: StoreKind,
    outcome: Outcome,
    /// The registered tools whose entries name it.
    used_by: Vec<ServerId>,
}

impl Row for SecretResult {
    fn error(&self) -> Option<&Fault> {
        None
    }
}

impl Secret {
    /// `receipt` is this command's receipt, with no results yet.
    pub async fn run(self, receipt: Receipt) -> Result<Answer> {
        Ok(receipt.with_rows(self.action.carry_out().await?))
    }
}

impl Action {
    async fn carry_out(&self) -> Result<Vec<SecretResult>> {
        let (state, env) = (StateDir::open()?, Caller::this_process().env);
        let stored = secret_store::list(&state)?;
        let users = secret_store::users(&state);
        let result = |name: SecretName, store, outcome| {
            let used_by = users.get(name.as_str()).into_iter().flatten().cloned().collect();
            SecretResult { name, store, outcome, used_by }
        };
        Ok(match self {
            Self::List => {
                stored.into_iter().map(|(name, store)| result(name, store, Outcome::Observed)).collect()
            }
            Self::Set { stray: Some(_), .. } => {
                let message =
                    "a secret is not taken as an argument, which other users and the shell's history can see";
                return Err(
                    Code::InvalidArgument.fault(message, "Leave it out to be asked for it, or pipe it in.")
                );
            }
            Self::Set { name, store, stray: None } => {
                let name: SecretName = name.parse()?;
                let store = store.or(stored.get(&name).copied()).unwrap_or(StoreKind::Keyring);
                let empty = || Code::InvalidArgument.fault("no value was given", "Type it, or pipe it in.");
                let value = prompt::hidden(name.as_str())?.ok_or_else(empty)?;
                secret_store::set(&state, &name, &value, store, &env).await?;
                let outcome = if stored.contains_key(&name) { Outcome::Changed } else { Outcome::Added };
                vec![result(name, store, outcome)]
            }
            Self::Remove { name } => {
                let name: SecretName = name.parse()?;
                secret_store::remove(&state, &name, &env).await?;
                Vec::from_iter(stored.get(&name).map(|&store| result(name, store, Outcome::Removed)))
            }
        })
    }
}
