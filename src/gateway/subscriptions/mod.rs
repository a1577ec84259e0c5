//! What a client has asked to hear of: changes to lists, and updates to resources.
//!
//! A subscription belongs to the session, not to a line, so it is renewed with each process of its tool.

mod listeners;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use self::listeners::Listener;
use super::client::{Refusal, Route};
use super::routing::routing_key;
use super::{Session, bridge, questions};
use crate::catalog::entry::CatalogEntry;
use crate::control::frame::Kind;
use crate::fault::{Code, Fault, Result};
use crate::mcp::json::{self, Object};
use crate::mcp::message::Request;
use crate::mcp::revision::Era;
use crate::mcp::splice::Splice;
use crate::server_id::ServerId;

const MAX_SUBSCRIPTIONS: usize = 1024;
/// How often a tool that is down is looked for, while someone is subscribed to it.
const RETRY: Duration = Duration::from_secs(1);

enum Holder {
    /// The id of the `resources/subscribe` that asked for it.
    Request(String),
    Listener(u64),
}

struct Subscription {
    offer: Arc<CatalogEntry>,
    /// As the client knows it, and as the server does.
    uri: String,
    own_uri: String,
    holder: Holder,
    /// Until when its holder waits for the server's word. `None` once it no longer does.
    awaited_until: Option<Instant>,
}

#[derive(Default)]
pub struct Subscriptions {
    listeners: BTreeMap<u64, Listener>,
    resources: BTreeMap<u64, Subscription>,
}

impl Session {
    pub(super) fn subscribe(&mut self, request: &Request) -> Result<(), Refusal> {
        let uri = json::string(routing_key(&request.params, "uri")?).unwrap_or_default();
        let (offer, own_uri) = self.resource_owner(Era::Handshake, &uri)?;
        let earlier = self.requested(&uri);
        self.add_subscription(offer, &uri, own_uri, Holder::Request(request.id.to_owned()))?;
        // Ended afterwards, so that the server sees no gap.
        earlier.into_iter().for_each(|number| self.end_subscription(number));
        Ok(())
    }

    pub(super) fn unsubscribe(&mut self, request: &Request) -> Result<()> {
        let uri = json::string(routing_key(&request.params, "uri")?).unwrap_or_default();
        self.requested(&uri).into_iter().for_each(|number| self.end_subscription(number));
        self.client.succeed(request.id, Era::Handshake, "");
        Ok(())
    }

    fn select(&self, is_meant: impl Fn(&Subscription) -> bool) -> Vec<u64> {
        let subscriptions = self.subscriptions.resources.iter();
        subscriptions.filter(|(_, subscription)| is_meant(subscription)).map(|(&number, _)| number).collect()
    }

    fn requested(&self, uri: &str) -> Vec<u64> {
        self.select(|subscription| {
            subscription.uri == uri && matches!(subscription.holder, Holder::Request(_))
        })
    }

    /// A profile may have been narrowed.
    pub(super) fn end_forbidden_subscriptions(&mut self) {
        let is_forbidden = |offer: &Arc<CatalogEntry>| !offer.has_resources || offer.asks_for_resources;
        let catalog = self.catalog.clone();
        for number in
            self.select(|s| catalog.is_restricted() && catalog.entry(&s.offer.id).is_none_or(is_forbidden))
        {
            self.end_subscription(number);
        }
    }

    fn add_subscription(
        &mut self,
        offer: Arc<CatalogEntry>,
        uri: &str,
        own_uri: &str,
        holder: Holder,
    ) -> Result<()> {
        if offer.asks_for_resources {
            return Err(questions::unconfirmable(uri));
        }
        if self.subscriptions.resources.len() >= MAX_SUBSCRIPTIONS {
            return Err(too_many(MAX_SUBSCRIPTIONS));
        }
        let (number, deadline) = (self.next_number(), Instant::now() + offer.call_timeout);
        self.line(&offer.id).send(Kind::Subscribe, number, own_uri);
        self.connect(&offer, false);
        self.wake_at(deadline);
        let (uri, own_uri) = (uri.to_owned(), own_uri.to_owned());
        self.subscriptions
            .resources
            .insert(number, Subscription { offer, uri, own_uri, holder, awaited_until: Some(deadline) });
        Ok(())
    }

