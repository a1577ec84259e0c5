//! Starts and controls the private tmux server. The user's own tmux server and configuration are never used.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use tokio::time::timeout;

use super::name::Name;
use super::output::Size;
use super::paths::Paths;
use super::protocol::HOST_ROLE;
use crate::fault::{Code, Fault, Result};
use crate::os::exe;
use crate::state_dir;

/// The socket's path is relative to tmux's folder, because the absolute path may not fit in a socket address.
const SOCKET: &str = "tmux.sock";
const TIMEOUT: Duration = Duration::from_secs(30);

fn size_arguments() -> [String; 2] {
    [format!("-x{}", Size::DEFAULT.columns), format!("-y{}", Size::DEFAULT.rows)]
}

fn tmux(paths: &Paths) -> Command {
    let mut command = Command::new("tmux");
    command.args(["-u", "-S", SOCKET]).current_dir(&paths.tmux).env_remove("TMUX");
    command
}

/// Builds a tmux client command. `-N` keeps the client from starting an unsupervised server.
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

/// Replaces this process with the tmux server.
pub fn become_server(paths: &Paths) -> Result<std::convert::Infallible> {
    state_dir::create_private(&paths.tmux)?;
    // No session outlives its tmux server, so the log and the sockets are stale.
    state_dir::remove(&paths.host_log())?;
    for name in paths.names() {
        state_dir::remove(&paths.socket(&name))?;
    }
    Err(failed(tmux(paths).args(["-f", "/dev/null", "-D"]).stdin(Stdio::null()).exec()))
}

async fn run(paths: &Paths, args: &[&str]) -> Result<String> {
    let mut command = tokio::process::Command::from(client(paths, args));
    let output = timeout(TIMEOUT, command.stdin(Stdio::null()).kill_on_drop(true).output()).await;
    let output = output.map_err(|_| failed("it does not answer"))?.map_err(failed)?;
    if !output.status.success() {
        return Err(failed(String::from_utf8_lossy(&output.stderr).trim()));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into())
}

/// Starts a host in a new tmux session. The caller must have checked that no live host has the name.
pub async fn new_session(paths: &Paths, name: &Name) -> Result<()> {
    let program = exe::path_for_others().map_err(failed)?;
    let program = program.to_string_lossy();
    let session = name.in_tmux();
    let target = name.tmux_target();
    let name_text = name.to_string();
    let [columns, rows] = size_arguments();
    let args = [
        &["new-session", "-d", "-E", "-s", &session, "-n", "shell", &columns, &rows][..],
        &["--", &program, HOST_ROLE, &name_text],
        &[";", "set-option", "-w", "-t", &target, "window-size", "manual"],
        &[";", "set-option", "-g", "status-left-length", "70"],
        &[";", "set-option", "-g", "status-right", "Ctrl-B, then D, leaves"],
    ]
    .concat();
    if run(paths, &args).await.is_ok() {
        return Ok(());
    }
    // The tmux session of the previous host with this name may still exist.
    let _ = kill_session(paths, name).await;
    run(paths, &args).await.map(drop)
}

/// Kills a tmux session. The host receives SIGHUP, and then ends every process that it has started.
pub async fn kill_session(paths: &Paths, name: &Name) -> Result<()> {
    run(paths, &["kill-session", "-t", &name.tmux_target()]).await.map(drop)
}

/// Returns the pane's text without trailing empty rows, and the cursor's row and column, counted from 0.
pub async fn screen(paths: &Paths, name: &Name) -> Result<(String, [u16; 2])> {
    // Address the first pane of the first window, because the user may have opened more.
    let target = name.tmux_target() + "^.0";
    let cursor = ["display-message", "-p", "-t", &target, "#{cursor_y} #{cursor_x}"];
    let text = run(paths, &[&cursor[..], &[";", "capture-pane", "-p", "-t", &target]].concat()).await?;
    let (cursor, screen) = text.split_once('\n').unwrap_or_default();
    let (row, column) = cursor.split_once(' ').unwrap_or_default();
    Ok((screen.trim_end().into(), [row, column].map(|number| number.parse().unwrap_or(0))))
}

/// Attaches this process's terminal to the session. Returns 0 if tmux succeeded, and 1 if not. Only a client
/// that may type resizes the window.
pub async fn attach(paths: &Paths, name: &Name, read_only: bool) -> Result<u8> {
    let target = name.tmux_target();
    let mut command = client(paths, &["attach-session", "-E", "-t", &target]);
    if read_only {
        command.arg("-r");
    } else {
        command.args([";", "set-option", "-w", "-t", &target, "window-size", "latest"]);
    }
    let status = command.status().map_err(failed)?;
    if !read_only {
        let [columns, rows] = size_arguments();
        let _ = run(paths, &["resize-window", "-t", &target, &columns, &rows]).await;
    }
    Ok(u8::from(!status.success()))
}
