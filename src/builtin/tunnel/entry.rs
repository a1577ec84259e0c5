//! The tunnel's own entry in the registry: its id, and the environment that the entry gives it.

use std::collections::BTreeMap;

use crate::config::store;
use crate::fault::Result;
use crate::secret_store;
use crate::server_id::ServerId;
use crate::state_dir::StateDir;

pub type Variables = BTreeMap<String, String>;

/// The id of the tunnel's entry, and of the gateway profile that the tunnel serves.
pub fn id() -> ServerId {
    "tunnel".parse().expect("it is an id")
}

/// Returns the environment that the tunnel would have if this process started it.
pub async fn variables(state: &StateDir) -> Result<Variables> {
    Ok(secret_store::environment(state, &id(), store::load(state, &id())?).await?.variables)
}
