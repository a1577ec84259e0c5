//! Chooses the gateway for each request.
//!
//! All chats share one gateway, which is told that its client accepts no server requests. A stateless request
//! may declare that it does accept them. A gateway could attach a server's question to any such call of its
//! client, so each of these calls gets a private gateway, and the chat's answer returns to the same one.

use std::cell::RefCell;
use std::io;
use std::rc::Rc;
use std::time::Duration;

use tokio::time::sleep;

use super::entry::Variables;
use super::gateway::{CallEvent, Gateway};
use crate::fault::{Code, Result};
use crate::mcp::compose;
use crate::mcp::json::Object;
use crate::mcp::message::{self, Message, Request};
use crate::mcp::revision::{STATELESS, meta};
use crate::process::out_of_resources;

/// How many private gateways are kept for later calls. Beyond this number, the oldest is closed.
const MAX_IDLE: usize = 4;
/// How many private gateways may wait for a chat's answer to a question. Beyond this number, the oldest is
/// closed.
const MAX_AWAITING_ANSWER: usize = 32;
const ANSWER_TIMEOUT: Duration = Duration::from_secs(10 * 60);

pub struct Lease {
    pub gateway: Rc<Gateway>,
    is_private: bool,
}

/// The `requestState` that a chat will send with its answer, and the gateway that issued it.
type AwaitingAnswer = (Rc<str>, Rc<Gateway>);

pub struct GatewayPool {
    variables: Variables,
    shared: RefCell<Rc<Gateway>>,
    idle: RefCell<Vec<Rc<Gateway>>>,
    awaiting_answer: Rc<RefCell<Vec<AwaitingAnswer>>>,
}

impl GatewayPool {
    /// Starts the shared gateway, and returns once it has answered a ping.
    pub async fn start(variables: Variables) -> Result<Self> {
        let shared = start_shared(&variables).map_err(out_of_resources)?;
        let ping = compose::request(0, "ping", "{}");
        let Ok((_, Message::Request(ping))) = message::parse(ping.as_bytes()) else {
            unreachable!("it is one")
        };
        if !matches!(shared.call(&ping).next().await, CallEvent::Response(_)) {
            let hint = "Run `chatloop-tools mcp --profile tunnel` to see why.";
            return Err(Code::StartFailed.fault("the tunnel's gateway does not start", hint));
        }
        Ok(Self {
            variables,
            shared: shared.into(),
            idle: RefCell::default(),
            awaiting_answer: Rc::default(),
        })
    }

    /// Returns the gateway for a request. A private gateway that is not passed to [`Self::release`] exits, so
    /// that nothing that its server sends later can reach another chat.
    pub fn lease(&self, request: &Request) -> io::Result<Lease> {
        if !accepts_server_requests(request) {
            let mut shared = self.shared.borrow_mut();
            if !shared.is_usable() {
                *shared = start_shared(&self.variables)?;
            }
            return Ok(Lease { gateway: shared.clone(), is_private: false });
        }
        let state = request.params.string("requestState");
        let mut awaiting_answer = self.awaiting_answer.borrow_mut();
        let issuer = awaiting_answer.iter().position(|(given, _)| Some(&**given) == state.as_deref());
        let waiting = issuer.map(|at| awaiting_answer.remove(at).1).or_else(|| self.idle.borrow_mut().pop());
        let gateway = waiting
            .filter(|gateway| gateway.is_usable())
            .map_or_else(|| Gateway::start(&self.variables), Ok)?;
        Ok(Lease { gateway, is_private: true })
    }

    pub fn release(&self, lease: Lease, response: &str) {
        if !lease.is_private {
            return;
        }
        let Some(state) = request_state(response) else {
            return push_bounded(&mut self.idle.borrow_mut(), lease.gateway, MAX_IDLE);
        };
        push_bounded(
            &mut self.awaiting_answer.borrow_mut(),
            (state.clone(), lease.gateway),
            MAX_AWAITING_ANSWER,
        );
        let awaiting_answer = self.awaiting_answer.clone();
        tokio::task::spawn_local(async move {
            sleep(ANSWER_TIMEOUT).await;
            awaiting_answer.borrow_mut().retain(|(given, _)| !Rc::ptr_eq(given, &state));
        });
    }
}

/// Starts a gateway and does the handshake with it. A chat's own handshake may have gone to an earlier
/// process, or may never come.
fn start_shared(variables: &Variables) -> io::Result<Rc<Gateway>> {
    let gateway = Gateway::start(variables)?;
    gateway.send(&compose::request(0, "initialize", &compose::hello("{}")));
    gateway.send(&compose::notification("notifications/initialized", "{}"));
    Ok(gateway)
}

fn accepts_server_requests(request: &Request) -> bool {
    let meta = request.params.object("_meta").unwrap_or_default();
    let capabilities = meta.object(meta::CAPABILITIES).unwrap_or_default();
    matches!(request.method.as_ref(), "tools/call" | "prompts/get" | "resources/read")
        && meta.string(meta::VERSION).as_deref() == Some(STATELESS)
        && ["elicitation", "sampling", "roots"].iter().any(|kind| capabilities.get(kind).is_some())
}

fn request_state(response: &str) -> Option<Rc<str>> {
    let result = Object::parse(response)?.object("result")?;
    result
        .string("requestState")
        .filter(|_| result.string("resultType").as_deref() == Some("input_required"))
        .map(Rc::from)
}

fn push_bounded<T>(oldest_first: &mut Vec<T>, item: T, max: usize) {
    oldest_first.push(item);
    oldest_first.drain(..oldest_first.len().saturating_sub(max));
}
