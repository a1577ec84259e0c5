//! One gateway process, and the calls that are pending in it.
//!
//! Chats reuse ids, so each call is sent with a unique number as its id and its progress token. The chat's
//! own id and token are restored in the gateway's messages. A message that carries no such number, such as a
//! log message, could concern any chat and is dropped.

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

/// How many notifications of one call may wait to be posted. Further ones are dropped.
const MAX_QUEUED_NOTIFICATIONS: usize = 64;

struct PendingCall {
    id: String,
    progress_token: Option<String>,
    notifications: mpsc::Sender<String>,
    response: oneshot::Sender<String>,
}

/// A handle to a gateway process. Dropping it closes the gateway's stdin, which makes the gateway exit.
pub struct Gateway {
    writer: RefCell<Writer>,
    calls: RefCell<HashMap<u64, PendingCall>>,
    last_number: Cell<u64>,
    has_ended: Cell<bool>,
}

pub enum CallEvent {
    Notification(String),
    Response(String),
    /// The gateway exited before it answered.
    GatewayExited,
}

/// A call that was sent to a gateway. Dropping it before its response arrives cancels the call.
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
        // The limit leaves room for what the gateway adds to the largest message.
        let reader = Reader::new(output.into_owned_fd()?, 2 * MAX_MESSAGE)?;
        let gateway = Rc::new(Self {
            writer: Writer::new(input.into_owned_fd()?)?.into(),
            calls: RefCell::default(),
            last_number: Cell::new(0),
            has_ended: Cell::new(false),
        });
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
        // Put the id first, where the gateway finds it even in a message that it refuses to parse.
        splice.amend(&envelope, |name| name == "id", &format!(r#""id":{number}"#));
        if let Some(token) = token {
            splice.replace(token, number.to_string());
        }
        // The tunnel cannot carry a request to a chat, so the handshake must declare no capabilities.
        if let Some(capabilities) =
            request.params.get("capabilities").filter(|_| request.method == "initialize")
        {
            splice.replace(capabilities, "{}");
        }
        self.send(&splice.finish());

        let (notify, notifications) = mpsc::channel(MAX_QUEUED_NOTIFICATIONS);
        let (respond, response) = oneshot::channel();
        let pending = PendingCall {
            id: request.id.into(),
            progress_token: token.map(Into::into),
            notifications: notify,
            response: respond,
        };
        self.calls.borrow_mut().insert(number, pending);
        Call { gateway: self.clone(), number, notifications, response }
    }

    /// Passes one of the gateway's messages to its call. Returns `None` if the message was dropped.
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
    while let Some(chunk) = reader.lines().await {
        if let (Some(gateway), Chunk::Lines(lines)) = (gateway.upgrade(), chunk) {
            for line in message::lines(&lines) {
                gateway.route(line);
            }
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
    /// Waits for the call's next event. All of its notifications come before its response.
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
