//! What a session does with a frame from a server's line.

use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::Session;
use super::bridge::{self, Crossing};
use super::calls::{Call, Stage, Verb};
use super::client::{LogLevel, Route};
use super::lists::List;
use crate::audit::record::Outcome;
use crate::catalog::resources::interface_uris;
use crate::control::frame::{EXTRA, Frame, Kind};
use crate::fault::Fault;
use crate::mcp::json::{self, Object};
use crate::mcp::message::{self, Message};
use crate::mcp::revision::{Era, meta};
use crate::mcp::splice::Splice;
use crate::server_id::ServerId;
use crate::stream::BUDGET;

impl Session {
    pub(super) fn read_frame(&mut self, tool: &ServerId, server: Era, frame: &Frame) {
        match frame.kind {
            Kind::Reply => self.read_reply(server, frame),
            Kind::Failed => {
                if let Ok(fault) = serde_json::from_slice(frame.body) {
                    self.fail_call(frame.number, &fault);
                }
            }
            Kind::Progress => {
                let Some(call) = self.calls.get_mut(&frame.number) else { return };
                call.prolong();
                if let (Stage::Sent, Some(token)) = (&call.stage, call.request.token()) {
                    self.client
                        .notify_with(Route::About(call.request.id()), |out| frame.fill(out, [token, b""]));
                }
            }
            Kind::Question => self.read_question(tool, frame),
            Kind::Withdrawn => self.read_withdrawal(tool, frame),
            Kind::Subscribed => self.subscription_answered(frame.number, &frame.text("")),
            Kind::Notice if frame.number != 0 => self.resource_updated(frame.number, &frame.text("")),
            Kind::Notice => self.read_notice(tool, &frame.text("")),
            _ => {}
        }
    }

    /// Nearly every reply needs only its id, and is not parsed here at all.
    fn read_reply(&mut self, server: Era, frame: &Frame) {
        let Some(call) = self.calls.get(&frame.number) else { return };
        if !self.client.has_room_for(frame.body.len()) {
            return self.fail_call(frame.number, &Fault::unread(&call.offer.id, BUDGET));
        }
        let crossing = Crossing::between(call.era, server);
        let is_plain = matches!(call.stage, Stage::Sent)
            && call.verb != Verb::Read
            && !may_have_links(call, frame.body)
            && !may_have_failed(frame);
        match bridge::shortcut(crossing, frame.body, frame.holes[EXTRA]).filter(|_| is_plain) {
            Some(members) => {
                let call = self.close_call(frame.number, Outcome::Ok).expect("it has just been seen");
                let id = call.request.id();
                self.client.respond_with(id, |out| frame.fill(out, [id, members.as_bytes()]));
            }
            None => self.conclude(frame.number, crossing, frame.text("0")),
        }
    }

    /// Delivers a reply that needs reading.
    pub(super) fn conclude(&mut self, number: u64, crossing: Crossing, line: String) {
        if let Some(Call { stage: Stage::Parked(parked), .. }) = self.calls.get_mut(&number) {
            parked.outcome = Some(Ok(line));
            return;
        }
        let Ok((_, Message::Response { id, outcome })) = message::parse(line.as_bytes()) else { return };
        let (mut splice, mut has_failed) = (Splice::new(&line), outcome.is_err());
        match outcome.map(Object::parse).map_err(Object::parse) {
            Ok(Some(result)) => {
                has_failed = result.get("isError") == Some("true");
                if crossing == Crossing::ToStateless
                    && result.string("resultType").as_deref() == Some("input_required")
                {
                    return self.read_input_requests(number, &result);
                }
                bridge::result(&mut splice, crossing, &result, self.calls[&number].verb == Verb::Read);
                self.qualify_links(number, &mut splice, &result);
            }
            Err(Some(error)) => {
                if let Err(fault) = bridge::error(&mut splice, crossing, &error) {
                    return self.fail_call(number, &fault);
                }
            }
            Ok(None) | Err(None) => {}
        }
        let Some(call) = self.close_call(number, if has_failed { Outcome::Error } else { Outcome::Ok })
        else {
            return;
        };
        splice.replace(id, call.request.id_text().to_owned());
        self.client.respond_with(call.request.id(), |out| _ = splice.write(out));
    }

    /// Makes every URI in a result one that the client can read through us.
    fn qualify_links(&mut self, number: u64, splice: &mut Splice, result: &Object) {
        let call = &self.calls[&number];
        let objects = |key| result.items(key).into_iter().filter_map(Object::parse);
        let in_messages = objects("messages").filter_map(|message| message.object("content"));
        let blocks = objects("content").chain(objects("contents")).chain(in_messages);
        let uris =
            blocks.filter_map(|block| block.get("uri").or_else(|| block.object("resource")?.get("uri")));
        for written in uris.chain(interface_uris(result.text.unwrap_or_default())) {
            if call.verb == Verb::Read && json::is_same(written, &call.own_name) {
                if !json::is_same(written, call.request.name()) {
                    splice.replace(written, call.request.name().to_owned());
                }
            } else if let Some(uri) = json::string(written) {
                let outward = self.resources.link(&call.offer.id, &uri);
                if outward != uri {
                    splice.replace(written, json::text(&outward));
                }
            }
        }
    }

    fn read_notice(&mut self, tool: &ServerId, line: &str) {
        let Ok((_, Message::Notification { method, params })) = message::parse(line.as_bytes()) else {
            return;
        };
        match method.as_ref() {
            "notifications/resources/list_changed" => self.announce(List::Resources),
            "notifications/message" => {
                let level = LogLevel::parse(params.get("level")).unwrap_or(LogLevel::Debug);
                if self.log_threshold(tool).is_some_and(|threshold| level >= threshold) {
                    self.client.notify(Route::Current, line);
                }
            }
            _ if self.client.handshake.is_some() => self.client.notify(Route::Current, line),
            _ => {}
        }
    }

    /// The least level that the client wants from a tool. A stateless one wants logs only during a call
    /// that asks for them.
    fn log_threshold(&self, tool: &ServerId) -> Option<LogLevel> {
        if let Some(handshake) = &self.client.handshake {
            return handshake.log_level.or(Some(LogLevel::Debug));
        }
        let calls =
            self.calls.values().filter(|call| call.offer.id == *tool && matches!(call.stage, Stage::Sent));
        calls.filter_map(|call| LogLevel::parse(call.request.parse().1.get(meta::LOG_LEVEL))).min()
    }
}

fn may_have_links(call: &Call, reply: &[u8]) -> bool {
    static SIGNS: LazyLock<[Finder; 2]> = LazyLock::new(|| [r#""uri""#, r#""ui:"#].map(Finder::new));
    call.offer.has_resources && SIGNS.iter().any(|sign| sign.find(reply).is_some())
}

fn may_have_failed(reply: &Frame) -> bool {
    static SIGN: LazyLock<Finder> = LazyLock::new(|| Finder::new(r#""isError""#));
    let is_true = |at| json::first_of_value(&reply.body[at + SIGN.needle().len()..]) == Some(b't');
    reply.holes[EXTRA].is_none() || SIGN.find_iter(reply.body).any(is_true)
}
