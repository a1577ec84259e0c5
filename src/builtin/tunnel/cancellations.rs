//! Delivers each cancellation to the calls that it names.
//!
//! Chats reuse ids, so an id names a call only together with its session. A cancellation without a session is
//! ignored, because it could end another chat's call.

use tokio::sync::broadcast;
use tokio::sync::broadcast::error::RecvError;

use crate::mcp::json;

const CHANNEL_CAPACITY: usize = 256;

#[derive(Clone)]
struct Cancellation {
    session: String,
    /// The id of the call, or `None` to cancel every call of the session.
    id: Option<String>,
}

pub struct Cancellations(broadcast::Sender<Cancellation>);

impl Cancellations {
    pub fn new() -> Self {
        Self(broadcast::Sender::new(CHANNEL_CAPACITY))
    }

    pub fn cancel(&self, session: Option<&str>, id: Option<&str>) {
        if let Some(session) = session {
            // Sending fails only if no call is open.
            let _ = self.0.send(Cancellation { session: session.into(), id: id.map(Into::into) });
        }
    }

    /// Resolves when the call is cancelled. Cancellations from before the first poll of the future are not
    /// seen.
    pub async fn cancelled(&self, session: Option<&str>, id: &str) {
        let Some(session) = session else { return std::future::pending().await };
        let mut cancellations = self.0.subscribe();
        let is_match = |received: Result<Cancellation, RecvError>| {
            received.is_ok_and(|received| {
                received.session == session && received.id.is_none_or(|of| json::is_same(&of, id))
            })
        };
        while !is_match(cancellations.recv().await) {}
    }
}
