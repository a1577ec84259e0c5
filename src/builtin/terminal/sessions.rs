//! Sends requests to the sessions' hosts, and starts a host for a session that has none. This side holds no
//! state that a crash could lose.

use std::collections::HashMap;
use std::fs;
use std::io::ErrorKind::{ConnectionRefused, NotFound, WouldBlock};
use std::path::Path;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout};

use super::name::Name;
use super::paths::Paths;
use super::protocol::{CANCEL, Closed, Description, Envelope, Open, Reply, Request};
use super::tmux;
use crate::fault::{Code, Fault, Result};
use crate::io::connection::Connection;
use crate::state_dir;

const MAX_SESSIONS: usize = 256;
const MAX_RECORDED_NAMES: usize = 1000;
/// How long to wait for a host. A healthy host sends progress far more often than this.
const HOST_TIMEOUT: Duration = Duration::from_secs(30);
/// The pause between attempts to connect to a host that is starting.
const RETRY_PAUSE: Duration = Duration::from_millis(2);

pub struct Sessions {
    pub paths: Paths,
    /// One lock for each session, held until a request has been written, so that calls reach the host in the
    /// order in which they arrived.
    locks: Mutex<HashMap<Name, Weak<tokio::sync::Mutex<()>>>>,
}

/// A request that has been sent to a host and awaits its final reply.
pub struct PendingRequest {
    name: Name,
    connection: Connection,
    /// A sentence to put before the `note` of the host's report, about something that the host cannot know.
    note_prefix: Option<String>,
}

impl PendingRequest {
    fn new(name: &Name, mut connection: Connection, request: Request, wait: Duration) -> Self {
        connection.send(&Envelope { version: request.version(), wait, request });
        Self { name: name.clone(), connection, note_prefix: None }
    }

    /// Waits for the next reply, which may be progress. This method is cancel safe.
    pub async fn next(&mut self) -> Result<Reply> {
        let hint = "A command may have acted: check before repeating it. `close` clears the session.";
        let lost = |code: Code, how| Err(code.fault(format!("session {} {how}", self.name), hint));
        match timeout(HOST_TIMEOUT, self.connection.receive()).await {
            Ok(Some(Ok(Reply::Failed(fault)))) => Err(fault),
            Ok(Some(Ok(Reply::Report(mut report)))) => {
                if let Some(note_prefix) = &self.note_prefix {
                    report.prefix_note(note_prefix);
                }
                Ok(Reply::Report(report))
            }
            Ok(Some(Ok(reply))) => Ok(reply),
            Ok(_) => lost(Code::UnknownResult, "ended without an answer"),
            Err(_) => lost(Code::Timeout, "does not answer"),
        }
    }

    pub async fn final_reply(mut self) -> Result<Reply> {
        loop {
            match self.next().await? {
                Reply::Progress(_) => {}
                reply => return Ok(reply),
            }
        }
    }

    pub async fn cancel(mut self) {
        self.connection.send(&CANCEL);
        self.connection.writer.close(HOST_TIMEOUT).await;
    }
}

fn unknown(name: &Name) -> Fault {
    let hint = "`list` shows the sessions, and `run` or `open` starts one.";
    Code::UnknownSession.fault(format!("there is no session {name}"), hint)
}

/// Creates an empty file for `name` in `folder`, and removes the oldest files beyond the limit.
fn record_name(folder: &Path, name: &Name) -> Result<()> {
    let file = folder.join(name);
    state_dir::create_private(folder)?;
    fs::write(&file, "").map_err(|error| Fault::io("write", &file, error))?;
    state_dir::keep_newest(folder, MAX_RECORDED_NAMES)
}

impl Sessions {
    pub fn new(paths: Paths) -> Self {
        Self { paths, locks: Mutex::default() }
    }

    async fn lock(&self, name: &Name) -> tokio::sync::OwnedMutexGuard<()> {
        let lock = {
            let mut locks = self.locks.lock();
            locks.retain(|_, lock| lock.strong_count() > 0);
            let lock = locks.get(name).and_then(Weak::upgrade).unwrap_or_default();
            locks.insert(name.clone(), Arc::downgrade(&lock));
            lock
        };
        lock.lock_owned().await
    }

    /// Returns `None` if no host listens under the name.
    async fn connect(&self, name: &Name) -> Result<Option<Connection>> {
        let socket = self.paths.socket(name);
        let deadline = Instant::now() + HOST_TIMEOUT;
        loop {
            match Connection::open(&socket).await {
                Ok(connection) => return Ok(Some(connection)),
                Err(error) if matches!(error.kind(), NotFound | ConnectionRefused) => return Ok(None),
                Err(error) if error.kind() == WouldBlock && Instant::now() < deadline => {
                    sleep(RETRY_PAUSE).await
                }
                Err(error) => return Err(Fault::io("connect to", &socket, error)),
            }
        }
    }

