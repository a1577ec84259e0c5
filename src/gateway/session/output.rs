//! All that a session can do to the outside. No method waits.

use std::sync::Arc;

use crate::audit::record::Record;
use crate::audit::trace::Ids;
use crate::catalog::Catalog;
use crate::catalog::entry::CatalogEntry;
use crate::control::frame::Kind;
use crate::mcp::revision::Era;
use crate::server_id::ServerId;

/// Which of the client's requests a message belongs to. Over HTTP, the route decides which response carries it.
#[derive(Clone, Copy)]
pub enum Route<'a> {
    /// The message ends the request with this id.
    Reply(&'a [u8]),
    /// The message concerns the request with this id, which stays open.
    About(&'a [u8]),
    /// The message concerns an open request, but which one is unknown.
    AnyRequest,
    NoRequest,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ConnectMode {
    /// Starts the server if it is on demand.
    Active,
    /// Only joins a server that runs or is meant to run.
    Passive,
}

/// A client's `resources/list` or `resources/templates/list`, while the running servers are asked.
pub struct ResourceQuery {
    pub(super) request_id: String,
    pub(super) era: Era,
    pub(super) wants_templates: bool,
}

pub trait Output {
    /// Sends the one message that `write` appends. If `write` appends nothing for a [`Route::Reply`], the request
    /// ends without a reply.
    fn send_to_client(&mut self, route: Route, write: impl FnOnce(&mut Vec<u8>));

    /// Whether the client has left its whole budget of output unread.
    fn is_client_full(&self) -> bool;

    /// Where to append frames for a server; `None` while there is no connection to it.
    fn upstream_buffer(&mut self, server: &ServerId) -> Option<&mut Vec<u8>>;

    fn is_upstream_full(&self, server: &ServerId) -> bool;

    /// Opens a connection. `Session::on_connected` gets the outcome.
    fn connect(&mut self, entry: &CatalogEntry, mode: ConnectMode);

    /// Notes that the client has a subscription or a task at `server`, which needs the connection also between calls.
    fn rely_on(&mut self, _server: &ServerId) {}

    /// Asks the running servers for their resources. `Session::on_resources` gets the outcome.
    fn fetch_resources(&mut self, query: ResourceQuery);

    /// The catalog as the files have it at this moment. `Session::on_catalog` follows if it has changed.
    fn reload_catalog(&mut self) -> Arc<Catalog>;

    /// Has the stopped servers checked for updates. `Session::on_catalog` follows if one has changed.
    fn look_for_updates(&mut self);

    fn audit(&mut self, record: Record);

    /// New ids for the trace of a call; `None` while traces are off.
    fn trace_ids(&self) -> Option<Ids> {
        None
    }

    /// Keeps the whole of a result that is cut, for a while, and returns its id.
    fn keep_result(&mut self, text: &str) -> String;

    /// `None` unless the result is still kept, and is this client's.
    fn kept_result(&mut self, id: &str) -> Option<Arc<str>>;

    /// Hexadecimal digits that only this user's gateways can derive from `parts`.
    fn sign(&mut self, parts: &[&str]) -> String;

    /// Differs for each process that serves this client as `server`, and is the same in every gateway.
    fn process_mark(&self, server: &CatalogEntry) -> String;

    /// 32 hexadecimal digits that nobody can guess.
    fn random_id(&mut self) -> String;

    /// Sends a frame that concerns only the server's present process, and so is dropped without a connection.
    fn send_frame(&mut self, server: &ServerId, kind: Kind, number: u64, body: &str) {
        if let Some(buffer) = self.upstream_buffer(server) {
            kind.write(buffer, number, body);
        }
    }
}
