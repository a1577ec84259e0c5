//! What a client has asked to be told of: changes to lists, and updates to resources and tasks.
//!
//! A subscription belongs to the session and not to a connection, so it is renewed with each process of its server.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::json;

use super::catalog_view::List;
use super::context::Context;
use super::introduction;
use super::output::{ConnectMode, Output, Route};
use super::task_id::OwnTask;
use super::validation::Refusal;
use super::{client, confirmation, translation};
use crate::catalog::Catalog;
use crate::catalog::entry::CatalogEntry;
use crate::control::frame::Kind;
use crate::fault::{Code, Fault, Result};
use crate::mcp::compose;
use crate::mcp::json::{self, Object};
use crate::mcp::revision::Era;
use crate::mcp::splice::Splice;
use crate::mcp::task;
use crate::server_id::ServerId;

const MAX_SUBSCRIPTIONS: usize = 1024;
const MAX_LISTENERS: usize = 256;
/// How often the session tries to reconnect to a server that is down and has subscribers.
pub const RECONNECT_INTERVAL: Duration = Duration::from_secs(1);

/// A resource or a task, with the server that has it.
pub struct Resource {
    pub server: Arc<CatalogEntry>,
    /// As the client knows it.
    pub uri: String,
    /// As the server knows it.
    pub own_uri: String,
    /// For a task, the server's own name for its tool, as JSON.
    pub tool: Option<Arc<str>>,
}

impl Resource {
    fn is_task(&self) -> bool {
        self.tool.is_some()
    }

    fn is_offered_in(&self, catalog: &Catalog) -> bool {
        catalog.entry(&self.server.id).is_some_and(|server| match &self.tool {
            Some(tool) => server.offers_tool(tool),
            None => server.has_resources && !server.resources_need_confirmation,
        })
    }
}

#[derive(PartialEq)]
enum Holder {
    /// The id of the `resources/subscribe` that asked for the subscription.
    Request(String),
    Listener(u64),
}

struct Subscription {
    resource: Resource,
    holder: Holder,
    /// Until when the holder waits for the server to confirm. `None` once the holder has been answered.
    deadline: Option<Instant>,
}

/// A stateless client's `subscriptions/listen`: a request that stays open, and names all that it wants to be told of.
struct Listener {
    request_id: String,
    lists: Vec<List>,
    is_acknowledged: bool,
}

#[derive(Default)]
pub struct Subscriptions {
    listeners: BTreeMap<u64, Listener>,
    /// By the numbers that the supervisor knows. None is 0, which in a frame means no subscription.
    resources: BTreeMap<u64, Subscription>,
    last_number: u64,
    next_check: Option<Instant>,
}

impl Subscriptions {
    pub fn has_listeners(&self) -> bool {
        !self.listeners.is_empty()
    }

    pub fn next_deadline(&self) -> Option<Instant> {
        self.next_check
    }

    /// `resources/subscribe`, which is answered once the server has confirmed.
    pub fn subscribe(
        &mut self,
        cx: &mut Context<impl Output>,
        request_id: &str,
        resource: Resource,
    ) -> Result<()> {
        let earlier = self.requested(&resource.uri);
        self.add(cx, resource, Holder::Request(request_id.to_owned()))?;
        // The earlier subscription ends after the new one has begun, so that the server sees no gap.
        self.end_all(cx, earlier);
        Ok(())
    }

    pub fn unsubscribe(&mut self, cx: &mut Context<impl Output>, uri: &str) {
        self.end_all(cx, self.requested(uri));
    }

    /// `subscriptions/listen`, which is acknowledged once every server has confirmed or refused.
    pub fn listen(
        &mut self,
        cx: &mut Context<impl Output>,
        request_id: &str,
        lists: Vec<List>,
        resources: Vec<Resource>,
    ) -> Result<()> {
        if self.listeners.len() >= MAX_LISTENERS {
            return Err(too_many(MAX_LISTENERS));
        }
        let number = self.next_number();
        self.listeners
            .insert(number, Listener { request_id: request_id.to_owned(), lists, is_acknowledged: false });
        for resource in resources {
            // A resource that cannot be had is left out of the acknowledgement.
            let _ = self.add(cx, resource, Holder::Listener(number));
        }
        self.acknowledge_if_settled(cx, number);
        Ok(())
    }

    /// Ends the listener whose request the client has cancelled, if there is one.
    pub fn cancel_listener(&mut self, cx: &mut Context<impl Output>, request_id: &str) {
        let cancelled =
            self.listeners.extract_if(.., |_, listener| json::is_same(&listener.request_id, request_id));
        for (number, _) in Vec::from_iter(cancelled) {
            self.end_all(cx, self.held_by(number));
        }
    }

