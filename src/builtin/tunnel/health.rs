//! Serves `health.sock`, which reports that the tunnel runs and whether a recent poll has succeeded.

use std::path::{Path, PathBuf};
use std::time::Duration;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use serde_json::{Value, json};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::watch;
use tokio::time::{Instant, timeout};

use crate::fault::{Code, Fault, Result};
use crate::io::connection::Address;
use crate::receipt::Connection;
use crate::state_dir;
use crate::stderr::log;

/// How long the socket is held back for the first poll, so that the receipt of `start` can report a wrong
/// key.
const FIRST_POLL_TIMEOUT: Duration = Duration::from_secs(3);

pub enum PollStatus {
    Pending,
    Succeeded(Instant),
    Failed(String),
}

impl PollStatus {
    fn readiness(&self, max_age: Duration) -> Value {
        let reason = match self {
            Self::Succeeded(when) if when.elapsed() <= max_age => {
                return json!({"connection": Connection::Verified});
            }
            Self::Succeeded(when) => format!("no poll has succeeded for {} s", when.elapsed().as_secs()),
            Self::Pending => "the first poll has not been answered yet".into(),
            Self::Failed(why) => why.clone(),
        };
        json!({"connection": Connection::Unverified, "reason": reason})
    }
}

/// The health endpoint. Dropping it removes its socket.
pub struct Health {
    socket: PathBuf,
    status: watch::Sender<PollStatus>,
    max_age: Duration,
}

impl Health {
    /// Fails if another tunnel listens on the socket: two tunnels would each receive only some of the
    /// commands.
    pub async fn new(folder: &Path, max_age: Duration) -> Result<Self> {
        let socket = folder.join("health.sock");
        state_dir::create_private(folder)?;
        let address = Address::of(&socket).map_err(|error| Fault::io("use", &socket, error))?;
        if UnixStream::connect(&address.path).await.is_ok() {
            let message = format!("another tunnel listens on {}", socket.display());
            return Err(Code::Busy.fault(message, "Stop it with whatever started it."));
        }
        state_dir::remove(&socket)?;
        Ok(Self { socket, status: watch::Sender::new(PollStatus::Pending), max_age })
    }

    /// Records the outcome of a poll. Only a change is logged, so a long outage takes one line.
    pub fn record(&self, status: PollStatus) {
        match (&*self.status.borrow(), &status) {
            (PollStatus::Pending | PollStatus::Failed(_), PollStatus::Succeeded(_)) => log("connected"),
            (PollStatus::Failed(before), PollStatus::Failed(now)) if before == now => {}
            (_, PollStatus::Failed(why)) => log(format!("not connected: {why}")),
            _ => {}
        }
        self.status.send_replace(status);
    }

    /// Serves the socket. Returns only if listening fails.
    pub async fn serve(&self) -> Result<()> {
        let mut status = self.status.subscribe();
        let max_age = self.max_age;
        let _ = timeout(FIRST_POLL_TIMEOUT, status.wait_for(|status| !matches!(status, PollStatus::Pending)))
            .await;
        let readyz = async move || {
            ([(CONTENT_TYPE, "application/json")], status.borrow().readiness(max_age).to_string())
        };
        let pages = Router::new().route("/readyz", get(readyz)).route("/healthz", get(async || "live"));
        let serve = async {
            let listener = UnixListener::bind(&Address::of(&self.socket)?.path)?;
            axum::serve(listener, pages).await
        };
        serve.await.map_err(|error| Fault::io("listen on", &self.socket, error))
    }
}

impl Drop for Health {
    fn drop(&mut self) {
        let _ = state_dir::remove(&self.socket);
    }
}
