//! The command line of `chatloop-window`: that of `run`, or else a question for its build.

use std::process::ExitCode;

use super::commands::run::Run;
use super::render;
use crate::os::exe;

pub async fn run() -> ExitCode {
    exe::note_full_program();
    match Run::of_this_process() {
        Some(command) => command.run(None).await.into(),
        None => render::print_document(exe::BUILD).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS),
    }
}
