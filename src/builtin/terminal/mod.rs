//! The built-in `terminal`: persistent shells, local or remote, that the user can watch and take over.
//!
//! ```text
//! server (`tools`, `sessions`) ──socket── host ──terminal── shell
//!                                          └──pane of── tmux ── user
//! ```
//!
//! The server speaks MCP and holds no state. Each session is a `host` process in a pane of a private tmux
//! server.

mod arguments;
mod commands;
mod driver;
mod host;
mod keys;
mod launch;
mod listing;
mod name;
mod output;
mod paths;
mod protocol;
mod question;
mod sessions;
mod settings;
mod shell;
mod text;
mod tmux;
mod tools;

use std::ffi::OsStr;
use std::process::ExitCode;

pub use self::commands::SessionList;
use self::paths::Paths;
pub use self::protocol::HOST_ROLE;
use self::sessions::Sessions;
use self::settings::Settings;
pub use self::shell::SHELL_VARIABLE;
use crate::fault::Result;
use crate::receipt::{Finish, Receipt};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the sessions: as a table on a terminal, else as one line of JSON
    #[command(after_help = "Example:\n  chatloop-tools terminal list")]
    List {
        /// Print JSON on a terminal too
        #[arg(long)]
        json: bool,
    },
    /// Watch a session, and type into it. Ctrl-B, then D, leaves
    #[command(after_help = "Example:\n  chatloop-tools terminal attach build --read-only")]
    Attach {
        /// Default: the one that was used last
        session: Option<String>,
        /// Only watch
        #[arg(long)]
        read_only: bool,
    },
    /// The MCP server, as the entry `terminal` runs it
    #[command(hide = true, after_help = "Example:\n  chatloop-tools start terminal")]
    Serve(Settings),
    /// The tmux server, as the entry `terminal-tmux` runs it
    #[command(hide = true, after_help = "Example:\n  chatloop-tools start terminal")]
    Tmux,
}

/// Runs a `terminal` subcommand. `receipt` is the command's receipt, with no observations in it yet.
pub async fn run(command: Command, receipt: Receipt) -> Result<Finish> {
    let sessions = Sessions::new(Paths::find()?);
    match command {
        Command::List { .. } => return Ok(Finish::Report(commands::list(&sessions, receipt).await)),
        Command::Attach { session, read_only } => {
            return commands::attach(&sessions, session, read_only).await;
        }
        Command::Serve(settings) => {
            super::rmcp::serve(tools::Terminal { sessions, settings, idle: settings::idle()? }).await?
        }
        Command::Tmux => match tmux::become_server(&sessions.paths)? {},
    }
    Ok(Finish::Exit(0))
}

/// Runs this process as the host of the session `name`.
pub async fn host(name: &OsStr) -> ExitCode {
    let hosted = async { host::host(&Paths::find()?, name.to_string_lossy().parse()?).await };
    match hosted.await {
        Ok(()) => ExitCode::SUCCESS,
        Err(fault) => {
            eprintln!("{}: {fault}", name.display());
            ExitCode::FAILURE
        }
    }
}
