//! Reaches the sessions' hosts, and starts one where there is none. It keeps nothing that a crash could lose.

use std::collections::HashMap;
use std::fs;
use std::io::ErrorKind::{ConnectionRefused, NotFound, WouldBlock};
use std::path::Path;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::{Instant, sleep, timeout};

use super::name::Name;
use super::places::Places;
use super::protocol::{CANCEL, Closed, Description, Envelope, Open, Reply, Request, VERSION};
use super::tmux;
use crate::fault::{Code, Fault, Result};
use crate::io::connection::Connection;
use crate::state_dir;

const MAX_SESSIONS: usize = 256;
const MAX_REMEMBERED: usize = 1000;
/// A host that works says something far more often.
const MAX_SILENCE: Duration = Duration::from_secs(30);
/// How often a host that is starting is tried.
const RETRY: Duration = Duration::from_millis(2);

pub struct Sessions {
    pub places: Places,
    /// Held until a request is written, so that calls reach a host in the order in which they reached us.
    turns: Mutex<HashMap<Name, Weak<tokio::sync::Mutex<()>>>>,
}

/// A request that a host has.
pub struct Asked {
    name: Name,
    connection: Connection,
    /// What the host cannot know, for the `note` of its report.
    preface: Option<String>,
}

impl Asked {
    fn new(name: &Name, mut connection: Connection, request: Request, wait: Duration) -> Self {
        connection.send(&Envelope { version: VERSION, wait, request });
        Self { name: name.clone(), connection, preface: None }
    }

    /// The next reply, which may be progress. Cancel safe.
    pub async fn next(&mut self) -> Result<Reply> {
        let hint = "A command may have acted: check before repeating it. `close` clears the session.";
        let lost = |code: Code, how| Err(code.fault(format!("session {} {how}", self.name), hint));
        match timeout(MAX_SILENCE, self.connection.receive()).await {
            Ok(Some(Ok(Reply::Failed(fault)))) => Err(fault),
            Ok(Some(Ok(Reply::Report(mut report)))) => {
                if let Some(preface) = &self.preface {
                    report.note = format!("{preface} {}", report.note).trim_end().into();
                }
                Ok(Reply::Report(report))
            }
            Ok(Some(Ok(reply))) => Ok(reply),
            Ok(_) => lost(Code::UnknownResult, "ended without an answer"),
            Err(_) => lost(Code::Timeout, "does not answer"),
        }
    }

    pub async fn last(mut self) -> Result<Reply> {
        loop {
            match self.next().await? {
                Reply::Progress(_) => {}
                reply => return Ok(reply),
            }
        }
    }

    pub async fn cancel(mut self) {
        self.connection.send(&CANCEL);
        self.connection.writer.close(MAX_SILENCE).await;
    }
}

fn unknown(name: &Name) -> Fault {
    let hint = "`list` shows the sessions, and `run` or `open` starts one.";
    Code::UnknownSession.fault(format!("there is no session {name}"), hint)
}

fn remember(folder: &Path, name: &Name) -> Result<()> {
    let file = folder.join(name);
    state_dir::create_private(folder)?;
    fs::write(&file, "").map_err(|error| Fault::io("write", &file, error))?;
    state_dir::all_but_newest(folder, MAX_REMEMBERED).iter().try_for_each(|old| state_dir::remove(old))
}

impl Sessions {
    pub fn new(places: Places) -> Self {
        Self { places, turns: Mutex::default() }
    }

    async fn turn(&self, name: &Name) -> tokio::sync::OwnedMutexGuard<()> {
        let turn = {
            let mut turns = self.turns.lock().expect("no holder panics");
            turns.retain(|_, turn| turn.strong_count() > 0);
            let turn = turns.get(name).and_then(Weak::upgrade).unwrap_or_default();
            turns.insert(name.clone(), Arc::downgrade(&turn));
            turn
        };
        turn.lock_owned().await
    }

    /// `None` if no host has the name.
    async fn connect(&self, name: &Name) -> Result<Option<Connection>> {
        let (socket, deadline) = (self.places.socket(name), Instant::now() + MAX_SILENCE);
        loop {
            match Connection::open(&socket).await {
                Ok(connection) => return Ok(Some(connection)),
                Err(error) if matches!(error.kind(), NotFound | ConnectionRefused) => return Ok(None),
                Err(error) if error.kind() == WouldBlock && Instant::now() < deadline => sleep(RETRY).await,
                Err(error) => return Err(Fault::io("connect to", &socket, error)),
            }
        }
    }

