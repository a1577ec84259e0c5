//! One gateway process, and the calls that are open there.
//!
//! Each call goes in under a number of ours, as its id and as its progress token, and what comes out
//! under that number gets the chat's own back. Whatever has no number, such as a log message, could be
//! about any chat and goes to none.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::io;
use std::process::Stdio;
use std::rc::{Rc, Weak};

use tokio::process::{Child, Command};
use tokio::sync::{mpsc, oneshot};

use super::entry::{self, Variables};
use crate::io::{Reader, Writer};
use crate::mcp::json::Object;
use crate::mcp::message::{self, Message, Request};
use crate::mcp::revision::meta;
use crate::mcp::splice::Splice;
use crate::mcp::{MAX_MESSAGE, compose};
use crate::os::exe;
use crate::stderr::log;
use crate::stream::Chunk;

/// For one call. While the service is this far behind, further ones are dropped.
const MAX_QUEUED_NOTIFICATIONS: usize = 64;

struct PendingCall {
    id: String,
    progress_token: Option<String>,
    notifications: mpsc::Sender<String>,
    response: oneshot::Sender<String>,
}

/// Dropping it closes the gateway's input, which ends it.
pub struct Gateway {
    writer: RefCell<Writer>,
    calls: RefCell<HashMap<u64, PendingCall>>,
    last_number: Cell<u64>,
    has_ended: Cell<bool>,
}

pub enum CallEvent {
    Notification(String),
    Response(String),
    /// The gateway has ended.
    GatewayExited,
}

/// Dropping it before its response cancels it.
pub struct Call {
    gateway: Rc<Gateway>,
    number: u64,
    notifications: mpsc::Receiver<String>,
    response: oneshot::Receiver<String>,
}

impl Gateway {
    pub fn start(variables: &Variables) -> io::Result<Rc<Self>> {
        let mut command = Command::from(exe::this_build()?);
        command.args(["mcp", "--profile", entry::id().as_str()]).env_clear().envs(variables);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).expect("they are piped");
        // With room for what the gateway adds to the largest message.
        let reader = Reader::new(output.into_owned_fd()?, 2 * MAX_MESSAGE)?;
        let (writer, (calls, last_number, has_ended)) =
            (Writer::new(input.into_owned_fd()?)?, Default::default());
        let gateway = Rc::new(Self { writer: writer.into(), calls, last_number, has_ended });
        tokio::task::spawn_local(read_output(Rc::downgrade(&gateway), reader, child));
        Ok(gateway)
    }

    pub fn is_usable(&self) -> bool {
        !self.has_ended.get() && !self.writer.borrow().should_disconnect()
    }

    pub fn send(&self, line: &str) {
        let mut writer = self.writer.borrow_mut();
        writer.line(line);
        writer.flush();
    }

    pub fn call(self: &Rc<Self>, request: &Request) -> Call {
        let number = self.last_number.get() + 1;
        self.last_number.set(number);
        let envelope = Object::parse(request.line).expect("a request is an object");
        let token = request.params.object("_meta").and_then(|meta| meta.get("progressToken"));
        let token = token.filter(|token| message::is_id(token));

        let mut splice = Splice::new(request.line);
        // In front, where the gateway finds it even in a message that it refuses to read.
        splice.amend(&envelope, |name| name == "id", &format!(r#""id":{number}"#));
        if let Some(token) = token {
            splice.replace(token, number.to_string());
        }
        // The tunnel carries no request to a chat, so a handshake must not say that one can be asked.
        if let Some(capabilities) =
            request.params.get("capabilities").filter(|_| request.method == "initialize")
        {
            splice.replace(capabilities, "{}");
        }
        self.send(&splice.finish());

        let ((notify, notifications), (respond, response)) =
            (mpsc::channel(MAX_QUEUED_NOTIFICATIONS), oneshot::channel());
        let (id, progress_token) = (request.id.into(), token.map(Into::into));
        self.calls
            .borrow_mut()
            .insert(number, PendingCall { id, progress_token, notifications: notify, response: respond });
        Call { gateway: self.clone(), number, notifications, response }
    }

    /// `None` for a line that is for no open call.
    fn route(&self, line: &[u8]) -> Option<()> {
        let (line, message) =
            message::parse(line).map_err(|flaw| log(format!("a gateway's line {flaw}"))).ok()?;
        let restored = |alias, own: &str| Splice::new(line).replace(alias, own.to_owned()).finish();
        let mut calls = self.calls.borrow_mut();
        match message {
            Message::Response { id, .. } => {
                let call = calls.remove(&id.parse().ok()?)?;
                call.response.send(restored(id, &call.id)).ok()
            }
            Message::Notification { method, params } if method == "notifications/progress" => {
                let token = params.get("progressToken")?;
                let call = calls.get(&token.parse().ok()?)?;
                call.notifications.try_send(restored(token, call.progress_token.as_ref()?)).ok()
            }
            Message::Notification { params, .. } => {
                let id = params.object("_meta")?.get(meta::SUBSCRIPTION)?;
                let call = calls.get(&id.parse().ok()?)?;
                call.notifications.try_send(restored(id, &call.id)).ok()
            }
            Message::Request(_) => None,
        }
    }
}

async fn read_output(gateway: Weak<Gateway>, mut reader: Reader, mut child: Child) {
    while let Some(batch) = reader.lines().await {
        if let (Some(gateway), Chunk::Lines(lines)) = (gateway.upgrade(), batch) {
            message::lines(&lines).for_each(|line| _ = gateway.route(line));
        }
    }
    if let Some(gateway) = gateway.upgrade() {
        log("a gateway has ended; the next call starts another");
        gateway.has_ended.set(true);
        gateway.calls.take();
    }
    let _ = child.wait().await;
}

impl Call {
    /// Its notices come before its response.
    pub async fn next(&mut self) -> CallEvent {
        match self.notifications.recv().await {
            Some(line) => CallEvent::Notification(line),
            None => self.response.try_recv().map_or(CallEvent::GatewayExited, CallEvent::Response),
        }
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        if self.gateway.calls.borrow_mut().remove(&self.number).is_some() {
            self.gateway.send(&compose::cancellation(self.number, "the chat no longer waits"));
        }
    }
}
