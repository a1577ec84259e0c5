//! Connects to the supervisor, and starts one if none runs.

use std::time::Duration;

use rustix::io::Errno;
use tokio::time::sleep;

use super::protocol::{Greeting, Hello, PROTOCOL, Reply, Request};
use super::supervisor_lock::SupervisorLock;
use super::upgrade;
use crate::fault::{Code, Fault, Result};
use crate::io::awake::timeout;
use crate::io::connection::Connection;
use crate::io::{Reader, pipes};
use crate::mcp::revision::Era;
use crate::process::detach;
use crate::state_dir::StateDir;

/// How long a supervisor may stay silent. A busy supervisor sends `Working` twice a second.
const TIMEOUT: Duration = Duration::from_secs(15);
const RETRY: Duration = Duration::from_millis(5);
/// A killed supervisor's socket can outlast its lock by a moment. A socket that still accepts after this many tries
/// with the lock free belongs to another program.
const FOREIGN_LISTENER_TRIES: u32 = 40;

pub enum Found {
    Supervisor(Box<Client>),
    /// No supervisor runs, and none can start while this lock is held.
    Vacant(SupervisorLock),
}

pub struct Client {
    pub greeting: Greeting,
    pub connection: Connection,
}

pub async fn find(state: &StateDir) -> Result<Found> {
    timeout(TIMEOUT, search(state)).await.unwrap_or_else(|| Err(silent(state)))
}

/// Retries until it has the lock or a greeting. The lock's holder may not be listening yet, may be exiting, or may be a
/// command that runs without a supervisor.
async fn search(state: &StateDir) -> Result<Found> {
    let mut sightings = 0;
    loop {
        let lock = SupervisorLock::try_take(state)?;
        match (lock, Connection::open(&state.socket()).await) {
            (_, Err(error)) if matches!(Errno::from_io_error(&error), Some(Errno::MFILE | Errno::NFILE)) => {
                let hint = "Raise the limit on open files (`ulimit -n`).";
                let message = format!("the supervisor cannot be reached: {error}");
                return Err(Code::ManagerUnavailable.fault(message, hint));
            }
            (Some(lock), Err(_)) => return Ok(Found::Vacant(lock)),
            (Some(_), Ok(_)) if sightings == FOREIGN_LISTENER_TRIES => return Err(foreign_listener(state)),
            (Some(_), Ok(_)) => sightings += 1,
            (None, Ok(mut connection)) => match connection.receive().await {
                Some(Ok(greeting)) => return Ok(Found::Supervisor(Client { greeting, connection }.into())),
                Some(Err(_)) => return Err(foreign_listener(state)),
                None => {}
            },
            (None, Err(_)) => {}
        }
        sleep(RETRY).await;
    }
}

/// As [`find`], but starts a supervisor if none runs.
pub async fn connect_or_start(state: &StateDir) -> Result<Client> {
    let attempts = async {
        loop {
            match search(state).await? {
                Found::Supervisor(client) => return Ok(*client),
                Found::Vacant(lock) => start_supervisor(state, lock).await?,
            }
        }
    };
    timeout(TIMEOUT, attempts).await.unwrap_or_else(|| Err(silent(state)))
}

async fn start_supervisor(state: &StateDir, lock: SupervisorLock) -> Result<()> {
    let failed = |why: String| {
        let hint = "Run `chatloop-tools supervise` to see it start in the foreground.";
        Code::ManagerUnavailable.fault(format!("the supervisor could not be started: {why}"), hint)
    };
    let report = detach::supervisor(state, lock.lock).and_then(|report| Reader::new(report, 1 << 16));
    let line = report.map_err(|error| failed(error.to_string()))?.line().await.unwrap_or_default();
    let outcome =
        serde_json::from_slice::<Result<()>>(&line).map_err(|_| failed("it exited at once".into()))?;
    outcome.map_err(|fault| match fault.code {
        Code::IncompatibleVersion => fault,
        _ => fault.with_code(Code::ManagerUnavailable),
    })
}

impl Client {
    /// Sends the connection's one request, and returns the final reply.
    pub async fn ask(&mut self, request: Request, working: impl FnMut(String)) -> Result<Reply> {
        if !request.works_across_versions() {
            upgrade::check_protocol(&self.greeting)?;
        }
        self.connection.send(&Hello { protocol: PROTOCOL, request });
        self.reply(working).await
    }

    async fn reply(&mut self, mut working: impl FnMut(String)) -> Result<Reply> {
        let pid = self.greeting.pid;
        let hint = "Run `chatloop-tools status` to see what came of it.";
        loop {
            return match timeout(TIMEOUT, self.connection.receive()).await {
                Some(Some(Ok(Reply::Working(on)))) => {
                    working(on);
                    continue;
                }
                Some(Some(Ok(Reply::Refused(fault)))) => Err(fault),
                Some(Some(Ok(reply))) => Ok(reply),
                Some(_) => Err(Code::UnknownResult
                    .fault(format!("the supervisor (pid {pid}) left without answering"), hint)),
                None => {
                    Err(Code::Timeout
                        .fault(format!("the supervisor (pid {pid}) has stopped answering"), hint))
                }
            };
        }
    }

    /// Attaches this connection to a server, after which it carries frames. Returns the connection and the server's
    /// era.
    pub async fn attach(mut self, request: Request) -> Result<Option<(Connection, Era)>> {
        let mut reply = self.ask(request, drop).await?;
        if matches!(reply, Reply::SendPipes) {
            self.connection = pipes::send(self.connection).map_err(|error| {
                Code::UnknownResult.fault(format!("no connection could be opened: {error}"), "Try again.")
            })?;
            reply = self.reply(drop).await?;
        }
        Ok(if let Reply::Attached(era) = reply { Some((self.connection, era)) } else { None })
    }

    /// Waits until the supervisor closes the connection, which is the last thing that it does before it exits.
    pub async fn closed(mut self) {
        timeout(TIMEOUT, self.connection.reader.line()).await;
    }
}

fn foreign_listener(state: &StateDir) -> Fault {
    Code::IncompatibleVersion.fault(
        format!(
            "another program, such as the npm package's supervisor, listens on {}",
            state.socket().display()
        ),
        "Stop it with its own commands, or use another state directory.",
    )
}

fn silent(state: &StateDir) -> Fault {
    Code::ManagerUnavailable.fault(
        format!("whatever holds {} has not answered for {} s", state.lock().display(), TIMEOUT.as_secs()),
        "If the supervisor is frozen, continue or kill it; its pid is in events.jsonl. \
         If it has run out of open files, close some clients.",
    )
}
