//! What a relay does with a line from its server.

use tokio::time::Instant;

use super::calls::{ClientId, Owner, Waiter};
use super::{Question, Relay, Unanswered};
use crate::config::entry::Share;
use crate::control::frame::{EXTRA, ID, Kind};
use crate::fault::{Code, Fault};
use crate::mcp::compose;
use crate::mcp::json::Object;
use crate::mcp::message::{self, Flaw, Message, Request};
use crate::mcp::salvage::{self, Remains};
use crate::mcp::splice::Splice;
use crate::stream::{BUDGET, Chunk};

const MAX_QUESTIONS: usize = 256;

/// One of our ids, which a careless server may hand back as a string.
pub(super) fn our_id(id: &str) -> Option<u64> {
    id.trim_matches('"').parse().ok()
}

impl Relay {
    pub(super) fn read_server(&mut self, batch: Chunk) {
        match batch {
            Chunk::Overlong { head, tail } => {
                self.log.write(&head);
                self.give_up_on(Remains::of_ends(&head, &tail), &Flaw::TooLong);
            }
            Chunk::Lines(lines) => message::lines(&lines).for_each(|line| self.read_line(line)),
        }
    }

    fn read_line(&mut self, line: &[u8]) {
        let flaw = match message::parse(line) {
            Ok((text, message)) => return self.read_message(text, message),
            Err(flaw) => flaw,
        };
        // A server of the one revision that has batches may send one unasked.
        let batch = message::batch(line).unwrap_or_default();
        let batch: Option<Vec<_>> = batch.iter().map(|item| message::parse(item.as_bytes()).ok()).collect();
        if let Some(batch) = batch.filter(|batch| !batch.is_empty()) {
            return batch.into_iter().for_each(|(text, message)| self.read_message(text, message));
        }
        match salvage::behind_noise(line) {
            Some((text, message)) => {
                self.log.write(&line[..line.len() - text.len()]);
                self.read_message(text, message);
            }
            None => {
                self.log.write(line);
                self.give_up_on(Remains::of_line(line), &flaw);
            }
        }
    }

    fn read_message(&mut self, line: &str, message: Message) {
        match message {
            Message::Response { id, outcome } => self.read_response(line, id, outcome),
            Message::Notification { method, params } => self.read_notification(line, &method, &params),
            Message::Request(request) => self.read_question(&request),
        }
    }

    fn read_response(&mut self, line: &str, id: &str, outcome: Result<&str, &str>) {
        match our_id(id).and_then(|id| self.calls.close(id)) {
            Some(Waiter::Client { client, call }) => {
                let mut reply = Splice::new(line);
                reply.cut(id, ID);
                if let Some(members) = outcome.ok().and_then(|result| result.strip_prefix('{')) {
                    reply.cut(&members[..0], EXTRA);
                }
                self.last_work = Instant::now();
                match self.writer(client).filter(|writer| writer.has_room_for(line.len())) {
                    Some(writer) => Kind::Reply.write_spliced(writer.batch(), call, &reply),
                    None => self.fail(client, call, &Fault::unread(&self.name.id, BUDGET)),
                }
            }
            Some(Waiter::Own { method, reply }) => {
                let refused = |error| Unanswered::Error { method, error: self.log.redact(error) };
                let _ = reply.send(outcome.map(str::to_owned).map_err(refused));
            }
            Some(Waiter::Topic(uri)) => self.topic_answered(&uri, outcome.err()),
            Some(Waiter::Nobody) => {}
            // An error that names no request is all that a server says of one that it cannot parse.
            None if our_id(id).is_none() => self.log.write(line.as_bytes()),
            None => {}
        }
    }

    /// Ends whatever waited for a message that cannot be passed on.
    fn give_up_on(&mut self, remains: Remains, flaw: &Flaw) {
        let Some(id) = &remains.id else { return };
        if remains.has_method {
            return self.refuse_question(id, &format!("the request {flaw}"));
        }
        // Without this a server's JSON log line could pass for a reply.
        if !remains.has_outcome {
            return;
        }
        let problem = format!("a reply that {flaw}");
        match our_id(id).and_then(|id| self.calls.close(id)) {
            Some(Waiter::Client { client, call }) => {
                let (code, hint) = match flaw {
                    Flaw::TooLong => (Code::ResultTooLarge, "The call has run. Ask for less."),
                    _ => (Code::UnknownResult, "The call may have acted. The reply is in the tool's log."),
                };
                self.fail(client, call, &code.fault(format!("{} sent {problem}", self.name.id), hint));
            }
            Some(Waiter::Own { method, reply }) => {
                drop(reply.send(Err(Unanswered::Error { method, error: problem })))
            }
            Some(Waiter::Topic(uri)) => {
                self.topic_answered(&uri, Some(&compose::error(compose::INTERNAL_ERROR, problem)))
            }
            Some(Waiter::Nobody) | None => {}
        }
    }

