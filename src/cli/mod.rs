//! The command line: parses the arguments, runs one command, and prints its receipt.
//!
//! [`args`] defines the commands and [`dispatch`] routes them. A command either works in this process
//! ([`commands`], [`top`]) or becomes an operation that [`operation`] sends to the supervisor.

mod args;
mod client_edit;
mod commands;
mod diagnosis;
mod format;
mod help;
mod input_flags;
mod log_view;
mod observed;
mod operation;
mod prompt;
pub mod relay;
mod render;
mod request_id;
mod sandbox_checks;
mod sandbox_flags;
mod server_status;
mod server_table;
mod top;
pub mod window;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};

use self::args::{Action, Args};
use self::commands::run::Run;
use self::commands::{call, capabilities, completions, doctor, logs, man, ps, tools};
use self::help::PROGRAM;
use crate::builtin::{claude, terminal};
use crate::control::protocol::Operation;
use crate::fault::{Code, Result};
use crate::os::exe;
use crate::receipt::{Answer, Finish, Receipt};
use crate::remote;
use crate::state_dir::StateDir;

pub async fn run() -> ExitCode {
    if !is_nx_ce()
        && let Some(command) = Run::of_this_process()
    {
        exe::exec_window();
        return command.run().await.into();
    }
    completions::answer_shell(Args::command);
    let Args { action, request_id } = match Args::try_parse_from(arguments()) {
        Ok(args) => args,
        Err(help) if !help.use_stderr() => help.exit(),
        Err(error) if is_nx_ce() => {
            let _ = error.print();
            return ExitCode::FAILURE;
        }
        Err(error) if command_name() == "run" => return render::print_errors(&usage_error(&error)),
        Err(error) => return render::print_receipt(&usage_error(&error)),
    };
    let action = action.unwrap_or(Action::Doctor);
    let receipt = Receipt::new(&command_name(), action.target(), request_id.as_deref());
    // Then the standard output belongs to a client, which expects only MCP there.
    let is_server =
        matches!(&action, Action::Run(_)) || matches!(&action, Action::Mcp(mcp) if mcp.http.is_none());
    match dispatch(action, request_id, receipt.clone()).await {
        Ok(Finish::Report(answer)) => render::print_receipt(&answer),
        Ok(Finish::Exit(code)) => code.into(),
        Err(fault) if is_server => render::print_errors(&receipt.with_error(fault)),
        Err(fault) => render::print_receipt(&receipt.with_error(fault)),
    }
}

async fn dispatch(action: Action, request_id: Option<String>, receipt: Receipt) -> Result<Finish> {
    if request_id.is_some() {
        request_id::check_taken_by(&command_name())?;
    }
    let id = action.target().map(str::parse).transpose();
    let required_id = || id.clone().map(|id| id.expect("clap requires it"));
    let done = |()| Finish::Exit(0);
    let operation = match action {
        Action::Doctor => return Ok(Finish::Report(doctor::run(request_id.as_deref()).await)),
        Action::Capabilities => {
            return Ok(Finish::Report(capabilities::run(&Args::command(), request_id.as_deref())));
        }
        Action::Tools { .. } => return tools::run(&StateDir::open()?, id?, receipt).map(Finish::Report),
        Action::Call { name, arguments } => {
            return call::run(StateDir::open()?, &name, &arguments).await.map(Finish::Report);
        }
        Action::Supervise(command) => return command.run().await,
        Action::Reload(command) => return command.run(receipt).await,
        Action::Mcp(mcp) => return mcp.serve().await.map(done),
        Action::Run(command) => return Ok(Finish::Exit(command.run().await)),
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
        Action::Setup(command) => return command.run(receipt).await,
        Action::Set(command) => return command.run(receipt).await,
        Action::Secret(command) => return command.run(receipt).await,
        Action::Add(command) => return command.run(required_id()?, request_id).await.map(Finish::Report),
        Action::Search(command) => return command.run(receipt).await,
        Action::Update(command) => return command.run(receipt).await,
        Action::Import(command) => return command.run(receipt).await.map(Finish::Report),
        Action::Install(command) => return command.run(receipt).map(Finish::Report),
        Action::Uninstall(command) => return command.run(receipt).map(Finish::Report),
        Action::Completions(command) => return render::print_document(&command.script()).map(done),
        Action::Man => return render::print_document(&man::page(&Args::command())).map(done),
        Action::Schema { format } => return render::print_document(&format.schema()).map(done),
        Action::Service { launcher } => return render::print_document(&launcher.file()?).map(done),
        Action::Ps => return ps::run(&StateDir::open()?).await.map(done),
        Action::Top => return top::run(StateDir::open()?).await.map(done),
        Action::Logs { follow, .. } => {
            return logs::run(&StateDir::open()?, &required_id()?, follow).await.map(done);
        }
        Action::Events(command) => {
            command.run(&StateDir::open()?).await;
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

fn is_nx_ce() -> bool {
    std::env::args_os().next().is_some_and(|program| Path::new(&program).ends_with("nx-ce"))
}

/// The process's arguments. Run under the name `nx-ce`, the program acts as `chatloop-tools claude`.
fn arguments() -> Vec<OsString> {
    let mut arguments: Vec<_> = std::env::args_os().collect();
    if is_nx_ce() {
        arguments.splice(..1, [PROGRAM.into(), "claude".into()]);
        // Without a command, nx-ce prints its help and succeeds.
        arguments.extend((arguments.len() == 2).then(|| "--help".into()));
    }
    arguments
}

/// The name of the command as it was typed, even if the rest of the arguments do not parse.
fn command_name() -> String {
    let mut arguments =
        arguments().into_iter().skip(1).map(|argument| argument.to_string_lossy().into_owned());
    loop {
        match arguments.next() {
            Some(argument) if argument == "--request-id" => drop(arguments.next()),
            Some(argument) if argument.starts_with('-') => {}
            argument => return argument.unwrap_or("doctor".into()),
        }
    }
}

fn usage_error(error: &clap::Error) -> Answer {
    let text = error.to_string();
    let problem = text
        .split("\n\nUsage:")
        .next()
        .and_then(|text| text.split("\n\nFor more").next())
        .unwrap_or_default();
    let problem = problem.trim_start_matches("error: ").split_whitespace().collect::<Vec<_>>().join(" ");
    let hint = "`chatloop-tools --help` lists the commands, and each has a `--help` of its own.";
    Receipt::new(&command_name(), None, None).with_error(Code::InvalidArgument.fault(problem, hint))
}
