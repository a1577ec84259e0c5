//! Reads and changes secrets, each in the store that the index names.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;

use super::index::{Index, Place};
use super::keyring::Item;
use super::name::SecretName;
use crate::config::store;
use crate::config::template::{self, Piece};
use crate::fault::{Fault, Result};
use crate::server_id::ServerId;
use crate::state_dir::StateDir;

type Variables = BTreeMap<String, String>;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum StoreKind {
    /// The Secret Service on Linux, the Keychain on macOS
    Keyring,
    /// A file in the state directory, which only you can read
    File,
}

/// The store of each secret. This asks no keyring.
pub fn list(state: &StateDir) -> Result<BTreeMap<SecretName, StoreKind>> {
    let kind = |place| if let Place::File { .. } = place { StoreKind::File } else { StoreKind::Keyring };
    Ok(Index::load(state)?.secrets.into_iter().map(|(name, place)| (name, kind(place))).collect())
}

/// The registered tools that name each secret in their entries.
pub fn users(state: &StateDir) -> BTreeMap<String, BTreeSet<ServerId>> {
    let mut users = BTreeMap::<_, BTreeSet<_>>::new();
    for id in store::ids(state) {
        let Ok(entry) = store::load(state, &id) else { continue };
        for piece in entry.templates().filter_map(template::pieces).flatten() {
            if let Piece::Secret(name) = piece {
                users.entry(name.to_owned()).or_default().insert(id.clone());
            }
        }
    }
    users
}

/// `env` leads to the keyring.
pub async fn get(state: &StateDir, name: &SecretName, env: &Variables) -> Result<String> {
    match Index::load(state)?.secrets.remove(name).ok_or_else(|| name.unknown())? {
        Place::File { value } => Ok(value),
        Place::Keyring(item) => item.get(env).await?.ok_or_else(|| Fault {
            message: format!("the keyring no longer has the secret `{name}`"),
            ..name.unknown()
        }),
    }
}

/// Stores a secret, and takes it out of the other store if it was there.
pub async fn set(
    state: &StateDir,
    name: &SecretName,
    value: &str,
    kind: StoreKind,
    env: &Variables,
) -> Result<()> {
    let (_lock, mut index) = Index::lock(state).await?;
    let old_item = index.secrets.get(name).and_then(Place::item).cloned();
    let place = match kind {
        StoreKind::File => Place::File { value: value.into() },
        StoreKind::Keyring => {
            let item = old_item.clone().unwrap_or_else(|| Item::new(state, name.as_str()));
            item.set(value, env).await.map_err(offer_file_store)?;
            Place::Keyring(item)
        }
    };
    index.secrets.insert(name.clone(), place);
    index.save(state)?;
    match old_item {
        Some(item) if kind == StoreKind::File => item.delete(env).await.map_err(|fault| Fault {
            message: format!("`{name}` is in the file now, but its old value stays, since {}", fault.message),
            hint: "Delete it with the keyring's own program.".into(),
            ..fault
        }),
        _ => Ok(()),
    }
}

pub async fn remove(state: &StateDir, name: &SecretName, env: &Variables) -> Result<()> {
    let (_lock, mut index) = Index::lock(state).await?;
    if let Some(item) = index.secrets.remove(name).ok_or_else(|| name.unknown())?.item() {
        item.delete(env).await?;
    }
    index.save(state)
}

/// For a command that has a `--store`, and could not use the keyring.
pub fn offer_file_store(fault: Fault) -> Fault {
    let offer = "Or add `--store file`, for a file in the state directory that only you can read.";
    Fault { hint: format!("{} {offer}", fault.hint), ..fault }
}
