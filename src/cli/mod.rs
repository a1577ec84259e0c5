//! The command line: parses the arguments, runs one command, and prints its receipt.
//!
//! [`args`] defines the commands and [`dispatch`] routes them. A command either works in this process
//! ([`commands`], [`top`], [`ui`]) or becomes an operation that [`operation`] sends to the supervisor. Every command ends
//! with a receipt, which [`text`] puts into words if the [`format`] is text.

mod args;
mod client_edit;
mod command_groups;
mod command_line;
mod commands;
mod costs;
mod diagnosis;
mod format;
mod help;
mod input_flags;
mod log_view;
mod metrics;
mod observed;
mod operation;
mod overview;
mod prompt;
pub mod relay;
mod render;
mod request_id;
mod sandbox_checks;
mod sandbox_flags;
mod server_status;
mod text;
mod top;
mod ui;
pub mod window;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use self::args::{Action, Args};
use self::command_line::{arguments, command_name, is_nx_ce};
use self::commands::run::Run;
use self::commands::{call, capabilities, completions, doctor, logs, man, ps, reload, tools};
use self::format::Format;
use crate::audit::Tap;
use crate::builtin::{claude, terminal};
use crate::control::protocol::Operation;
use crate::fault::Result;
use crate::os::exe;
use crate::receipt::{Answer, Finish, Receipt};
use crate::remote;
use crate::state_dir::StateDir;
use crate::telemetry::{self, Transport};

pub async fn run() -> ExitCode {
    if !is_nx_ce()
        && let Some(command) = Run::of_this_process()
    {
        let tap = start_traces();
        // The window program has no exporter.
        if tap.is_none() {
            exe::exec_window();
        }
        return command.run(tap).await.into();
    }
    completions::answer_shell(Args::command);
    let Args { action, request_id, format } = match Args::try_parse_from(arguments()) {
        Ok(args) => args,
        Err(error) => return on_unparsed(&error),
    };
    let action = action.unwrap_or(Action::Doctor);
    let receipt = Receipt::new(&command_name(), action.target(), request_id.as_deref());
    // Then the standard output belongs to a client, which expects only MCP there.
    let is_server =
        matches!(&action, Action::Run(_)) || matches!(&action, Action::Mcp(mcp) if mcp.http.is_none());
    let flag = match action {
        // The command that has started a supervisor reads its answer.
        Action::Supervise(_) | Action::Terminal(terminal::Command::List { json: true }) => Some(Format::Json),
        _ => format,
    };
    let answer = match dispatch(action, request_id, flag, receipt.clone()).await {
        Ok(Finish::Report(answer)) => answer,
        Ok(Finish::Exit(code)) => return code.into(),
        Err(fault) if is_server => return render::print_errors(&receipt.with_error(fault)),
        Err(fault) => receipt.with_error(fault),
    };
    match format_of(&answer, flag) {
        Format::Text => text::print_receipt(&answer),
        Format::Json => render::print_receipt(&answer),
    }
}

fn start_traces() -> Option<Tap> {
    telemetry::start_traces(&StateDir::open().ok()?, Transport::Stdio)
}

fn format_of(answer: &Answer, flag: Option<Format>) -> Format {
    format::asked(flag).unwrap_or_else(|| format::by_default(&command_name(), answer))
}

/// Prints the help or the version that the arguments ask for, or else what is wrong with them.
fn on_unparsed(error: &clap::Error) -> ExitCode {
    if !error.use_stderr() {
        let program = command_groups::with_grouped_help(Args::command());
        program.try_get_matches_from(arguments()).expect_err("they ask for a help").exit();
    }
    if is_nx_ce() {
        let _ = error.print();
        return ExitCode::FAILURE;
    }
    let answer = command_line::usage_error(error);
    if command_name() == "run" {
        return render::print_errors(&answer);
    }
    match format_of(&answer, command_line::format_flag()) {
        Format::Text => error.exit(),
        Format::Json => render::print_receipt(&answer),
    }
}

