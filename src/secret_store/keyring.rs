//! The system's keyring. Only a helper process speaks to it: that can be ended while the keyring waits for a password,
//! and it keeps D-Bus out of the supervisor and the windows.

use std::collections::BTreeMap;
use std::io;
use std::time::Duration;

use keyring_core::api::CredentialStoreApi;
use serde::{Deserialize, Serialize};

use crate::config::variables::SESSION_BUS;
use crate::fault::{Code, Result};
use crate::mcp::json;
use crate::os;
use crate::process::{LaunchSpec, capture};
use crate::state_dir::StateDir;

/// The one argument that makes this program the helper.
pub const ROLE: &str = "keyring";
/// Long enough to type a password into a dialog, and shorter than clients wait for a server.
pub(super) const TIMEOUT: Duration = Duration::from_secs(20);
/// What leads to the keyring.
const VARIABLES: [&str; 3] = [SESSION_BUS, "XDG_RUNTIME_DIR", "HOME"];

/// The attributes by which the keyring knows one secret.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Item {
    service: String,
    account: String,
}

/// It travels on a pipe. It may hold a secret, so it has no `Debug`.
#[derive(Serialize, Deserialize)]
enum Request {
    Get,
    Set(String),
    Delete,
}

/// The value for a `Get` that has found one. An error is the keyring's own.
type Reply = Result<Option<String>, String>;

impl Item {
    /// The service names the state directory, so that two directories never overwrite each other's secrets.
    pub fn new(state: &StateDir, account: &str) -> Self {
        Self { service: format!("chatloop-tools {}", state.path().display()), account: account.into() }
    }

    pub async fn get(&self, env: &BTreeMap<String, String>) -> Result<Option<String>> {
        self.ask(Request::Get, env).await
    }

    pub async fn set(&self, value: &str, env: &BTreeMap<String, String>) -> Result<()> {
        self.ask(Request::Set(value.into()), env).await.map(drop)
    }

    /// The item may be gone already.
    pub async fn delete(&self, env: &BTreeMap<String, String>) -> Result<()> {
        self.ask(Request::Delete, env).await.map(drop)
    }

    async fn ask(&self, request: Request, env: &BTreeMap<String, String>) -> Result<Option<String>> {
        let env = VARIABLES.iter().filter_map(|&name| Some((name.into(), env.get(name)?.clone())));
        let spec = LaunchSpec::new(None, vec![ROLE.into()], "/".into(), env.collect());
        let reply: Reply =
            match capture::output(spec, json::text(&(self, request)).as_bytes(), TIMEOUT, |_| ()).await {
                Ok(output) => {
                    serde_json::from_slice(&output).unwrap_or(Err("its answer cannot be read".into()))
                }
                Err(error) => Err(format!("it {error}")),
            };
        reply.map_err(|why| {
            let hint = "Check that a keyring runs in this session, and unlock it.";
            Code::KeyringUnavailable.fault(format!("the keyring cannot be used: {why}"), hint)
        })
    }

    fn carry_out(&self, request: Request) -> keyring_core::Result<Option<String>> {
        let entry = os::Keyring::new()?.build(&self.service, &self.account, None)?;
        let found = match request {
            Request::Get => entry.get_password().map(Some),
            Request::Set(value) => return entry.set_password(&value).map(|()| None),
            Request::Delete => entry.delete_credential().map(|()| None),
        };
        if let Err(keyring_core::Error::NoEntry) = found { Ok(None) } else { found }
    }
}

/// The helper's side: answers one request.
pub fn serve() -> io::Result<()> {
    let (item, request): (Item, Request) = serde_json::from_reader(io::stdin())?;
    let reply: Reply = item.carry_out(request).map_err(|error| error.to_string());
    Ok(serde_json::to_writer(io::stdout(), &reply)?)
}
