//! One running process of the Claude CLI: starts it, exchanges lines with it, and stops it.
//!
//! This module knows nothing of runs or front ends.

pub mod info;
pub mod launch;
mod lock;
pub mod message;
pub mod rules;
pub mod transcript;
pub mod wire;

use std::os::fd::OwnedFd;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe::Receiver;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::timeout;

use self::launch::{History, Options};
pub use self::lock::Lock;
use self::rules::Rules;
use self::wire::Line;
use super::session::SessionId;
use super::setup::Setup;
use crate::fault::{Code, Fault, Result};
use crate::io::{Reader, Writer};
use crate::process::{Exit, KeeperHandle, LaunchSpec, SharedLock, Stop};
use crate::secrets::{Secrets, is_named_as_secret};
use crate::stderr::log;

const MAX_LINE: usize = 128 << 20;
const STDERR_TAIL_LEN: usize = 2 << 10;
/// How long the pipes of a process are read after it has ended, since other processes may hold them open.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(200);

pub struct Cli {
    keeper: KeeperHandle,
    pid: u32,
    input: Writer,
    output: Reader,
    stderr: JoinHandle<String>,
    lock: Lock,
    exit: watch::Sender<Option<Exit>>,
    /// The current options, which may differ from the first: Claude can change its own mode.
    options: Options,
    /// Whether the conversation had earlier turns when the current run began.
    pub is_resumed: bool,
    /// Whether the process has had a run's options. A spare has not.
    is_initialized: bool,
    rules: Rules,
}

/// How a process ended.
pub struct Ended {
    pub exit: Exit,
    stderr: String,
}

impl Cli {
    pub async fn start(
        setup: &Setup,
        options: &Options,
        session: SessionId,
        history: History,
        lock: Lock,
    ) -> Result<Self> {
        let source = launch::source(setup, session, history);
        let program = launch::program(setup, options, session, source);
        if program.is_err() {
            // No keeper will delete the lock's file.
            let _ = std::fs::remove_file(&lock.path);
        }
        let mut cli = Self::spawn(program?, lock, options.clone()).await?;
        cli.is_resumed = source.is_some();
        if !options.is_ephemeral {
            cli.rules = Rules::of(&setup.folder, session);
        }
        Ok(cli)
    }

    /// Gives the process the options that are no arguments. It must get them before its first run.
    pub fn initialize(&mut self, options: &Options) {
        self.options = self.options.initialized_as(options);
        self.is_initialized = true;
        if let Some(request) = options.initialize_request() {
            self.send(&wire::request("initialize", request));
        }
        self.send_rules();
    }

    /// Allows what these permission rules cover, for the rest of the conversation.
    pub fn allow(&mut self, rules: Vec<String>) {
        if let Err(fault) = self.rules.add(rules) {
            log(format!("warning: the conversation's next process will ask for permission again: {fault}"));
        }
        self.send_rules();
    }

    fn send_rules(&mut self) {
        if let Some(request) = self.rules.request() {
            self.send(&wire::request("apply_flag_settings", request));
        }
    }

    async fn spawn(program: LaunchSpec, lock: Lock, options: Options) -> Result<Self> {
        let command = program.command.clone().unwrap_or_default();
        let unusable = |error| {
            let message = format!("{} could not be run: {error}", command.display());
            Code::StartFailed.fault(message, "Check that it runs in a terminal.")
        };
        let secrets = program.env.iter().filter(|(name, _)| is_named_as_secret(&name.to_string_lossy()));
        let secrets = secrets.map(|(_, value)| value.to_string_lossy().into()).collect();
        let shared = SharedLock { file: &lock.file, marker: &lock.path };
        let (keeper, pid, pipes) = KeeperHandle::for_agent(program, Some(shared)).await.map_err(unusable)?;
        Ok(Self {
            keeper,
            pid,
            input: Writer::new(pipes.stdin).map_err(unusable)?,
            output: Reader::new(pipes.stdout, MAX_LINE).map_err(unusable)?,
            stderr: tokio::spawn(tail(pipes.stderr, secrets)),
            lock,
            exit: watch::Sender::new(None),
            options,
            is_resumed: false,
            is_initialized: false,
            rules: Rules::default(),
        })
    }