    /// Switches the session to `catalog`: ends the subscriptions that a narrower profile forbids, and announces the
    /// lists that have changed.
    pub fn follow_catalog(&mut self, cx: &mut Context<impl Output>, catalog: Arc<Catalog>) {
        let Some(changed) = cx.view.replace(catalog) else { return };
        let catalog = cx.view.catalog();
        cx.client.server_info = introduction::server_info(catalog);
        if catalog.is_restricted() {
            let forbidden = self.select(|it| !it.resource.is_offered_in(catalog));
            self.end_all(cx, forbidden);
        }
        for list in changed {
            self.announce(cx, list);
        }
    }

    /// Tells the client that a list has changed.
    pub fn announce(&self, cx: &mut Context<impl Output>, list: List) {
        let line = compose::notification(&format!("notifications/{}/list_changed", list.name()), "{}");
        if cx.client.handshake().is_some() {
            client::send(cx.out, Route::NoRequest, &line);
        }
        for listener in self.listeners.values() {
            if listener.is_acknowledged && listener.lists.contains(&list) {
                client::send(
                    cx.out,
                    Route::AnyRequest,
                    &translation::for_listener(&line, Some(&listener.request_id)),
                );
            }
        }
    }

    /// The server has confirmed a subscription, or has refused it with `error`.
    pub fn on_answer(&mut self, cx: &mut Context<impl Output>, number: u64, error: &str) {
        self.settle(
            cx,
            number,
            if error.is_empty() { Ok(()) } else { Err(Refusal::Error(error.to_owned())) },
        );
    }

    /// Passes on a server's `notifications/resources/updated` or `notifications/tasks`.
    pub fn on_update(&self, cx: &mut Context<impl Output>, number: u64, line: &str) {
        let Some(Subscription { resource, holder, .. }) = self.resources.get(&number) else { return };
        let listener = match holder {
            Holder::Request(_) => None,
            Holder::Listener(listener) => match self.listeners.get(listener) {
                Some(listener) if listener.is_acknowledged => Some(listener.request_id.as_str()),
                _ => return,
            },
        };
        let mut splice = Splice::new(line);
        let params = Object::parse(line).and_then(|message| message.object("params")).unwrap_or_default();
        if let Some(own_id) = task::id(&params).filter(|_| resource.is_task()) {
            let outward_id = json::text(&resource.uri);
            // The id may have lapsed with the process that gave it.
            if OwnTask::find(cx, Era::Stateless, &outward_id).is_err() {
                return;
            }
            splice.replace(own_id, outward_id);
        } else if let Some(qualifier) =
            resource.uri.strip_suffix(&resource.own_uri).filter(|it| !it.is_empty())
            && let Some(written) = params.get("uri")
        {
            splice.replace(
                written,
                json::text(&format!("{qualifier}{}", json::string(written).unwrap_or_default())),
            );
        }
        client::notify(cx.out, Route::NoRequest, &translation::for_listener(&splice.finish(), listener));
    }

    /// Renews the subscriptions with a server's new process.
    pub fn on_connected(&self, cx: &mut Context<impl Output>, server: &ServerId) {
        for (&number, Subscription { resource, .. }) in &self.resources {
            if resource.server.id == *server {
                cx.out.send_frame(server, Kind::Subscribe, number, &resource.own_uri);
            }
        }
    }

    /// Answers the holders that wait for a server which cannot be reached.
    pub fn on_unreachable(&mut self, cx: &mut Context<impl Output>, server: &ServerId, fault: &Fault) {
        for number in self.select(|subscription| subscription.resource.server.id == *server) {
            self.settle(cx, number, Err(fault.clone().into()));
        }
    }

    /// Has [`Self::check`] run no later than `at`, if there is anything to check.
    pub fn check_by(&mut self, at: Instant) {
        if !self.resources.is_empty() {
            self.next_check = Some(self.next_check.map_or(at, |next| next.min(at)));
        }
    }

    /// Times out the subscriptions that no server has confirmed, and reconnects to the servers that are down.
    pub fn check(&mut self, cx: &mut Context<impl Output>) {
        self.next_check = None;
        for number in self.select(|_| true) {
            let Some(Subscription { resource, deadline, .. }) = self.resources.get(&number) else { continue };
            let mode = if deadline.is_some() { ConnectMode::Active } else { ConnectMode::Passive };
            cx.upstreams.connect(cx.out, &resource.server, mode);
            match *deadline {
                Some(deadline) if deadline <= cx.now => {
                    let message = format!("{} did not confirm the subscription", resource.server.id);
                    self.settle(cx, number, Err(Code::Timeout.fault(message, "Try again.").into()));
                }
                Some(deadline) => self.check_by(deadline),
                None => {}
            }
        }
    }

