//! The host: the process in a session's tmux pane, and the parent of its shell.
//!
//! The host holds all of the session's state, so the MCP server can crash or restart at any moment. The shell
//! runs on a pseudo-terminal that the host owns, and tmux gets a copy of the output. As a result, output
//! never passes through tmux on its way to a caller, a flood cannot bloat tmux, and the user sees commands
//! without their framing.

mod call;
mod listener;
mod probe;
mod report;
mod session;
mod subshells;
mod tty;
mod until;
mod waiter;

use std::fs::File;
use std::future::pending;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::OpenOptionsExt;
use std::time::Duration;

use rustix::io::Errno;
use rustix::process::Signal;
use tokio::io::unix::AsyncFd;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{Instant, sleep_until, timeout};

use self::call::Call;
use self::listener::{Incoming, Listener};
use self::probe::Identity;
pub use self::report::{ANSWER_IT, GOES_ON, MAY_ANSWER_IT};
use self::session::Session;
use self::subshells::Stragglers;
use self::waiter::ReplyKind;
use super::name::Name;
use super::paths::Paths;
use super::protocol::{Closed, Open, Reply, Request};
use super::shell::silence::Probe;
use super::shell::{Action, STOP_ROWS};
use crate::fault::{Code, Result};
use crate::os;
use crate::process::pane::{Pane, Pty, read_available};

/// How long a new host waits for `Open`. The server that started it sends that at once, unless it has died.
const OPEN_TIMEOUT: Duration = Duration::from_secs(30);
/// The time from SIGHUP and SIGTERM to SIGKILL. It is less than the keeper allows for stopping all of tmux.
const KILL_GRACE: Duration = Duration::from_secs(1);
/// How many bytes are read before calls and timers get their turn.
const BATCH: usize = 64 << 10;
/// The limit for reading after the shell has exited. A terminal buffers less, so no output is lost.
const MAX_FINAL_OUTPUT: usize = 1 << 20;

pub async fn host(paths: &Paths, name: Name) -> Result<()> {
    let unusable = |error| {
        Code::IoError.fault(format!("the pane cannot be used: {error}"), "Only the terminal starts a host.")
    };
    let pane = tty::pane().map_err(unusable)?;
    let processes = Pane::claim_orphans();
    // Send stderr to the log: the pane closes with this process, and a panic's message would be lost with it.
    if let Ok(log) = File::options().append(true).create(true).mode(0o600).open(paths.host_log()) {
        let _ = rustix::stdio::dup2_stderr(log);
    }
    let mut listener = Listener::open(paths.socket(&name))?;
    let Ok(Some((call, open))) = timeout(OPEN_TIMEOUT, first_open(&mut listener)).await else {
        listener.close();
        return Ok(());
    };
    let session = Session::new(name, paths.sessions.clone(), call, open);
    let mut host = Host {
        session,
        pane,
        processes,
        pty: None,
        shell: None,
        stragglers: Stragglers::default(),
        has_small_window: false,
    };
    let close_call =
        host.serve(&mut listener).await.inspect_err(|error| eprintln!("{}: {error}", host.session.name));
    listener.close();
    let have_all_ended = host.processes.end(KILL_GRACE, host.pty.as_ref()).await;
    host.session.shell.action = None;
    host.session.close();
    if let Ok(Some(call)) = close_call {
        let note = if have_all_ended {
            ""
        } else {
            "A process survived KILL: it is another user's, or stuck in the kernel."
        };
        call.answer(Reply::Closed(Closed {
            session: host.session.name.clone(),
            closed: true,
            note: note.into(),
        }));
    }
    drop(host);
    listener.flush().await;
    Ok(())
}

async fn first_open(listener: &mut Listener) -> Option<(Call, Open)> {
    loop {
        if let Incoming::Request(call, request) = listener.incoming.recv().await?
            && let Request::Open(open) = *request
        {
            return Some((call, open));
        }
    }
}

struct Host {
    session: Session,
    pane: AsyncFd<OwnedFd>,
    processes: Pane,
    pty: Option<Pty>,
    /// The process that answered the setup script, or the relay, such as ssh, that leads to it.
    shell: Option<Identity>,
    stragglers: Stragglers,
    has_small_window: bool,
}

