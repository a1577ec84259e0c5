//! What the calls and the subscriptions of a session work with during one step.

use std::path::PathBuf;
use std::time::Instant;

use super::catalog_view::CatalogView;
use super::client::ClientState;
use super::known_tasks::KnownTasks;
use super::output::Output;
use super::server_requests::ServerRequests;
use super::translation::Translation;
use super::upstreams::Upstreams;
use crate::audit::trace::Trace;
use crate::config::entry::Share;
use crate::mcp::message::Request;
use crate::mcp::origin::{self, Origin, ResultFormat};
use crate::mcp::revision::Era;
use crate::mcp::{compose, json};
use crate::server_id::ServerId;

/// The facts about a session that never change.
pub struct Identity {
    /// Random. An HTTP request finds its session by this key.
    pub(super) key: String,
    /// The member of `_meta` that tells a server where a call comes from, for each [`ResultFormat`].
    origins: [String; 2],
    /// What tells this client's process of a server from another client's.
    client: String,
    cwd: PathBuf,
    /// Whether the gateway takes up the tasks extension for a stateless client that lacks it.
    drives_extension_tasks: bool,
}

impl Identity {
    pub fn new(key: String, cwd: PathBuf, origin: &Origin, drives_extension_tasks: bool) -> Self {
        let client = origin.client.clone().unwrap_or_default();
        let member =
            |format| format!(r#""{}":{}"#, origin::KEY, json::text(&Origin { format, ..origin.clone() }));
        Self {
            key,
            origins: [ResultFormat::Json, ResultFormat::Text].map(member),
            client,
            cwd,
            drives_extension_tasks,
        }
    }

    pub(super) fn origin(&self, format: ResultFormat) -> &str {
        &self.origins[format as usize]
    }

    /// Whether the gateway may ask for a task that the client has not asked for.
    pub(super) fn may_drive(&self, translation: Translation) -> bool {
        self.drives_extension_tasks || translation != Translation::None(Era::Stateless)
    }

    /// The same for all clients that get the same process of a server.
    pub(super) fn scope(&self, share: Share) -> String {
        match share {
            Share::All => String::new(),
            Share::Project => self.cwd.to_string_lossy().into(),
            Share::Client => self.client.clone(),
        }
    }
}

pub struct Context<'a, O> {
    pub out: &'a mut O,
    /// When the step began. Reading the clock for each call would show in the call rate.
    pub now: Instant,
    pub identity: &'a Identity,
    pub client: &'a mut ClientState,
    pub upstreams: &'a mut Upstreams,
    pub view: &'a mut CatalogView,
    pub server_requests: &'a mut ServerRequests,
    pub tasks: &'a mut KnownTasks,
}

impl<O: Output> Context<'_, O> {
    /// `None` unless the request is to be traced.
    pub fn begin_trace(&self, request: &Request) -> Option<Box<Trace>> {
        Trace::begin(self.out.trace_ids()?, request, self.client.handshake().map(|it| it.revision))
    }

    /// Whether the server's process serves only this client.
    pub fn is_private(&self, server: &ServerId) -> bool {
        self.view.catalog().entry(server).is_some_and(|entry| entry.share == Share::Client)
    }

    /// The gateway's own answer to a request that the client cannot take. Only `roots/list` has one, and only for
    /// a process that is not shared by all: the client's directory.
    pub fn fallback_answer(&self, server: &ServerId, method: &str) -> Option<String> {
        let has_root = self.view.catalog().entry(server).is_some_and(|entry| entry.share != Share::All);
        (has_root && method == "roots/list").then(|| compose::roots(&self.identity.cwd))
    }
}
