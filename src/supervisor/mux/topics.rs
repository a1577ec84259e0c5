//! Subscriptions to resources. The server sees one subscription for a URI, however many clients have subscribed.
//!
//! The subscriptions end with the process. Each gateway knows its own, and renews them with the next process.

use std::collections::BTreeMap;

use super::calls::{Requester, parse_id};
use super::client;
use super::output::{ClientId, Output};
use super::server::{self, Server};
use crate::control::frame::Kind;
use crate::mcp::compose::{self, INTERNAL_ERROR, INVALID_PARAMS};
use crate::mcp::json::{self, Object};
use crate::mcp::revision::{Era, meta};

struct Topic {
    /// The id of the supervisor's request for the subscription. In the stateless era that request stays open.
    request: u64,
    is_confirmed: bool,
    /// Each client, with its own number for its subscription.
    subscribers: Vec<(ClientId, u64)>,
}

/// By URI.
#[derive(Default)]
pub struct Topics(BTreeMap<String, Topic>);

impl Topics {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn subscribe(
        &mut self,
        out: &mut impl Output,
        server: &mut Server,
        client: ClientId,
        number: u64,
        uri: String,
    ) {
        if let Some(topic) = self.0.get_mut(&uri) {
            topic.subscribers.push((client, number));
            if topic.is_confirmed {
                client::send(out, client, Kind::Subscribed, number, "");
            }
            return;
        }
        let (method, members) = match (server.era, json::text(&uri)) {
            (Era::Handshake, uri) => ("resources/subscribe", format!(r#""uri":{uri}"#)),
            (Era::Stateless, uri) => {
                ("subscriptions/listen", format!(r#""notifications":{{"resourceSubscriptions":[{uri}]}}"#))
            }
        };
        let request = server.request_with(out, Requester::Topic(uri.clone()), method, &members);
        self.0.insert(uri, Topic { request, is_confirmed: false, subscribers: vec![(client, number)] });
    }

    /// Ends one subscription of a client, or with `None` all of them.
    pub fn unsubscribe(
        &mut self,
        out: &mut impl Output,
        server: &mut Server,
        client: ClientId,
        number: Option<u64>,
    ) {
        let unused = self.0.extract_if(.., |_, topic| {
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

    /// The server has replied to the request for a subscription. In the stateless era, that ends the subscription.
    pub fn on_reply(&mut self, out: &mut impl Output, era: Era, uri: &str, error: Option<&str>) {
        let ended = compose::error(INTERNAL_ERROR, "the server ended the subscription");
        self.settle(out, uri, error.or((era == Era::Stateless).then_some(&ended)));
    }

    /// A stateless server's `notifications/subscriptions/acknowledged`.
    pub fn on_acknowledged(&mut self, out: &mut impl Output, server: &Server, params: &Object) {
        let Some(uri) = named_in(server, params) else { return };
        let accepted = params.object("notifications").unwrap_or_default().items("resourceSubscriptions");
        let refused = compose::error(INVALID_PARAMS, "the server does not offer that subscription");
        self.settle(out, uri, accepted.is_empty().then_some(&refused));
    }

    /// Passes a `notifications/resources/updated` on to the clients that it concerns.
    pub fn on_update(&self, out: &mut impl Output, server: &Server, line: &str, params: &Object) {
        let named = named_in(server, params);
        let updated = params.string("uri").unwrap_or_default();
        for (uri, topic) in &self.0 {
            if named.map_or_else(|| covers(uri, &updated), |named| named == uri) {
                for &(client, number) in &topic.subscribers {
                    client::notify(out, client, number, line);
                }
            }
        }
    }

    fn settle(&mut self, out: &mut impl Output, uri: &str, error: Option<&str>) {
        let Some(topic) = self.0.get_mut(uri) else { return };
        topic.is_confirmed = true;
        for &(client, number) in &topic.subscribers {
            client::send(out, client, Kind::Subscribed, number, error.unwrap_or_default());
        }
        if error.is_some() {
            self.0.remove(uri);
        }
    }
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
