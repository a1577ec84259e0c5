//! How a call ends when no reply ends it: it fails, is cancelled, or runs out of time.

use tokio::time::Instant;

use super::Session;
use super::calls::{Call, Stage, Verb};
use crate::audit::record::Outcome;
use crate::control::frame::{ID, Kind};
use crate::fault::{Code, Fault};
use crate::mcp::compose;
use crate::mcp::json::{self, Object};
use crate::mcp::splice::Splice;

impl Session {
    pub(super) fn fail_call(&mut self, number: u64, fault: &Fault) {
        if let Some(Call { stage: Stage::Parked(parked), .. }) = self.calls.get_mut(&number) {
            parked.outcome.get_or_insert(Err(fault.clone()));
            return;
        }
        let Some(call) = self.close_call(number, Outcome::Failed(fault.code)) else { return };
        self.drop_questions_of(number, &call);
        // An earlier round has been delivered, so repeating the call is not known to be safe.
        let code = if fault.code == Code::ToolUnavailable && call.rounds > 0 {
            Code::UnknownResult
        } else {
            fault.code
        };
        match (call.verb, fault.clone().with_code(code)) {
            (Verb::Tool, fault) if code != Code::InvalidArgument => {
                self.client.fail_tool(call.request.id_text(), call.era, &fault);
            }
            (_, fault) => self.client.reject(call.request.id_text(), &fault),
        }
    }

    /// `id` is a slice of `notification`, which goes on to the server.
    pub(super) fn cancel_call(&mut self, notification: &str, id: &str) {
        let is_meant =
            |call: &Call| json::is_same(call.request.id_text(), id) && call.returned_state().is_none();
        let Some(number) =
            self.calls.iter().filter(|(_, call)| is_meant(call)).map(|(&number, _)| number).min()
        else {
            return;
        };
        self.recall(number, notification);
        if let Some(call) = self.close_call(number, Outcome::Cancelled) {
            self.drop_questions_of(number, &call);
            self.client.never_respond(call.request.id());
        }
    }

    /// Sends `cancellation` to the server, if that has the call.
    fn recall(&mut self, number: u64, cancellation: &str) {
        let call = &self.calls[&number];
        let id = Object::parse(cancellation).and_then(|message| message.object("params")?.get("requestId"));
        if let Some(((writer, _), id)) =
            self.lines.get_mut(&call.offer.id).and_then(|line| line.open()).zip(id)
            && call.is_at_server()
        {
            Kind::Cancel.write_spliced(writer.batch(), number, Splice::new(cancellation).cut(id, ID));
            self.has_recalled = true;
        }
    }

    pub(super) fn expire_calls(&mut self) {
        let now = Instant::now();
        let expired = self.calls.iter().filter(|(_, call)| call.deadline <= now).map(|(&number, _)| number);
        for number in expired.collect::<Vec<_>>() {
            self.recall(number, &compose::cancellation(0, "timed out"));
            if let Some(fault) = expiry(&self.calls[&number]) {
                self.fail_call(number, &fault);
            } else if let Some(call) = self.close_call(number, Outcome::Failed(Code::Timeout)) {
                self.drop_questions_of(number, &call);
            }
        }
        if let Some(next) = self.calls.values().map(|call| call.deadline).min() {
            self.wake_at(next);
        }
    }
}

/// What its client is told when its time is up. `None` if that has had an answer, and waits for no other.
fn expiry(call: &Call) -> Option<Fault> {
    let (id, limit) = (&call.offer.id, humantime::format_duration(call.offer.call_timeout));
    Some(match call.stage {
        Stage::Waiting => Code::ToolUnavailable.fault(
            format!("{id} was not ready within {limit}"),
            format!("The call was not delivered. See `chatloop-tools status {id}`."),
        ),
        Stage::Sent | Stage::Asking(_) => Code::Timeout.fault(
            format!("{id} gave no answer and no progress for {limit}, so the call was cancelled"),
            "It may have acted: check before repeating it. `call_timeout` in the entry sets the limit.",
        ),
        Stage::Confirming(None) => {
            Code::Denied.fault(format!("nobody confirmed the call within {limit}"), "It was not delivered.")
        }
        Stage::Parked(_) | Stage::Confirming(Some(_)) => return None,
    })
}
