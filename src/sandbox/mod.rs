//! The first moments of a sandboxed server's process, in which it is still this program.
//!
//! [`LaunchSpec::confined`] makes a keeper start `chatloop-tools confine PROGRAM ARG…`. That process [`fetch`]es the
//! package of an `npx` or `uvx` command, works out the [`files`] that the server may use, puts a [`proxy`] between it and
//! the [`network`], confines itself, and becomes the server. So the server keeps the pid and the pipes, and nothing of
//! the sandbox is in the way of a call. If any step fails, the server does not run.

mod fetch;
mod files;
mod installation;
mod installer_settings;
mod interpreter;
mod network;
mod paths;
pub mod proxy;
mod server;
mod temporary;

use std::ffi::OsString;
use std::io;
use std::os::unix::process::CommandExt;

use self::files::Granted;
use self::server::Server;
use crate::fault::{Code, Fault, Result};
use crate::grants::Policy;
use crate::os::{self, posix};
use crate::process::{CANNOT_RUN, confined};
use crate::receipt::Receipt;
use crate::{state_dir, stderr};

/// Returns only if the server cannot be run, with the status to exit with.
pub async fn confine(command: Vec<OsString>) -> u8 {
    let Err(fault) = become_server(command).await;
    stderr::log(format!("chatloop-tools: {fault}"));
    // The supervisor takes a receipt on the last line for the reason.
    stderr::log(Receipt::new(confined::ROLE, None, None).with_error(fault).line);
    CANNOT_RUN
}

/// Says how a server would be confined here, or fails as its start would. Nothing is started or fetched.
pub fn check(policy: &Policy) -> Result<String> {
    Granted::new(policy)?;
    network::can_have_proxy(&policy.grants.network)?;
    os::sandbox::mechanism(policy.max_abi).map_err(unavailable)
}

async fn become_server(command: Vec<OsString>) -> Result<std::convert::Infallible> {
    // A client may have left descriptors open, which lead past every rule.
    posix::close_inherited_on_exec();
    let (policy, env) = confined::received()?;
    os::sandbox::mechanism(policy.max_abi).map_err(unavailable)?;
    let mut granted = Granted::new(&policy)?;
    let has_proxy = network::can_have_proxy(&policy.grants.network)?;
    let mut server = Server::new(command, env)?;
    if let Some(installed) = fetch::replace_runner(&policy, &mut server).await? {
        granted.add_own(&installed);
    }
    state_dir::create_private(&policy.home())?;
    let temporary = temporary::create(&policy.temporary_dirs())?;
    granted.add_own(&policy.home());
    granted.add_own(&temporary);

    let mut rules = granted.rules(&policy, &server);
    for refusal in files::unreadable_arguments(&server, &rules) {
        stderr::log(refusal);
    }
    server.move_home(&policy, &temporary);
    rules.reach = network::set_up(&policy.grants.network, has_proxy, &mut server.env).map_err(unavailable)?;

    let Server { file, name, args, env } = server;
    let error =
        os::sandbox::command(&file, &name, rules, policy.max_abi).args(args).env_clear().envs(env).exec();
    Err(match error.raw_os_error() {
        None => unavailable(error),
        Some(_) => Code::StartFailed.fault(
            format!("{} could not be run in its sandbox: {error}", file.display()),
            "If it needs another program, grant the folder of that with `--allow-read`.",
        ),
    })
}

fn unavailable(error: io::Error) -> Fault {
    Code::SandboxUnavailable.fault(
        format!("the sandbox cannot be enforced, since {error}"),
        "On Linux it needs kernel 5.13 or later, with `landlock` among the security modules. \
         The server runs here only if you take its sandbox away.",
    )
}
