//! All that the gateway knows and decides about one client. This module is a core: it does no I/O and reads no clock.
//!
//! The driver calls one of the `on_` methods of [`Session`] for each thing that happens, and the session acts through
//! an [`Output`]. A request enters in [`from_client`], is sent and ended by [`calls`], and its reply comes back
//! through [`from_server`] and [`replies`].

mod audience;
mod call;
mod calls;
mod catalog_view;
mod client;
mod confirmation;
mod context;
mod cutting;
mod driven_task;
mod forwarding;
mod from_client;
mod from_server;
mod input_rounds;
mod instructions;
mod introduction;
mod known_tasks;
mod output;
mod own_tools;
mod paging;
mod parking;
mod replies;
mod request;
pub mod request_state;
mod router;
mod search;
mod server_requests;
mod subscriptions;
mod task_driving;
mod task_id;
mod task_list;
mod task_routing;
#[cfg(test)]
mod tests;
mod tool_list;
mod translation;
mod upstreams;
pub mod validation;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use self::calls::Calls;
use self::catalog_view::CatalogView;
use self::client::ClientState;
use self::context::Context;
pub use self::context::Identity;
use self::from_client::FromClient;
use self::from_server::FromServer;
use self::known_tasks::KnownTasks;
pub use self::output::{ConnectMode, Output, ResourceQuery, Route};
use self::server_requests::ServerRequests;
use self::subscriptions::{RECONNECT_INTERVAL, Subscriptions};
use self::upstreams::Upstreams;
use crate::catalog::Catalog;
use crate::catalog::listing::Resources;
use crate::catalog::resources::Links;
use crate::control::frame::{self, Kind};
use crate::fault::{Code, Result};
use crate::mcp::compose;
use crate::mcp::json::Object;
use crate::mcp::revision::Era;
use crate::server_id::ServerId;
use crate::stream::Chunk;

pub struct Session {
    identity: Identity,
    client: ClientState,
    view: CatalogView,
    upstreams: Upstreams,
    calls: Calls,
    server_requests: ServerRequests,
    subscriptions: Subscriptions,
    tasks: KnownTasks,
}

impl Session {
    pub fn new(identity: Identity, catalog: Arc<Catalog>, links: Links) -> Self {
        Self {
            identity,
            client: ClientState::new(introduction::server_info(&catalog)),
            view: CatalogView::new(catalog, links),
            upstreams: Upstreams::default(),
            calls: Calls::default(),
            server_requests: ServerRequests::default(),
            subscriptions: Subscriptions::default(),
            tasks: KnownTasks::default(),
        }
    }

    pub fn key(&self) -> &str {
        &self.identity.key
    }

    /// Whether a call or a list is unfinished.
    pub fn is_busy(&self) -> bool {
        !self.calls.is_empty() || self.view.is_fetching() || self.tasks.refresh.is_some()
    }

    pub fn has_listeners(&self) -> bool {
        self.subscriptions.has_listeners()
    }

    pub fn last_cancelled_at(&self) -> Option<Instant> {
        self.calls.last_cancelled_at()
    }

    /// When [`Self::on_timer`] is next to be called.
    pub fn next_deadline(&self) -> Option<Instant> {
        let task_list = self.tasks.refresh.as_ref().map(|refresh| refresh.deadline);
        [self.calls.next_deadline(), self.subscriptions.next_deadline(), task_list]
            .into_iter()
            .flatten()
            .min()
    }

    pub fn on_client_input(&mut self, out: &mut impl Output, now: Instant, chunk: Chunk) {
        let (cx, calls, subscriptions) = self.parts(out, now);
        FromClient { cx, calls, subscriptions }.on_chunk(chunk);
    }

    /// `frames` holds one or more whole frames.
    pub fn on_frames(&mut self, out: &mut impl Output, now: Instant, server: &ServerId, frames: &[u8]) {
        let Some(era) = self.upstreams.era(server) else { return };
        let (cx, calls, subscriptions) = self.parts(out, now);
        let mut from_server = FromServer { cx, calls, subscriptions, server, era };
        for frame in frame::frames(frames) {
            from_server.on_frame(&frame);
        }
    }

