//! Subscriptions to resources and to changes of the lists. The server sees one subscription for a URI, however many
//! clients have subscribed.
//!
//! The subscriptions end with the process. Each gateway knows its own, and renews them with the next process.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::calls::{Requester, parse_id};
use super::client;
use super::output::{ClientId, Output, Signal};
use super::server::{self, Server};
use crate::catalog::listing::ServerInfo;
use crate::control::frame::{Kind, TASK_TOPIC};
use crate::mcp::compose::{self, INTERNAL_ERROR, INVALID_PARAMS, METHOD_NOT_FOUND};
use crate::mcp::json::{self, Object};
use crate::mcp::revision::{Era, meta};

#[derive(Clone, Serialize, Deserialize)]
struct Topic {
    /// The id of the supervisor's request for the subscription. In the stateless era that request stays open.
    request: u64,
    is_confirmed: bool,
    /// Each client, with its own number for its subscription.
    subscribers: Vec<(ClientId, u64)>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Topics {
    by_uri: BTreeMap<String, Topic>,
    /// The members of the `subscriptions/listen` for changes of the lists.
    list_filter: String,
    /// Whether that request is yet to be sent, or to be sent again.
    wants_lists: bool,
}

impl Topics {
    pub fn is_empty(&self) -> bool {
        self.by_uri.is_empty()
    }

    pub fn subscribe(
        &mut self,
        out: &mut impl Output,
        server: &mut Server,
        client: ClientId,
        number: u64,
        uri: String,
    ) {
        if let Some(topic) = self.by_uri.get_mut(&uri) {
            topic.subscribers.push((client, number));
            if topic.is_confirmed {
                client::send(out, client, Kind::Subscribed, number, "");
            }
            return;
        }
        let request = open(out, server, &uri);
        self.by_uri.insert(uri, Topic { request, is_confirmed: false, subscribers: vec![(client, number)] });
    }

    /// Has a stateless server announce changes to those of its lists that may change.
    pub fn listen_to_lists(&mut self, out: &mut impl Output, server: &mut Server, info: &ServerInfo) {
        let changing = ["tools", "prompts", "resources"]
            .into_iter()
            .filter(|list| info.capabilities[list]["listChanged"] == true);
        let filter = Vec::from_iter(changing.map(|list| format!(r#""{list}ListChanged":true"#))).join(",");
        self.list_filter = format!(r#""notifications":{{{filter}}}"#);
        self.wants_lists = !filter.is_empty();
        self.renew(out, server);
    }

    pub fn on_lists_ended(&mut self, out: &mut impl Output, error: Option<&str>) {
        if error.and_then(Object::parse).and_then(|error| error.code()) != Some(METHOD_NOT_FOUND) {
            self.wants_lists = true;
            out.signal(Signal::ListenEnded);
        }
    }

    /// Opens each `subscriptions/listen` that is needed and is not open.
    pub fn renew(&mut self, out: &mut impl Output, server: &mut Server) {
        if std::mem::take(&mut self.wants_lists) {
            server.request_with(out, Requester::Lists, "subscriptions/listen", &self.list_filter);
        }
        for (uri, topic) in &mut self.by_uri {
            if server.calls.get(topic.request).is_none() {
                topic.request = open(out, server, uri);
            }
        }
    }

    /// Ends one subscription of a client, or with `None` all of them.
    pub fn unsubscribe(
        &mut self,
        out: &mut impl Output,
        server: &mut Server,
        client: ClientId,
        number: Option<u64>,
    ) {
        let unused = self.by_uri.extract_if(.., |_, topic| {
            topic.subscribers.retain(|&(c, n)| c != client || number.is_some_and(|number| number != n));
            topic.subscribers.is_empty()
        });
        for (uri, topic) in unused {
            server.calls.close(topic.request);
            match server.era {
                Era::Stateless => {
                    server::send(out, &compose::cancellation(topic.request, "nobody is subscribed"))
                }
                Era::Handshake => {
                    let members = format!(r#""uri":{}"#, json::text(&uri));
                    server.request_with(out, Requester::Nobody, "resources/unsubscribe", &members);
                }
            }
        }
    }

    /// The server has replied to the request for a subscription. In the stateless era, that ends the subscription,
    /// and one that has been confirmed is renewed.
    pub fn on_reply(&mut self, out: &mut impl Output, era: Era, uri: &str, error: Option<&str>) {
        if era == Era::Stateless && self.by_uri.get(uri).is_some_and(|topic| topic.is_confirmed) {
            return out.signal(Signal::ListenEnded);
        }
        let ended = compose::error(INTERNAL_ERROR, "the server ended the subscription");
        self.settle(out, uri, error.or((era == Era::Stateless).then_some(&ended)));
    }

    /// A stateless server's `notifications/subscriptions/acknowledged`.
    pub fn on_acknowledged(&mut self, out: &mut impl Output, server: &Server, params: &Object) {
        let Some(uri) = named_in(server, params) else { return };
        let accepted = params.object("notifications").unwrap_or_default().items(filter_of(uri).0);
        let refused = compose::error(INVALID_PARAMS, "the server does not offer that subscription");
        self.settle(out, uri, accepted.is_empty().then_some(&refused));
    }

    /// Passes an update of a resource or a task on to the clients that it concerns.
    pub fn on_update(&self, out: &mut impl Output, server: &Server, line: &str, params: &Object) {
        let named = named_in(server, params);
        let updated = params.string("uri").unwrap_or_default();
        for (uri, topic) in &self.by_uri {
            if named.map_or_else(|| covers(uri, &updated), |named| named == uri) {
                for &(client, number) in &topic.subscribers {
                    client::notify(out, client, number, line);
                }
            }
        }
    }

    fn settle(&mut self, out: &mut impl Output, uri: &str, error: Option<&str>) {
        let Some(topic) = self.by_uri.get_mut(uri) else { return };
        topic.is_confirmed = true;
        for &(client, number) in &topic.subscribers {
            client::send(out, client, Kind::Subscribed, number, error.unwrap_or_default());
        }
        if error.is_some() {
            self.by_uri.remove(uri);
        }
    }
}

/// Asks the server for a subscription, and returns the id of the request.
fn open(out: &mut impl Output, server: &mut Server, uri: &str) -> u64 {
    let (key, name) = filter_of(uri);
    let (method, members) = match server.era {
        Era::Handshake => ("resources/subscribe", format!(r#""uri":{}"#, json::text(name))),
        Era::Stateless => {
            ("subscriptions/listen", format!(r#""notifications":{{"{key}":[{}]}}"#, json::text(name)))
        }
    };
    server.request_with(out, Requester::Topic(uri.to_owned()), method, &members)
}

/// The key of a `subscriptions/listen` filter that a topic goes under, and its name there.
fn filter_of(uri: &str) -> (&'static str, &str) {
    uri.strip_prefix(TASK_TOPIC).map_or(("resourceSubscriptions", uri), |task| ("taskIds", task))
}

/// The URI of the subscription that a stateless server's notification names in its `_meta`.
fn named_in<'a>(server: &'a Server, params: &Object) -> Option<&'a str> {
    match server.calls.get(parse_id(params.object("_meta")?.get(meta::SUBSCRIPTION)?)?)? {
        Requester::Topic(uri) => Some(uri),
        _ => None,
    }
}

/// An update may be to a part of the resource that was subscribed to.
fn covers(subscribed: &str, updated: &str) -> bool {
    let rest = updated.strip_prefix(subscribed);
    rest.is_some_and(|rest| rest.is_empty() || subscribed.ends_with('/') || rest.starts_with(['/', '#', '?']))
}
