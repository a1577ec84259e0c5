//! Sends the requests of the stateless era. Each is an independent POST that mirrors parts of its body in
//! headers.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use reqwest::Method;
use tokio::time::sleep;

use super::endpoint::{BACKOFF, Endpoint};
use super::failure::Failure;
use super::response::ResponseReader;
use super::router::Router;
use crate::mcp::headers::{self, Mirrored};
use crate::mcp::json::Object;
use crate::mcp::message::Request;
use crate::mcp::revision::STATELESS;
use crate::mcp::splice::Splice;
use crate::stderr::log;

pub struct StatelessClient {
    endpoint: Rc<Endpoint>,
    router: Rc<Router>,
    /// For each tool, the arguments that it wants mirrored in headers, as learned from `tools/list`.
    mirrors: RefCell<HashMap<String, Vec<Mirrored>>>,
}

impl StatelessClient {
    pub fn new(endpoint: Rc<Endpoint>, router: Rc<Router>) -> Self {
        Self { endpoint, router, mirrors: RefCell::default() }
    }

    /// Sends a request and returns its reply.
    pub async fn request(&self, request: &Request<'_>) -> Result<String, Failure> {
        match request.method.as_ref() {
            "tools/list" => Ok(self.learn_mirrors(self.post(request).await?)),
            "subscriptions/listen" => self.keep_listening(request).await,
            _ => self.post(request).await,
        }
    }

    async fn post(&self, request: &Request<'_>) -> Result<String, Failure> {
        let mut post = self.endpoint.request(Method::POST, self.endpoint.url()).body(request.line.to_owned());
        post = post.header(headers::VERSION, STATELESS).header(headers::METHOD, request.method.as_ref());
        if let Some(name) = headers::name(&request.method, &request.params) {
            post = post.header(headers::NAME, headers::encode(&name));
            let mirrors = self.mirrors.borrow();
            for mirrored in
                mirrors.get(&name).filter(|_| request.method == "tools/call").into_iter().flatten()
            {
                if let Some(value) = mirrored.value(&request.params) {
                    post = post.header(&mirrored.header, headers::encode(&value));
                }
            }
        }
        let reply = self.router.expect_reply(request.id);
        let response = self.endpoint.send(post).await?;
        ResponseReader::new(self.endpoint.clone(), self.router.clone()).await_reply(reply, response).await
    }

    /// Sends `subscriptions/listen`. It has no side effects, so it is the only request that is sent again
    /// when its stream breaks.
    async fn keep_listening(&self, request: &Request<'_>) -> Result<String, Failure> {
        let mut backoff = BACKOFF;
        loop {
            match self.post(request).await {
                Err(Failure::Status { status, .. }) if status.is_server_error() => {}
                Err(Failure::Unauthorized(_) | Failure::Other(_)) => {}
                ended => return ended,
            }
            sleep(backoff.pause()).await;
            self.router.suggest_relisting();
        }
    }

    /// Records the `x-mcp-header` annotations in a reply to `tools/list`. Returns the reply without the tools
    /// whose annotations are invalid.
    fn learn_mirrors(&self, reply: String) -> String {
        let Some(result) = Object::parse(&reply).and_then(|reply| reply.object("result")) else {
            return reply;
        };
        let listed = result.items("tools");
        let mut valid = Vec::new();
        for &tool in &listed {
            let name = Object::parse(tool).and_then(|tool| tool.string("name")).unwrap_or_default();
            match headers::mirrored(tool) {
                Ok(mirrored) => {
                    self.mirrors.borrow_mut().insert(name.into(), mirrored);
                    valid.push(tool);
                }
                Err(why) => log(format!("the tool {name:?} is left out: its `x-mcp-header` {why}")),
            }
        }
        match result.get("tools").filter(|_| valid.len() < listed.len()) {
            Some(tools) => Splice::new(&reply).replace(tools, format!("[{}]", valid.join(","))).finish(),
            None => reply,
        }
    }
}
