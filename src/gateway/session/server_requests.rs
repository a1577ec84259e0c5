//! The requests (elicitation, sampling, roots) that the client has been sent and has yet to answer.
//!
//! How a server's request reaches the client depends on the eras of both:
//!
//! | server | client of the handshake era | stateless client |
//! |---|---|---|
//! | handshake era | relayed as it is, in `from_server` | returned as `input_required`, in `parking` |
//! | stateless | sent as a request, in `input_rounds` | passes through as a result |
//!
//! A profile's `ask` is the gateway's own request, in `confirmation`.

use std::collections::BTreeMap;

use super::call::CallId;
use super::client;
use super::output::{Output, Route};
use crate::control::frame::{Frame, ID, Kind};
use crate::mcp::compose::{self, INVALID_REQUEST};
use crate::mcp::json::Object;
use crate::mcp::splice::Splice;
use crate::server_id::ServerId;

const CALL_ENDED: &str = "the call has ended";

/// Who waits for the client's answer.
pub enum PendingRequest {
    /// A server of the handshake era. `number` is the supervisor's for the request.
    Relayed {
        server: ServerId,
        number: u64,
    },
    /// A call to a stateless server. `key` is the server's key for the request, as JSON.
    Input {
        call: CallId,
        key: String,
    },
    Confirmation {
        call: CallId,
    },
}

#[derive(Default)]
pub struct ServerRequests {
    /// By the ids that the client knows.
    pending: BTreeMap<u64, PendingRequest>,
    last_id: u64,
}

impl ServerRequests {
    /// Sends the client the request that `compose` makes for a new id.
    pub fn send(
        &mut self,
        out: &mut impl Output,
        pending: PendingRequest,
        compose: impl FnOnce(u64) -> String,
    ) {
        self.last_id += 1;
        self.pending.insert(self.last_id, pending);
        client::send(out, Route::AnyRequest, &compose(self.last_id));
    }

    /// Ends the request that the client has answered under `id`.
    pub fn take(&mut self, id: &str) -> Option<PendingRequest> {
        self.pending.remove(&id.parse().ok()?)
    }

    /// Passes on a server's cancellation of its own request.
    pub fn on_cancelled(&mut self, out: &mut impl Output, sender: &ServerId, frame: &Frame) {
        let cancelled = self.pending.extract_if(.., |_, pending| {
            matches!(pending, PendingRequest::Relayed { server, number } if server == sender && *number == frame.number)
        });
        for (id, _) in cancelled {
            client::send(out, Route::AnyRequest, &frame.text(&id.to_string()));
        }
    }

    pub fn withdraw_for_call(&mut self, out: &mut impl Output, ended: CallId) {
        self.withdraw(out, |pending| match pending {
            PendingRequest::Input { call, .. } | PendingRequest::Confirmation { call } => *call == ended,
            PendingRequest::Relayed { .. } => false,
        });
    }

    pub fn withdraw_from_server(&mut self, out: &mut impl Output, sender: &ServerId) {
        self.withdraw(
            out,
            |pending| matches!(pending, PendingRequest::Relayed { server, .. } if server == sender),
        );
    }

    /// Cancels requests at the client and refuses them at their server, so that neither side is left waiting.
    fn withdraw(&mut self, out: &mut impl Output, is_moot: impl Fn(&PendingRequest) -> bool) {
        for (id, pending) in self.pending.extract_if(.., |_, pending| is_moot(pending)) {
            client::send(out, Route::AnyRequest, &compose::cancellation(id, CALL_ENDED));
            if let PendingRequest::Relayed { server, number } = pending {
                refuse_as_ended(out, &server, number);
            }
        }
    }
}

/// Whether a client with these capabilities may be sent this request; if not, why.
pub fn check_capability(capabilities: &str, method: &str, params: &Object) -> Result<(), String> {
    let declared = |name| Object::parse(capabilities)?.object(name);
    let is_declared = match method {
        "roots/list" => declared("roots").is_some(),
        "sampling/createMessage" => declared("sampling")
            .is_some_and(|sampling| params.get("tools").is_none() || sampling.get("tools").is_some()),
        "elicitation/create" => declared("elicitation").is_some_and(|modes| {
            let mode = params.string("mode").unwrap_or("form".into());
            // Forms were the only mode before there were modes to declare.
            modes.get(&mode).is_some() || mode == "form" && modes.get("url").is_none()
        }),
        _ => false,
    };
    if is_declared { Ok(()) } else { Err(format!("the client does not support this {method}")) }
}

/// Passes the response `line` on to a server, as the answer to its request `number`.
pub fn forward_answer(out: &mut impl Output, server: &ServerId, number: u64, line: &str) {
    if let Some(buffer) = out.upstream_buffer(server)
        && let Some(id) = Object::parse(line).and_then(|response| response.get("id"))
    {
        Kind::Answer.write_spliced(buffer, number, Splice::new(line).cut(id, ID));
    }
}

pub fn answer(out: &mut impl Output, server: &ServerId, number: u64, outcome: Result<&str, &str>) {
    forward_answer(out, server, number, &compose::response(0, outcome));
}

pub fn refuse_as_ended(out: &mut impl Output, server: &ServerId, number: u64) {
    answer(out, server, number, Err(&compose::error(INVALID_REQUEST, CALL_ENDED)));
}