    fn next_number(&mut self) -> u64 {
        self.last_number += 1;
        self.last_number
    }

    fn select(&self, is_meant: impl Fn(&Subscription) -> bool) -> Vec<u64> {
        self.resources
            .iter()
            .filter(|(_, subscription)| is_meant(subscription))
            .map(|(&number, _)| number)
            .collect()
    }

    fn requested(&self, uri: &str) -> Vec<u64> {
        self.select(|subscription| {
            subscription.resource.uri == uri && matches!(subscription.holder, Holder::Request(_))
        })
    }

    fn held_by(&self, listener: u64) -> Vec<u64> {
        self.select(|subscription| subscription.holder == Holder::Listener(listener))
    }

    fn add(&mut self, cx: &mut Context<impl Output>, resource: Resource, holder: Holder) -> Result<()> {
        if resource.server.resources_need_confirmation && !resource.is_task() {
            return Err(confirmation::impossible(&resource.uri));
        }
        if self.resources.len() >= MAX_SUBSCRIPTIONS {
            return Err(too_many(MAX_SUBSCRIPTIONS));
        }
        let number = self.next_number();
        let deadline = cx.now + resource.server.call_timeout;
        cx.out.send_frame(&resource.server.id, Kind::Subscribe, number, &resource.own_uri);
        cx.upstreams.connect(cx.out, &resource.server, ConnectMode::Active);
        cx.out.rely_on(&resource.server.id);
        self.resources.insert(number, Subscription { resource, holder, deadline: Some(deadline) });
        self.check_by(deadline);
        Ok(())
    }

    fn end_all(&mut self, cx: &mut Context<impl Output>, numbers: Vec<u64>) {
        for number in numbers {
            self.settle(cx, number, Ok(()));
            self.remove(cx, number);
        }
    }

    fn remove(&mut self, cx: &mut Context<impl Output>, number: u64) {
        if let Some(Subscription { resource, .. }) = self.resources.remove(&number) {
            cx.out.send_frame(&resource.server.id, Kind::Unsubscribe, number, "");
        }
    }

    /// Tells the holder of a subscription what came of it, unless the holder has been told already.
    fn settle(&mut self, cx: &mut Context<impl Output>, number: u64, outcome: Result<(), Refusal>) {
        let Some(subscription) = self.resources.get_mut(&number) else { return };
        if subscription.deadline.take().is_none() {
            return;
        }
        match (&subscription.holder, outcome) {
            (Holder::Request(id), Ok(())) => cx.client.succeed(cx.out, id, Era::Handshake, ""),
            (Holder::Request(id), Err(refusal)) => {
                cx.client.refuse(cx.out, id, refusal);
                self.remove(cx, number);
            }
            (&Holder::Listener(listener), outcome) => {
                // Only the server's own refusal is final. A server that is down may yet come up.
                if let Err(Refusal::Error(_)) = outcome {
                    self.remove(cx, number);
                }
                self.acknowledge_if_settled(cx, listener);
            }
        }
    }

    fn acknowledge_if_settled(&mut self, cx: &mut Context<impl Output>, number: u64) {
        let held = Vec::from_iter(self.resources.values().filter(|it| it.holder == Holder::Listener(number)));
        let Some(listener) = self.listeners.get_mut(&number) else { return };
        if listener.is_acknowledged || held.iter().any(|subscription| subscription.deadline.is_some()) {
            return;
        }
        listener.is_acknowledged = true;
        let mut filter = json!({});
        for list in &listener.lists {
            filter[format!("{}ListChanged", list.name())] = true.into();
        }
        for (key, is_task) in [("resourceSubscriptions", false), ("taskIds", true)] {
            let of_kind = held.iter().filter(|it| it.resource.is_task() == is_task);
            let names = Vec::from_iter(of_kind.map(|it| it.resource.uri.as_str()));
            if !names.is_empty() {
                filter[key] = names.into();
            }
        }
        let params = json!({"notifications": filter}).to_string();
        let line = compose::notification("notifications/subscriptions/acknowledged", &params);
        client::send(
            cx.out,
            Route::AnyRequest,
            &translation::for_listener(&line, Some(&listener.request_id)),
        );
    }
}

fn too_many(limit: usize) -> Fault {
    Code::InvalidArgument
        .fault(format!("this client has {limit} subscriptions already"), "End some of them first.")
}
