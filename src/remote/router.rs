//! Reading what the server sends. A reply goes to the request that awaits it, on whichever stream it comes,
//! and all else goes to the supervisor.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use reqwest::Response;
use tokio::sync::oneshot;
use tokio::task::spawn_local;
use tokio::time::{sleep, timeout};

use super::bridge::Bridge;
use super::endpoint::{BACKOFF, EVENT_STREAM, Failure, JSON, content_type};
use super::events::{Events, ResumePoint};
use super::session::Session;
use crate::fault::{Code, Fault};
use crate::http_client;
use crate::mcp::message::{
    Message, {self},
};
use crate::mcp::salvage::Remains;
use crate::mcp::{MAX_MESSAGE, json};
use crate::stderr::log;

/// How long a stream is read after its reply. Read to its end, its connection can be used again.
const AFTER_REPLY: Duration = Duration::from_secs(1);

pub type Awaited = RefCell<HashMap<String, oneshot::Sender<String>>>;

/// A careless server hands a number back as a string.
pub fn key(id: &str) -> String {
    id.trim_matches('"').to_owned()
}

impl Bridge {
    /// Takes a message from the server.
    fn receive(&self, text: &str) {
        let joined = json::joined(text.as_bytes());
        let text = joined.as_deref().unwrap_or(text).trim();
        if let Some(batch) = json::array(if text.starts_with('[') { text } else { "" }) {
            return batch
                .into_iter()
                .filter(|item| item.starts_with('{'))
                .for_each(|item| self.receive(item));
        }
        let id = match message::parse(text.as_bytes()) {
            Ok((_, Message::Response { id, .. })) => Some(id.to_owned()),
            Ok(_) => return self.emit(text),
            Err(flaw) => {
                log(format!("the server sent a message that {flaw}"));
                // The supervisor fails the call of a broken reply.
                Some(Remains::of_line(text.as_bytes()))
                    .filter(|remains| remains.has_outcome)
                    .and_then(|remains| remains.id)
            }
        };
        if let Some(waiter) = id.and_then(|id| self.awaited.borrow_mut().remove(&key(&id))) {
            let _ = waiter.send(text.replace('\n', " "));
        }
    }

    pub fn forget(&self, id: &str) {
        self.awaited.borrow_mut().remove(&key(id));
    }

    pub fn expect_reply(&self, id: &str) -> oneshot::Receiver<String> {
        let (waiter, reply) = oneshot::channel();
        self.awaited.borrow_mut().insert(key(id), waiter);
        reply
    }

    /// Reads the response to a request until its reply has come. With a `session`, a stream can be resumed.
    pub async fn await_reply(
        self: &Rc<Self>,
        mut reply: oneshot::Receiver<String>,
        response: Response,
        session: Option<Rc<Session>>,
    ) -> Result<String, Failure> {
        let is_answered = Rc::new(Cell::new(false));
        let mut reading = Box::pin(self.clone().read(response, session, is_answered.clone()));
        tokio::select! {
            biased;
            Ok(reply) = &mut reply => {
                is_answered.set(true);
                spawn_local(timeout(AFTER_REPLY, reading));
                Ok(reply)
            }
            fault = &mut reading => reply.try_recv().map_err(|_| fault.into()),
        }
    }

    /// Passes on what a response holds, and says what is wrong should the reply not have been among it.
    async fn read(
        self: Rc<Self>,
        response: Response,
        session: Option<Rc<Session>>,
        is_answered: Rc<Cell<bool>>,
    ) -> Fault {
        let too_large = || {
            let what = format!("sent more than {} MiB in one message", MAX_MESSAGE >> 20);
            Fault {
                hint: "The call has run. Ask for less.".into(),
                ..self.endpoint.unknown_result(&what).with_code(Code::ResultTooLarge)
            }
        };
        match content_type(&response).as_str() {
            JSON => {
                match http_client::body(response, MAX_MESSAGE).await.map(|body| body.map(String::from_utf8)) {
                    Ok(Some(Ok(body))) => self.receive(&body),
                    Ok(Some(Err(_))) => {
                        return self.endpoint.unknown_result("answered with text that is not UTF-8");
                    }
                    Ok(None) => return too_large(),
                    Err(error) => {
                        return self.endpoint.unknown_result(&format!(
                            "broke off its answer: {}",
                            http_client::cause(&error)
                        ));
                    }
                }
            }
            EVENT_STREAM => {
                let (mut events, mut backoff) = (Events::new(response, ResumePoint::default()), BACKOFF);
                loop {
                    let before = events.resume_point.last_id.clone();
                    self.pass_on(&mut events).await;
                    if events.has_overflowed() {
                        return too_large();
                    }
                    // Gives `await_reply` its turn.
                    tokio::task::yield_now().await;
                    // A server may end stream after stream while it works. It is then asked ever more rarely.
                    if before.is_some() && events.resume_point.last_id == before {
                        sleep(backoff.pause()).await;
                    }
                    let resumed = match session.as_ref().filter(|_| !is_answered.get()) {
                        Some(session) => self.resume(session, &events.resume_point).await,
                        None => None,
                    };
                    let Some(resumed) = resumed else {
                        return self.endpoint.stream_ended();
                    };
                    events = resumed;
                }
            }
            "" => {
                return self
                    .endpoint
                    .unknown_result(&format!("answered HTTP {} with nothing", response.status()));
            }
            other => {
                return self.endpoint.unknown_result(&format!("answered with {other:.60}, which is not MCP"));
            }
        }
        self.endpoint.unknown_result("answered with something other than the reply")
    }

    pub async fn pass_on(&self, events: &mut Events) {
        while let Some((kind, data)) = events.next().await {
            if kind == "message" {
                self.receive(&data);
            }
        }
    }
}