    fn read_notification(&mut self, line: &str, method: &str, params: &Object) {
        match method {
            "notifications/progress" => {
                let Some(token) = params.get("progressToken") else { return };
                if let Some((client, call)) = our_id(token).and_then(|id| self.calls.get(id)?.client())
                    && let Some(writer) = self.writer(client).filter(|writer| !writer.is_full())
                {
                    Kind::Progress.write_spliced(writer.batch(), call, Splice::new(line).cut(token, ID));
                }
            }
            "notifications/cancelled" => {
                self.read_cancellation(line, params.get("requestId").unwrap_or_default())
            }
            "notifications/tools/list_changed" | "notifications/prompts/list_changed" => {
                self.signals.list_changed.notify_one();
            }
            "notifications/resources/list_changed" => {
                self.signals.list_changed.notify_one();
                let notice = compose::notification(method, "{}");
                for client in Vec::from_iter(self.clients.keys().copied()) {
                    self.tell_client(client, Kind::Notice, 0, &notice);
                }
            }
            "notifications/resources/updated" => self.topic_updated(line, params),
            "notifications/subscriptions/acknowledged" => self.topic_acknowledged(params),
            _ => {
                if method == "notifications/message" {
                    self.log.write(line.as_bytes());
                }
                // With no call in flight it can concern only a client that has been the only one.
                let client = match self.calls.owner(Instant::now()) {
                    Owner::Only(client) => client,
                    Owner::Nobody if self.client_count == 1 => 1,
                    Owner::Nobody | Owner::Unclear => return,
                };
                self.tell_client(client, Kind::Notice, 0, line);
            }
        }
    }

    fn read_cancellation(&mut self, line: &str, id: &str) {
        let withdrawn = self.questions.extract_if(|_, question| question.id == id).next();
        if let Some((number, Question { client, .. })) = withdrawn
            && let Some(writer) = self.writer(client)
        {
            Kind::Withdrawn.write_spliced(writer.batch(), number, Splice::new(line).cut(id, ID));
        }
    }

    fn read_question(&mut self, request: &Request) {
        let id = request.id;
        let own_client = self
            .clients
            .keys()
            .next()
            .copied()
            .filter(|_| self.name.share() == Share::Client && self.clients.len() == 1);
        match (request.method.as_ref(), &self.root) {
            ("ping", _) => return self.tell_server(&compose::response(id, Ok("{}"))),
            ("roots/list", Some(root)) if own_client.is_none() => {
                return self.tell_server(&compose::response(id, Ok(&compose::roots(root))));
            }
            _ => {}
        }
        match own_client.map_or_else(|| self.calls.owner(Instant::now()), Owner::Only) {
            _ if self.questions.len() >= MAX_QUESTIONS => {
                self.refuse_question(id, "too many questions are open")
            }
            Owner::Only(client) => self.ask(client, request),
            Owner::Nobody | Owner::Unclear => {
                let why = format!(
                    "chatloop-tools cannot tell which client's call this {} belongs to. \
                     `share = \"client\"` in the entry of {} solves that.",
                    request.method, self.name.id
                );
                self.log.write(why.as_bytes());
                self.refuse_question(id, &why);
            }
        }
    }

    fn ask(&mut self, client: ClientId, request: &Request) {
        let number = self.calls.next_id();
        let Some(writer) = self.writer(client).filter(|writer| !writer.is_full()) else {
            return self.refuse_question(request.id, "the client has gone or is not reading");
        };
        Kind::ServerRequest.write_spliced(
            writer.batch(),
            number,
            Splice::new(request.line).cut(request.id, ID),
        );
        self.questions.insert(number, Question { client, id: request.id.to_owned() });
    }
}
