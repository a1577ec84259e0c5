//! All that a mux can do to the outside. No method waits, so no peer can hold up another.

/// Numbers the connections of gateways to one process, from 1.
pub type ClientId = u64;

/// How much a peer has left unread.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Backlog {
    Empty,
    WithinBudget,
    /// The peer gets only what cannot be dropped or refused.
    Full,
    /// The peer is gone, or so far behind that it gets nothing more.
    Overflowed,
}

/// What a mux tells the run of its process.
#[derive(Clone, Copy, Debug, PartialEq, strum::EnumCount)]
pub enum Signal {
    /// The server says that one of its lists has changed.
    ListChanged,
    /// The server has ended a `subscriptions/listen` that is still needed.
    ListenEnded,
    /// The server has asked for roots by itself, and has been answered.
    AskedForRoots,
    /// A client has made a call while another client's call may be open.
    CallsOverlap,
}

pub trait Output {
    /// Where to append lines for the server; `None` once its input is closed.
    fn server_buffer(&mut self) -> Option<&mut Vec<u8>>;

    fn server_backlog(&self) -> Backlog;

    fn close_server_input(&mut self);

    /// Where to append frames for a client; `None` once it has gone.
    fn client_buffer(&mut self, client: ClientId) -> Option<&mut Vec<u8>>;

    fn is_client_full(&self, client: ClientId) -> bool;

    /// Ends a request of `Mux::request`, with its result or with what is wrong.
    fn reply_to_supervisor(&mut self, id: u64, outcome: Result<&str, &str>);

    fn signal(&mut self, signal: Signal);

    /// Adds to the server's log.
    fn log(&mut self, text: &[u8]);
}
