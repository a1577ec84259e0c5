//! `mcp`: runs the gateway, on stdio or on HTTP.

use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::path::PathBuf;

use serde_json::json;

use crate::audit::Tap;
use crate::cli::{metrics, render};
use crate::config::profile::ProfileName;
use crate::fault::{Code, Fault, Result};
use crate::gateway::http::{Options, Server};
use crate::gateway::{self, Setup, SharedState};
use crate::os::exe;
use crate::process::signals::Signals;
use crate::receipt::Answer;
use crate::server_id::ServerId;
use crate::state_dir::StateDir;
use crate::telemetry::{self, Transport};

#[derive(clap::Args)]
pub struct Mcp {
    /// Offer only what profiles/P.toml in the state directory allows
    #[arg(long, value_name = "P")]
    profile: Option<String>,
    /// Offer this one tool, under its own names and with its own serverInfo and instructions
    #[arg(long, value_name = "ID")]
    only: Option<String>,
    /// Work in this directory, for a client that starts its servers outside the project
    #[arg(long, value_name = "D")]
    project: Option<PathBuf>,
    /// Serve streamable HTTP on HOST:PORT, or on a port of loopback; port 0 takes any that is free
    #[arg(long, value_name = "ADDR", value_parser = address)]
    pub http: Option<SocketAddr>,
    /// Want no token; on loopback only
    #[arg(long, requires = "http")]
    no_auth: bool,
    /// Where the bearer token is, or is to be written [default: in the state directory]
    #[arg(long, value_name = "F", requires = "http", conflicts_with = "no_auth")]
    token_file: Option<PathBuf>,
    /// A name under which a proxy or a tunnel reaches this gateway
    #[arg(long, value_name = "H", requires = "http")]
    public_host: Vec<String>,
    /// How long an HTTP session lasts with nothing open
    #[arg(long, value_name = "T", requires = "http", default_value = "30m")]
    session_idle: humantime::Duration,
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let on_loopback =
        text.trim_start_matches(':').parse().ok().map(|port| (Ipv4Addr::LOCALHOST, port).into());
    on_loopback.or_else(|| text.to_socket_addrs().ok()?.next()).ok_or("give a port, or HOST:PORT")
}

impl Mcp {
    pub async fn serve(self) -> Result<()> {
        let state = StateDir::open()?;
        if let Some(project) = &self.project {
            std::env::set_current_dir(project).map_err(|error| Fault::io("work in", project, error))?;
        }
        let selection = Selection::parse(self.profile.as_deref(), self.only.as_deref())?;
        let tap = telemetry::start_traces(&state, self.http.map_or(Transport::Stdio, |_| Transport::Http));
        let Some(address) = self.http else {
            let flags = [("--profile", &self.profile), ("--only", &self.only)];
            let flags = flags.into_iter().filter_map(|(flag, value)| Some([flag, value.as_deref()?]));
            // The relay has no exporter.
            if tap.is_none() {
                exe::exec_relay(&state, &Vec::from_iter(["mcp"].into_iter().chain(flags.flatten())));
            }
            return serve_stdio(selection.open(state, tap)?).await;
        };
        let token_file = self.token_file.unwrap_or_else(|| selection.token_file(&state));
        let is_limited = selection.profile.is_some() || selection.only.is_some();
        let shared = selection.open(state, tap)?;
        let mut signals = Signals::listen();
        let token_file =
            std::path::absolute(&token_file).map_err(|error| Fault::io("find", &token_file, error))?;
        let token_file = (!self.no_auth).then_some(token_file);
        let shown = token_file.as_ref().map(|path| path.to_string_lossy().into_owned());
        let options =
            Options { address, token_file, public_hosts: self.public_host, session_idle: *self.session_idle };
        let server = Server::bind(shared.clone(), options, metrics::route(shared, is_limited))?;
        render::print_receipt(&Answer::new(&json!({"url": server.url, "tokenFile": shown}), 0));
        tokio::spawn(server.serve());
        signals.next().await;
        Ok(())
    }
}

/// What the gateway is to offer.
struct Selection {
    profile: Option<ProfileName>,
    only: Option<ServerId>,
}

impl Selection {
    fn parse(profile: Option<&str>, only: Option<&str>) -> Result<Self> {
        Ok(Self { profile: profile.map(profile_name).transpose()?, only: only.map(str::parse).transpose()? })
    }

    /// A gateway for one server has a token of its own, which gives no access to the other servers.
    fn token_file(&self, state: &StateDir) -> PathBuf {
        let ending = self.only.as_ref().map(|id| format!("only-{id}"));
        state.token(self.profile.as_ref()).with_extension(ending.unwrap_or_default())
    }

    fn open(self, state: StateDir, tap: Option<Tap>) -> Result<SharedState> {
        SharedState::open_for(state, self.profile, self.only, tap)
    }
}

/// Goes on in the relay. `flags` are the pairs of flag and value that [`Mcp::serve`] has passed.
pub async fn on_stdio(flags: &[&str]) -> Result<()> {
    let value = |flag| flags.chunks_exact(2).find(|pair| pair[0] == flag).map(|pair| pair[1]);
    serve_stdio(Selection::parse(value("--profile"), value("--only"))?.open(StateDir::open()?, None)?).await
}

async fn serve_stdio(shared: SharedState) -> Result<()> {
    let mut signals = Signals::listen();
    gateway::stdio::serve(Setup::for_new_client(shared), signals.next()).await.map_err(|error| {
        Code::IoError.fault(format!("stdio cannot be used: {error}"), "Connect it to a client.")
    })
}

fn profile_name(text: &str) -> Result<ProfileName> {
    text.parse().map_err(|fault| Fault { message: format!("{text:?} is not the name of a profile"), ..fault })
}