impl Host {
    /// Runs the session until it is over. Returns the `Close` call, if one ended it.
    async fn serve(&mut self, listener: &mut Listener) -> io::Result<Option<Call>> {
        let mut child_ended = signal(SignalKind::child())?;
        let mut resized = signal(SignalKind::window_change())?;
        let mut hangup = signal(SignalKind::hangup())?;
        let mut terminate = signal(SignalKind::terminate())?;
        loop {
            self.advance().await;
            if self.session.is_over() {
                return Ok(None);
            }
            let is_typing = self.type_pending();
            let (shell, pane, pty) = (&self.session.shell, &self.pane, &self.pty);
            let display_due = shell.display.due();
            let is_showing = display_due.is_some_and(|due| due <= Instant::now());
            let wake = self.session.next_wake().into_iter().chain(display_due.filter(|_| !is_showing)).min();
            let readable =
                async { if let Some(pty) = pty { pty.master.readable().await } else { pending().await } };
            let writable =
                async { if let Some(pty) = pty { pty.wait_for_room().await } else { pending().await } };
            tokio::select! {
                ready = readable => {
                    let mut ready = ready?;
                    let mut bytes = Vec::new();
                    if read_available(ready.get_inner(), &mut bytes, BATCH) {
                        ready.clear_ready();
                    } else {
                        tokio::task::yield_now().await;
                    }
                    if !bytes.is_empty() {
                        self.session.shell.on_output(&bytes);
                    }
                }
                room = writable, if is_typing => room?,
                ready = pane.readable() => {
                    let mut ready = ready?;
                    let mut bytes = Vec::new();
                    if ready.ready().is_read_closed() {
                        return Ok(None);
                    }
                    if read_available(pane.get_ref(), &mut bytes, BATCH) {
                        ready.clear_ready();
                    }
                    let input = self.session.shell.display.filter_input(&bytes);
                    self.session.shell.input(&input);
                }
                ready = pane.writable(), if is_showing => {
                    let backlog = shell.display.backlog();
                    if let Ok(written) = ready?.try_io(|pane| Ok(rustix::io::write(pane, backlog)?)) {
                        self.session.shell.display.wrote(written?);
                        // The output has paused, and a finished command's emulator would stay resident.
                        if self.session.shell.is_idle() {
                            os::release_free_memory();
                        }
                    }
                }
                Some(incoming) = listener.incoming.recv() => match incoming {
                    Incoming::Request(call, request) if matches!(*request, Request::Close) => return Ok(Some(call)),
                    Incoming::Request(call, request) => self.on_request(call, *request),
                    Incoming::Cancel(id) => self.session.cancel(id),
                },
                _ = child_ended.recv() => {
                    self.processes.reap_orphans();
                    self.reap();
                }
                never = self.processes.follow() => match never {},
                _ = resized.recv() => self.resize(),
                () = sleep_until(wake.unwrap_or_else(Instant::now)), if wake.is_some() => {}
                _ = hangup.recv() => return Ok(None),
                _ = terminate.recv() => return Ok(None),
            }
        }
    }

    /// Writes as much of the pending input as the terminal takes. Returns whether the rest waits for room.
    fn type_pending(&mut self) -> bool {
        let shell = &mut self.session.shell;
        // An interruption is not over while its programs run, so the shell is not yet asked to say that it is.
        let is_held = shell.is_syncing() && !self.stragglers.have_exited();
        let Some(pty) = self.pty.as_ref().filter(|_| !is_held) else { return false };
        while let pending @ [_, ..] = shell.keyboard.pending() {
            match rustix::io::write(&pty.master, pending) {
                Err(Errno::AGAIN) => return true,
                written => shell.keyboard.wrote(written.unwrap_or(pending.len())),
            }
        }
        false
    }

    fn resize(&mut self) {
        let rows = self.has_small_window.then_some(STOP_ROWS);
        if let Some(Ok(size)) = self.pty.as_ref().map(|pty| tty::copy_size(self.pane.get_ref(), pty, rows)) {
            self.session.shell.output.resize(size);
        }
    }

