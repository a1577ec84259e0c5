//! Secrets by name, and the values of `${secret:…}` and `${cmd:…}`.
//!
//! The [`index`] says which store has each secret, so one store never stands in for the other. The [`keyring`] and
//! commands may ask a person and wait for good, so each runs as a helper process with a time limit.

mod command;
mod index;
pub mod keyring;
mod lookup;
mod name;
mod stores;

pub use self::lookup::{environment, rehearse, resolving};
pub use self::name::SecretName;
pub use self::stores::{StoreKind, get, list, offer_file_store, remove, set, users};