    fn end_subscription(&mut self, number: u64) {
        self.settle(number, Ok(()));
        if let Some(subscription) = self.subscriptions.resources.remove(&number) {
            self.line(&subscription.offer.id).send(Kind::Unsubscribe, number, "");
        }
    }

    /// Tells the holder of a subscription what came of it, if that still waits to hear.
    fn settle(&mut self, number: u64, outcome: Result<(), Refusal>) {
        let subscription = self.subscriptions.resources.get_mut(&number);
        let Some(subscription) = subscription.filter(|subscription| subscription.awaited_until.is_some())
        else {
            return;
        };
        subscription.awaited_until = None;
        let (listener, is_kept) = match (&subscription.holder, outcome) {
            // A listener's tool that is down may yet come up.
            (&Holder::Listener(listener), outcome) => {
                (Some(listener), !matches!(outcome, Err(Refusal::Error(_))))
            }
            (Holder::Request(id), outcome) => {
                match &outcome {
                    Ok(()) => self.client.succeed(id, Era::Handshake, ""),
                    Err(refusal) => self.client.refuse(id, refusal),
                }
                (None, outcome.is_ok())
            }
        };
        if !is_kept {
            self.end_subscription(number);
        }
        listener.into_iter().for_each(|listener| self.acknowledge_if_settled(listener));
    }

    /// `error` is the server's, or empty.
    pub(super) fn subscription_answered(&mut self, number: u64, error: &str) {
        self.settle(number, if error.is_empty() { Ok(()) } else { Err(Refusal::Error(error.to_owned())) });
    }

    pub(super) fn subscriptions_refused(&mut self, tool: &ServerId, fault: &Fault) {
        for number in self.select(|subscription| subscription.offer.id == *tool) {
            self.settle(number, Err(fault.clone().into()));
        }
    }

    pub(super) fn renew_subscriptions(&mut self, tool: &ServerId) {
        let line = self.lines.entry(tool.clone()).or_default();
        for (&number, subscription) in
            self.subscriptions.resources.iter().filter(|(_, s)| s.offer.id == *tool)
        {
            line.send(Kind::Subscribe, number, &subscription.own_uri);
        }
    }

    /// Has subscriptions looked after, at once if a tool may be restarting, or else in a while.
    pub(super) fn tend_subscriptions_soon(&mut self, may_be_restarting: bool) {
        if !self.subscriptions.resources.is_empty() {
            self.wake_at(Instant::now() + if may_be_restarting { Duration::ZERO } else { RETRY });
        }
    }

    /// Gives up on those that were never confirmed, and looks for the tools of those without a line.
    pub(super) fn tend_subscriptions(&mut self) {
        for number in self.select(|_| true) {
            let Some(Subscription { offer, awaited_until, .. }) = self.subscriptions.resources.get(&number)
            else {
                continue;
            };
            let (offer, awaited_until) = (offer.clone(), *awaited_until);
            match awaited_until {
                Some(deadline) if deadline <= Instant::now() => {
                    let fault = Code::Timeout
                        .fault(format!("{} did not confirm the subscription", offer.id), "Try again.");
                    self.settle(number, Err(fault.into()));
                }
                Some(deadline) => self.wake_at(deadline),
                None => {}
            }
            self.connect(&offer, awaited_until.is_none());
        }
    }

    pub(super) fn resource_updated(&mut self, number: u64, line: &str) {
        let Some(subscription) = self.subscriptions.resources.get(&number) else { return };
        let listener = match subscription.holder {
            Holder::Request(_) => None,
            Holder::Listener(listener) => match self.subscriptions.listeners.get(&listener) {
                Some(listener) if listener.is_acknowledged => Some(listener.id.as_str()),
                _ => return,
            },
        };
        let mut splice = Splice::new(line);
        let qualifier =
            subscription.uri.strip_suffix(&subscription.own_uri).filter(|qualifier| !qualifier.is_empty());
        let written = Object::parse(line).and_then(|message| message.object("params")?.get("uri"));
        if let Some((qualifier, written)) = qualifier.zip(written) {
            splice.replace(
                written,
                json::text(&format!("{qualifier}{}", json::string(written).unwrap_or_default())),
            );
        }
        self.client.notify(Route::Standing, &bridge::for_listener(&splice.finish(), listener));
    }
}

fn too_many(limit: usize) -> Fault {
    Code::InvalidArgument
        .fault(format!("this client has {limit} subscriptions already"), "End some of them first.")
}
