//! Our own tmux server, and the commands that are given to it. The user's tmux and its settings play no part.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use tokio::time::timeout;

use super::name::Name;
use super::paths::Paths;
use super::protocol::HOST_ROLE;
use crate::fault::{Code, Fault, Result};
use crate::os::exe;
use crate::state_dir;

/// Relative to tmux's folder, since the whole path may not fit a socket address.
const SOCKET: &str = "tmux.sock";
/// Wide, so that programs which fit their output to the terminal cut little of it.
const SIZE: [&str; 4] = ["-x", "200", "-y", "50"];
const TIMEOUT: Duration = Duration::from_secs(30);

fn tmux(paths: &Paths) -> Command {
    let mut command = Command::new("tmux");
    command.args(["-u", "-S", SOCKET]).current_dir(&paths.tmux).env_remove("TMUX");
    command
}

/// `-N` keeps a client from starting a server that nobody supervises.
fn client(paths: &Paths, args: &[&str]) -> Command {
    let mut command = tmux(paths);
    command.arg("-N").args(args);
    command
}

fn failed(why: impl std::fmt::Display) -> Fault {
    Code::ToolUnavailable.fault(
        format!("tmux failed: {why}"),
        "It must be tmux 3.2 or later. `chatloop-tools status terminal-tmux` says whether it runs.",
    )
}

/// Replaces this process with the server.
pub fn become_server(paths: &Paths) -> Result<std::convert::Infallible> {
    state_dir::create_private(&paths.tmux)?;
    // No session outlives its server.
    state_dir::remove(&paths.host_log())?;
    paths.names().iter().try_for_each(|name| state_dir::remove(&paths.socket(name)))?;
    Err(failed(tmux(paths).args(["-f", "/dev/null", "-D"]).stdin(Stdio::null()).exec()))
}

async fn run(paths: &Paths, args: &[&str]) -> Result<String> {
    let mut command = tokio::process::Command::from(client(paths, args));
    let output = timeout(TIMEOUT, command.stdin(Stdio::null()).kill_on_drop(true).output()).await;
    let output = output.map_err(|_| failed("it does not answer"))?.map_err(failed)?;
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).into()),
        false => Err(failed(String::from_utf8_lossy(&output.stderr).trim())),
    }
}

/// Starts a host for the name, which no living host has.
pub async fn new_session(paths: &Paths, name: &Name) -> Result<()> {
    let program = exe::path_for_others().map_err(failed)?;
    let (program, session, target) = (program.to_string_lossy(), name.in_tmux(), name.tmux_target());
    let name_text = name.to_string();
    let args = [
        &["new-session", "-d", "-E", "-s", &session, "-n", "shell"][..],
        &SIZE,
        &["--", &program, HOST_ROLE, &name_text],
        &[";", "set-option", "-w", "-t", &target, "window-size", "manual"],
        &[";", "set-option", "-g", "status-left-length", "70"],
        &[";", "set-option", "-g", "status-right", "Ctrl-B, then D, leaves"],
    ]
    .concat();
    if run(paths, &args).await.is_ok() {
        return Ok(());
    }
    // The last host of this name may not be quite gone.
    let _ = kill_session(paths, name).await;
    run(paths, &args).await.map(drop)
}

/// Its host is hung up on, and then ends all that it has started.
pub async fn kill_session(paths: &Paths, name: &Name) -> Result<()> {
    run(paths, &["kill-session", "-t", &name.tmux_target()]).await.map(drop)
}

/// What the pane shows, without the empty rows at its foot, and the cursor's row and column from 0.
pub async fn screen(paths: &Paths, name: &Name) -> Result<(String, [u16; 2])> {
    // A person may have opened more windows and panes.
    let target = name.tmux_target() + "^.0";
    let cursor = ["display-message", "-p", "-t", &target, "#{cursor_y} #{cursor_x}"];
    let text = run(paths, &[&cursor[..], &[";", "capture-pane", "-p", "-t", &target]].concat()).await?;
    let (cursor, screen) = text.split_once('\n').unwrap_or_default();
    let (row, column) = cursor.split_once(' ').unwrap_or_default();
    Ok((screen.trim_end().into(), [row, column].map(|number| number.parse().unwrap_or(0))))
}

/// Joins the session on our terminal, and returns tmux's exit code. Only one who may type resizes it.
pub async fn attach(paths: &Paths, name: &Name, read_only: bool) -> Result<u8> {
    let target = name.tmux_target();
    let mut command = client(paths, &["attach-session", "-E", "-t", &target]);
    match read_only {
        true => command.arg("-r"),
        false => command.args([";", "set-option", "-w", "-t", &target, "window-size", "latest"]),
    };
    let status = command.status().map_err(failed)?;
    if !read_only {
        let _ = run(paths, &[&["resize-window", "-t", &target][..], &SIZE].concat()).await;
    }
    Ok(u8::from(!status.success()))
}