    pub async fn request(&self, name: &Name, request: Request, wait: Duration) -> Result<PendingRequest> {
        let _lock = self.lock(name).await;
        let connection = self.connect(name).await?.ok_or_else(|| unknown(name))?;
        Ok(PendingRequest::new(name, connection, request, wait))
    }

    pub async fn open(&self, name: &Name, open: Open, wait: Duration) -> Result<PendingRequest> {
        let _lock = self.lock(name).await;
        let connection = match self.connect(name).await? {
            Some(connection) => connection,
            None if open.has_location => self.start_host(name).await?,
            None => self.start_local_host(name).await?,
        };
        if open.has_location && !open.launch.is_direct() {
            record_name(&self.paths.remote_names, name)?;
        }
        Ok(PendingRequest::new(name, connection, Request::Open(open), wait))
    }

    /// Sends a `run` request. If the session has no host, first opens the local shell that `open` describes.
    pub async fn run(
        &self,
        name: &Name,
        request: Request,
        wait: Duration,
        open: impl FnOnce() -> Result<Open>,
    ) -> Result<PendingRequest> {
        let _lock = self.lock(name).await;
        if let Some(connection) = self.connect(name).await? {
            return Ok(PendingRequest::new(name, connection, request, wait));
        }
        let open = open()?;
        let note_prefix = self.new_shell_note(name, &open);
        PendingRequest::new(name, self.start_local_host(name).await?, Request::Open(open), Duration::ZERO)
            .final_reply()
            .await?;
        let connection = self.connect(name).await?.ok_or_else(|| unknown(name))?;
        Ok(PendingRequest { note_prefix, ..PendingRequest::new(name, connection, request, wait) })
    }

    /// Returns the note that says that `run` has started a new shell, which the caller might mistake for one
    /// that it had set up. A caller's first default shell needs no note.
    fn new_shell_note(&self, name: &Name, open: &Open) -> Option<String> {
        if self.paths.used_names.join(name).exists() {
            return Some(open.launch.replacement_note());
        }
        let is_named = open.close_when_idle.is_none();
        is_named.then(|| {
            format!("Session {name} was not open, so this is a new shell in {}.", open.launch.directory())
        })
    }

    /// Starts a host for a local shell, unless the name's last shell was remote: a command meant for another
    /// machine must never run on this one.
    async fn start_local_host(&self, name: &Name) -> Result<Connection> {
        if self.paths.remote_names.join(name).exists() {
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
        state_dir::create_private(&self.paths.sessions)?;
        if self.paths.names().len() >= MAX_SESSIONS && self.list().await.len() >= MAX_SESSIONS {
            let message = format!("{MAX_SESSIONS} sessions are open, which is the limit");
            return Err(Code::StartFailed.fault(message, "`close` some of those that `list` shows."));
        }
        state_dir::remove(&self.paths.remote_names.join(name))?;
        tmux::new_session(&self.paths, name).await?;
        record_name(&self.paths.used_names, name)?;
        let deadline = Instant::now() + HOST_TIMEOUT;
        while Instant::now() < deadline {
            match self.connect(name).await? {
                Some(connection) => return Ok(connection),
                None => sleep(RETRY_PAUSE).await,
            }
        }
        let hint = "Check the limits on processes, terminals and open files (`ulimit -a`).";
        Err(Code::StartFailed.fault(format!("the pane of session {name} did not start"), hint))
    }

    pub async fn list(&self) -> Vec<Description> {
        let describe = async |name: Name| {
            let connection = self.connect(&name).await.ok()??;
            match PendingRequest::new(&name, connection, Request::Describe, Duration::ZERO)
                .final_reply()
                .await
            {
                Ok(Reply::Described(description)) => Some(description),
                _ => None,
            }
        };
        join_all(self.paths.names().into_iter().map(describe)).await.into_iter().flatten().collect()
    }

    pub async fn close(&self, name: &Name) -> Result<Closed> {
        state_dir::remove(&self.paths.used_names.join(name))?;
        if let Ok(Reply::Closed(closed)) =
            self.request(name, Request::Close, Duration::ZERO).await?.final_reply().await
        {
            return Ok(closed);
        }
        tmux::kill_session(&self.paths, name).await?;
        let note = "It did not answer, so its pane was killed. Its processes were not seen to end.".into();
        Ok(Closed { session: name.clone(), closed: true, note })
    }
}
