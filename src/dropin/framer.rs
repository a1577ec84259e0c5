//! Translates between a window's lines and the frames of a process that it shares. Does no I/O.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::proxy::SHARED_ROOTS;
use crate::control::frame::{self, EXTRA, Ending, Frame, ID, Kind};
use crate::fault::Fault;
use crate::mcp::compose::{self, CANCELLED, INITIALIZED, ROOTS_CHANGED};
use crate::mcp::id::Id;
use crate::mcp::message::{self, Message, Request};
use crate::mcp::salvage::Remains;
use crate::mcp::splice::Splice;

/// A request that the window has sent, by its JSON texts.
struct Open {
    id: String,
    /// What names the request in notifications: its progress token, or for a `subscriptions/listen` its id.
    token: String,
}

#[derive(Default)]
pub struct Framer {
    /// A process that serves several directories must not take one window's roots for its own.
    hides_roots: bool,
    last_number: u64,
    open: FxHashMap<u64, Open>,
    /// The number of each subscription, by URI.
    subscriptions: BTreeMap<String, u64>,
    /// Lines for the window, as if from the server.
    pub lines: Vec<u8>,
    pub stderr: Vec<u8>,
    pub ending: Option<Ending>,
}

impl Framer {
    pub fn new(hides_roots: bool) -> Self {
        Self { hides_roots, ..Self::default() }
    }

    /// Appends the frames for the window's `lines` to `out`. The messages of a batch go one by one.
    pub fn encode(&mut self, lines: &[u8], out: &mut Vec<u8>) {
        for line in message::lines(lines) {
            match message::batch(line) {
                Some(items) => items.into_iter().for_each(|item| self.encode_one(item.as_bytes(), out)),
                None => self.encode_one(line, out),
            }
        }
    }

    fn encode_one(&mut self, line: &[u8], out: &mut Vec<u8>) {
        match message::parse(line) {
            Ok((_, Message::Request(request))) => self.encode_request(&request, out),
            Ok((text, Message::Response { id, .. })) => {
                if let Ok(number) = id.parse() {
                    Kind::Answer.write_spliced(out, number, Splice::new(text).cut(id, ID));
                }
            }
            Ok((text, Message::Notification { method, params })) => {
                match (method.as_ref(), params.get("requestId")) {
                    (CANCELLED, Some(id)) => {
                        for (number, _) in self.open.extract_if(|_, open| Id::of(&open.id) == Id::of(id)) {
                            Kind::Cancel.write_spliced(out, number, Splice::new(text).cut(id, ID));
                        }
                    }
                    (INITIALIZED, _) => Kind::Initialized.write(out, 0, text),
                    (ROOTS_CHANGED, _) if self.hides_roots => {}
                    (ROOTS_CHANGED, _) => Kind::RootsChanged.write(out, 0, text),
                    _ => Kind::Notify.write(out, 0, text),
                }
            }
            Err(flaw) => self.answer(Remains::of_line(line).request_id(), Err(&flaw.as_error())),
        }
    }

    fn encode_request(&mut self, request: &Request, out: &mut Vec<u8>) {
        let Request { line, id, method, params, .. } = request;
        let progress_token = params.object("_meta").and_then(|meta| meta.get("progressToken"));
        let mut splice = Splice::new(line);
        splice.cut(id, ID);
        if let Some(token) = progress_token {
            splice.cut(token, EXTRA);
        }
        self.last_number += 1;
        let uri = || params.string("uri").unwrap_or_default().into_owned();
        match method.as_ref() {
            "initialize" => {
                if let Some(capabilities) = params.object("capabilities").filter(|_| self.hides_roots) {
                    splice.amend(&capabilities, |name| name == "roots", "");
                }
                Kind::Initialize.write_spliced(out, self.last_number, &splice);
            }
            "resources/subscribe" if self.subscriptions.contains_key(&uri()) => {
                return self.answer(id, Ok("{}"));
            }
            "resources/subscribe" => {
                self.subscriptions.insert(uri(), self.last_number);
                Kind::Subscribe.write(out, self.last_number, &uri());
            }
            "resources/unsubscribe" => {
                if let Some(number) = self.subscriptions.remove(&uri()) {
                    Kind::Unsubscribe.write(out, number, "");
                    self.close(number, Ok("{}"));
                }
                return self.answer(id, Ok("{}"));
            }
            _ => Kind::Request.write_spliced(out, self.last_number, &splice),
        }
        let token = progress_token.filter(|_| method != "subscriptions/listen").unwrap_or(id);
        self.open.insert(self.last_number, Open { id: (*id).into(), token: token.into() });
    }

    /// `frames` holds one or more whole frames.
    pub fn decode(&mut self, frames: &[u8]) {
        for frame in frame::frames(frames) {
            match frame.kind {
                Kind::Reply => self
                    .open
                    .remove(&frame.number)
                    .into_iter()
                    .for_each(|it| pass(&mut self.lines, &frame, &it.id)),
                Kind::Progress => self
                    .open
                    .get(&frame.number)
                    .into_iter()
                    .for_each(|it| pass(&mut self.lines, &frame, &it.token)),
                Kind::ServerRequest | Kind::Withdrawn | Kind::Notice => {
                    pass(&mut self.lines, &frame, &frame.number.to_string())
                }
                Kind::Failed => {
                    self.close(frame.number, Err(&compose::fault_in_words(&Fault::of_call(frame.body))));
                }
                Kind::Subscribed if frame.body.is_empty() => self.close(frame.number, Ok("{}")),
                Kind::Subscribed => {
                    self.subscriptions.retain(|_, number| *number != frame.number);
                    self.close(frame.number, Err(&frame.text("")));
                }
                Kind::Roots => {
                    self.lines.extend((compose::notification(SHARED_ROOTS, &frame.text("")) + "\n").bytes())
                }
                Kind::Stderr => self.stderr.extend_from_slice(frame.body),
                Kind::Closed => self.ending = serde_json::from_slice(frame.body).ok(),
                _ => {}
            }
        }
    }

    fn close(&mut self, number: u64, outcome: Result<&str, &str>) {
        if let Some(open) = self.open.remove(&number) {
            self.answer(&open.id, outcome);
        }
    }

    fn answer(&mut self, id: &str, outcome: Result<&str, &str>) {
        self.lines.extend((compose::response(id, outcome) + "\n").bytes());
    }
}

fn pass(lines: &mut Vec<u8>, frame: &Frame, id: &str) {
    frame.fill(lines, [id.as_bytes(), b""]);
    lines.push(b'\n');
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_that_this_build_cannot_read_still_answers_its_call() {
        for body in [r#"{"code":"OF_A_LATER_BUILD","message":"it failed","hint":""}"#, "[]"] {
            let (mut framer, mut frames) = (Framer::default(), Vec::new());
            framer.encode(br#"{"id":"mine","method":"tools/call"}"#, &mut Vec::new());
            Kind::Failed.write(&mut frames, 1, body);
            framer.decode(&frames);
            let reply: serde_json::Value = serde_json::from_slice(&framer.lines).unwrap();
            assert_eq!([&reply["id"], &reply["error"]["data"]["code"]], ["mine", "UNKNOWN_RESULT"]);
        }
    }
}
