//! Requests of the stateless era: each is a POST that stands alone, and repeats parts of itself in headers.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use reqwest::Method;
use tokio::time::sleep;

use super::bridge::Bridge;
use super::endpoint::{BACKOFF, Failure};
use crate::mcp::headers::{
    Mirrored, {self},
};
use crate::mcp::json::Object;
use crate::mcp::message::Request;
use crate::mcp::revision::STATELESS;
use crate::mcp::splice::Splice;
use crate::stderr::log;

/// What each tool wants in headers, as the lists that have passed by say.
pub type Mirrors = RefCell<HashMap<String, Vec<Mirrored>>>;

impl Bridge {
    pub async fn ask_stateless(self: &Rc<Self>, request: &Request<'_>) -> Result<String, Failure> {
        match request.method.as_ref() {
            "tools/list" => Ok(self.learn_mirrors(self.post(request).await?)),
            "subscriptions/listen" => self.keep_listening(request).await,
            _ => self.post(request).await,
        }
    }

    async fn post(self: &Rc<Self>, request: &Request<'_>) -> Result<String, Failure> {
        let mut post = self.endpoint.request(Method::POST, &self.endpoint.url).body(request.line.to_owned());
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
        let reply = self.expect_reply(request.id);
        self.await_reply(reply, self.endpoint.send(post).await?, None).await
    }

    /// A subscription does nothing, so it is the one request that is repeated when its stream breaks.
    async fn keep_listening(self: &Rc<Self>, request: &Request<'_>) -> Result<String, Failure> {
        let mut backoff = BACKOFF;
        loop {
            match self.post(request).await {
                Err(Failure::Status { status, .. }) if status.is_server_error() => {}
                Err(Failure::Other(_)) => {}
                ended => return ended,
            }
            sleep(backoff.pause()).await;
            self.suggest_relisting();
        }
    }

    /// Returns the list without the tools whose wishes for headers cannot be met.
    fn learn_mirrors(&self, reply: String) -> String {
        let Some(result) = Object::parse(&reply).and_then(|reply| reply.object("result")) else {
            return reply;
        };
        let (listed, mut fit) = (result.items("tools"), Vec::new());
        for &tool in &listed {
            let name = Object::parse(tool).and_then(|tool| tool.string("name")).unwrap_or_default();
            match headers::mirrored(tool) {
                Ok(mirrored) => {
                    self.mirrors.borrow_mut().insert(name.into(), mirrored);
                    fit.push(tool);
                }
                Err(why) => log(format!("the tool {name:?} is left out: its `x-mcp-header` {why}")),
            }
        }
        match result.get("tools").filter(|_| fit.len() < listed.len()) {
            Some(tools) => Splice::new(&reply).replace(tools, format!("[{}]", fit.join(","))).finish(),
            None => reply,
        }
    }
}
