//! The frames that a mux composes for a client.

use super::output::{ClientId, Output};
use crate::control::frame::Kind;
use crate::fault::Fault;
use crate::mcp::json;

pub fn send(out: &mut impl Output, client: ClientId, kind: Kind, number: u64, body: &str) {
    if let Some(buffer) = out.client_buffer(client) {
        kind.write(buffer, number, body);
    }
}

pub fn fail(out: &mut impl Output, client: ClientId, call: u64, fault: &Fault) {
    send(out, client, Kind::Failed, call, &json::text(fault));
}

/// Passes a notification on, unless the client is too far behind. `subscription` is 0 for none.
pub fn notify(out: &mut impl Output, client: ClientId, subscription: u64, line: &str) {
    if !out.is_client_full(client) {
        send(out, client, Kind::Notice, subscription, line);
    }
}
