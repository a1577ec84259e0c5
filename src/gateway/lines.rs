//! A session's lines: one connection to the supervisor for each tool in use, which lasts as long as
//! that tool's process. The next call opens another, and that is all there is to reconnecting.

use std::pin::pin;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use rustc_hash::FxHashMap;

use super::calls::Stage;
use super::client::Sink;
use super::{Event, Session};
use crate::catalog::entry::CatalogEntry;
use crate::config::caller::Caller;
use crate::config::entry::{Share, Start};
use crate::control::client::{self, Found};
use crate::control::frame::{self, Kind};
use crate::control::protocol::Request;
use crate::fault::{Code, Fault, Result};
use crate::io::Writer;
use crate::io::connection::Connection;
use crate::mcp::compose;
use crate::mcp::json::Object;
use crate::mcp::revision::Era;
use crate::server_id::ServerId;
use crate::state_dir::StateDir;

/// How often to try when a process or the supervisor ends just as we attach, and the pause between.
const ATTACH_TRIES: usize = 5;
const ATTACH_PAUSE: Duration = Duration::from_millis(20);

#[derive(Default)]
enum Link {
    #[default]
    None,
    Opening {
        passive: bool,
    },
    Open {
        connection: Connection,
        server: Era,
        /// Its last frame was `Closed`. If it ends otherwise, the supervisor has died or has dropped us.
        was_closed: bool,
    },
}

#[derive(Default)]
pub struct Line {
    link: Link,
    /// What this client has in flight to the tool.
    pub calls: usize,
    pub bytes: usize,
}

impl Line {
    /// Where to write, and the era of the server there.
    pub fn open(&mut self) -> Option<(&mut Writer, Era)> {
        match &mut self.link {
            Link::Open { connection, server, .. } => Some((&mut connection.writer, *server)),
            _ => None,
        }
    }

    pub fn is_full(&self) -> bool {
        matches!(&self.link, Link::Open { connection, .. } if connection.writer.is_full())
    }

    /// Sends a frame that means nothing to any other process than the one at the end of this line.
    pub fn send(&mut self, kind: Kind, number: u64, body: &str) {
        if let Some((writer, _)) = self.open() {
            kind.write(writer.batch(), number, body);
        }
    }

    pub fn flush(&mut self) {
        if let Some((writer, _)) = self.open() {
            writer.flush();
        }
    }
}

/// The next frames on any line, beginning at one that `turn` picks. They are read on the session's own task,
/// since a hand-over from another would show in the time of a call.
pub fn poll(
    lines: &mut FxHashMap<ServerId, Line>,
    turn: usize,
    context: &mut Context,
) -> Poll<(ServerId, Option<Bytes>)> {
    let first = turn / 4 % lines.len().max(1);
    let mut poll = |(tool, line): (&ServerId, &mut Line)| {
        let Link::Open { connection, .. } = &mut line.link else { return None };
        let Poll::Ready(frames) = pin!(connection.reader.frames(frame::whole)).poll(context) else {
            return None;
        };
        Some((tool.clone(), frames))
    };
    let ready = lines.iter_mut().skip(first).find_map(&mut poll);
    ready.or_else(|| lines.iter_mut().take(first).find_map(poll)).map_or(Poll::Pending, Poll::Ready)
}

impl Session {
    pub(super) fn line(&mut self, tool: &ServerId) -> &mut Line {
        self.lines.entry(tool.clone()).or_default()
    }

    /// Has a line opened, unless there is one. A `passive` one starts no on-demand tool.
    pub(super) fn connect(&mut self, offer: &CatalogEntry, passive: bool) {
        let line = self.line(&offer.id);
        if matches!(line.link, Link::None) {
            line.link = Link::Opening { passive };
            let may_summon =
                offer.start == Start::OnDemand && !passive && !self.source.state.hold(&offer.id).exists();
            let (state, id, caller) = (self.source.state.clone(), offer.id.clone(), self.caller.clone());
            let on_pipes = matches!(self.client.sink, Sink::Pipe(_));
            let (attachment, events) =
                (Attachment { state, id, caller, passive, on_pipes, may_summon }, self.events.clone());
            self.spawn(async move {
                let outcome = attachment.attach().await;
                let _ = events.send(Event::Attached(attachment.id, outcome)).await;
            });
        }
    }

    pub(super) fn tell_own_processes(&mut self, kind: Kind, body: &str) {
        for (id, line) in &mut self.lines {
            if self.catalog.entry(id).is_some_and(|offer| offer.share == Share::Client) {
                line.send(kind, 0, body);
            }
        }
    }