/// `flag` is the value of `--format`.
async fn dispatch(
    action: Action,
    request_id: Option<String>,
    flag: Option<Format>,
    receipt: Receipt,
) -> Result<Finish> {
    if request_id.is_some() {
        request_id::check_taken_by(&command_name())?;
    }
    let id = action.target().map(str::parse).transpose();
    let required_id = || id.clone().map(|id| id.expect("clap requires it"));
    let done = |()| Finish::Exit(0);
    let wants_text = || format::asked(flag) == Some(Format::Text);
    let operation = match action {
        Action::Doctor => return Ok(Finish::Report(doctor::run(request_id.as_deref()).await)),
        Action::Capabilities => {
            return Ok(Finish::Report(capabilities::run(&Args::command(), request_id.as_deref())));
        }
        Action::Tools { .. } => {
            return tools::run(&StateDir::open()?, id?, receipt).await.map(Finish::Report);
        }
        Action::Call { name, arguments } => {
            let result = call::run(StateDir::open()?, &name, &arguments).await?;
            // A server's result is no receipt, whatever members it has.
            return Ok(if wants_text() { text::print_result(&result) } else { Finish::Report(result) });
        }
        Action::Supervise(command) => return command.run().await,
        Action::Reload => return reload::run(receipt).await.map(Finish::Report),
        Action::Mcp(mcp) => return mcp.serve().await.map(done),
        Action::Run(command) => return Ok(Finish::Exit(command.run(start_traces()).await)),
        Action::Terminal(command) => return terminal::run(command, receipt).await,
        Action::Claude(command) => return claude::run(command, receipt).await,
        Action::Remote { .. } => return remote::serve(required_id()?).await.map(done),
        Action::Login { options, .. } => {
            remote::login::login(&StateDir::open()?, &required_id()?, options).await?;
            Operation::Login { id: required_id()? }
        }
        Action::Logout { .. } => Operation::Logout { id: required_id()? },
        Action::Tunnel(command) => return command.run(receipt, request_id).await,
        Action::Extension(command) => return command.serve().await.map(done),
        Action::Setup(command) => return command.run(receipt).await.map(Finish::Report),
        Action::Set(command) => return command.run(receipt).await.map(Finish::Report),
        Action::Secret(command) => return command.run(receipt).await.map(Finish::Report),
        Action::Add(command) => return command.run(required_id()?, request_id).await.map(Finish::Report),
        Action::Search(command) => return command.run(receipt).await.map(Finish::Report),
        Action::Update(command) => return command.run(receipt).await.map(Finish::Report),
        Action::Import(command) => return command.run(receipt).await.map(Finish::Report),
        Action::Install(command) => return command.run(receipt).map(Finish::Report),
        Action::Uninstall(command) => return command.run(receipt).map(Finish::Report),
        Action::Completions(command) => return render::print_document(&command.script()).map(done),
        Action::Man => return render::print_document(&man::page(&Args::command())).map(done),
        Action::Schema { of } => return render::print_document(&of.schema()).map(done),
        Action::Service { launcher } => return render::print_document(&launcher.file()?).map(done),
        Action::Ps => return ps::run(&StateDir::open()?, receipt).await.map(Finish::Report),
        Action::Top => return top::run(StateDir::open()?).await.map(done),
        Action::Ui(ui) => return ui.serve().await.map(done),
        Action::Logs { times, follow, .. } => {
            return logs::run(&StateDir::open()?, &required_id()?, times, follow).await.map(done);
        }
        Action::Events(command) => {
            command.run(&StateDir::open()?, wants_text()).await;
            return Ok(Finish::Exit(0));
        }
        Action::Start { .. } => Operation::Start { id: id? },
        Action::Stop { forget, .. } => Operation::Stop { id: id?, forget },
        Action::Restart { .. } => Operation::Restart { id: id? },
        Action::Status { .. } => Operation::Status { id: id? },
        Action::Shutdown => Operation::Shutdown,
        Action::Remove { .. } => Operation::Remove { id: required_id()? },
        Action::Enable { on_demand, .. } => Operation::Enable { id: required_id()?, on_demand },
        Action::Disable { .. } => Operation::Disable { id: required_id()? },
        Action::Diff { .. } => Operation::Diff { id: required_id()? },
        Action::Pin { .. } => Operation::Pin { id: required_id()? },
    };
    let state = StateDir::open()?;
    let sent = operation::execute(&state, operation.clone(), request_id);
    let answer = match &operation {
        Operation::Logout { id } | Operation::Remove { id } => {
            remote::login::forgetting(&state, id, sent).await?
        }
        _ => sent.await,
    };
    answer.map(Finish::Report)
}
