//! The built-in `tunnel`: a client of OpenAI's tunnel service, which dials out and opens no port.
//!
//! ```text
//! service ──HTTP── `poll` ── one task for each `command` (`dispatch`) ──pipes── `gateways`
//! ```
//!
//! It is a client of the gateway like any other, so it reaches no more than the profile `tunnel` allows.
//! The key goes to the service and nowhere else.

mod chats;
mod command;
mod dispatch;
pub mod doctor;
mod gateway;
mod gateways;
mod health;
pub mod key;
mod ledger;
mod poll;
pub mod profile;
mod reply;
mod service;
mod yaml;

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::timeout;

use self::dispatch::Dispatcher;
use self::gateways::Gateways;
use self::health::Health;
use self::key::Key;
use self::profile::Profile;
use self::service::Service;
use crate::config::environment::{Caller, Environment};
use crate::config::{self, store};
use crate::fault::Result;
use crate::process::signals::Signals;
use crate::server_id::ServerId;
use crate::state_dir::StateDir;
use crate::stderr::log;

/// How long the chats that wait may take to be told that we are stopping. KILL comes after 2 s.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);

pub type Variables = BTreeMap<String, String>;

/// Of the tool, and of the gateway profile that it serves.
pub fn id() -> ServerId {
    "tunnel".parse().expect("it is an id")
}

/// The environment that the tunnel would have if this command started it.
pub fn variables(state: &StateDir) -> Result<Variables> {
    let entry = store::load(state, &id())?;
    Ok(Environment::resolve(state, &id(), &entry, &Caller::this_process())?.variables)
}

/// Serves until it is told to stop.
pub async fn serve(state: &StateDir) -> Result<()> {
    let variables = Caller::this_process().env;
    let profile = Profile::load(&variables)?;
    let key = Key::find(&profile, &variables)?;
    config::profile::Profile::load(state, &id())?;
    profile.notes.iter().for_each(log);

    let service = Service::new(&profile, &key)?;
    let health = Health::new(&state.tool(&id()), service.poll_patience()).await?;
    let mut signals = Signals::listen();
    let gateways = Gateways::start(key.withhold(&profile, variables)).await?;
    let dispatcher = Rc::new(Dispatcher::new(service, gateways, profile.max_active));

    let mut commands = JoinSet::new();
    let served = tokio::select! {
        never = poll::poll(&dispatcher, &health, &mut commands) => match never {},
        served = health.serve() => served,
        () = signals.next() => Ok(()),
    };
    dispatcher.close();
    let _ = timeout(DRAIN_TIMEOUT, commands.join_all()).await;
    served
}