    fn stop_command(&mut self) {
        self.processes.signal_shell(Signal::URG);
        let in_front = self.shell.as_ref().zip(self.pty.as_ref());
        if let Some(stragglers) = in_front.and_then(|(shell, pty)| Stragglers::interrupt(shell, pty)) {
            self.stragglers = stragglers;
            self.session.shell.keyboard.clear();
        }
    }

    fn on_request(&mut self, call: Call, request: Request) {
        match request {
            Request::Open(open) => self.session.open(call, open),
            Request::Run(run) => {
                self.reap();
                // Input that the last command left unread may have started a program at the prompt.
                if let Some((shell, pty)) = self.shell.as_ref().zip(self.pty.as_ref())
                    && self.session.shell.is_idle()
                    && !shell.is_foreground(pty)
                {
                    self.session.shell.follow();
                }
                self.session.run(call, run);
            }
            Request::Read(read) => self.session.read(call, read),
            Request::Send { text, keys, until } => self.session.send(call, text, &keys, until),
            Request::Answer(answer) => self.session.answer(call, answer),
            Request::Draw => {
                self.session.shell.display.fence();
                self.session.add_waiter(call, Ok(ReplyKind::Drawn));
            }
            Request::Describe => self.session.add_waiter(call, Ok(ReplyKind::Description)),
            Request::Close => unreachable!("it ends the loop"),
        }
    }

    /// Runs the probe and the timers that are due, and carries out the shell's actions until none is left.
    async fn advance(&mut self) {
        self.probe_if_due();
        self.session.shell.tick();
        loop {
            match self.session.shell.action.take() {
                Some(Action::Launch) => self.launch(),
                Some(Action::Identify) => self.shell = self.pty.as_ref().and_then(Identity::foreground),
                Some(Action::Stop) => self.stop_command(),
                Some(Action::Destroy) => {
                    self.processes.end(Duration::ZERO, self.pty.as_ref()).await;
                    self.pty = None;
                }
                None => {
                    self.session.advance();
                    if self.session.shell.action.is_none() {
                        break;
                    }
                }
            }
        }
        if self.has_small_window != self.session.shell.needs_small_window() {
            self.has_small_window ^= true;
            self.resize();
        }
    }

    fn launch(&mut self) {
        let command = tty::command(&self.session.shell.launch);
        let launched = tty::for_shell(self.pane.get_ref())
            .and_then(|pty| self.processes.launch(command, &pty).map(|()| pty));
        self.shell = None;
        match launched {
            Ok(pty) => self.pty = Some(pty),
            Err(error) => self.session.shell.fail_launch(&format!("could not be run: {error}")),
        }
    }

    fn probe_if_due(&mut self) {
        let is_due =
            self.session.shell.next_probe(self.session.is_awaited()).is_some_and(|at| at <= Instant::now());
        let Some(pty) = self.pty.as_ref().filter(|_| is_due) else { return };
        let is_typing = !self.session.shell.keyboard.pending().is_empty();
        let probe = if is_typing { Probe::WORKING } else { probe::probe(pty, self.shell.as_ref()) };
        // The shell may be reading because its command has just ended, so new output overrides the probe.
        if !self.read_pending_output(BATCH) {
            let wants_nested = self.session.wants_nested();
            self.session.shell.on_probe(probe, wants_nested);
        }
    }

    fn reap(&mut self) {
        if let Some(code) = self.processes.reap() {
            self.read_pending_output(MAX_FINAL_OUTPUT);
            self.session.shell.on_exit(code);
            self.pty = None;
        }
    }

    /// Passes the terminal's pending output to the shell. Returns whether there was any.
    fn read_pending_output(&mut self, limit: usize) -> bool {
        let mut bytes = Vec::new();
        if let Some(pty) = &self.pty {
            read_available(&pty.master, &mut bytes, limit);
        }
        if !bytes.is_empty() {
            self.session.shell.on_output(&bytes);
        }
        !bytes.is_empty()
    }
}
