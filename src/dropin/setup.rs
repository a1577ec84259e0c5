//! What `run` settles before it touches the client's streams. If any of it fails, the server can still be run
//! directly.

use std::collections::BTreeMap;
use std::ffi::OsString;

use super::launch::{FILES, Facts, Launch};
use super::name;
use crate::config::caller::Caller;
use crate::config::entry::Share;
use crate::config::resolve;
use crate::config::sandbox::Sandbox;
use crate::control::window::DIRECTORY;
use crate::fault::{Code, Fault, Result};
use crate::hasher::{self, Hasher};
use crate::mcp::json;
use crate::os::exe;
use crate::secret_store::{self, SecretName};
use crate::server_id::ServerId;
use crate::state_dir::{self, StateDir};

const TERMS: &str = "=client's capabilities";
const SHARE: &str = "=value of --share";

/// It may hold secrets, so it has no `Debug`.
pub struct Options {
    pub name: Option<String>,
    pub share: Share,
    pub is_eager: bool,
    /// Each is `VAR` or `VAR=NAME`.
    pub secrets: Vec<String>,
    pub sandbox: Option<Sandbox>,
    /// The program and its arguments.
    pub command: Vec<OsString>,
}

impl Options {
    /// Whether the bare command would do, if `run` cannot.
    pub fn may_run_directly(&self) -> bool {
        self.secrets.is_empty() && self.sandbox.is_none()
    }
}

pub struct Setup {
    pub state: StateDir,
    pub id: ServerId,
    pub share: Share,
    pub is_eager: bool,
    pub launch: Launch,
    /// The stored secret for each variable that gets one.
    secrets: BTreeMap<String, SecretName>,
    pub facts: Facts,
    pub hasher: Hasher,
}

impl Setup {
    pub fn new(options: &Options) -> Result<Self> {
        let mut launch = Launch::here(&options.command).map_err(|error| {
            Code::StartFailed
                .fault(format!("the program or the directory is missing: {error}"), "Check the command.")
        })?;
        // A keeper is this program's own file, which a sandbox may hide.
        exe::own_file()
            .and_then(std::fs::metadata)
            .map_err(|error| Fault::io("find", "this program".as_ref(), error))?;
        let id = ServerId::like(&options.name.clone().unwrap_or_else(|| name::of(&launch.words())), "");
        let state = StateDir::open()?;
        state_dir::create_private(&state.run_dir(&id))?;
        let hasher =
            Hasher::open(&state.hash_key()).map_err(|error| Fault::io("read", &state.hash_key(), error))?;
        if let Some(sandbox) = &options.sandbox {
            let folder = state.run_sandbox(&id, &hasher::short(hasher.hash([&launch.identity()[..]]))[..8]);
            launch.sandbox = Some(resolve::policy(&state, &id, sandbox, folder, &Caller::this_process())?);
        }
        let mut facts = launch.facts();
        facts.insert(SHARE.into(), json::text(&options.share).into());
        let secrets: BTreeMap<_, _> =
            options.secrets.iter().map(|flag| parse_secret(flag)).collect::<Result<_>>()?;
        facts.extend(secrets.iter().map(|(variable, name)| (variable.clone(), name.as_str().into())));
        Ok(Self {
            state,
            id,
            share: options.share,
            is_eager: options.is_eager,
            secrets,
            facts,
            launch,
            hasher,
        })
    }

    /// The value of each variable of `--secret`. They are fetched for each process, so a window that starts none asks
    /// no keyring, and a restart gets the new values.
    pub async fn fetch_secrets(&self) -> Result<BTreeMap<String, String>> {
        let mut values = BTreeMap::new();
        for (variable, name) in &self.secrets {
            values.insert(
                variable.clone(),
                secret_store::get(&self.state, name, &Caller::this_process().env).await?,
            );
        }
        Ok(values)
    }

    /// What two windows must agree on to share a process. `terms` are those of the client.
    pub fn sharing_facts(&self, terms: &str) -> Facts {
        let mut facts = self.facts.clone();
        // A server may write to a file that its command names.
        facts.remove(FILES);
        if self.share == Share::All && !self.launch.depends_on_directory() {
            facts.retain(|name, _| ![DIRECTORY, "PWD", "CLAUDE_PROJECT_DIR"].contains(&name.as_str()));
        }
        facts.insert(TERMS.into(), terms.into());
        facts
    }

    /// [`Self::sharing_facts`] in a form that may leave this process.
    pub fn hashed_facts(&self, terms: &str) -> BTreeMap<String, String> {
        let hash = |name: &str, value: &[u8]| hasher::short(self.hasher.hash([name.as_bytes(), value]));
        self.sharing_facts(terms).iter().map(|(name, value)| (name.clone(), hash(name, value))).collect()
    }
}

fn parse_secret(flag: &str) -> Result<(String, SecretName)> {
    let (variable, name) = flag.split_once('=').unwrap_or((flag, flag));
    if variable.is_empty() {
        return Err(Code::InvalidArgument.fault("a `--secret` names no variable", "Write VAR or VAR=NAME."));
    }
    Ok((variable.into(), name.parse()?))
}