    /// The outcome of [`Output::connect`]: the era that the server speaks, or why the server cannot be reached.
    pub fn on_connected(
        &mut self,
        out: &mut impl Output,
        now: Instant,
        server: &ServerId,
        outcome: Result<Era>,
    ) {
        let (cx, calls, subscriptions) = &mut self.parts(out, now);
        match outcome {
            Ok(era) => {
                cx.upstreams.on_connected(server, era);
                subscriptions.on_connected(cx, server);
                restore_client_settings(cx, server, era);
            }
            Err(mut fault) => {
                if fault.code != Code::SchemaDrift {
                    fault.code = Code::ToolUnavailable;
                }
                // A passive attempt has not tried to start the server, so the queued calls get an attempt of their own.
                if cx.upstreams.on_refused(server) == Some(ConnectMode::Active) {
                    calls.fail_queued(cx, server, &fault);
                    subscriptions.on_unreachable(cx, server, &fault);
                }
            }
        }
        subscriptions.check_by(now + RECONNECT_INTERVAL);
        calls.send_queued(cx, server);
    }

    pub fn on_disconnected(&mut self, out: &mut impl Output, now: Instant, server: &ServerId) {
        let (cx, calls, subscriptions) = &mut self.parts(out, now);
        let how = cx.upstreams.on_disconnected(server);
        cx.server_requests.withdraw_from_server(cx.out, server);
        calls.on_disconnected(cx, server, how);
        cx.tasks.forget(|task| task.server == *server);
        // The server may be restarting, and its subscribers should miss as little as possible.
        subscriptions.check_by(now);
        calls.send_queued(cx, server);
    }

    pub fn on_catalog(&mut self, out: &mut impl Output, now: Instant, catalog: Arc<Catalog>) {
        let (cx, _, subscriptions) = &mut self.parts(out, now);
        subscriptions.follow_catalog(cx, catalog);
    }

    /// The outcome of [`Output::fetch_resources`]; `live` is `None` if the servers could not be asked.
    pub fn on_resources(
        &mut self,
        out: &mut impl Output,
        query: ResourceQuery,
        live: Option<BTreeMap<ServerId, Resources>>,
    ) {
        self.view.on_resources(out, &mut self.client, query, live);
    }

    pub fn on_timer(&mut self, out: &mut impl Output, now: Instant) {
        let (cx, calls, subscriptions) = &mut self.parts(out, now);
        calls.expire(cx);
        subscriptions.check(cx);
        task_list::finish_if_due(cx);
    }

    /// Ends every call because the client has gone.
    pub fn abandon_calls(&mut self, out: &mut impl Output, now: Instant) {
        let (cx, calls, _) = &mut self.parts(out, now);
        calls.abandon(cx);
    }

    fn parts<'a, O>(
        &'a mut self,
        out: &'a mut O,
        now: Instant,
    ) -> (Context<'a, O>, &'a mut Calls, &'a mut Subscriptions) {
        let Self { identity, client, view, upstreams, calls, server_requests, subscriptions, tasks } = self;
        (
            Context { out, now, identity, client, upstreams, view, server_requests, tasks },
            calls,
            subscriptions,
        )
    }
}

/// Tells a server's new process what the client has set before the process started.
fn restore_client_settings(cx: &mut Context<impl Output>, server: &ServerId, era: Era) {
    let Some(handshake) = cx.client.handshake() else { return };
    if handshake.log_level.is_some() {
        cx.out.send_frame(server, Kind::WantLogs, 0, "");
    }
    // The process started before its client could be asked for roots, and was given the client's directory.
    let has_roots =
        Object::parse(&handshake.capabilities).is_some_and(|declared| declared.get("roots").is_some());
    if has_roots && era == Era::Handshake && cx.is_private(server) {
        cx.out.send_frame(server, Kind::Notify, 0, &compose::notification(compose::ROOTS_CHANGED, "{}"));
    }
}
