//! The second name of `chatloop-tools`. This program execs the `chatloop-tools` that is installed beside it.

use std::env;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

fn main() -> std::io::Result<ExitCode> {
    let program = env::current_exe()?.canonicalize()?.with_file_name("chatloop-tools");
    let error = Command::new(&program).arg0("chat-loop-local").args(env::args_os().skip(1)).exec();
    eprintln!("error: cannot run {}: {error}. Install both programs in one directory.", program.display());
    Ok(ExitCode::from(3))
}
