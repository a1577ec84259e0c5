//! `tunnel`: sets the tunnel up and checks it. The doc comments on the subcommands are their help texts.

use std::io::{self, IsTerminal, Read};
use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;

use crate::builtin::tunnel::doctor::Findings;
use crate::builtin::tunnel::draft::Draft;
use crate::builtin::tunnel::key::{self, Key};
use crate::builtin::tunnel::profile::Profile;
use crate::builtin::tunnel::{self, Variables};
use crate::cli::diagnosis::{Check, Diagnosis};
use crate::cli::help::example;
use crate::cli::operation;
use crate::cli::server_status::{self, ServerState, ServerStatus};
use crate::control::protocol::Operation;
use crate::fault::{Code, Fault, Result};
use crate::receipt::{Answer, Connection, Finish, Receipt};
use crate::state_dir::StateDir;

#[derive(clap::Args)]
#[command(version)]
pub struct Tunnel {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Write the profile ~/.chat-loop/tunnel/profiles/chat-loop.yaml
    #[command(after_help = example("tunnel init --tunnel-id tunnel_0123456789abcdef0123456789abcdef"))]
    Init(Draft),
    /// Store the key, which is read without echo, or from a pipe
    #[command(after_help = example("tunnel auth"))]
    Auth {
        /// Replace a key file outside ~/.chat-loop that the profile names
        #[arg(long)]
        force: bool,
    },
    /// Check the set-up, and list what the tunnel would expose; the default
    #[command(after_help = example("tunnel doctor | jq -r '.exposes[]'"))]
    Doctor,
    /// The same as `start tunnel`
    #[command(after_help = example("tunnel run"))]
    Run,
    /// The tunnel itself, as the entry `tunnel` runs it
    #[command(hide = true, after_help = example("start tunnel"))]
    Serve,
}

/// The receipt of `tunnel doctor`.
#[derive(Serialize, JsonSchema)]
pub struct TunnelDiagnosis {
    #[serde(flatten)]
    diagnosis: Diagnosis,
    /// The listed names of the tools and prompts that a chat could use.
    exposes: Vec<String>,
    notes: Vec<String>,
}

/// The receipt of `tunnel init` and of `tunnel auth`.
#[derive(Serialize, JsonSchema)]
pub struct Written {
    #[serde(flatten)]
    receipt: Receipt,
    path: String,
    notes: Vec<String>,
}

impl Tunnel {
    /// `receipt` is this command's receipt, with no results yet.
    pub async fn run(self, receipt: Receipt, request_id: Option<String>) -> Result<Finish> {
        let state = StateDir::open()?;
        let id = Some(tunnel::id());
        let answer = match self.action.unwrap_or(Action::Doctor) {
            Action::Serve => return tunnel::serve(&state).await.map(|()| Finish::Exit(0)),
            Action::Run => operation::execute(&state, Operation::Start { id }, request_id).await?,
            Action::Init(draft) => {
                let path = draft.write(&tunnel::variables(&state).await?)?;
                written(
                    receipt,
                    &path,
                    "Next, run `chatloop-tools tunnel auth`, then `chatloop-tools start tunnel`.",
                )
            }
            Action::Auth { force } => auth(receipt, &tunnel::variables(&state).await?, force)?,
            Action::Doctor => doctor(&state, request_id.as_deref()).await?,
        };
        Ok(Finish::Report(answer))
    }
}

async fn doctor(state: &StateDir, request_id: Option<&str>) -> Result<Answer> {
    let status = server_status::all(state).await;
    let status = status.map(|servers| servers.into_iter().find(|server| server.server_id == tunnel::id()));
    let is_running = matches!(&status, Ok(Some(tunnel)) if tunnel.after == ServerState::Running);
    let Findings { mut checks, exposes, notes } =
        Findings::gather(state, &tunnel::variables(state).await?, is_running);
    checks.extend(status.transpose().map(|tunnel| ("connection", tunnel.and_then(check_connection))));
    let checks = checks.into_iter().map(|(name, outcome)| Check::new(name, outcome)).collect();
    let diagnosis = Diagnosis::new("tunnel doctor", request_id, checks);
    let receipt = TunnelDiagnosis { diagnosis, exposes, notes };
    Ok(receipt.diagnosis.answer(&receipt))
}

fn check_connection(tunnel: ServerStatus) -> Result<String> {
    match (tunnel.after, tunnel.connection, tunnel.error) {
        (ServerState::Running, Some(Connection::Verified), _) => Ok("VERIFIED".into()),
        (ServerState::Running, ..) => {
            let why = tunnel.connection_reason.as_deref().unwrap_or("it does not answer");
            let hint =
                "It keeps trying. After a change of key or profile, run `chatloop-tools restart tunnel`.";
            Err(Code::ApiError.fault(format!("the tunnel runs but is not connected: {why}"), hint))
        }
        (ServerState::Unknown, _, Some(fault)) => Err(fault),
        (state, ..) => Ok(format!("not tried, since the tunnel is {state}")),
    }
}

fn auth(receipt: Receipt, variables: &Variables, force: bool) -> Result<Answer> {
    let profile = match Profile::load(variables) {
        Err(fault) if fault.code == Code::ProfileNotFound => None,
        loaded => Some(loaded?),
    };
    let path = key::storage(profile.as_ref(), variables, force)?;
    read_key().map_err(|fault| fault.with_code(Code::InvalidArgument))?.store(&path)?;
    let note = match profile.and_then(|profile| Key::find(&profile, variables).ok()) {
        None => "Next, run `chatloop-tools tunnel init --tunnel-id ID`.".into(),
        Some(used) if used.file.as_ref() != Some(&path) => {
            format!("The key in {} is used first.", used.source)
        }
        Some(_) => "It is used from the next `chatloop-tools start tunnel` or `restart tunnel`.".into(),
    };
    Ok(written(receipt, &path, &note))
}

fn read_key() -> Result<Key> {
    let text = match io::stdin().is_terminal() {
        true => rpassword::prompt_password("The tunnel's key (it is not shown): "),
        false => io::read_to_string(io::stdin().take(2 * key::MAX_LEN as u64)),
    };
    Key::new(&text.map_err(|error| Fault::io("read", "the key".as_ref(), error))?, "the input".into())
}

fn written(receipt: Receipt, path: &Path, note: &str) -> Answer {
    Answer::new(&Written { receipt, path: path.to_string_lossy().into(), notes: vec![note.into()] }, 0)
}
