//! `run`: stands in for one stdio server. Its standard output belongs to the client, so it prints no receipt.

use std::ffi::OsString;
use std::io::ErrorKind;
use std::os::unix::process::CommandExt;
use std::process::Command;

use clap::Parser;

use crate::audit::Tap;
use crate::cli::sandbox_flags::SandboxFlags;
use crate::config::entry::Share;
use crate::process::CANNOT_RUN;
use crate::{dropin, stderr};

#[derive(Parser)]
pub struct Run {
    /// What `ps`, `status`, `logs` and `stop` call it; by default, the name of the package or program
    #[arg(long, allow_hyphen_values = true)]
    name: Option<String>,
    /// Who uses one process: this client, the clients in this directory, or all
    #[arg(long, default_value = "client")]
    share: Share,
    /// Start it at once, and not at the first call
    #[arg(long)]
    eager: bool,
    /// Give it the stored secret NAME, by default VAR, in the variable VAR
    #[arg(long = "secret", value_name = "VAR[=NAME]")]
    secrets: Vec<String>,
    /// The server's command, as the client had it
    #[arg(last = true, required = true, value_name = "CMD")]
    command: Vec<OsString>,
    #[command(flatten)]
    sandbox: SandboxFlags,
}

impl Run {
    /// This process's arguments, if they are those of a valid `run`. A client has a window for each server, and the
    /// parser of all commands would cost each of them time and memory.
    pub fn of_this_process() -> Option<Self> {
        let mut arguments = std::env::args_os().skip(1).peekable();
        arguments.peek().filter(|command| *command == "run")?;
        Self::try_parse_from(arguments).ok()
    }

    /// Returns the status to exit with.
    pub async fn run(self, tap: Option<Tap>) -> u8 {
        let Self { name, share, eager, secrets, command, sandbox } = self;
        let options =
            dropin::Options { name, share, is_eager: eager, secrets, sandbox: sandbox.table(), command };
        match dropin::serve(&options, tap).await {
            Ok(code) => code,
            Err(fault) if !options.may_run_directly() => {
                stderr::log(format!("chatloop-tools: the server cannot be run, since {fault}"));
                CANNOT_RUN
            }
            Err(fault) => {
                stderr::log(format!("chatloop-tools: running the server directly, since {fault}"));
                exec(&options.command)
            }
        }
    }
}

/// Becomes the server. If that fails, returns the status that a shell would give.
fn exec(command: &[OsString]) -> u8 {
    let error = Command::new(&command[0]).args(&command[1..]).exec();
    // What follows a space is an argument, which may be a secret.
    let program = command[0].to_string_lossy();
    stderr::log(format!("chatloop-tools: {}: {error}", program.split(' ').next().unwrap_or_default()));
    if error.kind() == ErrorKind::NotFound { 127 } else { CANNOT_RUN }
}