    pub async fn ask(&self, name: &Name, request: Request, wait: Duration) -> Result<Asked> {
        let _turn = self.turn(name).await;
        let connection = self.connect(name).await?.ok_or_else(|| unknown(name))?;
        Ok(Asked::new(name, connection, request, wait))
    }

    pub async fn open(&self, name: &Name, open: Open, wait: Duration) -> Result<Asked> {
        let _turn = self.turn(name).await;
        let connection = match self.connect(name).await? {
            Some(connection) => connection,
            None if open.is_placed => self.start_host(name).await?,
            None => self.start_local_host(name).await?,
        };
        if open.is_placed && !open.launch.is_direct() {
            remember(&self.places.remote_names, name)?;
        }
        Ok(Asked::new(name, connection, Request::Open(open), wait))
    }

    /// A name that has no session first gets the one that `open` describes.
    pub async fn run(
        &self,
        name: &Name,
        request: Request,
        wait: Duration,
        open: impl FnOnce() -> Result<Open>,
    ) -> Result<Asked> {
        let _turn = self.turn(name).await;
        if let Some(connection) = self.connect(name).await? {
            return Ok(Asked::new(name, connection, request, wait));
        }
        let open = open()?;
        let preface = self.introduction(name, &open);
        Asked::new(name, self.start_local_host(name).await?, Request::Open(open), Duration::ZERO)
            .last()
            .await?;
        let connection = self.connect(name).await?.ok_or_else(|| unknown(name))?;
        Ok(Asked { preface, ..Asked::new(name, connection, request, wait) })
    }

    /// A caller may take a shell that `run` starts for one that it has set up, unless it is its own first.
    fn introduction(&self, name: &Name, open: &Open) -> Option<String> {
        if self.places.used_names.join(name).exists() {
            return Some(open.launch.replacement_note());
        }
        let is_named = open.close_when_idle.is_none();
        is_named.then(|| {
            format!("Session {name} was not open, so this is a new shell in {}.", open.launch.directory())
        })
    }

    /// A command that is meant for another machine must never run on this one.
    async fn start_local_host(&self, name: &Name) -> Result<Connection> {
        if self.places.remote_names.join(name).exists() {
            return Err(Code::UnknownSession.fault(
                format!(
                    "session {name} is not open, and its last shell was not a local one, so nothing was run"
                ),
                "`open` it again with its `driver`, which may be `local`.",
            ));
        }
        self.start_host(name).await
    }

    async fn start_host(&self, name: &Name) -> Result<Connection> {
        state_dir::create_private(&self.places.sessions)?;
        if self.places.names().len() >= MAX_SESSIONS && self.list().await.len() >= MAX_SESSIONS {
            let message = format!("{MAX_SESSIONS} sessions are open, which is the limit");
            return Err(Code::StartFailed.fault(message, "`close` some of those that `list` shows."));
        }
        state_dir::remove(&self.places.remote_names.join(name))?;
        tmux::new_session(&self.places, name).await?;
        remember(&self.places.used_names, name)?;
        let deadline = Instant::now() + MAX_SILENCE;
        while Instant::now() < deadline {
            match self.connect(name).await? {
                Some(connection) => return Ok(connection),
                None => sleep(RETRY).await,
            }
        }
        let hint = "Check the limits on processes, terminals and open files (`ulimit -a`).";
        Err(Code::StartFailed.fault(format!("the pane of session {name} did not start"), hint))
    }

    pub async fn list(&self) -> Vec<Description> {
        let describe = async |name: Name| {
            let connection = self.connect(&name).await.ok()??;
            match Asked::new(&name, connection, Request::Describe, Duration::ZERO).last().await {
                Ok(Reply::Described(description)) => Some(description),
                _ => None,
            }
        };
        join_all(self.places.names().into_iter().map(describe)).await.into_iter().flatten().collect()
    }

    pub async fn close(&self, name: &Name) -> Result<Closed> {
        state_dir::remove(&self.places.used_names.join(name))?;
        if let Ok(Reply::Closed(closed)) = self.ask(name, Request::Close, Duration::ZERO).await?.last().await
        {
            return Ok(closed);
        }
        tmux::kill_session(&self.places, name).await?;
        let note = "It did not answer, so its pane was killed. Its processes were not seen to end.".into();
        Ok(Closed { session: name.clone(), closed: true, note })
    }
}
