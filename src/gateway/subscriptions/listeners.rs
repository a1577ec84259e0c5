//! A stateless client's `subscriptions/listen`: a request that stays open, and names all that it wants to hear of.

use serde_json::json;

use super::{Holder, Subscriptions, too_many};
use crate::fault::Result;
use crate::gateway::lists::List;
use crate::gateway::requests::invalid;
use crate::gateway::{Session, bridge};
use crate::mcp::message::Request;
use crate::mcp::revision::Era;
use crate::mcp::{compose, json};

const MAX_LISTENERS: usize = 256;

/// An open `subscriptions/listen`.
pub(super) struct Listener {
    pub id: String,
    lists: Vec<List>,
    pub is_acknowledged: bool,
}

impl Session {
    fn held_by(&self, listener: u64) -> Vec<u64> {
        self.select(
            |subscription| matches!(subscription.holder, Holder::Listener(holder) if holder == listener),
        )
    }

    pub(in crate::gateway) fn listen(&mut self, request: &Request) -> Result<()> {
        let filter =
            request.params.object("notifications").ok_or_else(|| invalid("`notifications` is no object"))?;
        if self.subscriptions.listeners.len() >= MAX_LISTENERS {
            return Err(too_many(MAX_LISTENERS));
        }
        let is_wanted = |list: &List| filter.get(&format!("{}ListChanged", list.name())) == Some("true");
        let (number, lists) = (self.next_number(), List::ALL.into_iter().filter(is_wanted).collect());
        self.subscriptions
            .listeners
            .insert(number, Listener { id: request.id.to_owned(), lists, is_acknowledged: false });
        // What cannot be had is left out of the acknowledgement.
        for uri in filter.items("resourceSubscriptions").into_iter().filter_map(json::string) {
            if let Ok((offer, own_uri)) = self.resource_owner(Era::Stateless, &uri) {
                let _ = self.add_subscription(offer, &uri, own_uri, Holder::Listener(number));
            }
        }
        self.acknowledge_if_settled(number);
        Ok(())
    }

    pub(in crate::gateway) fn cancel_listening(&mut self, id: &str) {
        let ended =
            self.subscriptions.listeners.extract_if(.., |_, listener| json::is_same(&listener.id, id));
        for (listener, _) in ended.collect::<Vec<_>>() {
            self.held_by(listener).into_iter().for_each(|number| self.end_subscription(number));
        }
    }

    pub(in crate::gateway) fn is_listening(&self) -> bool {
        !self.subscriptions.listeners.is_empty()
    }

    pub(super) fn acknowledge_if_settled(&mut self, number: u64) {
        let held = self.held_by(number);
        let Subscriptions { listeners, resources } = &mut self.subscriptions;
        let is_settled = held.iter().all(|number| resources[number].awaited_until.is_none());
        let Some(listener) =
            listeners.get_mut(&number).filter(|listener| is_settled && !listener.is_acknowledged)
        else {
            return;
        };
        listener.is_acknowledged = true;
        let mut filter = json!({});
        listener.lists.iter().for_each(|list| filter[format!("{}ListChanged", list.name())] = true.into());
        if !held.is_empty() {
            filter["resourceSubscriptions"] =
                held.iter().map(|number| resources[number].uri.as_str()).collect();
        }
        let line = compose::notification(
            "notifications/subscriptions/acknowledged",
            &json!({"notifications": filter}).to_string(),
        );
        self.client.send(&bridge::for_listener(&line, Some(&listener.id)));
    }

    pub(in crate::gateway) fn announce(&mut self, list: List) {
        let line = compose::notification(&format!("notifications/{}/list_changed", list.name()), "{}");
        if self.client.handshake.is_some() {
            self.client.announce(&line);
        }
        let listeners = self.subscriptions.listeners.values();
        for listener in
            listeners.filter(|listener| listener.is_acknowledged && listener.lists.contains(&list))
        {
            self.client.send(&bridge::for_listener(&line, Some(&listener.id)));
        }
    }
}