    pub fn pid(&self) -> u32 {
        self.pid
    }

    /// How the process ended. The value is set once the whole process tree has gone.
    pub fn exit(&self) -> watch::Receiver<Option<Exit>> {
        self.exit.subscribe()
    }

    /// Whether another process waits for the conversation.
    pub fn has_waiter(&self) -> bool {
        self.lock.has_waiter()
    }

    pub fn send(&mut self, line: &Value) {
        self.input.line(&line.to_string());
        self.input.flush();
    }

    /// The next line of the CLI; `None` once the process has ended. Cancel safe.
    pub async fn next(&mut self) -> Option<Line> {
        let bytes = tokio::select! {
            biased;
            bytes = self.output.line() => bytes,
            _ = self.keeper.wait_for_exit() => timeout(DRAIN_TIMEOUT, self.output.line()).await.ok()?,
        };
        let line = Line::read(&bytes?);
        if let Line::Status { mode: Some(mode), .. } = line {
            self.options.mode = mode;
        }
        Some(line)
    }

    /// Sends a control request between turns, and waits for the reply; `None` if the process ends first.
    async fn request(&mut self, subtype: &str, request: Value) -> Option<Result<Value, String>> {
        self.send(&wire::request(subtype, request));
        loop {
            match self.next().await? {
                Line::Reply { request, outcome } if request == subtype => return Some(outcome),
                _ => {}
            }
        }
    }

    /// Readies an idle process for a run with these options, and says whether that could be done.
    pub async fn adapt(&mut self, options: &Options) -> bool {
        let fits = if self.is_initialized { Options::can_become } else { Options::can_begin };
        if !fits(&self.options, options) {
            return false;
        }
        let changes = [
            (self.options.model != options.model, "set_model", json!({"model": options.model})),
            (self.options.mode != options.mode, "set_permission_mode", json!({"mode": options.mode})),
        ];
        for (differs, subtype, request) in changes {
            if differs && !matches!(self.request(subtype, request).await, Some(Ok(_))) {
                return false;
            }
        }
        self.options.model = options.model.clone();
        self.options.mode = options.mode;
        self.is_resumed |= self.is_initialized;
        if !self.is_initialized {
            self.initialize(options);
        }
        true
    }

    /// Stops the process, and returns when nothing is left of its process tree.
    pub async fn stop(self, how: Stop) -> Ended {
        self.input.abandon();
        let exit = self.keeper.stop(how).await;
        self.exit.send_replace(Some(exit));
        let stderr = timeout(DRAIN_TIMEOUT, self.stderr).await.ok().and_then(Result::ok);
        Ended { exit, stderr: stderr.unwrap_or_default() }
    }
}

impl Ended {
    /// The fault for a process that has ended without being asked to.
    pub fn fault(self) -> Fault {
        let hint = match self.exit {
            _ if self.stderr.contains("root/sudo") => {
                "Run it as a user other than root, or without the bypass."
            }
            Exit::Status(_) => "Its last output may say why. The conversation can be continued.",
            Exit::Signal(_) => "The run may have acted. The conversation can be continued.",
        };
        let message = format!("the Claude CLI {} before it had answered", self.exit);
        Code::Crashed.fault(message, hint).with_stderr(self.stderr)
    }
}

/// Reads a pipe to its end, and returns the last of its text, with `secrets` redacted.
async fn tail(pipe: OwnedFd, secrets: Vec<String>) -> String {
    let Ok(mut pipe) = Receiver::from_owned_fd(pipe) else { return String::new() };
    // Twice as much is kept as is returned, so that the returned text has no secret that was cut in two.
    let mut bytes = Vec::with_capacity(4 * STDERR_TAIL_LEN);
    while pipe.read_buf(&mut bytes).await.is_ok_and(|len| len > 0) {
        bytes.drain(..bytes.len().saturating_sub(2 * STDERR_TAIL_LEN));
    }
    let text = Secrets::new(&secrets).redact(&String::from_utf8_lossy(&bytes));
    text[text.ceil_char_boundary(text.len().saturating_sub(STDERR_TAIL_LEN))..].trim().to_owned()
}
