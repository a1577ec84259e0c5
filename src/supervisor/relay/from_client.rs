//! What a relay does with a frame from a gateway.

use tokio::time::Instant;

use super::Relay;
use super::calls::{ClientId, Waiter};
use crate::control::frame::{Frame, Kind};
use crate::fault::{Code, Fault};
use crate::io::Writer;
use crate::mcp::revision::Era;
use crate::stream::BUDGET;

impl Relay {
    pub(super) fn read_client(&mut self, client: ClientId, frame: &Frame) {
        // A request that goes unanswered here is known to its gateway as never delivered.
        if self.stdin.is_none() || !self.clients.contains_key(&client) {
            return;
        }
        match frame.kind {
            Kind::Request => match self.obstacle() {
                Some(fault) => self.fail(client, frame.number, &fault),
                None => {
                    let id = self.calls.open(Waiter::Client { client, call: frame.number });
                    self.pass_on(frame, itoa::Buffer::new().format(id));
                }
            },
            Kind::Cancel => {
                for id in self.calls.cancel(client, Some(frame.number), Instant::now()) {
                    self.pass_on(frame, &id.to_string());
                }
                self.last_work = Instant::now();
            }
            Kind::Answer
                if self.questions.get(&frame.number).is_some_and(|question| question.client == client) =>
            {
                let question = self.questions.remove(&frame.number).expect("it has just been seen");
                self.pass_on(frame, &question.id);
            }
            Kind::Notify => self.pass_on(frame, ""),
            Kind::Subscribe => self.subscribe(client, frame.number, frame.text("")),
            Kind::Unsubscribe => self.unsubscribe(client, Some(frame.number)),
            Kind::WantLogs => self.turn_logs_on(),
            _ => {}
        }
    }

    fn obstacle(&self) -> Option<Fault> {
        if self.stdin.as_ref().is_some_and(Writer::is_full) {
            let message =
                format!("{} has not read the last {} MiB that it was sent", self.name.id, BUDGET >> 20);
            return Some(
                Code::ToolUnavailable.fault(message, "The call was not delivered; repeat it later."),
            );
        }
        self.refusal.clone()
    }

    fn pass_on(&mut self, frame: &Frame, id: &str) {
        if let Some(stdin) = &mut self.stdin {
            frame.fill(stdin.batch(), [id.as_bytes(); 2]);
            stdin.batch().push(b'\n');
        }
    }

    /// The level is one for the whole process, so it is set to everything and each gateway filters.
    fn turn_logs_on(&mut self) {
        let has_levels = self.server.as_ref().is_some_and(|server| server.offers("logging"));
        if self.era() == Era::Handshake && has_levels && !std::mem::replace(&mut self.wants_logs, true) {
            self.own_request(Waiter::Nobody, "logging/setLevel", r#""level":"debug""#);
        }
    }
}
