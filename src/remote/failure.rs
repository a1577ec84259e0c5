//! The ways in which a request to a remote server fails, and what each says about the request's session. This
//! module does no I/O.

use reqwest::StatusCode;

use crate::fault::Fault;
use crate::mcp::compose::INVALID_REQUEST;
use crate::mcp::json::Object;

/// The JSON-RPC errors that the SDKs' transports give for an unknown session.
const TRANSPORT_ERRORS: [i32; 3] = [INVALID_REQUEST, -32000, -32001];

pub enum Failure {
    /// The server answered with a status other than success, or with an error that has no request's id.
    Status {
        status: StatusCode,
        /// The JSON-RPC error in the response's body.
        error: Option<String>,
        /// Whether the response's body contains the word "session".
        mentions_session: bool,
        fault: Box<Fault>,
    },
    /// The server answered 401, and no renewal of the token has helped.
    Unauthorized(Fault),
    Other(Fault),
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        Self::Other(fault)
    }
}

impl Failure {
    pub fn fault(self) -> Fault {
        match self {
            Self::Status { fault, .. } => *fault,
            Self::Unauthorized(fault) | Self::Other(fault) => fault,
        }
    }

    pub fn status(&self) -> Option<StatusCode> {
        match self {
            Self::Status { status, .. } => Some(*status),
            Self::Unauthorized(_) => Some(StatusCode::UNAUTHORIZED),
            Self::Other(_) => None,
        }
    }

    /// Whether the server says that it does not know the session. The specification prescribes 404 for that,
    /// but many servers answer 400.
    pub fn is_lost_session(&self) -> bool {
        matches!(
            self,
            Self::Status { status: StatusCode::NOT_FOUND, .. }
                | Self::Status { status: StatusCode::BAD_REQUEST, mentions_session: true, .. }
        )
    }
}

/// An answer that some servers give in a session that they have lost. A tool that has run can cause the same
/// answer, so it proves nothing until a ping is refused too.
pub struct Refusal {
    status: StatusCode,
    /// The code and the message of the JSON-RPC error.
    error: Option<(i32, String)>,
}

impl Refusal {
    pub fn of(outcome: &Result<String, Failure>) -> Option<Self> {
        let (status, error) = match outcome {
            Ok(reply) => (StatusCode::OK, Some(Object::parse(reply)?.get("error")?)),
            Err(Failure::Status { status, error, .. }) => (*status, error.as_deref()),
            Err(failure) => (failure.status()?, None),
        };
        let error = error.and_then(Object::parse);
        let error = error.and_then(|it| Some((it.code()?, it.string("message")?.to_lowercase())));
        let is_about_session = error.as_ref().is_some_and(|(code, message)| {
            TRANSPORT_ERRORS.contains(code) || message.contains("session") || message.contains("initializ")
        });
        // Any other 5xx comes from a proxy, or from a server that is down and may still have the session.
        let is_refusal = status.is_client_error()
            || status == StatusCode::INTERNAL_SERVER_ERROR
            || status.is_success() && is_about_session;
        is_refusal.then_some(Self { status, error })
    }

    /// Whether a ping has met the same obstacle.
    pub fn resembles(&self, ping: &Self) -> bool {
        self.status == ping.status && (!self.status.is_success() || self.error == ping.error)
    }

    /// Whether the server has turned the request away just as it has the ping, and so has not run it. A 500
    /// never shows that: the call itself may have brought the server down.
    pub fn shows_undelivered(&self, ping: &Self) -> bool {
        (self.status, &self.error) == (ping.status, &ping.error) && !self.status.is_server_error()
    }
}
