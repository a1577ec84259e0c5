//! Sets up a host's two terminals: the pane that tmux gave it, and the pseudo-terminal that it gives its
//! shell.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::process::Command;

use rustix::termios::{self, InputModes, OptionalActions, Winsize};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

use crate::builtin::terminal::launch::Launch;
use crate::builtin::terminal::output::Size;
use crate::os::{self, posix};
use crate::process::pane::Pty;

/// A terminal type that every system's terminfo has and that tmux understands.
const TERM: &str = "screen-256color";
/// These are removed from the shell's environment, or an agent's tmux commands would reach the private
/// server.
const TMUX_VARIABLES: [&str; 4] = ["TMUX", "TMUX_PANE", "TERM_PROGRAM", "TERM_PROGRAM_VERSION"];

const LOCALE_VARIABLES: [&str; 3] = ["LC_ALL", "LC_CTYPE", "LANG"];

/// Opens the host's own terminal in raw mode, in which every byte passes unchanged.
pub fn pane() -> io::Result<AsyncFd<OwnedFd>> {
    let pane = io::stdin().as_fd().try_clone_to_owned()?;
    let mut settings = termios::tcgetattr(&pane)?;
    settings.make_raw();
    termios::tcsetattr(&pane, OptionalActions::Now, &settings)?;
    posix::register(pane, Interest::READABLE | Interest::WRITABLE)
}

pub fn for_shell(pane: &OwnedFd) -> io::Result<Pty> {
    let pty = Pty::open()?;
    let mut settings = termios::tcgetattr(&pty.slave)?;
    // Turn flow control off: Ctrl-S would silently freeze the shell.
    settings.input_modes = settings.input_modes.difference(InputModes::IXON).union(InputModes::IUTF8);
    termios::tcsetattr(&pty.slave, OptionalActions::Now, &settings)?;
    copy_size(pane, &pty, None)?;
    Ok(pty)
}

/// Gives the shell's terminal the pane's size, or the pane's width and these `rows`. Returns the pane's size.
pub fn copy_size(pane: &OwnedFd, pty: &Pty, rows: Option<u16>) -> io::Result<Size> {
    let size = termios::tcgetwinsize(pane)?;
    termios::tcsetwinsize(&pty.master, Winsize { ws_row: rows.unwrap_or(size.ws_row), ..size })?;
    Ok(Size { columns: size.ws_col, rows: size.ws_row })
}

pub fn command(launch: &Launch) -> Command {
    let wanted = launch.cwd.as_deref().filter(|cwd| launch.is_direct() && cwd.starts_with('/'));
    let mut candidates = wanted.into_iter().chain([launch.origin.as_str()]);
    let cwd = candidates.find(|candidate| Path::new(candidate).is_dir()).unwrap_or("/");
    let mut command = Command::new(&launch.argv[0]);
    command.args(&launch.argv[1..]).current_dir(cwd).envs([("PWD", cwd), ("TERM", TERM), ("HISTFILE", "")]);
    // Apple's bash would begin with a notice about zsh.
    command.env("BASH_SILENCE_DEPRECATION_WARNING", "1");
    // Without a locale, a line editor garbles all text but ASCII.
    if LOCALE_VARIABLES.iter().all(|name| std::env::var_os(name).is_none_or(|value| value.is_empty())) {
        command.env("LANG", os::UTF8_LOCALE);
    }
    for name in TMUX_VARIABLES {
        command.env_remove(name);
    }
    command
}
