//! Subscriptions to resources, counted: the server sees one for a URI however many clients want it.
//!
//! They end with the process. Each gateway knows its own, and renews them with the next one.

use std::collections::HashMap;

use super::Relay;
use super::calls::{ClientId, Waiter};
use super::from_server::our_id;
use crate::control::frame::Kind;
use crate::mcp::compose;
use crate::mcp::json::{self, Object};
use crate::mcp::revision::{Era, meta};

pub struct Topic {
    /// Our request for it. In the stateless era that stays open.
    request: u64,
    is_confirmed: bool,
    /// With each client's own number for its subscription.
    subscribers: Vec<(ClientId, u64)>,
}

pub type Topics = HashMap<String, Topic>;

impl Relay {
    pub(super) fn subscribe(&mut self, client: ClientId, number: u64, uri: String) {
        if let Some(topic) = self.topics.get_mut(&uri) {
            topic.subscribers.push((client, number));
            if topic.is_confirmed {
                self.tell_client(client, Kind::Subscribed, number, "");
            }
            return;
        }
        let (method, members) = match (self.era(), json::text(&uri)) {
            (Era::Handshake, uri) => ("resources/subscribe", format!(r#""uri":{uri}"#)),
            (Era::Stateless, uri) => {
                ("subscriptions/listen", format!(r#""notifications":{{"resourceSubscriptions":[{uri}]}}"#))
            }
        };
        let request = self.own_request(Waiter::Topic(uri.clone()), method, &members);
        self.topics.insert(uri, Topic { request, is_confirmed: false, subscribers: vec![(client, number)] });
    }

    /// Ends one subscription of a client, or all of them.
    pub(super) fn unsubscribe(&mut self, client: ClientId, number: Option<u64>) {
        let deserted = self.topics.extract_if(|_, topic| {
            topic.subscribers.retain(|&(c, n)| c != client || number.is_some_and(|number| number != n));
            topic.subscribers.is_empty()
        });
        for (uri, topic) in deserted.collect::<Vec<_>>() {
            self.calls.close(topic.request);
            match self.era() {
                Era::Stateless => {
                    self.tell_server(&compose::cancellation(topic.request, "nobody is subscribed"))
                }
                Era::Handshake => {
                    self.own_request(
                        Waiter::Nobody,
                        "resources/unsubscribe",
                        &format!(r#""uri":{}"#, json::text(&uri)),
                    );
                }
            }
        }
    }

    /// The reply to our request, which in the stateless era is the end of the subscription.
    pub(super) fn topic_answered(&mut self, uri: &str, error: Option<&str>) {
        let ended = compose::error(compose::INTERNAL_ERROR, "the server ended the subscription");
        self.settle_topic(uri, error.or((self.era() == Era::Stateless).then_some(&ended)));
    }

    pub(super) fn topic_acknowledged(&mut self, params: &Object) {
        let Some(uri) = self.topic_named_in(params) else { return };
        let accepted = params.object("notifications").unwrap_or_default().items("resourceSubscriptions");
        let refused = compose::error(compose::INVALID_PARAMS, "the server does not offer that subscription");
        self.settle_topic(&uri, accepted.is_empty().then_some(&refused));
    }

    fn settle_topic(&mut self, uri: &str, error: Option<&str>) {
        let Some(topic) = self.topics.get_mut(uri) else { return };
        topic.is_confirmed = true;
        for (client, number) in topic.subscribers.clone() {
            self.tell_client(client, Kind::Subscribed, number, error.unwrap_or_default());
        }
        if error.is_some() {
            self.topics.remove(uri);
        }
    }

    fn topic_named_in(&self, params: &Object) -> Option<String> {
        match self.calls.get(our_id(params.object("_meta")?.get(meta::SUBSCRIPTION)?)?)? {
            Waiter::Topic(uri) => Some(uri.clone()),
            _ => None,
        }
    }

    pub(super) fn topic_updated(&mut self, line: &str, params: &Object) {
        let (named, updated) = (self.topic_named_in(params), params.string("uri").unwrap_or_default());
        // An update may be to a part of what was subscribed to.
        let covers = |uri: &str| {
            updated.strip_prefix(uri).is_some_and(|rest| {
                rest.is_empty() || uri.ends_with('/') || rest.starts_with(['/', '#', '?'])
            })
        };
        let topics = self
            .topics
            .iter()
            .filter(|(uri, _)| named.as_ref().map_or_else(|| covers(uri), |named| named == *uri));
        for (client, number) in topics.flat_map(|(_, topic)| topic.subscribers.clone()).collect::<Vec<_>>() {
            self.tell_client(client, Kind::Notice, number, line);
        }
    }
}
