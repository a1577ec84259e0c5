//! The built-in `tunnel`: a client of OpenAI's tunnel service. It connects outward and opens no port.
//!
//! ```text
//! service ──HTTP── `poll` ── one task for each `command` (`dispatch`) ──pipes── `pool` of `gateway`s
//! ```
//!
//! The tunnel is an ordinary client of the gateway, so it can reach only what the gateway profile `tunnel`
//! allows. The API key is sent to the service and nowhere else.

mod cancellations;
mod command;
mod dispatch;
pub mod doctor;
pub mod draft;
mod entry;
mod gateway;
mod health;
mod history;
pub mod key;
mod poll;
mod pool;
pub mod profile;
mod reply;
mod service;
mod yaml;

use std::rc::Rc;
use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::timeout;

use self::dispatch::Dispatcher;
pub use self::entry::{Variables, id, variables};
use self::health::Health;
use self::key::Key;
use self::pool::GatewayPool;
use self::profile::Profile;
use self::service::Service;
use crate::config;
use crate::config::caller::Caller;
use crate::fault::Result;
use crate::process::signals::Signals;
use crate::state_dir::StateDir;
use crate::stderr::log;

/// How long a stopping tunnel may take to post the replies of its open calls. SIGKILL follows after 2 s.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);

/// Runs the tunnel until it receives a signal to stop.
pub async fn serve(state: &StateDir) -> Result<()> {
    let variables = Caller::this_process().env;
    let profile = Profile::load(&variables)?;
    let key = Key::find(&profile, &variables)?;
    config::store::load_profile(state, &id())?;
    for note in &profile.notes {
        log(note);
    }

    let service = Service::new(&profile, &key)?;
    let health = Health::new(&state.server_dir(&id()), service.max_poll_time()).await?;
    let mut signals = Signals::listen();
    let gateways = GatewayPool::start(key.remove_from(&profile, variables)).await?;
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