    pub(super) fn attached(&mut self, tool: &ServerId, outcome: Result<(Connection, Era)>) {
        match outcome {
            Ok((connection, server)) => {
                self.line(tool).link = Link::Open { connection, server, was_closed: false };
                self.greet(tool, server);
            }
            Err(fault) => {
                let fault = if fault.code == Code::SchemaDrift {
                    fault
                } else {
                    fault.with_code(Code::ToolUnavailable)
                };
                if matches!(std::mem::take(&mut self.line(tool).link), Link::Opening { passive: false }) {
                    self.waiting_for(tool).into_iter().for_each(|number| self.fail_call(number, &fault));
                    self.subscriptions_refused(tool, &fault);
                }
            }
        }
        self.link_changed(tool, false);
    }

    pub(super) fn read_frames(&mut self, tool: &ServerId, frames: Option<Bytes>) {
        let Some(Line { link: Link::Open { server, was_closed, .. }, .. }) = self.lines.get_mut(tool) else {
            return;
        };
        let Some(frames) = frames else {
            let was_closed = *was_closed;
            self.line_ended(tool, was_closed);
            return self.link_changed(tool, true);
        };
        let server = *server;
        for frame in frame::frames(&frames) {
            if frame.kind == Kind::Closed
                && let Link::Open { was_closed, .. } = &mut self.line(tool).link
            {
                *was_closed = true;
            }
            self.read_frame(tool, server, &frame);
        }
    }

    fn link_changed(&mut self, tool: &ServerId, has_ended: bool) {
        self.tend_subscriptions_soon(has_ended);
        self.waiting_for(tool).into_iter().for_each(|number| self.send(number));
    }

    fn waiting_for(&self, tool: &ServerId) -> Vec<u64> {
        self.calls_to(tool)
            .into_iter()
            .filter(|number| matches!(self.calls[number].stage, Stage::Waiting))
            .collect()
    }

    /// Tells a process what this client has asked of those before it.
    fn greet(&mut self, tool: &ServerId, server: Era) {
        self.renew_subscriptions(tool);
        let Some(handshake) = &self.client.handshake else { return };
        let has_roots =
            Object::parse(&handshake.capabilities).is_some_and(|said| said.get("roots").is_some());
        if handshake.log_level.is_some() {
            self.line(tool).send(Kind::WantLogs, 0, "");
        }
        // It started before its client could be asked, and was given the directory instead.
        if has_roots
            && server == Era::Handshake
            && self.catalog.entry(tool).is_some_and(|o| o.share == Share::Client)
        {
            self.line(tool).send(
                Kind::Notify,
                0,
                &compose::notification("notifications/roots/list_changed", "{}"),
            );
        }
    }

    fn line_ended(&mut self, tool: &ServerId, was_closed: bool) {
        if let Link::Open { connection, .. } = std::mem::take(&mut self.line(tool).link) {
            connection.writer.abandon();
        }
        self.withdraw_questions_from(tool);
        let hint = "The call may have acted: check before repeating it.";
        let lost =
            Code::UnknownResult.fault(format!("the supervisor went away while {tool} had the call"), hint);
        for number in self.calls_to(tool) {
            match self.calls.get_mut(&number).filter(|call| call.is_at_server()) {
                Some(call) if was_closed && matches!(call.stage, Stage::Sent) => call.stage = Stage::Waiting,
                Some(_) => self.fail_call(number, &lost),
                None => {}
            }
        }
    }
}

struct Attachment {
    state: StateDir,
    id: ServerId,
    caller: Caller,
    passive: bool,
    on_pipes: bool,
    may_summon: bool,
}

impl Attachment {
    async fn attach(&self) -> Result<(Connection, Era)> {
        let mut latest = None;
        for _ in 0..ATTACH_TRIES {
            let supervisor = match self.may_summon {
                true => client::connect_or_start(&self.state).await?,
                false => match client::find(&self.state).await? {
                    Found::Supervisor(supervisor) => supervisor,
                    Found::Vacant(_) => return Err(Fault::not_running(&self.id)),
                },
            };
            let request = Request::Attach {
                id: self.id.clone(),
                passive: self.passive,
                on_pipes: self.on_pipes,
                caller: self.caller.clone(),
            };
            match supervisor.attach(request).await {
                Ok(Some(line)) => return Ok(line),
                Err(fault) if fault.code != Code::UnknownResult => return Err(fault),
                failure => latest = failure.err(),
            }
            tokio::time::sleep(ATTACH_PAUSE).await;
        }
        Err(latest.unwrap_or_else(|| Fault::not_running(&self.id)))
    }
}
